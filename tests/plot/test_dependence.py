import numpy as np
import pytest
from scipy import sparse

from densefit import Network, plot


def test_a_number_and_its_gap_match_predictions_on_changed_tables(ax, regressor, frame):
    X = frame[:200]
    curve, gap = plot.partial_dependence(regressor, X, "_gaps", ax=ax).lines
    for value, drawn in [*curve.get_xydata()[::8], (np.nan, gap.get_ydata()[0])]:
        assert drawn == pytest.approx(regressor.predict(X.assign(_gaps=value)).mean(), abs=1e-4)
    band = ax.collections[0].get_paths()[0].vertices
    for value, drawn in curve.get_xydata():
        ends = band[band[:, 0] == value, 1]
        assert ends.min() < drawn < ends.max()


def test_levels_match_predictions_on_changed_tables(ax, classifier, frame):
    X = frame[:200]
    plot.partial_dependence(classifier, X, "kind", ax=ax)
    names = [text.get_text() for text in ax.get_xticklabels()]
    for name, level in [("_b", "_b"), ("$a^$", "$a^$"), ("(missing)", None)]:
        drawn = [line.get_ydata()[names.index(name)] for line in ax.lines]
        np.testing.assert_allclose(
            drawn, classifier.predict_proba(X.assign(kind=level)).mean(axis=0), atol=1e-5
        )
    assert [text.get_text() for text in ax.get_legend().get_texts()][:3] == classifier.classes_.tolist()


def test_with_an_exposure_it_is_the_rate(ax, claims, frame):
    X = frame[:200]
    value, drawn = plot.partial_dependence(claims[0], X, 0, ax=ax).lines[0].get_xydata()[10]
    assert drawn == pytest.approx(claims[0].predict(X.assign(years=1, **{"$size^$": value})).mean(), rel=1e-4)


def test_a_date_has_a_trend_and_calendar_parts(ax, new_ax, regressor, frame):
    days = plot.partial_dependence(regressor, frame, "day", ax=ax).lines[0].get_xdata()
    assert frame["day"].min() <= days[0] < days[-1] <= frame["day"].max()
    weekdays = plot.partial_dependence(regressor, frame, "day", part="weekday", ax=new_ax()).lines[0]
    assert weekdays.get_xdata().tolist() == list(range(7))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_band_of_rows_shows_interactions_only(new_ax, linear, container):
    X = np.random.default_rng(0).normal(size=(300, 2))
    ax = plot.partial_dependence(linear([2.0, 5.0]), container(X), 0, ax=new_ax())
    for x, y in (ax.lines[0].get_xydata().T, ax.collections[0].get_paths()[0].vertices.T):
        np.testing.assert_allclose(y, 2 * x + 5 * X[:, 1].mean(), atol=1e-9)
    ax = plot.partial_dependence(Network([2, 8, 1], random_state=0), container(X), 0, ax=new_ax())
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert np.ptp(y[x == x.max()]) > 0.01


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("knd", {}, "nearest name is 'kind'"),
        ("same", {}, "not used"),
        ("kind", {"part": "month"}, "part must be"),
        ("kind", {"band": "wide"}, "band must be"),
    ],
)
def test_mistakes_are_named(ax, regressor, frame, column, options, message):
    with pytest.raises(ValueError, match=message):
        plot.partial_dependence(regressor, frame, column, **options, ax=ax)
