"""Where the columns of a data set lie: on a grid, on a map, along a spectrum or at points."""

from __future__ import annotations

import bisect
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core

_COMPASS = {"degrees_north": "NS", "degrees_east": "EW"}
_ON_MAP = {"degrees_north": "lat", "degrees_east": "lon"}
#: How the name of a table's column begins if it holds a coordinate.
COORDINATE = re.compile(
    r"(?i)([xyz]|lat|lon|long|lng|latitude|longitude|easting|northing|depth|height|elevation"
    r"|altitude)(?![a-z\d])"
)


@dataclass(frozen=True)
class Axis:
    """One coordinate. Latitude has the units "degrees_north" and longitude "degrees_east"."""

    name: str
    values: list[float]
    units: str = ""

    def describe(self, index: int) -> str:
        """The value at `index` in words, such as "34°N" or "depth 5 m"."""
        value = self.values[index]
        if self.units not in _COMPASS:
            return f"{self.name} {value:.7g} {self.units}".rstrip()
        if value > 180:
            value -= 360
        return f"{abs(value):.7g}°{_COMPASS[self.units][value < 0]}"


@dataclass(frozen=True)
class Layout:
    """The place of each column. Every part is optional, and a design keeps it in its notes.

    Attributes
    ----------
    shape : tuple of int
        The grid that a row fills: (bins,), (rows, columns), or
        (rows, columns, 3) for colour images. Empty if there is no grid.
    axes : tuple of Axis
        One for each dimension of `shape`, or none if the grid is only counted, as pixels are.
    points : tuple of Axis
        Coordinates with a value for every column: mesh nodes, stations or a curved grid.
    variable, units : str
        The name and units of what is measured.
    column_units : tuple of str
        Each column's own units, if a table gives them.
    column_major : bool
        The grid is filled column by column, as MATLAB does, and not row by row.
    has_bands : bool
        The grid is an image whose last dimension is its bands, however many.
    netcdf : dict
        The dimensions, coordinates and attributes with which to write a field back.
    mesh : dict
        The `nodes` and `cells` of a mesh, and whether the values are `at_nodes`.
    parts : tuple of Layout
        Those of several variables that lie side by side. The last of `points` then numbers them.
    """

    shape: tuple[int, ...] = ()
    axes: tuple[Axis, ...] = ()
    points: tuple[Axis, ...] = ()
    variable: str = ""
    units: str = ""
    column_units: tuple[str, ...] = ()
    column_major: bool = False
    has_bands: bool = False
    netcdf: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    mesh: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    parts: tuple[Layout, ...] = field(default=(), compare=False, repr=False)

    @property
    def is_colour(self) -> bool:
        """Whether the grid is an image with red, green and blue as its last dimension."""
        return len(self.shape) == 3 and self.shape[2] == 3 and not self.axes

    def units_of(self, column: int) -> str:
        return self.column_units[column] if self.column_units else self.units

    def cells(self, columns: Any = None) -> NDArray[np.intp]:
        """The index along each dimension of the grid, for some columns or for all."""
        columns = np.arange(math.prod(self.shape)) if columns is None else columns
        return np.array(np.unravel_index(columns, self.shape, "F" if self.column_major else "C"))

    def on_grid(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Rows x columns as rows x the grid."""
        return rows.reshape((len(rows), *self.shape), order="F" if self.column_major else "C")

    def describe(self, column: int) -> str:
        """The place in words: "row 21, column 31" or "34°N 142°E". Counting starts at 0."""
        if self.parts:
            numbers = self.points[-1].values
            part = self.parts[int(numbers[column])]
            own = column - bisect.bisect_left(numbers, numbers[column])
            return f"{part.variable} at {part.describe(own)}"
        if self.mesh and self.shape:
            node, component = divmod(column, self.shape[1])
            place = _join([(axis, column) for axis in self.points])
            return f"{'node' if self.mesh['at_nodes'] else 'cell'} {node}.{component} ({place})"
        if self.points:
            known = [(axis, column) for axis in self.points if math.isfinite(axis.values[column])]
            return f"column {column} ({_join(known)})".removesuffix(" ()")
        if len(self.shape) < 2 and not self.axes:
            return f"column {column}"
        cell = self.cells(column).tolist()
        if self.axes:
            return _join(list(zip(self.axes, cell, strict=True)))
        if self.is_colour or self.has_bands:
            band = ("red", "green", "blue")[cell[2]] if self.is_colour else f"band {cell[2]}"
            return f"row {cell[0]}, column {cell[1]}, {band}"
        layers = "".join(f"layer {index}, " for index in cell[:-2])
        return f"{layers}row {cell[-2]}, column {cell[-1]}"

    def positions(self) -> dict[str, NDArray[np.float64]]:
        """Each coordinate by name, with a value for every column."""
        if self.points or not self.shape:
            return {axis.name: np.asarray(axis.values, float) for axis in self.points}
        cells = self.cells()
        if self.axes:
            pairs = zip(self.axes, cells, strict=True)
            return {axis.name: np.asarray(axis.values, float)[cell] for axis, cell in pairs}
        if self.is_colour or self.has_bands:
            cells = cells[:2]
        return dict(zip(("column", "row", "layer"), cells[::-1].astype(float), strict=False))

    def places(self) -> dict[str, NDArray[np.float64]]:
        """`positions` under names that files share: "lat", "lon", and the rest in lower case."""
        usual = {axis.name: usual_name(axis) for axis in self.points or self.axes}
        return {usual.get(name, name): values for name, values in self.positions().items()}

    def take(self, columns: Sequence[int] | NDArray[np.intp]) -> Layout:
        """The layout of some columns, which are then points."""
        positions = self.positions()
        points = tuple(
            Axis(axis.name, positions[axis.name][columns].tolist(), axis.units)
            for axis in self.points or self.axes
        )
        own = tuple(self.column_units[j] for j in columns) if self.column_units else ()
        return Layout((), (), points, self.variable, self.units, own)

    def coordinates(self) -> NDArray[np.float64] | None:
        """Columns x dimensions, for `min_distance`. On a map they are in kilometres."""
        positions = {name: filled(values) for name, values in self.positions().items()}
        by_units = {axis.units: positions[axis.name] for axis in self.points or self.axes}
        if by_units.keys() >= _COMPASS.keys():
            return _core.earth_coordinates(*(by_units[units].tolist() for units in _COMPASS))
        return np.column_stack(list(positions.values())) if positions else None

    def each_variable(self, n_columns: int) -> Iterator[tuple[Layout, slice]]:
        """The layout and the columns of each variable, or of the only one."""
        numbers = self.points[-1].values if self.parts else [0.0] * n_columns
        for k, part in enumerate(self.parts or (self,)):
            yield part, slice(bisect.bisect_left(numbers, k), bisect.bisect_right(numbers, k))

    def areas(self) -> NDArray[np.float64] | None:
        """Each column's share of the Earth's surface, if they are the cells of a grid on a map."""
        if self.parts:
            each = [areas for part in self.parts if (areas := part.areas()) is not None]
            return np.concatenate(each) if len(each) == len(self.parts) else None
        places = self.places()
        if len(self.shape) < 2 or not places.keys() >= {"lat", "lon"}:
            return None
        angles = self.on_grid(np.array([places["lat"], places["lon"]]))
        along = [k for k in range(len(self.shape)) if (abs(np.diff(angles, axis=k + 1)) > 0).any()]
        if len(along) != 2:
            return None
        level = angles[:, *(slice(None) if k in along else 0 for k in range(len(self.shape)))]
        return np.asarray(_core.cell_areas(*level)[tuple(self.cells()[along])])

    def unit_names(self) -> list[str] | None:
        """For the option `units`: a name for each column, or one for all; None if unknown."""
        if self.parts:
            names = [part.units or part.variable for part in self.parts]
            return [names[int(number)] for number in self.points[-1].values]
        if any(self.column_units):
            return [unit or f"column {j}" for j, unit in enumerate(self.column_units)]
        return [self.units or "field"] if self.units or self.shape or self.points else None

    def _stored(self) -> dict[str, Any]:
        parts = {**vars(self), "shape": list(self.shape)}
        parts["axes"] = [vars(axis) for axis in self.axes]
        parts["points"] = [vars(axis) for axis in self.points]
        parts["parts"] = [part._stored() for part in self.parts]
        return {name: part for name, part in parts.items() if part}

    def to_note(self) -> str:
        """The JSON that a design keeps as its note "layout"."""
        text = json.dumps(self._stored(), default=np.ndarray.tolist)
        is_strict = "NaN" not in text and "Infinity" not in text
        return text if is_strict else json.dumps(json.loads(text, parse_constant=lambda _: None))

    @classmethod
    def from_notes(cls, notes: Mapping[str, str], n_columns: int) -> Layout:
        """The layout in a design's notes, or an empty one if they hold none."""
        try:
            layout = cls._from_stored(dict(json.loads(notes.get("layout", "{}"))))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError("the layout in the design's notes is damaged") from error
        return layout.checked(n_columns)

    @classmethod
    def _from_stored(cls, stored: dict[str, Any]) -> Layout:
        axes, points = (
            tuple(
                Axis(str(axis["name"]), _floats(axis["values"]), str(axis["units"]))
                for axis in stored.get(part, ())
            )
            for part in ("axes", "points")
        )
        shape = tuple(map(int, stored.get("shape", ())))
        return cls(
            shape,
            axes,
            points,
            variable=str(stored.get("variable", "")),
            units=str(stored.get("units", "")),
            column_units=tuple(map(str, stored.get("column_units", ()))),
            column_major=bool(stored.get("column_major")),
            has_bands=bool(stored.get("has_bands")) and len(shape) == 3,
            netcdf=dict(stored.get("netcdf", {})),
            mesh=dict(stored.get("mesh", {})),
            parts=tuple(cls._from_stored(dict(part)) for part in stored.get("parts", ())),
        )

    def checked(self, n_columns: int) -> Layout:
        """This layout, after making sure that it places exactly `n_columns` columns."""
        if self.shape and (math.prod(self.shape) != n_columns or min(self.shape) < 1):
            grid = " x ".join(map(str, self.shape))
            raise ValueError(f"a grid of {grid} does not hold {n_columns} columns")
        sizes = tuple(len(axis.values) for axis in self.axes)
        lengths = {len(self.column_units) or n_columns, *(len(p.values) for p in self.points)}
        if sizes not in ((), self.shape) or not lengths <= {n_columns}:
            raise ValueError(f"the coordinates do not place {n_columns} columns")
        if self.parts:
            numbers = self.points[-1].values if self.points else []
            if numbers != sorted(numbers) or set(numbers) != set(range(len(self.parts))):
                raise ValueError("the variables do not lie side by side")
            for part, columns in self.each_variable(n_columns):
                part.checked(columns.stop - columns.start)
        return self


def compass(name: str, units: str = "") -> str:
    """The one spelling of the units of a latitude or longitude; nothing for other coordinates."""
    spelling = units.lower().replace("degrees", "degree").replace("_", "").replace(" ", "")
    word = re.sub(r"(?i)^nav_|\s*[(\[].*|_deg\w*$", "", name).lower()
    if spelling in ("degreenorth", "degreen") or word in ("lat", "latitude"):
        return "degrees_north"
    is_east = spelling in ("degreeeast", "degreee") or word in ("lon", "long", "lng", "longitude")
    return "degrees_east" if is_east else ""


def make_axis(name: str, values: NDArray[Any], units: str = "") -> Axis:
    """An axis, with latitude and longitude in degrees however they are named."""
    values = np.asarray(values, float).ravel()
    if compass(name, units) and units.lower().startswith("rad"):
        values = np.degrees(values).round(9)
    return Axis(name, values.tolist(), compass(name, units) or units)


def usual_name(axis: Axis) -> str:
    return _ON_MAP.get(axis.units) or re.sub(r"\s*[(\[].*", "", axis.name).lower()


def filled(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Models give no place to cells that they mask. Those are put with the first that has one."""
    is_known = np.isfinite(positions)
    return np.where(is_known, positions, positions[is_known][0] if is_known.any() else 0)


def _floats(values: list[float | None]) -> list[float]:
    return [math.nan if value is None else float(value) for value in values]


def _join(places: list[tuple[Axis, int]]) -> str:
    on_map = sorted((p for p in places if p[0].units in _COMPASS), key=lambda p: p[0].units)
    parts = [" ".join(axis.describe(index) for axis, index in reversed(on_map))]
    parts += [axis.describe(index) for axis, index in places if axis.units not in _COMPASS]
    return ", ".join(filter(None, parts))
