"""The one owner of everything that training changes."""

import numpy as np

from densefit.network.architecture import Architecture, Parameters

WORKING = "working"
"""Under weight averaging, the weights that steps are taken from; `parameters` is then their average."""


class State:
    """Parameters, the optimiser's moments by name, and the counters that randomness is a function of."""

    def __init__(self, architecture: Architecture, seed: int) -> None:
        self.architecture, self.seed = architecture, seed
        self.parameters = Parameters(architecture)
        self.moments: dict[str, Parameters] = {}
        self.step = 0
        """Steps since the moments were last zero."""
        self.epoch = 0
        self.dispersion: np.ndarray | None = None
        """The spread of the last fit's residuals, for likelihoods that do not predict their own."""

    def keep_moments(self, names: tuple[str, ...]) -> None:
        """Continue with the present moments if they are the ones named; otherwise start afresh."""
        if set(names) != set(self.moments):
            self.moments = {name: Parameters(self.architecture) for name in names}
            self.restart()

    def restart(self) -> None:
        self.step = 0
        for name, moment in self.moments.items():
            moment.flat[:] = self.parameters.flat if name == WORKING else 0

    @property
    def epoch_key(self) -> int:
        return (self.seed * 0x9E3779B97F4A7C15 + self.epoch * 0xD1B54A32D192ED03) % 2**64 >> 33
