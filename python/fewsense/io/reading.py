"""From the paths that a user gives to one data set."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from fewsense.io import arrays, counts, folders
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import blamed_on, check_size, check_unpacked, lines_of, open_file, suffix
from fewsense.io.layout import Layout
from fewsense.io.names import as_text, distinct, listed
from fewsense.io.netcdf import read_netcdf
from fewsense.io.tables import TABLES, read_table
from fewsense.io.variables import look_up, read_points

Reader = Callable[[Path, ReadOptions], Dataset]
_READERS: dict[str, Reader] = {
    **dict.fromkeys(TABLES, read_table),
    **dict.fromkeys((".h5", ".hdf5", ".he5", ".h5ad"), arrays.read_hdf5),
    **dict.fromkeys((".nc", ".nc4", ".cdf"), read_netcdf),
    **dict.fromkeys((".ldac", ".lda-c"), counts.read_ldac),
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".mat": arrays.read_matlab,
    ".mtx": counts.read_matrix_market,
}
_FRAGILE = (arrays.read_hdf5, read_netcdf, arrays.read_matlab, counts.read_matrix_market)
_UNREAD = (".xls", ".ods", ".json", ".pkl", ".pickle", ".parquet", ".rds", ".rdata", ".zip", ".pdf")


def read(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    options: ReadOptions | None = None,
) -> Dataset:
    """Reads a file or folder of any known format. The rows of several follow one another.

    Raises ValueError, naming the file and the cause, if it cannot be read without guessing.
    """
    options = options or ReadOptions()
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    parts = []
    for path in files:
        with blamed_on(path):
            data = _read_folder(path, options) if path.is_dir() else _read_file(path, options)
            parts.append(_completed(data, options))
    return parts[0] if len(parts) == 1 else _stacked(parts, files)


def _read_file(path: Path, options: ReadOptions) -> Dataset:
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError("it is empty")
    if suffix(path) in _UNREAD:
        raise ValueError(
            f"{suffix(path)} files cannot be read; the formats are {listed(_READERS, 20)}"
        )
    if suffix(path) in folders.IMAGE_SUFFIXES:
        return folders.read_images(path.parent, [path])
    reader = _READERS.get(suffix(path)) or _text_reader(path, options)
    if options.isolated and reader in _FRAGILE:
        from fewsense.io.isolation import read_isolated

        data = read_isolated(path, partial(reader, path, options))
    else:
        data = reader(path, options)
    if not isinstance(data.values, np.ndarray):  # a sparse matrix's empty rows take memory too
        check_unpacked(path, 8 * data.values.shape[0])
    if reader is read_table and options.transpose:
        rows = {"sample": np.array(data.names)} if data.names else {}
        names = distinct(data.variables[data.identifier]) if data.identifier else None
        return Dataset(data.values.T, names, variables=rows, identifier=next(iter(rows), None))
    if data.names is None and not isinstance(data.values, np.ndarray) and not options.names:
        file, words = counts.find_vocabulary(path, options) or (path, [])
        if len(words) == data.values.shape[1]:
            data.names = distinct(words)
            data.remarks.append(f"the columns' names are from {file.name}")
    return data


def _text_reader(path: Path, options: ReadOptions) -> Reader:
    """Word counts have no ending of their own, so their first lines tell them from a table."""
    if not path.is_file():  # a pipe can be read only once
        return read_table
    with open_file(path, options.encoding) as stream:
        head = [" ".join(line.split()) for line in islice(filter(str.strip, lines_of(stream)), 4)]
    if re.fullmatch(r"(\d+\n){3}\d+ \d+ \d+", "\n".join(head)):
        return counts.read_uci
    if any(":" in line for line in head) and all(re.fullmatch(r"\d+( \d+:\d+)*", x) for x in head):
        return counts.read_ldac
    return read_table


def _read_folder(folder: Path, options: ReadOptions) -> Dataset:
    files = folders.files_in(folder)
    images = [file for file in files if suffix(file) in folders.IMAGE_SUFFIXES]
    whole = [file for file in files if suffix(file) in _READERS or file.name.startswith("docword.")]
    matrices = [file for file in whole if suffix(file) == ".mtx"]
    whole = [file for file in whole if not matrices or suffix(file) != ".tsv"]
    if whole and len(images) <= len(whole):
        if len(whole) > 1:
            raise ValueError(
                f"name the files to read: {listed(f.relative_to(folder) for f in whole)}"
            )
        with blamed_on(whole[0]):
            return _read_file(whole[0], options)
    samples = images or [file for file in files if suffix(file) not in _UNREAD]
    if not samples:
        raise ValueError("it holds no images, text documents or data files")
    in_classes = [file for file in samples if file.parent != folder]
    samples = in_classes if 2 * len(in_classes) > len(samples) else samples
    data = (
        folders.read_images(folder, samples)
        if images
        else folders.read_documents(folder, samples, options)
    )
    if unread := sorted(set(files).difference(samples)):
        data.remarks.append(f"not read: {listed(file.relative_to(folder) for file in unread)}")
    return data


def _completed(data: Dataset, options: ReadOptions) -> Dataset:
    """Checks the matrix, and adds the names and places that the options give."""
    if 0 in data.values.shape:
        raise ValueError(f"it has {data.values.shape[0]} rows and {data.values.shape[1]} columns")
    if not isinstance(data.values, np.ndarray):
        import scipy.sparse

        if hasattr(data.values, "check_format"):  # converting would follow a damaged index
            data.values.check_format(full_check=True)
        data.values = scipy.sparse.csr_array(data.values)
        data.values.sum_duplicates()
    if data.values.dtype.kind == "c":
        raise ValueError("it holds complex numbers")
    n_columns = data.values.shape[1]
    if options.names:
        data.names = distinct(as_text(look_up(data, options.names, options, per="column")))
    if options.shape:
        data.layout = replace(data.layout, shape=options.shape, axes=())
    if options.coordinates:
        data.layout = replace(data.layout, points=read_points(data, options.coordinates, options))
    data.layout.checked(n_columns)
    return data


def _stacked(parts: list[Dataset], files: list[Path]) -> Dataset:
    first = parts[0]
    names = first.names
    if first.open_vocabulary:
        names = sorted({word for part in parts for word in part.names or ()})
    for index, (part, file) in enumerate(zip(parts, files, strict=True)):
        with blamed_on(file):
            found, expected = part.values.shape[1], first.values.shape[1]
            if found != expected and not first.open_vocabulary:
                raise ValueError(f"it has {found} columns, but {files[0]} has {expected}")
            check_same_places(part.layout, first.layout, str(files[0]))
            parts[index] = part.select(names) if names else part
    sizes = [part.values.shape[0] for part in parts]
    blocks = [part.values for part in parts]
    check_size((sum(sizes), blocks[0].shape[1]), sum(block.size for block in blocks))
    if all(isinstance(block, np.ndarray) for block in blocks):
        values = np.vstack(blocks)
    else:
        import scipy.sparse

        values = scipy.sparse.vstack(list(map(scipy.sparse.csr_array, blocks)), format="csr")
    variables = {"file": np.repeat([file.name.partition(".")[0] for file in files], sizes)}
    for name, value in first.variables.items():
        pieces = [part.variables.get(name, np.empty(0)) for part in parts]
        variables[name] = np.concatenate(pieces) if list(map(len, pieces)) == sizes else value
    if first.labels is None and first.identifier == "file" and all(map(Path.is_dir, files)):
        variables["folder"] = np.repeat([file.resolve().name for file in files], sizes)
        first.labels = "folder"
    remarks = list(dict.fromkeys(remark for part in parts for remark in part.remarks))
    identifier = (
        first.identifier if len(variables.get(first.identifier or "", ())) == sum(sizes) else None
    )
    return replace(
        first,
        values=values,
        names=names,
        variables=variables,
        identifier=identifier,
        remarks=remarks,
    )


def check_same_places(found: Layout, expected: Layout, owner: str) -> None:
    """Refuses columns that lie on another grid, since matching them by position would be wrong."""
    if found.shape and expected.shape and found.shape != expected.shape:
        raise ValueError(f"its grid is {found.shape}, but that of {owner} is {expected.shape}")
    for axis, other in zip(found.axes, expected.axes, strict=False):
        if not np.allclose(axis.values, other.values, rtol=1e-5):
            raise ValueError(
                f"its {axis.name} runs from {axis.values[0]:g} to {axis.values[-1]:g}, but that of "
                f"{owner} from {other.values[0]:g} to {other.values[-1]:g}"
            )
