"""Files of named arrays: NumPy, MATLAB, HDF5 and NetCDF."""

from __future__ import annotations

import math
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.counts import compressed, read_anndata, read_tenx_hdf5
from fewsense.io.dataset import (
    Dataset,
    ReadOptions,
    as_text,
    check_size,
    choose,
    distinct,
    folded,
    open_file,
)
from fewsense.io.layout import Layout, make_axis

_NAMES = ("feature_names", "column_names", "names", "vocab", "vocabulary", "genes")
_POINTS = ("coords", "coordinates")
_SPECTRAL = {"wavenumber": "cm⁻¹", "wavenumbers": "cm⁻¹", "wavelength": "", "wavelengths": ""}
_MAP = ("lat", "lon", "latitude", "longitude")
_FILLS = ("_FillValue", "missing_value")
_COUNTED_TIME = re.compile(r"(second|minute|hour|day)s? since ")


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


def read_npy(path: Path, options: ReadOptions) -> Dataset:
    """One array, memory-mapped unless it is gzipped."""
    with open_file(path) as stream:
        shape, dtype = _npy_header(stream)
        if dtype.hasobject:
            raise ValueError(
                "it holds pickled objects, which are unsafe to load; save plain numbers"
            )
        zipped = path.suffix.lower() == ".gz"
        check_size(shape or (1,), None if zipped else 0)
        stream.seek(0)
        array = np.load(stream) if zipped else np.load(path, mmap_mode="r")
    values, grid = _as_rows(array, options.transpose)
    return Dataset(values, layout=Layout(grid))


def _npy_header(stream: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(stream)
    return shape, dtype


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    """Named arrays, or one sparse matrix as SciPy saves it."""
    with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        stored = {}
        for name in arrays:
            with archive.open(f"{name}.npy") as stream:
                shape, dtype = _npy_header(stream)
            stored[name] = Stored(shape, partial(arrays.__getitem__, name), dtype.kind in "iufb")
        if stored.keys() >= {"format", "shape", "data"}:
            import scipy.sparse

            shape = tuple(arrays["shape"].tolist())
            check_size(shape, max(math.prod(part.shape) for part in stored.values()))
            stored = {"X": Stored(shape, partial(scipy.sparse.load_npz, path), sparse=True)}
        return _from_arrays(stored, options)


def read_matlab(path: Path, options: ReadOptions) -> Dataset:
    """A .mat file of any version. From 7.3 they are HDF5."""
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            nodes = ((name, node) for name, node in file.items() if not name.startswith("#"))
            return _from_arrays(_matlab_nodes(nodes), options)
    stored: dict[str, Stored] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, dict):
            for member in value:
                add(f"{name}.{member}", value[member])
        elif not isinstance(value, list):
            value = value if hasattr(value, "tocsr") else np.asarray(value)
            stored[name] = Stored(
                value.shape, lambda: value, value.dtype.kind in "iufb", hasattr(value, "tocsr")
            )

    for name, shape, kind in scipy.io.whosmat(path):
        check_size(shape, 0 if kind == "sparse" else None)
        add(name, scipy.io.loadmat(path, variable_names=[name], simplify_cells=True)[name])
    return _from_arrays(stored, options)


def _matlab_nodes(nodes: Any, prefix: str = "") -> dict[str, Stored]:
    """MATLAB stores dimensions in reverse, text as UTF-16 codes and cells as references."""

    def text(node: Any) -> list[str]:
        if node.attrs["MATLAB_class"] == b"cell":
            return ["".join(text(node.file[reference])) for reference in node[()].ravel()]
        if node.attrs["MATLAB_class"] != b"char":
            return as_text(node[()]).tolist()  # type: ignore[no-any-return]
        return ["".join(map(chr, row)).strip(" \0") for row in np.atleast_2d(node[()].T).tolist()]

    stored = {}
    for name, node in nodes:
        kind = as_text(node.attrs.get("MATLAB_class", ""))[0]
        if "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            load = partial(compressed, "csc", shape, node["data"], node["ir"], node["jc"])
            stored[prefix + name] = Stored(shape, load, sparse=True)
        elif kind == "struct" and not prefix:
            stored |= _matlab_nodes(node.items(), f"{name}.")
        elif kind in ("char", "cell"):
            stored[prefix + name] = Stored(
                node.shape[::-1], partial(lambda n: np.array(text(n)), node), numeric=False
            )
        elif hasattr(node, "shape") and node.dtype.kind in "iuf":
            stored[prefix + name] = Stored(node.shape[::-1], partial(lambda n: n[()].T, node))
    return stored


def read_hdf5(path: Path, options: ReadOptions) -> Dataset:
    """Any HDF5 file, including those of AnnData and 10x."""
    import h5py

    def load(node: Any) -> Any:
        values = node[()]
        if node.dtype.kind not in "iuf":
            return values
        for key in node.attrs.keys() & _FILLS:
            values = np.where(
                np.isin(values, np.asarray(node.attrs[key], node.dtype)), np.nan, values
            )
        if "scale_factor" in node.attrs or "add_offset" in node.attrs:
            values = values * np.asarray(node.attrs.get("scale_factor", 1), float) + node.attrs.get(
                "add_offset", 0
            )
        return values

    stored = {}

    def add(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape:
            scales = tuple(axis[0].name.lstrip("/") if len(axis) else "" for axis in node.dims)
            stored[name] = Stored(
                node.shape,
                partial(load, node),
                node.dtype.kind in "iufb",
                dimensions=scales,
                attributes=node.attrs,
            )

    with h5py.File(path) as file:
        if "obs" in file and "var" in file:
            return read_anndata(file, options)
        if any(isinstance(node, h5py.Group) and "barcodes" in node for node in file.values()):
            return read_tenx_hdf5(file, options)
        file.visititems(add)
        return _from_arrays(stored, options)


def read_netcdf(path: Path, options: ReadOptions) -> Dataset:
    """A variable of a NetCDF file, unpacked, with NaN for its fill values."""
    import netCDF4

    def load(variable: Any) -> Any:
        if variable.dtype == "S1":
            variable.set_auto_chartostring(False)
            return netCDF4.chartostring(variable[:])
        attributes = vars(variable)
        if variable.dtype == np.uint8 and attributes.keys().isdisjoint(_FILLS):
            variable.set_auto_mask(False)  # or 255, a white pixel, would count as missing
        values = variable[:]
        if variable.ndim == 1 and _COUNTED_TIME.match(str(attributes.get("units"))):
            dates = netCDF4.num2date(values, variable.units, attributes.get("calendar", "standard"))
            return np.array([str(date).removesuffix(" 00:00:00") for date in np.asarray(dates)])
        if np.ma.is_masked(values):
            return values.astype(np.result_type(values.dtype, np.float32), copy=False).filled(
                np.nan
            )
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
        return _from_arrays(variables(file), options)


def _from_arrays(stored: Mapping[str, Stored], options: ReadOptions) -> Dataset:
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
        values, grid = _as_rows(np.moveaxis(array, first, 0))
    sample = dimensions.pop(first)
    sizes = np.delete(main.shape, first)
    dimensions = [d for d, size in zip(dimensions, sizes, strict=True) if size > 1]

    data = Dataset(values, in_time_order=time is not None)
    for other, array in stored.items():
        small = not array.sparse and math.prod(array.shape) <= 4 * max(values.shape)
        if other != name and (small or folded(other) in asked):
            check_size(array.shape or (1,))
            try:
                data.variables[other] = np.atleast_1d(np.squeeze(array.load()))
            except ValueError:  # such as pickled objects, which matter only if they are wanted
                if folded(other) in asked:
                    raise
    data.identifier = sample if sample in data.variables else None
    for key, value in data.variables.items():
        along_columns = key.lower() in _NAMES or list(stored[key].dimensions[:1]) == dimensions != [
            ""
        ]
        if along_columns and value.dtype.kind in "OSU" and value.shape == values.shape[1:]:
            data.names = data.names or distinct(as_text(value))
    data.layout = _layout(data, grid, dimensions, stored, name)
    return data


def _choose_matrix(stored: Mapping[str, Stored], options: ReadOptions, asked: set[str]) -> str:
    numeric = [name for name, array in stored.items() if array.numeric]
    if options.variable is None:
        helpers = {*asked, *_POINTS, *_MAP}
        helpers |= {folded(str(a.attributes.get("bounds", ""))) for a in stored.values()}
        numeric = [
            name for name in numeric if folded(name) not in helpers and len(stored[name].shape) > 1
        ]
        numeric = [
            name for name in numeric if sum(n > 1 for n in stored[name].shape) > 1
        ] or numeric
        timed = [n for n in numeric if any(d and _is_time(d, stored) for d in stored[n].dimensions)]
        numeric = ["X"] if "X" in numeric else timed or numeric
    return choose(numeric, options.variable, "array of measurements")


def _is_time(dimension: str, stored: Mapping[str, Stored]) -> bool:
    return dimension.lower() == "time" or (
        dimension in stored and " since " in stored[dimension].units
    )


def _as_rows(array: NDArray[Any], transpose: bool = False) -> tuple[NDArray[Any], tuple[int, ...]]:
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
    if (
        not grid
        and "shape" in numeric
        and numeric["shape"].ndim == 1
        and numeric["shape"].prod() == n_columns
    ):
        grid = tuple(map(int, numeric["shape"]))

    def axis(key: str) -> Any:
        return make_axis(
            key.rpartition("/")[2], numeric[key], stored[key].units or _SPECTRAL.get(key, "")
        )

    on_map = [key for key in numeric if key.lower() in _MAP]
    on_map = str(stored[name].attributes.get("coordinates", "")).split() or on_map
    points = tuple(axis(key) for key in on_map if key in numeric and numeric[key].size == n_columns)
    for key in numeric.keys() & _POINTS:
        if numeric[key].ndim == 2 and len(numeric[key]) == n_columns:
            points = tuple(map(make_axis, "xyz", numeric[key].T))
    axes = ()
    for keys in (dimensions, on_map, *([key] for key in _SPECTRAL)):
        sizes = tuple(numeric[key].size if key in numeric else 0 for key in keys)
        if not points and not axes and sizes == (grid or (n_columns,)):
            grid, axes = sizes, tuple(map(axis, keys))
    return Layout(grid, axes, points, name.rpartition("/")[2], stored[name].units)
