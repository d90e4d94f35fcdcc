"""Which columns of a table are measurements, whatever format it came in."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells, times
from fewsense.io.categories import levels_of
from fewsense.io.dataset import CATEGORY, SET_ASIDE, Dataset, ReadOptions
from fewsense.io.delimited import open_table
from fewsense.io.layout import Layout, make_axis
from fewsense.io.long_tables import widened
from fewsense.io.missing import MissingCodes, runs_of_nines
from fewsense.io.names import distinct, find_all, folded, listed
from fewsense.io.rows import Rows

_BOOKKEEPING = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|date|datetime|timestamp)|id[ _.-].*|unnamed: \d+|#|index|idx|no\.|nr"
    r"|x_value"
    r"|(row|record|subject|patient|participant|respondent|sample|case|serial|batch|donor|session)"
    r"([ _.-]?(id|no|nr|number))?|time( ?[(\[].*|_m?s)?|year|month|day)|.*[a-z]I[dD]"
)
#: What survey tools note of each response. Alone, any of these may be a measurement.
_PARADATA = re.compile(
    r"(start|end|recorded|submit)date|date(created|modified)|status|ipaddr(ess)?|progress|finished"
    r"|durationinseconds|location(latitude|longitude|accuracy)|recipient\w+|external(data)?reference"
    r"|distributionchannel|(user|start)language|lastpage|seed|(response|collector)(id|type|set)"
)
_BARCODE = re.compile(r"[ACGT]{10,}")
_SHORTEST_COUNTER = 8
_SHORTEST_CLOCK = 20
_MOST_LEVELS = 20
_MOST_KEPT_LEVELS = 1000


def bookkeeping(names: Sequence[str]) -> dict[int, str]:
    """The columns that their names show not to be measurements, and what they are."""
    found = {
        j: "identifier or date" for j, name in enumerate(names) if _BOOKKEEPING.fullmatch(name)
    }
    found |= dict.fromkeys(times.calendar_columns(names), "identifier or date")
    plain = (re.sub(r"[\W_]", "", name.lower()) for name in names[:30])
    paradata = [j for j, name in enumerate(plain) if _PARADATA.fullmatch(name)]
    return found | dict.fromkeys(paradata if len(paradata) > 3 else (), "about the response")


class Roles:
    """What the names and the options say of each column, before its cells are read."""

    def __init__(self, names: list[str], options: ReadOptions, has_header: bool = True) -> None:
        self.names, self.has_header = names, has_header
        self.ignored = set(map(self._find, options.ignore))
        self.reserved = {name: self._find(name) for name in options.reserved if self._holds(name)}
        self.named = self.ignored | set(self.reserved.values())
        keep = set(map(folded, options.keep))
        self.kept = {j for j, name in enumerate(names) if folded(name) in keep} if keep else set()
        self.aside = {j: why for j, why in bookkeeping(names).items() if self.is_free(j)}
        counts = Counter(name for j, name in enumerate(names) if j not in self.aside)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"more than one column is named {listed(map(repr, repeated))}")

    def is_free(self, column: int) -> bool:
        return column not in self.named and column not in self.kept

    def _holds(self, name: str) -> bool:
        return self._position(name) is not None or folded(name) in map(folded, self.names)

    def _find(self, name: str) -> int:
        position = self._position(name)
        return find_all([name], self.names, "column")[0] if position is None else position

    def _position(self, name: str) -> int | None:
        width = len(self.names)
        if self.has_header or not re.fullmatch(r"-?\d+", name) or not -width <= int(name) < width:
            return None
        return int(name) % width


def respelled(rows: Rows, column: int) -> NDArray[np.object_]:
    """Text that may be labels or numbers, with any decimal commas made points."""
    texts = rows.as_text(column)
    different = set(texts.tolist())
    decimal = rows.decimal or cells.decimal_mark(different, ";")
    if decimal != "," or any(cells.number(text, ",") is None for text in different):
        return texts
    return np.array([text.replace(".", "").replace(",", ".") for text in texts.tolist()], object)


def read_text_columns(path: Path, options: ReadOptions) -> dict[str, NDArray[np.object_]]:
    """Every column of a table, as text that may be labels or numbers."""
    with open_table(path, options) as table:
        rows = table.rows(as_text=range(len(table.names)))
    return {name: respelled(rows, column) for column, name in enumerate(distinct(table.names))}


def read_table(path: Path, options: ReadOptions) -> Dataset:
    """The columns of numbers in a table. Text, dates and identifiers become variables."""
    with open_table(path, options) as table:
        roles = Roles(table.names, options, table.has_header)
        rows = table.rows(as_text=roles.named | roles.aside.keys())
    data = from_columns(roles, rows, options, table.units)
    if table.skipped:
        data.remarks.insert(0, f"not read as data: line {listed(table.skipped)}")
    if options.header is None and table.has_header and all(map(cells.is_number, table.names)):
        data.remarks.append(
            "the first row of numbers is taken for names; --no-header makes it data"
        )
    if table.probes and data.names:
        owners = [n if n in table.probes else n.rpartition(" ")[0] for n in data.names]
        if table.probes.keys() >= set(owners):
            places = np.array([table.probes[owner] for owner in owners]).T
            data.layout = Layout(points=tuple(map(make_axis, "xyz", places)))
            data.devices = owners if owners != data.names else None
    return data


def from_columns(
    roles: Roles, rows: Rows, options: ReadOptions, units: Sequence[str] = ()
) -> Dataset:
    """Sets aside what is not a measurement, and says so."""
    names, aside, codes = distinct(roles.names), dict(roles.aside), MissingCodes(options.missing)
    for j in sorted(rows.texts.keys() - roles.named - aside.keys()):
        if kind := _kind_of_text(rows, j, names[j], j in roles.kept, codes.words(names[j])):
            aside[j] = kind
    numeric = [j for j in range(len(names)) if j not in roles.named and j not in aside]
    codes.blank(rows.numbers, names)
    counters, clocks = _rising_columns(rows.numbers, [j for j in numeric if roles.is_free(j)])
    aside |= dict.fromkeys(counters, "row number")
    if roles.has_header and not (options.shape or options.coordinates or options.names):
        for end in (numeric, numeric[::-1]):
            filled = next(
                (k for k, j in enumerate(end) if not np.isnan(rows.numbers[:, j]).all()), 0
            )
            aside |= {j: "empty" for j in end[:filled] if roles.is_free(j)}
    used = [j for j in numeric if j not in aside]
    categories = [names[j] for j in sorted(aside) if aside[j] == CATEGORY]

    variables = {names[j]: rows.as_text(j) for j in sorted(roles.ignored | aside.keys())}
    unique = (names[j] for j in sorted(aside) if len(set(variables[names[j]])) == len(rows.lines))
    data = Dataset(
        _columns(rows.numbers, used),
        [names[j] for j in used] if roles.has_header or used != list(range(len(used))) else None,
        Layout(column_units=tuple(units[j] for j in used) if units else ()),
        identifier=next((name for name in unique if name not in categories), None),
        time_variables=times.time_columns(variables),
        variable_units={names[j]: unit for j, unit in enumerate(units) if j in roles.named},
        aside={
            names[j]: aside[j]
            for j in sorted(aside)
            if any(variables[names[j]]) or not names[j].startswith("unnamed: ")
        },
    )
    data.variables = variables | {
        name: codes.blanked(respelled(rows, j), names[j]) for name, j in roles.reserved.items()
    }
    if not used and not categories:
        raise ValueError(f"no column holds measurements; its columns are {listed(names)}")
    if options.transpose:
        return data
    if len(clocks) < len(used):
        data.clocks = [names[j] for j in clocks]
    if not options.missing and not options.counts:
        data.missing = runs_of_nines(data.values, [names[j] for j in used])
    if not roles.reserved and (wide := widened(data, options)):
        return wide
    data.remarks += _remarks(data)
    return data


def _columns(numbers: NDArray[np.float64], used: list[int]) -> NDArray[np.float64]:
    are_adjacent = used and used[-1] - used[0] == len(used) - 1
    return numbers[:, used[0] : used[-1] + 1] if are_adjacent else numbers[:, used]


def _kind_of_text(rows: Rows, column: int, name: str, is_kept: bool, missing: list[str]) -> str:
    """What a column with text is, or nothing if it is numbers, which are then filled in."""
    words = rows.texts[column]
    first = [word for word in words[:50].tolist() if word.strip() and word not in missing]
    is_plain_text = len(first) > 20 and all(map(cells.is_text, first))  # saves trying each cell
    if not is_plain_text or not np.isnan(rows.numbers[:, column]).all():
        stray = rows.read_numbers(column, missing)
        if not len(stray):
            return ""
        numbered = words[~np.isnan(rows.numbers[:, column])].tolist()
        # Yes and no are levels like any others if there is a maybe.
        if len(stray) <= sum(not word.strip().isalpha() for word in numbered):
            word = rows.word(stray[0], column).strip()
            raise ValueError(
                f"line {rows.lines[stray[0]]}, column {name!r}: {word!r} is not a number; "
                f"{cells.advice_on(word)}, or leave the column out with --ignore"
            )
    texts = rows.as_text(column)
    is_dated = times.is_date(next(filter(None, texts.tolist()), ""))
    n_levels = len(set(texts.tolist()))
    if not is_dated and n_levels <= _MOST_KEPT_LEVELS:
        n_levels = len(levels_of(texts))
        if is_kept or 2 <= n_levels <= min(_MOST_LEVELS, (texts != "").sum() / 2):
            return CATEGORY
    if is_kept:
        kind = "dates" if is_dated else f"over {_MOST_KEPT_LEVELS:,} different texts"
        raise ValueError(f"column {name!r} holds {kind}, and cannot be a measurement")
    return "text or date"


def _rising_columns(
    numbers: NDArray[np.float64], columns: list[int]
) -> tuple[list[int], list[int]]:
    """Those that count the rows, perhaps with gaps, and those that run on like a clock."""
    counters, clocks = [], []
    if len(numbers) < _SHORTEST_COUNTER:
        return [], []
    with np.errstate(invalid="ignore", over="ignore"):
        signs = np.sign(np.diff(numbers[:_SHORTEST_COUNTER, columns], axis=0))
        for j in np.array(columns, int)[np.abs(signs.sum(axis=0)) == len(signs)].tolist():
            values = numbers[:, j][~np.isnan(numbers[:, j])]
            steps = np.diff(values) * np.sign(values[1] - values[0])
            is_whole, usual = (values % 1 == 0).all(), np.median(steps)
            is_even = (np.abs(steps - usual) <= 0.01 * usual).mean() > 0.6
            if (
                is_whole
                and usual == 1
                and is_even
                and ((steps > 0).all() or (steps == 1).mean() > 0.9)
            ):
                counters.append(j)
            elif (steps > 0).all() and (j == 0 or len(values) >= _SHORTEST_CLOCK):
                clocks += [j] if is_even or (is_whole and len(values) >= _SHORTEST_CLOCK) else []
    return counters, clocks


def _remarks(data: Dataset) -> list[str]:
    remarks = []
    if data.clocks:
        remarks.append(
            f"{SET_ASIDE} by a design, since they run on like a clock: "
            f"{listed(data.clocks)}; --keep {data.clocks[0]!r} uses that one"
        )
    if data.missing:
        remarks.append(
            f"taken for codes of missing values: {listed(data.missing)}; "
            "--missing CODES gives others, and --missing NA none"
        )
    names: Any = data.names or ()
    if 2 * sum(bool(_BARCODE.search(name)) for name in names[:100]) > len(names[:100]):
        remarks.append("the columns are named like the barcodes of cells; if so, give --transpose")
    return remarks
