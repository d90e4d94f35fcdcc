"""`decode`: readings in, answers out, from a file or line by line from a pipe."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from fewsense import _core, _native
from fewsense.cli import options, terminal
from fewsense.cli.answers import Answerer, answer_names, json_records
from fewsense.cli.readings import Readings
from fewsense.cli.streaming import decode_stream
from fewsense.io import Layout, atomic, write_fields
from fewsense.io.files import blamed_on, suffix
from fewsense.io.meshes import WRITTEN_MESHES, write_meshes
from fewsense.io.writing import write_columns, write_npy

_FIELD_ENDINGS = (".nc", ".png", ".tif", ".tiff", *WRITTEN_MESHES, "")  # "" is a folder


@options.with_reading("keep", "names", "shape", "order", "coordinates")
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
    help="A .csv or .npy file; for fields also .nc, .png, .tif, a mesh or a folder for images.",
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
    design = _core.load_design(design_file)
    readings = Readings(design, options.take_reading(arguments))
    drawn = _FIELD_ENDINGS if design.question.name == "field" else ()
    endings = (".json",) if as_json else (*options.TABLE_ENDINGS, *drawn)
    options.check_output(output, design_file, path, endings=endings)
    ending = suffix(output) if output and output.parent != Path("/dev") else None
    answerer = Answerer(design, readings.labels, detailed or ending == ".nc")
    if str(path) == "-" and output is None:
        with blamed_on("standard input"):
            decode_stream(sys.stdin.buffer, readings, answerer, as_json)
        terminal.remark(answerer.doubts.messages())
        return
    data = readings.read(Path("/dev/stdin") if str(path) == "-" else path)
    with blamed_on(path), _native.running() as context:
        answers = answerer.decode(data.values, context, readings.times(data))
        suspects = answerer.suspects(data.values, answers, context)
    terminal.remark(answerer.doubts.messages())
    names = answer_names(data, design)
    header = [*names, *answerer.header]
    columns = [*names.values(), *answerer.columns(answers), suspects]
    if output and ending == ".npy":
        write_npy(
            output,
            answerer.labels(answers).astype(str)
            if design.question.name == "label"
            else answers.values,
        )
    elif output and ending in drawn:
        layout = Layout.from_notes(design.notes, design.n_outputs)
        with blamed_on(output):
            std = answers.deviations if answers.deviations.size else None
            if ending in WRITTEN_MESHES:
                times = data.times if data.times is not None and data.times.dtype == float else None
                later = None if times is None else (times + _core.horizon_of(design)).tolist()
                write_meshes(output, answers.values, layout, std, later)
            else:
                write_fields(output, answers.values, layout, std, names)
    elif as_json:
        text = f"[{', '.join(json_records(header, columns))}]"
        with (
            atomic(output) if output else nullcontext("-") as draft,
            click.open_file(str(draft), "w") as stream,
        ):
            stream.write(text + "\n")
    else:
        write_columns(output, header, columns)
