"""A table in delimited text, from a file, a workbook or a pipe."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from fewsense.io import cells
from fewsense.io.dataset import ReadOptions
from fewsense.io.files import open_file, suffix, text_blocks
from fewsense.io.headers import Opening, placed_probes, uncommented, units_among
from fewsense.io.names import folded
from fewsense.io.rows import Body, Rows
from fewsense.io.workbooks import WORKBOOKS, sheet_text

TABLES = (".csv", ".tsv", *WORKBOOKS)
_HEAD = 60  # lines of numbers
_LONGEST_HEAD = 2000  # lines
_ENOUGH_TEXT = 200_000  # characters, once there are a dozen lines
_NUMERIC_LINE = re.compile(r"(?![#%])(.{0,200}?[\t;,| ])??[\"(]?[-+]?[\d.]+\"?([\t;,| ]|$)")
_PROSE = re.compile(r"\D* \D*|\D.*(: | .* ).*")
_PLAIN_CELL = re.compile(r"[-+.,\deE\s]*")


class Table:
    """The cells under a header, past any title, comments and empty rows.

    Only the first lines are read until `each` or `rows` is called, which can be done once. From an
    instrument, which waits for its answer, they are those that have come when one `is_enough`.
    """

    def __init__(
        self,
        blocks: Iterator[str],
        separators: str,
        options: ReadOptions,
        is_enough: Callable[[str], bool] | None = None,
    ) -> None:
        self._form = (separators, options)
        self._lines, self._rest = _first_lines(blocks, is_enough)
        head = "\n".join(self._lines) + "\n"
        known = {folded(name) for name in options.reserved if not name.lstrip("-").isdigit()}
        known |= set(map(folded, options.keep))
        separator = cells.find_separator(head, separators, known)
        everything, open_quote = cells.cut(head, separator)
        found = [record for record in everything if "".join(record[1]).strip()]
        if is_enough and not found:
            found = [record for record in everything if len(record[1]) > 1]
        if not found:
            raise ValueError("a quote is not closed" if open_quote else "it is empty")
        rows, opening = [row for _, row in found], Opening(found, known)
        header, start = opening.find(are_readings=is_enough is not None)
        if options.header is False and header is not None:
            start, header = header, None
        elif options.header and header is None and start < len(rows):
            header, start = start, start + 1
        #: The first rows of data.
        self.sample = [row for row in rows[start:] if not cells.is_comment(row)]
        #: The lines that are neither the header nor data.
        self.skipped = [line for index, (line, _) in enumerate(found[:start]) if index != header]
        above = found[start - 1][0] if start else 0
        self._first_line = next(
            (n for n, _ in everything if n > above), open_quote or len(self._lines) + 1
        )

        width = opening.width
        filled = [len(cells.trimmed(row)) for row in self.sample if len(row) == width]
        #: The place of each probe whose columns follow the time, if the comments give them.
        self.probes = placed_probes("\n".join(self._lines[:above])) if separator == " " else {}
        self.names = _probe_names(list(self.probes), width)
        self.probes = self.probes if self.names else {}
        if header is not None and not self.names:
            line = self._lines[found[header][0] - 1]
            self.names = _column_names(
                rows[header], line, separator, self.sample, max(filled, default=0)
            )
        self.has_header = bool(self.names)
        if not self.names:
            width = (
                width if is_enough and len(options.keep) == width else max(filled, default=width)
            )
            self.names = [f"column {column}" for column in range(width)]
        width = len(self.names)
        self.units = units_among(rows[header + 1 : start], width) if header is not None else []
        # Last columns that are seldom filled, such as comments, may be left off a row.
        least = sorted(filled)[len(filled) // 2] if filled else width
        least = width if is_enough and least < opening.width else min(least, width)
        sample = islice(chain.from_iterable(self.sample), 2000)
        self.body = Body(
            separator,
            width,
            least,
            options.decimal or cells.decimal_mark(sample, separator),
            {j for row in self.sample[:20] if len(row) >= least for j in _worded(row[:width])},
            [row for row in map(cells.trimmed, rows[:start][-8:]) if row],
            keeps_empty=is_enough is not None,
        )
        self._note: cells.Record | None = None

    def with_more(self, is_enough: Callable[[str], bool]) -> Table:
        """The same table, looked at again once more of its lines have come."""
        head = "\n".join(self._lines) + "\n"
        return Table(chain([head + next(self._rest, "")], self._rest), *self._form, is_enough)

    def each(self, as_text: Collection[int] = ()) -> Iterator[Rows]:
        """The rows of each block as it comes, up to the first line that has no place in a table."""
        self.body = replace(self.body, as_text={*self.body.as_text, *as_text})
        head = "".join(line + "\n" for line in self._lines[self._first_line - 1 :])
        for rows in self.body.each(_with_head(head, self._rest), self._first_line):
            fault = self._misfit(rows)
            yield rows.take(rows.lines < fault[0]) if fault else rows
            if fault:
                raise ValueError(
                    f"line {fault[0]} has {len(fault[1])} cells, but the table has "
                    f"{self.body.width} columns"
                )

    def _misfit(self, rows: Rows) -> cells.Record | None:
        """The first line of another width, unless it is a comment, a header or a note below."""
        fault = None
        for line, row in rows.others:
            if not cells.is_comment(row) and not self.body.repeats_header(row):
                words = row if self.body.separator == " " else row[:1]
                is_note = len(cells.trimmed(row)) <= len(words) and cells.is_text(row[0])
                if not is_note and not cells.is_summary(row[0]):
                    fault = (line, row)
                    break
                self._note = self._note or (line, row)
            self.skipped.append(line)
        last = fault[0] if fault else rows.lines.max(initial=0)
        return self._note if self._note and self._note[0] < last else fault

    def rows(self, as_text: Collection[int] = ()) -> Rows:
        """All the rows of data, less totals and notes at the foot."""
        rows = self.body.joined(self.each(as_text))
        count = len(rows.lines)
        while count > 1 and (is_note(rows, count - 1) or _is_last_total(rows, count - 1)):
            count -= 1
        if count == 0:
            raise ValueError("it has a header and no rows of numbers")
        self.skipped = sorted([*self.skipped, *rows.lines[count:].tolist()])
        return rows.take(slice(count))


@contextmanager
def open_table(
    path: Path, options: ReadOptions, is_enough: Callable[[str], bool] | None = None
) -> Iterator[Table]:
    """The table in a text file or a workbook."""
    if suffix(path) in WORKBOOKS:
        yield Table(iter([sheet_text(path, options.variable)]), "\t", options, is_enough)
        return
    with open_file(path) as stream:
        separators = "\t;,|" if suffix(path) in TABLES else "\t;,| "
        yield Table(text_blocks(stream, options.encoding), separators, options, is_enough)


def _first_lines(
    blocks: Iterator[str], is_enough: Callable[[str], bool] | None
) -> tuple[list[str], Iterator[str]]:
    """Enough lines to show a table's form, whatever is above it, and the blocks after them."""
    lines: list[str] = []
    n_numeric = size = 0
    for block in blocks:
        start, n_earlier = 0, len(lines)
        while start < len(block):
            end = block.index("\n", start)
            lines.append(block[start:end])
            n_numeric += bool(_NUMERIC_LINE.match(lines[-1])) and "=" not in lines[-1]
            size, start = size + end - start, end + 1
            is_long = size > _ENOUGH_TEXT and len(lines) > 12
            if n_numeric == _HEAD or len(lines) == _LONGEST_HEAD or is_long:
                return lines, chain([block[start:]], blocks)
        if is_enough and any(map(is_enough, lines[n_earlier:])):
            break
    return lines, chain([""], blocks)


def _with_head(head: str, rest: Iterator[str]) -> Iterator[str]:
    yield head + next(rest, "")  # the end of the head's own block, so there is no wait for it
    yield from rest


def _worded(row: list[str]) -> list[int]:
    if _PLAIN_CELL.fullmatch(joined := " ".join(row)) and not re.search(r"\d-|\.\d+\.", joined):
        return []
    return [j for j, cell in enumerate(row) if cell not in cells.MISSING and _is_worded(cell)]


def _is_worded(cell: str) -> bool:
    return not _PLAIN_CELL.fullmatch(cell) or cells.is_text(cell)


def _probe_names(probes: list[str], width: int) -> list[str]:
    if not probes or width == 1 or (width - 1) % len(probes):
        return []
    count = (width - 1) // len(probes)
    parts = {1: [""], 3: [" x", " y", " z"]}.get(count) or [f" {k}" for k in range(count)]
    return ["Time", *(probe + part for probe in probes for part in parts)]


def _column_names(
    header: list[str], line: str, separator: str, rows: list[list[str]], width: int
) -> list[str]:
    names = cells.texts(cells.trimmed(uncommented(header)))
    if separator == " " and rows:
        is_numbered = len(names) == width and all(row[0].isdecimal() for row in rows)
        names = names[1:] if names[0] == "#" and not is_numbered else names
        if len(names) > width:  # names may have single spaces, if wider ones part them
            names = re.split(r"\s{2,}", line.strip("# "))
        if len(names) != width and line.startswith("#"):
            return []
        if len(names) not in (width, width - 1) or len(header) > width > len(names):
            raise ValueError(f"its header has {len(header)} words, but its rows {width} cells")
    if (
        len(header) == len(names) == width - 1
        and Counter(r[0] for r in rows).most_common(1)[0][1] == 1
    ):
        names.insert(0, "")  # R names no column for its row names
    names += [""] * (min(width, len(header)) - len(names))
    return [name or f"unnamed: {column}" for column, name in enumerate(names)]


def is_note(rows: Rows, row: int) -> bool:
    """Whether a row is some words in one cell."""
    if rows.numbers.shape[1] == 1 or not np.isnan(rows.numbers[row]).all():
        return False
    words = [word for column in rows.texts if (word := rows.word(row, column).strip())]
    return (
        len(words) == 1
        and cells.is_text(words[0])
        and bool(_PROSE.fullmatch(words[0]) or words[0] == "```")
    )


def _is_last_total(rows: Rows, row: int) -> bool:
    """A word such as "mean" that other rows have too is a label."""
    return any(
        cells.is_summary(words[row]) and (words == words[row]).sum() == 1
        for words in rows.texts.values()
    )
