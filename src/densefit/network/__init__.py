"""The network and its training: parameters, epochs, schedules and early stopping."""

from densefit.network.history import History
from densefit.network.network import Network
from densefit.network.reference import Trace
from densefit.network.training import DivergenceError

__all__ = ["DivergenceError", "History", "Network", "Trace"]
