"""`design` and `curve`, which take a family and its options."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from fewsense import evaluation
from fewsense._options import candidate_names
from fewsense.cli import LazyGroup, fields, options, terminal
from fewsense.cli.problems import existing_design, family_command, pose, working
from fewsense.cli.showing import print_design
from fewsense.cli.tasks import FAMILIES, lacks_size
from fewsense.io import atomic, write_csv
from fewsense.io.files import suffix
from fewsense.io.spectral_figures import note_light_needed


@click.command()
@options.data_argument
@click.option(
    "-o",
    "--output",
    type=options.output_file,
    help="The design file.  [default: design.json, if that is free]",
)
@click.option(
    "--assess/--no-assess",
    default=True,
    help="Design again on splits, to score rows that took no part.",
)
@options.existing_option
@options.metric_option
@options.splits_option
@options.jobs_option
@options.json_option
def _design(
    family: str, paths: tuple[Path, ...], output: Path | None, as_json: bool, **arguments: Any
) -> None:
    if output is None and (output := Path("design.json")).exists():
        raise ValueError("design.json exists already; name the design file with -o")
    options.check_output(output, *paths, *(v for v in arguments.values() if isinstance(v, str)))
    if lacks_size(family, options.given(arguments)):
        raise click.UsageError(f"say how many {family} with -n; `fewsense curve` helps to choose")
    stranger_rate = arguments.pop("stranger_rate", None)
    assess, existing = arguments.pop("assess"), arguments.pop("existing")
    scoring = {name: arguments.pop(name) for name in ("metric", "n_splits", "n_jobs")}
    extra = fields.FieldOptions.taken_from(arguments)
    model, samples = pose(family, paths, arguments, extra)
    fit_model = extra.model_fitter(model, samples)
    samples.uses_times &= fit_model is None
    scoring["existing"] = existing_design(existing, samples, family == "sensors")
    data, layout = (samples.rows(), samples.answers(), samples.groups()), samples.data.layout
    remarks, by_row = [], samples.by_row()
    with working(model, samples):
        design = (fit_model() if fit_model else model.fit(*data, **by_row)).design_
        design.set_note("layout", layout.to_note())
        design.set_note("source", samples.note())
        if hasattr(model, "photons_for_error"):
            note_light_needed(model, stranger_rate)
        try:
            if assess and not fit_model and not fields.looks_like_a_model(design, samples):
                evaluation.assess(model, *data, **(scoring | by_row))
        except ValueError as error:
            if options.given(scoring):
                raise
            remarks.append(f"the design could not be assessed: {error}")
    if kept := [*terminal.remarks_made(), *remarks]:
        design.set_note("remarks", json.dumps(kept))
    if units := {k: v for k, v in samples.data.variable_units.items() if k in design.output_names}:
        design.set_note("target_units", json.dumps(units))
    model.save(output)
    print_design(design, as_json)
    terminal.remark(remarks)
    click.echo(f"\nSaved {output}", err=True)


@click.command()
@options.data_argument
@click.option(
    "-o", "--output", type=options.output_file, help="Also write it, as .csv, .png, .svg or .pdf."
)
@click.option(
    "--against",
    type=click.Choice(["measurements", "photons", "rows", "noise", "failure", "resamples"]),
    default="measurements",
    help="What to vary. With resamples, it counts how often each sensor is chosen.",
)
@click.option("--values", metavar="NUMBERS", help="The points to score, such as 2,5,10,20.")
@options.target_option
@options.existing_option
@options.metric_option
@options.splits_option
@options.jobs_option
@options.json_option
def _curve(
    family: str, paths: tuple[Path, ...], output: Path | None, as_json: bool, **arguments: Any
) -> None:
    options.check_output(output, *paths, endings=(".csv", ".png", ".svg", ".pdf"))
    scoring = {
        name: arguments.pop(name)
        for name in ("against", "values", "target", "existing", "metric", "n_splits", "n_jobs")
    }
    scoring["values"] = (
        options.numbers(scoring["values"], "--values") if scoring["values"] else None
    )
    model, samples = pose(family, paths, arguments, fields.FieldOptions.taken_from(arguments))
    scoring["existing"] = existing_design(scoring["existing"], samples, family == "sensors")
    data, by_row = (samples.rows(), samples.answers(), samples.groups()), samples.by_row()
    with working(model, samples):
        result = evaluation.curve(model, *data, **(scoring | by_row))
    if output and suffix(output) == ".csv":
        points = ((name, point) for name, series in result.series.items() for point in series)
        rows = ([name, point.x, point.value, point.low, point.high] for name, point in points)
        write_csv(output, ["design", result.against, result.score, "low", "high"], rows)
    elif output:
        from fewsense.plots import curve as draw

        with atomic(output) as draft:
            draw(result).savefig(draft)
    terminal.say(terminal.json_text(result, 2) if as_json else str(result))
    if scoring["against"] == "resamples" and not as_json:
        names, shares = samples.data.names, result.chosen
        if (catalogue := getattr(model, "catalogue", None)) is not None:
            names = candidate_names(catalogue) or [f"candidate_{k}" for k in range(len(shares))]
        columns = sorted(shares.nonzero()[0].tolist(), key=lambda column: -shares[column])[:40]
        label = names.__getitem__ if names else samples.data.layout.describe
        terminal.say(
            "\n"
            + terminal.table_text(
                [{"name": label(c), "chosen": f"{shares[c]:.0%}"} for c in columns]
            )
        )


design = LazyGroup(
    FAMILIES,
    partial(family_command, base=_design, takes_models=True),
    name="design",
    subcommand_metavar="FAMILY DATA...",
    help="""Choose what to measure, say how well it should work, and save the design.

    With --labels a design classifies, and with --targets it predicts quantities. With neither it
    reconstructs whole rows or, for counts, finds topics. Spectra are classified unless --unmix is
    given.""",
)
curve = LazyGroup(
    FAMILIES,
    partial(family_command, base=_curve),
    name="curve",
    subcommand_metavar="FAMILY DATA...",
    help="""Score designs of several sizes on rows that took no part in them, beside the published
    method, random designs and measuring everything. With --target, find the smallest design that
    will do.""",
)
