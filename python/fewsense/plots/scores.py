"""How well a design works."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from fewsense import _core
from fewsense.evaluation import design_of
from fewsense.io.descriptions import column_labels
from fewsense.io.layout import Layout
from fewsense.io.quantities import common_units, output_labels
from fewsense.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    HALF,
    INK,
    ORANGE,
    WIDE,
    Places,
    canvas,
    literal,
    styled,
)
from fewsense.plots.labels import name_rows, named_bars, wrapped
from fewsense.plots.sites import colour_bar, frame
from fewsense.results import LOSSES, SCORE_NAMES, SERIES, SHARES, Curve, Scores

_X_TITLES = {
    "photons": "photons, or exposure",
    "rows": "training rows",
    "noise": "added noise, as a share of each reading's spread",
    "failure": "the failed reading, counted from 1 (0: none)",
    "resamples": "split",
}


@styled
def curve(traced: Curve, counted: str = "measurements") -> Figure:
    """Scores with their 95% intervals, from `fewsense.curve`. `counted` names the measurements."""
    is_size = traced.against in ("measurements", "photons")
    figure, axes = canvas(WIDE, 3.8) if is_size else canvas()
    for key in (key for key in SERIES if traced.series.get(key)):
        x, value, low, high = (
            np.array([point[part] for point in traced.series[key]])
            for part in ("x", "value", "low", "high")
        )
        style: dict[str, Any] = {"color": COLOURS[key], "label": SERIES[key]}
        if key == "everything" and traced.against == "measurements":
            axes.axhline(value[0], linestyle="--", **style)
            axes.axhspan(low[0], high[0], color=COLOURS[key], alpha=0.05, lw=0)
        elif len(x) == 1 or traced.against in ("failure", "resamples"):
            axes.errorbar(x, value, (value - low, high - value), fmt="o", elinewidth=0.8, **style)
        else:
            axes.plot(x, value, "o-", zorder=3 if key == "designed" else 2, **style)
            axes.fill_between(
                x, low, high, color=COLOURS[key], alpha=0.18 if key == "designed" else 0.08, lw=0
            )
    beyond = [
        (point.x, point.value)
        for points in traced.series.values()
        for point in points
        if not point.keeps_limits
    ]
    if beyond:
        axes.scatter(
            *np.transpose(beyond), 60, INK, marker="x", lw=1, zorder=4, label="breaks the limits"
        )
    if traced.unmeasured is not None and traced.score in SHARES:
        axes.axhline(traced.unmeasured, color=GREY, linestyle="-.", linewidth=1, label="guessing")
    if traced.target is not None:
        axes.axhline(traced.target, color=INK, linestyle=":", linewidth=1, label="target")
    if traced.smallest is not None:
        axes.axvline(traced.smallest, color=INK, linestyle=":", linewidth=1)
    if is_size or traced.against == "rows":
        ticks: list[float] = []
        series = (traced.series.get(key, ()) for key in ("designed", "published", "random"))
        for size in sorted(point.x for points in series for point in points):
            if not ticks or size > 1.24 * ticks[-1]:  # closer labels would touch
                ticks.append(size)
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:.0f}" if tick > 99 else f"{tick:.3g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    elif traced.against == "noise":
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    values = [point.value for points in traced.series.values() for point in points]
    if traced.score == "relative_error" and values and 0 < 10 * min(values) < max(values):
        axes.set_yscale("log")
    axes.set_xlabel(_X_TITLES.get(traced.against, counted))
    better = "lower" if traced.score in LOSSES else "higher"
    axes.set_ylabel(f"{SCORE_NAMES[traced.score]} ({better} is better)")
    if traced.score in SHARES:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if is_size:
        figure.legend(
            loc="outside upper center",
            ncols=4 if len(axes.get_legend_handles_labels()[1]) > 5 else 5,
        )
    return figure


@styled
def confusion(model: Any, scores: Scores) -> Figure:
    """The percentage of each class that was given each answer."""
    count = len(scores.confusion)
    names = design_of(model).output_names
    shares = scores.confusion / np.maximum(scores.confusion.sum(1, keepdims=True), 1)
    are_long = count <= 40 and max(map(len, names)) > 16
    is_small = count <= 10 and not are_long
    figure, axes = canvas(HALF, 3.6) if is_small else canvas(WIDE, 4 + min(count, 30) / 8)
    if are_long:  # the answers then go by number
        name_rows(axes, [f"{name} ({k})" for k, name in enumerate(names, 1)], 0.8, 0.3)
        axes.set_xticks(range(count), [f"({k})" for k in range(1, count + 1)], size=7.5)
    elif count <= 40:
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(count), wrapped(names), **slant if max(map(len, names)) > 2 else {})
        axes.set_yticks(range(count), wrapped(names))
    aspect = "auto" if are_long else "equal"
    drawn = axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect=aspect, interpolation="none")
    axes.set(xlabel="answer", ylabel="true class")
    axes.grid(False)
    if count > 20:
        figure.colorbar(drawn, format=PercentFormatter(1), shrink=0.6)
        return figure
    for true, given in np.argwhere(shares >= 0.005):
        share = shares[true, given]
        style = {"color": "white" if share > 0.55 else INK, "size": 9 if count <= 5 else 6.5}
        axes.text(given, true, f"{100 * share:.0f}", ha="center", va="center", **style)
    return figure


@styled
def calibration(scores: Scores) -> Figure:
    """How often answers were right, against the probability that was given to them."""
    confidence, accuracy, rows = scores.calibration.T
    figure, axes = canvas(HALF, 3.6)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.scatter(confidence, accuracy, 8 + 160 * rows / rows.max(), BLUE, zorder=3, clip_on=False)
    axes.set(
        xlabel="stated probability", ylabel="answers that were right", xlim=(0, 1), ylim=(0, 1)
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


@styled
def errors(model: Any, scores: Scores, *, shape: tuple[int, ...] = ()) -> Figure:
    """The error of each target or amount, or its map over a field."""
    design, values = design_of(model), scores.output_errors
    units = common_units(design) or ""
    label = "root mean squared error" + f"\n({literal(units)})" * bool(units)
    if design.question != _core.Question.field:
        return named_bars(output_labels(design)[:40], values[:40], label)
    places = Places(design, shape)
    if not places.is_ordered:
        top = np.argsort(-np.nan_to_num(values), kind="stable")[:20]
        return named_bars(column_labels(design, top), values[top], label)
    figure, (axes,) = places.canvas()
    # A few wild places must not leave the rest of the map blank.
    most = np.nanquantile(values[places.drawn], 0.99) or None
    if parts := Layout.from_notes(design.notes, len(values)).parts:
        label += f"\nof {literal(parts[0].variable)}"
    if drawn := places.paint(axes, values, "magma_r", 0, most):
        colour_bar(axes, drawn, label)
        worst = np.flatnonzero(values >= np.nanquantile(values, 0.98)).tolist()
        frame(axes, places, design.measurements.sensors + worst)
    else:
        axes.set_ylabel(label)
    return figure


@styled
def cascade(model: Any) -> Figure:
    """A cascade's cost and error, beside its fixed design and a fixed one of its own mean cost."""
    design = design_of(model)
    found = design.summary.cascade
    if found is None:
        raise ValueError("the design is not a cascade")
    figure, (left, right) = canvas(WIDE, 2, ncols=2, sharey=True)
    names = ["this cascade", "fixed design of equal cost", "the whole fixed design"]
    costs = [found.mean_cost, found.mean_cost, found.fixed_cost]
    rates = [found.error_rate, found.equal_cost_error_rate, found.fixed_error_rate]
    left.bar_label(left.barh(names, costs, color=[BLUE, ORANGE, GREY]), fmt="{:.4g}", padding=3)
    right.bar_label(right.barh(names, rates, color=[BLUE, ORANGE, GREY]), fmt="{:.1%}", padding=3)
    left.set(xlabel="mean cost of a sample", ylim=(2.6, -0.6))
    right.set_xlabel("wrong answers" if design.question.name == "label" else "relative error")
    right.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in (left, right):
        axes.margins(x=0.15)
        axes.grid(False, axis="y")
    return figure
