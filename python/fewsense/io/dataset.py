"""What every reader returns, and the options that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.categories import indicators, levels_of, sources
from fewsense.io.layout import Layout
from fewsense.io.names import find_all, folded, listed
from fewsense.io.times import as_times

CATEGORY = "category"
#: How the remarks on columns that are no measurements begin.
SET_ASIDE = "not used as measurements"


def _option(default: Any, help: str, **settings: object) -> Any:
    """A field that is also an option of the command line, with these settings of Click's."""
    return field(default=default, metadata={"help": help, **settings})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, where the file does not say."""

    variable: str | None = _option(
        None,
        "The array, sheet or layer that holds the data, if the file has several.",
        aliases=["--sheet"],
    )
    transpose: bool = _option(
        False, "Samples are the file's columns, or the last dimension of its array.", type=bool
    )
    names: str | None = _option(None, "A variable or file with the name of each column.")
    shape: tuple[int, ...] = _option(
        (),
        "The grid that each row fills, such as 48x64 for images 48 high and 64 wide.",
        metavar="ROWSxCOLUMNS",
    )
    order: str | None = _option(
        None,
        "Whether that grid is stored by rows or by columns.  [default: columns in a .mat file]",
        choices=["rows", "columns"],
    )
    coordinates: str | None = _option(None, "A variable or file with the position of each column.")
    ignore: tuple[str, ...] = _option(
        (), "Columns of a table to leave out.", metavar="NAMES", multiple=True
    )
    keep: tuple[str, ...] = _option(
        (),
        "Columns of a table to use although they look like identifiers, clocks or free text.",
        metavar="NAMES",
        multiple=True,
    )
    missing: tuple[str, ...] = _option(
        (),
        "Numbers or words that stand for a missing value; NAME=CODE is for one column.",
        metavar="CODES",
        multiple=True,
    )
    header: bool | None = _option(
        None, "Whether a table has a row of column names. By default its cells decide.", type=bool
    )
    decimal: str | None = _option(
        None, "The decimal mark of a table. By default its cells decide.", choices=[".", ","]
    )
    encoding: str = _option("utf-8-sig", "The encoding of text files, such as cp1252 or utf-16.")
    #: Columns or variables that are not measurements: labels, targets and groups.
    reserved: tuple[str, ...] = ()
    #: The variable to read if `variable` names none and the file has this one.
    preferred: str | None = None
    #: The values must be counts, so a file's raw ones are read if it has others too.
    counts: bool = False
    #: Read MATLAB, HDF5, NetCDF and Matrix Market files in a forked process, on Linux, so that one
    #: which crashes or hangs their libraries is refused like any other damaged file.
    isolated: bool = False


@dataclass
class Dataset:
    """Rows of measurements, with what their file says about them.

    Attributes
    ----------
    values : array or sparse array
        Samples x columns, NaN where missing. A .npy file stays memory-mapped.
    names : list of str or None
        The name of each column, all different.
    layout : Layout
        The place of each column.
    variables : dict of arrays
        The rest of the file by name: labels, identifiers, dates and so on.
    variable_units : dict
        The units of the targets and labels, if a table gives them.
    identifier, labels, groups : str or None
        The variables that name each row and, where the file says, give its class and its group.
    time_variables : tuple of str
        The variables from which `times` is made.
    aside : dict
        The variables that are columns which a table's reader set aside, and why.
    clocks : list of str
        The columns that run on like a clock, which commands leave out of a design.
    devices : list of str or None
        For each column, the one sensor that reads it, if some read several.
    missing : tuple of str
        The codes that the reader took for missing values, as `ReadOptions.missing` gives them.
    in_time_order : bool
        The rows follow a time coordinate.
    open_vocabulary : bool
        Columns are the words that occur, so an absent column counts zero.
    remarks : list of str
        What the reader left out or assumed, to be shown to the user.
    """

    values: Any
    names: list[str] | None = None
    layout: Layout = field(default_factory=Layout)
    variables: dict[str, NDArray[Any]] = field(default_factory=dict)
    identifier: str | None = None
    labels: str | None = None
    in_time_order: bool = False
    open_vocabulary: bool = False
    remarks: list[str] = field(default_factory=list)

    groups: str | None = None
    time_variables: tuple[str, ...] = ()
    aside: dict[str, str] = field(default_factory=dict)
    clocks: list[str] = field(default_factory=list)
    devices: list[str] | None = None
    missing: tuple[str, ...] = ()
    variable_units: dict[str, str] = field(default_factory=dict)

    @cached_property
    def times(self) -> NDArray[Any] | None:
        """Each row's time, as datetime64 or a number; None if the file does not say for sure."""
        if not self.time_variables:
            return None
        columns = [self.variables[name] for name in self.time_variables]
        return as_times(columns, self.layout.netcdf.get("calendar", ""))

    @property
    def latitudes(self) -> NDArray[np.float64] | None:
        """Each column's latitude in degrees, if they lie on a map."""
        return self.layout.places().get("lat")

    @property
    def categories(self) -> list[str]:
        """The variables that are text categories. `with_categories` makes them columns."""
        return [name for name, why in self.aside.items() if why == CATEGORY]

    def aside_remarks(self) -> list[str]:
        """What to tell the user of the columns that are set aside, if any are."""
        found = listed((f"{name} ({why})" for name, why in self.aside.items()), 20)
        numeric = (
            n for n in self.aside if all(cells.is_number(str(v)) for v in self.variables[n][:5])
        )
        usable = [*self.categories, *numeric]
        advice = f"; --keep {usable[0]!r} uses that one" if usable else ""
        return [f"{SET_ASIDE}: {found}{advice}"] if found else []

    def has_values(self) -> NDArray[np.bool_]:
        """For each column, whether any row has a value, as none has on a sea's land."""
        if not isinstance(self.values, np.ndarray):
            return np.ones(self.values.shape[1], bool)
        return np.asarray(~np.isnan(np.fmax.reduce(self.values, axis=0)))

    def take(self, columns: Sequence[int] | NDArray[np.intp]) -> Dataset:
        """The same rows with these columns, in that order."""
        return replace(
            self,
            values=self.values[:, columns],
            names=self.names and [self.names[j] for j in columns],
            layout=self.layout.take(columns),
            devices=self.devices and [self.devices[j] for j in columns],
        )

    def select(self, names: Sequence[str]) -> Dataset:
        """The same rows with the columns `names`, which may be levels of a category."""
        if self.names is None or self.names == list(names):
            return self
        if self.open_vocabulary:
            values = self.values.copy()
            values.resize(values.shape[0], len(self.names) + 1)
            known = {name: index for index, name in enumerate(self.names)}
            values = values[:, [known.get(folded(name), len(self.names)) for name in names]]
            return replace(self, values=values, names=list(names))
        data, present = self, set(map(folded, self.names))
        absent = [name for name in dict.fromkeys(names) if folded(name) not in present]
        for source, places in sources(absent, [*self.variables, *self.names]).items():
            data = data._with_levels(source, [absent[k][len(source) + 1 :] for k in places])
        for name in self.variables.keys() & absent:  # such as one that is empty in this file
            if None not in (numbers := [cells.number(str(cell)) for cell in self.variables[name]]):
                data = data._with_columns([name], np.array(numbers)[:, None], name)
        found = data.take(find_all(names, data.names or (), "column"))
        return replace(found, names=list(names))

    def with_categories(self, categories: Sequence[str]) -> Dataset:
        """With a column of 0 and 1 for each level of these categories. Each is one device."""
        data = replace(self, aside={n: why for n, why in self.aside.items() if n not in categories})
        for category in categories:
            data = data._with_levels(category, levels_of(self.variables[category]))
        return data

    def _with_levels(self, source: str, levels: list[str]) -> Dataset:
        texts = self.variables.get(source)
        if texts is None:  # these rows have only the levels that are numbers
            numbers = self.values[:, (self.names or []).index(source)]
            texts = np.array([f"{number:.16g}" for number in numbers.tolist()])
        table, strange = indicators(texts, levels)
        if strange:
            self.remarks.append(f"not among the levels of {source}, so missing: {listed(strange)}")
        return self._with_columns([f"{source}={level}" for level in levels], table, source)

    def _with_columns(self, names: list[str], values: NDArray[Any], device: str) -> Dataset:
        own = self.names or [f"column {j}" for j in range(self.values.shape[1])]
        units = self.layout.column_units
        return replace(
            self,
            values=np.hstack([self.values, values]),
            names=own + names,
            layout=Layout(column_units=units and units + ("",) * len(names)),
            devices=(self.devices or own) + [device] * len(names),
        )
