"""A chemical map as a picture."""

import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from fewsense.maps import ChemicalMap
from fewsense.plots.canvas import HALF, canvas, literal, styled

_UNKNOWN = (0.85, 0.85, 0.85)
_MOST_SUBSTANCES = 18
_PANELS_IN_ROW = 6


def _show(axes: Any, image: NDArray[Any], title: str, **scale: Any) -> None:
    drawn = axes.imshow(image, interpolation="nearest", **scale)
    axes.set_title(title)
    if scale:
        bar = axes.inset_axes((1.03, 0, 0.04, 1))
        axes.figure.colorbar(drawn, cax=bar)


def _classes(found: ChemicalMap, labels: NDArray[np.intp]) -> Figure:
    """The commonest substances get colours, and any others are black."""
    areas = np.bincount(labels[labels >= 0], minlength=len(found.names))
    shown = [k for k in np.argsort(-areas, kind="stable")[:_MOST_SUBSTANCES] if areas[k]]
    pairs = np.delete(matplotlib.colormaps["tab20"](np.arange(20))[:, :3], [14, 15], 0)  # the greys
    colours = np.vstack([np.zeros((len(areas), 3)), _UNKNOWN])
    colours[sorted(shown)] = np.vstack([pairs[::2], pairs[1::2]])[: len(shown)]
    figure, (left, right) = canvas(2.6 * HALF, HALF, ncols=2)
    _show(left, (255 * colours).astype(np.uint8)[labels], "substance")
    chances = np.ma.masked_where(labels < 0, found.values.max(axis=2))
    _show(right, chances, "its probability", vmin=0, vmax=1)
    keys = [(colours[k], literal(found.names[k])) for k in sorted(shown)]
    keys += [("black", "others")] * bool(np.count_nonzero(areas) > len(shown))
    keys.append((_UNKNOWN, "unknown"))
    figure.legend(
        [Patch(color=colour) for colour, _ in keys], [n for _, n in keys], loc="outside left upper"
    )
    return figure


def _amounts(found: ChemicalMap, deviations: NDArray[np.float64]) -> Figure:
    count = min(len(found.names), _MOST_SUBSTANCES)
    n_columns = min(count, _PANELS_IN_ROW)
    n_rows = 2 * math.ceil(count / n_columns)
    figure, grid = canvas(3 * n_columns, 2.5 * n_rows, nrows=n_rows, ncols=n_columns, squeeze=False)
    for k, name in enumerate(found.names[:count]):
        row, column = divmod(k, n_columns)
        for line, (layers, title) in enumerate(((found.values, ""), (deviations, "± "))):
            image = np.ma.masked_where(~found.recognised, layers[..., k])
            _show(grid[2 * row + line, column], image, title + literal(name), vmin=0)
    if not found.recognised.all():
        figure.supxlabel("Blank pixels fit no mixture of the references.", size="medium")
    return figure


@styled
def chemical_map(found: ChemicalMap) -> Figure:
    """Each pixel's substance and its probability, or each substance's amount and deviation."""
    if found.deviations is None:
        figure = _classes(found, np.asarray(found.labels))
    else:
        figure = _amounts(found, found.deviations)
    for axes in figure.axes:
        axes.set_axis_off()
    return figure
