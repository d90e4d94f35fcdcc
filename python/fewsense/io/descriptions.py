"""A design's columns, masks and topics in its user's own words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fewsense.io.layout import Layout


def column_labels(design: Any, columns: Iterable[int]) -> list[str]:
    """What to call each of a design's `columns`: its name if it has one, or else its place."""
    names = design.column_names
    layout = Layout.from_notes(design.notes, design.measurements.n_columns)
    return [names[column] if names else layout.describe(column) for column in columns]


def topic_words(design: Any, n_words: int) -> list[list[str]]:
    """The labels of each topic's likeliest columns. A design without topics has none."""
    components = design.details.get("components", np.zeros((0, 0)))
    tops = np.argsort(-components[:, : design.measurements.n_columns], kind="stable")[:, :n_words]
    names = np.reshape(column_labels(design, tops.ravel().tolist()), tops.shape)
    words: list[list[str]] = names.tolist()
    return words


def mask_contents(design: Any) -> list[list[str]]:
    """Each mask's columns, its own and commonest first; for spectra, its bands, widest first."""
    masks = design.measurements.masks
    if design.recipe.task.startswith("spectrum"):
        axes = Layout.from_notes(design.notes, masks.shape[1]).axes
        axis = axes[0].values if len(axes) == 1 else range(masks.shape[1])
        return [_open_bands(mask, axis) for mask in masks]
    means = design.details.get("column_means", np.zeros(masks.shape[1])).ravel()
    order = np.lexsort((-means, masks.sum(axis=0)))
    names = np.array(column_labels(design, order.tolist()), object)
    return [names[mask[order] > 0].tolist() for mask in masks]


def _open_bands(mask: Any, axis: Sequence[float]) -> list[str]:
    runs = np.flatnonzero(np.diff(mask, prepend=0, append=0)).reshape(-1, 2).tolist()
    return [
        f"{axis[start]:.5g}" + f":{axis[end - 1]:.5g}" * (end - start > 1)
        for start, end in sorted(runs, key=lambda run: run[0] - run[1])
    ]
