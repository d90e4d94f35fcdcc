"""Spectra as instruments export them, brought onto one axis."""

from __future__ import annotations

import io
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense.io import cells
from fewsense.io.dataset import ReadOptions
from fewsense.io.files import blamed_on, check_size, open_file, suffix, text_blocks
from fewsense.io.folders import IMAGE_SUFFIXES, files_in
from fewsense.io.jcamp import IS_JCAMP, read_jcamp
from fewsense.io.layout import Layout, make_axis
from fewsense.io.names import as_text, listed
from fewsense.io.reading import read
from fewsense.io.spectrum_columns import is_axis
from fewsense.io.spectrum_tables import traces_in
from fewsense.io.traces import UNITS, Traces, axis_rank, unit_named
from fewsense.io.variables import look_up
from fewsense.io.workbooks import WORKBOOKS, sheet_text

_ARRAYS = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".nc")
_BINARY = (
    ".spc",
    ".wdf",
    ".spa",
    ".spe",
    ".l6s",
    ".ngs",
    ".sif",
    ".0",
    ".xls",
    ".wip",
    ".spg",
    ".procspec",
    ".dmd",
)
_NOT_SPECTRA = (*IMAGE_SUFFIXES, ".md", ".pdf", ".html", ".json", ".docx", ".py")
_STARTS_WITH_NUMBER = re.compile(r"[\s\"]*[-+]?\.?\d")
_WITH_DECIMAL_COMMAS = re.compile(r"[-+\d,eE\s]+")
_NUMBERS = re.compile(r"(?:^[ \t]*[-+]?\.?\d[-+\d.,;eE \t]*\n){4,}", re.MULTILINE)
_NAME = re.compile(r"^#*\s*(?:title|names?)\s*[=:]\s*(\S.*)", re.IGNORECASE | re.MULTILINE)
_SECTION = re.compile(r"^\[\w+\]\s*$", re.MULTILINE)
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
    quantity : str
        "absorbance", "transmittance" or "reflectance", if the files say.
    places : list
        For each spectrum of a map or a series, its place or time; an empty tuple for any other.
    variables : dict of arrays
        The other columns of a table with a spectrum in each row, or a file's other arrays.
    """

    values: NDArray[np.float64]
    names: list[str]
    axis: NDArray[np.float64]
    unit: str = ""
    remarks: Sequence[str] = ()
    quantity: str = ""
    places: Sequence[tuple[float, ...]] = ()
    variables: dict[str, NDArray[Any]] = field(default_factory=dict)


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
    names the column or variable of a table that holds the substances, if that is not plain;
    "file" makes the spectra of each file replicates.
    """
    options = options or ReadOptions()
    found = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for file, substance in _spectrum_files(Path(path)):
            with blamed_on(file):
                parts = _read_traces(file, None if labels == "file" else labels, options)
            _name(parts, Path(file.name.removesuffix(".gz")).stem, substance, labels == "file")
            found += [(str(file), traces) for traces in parts]
    units = {source: traces.unit for source, traces in found}
    quantities = {traces.quantity: source for source, traces in reversed(found)}
    if isinstance(axis, _core.Design):
        stored = Layout.from_notes(axis.notes, axis.measurements.n_columns)
        units["the design"] = stored.axes[0].units if stored.axes else "pixel"
        quantities[stored.variable] = "the design"
        axis = axis_of(axis)
    unit = _common_unit(units)
    quantities.pop("", None)
    if len(quantities) > 1:
        kinds = (f"{source} has {quantity}" for quantity, source in quantities.items())
        raise ValueError(f"the spectra are of different quantities: {listed(kinds)}")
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
    files_with: dict[str, list[str]] = {}
    for source, traces in found:
        for remark in traces.remarks:
            files_with.setdefault(remark, []).append(source)
    remarks = [
        f"{listed(dict.fromkeys(files), 2)}: {remark}" for remark, files in files_with.items()
    ]
    places = [
        tuple(place)
        for _, traces in found
        for place in (
            [()] * len(traces.values) if traces.places is None else traces.places.tolist()
        )
    ]
    variables = dict(found[0][1].variables)
    for name in list(variables) if len(found) > 1 else ():
        pieces = [traces.variables.get(name, np.empty(0)) for _, traces in found]
        if list(map(len, pieces)) == list(map(len, blocks)):
            variables[name] = np.concatenate(pieces)
    quantity = next(iter(quantities), "")
    return Spectra(np.vstack(blocks), names, axis, unit, remarks, quantity, places, variables)


def _name(parts: list[Traces], stem: str, substance: str, are_replicates: bool) -> None:
    """Names each spectrum after its subfolder, or else as its file does, or else after the file."""
    count, number = sum(len(traces.values) for traces in parts), itertools.count()
    for traces in parts:
        if substance or are_replicates or (count == 1 and not traces.names):
            traces.names = [cells.text(substance or stem)] * len(traces.values)
        elif traces.places is not None and not traces.names:
            at = (", ".join(f"{value:g}" for value in place) for place in traces.places)
            traces.names = [f"{stem} ({place})" for place in at]
            traces.remarks.append("each place is a substance; --labels file makes them replicates")
        traces.names = traces.names or [f"{stem} {next(number)}" for _ in traces.values]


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


def _read_traces(path: Path, labels: str | None, options: ReadOptions) -> list[Traces]:
    if suffix(path) in _BINARY:
        raise ValueError("this format cannot be read; export the spectrum as text or JCAMP-DX")
    if suffix(path) in _ARRAYS:
        return [_array_traces(path, labels, options)]
    if suffix(path) in WORKBOOKS:
        lines = io.StringIO(sheet_text(path, options.variable)).readlines()
        return traces_in(lines, "\t", labels, replace(options, variable=None))
    # Instruments write units such as °C in their own code page, in header lines that we skip.
    with open_file(path) as stream:
        text = "".join(text_blocks(stream, options.encoding, errors="replace"))
    if "##" in text and IS_JCAMP.search(text):
        found = read_jcamp(text, options.variable)
    else:
        found = []
        for name, section in _sections(text):
            lines = io.StringIO(section).readlines()
            for traces in traces_in(lines, _separator(lines), labels, options):
                traces.names = traces.names or [name] * bool(name) * len(traces.values)
                found.append(traces)
    if any("\N{REPLACEMENT CHARACTER}" in name for traces in found for name in traces.names):
        raise UnicodeError
    return found


def _sections(text: str) -> list[tuple[str, str]]:
    """Each spectrum's name and text, where several follow one another under headers of their own.

    If the first numbers are one to a line, they are the axis of those that follow.
    """
    if len(_NAME.findall(text)) < 2 and len(_SECTION.findall(text)) < 2:
        return [("", text)]
    runs = list(_NUMBERS.finditer(text))
    heads = [
        text[above.end() if above else 0 : run.start()]
        for above, run in zip([None, *runs], runs, strict=False)
    ]
    if len(runs) < 2 or not all(_NAME.search(head) or _SECTION.search(head) for head in heads[1:]):
        return [("", text)]
    bodies = [run[0] for run in runs]
    if all(len(body.split()) == body.count("\n") and body.count(",") == 0 for body in bodies):
        if len({body.count("\n") for body in bodies}) > 1:
            raise ValueError("its axis and its intensities have different lengths")
        axis = bodies.pop(0).split()
        bodies = ["".join(map("{}\t{}\n".format, axis, body.split())) for body in bodies]
        heads = [heads[0] + heads[1]] + [
            head if _NAME.search(head) else heads[0] + heads[1] for head in heads[2:]
        ]
    names = [cells.text(found[1]) if (found := _NAME.search(head)) else "" for head in heads]
    return [(name, head + body) for name, head, body in zip(names, heads, bodies, strict=True)]


def _separator(lines: list[str]) -> str:
    """The last lines of numbers decide, since a header may be written in another way."""
    numeric = list(
        itertools.islice(filter(_STARTS_WITH_NUMBER.match, reversed(lines)), _SAMPLED_LINES)
    )
    last = numeric if len(numeric) > 1 else filter(str.strip, reversed(lines))
    separator = cells.find_separator("\n".join(itertools.islice(last, _SAMPLED_LINES)))
    if separator == "," and all(map(_WITH_DECIMAL_COMMAS.fullmatch, numeric)):
        return " " if any(re.search(r"\d +[-+\d]", line) for line in numeric) else ","
    return separator


def _array_traces(path: Path, labels: str | None, options: ReadOptions) -> Traces:
    data = read(path, replace(options, reserved=(*options.reserved, *filter(None, [labels]))))
    values = np.array(data.values, float)
    axes = {f"{axis.name} {axis.units}": np.array(axis.values) for axis in data.layout.axes}
    for name, axis in data.variables.items():
        if axis.ndim == 1 and axis.dtype.kind in "iuf" and is_axis(axis) and name != labels:
            # In a MATLAB cell array, a unit lies beside its axis.
            cell, _, entry = name.rpartition(".")
            beside = data.variables.get(f"{cell}.{int(entry) + 1}", "") if entry.isdecimal() else ""
            axes[f"{name} {' '.join(as_text(beside)[:1])}"] = axis
    named = [name for name in axes if unit_named(name) or re.search(r"(?i)axis|^x $", name)]
    fitting = [name for name in named if len(axes[name]) == values.shape[1]]
    if not fitting and not options.transpose and any(len(axes[n]) == len(values) for n in named):
        values, fitting = values.T, [name for name in named if len(axes[name]) == len(values)]
    title = min(
        fitting, key=lambda name: 9 if axis_rank(name) is None else axis_rank(name) or 0, default=""
    )
    worded = [
        name
        for name, words in data.variables.items()
        if words.dtype.kind in "USO"
        and words.size == len(values)
        and not re.search(r"\.\d+$", name)
    ]
    worded = [name for name in worded if name.lower().rpartition(".")[2] == "name"] or worded
    if not labels and len(worded) > 1:
        raise ValueError(f"choose the substances' names with --labels: {listed(worded)}")
    labels = labels or next(iter(worded), None)
    names = (
        as_text(look_up(replace(data, values=values), labels, options)).tolist() if labels else []
    )
    axis = axes[title].astype(float).ravel() if title else np.arange(values.shape[1], dtype=float)
    return Traces(
        axis, values, names, unit_named(title) if title else "pixel", variables=data.variables
    )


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
