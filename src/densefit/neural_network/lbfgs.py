"""SciPy's L-BFGS over the network's loss and gradient."""

import math
import warnings

import numpy as np
import scipy.optimize
from sklearn.exceptions import ConvergenceWarning

from densefit.engine.blas import one_blas_thread
from densefit.network.architecture import Parameters
from densefit.neural_network.objective import Objective, divergence
from densefit.neural_network.options import Options

_WEIGHT, _BIAS = 1, 2


def minimise(objective: Objective, options: Options) -> tuple[int, float]:
    """Leave the solution in the network. Returns the number of iterations and the loss to report."""
    network, data = objective.network, objective.data
    flat, roles = network.state.parameters.flat, Parameters(network.architecture)
    for weights, biases in zip(roles.weights, roles.biases, strict=True):
        weights[:], biases[:] = _WEIGHT, _BIAS
    used = np.flatnonzero(roles.flat)
    penalty_slope = objective.penalty(2.0) * (roles.flat[used] == _WEIGHT)

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        flat[used] = point
        loss, gradient = network.evaluator.loss_and_gradient(data)
        return loss + objective.penalty(objective.squared_weights()), gradient.flat[
            used
        ] + penalty_slope * point

    with one_blas_thread():
        result = scipy.optimize.minimize(
            value_and_gradient,
            flat[used].astype(np.float64),
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": options.max_iter, "maxfun": options.max_fun, "gtol": options.tol},
        )
    flat[used] = result.x
    loss = objective.reported(network.evaluator.loss(data), objective.penalty(objective.squared_weights()))
    if not math.isfinite(loss):
        raise divergence()
    if not result.success:
        warnings.warn(
            f"lbfgs failed to converge after {result.nit} iteration(s): {result.message}. "
            "Raise max_iter or max_fun, or scale the data.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return min(result.nit, options.max_iter), loss
