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

from fewsense.io import arrays, counts, folders, typed_tables
from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.delimited import TABLES
from fewsense.io.files import blamed_on, check_size, check_unpacked, open_file, suffix, text_blocks
from fewsense.io.matching import check_variable, matched
from fewsense.io.meshes import MESHES, in_counting_order, read_mesh
from fewsense.io.missing import MissingCodes
from fewsense.io.names import as_text, distinct, folded, listed
from fewsense.io.netcdf import NETCDF, read_netcdf
from fewsense.io.several import side_by_side
from fewsense.io.stored import place_columns
from fewsense.io.tables import read_table
from fewsense.io.variables import look_up, read_points

Reader = Callable[[Path, ReadOptions], Dataset]
_READERS: dict[str, Reader] = {
    **dict.fromkeys(TABLES, read_table),
    **dict.fromkeys((".h5", ".hdf5", ".he5", ".h5ad"), arrays.read_hdf5),
    **dict.fromkeys(NETCDF, read_netcdf),
    **dict.fromkeys(MESHES, read_mesh),
    **dict.fromkeys((".parquet", ".pq", ".feather", ".arrow"), typed_tables.read_arrow),
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), counts.read_libsvm),
    **dict.fromkeys((".ldac", ".lda-c"), counts.read_ldac),
    ".arff": typed_tables.read_arff,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".mat": arrays.read_matlab,
    ".mtx": counts.read_matrix_market,
}
_OF_VARIABLES = (arrays.read_hdf5, read_netcdf, arrays.read_matlab, arrays.read_npz, read_mesh)
_FRAGILE = (arrays.read_hdf5, read_netcdf, arrays.read_matlab, counts.read_matrix_market, read_mesh)
_TABULAR = (read_table, typed_tables.read_arrow, typed_tables.read_arff)
#: Formats that we do not read, by what they are and what to save them as.
_OTHER_FORMATS = {
    ("an SPSS", "CSV"): ".sav .zsav .por",
    ("a Stata", "CSV"): ".dta",
    ("a SAS", "CSV"): ".sas7bdat .xpt",
    ("an R data", "CSV, or .h5ad for cells"): ".rds .rda .rdata",
    ("an old Excel", ".xlsx"): ".xls .xlsb",
    ("an OpenDocument", ".xlsx"): ".ods",
    ("a JSON", "CSV"): ".json .jsonl",
    ("a pickle", ".npz or CSV"): ".pkl .pickle .joblib .pt",
    ("a LabVIEW TDMS", "CSV"): ".tdms",
    ("a structured or polygonal VTK", ".vtu"): ".vtp .vts .vti .vtr",
    ("a GRIB", "NetCDF"): ".grib .grb .grib2 .grb2",
    ("a FITS", "TIFF or .npy"): ".fits .fit",
    ("a Loom", ".h5ad"): ".loom",
    ("an archive", "the files inside it"): ".zip .tar .tgz .7z .rar .bz2 .xz .zst",
    ("a PDF or Word", "text"): ".pdf .doc .docx",
}
_UNREAD = {end: kind for kind, endings in _OTHER_FORMATS.items() for end in endings.split()}


def read(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    options: ReadOptions | None = None,
) -> Dataset:
    """Reads a file or folder of any known format. The rows of several follow one another.

    Raises ValueError, naming the file and the cause, if it cannot be read without guessing.
    """
    options = options or ReadOptions()
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    if meshes := [path for path in files if suffix(path) in MESHES]:
        # A shell lists step10 before step2.
        files = sorted(files, key=in_counting_order) if meshes == sorted(files) else files
    names = (options.variable or options.preferred or "").split(",")
    if len(names) > 1 and all(_READERS.get(suffix(path)) in _OF_VARIABLES for path in files):
        return _read_together(files, [name.strip() for name in names], options)
    parts = []
    for path in files:
        with blamed_on(path):
            own = replace(
                options, order=options.order or ("columns" if suffix(path) == ".mat" else None)
            )
            data = _read_folder(path, own) if path.is_dir() else _read_file(path, own)
            parts.append(_completed(data, own))
    data = parts[0] if len(parts) == 1 else _stacked(parts, files)
    kept = set(map(folded, options.keep))
    wanted = [c for c in data.categories if folded(c) in kept or not data.values.shape[1]]
    data = data.with_categories(wanted)
    data.remarks += data.aside_remarks()
    return data


def _read_together(files: list[Path], names: list[str], options: ReadOptions) -> Dataset:
    """Each variable from all the files, or else from a file of its own."""
    each = [replace(options, variable=name) for name in names]
    try:
        parts = [read(files, own) for own in each]
    except ValueError:
        if len(files) != len(names):
            raise
        parts = [read(file, own) for file, own in zip(files, each, strict=True)]
    with blamed_on(listed(files, 3)):
        return side_by_side(parts)


def is_table(path: Path, options: ReadOptions) -> bool:
    """Whether `path` is a table in text or a workbook."""
    is_other = path.is_dir() or suffix(path) in (*_UNREAD, *folders.IMAGE_SUFFIXES)
    return (
        not is_other and (_READERS.get(suffix(path)) or _text_reader(path, options)) is read_table
    )


def _read_file(path: Path, options: ReadOptions) -> Dataset:
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError("it is empty")
    if suffix(path) in _UNREAD:
        raise ValueError(
            "it is {} file, which cannot be read; save it as {}".format(*_UNREAD[suffix(path)])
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
    if reader in _TABULAR and options.transpose:
        rows = {"sample": np.array(data.names)} if data.names else {}
        names = distinct(data.variables[data.identifier]) if data.identifier else None
        left = [name for name in data.aside if name != data.identifier]
        remarks = data.remarks + [f"not used as samples: {listed(left)}"] * bool(left)
        return Dataset(
            data.values.T, names, variables=rows, identifier=next(iter(rows), None), remarks=remarks
        )
    if options.missing and reader not in _TABULAR and isinstance(data.values, np.ndarray):
        data.values = data.values.astype(np.result_type(data.values.dtype, np.float32))
        MissingCodes(options.missing).blank(data.values, data.names)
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
    with open_file(path) as stream:
        lines = next(text_blocks(stream, options.encoding), "").split("\n", 100)[:100]
    head = [" ".join(line.split()) for line in islice(filter(str.strip, lines), 4)]
    if re.fullmatch(r"(\d+\n){3}\d+ \d+ \d+", "\n".join(head)):
        return counts.read_uci
    if any(":" in x for x in head) and all(
        re.fullmatch(r"[-+.\de]+( \d+:[-+.\deE]+)*", x) for x in head
    ):
        is_counted = all(line.split()[0] == str(line.count(":")) for line in head)
        return counts.read_ldac if is_counted else counts.read_libsvm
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
    if 0 in data.values.shape and not data.categories:
        raise ValueError(f"it has {data.values.shape[0]} rows and {data.values.shape[1]} columns")
    if not isinstance(data.values, np.ndarray):
        data.values = counts.checked_sparse(data.values)
    if data.values.dtype.kind == "c":
        raise ValueError("it holds complex numbers")
    n_columns = data.values.shape[1]
    if options.names:
        data.names = distinct(as_text(look_up(data, options.names, options, per="column")))
    if options.shape:
        was_flat = len(data.layout.shape) < 2 or data.layout.column_major
        by_columns = was_flat and options.order == "columns"
        if by_columns:
            data.remarks.append(
                "the grid is filled column by column; --order rows fills it by rows"
            )
        data.layout = replace(
            data.layout,
            shape=options.shape,
            axes=(),
            column_major=by_columns,
            has_bands=False,
            netcdf={},
        )
    if options.coordinates:
        place_columns(data, read_points(data, options.coordinates, options))
    data.layout.checked(n_columns)
    return data


def _stacked(parts: list[Dataset], files: list[Path]) -> Dataset:
    first = parts[0]
    names = first.names
    if first.open_vocabulary:
        names = sorted({word for part in parts for word in part.names or ()})
    elif (
        names
    ):  # a column that one file sets aside, as empty or a counter, may be in use in another
        found = (name for part in parts for name in part.names or () if name in first.variables)
        names = list(dict.fromkeys([*names, *found]))
    for index, (part, file) in enumerate(zip(parts, files, strict=True)):
        with blamed_on(file):
            if suffix(file) in NETCDF and suffix(files[0]) in NETCDF:
                check_variable(part.layout, first.layout, str(files[0]))
            width = len(names) if names else first.values.shape[1]
            parts[index] = matched(
                part, names, parts[0].layout if index else part.layout, width, str(files[0])
            )
            if (extra := len(part.names or ()) - width) > 0:
                raise ValueError(f"it has {width + extra} columns, but {files[0]} has {width}")
    first = parts[0]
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
    whole = {name for name, value in variables.items() if len(value) == sum(sizes)}
    return replace(
        first,
        values=values,
        names=names,
        variables=variables,
        identifier=identifier,
        remarks=remarks,
        time_variables=first.time_variables if whole.issuperset(first.time_variables) else (),
        aside={
            n: why
            for part in parts
            for n, why in part.aside.items()
            if n in whole and n not in (names or ())
        },
        missing=tuple(dict.fromkeys(code for part in parts for code in part.missing)),
    )
