"""What a design's answers are quantities of, and their units."""

import json
import re
from typing import Any

from fewsense.io.layout import Layout

_UNITS_IN_NAME = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]")


def _layout(design: Any) -> Layout:
    return Layout.from_notes(design.notes, design.measurements.n_columns)


def variable_name(design: Any) -> str:
    """What the rows hold, with the longer name that its file gave it; empty if that is unknown."""
    layout = _layout(design)
    if layout.parts:
        return " and ".join(part.variable for part in layout.parts)
    attributes = layout.netcdf.get("attributes", {})
    long_name = attributes.get("long_name") if isinstance(attributes, dict) else None
    return f"{long_name} ({layout.variable})" if long_name else layout.variable


def output_labels(design: Any) -> list[str]:
    """The names of the targets or amounts."""
    return list(design.output_names or (f"output {k}" for k in range(design.n_outputs)))


def output_units(design: Any) -> list[str]:
    """Each target's units, from its table's row of units or its name, such as "flow (m/s)"."""
    known = json.loads(design.notes.get("target_units", "{}"))
    names = output_labels(design) if design.question.name == "targets" else [""] * design.n_outputs
    in_names = (match[2] if (match := _UNITS_IN_NAME.fullmatch(name)) else "" for name in names)
    units = (str(known.get(name) or own) for name, own in zip(names, in_names, strict=True))
    return [unit.strip("()[]-") and unit.strip("()[]") for unit in units]


def common_units(design: Any) -> str | None:
    """The units that all the answers share: empty if they have no name, None if they may differ."""
    if design.question.name != "field":
        units = set(output_units(design))
        return units.pop() if design.n_outputs == 1 or (len(units) == 1 and all(units)) else None
    layout = _layout(design)
    if layout.parts:
        return None
    if any(layout.column_units):
        return layout.column_units[0] if len(set(layout.column_units)) == 1 else None
    return layout.units if layout.units or layout.shape or layout.points else None
