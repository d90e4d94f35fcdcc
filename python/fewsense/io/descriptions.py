"""A design in its user's words, as the commands, the plots and the report all put it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fewsense._native import from_json
from fewsense.io.layout import Layout
from fewsense.io.names import listed


def is_spectral(design: Any) -> bool:
    return bool(design.task.family == "spectra")


def is_timed(design: Any) -> bool:
    """Whether a spectral design's light is stated as an exposure time, not as photons."""
    return bool(from_json(design.recipe.options).get("exposure"))


def measurement_noun(design: Any) -> str:
    """What one measurement is called: "sensor", "mask" or "projection"."""
    if design.summary.sensors.candidates.size:
        return "sensor"
    return str(design.measurements.kind.name).removesuffix("s")


def counted_measurements(design: Any) -> str:
    """Such as "1 mask" or "12 sensors". A device, such as a category, counts once."""
    count = len(np.unique(design.summary.sensors.devices)) or design.measurements.count
    return f"{count:,} {measurement_noun(design)}{'' if count == 1 else 's'}"


def gain_unit(design: Any) -> str:
    return str(design.task.gain_unit)


def gain_meaning(design: Any) -> str:
    """A sentence that defines the design's gains."""
    noun, unit = measurement_noun(design), gain_unit(design)
    if is_spectral(design):
        return f"A gain is how much the {unit} would rise without that {noun}."
    basis = "by the model" if design.summary.sensors.modes else "on the training rows"
    text = f"A gain ({unit}) is what a {noun} adds to those before it, {basis}."
    if design.summary.losses.size:
        text += " A loss is what goes with it alone, so the least loss is the first to drop."
    return text


def what_won(design: Any) -> str:
    """A sentence that names the search and the decoder that were chosen; else empty."""
    summary = design.summary
    won = [
        f"{part} is {name}" for part in ("search", "decoder") if (name := getattr(summary, part))
    ]
    settings = ", ".join(f"{name} {value:g}" for name, value in summary.settings.items())
    return f"Its {', and its '.join(won)}{f' ({settings})' * bool(settings)}." if won else ""


def simulation_caveat(design: Any) -> str:
    """Says where a spectral design had only its own references to be scored on; else empty."""
    held_out = design.summary.spectra.held_out
    if not is_spectral(design) or (held_out.size and held_out.all()):
        return ""
    subject = "The figures"
    if held_out.any():
        lone = (name for name, held in zip(design.output_names, held_out, strict=True) if not held)
        subject = f"For {listed(lone)}, which had no replicates, the figures"
    return (
        f"{subject} are simulated from the references themselves. They show photon noise, "
        "but not how real samples differ from their references."
    )


def column_labels(design: Any, columns: Iterable[int]) -> list[str]:
    """What to call each of a design's `columns`: its name if it has one, or else its place."""
    names = design.column_names
    layout = Layout.from_notes(design.notes, design.measurements.n_columns)
    return [names[column] if names else layout.describe(column) for column in columns]


def topic_words(design: Any, n_words: int) -> list[list[str]]:
    """The labels of each topic's likeliest columns, of which an unused topic has none."""
    components = design.summary.topics.components
    tops = np.argsort(-components[:, : design.measurements.n_columns], kind="stable")[:, :n_words]
    names = np.reshape(column_labels(design, tops.ravel().tolist()), tops.shape)
    words: list[list[str]] = names.tolist()
    n_used = len(words) - design.summary.topics.n_unused
    return [top if topic < n_used else [] for topic, top in enumerate(words)]


def mask_contents(design: Any) -> list[list[str]]:
    """Each mask's columns, its own and commonest first; for spectra, its bands, widest first."""
    masks = design.measurements.masks
    if is_spectral(design):
        axes = Layout.from_notes(design.notes, masks.shape[1]).axes
        axis = axes[0].values if len(axes) == 1 else range(masks.shape[1])
        return [_open_bands(mask, axis) for mask in masks]
    means = np.resize(design.summary.column_means, masks.shape[1])
    order = np.lexsort((-means, masks.sum(axis=0)))
    names = np.array(column_labels(design, order.tolist()), object)
    return [names[mask[order] > 0].tolist() for mask in masks]


def _open_bands(mask: Any, axis: Sequence[float]) -> list[str]:
    runs = np.flatnonzero(np.diff(mask, prepend=0, append=0)).reshape(-1, 2).tolist()
    return [
        f"{axis[start]:.5g}" + f":{axis[end - 1]:.5g}" * (end - start > 1)
        for start, end in sorted(runs, key=lambda run: run[0] - run[1])
    ]
