"""What goes with the measurements: labels, targets, groups, names, costs and coordinates."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.arrays import load_npy
from fewsense.io.categories import usual_spellings
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.delimited import TABLES
from fewsense.io.files import blamed_on, read_lines, suffix
from fewsense.io.layout import COORDINATE, Axis, Layout, make_axis, usual_name
from fewsense.io.matching import locate
from fewsense.io.names import as_text, find, find_all, folded, listed
from fewsense.io.tables import read_text_columns

_GRIDDED = (".nc", ".nc4", ".cdf", ".tif", ".tiff", ".png")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def columns_of(
    data: Dataset, reference: str, options: ReadOptions, per: str = "row"
) -> dict[str, NDArray[Any]]:
    """Named values for each "row" or "column", from a variable, a FILE or FILE:COLUMN.

    A file that repeats the data's row identifiers, column names or places is matched by them.
    """
    size = data.values.shape[per == "column"]
    keys = data.names if per == "column" else data.variables.get(data.identifier or "")
    file, _, column = (
        (reference, "", "") if Path(reference).is_file() else reference.rpartition(":")
    )
    if reference in data.variables or not Path(file).is_file():
        known = list(data.variables) + (data.names or [])
        name = find(reference, known, "variable, column or file")
        if name not in data.variables:
            raise ValueError(f"{name!r} is one of the measurements")
        found = {name: data.variables[name]}
    else:
        with blamed_on(file):
            if suffix(Path(file)) in _GRIDDED and per == "column":
                return _from_grid(data, Path(file), column, options)
            found = _read_columns(Path(file), column, size, options)
            if keys is not None and len(found) > 1:
                found = _matched(found, as_text(keys).tolist(), column)
            if per == "column" and column not in ("", *found):
                column = find(column, list(found), "column")
            found = _by_place(data, found, column) if per == "column" else found
            if column:
                name = find(column, list(found), "column")
                found = {name: found[name]}
    with blamed_on(file) if reference not in data.variables and file else nullcontext():
        if per == "column":
            found = {name: _spread(data, values) for name, values in found.items()}
        return _sized(found, size, per)


def _spread(data: Dataset, values: NDArray[Any]) -> NDArray[Any]:
    """Values on the data's grid as one for each column."""
    is_grid = len(data.layout.shape) > 1 and values.shape == data.layout.shape
    return np.asarray(values[tuple(data.layout.cells())]) if is_grid else values


def _from_grid(
    data: Dataset, path: Path, variable: str, options: ReadOptions
) -> dict[str, NDArray[Any]]:
    from fewsense.io.reading import read

    grid = read(path, ReadOptions(variable=variable or None, isolated=options.isolated))
    if min(grid.values.shape) != 1:
        raise ValueError(f"it has {len(grid.values)} rows, but must have one value for each place")
    values = np.ravel(grid.values)
    if grid.layout.places().keys() & data.layout.places().keys() and (
        data.layout.axes or data.layout.points
    ):
        values = _at_places(data, grid.layout, values)
    elif grid.names and data.names:
        values = values[find_all(data.names, grid.names, "column")]
    elif grid.layout.shape and data.layout.shape:
        if grid.layout.shape != data.layout.shape:
            raise ValueError(
                f"its grid is {grid.layout.shape}, but the data's is {data.layout.shape}"
            )
        values = grid.layout.on_grid(values[None])[0]
    return _sized(
        {grid.layout.variable or path.stem: _spread(data, values)}, data.values.shape[1], "column"
    )


def read_stations(path: Path, layout: Layout, encoding: str) -> tuple[list[str], Layout] | None:
    """The names and places in a table, if it has coordinates of `layout`."""
    try:
        table = read_text_columns(path, ReadOptions(encoding=encoding))
    except ValueError:  # it may well be a plain list
        return None
    points = _places_in(table, layout)
    if not points or len(points) < min(2, len(layout.places())):
        return None
    if not all(np.isfinite(axis.values).all() for axis in points.values()):
        raise ValueError("a coordinate is missing")
    worded = (v.tolist() for name, v in table.items() if name not in points and cells.is_text(v[0]))
    names = next(worded, [f"row {k + 1}" for k in range(_length(table))])
    return names, Layout(points=tuple(points.values()))


def _places_in(table: dict[str, NDArray[Any]], layout: Layout) -> dict[str, Axis]:
    """The columns of a table that are coordinates of `layout`, by their names in the table."""
    known = layout.places()
    named = (n for n in table if usual_name(make_axis(n, np.empty(0))) in known)
    return {name: make_axis(name, as_numbers(table[name], name)) for name in named}


def _by_place(
    data: Dataset, table: dict[str, NDArray[Any]], wanted: str
) -> dict[str, NDArray[Any]]:
    """A table's other columns in the order of the data's, if it has coordinates to say which."""
    points = _places_in(table, data.layout)
    is_placed = points.keys() - {"column"}  # alone, that is a column's number
    if not is_placed or wanted in points or len(points) == len(table):
        return table
    layout = Layout(points=tuple(points.values()))
    return {n: _at_places(data, layout, values) for n, values in table.items() if n not in points}


def _at_places(data: Dataset, layout: Layout, values: NDArray[Any]) -> NDArray[Any]:
    found = locate(data.layout, layout, loosely=True)
    if len(lost := np.flatnonzero((found < 0) & data.has_values())):
        raise ValueError(f"it has no value for {data.layout.describe(lost[0])}")
    return np.asarray(values[found])


def _read_columns(
    path: Path, column: str, size: int, options: ReadOptions
) -> dict[str, NDArray[Any]]:
    if suffix(path) == ".npy":
        return {path.stem: np.array(load_npy(path))}
    if suffix(path) in TABLES or column:
        plain = ReadOptions(encoding=options.encoding, decimal=options.decimal, reserved=(column,))
        found = read_text_columns(path, plain)
        is_plain = "column 0" not in found and any(
            cells.is_number(c[len(c) // 2]) for c in found.values()
        )
        # Among words, only the count can tell a header from a row.
        if _length(found) != size and not is_plain:
            other = read_text_columns(path, replace(plain, header="column 0" in found))
            return other if _length(other) == size else found
        return found
    return {path.stem: np.array([cells.text(line) for line in read_lines(path, options.encoding)])}


def _length(table: dict[str, NDArray[Any]]) -> int:
    return len(next(iter(table.values())))


def _matched(
    table: dict[str, NDArray[Any]], keys: list[str], wanted: str
) -> dict[str, NDArray[Any]]:
    """The table's rows in the order of `keys`, without the column that holds those."""
    known = set(map(folded, keys))
    for name, column in table.items():
        entries = set(map(folded, column.tolist()))
        if (
            name != wanted
            and len(entries) == len(column)
            and 2 * len(entries & known) > min(len(known), len(entries))
        ):
            order = find_all(keys, column.tolist(), "row")
            return {other: values[order] for other, values in table.items() if other != name}
    return table


def _sized(found: dict[str, NDArray[Any]], size: int, per: str) -> dict[str, NDArray[Any]]:
    """One vector for each name, with a matrix split into its columns."""
    result = {}
    for name, values in found.items():
        if values.ndim == 2 and len(values) != size:
            values = values.T
        if values.shape[:1] != (size,) or values.ndim > 2:
            raise ValueError(
                f"{name!r} has {values.size} values, but the data has {size} {per}s "
                "(--transpose swaps rows and columns)"
            )
        if values.ndim == 1:
            result[name] = values
        else:
            result |= {f"{name} {index}": column for index, column in enumerate(values.T)}
    return result


def look_up(
    data: Dataset, reference: str, options: ReadOptions, per: str = "row", numeric: bool = False
) -> NDArray[Any]:
    """As `columns_of`, where there must be just one, or one of numbers if those are wanted."""
    found = columns_of(data, reference, options, per)
    found.pop("unnamed: 0", None)
    if numeric and len(found) > 1:
        found = {
            n: v for n, v in found.items() if any(map(cells.is_number, as_text(v[:9])))
        } or found
    if len(found) != 1:
        raise ValueError(
            f"{reference} has several columns; choose as FILE:COLUMN among {listed(found)}"
        )
    return next(iter(found.values()))


def per_sensor(
    data: Dataset, reference: str, options: ReadOptions, numeric: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """A value for each column, and how many columns share it, if it is given for each device."""
    if data.devices:
        _, firsts, device_of, sizes = np.unique(data.devices, True, True, True)
        order = np.argsort(firsts)
        devices = replace(data.take(firsts[order]), names=[data.devices[j] for j in firsts[order]])
        with suppress(ValueError):
            values = look_up(devices, reference, options, "column", numeric)
            return values[np.argsort(order)[device_of]], sizes[device_of]
    values = look_up(data, reference, options, "column", numeric)
    return values, np.ones(len(values))


def as_numbers(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    """Values that must be numbers, with NaN for the missing ones."""
    if values.dtype.kind in "iufb":
        return values.astype(float)
    texts = as_text(values).tolist()
    numbers = list(map(cells.number, texts))
    if None in numbers:
        raise ValueError(f"{name!r} must hold numbers, but has {texts[numbers.index(None)]!r}")
    return np.array(numbers, float)


def as_labels(values: NDArray[Any], name: str, may_lack: bool = False) -> NDArray[Any]:
    """Whole numbers if every label is one, or else text, with "Cat" and "CAT" read as "cat".

    With `may_lack`, missing ones are masked.
    """
    texts = as_text(values).tolist()
    counts = Counter(texts)
    numeric = any(map(cells.is_number, counts)) and None not in map(cells.number, counts)
    gaps = {t for t in counts if t in ("", "nan") or (numeric and not cells.is_number(t))}
    if gaps and may_lack and len(gaps) < len(counts):
        known = ~np.isin(texts, list(gaps))
        labels = as_labels(np.array(texts)[known], name)
        return np.ma.array(labels[np.maximum(known.cumsum() - 1, 0)], mask=~known)
    if gaps:
        rows = [row for row, text in enumerate(texts, 1) if text in gaps]
        raise ValueError(f"{name!r} is missing in data row {listed(rows)}")
    if all(map(_WHOLE_NUMBER.fullmatch, counts)):
        return np.array(texts).astype(np.int64)
    if numeric and all(
        re.fullmatch(r"\+\d+|-?(0|[1-9]\d*)(\.0*|\.\d+e[-+]\d+)?", t.lower()) for t in counts
    ):
        numbers = np.array(texts, float)
        if (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53:
            return numbers.astype(np.int64)
    spelling = usual_spellings(texts)
    return np.array([spelling[text] for text in texts])


def read_points(data: Dataset, reference: str, options: ReadOptions) -> tuple[Axis, ...]:
    """The coordinates of each column, or of each node. Those named lat and lon put it on a map."""
    bare = replace(data, layout=Layout())
    try:
        found = columns_of(bare, reference, options, per="column")
    except ValueError:
        if len(data.layout.shape) != 2:
            raise
        nodes = Dataset(np.empty((0, max(data.layout.shape))), variables=data.variables)
        found = columns_of(nodes, reference, options, per="column")
    places = {name: values for name, values in found.items() if COORDINATE.match(name)}
    if 2 <= len(places) < len(found):  # a table of stations may hold their prices too
        data.remarks.append(
            f"not used as coordinates: {listed(n for n in found if n not in places)}"
        )
        found = places
    counted = len(found) < 4 and all(name[-2:] == f" {k}" for k, name in enumerate(found))
    named = zip("xyz" if counted else found, found.values(), strict=False)
    points = tuple(make_axis(name, as_numbers(values, name)) for name, values in named)
    for axis in points:
        if not np.isfinite(axis.values).all():
            raise ValueError(f"the coordinate {axis.name!r} has missing values")
    return points
