"""What every likelihood provides, and how its formulas meet a network's raw outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from densefit.distributions import Distribution, UnavailableError
from densefit.distributions.scipy_family import SciPyFamily
from densefit.formula import Array
from densefit.likelihoods.probes import constant_heads, is_location_scale

Heads: TypeAlias = Sequence[Array]


def scale_of(log_scale: np.ndarray) -> np.ndarray:
    """exp(log_scale) for a distribution, kept where its square is positive and finite."""
    return np.exp(np.clip(log_scale, -80.0, 80.0))


class Layout(NamedTuple):
    """Raw outputs and targets, cut into blocks of `width` columns each."""

    width: int
    n_heads: int
    """Blocks of raw outputs."""
    n_target_blocks: int = 1
    n_shared_heads: int = 0
    """How many of the last heads are learned once for all rows."""

    @property
    def n_outputs(self) -> int:
        return self.width * self.n_heads

    @property
    def n_row_outputs(self) -> int:
        return self.width * (self.n_heads - self.n_shared_heads)

    def blocks(self, columns: np.ndarray) -> list[np.ndarray]:
        return [columns[..., start : start + self.width] for start in range(0, columns.shape[-1], self.width)]


class Likelihood(ABC):
    """A family of distributions for the target, whose parameters a network predicts.

    Formulas take one array of shape (n_rows, n_targets) per head, and are written with NumPy's
    element-wise functions. They are differentiated and compiled, so they may not branch on values.
    """

    n_heads: ClassVar[int] = 1
    """Raw outputs per target."""
    extras: ClassVar[tuple[str, ...]] = ()
    """Per-row arrays that `loss` accepts by keyword: "exposure", "censored"."""
    cancels: ClassVar[bool] = False
    """Whether large terms of the loss cancel, so that it must be computed in float64."""
    log_link: ClassVar[bool] = False
    """Whether adding c to the first head multiplies the mean by exp(c)."""
    has_dispersion: ClassVar[bool] = False
    """Whether the spread is no output of the network, and comes from `fit_dispersion`."""
    takes_labels: ClassVar[bool] = False
    """Whether a single column of class numbers may stand for one-hot targets."""

    @abstractmethod
    def loss(self, *y_and_heads: Array, **extras: Array) -> Array:
        """Each row's loss, per target or already summed over targets."""

    @abstractmethod
    def mean(self, *heads: Array, **unused: Array) -> Array:
        """What `predict` returns: one block of columns, or a sequence of blocks."""

    def layout(self, n_targets: int) -> Layout:
        """With several target blocks, `loss` gets `y` as a list of them."""
        return Layout(n_targets, self.n_heads)

    def supports(self, y: np.ndarray) -> np.ndarray | bool:
        """Which target values are possible."""
        return True

    support: ClassVar[str] = "finite numbers"
    """Words for the error that an impossible target gets."""

    @property
    def scaling(self) -> str:
        """What may be done to the target without leaving the family: "shift" (and scale), "scale" or "none".

        Unless a class sets it, the formulas decide between "shift" and "none".
        """
        is_plain = type(self).supports is Likelihood.supports and type(self).layout is Likelihood.layout
        return "shift" if is_plain and is_location_scale(self.loss, self.mean, self.n_heads) else "none"

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        """Heads of a good constant model, each broadcastable to a block's width.

        `y` and `exposure` are (n_rows, n_targets), or `y` is a column of class numbers; `weight` is a column.
        """
        layout = self.layout(n_targets)
        if self.takes_labels or (layout.width, layout.n_target_blocks) != (n_targets, 1):
            return [0.0] * layout.n_heads
        return list(constant_heads(self.loss, layout.n_heads, y, weight, exposure))

    def in_units(self, scale: np.ndarray) -> "Likelihood":
        """The equivalent likelihood for `y / scale`. Only a setting in the target's units changes."""
        return self

    def fit_dispersion(
        self, y: np.ndarray, heads: Heads, weight: np.ndarray, exposure: np.ndarray | None = None
    ) -> np.ndarray | None:
        """The spread of the residuals, one number per target, to be passed to `distribution`."""
        return None

    def predictive(self, *heads: Any, **extras: Any) -> Any:
        """The target's distribution: a frozen one of scipy.stats, or a `Distribution`.

        It gets `exposure` if that is among the likelihood's `extras`, and `dispersion` if it has one.
        """
        raise UnavailableError(
            f"{type(self).__name__} predicts only a mean; for a distribution, give it a method "
            "predictive(*heads) that returns a frozen scipy.stats distribution"
        )

    def distribution(self, *heads: np.ndarray, exposure: Any = None, dispersion: Any = None) -> Distribution:
        """The distribution for heads shaped (n_rows, width), or (n_members, n_rows, width) for `pool`."""
        extras = {}
        if "exposure" in self.extras:
            extras["exposure"] = np.asarray(1.0 if exposure is None else exposure, np.float64)
        elif exposure is not None:
            raise ValueError(f"the likelihood {type(self).__name__} does not take exposure")
        shape = np.shape(heads[0])
        if self.has_dispersion:
            if dispersion is None:
                raise ValueError(f"{type(self).__name__} takes its spread from residuals, so call fit first")
            extras["dispersion"] = np.asarray(dispersion, np.float64)
        extras = {name: np.broadcast_to(values, shape) for name, values in extras.items()}
        made = self.predictive(*(np.array(head, np.float64) for head in heads), **extras)
        return made if isinstance(made, Distribution) else SciPyFamily.of(made, shape)
