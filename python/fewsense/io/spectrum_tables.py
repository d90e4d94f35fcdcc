"""Finding the axis and the intensities in an instrument's table, below whatever header it has."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.dataset import ReadOptions, check_size, find_all, listed

#: Each unit of an axis, with what it measures.
UNITS = {"1/cm": "wavenumber", "nm": "wavelength", "pixel": "pixel"}
# Headings of axes, the most useful first. Raman software may give absolute wavenumbers as well.
_AXIS_HEADINGS = (
    (r"raman.?shift|^shift", "1/cm"),
    (r"wave.?number|cm\W*(-|⁻|−)\s*[1¹]|1/cm", "1/cm"),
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
_SUMMARIES = ("total", "sum", "mean", "average")
_HEADING_END = r"\s*(#\s*\d+|[(\[].*)*"

Rows = Sequence[tuple[int, list[str]]]


@dataclass
class Traces:
    """The spectra of one file, on its own axis. `names` is empty if the file gives none."""

    axis: NDArray[np.float64]
    values: NDArray[np.float64]
    names: list[str]
    unit: str

    def __post_init__(self) -> None:
        if len(self.axis) < 2:
            raise ValueError("it holds no spectrum: an axis and intensities, in two rows or more")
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


def traces_in(
    records: list[tuple[int, str]], separator: str, labels: str | None, options: ReadOptions
) -> Traces:
    """The spectra in numbered lines of tab-joined cells: one in each column, or one in each row."""
    rows = [(line, record.rstrip("\t ").split("\t")) for line, record in records]
    if not rows:
        raise ValueError("it is empty")
    width = max(len(row) for _, row in rows)
    check_size((len(rows), width))
    sample = chain.from_iterable(row[:50] for _, row in rows[-400:] if _mostly_numbers(row))
    decimal = options.decimal or cells.decimal_mark(sample, separator) or "."
    wide = [(line, row) for line, row in rows if 2 * len(row) > width]
    for start, (_, heading) in enumerate(wide[:3]):
        if _heads_spectra_in_rows(heading, wide[start + 1 :], labels, decimal):
            return _row_traces(wide[start:], labels, decimal)
        if len(heading) == width and _names_an_axis(heading):
            break
    return _column_traces(rows, decimal)


def _names_an_axis(row: list[str]) -> bool:
    return any(map(unit_named, row)) and not any(map(cells.is_number, row))


def _mostly_numbers(row: list[str]) -> bool:
    filled = [cell for cell in row[:50] if cell.strip()]
    return len(filled) > 1 and 2 * sum(map(cells.is_number, filled)) > len(filled)


def _heads_spectra_in_rows(
    heading: list[str], body: Rows, labels: str | None, decimal: str
) -> bool:
    """Whether a row holds an axis, above rows that each have a name or outnumber no columns."""
    axis = [cells.number(cell, decimal) for cell in heading if cells.is_number(cell)]
    if not body or len(axis) < 3 or None in axis or 2 * len(axis) <= len(heading):
        return False
    steps = np.sign(np.diff(np.array(axis, float)))
    named = all(
        any(cells.number(cell, decimal) is None for cell in row[:3] + row[-3:]) for _, row in body
    )
    return abs(steps.sum()) == len(steps) and (named or bool(labels) or len(axis) > len(body))


def _numbers(rows: Rows, columns: Sequence[int], decimal: str) -> NDArray[np.float64]:
    """The given columns, with NaN for an empty cell."""
    values = np.empty((len(rows), len(columns)))
    for index, (line, row) in enumerate(rows):
        chosen = [row[j] if j < len(row) else "" for j in columns]
        if decimal == ".":
            with contextlib.suppress(ValueError):  # ten times as fast, for plain numbers
                values[index] = list(map(float, chosen))
                continue
        numbers = [cells.number(cell, decimal) for cell in chosen]
        if None in numbers:
            raise ValueError(
                f"line {line}: {chosen[numbers.index(None)].strip()!r} is not a number"
            )
        values[index] = numbers
    return values


def _row_traces(rows: Rows, labels: str | None, decimal: str) -> Traces:
    rows = [(n, row) for n, row in rows if row[0].strip(" :").lower() not in _SUMMARIES]
    heading = [cells.text(cell) for cell in rows[0][1]]
    bins = [j for j, cell in enumerate(heading) if cells.is_number(cell)]
    others = [j for j in range(max(len(row) for _, row in rows)) if j not in set(bins)]
    heading += [""] * len(others)
    if amid := [heading[j] for j in others if bins[0] < j < bins[-1]]:
        raise ValueError(f"line {rows[0][0]}: {amid[0]!r} in the axis is not a number")
    columns = {j: [cells.text("".join(row[j : j + 1])) for _, row in rows[1:]] for j in others}
    worded = [j for j in others if not all(map(cells.is_number, columns[j]))] or others
    if labels:
        worded = [others[find_all([labels], [heading[j] for j in others], "column")[0]]]
    if len(worded) > 1:
        raise ValueError(
            f"choose the substances' names with --labels: {listed(heading[j] for j in worded)}"
        )
    values = _numbers(rows, bins, decimal)
    unit = unit_named(heading[others[0]]) if others else ""
    return Traces(values[0], values[1:], columns[worded[0]] if worded else [], unit)


def _column_traces(rows: Rows, decimal: str) -> Traces:
    numbered = [k for k, (_, row) in enumerate(rows) if cells.is_number(row[0])]
    first = next((k for k in numbered if len(rows[k][1]) > 1), None)
    if first is None:
        raise ValueError("it holds no spectrum: an axis and intensities, in two columns or more")
    width = max(len(row) for _, row in rows[first : numbered[-1] + 1])
    above = [row for _, row in rows[:first]]
    headings, below = _headings(above, width)
    # A row between the headings and the numbers holds units, or is data with a damaged axis.
    if below and all(map(cells.is_number, below[1:])):
        first -= 1
    body = [(line, row) for line, row in rows[first : numbered[-1] + 1] if row[0][:2] != "# "]
    axes = [
        next((j for j, title in enumerate(headings) if re.search(words, title.lower())), None)
        for words, _ in _AXIS_HEADINGS
    ]
    axis = next((j for j in axes if j is not None), 0)
    signals = [
        j
        for j, heading in enumerate(headings)
        if j != axis and not unit_named(heading) and not _holds_remarks(body, j)
    ]
    signals, names = _signal_columns(signals, headings)
    values = _numbers(body, [axis, *signals], decimal)
    # Detectors have pixels at their ends that the calibration does not reach.
    calibrated = np.flatnonzero(~np.isnan(values[:, 0]))
    values = values[calibrated.min(initial=len(values)) : calibrated.max(initial=0) + 1]
    stated = [" ".join(row) for row in above if re.match(r"#*(axisunit|x.?units?)", row[0].lower())]
    unit = unit_named(" ".join([headings[axis], *below[axis : axis + 1], *stated]))
    return Traces(values[:, 0], values[:, 1:].T, names, unit)


def _holds_remarks(body: Rows, column: int) -> bool:
    entries = [row[column] for _, row in body if "".join(row[column : column + 1]).strip()]
    return bool(entries) and not any(map(cells.is_number, entries))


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
