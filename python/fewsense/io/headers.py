"""Among the first rows of a table, which names the columns, and where the data begins."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise

from fewsense.io import cells
from fewsense.io.names import folded
from fewsense.io.units import is_unit

_LAST_ROWS = 20
_SAMPLED = 30  # columns at each end of a wide table
_SHORTEST_AXIS = 8  # fewer numbers than this are too often in order by chance
_PLACED = re.compile(r"^#\s*(\w[^(\n]*?\d)\s*\(([-+.\de]+(?: [-+.\de]+){1,2})\)", re.MULTILINE)


def _ends(row: list[str]) -> list[str]:
    return row if len(row) <= 2 * _SAMPLED else row[:_SAMPLED] + row[-_SAMPLED:]


def has_number(row: list[str]) -> bool:
    return any(map(cells.is_number, _ends(row)))


def uncommented(row: list[str]) -> list[str]:
    """A header without the mark with which NumPy and solvers begin it. A lone # names a column."""
    return [row[0].strip().removeprefix("# "), *row[1:]]


class Opening:
    """The first rows of a table, whose last ones show which columns hold numbers.

    `known` has folded names that the header is expected to hold.
    """

    def __init__(self, found: Sequence[cells.Record], known: Collection[str]) -> None:
        self._rows, self._known = [row for _, row in found], known
        lone = accumulate(len(cells.trimmed(row)) == 1 for row in self._rows)
        self._gaps = [
            line - k + n for k, ((line, _), n) in enumerate(zip(found, lone, strict=True))
        ]
        last = [row for row in self._rows if row[0][:1] != "#"][-_LAST_ROWS:] or self._rows
        votes: Counter[int] = Counter()
        for row in reversed(last):
            votes[len(row)] += 3 if has_number(row) else 1
        self.width = votes.most_common(1)[0][0]
        body = [row for row in last if len(row) == self.width]
        body = body[next((k for k, row in enumerate(body) if has_number(row)), 0) :]
        self._numeric, self._plain = [], []
        for j in range(self.width):
            if min(j, self.width - j) < _SAMPLED:
                others = [row[j] for row in body if not cells.is_number(row[j])]
                n_numbers = len(body) - len(others)
                if sum(map(cells.is_text, others)) <= n_numbers:
                    self._plain.append(j)
                    self._numeric += [j] if n_numbers else []

    def find(self, are_readings: bool) -> tuple[int | None, int]:
        """The index of the header, if there is one, and of the first row of data."""
        rows, count = self._rows, len(self._rows)
        named = next((k for k in range(count) if self._is_known(k) and self._could_name(k)), None)
        if not self._numeric and are_readings and named is None:
            return None, 0  # they are categories, or all dead
        if not self._numeric:
            filled = [k for k in range(count) if any(map(cells.is_text, _ends(rows[k])))]
            header = max(filled, key=lambda k: (*self._likeness(k)[:2], -k), default=None)
            return header, 0 if header is None else self._below(header, are_readings)
        first = next((k for k in range(count) if self._is_data(k)), count)
        above = [k for k in range(first) if self._could_name(k)]
        below = rows[first + 1 :]
        if (
            named is not None
            and named >= first
            and (not self._is_data(named) or (named == first and not above))
        ):
            above = [named]
        elif not above and below:  # the names may be numbers themselves, such as wavelengths
            if self._is_wordy(first + 1) and self._could_name(first + 1) and len(below) > 1:
                above = [first, first + 1]
            elif _is_axis(rows[first]) and not any(map(_is_axis, below)):
                above = [first]
        if above:
            # Settings have two cells too, and come in lists.
            is_listed = self.width == 1 or (self.width == 2 and len(above) > 2)
            header = max(reversed(above) if is_listed else above, key=self._likeness)
            return header, self._below(header, are_readings)
        fits = (k for k in range(first) if len(rows[k]) == self.width and not self._is_wordy(k))
        return None, next((k for k in fits if not cells.is_comment(rows[k])), first)

    def _cells(self, index: int, columns: list[int]) -> list[str]:
        row = self._rows[index]
        return [row[j] for j in columns if j < len(row)]

    def _is_data(self, index: int) -> bool:
        return (
            2 * len(self._rows[index]) > self.width
            and any(map(cells.is_number, self._cells(index, self._numeric)))
            and not any(map(cells.is_text, self._cells(index, self._plain)))
        )

    def _is_wordy(self, index: int) -> bool:
        """Whether a row has text, and no number but the unit 1, where the data has numbers."""
        found = self._cells(index, self._numeric)
        numbers = [cell for cell in found if cells.is_number(cell) and cell.strip() != "1"]
        return (
            any(map(cells.is_text, found))
            and not self._is_damaged(index)
            and not numbers
            and ("1" not in map(str.strip, found) or _are_units(found))
        )

    def _is_damaged(self, index: int) -> bool:
        """Whether a row is one of data in which some numbers have gone wrong."""
        found = self._cells(index, self._numeric)
        words = list(filter(cells.is_text, found))
        has_others = len(words) < len(found) and any(map(cells.is_number, found))
        is_mangled = bool(words) and has_others and all(map(cells.is_damaged_number, words))
        return is_mangled or any(map(cells.SHEET_ERROR.fullmatch, words))

    def _names(self, index: int) -> set[str]:
        row = uncommented(self._rows[index])[: self.width + 1]
        return set(cells.texts(row if row[0] == "#" else row[: self.width])) - {""}

    def _is_known(self, index: int) -> bool:
        names = set(map(folded, self._names(index))) if self._known else set()
        found = names.intersection(self._known)
        # Some numbers of a row of data may happen to be the names of columns.
        return any(map(cells.is_text, found)) or 0 < len(found) == min(len(names), len(self._known))

    def _could_name(self, index: int) -> bool:
        is_wide = len(self._rows[index]) >= self.width - 1
        return (
            is_wide
            and 2 * len(self._names(index)) > len(self._numeric)
            and not self._is_damaged(index)
        )

    def _likeness(self, index: int) -> tuple[int, ...]:
        """A header has most names, and comes before its units and descriptions."""
        row = self._rows[index]
        return (
            self._is_known(index) and self._could_name(index),
            min(len(self._names(index)), self.width),
            not has_number(row),
            not _are_units(_ends(row)) and not row[0].rstrip().endswith((":", "=")),
            self._gaps[index],  # blank lines and rules part a title from its table
        )

    def _below(self, header: int, are_readings: bool) -> int:
        """The first row under a header that is not more of it, such as units."""
        for index in range(header + 1, len(self._rows)):
            row = self._rows[index]
            found = {cell.strip() for cell in self._cells(index, self._numeric)}
            is_later = index > header + 1
            if self._is_wordy(index):
                # One word throughout that is no unit may be how a first sample failed.
                goes_on = index + 1 < len(self._rows) and self._is_wordy(index + 1)
                is_varied = len(found if are_readings else self._numeric) > 1
                is_more = is_later or goes_on or is_varied or any(map(is_unit, found))
            elif row[0][:1] == "#" and not self._is_data(index) and not self._is_damaged(index):
                is_more = True
            else:
                are_dashes = {cell.strip() for cell in row} <= {"", "-"}
                if are_dashes and are_readings and not is_later:
                    raise ValueError(
                        "the dashes under its header may be units or dead sensors; "
                        "delete that row, or write NaN for a dead sensor"
                    )
                is_bare = (
                    bool(self._numeric) and not has_number(row) and not self._is_damaged(index)
                )
                is_more = is_bare and not are_readings and (is_later or are_dashes)
            if not is_more:
                return index
        return len(self._rows)


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    return 2 * sum(map(is_unit, filled)) > len(filled)


def _is_axis(row: list[str]) -> bool:
    if len(row) > 2 and row == ["", *map(str, range(len(row) - 1))]:  # as pandas writes an array
        return True
    values = [value for value in map(cells.finite, row[:100]) if value is not None]
    steps = {(b > a) - (b < a) for a, b in pairwise(values)}
    return len(values) >= _SHORTEST_AXIS and steps in ({1}, {-1})


def units_among(rows: Sequence[list[str]], width: int) -> list[str]:
    """Each column's unit, from the rows between a header and the data, or nothing."""
    for row in rows:
        row = [row[0].lstrip("# "), *row[1:]]
        if len(cells.trimmed(row)) <= width <= len(row) and _are_units(_ends(row)):
            return [unit.strip("[]() ") for unit in cells.texts(row[:width])]
    return []


def placed_probes(comments: str) -> dict[str, list[float]]:
    """The probes that comments name and place, each in a line such as "# Probe 0 (0 0.5 0)"."""
    found = {
        name: list(map(cells.finite, place.split())) for name, place in _PLACED.findall(comments)
    }
    sizes = {len(place) for place in found.values()}
    is_sound = len(sizes) == 1 and not any(None in place for place in found.values())
    return found if is_sound else {}  # type: ignore[return-value]
