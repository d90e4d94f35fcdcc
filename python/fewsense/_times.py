"""Times and durations, as users hold them, in the form that C++ takes."""

import datetime
from numbers import Real
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewsense import _core

Duration: TypeAlias = float | str | datetime.timedelta | np.timedelta64

_DAY = 86_400
_DAYS_IN_A_YEAR = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}


def as_times(times: ArrayLike | _core.Times) -> _core.Times:
    """From numbers, or dates of NumPy, pandas, cftime or Python. Those with a zone become UTC."""
    if isinstance(times, _core.Times):
        return times
    values = np.atleast_1d(np.asarray(times))
    if values.ndim != 1:
        raise ValueError(f"times has the shape {values.shape}, but must have one for each row")
    if values.dtype.kind in "OU" and len(values):
        if calendar := getattr(values[0], "calendar", None):
            import cftime

            days = cftime.date2num(list(values), "days since 1970-01-01", calendar)
            return model_days(np.asarray(days, float), calendar)
        values = _from_objects(values)
    if values.dtype.kind == "M":
        exact = values.astype("M8[us]") if np.datetime_data(values.dtype)[0] in "YMW" else values
        return _core.Times((exact - np.datetime64(0, "s")) / np.timedelta64(1, "s"), True)
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    return _core.Times(np.ascontiguousarray(values, float), False)


def set_times(examples: _core.Examples, times: ArrayLike | None) -> None:
    """Makes the examples a series, if there are times."""
    if times is not None:
        examples.times = as_times(times)


def _from_objects(values: NDArray[np.generic]) -> NDArray[np.generic]:
    import pandas as pd

    if values.dtype == object and all(x is None or isinstance(x, Real) for x in values.tolist()):
        return values.astype(float)
    if isinstance(values[0], pd.Period):
        return np.asarray(pd.PeriodIndex(values).to_timestamp())
    try:
        return np.asarray(pd.to_datetime(values, format="ISO8601", utc=True).tz_localize(None))
    except (TypeError, ValueError):
        raise ValueError(
            f"times must be numbers, or dates such as '2024-03-01 06:00', but begin with "
            f"{values.tolist()[0]!r}"
        ) from None


def model_days(days: NDArray[np.float64], calendar: str) -> _core.Times:
    """A climate model's days since 1970, as the real dates that lie as far through the year."""
    whole, part = np.divmod(days, 1)
    stretch = 365.2425 / _DAYS_IN_A_YEAR.get(calendar, 365.2425)
    return _core.Times((np.round(whole * stretch) + part) * _DAY, True)


def duration_text(duration: object) -> str:
    """As the option `horizon` takes it."""
    if isinstance(duration, datetime.timedelta):
        return f"{duration.total_seconds()!r}s"
    if not isinstance(duration, np.timedelta64):
        return str(duration)
    if unit := {"M": "month", "Y": "y", "generic": " "}.get(np.datetime_data(duration.dtype)[0]):
        return f"{duration.astype(int)}{unit}".strip()
    return f"{float(duration / np.timedelta64(1, 's'))!r}s"
