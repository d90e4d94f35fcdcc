"""Readings and answers as the columns of a table."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense._doubts import Doubts
from fewsense.io import Dataset, cells
from fewsense.io.descriptions import column_labels, is_spectral

_SECONDS_IN_A_MONTH = 2_629_746


def identifiers(data: Dataset) -> dict[str, Any]:
    """The one vector that names the rows, if there is one, for an output to repeat."""
    return {data.identifier: data.variables[data.identifier]} if data.identifier else {}


def answer_names(data: Dataset, design: _core.Design) -> dict[str, Any]:
    """The same, but a forecast is named by the time that it is for."""
    names, horizon = identifiers(data), _core.horizon_of(design)
    if not horizon or data.time_variables != tuple(names) or data.times is None:
        return names
    if data.times.dtype.kind != "M":
        is_counted = cells.is_number(str(data.variables[data.time_variables[0]][0]))
        return {data.time_variables[0]: data.times + horizon} if is_counted else names
    import pandas as pd

    months = horizon / _SECONDS_IN_A_MONTH
    is_months = round(months) > 0 and abs(months / round(months) - 1) < 0.03
    is_months &= not _native.from_json(design.recipe.options)["horizon"].endswith(tuple("sdhw"))
    later = pd.DateOffset(months=round(months)) if is_months else pd.Timedelta(seconds=horizon)
    return {
        data.time_variables[0]: np.array((pd.DatetimeIndex(data.times) + later).astype(str), str)
    }


def json_records(header: Sequence[str], columns: Sequence[Any]) -> Iterator[str]:
    """An object for each row of a table in the form that `Answerer.columns` gives."""
    blocks = []
    for column in columns:
        block = column.reshape(len(column), -1).astype(object)
        if column.dtype.kind == "f":
            block[~np.isfinite(column.reshape(block.shape))] = None
        blocks.append(block)
    return (json.dumps(dict(zip(header, row, strict=True))) for row in np.hstack(blocks).tolist())


def _output_names(design: _core.Design) -> list[str]:
    question, outputs = design.question.name, range(design.n_outputs)
    if question == "field":
        return column_labels(design, outputs)
    return design.output_names or [f"{question.removesuffix('s')}_{k}" for k in outputs]


class Answerer:
    """Decodes blocks of readings into the rows of a table.

    `detailed` adds every class's probability, or a field's standard deviations.
    """

    def __init__(self, design: _core.Design, reading_names: Sequence[str], detailed: bool) -> None:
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
        self._with_nearest = self._classifies and is_spectral(design)
        self._with_light = bool(design.summary.spectra.lights.size)
        self.header += ["nearest"] * self._with_nearest
        self.header += [f"{name}_share_of_light" for name in names if self._with_light]
        self.header.append("suspects")
        self._reading_names, self.doubts = np.array(reading_names, object), Doubts()

    def decode(
        self,
        readings: Any,
        context: _core.Context,
        times: _core.Times | None = None,
        run: _core.SeriesRun | None = None,
    ) -> _core.Answers:
        """With times they are a whole record, or else the next samples of a `run`."""
        table = _native.as_data(readings)
        if times is None:
            answers = self._design.decode(table, context, self._with_std)
        elif run is None:
            answers = _core.decode_series(self._design, table, times, context, self._with_std)
        else:
            answers = run.decode(table, times, context, self._with_std)
        self.doubts.add(answers)
        return answers

    def suspects(self, readings: Any, answers: _core.Answers, context: _core.Context) -> Any:
        """For each sample, the names of the readings that were not believed."""
        names = np.full(readings.shape[0], "", object)
        if len(rows := np.flatnonzero(answers.has_suspect)):
            # All the rows are needed, since a stuck sensor shows only in a run of them.
            flags = self._design.suspects(_native.as_data(readings), context)[rows] > 0
            patterns, which = np.unique(flags, axis=0, return_inverse=True)
            texts = ["; ".join(self._reading_names[pattern]) for pattern in patterns]
            names[rows] = np.array(texts, object)[which.ravel()]
        return names

    def labels(self, answers: _core.Answers) -> Any:
        return np.array(self._labels, object)[np.where(answers.recognised, answers.labels, -1)]

    def columns(self, answers: _core.Answers) -> list[Any]:
        """Vectors of text and matrices of numbers, which come before `suspects` under `header`."""
        if self._classifies:
            top = answers.values[np.arange(len(answers.values)), answers.values.argmax(axis=1)]
            each = [answers.values.round(6)] if self._detailed else []
            if self._with_nearest:
                each.append(np.array(self._labels, object)[answers.labels])
            return [self.labels(answers), top.round(6), *each]
        blocks: list[Any] = [answers.values]
        if self._with_std:
            blocks.append(answers.deviations)
        if self._with_fit:
            blocks.append(answers.recognised)
        if self._with_light:
            blocks.append(_core.shares_of_light(self._design, answers.values))
        return blocks
