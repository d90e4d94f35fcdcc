"""A table with a line for each station and time, made one with a column for each station."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.categories import usual_spellings
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.layout import COORDINATE, Layout, compass, make_axis
from fewsense.io.names import find, folded, listed

_STATION = re.compile(r"(?i)(station|site|sensor|probe|node|channel|location|buoy)([ _.-]?\w+)?")


def widened(data: Dataset, options: ReadOptions) -> Dataset | None:
    """The wide form of a long table, or None if `data` is not one."""
    if not data.time_variables or not data.names or data.identifier in data.time_variables:
        return None
    stamps = zip(*(data.variables[name].tolist() for name in data.time_variables), strict=True)
    moments, row_of, first_rows = _numbered(list(stamps))
    if 3 * len(moments) > 2 * len(row_of) or len(moments) < 2:
        return None
    keys = {
        n: v for n, v in data.variables.items() if n not in data.time_variables + options.ignore
    }
    for j, name in enumerate(data.names):
        if _STATION.fullmatch(name) and (data.values[:, j] % 1 == 0).all():
            keys[name] = np.array([f"{value:.16g}" for value in data.values[:, j].tolist()], object)
    axes = [make_axis(n, data.values[:, j]) for j, n in enumerate(data.names) if compass(n)]
    if len(axes) == 2:  # a map's cells have no names but their places
        keys["place"] = np.array(
            [" ".join(a.describe(k) for a in axes) for k in range(len(row_of))]
        )
    for key in sorted(keys, key=lambda name: not _STATION.fullmatch(name)):
        spelling = usual_spellings(texts := keys[key].tolist())
        stations, column_of, firsts = _numbered([spelling[text] for text in texts])
        n_pairs = len(np.unique(row_of * len(stations) + column_of))
        # Most stations report at most times, and hardly any twice.
        if (
            len(stations) > 1
            and n_pairs > 0.9 * len(texts)
            and 3 * n_pairs > len(stations) * len(moments)
        ):
            break
    else:
        if len(data.names) == 1 and (key := next(filter(_STATION.fullmatch, keys), "")):
            raise ValueError(f"it is a long table, but has not one value for each {key} and time")
        return None
    fixed = {
        name: column[firsts]
        for name, column in zip(data.names, data.values.T, strict=True)
        if np.array_equal(column, column[firsts][column_of], equal_nan=True)
    }
    measured = [name for name in data.names if name not in fixed]
    if folded(chosen := options.variable or options.preferred or "value") in map(folded, measured):
        measured = [find(chosen, measured, "column")]
    if len(measured) != 1:
        if measured and (_STATION.fullmatch(key) or key == "place"):
            data.remarks.append(
                f"it has a row for each {key} and time; to choose among them, name one of "
                f"{listed(measured)} with --variable"
            )
        return None
    if n_pairs < len(texts):
        raise ValueError(f"it is a long table, but a {key} has two values for one time")
    values = np.full((len(moments), len(stations)), np.nan)
    values[row_of, column_of] = data.values[:, index := data.names.index(measured[0])]
    points = tuple(make_axis(name, at) for name, at in fixed.items() if COORDINATE.match(name))
    wide = Dataset(
        values,
        stations,
        Layout(points=points, variable=measured[0], units=data.layout.units_of(index)),
        {name: data.variables[name][first_rows] for name in data.time_variables},
        data.time_variables[0] if len(data.time_variables) == 1 else None,
        time_variables=data.time_variables,
        remarks=[f"it is a long table, read with a column of {measured[0]} for each {key}"],
    )
    if (times := wide.times) is not None:  # a station that begins late puts its times last
        order = np.argsort(times, kind="stable")
        wide.values, wide.times, wide.in_time_order = values[order], times[order], True
        wide.variables = {name: column[order] for name, column in wide.variables.items()}
    if asked := [name for name in stations if folded(name) in map(folded, options.reserved)]:
        wide.variables |= {name: wide.values[:, stations.index(name)] for name in asked}
        wide = wide.take([j for j, name in enumerate(stations) if name not in asked])
    return wide


def _numbered(items: list[Any]) -> tuple[list[Any], NDArray[np.intp], NDArray[np.intp]]:
    """The different items as they come, each item's place among them, and where each is first."""
    place = {item: k for k, item in enumerate(dict.fromkeys(items))}
    codes = np.array([place[item] for item in items])
    return list(place), codes, np.unique(codes, return_index=True)[1]
