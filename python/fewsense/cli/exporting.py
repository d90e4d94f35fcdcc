"""`export`: a design as a table, as C or ONNX, or as images for a mirror array."""

import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from fewsense import _core
from fewsense._native import Kind, is_panel
from fewsense.cli import options, terminal
from fewsense.cli.showing import headline, measurement_records
from fewsense.export.c_header import write_c
from fewsense.io import Layout, ReadOptions, mirrors, read, write_csv
from fewsense.io.descriptions import column_labels, measurement_noun, topic_words
from fewsense.io.files import blamed_on
from fewsense.io.names import listed
from fewsense.io.pools import pool_table


def _export_table(design: _core.Design, form: str) -> tuple[list[str], Iterable[Iterable[Any]]]:
    measurements = design.measurements
    if form == "csv" and measurements.kind == Kind.sensors:
        rows = measurement_records(design)
        positions = Layout.from_notes(design.notes, measurements.n_columns).positions()
        places = ["grid_column" if name == "column" else name for name in positions]
        return [*rows[0], *places], (
            [*row.values(), *(p[row["column"]].item() for p in positions.values())] for row in rows
        )
    if measurements.kind == Kind.masks and (
        form == "pools" or (form == "csv" and is_panel(design))
    ):
        table = pool_table(design)
        return list(table), zip(*table.values(), strict=True)
    names = column_labels(design, range(measurements.n_columns))
    if form == "csv" and measurements.kind != Kind.all_columns:
        leading: dict[str, Any] = {f"{measurement_noun(design)}_id": range(measurements.count)}
        if measurements.shares:
            leading["share"] = measurements.shares
        weights = getattr(measurements, measurements.kind.name).tolist()
        lines = zip(*leading.values(), weights, strict=True)
        return [*leading, *names], ([*first, *row] for *first, row in lines)
    if form == "topics" and (topics := topic_words(design, 20)):
        ranked = ([k, *pair] for k, words in enumerate(topics) for pair in enumerate(words, 1))
        return ["topic", "rank", "word"], ranked
    raise ValueError(f"it has nothing to export as {form}. It is: {headline(design)}")


def _export_decoder(design: _core.Design, form: str, output: Path) -> str:
    if form == "c":
        return f"Wrote {output}. On a 32-bit processor it needs {write_c(design, output)}."
    if find_spec("onnx") is None:
        raise ValueError("writing ONNX needs the onnx package: pip install 'fewsense[all]'")
    from fewsense.export.onnx_model import write_onnx

    write_onnx(design, output)
    return f"Wrote {output}"


@click.command()
@options.design_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(
        ["csv", "pools", "topics", "c", "onnx", *mirrors.DEVICES], case_sensitive=False
    ),
    default="csv",
    help="csv has a row for each measurement, pools a line for each name in each mask, and "
    "topics their top words. c and onnx hold the decoder. The others write an image of each "
    "mask, and their exposures.",
)
@click.option(
    "-o",
    "--output",
    type=options.output_path,
    help="The file, or the folder for images. Tables go to standard output by default.",
)
@click.option(
    "--calibration",
    metavar="NUMBERS_OR_FILE",
    help="The position that each column of mirrors receives: a polynomial's "
    "coefficients, constant first, or a table of columns and positions.",
)
@click.option("--size", metavar="COLUMNSxROWS", help="The size of the array, for alp and png.")
@click.option("--seconds", type=float, help="The whole exposure; by default the design's own.")
def export(
    design_file: str,
    form: str,
    output: Path | None,
    calibration: str | None,
    size: str | None,
    seconds: float | None,
) -> None:
    """Write a design as a table, as C or ONNX, or as images for a mirror array."""
    options.check_output(output, design_file, calibration)
    design = _core.load_design(design_file)
    if form in ("c", "onnx"):
        if output is None:
            raise click.UsageError(f"--format {form} needs -o FILE")
        with blamed_on(design_file):
            terminal.say(_export_decoder(design, form, output))
        return
    if form not in mirrors.DEVICES:
        with blamed_on(design_file):
            header, rows = _export_table(design, form)
        write_csv(output, header, rows)
        return
    if output is None or calibration is None:
        raise click.UsageError(f"--format {form} needs -o FOLDER and --calibration")
    if Path(calibration).is_file():
        points = read(calibration, ReadOptions(keep=("column", "pixel", "column 0"))).values
    else:
        points = options.numbers(calibration, "--calibration")
    sides: Any = size and tuple(map(int, options.numbers(size, "--size")))
    with blamed_on(design_file), warnings.catch_warnings(record=True) as cautions:
        warnings.simplefilter("always", UserWarning)
        files = mirrors.export_masks(design, output, form, points, size=sides, seconds=seconds)
    terminal.remark(str(caution.message) for caution in cautions)
    terminal.say(f"Wrote {listed(file.name for file in files)} in {output}")
