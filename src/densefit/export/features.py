"""The graph's inputs, and the column encoding that turns them into features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from densefit.columns import CALENDAR, Column, Encoder
from densefit.columns.scaling import Scaler
from densefit.export.levels import print_codes
from densefit.model import Model
from densefit.onnx_graph import ROWS, Builder, print_formula

_DESCRIPTIONS = {
    "number": "a number; NaN if missing",
    "date": "seconds since 1970 in UTC; NaN if missing",
    "duration": "seconds; NaN if missing",
    "category": "a level as text; empty if missing",
    "exposure": "the exposure, zero or more",
    "unused": "any text; only the number of rows counts",
    "matrix": "all columns as a dense matrix",
}


class Inputs:
    """One input for each column that the model reads. A model of a sparse matrix has the one input "X".

    Attributes:
        kinds: The kind of each input, by name, in the graph's order.
    """

    def __init__(self, builder: Builder, model: Model) -> None:
        self._builder, self._encoder = builder, model.encoder
        self._names: dict[int, str] = {}
        self.kinds: dict[str, str] = {}
        columns = model.encoder.columns
        if model.encoder.sparse:
            self._matrix = self._declare(builder.fresh_name("X"), "matrix", [ROWS, len(columns)])
            return
        kinds = {
            position: "exposure" if position == model.exposure else column.kind
            for position, column in enumerate(columns)
            if column.used or position == model.exposure
        }
        for position, kind in (kinds or {0: "unused"}).items():
            name = columns[position].name or builder.fresh_name(f"x{position}")  # ONNX has no empty name.
            self._names[position] = self._declare(name, kind, [ROWS])

    def _declare(self, name: str, kind: str, shape: list[Any]) -> str:
        self.kinds[name] = kind
        dtype = object if kind in ("category", "unused") else np.float64
        return self._builder.input(name, dtype, shape, _DESCRIPTIONS[kind])

    def stacked(self, positions: Sequence[int]) -> str:
        """Those columns, shaped (n_columns, n_rows). A runtime refuses them if their lengths differ."""
        op = self._builder.op
        return op(
            "Concat", *(op("Unsqueeze", self._names[i], np.array([0], np.int64)) for i in positions), axis=0
        )

    def numbers(self, positions: Sequence[int]) -> str:
        """Those columns, shaped (n_rows, n_columns)."""
        if self._encoder.sparse:
            return self._builder.columns(self._matrix, self._encoder.n_columns, positions)
        return self._builder.op("Transpose", self.stacked(positions))


def print_features(builder: Builder, encoder: Encoder, inputs: Inputs, dtype: np.dtype) -> str:
    """`Encoder.transform`. Columns of a kind are handled together, so a column adds a single node."""
    if not encoder.features:
        n_rows = builder.op("Shape", next(iter(inputs.kinds)), end=1)
        shape = builder.op("Concat", n_rows, np.array([1], np.int64), axis=0)
        return builder.op("Expand", np.zeros((), dtype), shape)
    quantities = {i: column for i, column in enumerate(encoder.columns) if column.scalings}
    categories = {i: column.levels for i, column in enumerate(encoder.columns) if column.levels}
    blocks: list[str] = []
    sources: list[int] = []
    if quantities:
        scaled, sources = _print_quantities(
            builder, quantities, inputs.numbers(list(quantities)), encoder.plain
        )
        blocks.append(builder.cast(scaled, dtype))
    if categories:
        codes = print_codes(builder, inputs.stacked(list(categories)), list(categories.values()))
        blocks.append(builder.op("Transpose", builder.cast(codes, dtype)))
        sources += categories
    # Stable, so that a date's parts stay in the calendar's order.
    return builder.columns(builder.side_by_side(blocks), len(sources), np.argsort(sources, kind="stable"))


def _print_quantities(
    builder: Builder, columns: dict[int, Column], numbers: str, plain: bool
) -> tuple[str, list[int]]:
    """Every column's value, then each calendar part in turn; and the position that each came from."""
    positions = list(columns)
    blocks, sources, scalings = [numbers], list(columns), [column.scalings[0] for column in columns.values()]
    for name, part in CALENDAR.items():
        having = {
            i: s for i, column in enumerate(columns.values()) for s in column.scalings if s.part == name
        }
        if having:
            dates = builder.columns(numbers, len(columns), list(having))
            blocks.append(print_formula(builder, part.formula, np.float64, dates))
            sources += [positions[i] for i in having]
            scalings += having.values()
    scaler = Scaler(scalings, plain)

    def feature(x: Any, center: Any, scale: Any, gap: Any) -> Any:
        return np.where(np.isnan(x), gap, scaler.formula(x, center, scale))

    raw = builder.side_by_side(blocks)
    return print_formula(builder, feature, np.float64, raw, scaler.center, scaler.scale, scaler.gap), sources
