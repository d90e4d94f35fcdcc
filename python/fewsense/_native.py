"""Conversions to and from the C++ library. Nothing here imports scikit-learn."""

import json
import os
import sys
import threading
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from fewsense import _core

Progress = Callable[[str, float], None]
Kind = _core.Measurements.Kind

_core.load_scipy_blas()


class _SerialBlas:
    """Holds BLAS to one thread until the last of any concurrent calls ends."""

    def __init__(self) -> None:
        controller = ThreadpoolController()
        self._libraries = controller.select(user_api="blas").lib_controllers
        self._openmp = controller.select(user_api="openmp").lib_controllers
        self._original: list[int] = []
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._original = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                for library, count in zip(self._libraries, self._original, strict=True):
                    library.set_num_threads(count)

    def users_limit(self) -> int:
        """The threads that `threadpool_limits` allows, or 0 for any. Call it while holding."""
        limits = [library.num_threads for library in self._openmp]
        for library, count in zip(self._libraries, self._original, strict=True):
            # A variable such as OPENBLAS_NUM_THREADS speaks to that library alone.
            if os.environ.get(f"{library.internal_api.upper()}_NUM_THREADS") != str(count):
                limits.append(count)
        return min(filter(None, limits), default=0)


_serial_blas = _SerialBlas()


@contextmanager
def running(
    n_threads: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Iterator[_core.Context]:
    """The context for calls that compute, which belong inside the `with` block."""
    if n_threads is None or n_threads == -1:
        n_threads = 0
    elif not isinstance(n_threads, Integral) or not 0 < n_threads < 2**31:
        raise ValueError(f"n_threads is {n_threads!r}, but must be a positive whole number or None")
    if not 0 <= seed < 2**63:
        raise ValueError(f"random_state is {seed}, but must be between 0 and 2**63 - 1")
    with _serial_blas:
        yield _core.Context(
            int(n_threads) or _serial_blas.users_limit(), seed, str(device), progress
        )


def with_nan(values: Any) -> Any:
    """The same table, with NaN for NumPy's masked cells and for pandas' NA."""
    if isinstance(values, list | tuple) and values and np.ma.isMaskedArray(values[0]):
        values = np.ma.stack(values)
    if np.ma.isMaskedArray(values):
        if not np.ma.is_masked(values):
            return values.data
        return np.where(values.mask, np.nan, values.data)
    if (pandas := sys.modules.get("pandas")) is None:
        return values
    if isinstance(values, pandas.DataFrame | pandas.Series):
        kinds = set(values.dtypes) if values.ndim == 2 else {values.dtype}
        if any(kind.kind == "O" or not isinstance(kind, np.dtype) for kind in kinds) and not any(
            isinstance(kind, pandas.SparseDtype) for kind in kinds
        ):
            return values.mask(values.isna()).astype(float)
    elif isinstance(values, list | tuple | np.ndarray):
        cells = np.asarray(values)
        return np.where(pandas.isna(cells), np.nan, cells) if cells.dtype == object else cells
    return values


def _readable(values: Any) -> Any:
    values = np.asarray(values)
    if values.dtype == bool:
        return values.view(np.uint8)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if values.dtype.kind in "iu" or values.dtype.char in "fd":
        return np.require(values, values.dtype.newbyteorder("="), "A")
    return values.astype(np.float64)


def as_data(table: Any) -> _core.Data:
    """A view of an array or sparse matrix. Only a type or layout that C++ cannot read is copied."""
    table = with_nan(table)
    if np.ndim(table) != 2:
        raise ValueError(
            f"Expected a 2D array of samples x columns, but its shape is {np.shape(table)}. "
            "Reshape your data: one sample is [[...]]"
        )
    if not scipy.sparse.issparse(table):
        return _core.Data.dense(_readable(table))
    rows = table.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    parts = (np.ascontiguousarray(p) for p in (_readable(rows.data), rows.indices, rows.indptr))
    values, columns, row_starts = parts
    return _core.Data.sparse(values, columns, row_starts, rows.shape[1])


def numbered(labels: Any) -> tuple[Any, Any]:
    """The different labels, sorted, and each row's position among them."""
    # Quicker than `return_inverse`, which sorts every row's position.
    different = np.unique(labels)
    return different, np.searchsorted(different, labels)


def known_values(labels: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels that are not None, NaN, NA or masked, and for each row whether its label is."""
    values = np.ravel(np.ma.getdata(labels) if np.ma.isMaskedArray(labels) else np.asarray(labels))
    if values.dtype.kind == "U" and isinstance(labels, list | tuple) and (values == "nan").any():
        values = np.ravel(np.array(labels, object))  # NumPy has made text of NaN
    known = (
        ~np.ravel(labels.mask | np.zeros(labels.shape, bool))
        if np.ma.isMaskedArray(labels)
        else np.ones(len(values), bool)
    )
    if values.dtype.kind == "f":
        known &= values == values
    elif values.dtype == object:
        import pandas as pd

        known &= ~pd.isna(values)
    if known.all():
        return values, known
    # Without their gaps, they have the type that they would have had.
    return np.array(values[known].tolist()) if values.dtype == object else values[known], known


def class_numbers(y: Any, names: Sequence[str]) -> Any:
    """Each label's place among a design's `output_names`, or -1 for none. Refuses a strange one."""
    number_of = {name: number for number, name in enumerate(names)}
    labels, known = known_values(y)
    # Objects of mixed types cannot be sorted.
    labels, rows = numbered(labels) if labels.dtype != object else (labels, slice(None))
    numbers = {}
    for label in dict.fromkeys(labels.tolist()):
        # A table's reader may give 1.0 for a class that was named 1.
        whole = isinstance(label, int | float) and float(label).is_integer()
        spellings = [label, int(label), float(label)] if whole else [label]
        found = [number_of[str(text)] for text in spellings if str(text) in number_of]
        if not found:
            raise ValueError(f"the label {label!r} is not one of the design's classes")
        numbers[label] = found[0]
    places = np.full(len(known), -1, np.int32)
    places[known] = np.array([numbers[label] for label in labels.tolist()], np.int32)[rows]
    return places


def set_weights(examples: _core.Examples, sample_weight: ArrayLike | None) -> None:
    if sample_weight is None:
        return
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != examples.rows.shape[:1]:
        raise ValueError(
            f"sample_weight has the shape {weights.shape}, but needs a number for each row"
        )
    examples.weights = np.ascontiguousarray(weights)


def _plain(value: Any) -> Any:
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, range | set | frozenset):
        return sorted(value)
    raise TypeError(f"a {type(value).__name__} cannot be used here")


def as_recipe(task: str, options: Mapping[str, Any]) -> _core.Recipe:
    members = []
    for name, value in options.items():
        try:
            members.append(f'"{name}":{json.dumps(value, default=_plain, allow_nan=False)}')
        except TypeError as error:
            raise ValueError(f"{name}: {error}") from None
        except ValueError:
            raise ValueError(f"{name} holds NaN or infinity, but must be finite") from None
    return _core.Recipe(task, "{" + ",".join(members) + "}")


def _stored_array(value: dict[str, Any]) -> Any:
    if value.keys() != {"type", "shape", "base64"}:
        return value
    cells = np.frombuffer(b64decode(value["base64"]), value["type"]).reshape(value["shape"])
    return cells.tolist() if cells.ndim == 1 else cells


def from_json(text: str) -> Any:
    """Options or results that C++ wrote, with their matrices as arrays."""
    return json.loads(text, object_hook=_stored_array)


def binary_masks(masks: Any) -> Any:
    """Masks that a user gave, in any number type, as whole numbers."""
    if masks is None:
        return None
    cells = masks.toarray() if scipy.sparse.issparse(masks) else np.asarray(masks)
    if cells.ndim != 2 or not np.isin(cells, (0, 1)).all():
        raise ValueError("masks must be a table of masks x columns that holds only 0 and 1")
    return cells.astype(np.uint8)


def column_indices(parameter: str, columns: Any, names: Sequence[str], n_columns: int) -> Any:
    """Indices, from indices, names or a boolean mask."""
    if columns is None:
        return None
    columns = [columns] if isinstance(columns, str | Integral) else list(columns)
    if all(isinstance(column, bool | np.bool_) for column in columns):
        if len(columns) not in (0, n_columns):
            raise ValueError(f"{parameter} has {len(columns)} flags for {n_columns} columns")
        return np.flatnonzero(columns).tolist()
    index_of = {name: index for index, name in enumerate(names)}
    for column in columns:
        if isinstance(column, str) and column not in index_of:
            reason = "there is no such column" if names else "the columns have no names"
            raise ValueError(f"{parameter} names {str(column)!r}, but {reason}")
    return [index_of[column] if isinstance(column, str) else column for column in columns]


def is_panel(design: _core.Design) -> bool:
    """Whether its masks count single columns, each another."""
    if design.task.family != "counts" or design.measurements.kind != Kind.masks:
        return False
    masks = design.measurements.masks
    return bool((np.count_nonzero(masks, axis=1) == 1).all() and masks.any(0).sum() == len(masks))


def reading_names(design: _core.Design, column_names: Sequence[str] = ()) -> list[str]:
    """The name of each reading: its column's, or `mask_0`, or `projection_0`."""
    measurements = design.measurements
    if measurements.kind in (Kind.sensors, Kind.all_columns):
        names = column_names or design.column_names
        columns = measurements.sensors or range(measurements.n_columns)
        return [names[column] if names else f"x{column}" for column in columns]
    if (candidates := design.summary.sensors.candidates).size:
        named = json.loads(design.notes.get("candidates", "[]"))
        is_named = isinstance(named, list) and len(named) == len(candidates)
        return [str(name) for name in named] if is_named else [f"candidate_{k}" for k in candidates]
    if (names := column_names or design.column_names) and is_panel(design):
        return [names[column] for column in measurements.masks.argmax(1)]
    stem = "mask" if measurements.kind == Kind.masks else "projection"
    first = [f"{stem}_{index}" for index in range(measurements.count)]
    # A second detector reads the light that each mask rejects.
    return (first + [f"{name}_rejected" for name in first])[: design.n_readings]


def match_readings(design: _core.Design, given: Sequence[str]) -> list[int]:
    """Where each of the design's readings lies among named columns."""
    wanted = reading_names(design)
    position_of = {name: position for position, name in enumerate(given)}
    if is_panel(design) and "mask_0" in position_of:
        wanted = [f"mask_{index}" for index in range(len(wanted))]
    missing = [name for name in wanted if name not in position_of]
    if not missing and len(position_of) == len(given):
        return [position_of[name] for name in wanted]
    if not missing:
        repeated = next(name for place, name in enumerate(given) if position_of[name] != place)
        raise ValueError(f"the readings have two columns named {repeated!r}")
    names_are_users = design.column_names and (
        design.measurements.kind in (Kind.sensors, Kind.all_columns) or is_panel(design)
    )
    if len(missing) == len(wanted) and not names_are_users:
        return list(range(len(given)))
    raise ValueError(
        f"the readings have no column {missing[0]!r}; for a dead sensor, give a column of NaN"
    )
