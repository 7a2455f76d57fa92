"""Each example runs, ends in a picture, and shows the fact that it claims."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def example(request, monkeypatch):
    """The variables of the example that the test is named for."""
    path, shown = ROOT / "examples" / f"{request.node.name.removeprefix('test_')}.py", []
    plt.switch_backend("agg")
    monkeypatch.setattr("sys.argv", [str(path)])
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    variables = runpy.run_path(str(path), run_name="__main__")
    (figure,) = shown
    figure.canvas.draw()
    assert all(ax.has_data() for ax in figure.axes)
    plt.close(figure)
    return SimpleNamespace(**variables)


def test_every_example_is_tested_and_listed():
    listing = (ROOT / "docs" / "mathematics.md").read_text("utf-8")
    for path in set(ROOT.glob("examples/*.py")) - {ROOT / "examples" / "quickstart.py"}:  # The README's own.
        assert f"test_{path.stem}" in globals()
        assert path.name in listing


def test_rings(example):
    assert example.accuracy["Logistic regression"] < 0.7
    assert example.accuracy["MLP"] > 0.97


def test_sinc(example):
    assert example.error[1000] < example.error[100] < example.error[10] / 3
    assert example.error[1000] < 0.003


def test_softplus_and_elu(example):
    assert example.gap == pytest.approx({k: np.log(2) / k for k in (1, 3, 10)})
    assert example.jump == pytest.approx({0.5: 0.5, 1.0: 0.0, 2.0: -1.0}, abs=1e-6)


def test_backpropagation(example):
    assert max(example.mismatch.values()) < 1e-10
    assert example.first_over_last["sigmoid"] < 1e-3 < 1e-2 < example.first_over_last["relu"]
    assert (example.active == 0).sum() == 4
    np.testing.assert_array_equal(example.unit_gradient == 0, example.active == 0)


def test_starting_weights_and_rates(example):
    assert example.spread["equal"] < 1e-9
    assert example.final_loss["random"] < example.final_loss["equal"] / 5
    small, right, large = example.losses.values()
    assert 5 * right[-1] < small[-1] < small[0] < large[-1]


def test_sigmoid_as_tanh(example):
    assert example.difference < 1e-12
    assert np.ptp(example.rewritten.predict(example.x)) > 1


def test_overfitting(example):
    assert example.train_error["No cure"] < 0.2 * 0.7**2
    for cure in ("L1", "L2", "Early stopping"):
        assert example.test_error[cure] < 0.7 * example.test_error["No cure"]


def test_growing_noise(example):
    quiet, noisy = example.coverage["squared_error"]
    assert noisy < 0.8 < 0.98 < quiet
    assert example.coverage["gaussian"] == pytest.approx((0.9, 0.9), abs=0.05)


def test_claim_counts(example):
    np.testing.assert_allclose(example.twice_as_long, 2 * example.expected, rtol=1e-6)
    assert example.actual_over_expected == pytest.approx(1, abs=0.08)
    assert example.rate_error < 0.25
