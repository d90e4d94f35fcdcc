"""Answering each line of readings from a pipe as soon as it comes."""

import sys
from itertools import chain
from typing import Any

from fewsense import _core, _native
from fewsense.cli.answers import Answerer, answer_names, json_records
from fewsense.cli.readings import Readings, TableOfReadings
from fewsense.io import csv_line
from fewsense.io.delimited import Table
from fewsense.io.files import text_blocks
from fewsense.io.writing import csv_lines


def decode_stream(stream: Any, readings: Readings, answerer: Answerer, as_json: bool) -> None:
    """Writes to standard output, and stops at the first bad line."""
    blocks = text_blocks(stream, readings.options.encoding)
    if not (first := next(blocks, "")):
        return
    table = Table(chain([first], blocks), "\t;,| ", readings.options, readings.has_sample_or_header)
    samples = TableOfReadings(readings, table)
    header = samples.identifier + answerer.header
    if table.has_header and not as_json:
        print(csv_line(header), end="", flush=True)

    run = _core.SeriesRun(readings.design) if _core.takes_times(readings.design) else None

    def answer(
        values: Any, times: _core.Times | None, names: list[Any], lines: Any, context: _core.Context
    ) -> None:
        try:
            answers = answerer.decode(values, context, times, run)
        except ValueError as error:
            if len(lines) == 1:
                raise ValueError(f"line {lines[0]}: {error}") from None
            # Answers the lines before the one at fault, and names that.
            for half in (slice(len(lines) // 2), slice(len(lines) // 2, None)):
                some = times and _core.Times(times.values[half], times.are_dates)
                answer(values[half], some, [name[half] for name in names], lines[half], context)
            return
        columns = [*names, *answerer.columns(answers), answerer.suspects(values, answers, context)]
        sys.stdout.write(
            "\n".join(json_records(header, columns)) + "\n" if as_json else csv_lines(columns)
        )
        sys.stdout.flush()

    with _native.running() as context:
        for data, lines in samples:
            names = list(answer_names(data, readings.design).values())
            answer(data.values, readings.times(data), names, lines, context)
