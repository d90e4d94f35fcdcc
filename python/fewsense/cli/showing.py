"""`show` and `export`: a design in words, as tables, and as images for a mirror array."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from fewsense import _core
from fewsense._native import Kind
from fewsense.cli import options, terminal
from fewsense.cli.samples import load_design
from fewsense.evaluation import stored_assessment
from fewsense.io import Layout, ReadOptions, mirrors, read, write_csv
from fewsense.io.files import blamed_on
from fewsense.io.layout import column_labels, open_bands, topic_words
from fewsense.io.names import listed

_MOST_LINES = 100
_CASCADE_FIGURES = (
    "error_rate",
    "unsure_rate",
    "mean_cost",
    "fixed_cost",
    "fixed_error_rate",
    "equal_cost_error_rate",
)
_CASCADE_TEXT = """\
                           mean cost  errors
this cascade               {mean_cost:<9.4g}  {error_rate:.2%}, and unsure of {unsure_rate:.2%}
fixed design of that cost  {mean_cost:<9.4g}  {equal_cost_error_rate:.2%}
full fixed design          {fixed_cost:<9.4g}  {fixed_error_rate:.2%}"""


def _headline(design: _core.Design) -> str:
    measurements, n, names = design.measurements, design.n_outputs, listed(design.output_names, 6)
    what = f"{measurements.count:,} {measurements.kind.name} for {measurements.n_columns:,} columns"
    if measurements.count == 1:
        what = what.replace("s for", " for")
    if measurements.kind == Kind.all_columns:
        what = f"All {measurements.n_columns:,} columns"
    purpose = {
        "label": f"tell {n} classes apart: {names}",
        "targets": f"predict {names or f'{n} targets'}",
        "field": "reconstruct whole rows",
        "topics": f"find the amounts of {n} topics",
        "amounts": f"measure the amounts of {names or f'{n} substances'}",
    }[design.question.name]
    return (
        f"{'A cascade that chooses among ' if _core.is_cascade(design) else ''}{what}, to {purpose}"
    )


def _measurements(design: _core.Design) -> list[dict[str, Any]]:
    """A record for each sensor, mask or projection."""
    measurements, details = design.measurements, design.details
    rows: list[dict[str, Any]] = []
    if measurements.kind == Kind.sensors:
        named = zip(measurements.sensors, column_labels(design, measurements.sensors), strict=True)
        rows = [
            {"sensor": rank, "name": name, "column": column}
            for rank, (column, name) in enumerate(named, 1)
        ]
    elif measurements.kind == Kind.masks:
        names = _mask_contents(design)
        rows = [
            {"mask": index, "size": int(mask.sum()), "holds": names[index]}
            for index, mask in enumerate(measurements.masks)
        ]
    elif measurements.kind == Kind.projections:
        rows = [{"projection": index} for index in range(measurements.count)]
    extras = {
        "share": np.array(measurements.shares),
        "gain": details.get("gains"),
        "cost": details.get("costs"),
    }
    if "devices" in details and len(np.unique(details["devices"])) < len(rows):
        extras["device"] = details["devices"].astype(int)
    for key, values in extras.items():
        if values is not None and values.size == len(rows):
            for row, value in zip(rows, values.ravel().tolist(), strict=True):
                row[key] = value
    return rows


def _mask_contents(design: _core.Design) -> list[list[str]]:
    """Each mask's columns, its own and commonest first; for spectra, its bands, widest first."""
    masks = design.measurements.masks
    axes = Layout.from_notes(design.notes, masks.shape[1]).axes
    if design.recipe.task.startswith("spectrum"):
        axis = axes[0].values if len(axes) == 1 else range(masks.shape[1])
        return [_bands(mask, axis) for mask in masks]
    means = design.details.get("column_means", np.zeros(masks.shape[1])).ravel()
    order = np.lexsort((-means, masks.sum(axis=0)))
    names = np.array(column_labels(design, order.tolist()), object)
    return [names[mask[order] > 0].tolist() for mask in masks]


def _bands(mask: Any, axis: Sequence[float]) -> list[str]:
    return [
        f"{axis[first]:.6g}" + f":{axis[last]:.6g}" * (last > first)
        for first, last in open_bands(mask)
    ]


def _topics(design: _core.Design, n_words: int = 10) -> list[dict[str, Any]]:
    return [
        {"topic": index, "words": words} for index, words in enumerate(topic_words(design, n_words))
    ]


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(key: str, value: Any) -> str:
        if isinstance(value, list):
            return listed(value, 10 if key == "words" else 4)
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    shown = [
        {key: cell(key, row[key]) for key in sorted(row, key=lambda k: k == "holds")}
        for row in rows[:_MOST_LINES]
    ]
    more = f"\nand {len(rows) - len(shown)} more, which `fewsense export` lists" * (
        len(rows) > len(shown)
    )
    return terminal.table_text(shown) + more


def print_design(design: _core.Design, as_json: bool) -> None:
    """What to measure, and how well it should work."""
    facts: dict[str, Any] = {
        "task": design.recipe.task,
        "n_columns": design.measurements.n_columns,
        "n_readings": design.n_readings,
        "outputs": design.output_names,
        "seed": design.seed,
        "measurements": _measurements(design),
        "topics": _topics(design),
        "photons_for_1_percent": json.loads(design.notes.get("photons_for_1_percent", "null")),
        "cascade": None,
        "assessment": stored_assessment(design),
        "warnings": design.warnings,
    }
    if design.measurements.kind == Kind.sensors:
        facts["sensors"] = design.measurements.sensors
    if _core.is_cascade(design):
        summary = _core.cascade_summary(design)
        facts["cascade"] = {name: getattr(summary, name) for name in _CASCADE_FIGURES}
    if as_json:
        terminal.say(terminal.json_text(facts, 2))
        return
    bank = facts["cascade"] and design.measurements.kind == Kind.masks
    parts = [_headline(design)]
    parts += [_table(facts[key]) for key in ("measurements", "topics") if facts[key] and not bank]
    if facts["cascade"]:
        parts.append(_CASCADE_TEXT.format(**facts["cascade"]))
    parts.append(
        str(
            facts["assessment"]
            or "It has not been assessed; `fewsense evaluate` scores it on new data."
        )
    )
    if isinstance(total := facts["photons_for_1_percent"], float):
        timed = json.loads(design.recipe.options).get("exposure")
        needed = f"an exposure of {total:.3g}" if timed else f"{total:,.0f} photons"
        parts.append(f"An error of 1% needs {needed}.")
    terminal.say("\n\n".join(parts + [f"Warning: {text}" for text in design.warnings]))


@click.command()
@options.design_argument
@options.json_option
def show(design_file: str, as_json: bool) -> None:
    """Say what to measure, and how well it should work."""
    design = load_design(design_file)
    with blamed_on(design_file):
        print_design(design, as_json)


def _export_table(design: _core.Design, form: str) -> tuple[list[str], Iterable[Iterable[Any]]]:
    measurements = design.measurements
    if form == "csv" and measurements.kind == Kind.sensors:
        rows = _measurements(design)
        positions = Layout.from_notes(design.notes, measurements.n_columns).positions()
        places = ["grid_column" if name == "column" else name for name in positions]
        return [*rows[0], *places], (
            [*row.values(), *(p[row["column"]].item() for p in positions.values())] for row in rows
        )
    names = column_labels(design, range(measurements.n_columns))
    if form == "csv" and measurements.kind != Kind.all_columns:
        kind = measurements.kind.name
        shares = [[share] for share in measurements.shares] or [[]] * measurements.count
        matrix = zip(shares, getattr(measurements, kind).tolist(), strict=True)
        header = [f"{kind[:-1]}_id", *["share"] * len(shares[0]), *names]
        return header, ([index, *share, *row] for index, (share, row) in enumerate(matrix))
    if form == "pools" and measurements.kind == Kind.masks:
        return ["mask", "name"], (
            [mask, names[column]] for mask, column in np.argwhere(measurements.masks).tolist()
        )
    if form == "topics" and (topics := _topics(design, 20)):
        return ["topic", "rank", "word"], (
            [t["topic"], *ranked] for t in topics for ranked in enumerate(t["words"], 1)
        )
    raise ValueError(f"it has nothing to export as {form}. It is: {_headline(design)}")


@click.command()
@options.design_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "pools", "topics", *mirrors.DEVICES], case_sensitive=False),
    default="csv",
    help="csv has a row for each measurement, pools a line for each name in each mask, and "
    "topics their top words. The others write an image of each mask, and their exposures.",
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
    """Write a design as a table, or as images for a mirror array."""
    options.check_output(output, design_file, calibration)
    design = load_design(design_file)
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
    with blamed_on(design_file):
        files = mirrors.export_masks(design, output, form, points, size=sides, seconds=seconds)
    terminal.say(f"Wrote {listed(file.name for file in files)} in {output}")
