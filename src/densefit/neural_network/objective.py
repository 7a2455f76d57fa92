"""What the solvers minimise, and the loss that they report."""

import numpy as np

from densefit.network import DivergenceError, Network
from densefit.network.dataset import Dataset
from densefit.neural_network.layers import HalfSquaredError


class Objective:
    """The mean loss of `data`, plus `l2 * sum(W**2)` divided by the rows of a batch."""

    def __init__(self, network: Network, data: Dataset, alpha: float, weight_unit: float) -> None:
        """`weight_unit` is the user's weight that `data` holds as 1: a row of weight 2 counts as two rows."""
        self.network, self.data = network, data
        self.l2 = 0.5 * float(alpha) / (weight_unit * data.mean_weight)
        self._n_averaged = network.sizes[-1] if isinstance(network.likelihood, HalfSquaredError) else 1

    def squared_weights(self) -> float:
        # einsum, since a BLAS call would leave its threads spinning on the cores that training uses.
        return sum(float(np.einsum("ij,ij->", w, w)) for w in self.network.state.parameters.weights)

    def penalty(self, squared_weights: float, n_batches: int = 1) -> float:
        """Its mean over the rows of one pass."""
        return self.l2 * squared_weights * n_batches / len(self.data)

    def reported(self, loss: float, penalty: float) -> float:
        """scikit-learn descends the sum of squared errors over targets, but reports their mean."""
        return loss / self._n_averaged + penalty


def divergence() -> DivergenceError:
    return DivergenceError(
        "Solver produced non-finite parameter weights. The input data may contain large values and need to "
        "be preprocessed. A smaller learning_rate_init may also help."
    )
