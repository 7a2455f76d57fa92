"""The network itself: numeric arrays in, no hidden preprocessing."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from densefit.archive import write_archive
from densefit.arguments import check_count
from densefit.distributions import Distribution
from densefit.likelihoods import Likelihood
from densefit.network import reference, saving
from densefit.network.architecture import ActivationChoice, Architecture
from densefit.network.dataset import Dataset, as_features, per_row, prepare, refuse_nonfinite, require
from densefit.network.embedding import Embedding
from densefit.network.evaluation import Evaluator
from densefit.network.history import BestWeights, History
from densefit.network.initial import as_seed, initialise
from densefit.network.settings import Settings
from densefit.network.state import State
from densefit.network.training import DivergenceError, Trainer
from densefit.optimizers import Adam, Optimizer

# A fit whose loss stays finite has still diverged if it ends this many times worse than it began.
_BLOW_UP = 1e4
_DISPERSION_ROWS = 1024


class _Views(list[np.ndarray]):
    """Views of a network's parameters. Assigning to an entry writes through to the network."""

    def __setitem__(self, index: Any, values: Any) -> None:
        pairs = zip(self[index], values, strict=True) if isinstance(index, slice) else [(self[index], values)]
        for view, new in pairs:
            if np.ndim(new) and np.shape(new) != view.shape:
                raise ValueError(f"expected shape {view.shape}, got {np.shape(new)}")
            view[...] = new


class Network:
    """A fully connected network that maps a row to the parameters of a distribution over its target.

    Args:
        sizes: Inputs, hidden widths, then targets (classes for "categorical").
        activation: A name, an object such as `Softplus(k=5)`, a NumPy function, or one per hidden layer.
        likelihood: A name or a `Likelihood`. It decides the loss and how many raw outputs a target takes.
        random_state: Seeds the starting weights, shuffling and dropout.
        dtype: "float32", "float64", or "bfloat16": float32, except that in training the hidden layers'
            products round their operands to bfloat16. That needs a processor with AVX-512 BF16.
        embedding: A learned input stage, which the estimators build.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: ActivationChoice = "relu",
        likelihood: str | Likelihood = "squared_error",
        random_state: Any = None,
        *,
        dtype: Any = "float32",
        embedding: Embedding | None = None,
    ) -> None:
        self._adopt(
            State(Architecture(sizes, activation, likelihood, dtype, embedding), as_seed(random_state))
        )
        initialise(self.state)

    def _adopt(self, state: State) -> None:
        self.state, self.architecture = state, state.architecture
        self.sizes, self.likelihood = state.architecture.sizes, state.architecture.likelihood
        self.evaluator, self.trainer = Evaluator(state), Trainer(state)

    def forget_training(self) -> None:
        """Free the optimiser's moments and every buffer. The weights stay."""
        self.state.keep_moments(())
        self._adopt(self.state)

    @property
    def weights(self) -> list[np.ndarray]:
        """Writable arrays of shape (n_out, n_in), one per layer: `z = W h + b`."""
        return _Views(self.state.parameters.weights)

    @weights.setter
    def weights(self, values: Iterable[Any]) -> None:
        self.weights[:] = values

    @property
    def biases(self) -> list[np.ndarray]:
        """Writable arrays of shape (n_out,), one per layer."""
        return _Views(self.state.parameters.biases)

    @biases.setter
    def biases(self, values: Iterable[Any]) -> None:
        self.biases[:] = values

    def forward(self, X: Any, *, n_jobs: int | None = None) -> np.ndarray:
        """Raw outputs of the last linear layer, shaped (n_rows, n_outputs)."""
        outputs = self.evaluator.features(as_features(self.architecture, X), "outputs", n_jobs)
        return outputs[:, : self.architecture.layout.n_row_outputs]

    def predict(self, X: Any, *, exposure: Any = None, n_jobs: int | None = None) -> np.ndarray:
        """The distribution's mean, shaped (n_rows, n_targets).

        That is probabilities for "bernoulli" and "categorical". For counts it is the rate, times `exposure`
        if that is given.
        """
        means = self.evaluator.features(as_features(self.architecture, X), "mean", n_jobs)
        return means if exposure is None else means * self._exposure(exposure, len(means))

    def predict_dist(self, X: Any, exposure: Any = None, *, n_jobs: int | None = None) -> Distribution:
        """Each row's distribution, with `mean`, `std`, `logpdf`, `cdf`, `ppf`, `interval` and `sample`.

        Without `exposure`, a count's distribution is for one unit of it.
        """
        outputs = self.evaluator.features(as_features(self.architecture, X), "outputs", n_jobs)
        return self.likelihood.distribution(
            *self.architecture.layout.blocks(outputs),
            exposure=None if exposure is None else self._exposure(exposure, len(outputs)),
            dispersion=self.state.dispersion,
        )

    def predict_quantiles(self, X: Any, levels: Any, exposure: Any = None) -> np.ndarray:
        """Shaped (n_rows, n_levels), or (n_rows, n_targets, n_levels) for several targets."""
        return self.predict_dist(X, exposure).quantiles(levels)

    def predict_interval(self, X: Any, coverage: float = 0.9, exposure: Any = None) -> np.ndarray:
        """The likelihood's own central interval, uncalibrated: (n_rows, 2), or (n_rows, n_targets, 2)."""
        return self.predict_dist(X, exposure).interval(coverage)

    def _exposure(self, exposure: Any, n_rows: int) -> np.ndarray:
        if "exposure" not in self.likelihood.extras:
            raise ValueError(f"the likelihood {type(self.likelihood).__name__} does not take exposure")
        column = per_row("exposure", exposure, n_rows, (1, self.sizes[-1]), self.architecture.dtype)
        require("exposure", column, column >= 0, "zero or more")
        return column

    def loss(self, X: Any, y: Any, sample_weight: Any = None, **extras: Any) -> float:
        """The weighted mean loss per row. `extras` are `exposure` or `censored`, as in `fit`."""
        return self.evaluator.loss(prepare(self.architecture, X, y, sample_weight, **extras))

    def gradients(
        self, X: Any, y: Any, sample_weight: Any = None, **extras: Any
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The exact gradient of `loss`, as lists shaped like `weights` and `biases`."""
        _, gradient = self.evaluator.loss_and_gradient(
            prepare(self.architecture, X, y, sample_weight, **extras)
        )
        return [array.copy() for array in gradient.weights], [array.copy() for array in gradient.biases]

    def trace(self, X: Any, y: Any, sample_weight: Any = None, **extras: Any) -> reference.Trace:
        """Backpropagation laid open, in float64: `z`, `h` and `dz` for each layer."""
        return reference.trace(self.state, prepare(self.architecture, X, y, sample_weight, **extras))

    def input_gradient(self, X: Any) -> np.ndarray:
        """The derivative of the mean by each input: (n_rows, n_inputs), or (n_rows, n_targets, n_inputs)."""
        X = as_features(self.architecture, X)
        if not self.architecture.embedding:
            refuse_nonfinite("X", X)
        gradient = reference.input_gradient(self.state, X)
        return gradient[:, 0] if gradient.shape[1] == 1 else gradient

    def fit(
        self,
        X: Any,
        y: Any,
        optimizer: Optimizer | None = None,
        batch_size: int | None = 32,
        epochs: int = 10,
        shuffle: bool = True,
        l1: float = 0.0,
        l2: float = 0.0,
        X_val: Any = None,
        y_val: Any = None,
        patience: int | None = None,
        n_jobs: int | None = None,
        *,
        sample_weight: Any = None,
        dropout: float = 0.0,
        exposure: Any = None,
        censored: Any = None,
        val_extras: dict[str, Any] | None = None,
        callback: Callable[[int, History], Any] | None = None,
    ) -> History:
        """Continue from the current weights, minimising the mean loss plus `l1 * sum|W| + l2 * sum(W**2)`.

        Args:
            optimizer: `Adam(1e-3)` by default. Its moments carry over from the previous fit.
            batch_size: None for full-batch descent.
            patience: Stop after this many epochs without a lower validation loss; keep the best weights.
            n_jobs: The most threads to use; by default, every core. It never changes the result.
            sample_weight: Row weights. They are divided by their mean over the whole table.
            dropout: The chance that a hidden unit is dropped for one row in one step.
            exposure: For count likelihoods, what each row's rate is multiplied by.
            censored: True where the real target is known only to be at least `y`.
            val_extras: The validation rows' `sample_weight`, `exposure` or `censored`, by name.
            callback: Called as `callback(epoch, history)` after each epoch; returning True ends the fit.

        Raises:
            DivergenceError: The weights are then as they were before the call.
        """
        settings = Settings(optimizer or Adam(), batch_size, shuffle, l1, l2, dropout=dropout)
        check_count("epochs", epochs, low=0)
        data = prepare(self.architecture, X, y, sample_weight, exposure=exposure, censored=censored)
        validation = self._validation(data, X_val, y_val, val_extras or {}, patience)
        history, before = History(), BestWeights(self.state)
        best = BestWeights(self.state) if patience else None
        try:
            with self.trainer.team(data, settings, n_jobs, epochs) as team:
                for epoch, loss in enumerate(self.trainer.epochs(data, settings, epochs, team)):
                    history.loss.append(loss)
                    if validation:
                        history.val_loss.append(self.evaluator.loss(validation, team))
                    if best:
                        best.observe(history.val_loss[-1])
                    if (callback and callback(epoch, history) is True) or (best and best.n_worse == patience):
                        break
            if best:
                best.restore()
            self._refuse_blow_up(data, settings, history, before)
        except DivergenceError:
            before.restore()
            self.state.restart()
            raise
        if self.likelihood.has_dispersion:
            self.fit_dispersion(validation or data, len(validation) if validation else _DISPERSION_ROWS)
        return history

    def fit_dispersion(self, data: Dataset, most_rows: int = _DISPERSION_ROWS) -> None:
        """Record the spread of the residuals on prepared rows, as `fit` does at its end."""
        assert data.y is not None
        weighted = None if data.weight is None else np.flatnonzero(data.weight)
        n_rows = len(data if weighted is None else weighted)
        rows = np.arange(min(n_rows, most_rows))
        if n_rows > most_rows:
            # Steps of the golden ratio spread evenly, and cannot fall in time with a cycle in the rows.
            rows = (rows * 0.6180339887498949 % 1 * n_rows).astype(np.intp)
        rows = rows if weighted is None else weighted[rows]
        outputs = self.evaluator.rows(Dataset(data.X, rows=rows.astype(np.int32)), "outputs", 1)
        self.state.dispersion = self.likelihood.fit_dispersion(
            data.y[rows],
            self.architecture.layout.blocks(outputs),
            np.ones((len(rows), 1)) if data.weight is None else data.weight[rows],
            data.extras["exposure"][rows] if "exposure" in data.extras else None,
        )

    def _validation(
        self, data: Dataset, X: Any, y: Any, extras: dict[str, Any], patience: int | None
    ) -> Dataset | None:
        if patience is not None:
            check_count("patience", patience)
        if X is None and y is None and patience is None:
            return None
        if X is None or y is None:
            raise ValueError("validation, and so patience, needs both X_val and y_val")
        if "exposure" in data.extras and "exposure" not in extras:
            raise ValueError("the validation rows need their exposure too: val_extras={'exposure': ...}")
        return prepare(self.architecture, X, y, suffix="_val", **extras)

    def _refuse_blow_up(
        self, data: Dataset, settings: Settings, history: History, before: BestWeights
    ) -> None:
        """The last update is not in any epoch's loss, so look at where it ended."""
        flat = self.state.parameters.flat
        largest = max(flat.max(), -flat.min())
        if not np.isfinite(largest):
            raise DivergenceError.at(settings)
        if history.loss and max(history.loss[-1], largest) > _BLOW_UP:
            final, reached = self.evaluator.loss(data), BestWeights(self.state)
            before.restore()
            if not final < _BLOW_UP * (abs(self.evaluator.loss(data)) + 1):
                raise DivergenceError.at(settings)
            reached.restore()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights and the optimiser's state to one file, which `densefit.load` opens."""
        write_archive(path, {"kind": "network", "network": saving.to_state(self.state)})

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Export `predict`, with one input named "X". It needs the extra `densefit[onnx]`."""
        from densefit.network.export import write_onnx

        write_onnx(self.state, path)

    @classmethod
    def of(cls, state: State) -> "Network":
        network = cls.__new__(cls)
        network._adopt(state)
        return network

    def __getstate__(self) -> dict[str, Any]:
        return saving.to_state(self.state, as_objects=True)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._adopt(saving.from_state(saved, None))

    def __repr__(self) -> str:
        precision = self.architecture.precision
        return f"Network({list(self.sizes)}, likelihood={self.likelihood!r}, dtype={precision!r})"
