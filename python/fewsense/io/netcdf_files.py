"""The variables of a NetCDF file, decoded by the CF conventions when they are wanted."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewsense.io.files import check_size, check_unpacked, open_file


@contextmanager
def open_variables(path: Path) -> Iterator[dict[str, Any]]:
    """Every variable in every group, as xarray's, and not yet loaded."""
    import netCDF4
    from xarray.backends import NetCDF4DataStore

    def variables(group: Any) -> dict[str, Any]:
        found = dict(NetCDF4DataStore(group).get_variables())
        for title, child in group.groups.items():
            found |= {f"{title}/{name}": stored for name, stored in variables(child).items()}
        return found

    with open_file(path) as stream:
        memory = stream.read() if path.suffix.lower() == ".gz" else None
    # An absolute path, since the library would take a name that looks like a URL for one.
    with warnings.catch_warnings(), netCDF4.Dataset(path.resolve(), memory=memory) as file:
        warnings.simplefilter("ignore")  # of attributes that bend the conventions
        if "coordx" in file.variables or "eb_prop1" in file.variables:
            raise ValueError("it is an Exodus mesh file; save it as .npz, with X and coords")
        # The library would read zeros past the end of a classic file.
        if not memory and file.disk_format == "NETCDF3" and path.stat().st_size < _least_size(file):
            raise ValueError("it is cut short")
        yield variables(file)


def decoded(path: Path, raw: Any, dates: bool = False) -> Any:
    """A variable unpacked, with NaN for fill values and for flags outside its valid range."""
    import netCDF4
    import xarray as xr

    check_size((1, 1), raw.size)
    check_unpacked(path, raw.size * (raw.dtype.itemsize or 8))
    raw, attributes = raw.compute(), raw.attrs
    alone = xr.Dataset({"variable": raw.copy(deep=False)})
    settings = {"decode_times": dates, "decode_timedelta": False, "decode_coords": False}
    variable = xr.decode_cf(alone, **settings).variables["variable"].load()  # type: ignore[arg-type]
    if variable.dtype.kind not in "iuf":
        return variable
    # xarray leaves these two conventions to its caller.
    stored, tests = raw.values, []
    if "_FillValue" not in attributes and stored.itemsize > 1:  # what was never written
        tests.append(
            stored == np.array(netCDF4.default_fillvals[stored.dtype.str[1:]], stored.dtype)
        )
    if str(attributes.get("_Unsigned")).lower() == "true":
        stored = stored.view(stored.dtype.str.replace("i", "u"))
    ends = attributes.get(
        "valid_range", [attributes.get(end) for end in ("valid_min", "valid_max")]
    )
    for end, is_past in zip(
        np.ravel(ends) if np.ndim(ends) != 1 else ends, (np.less, np.greater), strict=False
    ):
        if (limit := np.asarray(end)).dtype.kind == "f" and stored.dtype.kind != "f":
            tests.append(is_past(variable.values, limit))  # it is in the unpacked units
        elif limit.dtype.kind in "iuf":
            tests.append(
                is_past(
                    stored,
                    limit.astype(stored.dtype)
                    if limit.dtype == raw.dtype or stored.dtype.kind == "f"
                    else limit,
                )
            )
    if tests and (is_invalid := np.logical_or.reduce(tests)).any():
        values = variable.values.astype(np.result_type(variable.dtype, np.float32))
        variable = variable.copy(data=np.where(is_invalid, np.nan, values))
    return variable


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
