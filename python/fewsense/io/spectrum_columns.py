"""What the columns of an instrument's table are: axes, places, spectra, darks and references."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.names import find_all, listed
from fewsense.io.rows import Rows
from fewsense.io.traces import Traces, axis_rank, instrument_columns, quantity_named, unit_named

_X_SETTING = re.compile(r"(?i)#*\s*(axis.?unit|x.?(axis.?)?(units?|mode|data.?(kind|unit)))")
_Y_SETTING = re.compile(r"(?i)#*\s*y.?(axis.?)?units?")
_X_OR_Y = re.compile(r"(?i)(^|[ _.:-]+)\(?[xy]\d*\)?$")


def is_axis(values: NDArray[Any]) -> bool:
    """Whether the values that are there rise throughout, or fall."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.sign(np.diff(values[~np.isnan(values)].astype(float)))
    return len(steps) > 0 and abs(steps.sum()) == len(steps)


def stated_unit(settings: Sequence[str]) -> str:
    """The unit of the axis, if a line of the header states one. A map's places come after it."""
    stated = (
        line[match.end() :].strip("=: ") for line in settings if (match := _X_SETTING.match(line))
    )
    return next(filter(None, map(unit_named, stated)), "")


def _unit(heading: str, below: str, settings: Sequence[str]) -> str:
    return unit_named(below) or unit_named(heading) or stated_unit(settings)


def _quantity(heading: str, settings: Sequence[str]) -> str:
    return quantity_named(" ".join([heading, *filter(_Y_SETTING.match, settings)]))


def paired_traces(
    rows: Rows, headings: list[str], upper: list[str], below: list[str], settings: Sequence[str]
) -> list[Traces]:
    """The spectra of a table in which each has an axis of its own; none if it is not one."""
    # Empty columns may part the pairs, and remarks follow them.
    filled = np.flatnonzero(~np.isnan(rows.numbers).all(axis=0)).tolist()
    numbers, width, found = rows.numbers[:, filled], len(filled), []
    headings, upper, below = (
        ["".join(row[j : j + 1]) for j in filled] for row in (headings, upper, below)
    )
    if (
        width < 4
        or width % 2
        or any(unit_named(heading) for heading in headings[1::2] if axis_rank(heading) != 2)
    ):
        return []
    is_gap = np.isnan(numbers)
    ends = [int(np.append(is_gap[:, j], True).argmax()) for j in range(0, width, 2)]
    axes = [numbers[:end, 2 * k] for k, end in enumerate(ends)]
    units = [_unit(headings[j], below[j], settings) for j in range(0, width, 2)]
    are_headed = all(units) or all(_X_OR_Y.search(heading) for heading in headings)
    if not all(map(is_axis, axes)) or (any(headings) and not are_headed and any(headings[2::2])):
        return []
    if len(set(units)) > 1 or not (
        are_headed or all(a.min() < axes[0].max() and a.max() > axes[0].min() for a in axes)
    ):
        return []
    names = [_X_OR_Y.sub("", heading) for heading in headings[1::2]]
    if len(set(names)) == 1 or all(map(quantity_named, names)):
        names = ["".join(cells.texts(upper[j : j + 1])) for j in range(0, width, 2)]
    for k, (axis, end) in enumerate(zip(axes, ends, strict=True)):
        if not is_gap[end : end + 2, 2 * k + 1].all():
            raise ValueError(f"line {rows.lines[end]}: the place on the axis is missing")
        quantity = _quantity(f"{headings[2 * k + 1]} {below[2 * k + 1]}", settings)
        values = numbers[None, :end, 2 * k + 1]
        found.append(Traces(axis, values, [names[k]] if all(names) else [], units[k], quantity))
    return found


def column_traces(
    rows: Rows,
    headings: list[str],
    below: list[str],
    settings: Sequence[str],
    worded: Sequence[int],
    variable: str | None,
    check: Callable[[Sequence[int]], None],
) -> Traces:
    """The spectra beside one axis. `check` refuses text in the columns that are to be read."""
    below, numbers = below or [""] * len(headings), rows.numbers
    columns = [j for j in range(len(headings)) if j not in worded]
    ranks = {
        j: axis_rank(headings[j]) if unit_named(headings[j]) else axis_rank(below[j])
        for j in columns
    }
    named = sorted((j for j in columns if ranks[j] is not None), key=lambda j: ranks[j] or 0)
    # A sample may be named "dye at 532 nm", so a heading alone makes no axis.
    axes = [j for j in named if is_axis(numbers[:, j])]
    axis = (axes or ([0] if is_axis(numbers[:, 0]) else named) or [0])[0]
    period = len(numbers)
    placing: list[int] = []
    if not axes and not is_axis(numbers[:, axis]) and len(columns) > 2:
        for j in [*named, columns[-2]]:
            if stacked := _stacking(numbers, j):
                axis, (period, placing) = j, stacked
                axes = named
                break
    signals = [
        j for j in columns if j not in (axis, *axes, *placing) and (j > axis or j not in named)
    ]
    for j in columns:
        is_twin = (j in axes and headings[j] == headings[axis]) or re.search(
            r"(?i)\WX$", headings[j]
        )
        if is_twin and j != axis and not placing and is_axis(numbers[:, j]):
            if not np.array_equal(numbers[:, j], numbers[:, axis], equal_nan=True):
                raise ValueError("it has several axes, which must each be followed by one spectrum")
            signals = [other for other in signals if other != j]
    if not signals:
        raise ValueError(f"it has no column of intensities; its columns are {listed(headings)}")
    dark, names, remarks = None, [headings[j] for j in signals], []
    if variable and len(signals) > 1:
        signals, names = [signals[find_all([variable], names, "column")[0]]], []
    elif len(signals) > 1 and (own := instrument_columns(names)):
        dark, signals = None if own[1] is None else signals[own[1]], [signals[k] for k in own[0]]
        taken = listed(headings[j] for j in signals) + (
            "" if dark is None else f" less {headings[dark]}"
        )
        remarks, names = [f"{taken} is read; --variable NAME reads another column"], []
    check([axis, *signals] + ([] if dark is None else [dark]))

    placed = _calibrated(rows.take(slice(period)), axis)
    values = numbers[:, signals] - (0 if dark is None else numbers[:, [dark]])
    values = values.T.reshape(-1, period)[:, placed]
    is_named = len(signals) > 1 and all(names) and not placing
    quantities = {_quantity(f"{headings[j]} {below[j]}", settings) for j in signals} - {""}
    if len(quantities) > 1:
        raise ValueError(
            f"it has {' and '.join(sorted(quantities))}; choose a column with --variable"
        )
    return Traces(
        numbers[placed, axis],
        values,
        names if is_named else [],
        _unit(headings[axis], below[axis], settings),
        "".join(quantities),
        np.tile(numbers[::period, placing], (len(signals), 1)) if placing else None,
        remarks,
    )


def _stacking(numbers: NDArray[np.float64], axis: int) -> tuple[int, list[int]] | None:
    """If spectra lie one below another, the points in each and the columns of their places."""
    starts = np.flatnonzero(numbers[:, axis] == numbers[0, axis])
    if len(starts) < 2 or starts[1] < 2 or len(numbers) % starts[1]:
        return None
    stack = numbers.reshape(-1, starts[1], numbers.shape[1])
    placing = [j for j in range(axis) if (stack[:, :, j] == stack[:, :1, j]).all()]
    is_repeated = is_axis(stack[0, :, axis]) and (stack[:, :, axis] == stack[0, :, axis]).all()
    return (int(starts[1]), placing) if is_repeated and placing else None


def _calibrated(rows: Rows, axis: int) -> slice:
    """All rows but the pixels at a detector's ends that its calibration does not reach."""
    placed = np.flatnonzero(~np.isnan(rows.numbers[:, axis]))
    if len(gaps := placed[:-1][np.diff(placed) > 1]):
        raise ValueError(f"line {rows.lines[gaps[0] + 1]}: the place on the axis is missing")
    return slice(placed[0], placed[-1] + 1) if len(placed) else slice(0)
