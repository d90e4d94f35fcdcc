"""`show`: what a design measures, and how well it should work."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from fewsense import _core
from fewsense._native import Kind, is_panel, reading_names
from fewsense.cli import options, terminal
from fewsense.evaluation import stored_assessment
from fewsense.io import recommendation
from fewsense.io.descriptions import (
    column_labels,
    gain_meaning,
    gain_unit,
    is_spectral,
    mask_contents,
    simulation_caveat,
    topic_words,
)
from fewsense.io.files import blamed_on
from fewsense.io.names import listed
from fewsense.io.pools import count_notes, mask_facts
from fewsense.io.quantities import output_labels
from fewsense.io.spectral_figures import spectral_facts, spectral_sentences
from fewsense.results import Assessment

_MOST_LINES = 100
_MODE_TITLES = {
    "log_determinant": "log-determinant of the modes' information",
    "condition_number": "condition number",
    "worst_assurance": "greatest modal assurance between two modes",
    "relative_error": "relative error of the field",
}
_NOT_ASSESSED = "It has not been assessed; `fewsense evaluate` scores it on new data."
_CASCADE_TEXT = """\
{basis:<27}mean cost  {errors}
this cascade               {mean_cost:<9.4g}  {error_rate:.2%}{unsure}
fixed design of that cost  {mean_cost:<9.4g}  {equal_cost_error_rate:.2%}
full fixed design          {fixed_cost:<9.4g}  {fixed_error_rate:.2%}"""


def headline(design: _core.Design) -> str:
    return f"{recommendation.headline(design)}, to {recommendation.aim(design)}."


def _opening(design: _core.Design, assessment: Assessment | None) -> str:
    lines = [headline(design)]
    if design.question == _core.Question.label:
        lines.append(f"They are {listed(design.output_names, 6)}.")
    if assessment:
        figure = recommendation.LeadingFigure(design, assessment.designed)
        lines.append(recommendation.claim(figure, assessment))
        if len(assessment.designed.output_correlations or ()) > 1:
            errors = recommendation.output_errors(design, assessment.designed)
            pairs = zip(errors, output_labels(design), strict=True)
            lines.append(f"Typical errors: {listed((f'{e} for {name}' for e, name in pairs), 8)}.")
    return "\n".join(filter(None, [*lines, recommendation.total_cost(design, assessment)]))


def measurement_records(design: _core.Design) -> list[dict[str, Any]]:
    """A record for each sensor, mask or projection."""
    measurements, summary = design.measurements, design.summary
    rows: list[dict[str, Any]] = []
    if measurements.kind == Kind.sensors:
        named = zip(measurements.sensors, column_labels(design, measurements.sensors), strict=True)
        rows = [
            {"sensor": rank, "name": name, "column": column}
            for rank, (column, name) in enumerate(named, 1)
        ]
    elif summary.sensors.candidates.size:
        chosen = zip(summary.sensors.candidates.tolist(), reading_names(design), strict=True)
        rows = [
            {"sensor": rank, "name": name, "candidate": candidate}
            for rank, (candidate, name) in enumerate(chosen, 1)
        ]
    elif measurements.kind == Kind.masks:
        names = mask_contents(design)
        rows = [
            {"mask": index, "size": int(mask.sum()), "holds": names[index]}
            for index, mask in enumerate(measurements.masks)
        ]
        for fact, values in mask_facts(design).items():
            for row, value in zip(rows, values, strict=True):
                row[fact] = value
    elif measurements.kind == Kind.projections:
        rows = [{"projection": index} for index in range(measurements.count)]
    extras = {
        "share": np.array(measurements.shares),
        "gain": summary.gains,
        "loss": summary.losses,
        "cost": summary.sensors.costs,
    }
    if len(np.unique(summary.sensors.devices)) < len(rows):
        extras["device"] = summary.sensors.devices
    for key, values in extras.items():
        if values.size == len(rows):
            for row, value in zip(rows, values.tolist(), strict=True):
                row[key] = value
    return rows


def _for_people(design: _core.Design, record: dict[str, Any]) -> dict[str, Any]:
    """Less what repeats itself. A panel is a list of names, not of masks."""
    if is_spectral(design):
        return {key: value for key, value in record.items() if key != "loss"}
    if "holds" not in record or not is_panel(design):
        return record
    rest = {key: value for key, value in record.items() if key not in ("mask", "size", "holds")}
    return {"name": record["holds"][0], **rest}


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(key: str, value: Any) -> str:
        if isinstance(value, list):
            return listed(value, 10 if key == "words" else 4)
        form = ",.10g" if key == "cost" else ".3g"
        return format(value, form) if isinstance(value, float) else str(value)

    shown = [
        {key: cell(key, row[key]) for key in sorted(row, key=lambda k: k == "holds")}
        for row in rows[:_MOST_LINES]
    ]
    text = terminal.table_text(shown)
    if len(rows) > len(shown):
        text += f"\nand {len(rows) - len(shown)} more, which `fewsense export` lists"
    return text


def _mode_facts(modes: Any) -> dict[str, Any]:
    """With None for what is infinite, as it is where there are fewer readings than modes."""
    facts = {name: value for name, value in vars(modes).items() if name != "assurance"}
    facts = {name: None if x is None or np.isinf(x) else x for name, x in facts.items()}
    worst = np.triu(modes.assurance, 1).max(initial=0)
    return facts | {"worst_assurance": float(worst), "assurance": modes.assurance.tolist()}


def _mode_text(facts: dict[str, Any]) -> str:
    lines = (
        f"{title:<52}{facts[key]:.4g}"
        for key, title in _MODE_TITLES.items()
        if facts[key] is not None
    )
    return "\n".join(["By the model, at these sensors:", *lines])


def _facts(design: _core.Design) -> dict[str, Any]:
    summary = design.summary
    facts: dict[str, Any] = {
        "task": design.recipe.task,
        "n_columns": design.measurements.n_columns,
        "n_readings": design.n_readings,
        "outputs": design.output_names,
        "seed": design.seed,
        "measurements": measurement_records(design),
        "gain_unit": gain_unit(design) if summary.gains.size else None,
        "topics": [{"topic": k, "words": words} for k, words in enumerate(topic_words(design, 10))],
        **spectral_facts(design),
        "cascade": summary.cascade and vars(summary.cascade),
        "modes": summary.sensors.modes and _mode_facts(summary.sensors.modes),
        "search": summary.search,
        "decoder": summary.decoder,
        "settings": summary.settings,
        "assessment": stored_assessment(design),
        "caveat": simulation_caveat(design) or None,
        "warnings": design.warnings,
    }
    if design.measurements.kind == Kind.sensors:
        facts["sensors"] = design.measurements.sensors
    return facts


def _paragraphs(design: _core.Design, facts: dict[str, Any]) -> Iterator[str]:
    yield _opening(design, facts["assessment"])
    is_bank = facts["cascade"] and is_spectral(design)  # hundreds of masks, in no order
    if facts["measurements"] and not is_bank:
        yield _table([_for_people(design, row) for row in facts["measurements"]])
    if facts["gain_unit"]:
        yield gain_meaning(design)
    if facts["topics"]:
        yield _table(facts["topics"])
    if facts["cascade"]:
        basis = "In simulation:" if is_spectral(design) else "On its own held-out rows:"
        errors, unsure = "relative error", ""
        if design.question == _core.Question.label:
            errors, unsure = "errors", f", and unsure of {facts['cascade']['unsure_rate']:.2%}"
        yield _CASCADE_TEXT.format(basis=basis, errors=errors, unsure=unsure, **facts["cascade"])
    if facts["modes"]:
        yield _mode_text(facts["modes"])
    yield str(facts["assessment"] or _NOT_ASSESSED)
    yield from count_notes(design)
    yield from spectral_sentences(design)
    if facts["caveat"]:
        yield facts["caveat"]
    for text in design.warnings:
        yield f"Warning: {text}"


def print_design(design: _core.Design, as_json: bool) -> None:
    """What to measure, and how well it should work."""
    facts = _facts(design)
    terminal.say(
        terminal.json_text(facts, 2) if as_json else "\n\n".join(_paragraphs(design, facts))
    )


@click.command()
@options.design_argument
@options.json_option
def show(design_file: str, as_json: bool) -> None:
    """Say what to measure, and how well it should work."""
    design = _core.load_design(design_file)
    with blamed_on(design_file):
        print_design(design, as_json)
