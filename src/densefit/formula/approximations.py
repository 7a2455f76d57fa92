"""Transcendental primitives rewritten as arithmetic, for printers that lack them.

Beside arithmetic they use two operations on a float's bits: `power_of_two(n)` for a whole `n`, and
`exponent_of(x)`, the floor of log2(x).
"""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import scipy
from numpy.polynomial import Chebyshev, Polynomial

from densefit.formula.graph import Graph, Step, rebuild
from densefit.formula.tracing import Node, apply

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
# The leading part of log 2 has few bits, so its product with an exponent is exact.
_LOG_TWO_HIGH, _LOG_TWO_LOW = 0.693359375, -2.1219444005469058e-4
# Bernoulli numbers B2 to B14, for the asymptotic series of log-gamma and digamma.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _horner(x: Any, coefficients: Any) -> Any:
    result = float(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = result * x + float(coefficient)
    return result


def _interpolant(function: Callable[[Any], Any], degree: int, radius: float) -> np.ndarray:
    """Power-series coefficients of the Chebyshev interpolant on [-radius, radius]."""
    fitted = Chebyshev.interpolate(function, degree, domain=(-radius, radius))
    return fitted.convert(kind=Polynomial).coef


class _Approximations:
    """One method per primitive, accurate to a few units in the last place of the given precision."""

    def __init__(self, dtype: np.dtype) -> None:
        self.single = dtype.itemsize == 4
        self.largest_exponent = np.finfo(dtype).maxexp

    def _reduced_exp(self, x: Any, top: int) -> tuple[Any, Any, Any]:
        """(s, r, q) with exp(x) = s * (1 + r * q) and s a power of two, from 0 up to 2**top."""
        x = np.clip(x, (1 - self.largest_exponent) * math.log(2), top * math.log(2))
        n: Any = np.rint(x * (1 / math.log(2)))
        r = (x - n * _LOG_TWO_HIGH) - n * _LOG_TWO_LOW
        taylor = [1 / math.factorial(power + 1) for power in range(13)]
        series = _interpolant(lambda t: _horner(t, taylor), 4, math.log(2) / 2) if self.single else taylor
        return apply("power_of_two", n), r, _horner(r, series)

    def exp(self, x: Any) -> Any:
        scale, r, q = self._reduced_exp(x, self.largest_exponent)
        return scale * (r * q + 1)

    def expm1(self, x: Any) -> Any:
        scale, r, q = self._reduced_exp(x, self.largest_exponent - 1)
        return scale * (r * q) + (scale - 1)

    def log(self, x: Any) -> Any:
        n: Any = np.minimum(apply("exponent_of", x * math.sqrt(2)), self.largest_exponent - 2)
        mantissa = x * apply("power_of_two", -n)
        s = (mantissa - 1) / (mantissa + 1)
        series = [2 / (2 * power + 1) for power in range(5 if self.single else 11)]
        finite = n * math.log(2) + s * _horner(s * s, series)
        return np.where(x > 0, np.where(x < math.inf, finite, x), np.where(x == 0, -math.inf, math.nan))

    def log1p(self, x: Any) -> Any:
        rounded = 1 + x
        # The second term restores what rounding 1 + x lost.
        return np.log(rounded) + np.where(np.abs(x) < 1, (x - (rounded - 1)) / rounded, 0.0)

    def tanh(self, x: Any) -> Any:
        grown = np.expm1(np.minimum(2 * x, 40.0))
        return grown / (grown + 2)

    def expit(self, x: Any) -> Any:
        return 1 / (1 + np.exp(-x))

    def logaddexp(self, a: Any, b: Any) -> Any:
        return np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))

    def _wave(self, x: Any, shift: float) -> Any:
        """sin(x + shift * pi), from the sine of the distance to the nearest zero."""
        n = np.rint(x * (1 / math.pi) + shift)
        r = (x - (n - shift) * 3.140625) - (n - shift) * 9.676535897932385e-4
        series = [(-1) ** k / math.factorial(2 * k + 1) for k in range(6 if self.single else 11)]
        return (1 - 2 * (n - 2 * np.floor(0.5 * n))) * r * _horner(r * r, series)

    def sin(self, x: Any) -> Any:
        return self._wave(x, 0.0)

    def cos(self, x: Any) -> Any:
        return self._wave(x, 0.5)

    def _scaled_tail(self, x: Any) -> Any:
        """erfcx(x) for x >= 0. Times (x + 3), it is smooth in t = (x - 3) / (x + 3) on [-1, 1]."""
        series = _interpolant(
            lambda t: scipy.special.erfcx(3 * (1 + t) / (1 - t)) * 6 / (1 - t), 9 if self.single else 22, 1.0
        )
        inverse = 1 / (x + 3)
        return inverse * _horner(1 - 6 * inverse, series)

    def erfcx(self, x: Any) -> Any:
        tail = self._scaled_tail(np.abs(x))
        return np.where(x < 0, 2 * np.exp(x * x) - tail, tail)

    def ndtr(self, x: Any) -> Any:
        tail = 0.5 * self._scaled_tail(np.abs(x) * math.sqrt(0.5)) * np.exp(-0.5 * x * x)
        return np.where(x < 0, tail, 1 - tail)

    def log_ndtr(self, x: Any) -> Any:
        scaled = 0.5 * self._scaled_tail(np.abs(x) * math.sqrt(0.5))
        return np.where(x < 0, np.log(scaled) - 0.5 * x * x, np.log1p(-scaled * np.exp(-0.5 * x * x)))

    def _recurrence(self, x: Any) -> tuple[Any, Any, list[Any]]:
        """Where x is too small for the asymptotic series, the point moved up and the points passed."""
        n_steps = 3 if self.single else 8
        small = x < n_steps
        return small, np.where(small, x + n_steps, x), [x + step for step in range(n_steps)]

    def gammaln(self, x: Any) -> Any:
        small, z, passed = self._recurrence(x)
        series = [b / ((2 * k + 2) * (2 * k + 1)) for k, b in enumerate(_BERNOULLI)]
        stirling = (z - 0.5) * np.log(z) - z + _HALF_LOG_TWO_PI + _horner((1 / z) ** 2, series) * (1 / z)
        return np.where(small, stirling - np.log(math.prod(passed)), stirling)

    def psi(self, x: Any) -> Any:
        small, z, passed = self._recurrence(x)
        series = [0.0] + [b / (2 * k + 2) for k, b in enumerate(_BERNOULLI)]
        asymptotic = np.log(z) - 0.5 * (1 / z) - _horner((1 / z) ** 2, series)
        return np.where(small, asymptotic - sum(1 / point for point in passed), asymptotic)

    def detach(self, x: Any) -> Any:
        return x


def lower(graph: Graph, dtype: np.dtype, native: Collection[str] = ()) -> Graph:
    """The same formula without transcendental primitives, except those named in `native`."""
    approximations = _Approximations(dtype)

    def expands(step: Step) -> bool:
        return step.operation not in native and hasattr(approximations, step.operation)

    def perform(step: Step, arguments: list[Any]) -> Any:
        if expands(step):
            return getattr(approximations, step.operation)(*arguments)
        return rebuild(step, arguments)

    while any(map(expands, graph.steps)):
        inputs: Any = {
            int(step.value): Node("input", (), step.value, step.wide)
            for step in graph.steps
            if step.operation == "input"
        }
        graph = Graph.of(graph.interpret(inputs, perform))
    return graph
