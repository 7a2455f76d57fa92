import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure

from densefit.plot import canvas


@pytest.mark.parametrize("name", ["$a^$", "_hidden", r"\$5 and $\frac$", "<b>&amp;", "größe"])
def test_names_are_drawn_as_they_are_spelled(ax, name):
    canvas.label(ax, name, name)
    canvas.name_ticks(ax.xaxis, [name, "other"])
    for words in (name, "second"):
        canvas.legend(ax, [(ax.plot([0, 1])[0], words)])
    texts = [ax.xaxis.label, ax.get_xticklabels()[0], ax.get_legend().get_texts()[0]]
    assert [(text.get_text(), text.get_parse_math()) for text in texts] == [(name, False)] * 3


def test_a_missing_glyph_is_shown_as_its_escape(ax):
    canvas.label(ax, "価 é", "bell\a")
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\u4fa1 é", r"bell\x07")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.text(max_size=60))
def test_any_name_renders_without_a_warning(name):
    ax = Figure().subplots()
    canvas.name_ticks(ax.yaxis, [name])
    ax.figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text().isprintable()


def test_long_names_keep_both_ends():
    short = canvas.short("start" + "-" * 200 + "end")
    assert (short[:5], short[-3:], len(short)) == ("start", "end", 32)


def test_pyplot_gets_a_figure_only_without_axes(ax):
    pyplot.switch_backend("agg")
    before = pyplot.get_fignums()
    assert canvas.axes_or_new(ax) is ax
    figure = canvas.axes_or_new(None).figure
    assert pyplot.get_fignums() == [*before, figure.number]
    pyplot.close(figure)


def test_large_numbers_get_separators():
    ax = Figure().subplots()
    ax.plot([0, 500_000], [0, 1])
    canvas.label(ax, "x", "y")
    assert "200,000" in [text.get_text() for text in ax.get_xticklabels()]


def test_a_legend_of_long_names_stays_inside_the_figure():
    ax = Figure((5.6, 3.9), layout="constrained").subplots()
    canvas.legend_above(ax, [(ax.plot([k, 1])[0], canvas.short(f"{k} penguin" * 9)) for k in range(6)])
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert all(ax.figure.bbox.contains(*corner) for corner in box.corners())
    assert box.y0 > ax.bbox.y1
