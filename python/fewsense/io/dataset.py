"""What every reader returns, the options that they share, and the limits on size."""

from __future__ import annotations

import difflib
import gzip
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.layout import Layout

MAX_ROWS = 100_000_000
MAX_COLUMNS = 20_000_000
MAX_VALUES = 2_000_000_000  # held in memory: cells if dense, non-zeros if sparse
MAX_LINE = 100_000_000  # characters


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, where the file does not say.

    Attributes
    ----------
    variable : str
        The array, sheet or layer that holds the data, if the file has several.
    transpose : bool
        Samples are the file's columns, or the last dimension of its array.
    names : str
        A variable or file with the name of each column.
    shape : tuple of int
        The grid that each row fills, such as 48x64 for images 48 high and 64 wide.
    coordinates : str
        A variable or file with the position of each column.
    ignore : tuple of str
        Columns of a table to leave out.
    keep : tuple of str
        Columns of a table to use although they look like identifiers or dates.
    header : bool
        Whether a table has a row of column names. By default its cells decide.
    decimal : {".", ","}
        The decimal mark of a table. By default its cells decide.
    encoding : str
        The encoding of text files, such as cp1252 or utf-16.
    reserved : tuple of str
        Columns or variables that are not measurements: labels, targets and groups.
    """

    variable: str | None = None
    transpose: bool = False
    names: str | None = None
    shape: tuple[int, ...] = ()
    coordinates: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    reserved: tuple[str, ...] = ()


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


def check_size(shape: Sequence[int], stored: int | None = None) -> None:
    """Refuses a matrix past the limits, from its declared shape, before anything is allocated."""
    sizes = (shape[0], math.prod(shape[1:]), math.prod(shape) if stored is None else stored)
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "values in memory": MAX_VALUES}
    for size, (what, limit) in zip(sizes, limits.items(), strict=True):
        if size > limit:
            raise ValueError(f"{size:,} {what} is past the limit of {limit:,}")


def suffix(path: Path) -> str:
    """The ending that tells the format: ".csv" for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_file(path: Path, encoding: str | None = None, mode: str = "r") -> IO[Any]:
    """Opens a file that may be gzipped, as text if `encoding` is given."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    stream: IO[Any] = opener(path, mode + ("t" if encoding else "b"), encoding=encoding)
    return stream


def lines_of(stream: IO[str]) -> Iterator[str]:
    """The lines of a text, refusing one that is too long before it is all in memory."""
    while line := stream.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise ValueError(f"a line is past the limit of {MAX_LINE:,} characters")
        yield line


def read_lines(path: Path, encoding: str) -> list[str]:
    """A list with one entry a line, such as a vocabulary. Empty lines do not count."""
    with blamed_on(path), open_file(path, encoding) as stream:
        return [line.strip() for line in lines_of(stream) if line.strip()]


class FileError(ValueError):
    """A refusal whose message already names its file."""


@contextmanager
def blamed_on(path: object) -> Iterator[None]:
    """Puts the file's name on whatever goes wrong while reading it."""
    try:
        yield
    except (FileError, BrokenPipeError):
        raise
    except UnicodeError as error:
        cause = "the text is in another encoding; name it with --encoding, such as cp1252 or utf-16"
        raise FileError(f"{path}: {cause}") from error
    except OSError as error:
        raise FileError(f"{error.filename or path}: {error.strerror or error}") from error
    except ValueError as error:
        raise FileError(f"{path}: {error}") from error
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FileError(f"{path}: cannot be read ({type(error).__name__}: {error})") from error


def folded(name: str) -> str:
    """A name without what people do not see as a difference: case, spaces and accents' encoding."""
    return unicodedata.normalize("NFC", " ".join(name.split())).lower()


def find_all(wanted: Iterable[str], names: Sequence[str], what: str) -> list[int]:
    """The index of each wanted name, matched exactly or else by its only folded match."""
    exact = {name: index for index, name in enumerate(names)}
    wanted = list(wanted)
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    spellings = Counter(map(folded, names))
    loose = {folded(name): index for name, index in exact.items() if spellings[folded(name)] == 1}
    for name in wanted:
        if name not in exact and folded(name) not in loose:
            close = difflib.get_close_matches(name, names) if len(names) > 8 else []
            hint = f"the closest: {listed(close)}" if close else f"there are: {listed(names)}"
            raise ValueError(f"no {what} is named {name!r}" + (f"; {hint}" if names else ""))
    return [exact[name] if name in exact else loose[folded(name)] for name in wanted]


def find(wanted: str, names: Sequence[str], what: str) -> str:
    """The one of `names` that is meant."""
    return names[find_all([wanted], names, what)[0]]


def choose(candidates: Sequence[str], variable: str | None, what: str) -> str:
    """The candidate that `--variable` names, or the only one."""
    if variable is not None:
        return find(variable, candidates, what)
    if not candidates:
        raise ValueError(f"it holds no {what}")
    if len(candidates) > 1:
        raise ValueError(f"choose one {what} with --variable: {listed(candidates, 30)}")
    return candidates[0]


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def as_text(values: Any) -> NDArray[np.str_]:
    """Text from the bytes, objects or numbers in which formats keep names."""
    items = np.ravel(values).tolist()
    return np.array([(v.decode() if isinstance(v, bytes) else str(v)).strip() for v in items], str)


def distinct(names: Iterable[str]) -> list[str]:
    """Tells repeated names apart, as gene symbols need: a, a (2), a (3)."""
    seen: Counter[str] = Counter()
    result = []
    for name in map(str, names):
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
