"""A design's readings, from a file or a pipe: one row for each sample, in the design's order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense.cli import terminal
from fewsense.cli.samples import remarks_for_design, source_of, times_of
from fewsense.io import Dataset, Layout, ReadOptions, cells, read
from fewsense.io.categories import indicators, sources
from fewsense.io.delimited import Table, is_note, open_table
from fewsense.io.descriptions import column_labels
from fewsense.io.files import blamed_on
from fewsense.io.matching import check_units, matched, nearest
from fewsense.io.missing import MissingCodes
from fewsense.io.names import find_all, folded, listed
from fewsense.io.reading import is_table
from fewsense.io.rows import Rows
from fewsense.io.tables import bookkeeping
from fewsense.io.times import time_columns


class Readings:
    """What a design's readings are called, and how they lie in a table.

    The levels of a category are several readings, but one of a table's `headings`.
    """

    def __init__(self, design: _core.Design, reading: ReadOptions) -> None:
        self.design, parts, source = design, design.measurements, source_of(design)
        layout = Layout.from_notes(design.notes, parts.n_columns)
        self.labels = _native.reading_names(design)
        #: The columns that held the times, if the design was made with any.
        self.time_names = tuple(source.get("times", ()))
        self._whole_layout = layout
        # A design from Python does not say where its times were.
        self._takes_times = bool(self.time_names) or (not source and _core.takes_times(design))
        self.layout = Layout(variable=layout.variable, units=layout.units)
        if parts.kind == _native.Kind.sensors:
            self.labels, self.layout = (
                column_labels(design, parts.sensors),
                layout.take(parts.sensors),
            )
        self.categories = sources(self.labels, source.get("categories", ()))
        owner = {place: name for name, places in self.categories.items() for place in places}
        self.headings = list(dict.fromkeys(owner.get(k, x) for k, x in enumerate(self.labels)))
        self.options = replace(
            reading,
            keep=tuple(self.headings),
            missing=reading.missing or tuple(source.get("missing", ())),
            preferred=layout.variable or None,
        )

    def columns(self, readings: Any) -> list[Any]:
        """Readings as the blocks of a table under `headings`."""
        if not self.categories:
            return [readings]
        found = dict(zip(self.labels, readings.T, strict=True))
        for name, places in self.categories.items():
            shares, levels = readings[:, places], [*self.levels(name), ""]
            found[name] = np.array(levels, object)[
                np.where(shares.any(axis=1) & ~np.isnan(shares[:, 0]), shares.argmax(axis=1), -1)
            ]
        return [found[heading] for heading in self.headings]

    def times(self, data: Dataset) -> _core.Times | None:
        """Those of some samples, if the design can use them."""
        times = times_of(data, self._whole_layout) if self._takes_times else None
        if times is None and self._takes_times:
            self._takes_times = bool(data.time_variables)
            terminal.remark(
                ["the readings have no times, so each row is decoded alone"]
                * (not self._takes_times)
            )
        return times

    def levels(self, category: str) -> list[str]:
        return [self.labels[place][len(category) + 1 :] for place in self.categories[category]]

    def has_sample(self, line: str) -> bool:
        """Whether a line is surely a sample, and not a title or a header."""
        if not line.strip(" ") or line.startswith("#"):
            return False
        found = cells.cut(line, cells.find_separator(line))[0]
        worded = [cells.is_text(cell) for _, row in found for cell in row]
        needed = len(self.headings) - len(self.categories)
        return worded.count(False) >= needed or not any(worded)

    def has_sample_or_header(self, line: str) -> bool:
        found = (cells.records(line, separator) for separator in "\t;,| ")
        names = (set(map(folded, cells.texts(row[0][1]))) for row in found if row)
        return self.has_sample(line) or any(n.issuperset(map(folded, self.headings)) for n in names)

    def read(self, path: Path) -> Dataset:
        """All the samples in a file."""
        with blamed_on(path):
            if is_table(path, self.options) and not self.options.transpose:
                with open_table(path, self.options, self.has_sample) as table:
                    # One sample may be saved as a vector.
                    if table.has_header or len(table.names) > 1 or len(self.labels) == 1:
                        return _joined([data for data, _ in TableOfReadings(self, table)])
            return self.matched(read(path, self.options))

    def matched(self, data: Dataset) -> Dataset:
        """The readings among data that has been read already."""
        terminal.remark(remarks_for_design(data))
        count = len(self.labels)
        if data.values.shape == (count, 1):
            return replace(
                data, values=data.values.T, variables={}, identifier=None, time_variables=()
            )
        names = data.names
        is_placed = (
            bool(self.layout.points) and data.layout.places().keys() >= self.layout.places().keys()
        )
        if is_placed and data.values.shape[1] == count and not set(self.labels) <= set(names or ()):
            # Instruments stand near the places that were chosen, and seldom on them.
            order = nearest(self.layout, data.layout)[0]
            if len(set(order.tolist())) == count:
                data = replace(data.take(order), names=None)
                data.layout = replace(data.layout, points=())
        elif (
            names
            and set(map(folded, self.labels)).isdisjoint(map(folded, names))
            and not self.categories
        ):
            data = replace(data.take(_native.match_readings(self.design, names)), names=None)
        return matched(data, self.labels, self.layout, count, "the design")


class TableOfReadings:
    """The samples in a table's text, a block at a time, each with the numbers of its lines."""

    def __init__(self, readings: Readings, table: Table) -> None:
        self._readings, self._table, names = readings, table, table.names
        is_spelled_out = (
            len(names) == len(readings.labels)
            if not table.has_header
            else set(readings.labels) <= set(names)
        )
        self._categories = {} if is_spelled_out else readings.categories
        wanted = readings.labels if is_spelled_out else readings.headings
        others = {
            *bookkeeping(names),
            *(j for row in table.sample[:20] for j, cell in enumerate(row) if cells.is_text(cell)),
        }
        self._position = dict(zip(wanted, self._find(wanted, others), strict=True))
        self._plain = [k for k, label in enumerate(readings.labels) if label in self._position]
        self._numeric = [self._position[readings.labels[k]] for k in self._plain]
        self._codes = MissingCodes(readings.options.missing)

        unread = set(range(len(names))) - set(self._position.values())
        is_extra = names[0] not in readings.design.column_names
        extras = sorted(unread & (others | {0} if is_extra else others))
        sample = {j: ["".join(row[j : j + 1]) for row in table.sample] for j in extras}
        naming = [j for j in extras if len(set(sample[j])) == len(sample[j])]
        naming += sorted(bookkeeping(names).keys() & unread)
        self._identifier = next(iter(naming), None)
        self._times = time_columns({names[j]: np.array(sample[j], object) for j in extras})
        if readings.time_names and {names[j] for j in unread}.issuperset(readings.time_names):
            self._times = readings.time_names
        self._unread = unread
        self._dead: list[int] = []
        #: The heading of the column that names the samples, if there is one.
        self.identifier = [names[j] for j in naming[:1]]

    def _find(self, wanted: Sequence[str], others: set[int]) -> list[int]:
        table = self._table
        if table.has_header and not set(map(folded, wanted)).isdisjoint(map(folded, table.names)):
            try:
                return find_all(wanted, table.names, "column")
            except ValueError as error:
                raise ValueError(f"{error}; for a dead sensor, give a column of NaN") from None
        columns = list(range(len(table.names)))
        if len(columns) > len(wanted):
            columns = [j for j in columns if j not in others]
        if table.has_header:
            found = _native.match_readings(self._readings.design, [table.names[j] for j in columns])
            columns = [columns[k] for k in found]
        if len(columns) != len(wanted):
            raise ValueError(
                f"it has {len(columns)} readings in a row, but must have {len(wanted)}"
            )
        return columns

    def __iter__(self) -> Iterator[tuple[Dataset, Any]]:
        table, readings = self._table, self._readings
        if table.has_header and not table.sample:  # units may follow
            table = table.with_more(readings.has_sample)
        if table.units:
            given = Layout(column_units=tuple(table.units[j] for j in self._numeric))
            expected = readings.layout.take(self._plain)
            check_units(given, expected, [readings.labels[k] for k in self._plain], "the design")
        as_text = self._unread | {self._position[name] for name in self._categories}
        for rows in self._with_names(table.each(as_text)):
            is_sample = self._samples_among(rows)
            table.skipped += rows.lines[~is_sample].tolist()
            rows = rows if is_sample.all() else rows.take(is_sample)
            strays = [
                (int(found[0]), j)
                for j in rows.texts.keys() & set(self._numeric)
                if len(found := rows.read_numbers(j, self._codes.words(table.names[j])))
            ]
            end, column = min(strays, default=(len(rows.lines), 0))
            if end:
                yield self._dataset(rows.take(slice(end))), rows.lines[:end]
            if strays:
                word = rows.word(end, column).strip()
                advice = cells.advice_on(word)
                raise ValueError(f"line {rows.lines[end]}: {word!r} is not a number; {advice}")
        if table.skipped:
            terminal.remark([f"not read as data: line {listed(sorted(table.skipped))}"])
        if self._dead:
            terminal.remark([f"answered with every sensor dead: line {listed(self._dead)}"])

    def _with_names(self, blocks: Iterator[Rows]) -> Iterator[Rows]:
        """Where samples have names, the rows of bare separators below the last are none."""
        held: list[Rows] = []
        for rows in blocks:
            end = len(rows.lines)
            while end and self.identifier and _is_empty(rows, end - 1):
                end -= 1
            if end:
                yield from held
                yield rows if end == len(rows.lines) else rows.take(slice(end))
                held = []
            held += [rows.take(slice(end, None))] if end < len(rows.lines) else []

    def _samples_among(self, rows: Rows) -> Any:
        """All rows but totals and notes."""
        is_sample = np.ones(len(rows.lines), bool)
        for j in rows.texts.keys() & {0, self._identifier, *self._numeric}:
            above = [row[j] for row in self._table.sample if len(row) > j]
            if j not in map(self._position.get, self._categories):
                for word in cells.summaries(rows.texts[j].tolist()):
                    is_sample &= (rows.texts[j] != word) | (above.count(word) > 1)
        if rows.texts and not self._categories:
            for row in np.flatnonzero(np.isnan(rows.numbers[:, self._numeric[0]])).tolist():
                is_sample[row] &= not is_note(rows, row)
        return is_sample

    def _dataset(self, rows: Rows) -> Dataset:
        readings, names = self._readings, self._table.names
        is_whole = self._numeric == list(range(len(names)))
        values = rows.numbers if is_whole else rows.numbers.take(self._numeric, axis=1)
        self._codes.blank(values, [readings.labels[k] for k in self._plain])
        if self._categories:
            plain, values = values, np.empty((len(values), len(readings.labels)))
            values[:, self._plain] = plain
        for name, places in self._categories.items():
            texts = self._codes.blanked(rows.as_text(self._position[name]), name)
            values[:, places], strange = indicators(texts, readings.levels(name))
            if strange:
                terminal.remark([f"not among the levels of {name}, so dead: {listed(strange)}"])
        variables = {n: rows.as_text(names.index(n)) for n in (*self.identifier, *self._times)}
        identifier = next(iter(self.identifier), None)
        if len(dead := np.flatnonzero(np.isnan(values[:, 0]))):
            self._dead += rows.lines[dead[np.isnan(values[dead]).all(axis=1)]].tolist()
        return Dataset(
            values, variables=variables, identifier=identifier, time_variables=self._times
        )


def _is_empty(rows: Rows, row: int) -> bool:
    words = (rows.word(row, column).strip() for column in rows.texts)
    return not any(words) and bool(np.isnan(rows.numbers[row]).all())


def _joined(blocks: list[Dataset]) -> Dataset:
    if not blocks:
        raise ValueError("it has a header and no rows of numbers")
    variables = {n: np.concatenate([b.variables[n] for b in blocks]) for n in blocks[0].variables}
    return replace(blocks[0], values=np.vstack([b.values for b in blocks]), variables=variables)
