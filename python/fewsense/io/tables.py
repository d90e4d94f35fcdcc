"""CSV, TSV and Excel tables."""

from __future__ import annotations

import csv
import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells, dataset
from fewsense.io.dataset import (
    Dataset,
    ReadOptions,
    check_size,
    choose,
    find_all,
    folded,
    lines_of,
    listed,
    open_file,
    suffix,
)

TABLES = (".csv", ".tsv", ".xlsx", ".xlsm")
_HEAD = 100  # lines that decide the separator, header and decimal mark
_BOOKKEEPING = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|date|datetime|timestamp)|id[ _.-].*|unnamed: \d+|#|index|idx|no\.|nr"
    r"|(row|subject|patient|participant|respondent|sample|case|serial)([ _.-]?(id|no|nr|number))?"
    r"|time( ?[(\[].*|_m?s)?|year|month|day)|.*[a-z]I[dD]"
)
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|average)\s*:?\s*(\t|$)", re.IGNORECASE)
_SHORTEST_COUNTER = 8
_WIDE = 500  # columns, from which NumPy parses faster than pandas


class Table:
    """The cells under a header, past any title, comments and empty rows, in a file or a workbook.

    Only the first lines are read until `body` is asked for.
    """

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.encoding, self.separator = path, options.encoding, "\t"
        workbook = suffix(path) in (".xlsx", ".xlsm")
        records = sheet_records(path, options.variable) if workbook else self._text_records()
        head = list(islice(records, _HEAD))
        if not head:
            raise ValueError("it is empty")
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
        self.has_header, self.first = header is not None, rows[start]
        self.names = _column_names(None if header is None else rows[header], rows[start:])
        self.skipped = [line for index, (line, _) in enumerate(head[:start]) if index != header]
        sample = islice(chain.from_iterable(rows[start:]), 2000)
        self.decimal = options.decimal or cells.decimal_mark(sample, self.separator)
        #: Whether the file may need no tidying, so that pandas can read it as it is.
        self.looks_tidy = (
            suffix(path) == path.suffix.lower()
            and not workbook
            and head[start][0] == 1 + self.has_header
        )
        self._header = None if header is None else head[header][1]
        self._records = chain(head[start:], records)

    def _text_records(self) -> Iterator[tuple[int, str]]:
        with open_file(self.path, self.encoding) as stream:
            lines = lines_of(stream)
            head = list(islice(lines, _HEAD))
            self.separator = cells.find_separator(head, suffix(self.path) not in TABLES)
            yield from cells.records(chain(head, lines), self.separator)

    @cached_property
    def body(self) -> tuple[list[int], bytes]:
        """The line that each row came from, and the rows with tabs between their cells."""
        return _body(self._records, len(self.names), self._header, self.skipped)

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

    def respelled(self, column: list[str]) -> NDArray[np.str_]:
        """Text that may be labels or numbers, with any numbers spelled as Python reads them."""
        value = {cell: cells.number(cell, self.decimal or ".") for cell in set(column)}
        if None in value.values():
            return np.array(column)
        return np.array([cell if cell.isalnum() else str(value[cell]) for cell in column])

    def text_columns(self) -> dict[str, NDArray[np.str_]]:
        """Every column, as `respelled` text."""
        rows = (row.split("\t") for row in self.body[1].decode().split("\n")[:-1])
        columns = (list(map(cells.text, column)) for column in zip(*rows, strict=True))
        return dict(zip(self.names, map(self.respelled, columns), strict=True))


def sheet_records(path: Path, sheet: str | None) -> Iterator[tuple[int, str]]:
    import openpyxl

    with open_file(path) as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for page in book.worksheets:
            page.reset_dimensions()  # programs other than Excel often declare a wrong size
        visible = [page for page in book.worksheets if page.sheet_state == "visible"]
        numeric = [page for page in visible if any(map(_has_number, page.values))]
        titles = book.sheetnames if sheet else [page.title for page in numeric or visible[:1]]
        rows = []
        for row in book[choose(titles, sheet, "sheet")].values:
            rows.append(["" if cell is None else " ".join(str(cell).split()) for cell in row])
            check_size((len(rows), len(row)))
    width = max(map(len, rows))
    padded = ("\t".join(row + [""] * (width - len(row))) for row in rows)
    return ((line, record) for line, record in enumerate(padded, 1) if record.strip())


def _has_number(row: Iterable[object]) -> bool:
    return any(cells.is_number(str(cell)) for cell in row)


def _column_names(header: list[str] | None, rows: list[list[str]]) -> list[str]:
    width = Counter(map(len, rows)).most_common(1)[0][0]
    while width > 1 and not any("".join(row[width - 1 : width]).strip() for row in rows):
        width -= 1  # lines that end with a separator
    if header is None:
        return [f"column {column}" for column in range(width)]
    names = [cells.text(name) for name in header]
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


def _body(
    records: Iterable[tuple[int, str]], width: int, header: str | None, skipped: list[int]
) -> tuple[list[int], bytes]:
    """The rows of data. Comments, repeated headers, totals and notes below join `skipped`."""
    lines: list[int] = []
    body = io.BytesIO()
    footer: list[tuple[int, str]] = []  # lines that are data only if data follows them
    last = ""

    def add(line: int, record: str) -> None:
        extra = record.count("\t") + 1 - width
        if extra < 0 or (extra and "".join(record.rsplit("\t", extra)[1:]).strip()):
            raise ValueError(
                f"line {line} has {width + extra} cells, but the table has {width} columns"
            )
        lines.append(line)
        body.write(record.rsplit("\t", extra)[0].encode() + b"\n")
        if len(lines) % 1024 == 0:
            check_size((len(lines), width))

    for line, record in records:
        lone = width > 1 and "\t" not in record.strip() and cells.number(record) is None
        total = _SUMMARY.match(record) and not _SUMMARY.match(last)
        if record == header or (record.startswith("#") and (lone or record.startswith("# "))):
            skipped.append(line)
        elif lines and (lone or total):
            footer.append((line, record))
        else:
            for held in [*footer, (line, record)]:
                add(*held)
            footer.clear()
        last = record
    skipped += [line for line, _ in footer]
    return lines, body.getvalue()


def read_table(path: Path, options: ReadOptions) -> Dataset:
    """The columns of numbers in a table. Text, dates and identifiers become variables."""
    table = Table(path, options)
    names = table.names
    ignored = {table.find(name) for name in options.ignore}
    aliases = {name: table.find(name) for name in options.reserved if table.holds(name)}
    named = ignored | set(aliases.values())
    keep = set(map(folded, options.keep))
    free = {j for j, name in enumerate(names) if j not in named and folded(name) not in keep}
    aside = {j: "identifier or date" for j in free if _BOOKKEEPING.fullmatch(names[j])}

    frame, texts = _parse(table, as_text=named | aside.keys())
    if table.decimal is None:
        unread = chain.from_iterable(set(texts[j]) for j in texts.keys() - named)
        table.decimal = cells.decimal_mark(unread, table.separator) or "."
    for j in sorted(texts.keys() - named - aside.keys()):
        if numbers := _numbers(texts[j], j, table, required=j not in free):
            frame[j] = numbers
        else:
            aside[j] = "text or date"
    for j in _row_counters(frame, sorted(free - aside.keys())):
        aside[j], texts[j] = "row number", [f"{value:.0f}" for value in frame[j].tolist()]
    used = [j for j in range(len(names)) if j not in named and j not in aside]
    if not used:
        raise ValueError(f"no column holds measurements; its columns are {listed(names)}")

    remarks = [f"not read as data: line {listed(table.skipped)}"] if table.skipped else []
    if options.header is None and table.has_header and all(map(cells.is_number, names)):
        remarks.append("the first row of numbers is taken for names; --no-header makes it data")
    if shown := [f"{names[j]} ({aside[j]})" for j in sorted(aside) if any(texts[j])]:
        remarks.append(f"not used as measurements: {listed(shown)}; --keep NAME uses one")
    variables = {names[j]: np.array(texts[j]) for j in sorted(ignored | aside.keys())}
    variables |= {name: table.respelled(texts[j]) for name, j in aliases.items()}
    unique = (names[j] for j in sorted(aside) if len(set(texts[j])) == len(frame))
    nameless = not table.has_header and used[-1] == len(used) - 1
    return Dataset(
        frame[used].to_numpy(float),
        None if nameless else [names[j] for j in used],
        variables=variables,
        identifier=next(unique, None),
        remarks=remarks,
    )


def _parse(table: Table, as_text: set[int]) -> tuple[Any, dict[int, list[str]]]:
    """A data frame, and the cells of its columns that are not plainly numeric."""

    def spelled(cell: object) -> str:
        if isinstance(cell, float):  # pandas reads in blocks, and text may begin in a later one
            return "" if math.isnan(cell) else str(cell).replace(".", table.decimal or ".")
        return cells.text(str(cell))

    frame = None
    if table.looks_tidy and 0 < table.path.stat().st_size < dataset.MAX_VALUES:
        with suppress(ValueError, KeyError):  # the slower way names the cause
            frame, texts = _parse_as_it_is(table, as_text)
    if frame is None or not _is_tidy(frame, texts, as_text, len(table.names)):
        body = io.BytesIO(table.body[1])
        frame, texts = _read_csv(body, table, as_text, sep="\t", quoting=csv.QUOTE_NONE)
    return frame, {j: list(map(spelled, column)) for j, column in texts.items()}


def _parse_as_it_is(table: Table, as_text: set[int]) -> tuple[Any, dict[int, list[Any]]]:
    import pandas as pd

    path = table.path.resolve()
    form: Any = {
        "delimiter": table.separator,
        "skiprows": int(table.has_header),
        "encoding": table.encoding,
    }
    if len(table.names) < _WIDE or table.decimal == ",":
        return _read_csv(path, table, as_text, **form)
    worded = as_text.union(j for j, cell in enumerate(table.first) if cells.number(cell) is None)
    texts: dict[int, list[str]] = {j: [] for j in worded}
    form["converters"] = {j: lambda cell, j=j: texts[j].append(cell) or 0 for j in worded}  # type: ignore[func-returns-value]
    values = np.loadtxt(path, comments=None, quotechar='"', ndmin=2, **form)
    return pd.DataFrame(values, copy=False), texts


def _read_csv(
    source: Any, table: Table, as_text: set[int], **form: Any
) -> tuple[Any, dict[int, list[Any]]]:
    import pandas as pd

    # "None" and "NA" may be labels, so only other columns can have missing values.
    missing = {j: cells.MISSING for j in range(len(table.names)) if j not in as_text}
    form["na_values"] = missing if as_text else cells.MISSING
    form |= {"keep_default_na": False, "decimal": table.decimal or "."}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = pd.read_csv(source, header=None, dtype=dict.fromkeys(as_text, str), **form)
    worded = as_text.union(j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "iufb")
    return frame, {j: frame[j].tolist() for j in worded}


def _is_tidy(frame: Any, texts: dict[int, list[Any]], as_text: set[int], width: int) -> bool:
    """Short or empty lines end in a gap, and notes or repeated headers add text to numbers."""
    return (
        frame.shape[1] == width
        and not frame[width - 1].isna().any()
        and "" not in texts.get(width - 1, ())
        and not any(cells.is_number(str(texts[j][0])) for j in texts.keys() - as_text)
        and not _SUMMARY.match(str(texts.get(0, [""])[-1]))
    )


def _numbers(column: list[str], index: int, table: Table, required: bool) -> list[Any]:
    """A column's values, or none if it is text. Stray text among numbers is refused."""
    value = {cell: cells.number(cell, table.decimal or ".") for cell in set(column)}
    values = [value[cell] for cell in column]
    if None not in values:
        return values
    if not required and values.count(None) > sum(map(cells.is_number, column)):
        return []
    row, name = values.index(None), table.names[index]
    raise ValueError(
        f"line {table.body[0][row]}, column {name!r}: {column[row]!r} is not a number; "
        "correct it, or leave the column out with --ignore"
    )


def _row_counters(frame: Any, columns: list[int]) -> list[int]:
    if len(frame) < _SHORTEST_COUNTER:
        return []
    steps = np.diff(frame.iloc[:_SHORTEST_COUNTER, columns].to_numpy(float), axis=0)
    likely = np.compress((steps == 1).all(axis=0), columns).tolist()
    return [j for j in likely if (np.diff(frame[j]) == 1).all()]
