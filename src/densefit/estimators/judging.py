"""The held-out loss by which epochs and recipes are compared."""

import numpy as np

from densefit.engine.threads import Team
from densefit.estimators.objectives import with_objective
from densefit.likelihoods import Bernoulli, Categorical
from densefit.network import Network
from densefit.network.dataset import Dataset

_LOGIT_FACTORS = np.geomspace(1.2, 0.4, 7).tolist()


def held_losses(network: Network, held: Dataset, threads: Team | int) -> np.ndarray:
    """Each row's weighted loss, shaped (n_views, n_rows). A network is as good as its best view.

    A classifier grows overconfident long before it stops improving, and calibration undoes that with one
    factor on its logits. Judged without the factor it would stop too early, so it has a view for each.
    """
    likelihood = network.likelihood
    if not isinstance(likelihood, Bernoulli | Categorical):
        return network.evaluator.rows(with_objective(held, likelihood), "loss", threads).T
    assert held.y is not None
    logits = network.evaluator.rows(held, "outputs", threads)
    rows = slice(None) if held.rows is None else held.rows
    y = held.y[rows] == np.arange(logits.shape[1]) if held.labels else held.y[rows]
    losses = np.array([likelihood.loss(y, logits * factor).sum(axis=1) for factor in _LOGIT_FACTORS])
    return losses if held.weight is None else losses * held.weight[rows, 0]


def best_view(views: np.ndarray) -> np.ndarray:
    return views[views.sum(axis=1).argmin()].astype(np.float64)
