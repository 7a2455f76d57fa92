"""From a raw table and its targets to the checked arrays that members train on."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from densefit import limits
from densefit.columns import Encoder
from densefit.estimators.checkpoint import digest
from densefit.estimators.inputs import by_name_or_value
from densefit.likelihoods import Likelihood
from densefit.model import Model
from densefit.model.model import encode_features, read_exposure
from densefit.model.targets import Target, target_to_state
from densefit.network.architecture import PRECISIONS, Architecture
from densefit.network.dataset import Dataset, prepare


@dataclass(frozen=True, eq=False)
class Schema:
    """All of a model but its members. `likelihood` is for the target in the networks' units."""

    encoder: Encoder
    target: Target
    likelihood: Likelihood
    exposure: int | None
    precision: str
    scales_weights: bool = True
    """Whether weights are divided by their mean. Those of one batch among many must stay as they are."""

    @classmethod
    def of(cls, model: Model) -> "Schema":
        precision = model.members[0].architecture.precision
        return cls(model.encoder, model.target, model.likelihood, model.exposure, precision)

    def dataset(self, X: Any, y: np.ndarray, weight: Any, censored: Any = None, suffix: str = "") -> Dataset:
        """`y` is in the networks' units. `suffix` completes the arguments' names in errors."""
        limits.PREDICTED_VALUES.check(len(y) * self.target.size)
        features = encode_features(self.encoder, X, PRECISIONS[self.precision])
        ends = Architecture(
            [features.shape[1], self.target.size], "identity", self.likelihood, self.precision
        )
        extras = {
            "exposure": None if self.exposure is None else read_exposure(self.encoder, self.exposure, X),
            "censored": by_name_or_value(censored, X),
        }
        if self.scales_weights or weight is None:
            return prepare(ends, features, y, weight, suffix, allow_gaps=True, **extras)
        data = prepare(ends, features, y, None, suffix, allow_gaps=True, **extras)
        return replace(data, weight=weight.astype(ends.dtype))

    def fingerprint(self) -> str:
        return digest(json.dumps(self.encoder.to_state()), target_to_state(self.target))
