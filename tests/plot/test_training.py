import numpy as np
import pytest

from densefit import History, Network, load, plot


def test_a_history_is_drawn_with_its_best_epoch(ax):
    training, held = plot.learning_curves(History([3, 2, 1], [4, 2.5, 3]), label="_a", ax=ax).lines
    assert training.get_xydata().tolist() == [[1, 3], [2, 2], [3, 1]]
    assert held.get_markevery() == [1]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a, training", "_a, held-out"]


def test_an_estimator_has_curves_until_it_is_saved(ax, regressor, tmp_path):
    plot.learning_curves(regressor, ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines[1::2]] == [h.val_loss for h in regressor.histories_]
    regressor.save(tmp_path / "m")
    with pytest.raises(ValueError, match="not saved"):
        plot.learning_curves(load(tmp_path / "m"), ax=ax)


def test_derivatives_match_closed_forms(ax):
    plot.activations("tanh", np.sin, "identity", "relu", ax=ax)
    slopes = [lambda z: 1 - np.tanh(z) ** 2, np.cos, lambda z: 0 * z + 1, lambda z: np.heaviside(z, 0)]
    for line, slope in zip(ax.lines[1::2], slopes, strict=True):
        np.testing.assert_allclose(line.get_ydata(), slope(line.get_xdata()), atol=1e-12)


def test_gradient_sizes_match_the_trace(ax):
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 3
    net = Network([3, 5, 4, 3], "tanh", "categorical", random_state=0)
    trace = net.trace(X, y)
    sizes = [np.sqrt(np.mean((dz.T @ h) ** 2)) for dz, h in zip(trace.dz, [X, *trace.h[:-1]], strict=True)]
    np.testing.assert_allclose(plot.gradient_sizes(net, X, y, ax=ax).lines[0].get_ydata(), sizes, rtol=1e-4)


def test_a_dead_network_is_marked(ax):
    net = Network([2, 3, 1], random_state=0)
    net.biases[0] = -100
    plot.gradient_sizes(net, np.ones((4, 2)), np.ones(4), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["zero", "zero"]


def test_gradient_sizes_of_an_estimator(ax, claims, frame):
    sizes = plot.gradient_sizes(claims[0], frame, claims[1], ax=ax).lines[0].get_ydata()
    assert len(sizes) == len(claims[0].members_[0].weights)
    assert (sizes > 0).all()
