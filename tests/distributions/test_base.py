import numpy as np
import pytest

from densefit.distributions import UnavailableError
from densefit.likelihoods import Categorical, Gaussian, Poisson


@pytest.mark.parametrize("n_rows", [0, 1, 5])
@pytest.mark.parametrize(("n_targets", "axis"), [(1, ()), (2, (2,))])
@pytest.mark.parametrize("likelihood", [Gaussian(), Poisson()])
def test_shapes(likelihood, n_rows, n_targets, axis):
    dist = likelihood.distribution(*np.zeros((likelihood.n_heads, n_rows, n_targets)))
    shape, column = (n_rows, *axis), np.zeros((n_rows, n_targets))
    results = dist.mean(), dist.std(), dist.cdf(0), dist.logpdf(column), dist.ppf(np.full(n_rows, 0.3))
    assert {result.shape for result in results} == {shape}
    assert dist.logpdf(dist.sample(7)).shape == (7, *shape)
    assert dist.quantiles([0, 0.5, 1]).shape == (*shape, 3)
    assert dist.interval().shape == (*shape, 2)


def test_levels_zero_and_one_give_the_support():
    assert Poisson().distribution(np.zeros((3, 1))).ppf([0, 0.5, 1]).tolist() == [0, 1, np.inf]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dist: dist.ppf(90), "between 0 and 1"),
        (lambda dist: dist.ppf(np.nan), "between 0 and 1"),
        (lambda dist: dist.interval(90), "coverage"),
        (lambda dist: dist.cdf([1, 2]), r"shape \(3,\)"),
        (lambda dist: dist.sample(1.5), "whole number"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Poisson().distribution(np.zeros((3, 1))))


def test_classes_take_numbers_or_one_hot_rows():
    dist = Categorical().distribution(np.log([[0.1, 0.2, 0.7], [0.5, 0.3, 0.2]]))
    np.testing.assert_allclose(np.exp(dist.logpdf([2, 1])), [0.7, 0.3])
    np.testing.assert_allclose(dist.logpdf(np.eye(3)[[2, 1]]), dist.logpdf([[2], [1]]))
    np.testing.assert_allclose((dist.sample(9000, 0) == 2).mean(axis=0), [0.7, 0.2], atol=0.02)
    with pytest.raises(ValueError, match="class numbers"):
        dist.logpdf([3, 0])
    with pytest.raises(UnavailableError):
        dist.interval(0.9)
