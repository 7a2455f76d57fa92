import numpy as np
import pytest
from scipy import sparse

from densefit import plot


def bars_of(ax):
    return {t.get_text(): bar.get_width() for t, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_linear_model_matches_the_closed_form(new_ax, linear, container):
    X, net = np.random.default_rng(0).normal(size=(2000, 3)), linear([1.0, 0.0, -3.0])
    rise = bars_of(plot.permutation_importance(net, container(X), net.predict(X), ax=new_ax()))
    moved = bars_of(plot.permutation_importance(net, container(X), ax=new_ax()))
    assert list(rise) == ["x2", "x0", "x1"]
    assert list(rise.values()) == pytest.approx([18, 2, 0], rel=0.1, abs=1e-9)
    assert list(moved.values()) == pytest.approx(np.array([3, 1, 0]) * 2 / np.sqrt(np.pi), rel=0.1, abs=1e-9)


def test_the_few_columns_that_matter_are_found_among_many(ax, linear):
    generator = np.random.default_rng(0)
    weights = generator.normal(0, 0.01, 600)
    weights[[599, 3, 250, 251]] = 8, 4, 2, 1
    plot.permutation_importance(linear(weights), generator.normal(size=(200, 600)), top=4, ax=ax)
    assert list(bars_of(ax)) == ["x599", "x3", "x250", "x251"]
    assert ax.get_title("right") == "top 4 of 600 columns, 200 rows"


def test_raw_columns_are_ranked_whole(ax, new_ax, regressor, classifier, claims, frame, price, grade):
    bars = bars_of(plot.permutation_importance(regressor, frame, price, ax=ax))
    assert list(bars)[:2] == ["$size^$", "kind"]
    assert set(bars) == set(frame) - {"same"}
    assert (
        plot.permutation_importance(classifier, frame, grade, ax=new_ax()).get_xlabel() == "Rise in log loss"
    )
    assert "years" not in bars_of(plot.permutation_importance(claims[0], frame, claims[1], ax=new_ax()))
