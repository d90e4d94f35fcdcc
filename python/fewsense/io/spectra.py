"""Spectra as instruments export them, brought onto one axis."""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense.io import cells
from fewsense.io.dataset import ReadOptions
from fewsense.io.files import blamed_on, blocks_of, check_size, open_file, suffix
from fewsense.io.folders import IMAGE_SUFFIXES, files_in
from fewsense.io.layout import Layout, make_axis
from fewsense.io.names import as_text, listed
from fewsense.io.reading import read
from fewsense.io.spectrum_tables import UNITS, Traces, traces_in, unit_named
from fewsense.io.variables import look_up
from fewsense.io.workbooks import WORKBOOKS, sheet_text

_ARRAYS = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".nc")
_BINARY = (".spc", ".wdf", ".spa", ".spe", ".l6s", ".ngs", ".sif", ".0", ".xls")
_NOT_SPECTRA = (*IMAGE_SUFFIXES, ".md", ".pdf", ".html", ".json", ".docx", ".py")
_STARTS_WITH_NUMBER = re.compile(r"[\s\"]*[-+]?\.?\d")
_WITH_DECIMAL_COMMAS = re.compile(r"[-+\d,eE\s]+")
_SAMPLED_LINES = 20
_NOTES = re.compile(r"readme|licen[cs]e|source|notes?", re.IGNORECASE)


@dataclass
class Spectra:
    """Spectra on one axis.

    Attributes
    ----------
    values : array
        Spectra x bins.
    names : list of str
        Each spectrum's substance. Replicates share a name.
    axis : array
        Each bin's centre.
    unit : str
        "1/cm", "nm" or "pixel"; empty if no file says.
    remarks : list of str
        What the reader left out, to be shown to the user.
    """

    values: NDArray[np.float64]
    names: list[str]
    axis: NDArray[np.float64]
    unit: str = ""
    remarks: Sequence[str] = ()


def read_spectra(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    crop: tuple[float | None, float | None] | None = None,
    bins: int | None = None,
    axis: Any = None,
    labels: str | None = None,
    options: ReadOptions | None = None,
) -> Spectra:
    """Reads files of one spectrum each, tables of several, or folders of them.

    A lone spectrum takes its file's name, or that of its subfolder, which holds replicates. The
    spectra are cut to the range that they share and to `crop`, and their counts are moved into
    `bins` equal bins, or into those of `axis`, which is a design or bins' centres. `labels`
    names the column or variable of a table that holds the substances, if that is not plain.
    """
    options = options or ReadOptions()
    found = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for file, substance in _spectrum_files(Path(path)):
            with blamed_on(file):
                traces = _read_traces(file, labels, options)
            if substance or (len(traces.values) == 1 and not traces.names):
                stem = Path(file.name.removesuffix(".gz")).stem
                traces.names = [cells.text(substance or stem)] * len(traces.values)
            traces.names = traces.names or [f"{file.stem} {k}" for k in range(len(traces.values))]
            found.append((str(file), traces))
    units = {source: traces.unit for source, traces in found}
    if isinstance(axis, _core.Design):
        stored = Layout.from_notes(axis.notes, axis.measurements.n_columns).axes
        units["the design"] = stored[0].units if stored else "pixel"
        axis = axis_of(axis)
    unit = _common_unit(units)
    if axis is None:
        axes = [traces.axis.tolist() for _, traces in found]
        axis = _core.common_axis(axes, [file for file, _ in found], *(crop or (None, None)), bins)
    axis = np.asarray(axis, float)
    check_size((sum(len(traces.values) for _, traces in found), len(axis)))
    blocks = []
    for source, traces in found:
        with blamed_on(source):
            if np.array_equal(traces.axis, axis):
                blocks.append(traces.values)
                continue
            _check_covers(traces.axis, axis)
            blocks.append(_core.resample(traces.values, traces.axis.tolist(), axis.tolist()))
    names = [name for _, traces in found for name in traces.names]
    remarks = [
        f"{file}: not read as part of a spectrum: {listed(t.unread)}"
        for file, t in found
        if t.unread
    ]
    return Spectra(np.vstack(blocks), names, axis, unit, remarks)


def spectrum_layout(axis: Any, unit: str) -> Layout:
    """The layout in which a design keeps its axis."""
    centres = np.ravel(axis)
    return Layout((len(centres),), (make_axis(UNITS.get(unit, "position"), centres, unit),))


def axis_of(design: _core.Design) -> NDArray[np.float64]:
    """The centres of a design's bins, or their numbers if it has no axis."""
    n_bins = design.measurements.n_columns
    axes = Layout.from_notes(design.notes, n_bins).axes
    return np.array(axes[0].values if len(axes) == 1 else range(n_bins), float)


def _spectrum_files(path: Path) -> list[tuple[Path, str]]:
    """Each file to read, with the name of its subfolder if it lies in one."""
    if not path.is_dir():
        return [(path, "")]
    files = [
        file
        for file in files_in(path)
        if suffix(file) not in _NOT_SPECTRA and not _NOTES.fullmatch(file.stem)
    ]
    if not files:
        raise ValueError(f"{path}: it holds no spectrum files")
    return [
        (file, "" if file.parent == path else file.relative_to(path).parts[0]) for file in files
    ]


def _read_traces(path: Path, labels: str | None, options: ReadOptions) -> Traces:
    if suffix(path) in _BINARY:
        raise ValueError("this format cannot be read; export the spectrum as text or JCAMP-DX")
    if suffix(path) in _ARRAYS:
        return _array_traces(path, labels, options)
    if suffix(path) in WORKBOOKS:
        lines = io.StringIO(sheet_text(path, options.variable)).readlines()
        return traces_in(lines, "\t", labels, options)
    # Instruments write units such as °C in their own code page, in header lines that we skip.
    with io.TextIOWrapper(open_file(path), options.encoding, errors="replace") as stream:
        text = "".join(blocks_of(stream))
    lines = io.StringIO(text).readlines()
    if "##" in text and re.search(r"##(?i:XYDATA|XYPOINTS)\s*=", text):
        return _jcamp_traces(lines)
    traces = traces_in(lines, _separator(lines), labels, options)
    if any("\N{REPLACEMENT CHARACTER}" in name for name in traces.names):
        raise UnicodeError
    return traces


def _separator(lines: list[str]) -> str:
    """The last lines of numbers decide, since a header may be written in another way."""
    numeric = list(islice(filter(_STARTS_WITH_NUMBER.match, reversed(lines)), _SAMPLED_LINES))
    last = numeric if len(numeric) > 1 else filter(str.strip, reversed(lines))
    separator = cells.find_separator("\n".join(islice(last, _SAMPLED_LINES)))
    if separator == "," and all(map(_WITH_DECIMAL_COMMAS.fullmatch, numeric)):
        return " " if any(re.search(r"\d +[-+\d]", line) for line in numeric) else ","
    return separator


def _jcamp_traces(lines: list[str]) -> Traces:
    import jcamp

    # The library reports failed checks by printing them.
    with contextlib.redirect_stdout(io.StringIO()) as complaints:
        try:
            block = jcamp.read([line for line in lines if not line.startswith("$$")])
        except Exception as error:  # it raises every kind, Exception itself included
            raise ValueError(f"its JCAMP-DX data is damaged or incomplete ({error})") from error
    if block.get("children"):
        raise ValueError("it holds several JCAMP-DX blocks; save each spectrum as its own file")
    faults = [line for line in complaints.getvalue().splitlines() if "X-Check" not in line]
    if faults or len(block["x"]) != block.get("npoints", len(block["x"])):
        raise ValueError(f"its JCAMP-DX data is damaged or cut short. {listed(faults, 1)}".strip())
    return Traces(block["x"], block["y"][None], [], unit_named(str(block.get("xunits", ""))))


def _array_traces(path: Path, labels: str | None, options: ReadOptions) -> Traces:
    data = read(path, replace(options, reserved=(labels,) if labels else ()))
    values = np.array(data.values, float)
    axes = {axis.name: np.array(axis.values) for axis in data.layout.axes}
    axes |= {name: axis for name, axis in data.variables.items() if axis.size == values.shape[1]}
    title = next((name for name in axes if unit_named(name) or name == "axis"), "")
    worded = [
        name
        for name, words in data.variables.items()
        if words.dtype.kind in "USO" and words.size == len(values)
    ]
    if not labels and len(worded) > 1:
        raise ValueError(f"choose the substances' names with --labels: {listed(worded)}")
    labels = labels or next(iter(worded), None)
    names = as_text(look_up(data, labels, options)).tolist() if labels else []
    if not title:
        return Traces(np.arange(values.shape[1], dtype=float), values, names, "pixel")
    return Traces(axes[title].astype(float).ravel(), values, names, unit_named(title))


def _common_unit(units: dict[str, str]) -> str:
    """A file that names no unit is taken to agree with the others, unless it counts pixels."""
    file_with = {unit: file for file, unit in reversed(units.items())}
    if "pixel" not in file_with:
        file_with.pop("", None)
    if len(file_with) > 1:
        kinds = (
            f"{file} is by {UNITS.get(unit, 'calibrated position')}"
            for unit, file in file_with.items()
        )
        raise ValueError(f"the spectra have different kinds of axis: {listed(kinds)}")
    return next(iter(file_with), "")


def _check_covers(own: NDArray[np.float64], wanted: NDArray[np.float64]) -> None:
    margin = max(np.abs(np.diff(axis)).max(initial=0) for axis in (own, wanted))
    if own.min() > wanted.min() + margin or own.max() < wanted.max() - margin:
        raise ValueError(
            f"its axis runs from {own.min():g} to {own.max():g}, "
            f"but must cover {wanted.min():g} to {wanted.max():g}"
        )
