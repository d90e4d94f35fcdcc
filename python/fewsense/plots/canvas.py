"""The look that every plot shares, and drawing a value for each column where that column lies."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fewsense import _core
from fewsense.io.layout import Axis, Layout, filled

BLUE, ORANGE, GREY, INK = "#1f66b0", "#d9590b", "#8a939e", "#1c2530"
COLOURS = {
    "designed": BLUE,
    "existing": "#8e44ad",
    "published": ORANGE,
    "random": GREY,
    "everything": "#21876b",
}
WIDE, HALF = 8.6, 4.3  # inches
_Arguments = ParamSpec("_Arguments")


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    """Draws in our style, and leaves the caller's own as it was."""

    @functools.wraps(draw)
    def within_style(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(fname=Path(__file__).with_name("fewsense.mplstyle")):
            return draw(*args, **kwargs)

    return within_style


def canvas(width: float = HALF, height: float = 3.2, **grid: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(**grid)


def literal(text: str, most: int = 28) -> str:
    """A user's text as a label: short, on one line, and never read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def literals(texts: Iterable[str], most: int = 28) -> list[str]:
    return [literal(text, most) for text in texts]


def _title(axis: Axis) -> str:
    on_map = {"degrees_north": "latitude", "degrees_east": "longitude"}
    return on_map.get(axis.units) or literal(axis.name + (axis.units and f" ({axis.units})"), 40)


class Places:
    """Where a design's columns lie: on a grid, at points in a plane, or along a line.

    They are `is_flat` in a plane, and `is_ordered` unless they are only a list of names.
    """

    def __init__(self, design: _core.Design, shape: tuple[int, ...] = ()) -> None:
        n_columns = design.measurements.n_columns
        given = Layout(tuple(shape)).checked(n_columns)
        layout = given if shape else Layout.from_notes(design.notes, n_columns)
        whole = layout
        # Of several variables the first is drawn, and every sensor is marked on it.
        layout, self.drawn = next(whole.each_variable(n_columns))
        if whole.parts:
            layout = Layout(points=whole.points[:-1], mesh=layout.mesh)
        self.mesh = layout.mesh
        if self.mesh:  # it is seen from its broadest side
            broadest = sorted(layout.points, key=lambda axis: -np.ptp(axis.values))[:2]
            layout = Layout(points=tuple(axis for axis in layout.points if axis in broadest))
        has_bands = layout.is_colour or layout.has_bands
        grid = layout.shape[:2] if has_bands else layout.shape
        self.points = layout.points[:2] if len(layout.points) >= 2 else ()
        self.grid = grid[-2:] if len(grid) >= 2 and not self.points else ()
        self.is_flat = bool(self.points or self.grid)
        self.is_image = bool(self.grid) and not layout.axes
        # Colours and layers are drawn on top of one another.
        self.cells = np.arange(n_columns)
        if self.grid:
            rows, across = layout.cells()[:2] if has_bands else layout.cells()[-2:]
            self.cells = rows * self.grid[1] + across
            counted = [Axis(name, list(range(n))) for name, n in zip("yx", self.grid, strict=True)]
            self.axes = layout.axes[-2:][::-1] or counted[::-1]
        elif self.points:
            self.axes = sorted(self.points, key=lambda axis: axis.units == "degrees_north")
        else:
            self.axes = layout.points or layout.axes or [Axis("column", list(range(n_columns)))]
        self.x, self.y = (filled(np.array(self.axes[index].values)) for index in (0, -1))
        self.x_title = _title(self.axes[0])
        self.is_ordered = self.is_flat or bool(layout.axes or layout.points or layout.shape)
        self.is_ordered |= not design.column_names
        self.aspect = float(np.ptp(self.y) / (np.ptp(self.x) or 1)) if self.is_flat else 0.4

    def of(self, columns: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """The x and y of columns that lie in a plane."""
        if not self.grid:
            return self.x[columns], self.y[columns]
        rows, across = np.divmod(self.cells[columns], self.grid[1])
        return self.x[across], self.y[rows]

    def canvas(self, width: float = WIDE, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
        """A figure, and its panels in one list, shaped like the places."""
        tallest = (4.6 if width > HALF else 2.8) / rows**0.5
        height = min(max(width / columns * self.aspect, 1.3), tallest) + 0.4
        figure, panels = canvas(width, height * rows, nrows=rows, ncols=columns, squeeze=False)
        return figure, panels.ravel()

    def _discs(self, values: NDArray[Any], axes: Any) -> EllipseCollection:
        """Discs as wide as the spacing fill any points, however uneven, and leave holes empty."""
        from scipy.spatial import KDTree

        centres = np.column_stack([self.x, self.y])[self.drawn]
        spacing = 1.4 * KDTree(np.unique(centres, axis=0)).query(centres, [4])[0][:, 0]
        widths = np.minimum(spacing, 0.05 * np.ptp(centres, axis=0).max())
        discs = EllipseCollection(widths, widths, [0], units="xy", offsets=centres)
        discs.set(offset_transform=axes.transData, array=values)
        return discs

    def _faces(self, values: NDArray[Any]) -> PolyCollection | None:
        """A mesh's own triangles and quadrilaterals, if it is a surface."""
        blocks = [(kind, np.array(corners)) for kind, corners in self.mesh.get("cells", ())]
        if not blocks or not all(
            kind.startswith(("triangle", "quad", "line")) for kind, _ in blocks
        ):
            return None
        nodes = np.array(self.mesh["nodes"])[:, ["xyz".index(axis.name) for axis in self.axes]]
        starts = np.cumsum([0, *(len(corners) for _, corners in blocks)])
        at_nodes = self.mesh["at_nodes"]
        values = values.reshape(len(nodes) if at_nodes else starts[-1], -1).mean(axis=1)
        outlines, shades = [], []
        for (kind, corners), start in zip(blocks, starts, strict=False):
            if not kind.startswith("line"):
                outlines += list(nodes[corners[:, : 4 if kind.startswith("quad") else 3]])
                own = values[corners].mean(axis=1) if at_nodes else values[start:][: len(corners)]
                shades += own.tolist()
        return PolyCollection(outlines, array=shades, edgecolors="face") if outlines else None

    def paint(
        self,
        axes: Any,
        values: Any,
        cmap: str,
        vmin: Any = None,
        vmax: Any = None,
        labelled: bool = True,
    ) -> Any:
        """Draws a value for each column. Returns what a colour bar needs, or None for a line."""
        if not self.is_flat:
            axes.plot(self.x[self.drawn], values[self.drawn], color=BLUE, linewidth=1)
            axes.set(xlabel=self.x_title if labelled else "")
            return None
        if self.points:
            values = np.asarray(values)[self.drawn]
            drawn = self._faces(values) or self._discs(values, axes)
            drawn.set(cmap=cmap, rasterized=True)
            drawn.set_clim(vmin, vmax)
            axes.add_collection(drawn)
            axes.autoscale()
        else:
            valid = np.isfinite(values)
            sums, counts = (np.bincount(self.cells, w) for w in (np.where(valid, values, 0), valid))
            cells = (sums / np.where(counts > 0, counts, np.nan)).reshape(self.grid)
            drawn = axes.pcolormesh(
                self.x, self.y, cells, cmap=cmap, vmin=vmin, vmax=vmax, rasterized=True
            )
            axes.yaxis.set_inverted(self.is_image)
        axes.set(aspect="equal" if 0.1 < self.aspect < 10 else "auto", facecolor="#d5d0c4")
        axes.grid(False)
        if not labelled:
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
        elif self.is_image:
            axes.set(xlabel="column", ylabel="row")
        else:
            axes.set(xlabel=self.x_title, ylabel=_title(self.axes[1]))
        return drawn
