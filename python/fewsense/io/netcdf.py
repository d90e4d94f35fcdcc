"""Which variable of a NetCDF file is the field, what its rows are, and where it lies."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import check_size
from fewsense.io.layout import Axis, Layout, compass, make_axis
from fewsense.io.names import as_text, choose, distinct, folded
from fewsense.io.netcdf_files import decoded, open_variables
from fewsense.io.stored import POINTS, place_columns

NETCDF = (".nc", ".nc4", ".cdf")
_MEMBER = re.compile(r"(?i)(ensemble_?)?members?(_id)?|ens(emble)?\d*|reali[sz]ation|number|runs?")
_COMPONENT = re.compile(r"(?i)comp(onents?)?|directions?|dof")
_REFERENCES = (
    "coordinates",
    "bounds",
    "climatology",
    "grid_mapping",
    "cell_measures",
    "ancillary_variables",
)
#: Attributes that would be untrue of a field that is written back, or name what it lacks.
_UNWRITTEN = (
    *_REFERENCES[:3],
    *_REFERENCES[4:],
    "valid_range",
    "valid_min",
    "valid_max",
    "actual_range",
)


def read_netcdf(path: Path, options: ReadOptions) -> Dataset:
    """A row for each time, and for each member of an ensemble."""
    with open_variables(path) as variables:
        asked = {
            folded(n) for n in (*options.reserved, options.names or "", options.coordinates or "")
        }
        return _Field(path, variables, _choose_field(variables, options, asked), asked).dataset(
            options
        )


def _short(name: str) -> str:
    return name.rpartition("/")[2]


def _named_in(variable: Any, *attributes: str) -> list[str]:
    return [_short(w) for key in attributes for w in str(variable.attrs.get(key, "")).split()]


def _compass(name: str, variable: Any) -> str:
    units, standard = (str(variable.attrs.get(key, "")) for key in ("units", "standard_name"))
    return compass(standard, units) or compass(_short(name))


def _is_time(name: str, variable: Any) -> bool:
    is_counted = " since " in str(variable.attrs.get("units")) or variable.attrs.get("axis") == "T"
    return is_counted or _short(name).lower() in ("time", "times", "t")


def _time_dimension(field: Any, variables: Mapping[str, Any]) -> str | None:
    along = [
        (_short(name) != v.dims[0], v.dims[0])
        for name, v in variables.items()
        if v.ndim == 1
        and v is not field
        and _is_time(name, v)
        and _short(name) in (v.dims[0], *_named_in(field, "coordinates"), "time")
    ]
    named = [d for d in field.dims if re.match(r"(?i)(\w+_)?time", d)]
    found = [d for _, d in sorted(along) if d in field.dims] + named
    return next((d for d in found if field.sizes[d] > 1), found[0] if found else None)


def _choose_field(variables: Mapping[str, Any], options: ReadOptions, asked: set[str]) -> str:
    numeric = [name for name, v in variables.items() if v.dtype.kind in "iufb" and v.ndim]
    helpers = {name for v in variables.values() for name in _named_in(v, *_REFERENCES)} | {*POINTS}
    likely = [
        name
        for name in numeric
        if _short(name) not in helpers.union(variables[name].dims)
        and folded(name) not in asked
        and not _compass(name, variables[name])
        and not name.endswith(("_bnds", "_bounds"))
    ]
    likely = [name for name in likely if name.removesuffix("_std") not in set(likely) - {name}]

    def rank(name: str) -> tuple[bool, ...]:
        v = variables[name]
        is_timed = _time_dimension(v, variables) is not None
        is_whole = not any(set(v.dims) < set(variables[other].dims) for other in likely)
        is_matrix = sum(size > 1 for size in v.shape) > 1
        return (
            _short(name) == options.preferred,
            name == "X",
            is_matrix,
            is_timed,
            is_timed or is_whole,
        )

    ranks = {name: rank(name) for name in likely}
    best = [name for name in likely if ranks[name] == max(ranks.values())]
    variable = next((n for n in numeric if _short(n) == options.variable != n), options.variable)
    return choose(
        numeric, options.variable if options.variable in numeric else variable, "variable", best
    )


class _Field:
    """One variable, with the others that lie along its dimensions, in whatever group."""

    def __init__(
        self, path: Path, variables: Mapping[str, Any], name: str, asked: set[str]
    ) -> None:
        self._path, self._name, self._raw = path, name, variables[name]
        self._sizes = dict(self._raw.sizes)
        self._time = _time_dimension(self._raw, variables)
        self._listed = _named_in(self._raw, "coordinates")
        self._asked = {
            n: v for n, v in variables.items() if folded(n) in asked or _short(n) in POINTS
        }
        # Of two with one name, that in the nearer group comes last and stays.
        nearness = sorted(
            variables, key=lambda other: (name.startswith(other[: -len(_short(other))]), len(other))
        )
        self._beside = {
            _short(other): v
            for other in nearness
            if (v := variables[other]) is not self._raw
            and all(
                self._sizes.get(d) == v.sizes[d] for d in v.dims[: -1 if v.dtype == "S1" else None]
            )
        }

    def dataset(self, options: ReadOptions) -> Dataset:
        rows = self._row_dimensions(options.transpose)
        columns = [d for d in self._sizes if d not in rows]
        shape = [math.prod(self._sizes[d] for d in part) for part in (rows, columns)]
        check_size(shape)
        field = decoded(self._path, self._raw)
        data = Dataset(
            field.transpose(*rows, *columns).values.reshape(shape), in_time_order=bool(self._time)
        )
        along_columns, along_rows = {}, {}
        for name, raw in self._beside.items():
            if _compass(name, raw) and self._time in raw.dims and raw.ndim > 2:
                raw = raw[{self._time: 0}]  # some models write their grid anew at each time
            dimensions = set(raw.dims) & self._sizes.keys()
            if dimensions <= set(columns):
                along_columns[name] = decoded(self._path, raw)
            elif dimensions <= set(rows):
                along_rows[name] = decoded(self._path, raw)
        data.variables = {n: self._spread(v, columns) for n, v in along_columns.items() if v.ndim}
        data.variables |= {n: self._spread(v, rows) for n, v in along_rows.items()}
        for name, raw in self._asked.items():
            if name not in data.variables:
                first = [d for d in (*rows, *columns) if d in raw.dims]
                data.variables[name] = np.atleast_1d(
                    decoded(self._path, raw).transpose(*first, ...).values
                )
        record = {
            "dimensions": list(self._sizes),
            "sizes": [(d, self._sizes[d]) for d in columns],
            "attributes": _attributes(field),
            "rows": rows[-1:],
            **self._name_rows(data, rows),
        }
        wanted = {*columns, *self._listed, *_named_in(field, "grid_mapping")}
        record["coordinates"] = {
            name: [v.dims, _plain(v), _attributes(v), v.dtype.str]
            for name, v in along_columns.items()
            if (name in wanted or _compass(name, v))
            and name != record.get("time")
            and " since " not in str(v.attrs.get("units"))
        }
        self._place(data, [d for d in columns if self._sizes[d] > 1], along_columns, record)
        return data

    def _row_dimensions(self, transpose: bool) -> list[str]:
        def is_member(dimension: str) -> bool:
            attributes = self._beside[dimension].attrs if dimension in self._beside else {}
            return bool(
                _MEMBER.fullmatch(attributes.get("standard_name", dimension))
                or _MEMBER.fullmatch(dimension)
            )

        dimensions = list(self._sizes)
        members = [d for d in dimensions if d != self._time and is_member(d) and self._sizes[d] > 1]
        if self._time or members:
            return members[:1] + [self._time] * bool(self._time)  # type: ignore[list-item]
        mapped = {d for name, v in self._beside.items() if _compass(name, v) for d in v.dims}
        is_snapshot = self._scalar_time() or mapped.issuperset(
            d for d in dimensions if self._sizes[d] > 1
        )
        if is_snapshot or (len(dimensions) == 2 and set(dimensions) == {"x", "y"}):
            return []
        unmapped = [d for d in dimensions if d not in mapped]
        return [unmapped[-1 if transpose else 0]]

    def _scalar_time(self) -> str | None:
        found = [n for n, v in self._beside.items() if v.ndim == 0 and _is_time(n, v)]
        return min(found, key=lambda name: (name != "valid_time", name != "time"), default=None)

    def _spread(self, variable: Any, dimensions: list[str]) -> NDArray[Any]:
        values = variable.set_dims({d: self._sizes[d] for d in dimensions}).values.ravel()
        return as_text(values) if values.dtype.kind in "SO" else np.array(values)

    def _name_rows(self, data: Dataset, rows: list[str]) -> dict[str, Any]:
        """Gives the rows their times and groups, and returns how the file writes its times."""
        if len(rows) == 2:
            member = data.groups = rows[0]
            counted = np.arange(self._sizes[member]).repeat(self._sizes[rows[1]])
            data.variables.setdefault(member, counted)
            data.remarks.append(f"each {member}'s times follow the last one's, as a group of rows")
        timed = [n for n, v in self._beside.items() if v.dims == (self._time,) and _is_time(n, v)]
        name = (
            min(timed, key=lambda n: n != self._time, default=None) if rows else self._scalar_time()
        )
        if name is None:
            data.identifier = next((d for d in rows[-1:] if d in data.variables), None)
            return {}
        raw = self._beside[name]
        times = decoded(self._path, raw)
        with suppress(ValueError, OverflowError):  # months and years have no one length
            times = decoded(self._path, raw, dates=True)
        data.variables[name] = self._spread(times.copy(data=_as_texts(times.values)), rows)
        data.identifier, data.time_variables, data.in_time_order = name, (name,), True
        encoding = {key: str(raw.attrs[key]) for key in ("units", "calendar") if key in raw.attrs}
        calendar = times.values.flat[0].calendar if times.dtype == object else ""
        about = {"attributes": _attributes(times), "encoding": encoding, "type": times.dtype.str}
        return {"time": name, "calendar": calendar, "times": about}

    def _place(
        self, data: Dataset, dimensions: list[str], beside: dict[str, Any], record: dict[str, Any]
    ) -> None:
        numeric = {n: v for n, v in beside.items() if v.dtype.kind in "iuf" and v.size > 1}

        def axis(name: str, values: NDArray[Any]) -> Axis:
            if name not in numeric:
                return Axis(name, values.tolist())
            units = str(numeric[name].attrs.get("units", ""))
            made = make_axis(
                {"degrees_north": "lat", "degrees_east": "lon"}.get(
                    _compass(name, numeric[name]), name
                ),
                values,
                units,
            )
            return Axis(name, made.values, made.units)

        shape = tuple(self._sizes[d] for d in dimensions)
        axes = tuple(
            axis(d, numeric[d].values if d in numeric else np.arange(float(size)))
            for d, size in zip(dimensions, shape, strict=True)
        )
        auxiliary = [n for n in numeric if n not in dimensions]
        on_map = {_compass(n, numeric[n]) for n in numeric if n in dimensions}
        placing = [
            n
            for n in auxiliary
            if n in self._listed or _compass(n, numeric[n]) not in {"", *on_map}
        ]
        placing = sorted(
            placing, key=lambda n: (not _compass(n, numeric[n]), n not in self._listed)
        )
        points = tuple(axis(name, data.variables[name]) for name in placing)
        grid = Layout(shape, axes)
        if points:
            covered = {d for name in placing for d in numeric[name].dims}
            rest = grid.take(np.arange(math.prod(shape))).points
            points += tuple(
                a for a in rest if a.name not in covered and not _COMPONENT.fullmatch(a.name)
            )
        is_placed = not points and not numeric.keys().isdisjoint(dimensions)
        name, units = _short(self._name), str(self._raw.attrs.get("units", ""))
        shape = shape if len(shape) > 1 or is_placed else ()
        data.layout = Layout(shape, axes if is_placed else (), points, name, units, netcdf=record)
        others = [k for k, d in enumerate(dimensions) if not _COMPONENT.fullmatch(d)]
        if 0 < len(others) < len(dimensions):
            nodes = np.ravel_multi_index(tuple(grid.cells()[others]), [shape[k] for k in others])
            data.devices = [f"node {node}" for node in np.ravel(nodes).tolist()]
        for key in data.variables.keys() & POINTS:
            if not points and data.variables[key].ndim == 2:
                with suppress(ValueError):  # they are the places of something else
                    place_columns(data, tuple(map(make_axis, "xyz", data.variables[key].T)))
        worded = [
            n for n, v in beside.items() if v.dtype.kind in "SUO" and list(v.dims) == dimensions[:2]
        ]
        worded.sort(
            key=lambda n: (n not in dimensions, len(set(data.variables[n])) < math.prod(grid.shape))
        )
        if worded and len(dimensions) == 1:
            data.names = distinct(data.variables[worded[0]])


def _as_texts(times: NDArray[Any]) -> NDArray[Any]:
    """Dates such as "2020-01-31", with the time of day unless that is midnight. Numbers stay."""
    if times.dtype.kind not in "MO":
        return times
    if times.dtype.kind == "M" and (times == times.astype("M8[s]")).all():
        times = times.astype("M8[s]")
    texts = (
        text.replace("T", " ").removesuffix(" 00:00:00")
        for text in times.astype(str).ravel().tolist()
    )
    return np.array(list(texts)).reshape(times.shape)


def _plain(variable: Any) -> Any:
    values = variable.values
    return (as_text(values).reshape(values.shape) if values.dtype.kind in "SO" else values).tolist()


def _attributes(variable: Any) -> dict[str, Any]:
    kept = {
        k: np.asarray(v) for k, v in variable.attrs.items() if k not in _UNWRITTEN and k[0] != "_"
    }
    return {key: value.tolist() for key, value in kept.items() if value.dtype.kind in "iufU"}
