"""Readings and answers as the columns of a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense.io import Dataset
from fewsense.io.descriptions import column_labels
from fewsense.io.names import find_all, folded


def reading_labels(design: _core.Design) -> list[str]:
    """The header of a table of readings: sensors go by their names or places."""
    if design.measurements.kind == _native.Kind.sensors:
        return column_labels(design, design.measurements.sensors)
    return _native.reading_names(design)


def identifiers(data: Dataset) -> dict[str, Any]:
    """The one vector that names the rows, if there is one, for an output to repeat."""
    return {data.identifier: data.variables[data.identifier]} if data.identifier else {}


def reading_positions(design: _core.Design, names: Sequence[str]) -> list[int]:
    """Where each reading lies among named columns. Sensors may go by their places."""
    labels = reading_labels(design)
    if set(map(folded, labels)).isdisjoint(map(folded, names)):
        return _native.match_readings(design, names)
    try:
        return find_all(labels, names, "column")
    except ValueError as error:
        raise ValueError(f"{error}; for a dead sensor, give a column of NaN") from None


class Answerer:
    """Decodes blocks of readings into the rows of a table."""

    def __init__(self, design: _core.Design, detailed: bool) -> None:
        self._design, question = design, design.question.name
        self._classes, self._detailed = question == "label", detailed
        self._std = design.gives_deviations and (detailed or question != "field")
        self._flagged = question == "amounts"
        names = design.output_names or [
            f"{question.removesuffix('s')}_{k}" for k in range(design.n_outputs)
        ]
        if question == "field":
            names = column_labels(design, range(design.n_outputs))
        if self._classes:
            self._labels = [*names, "unsure" if _core.is_cascade(design) else "unknown"]
            self.header = ["label", "probability", *(f"p({name})" for name in names if detailed)]
        else:
            self.header = [
                *names,
                *(f"{name}_std" for name in names if self._std),
                *["fits_references"] * self._flagged,
            ]

    def decode(self, readings: Any, context: _core.Context) -> _core.Answers:
        return self._design.decode(
            _native.as_data(readings), context, self._std and not self._classes
        )

    def labels(self, answers: _core.Answers) -> list[str]:
        return [self._labels[k] for k in np.where(answers.recognised, answers.labels, -1).tolist()]

    def rows(self, answers: _core.Answers) -> Iterator[list[Any]]:
        parts: list[Any] = [answers.values]
        if self._classes:
            table = np.hstack([answers.values.max(axis=1, keepdims=True), *parts * self._detailed])
            return (
                [label, *row]
                for label, row in zip(self.labels(answers), table.round(6).tolist(), strict=True)
            )
        parts += [answers.deviations] * self._std + [answers.recognised[:, None]] * self._flagged
        return (
            [value for part in row for value in part.tolist()] for row in zip(*parts, strict=True)
        )
