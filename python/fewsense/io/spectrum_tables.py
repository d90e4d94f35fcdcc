"""Finding the axis and the intensities in an instrument's table, below whatever header it has."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.dataset import ReadOptions
from fewsense.io.files import check_size
from fewsense.io.layout import COORDINATE
from fewsense.io.names import find_all, folded, listed
from fewsense.io.rows import Body, Rows
from fewsense.io.spectrum_columns import column_traces, paired_traces, stated_unit
from fewsense.io.tables import respelled
from fewsense.io.traces import Traces, unit_named

_UNIT_CELL = r"[(\[].*|a\.?u\.?|(ccd )?(counts?|cts)|cps|%|-|"
_ENOUGH_ROWS = 8

Line = cells.Record


@dataclass
class _Text:
    """A file's lines, and how its numbers are written."""

    lines: list[str]
    separator: str
    decimal: str

    def rows(self, first_line: int, width: int, as_text: Sequence[int] = ()) -> Rows:
        text = "".join(self.lines[first_line - 1 :])
        check_size((len(self.lines), width))  # each short line becomes a whole row
        return Body(self.separator, width, 1, self.decimal, as_text).read([text], first_line)


def traces_in(
    lines: list[str], separator: str, labels: str | None, options: ReadOptions
) -> list[Traces]:
    """The spectra in the lines of a table: one in each column, or one in each row."""
    opening = _opening(lines, separator)
    if not opening:
        raise ValueError("it is empty")

    def sample() -> Iterator[list[str]]:
        yield from (row[:50] for _, row in reversed(opening))
        yield from (row[:50] for _, row in _cut(lines[-50:], separator))

    numbers = (cell for row in sample() if _mostly_numbers(row) for cell in row)
    text = _Text(lines, separator, options.decimal or cells.decimal_mark(numbers, separator) or ".")
    width = max(len(row) for _, row in opening)
    wide = [(line, row) for line, row in opening if 2 * len(row) > width]
    reserved = set(map(folded, options.reserved))
    for start, (line, heading) in enumerate(wide[:3]):
        is_told = bool(labels or options.transpose or reserved & set(map(folded, heading)))
        if _heads_spectra_in_rows(text, wide[start], wide[start + 1 :], is_told):
            padded = heading + [""] * (width - len(heading))
            return [_row_traces(text, (line, padded), wide[start + 1][0], labels, reserved)]
        if len(heading) == width and _names_an_axis(heading):
            break
    return _column_traces(text, opening, options)


def _cut(lines: list[str], separator: str) -> list[Line]:
    return [(line, cells.trimmed(row)) for line, row in cells.records("".join(lines), separator)]


def _opening(lines: list[str], separator: str) -> list[Line]:
    """The first lines, through a header of any length and some rows of numbers."""
    count = 2 * _ENOUGH_ROWS
    while True:
        opening = _cut(lines[:count], separator)
        last = [row for _, row in opening[-_ENOUGH_ROWS:]]
        if count >= len(lines) or sum(map(_mostly_numbers, last)) == _ENOUGH_ROWS:
            return opening
        count *= 2


def _names_an_axis(row: list[str]) -> bool:
    return any(map(unit_named, row)) and not any(map(cells.is_number, row))


def _mostly_numbers(row: list[str]) -> bool:
    filled = [cell for cell in row[:50] if cell.strip()]
    return len(filled) > 1 and 2 * sum(map(cells.is_number, filled)) > len(filled)


def _heads_spectra_in_rows(text: _Text, first: Line, body: list[Line], is_told: bool) -> bool:
    """Whether a row holds an axis, above rows with names or places, or fewer than its bins."""
    line, heading = first
    axis = [cells.number(cell, text.decimal) for cell in heading if cells.is_number(cell)]
    if not body or len(axis) < 3 or None in axis or 2 * len(axis) <= len(heading):
        return False
    steps = np.sign(np.diff(np.array(axis, float)))
    ends = (row[:3] + row[-3:] for _, row in body)
    named = all(any(cells.number(cell, text.decimal) is None for cell in end) for end in ends)
    return abs(steps.sum()) == len(steps) and (
        named
        or is_told
        or len(_place_columns(heading)) > 1
        or len(axis) > len(list(filter(str.strip, text.lines[line:])))
    )


def _place_columns(heading: list[str]) -> range:
    """The first columns of a map, whose headings are blank or name coordinates."""
    is_place = (not cell.strip() or COORDINATE.match(cell.strip("# ")) for cell in heading)
    return range(sum(1 for _ in takewhile(bool, is_place)))


def _refuse_text(rows: Rows, stray: dict[int, NDArray[np.intp]]) -> None:
    """`stray` has the rows in which columns that must be numbers hold text."""
    if places := [(found[0], column) for column, found in stray.items() if len(found)]:
        row, column = min(places)
        raise ValueError(f"line {rows.lines[row]}: {rows.word(row, column)!r} is not a number")
    for line, record in rows.others:
        is_amid = line < rows.lines[-1] and not record[0].startswith("#")
        if is_amid or cells.is_number(record[0]):
            raise ValueError(f"line {line} has more than the table's {rows.numbers.shape[1]} cells")


def _row_traces(
    text: _Text, first: Line, next_line: int, labels: str | None, reserved: set[str]
) -> Traces:
    line, heading = first[0], cells.texts(first[1])
    axis = {j: cells.number(t, text.decimal) for j, t in enumerate(heading) if cells.is_number(t)}
    bins, others = list(axis), [j for j in range(len(heading)) if j not in axis]
    rows = text.rows(next_line, len(heading), as_text=others)
    stray = {j: rows.read_numbers(j) for j in axis.keys() & rows.texts.keys()}
    values, centres = rows.numbers.take(bins, 1), np.array(list(axis.values()))
    is_total = [cells.is_summary(rows.word(row, 0)) for row in range(len(values))]
    is_note, repeats_axis = np.isnan(values).all(axis=1), (values == centres).all(axis=1)
    is_spectrum = ~np.logical_or(is_total, is_note | repeats_axis)
    if not is_spectrum.any():
        raise ValueError(f"it holds no spectrum below the axis on line {line}")
    _refuse_text(rows, {j: found[is_spectrum[found]] for j, found in stray.items()})
    columns = {j: rows.as_text(j)[is_spectrum].tolist() for j in others}
    variables = {heading[j]: respelled(rows, j)[is_spectrum] for j in others if heading[j]}
    others = [j for j in others if folded(heading[j]) not in reserved - {folded(labels or "")}]
    numeric = [j for j in others if all(map(cells.is_number, columns[j]))]
    placing = [
        j for j in _place_columns(heading) if {j, 0} <= set(numeric) and heading[j] != labels
    ]
    placing = placing if len(placing) > 1 else []
    for j in others:
        is_end = (
            j in numeric
            and j not in placing
            and j in (bins[0] - 1, bins[-1] + 1)
            and heading[j] != labels
        )
        lost = cells.is_damaged_number(heading[j]) or (
            j > 0 and cells.number(heading[j]) is not None
        )
        if bins[0] < j < bins[-1] or (is_end and lost):
            raise ValueError(f"line {line}: {heading[j]!r} in the axis is not a number")
    worded = [j for j in others if j not in numeric and any(columns[j])]
    worded = worded or ([] if placing else numeric)
    if labels:
        worded = [others[find_all([labels], [heading[j] for j in others], "column")[0]]]
    if len(worded) > 1:
        choices = listed(heading[j] for j in worded)
        raise ValueError(f"choose the substances' names with --labels: {choices}")
    unit = unit_named(heading[others[0]]) if others and not placing else ""
    names = columns[worded[0]] if worded else []
    unread = [f"column {heading[j]!r}" for j in numeric if j not in worded + placing and heading[j]]
    unread += [f"line {number}" for number in rows.lines[~is_spectrum]]
    places = np.array([list(map(cells.finite, columns[j])) for j in placing]).T if placing else None
    remarks = [f"not read as part of a spectrum: {listed(unread)}"] if unread else []
    unit = unit or stated_unit([cells.text(above) for above in text.lines[: line - 1]])
    return Traces(centres, values[is_spectrum], names, unit, "", places, remarks, variables)


def _column_traces(text: _Text, opening: list[Line], options: ReadOptions) -> list[Traces]:
    numbered = [k for k, (_, row) in enumerate(opening) if cells.is_number(row[0]) and len(row) > 1]
    if not numbered:
        raise ValueError("it holds no spectrum: an axis and intensities, in two columns or more")
    first, width = numbered[0], max(len(opening[k][1]) for k in numbered)
    above = [row for _, row in opening[:first]]
    headings, below = _headings(above, width)
    if not options.header and _is_lost_point(above[:-3:-1], width, headed=bool(below)):
        line, row = opening[first - 1]
        raise ValueError(
            f"line {line}: {row[0]!r} is not a number; correct it, or if that line is not a point "
            "of the spectrum, give --header"
        )

    rows = text.rows(opening[first][0], len(headings))
    stray = {j: rows.read_numbers(j) for j in rows.texts}
    settings = [" ".join(row) for row in above]
    if pairs := paired_traces(rows, headings, above[-2] if len(above) > 1 else [], below, settings):
        return pairs
    count = _count_of_points(text, rows)
    rows, stray = rows.take(slice(count)), {j: found[found < count] for j, found in stray.items()}
    worded = [j for j in stray if len(stray[j]) and np.isnan(rows.numbers[:, j]).all()]

    def check(columns: Sequence[int]) -> None:
        _refuse_text(rows, {j: stray[j] for j in columns if j in stray})

    return [column_traces(rows, headings, below, settings, worded, options.variable, check)]


def _count_of_points(text: _Text, rows: Rows) -> int:
    """The rows down to the last that begins with a number."""
    count = int(np.flatnonzero(~np.isnan(rows.numbers[:, 0])).max(initial=0)) + 1
    if count < len(rows.lines):
        line = rows.lines[count]
        after = [row for _, row in _cut(text.lines[line - 1 :], text.separator)[:2]]
        if _is_lost_point(after, rows.numbers.shape[1]):
            raise ValueError(f"line {line}: {after[0][0]!r} is not a number")
    return count


def _is_lost_point(outwards: list[list[str]], width: int, headed: bool = False) -> bool:
    """Whether the first of the rows next to the numbers is one of them, but for its first cell."""

    def has_intensities(row: list[str]) -> bool:
        return len(row) == width and all(map(cells.is_number, row[1:]))

    if not outwards or not has_intensities(outwards[0]):
        return False
    first, *rest = outwards[0]
    if headed or (cells.is_damaged_number(first) and not unit_named(first)):
        return True
    is_setting = first.startswith("#") or first.endswith(("=", ":"))
    is_heading = unit_named(first) or first.lower() in ("x", "axis") or rest[:2] == ["0", "1"]
    in_a_list = any(map(has_intensities, outwards[1:]))  # of settings
    return not (is_setting or is_heading or in_a_list or cells.is_summary(first))


def _headings(above: list[list[str]], width: int) -> tuple[list[str], list[str]]:
    """The column names, if they lie just above the numbers, and any row in between."""
    found: list[list[str]] = []
    for row in above[:-3:-1]:
        if not found and all(re.fullmatch(r"\s*\[.*\]\s*", cell) for cell in row) and len(row) > 1:
            row = row + [""] * (width - len(row))  # the last column may have no unit
        row = row if len(row) == width else [cell for cell in row if cell.strip("# ")]
        setting = any(cell.rstrip().endswith(("=", ":")) or cell[:2] == "##" for cell in row)
        if setting or len(row) < width or (len(row) > width and not _names_an_axis(row)):
            break
        found.append([cells.text(cell.lstrip("# ")) for cell in row])
    if len(found) == 2 and not any(map(cells.is_number, found[1])):
        units = all(re.fullmatch(_UNIT_CELL, cell.lower()) for cell in found[0][1:])
        are_alike = len(set(found[0][1:])) == 1 < len(set(found[1][1:]) - {""})
        if units or are_alike or (_names_an_axis(found[1]) and not unit_named(found[0][0])):
            return found[1], found[0]
    return found[0] if found else [""] * width, []
