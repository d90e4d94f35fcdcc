"""Where the columns of a data set lie: on a grid, on a map, along a spectrum or at points."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core

_COMPASS = {"degrees_north": "NS", "degrees_east": "EW"}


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
        The grid that a row fills in row-major order: (bins,), (rows, columns), or
        (rows, columns, 3) for colour images. Empty if there is no grid.
    axes : tuple of Axis
        One for each dimension of `shape`, or none if the grid is only counted, as pixels are.
    points : tuple of Axis
        Coordinates with a value for every column: mesh nodes, stations or a curved grid.
    variable, units : str
        The name and units of what is measured.
    """

    shape: tuple[int, ...] = ()
    axes: tuple[Axis, ...] = ()
    points: tuple[Axis, ...] = ()
    variable: str = ""
    units: str = ""

    @property
    def is_colour(self) -> bool:
        """Whether the grid is an image with red, green and blue as its last dimension."""
        return len(self.shape) == 3 and self.shape[2] == 3 and not self.axes

    def describe(self, column: int) -> str:
        """The place in words: "row 21, column 31" or "34°N 142°E". Counting starts at 0."""
        if self.points:
            return f"column {column} ({_join([(axis, column) for axis in self.points])})"
        if len(self.shape) < 2 and not self.axes:
            return f"column {column}"
        cell = [int(index) for index in np.unravel_index(column, self.shape)]
        if self.axes:
            return _join(list(zip(self.axes, cell, strict=True)))
        if self.is_colour:
            return f"row {cell[0]}, column {cell[1]}, {('red', 'green', 'blue')[cell[2]]}"
        layers = "".join(f"layer {index}, " for index in cell[:-2])
        return f"{layers}row {cell[-2]}, column {cell[-1]}"

    def positions(self) -> dict[str, NDArray[np.float64]]:
        """Each coordinate by name, with a value for every column."""
        if self.points or not self.shape:
            return {axis.name: np.asarray(axis.values, float) for axis in self.points}
        cells = np.indices(self.shape, float).reshape(len(self.shape), -1)
        if self.axes:
            pairs = zip(self.axes, cells.astype(int), strict=True)
            return {axis.name: np.asarray(axis.values, float)[cell] for axis, cell in pairs}
        if self.is_colour:
            cells = cells[:2]
        return dict(zip(("column", "row", "layer"), cells[::-1], strict=False))

    def coordinates(self) -> NDArray[np.float64] | None:
        """Columns x dimensions, for `min_distance`. On a map they are in kilometres."""
        positions = self.positions()
        by_units = {axis.units: positions[axis.name] for axis in self.points or self.axes}
        if by_units.keys() >= _COMPASS.keys():
            return _core.earth_coordinates(*(by_units[units].tolist() for units in _COMPASS))
        return np.column_stack(list(positions.values())) if positions else None

    def to_note(self) -> str:
        """The JSON that a design keeps as its note "layout"."""
        parts = {**vars(self), "shape": list(self.shape)}
        parts["axes"] = [vars(axis) for axis in self.axes]
        parts["points"] = [vars(axis) for axis in self.points]
        return json.dumps({name: part for name, part in parts.items() if part})

    @classmethod
    def from_notes(cls, notes: Mapping[str, str], n_columns: int) -> Layout:
        """The layout in a design's notes, or an empty one if they hold none."""
        try:
            stored = dict(json.loads(notes.get("layout", "{}")))
            axes, points = (
                tuple(
                    Axis(str(axis["name"]), list(map(float, axis["values"])), str(axis["units"]))
                    for axis in stored.get(part, ())
                )
                for part in ("axes", "points")
            )
            shape = tuple(map(int, stored.get("shape", ())))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError("the layout in the design's notes is damaged") from error
        variable, units = (str(stored.get(part, "")) for part in ("variable", "units"))
        return cls(shape, axes, points, variable, units).checked(n_columns)

    def checked(self, n_columns: int) -> Layout:
        """This layout, after making sure that it places exactly `n_columns` columns."""
        if self.shape and (math.prod(self.shape) != n_columns or min(self.shape) < 1):
            grid = " x ".join(map(str, self.shape))
            raise ValueError(f"a grid of {grid} does not hold {n_columns} columns")
        sizes = tuple(len(axis.values) for axis in self.axes)
        if sizes not in ((), self.shape) or any(len(p.values) != n_columns for p in self.points):
            raise ValueError(f"the coordinates do not place {n_columns} columns")
        return self


def make_axis(name: str, values: NDArray[Any], units: str = "") -> Axis:
    """An axis, with the many spellings of latitude and longitude made one."""
    spelling = units.lower().replace("degrees", "degree").replace("_", "")
    if spelling in ("degreenorth", "degreen") or name.lower() in ("lat", "latitude"):
        units = "degrees_north"
    elif spelling in ("degreeeast", "degreee") or name.lower() in ("lon", "longitude"):
        units = "degrees_east"
    if not np.isfinite(values).all():
        raise ValueError(f"the coordinate {name!r} has missing values")
    return Axis(name, np.asarray(values, float).ravel().tolist(), units)


def _join(places: list[tuple[Axis, int]]) -> str:
    on_map = sorted((p for p in places if p[0].units in _COMPASS), key=lambda p: p[0].units)
    parts = [" ".join(axis.describe(index) for axis, index in reversed(on_map))]
    parts += [axis.describe(index) for axis, index in places if axis.units not in _COMPASS]
    return ", ".join(filter(None, parts))
