"""Among a file's named arrays, which holds the measurements, and which their names and places."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import check_size
from fewsense.io.layout import Axis, Layout, make_axis
from fewsense.io.names import as_text, choose, distinct, folded

_NAMES = ("feature_names", "column_names", "names", "vocab", "vocabulary", "genes")
POINTS = ("coords", "coordinates")
_SPECTRAL = {"wavenumber": "cm⁻¹", "wavenumbers": "cm⁻¹", "wavelength": "", "wavelengths": ""}
_MAP = ("lat", "lon", "latitude", "longitude")


@dataclass(frozen=True)
class Stored:
    """An array in a file, loaded only if it is wanted."""

    shape: tuple[int, ...]
    load: Callable[[], Any]
    numeric: bool = True
    sparse: bool = False
    dimensions: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def units(self) -> str:
        """Its units, if the file gives them."""
        return str(as_text(self.attributes.get("units", ""))[0])


def from_arrays(stored: Mapping[str, Stored], options: ReadOptions) -> Dataset:
    """Picks the array of measurements, and takes names and places from those beside it."""
    asked = {
        folded(name) for name in (*options.reserved, options.names or "", options.coordinates or "")
    }
    name = _choose_matrix(stored, options, asked)
    main = stored[name]
    check_size(main.shape or (1,), 0 if main.sparse else None)
    array, dimensions = main.load(), list(main.dimensions or [""] * len(main.shape))
    time = next((d for d in dimensions if d and _is_time(d, stored)), None)
    first = dimensions.index(time) if time else -1 if options.transpose else 0
    grid: tuple[int, ...]
    if main.sparse:
        values, grid = array.T if options.transpose else array, ()
    else:
        values, grid = as_rows(np.moveaxis(array, first, 0))
    sample = dimensions.pop(first)
    sizes = np.delete(main.shape, first)
    dimensions = [d for d, size in zip(dimensions, sizes, strict=True) if size > 1]

    data = Dataset(values, in_time_order=time is not None)
    beside = {other: array for other, array in stored.items() if other != name}
    data.variables = _load_variables(beside, asked, 4 * max(values.shape))
    data.identifier = sample if sample in data.variables else None
    timed = (key for key in data.variables if key.lower() in ("time", "times", "t", sample.lower()))
    timed = (key for key in timed if data.variables[key].shape == values.shape[:1])
    data.time_variables = tuple(key for key in timed if key != sample or time)[:1]
    for key, value in data.variables.items():
        along_columns = any(dimensions) and list(stored[key].dimensions[:1]) == dimensions
        are_words = value.dtype.kind in "OSU" and value.shape == values.shape[1:]
        if are_words and (along_columns or key.lower() in _NAMES):
            data.names = data.names or distinct(as_text(value))
    data.layout = _layout(data, grid, dimensions, stored, name)
    if not grid and options.order == "columns" and len(data.layout.shape) > 1:
        data.layout = replace(data.layout, column_major=True)
    for key in data.variables.keys() & POINTS:
        if (places := data.variables[key]).ndim == 2 and places.dtype.kind in "iuf":
            with suppress(ValueError):  # they are the places of something else
                place_columns(data, tuple(map(make_axis, "xyz", places.T)))
    return data


def place_columns(data: Dataset, points: tuple[Axis, ...]) -> None:
    """Puts the columns at `points`. At a mesh's nodes, each node's components are a device."""
    layout, count = data.layout, len(points[0].values)
    if not all(np.isfinite(axis.values).any() for axis in points):
        raise ValueError("a coordinate has no values")
    if count != data.values.shape[1]:
        if len(layout.shape) != 2 or count not in layout.shape:
            raise ValueError(f"{count} places do not fit {data.values.shape[1]} columns")
        nodes = layout.cells()[layout.shape.index(count)]
        points = Layout(points=points).take(nodes).points
        data.devices = [f"node {node}" for node in nodes.tolist()]
    data.layout = replace(layout, points=points)


def _load_variables(
    stored: Mapping[str, Stored], asked: set[str], largest: int
) -> dict[str, NDArray[Any]]:
    """The arrays that are asked for, and those small enough to be labels, names or coordinates."""
    variables = {}
    for name, array in stored.items():
        is_asked = folded(name) in asked
        if is_asked or (not array.sparse and math.prod(array.shape) <= largest):
            check_size(array.shape or (1,))
            try:
                variables[name] = np.atleast_1d(np.squeeze(array.load()))
            except ValueError:  # such as pickled objects, which matter only if they are wanted
                if is_asked:
                    raise
    return variables


def _choose_matrix(stored: Mapping[str, Stored], options: ReadOptions, asked: set[str]) -> str:
    numeric = [name for name, array in stored.items() if array.numeric]
    helpers = {*asked, *POINTS, *_MAP}
    likely = [n for n in numeric if folded(n) not in helpers and len(stored[n].shape) > 1]
    likely = [n for n in likely if sum(size > 1 for size in stored[n].shape) > 1] or likely
    maps = {stored[n].shape[1:] for n in likely}  # a value for each column, such as its cost
    likely = [n for n in likely if stored[n].shape not in maps]
    timed = [n for n in likely if any(d and _is_time(d, stored) for d in stored[n].dimensions)]
    likely = [n for n in (options.preferred, "X") if n in likely][:1] or timed or likely
    return choose(numeric, options.variable, "array of measurements", likely)


def _is_time(dimension: str, stored: Mapping[str, Stored]) -> bool:
    return dimension.lower() == "time" or (
        dimension in stored and " since " in stored[dimension].units
    )


def as_rows(array: NDArray[Any], transpose: bool = False) -> tuple[NDArray[Any], tuple[int, ...]]:
    """Samples x columns, and the grid that the columns came from."""
    if array.dtype.kind not in "iufb" or array.ndim == 0:
        raise ValueError(
            f"it holds {array.dtype} values of shape {array.shape}, not rows of real numbers"
        )
    if transpose:
        array = np.moveaxis(array, -1, 0)
    grid = tuple(size for size in array.shape[1:] if size > 1)
    return array.reshape(len(array), math.prod(array.shape[1:])), grid if len(grid) > 1 else ()


def _layout(
    data: Dataset,
    grid: tuple[int, ...],
    dimensions: list[str],
    stored: Mapping[str, Stored],
    name: str,
) -> Layout:
    n_columns = data.values.shape[1]
    numeric = {key: v for key, v in data.variables.items() if v.dtype.kind in "iuf"}
    stated = numeric.get("shape", np.empty((0, 0)))
    if not grid and stated.ndim == 1 and stated.prod() == n_columns:
        grid = tuple(map(int, stated))

    def axis(key: str) -> Any:
        units = stored[key].units or _SPECTRAL.get(key, "")
        return make_axis(key.rpartition("/")[2], numeric[key], units)

    on_map = [key for key in numeric if key.lower() in _MAP]
    on_map = str(stored[name].attributes.get("coordinates", "")).split() or on_map
    points = tuple(axis(key) for key in on_map if key in numeric and numeric[key].size == n_columns)
    axes = ()
    for keys in (dimensions, on_map, *([key] for key in _SPECTRAL)):
        sizes = tuple(numeric[key].size if key in numeric else 0 for key in keys)
        if not points and not axes and sizes == (grid or (n_columns,)):
            grid, axes = sizes, tuple(map(axis, keys))
    return Layout(grid, axes, points, name.rpartition("/")[2], stored[name].units)
