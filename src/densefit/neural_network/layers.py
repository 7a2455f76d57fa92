"""`coefs_` and `intercepts_` as a `Network`, and back.

The lists hold ordinary arrays and are the model. Every call loads them into the network, which is the only
way to follow all that users do to them: writing in place, assigning, swapping back, sharing between models.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from densefit.formula import Array, bounded_exp
from densefit.likelihoods import Bernoulli, Categorical, Likelihood, Poisson, SquaredError
from densefit.network import Network
from densefit.network.architecture import Architecture
from densefit.network.state import State

Arrays = list[np.ndarray]


@dataclass(frozen=True)
class HalfSquaredError(SquaredError):
    def loss(self, y: Array, mean: Array) -> Array:
        return 0.5 * super().loss(y, mean)


@dataclass(frozen=True)
class HalfPoissonDeviance(Poisson):
    def loss(self, y: Array, log_rate: Array, exposure: Array = 1.0) -> Array:
        return bounded_exp(log_rate) - y + y * (np.log(np.maximum(y, 1e-30)) - log_rate)


_LIKELIHOODS: dict[str, Likelihood] = {
    "identity": HalfSquaredError(),
    "exp": HalfPoissonDeviance(),
    "logistic": Bernoulli(),
    "softmax": Categorical(),
}


class Layers:
    """A network with a given `form`: its sizes, hidden and output activations, and dtype."""

    def __init__(self, sizes: tuple[int, ...], activation: str, out_activation: str, dtype: np.dtype) -> None:
        self.form = sizes, activation, out_activation, dtype
        hidden = "sigmoid" if activation == "logistic" else activation
        self.network = Network.of(State(Architecture(sizes, hidden, _LIKELIHOODS[out_activation], dtype), 0))

    def _views(self) -> tuple[Arrays, Arrays]:
        parameters = self.network.state.parameters
        return [weights.T for weights in parameters.weights], parameters.biases

    def draw(self, generator: np.random.RandomState) -> None:
        """Glorot's uniform rule, for biases too, so that a seed starts where it does in scikit-learn."""
        gain = 2.0 if self.form[1] == "logistic" else 6.0
        for (n_in, n_out), *layer in zip(pairwise(self.form[0]), *self._views(), strict=True):
            bound = math.sqrt(gain / (n_in + n_out))
            for view in layer:
                view[...] = generator.uniform(-bound, bound, view.shape)

    def load(self, coefs: Arrays, intercepts: Arrays, inputs: np.ndarray | slice) -> None:
        """Of the first layer, only the weights of these inputs."""
        own_coefs, own_intercepts = self._views()
        for name, views, arrays in (
            ("coefs_", own_coefs, coefs),
            ("intercepts_", own_intercepts, intercepts),
        ):
            expected, given = [view.shape for view in views], [np.shape(array) for array in arrays]
            if given != expected:
                raise ValueError(f"{name} must have the shapes {expected}, got {given}")
        own_coefs[0][inputs] = coefs[0][inputs]
        for view, array in zip([*own_coefs[1:], *own_intercepts], [*coefs[1:], *intercepts], strict=True):
            view[...] = array

    def copies(self) -> tuple[Arrays, Arrays]:
        coefs, intercepts = self._views()
        return [view.copy() for view in coefs], [view.copy() for view in intercepts]

    def store(self, coefs: Arrays, intercepts: Arrays) -> None:
        """Update the arrays in place, so that references to them stay live; replace any that can't be."""
        for views, arrays in zip(self._views(), (coefs, intercepts), strict=True):
            for index, (view, array) in enumerate(zip(views, arrays, strict=True)):
                if isinstance(array, np.ndarray) and array.flags.writeable and array.dtype == view.dtype:
                    array[...] = view
                else:
                    arrays[index] = view.copy()
