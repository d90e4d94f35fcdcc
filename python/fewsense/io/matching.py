"""Matching one file's columns to another's, or to a design's, by what they are and where."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewsense.io import units
from fewsense.io.dataset import Dataset
from fewsense.io.layout import Layout, make_axis

_SINGLE_PRECISION = 1e-5  # of a coordinate's size, with room for a few roundings
_ROUNDED_DEGREES = 0.006


def matched(
    data: Dataset, names: Sequence[str] | None, layout: Layout, width: int, owner: str
) -> Dataset:
    """`data` with the columns of `owner`, found by name, or else by place, or else as they come."""
    if names and data.names is not None:
        data = data.select(names)
    elif (order := _order(data.layout, layout, owner)) is not None:
        per_column = {
            n: v[order]
            for n, v in data.variables.items()
            if v.shape == data.values.shape[1:] != data.values.shape[:1]
        }
        data = replace(data.take(order), variables=data.variables | per_column)
    if data.values.shape[1] != width:
        raise ValueError(f"it has {data.values.shape[1]} columns, but {owner} has {width}")
    check_units(data.layout, layout, names, owner)
    return data


def check_variable(found: Layout, expected: Layout, owner: str) -> None:
    if found.variable and expected.variable and found.variable.lower() != expected.variable.lower():
        raise ValueError(f"it holds {found.variable}, but {owner} has {expected.variable}")


def check_units(found: Layout, expected: Layout, names: Sequence[str] | None, owner: str) -> None:
    """Refuses columns, already in one order, that are in other units."""
    for column in range(len(found.column_units or expected.column_units) or 1):
        given, wanted = found.units_of(column), expected.units_of(column)
        if not units.are_same(given, wanted):
            what = repr(names[column]) if names else found.variable or "it"
            raise ValueError(f"{what} is in {given}, but in {wanted} in {owner}; convert it")


def _order(found: Layout, expected: Layout, owner: str) -> NDArray[np.intp] | None:
    """For each expected column, the one found at its place; None to take them as they come."""
    if all(layout.axes or layout.points for layout in (found, expected)):
        if found == expected:
            return None
        if (
            len(found.axes) == len(expected.axes) > 0
            and found.places().keys() != expected.places().keys()
        ):
            pairs = zip(found.axes, expected.axes, strict=True)
            found = replace(
                found, axes=tuple(replace(other, values=own.values) for own, other in pairs)
            )
        if found.places().keys() & expected.places().keys():
            order = locate(expected, found)
            if (order < 0).any():
                extents = (
                    f"{n} {np.nanmin(v):g} to {np.nanmax(v):g}" for n, v in found.places().items()
                )
                raise ValueError(
                    f"it has nothing at {expected.describe(int(order.argmin()))}, as {owner} has; "
                    f"its places are within {', '.join(extents)}"
                )
            return order
    if found.shape and expected.shape:
        if found.shape != expected.shape:
            raise ValueError(f"its grid is {found.shape}, but that of {owner} is {expected.shape}")
        if found.column_major != expected.column_major:
            numbers = found.on_grid(np.arange(np.prod(found.shape))[None])[0]
            return np.asarray(numbers[tuple(expected.cells())])
    return None


def locate(wanted: Layout, among: Layout, loosely: bool = False) -> NDArray[np.intp]:
    """For each column of `wanted`, that of `among` at the same place, or -1.

    Columns at one place, such as a node's components, are paired as they come. `loosely` allows
    for coordinates that people have rounded, and lets one place serve several columns.
    """
    from scipy.spatial import KDTree

    own, other = wanted.places(), among.places()
    scaled = []
    for name in sorted(own.keys() & other.keys()):
        known = np.unique(own[name][np.isfinite(own[name])])
        is_whole = (known % 1 == 0).all()  # such as the numbers of stations
        tolerance = 1e-3 if is_whole else _SINGLE_PRECISION * np.abs(known).max()
        if loosely and not is_whole:
            rounding = _ROUNDED_DEGREES if name in ("lat", "lon") else 0
            tolerance = max(tolerance, 0.3 * np.ptp(known) / len(known), rounding)
        both = np.concatenate([own[name], other[name]])
        both = (both + 2 * tolerance) % 360 if name == "lon" else both
        scaled.append(np.nan_to_num(both / tolerance, nan=1e30))
    targets, points = np.split(np.column_stack(scaled), [len(next(iter(own.values())))])
    repeats = _repeats(points)
    if repeats.any():
        if _repeats(targets).max() != repeats.max():
            raise ValueError("it has several columns or values for one place")
        targets, points = np.c_[targets, 2 * _repeats(targets)], np.c_[points, 2 * repeats]
    elif not loosely and _repeats(targets).any():
        return np.full(len(targets), -1)
    distances, found = KDTree(points).query(targets, p=np.inf)
    return np.where(distances <= 1, found, -1)


def nearest(
    wanted: Layout, among: Layout, usable: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each place of `wanted`, the nearest usable column of `among`, and how far that is."""
    from scipy.spatial import KDTree

    own, other = wanted.places(), among.places()
    names = sorted(own.keys() & other.keys())
    is_placed = np.isfinite([other[name] for name in names]).all(axis=0)
    columns = np.flatnonzero(is_placed if usable is None else is_placed & usable)
    targets, points = (
        Layout(points=tuple(make_axis(name, places[name][kept]) for name in names)).coordinates()
        for places, kept in ((own, slice(None)), (other, columns))
    )
    if rest := [name for name in names if name not in ("lat", "lon") and "lat" in names]:
        # Depth and the like settle which column it is at the nearest place on the map.
        scales = {name: 1e-3 / (np.ptp(other[name][columns]) or 1) for name in rest}
        targets = np.c_[targets, np.transpose([own[n] * scales[n] for n in rest])]
        points = np.c_[points, np.transpose([other[n][columns] * scales[n] for n in rest])]
    distances, found = KDTree(points).query(targets)
    return columns[found], distances


def _repeats(points: NDArray[np.float64]) -> NDArray[np.intp]:
    """How many of the points before each are the same as it."""
    order = np.lexsort(points.T)
    is_new = np.r_[True, np.diff(points[order], axis=0).any(axis=1)]
    counts = np.empty(len(points), np.intp)
    counts[order] = np.arange(len(points)) - np.flatnonzero(is_new)[is_new.cumsum() - 1]
    return counts
