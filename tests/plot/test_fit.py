import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn.calibration import calibration_curve

from densefit import Likelihood, Regressor, load, plot
from densefit.distributions import UnavailableError
from densefit.likelihoods import LIKELIHOODS

TINY = {"n_members": 2, "epochs": 2, "hidden": (4,), "random_state": 0}


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def points_of(ax):
    points = np.asarray(ax.collections[0].get_offsets())
    return points[np.argsort(points[:, 1])]


def test_points_and_coverage_are_the_models(ax, regressor, frame, price):
    X, y = frame[:300], price[:300]
    assert plot.predicted_vs_actual(regressor, X, y, coverage=0.8, ax=ax) is ax
    expected = np.column_stack([regressor.predict(X), y])[np.argsort(y)]
    np.testing.assert_allclose(points_of(ax), expected, atol=1e-5)
    low, high = regressor.predict_interval(X, 0.8).T
    assert legend_of(ax) == [f"80% intervals, holding {np.mean((low <= y) & (y <= high)):.1%}"]
    assert ax.get_ylabel() == "Actual $price^$"


def test_every_kind_of_table_and_a_loaded_model_give_one_picture(new_ax, regressor, frame, price, tmp_path):
    regressor.save(tmp_path / "m")
    expected = points_of(plot.predicted_vs_actual(regressor, frame, price, ax=new_ax()))
    for X in (pl.from_pandas(frame), pa.Table.from_pandas(frame), frame.iloc[:, ::-1], frame.to_numpy()):
        drawn = plot.predicted_vs_actual(load(tmp_path / "m"), X, pl.Series(price), ax=new_ax())
        np.testing.assert_allclose(points_of(drawn), expected, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in LIKELIHOODS if name != "categorical"])
def test_held_out_rows_keep_their_own_predictions_and_intervals(new_ax, name):
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(100, 2)), generator.uniform(0.1, 0.9, (100, 2))
    y = generator.poisson(3, y.shape) if "poisson" in name or "binomial" in name else y
    model = Regressor(name, **TINY).fit(X, y)
    held = ~np.isnan(model.oof_prediction_[:, 1])
    ax = plot.predicted_vs_actual(model, X, y, target="y1", held_out=True, ax=new_ax())
    bars = np.array(ax.collections[1].get_segments())
    drawn = np.column_stack([np.asarray(ax.collections[0].get_offsets()), bars[:, :, 1]])
    expected = np.column_stack([model.oof_prediction_[held, 1], y[held, 1], model.oof_dist_.interval()[:, 1]])
    np.testing.assert_allclose(drawn[np.lexsort(drawn.T[::-1])], expected[np.lexsort(expected.T[::-1])], 1e-5)
    assert ax.get_title("right") == f"{held.sum()} held-out rows"
    for held_out in (False, True):
        shares = plot.calibration(model, X, y, held_out=held_out, ax=new_ax()).lines[0].get_ydata()
        assert (np.diff(shares) >= 0).all()
        assert shares[-1] == 1


def test_a_likelihood_with_only_a_mean_gets_points_alone(ax, linear):
    class Quartic(Likelihood):
        def loss(self, y, mean):
            return (y - mean) ** 4

        def mean(self, mean):
            return mean

    net, X = linear([2.0], Quartic()), np.arange(5.0)[:, None]
    assert len(plot.predicted_vs_actual(net, X, X, ax=ax).collections) == 1
    with pytest.raises(UnavailableError, match="only a mean"):
        plot.calibration(net, X, X, ax=ax)


def test_true_counts_are_calibrated_and_overdispersed_ones_are_not(new_ax, linear):
    generator, net = np.random.default_rng(0), linear([1.0], "poisson")
    X, years = generator.normal(size=(8000, 1)), generator.uniform(0.1, 2, 8000)
    mean = np.exp(X[:, 0]) * years
    right, spread = (
        plot.calibration(net, X, generator.poisson(m), exposure=years, ax=new_ax()).lines[0].get_xydata()
        for m in (mean, mean * generator.exponential(size=8000))
    )
    np.testing.assert_allclose(right[:, 1], right[:, 0], atol=0.02)
    assert spread[16, 1] < spread[16, 0] - 0.05


def test_exact_zeros_of_a_true_tweedie_are_calibrated(ax, linear):
    net, X = linear([0.5], "tweedie"), np.random.default_rng(0).normal(size=(3000, 1))
    net.state.dispersion = np.array([3.0])
    y = net.predict_dist(X).sample(1, 0)[0]
    curve = plot.calibration(net, X, y, ax=ax).lines[0].get_xydata()
    assert np.mean(y == 0) > 0.3
    np.testing.assert_allclose(curve[:, 1], curve[:, 0], atol=0.03)


def test_reliability_agrees_with_scikit_learn(ax, linear):
    generator, net = np.random.default_rng(0), linear([2.0], "bernoulli")
    X = generator.normal(size=(1000, 1))
    y = X[:, 0] + generator.logistic(size=1000) > 0
    observed, stated = calibration_curve(y, net.predict(X)[:, 0], n_bins=10, strategy="quantile")
    drawn = plot.calibration(net, X, y, ax=ax).lines[0].get_xydata()
    np.testing.assert_allclose(drawn, np.column_stack([stated, observed]))


def test_deciles_hold_equal_exposure_and_add_up(ax, claims, frame):
    model, y = claims
    expected, actual = plot.actual_vs_expected(model, frame, y, ax=ax).lines
    years = frame["years"].sum()
    assert np.mean(actual.get_ydata()) == pytest.approx(y.sum() / years, rel=0.01)
    assert np.mean(expected.get_ydata()) == pytest.approx(model.predict(frame).sum() / years, rel=0.01)
    assert ax.get_ylabel() == "y per unit of years"


def test_equal_predictions_are_one_group_and_weights_count(ax, linear):
    X, y, weight = np.ones((40, 1)), np.arange(40.0), np.arange(40) % 3
    actual = plot.actual_vs_expected(linear([1.0]), X, y, sample_weight=weight, ax=ax).lines[1]
    np.testing.assert_allclose(actual.get_ydata(), [np.average(y, weights=weight)])


def test_a_large_table_is_sampled_and_says_so(ax, linear):
    X = np.random.default_rng(0).normal(size=(300_000, 1))
    plot.predicted_vs_actual(linear([1.0]), X, X, coverage=None, ax=ax)
    assert ax.get_title("right") == "5,000 of 300,000 rows, 400 drawn"


def test_mistakes_are_named(ax, regressor, classifier, frame, price, grade):
    validated = Regressor(**TINY).fit(frame, price, X_val=frame[::-1], y_val=price[::-1])
    for message, arguments, options in [
        ("1500 rows, but y has 9", (regressor, frame, price[:9]), {}),
        ("must be finite", (regressor, frame, price * np.nan), {}),
        ("target must be one of", (regressor, frame, price), {"target": "cost"}),
        ("1,500 rows that were given to fit", (regressor, frame[:9], price[:9]), {"held_out": True}),
        ("validation table", (validated, frame, price), {"held_out": True}),
        ("is for numbers", (classifier, frame, grade), {}),
        ("not fitted", (Regressor(), frame, price), {}),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.predicted_vs_actual(*arguments, **options, ax=ax)
