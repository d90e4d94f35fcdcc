"""What goes with the measurements: labels, targets, groups, names, costs and coordinates."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.arrays import load_npy
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import blamed_on, read_lines, suffix
from fewsense.io.layout import Axis, make_axis
from fewsense.io.names import as_text, find, find_all, folded, listed
from fewsense.io.tables import TABLES, read_text_columns

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_COORDINATE = re.compile(
    r"(?i)([xyz]|lat|lon|latitude|longitude|easting|northing|depth|height|elevation|altitude)"
    r"(?![a-z\d])"
)


def columns_of(
    data: Dataset, reference: str, options: ReadOptions, per: str = "row"
) -> dict[str, NDArray[Any]]:
    """Named values for each "row" or "column", from a variable, a FILE or FILE:COLUMN.

    A table that repeats the data's row identifiers or column names is matched by them.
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
        return _sized({name: data.variables[name]}, size, per)
    with blamed_on(file):
        found = _read_columns(Path(file), column, size, options)
        if keys is not None and len(found) > 1:
            found = _matched(found, as_text(keys).tolist(), column)
        if column:
            name = find(column, list(found), "column")
            found = {name: found[name]}
        return _sized(found, size, per)


def _read_columns(
    path: Path, column: str, size: int, options: ReadOptions
) -> dict[str, NDArray[Any]]:
    if suffix(path) == ".npy":
        return {path.stem: np.array(load_npy(path))}
    if suffix(path) in TABLES or column:
        plain = ReadOptions(encoding=options.encoding, decimal=options.decimal, reserved=(column,))
        found = read_text_columns(path, plain)
        if _length(found) != size:  # among words, only the count can tell a header from a row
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


def look_up(data: Dataset, reference: str, options: ReadOptions, per: str = "row") -> NDArray[Any]:
    """As `columns_of`, where there must be just one."""
    found = columns_of(data, reference, options, per)
    found.pop("unnamed: 0", None)
    if len(found) != 1:
        raise ValueError(
            f"{reference} has several columns; choose as FILE:COLUMN among {listed(found)}"
        )
    return next(iter(found.values()))


def as_numbers(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    """Values that must be numbers, with NaN for the missing ones."""
    if values.dtype.kind in "iufb":
        return values.astype(float)
    texts = as_text(values).tolist()
    numbers = list(map(cells.number, texts))
    if None in numbers:
        raise ValueError(f"{name!r} must hold numbers, but has {texts[numbers.index(None)]!r}")
    return np.array(numbers, float)


def as_labels(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Whole numbers if every label is one, or else text, with "Cat" and "CAT" read as "cat"."""
    texts = [text.removesuffix(".0") for text in as_text(values).tolist()]
    counts = Counter(texts)
    numeric = any(map(cells.is_number, counts)) and None not in map(cells.number, counts)
    gaps = {t for t in counts if t in ("", "nan") or (numeric and not cells.is_number(t))}
    if gaps:
        rows = [row for row, text in enumerate(texts, 1) if text in gaps]
        raise ValueError(f"{name!r} is missing in data row {listed(rows)}")
    if all(map(_WHOLE_NUMBER.fullmatch, counts)):
        return np.array(texts).astype(np.int64)
    usual: dict[str, str] = {}
    spelling = {}
    for text, _ in counts.most_common():
        # Case may be the whole difference between short labels, such as the genotypes Aa and AA.
        cases = (text.lower(), text.upper(), text.title(), text.capitalize())
        is_word = len(text) > 2 and text in cases
        spelling[text] = usual.setdefault(folded(text), text) if is_word else text
    return np.array([spelling[text] for text in texts])


def read_points(data: Dataset, reference: str, options: ReadOptions) -> tuple[Axis, ...]:
    """The coordinates of each column. Those named lat and lon put it on a map."""
    found = columns_of(data, reference, options, per="column")
    places = {name: values for name, values in found.items() if _COORDINATE.match(name)}
    if 2 <= len(places) < len(found):  # a table of stations may hold their prices too
        data.remarks.append(
            f"not used as coordinates: {listed(n for n in found if n not in places)}"
        )
        found = places
    counted = len(found) < 4 and all(name[-2:] == f" {k}" for k, name in enumerate(found))
    named = zip("xyz" if counted else found, found.values(), strict=False)
    return tuple(make_axis(name, as_numbers(values, name)) for name, values in named)
