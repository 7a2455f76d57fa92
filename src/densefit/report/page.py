"""HTML. Every string is escaped here, unless it is `Markup` that this module made."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from densefit.distributions import UnavailableError

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: white; max-width: 68rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0 }
h2 { margin: 2.2rem 0 .3rem; border-bottom: 1px solid #d5dae1 }
p { max-width: 48rem }
.caution { background: #fff4d6; border-left: 4px solid #d99a00; padding: .5rem .8rem }
.pictures { display: grid; gap: 1.2rem 2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid }
img { width: 100% }
figcaption { font-size: .875rem; color: #4d5766 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.6rem .25rem 0;
  border-bottom: 1px solid #e6e9ee }
th, td:nth-child(2) { overflow-wrap: normal }
summary { cursor: pointer; margin: .6rem 0 }
"""
# The browser itself then refuses scripts, and anything from outside the file.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PICTURE_STYLE = {
    "svg.fonttype": "none",  # The reader's browser draws the text, in whatever script it is written.
    "svg.hashsalt": "densefit",  # The same model gives the same bytes.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_ROWS_IN_VIEW = 30


class Markup(str):
    """Text that is HTML already."""


def element(tag: str, /, *children: str, **attributes: str) -> Markup:
    opening = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Markup) else html.escape(child) for child in children)
    return Markup(f"<{tag}{opening}>" + ("" if tag in ("img", "meta") else f"{inside}</{tag}>"))


def paragraph(text: str) -> Markup:
    return element("p", text)


def caution(text: str) -> Markup:
    return element("p", text, class_="caution")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Markup:
    """The end of a long table is folded away."""

    def whole(part: Sequence[Sequence[str]]) -> Markup:
        lines = [element("tr", *(element("td", cell) for cell in row)) for row in part]
        return element("table", element("tr", *(element("th", cell) for cell in header)), *lines)

    if not (rest := rows[_ROWS_IN_VIEW:]):
        return whole(rows)
    folded = element("details", element("summary", f"{len(rest):,} more"), whole(rest))
    return element("div", whole(rows[:_ROWS_IN_VIEW]), folded)


class Picture(NamedTuple):
    draw: Callable[..., Axes]
    """Called with `ax=`."""
    caption: str


def figures(pictures: Sequence[Picture], share_y: bool = False) -> list[Markup]:
    """Draw on figures that pyplot never hears of, in a style that the user's own settings do not reach."""
    with matplotlib.style.context(["default", _PICTURE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        drawn = []
        for draw, caption in pictures:
            with suppress(UnavailableError):  # A likelihood of the user's own may predict only a mean.
                drawn.append((draw(ax=Figure((5.6, 3.9), layout="constrained").subplots()), caption))
        limits = [end for ax, _ in drawn for end in ax.get_ylim()]
        for ax, _ in drawn if share_y else ():
            ax.set_ylim(min(limits), max(limits))
        return [element("figure", _image(ax), element("figcaption", caption)) for ax, caption in drawn]


def _image(ax: Any) -> Markup:
    svg = io.BytesIO()
    ax.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return element("img", src=source, alt=f"{ax.get_ylabel()} against {ax.get_xlabel()}")


def gallery(parts: Iterable[Markup]) -> Markup:
    return element("div", *parts, class_="pictures")


def section(heading: str, *parts: Markup) -> Markup:
    return element("section", element("h2", heading), *parts)


def document(title: str, parts: Iterable[Markup]) -> bytes:
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", **{"http-equiv": "Content-Security-Policy"}, content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", Markup(_STYLE)),
    )
    page = element("html", head, element("body", element("h1", title), *parts), lang="en")
    return f"<!DOCTYPE html>\n{page}\n".encode(errors="backslashreplace")
