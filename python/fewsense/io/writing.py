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

# `writerow` returns what `write` does, which here is the line.
_LINES = csv.writer(SimpleNamespace(write=str), lineterminator="\n")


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


def write_csv(
    path: str | os.PathLike[str] | None, header: Sequence[str], rows: Iterable[Iterable[Any]]
) -> None:
    """Writes a table to `path`, or to standard output if that is None."""
    lines = map(csv_line, chain([header], rows))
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
            _write_netcdf(draft, fields, layout, std, row_names or {})
    else:
        _write_images(Path(path), fields, layout)


def _write_netcdf(
    path: Path,
    fields: NDArray[np.float64],
    layout: Layout,
    std: NDArray[np.float64] | None,
    row_names: Mapping[str, NDArray[Any]],
) -> None:
    import netCDF4

    shape = layout.shape or fields.shape[1:]
    counted = ["row", "column", "colour"] if layout.is_colour else ["layer", "row", "column"]
    counted = [f"axis_{index}" for index in range(len(shape))] + counted
    grid = [axis.name for axis in layout.axes] or counted[-len(shape) :]
    with netCDF4.Dataset(path, "w") as file:

        def add(name: str, dimensions: Sequence[str], values: Any, units: str) -> Any:
            variable = file.createVariable(name, "f8", tuple(dimensions))
            variable[:] = np.reshape(values, variable.shape)
            variable.setncatts({"units": units} if units else {})
            return variable

        title, labels = next(iter(row_names.items()), ("", None))
        sample = "time" if title == "time" else "sample"
        for name, size in zip([sample, *grid], [len(fields), *shape], strict=True):
            file.createDimension(name, size)
        if labels is not None and (days := _days(labels)) is not None:
            add(sample, [sample], days, "days since 1970-01-01").calendar = "proleptic_gregorian"
        elif labels is not None:
            file.createVariable(sample, str, (sample,))[:] = labels.astype(str).astype(object)
        for axis in layout.axes:
            add(axis.name, [axis.name], axis.values, axis.units)
        for axis in layout.points:
            add(axis.name, grid, axis.values, axis.units)
        name = layout.variable or "field"
        for ending, values in (("", fields), ("_std", std)):
            if values is not None:
                variable = add(name + ending, [sample, *grid], values, layout.units)
                variable.missing_value = np.nan
                if layout.points:
                    variable.coordinates = " ".join(axis.name for axis in layout.points)


def _days(labels: NDArray[Any]) -> NDArray[np.float64] | None:
    """Days since 1970, if the labels are dates of the ordinary calendar."""
    if not all(re.match(r"\d{4}-\d\d", str(label)) for label in labels):
        return None
    try:
        return labels.astype("datetime64[s]").astype(np.float64) / 86400
    except ValueError:  # climate models have a 30 February
        return None


def _write_images(path: Path, fields: NDArray[np.float64], layout: Layout) -> None:
    from PIL import Image

    if len(layout.shape) != 2 and not layout.is_colour:
        raise ValueError(
            "the design has no image grid; write .csv, .npy or .nc, or design with --shape"
        )
    ending = suffix(path) or ".png"
    images: NDArray[Any] = fields.reshape(-1, *layout.shape)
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
