"""A design's sensors as the devices that one buys, and the limits that they keep."""

import json
import re
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsense import _core
from fewsense._native import from_json
from fewsense.io.descriptions import column_labels
from fewsense.io.names import listed


@dataclass(frozen=True)
class Device:
    """One sensor, which reads one column or several."""

    name: str
    columns: list[int]
    is_installed: bool
    cost: float | None


def stated(design: Any, *, role: str = "", form: str = "") -> dict[str, Any]:
    """The options of that role or form to which the design was given a value."""
    task = _core.find_task(design.task.fixed_task or design.task.name)
    options = from_json(design.recipe.options)
    names = (option.name for option in task.options if role == option.role or form == option.form)
    return {
        name: value
        for name in names
        if (len(value) if isinstance(value := options.get(name), Sized) else value)
    }


def stated_columns(design: Any, role: str) -> list[int]:
    """The columns that are "installed" or "unavailable"."""
    return [column for columns in stated(design, role=role).values() for column in columns]


def has_limits(design: Any) -> bool:
    """Whether anything but the number of measurements restricts the design."""
    facts = {
        name for form in ("devices", "per_column", "places") for name in stated(design, form=form)
    }
    return bool(stated(design, role="budget") or stated(design, role="limit").keys() - facts)


def device_groups(design: Any) -> list[list[int]]:
    """The columns of each device that the design was told of."""
    if design.summary.sensors.candidates.size:  # the limits then speak of a catalogue's rows
        return []
    return next(iter(stated(design, form="devices").values()), [])


def _shared_name(labels: list[str]) -> str:
    """Such as "smoker" for smoker=no and smoker=yes, or else all of them."""
    stem, *others = {re.sub(r"=.*|[_.:-][^_.:=-]*$", "", label) for label in labels}
    return listed(labels, 3) if others or len(labels) == 1 else stem


def devices_of(design: Any, columns: Iterable[int]) -> list[Device]:
    """The devices that read these columns, each once, in their order."""
    groups = device_groups(design)
    names = json.loads(design.notes.get("device_names", "[]"))
    group_of = {column: k for k, group in enumerate(groups) for column in group}
    # A column that is in no group is a device by itself.
    keys = dict.fromkeys(group_of.get(column, -1 - column) for column in columns)
    members = {key: groups[key] if key >= 0 else [-1 - key] for key in keys}
    read = [column for own in members.values() for column in own]
    label_of = dict(zip(read, column_labels(design, read), strict=True))
    installed = set(stated_columns(design, "installed"))
    lone_before = np.cumsum([j not in group_of for j in range(design.measurements.n_columns)]) - 1
    costs = np.array(from_json(design.recipe.options).get("costs") or (), float)

    def cost(key: int) -> float | None:
        if len(costs) == len(lone_before):
            return float(costs[members[key]].sum())
        place = key if key >= 0 else len(groups) + lone_before[-1 - key]  # one for each device
        return float(costs[place]) if place < len(costs) else None

    return [
        Device(
            str(names[key]) if 0 <= key < len(names) else _shared_name([label_of[j] for j in own]),
            own,
            not installed.isdisjoint(own),
            cost(key),
        )
        for key, own in members.items()
    ]


def n_devices(design: Any) -> int:
    """How many there were to choose from, without the places that have no values, such as land."""
    groups = device_groups(design)
    absent = set(np.flatnonzero(np.isnan(design.summary.column_means)).tolist())
    n_not_alone = len({*absent, *(column for own in groups for column in own)})
    return (
        int(design.measurements.n_columns)
        - n_not_alone
        + sum(not absent.issuperset(own) for own in groups)
    )
