"""CSV, TSV and Excel tables."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import blocks_of, lines_of, open_file, suffix
from fewsense.io.names import find_all, folded, listed
from fewsense.io.rows import Rows, gather_rows
from fewsense.io.workbooks import WORKBOOKS, sheet_text

TABLES = (".csv", ".tsv", *WORKBOOKS)
_BOOKKEEPING = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|date|datetime|timestamp)|id[ _.-].*|unnamed: \d+|#|index|idx|no\.|nr"
    r"|(row|subject|patient|participant|respondent|sample|case|serial)([ _.-]?(id|no|nr|number))?"
    r"|time( ?[(\[].*|_m?s)?|year|month|day)|.*[a-z]I[dD]"
)
_SHORTEST_COUNTER = 8


class Table:
    """The cells under a header, past any title, comments and empty rows.

    Only the first lines are read until `rows` is called, which can be done once.
    """

    def __init__(self, stream: IO[str], path: Path, options: ReadOptions) -> None:
        ending, self._n_bytes = suffix(path), path.stat().st_size
        self._stream, self._head = stream, cells.first_lines(lines_of(stream))
        text = "".join(self._head)
        self.separator = "\t"
        if ending not in WORKBOOKS:
            self.separator = cells.find_separator(text, spaces=ending not in TABLES)
        head = cells.records(text, self.separator)
        if not head:
            raise ValueError("a quote is not closed" if text.count('"') % 2 else "it is empty")
        rows = [record.split("\t") for _, record in head]
        known = {folded(name) for name in options.reserved + options.keep if not name.isdigit()}
        header: int | None
        header, start = cells.find_header(rows, known)
        if options.header is False and header is not None:
            start, header = header, None
        elif options.header and header is None:
            header, start = start, start + 1
        if start == len(rows):
            raise ValueError("it has a header and no rows of numbers")
        self._header = [] if header is None else rows[header]
        self._first_line, self.first_row = head[start][0], rows[start]
        self.has_header = header is not None
        self.names = _column_names(self._header, rows[start:])
        #: The lines that are neither the header nor data.
        self.skipped = [line for index, (line, _) in enumerate(head[:start]) if index != header]
        sample = islice(chain.from_iterable(rows[start:]), 2000)
        self.decimal = options.decimal or cells.decimal_mark(sample, self.separator)

    def rows(self, as_text: Collection[int]) -> Rows:
        """The rows of data. Comments, repeated headers, and totals and notes below are skipped."""
        head = self._head[self._first_line - 1 :]
        expected = int(1.1 * self._n_bytes / max(sum(map(len, head)) / len(head), len(self.names)))
        blocks = chain(["".join(head)], blocks_of(self._stream))
        form = (self.separator, self.decimal or ".", len(self.names), self._first_line)
        rows = gather_rows(
            blocks, *form, as_text=as_text, header=self._header, expected_rows=expected
        )
        count = len(rows.lines)
        while count > 1 and _is_footer(rows, count - 1):
            count -= 1
        footer = rows.lines[count:].tolist()
        rows.keep_first(count)
        for line, record in rows.others:
            row = record.split("\t")
            is_alone = "\t" not in record.strip() and not cells.is_number(record)
            is_below = count and line > rows.lines[-1] and (is_alone or cells.is_summary(row[0]))
            is_comment = record.startswith("# ") or (record.startswith("#") and is_alone)
            if record.strip() and not (is_below or is_comment or row == self._header):
                raise ValueError(
                    f"line {line} has {len(row)} cells, but the table has {len(self.names)} columns"
                )
        self.skipped = sorted([*self.skipped, *footer, *(line for line, _ in rows.others)])
        return rows

    def holds(self, name: str) -> bool:
        """Whether `name` could mean one of the columns."""
        return self._position(name) is not None or folded(name) in map(folded, self.names)

    def find(self, name: str) -> int:
        """The column with this name or, where there is no header, at this position."""
        position = self._position(name)
        return find_all([name], self.names, "column")[0] if position is None else position

    def _position(self, name: str) -> int | None:
        width = len(self.names)
        if self.has_header or not re.fullmatch(r"-?\d+", name) or not -width <= int(name) < width:
            return None
        return int(name) % width


@contextmanager
def open_table(path: Path, options: ReadOptions) -> Iterator[Table]:
    """The table in a text file or a workbook."""
    with (
        io.StringIO(sheet_text(path, options.variable))
        if suffix(path) in WORKBOOKS
        else open_file(path, options.encoding)
    ) as stream:
        yield Table(stream, path, options)


def _column_names(header: list[str], rows: list[list[str]]) -> list[str]:
    width = Counter(map(len, rows)).most_common(1)[0][0]
    while width > 1 and not any("".join(row[width - 1 : width]).strip() for row in rows):
        width -= 1  # lines that end with a separator
    if not header:
        return [f"column {column}" for column in range(width)]
    names = list(cells.texts(header))
    if names[0].startswith("# "):  # as NumPy writes a header
        names[0] = names[0][2:]
    elif names[0] == "#" and len(names) > width:
        del names[0]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and len({row[0] for row in rows}) == len(rows):
        names.insert(0, "")  # R names no column for its row names
    names = [name or f"unnamed: {column}" for column, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is named {listed(map(repr, repeated))}")
    return names


def _is_footer(rows: Rows, row: int) -> bool:
    """Whether a last row is a total, or a note in one cell."""
    if cells.is_summary(rows.word(row, 0)):
        codes = rows.texts[0][1]
        return bool((codes == codes[row]).sum() == 1)  # or it is a label, such as "mean"
    if rows.numbers.shape[1] == 1 or not np.isnan(rows.numbers[row]).all():
        return False
    words = list(filter(None, (rows.word(row, column) for column in rows.texts)))
    return len(words) == 1 and cells.number(words[0], rows.decimal) is None


def _respelled(rows: Rows, column: int) -> NDArray[np.object_]:
    """Text that may be labels or numbers, with any numbers spelled as Python reads them."""
    texts = rows.as_text(column)
    different = dict.fromkeys(texts.tolist())
    if any(cells.number(text, rows.decimal) is None for text in different):
        return texts
    usual = {t: t if t.isalnum() else str(cells.number(t, rows.decimal)) for t in different}
    return np.array([usual[text] for text in texts.tolist()], object)


def read_text_columns(path: Path, options: ReadOptions) -> dict[str, NDArray[np.object_]]:
    """Every column of a table, as text that may be labels or numbers."""
    with open_table(path, options) as table:
        rows = table.rows(as_text=range(len(table.names)))
    return {name: _respelled(rows, column) for column, name in enumerate(table.names)}


def read_table(path: Path, options: ReadOptions) -> Dataset:
    """The columns of numbers in a table. Text, dates and identifiers become variables."""
    with open_table(path, options) as table:
        names = table.names
        ignored = {table.find(name) for name in options.ignore}
        aliases = {name: table.find(name) for name in options.reserved if table.holds(name)}
        named, keep = ignored | set(aliases.values()), set(map(folded, options.keep))
        kept = {j for j, name in enumerate(names) if folded(name) in keep} if keep else set()
        free = set(range(len(names))) - named - kept
        aside = {j: "identifier or date" for j in free if _BOOKKEEPING.fullmatch(names[j])}
        worded = {j for j, cell in enumerate(table.first_row) if cells.is_text(cell)}
        rows = table.rows(as_text=named | aside.keys() | (worded & free))

    aside |= {
        j: "text or date" for j in (free - aside.keys()) & rows.texts.keys() if _is_text(rows, j)
    }
    mixed = sorted(rows.texts.keys() - named - aside.keys())
    late = chain.from_iterable(map(rows.words, mixed))
    if table.decimal is None and cells.decimal_mark(late, table.separator) == ",":
        if not path.is_file():  # a pipe can be read only once
            raise ValueError("its decimal commas begin after the first lines; give --decimal ,")
        return read_table(path, replace(options, decimal=","))
    for j in mixed:
        stray = rows.read_numbers(j)
        if j in free and len(stray) > np.count_nonzero(~np.isnan(rows.numbers[:, j])):
            aside[j] = "text or date"
        elif len(stray):
            raise ValueError(
                f"line {rows.lines[stray[0]]}, column {names[j]!r}: {rows.word(stray[0], j)!r} is "
                "not a number; correct it, or leave the column out with --ignore"
            )
    aside |= {j: "row number" for j in _row_counters(rows.numbers) if j in free and j not in aside}
    used = [j for j in range(len(names)) if j not in named and j not in aside]
    if not used:
        raise ValueError(f"no column holds measurements; its columns are {listed(names)}")

    variables = {names[j]: rows.as_text(j) for j in sorted(ignored | aside.keys())}
    remarks = [f"not read as data: line {listed(table.skipped)}"] if table.skipped else []
    if options.header is None and table.has_header and all(map(cells.is_number, names)):
        remarks.append("the first row of numbers is taken for names; --no-header makes it data")
    if shown := [f"{names[j]} ({aside[j]})" for j in sorted(aside) if any(variables[names[j]])]:
        remarks.append(f"not used as measurements: {listed(shown)}; --keep NAME uses one")
    unique = (names[j] for j in sorted(aside) if _are_different(variables[names[j]]))
    identifier = next(unique, None)
    variables |= {name: _respelled(rows, j) for name, j in aliases.items()}
    are_adjacent = used[-1] - used[0] == len(used) - 1
    return Dataset(
        rows.numbers[:, used[0] : used[-1] + 1] if are_adjacent else rows.numbers.take(used, 1),
        [names[j] for j in used] if table.has_header or used[-1] >= len(used) else None,
        variables=variables,
        identifier=identifier,
        remarks=remarks,
    )


def _is_text(rows: Rows, column: int) -> bool:
    """Whether a column is plainly text, which saves trying each of its cells as a number."""
    words = rows.words(column)[:20]
    return (
        not any(map(cells.is_number, words))
        and any(map(cells.is_text, words))
        and bool(np.isnan(rows.numbers[:, column]).all())
    )


def _are_different(values: NDArray[Any]) -> bool:
    return len(set(values.tolist())) == len(values)


def _row_counters(numbers: NDArray[np.float64]) -> list[int]:
    if len(numbers) < _SHORTEST_COUNTER:
        return []
    with np.errstate(invalid="ignore", over="ignore"):
        likely = np.flatnonzero((np.diff(numbers[:_SHORTEST_COUNTER], axis=0) == 1).all(axis=0))
        return [j for j in likely.tolist() if (np.diff(numbers[:, j]) == 1).all()]
