"""The tuned defaults, as data, and how they adapt to a table's size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from densefit.arguments import check_count, check_range
from densefit.engine.lookup import MAX_KNOTS, SLOT_WIDTH
from densefit.network.settings import Pace, Settings
from densefit.optimizers import AdamW


@dataclass(frozen=True)
class Recipe:
    """How one member is built and trained. `None` is chosen from the table.

    A number enters the network as itself and through four learned piecewise-linear curves. Settings with
    four values have one for each curve.
    """

    hidden: tuple[int, ...] | None = None
    activation: Any = "relu"
    learning_rate: float = 0.01
    weight_decay: float = 0.05
    dropout: float = 0.0
    epochs: int | None = None
    batch_size: int | None = None
    averaging: bool = True
    """Whether the weights kept are a moving average over the latest tenth of the steps."""
    embed: bool = True
    """Whether gates and category levels are learned. Otherwise categories are one-hot."""
    gate_penalty: float = 0.3
    """The L1 penalty that closes the gates of useless inputs, relative to the noise in their gradients."""
    n_quantiles: int = 128
    """Knots at this many quantiles. With none, numbers get no curves."""
    n_splits: int = 31
    """Knots on both sides of this many splits of a tree on that column alone."""
    steps: float = 0.0
    """If positive, one tree splits on all columns, and curves start as steps of this height at its splits."""
    waves: tuple[float, ...] = (0.5, 0.5, 0.5, 0.5)
    """Curves start as cosines of the number's rank, with these heights and one to four half-periods."""
    carry: tuple[float, ...] = (0.9, 0.9, 0.0, 0.0)
    """How much of a change at one knot reaches the next."""
    gain: tuple[float, ...] = (0.3, 0.3, 0.5, 0.5)
    curve_rate: float = 0.15
    """The curves' learning rate, relative to the layers'."""

    def __post_init__(self) -> None:
        if self.hidden is not None:
            widths = tuple(self.hidden) if np.iterable(self.hidden) else (self.hidden,)
            for width in widths:
                check_count("each width in hidden", width)
            object.__setattr__(self, "hidden", tuple(map(int, widths)))
        for name in ("epochs", "batch_size"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        for name in ("n_quantiles", "n_splits"):
            check_count(name, getattr(self, name), low=0)
        for name in ("gate_penalty", "steps", "curve_rate"):
            check_range(name, getattr(self, name))
        if self.n_quantiles + 2 * self.n_splits > MAX_KNOTS:
            raise ValueError(f"n_quantiles plus twice n_splits must be at most {MAX_KNOTS}")
        for name, low, high in (("waves", 0, 100), ("carry", 0, 1), ("gain", 0.001, 1)):
            values = getattr(self, name)
            if np.shape(values) != (SLOT_WIDTH,) or not all(low <= value <= high for value in values):
                raise ValueError(f"{name} must be {SLOT_WIDTH} numbers from {low} to {high}; got {values!r}")

    def sized(self, n_rows: int, length: float = 1.0) -> "Recipe":
        """With every choice filled in. Unless `epochs` is set, it trains `length` times as long as usual."""
        batch_size = self.batch_size or (128 if n_rows < 50_000 else 256 if n_rows < 400_000 else 512)
        width = 64 if n_rows < 200_000 else 96 if n_rows < 1_000_000 else 128
        hidden = (width,) * 3 if self.hidden is None else self.hidden
        least_epochs = min(1000, 4 * n_rows) / math.ceil(n_rows / batch_size)
        usual = max(48 * min(1, 10_000 / n_rows) ** 0.55, least_epochs, 4)
        epochs = self.epochs or max(round(length * usual), 2)
        return replace(self, batch_size=batch_size, epochs=epochs, hidden=hidden)

    def settings(self, n_rows: int, continuing: bool = False) -> Settings:
        """With `continuing`, a small constant rate, for data that keeps arriving."""
        assert self.batch_size
        schedule: dict[str, Any] = {} if continuing else {"schedule": "cosine", "warmup": 0.02}
        rate = self.learning_rate * (0.2 if continuing else 1)
        noise = math.sqrt(min(self.batch_size / n_rows, 1))
        return Settings(
            AdamW(rate, beta2=0.95, weight_decay=self.weight_decay, **schedule),
            self.batch_size,
            dropout=self.dropout,
            averaging=_ENDLESS * (self.averaging and not continuing),
            lazy_from=_LAZY_COLUMNS,
            gates=Pace(5.0 * self.embed, shrink=self.gate_penalty * noise * (not continuing)),
            curves=Pace(self.curve_rate),
            levels=Pace(0.3 * self.embed),
        )


_ENDLESS = 1e9
_LAZY_COLUMNS = 100_000
"""Updating only a batch's sparse columns costs a little accuracy, and from here on saves most of the time."""
PLAIN = Recipe(embed=False, n_quantiles=0, weight_decay=0.0, learning_rate=0.003, averaging=False)
CANDIDATES = {
    "detailed": Recipe(),
    "smooth": Recipe(
        n_quantiles=16,
        n_splits=0,
        carry=(1.0,) * 4,
        gain=(0.3,) * 4,
        curve_rate=0.1,
        weight_decay=0.1,
        gate_penalty=0.4,
    ),
    "spiky": Recipe(waves=(0.3, 0.3, 0.0, 0.0), curve_rate=0.3, weight_decay=0.2),
    "stepped": Recipe(
        n_quantiles=16,
        steps=2.0,
        waves=(0.0,) * 4,
        carry=(0.9, 0.9, 0.6, 0.6),
        curve_rate=0.3,
        weight_decay=0.3,
    ),
    "straight": Recipe(
        n_quantiles=0, activation="silu", learning_rate=0.02, weight_decay=0.1, gate_penalty=0.15
    ),
    "cautious": Recipe(n_quantiles=0, weight_decay=1.0, dropout=0.1, gate_penalty=1.0),
}
"""The first is the safest where there is no choosing."""


def candidates(choice: Any, has_numbers: bool = True, **overrides: Any) -> list[Recipe]:
    """The recipes to choose among, for an estimator's `recipe` argument and its other overrides."""
    changes = {name: value for name, value in overrides.items() if value is not None}
    if isinstance(choice, Mapping):
        known = [field.name for field in fields(Recipe)]
        for name in choice.keys() - known:
            raise ValueError(f"recipe has no setting {name!r}; it has {', '.join(known)}")
        choice, changes = "auto", {**choice, **changes}
    if isinstance(choice, str) and choice == "auto":
        # Where no column can have curves, the other recipes differ in little.
        choice = list(CANDIDATES) if has_numbers else ["detailed", "straight", "cautious"]
    several = choice if isinstance(choice, list | tuple) and choice else [choice]
    return [replace(_as_recipe(each), **changes) for each in several]


def _as_recipe(choice: Any) -> Recipe:
    named = {"plain": PLAIN, **CANDIDATES}
    if isinstance(choice, Recipe):
        return choice
    if isinstance(choice, str) and choice in named:
        return named[choice]
    raise ValueError(
        f"recipe must be 'auto', a dict of settings, or one or a list of: a Recipe, {', '.join(named)}; "
        f"got {choice!r}"
    )
