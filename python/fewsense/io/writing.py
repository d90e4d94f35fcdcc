"""Outputs that appear whole or not at all, and that a spreadsheet opens as data."""

from __future__ import annotations

import csv
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.files import open_file, suffix
from fewsense.io.layout import Layout
from fewsense.io.names import without_controls
from fewsense.io.netcdf_writing import write_netcdf

# `writerow` returns what `write` does, which here is the line.
_LINES = csv.writer(SimpleNamespace(write=str), lineterminator="\n")
_SPECIAL = re.compile(r'[-+=@,"]')
_CELLS_AT_ONCE = 200_000


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a path to write at, which takes the place of `path` only if all goes well."""
    try:
        # A pipe or a device cannot be replaced.
        if Path(path).parent == Path("/dev") or (Path(path).exists() and not Path(path).is_file()):
            yield Path(path)
            return
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(prefix=".fewsense-", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def csv_line(row: Iterable[Any]) -> str:
    """One line of CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line: str = _LINES.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in row])
    return line


@lru_cache(4096)
def _inert(cell: str) -> str:
    cell = without_controls(cell)
    risky = cell.lstrip(" ").startswith(cells.FORMULA_STARTS) and not cells.is_number(cell)
    return f"'{cell}" if risky else cell


def csv_lines(columns: Sequence[NDArray[Any]]) -> str:
    """Many lines of CSV, from vectors of text and matrices of numbers that lie side by side."""
    parts = [_text_cells(c.tolist()) if c.dtype.kind in "OU" else _number_cells(c) for c in columns]
    return "\n".join(map(",".join, zip(*parts, strict=True))) + "\n" * bool(parts[0])


def _text_cells(texts: list[Any]) -> list[str]:
    if (
        not _SPECIAL.search(joined := "".join(map(str, different := set(texts))))
        and joined.isprintable()
    ):
        return list(map(str, texts))
    written = {text: csv_line([text, ""])[:-2] for text in different}
    return [written[text] for text in texts]


def _number_cells(numbers: NDArray[Any]) -> list[str]:
    """Each row's numbers between commas, in the fewest digits that read back exactly."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    # From its buffer, since `pa.array` would import pandas.
    flat = np.ascontiguousarray(numbers, numbers.dtype if numbers.dtype.kind in "iu" else float)
    kind, buffers = pa.from_numpy_dtype(flat.dtype), [None, pa.py_buffer(flat)]
    column = pa.RecordBatch.from_arrays([pa.Array.from_buffers(kind, flat.size, buffers)], [""])
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(column, sink, arrow_csv.WriteOptions(include_header=False))
    # It is one column whatever the width, since PyArrow is slow with many.
    text = np.frombuffer(sink.getvalue(), np.uint8).copy()
    text[np.flatnonzero(text == ord("\n")).reshape(len(flat), -1)[:, :-1]] = ord(",")
    return text.tobytes().decode().splitlines()


def write_csv(
    path: str | os.PathLike[str] | None, header: Sequence[str], rows: Iterable[Iterable[Any]]
) -> None:
    """Writes a table to `path`, or to standard output if that is None."""
    _write_lines(path, map(csv_line, chain([header], rows)))


def write_columns(
    path: str | os.PathLike[str] | None, header: Sequence[str], columns: Sequence[NDArray[Any]]
) -> None:
    """As `write_csv`, for a large table in the form that `csv_lines` takes."""
    step = 1 + _CELLS_AT_ONCE // len(header)
    blocks = ([c[k : k + step] for c in columns] for k in range(0, len(columns[0]), step))
    _write_lines(path, chain([csv_line(header)], map(csv_lines, blocks)))


def _write_lines(path: str | os.PathLike[str] | None, lines: Iterable[str]) -> None:
    if path is None:
        sys.stdout.writelines(lines)
        return
    with atomic(path) as draft, open_file(draft, "utf-8", "w") as stream:
        stream.writelines(lines)


def write_npy(path: Path, values: Any) -> None:
    """Writes one array."""
    with atomic(path) as draft, draft.open("wb") as stream:
        # Given a real file, NumPy writes past it and misses a full disk at the last flush.
        writer: Any = SimpleNamespace(write=stream.write)
        np.save(writer, values)


def write_fields(
    path: str | os.PathLike[str],
    fields: NDArray[np.float64],
    layout: Layout,
    std: NDArray[np.float64] | None = None,
    row_names: Mapping[str, NDArray[Any]] | None = None,
) -> None:
    """Writes rows back on their grid: as NetCDF (.nc), or as a PNG or TIFF image each.

    Images go in the folder `path`; or, given "field.png", to field.png if there is one row and
    otherwise to field-0.png, field-1.png and so on. `row_names` holds one named vector at most.
    """
    if suffix(Path(path)) == ".nc":
        with atomic(path) as draft:
            write_netcdf(draft, fields, layout, std, row_names or {})
    else:
        _write_images(Path(path), fields, layout)


def _write_images(path: Path, fields: NDArray[np.float64], layout: Layout) -> None:
    from PIL import Image

    if len(layout.shape) != 2 and not layout.is_colour:
        raise ValueError(
            "the design has no image grid; write .csv, .npy or .nc, or design with --shape"
        )
    ending = suffix(path) or ".png"
    images: NDArray[Any] = layout.on_grid(fields)
    if ending == ".png" or layout.is_colour:
        low, high = np.nanmin(images), np.nanmax(images)
        if layout.axes or not 16 < high < 512 or low < -256:  # not the grey levels of 8-bit images
            images = (images - low) * (255 / ((high - low) or 1))
        images = np.nan_to_num(images).clip(0, 255).round().astype(np.uint8)
    else:
        images = images.astype(np.float32)
    folder, prefix = (path.parent, f"{path.stem}-") if path.suffix else (path, "")
    folder.mkdir(exist_ok=True)
    digits = len(str(len(images) - 1))
    files = [folder / f"{prefix}{index:0{digits}}{ending}" for index in range(len(images))]
    with ExitStack() as drafts:  # all appear together
        for file, image in zip(
            [path] if path.suffix and len(files) == 1 else files, images, strict=True
        ):
            Image.fromarray(image).save(drafts.enter_context(atomic(file)))
