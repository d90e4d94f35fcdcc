"""`show`: what a design measures, and how well it should work."""

import json
from typing import Any

import click
import numpy as np

from fewsense import _core
from fewsense._native import Kind, from_json
from fewsense.cli import options, terminal
from fewsense.cli.samples import load_design
from fewsense.evaluation import stored_assessment
from fewsense.io.descriptions import column_labels, mask_contents, topic_words
from fewsense.io.files import blamed_on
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


def headline(design: _core.Design) -> str:
    measurements, n, names = design.measurements, design.n_outputs, listed(design.output_names, 6)
    noun = "bins" if design.recipe.task.startswith("spectrum") else "columns"
    whole = f"{measurements.n_columns:,} {noun}"
    kind = measurements.kind.name if measurements.count > 1 else measurements.kind.name[:-1]
    what = f"{measurements.count:,} {kind} for {whole}"
    if measurements.kind == Kind.all_columns:
        what = f"All {whole}"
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


def measurement_records(design: _core.Design) -> list[dict[str, Any]]:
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
        names = mask_contents(design)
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
        "measurements": measurement_records(design),
        "topics": [{"topic": k, "words": words} for k, words in enumerate(topic_words(design, 10))],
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
    parts = [headline(design)]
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
        timed = from_json(design.recipe.options).get("exposure")
        needed = f"an exposure of {total:.3g}" if timed else f"{total:,.0f} photons"
        parts.append(f"In simulation, an error of 1% needs {needed}.")
    terminal.say("\n\n".join(parts + [f"Warning: {text}" for text in design.warnings]))


@click.command()
@options.design_argument
@options.json_option
def show(design_file: str, as_json: bool) -> None:
    """Say what to measure, and how well it should work."""
    design = load_design(design_file)
    with blamed_on(design_file):
        print_design(design, as_json)
