"""What held-out rows taught about a numeric target's distribution."""

from typing import Any, NamedTuple

import numpy as np

from densefit.distributions import Distribution
from densefit.distributions.spread import location_and_scale, spread_pool
from densefit.distributions.warped import SCORES, Warp, Warped
from densefit.model.checks import checked_array, require

LARGEST_LOG_FACTOR, LARGEST_POWER = 200.0, 3.0
N_KNOTS = 6


class Calibration(NamedTuple):
    """First the spread is adjusted, as `spread_pool` describes, and then the shape. Both keep the mean."""

    log_factor: np.ndarray
    power: np.ndarray
    knots: np.ndarray
    trend: np.ndarray
    """For each target, what is added to a scale's log factor where the predicted mean is at each knot."""
    warp: np.ndarray
    """The table of a `Warp`."""

    def apply(self, members: Distribution) -> Distribution:
        return Warped(self.spread(members), Warp(self.warp))

    def spread(self, members: Distribution) -> Distribution:
        """The first step alone."""
        log_factor = self.log_factor
        if bell := location_and_scale(members):
            curves = zip(bell[0].mean(axis=0).T, self.knots, self.trend, strict=True)
            log_factor = log_factor + np.array([np.interp(*curve) for curve in curves]).T
        return spread_pool(members, log_factor, self.power)

    @classmethod
    def from_state(cls, state: dict[str, Any], n_targets: int) -> "Calibration":
        log_factor = checked_array("the calibration's factor", state["log_factor"], (n_targets,))
        power = checked_array("the calibration's power", state["power"], (n_targets,))
        knots = checked_array("the calibration's knots", state["knots"], (n_targets, N_KNOTS))
        trend = checked_array("the calibration's trend", state["trend"], knots.shape)
        warp = checked_array("the calibration's warp", state["warp"], (n_targets, len(SCORES)))
        in_range = (np.abs(log_factor) <= LARGEST_LOG_FACTOR) & (power >= 0) & (power <= LARGEST_POWER)
        require(in_range, "the calibration's spread is out of range")
        require(warp[:, 1:] > warp[:, :-1], "the calibration's warp must increase")
        require(knots[:, 1:] >= knots[:, :-1], "the calibration's knots must be in order")
        require(np.abs(trend) <= LARGEST_LOG_FACTOR, "the calibration's trend is out of range")
        return cls(log_factor, power, knots, trend, warp)
