"""Users' names in a picture, whole however long they are."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure

from fewsense.plots.canvas import BLUE, HALF, WIDE, canvas, literal


def wrapped(names: Iterable[str], width: int = 44, most_lines: int = 3) -> list[str]:
    """Names on up to `most_lines`. One that needs more loses its middle, since ends tell apart."""

    def one(name: str) -> str:
        if len(name) > (room := width * most_lines):
            name = f"{name[: room // 2]}…{name[1 - room // 2 :]}"
        lines = textwrap.wrap(name, width) if len(name) > width else [name]
        return "\n".join(literal(line, width) for line in lines)

    return list(map(one, names))


def name_rows(axes: Any, names: Sequence[str], margin: float = 0.7, least: float = 0.19) -> None:
    """Names the rows from the top down, and makes the figure tall enough for them, in inches."""
    labels = wrapped(names, 44, 3 if len(names) <= 20 else 2)
    n_lines = 1 + max((label.count("\n") for label in labels), default=0)
    axes.figure.set_figheight(max(2.2, margin + len(labels) * max(least, 0.04 + 0.15 * n_lines)))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def named_bars(names: Sequence[str], values: Any, label: str, colours: Any = BLUE) -> Figure:
    """One bar for each name, from the top down."""
    figure, axes = canvas(HALF if max(map(len, names), default=0) <= 24 else WIDE)
    axes.barh(range(len(values)), values, color=colours)
    name_rows(axes, names, 0.9)
    axes.set_xlabel(label)
    axes.grid(False, axis="y")
    return figure
