"""NetCDF files, with the CF conventions for packing, missing values and time."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import check_unpacked, open_file
from fewsense.io.stored import FILLS, Stored, from_arrays

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_COUNTED_TIME = re.compile(f"({'|'.join(_SECONDS)})s? since ")
_USUAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


def read_netcdf(path: Path, options: ReadOptions) -> Dataset:
    """A variable of a NetCDF file, unpacked, with NaN for its fill values."""
    import netCDF4

    def load(variable: Any) -> Any:
        check_unpacked(path, math.prod(variable.shape) * (np.dtype(variable.dtype).itemsize or 8))
        if variable.dtype == "S1":
            variable.set_auto_chartostring(False)
            return netCDF4.chartostring(variable[:])
        attributes = vars(variable)
        if variable.dtype == np.uint8 and attributes.keys().isdisjoint(FILLS):
            variable.set_auto_mask(False)  # or 255, a white pixel, would count as missing
        values = variable[:]
        if variable.ndim == 1 and _COUNTED_TIME.match(str(attributes.get("units"))):
            return _dates(values, variable.units, attributes.get("calendar", "standard"))
        if np.ma.is_masked(values):
            floating = np.result_type(values.dtype, np.float32)
            return values.astype(floating, copy=False).filled(np.nan)
        return np.asarray(values)

    def variables(group: Any) -> dict[str, Stored]:
        found = {
            name: Stored(
                v.shape,
                partial(load, v),
                np.dtype(v.dtype).kind in "iuf",
                False,
                v.dimensions,
                vars(v),
            )
            for name, v in group.variables.items()
        }
        for title, child in group.groups.items():
            found |= {f"{title}/{name}": stored for name, stored in variables(child).items()}
        return found

    with open_file(path) as stream:
        memory = stream.read() if path.suffix.lower() == ".gz" else None
    # An absolute path, since the library would take a name that looks like a URL for one.
    with netCDF4.Dataset(path.resolve(), memory=memory) as file:
        # The library would read zeros past the end of a classic file.
        if not memory and file.disk_format == "NETCDF3" and path.stat().st_size < _least_size(file):
            raise ValueError("it is cut short")
        return from_arrays(variables(file), options)


def _dates(times: Any, units: str, calendar: str) -> Any:
    """Such as "2020-01-31", with the time of day unless that is midnight."""
    from netCDF4 import num2date

    first: Any = num2date(times.min(), units, calendar)
    seconds = np.asarray(times, float) - float(times.min())
    seconds *= _SECONDS[units.split()[0].removesuffix("s")]
    is_numpys = calendar in _USUAL_CALENDARS and first.year > 1582 and not first.microsecond
    if is_numpys and (seconds % 1 == 0).all():  # ten times as fast
        dates = np.datetime64(first.isoformat()) + seconds.astype("timedelta64[s]")
        texts = [text.replace("T", " ") for text in np.datetime_as_string(dates).tolist()]
    else:
        texts = list(map(str, np.asarray(num2date(times, units, calendar))))
    return np.array([text.removesuffix(" 00:00:00") for text in texts])


def _least_size(file: Any) -> int:
    """The bytes of a classic file's header and values, by the grammar in the format's guide."""
    count = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if file.data_model == "NETCDF3_CLASSIC" else 8

    def counted(value: Any) -> int:
        size = len(value) if isinstance(value, str | bytes) else np.asarray(value).nbytes
        return count + -(-size // 4) * 4

    def listed(entries: Mapping[str, Any], size_of: Callable[[Any], int]) -> int:
        return 4 + count + sum(counted(name) + size_of(entry) for name, entry in entries.items())

    def attributes(owner: Any) -> int:
        return listed(vars(owner), lambda value: 4 + counted(value))

    def variable(v: Any) -> int:
        header = count * (1 + v.ndim) + attributes(v) + 4 + count + offset
        return int(header + math.prod(v.shape) * v.dtype.itemsize)

    parts = listed(file.dimensions, lambda _: count), listed(file.variables, variable)
    return 4 + count + attributes(file) + sum(parts)
