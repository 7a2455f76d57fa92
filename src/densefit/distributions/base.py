"""What every predictive distribution offers, and the shapes of its arguments and results."""

import copy
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np
import scipy

from densefit.distributions.inversion import invert

LARGEST_SCORE = 7.5
"""Beyond this normal score, float64 cannot tell a cdf from 1."""

# Tails overflow or reach log(0) on the way to results that are right, such as a density of zero.
_quietly = np.errstate(all="ignore")


class UnavailableError(TypeError):
    """A distribution was asked for something that its likelihood does not define."""


def check_coverage(coverage: Any) -> None:
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}")


class Distribution:
    """A distribution for each row and target.

    Results have shape (n_rows,) for one target and (n_rows, n_targets) for several. Arguments have that
    shape too, or any that broadcasts to it; extra leading axes are kept.

    A subclass is a dataclass whose arrays all end in the axes `shape`, and whose underscored methods work
    element by element. An axis of mixture components or ensemble members comes before those.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """(n_rows, n_targets), after any axis of members."""
        return next(iter(vars(self).values())).shape

    @property
    def is_discrete(self) -> bool:
        """Whether every possible value is a whole number."""
        return False

    @property
    def is_joint(self) -> bool:
        """Whether `logpdf` describes all of a row's targets together."""
        return False

    @property
    def support(self) -> tuple[Any, Any]:
        """The lowest and highest possible values: numbers, or arrays with one entry per target."""
        return -np.inf, np.inf

    @property
    def has_exact_scores(self) -> bool:
        """Whether `_score` and `_at_score` hold beyond `LARGEST_SCORE`."""
        return False

    def take(self, rows: Any) -> Self:
        """The distributions of some rows, chosen by a slice, positions or a mask."""
        return self._map(lambda array: array[..., rows, :])

    @_quietly
    def mean(self) -> np.ndarray:
        """The expected value, or the probabilities of classes."""
        return _result(self._mean())

    @_quietly
    def std(self) -> np.ndarray:
        """The standard deviation."""
        return _result(np.sqrt(self._variance()))

    @_quietly
    def logpdf(self, y: Any) -> np.ndarray:
        """The log density, or log probability for counts and classes. A joint family gives one per row."""
        spread, y = self._paired("y", y)
        return _result(spread._logpdf(y))

    @_quietly
    def cdf(self, y: Any) -> np.ndarray:
        """The chance of `y` or less, for each target by itself."""
        spread, y = self._paired("y", y)
        return _result(np.clip(spread._cdf(y), 0.0, 1.0))

    def ppf(self, q: Any) -> np.ndarray:
        """The least value whose `cdf` reaches `q`: one level, one per row, or one per row and target."""
        q = np.asarray(q, np.float64)
        return _result(self._checked_ppf(q[:, None] if q.ndim == 1 and self.shape[-1] > 1 else q))

    def quantiles(self, levels: Any) -> np.ndarray:
        """The same levels for every row: (n_rows, n_levels), or (n_rows, n_targets, n_levels)."""
        levels = np.atleast_1d(np.asarray(levels, np.float64))
        if levels.ndim != 1 or not levels.size:
            raise ValueError(f"levels must be a list of one or more numbers, got shape {levels.shape}")
        return np.stack([self.ppf(level) for level in levels], axis=-1)

    def interval(self, coverage: float = 0.9) -> np.ndarray:
        """The central interval's ends: (n_rows, 2), or (n_rows, n_targets, 2) with coverage per target."""
        check_coverage(coverage)
        return self.quantiles([(1 - coverage) / 2, (1 + coverage) / 2])

    @_quietly
    def covers(self, y: Any, coverage: float = 0.9) -> np.ndarray:
        """Whether `interval(coverage)` holds `y`. It is quicker, since it needs no quantile."""
        check_coverage(coverage)
        spread, y = self._paired("y", y)
        below = up_to = spread._cdf(y)
        if np.any(atom := spread._is_atom(y)):
            below = np.where(atom, spread._cdf(np.ceil(y) - 1), up_to)
        return _result((up_to >= (1 - coverage) / 2) & (below < (1 + coverage) / 2))

    @_quietly
    def sample(self, n: int = 1, random_state: Any = None) -> np.ndarray:
        """`n` draws for each row, along a new first axis."""
        if not isinstance(n, int | np.integer) or n < 0:
            raise ValueError(f"n must be a whole number of draws, got {n!r}")
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        return _result(self._broadcast((n, *self.shape))._draw(np.random.default_rng(random_state)))

    @_quietly
    def _checked_ppf(self, q: np.ndarray) -> np.ndarray:
        valid = (q >= 0) & (q <= 1)
        if not valid.all():
            raise ValueError(f"quantile levels must be between 0 and 1, got {q[~valid][0]:g}")
        inside = (q > 0) & (q < 1)
        if inside.all():
            spread, q = self._paired("q", q)
            return spread._ppf(q)
        low, high = self.support
        return np.where(
            self._paired("q", inside)[1],
            self._checked_ppf(np.where(inside, q, 0.5)),
            np.where(self._paired("q", q)[1], high, low),
        )

    def _paired(self, name: str, values: Any) -> tuple[Self, np.ndarray]:
        """This distribution and an argument, broadcast to one shape that ends in an axis of targets."""
        given = np.asarray(values, np.float64)
        values = given[..., None] if self.shape[-1] == 1 and given.shape != self.shape else given
        try:
            shape = np.broadcast_shapes(self.shape, values.shape)
        except ValueError:
            expected = self.shape[:-1] if self.shape[-1] == 1 else self.shape
            raise ValueError(f"{name} must be a number or have shape {expected}, got {given.shape}") from None
        return self._broadcast(shape), np.broadcast_to(values, shape)

    def _broadcast(self, shape: tuple[int, ...]) -> Self:
        if shape == self.shape:
            return self
        n_own = len(self.shape)
        new_axes = tuple(range(-len(shape), -n_own))
        return self._map(lambda a: np.broadcast_to(np.expand_dims(a, new_axes), a.shape[:-n_own] + shape))

    def _map(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The same family, with `change` applied to each array of parameters."""

        def changed(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: changed(entry) for name, entry in value.items()}
            if isinstance(value, Distribution):
                return value._map(change)
            return change(value) if isinstance(value, np.ndarray) else value

        result = copy.copy(self)
        vars(result).update(changed(vars(self)))
        return result

    def _lacks(self, method: str) -> NoReturn:
        raise UnavailableError(f"a {type(self).__name__} distribution has no {method}")

    def _mean(self) -> np.ndarray:
        self._lacks("mean")

    def _variance(self) -> np.ndarray:
        self._lacks("std")

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        self._lacks("logpdf")

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        self._lacks("cdf")

    def _is_atom(self, y: np.ndarray) -> Any:
        """Where `_logpdf` is a probability and not a density."""
        return self.is_discrete

    def _pdf(self, y: np.ndarray) -> np.ndarray:
        """The slope of `_cdf`."""
        return np.exp(self._logpdf(y))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return invert(self, q)

    def _score(self, y: np.ndarray) -> np.ndarray:
        """The standard normal value with the same cdf."""
        return scipy.special.ndtri(np.clip(self._cdf(y), 0.0, 1.0))

    def _at_score(self, score: np.ndarray) -> np.ndarray:
        return self._ppf(scipy.special.ndtr(np.clip(score, -LARGEST_SCORE, LARGEST_SCORE)))

    def _bracket(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values on either side of a quantile, by Cantelli's inequality."""
        mean, reach, odds = self._mean(), np.sqrt(self._variance()), np.sqrt(q / (1 - q))
        low, high = self.support
        return np.maximum(mean - reach / odds, low), np.minimum(mean + reach * odds, high)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return self._ppf(np.maximum(generator.random(self.shape), 1e-300))

    def _pooled(self) -> "Distribution | None":
        """The pool over the first axis, for a family that pools otherwise than as a mixture."""
        return None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} distribution: {self.shape[-2]:,} rows x {self.shape[-1]:,}>"


class ClosedForm(Distribution):
    """A distribution that knows its own quantiles, which then bracket those of its mixtures."""

    def _bracket(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quantile = self._ppf(np.broadcast_to(q, self.shape))
        return quantile, quantile


class ByScores(ClosedForm):
    """A distribution that defines `_score` and `_at_score`, from which its cdf and quantiles follow."""

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return scipy.special.ndtr(self._score(y))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self._at_score(scipy.special.ndtri(q))


def _result(values: np.ndarray) -> np.ndarray:
    return np.array(values[..., 0] if values.shape[-1] == 1 else values)
