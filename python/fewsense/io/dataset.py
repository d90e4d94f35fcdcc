"""What every reader returns, and the options that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from fewsense.io.layout import Layout
from fewsense.io.names import find_all, folded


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
    coordinates: str | None = _option(None, "A variable or file with the position of each column.")
    ignore: tuple[str, ...] = _option(
        (), "Columns of a table to leave out.", metavar="NAMES", multiple=True
    )
    keep: tuple[str, ...] = _option(
        (),
        "Columns of a table to use although they look like identifiers or dates.",
        metavar="NAMES",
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
    identifier, labels : str or None
        The variables that name each row and, in a folder of classes, give its class.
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

    def select(self, names: Sequence[str]) -> Dataset:
        """The same rows with the columns `names`, in that order."""
        if self.names is None or self.names == list(names):
            return self
        if not self.open_vocabulary:
            values = self.values[:, find_all(names, self.names, "column")]
        else:
            values = self.values.copy()
            values.resize(values.shape[0], len(self.names) + 1)
            known = {name: index for index, name in enumerate(self.names)}
            values = values[:, [known.get(folded(name), len(self.names)) for name in names]]
        return replace(self, values=values, names=list(names), layout=Layout())
