"""Finding the axis and the intensities in an instrument's table, below whatever header it has."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.dataset import ReadOptions
from fewsense.io.names import find_all, listed
from fewsense.io.rows import Rows, gather_rows

#: Each unit of an axis, with what it measures.
UNITS = {"1/cm": "wavenumber", "nm": "wavelength", "pixel": "pixel"}
# Headings of axes, the most useful first. Raman software may give absolute wavenumbers as well.
_AXIS_HEADINGS = (
    (r"raman.?shift|^shift", "1/cm"),
    (r"wave.?number|^wave$|cm\W*(-|⁻|−)\s*[1¹]|1/cm", "1/cm"),
    (r"wave.?length|nanomet|\bnm\b", "nm"),
    (r"pixel|channel|^index$", "pixel"),
)
# Headings of the columns that instruments write for one spectrum, the most processed first.
_SIGNAL_HEADINGS = (
    "dark.?subtracted",
    "processed",
    "corrected",
    "intensity|counts?|y",
    "raw( data)?",
)
_OTHER_HEADINGS = r"dark|reference|%tr|absorbance|irradiance"
_UNIT_CELL = r"[(\[].*|a\.?u\.?|counts?|cps|-|"
_HEADING_END = r"\s*(#\s*\d+|[(\[].*)*"

_ONCE_A_NUMBER = re.compile(r"#[A-Z/0]+[!?]|#N/A|#{3,}|\D*\d{3,}([.,]\d+)?\D*")
_ENOUGH_ROWS = 8

#: A line's number and its cells.
Line = tuple[int, list[str]]


@dataclass
class Traces:
    """The spectra of one file, on its own axis. `names` is empty if the file gives none."""

    axis: NDArray[np.float64]
    values: NDArray[np.float64]
    names: list[str]
    unit: str
    #: What the file has besides, that might have been meant as data.
    unread: Sequence[str] = ()

    def __post_init__(self) -> None:
        if len(self.axis) < 2:
            raise ValueError("it holds no spectrum: an axis and intensities, in two rows or more")
        if not np.isfinite(self.axis).all():
            raise ValueError("a place on its axis is missing or infinite")
        if not np.isfinite(self.values).all():
            place = self.axis[np.flatnonzero(~np.isfinite(self.values).all(axis=0))[0]]
            raise ValueError(f"an intensity at {place:g} is missing or infinite")
        if not all(self.names):
            raise ValueError(f"spectrum {self.names.index('') + 1} has no name")
        counted = self.axis.min() in (0, 1) and (np.abs(np.diff(self.axis)) == 1).all()
        self.unit = self.unit or ("pixel" if counted else "")


def unit_named(heading: str) -> str:
    """The unit of the axis that a heading names, or nothing."""
    return next((unit for words, unit in _AXIS_HEADINGS if re.search(words, heading.lower())), "")


@dataclass
class _Text:
    """A file's lines, and how its numbers are written."""

    lines: list[str]
    separator: str
    decimal: str

    def rows(self, first_line: int, width: int, as_text: Sequence[int] = ()) -> Rows:
        text = "".join(self.lines[first_line - 1 :])
        form = (self.separator, self.decimal, width, first_line)
        return gather_rows([text], *form, as_text=as_text, padded=True)


def traces_in(lines: list[str], separator: str, labels: str | None, options: ReadOptions) -> Traces:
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
    for start, (line, heading) in enumerate(wide[:3]):
        if _heads_spectra_in_rows(text, wide[start], wide[start + 1 :], labels):
            padded = heading + [""] * (width - len(heading))
            return _row_traces(text, (line, padded), wide[start + 1][0], labels)
        if len(heading) == width and _names_an_axis(heading):
            break
    return _column_traces(text, opening, options.header)


def _cut(lines: list[str], separator: str) -> list[Line]:
    records = cells.records("".join(lines), separator)
    return [(line, record.rstrip("\t ").split("\t")) for line, record in records]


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


def _is_damaged_number(cell: str) -> bool:
    """Whether a cell that is not a number was meant as one: "4O0", "about 400.5" or "#REF!"."""
    digits = sum(map(str.isdigit, cell))
    return digits > sum(map(str.isalpha, cell)) or bool(_ONCE_A_NUMBER.fullmatch(cell))


def _heads_spectra_in_rows(text: _Text, first: Line, body: list[Line], labels: str | None) -> bool:
    """Whether a row holds an axis, above rows that each have a name or outnumber no columns."""
    line, heading = first
    axis = [cells.number(cell, text.decimal) for cell in heading if cells.is_number(cell)]
    if not body or len(axis) < 3 or None in axis or 2 * len(axis) <= len(heading):
        return False
    steps = np.sign(np.diff(np.array(axis, float)))
    ends = (row[:3] + row[-3:] for _, row in body)
    named = all(any(cells.number(cell, text.decimal) is None for cell in end) for end in ends)
    return abs(steps.sum()) == len(steps) and (
        named or bool(labels) or len(axis) > len(list(filter(str.strip, text.lines[line:])))
    )


def _refuse_text(rows: Rows, stray: dict[int, NDArray[np.intp]]) -> None:
    """`stray` has the rows in which columns that must be numbers hold text."""
    if places := [(found[0], column) for column, found in stray.items() if len(found)]:
        row, column = min(places)
        raise ValueError(f"line {rows.lines[row]}: {rows.word(row, column)!r} is not a number")
    for line, record in rows.others:
        is_amid = line < rows.lines[-1] and not record.startswith("#")
        if is_amid or cells.is_number(record.split("\t")[0]):
            raise ValueError(f"line {line} has more than the table's {rows.numbers.shape[1]} cells")


def _row_traces(text: _Text, first: Line, next_line: int, labels: str | None) -> Traces:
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
    numeric = [j for j in others if all(map(cells.is_number, columns[j]))]
    for j in others:
        is_end = j in numeric and j in (bins[0] - 1, bins[-1] + 1) and heading[j] != labels
        lost = _is_damaged_number(heading[j]) or (j > 0 and cells.number(heading[j]) is not None)
        if bins[0] < j < bins[-1] or (is_end and lost):
            raise ValueError(f"line {line}: {heading[j]!r} in the axis is not a number")
    worded = [j for j in others if j not in numeric and any(columns[j])] or numeric
    if labels:
        worded = [others[find_all([labels], [heading[j] for j in others], "column")[0]]]
    if len(worded) > 1:
        choices = listed(heading[j] for j in worded)
        raise ValueError(f"choose the substances' names with --labels: {choices}")
    unit = unit_named(heading[others[0]]) if others else ""
    names = columns[worded[0]] if worded else []
    unread = [f"column {heading[j]!r}" for j in numeric if j not in worded and heading[j]]
    unread += [f"line {number}" for number in rows.lines[~is_spectrum]]
    return Traces(centres, values[is_spectrum], names, unit, unread)


def _column_traces(text: _Text, opening: list[Line], header: bool | None) -> Traces:
    numbered = [k for k, (_, row) in enumerate(opening) if cells.is_number(row[0]) and len(row) > 1]
    if not numbered:
        raise ValueError("it holds no spectrum: an axis and intensities, in two columns or more")
    first, width = numbered[0], max(len(opening[k][1]) for k in numbered)
    above = [row for _, row in opening[:first]]
    headings, below = _headings(above, width)
    axis = _axis_column(headings)
    if not header and _is_lost_point(above[:-3:-1], width, headed=bool(below)):
        line, row = opening[first - 1]
        raise ValueError(
            f"line {line}: {row[0]!r} is not a number; correct it, or if that line is not a point "
            "of the spectrum, give --header"
        )

    rows, stray = _points(text, opening[first][0], len(headings))
    remarks = [j for j in stray if len(stray[j]) and np.isnan(rows.numbers[:, j]).all()]
    signals = [
        j for j, t in enumerate(headings) if j != axis and not unit_named(t) and j not in remarks
    ]
    signals, names = _signal_columns(signals, headings)
    _refuse_text(rows, {j: stray[j] for j in (axis, *signals) if j in stray})
    numbers = _calibrated(rows, axis)
    stated = [" ".join(row) for row in above if re.match(r"#*(axisunit|x.?units?)", row[0].lower())]
    unit = unit_named(headings[axis]) or unit_named(" ".join([*below[axis : axis + 1], *stated]))
    return Traces(numbers[:, axis], numbers[:, signals].T, names, unit)


def _axis_column(headings: list[str]) -> int:
    for words, _ in _AXIS_HEADINGS:
        for column, heading in enumerate(headings):
            if re.search(words, heading.lower()):
                return column
    return 0


def _points(text: _Text, first_line: int, width: int) -> tuple[Rows, dict[int, NDArray[np.intp]]]:
    """The rows down to the last that begins with a number, and where each column holds text."""
    rows = text.rows(first_line, width)
    stray = {j: rows.read_numbers(j) for j in rows.texts}
    count = np.flatnonzero(~np.isnan(rows.numbers[:, 0])).max(initial=0) + 1
    if count < len(rows.lines):
        line = rows.lines[count]
        after = [row for _, row in _cut(text.lines[line - 1 :], text.separator)[:2]]
        if _is_lost_point(after, width):
            raise ValueError(f"line {line}: {after[0][0]!r} is not a number")
    rows.keep_first(count)
    return rows, {j: found[found < count] for j, found in stray.items()}


def _calibrated(rows: Rows, axis: int) -> NDArray[np.float64]:
    """The numbers, less the pixels at a detector's ends that its calibration does not reach."""
    placed = np.flatnonzero(~np.isnan(rows.numbers[:, axis]))
    if len(gaps := placed[:-1][np.diff(placed) > 1]):
        raise ValueError(f"line {rows.lines[gaps[0] + 1]}: the place on the axis is missing")
    return rows.numbers[placed[0] : placed[-1] + 1] if len(placed) else rows.numbers[:0]


def _is_lost_point(outwards: list[list[str]], width: int, headed: bool = False) -> bool:
    """Whether the first of the rows next to the numbers is one of them, but for its first cell."""

    def has_intensities(row: list[str]) -> bool:
        return len(row) == width and all(map(cells.is_number, row[1:]))

    if not outwards or not has_intensities(outwards[0]):
        return False
    first, *rest = outwards[0]
    if headed or (_is_damaged_number(first) and not unit_named(first)):
        return True
    is_setting = first.startswith("#") or first.endswith(("=", ":"))
    is_heading = unit_named(first) or first.lower() in ("x", "axis") or rest[:2] == ["0", "1"]
    in_a_list = any(map(has_intensities, outwards[1:]))  # of settings
    return not (is_setting or is_heading or in_a_list or cells.is_summary(first))


def _headings(above: list[list[str]], width: int) -> tuple[list[str], list[str]]:
    """The column names, if they lie just above the numbers, and any row in between."""
    found: list[list[str]] = []
    for row in above[:-3:-1]:
        row = row if len(row) == width else [cell for cell in row if cell.strip("# ")]
        setting = any(cell.rstrip().endswith(("=", ":")) or cell[:2] == "##" for cell in row)
        if setting or len(row) < width or (len(row) > width and not _names_an_axis(row)):
            break
        found.append([cells.text(cell.lstrip("# ")) for cell in row])
    if len(found) == 2 and not any(map(cells.is_number, found[1])):
        units = all(re.fullmatch(_UNIT_CELL, cell.lower()) for cell in found[0][1:])
        if units or (_names_an_axis(found[1]) and not unit_named(found[0][0])):
            return found[1], found[0]
    return found[0] if found else [""] * width, []


def _signal_columns(columns: list[int], headings: list[str]) -> tuple[list[int], list[str]]:
    """The columns that hold spectra, with their names unless they are an instrument's own."""

    def headed(words: str) -> list[int]:
        return [j for j in columns if re.fullmatch(f"({words}){_HEADING_END}", headings[j].lower())]

    if not columns:
        raise ValueError(f"it has no column of intensities; its columns are {listed(headings)}")
    if len(columns) == 1:
        return columns, []
    if headed("|".join([*_SIGNAL_HEADINGS, _OTHER_HEADINGS])) == columns:
        return next(filter(None, map(headed, _SIGNAL_HEADINGS)), columns), []
    names = [headings[j] for j in columns]
    return columns, names if all(names) else []
