"""The tasks' options, which C++ declares, as Python's parameters: their values and their help."""

import inspect
import json
import textwrap
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fewsense import _core, _native
from fewsense._times import duration_text

#: Indices, names, or a flag for each column.
Columns: TypeAlias = int | str | Iterable[int | str] | ArrayLike
PerColumn: TypeAlias = ArrayLike | Mapping[str, float] | Mapping[int, float]
Devices: TypeAlias = ArrayLike | Iterable[Columns] | Mapping[str, Columns]
Regions: TypeAlias = Iterable[Sequence[object]] | Mapping[str, Sequence[object]]
ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"]
Seed: TypeAlias = int | np.random.RandomState | None

_FORM_TYPES = {
    "numbers": "array of float",
    "names": "list of str",
    "columns": "list of int or str",
    "per_column": "float, array or dict",
    "per_class": 'dict or "balanced"',
    "spectrum": "float or array of float",
    "devices": "array of labels, or a list or dict of each device's columns",
    "regions": "list or dict of (columns, least, most)",
    "places": "array",
    "masks": "array of shape (masks, columns)",
    "weights": "array of shape (projections, columns)",
    "shares": "array of float",
    "duration": "float, str or timedelta",
    "catalogue": "array or DataFrame of shape (candidates, columns)",
    "importance": "array or dict",
    "units": "str, list of str or dict",
}


def _entry(option: _core.Option) -> str:
    kind = _FORM_TYPES.get(option.form, option.type)
    if option.choices:
        kind = "{" + ", ".join(map(json.dumps, option.choices)) + "}"
    default = json.loads(option.default_json)
    text = option.help + " None otherwise reads every column." * (option.role == "size")
    body = textwrap.fill(text, 96, initial_indent="    ", subsequent_indent="    ")
    return f"{option.name} : {kind}, {'optional' if default is None else f'{default=}'}\n{body}"


def documented(docstring: str | None, task: _core.Task) -> str:
    """A numpydoc docstring, with the task's options added to its parameters."""
    opening, heading, rest = inspect.cleandoc(docstring or "").partition("\n\nAttributes\n")
    if "\nParameters\n" not in opening:
        opening += "\n\nParameters\n----------"
    return "\n".join([opening, *map(_entry, task.options)]) + heading + rest


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _by_column(parameter: str, values: Any, names: Sequence[str], n_columns: int) -> Any:
    """A value for each column, in order, from a list or from a mapping whose keys are columns."""
    if not hasattr(values, "keys"):
        return values
    given = dict(values)
    by_index = dict(
        zip(
            _native.column_indices(parameter, list(given), names, n_columns),
            given.values(),
            strict=True,
        )
    )
    for column in range(n_columns):
        if column not in by_index:
            name = repr(names[column]) if names else f"column {column}"
            raise ValueError(f"{parameter} has no value for {name}")
    return [by_index[column] for column in range(n_columns)]


def _devices(groups: Any, names: Sequence[str], n_columns: int) -> list[Any]:
    members = list(groups.values() if isinstance(groups, Mapping) else groups)
    if all(_is_list(member) for member in members):
        return [
            _native.column_indices("column_groups", member, names, n_columns) for member in members
        ]
    labels = _by_column("column_groups", groups, names, n_columns)
    if len(labels) != n_columns:
        raise ValueError(f"column_groups has {len(labels)} labels for {n_columns} columns")
    devices: dict[Any, list[int]] = {}
    for column, label in enumerate(labels):
        devices.setdefault(label, []).append(column)
    return list(devices.values())


def device_names(groups: Any, names: Sequence[str], n_columns: int) -> list[str]:
    """What `column_groups` calls its devices, in their order; nothing if it only lists them."""
    is_mapping = isinstance(groups, Mapping)
    if groups is None or all(map(_is_list, groups.values() if is_mapping else groups)):
        return list(map(str, groups)) if is_mapping else []
    labels = dict.fromkeys(_by_column("column_groups", groups, names, n_columns))
    return list(labels) if all(isinstance(label, str) for label in labels) else []


def _region(name: Any, region: Any, names: Sequence[str], n_columns: int) -> dict[str, Any]:
    if not isinstance(region, Mapping):
        if not _is_list(region) or not 2 <= len(region) <= 3 or isinstance(region[0], Integral):
            raise ValueError(f"regions holds {region!r}, but each must be (columns, least, most)")
        region = dict(zip(("columns", "least", "most"), region, strict=False))
    columns = _native.column_indices("regions", region.get("columns"), names, n_columns)
    return {"name": str(name), **region, "columns": columns}


def _catalogue(table: Any, names: Sequence[str]) -> dict[str, object]:
    """As a design file holds a matrix, which is compact and may have NaN."""
    if names and set(names) <= set(getattr(table, "columns", ())):
        table = table[list(names)]
    dense = table.toarray() if hasattr(table, "toarray") else _native.with_nan(table)
    weights = np.ascontiguousarray(dense, "<f8")
    if weights.ndim != 2 or not weights.size:
        raise ValueError(f"catalogue has the shape {weights.shape}, not candidates x columns")
    return {"type": "float64", "shape": weights.shape, "base64": b64encode(weights.data).decode()}


def candidate_names(catalogue: Any) -> list[str]:
    """Those in a DataFrame's index, if it has any."""
    names = list(catalogue.index) if hasattr(catalogue, "columns") else []
    return names if all(isinstance(name, str) for name in names) else []


def converted(option: _core.Option, value: Any, names: Sequence[str], n_columns: int) -> object:
    """A parameter's value as its task takes it, with columns as indices."""
    if value is None:
        return None
    match option.form:
        case "columns":
            return _native.column_indices(option.name, value, names, n_columns)
        case "per_column" | "importance":
            numbers = np.ravel(_by_column(option.name, value, names, n_columns)).astype(float)
            # As text, a value that is not finite reaches the check that names its column.
            return [x if np.isfinite(x) else str(x).replace("nan", "NaN") for x in numbers.tolist()]
        case "spectrum":
            return np.ravel(value)
        case "names":
            return list(map(str, np.ravel(value)))
        case "units":
            return list(map(str, np.ravel(_by_column(option.name, value, names, n_columns))))
        case "duration":
            return duration_text(value)
        case "catalogue":
            return _catalogue(value, names)
        case "places":
            places = np.asarray(value, dtype=float)
            return places[:, np.newaxis] if places.ndim == 1 else places
        case "devices":
            return _devices(value, names, n_columns)
        case "regions":
            named = value.items() if isinstance(value, Mapping) else (("", r) for r in value)
            return [_region(name, region, names, n_columns) for name, region in named]
        case "masks":
            return _native.binary_masks(value)
    return value
