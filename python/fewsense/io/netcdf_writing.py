"""A field as NetCDF, on the dimensions and coordinates of the file that made its design."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.layout import Layout
from fewsense.io.times import as_times, model_dates

_EPOCH = {"units": "days since 1970-01-01", "calendar": "proleptic_gregorian"}


def write_netcdf(
    path: Path,
    fields: NDArray[np.float64],
    layout: Layout,
    std: NDArray[np.float64] | None,
    row_names: Mapping[str, NDArray[Any]],
) -> None:
    """The field and its standard deviation. `row_names` holds one named vector at most."""
    import xarray as xr

    variables = [
        _as_dataset(fields[:, columns], part, None if std is None else std[:, columns], row_names)
        for part, columns in layout.each_variable(fields.shape[1])
    ]
    xr.merge(variables, join="exact", compat="override").to_netcdf(path, engine="netcdf4")


def _as_dataset(
    fields: NDArray[np.float64],
    layout: Layout,
    std: NDArray[np.float64] | None,
    row_names: Mapping[str, NDArray[Any]],
) -> Any:
    import xarray as xr

    record = layout.netcdf or _described(layout, fields.shape[1])
    coordinates = {
        name: xr.Variable(
            dimensions, np.array(values, None if kind[1] in "SO" else kind), attributes
        )
        for name, (dimensions, values, attributes, kind) in record["coordinates"].items()
    }
    title, labels = next(iter(row_names.items()), ("", None))
    row = (*record["rows"], record.get("time") or ("time" if title == "time" else "sample"))[0]
    if labels is not None:
        name = record.get("time", row)
        coordinates[name] = _row_coordinate(row, labels, record)
        if len(set(labels.tolist())) < len(labels):  # as an ensemble's times do
            row, coordinates[name] = "sample", _row_coordinate("sample", labels, record)
    dimensions, sizes = zip((row, len(fields)), *record["sizes"], strict=True)
    name, attributes = layout.variable or "field", record["attributes"]
    spread = {key: attributes[key] for key in ("units", "grid_mapping") if key in attributes}
    variables = {
        name + ending: (
            dimensions,
            (layout.on_grid(values) if layout.shape else values).reshape(sizes),
            about,
        )
        for ending, values, about in (("", fields, attributes), ("_std", std, spread))
        if values is not None
    }
    whole = xr.Dataset(variables, coordinates)
    if row in record.get("dimensions", ()):
        whole = whole.transpose(*record["dimensions"], missing_dims="ignore")
    elif "time" in record and len(fields) == 1:  # a snapshot's time is a scalar
        whole = whole.squeeze(row)
    return whole


def _described(layout: Layout, n_columns: int) -> dict[str, Any]:
    """What the NetCDF reader would have noted of a field from another kind of file."""
    shape = layout.shape or (n_columns,)
    has_bands = layout.is_colour or layout.has_bands
    counted = ["row", "column", "colour"] if has_bands else ["layer", "row", "column"]
    counted = [f"axis_{index}" for index in range(len(shape))] + counted
    grid = [axis.name for axis in layout.axes] or counted[-len(shape) :]
    coordinates = {}
    for axis in layout.axes + layout.points:
        dimensions, values = [axis.name], np.array(axis.values)
        if axis in layout.points:
            dimensions, values = grid, layout.on_grid(values[None])[0] if layout.shape else values
        coordinates[axis.name] = (
            dimensions,
            values,
            {"units": axis.units} if axis.units else {},
            "<f8",
        )
    attributes = {"units": layout.units} if layout.units else {}
    sizes = list(zip(grid, shape, strict=True))
    return {"rows": [], "sizes": sizes, "coordinates": coordinates, "attributes": attributes}


def _row_coordinate(dimension: str, labels: NDArray[Any], record: Mapping[str, Any]) -> Any:
    """Dates in the input's calendar, numbers of its type, or else text."""
    import xarray as xr

    texts, about = list(map(str, labels.tolist())), record.get("times", {})
    if all(map(cells.is_number, texts)) and about.get("type", "<f8")[1] in "iuf":
        numbers = np.array([cells.finite(text) for text in texts], about.get("type"))
        return xr.Variable(dimension, numbers, about.get("attributes"))
    dates: Any = None
    with suppress(ValueError, TypeError):
        calendar = record.get("calendar")
        dates = np.array(model_dates(texts, calendar)) if calendar else as_times([np.array(texts)])
    if dates is None or dates.dtype.kind not in "MO":
        return xr.Variable(dimension, np.array(texts))
    was_dated = about.get("type", "<f8")[1] in "MO"
    encoding = (about["encoding"] if was_dated else _EPOCH) | {"dtype": "float64"}
    times = xr.Variable(dimension, dates, about["attributes"] if was_dated else {}, encoding)
    coder = xr.coders.CFDatetimeCoder(use_cftime=bool(calendar) or None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an epoch such as the year 1
        is_exact = coder.decode(coder.encode(times)).equals(times)
    if not is_exact or (was_dated and encoding["units"].split()[2][:4] < "1600"):
        times.encoding = {}  # xarray then chooses units that hold them exactly
    return times
