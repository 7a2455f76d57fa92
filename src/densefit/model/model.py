"""Column encoding, members and the target's units: everything between a raw table and a prediction."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from densefit.columns import Encoder, numeric_column
from densefit.distributions import Distribution, affine, pool
from densefit.likelihoods import Likelihood
from densefit.model.calibration import Calibration
from densefit.model.checks import check_notes
from densefit.model.novelty import Novelty
from densefit.model.scores import Scores
from densefit.model.sets import SetBars
from densefit.model.targets import Classes, Quantities, Target, target_from_state, target_to_state
from densefit.network import Network, saving
from densefit.network.dataset import as_features, require

_BLOCK_OUTPUTS = 2**20


def encode_features(encoder: Encoder, X: Any, dtype: Any) -> Any:
    """A table with no usable column gets one of zeros, so that it trains a constant model."""
    features = encoder.transform(X, dtype)
    return features if features.shape[1] else np.zeros((features.shape[0], 1), dtype)


def read_exposure(encoder: Encoder, column: int, X: Any) -> np.ndarray:
    """The exposure as a column, by name in a frame and by position in an array."""
    name = encoder.columns[column].name
    try:
        exposure = numeric_column(X, name if encoder.named and hasattr(X, "columns") else column)[:, None]
        require(f"the exposure {name!r}", exposure, exposure >= 0, "present, and zero or more")
    except ValueError as error:
        raise ValueError(f"{str(error).rstrip('.')}. To predict a rate, set {name!r} to 1.") from None
    return exposure


@dataclass(eq=False)
class Model:
    """An ensemble of networks over encoded columns. Its prediction is the average of their means."""

    encoder: Encoder
    target: Target
    members: list[Network]
    exposure: int | None = None
    """The position of the exposure among the encoder's columns."""
    dispersion: np.ndarray | None = None
    """For likelihoods whose spread is fitted to residuals."""
    notes: dict[str, Any] = field(default_factory=dict)
    """JSON values that describe the fit and do not affect predictions: settings, recipes, scores."""
    calibration: Calibration | None = None
    familiar: Novelty | None = None
    """A summary of the training rows."""
    set_bars: SetBars | None = None

    @property
    def likelihood(self) -> Likelihood:
        return self.members[0].likelihood

    def features(self, X: Any) -> Any:
        architecture = self.members[0].architecture
        return as_features(architecture, encode_features(self.encoder, X, architecture.dtype))

    def exposure_of(self, X: Any) -> np.ndarray | None:
        return None if self.exposure is None else read_exposure(self.encoder, self.exposure, X)

    def outputs(self, features: Any, n_jobs: int | None = None) -> np.ndarray:
        """Raw outputs, shaped (n_members, n_rows, n_outputs)."""
        features = as_features(self.members[0].architecture, features)  # SciPy's slices change index types.
        return np.stack([member.evaluator.features(features, "outputs", n_jobs) for member in self.members])

    def mean(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """The predicted mean in the target's units, or the probabilities of classes."""
        features, exposure = self.features(X), self.exposure_of(X)
        total = np.zeros((features.shape[0], self.target.size))
        for member in self.members:
            total += member.evaluator.features(features, "mean", n_jobs)
        total /= len(self.members)
        return self.target.decode(total if exposure is None else total * exposure)

    def distribution(self, X: Any, n_jobs: int | None = None) -> Distribution:
        return self.distribution_of(self.outputs(self.features(X), n_jobs), self.exposure_of(X))

    def distribution_blocks(self, X: Any, n_jobs: int | None = None) -> Iterator[Distribution]:
        """`distribution` for some rows at a time, since the members' parameters are many times its size."""
        features, exposure = self.features(X), self.exposure_of(X)
        height = 1 + _BLOCK_OUTPUTS // (len(self.members) * self.members[0].architecture.layout.n_outputs)
        for top in range(0, max(features.shape[0], 1), height):
            rows = slice(top, top + height)
            outputs = self.outputs(features[rows], n_jobs)
            yield self.distribution_of(outputs, None if exposure is None else exposure[rows])

    def member_distributions(self, outputs: np.ndarray, exposure: np.ndarray | None) -> Distribution:
        """Each member's own, in the networks' units."""
        heads = self.members[0].architecture.layout.blocks(outputs)
        return self.likelihood.distribution(*heads, exposure=exposure, dispersion=self.dispersion)

    def distribution_of(self, outputs: np.ndarray, exposure: np.ndarray | None) -> Distribution:
        """The pooled and calibrated distribution of raw outputs, in the target's units."""
        members = self.member_distributions(outputs, exposure)
        pooled = pool(members) if self.calibration is None else self.calibration.apply(members)
        return (
            affine(pooled, self.target.center, self.target.scale)
            if isinstance(self.target, Quantities)
            else pooled
        )

    def prediction_sets(self, X: Any, coverage: float = 0.9, n_jobs: int | None = None) -> np.ndarray:
        """Which classes each row's set holds, shaped (n_rows, n_classes)."""
        if not isinstance(self.target, Classes):
            raise ValueError("prediction sets are for classes; a numeric target has intervals")
        if self.set_bars is None:
            raise ValueError("sets are calibrated on rows that fit holds out; partial_fit holds out none")
        return self.set_bars.sets(self.target, self.mean(X, n_jobs), coverage)

    def novelty(self, X: Any) -> np.ndarray:
        """Each row's distance from the training rows. Above 1, it is novel."""
        if self.familiar is None:
            raise ValueError(
                "novelty needs a summary of the whole table, which fit makes and partial_fit cannot"
            )
        return self.familiar.score(self.encoder, self.features(X))

    def input_gradient(self, X: Any) -> np.ndarray:
        """The derivative of the mean by each column, shaped (n_rows, n_outputs, n_columns)."""
        features, exposure = self.features(X), self.exposure_of(X)
        total: Any = sum(member.input_gradient(features) for member in self.members)
        by_feature = total.reshape(features.shape[0], self.target.size, features.shape[1]) / len(self.members)
        gradient = self.encoder.chain(X, by_feature[..., : len(self.encoder.features)])
        if exposure is not None:
            gradient *= exposure[:, :, None]
            gradient[..., self.exposure] = np.mean(
                [member.predict(features) for member in self.members], axis=0
            )
        return gradient * self.target.scale[:, None] if isinstance(self.target, Quantities) else gradient

    def to_state(self) -> dict[str, Any]:
        return {
            "kind": "model",
            "encoder": self.encoder.to_state(),
            "target": target_to_state(self.target),
            "members": [saving.to_state(member.state) for member in self.members],
            "exposure": self.exposure,
            "dispersion": self.dispersion,
            "notes": self.notes,
            "calibration": self.calibration and self.calibration._asdict(),
            "familiar": self.familiar and self.familiar.to_state(),
            "set_bars": self.set_bars and vars(self.set_bars),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], custom: Mapping[str, Any]) -> "Model":
        encoder, target = Encoder.from_state(state["encoder"]), target_from_state(state["target"])
        members = [Network.of(saving.from_state(saved, custom)) for saved in state["members"]]
        ends = {(m.sizes[0], m.sizes[-1], m.architecture.layout, m.architecture.dtype) for m in members}
        if len(ends) != 1 or ends.pop()[:2] != (max(len(encoder.features), 1), target.size):
            raise ValueError("the members do not fit the columns and the target")
        exposure, dispersion = state["exposure"], state["dispersion"]
        if exposure is not None and (type(exposure) is not int or not 0 <= exposure < encoder.n_columns):
            raise ValueError("the exposure is not one of the columns")
        if dispersion is not None and (dispersion.shape != (target.size,) or not (dispersion > 0).all()):
            raise ValueError("the dispersion must be one positive number per target")
        model = cls(encoder, target, members, exposure, dispersion, dict(state["notes"]))
        check_notes(model.notes, len(members), target.size)
        if "scores" in model.notes:
            Scores(**model.notes["scores"]).check()
        if state["calibration"] is not None:
            if isinstance(target, Classes):
                raise ValueError("classes have no distribution to calibrate")
            model.calibration = Calibration.from_state(state["calibration"], target.size)
        if state["familiar"] is not None:
            model.familiar = Novelty.from_state(state["familiar"], members[0].sizes[0])
        if state["set_bars"] is not None:
            model.set_bars = SetBars.from_state(state["set_bars"])
        return model
