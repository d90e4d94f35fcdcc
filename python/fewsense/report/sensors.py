"""The sensors to buy, the limits that they keep, and what could take their places."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewsense import _core, _native, plots
from fewsense.io.descriptions import column_labels
from fewsense.io.devices import Device, device_groups, devices_of, stated_columns
from fewsense.io.layout import Layout
from fewsense.io.names import listed
from fewsense.io.recommendation import bought_noun, candidate_noun, cost_text, counted
from fewsense.plots.canvas import Places
from fewsense.report.markup import Markup, picture, table, tag
from fewsense.results import Curve, Result

#: A column can stand in for a sensor if its likeness is at least this.
_ALIKE = 0.9
_MOST_STAND_INS = 3


def shopping_list(design: _core.Design) -> Iterator[Markup]:
    devices = devices_of(design, design.measurements.sensors)
    columns: dict[str, Any] = {
        "Rank": range(1, len(devices) + 1),
        bought_noun(design).title(): [device.name for device in devices],
    }
    if any(len(device.columns) > 1 for device in devices):
        columns["It reads"] = [listed(column_labels(design, own.columns)) for own in devices]
    else:
        columns["Column"] = [device.columns[0] for device in devices]
    if any(device.is_installed for device in devices):
        columns["State"] = ["installed" if device.is_installed else "new" for device in devices]
    if devices[0].cost is not None:
        columns["Cost"] = [cost_text([device]) for device in devices]
    yield table(list(columns), list(zip(*columns.values(), strict=True)))
    if limits := list(_limits(design)):
        yield tag("p", f"The design keeps these limits: {'; '.join(limits)}.")


def catalogue_list(design: _core.Design) -> Markup:
    found = design.summary.sensors
    columns: dict[str, Any] = {
        "Rank": range(1, len(found.candidates) + 1),
        "Sensor": _native.reading_names(design),
        "Row of the catalogue": found.candidates,
    }
    if found.costs.size:
        columns["Cost"] = [f"{cost:,.10g}" for cost in found.costs]
    return table(list(columns), list(zip(*columns.values(), strict=True)))


def _limits(design: _core.Design) -> Iterator[str]:
    options = _native.from_json(design.recipe.options)
    absent = set(np.flatnonzero(np.isnan(design.summary.column_means)).tolist())
    unavailable = (j for j in stated_columns(design, "unavailable") if j not in absent)
    if forbidden := devices_of(design, unavailable):
        names = f" ({listed(own.name for own in forbidden)})" * (not Places(design).is_flat)
        yield f"{counted(len(forbidden), f'forbidden {candidate_noun(design)}')}{names}"
    if distance := options.get("min_distance"):
        on_map = "lat" in Layout.from_notes(design.notes, design.measurements.n_columns).places()
        yield f"sensors at least {distance:,g}{' km' * on_map} apart"
    for number, region in enumerate(options.get("regions") or (), 1):
        bounds = [f"at least {region['least']}"] if region.get("least") else []
        bounds += [] if region.get("most") is None else [f"at most {region['most']}"]
        yield f"{' and '.join(bounds) or 'any number'} in region {region.get('name') or number}"


def _stand_ins(design: _core.Design, devices: list[Device], why: Result) -> list[list[int]]:
    """For each device, the columns that may be chosen and could take its place, the best first."""
    if not why.likeness:
        return [[] for _ in devices]
    likeness, replaced = np.array(why.likeness), np.array(why.stands_in_for)
    in_devices = [column for own in device_groups(design) if len(own) > 1 for column in own]
    likeness[[*in_devices, *design.measurements.sensors]] = 0
    likeness[stated_columns(design, "unavailable")] = 0
    best = np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness >= _ALIKE)]
    return [
        best[replaced[best] == own.columns[0]].tolist() * (len(own.columns) == 1) for own in devices
    ]


def stability(design: _core.Design, resamples: Curve, why: Result, X: Any) -> Iterator[Markup]:
    """How firm the choice of each sensor is, and what would do as well."""
    devices, noun = devices_of(design, design.measurements.sensors), candidate_noun(design)
    new = [device for device in devices if not device.is_installed]
    n_again = sum(bool(resamples.chosen[device.columns[0]]) for device in new)
    caption = "The design was made again from parts of the rows"
    if new:
        caption += (
            f". That chose {n_again or 'none'} of the {counted(len(new), f'recommended {noun}')}"
        )
    if n_again < len(new):
        caption += (
            f", so the rows do not single out one best set of {noun}s. The stated score is that of "
            "such other designs, and does not rest on this very one"
        )
    if Places(design).is_flat:
        caption += ". A larger ring was chosen more often"
        caption += f". The darkest {noun}s could stand in for a sensor" * bool(why.likeness)
    figure = plots.chosen(design, resamples, X, explanation=why)
    yield picture(figure, "How stable the choice is", f"{caption}.")
    if not why.likeness:
        return
    stand_ins = _stand_ins(design, devices, why)
    shown = sorted({column for own in stand_ins for column in own[:_MOST_STAND_INS]})
    labels = dict(zip(shown, column_labels(design, shown), strict=True))

    def in_words(device: Device, columns: list[int]) -> str:
        if len(device.columns) > 1:
            return "not judged, as it reads several columns"
        named = (f"{labels[j]} ({why.likeness[j]:.0%})" for j in columns[:_MOST_STAND_INS])
        n_more = len(columns) - _MOST_STAND_INS
        return "; ".join(named) + f"; and {n_more:,} more" * (n_more > 0) or "none"

    def how_often(device: Device) -> str:
        return "installed" if device.is_installed else f"{resamples.chosen[device.columns[0]]:.0%}"

    rows = [
        (rank, device.name, how_often(device), in_words(device, own))
        for rank, (device, own) in enumerate(zip(devices, stand_ins, strict=True), 1)
    ]
    header = ["Rank", bought_noun(design).title(), "Chosen again", "Would do about as well"]
    yield table(header, rows, 15)
    text = (
        f"Likeness is the share of what only that sensor tells which another {noun} tells too. "
        f"Those of {_ALIKE:.0%} or more are listed, for one swap at a time. A swap may break your "
        "limits, and needs a new decoder: design again, including the sensors that you settle on."
    )
    yield tag("p", text, kind="small")
