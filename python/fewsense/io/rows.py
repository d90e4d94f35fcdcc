"""The body of a table, once its separator, decimal mark and first line are known."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense.io import cells
from fewsense.io.files import MAX_VALUES, check_size

_LONGEST_QUOTE = 1_000_000  # characters
_MOST_OTHERS = 1_000_000


@dataclass
class Rows:
    """Lines with the same number of cells.

    Attributes
    ----------
    numbers : array
        Rows x columns, NaN where a cell is not a plain number.
    lines : array
        The line on which each row begins.
    texts : dict
        For a column with other cells, their different texts, and each row's place among them or -1.
    others : list
        Comments, repeated headers and lines of another width, as `cells.records` gives them.
    """

    numbers: NDArray[np.float64]
    lines: NDArray[np.int64]
    texts: dict[int, tuple[list[str], NDArray[np.int32]]]
    others: list[tuple[int, str]]
    decimal: str

    def words(self, column: int) -> list[str]:
        """The different texts in a column."""
        return self.texts[column][0] if column in self.texts else []

    def word(self, row: int, column: int) -> str:
        """A cell's text, or nothing if it is a plain number or missing."""
        code = self.texts[column][1][row] if column in self.texts else -1
        return self.words(column)[code] if code >= 0 else ""

    def keep_first(self, count: int) -> None:
        """Drops the rows after the first `count`."""
        self.numbers, self.lines = self.numbers[:count], self.lines[:count]
        self.texts = {j: (words, codes[:count]) for j, (words, codes) in self.texts.items()}

    def as_text(self, column: int) -> NDArray[np.object_]:
        """A column as names or labels. They are objects, so that one long cell widens no others."""
        words, codes = self.texts.get(column) or ([], np.full(len(self.lines), -1))
        spelled: NDArray[np.object_] = np.array([*cells.texts(words), ""], object)[codes]
        plain = (codes < 0) & ~np.isnan(self.numbers[:, column])
        spelled[plain] = [f"{value:.16g}" for value in self.numbers[plain, column].tolist()]
        return spelled

    def read_numbers(self, column: int) -> NDArray[Any]:
        """Fills in a column's other spellings of numbers, and returns the rows that hold text."""
        if column not in self.texts:
            return np.empty(0, int)
        words, codes = self.texts[column]
        values = [cells.number(word, self.decimal) for word in words]
        worded = np.flatnonzero(codes >= 0)
        self.numbers[worded, column] = np.array(values, float)[codes[worded]]
        return np.flatnonzero(np.array([value is None for value in [*values, 0]])[codes])


def gather_rows(
    blocks: Iterable[str],
    separator: str,
    decimal: str,
    width: int,
    first_line: int,
    *,
    as_text: Collection[int] = (),
    header: Sequence[str] = (),
    padded: bool = False,
    expected_rows: int = 0,
) -> Rows:
    """Reads blocks of whole lines.

    The columns `as_text` keep the spelling of every cell, since "NA" and "007" may be labels. If
    `padded`, shorter lines are rows too.
    """
    form = _core.TableForm(separator, decimal, width, list(as_text), cells.MISSING, header, padded)
    found, open_quote = _core.TableRows(first_line, min(expected_rows * width, MAX_VALUES)), ""
    for block in blocks:
        if "\0" in block:
            raise UnicodeError
        if padded:  # each short line becomes a whole row, so they are counted beforehand
            check_size((found.n_rows + block.count("\n"), width))
        open_quote = _core.gather_rows(open_quote + block, form, found)
        check_size((found.next_line, width), found.n_rows * width)
        if len(open_quote) > _LONGEST_QUOTE:
            break
        if found.n_others > _MOST_OTHERS:
            raise ValueError(f"over {_MOST_OTHERS:,} lines do not have the table's {width} cells")
    if open_quote:
        raise ValueError(f"line {found.next_line}: a quote is not closed")
    numbers = found.take_numbers().reshape(-1, width)
    return Rows(numbers, found.lines(), found.take_texts(), found.others, decimal)
