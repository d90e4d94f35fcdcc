"""`decode`: readings in, answers out, from a file or line by line from a pipe."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fewsense import _core, _native
from fewsense.cli import options, terminal
from fewsense.cli.answers import Answerer, identifiers, reading_labels, reading_positions
from fewsense.cli.samples import remarks_for_design
from fewsense.cli.streaming import decode_stream
from fewsense.io import Dataset, Layout, ReadOptions, atomic, read, write_csv, write_fields
from fewsense.io.files import blamed_on, suffix
from fewsense.io.writing import write_npy

_FIELD_ENDINGS = (".nc", ".png", ".tif", ".tiff", "")  # none is a folder of images


def _read_readings(design: _core.Design, path: Path, reading: ReadOptions) -> Dataset:
    kept = (*reading_labels(design), *(f"column {column}" for column in range(design.n_readings)))
    data = read(path, replace(reading, keep=kept))
    terminal.remark(remarks_for_design(data))
    if data.names:
        with blamed_on(path):
            data.values = data.values[:, reading_positions(design, data.names)]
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
    design, reading = _core.load_design(design_file), options.take_reading(arguments)
    drawn = _FIELD_ENDINGS if design.question.name == "field" else ()
    endings = (".json",) if as_json else (*options.TABLE_ENDINGS, *drawn)
    options.check_output(output, design_file, path, endings=endings)
    ending = suffix(output) if output and output.parent != Path("/dev") else None
    answerer = Answerer(design, detailed or ending == ".nc")
    if str(path) == "-" and output is None:
        with blamed_on("standard input"):
            decode_stream(design, sys.stdin.buffer, reading, answerer, as_json)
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
        write_npy(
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
