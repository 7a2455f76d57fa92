"""What held-out rows taught about a numeric target's distribution."""

from typing import Any, NamedTuple

import numpy as np

from densefit.distributions import Distribution
from densefit.distributions.spread import spread_pool
from densefit.distributions.warped import SCORES, Warp, Warped
from densefit.model.checks import checked_array, require

LARGEST_LOG_FACTOR, LARGEST_POWER = 200.0, 3.0


class Calibration(NamedTuple):
    """First the spread is adjusted, as `spread_pool` describes, and then the shape. Both keep the mean."""

    log_factor: np.ndarray
    power: np.ndarray
    warp: np.ndarray
    """The table of a `Warp`."""

    def apply(self, members: Distribution) -> Distribution:
        return Warped(spread_pool(members, self.log_factor, self.power), Warp(self.warp))

    @classmethod
    def from_state(cls, state: dict[str, Any], n_targets: int) -> "Calibration":
        log_factor = checked_array("the calibration's factor", state["log_factor"], (n_targets,))
        power = checked_array("the calibration's power", state["power"], (n_targets,))
        warp = checked_array("the calibration's warp", state["warp"], (n_targets, len(SCORES)))
        in_range = (np.abs(log_factor) <= LARGEST_LOG_FACTOR) & (power >= 0) & (power <= LARGEST_POWER)
        require(in_range, "the calibration's spread is out of range")
        require(warp[:, 1:] > warp[:, :-1], "the calibration's warp must increase")
        return cls(log_factor, power, warp)
