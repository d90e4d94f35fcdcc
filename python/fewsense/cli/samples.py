"""From the files and options of a command to the rows, labels and groups that estimators take."""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense._groups import Groups, find_identifier, is_identifier
from fewsense._times import as_times, model_days
from fewsense.cli import options, terminal
from fewsense.io import Dataset, Layout, ReadOptions, read
from fewsense.io.dataset import SET_ASIDE
from fewsense.io.descriptions import is_spectral
from fewsense.io.files import blamed_on, suffix
from fewsense.io.matching import check_variable, matched
from fewsense.io.names import as_text, listed
from fewsense.io.netcdf import NETCDF
from fewsense.io.spectra import read_spectra, spectrum_layout
from fewsense.io.variables import as_labels, as_numbers, columns_of, look_up

_ANSWERS = ("labels", "class_names", "targets", "groups", "sample_weight")
_NO_GROUPS: Final = "none"
#: The reading options that a design remembers for its own files, with their types.
_FORM = {
    "variable": str,
    "transpose": bool,
    "order": str,
    "header": bool,
    "decimal": str,
    "encoding": str,
}


@dataclass
class Samples:
    """Data, and the options that say where in it the answers are."""

    files: str
    data: Dataset
    reading: ReadOptions
    asked: dict[str, Any]
    #: Tells these files from others, without naming them.
    stamp: str
    #: The ending of the first file.
    format: str = ""
    #: Whether a design should be given the rows' times, if they have any.
    uses_times: bool = False

    def rows(self) -> Any:
        """The rows, carrying their columns' names."""
        values, names = self.data.values, self.data.names
        if names and isinstance(values, np.ndarray):
            import pandas as pd

            return pd.DataFrame(values, columns=names, copy=False)
        if names:
            values.column_names = names
        return values

    def answers(self) -> Any:
        """The targets as a table, or the labels, or None."""
        with blamed_on(self.files):
            if "targets" in self.asked:
                return self._targets()
            labels = self._labels("labels")
            if labels is None or "class_names" not in self.asked:
                return labels
            reference = self.asked["class_names"]
            names = as_text(self.data.variables.get(reference, options.split([reference])))
            is_numbered = labels.dtype.kind == "i"
            first = 1 if is_numbered and labels.max() == len(names) else 0
            if not is_numbered or labels.min() < first or labels.max() >= first + len(names):
                raise ValueError(
                    f"the labels do not number the {len(names)} class names {listed(names)}"
                )
            return np.ma.array(names[np.ma.getdata(labels) - first], mask=np.ma.getmask(labels))

    def groups(self) -> Groups:
        """Those that were asked for or, failing that, a subject or batch that the file names."""
        if self.asked.get("groups") == _NO_GROUPS:
            return _NO_GROUPS
        with blamed_on(self.files):
            if "groups" in self.asked:
                return self._labels("groups")
            n_rows, answers = self.data.values.shape[0], np.hstack([[], *self.asked.values()])
            named = {
                name: np.ma.masked_equal(as_text(values), "")
                for name, values in self.data.variables.items()
                if is_identifier(name) and name not in answers and np.shape(values) == (n_rows,)
            }
            return find_identifier(named, self._labels("labels")) if named else None

    def by_row(self) -> dict[str, Any]:
        """`sample_weight` and `times` as keywords, where they apply."""
        found: dict[str, Any] = {}
        if self.uses_times and (times := times_of(self.data, self.data.layout)) is not None:
            found["times"] = times
        if (name := self.asked.get("sample_weight")) is not None:
            with blamed_on(self.files):
                found["sample_weight"] = as_numbers(look_up(self.data, name, self.reading), name)
        return found

    def _labels(self, option: str) -> NDArray[Any] | None:
        if (name := self.asked.get(option)) is None:
            return None
        return as_labels(look_up(self.data, name, self.reading), name, may_lack=True)

    def _targets(self) -> Any:
        import pandas as pd

        found: dict[str, Any] = {}
        for reference in self.asked["targets"]:
            found |= columns_of(self.data, reference, self.reading)
        table = pd.DataFrame({name: as_numbers(values, name) for name, values in found.items()})
        # A matrix's columns take their names from the one list of texts that is as long.
        variables = self.data.variables
        texts = [v for v in variables.values() if v.dtype.kind in "SUO" and len(v) == len(found)]
        is_matrix = found.keys().isdisjoint(variables)
        if is_matrix and len(texts) == 1 and len(found) != len(table):
            table.columns = pd.Index(as_text(texts[0]).tolist())
        return table

    def note(self) -> str:
        """What later commands need to read a like file in the same way, and to know this one."""
        # Answers that came from another file belong to these rows alone.
        inside = {
            option: value
            for option, value in self.asked.items()
            if not any(map(os.path.isfile, np.ravel(value).tolist())) and ":" not in str(value)
        }
        form = {name: getattr(self.reading, name) for name in _FORM}
        marks = {"fingerprint": self.fingerprint(), "stamp": self.stamp, "form": json.dumps(form)}
        devices, missing = self.data.devices or (), self.reading.missing + self.data.missing
        categories = [name for name in dict.fromkeys(devices) if name in self.data.variables]
        inside |= {"times": self.data.time_variables} if self.uses_times else {}
        return json.dumps(
            inside | marks | {"format": self.format, "categories": categories, "missing": missing}
        )

    def fingerprint(self) -> str:
        """Tells these rows from others, from a few of them."""
        values = self.data.values
        rows = values[:: math.ceil(values.shape[0] / 16)]
        rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
        content = np.nan_to_num(np.asarray(rows, np.float32)).tobytes()
        return hashlib.sha256(content).hexdigest()[:16]


def times_of(data: Dataset, layout: Layout) -> _core.Times | None:
    """The rows' times, if they are known. The design's `layout` has any model's calendar."""
    calendar = (layout.parts or (layout,))[0].netcdf.get("calendar", "")
    if data.layout.netcdf.get("calendar", "") != calendar:
        data = replace(data, layout=Layout(netcdf={"calendar": calendar}))
    if data.times is None:
        return None
    return model_days(data.times, calendar) if calendar else as_times(data.times)


def read_samples(
    paths: Sequence[Path],
    arguments: dict[str, Any],
    spectra: dict[str, Any] | None = None,
    usual: dict[str, Any] | None = None,
    kept: tuple[str, ...] = (),
    family: str = "",
) -> Samples:
    """Reads `paths`, taking from `arguments` the options that concern reading and answers.

    `spectra` holds the keywords of `read_spectra`, if that is to read them. `usual` gives the
    answers' names for wherever the arguments do not, and the data holds them. `kept`
    names columns that are measurements whatever they look like.
    """
    asked = options.given({name: arguments.pop(name, None) for name in _ANSWERS})
    if "labels" in asked and "targets" in asked:
        raise ValueError("give --labels to classify or --targets to predict quantities, not both")
    if "targets" in asked:
        asked["targets"] = options.split(asked["targets"])
    usual = {name: value for name, value in (usual or {}).items() if name in _ANSWERS}
    names = tuple(
        str(name) for value in [*asked.values(), *usual.values()] for name in np.ravel(value)
    )
    reading = options.take_reading(arguments)
    reading = replace(reading, keep=reading.keep + kept, reserved=names, counts=family == "counts")
    if spectra is None:
        data = read(paths, reading)
    else:
        found = read_spectra(paths, labels=asked.pop("labels", None), options=reading, **spectra)
        layout = replace(spectrum_layout(found.axis, found.unit), variable=found.quantity)
        data = Dataset(
            found.values,
            None,
            layout,
            found.variables | {"name": np.array(found.names)},
            "name",
            "name",
        )
        data.remarks += found.remarks
    if data.labels and "targets" not in asked:
        usual["labels"] = data.labels
    if data.groups:
        usual.setdefault("groups", data.groups)
    for name, value in usual.items():
        if (
            all(part in data.variables for part in np.ravel(value))
            or (name == "class_names" and "," in value)
            or (name, value) == ("groups", _NO_GROUPS)
        ):
            asked.setdefault(name, value)
    if not kept:
        data = _candidates(
            data, family == "sensors" and not asked.keys().isdisjoint({"labels", "targets"})
        )
    terminal.remark(remarks_for_design(data) if kept else data.remarks)
    return Samples(listed(paths, 3), data, reading, asked, _stamp(paths), suffix(paths[0]))


def _candidates(data: Dataset, with_categories: bool) -> Dataset:
    """The columns from which to design: no clocks, and categories where they can be sensors."""
    remarks = remarks_for_design(data)
    if data.clocks and data.names:
        clocks = {name: data.values[:, data.names.index(name)] for name in data.clocks}
        data = data.take([j for j, name in enumerate(data.names) if name not in clocks])
        data.variables = data.variables | clocks
        data.aside = dict.fromkeys(clocks, "runs on like a clock") | data.aside
    categories = [name for name in data.categories if not is_identifier(name)]
    if categories and with_categories:
        found = listed(categories)
        remarks.append(f"each category is one sensor: {found}; --ignore NAME leaves one out")
        data = data.with_categories(categories)
    return replace(data, remarks=remarks + data.aside_remarks())


def remarks_for_design(data: Dataset) -> list[str]:
    """A design says which columns it wants, so the others' being set aside is no news."""
    return [text for text in data.remarks if not text.startswith(SET_ASIDE)]


def _stamp(paths: Sequence[Path]) -> str:
    files = repr([(path.name, path.stat().st_size) for path in paths])
    return hashlib.sha256(files.encode()).hexdigest()[:16]


def source_of(design: _core.Design) -> dict[str, Any]:
    """What `Samples.note` left in a design."""
    source = json.loads(design.notes.get("source", "{}"))
    return {
        name: value
        for name, value in (source.items() if isinstance(source, dict) else ())
        if all(isinstance(part, str) for part in (value if isinstance(value, list) else [value]))
    }


def _measured_names(design: _core.Design) -> list[str]:
    """The design's column names, with a measured one standing in for each that is never read."""
    names, parts = design.column_names, design.measurements
    measured = set(parts.sensors or np.flatnonzero(parts.masks.any(axis=0)).tolist())
    if not measured:
        return names
    stand_in = names[min(measured)]
    return [name if column in measured else stand_in for column, name in enumerate(names)]


def read_for(
    design: _core.Design,
    paths: Sequence[Path],
    arguments: dict[str, Any],
    only_measured: bool = False,
) -> Samples:
    """Full-width rows for a design, with their columns in its order.

    The files that made the design are read as they were then. With `only_measured`, named columns
    that the design never reads may be absent, and the rows' values there mean nothing.
    """
    names, n_columns = design.column_names, design.measurements.n_columns
    layout = Layout.from_notes(design.notes, n_columns)
    spectral = is_spectral(design) and bool(layout.axes)
    kept = tuple(names or (f"column {column}" for column in range(n_columns)))
    source = source_of(design)
    form = json.loads(str(source.get("form", "{}")))
    if source.get("stamp") == _stamp(paths):
        for name, kind in _FORM.items():
            if arguments[name] is None and isinstance(form, dict) and type(form.get(name)) is kind:
                arguments[name] = form[name]
    arguments["missing"] = arguments["missing"] or tuple(
        f'"{code}"' for code in source.get("missing", ())
    )
    if not layout.column_major and "format" not in source:  # its file was taken to be by rows
        arguments["order"] = arguments["order"] or "rows"
    arguments["preferred"] = layout.variable or None
    is_chosen = bool(arguments["variable"])
    samples = read_samples(
        paths, arguments, {"axis": design} if spectral else None, source, kept, design.task.family
    )
    with blamed_on(samples.files):
        data, count = samples.data, len(samples.data.remarks)
        # Arrays go by any name, but a NetCDF variable or a chosen layer says what it holds.
        is_layer = samples.format == ".h5ad" and isinstance(form, dict) and form.get("variable")
        if (
            samples.format == source.get("format")
            and (samples.format in NETCDF or is_layer)
            and not is_chosen
        ):
            try:
                check_variable(data.layout, layout, "the design")
            except ValueError as error:
                raise ValueError(
                    f"{error}; if they are alike, give --variable {data.layout.variable}"
                ) from None
        if not spectral:
            wanted = (
                _measured_names(design)
                if only_measured and names and data.names != names
                else names
            )
            expected = layout
            if wanted != names:
                place = {name: column for column, name in enumerate(names)}
                expected = layout.take([place[name] for name in wanted])
            data = matched(data, wanted, expected, n_columns, "the design")
        terminal.remark(data.remarks[count:])
    data = replace(data, names=names or None, layout=layout)
    return replace(samples, data=data, uses_times="times" in source)
