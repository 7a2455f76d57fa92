"""Axes, and users' text drawn on them as it is spelled."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter
from matplotlib.transforms import offset_copy

GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 1, "linestyle": "--"}
_LONGEST_NAME, _LONGEST_SLANTED = 32, 18


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def short(name: str, longest: int = _LONGEST_NAME) -> str:
    """Long names often differ only at the end, so the middle goes."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}"


@functools.lru_cache(maxsize=8)
def _glyphs(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


def write(text: Text, words: str) -> None:
    """Set `text` to exactly `words`. A character that its fonts lack is shown as its escape, not as a box."""
    left_to_viewer = matplotlib.rcParams["svg.fonttype"] == "none"
    fonts = []
    for family in () if words.isascii() or left_to_viewer else text.get_fontfamily():
        properties = text.get_fontproperties().copy()
        properties.set_family(family)
        fonts.append(_glyphs(font_manager.findfont(properties)))
    shown = [
        c if c.isprintable() and (not fonts or any(ord(c) in font for font in fonts)) else ascii(c)[1:-1]
        for c in " ".join(words.split())
    ]
    text.set(text="".join(shown), parse_math=False, usetex=False)


def label(ax: Axes, x: str, y: str, rows: str = "") -> None:
    """Name the axes, and say above them which rows the picture is on."""
    write(ax.xaxis.label, x)
    write(ax.yaxis.label, y)
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ScalarFormatter and 1e4 <= _reach(axis) < 1e9:
            axis.set_major_formatter("{x:,.12g}")
            ax.locator_params("x" if axis is ax.xaxis else "y", nbins=5)
    if rows:
        ax.set_title(rows, loc="right", fontsize="small", color="0.4")


def _reach(axis: Axis) -> float:
    return float(np.abs(axis.get_view_interval()).max())


def name_ticks(axis: Axis, names: Iterable[str]) -> None:
    """Put the names at 0, 1, 2, ..."""
    whole, is_x_axis = list(names), axis is axis.axes.xaxis
    # Slanted names take room from the picture, so they are cut more, if that keeps them apart.
    names = [short(name, _LONGEST_SLANTED) for name in whole]
    if not is_x_axis or len(set(names)) < len(set(whole)):
        names = list(map(short, whole))
    axis.set_ticks(np.arange(len(names)))
    texts = [tick.label1 for tick in axis.get_major_ticks(len(names))]
    for text, name in zip(texts, names, strict=True):
        write(text, name)
    spelled = [text.get_text() for text in texts]
    axis.set_ticklabels(spelled)
    if is_x_axis and max(map(len, spelled), default=0) * len(names) > 48:
        for text in texts:
            text.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """Add entries to the axes' legend, so that several calls can share one picture."""
    for artist, words in entries:
        # Matplotlib leaves out a label that starts with an underscore. The space is dropped by `write`.
        artist.set_label(f" {words}")
    for text in ax.legend(fontsize="small", **options).get_texts():
        if text.get_text().startswith(" "):
            write(text, text.get_text())


def legend_above(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Above the line that says which rows the picture is on."""
    ncols = 2 if max(len(words) for _, words in entries) > 16 else 3
    lifted = offset_copy(ax.transAxes, ax.figure.figure, y=14, units="points")
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "bbox_transform": lifted}
    legend(
        ax, entries, ncols=ncols, frameon=False, borderaxespad=0, columnspacing=1, handlelength=1.2, **place
    )
