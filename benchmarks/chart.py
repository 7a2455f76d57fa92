"""Draw the README's chart from the tables in docs/benchmarks.md.

python benchmarks/chart.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"
COLOURS = {"densefit": "#1f6fb4", "JAX": "#e08a1e", "PyTorch": "#8c8c8c", "scikit-learn": "#c9c9c9"}


def table_under(heading):
    """The first table after a heading, as a dict for each row."""
    text = (DOCS / "benchmarks.md").read_text().split(f"# {heading}\n")[1]
    lines = next(block for block in text.split("\n\n") if block.startswith("|")).splitlines()
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(names, row, strict=True)) for row in rows]


def number(cell):
    return float(cell.split()[0].replace(",", ""))


def speed_over_jax(row, library):
    # densefit's shortest times are printed with too few digits to divide by.
    return (
        number(row["speed-up over JAX"])
        if library == "densefit"
        else number(row["JAX"]) / number(row[library])
    )


def draw_training(axes):
    rows = table_under("Training")
    places = np.arange(len(rows))
    for offset, (library, colour) in enumerate(COLOURS.items()):
        speeds = [speed_over_jax(row, library) for row in rows]
        bars = axes.bar(places + 0.2 * offset - 0.3, speeds, 0.2, color=colour, label=library)
        if library == "densefit":
            axes.bar_label(bars, fmt="%.1f")
    axes.set_xticks(places, [row["workload"] for row in rows])
    axes.set(title="Training speed in float32 (higher is better)", ylabel="steps per second, over JAX's")
    axes.legend(frameon=False)


def draw_accuracy(axes):
    rows = sorted(table_under("Accuracy")[:-1], key=lambda row: -number(row["error ratio"]))
    gaps = [number(row["error ratio"]) - 1 for row in rows]
    axes.barh([row["table"] for row in rows], gaps, left=1, color=COLOURS["densefit"])
    axes.axvline(1, color="black", linewidth=1)
    axes.set(title="Test error at defaults (lower is better)", xlabel="densefit's error over CatBoost's")


def main():
    figure, panels = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    for draw, axes in zip((draw_training, draw_accuracy), panels, strict=True):
        draw(axes)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
