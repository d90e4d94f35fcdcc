"""The dates and times of rows, as tables and NetCDF files give them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells

_PARTS = (
    "#?(y{2,4}|yr|year)",
    "mm?|mo|mon|month",
    "dd?|dy|day",
    "hh?|hr|hour",
    "mm|mn|min|minute",
    "ss|sec|second",
)
_DAY = (
    r"\d{4}([-/.]\d\d?){1,2}|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4}"
)
_DATE = re.compile(rf"({_DAY})([T ,].*)?")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:[\d.,]+)?( ?[AaPp][Mm])?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)")
_TIME_NAME = re.compile(r"(?i)(.*[ _.-])?(date|time|datetime|timestamp)( ?[(\[].*|_m?s)?|year|day")


def is_date(cell: str) -> bool:
    """Whether a cell is a date, a time of day or both."""
    return bool(_DATE.fullmatch(cell) or _TIME_OF_DAY.fullmatch(cell)) and cells.is_text(cell)


def calendar_columns(names: Sequence[str]) -> list[int]:
    """The columns of a date that is written as a year, a month and so on, side by side."""
    found: list[int] = []
    for column, name in enumerate(names[:12]):
        if len(found) < len(_PARTS) and re.fullmatch(_PARTS[len(found)], name.lower()):
            found.append(column)
        elif len(found) > 1:
            break
        else:
            found = []
    return found if len(found) > 1 else []


def time_columns(columns: Mapping[str, NDArray[Any]]) -> tuple[str, ...]:
    """Among columns that are not measurements, those that together give each row's time."""
    names = list(columns)
    if parts := calendar_columns(names):
        return tuple(names[column] for column in parts)
    firsts = {
        name: next(filter(None, values[:20].tolist()), "") for name, values in columns.items()
    }
    dates = [name for name, cell in firsts.items() if is_date(cell) and _DATE.fullmatch(cell)]
    hours = [name for name, cell in firsts.items() if _TIME_OF_DAY.fullmatch(cell)]
    if dates and ":" in firsts[dates[0]]:
        return (dates[0],)
    counted = [
        name for name in names if _TIME_NAME.fullmatch(name) and cells.is_number(firsts[name])
    ]
    return tuple((dates or counted)[:1] + hours[:1]) if dates or not counted else (counted[0],)


def as_times(columns: Sequence[NDArray[Any]], calendar: str = "") -> NDArray[Any] | None:
    """Dates as datetime64, and counted times as numbers; None if they cannot be told for sure.

    The dates of a model's `calendar`, such as 360_day, are its days since 1970.
    """
    import pandas as pd

    texts = [" ".join(map(str, row)) for row in zip(*(c.tolist() for c in columns), strict=True)]
    with suppress(ValueError, OverflowError):
        if calendar:
            import cftime

            days = cftime.date2num(model_dates(texts, calendar), "days since 1970-01-01", calendar)
            return np.asarray(days, float)
        if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text) for text in texts):
            return _parsed(texts)
        if cells.is_number(texts[0]) and len(columns) == 1:
            return np.array([cells.finite(text) for text in texts], float)
        if all(cells.is_number(str(column[0])) for column in columns):
            units = ("year", "month", "day", "hour", "minute", "second")
            parts = {"day": 1} | {u: c.astype(float) for u, c in zip(units, columns, strict=False)}
            year = np.asarray(parts["year"])
            parts["year"] = year + np.select([year < 69, year < 100], [2000, 1900])
            return np.asarray(pd.to_datetime(pd.DataFrame(parts)))
        if _TIME_OF_DAY.fullmatch(texts[0]):
            return None
        return _day_or_month_first(texts) if _YEAR_LAST.match(texts[0]) else _parsed(texts)
    return None


def model_dates(texts: Sequence[str], calendar: str) -> list[Any]:
    """Dates such as "2001-02-30 12:00:00" in a calendar of CF's."""
    import cftime

    settings: Any = {"calendar": calendar}
    fields: Any = ([int(part) for part in re.findall(r"^-?\d+|\d+", text)] for text in texts)
    return [cftime.datetime(*parts, **settings) for parts in fields]


def _parsed(texts: list[str]) -> NDArray[np.datetime64]:
    import pandas as pd

    return np.asarray(pd.to_datetime(texts, format="mixed", utc=True).tz_localize(None))


def _day_or_month_first(texts: list[str]) -> NDArray[np.datetime64] | None:
    """01/02/2024 is settled by a day past 12, or else by which order gives even steps."""
    parts = [match.groups() for text in texts if (match := _YEAR_LAST.match(text))]
    readings = []
    for month in (0, 1) if len(parts) == len(texts) else ():
        if all(int(part[month]) <= 12 for part in parts):
            years = (
                p[2] if len(p[2]) == 4 else ("20" if p[2] < "69" else "19") + p[2] for p in parts
            )
            dates = (
                f"{y}-{p[month]:0>2}-{p[1 - month]:0>2}{p[3]}"
                for y, p in zip(years, parts, strict=True)
            )
            readings.append(_parsed(list(dates)))
    if len(readings) < 2 or (readings[0] == readings[1]).all():
        return readings[0] if readings else None
    steps = [np.diff(np.unique(times)).astype(float) for times in readings]
    unevenness = [step.max() / np.median(step) if len(step) else 1 for step in steps]
    is_clear = max(unevenness) > 2 * min(unevenness)
    return readings[int(np.argmin(unevenness))] if is_clear else None
