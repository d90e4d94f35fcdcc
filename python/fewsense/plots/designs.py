"""What a design measures, and why that is enough.

`shape` is the grid that a row fills, for a design whose file does not already know it.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fewsense import _core, _native
from fewsense.evaluation import design_of
from fewsense.io.descriptions import column_labels, gain_unit, is_spectral, measurement_noun
from fewsense.io.devices import devices_of
from fewsense.io.quantities import output_labels
from fewsense.plots.canvas import (
    BLUE,
    INK,
    ORANGE,
    WIDE,
    Places,
    canvas,
    literals,
    styled,
)
from fewsense.plots.labels import name_rows, wrapped
from fewsense.plots.sites import draw_sensors, frame
from fewsense.results import Result


def _class_colours(count: int) -> Any:
    colours = matplotlib.colormaps["tab10" if count <= 10 else "tab20"]
    return colours(np.arange(count) % colours.N)


def _draw_panels(
    design: _core.Design, places: Places, rows: Any, title: str, first: int = 0
) -> Figure:
    signed = rows.dtype.kind == "f"
    across = min(len(rows), 3 if places.aspect < 0.7 else 6)
    figure, panels = places.canvas(WIDE, -(-len(rows) // across), across)
    for number, (axes, values) in enumerate(zip(panels, rows, strict=False), first):
        reach = np.nanquantile(np.abs(values), 0.998) or 1
        cmap, least = ("RdBu_r", -reach) if signed else ("Blues", 0)
        drawn = places.paint(axes, values, cmap, least, reach, labelled=False)
        frame(axes, places, design.measurements.sensors)
        axes.set_title(f"{title} {number}")
    if signed and drawn:
        bar = figure.colorbar(drawn, ax=panels, shrink=0.7, aspect=25, pad=0.01)
        bar.set_ticks([-reach, 0, reach], labels=["most\nnegative", "0", "most\npositive"])
    for axes in panels[len(rows) :]:
        axes.remove()
    return figure


def _draw_spectra(axes: Any, x: Any, spectra: Any, y: Any) -> None:
    """The first spectrum of each name, scaled to equal light."""
    names, firsts = np.unique(np.arange(len(spectra)) if y is None else y, return_index=True)
    lines = axes.plot(x, (spectra / spectra.sum(1, keepdims=True))[firsts].T, lw=0.8)
    axes.set(yticks=[], ylabel="spectra")
    if y is not None and len(names) <= 10:
        labels = wrapped(map(str, names), 26)
        axes.figure.legend(lines, labels, loc="outside upper center", ncols=4)


def _draw_masks(design: _core.Design, places: Places, X: Any, y: Any) -> Figure:
    masks = design.measurements.masks[: 16 if _core.is_cascade(design) else 40]
    is_light = is_spectral(design)
    with_spectra = is_light and X is not None
    heights = [0.5 + 0.16 * len(masks)]
    if with_spectra:
        heights.insert(0, 2.2)
    figure, panels = canvas(
        WIDE, sum(heights) + 0.5, nrows=len(heights), height_ratios=heights, sharex=True
    )
    below = np.ravel(panels)[-1]
    x = places.x
    if not is_light:
        # Words and genes have no order of their own, so those of one mask are put together.
        masks = masks[:, np.lexsort(1 - masks[::-1])][:, : masks.any(0).sum()]
        x = np.arange(masks.shape[1], dtype=float)
        below.set_xlabel("columns that are measured, in the order of their first masks")
    else:
        below.set_xlabel(places.x_title)
    numbers = np.arange(len(masks))
    below.pcolormesh(x, numbers, masks, cmap="Blues", vmin=0, vmax=1.25, rasterized=True)
    below.hlines(numbers + 0.5, 0, 1, "white", lw=2, transform=below.get_yaxis_transform())
    title = "mask" if len(masks) == design.measurements.count else f"the first {len(masks)} masks"
    below.set(ylabel=title, yticks=numbers, ylim=(len(masks) - 0.5, -0.5))
    below.grid(False)
    if with_spectra:
        _draw_spectra(panels[0], x, np.asarray(X, float), y)
    return figure


@styled
def measurements(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    shape: tuple[int, ...] = (),
    existing: Sequence[int] = (),
) -> Figure:
    """Sensors by rank, on the mean of `X`; masks, under spectra `X` named `y`; or projections.

    `existing` are the columns of another design of sensors, to be drawn beside these.
    """
    design = design_of(model)
    parts, places = design.measurements, Places(design, shape)
    if parts.kind == _native.Kind.sensors:
        return draw_sensors(design, places, X, existing)
    if design.summary.sensors.candidates.size:
        return _draw_panels(design, places, parts.projections[:12], "sensor", first=1)
    if parts.kind == _native.Kind.projections:
        return _draw_panels(design, places, parts.projections[:12], "projection")
    if parts.kind == _native.Kind.all_columns:
        raise ValueError("this design reads every column, so there is nothing to draw")
    if places.is_flat:
        return _draw_panels(design, places, parts.masks[:12], "mask")
    return _draw_masks(design, places, X, y)


@styled
def gains(model: Any) -> Figure:
    """What each measurement adds: the model's `gains_`, beside its `losses_`."""
    design = design_of(model)
    added = design.summary.gains
    if not added.size:
        raise ValueError("this design's method does not say what each measurement adds")
    figure, axes = canvas(WIDE, 2.5)
    lost, ranks = design.summary.losses, design.summary.sensors.devices
    if ranks.size == added.size:  # a device's gain is shared out among its columns
        added, lost = (np.bincount(ranks, own) if own.size else own for own in (added, lost))
    # Sensors go by rank. Masks and projections count from 0, as their readings do.
    numbers = np.arange(len(added)) + (measurement_noun(design) == "sensor")
    if lost.size == added.size and not is_spectral(design):  # there, a gain is the loss
        axes.bar(numbers - 0.2, added, 0.4, color=BLUE, label="gain, given those before it")
        axes.bar(numbers + 0.2, lost, 0.4, color=ORANGE, label="loss without it alone")
        figure.legend(loc="outside upper right", ncols=2)
    else:
        axes.bar(numbers, added, color=BLUE)
    axes.set(xlabel=measurement_noun(design), ylabel=f"gain\n({gain_unit(design)})", xmargin=0.005)
    axes.xaxis.set_major_locator(MaxNLocator(25, integer=True, min_n_ticks=1))
    if design.column_names and len(design.measurements.sensors) > 0 and len(added) <= 10:
        names = (device.name for device in devices_of(design, design.measurements.sensors))
        axes.set_xticks(numbers, wrapped(names, 100 // len(added)))
    axes.grid(False, axis="x")
    return figure


@styled
def modes(model: Any, explanation: Result, *, shape: tuple[int, ...] = ()) -> Figure:
    """The patterns in which the rows vary most, from `evaluation.explain`."""
    design = design_of(model)
    places = Places(design, shape)
    if places.is_ordered:
        return _draw_panels(design, places, explanation.modes, "mode", first=1)
    figure, panels = canvas(WIDE, 2.8, ncols=min(3, len(explanation.modes)), squeeze=False)
    for number, (axes, mode) in enumerate(zip(panels[0], explanation.modes, strict=False), 1):
        top = np.argsort(-np.abs(np.nan_to_num(mode)))[:10]
        axes.barh(range(len(top)), mode[top], color=np.where(mode[top] > 0, ORANGE, BLUE))
        axes.set_yticks(range(len(top)), literals(column_labels(design, top), 18))
        axes.set(title=f"mode {number}: its largest columns", ylim=(len(top) - 0.4, -0.6))
    return figure


@styled
def correlations(model: Any, explanation: Result) -> Figure:
    """Each reading's correlation with each target, from `evaluation.explain`."""
    design, found = design_of(model), explanation.correlations[:30, :8]
    if not found.size:
        raise ValueError("there are no correlations without targets")
    names = _native.reading_names(design, [])
    if design.measurements.sensors:
        names = column_labels(design, design.measurements.sensors)
    figure, axes = canvas(WIDE)
    name_rows(axes, names[: len(found)], 1.1)
    drawn = axes.imshow(found, "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    count = found.shape[1]
    axes.set_xticks(range(count), wrapped(output_labels(design)[:count], 80 // count))
    axes.grid(False)
    for (row, column), value in np.ndenumerate(found):
        colour = "white" if abs(value) > 0.6 else INK
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour)
    figure.colorbar(drawn, label="correlation")
    return figure


@styled
def singular_values(explanation: Result) -> Figure:
    """How quickly the modes lose importance, from `evaluation.explain`."""
    figure, (left, right) = canvas(WIDE, 2.6, ncols=2)
    numbers = np.arange(1, len(explanation.explained) + 1)
    values = explanation.singular_values
    left.plot(numbers, values, "o-", color=BLUE)
    scale = {"yscale": "log"} if values[0] > 30 * values[-1] else {"ylim": (0, None)}
    left.set(xlabel="mode", ylabel="singular value", **scale)
    right.plot(numbers, explanation.explained, "o-", color=BLUE, clip_on=False)
    right.set(xlabel="modes", ylabel="variance explained", ylim=(0, 1))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (left, right):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@styled
def discriminant(model: Any, explanation: Result) -> Figure:
    """The classes and their centroids as the readings see them, from `evaluation.explain`."""
    names = design_of(model).output_names
    points, labels = explanation.points, np.array(explanation.labels)
    if not points.size:
        raise ValueError("there is no discriminant without labels, or for adaptive masks")
    colours = _class_colours(len(names))
    is_line = points.shape[1] == 1
    figure, axes = canvas(WIDE, 2.8 if is_line else 4.6)
    axes.set(xlabel="first discriminant", ylabel="samples" if is_line else "second discriminant")
    centroids = explanation.centroids
    if is_line:
        edges = np.histogram_bin_edges(points, 40)
        for label in np.unique(labels):
            axes.hist(points[labels == label, 0], edges, color=colours[label], alpha=0.55)
        centroids = np.column_stack([centroids, np.full(len(names), axes.get_ylim()[1])])
        axes.vlines(centroids[:, 0], 0, centroids[:, 1], colours)
    else:
        axes.scatter(*points.T, 10, colours[labels], alpha=0.5, lw=0, rasterized=True)
    axes.scatter(*centroids.T, 60, colours, marker="D", edgecolors=INK, zorder=3)
    if len(names) <= 20:
        marks = [axes.scatter([], [], 30, [colour], marker="D") for colour in colours]
        figure.legend(
            marks, wrapped(names, 36, 3 if len(names) <= 10 else 1), loc="outside right center"
        )
    return figure
