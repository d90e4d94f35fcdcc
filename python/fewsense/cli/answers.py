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


def _output_names(design: _core.Design) -> list[str]:
    question, outputs = design.question.name, range(design.n_outputs)
    if question == "field":
        return column_labels(design, outputs)
    return design.output_names or [f"{question.removesuffix('s')}_{k}" for k in outputs]


class Answerer:
    """Decodes blocks of readings into the rows of a table.

    `detailed` adds every class's probability, or a field's standard deviations.
    """

    def __init__(self, design: _core.Design, detailed: bool) -> None:
        question, names = design.question.name, _output_names(design)
        self._design, self._detailed = design, detailed
        self._classifies = question == "label"
        self._with_std = design.gives_deviations and (detailed or question != "field")
        self._with_fit = question == "amounts"
        if self._classifies:
            self._labels = [*names, "unsure" if _core.is_cascade(design) else "unknown"]
            self.header = ["label", "probability", *(f"p({name})" for name in names if detailed)]
        else:
            self.header = [*names, *(f"{name}_std" for name in names if self._with_std)]
        if self._with_fit:
            self.header.append("fits_references")

    def decode(self, readings: Any, context: _core.Context) -> _core.Answers:
        return self._design.decode(_native.as_data(readings), context, self._with_std)

    def labels(self, answers: _core.Answers) -> list[str]:
        return [self._labels[k] for k in np.where(answers.recognised, answers.labels, -1).tolist()]

    def rows(self, answers: _core.Answers) -> Iterator[list[Any]]:
        if self._classifies:
            table = answers.values.max(axis=1, keepdims=True)
            if self._detailed:
                table = np.hstack([table, answers.values])
            labelled = zip(self.labels(answers), table.round(6).tolist(), strict=True)
            return ([label, *row] for label, row in labelled)
        blocks: list[Any] = [answers.values]
        if self._with_std:
            blocks.append(answers.deviations)
        if self._with_fit:
            blocks.append(answers.recognised[:, None])
        return (
            [value for part in row for value in part.tolist()] for row in zip(*blocks, strict=True)
        )
