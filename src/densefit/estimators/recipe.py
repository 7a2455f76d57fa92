"""The tuned defaults, as data, and how they adapt to a table's size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from densefit.network.settings import Pace, Settings, check_count
from densefit.optimizers import AdamW


@dataclass(frozen=True)
class Recipe:
    """How one member is built and trained. `None` is chosen from the table's size."""

    hidden: tuple[int, ...] = (128, 128)
    activation: Any = "silu"
    learning_rate: float = 0.01
    weight_decay: float = 0.05
    dropout: float = 0.05
    epochs: int | None = None
    batch_size: int | None = None
    embed: bool = True
    """Whether numbers get curves, and gates and levels are learned. Otherwise categories are one-hot."""
    n_quantiles: int = 64
    n_splits: int = 31
    carry: tuple[float, ...] = (0.9, 0.9, 0.6, 0.6)
    gain: tuple[float, ...] = (0.3, 0.3, 0.5, 0.5)
    gate_penalty: float = 0.5

    def sized(self, n_rows: int) -> "Recipe":
        batch_size = self.batch_size or (128 if n_rows < 50_000 else 256 if n_rows < 400_000 else 512)
        steps_per_epoch = math.ceil(n_rows / batch_size)
        epochs = max(
            round(48 * min(1, 10_000 / n_rows) ** 0.55), math.ceil(min(1000, 4 * n_rows) / steps_per_epoch), 4
        )
        return replace(self, batch_size=batch_size, epochs=self.epochs or epochs, hidden=tuple(self.hidden))

    def settings(self, n_rows: int, continuing: bool = False) -> Settings:
        """With `continuing`, a small constant rate, for data that keeps arriving."""
        assert self.batch_size
        schedule: dict[str, Any] = {} if continuing else {"schedule": "cosine", "warmup": 0.05}
        rate = self.learning_rate * (0.2 if continuing else 1)
        noise = math.sqrt(min(self.batch_size / n_rows, 1))
        return Settings(
            AdamW(rate, beta2=0.95, weight_decay=self.weight_decay, **schedule),
            self.batch_size,
            dropout=self.dropout,
            gates=Pace(5.0 * self.embed, shrink=self.gate_penalty * noise * (not continuing)),
            curves=Pace(0.3),
            levels=Pace(0.3 * self.embed),
        )


PLAIN = Recipe(embed=False, dropout=0.0, weight_decay=0.0, activation="relu", learning_rate=0.003)
CANDIDATES = {"default": Recipe()}


def candidates(choice: Any, **overrides: Any) -> list[Recipe]:
    """The recipes to choose among, for an estimator's `recipe` argument and its other overrides."""
    named = {"plain": PLAIN, **CANDIDATES}
    changes = {name: value for name, value in overrides.items() if value is not None}
    if isinstance(choice, Mapping):
        known = [field.name for field in fields(Recipe)]
        for name in choice.keys() - known:
            raise ValueError(f"recipe has no setting {name!r}; it has {', '.join(known)}")
        choice, changes = "auto", {**choice, **changes}
    if isinstance(choice, Recipe):
        recipes = [choice]
    elif isinstance(choice, str) and choice in ("auto", *named):
        recipes = list(CANDIDATES.values()) if choice == "auto" else [named[choice]]
    else:
        raise ValueError(
            f"recipe must be a Recipe, a dict of settings, or one of auto, {', '.join(named)}; got {choice!r}"
        )
    if isinstance(changes.get("hidden"), int):
        changes["hidden"] = (changes["hidden"],)
    for name in changes.keys() & {"epochs", "batch_size"}:
        check_count(name, changes[name])
    return [replace(recipe, **changes) for recipe in recipes]
