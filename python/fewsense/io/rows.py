"""The body of a table, once its separator, width and first line are known."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.files import check_size

_SMALL = 1 << 15  # characters; Python reads fewer in less time than PyArrow takes to start
_LONGEST_QUOTE = 1 << 17  # characters, as in the csv module
_MOST_OTHERS = 1_000_000
_GAPS = frozenset(cells.MISSING)


@dataclass
class Rows:
    """Lines with the same number of cells.

    Attributes
    ----------
    numbers : array
        Rows x columns, NaN where a cell is missing or among `texts`.
    lines : array
        The line on which each row begins.
    texts : dict
        By column, the cells that are not numbers or were not tried as such, and "" for the others.
    others : list
        Comments, repeated headers and lines of another width.
    """

    numbers: NDArray[np.float64]
    lines: NDArray[np.int64]
    texts: dict[int, NDArray[np.object_]] = field(default_factory=dict)
    others: list[cells.Record] = field(default_factory=list)
    decimal: str | None = None

    def word(self, row: int, column: int) -> str:
        """A cell's text, or nothing if it was read as a number or is missing."""
        return str(self.texts[column][row]) if column in self.texts else ""

    def take(self, chosen: Any) -> Rows:
        """Some of the rows, by a slice or a mask."""
        texts = {column: words[chosen] for column, words in self.texts.items()}
        return Rows(self.numbers[chosen], self.lines[chosen], texts, self.others, self.decimal)

    def as_text(self, column: int) -> NDArray[np.object_]:
        """A column as names or labels. They are objects, so that one long cell widens no others."""
        words = self.texts[column].tolist() if column in self.texts else [""] * len(self.lines)
        spelled = np.array(cells.texts(words), object)
        plain = (spelled == "") & ~np.isnan(self.numbers[:, column])
        spelled[plain] = [f"{value:.16g}" for value in self.numbers[plain, column].tolist()]
        return spelled

    def read_numbers(self, column: int, missing: Collection[str] = ()) -> NDArray[np.intp]:
        """Fills in the numbers among a column's texts, and returns the rows that hold none."""
        if column not in self.texts:
            return np.empty(0, np.intp)
        worded = np.flatnonzero(self.texts[column] != "")
        words = self.texts[column][worded].tolist()
        decimal = self.decimal or cells.decimal_mark(words, ";")
        self.numbers[worded, column], stray = _values(words, decimal, missing)
        return worded[stray]


def _values(
    words: list[str], decimal: str | None, missing: Collection[str] = ()
) -> tuple[NDArray[np.float64], list[int]]:
    """The cells' numbers, and the places of those that are text."""
    joined = "\n".join(words)
    if "_" not in joined and not (decimal == "," and "." in joined):
        with suppress(ValueError):
            plain = [word.replace(",", ".") for word in words] if decimal == "," else words
            return np.array(["nan" if word in _GAPS else word for word in plain], float), []
    known = {
        word: math.nan if word.strip() in missing else cells.number(word, decimal or ".")
        for word in set(words)
    }
    values = [known[word] for word in words]
    return np.array(values, float), [k for k, value in enumerate(values) if value is None]


@dataclass
class Body:
    """How a table's rows are written.

    Attributes
    ----------
    least : int
        The cells that a row must have. Those from there to `width` may be left off.
    as_text : collection of int
        Columns that keep the spelling of every cell, since "NA" and "007" may be labels.
    headers : list
        Rows above the body, which are no rows of it if they come again.
    keeps_empty : bool
        Whether a row of empty cells counts.
    """

    separator: str
    width: int
    least: int
    decimal: str | None = None
    as_text: Collection[int] = ()
    headers: Sequence[list[str]] = ()
    keeps_empty: bool = False

    def read(self, blocks: Iterable[str], first_line: int) -> Rows:
        """All the rows in blocks of whole lines."""
        return self.joined(self.each(blocks, first_line))

    def each(self, blocks: Iterable[str], first_line: int) -> Iterator[Rows]:
        """The rows of each block in turn.

        PyArrow reads whatever is a plain rectangle. The rest is halved until it is one, or small.
        """
        line, open_quote = first_line, ""
        for block in blocks:
            parts, pieces = [], [block] * bool(block)
            while pieces and len(open_quote) <= _LONGEST_QUOTE:
                piece = pieces.pop()
                if len(piece) > _SMALL:
                    if not open_quote and (rows := self._rectangle(piece, line)):
                        parts.append(rows)
                        line += len(rows.lines)
                        continue
                    if half := piece.rfind("\n", 0, len(piece) // 2) + 1 or (
                        piece.find("\n", 0, -1) + 1
                    ):
                        pieces += [piece[half:], piece[:half]]
                        continue
                text = open_quote + piece
                found, stop = cells.cut(text, self.separator, line)
                parts.append(self._sorted_out(found))
                open_quote = text.split("\n", stop - line)[-1] if stop else ""
                line = stop or line + text.count("\n")
            yield self.joined(parts)
            if len(open_quote) > _LONGEST_QUOTE:
                break
        if open_quote:
            raise ValueError(f"line {line}: a quote is not closed")

    def joined(self, pieces: Iterable[Rows]) -> Rows:
        """Rows that follow one another, within the limits on size."""
        parts, n_rows, others = [], 0, []
        for part in pieces:
            parts.append(part)
            n_rows += len(part.lines)
            others += part.others
            check_size((n_rows, self.width))
            if len(others) > _MOST_OTHERS:
                raise ValueError(f"over {_MOST_OTHERS:,} lines do not have {self.width} cells")
        if len(parts) < 2:
            return parts[0] if parts else self._sorted_out([])
        texts = {
            j: np.concatenate([p.texts.get(j, np.full(len(p.lines), "", object)) for p in parts])
            for j in {j for part in parts for j in part.texts}
        }
        lines = np.concatenate([part.lines for part in parts])
        return Rows(np.vstack([part.numbers for part in parts]), lines, texts, others, self.decimal)

    def _sorted_out(self, found: list[cells.Record]) -> Rows:
        width, lines, table, others = self.width, [], [], []
        for line, row in found:
            if not (row and row[0].strip()) and not "".join(row).strip():
                if not (self.keeps_empty and (len(row) > 1 or width == 1)):
                    continue
                row = [""] * width
            if len(row) > width and not "".join(row[width:]).strip():
                row = row[:width]
            if (
                not self.least <= len(row) <= width
                or cells.is_comment(row)
                or self.repeats_header(row)
            ):
                others.append((line, row))
            else:
                lines.append(line)
                table.append(row + [""] * (width - len(row)))
        check_size((len(table), width))
        flat = list(chain.from_iterable(table))
        self.decimal = self.decimal or cells.decimal_mark(flat, self.separator)
        texts = {j: np.array(flat[j::width], object) for j in self.as_text}
        for column in self.as_text:
            flat[column::width] = ["nan"] * len(table)
        numbers, stray = _values(flat, self.decimal)
        for place in stray:
            row_number, column = divmod(place, width)
            if column not in texts:
                texts[column] = np.full(len(table), "", object)
            texts[column][row_number] = flat[place]
        return Rows(numbers.reshape(-1, width), np.array(lines, int), texts, others, self.decimal)

    def repeats_header(self, row: list[str]) -> bool:
        return any(row[0] == above[0] and cells.trimmed(row) == above for above in self.headers)

    def _rectangle(self, text: str, first_line: int) -> Rows | None:
        """The rows, if each line is one, with plain numbers wherever they belong."""
        import pyarrow as pa
        from pyarrow import csv

        by = self.separator
        if text[0] == "#" or ("#" in text and "\n#" in text):
            return None
        if '"' in text and (by == " " or text.count('"') % 2 or f'{by} "' in text):
            return None
        if any(cells.is_number(row[-1]) and by.join(row[-3:]) in text for row in self.headers):
            return None
        if by == " " and any(blanks in text for blanks in ("  ", "\t", "\n ", " \n", "(")):
            text = "\n".join(map(" ".join, map(str.split, cells.unbracketed(text).split("\n"))))
        first = text[: text.index("\n")]
        count = sum(len(row) for _, row in cells.cut(first, by)[0])
        numeric = [j for j in range(min(count, self.width)) if j not in self.as_text]
        if count < self.least or not numeric:
            return None
        names = list(map(str, range(count)))
        types = {name: pa.string() if j < self.width else pa.null() for j, name in enumerate(names)}
        types |= {names[j]: pa.float64() for j in numeric}
        try:
            table = csv.read_csv(
                pa.py_buffer(text.encode()),
                csv.ReadOptions(
                    column_names=names, block_size=min(max(1 << 20, 1000 * len(first)), 1 << 30)
                ),
                csv.ParseOptions(delimiter=by, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=types, null_values=cells.MISSING, decimal_point=self.decimal or "."
                ),
            )
        except pa.ArrowInvalid:
            return None
        if '"' in text and len(table) != text.count("\n"):
            return None  # a cell has several lines
        numbers = arrow_numbers(table, numeric, self.width)
        if np.isnan(numbers[np.isnan(numbers[:, numeric[0]])]).all(axis=1).any():
            return None  # a row may be empty
        texts = {
            j: np.array(table[j].to_pylist() if j < count else [""] * len(table), object)
            for j in self.as_text
        }
        return Rows(numbers, first_line + np.arange(len(table)), texts, [], self.decimal)


def arrow_numbers(table: Any, columns: list[int], width: int) -> NDArray[np.float64]:
    """A matrix of `width` columns, with these from an Arrow table and NaN in the others."""
    numbers = np.empty((len(table), width))
    numbers[:, sorted(set(range(width)).difference(columns))] = np.nan
    are_adjacent = columns and columns[-1] - columns[0] == len(columns) - 1
    places, start = slice(columns[0], columns[-1] + 1) if are_adjacent else columns, 0
    for batch in table.select(columns).to_batches() if columns else ():
        # Unlike `to_numpy`, tensors do not import pandas.
        numbers[start : start + len(batch), places] = batch.to_tensor(null_to_nan=True).to_numpy()
        start += len(batch)
    return numbers
