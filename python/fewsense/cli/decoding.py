"""`decode`: readings in, answers out, from a file or line by line from a pipe."""

import codecs
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
import numpy as np

from fewsense import _core, _native
from fewsense.cli import options, terminal
from fewsense.cli.applying import identifiers, reading_labels, write_array
from fewsense.cli.samples import load_design
from fewsense.io import (
    Dataset,
    Layout,
    ReadOptions,
    atomic,
    cells,
    csv_line,
    read,
    write_csv,
    write_fields,
)
from fewsense.io.dataset import MAX_LINE, blamed_on, find_all, folded, suffix
from fewsense.io.layout import column_labels


def _positions(design: _core.Design, names: Sequence[str]) -> list[int]:
    """Where each reading lies among named columns. Sensors may go by their places."""
    labels = reading_labels(design)
    if set(map(folded, labels)).isdisjoint(map(folded, names)):
        return _native.match_readings(design, names)
    try:
        return find_all(labels, names, "column")
    except ValueError as error:
        raise ValueError(f"{error}; for a dead sensor, give a column of NaN") from None


class _Answerer:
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


def _arrivals(stream: Any, encoding: str) -> Iterator[list[str]]:
    """Whole lines as soon as they come: one from an instrument, or thousands from a file."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest = ""
    while block := stream.read1(1 << 18):
        *lines, rest = (rest + decoder.decode(block)).split("\n")
        if len(rest) > MAX_LINE:
            raise ValueError(f"a line is past the limit of {MAX_LINE:,} characters")
        yield lines
    yield [rest + decoder.decode(b"", final=True)]


class _LineReader:
    """Readings from lines. The first decides the separator, and may name the columns."""

    def __init__(self, design: _core.Design, first: str, reading: ReadOptions) -> None:
        self.separator, self._decimal = cells.find_separator([first]), reading.decimal
        names = [
            cells.text(name)
            for _, r in cells.records([first], self.separator)
            for name in r.split("\t")
        ]
        worded = any(cells.number(name) is None and not cells.is_number(name) for name in names)
        self.has_header = (
            reading.header
            if reading.header is not None
            else worded or set(reading_labels(design)) <= set(names)
        )
        self._positions = (
            _positions(design, names) if self.has_header else list(range(design.n_readings))
        )
        self._width = len(names) if self.has_header else design.n_readings
        self.identifier = names[:1] if self.has_header and 0 not in self._positions else []

    def parse(self, record: str) -> tuple[list[str], list[float]]:
        """A line's identifier, if lines have one, and its readings."""
        row = record.split("\t")
        if len(row) != self._width:
            raise ValueError(f"it has {len(row)} cells, but must have {self._width}")
        wanted = [row[position] for position in self._positions]
        values = cells.numbers(wanted, self.separator, self._decimal)
        return [cells.text(cell) for cell in row[: len(self.identifier)]], values


def _decode_stream(
    design: _core.Design,
    stream: Any,
    reading: ReadOptions,
    answerer: _Answerer,
    as_json: bool,
) -> None:
    reader, count = None, 0

    def answer(reader: _LineReader, records: list[tuple[int, str]]) -> None:
        try:
            names, values = zip(*(reader.parse(record) for _, record in records), strict=True)
            answers = answerer.decode(np.array(values), context)
        except ValueError as error:
            if len(records) == 1:
                raise ValueError(f"line {count + records[0][0]}: {error}") from None
            for record in records:  # answers the lines before the one at fault, and names that
                answer(reader, [record])
            return
        header = reader.identifier + answerer.header
        for name, row in zip(names, answerer.rows(answers), strict=True):
            sys.stdout.write(
                terminal.json_text(dict(zip(header, name + row, strict=True))) + "\n"
                if as_json
                else csv_line(name + row)
            )

    with _native.running() as context:
        for lines in _arrivals(stream, reading.encoding):
            lines = ["" if line.startswith("# ") else line for line in lines]
            if reader is None and (first := next(filter(str.strip, lines), "")):
                reader = _LineReader(design, first, reading)
                if reader.has_header:
                    lines[lines.index(first)] = ""
                    sys.stdout.write(
                        "" if as_json else csv_line(reader.identifier + answerer.header)
                    )
            if reader and (records := list(cells.records(lines, reader.separator))):
                answer(reader, records)
            sys.stdout.flush()
            count += len(lines)


def _read_readings(design: _core.Design, path: Path, reading: dict[str, Any]) -> Dataset:
    kept = (*reading_labels(design), *(f"column {column}" for column in range(design.n_readings)))
    data = read(path, ReadOptions(**reading, keep=kept))
    terminal.remark(text for text in data.remarks if not text.startswith("not used"))
    if data.names:
        with blamed_on(path):
            data.values = data.values[:, _positions(design, data.names)]
    elif data.values.shape == (design.n_readings, 1):  # one sample, saved as a vector
        data.values = data.values.T
    return data


@options.with_reading("keep", "names", "shape", "coordinates")
@click.command()
@options.design_argument
@click.argument(
    "path",
    metavar="[READINGS]",
    default="-",
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)
@click.option(
    "-o",
    "--output",
    type=options.output_path,
    help="A .csv or .npy file; for fields also .nc, .png, .tif or a folder for images.",
)
@click.option(
    "--probabilities",
    "--std",
    "detailed",
    is_flag=True,
    help="Add every class's probability, or a field's standard deviations.",
)
@options.json_option
def decode(
    design_file: str,
    path: Path,
    output: Path | None,
    detailed: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Answer from READINGS alone. Named columns are matched by name, and NaN is a dead sensor.

    From standard input, each line is answered as soon as it comes.
    """
    design, reading = load_design(design_file), options.take_reading(arguments)
    drawn = (".nc", ".png", ".tif", ".tiff", "") if design.question.name == "field" else ()
    options.check_output(
        output,
        design_file,
        path,
        endings=(".json",) if as_json else (".csv", ".txt", ".npy", *(drawn or [""])),
    )
    ending = suffix(output) if output and output.parent != Path("/dev") else None
    answerer = _Answerer(design, detailed or ending == ".nc")
    if str(path) == "-" and output is None:
        with blamed_on("standard input"):
            _decode_stream(design, sys.stdin.buffer, ReadOptions(**reading), answerer, as_json)
        return
    data = _read_readings(design, Path("/dev/stdin") if str(path) == "-" else path, reading)
    with blamed_on(path), _native.running() as context:
        answers = answerer.decode(data.values, context)
    names = identifiers(data)
    header = [*names, *answerer.header]
    rows = (
        [*name, *row] for row, *name in zip(answerer.rows(answers), *names.values(), strict=True)
    )
    if output and ending == ".npy":
        write_array(
            output, answerer.labels(answers) if design.question.name == "label" else answers.values
        )
    elif output and ending in drawn:
        layout = Layout.from_notes(design.notes, design.n_outputs)
        with blamed_on(output):
            write_fields(
                output,
                answers.values,
                layout,
                answers.deviations if answers.deviations.size else None,
                names,
            )
    elif as_json:
        text = terminal.json_text([dict(zip(header, row, strict=True)) for row in rows])
        with (
            atomic(output) if output else nullcontext("-") as draft,
            click.open_file(str(draft), "w") as stream,
        ):
            stream.write(text + "\n")
    else:
        write_csv(output, header, rows)
