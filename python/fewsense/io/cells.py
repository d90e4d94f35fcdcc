"""Delimited text as people save it: finding the separator, the header and the decimal mark."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

from fewsense import _core
from fewsense.io.names import folded

MISSING = ["", *"NA N/A n/a na NaN nan NULL null None #N/A ? - .".split()]  # noqa: SIM905
_SPELLINGS = {word.lower(): math.nan for word in MISSING} | {"true": 1.0, "false": 0.0}
_ANSWERS = {"yes": 1.0, "Yes": 1.0, "no": 0.0, "No": 0.0}  # NO may be a gas, or Norway
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}
_PLAIN = str.maketrans("\N{MINUS SIGN}\xa0\u202f\N{RIGHT SINGLE QUOTATION MARK}", "-  '")
FORMULA_STARTS = ("=", "+", "-", "@")
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)
_HEAD = 100  # lines
_LONG_LINE = 200  # characters
_ENOUGH_ROWS = 12
_SAMPLED = 30  # columns at each end of a wide table
_ENOUGH_VOTES = 20  # for a decimal mark, with none against
_SHORTEST_AXIS = 8  # fewer numbers than this are too often in order by chance


def number(cell: str, decimal: str = ".") -> float | None:
    """The value of a cell: NaN if it is missing, None if it is text."""
    if cell.removeprefix("-").replace(decimal, "", 1).isdecimal():
        return float(cell.replace(decimal, "."))
    cell = cell.strip() if cell.isascii() else cell.strip().translate(_PLAIN)
    if cell in _ANSWERS:
        return _ANSWERS[cell]
    if cell.lower() in _SPELLINGS:
        return _SPELLINGS[cell.lower()]
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Whether a cell holds a finite number, with either decimal mark."""
    return _either(cell) is not None


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number, with either decimal mark, nor missing."""
    return number(cell) is None and number(cell, ",") is None


def _either(cell: str) -> float | None:
    value = number(cell)
    value = number(cell, ",") if value is None else value
    return value if value is not None and math.isfinite(value) else None


def is_summary(cell: str) -> bool:
    """Whether a row that begins with this cell sums up those above it."""
    return bool(_SUMMARY.fullmatch(cell))


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that the cells use, or None if they do not show it."""
    votes: Counter[str] = Counter()
    unclear = None
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark in ".," if number(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if len(votes) == 1 and votes[marks[0]] == _ENOUGH_VOTES:
                    break
            elif marks and "," in cell:
                unclear = cell
    if votes:
        return votes.most_common(1)[0][0]
    if unclear and separator != ";":
        raise ValueError(
            f"the comma in {unclear!r} may mark decimals or thousands; "
            "give the decimal mark with --decimal , or --decimal ."
        )
    return "," if unclear else None


def numbers(row: Sequence[str], separator: str, decimal: str | None = None) -> list[float]:
    """The values of one line's cells, none of which may be text."""
    if decimal != ",":
        with suppress(ValueError):
            return list(map(float, row))
    decimal = decimal or decimal_mark(row, separator) or "."
    values: list[Any] = [number(cell, decimal) for cell in row]
    if None in values:
        raise ValueError(f"{row[values.index(None)]!r} is not a number")
    return values


def text(cell: str) -> str:
    """A name or label, without padding or the apostrophe that keeps it from being a formula."""
    cell = unicodedata.normalize("NFC", " ".join(cell.lstrip("\ufeff").split()))
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def texts(cells: list[str]) -> list[str]:
    """`text` of each cell, quickly where that would change none."""
    joined = " ".join(["a", *cells, "z"])
    is_tidy = joined.isascii() and joined.isprintable() and "  " not in joined and "'" not in joined
    return cells if is_tidy else list(map(text, cells))


def records(text: str, separator: str) -> list[tuple[int, str]]:
    """Each line that is not empty: its number, and its cells unquoted and joined by tabs.

    They stop before a quote that is not closed.
    """
    if "\0" in text:
        raise UnicodeError
    return _core.cut_lines(text, separator)[0]


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    found, open_quote = _core.cut_lines(line, separator)
    if open_quote:
        raise ValueError("a quote is not closed")
    return found[0][1].split("\t") if found else []


def first_lines(lines: Iterable[str]) -> list[str]:
    """Enough lines to show a table's separator, header and decimal mark, whatever is above it."""
    head, balance = [], 0
    for line in islice(lines, _HEAD):
        head.append(line)
        # A long line is seldom a title's, so a dozen more of them than of short ones will do.
        balance += 1 if len(line) > _LONG_LINE else -1
        if balance == _ENOUGH_ROWS:
            break
    return head


def find_separator(text: str, spaces: bool = True) -> str:
    """The separator that gives most lines the same number of cells, and more than one."""

    def agreement(separator: str) -> float:
        found = records(text, separator) if separator in text else []
        widths = Counter([record.count("\t") for _, record in found])
        tabs, count = widths.most_common(1)[0] if widths else (0, 0)
        return count / widths.total() if tabs else 0

    shares = {separator: agreement(separator) for separator in "\t;,|"}
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    return " " if spaces and agreement(" ") else "\t"


def find_header(rows: Sequence[list[str]], known: Collection[str]) -> tuple[int | None, int]:
    """Among a table's first rows, the index of the header, if any, and of the first row of data."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    full = [row for row in rows if len(row) == width][-10:]
    sampled = [j for j in range(width) if min(j, width - j) < _SAMPLED]
    numeric = [j for j in sampled if _is_mostly_numbers([row[j] for row in full])]

    def share_of_numbers(row: list[str]) -> float:
        return sum(is_number(row[j]) for j in numeric if j < len(row)) / len(numeric)

    def likeness(index: int) -> tuple[bool, int, int]:
        cells = {folded(text(cell)) for cell in rows[index]} - {""}
        return not cells.isdisjoint(known), len(cells), index

    if not numeric:
        first = max(range(len(rows)), key=lambda index: (*likeness(index)[:2], -index))
        return first, first + 1
    first = next((i for i, row in enumerate(rows) if share_of_numbers(row) > 0.5), len(rows) - 1)
    partly = (i for i, row in enumerate(rows) if len(row) == width and share_of_numbers(row))
    header = max(range(first), key=likeness, default=None)
    if (
        header is not None
        and 2 * likeness(header)[1] > len(numeric)
        and len(rows[header]) >= width - 1
    ):
        return header, min(first, next((i for i in partly if i > header), first))  # past any units
    # The names may be numbers themselves, such as wavelengths.
    names = [rows[first][j] for j in numeric if j < len(rows[first])]
    worded = any(map(is_text, names))
    below = rows[first + 1 :]
    axis = _is_axis(rows[first]) and below and not any(map(_is_axis, below))
    if worded or axis or likeness(first)[0]:
        return first, first + 1
    return None, min(first, next(partly, first))


def _is_mostly_numbers(column: list[str]) -> bool:
    if is_number(column[-1]) and is_number(column[len(column) // 2]):  # most columns stop here
        return True
    return 2 * sum(map(is_number, column)) >= len(column)


def _is_axis(row: list[str]) -> bool:
    if len(row) > 2 and row == ["", *map(str, range(len(row) - 1))]:  # as pandas writes an array
        return True
    values = [value for value in map(_either, row[:100]) if value is not None]
    steps = {(b > a) - (b < a) for a, b in pairwise(values)}
    return len(values) >= _SHORTEST_AXIS and steps in ({1}, {-1})
