"""How good predictions are, beside those of a constant."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from densefit.distributions import Distribution, UnavailableError
from densefit.likelihoods import Likelihood
from densefit.model.checks import is_list_of, require
from densefit.model.targets import Classes, Target
from densefit.wording import aligned, counted, rounded

NEGATIVE_LOG_LIKELIHOOD, COVERAGE = "negative log-likelihood", "90% coverage"
_LEAST_PROBABILITY = 1e-15
_TITLES = {
    "given": "Scores on {}",
    "out-of-fold": "Out-of-fold scores on {}",
    "validation": "Validation scores on {}",
    "latest": "Scores on the latest {}, held out",
}


class Scores(NamedTuple):
    """Scores by name. With several numeric targets each has its own, such as `rmse (price)`.

    Attributes:
        source: Which rows were scored: "out-of-fold", "validation" or "latest" by a fit, or "given" later.
        n_rows: How many.
        model: The model's scores.
        baseline: Those of the best constant, or of the best constant rate given an exposure.
        caution: A sentence on what the scores do not promise, if the fit found a reason for one.
    """

    source: str
    n_rows: int
    model: dict[str, float]
    baseline: dict[str, float]
    caution: str | None = None

    def lines(self, baseline: str = "constant baseline") -> list[str]:
        """A title, a table and any caution."""
        table = [["", "model", baseline]]
        for name, score in self.model.items():
            table.append(
                [name, rounded(score), rounded(self.baseline[name]) if name in self.baseline else ""]
            )
        caution = [f"Caution: {self.caution}"] if self.caution else []
        return [_TITLES[self.source].format(counted(self.n_rows, "row")), *aligned(table), *caution]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def check(self) -> None:
        """Raise unless these scores, which came from a file, have the types they should."""
        require(self.source in ("out-of-fold", "validation", "latest"), "the scores' source is unknown")
        require(type(self.n_rows) is int and self.model.keys() == self.baseline.keys(), "scores are missing")
        require(is_list_of([*self.model.values(), *self.baseline.values()], float), "a score is not a number")
        require(self.caution is None or self.caution.isprintable(), "the caution is not one line of text")


def score_totals(
    target: Target, likelihood: Likelihood, y: np.ndarray, means: np.ndarray, weight: np.ndarray
) -> dict[str, float]:
    """Weighted sums over rows, which add up across batches. `y` and `means` are in the networks' units."""
    means = np.broadcast_to(means, (len(y), target.size))
    if isinstance(target, Classes):
        losses = _class_losses(target, y, means)
    else:
        errors = (y - means) * target.scale
        by_target = {"rmse": errors**2, "mae": np.abs(errors)}
        if likelihood.log_link and "exposure" in likelihood.extras:
            by_target["poisson deviance"] = _poisson_deviance(y, means) * target.scale
        losses = _by_column(target, by_target)
    return _totals(losses, weight)


def in_network_units(target: Target, predictions: np.ndarray) -> np.ndarray:
    """A model's means or probabilities, with a row each, as `score_totals` takes them."""
    return predictions[:, -target.size :] if isinstance(target, Classes) else target.encode(predictions)


def distribution_totals(
    target: Target, distribution: Distribution, y: np.ndarray, weight: np.ndarray, censored: Any = False
) -> dict[str, float]:
    """As `score_totals`, for a numeric target's distribution, with `y` in the target's own units.

    A censored value scores its chance of being exceeded. Coverage cannot then be known, and is left out.
    """
    by_target: dict[str, Any] = {}
    joint: dict[str, Any] = {}
    with suppress(UnavailableError):
        losses = -distribution.logpdf(y).reshape(len(y), -1)
        if np.any(censored):
            beyond = np.maximum(1 - distribution.cdf(y).reshape(y.shape), _LEAST_PROBABILITY)
            losses = np.where(censored, -np.log(beyond), losses)
        if distribution.is_joint:
            joint[NEGATIVE_LOG_LIKELIHOOD] = losses[:, 0]
        else:
            by_target[NEGATIVE_LOG_LIKELIHOOD] = losses
    if not np.any(censored):
        by_target[COVERAGE] = distribution.covers(y, 0.9).reshape(y.shape)
    return _totals(joint | _by_column(target, by_target), weight)


def _by_column(target: Target, by_target: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        f"{name} ({column})" if target.size > 1 else name: values[:, j]
        for j, column in enumerate(target.names)
        for name, values in by_target.items()
    }


def _totals(losses: dict[str, np.ndarray], weight: np.ndarray) -> dict[str, float]:
    weighty = weight[:, 0] > 0
    return {name: float(np.sum(weight[weighty, 0] * loss[weighty])) for name, loss in losses.items()}


def finish_scores(totals: dict[str, float], total_weight: float) -> dict[str, float]:
    return {
        name: (total / total_weight) ** (0.5 if name.startswith("rmse") else 1)
        for name, total in totals.items()
    }


def _class_losses(target: Classes, y: np.ndarray, means: np.ndarray) -> dict[str, np.ndarray]:
    if len(target.classes) == 2:
        of_truth, right = np.where(y, means, 1 - means), (means > 0.5) == y
    else:
        of_truth, right = np.take_along_axis(means, y.astype(int), 1), means.argmax(1, keepdims=True) == y
    return {"log loss": -np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean(1), "accuracy": right.mean(1)}


def _poisson_deviance(y: np.ndarray, means: np.ndarray) -> np.ndarray:
    return 2 * (y * np.log(np.maximum(y, 1e-300) / np.maximum(means, 1e-30)) - y + means)
