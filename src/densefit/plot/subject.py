"""One view of a `Network` and of an estimator, for the pictures to ask their questions of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from densefit.columns import Column, Feature, Scaling
from densefit.columns.scaling import Scaler
from densefit.columns.tables import open_table
from densefit.distributions import Distribution
from densefit.estimators.base import Estimator
from densefit.estimators.inputs import target_columns
from densefit.likelihoods import Bernoulli
from densefit.model import Classes, Model
from densefit.model.scores import finish_scores, in_network_units, score_totals
from densefit.network import Network
from densefit.network.architecture import Architecture
from densefit.network.dataset import as_features, as_numbers, prepare, refuse_nonfinite
from densefit.plot.encoded import Encoded

# What one picture may spend: multiply-adds, and numbers in one array.
_WORK, _CELLS = 4e10, 8_000_000


class Subject(ABC):
    """Means and actual values both have a column for each of `outputs`; a class's column holds 0 or 1."""

    kind: Literal["quantities", "classes", "labels"]
    outputs: list[str]
    columns: Sequence[Column]
    features: Sequence[Feature]
    members: list[Network]
    exposure_name: str | None

    @abstractmethod
    def encode(self, X: Any, exposure: np.ndarray | None = None) -> Encoded: ...

    @abstractmethod
    def targets(self, y: Any) -> np.ndarray:
        """`y` as an array whose rows can be taken, before any of them is checked."""

    @abstractmethod
    def for_networks(self, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def mean(self, rows: Encoded, member: int | None = None) -> np.ndarray: ...

    @abstractmethod
    def distribution(self, rows: Encoded) -> Distribution: ...

    @abstractmethod
    def error(self, rows: Encoded, y: np.ndarray, weight: np.ndarray, output: int) -> tuple[str, float]:
        """The name and value of the main score. `y` comes from `for_networks`."""

    @abstractmethod
    def read(self, X: Any, column: int) -> list[np.ndarray]:
        """Each of a column's features before scaling: numbers, seconds or codes of levels."""

    @abstractmethod
    def scaled(self, scaling: Scaling | None, values: np.ndarray) -> np.ndarray:
        """What `read` gave, as features."""

    def actual(self, y: np.ndarray) -> np.ndarray:
        numbers = self.for_networks(y).astype(np.float64)
        if self.kind == "classes" and numbers.shape[1] == 1:
            return (np.round(numbers) == np.arange(len(self.outputs))).astype(np.float64)
        return numbers

    def slots(self) -> dict[int, list[int]]:
        """The features of each column in use."""
        slots: dict[int, list[int]] = {}
        for slot, feature in enumerate(self.features):
            slots.setdefault(feature.column, []).append(slot)
        return slots

    def affordable_rows(self, most: int, n_passes: int = 1, least: int = 200) -> int:
        architecture = self.members[0].architecture
        work = n_passes * sum(member.architecture.row_cost for member in self.members)
        width = max(len(self.features), len(self.members) * architecture.layout.n_outputs)
        return int(min(most, max(least, min(_WORK / work, _CELLS / width))))

    def output(self, target: Any) -> int:
        """By default the first, or the second of two classes."""
        if target is None:
            return int(self.kind == "classes" and len(self.outputs) == 2)
        if str(target) in self.outputs:
            return self.outputs.index(str(target))
        if isinstance(target, int | np.integer) and 0 <= target < len(self.outputs):
            return int(target)
        raise ValueError(f"target must be one of {self.outputs[:20]} or its position, got {target!r}")

    def column(self, key: str | int) -> int:
        names = [column.name for column in self.columns]
        (position,) = open_table(np.empty((0, len(names))))._replace(names=names).locate([key])
        if not self.columns[position].used:
            raise ValueError(f"Column {names[position]!r} is {self.columns[position].description}.")
        return position


class NetworkSubject(Subject):
    def __init__(self, network: Network) -> None:
        self.network, self.members, self.exposure_name = network, [network], None
        n_inputs, n_targets = network.sizes[0], network.sizes[-1]
        yes_or_no = isinstance(network.likelihood, Bernoulli)
        if network.likelihood.takes_labels or (yes_or_no and n_targets == 1):
            self.kind, self.outputs = "classes", list(map(str, range(max(n_targets, 2))))
        else:
            self.kind = "labels" if yes_or_no else "quantities"
            self.outputs = ["y"] if n_targets == 1 else [f"y{j}" for j in range(n_targets)]
        as_it_is = (Scaling("value", 0.0, 1.0, False, 0),)
        self.columns = [Column(f"x{j}", "number", "", as_it_is) for j in range(n_inputs)]
        self.features = [column.features(j)[0] for j, column in enumerate(self.columns)]

    def encode(self, X: Any, exposure: np.ndarray | None = None) -> Encoded:
        features = as_features(self.network.architecture, X)
        if not self.network.architecture.embedding:
            refuse_nonfinite("X", features)
        return Encoded(features, exposure)

    def targets(self, y: Any) -> np.ndarray:
        return target_columns(y)[0]

    def for_networks(self, y: np.ndarray) -> np.ndarray:
        # Training's own check of the targets, without the cost of the inputs.
        ends = Architecture([1, self.network.sizes[-1]], "identity", self.network.likelihood, "float64")
        prepare(ends, np.zeros((len(y), 1)), y)
        return as_numbers("y", y, np.float64).reshape(len(y), -1)

    def mean(self, rows: Encoded, member: int | None = None) -> np.ndarray:
        means = self.network.predict(rows.features, exposure=rows.exposure).astype(np.float64)
        return np.hstack([1 - means, means]) if means.shape[1] < len(self.outputs) else means

    def distribution(self, rows: Encoded) -> Distribution:
        return self.network.predict_dist(*rows)

    def error(self, rows: Encoded, y: np.ndarray, weight: np.ndarray, output: int) -> tuple[str, float]:
        return "loss", self.network.loss(rows.features, y, weight, exposure=rows.exposure)

    def read(self, X: Any, column: int) -> list[np.ndarray]:
        return self.columns[column].read(open_table(X).column(column))

    def scaled(self, scaling: Scaling | None, values: np.ndarray) -> np.ndarray:
        return values


class _TakingEncoded(Model):
    def features(self, X: Encoded) -> Any:
        return as_features(self.members[0].architecture, X.features)

    def exposure_of(self, X: Encoded) -> np.ndarray | None:
        return X.exposure


class EstimatorSubject(Subject):
    def __init__(self, estimator: Estimator) -> None:
        self.members = estimator.members_
        self.model = model = estimator.model_
        self._encoded = _TakingEncoded(**{f.name: getattr(model, f.name) for f in fields(model) if f.init})
        self.columns, self.features = model.encoder.columns, model.encoder.features
        self.exposure_name = None if model.exposure is None else self.columns[model.exposure].name
        self.kind, self.outputs = "quantities", model.target.names
        if isinstance(model.target, Classes):
            self.kind = "labels" if model.target.multilabel else "classes"
            self.outputs = self.outputs if model.target.multilabel else list(map(str, model.target.classes))

    def encode(self, X: Any, exposure: np.ndarray | None = None) -> Encoded:
        if exposure is not None:
            raise ValueError("exposure= is for a Network; an estimator reads its exposure from X")
        return Encoded(self.model.features(X), self.model.exposure_of(X))

    def targets(self, y: Any) -> np.ndarray:
        return target_columns(y, known=self.model.target.names)[0]

    def for_networks(self, y: np.ndarray) -> np.ndarray:
        return self.model.target.encode(self.actual(y) if self.kind == "quantities" else y)

    def actual(self, y: np.ndarray) -> np.ndarray:
        if self.kind != "quantities":
            return super().actual(y)
        numbers = as_numbers("y", y, np.float64).reshape(len(y), -1)
        if not np.isfinite(numbers).all():
            raise ValueError("y must be finite, with no NaN or infinity; leave out rows with no target")
        return numbers

    def mean(self, rows: Encoded, member: int | None = None) -> np.ndarray:
        model = self._encoded if member is None else replace(self._encoded, members=[self.members[member]])
        return model.mean(rows).reshape(-1, len(self.outputs))

    def distribution(self, rows: Encoded) -> Distribution:
        return self._encoded.distribution(rows)

    def totals(self, means: np.ndarray, y: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        """`score_totals` of what `mean` gave."""
        target = self.model.target
        return score_totals(
            target, self.model.likelihood, y, in_network_units(target, means), weight[:, None]
        )

    def error(self, rows: Encoded, y: np.ndarray, weight: np.ndarray, output: int) -> tuple[str, float]:
        scores = finish_scores(self.totals(self.mean(rows), y, weight), weight.sum())
        suffix = f" ({self.outputs[output]})" if len(self.outputs) > 1 else ""
        name = next(n for n in ("log loss", f"poisson deviance{suffix}", f"rmse{suffix}") if n in scores)
        return name, scores[name]

    def read(self, X: Any, column: int) -> list[np.ndarray]:
        table, record = open_table(X), self.columns[column]
        (position,) = table.locate([record.name if self.model.encoder.named and table.named else column])
        return record.read(table.column(position))

    def scaled(self, scaling: Scaling | None, values: np.ndarray) -> np.ndarray:
        return Scaler([scaling], self.model.encoder.plain).apply(values[:, None], slice(None))[:, 0]


def as_subject(model: Any) -> Subject:
    if isinstance(model, Network):
        return NetworkSubject(model)
    if isinstance(model, Estimator):
        return EstimatorSubject(model)
    raise TypeError(f"expected a densefit Regressor, Classifier or Network, got {type(model).__name__}")
