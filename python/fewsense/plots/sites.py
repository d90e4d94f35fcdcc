"""Where the sensors go, where they may not, and where else they could."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from fewsense import _core
from fewsense.evaluation import design_of
from fewsense.io.devices import devices_of, stated_columns
from fewsense.io.layout import Layout
from fewsense.plots.canvas import COLOURS, GREY, INK, ORANGE, Places, literal, styled
from fewsense.plots.labels import named_bars
from fewsense.results import Curve, Result

_FORBIDDEN = "#9c5550d9"
_MOST_NUMBERED = 30
_MOST_BARS = 20


def colour_bar(axes: Any, drawn: Any, label: str, **style: Any) -> None:
    """It has a point at each end that some values pass."""
    values, (low, high) = drawn.get_array(), drawn.get_clim()
    ends = ("neither", "min", "max", "both")[(values.min() < low) + 2 * (values.max() > high)]
    place = axes.inset_axes((1.02, 0, 0.025, 1))
    axes.figure.colorbar(drawn, place, label=label, extend=ends, **style)


def frame(axes: Any, places: Places, columns: Sequence[int]) -> None:
    """Shows a mesh around some columns, since it often runs far beyond where anything happens."""
    if not places.points or len(places.x) <= 1000 or not columns:
        return
    x, y = places.of(columns)
    margin = max(np.ptp(x) / 2, np.ptp(y) / 2, max(np.ptp(places.x), np.ptp(places.y)) / 20)
    for limit, marked, whole in ((axes.set_xlim, x, places.x), (axes.set_ylim, y, places.y)):
        limit(max(marked.min() - margin, whole.min()), min(marked.max() + margin, whole.max()))


def _column_means(design: _core.Design, X: Any) -> NDArray[np.float64]:
    if X is None or design.summary.column_means.size:
        return np.resize(design.summary.column_means, design.measurements.n_columns)
    is_sparse = scipy.sparse.issparse(X)
    rows = X if is_sparse else np.ma.masked_invalid(np.asarray(X[:: len(X) // 500 + 1], float))
    return np.ravel(np.ma.filled(rows.mean(0), np.nan))


def _paint_means(axes: Any, places: Places, design: _core.Design, means: Any) -> None:
    layout, _ = next(Layout.from_notes(design.notes, len(means)).each_variable(len(means)))
    label = f"mean {literal(layout.variable or 'of the data')}"
    label += f" ({literal(layout.units)})" * bool(layout.units)
    low, high = np.nanquantile(means[places.drawn], (0.01, 0.99))
    if not low < high:
        low, high = np.nanmin(means), np.nanmax(means)
    cmap = "gray" if places.is_image and low < high else "Blues"
    if min(-low, high) > (high - low) / 4:  # zero is then the middle of the scale
        cmap, low, high = "PRGn", -max(-low, high), max(-low, high)
    if not (drawn := places.paint(axes, means, cmap, low, high)):
        axes.set_ylabel(label)
        axes.yaxis.set_visible(low < high)
    elif low < high:
        colour_bar(axes, drawn, label)


def _shade_forbidden(axes: Any, places: Places, design: _core.Design, means: Any) -> None:
    forbidden = np.isin(np.arange(len(means)), stated_columns(design, "unavailable"))
    if not (forbidden & np.isfinite(means)).any():
        return
    if places.is_flat:
        clear_or_dark: Any = ListedColormap(["#00000000", _FORBIDDEN])
        places.paint(axes, np.where(np.isfinite(means), forbidden, np.nan), clear_or_dark, 0, 1)
    else:
        height = axes.get_xaxis_transform()
        axes.fill_between(places.x, 0, 1, forbidden, color=_FORBIDDEN, alpha=0.3, transform=height)
    axes.scatter([], [], 70, _FORBIDDEN, marker="s", lw=0, label="forbidden")


def _mark(axes: Any, places: Places, means: Any, columns: Any, *style: Any, **more: Any) -> None:
    if len(columns):
        x, y = places.of(columns) if places.is_flat else (places.x[columns], means[columns])
        axes.scatter(x, y, *style, clip_on=False, **{"zorder": 3, "edgecolors": "white"} | more)


def _mark_sensors(axes: Any, places: Places, design: _core.Design, means: Any) -> None:
    devices = devices_of(design, design.measurements.sensors)
    installed, new = (
        [column for device in devices if device.is_installed == is_so for column in device.columns]
        for is_so in (True, False)
    )
    _mark(axes, places, means, installed, 46, INK, marker="s", label="installed")
    _mark(axes, places, means, new, 46, ORANGE, label="new" if installed else "recommended")
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
    for rank, device in enumerate(devices[:_MOST_NUMBERED], 1):
        first = device.columns[0]
        place = places.of(first) if places.is_flat else (places.x[first], means[first])
        axes.annotate(str(rank), place, (5, 5), textcoords="offset points", size=8, bbox=box)
    if len(axes.get_legend_handles_labels()[1]) > 1:
        axes.figure.set_figheight(axes.figure.get_figheight() + 0.3)
        axes.figure.legend(loc="outside upper center", ncols=5)


def draw_sensors(design: _core.Design, places: Places, X: Any, existing: Sequence[int]) -> Figure:
    means = _column_means(design, X)
    figure, (axes,) = places.canvas()
    _paint_means(axes, places, design, means)
    _shade_forbidden(axes, places, design, means)
    label = "your existing design"
    _mark(axes, places, means, list(existing), 70, COLOURS["existing"], marker="^", label=label)
    _mark_sensors(axes, places, design, means)
    frame(axes, places, [*design.measurements.sensors, *existing])
    return figure


def _chosen_bars(design: _core.Design, shares: Any) -> Figure:
    ours = devices_of(design, design.measurements.sensors)[:_MOST_BARS]
    often = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    others = devices_of(design, often[~np.isin(often, design.measurements.sensors)].tolist())
    devices = ours + others[: _MOST_BARS // 2]
    figure = named_bars(
        [device.name for device in devices],
        [shares[device.columns[0]] for device in devices],
        "share of designs that chose it",
        [ORANGE] * len(ours) + [GREY] * (len(devices) - len(ours)),
    )
    axes = figure.axes[0]
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    keys = [axes.scatter([], [], 50, colour, marker="s") for colour in (ORANGE, GREY)]
    figure.legend(keys, ["recommended", "others"], loc="outside upper right", ncols=2)
    return figure


@styled
def chosen(
    model: Any,
    resamples: Curve,
    X: Any = None,
    *,
    shape: tuple[int, ...] = (),
    explanation: Result | None = None,
) -> Figure:
    """How often each column was chosen, from `curve(..., against="resamples")`.

    With an `explanation`, a map is coloured by how well each place could stand in for a sensor.
    """
    design, shares = design_of(model), resamples.chosen
    places, columns = Places(design, shape), np.flatnonzero(shares)
    if not places.is_flat:
        return _chosen_bars(design, shares)
    means = _column_means(design, X)
    figure, (axes,) = places.canvas()
    if explanation and explanation.likeness:
        likeness = np.where(np.isfinite(means), explanation.likeness, np.nan)
        drawn = places.paint(axes, likeness, "Greens", 0, 1)
        colour_bar(axes, drawn, "likeness to a sensor", format=PercentFormatter(1))
    else:
        _paint_means(axes, places, design, means)
    _shade_forbidden(axes, places, design, means)
    rings = {"edgecolors": COLOURS["designed"], "lw": 1.3, "label": "chosen from other rows"}
    _mark(axes, places, means, columns, 30 + 170 * shares[columns], "none", **rings)
    _mark_sensors(axes, places, design, means)
    frame(axes, places, [*design.measurements.sensors, *columns.tolist()])
    return figure
