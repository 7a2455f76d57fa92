import numpy as np
import pytest
from scipy import special, stats

from densefit.distributions.tweedie import Tweedie


@pytest.mark.parametrize("power", [1.05, 1.5, 1.95])
@pytest.mark.parametrize("dispersion", [0.003, 0.2, 8.0])
def test_series_match_a_sum_over_every_term(power, dispersion):
    dist = Tweedie.of(np.full((5, 1), 2.0), np.full((5, 1), dispersion), power)
    y = 2 * np.exp(np.array([-3, -1, 0, 1, 2]) * min(0.5, dispersion**0.5))
    n, events = np.arange(1, 12_000)[:, None], dist.events[0, 0]
    amounts = stats.gamma(n * dist.amount_shape, scale=dist.amount_scale[0, 0])
    weights = stats.poisson.logpmf(n, events)
    np.testing.assert_allclose(
        dist.logpdf(y), special.logsumexp(weights + amounts.logpdf(y), axis=0), atol=1e-7
    )
    np.testing.assert_allclose(
        dist.cdf(y), np.exp(-events) + (np.exp(weights) * amounts.cdf(y)).sum(0), atol=1e-7
    )
    np.testing.assert_allclose(dist.std() ** 2, dispersion * 2**power)
