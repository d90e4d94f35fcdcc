"""The ways to name a set of columns in an option, and to give masks as a table."""

import csv
import fnmatch
import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewsense.cli import terminal
from fewsense.cli.options import split
from fewsense.io import Dataset, Layout, ReadOptions, cells, read
from fewsense.io.delimited import TABLES, open_table
from fewsense.io.files import blamed_on, read_lines, suffix
from fewsense.io.layout import make_axis
from fewsense.io.matching import nearest
from fewsense.io.names import find, folded, listed
from fewsense.io.tables import read_text_columns
from fewsense.io.variables import as_numbers, per_sensor, read_stations

_HEADERS = ("name", "column", "sensor", "gene", "word")
_ON_MAP = re.compile(r"([-+.\deE]+) ?°? ?([NS]),? *([-+.\deE]+?) ?°? ?([EW])")
_BOUNDS = re.compile(r"(\w+)=([-+.\deE]+?)\.\.([-+.\deE]+)")


class Columns:
    """Finds a data set's columns by name, number, place, range, pattern, box or list in a file."""

    def __init__(self, data: Dataset, reading: ReadOptions) -> None:
        self._data, self._reading = data, reading
        self._count = data.values.shape[1]
        #: If it is a list, names that are not found go into it.
        self._absent: list[str] | None = None

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        names = self._data.names or map(self._data.layout.describe, range(self._count))
        return {name: column for column, name in enumerate(names)}

    @functools.cached_property
    def _folded(self) -> set[str]:
        return set(map(folded, self._index))

    @functools.cached_property
    def _devices(self) -> dict[str, list[int]]:
        members: dict[str, list[int]] = {}
        for column, device in enumerate(self._data.devices or ()):
            members.setdefault(folded(device), []).append(column)
        return members

    def numbers(self, reference: str, are_shared: bool) -> Any:
        """A number for each column. If they `are_shared`, a device's is split among its own."""
        found, sharing = per_sensor(self._data, reference, self._reading, numeric=True)
        values = as_numbers(found, reference)
        if np.isnan(values).any():  # a map of costs may leave out the land, as the data does
            values[np.isnan(values) & ~self._data.has_values()] = np.fmax.reduce(values)
        return values / sharing if are_shared else values

    def find(self, texts: Iterable[str]) -> list[int]:
        """The columns of all the texts, each once, in the order given."""
        return list(dict.fromkeys(column for text in texts for column in self._selection(text)))

    def find_present(self, texts: Iterable[str]) -> tuple[list[int], list[str]]:
        """The same, and the names among the texts that the data lacks. It must have some."""
        absent: list[str] = []
        self._absent = absent
        try:
            found = [column for column in self.find(texts) if column >= 0]
        finally:
            self._absent = None
        return found or self.find(texts), absent

    def _selection(self, text: str) -> Sequence[int]:
        if text.isdecimal() or text in self._index or _ON_MAP.fullmatch(text):
            return [self._one(text)]
        if os.path.isfile(text):  # noqa: PTH113 (Path refuses a long list as too long a name)
            with blamed_on(text):
                stations = read_stations(Path(text), self._data.layout, self._reading.encoding)
                if stations and not all(map(self._index.__contains__, stations[0])):
                    return self._nearest(*stations)
                return list(map(self._one, stations[0] if stations else self._entries(Path(text))))
        items = split([text])
        if all(map(_BOUNDS.fullmatch, items)):
            return self._box(items)
        return [column for item in items for column in self._item(item)]

    def _nearest(self, names: Sequence[str], places: Layout) -> list[int]:
        columns, distances = nearest(places, self._data.layout, self._data.has_values())
        unit = " km" if "lat" in places.places() else ""
        terminal.remark(
            f"{name} is taken for {self._data.layout.describe(column)}, {distance:,.4g}{unit} away"
            for name, column, distance in zip(
                names, columns.tolist(), distances.round(3), strict=True
            )
            if distance
        )
        found: list[int] = columns.tolist()
        return found

    def _entries(self, path: Path) -> list[str]:
        """One column a line, perhaps under a header; or the table that `export` writes."""
        lines = read_lines(path, self._reading.encoding)
        if suffix(path) == ".csv" and lines and lines[0].startswith(("sensor,", "mask,name")):
            return [cells.text(row["name"]) for row in csv.DictReader(lines)]
        entries = [
            cells.text(item)
            for line in lines
            for item in ([line] if line in self._index else split([line]))
        ]
        headed = (
            len(entries) > 1
            and folded(entries[0]).removesuffix("s") in _HEADERS
            and entries[0] not in self._index
        )
        return entries[headed:]

    def _item(self, item: str) -> Sequence[int]:
        if item not in self._index and folded(item) in self._devices:
            return self._devices[folded(item)]
        if item not in self._index and ".." in item:
            first, last = sorted(map(self._one, item.split("..", 1)))
            return range(first, last + 1) if first >= 0 else ()
        if item not in self._index and (matches := fnmatch.filter(self._index, item)):
            return [self._index[name] for name in matches]
        return [self._one(item)]

    def _one(self, item: str) -> int:
        if item.isdecimal() and item not in (self._data.names or ()):
            if int(item) >= self._count:
                raise ValueError(f"there is no column {item}; they are 0 to {self._count - 1}")
            return int(item)
        if item not in self._index and folded(item) in self._devices:
            return self._devices[folded(item)][0]  # a device is chosen whole
        if (
            item not in self._index
            and (match := _ON_MAP.fullmatch(item))
            and self._data.latitudes is not None
        ):
            north, east = (float(match[k]) * (-1 if match[k + 1] in "SW" else 1) for k in (1, 3))
            place = (make_axis("lat", np.array(north)), make_axis("lon", np.array(east)))
            return self._nearest([item], Layout(points=place))[0]
        if item not in self._index:
            if self._absent is not None and folded(item) not in self._folded:
                self._absent.append(item)
                return -1
            item = find(item, list(self._index), "column")
        return self._index[item]

    def _box(self, bounds: Sequence[str]) -> list[int]:
        layout = self._data.layout
        positions, inside = layout.positions(), np.ones(self._count, bool)
        eastward = [
            axis.name for axis in layout.axes + layout.points if axis.units == "degrees_east"
        ]
        for name, *ends in _BOUNDS.findall(" ".join(bounds)):
            name = find(name, list(positions), "coordinate")
            low, high = map(float, ends)
            if name in eastward and high - low < 360:
                inside &= (positions[name] - low) % 360 <= (high - low) % 360
            else:
                inside &= (min(low, high) <= positions[name]) & (positions[name] <= max(low, high))
        if not inside.any():
            raise ValueError(f"no column lies within {listed(bounds)}")
        return np.flatnonzero(inside).tolist()

    def table(self, file: str) -> tuple[Any, Any]:
        """Masks or projections, and their shares of the exposure if the file has them.

        The file has a row for each, or else lines of a mask and one of its columns.
        """
        path, encoding = Path(file), self._reading.encoding
        with blamed_on(file):
            if suffix(path) in TABLES and self._count > 2:
                headed = ReadOptions(encoding=encoding, header=True)
                with open_table(path, headed) as table:
                    is_pairs = len(table.names) == 2 or list(table.names[:2]) == ["mask", "name"]
                if is_pairs:
                    return self._pools(*list(read_text_columns(path, headed).values())[:2]), None
            plain = ReadOptions(encoding=encoding, keep=tuple(self._index), reserved=("share",))
            found = read(path, plain)
            found = found.select(self._data.names) if self._data.names else found
            shares = found.variables.get("share")
            rows = found.values if isinstance(found.values, np.ndarray) else found.values.toarray()
            return rows, None if shares is None else as_numbers(shares, "share")

    def _pools(self, masks: Any, members: Any) -> Any:
        row_of = {mask: row for row, mask in enumerate(dict.fromkeys(masks))}
        table = np.zeros((len(row_of), self._count))
        table[[row_of[mask] for mask in masks], list(map(self._one, members))] = 1
        return table
