"""Files of named arrays: NumPy, MATLAB and HDF5."""

from __future__ import annotations

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.counts import hdf5_sparse, read_anndata, read_tenx_hdf5
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import check_size, check_unpacked, load_hdf5, open_file
from fewsense.io.layout import Layout
from fewsense.io.names import as_text
from fewsense.io.stored import Stored, as_rows, from_arrays

_MOST_ENTRIES = 32


def read_npy(path: Path, options: ReadOptions) -> Dataset:
    """One array."""
    values, grid = as_rows(load_npy(path), options.transpose)
    return Dataset(values, layout=Layout(grid))


def load_npy(path: Path) -> NDArray[Any]:
    """The array in a file, memory-mapped unless it is gzipped."""
    with open_file(path) as stream:
        shape, dtype = _npy_header(stream)
        if dtype.hasobject or path.suffix.lower() == ".gz":
            stream.seek(0)
            return _read_array(path, stream)
    check_size(shape or (1,), 0)
    mapped: NDArray[Any] = np.lib.format.open_memmap(path, "r")
    return mapped


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(stream)
    return shape, dtype


def _read_array(path: Path, stream: IO[bytes]) -> NDArray[Any]:
    shape, dtype = _npy_header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are unsafe to load; save plain arrays")
    check_size(shape or (1,))
    check_unpacked(path, math.prod(shape) * dtype.itemsize)
    stream.seek(0)
    return np.lib.format.read_array(stream)


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    """Named arrays, or one sparse matrix as SciPy saves it."""

    def load(member: str) -> NDArray[Any]:
        with archive.open(member) as stream:
            return _read_array(path, stream)

    with zipfile.ZipFile(path) as archive:
        stored = {}
        for member in filter(lambda name: name.endswith(".npy"), archive.namelist()):
            with archive.open(member) as stream:
                shape, dtype = _npy_header(stream)
            stored[member[:-4]] = Stored(shape, partial(load, member), dtype.kind in "iufb")
        if stored.keys() >= {"format", "shape", "data"}:
            stored = {"X": _scipy_sparse(path, stored)}
        return from_arrays(stored, options)


def _scipy_sparse(path: Path, parts: dict[str, Stored]) -> Stored:
    import scipy.sparse

    shape = tuple(parts["shape"].load().tolist())
    largest = max(math.prod(part.shape) for part in parts.values())
    check_size(shape, largest)
    check_unpacked(path, 8 * largest)
    return Stored(shape, partial(scipy.sparse.load_npz, path), sparse=True)


def read_matlab(path: Path, options: ReadOptions) -> Dataset:
    """A .mat file of any version. From 7.3 they are HDF5."""
    import scipy.io

    with path.open("rb") as stream:
        is_hdf5 = stream.read(520)[512:] == b"\x89HDF\r\n\x1a\n"
    if is_hdf5:
        import h5py

        with h5py.File(path) as file:
            nodes = ((name, node) for name, node in file.items() if not name.startswith("#"))
            return from_arrays(_matlab_nodes(nodes), options)
    for _, shape, kind in scipy.io.whosmat(path):
        check_size(shape, 0 if kind == "sparse" else None)
        check_unpacked(path, 8 * (max(shape) if kind == "sparse" else math.prod(shape)))
    return from_arrays(_matlab_members(scipy.io.loadmat(path, simplify_cells=True)), options)


def _matlab_members(struct: dict[str, Any], prefix: str = "") -> dict[str, Stored]:
    stored: dict[str, Stored] = {}
    for name, value in struct.items():
        if isinstance(value, dict):
            stored |= _matlab_members(value, f"{prefix}{name}.")
        elif _is_mixed_cell(value):
            entries = {str(k): entry for k, entry in enumerate(getattr(value, "flat", value))}
            stored |= _matlab_members(entries, f"{prefix}{name}.")
        elif not isinstance(value, list) and not name.startswith("__"):
            is_sparse = hasattr(value, "tocsr")
            array = value if is_sparse else np.asarray(value)
            load = partial(lambda loaded: loaded, array)
            stored[prefix + name] = Stored(array.shape, load, array.dtype.kind in "iufb", is_sparse)
    return stored


def _is_mixed_cell(value: Any) -> bool:
    """Whether a small cell array holds arrays, and so is not a list of names or labels."""
    if not isinstance(value, np.ndarray) or value.dtype != object or value.size > _MOST_ENTRIES:
        return False
    return any(np.size(entry) > 1 for entry in value.flat)


def _matlab_nodes(nodes: Any, prefix: str = "") -> dict[str, Stored]:
    """MATLAB stores dimensions in reverse, text as UTF-16 codes and cells as references."""

    def text(node: Any) -> list[str]:
        if node.attrs["MATLAB_class"] == b"cell":
            return ["".join(text(node.file[reference])) for reference in load_hdf5(node).ravel()]
        if node.attrs["MATLAB_class"] != b"char":
            return as_text(load_hdf5(node)).tolist()  # type: ignore[no-any-return]
        return [
            "".join(map(chr, row)).strip(" \0") for row in np.atleast_2d(load_hdf5(node).T).tolist()
        ]

    stored = {}
    for name, node in nodes:
        kind = as_text(node.attrs.get("MATLAB_class", ""))[0]
        if "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            load = partial(hdf5_sparse, "csc", shape, node["data"], node["ir"], node["jc"])
            stored[prefix + name] = Stored(shape, load, sparse=True)
        elif kind == "struct" and hasattr(node, "items"):
            stored |= _matlab_nodes(node.items(), f"{prefix}{name}.")
        elif kind == "cell" and (entries := _mixed_entries(node)):
            stored |= _matlab_nodes(entries, f"{prefix}{name}.")
        elif kind in ("char", "cell"):
            stored[prefix + name] = Stored(
                node.shape[::-1], partial(lambda n: np.array(text(n)), node), numeric=False
            )
        elif hasattr(node, "shape") and node.dtype.kind in "iuf":
            stored[prefix + name] = Stored(
                node.shape[::-1], partial(lambda n: load_hdf5(n).T, node)
            )
    return stored


def _mixed_entries(cell: Any) -> list[tuple[str, Any]]:
    """As `_is_mixed_cell`, for MATLAB 7.3."""
    if cell.size > _MOST_ENTRIES or "MATLAB_empty" in cell.attrs:
        return []
    entries = [cell.file[reference] for reference in load_hdf5(cell).T.flat]
    arrays = (
        e
        for e in entries
        if e.attrs.get("MATLAB_class") != b"char" and "MATLAB_empty" not in e.attrs
    )
    is_mixed = any(getattr(entry, "size", 2) > 1 for entry in arrays)
    return [(str(k), entry) for k, entry in enumerate(entries)] if is_mixed else []


def read_hdf5(path: Path, options: ReadOptions) -> Dataset:
    """Any HDF5 file, including those of AnnData and 10x."""
    import h5py

    def load(node: Any) -> Any:
        values = load_hdf5(node)
        if node.dtype.kind not in "iuf":
            return values
        for key in node.attrs.keys() & {"_FillValue", "missing_value"}:
            is_fill = np.isin(values, np.asarray(node.attrs[key], node.dtype))
            values = np.where(is_fill, np.nan, values)
        if "scale_factor" in node.attrs or "add_offset" in node.attrs:
            scale = np.asarray(node.attrs.get("scale_factor", 1), float)
            values = values * scale + node.attrs.get("add_offset", 0)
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
        return from_arrays(stored, options)
