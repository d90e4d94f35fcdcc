"""`measure`, `evaluate` and `report`: a saved design meets full-width rows."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from fewsense import _core, _native, evaluation
from fewsense.cli import options, terminal
from fewsense.cli.answers import identifiers
from fewsense.cli.problems import existing_design, working
from fewsense.cli.readings import Readings
from fewsense.cli.samples import Samples, read_for, source_of
from fewsense.io.descriptions import is_spectral, simulation_caveat
from fewsense.io.files import blamed_on, suffix
from fewsense.io.writing import write_columns, write_npy

_with_reading = options.with_reading("keep", "shape", "coordinates")


@_with_reading
@click.command()
@options.design_argument
@options.data_argument
@click.option(
    "-o",
    "--output",
    type=options.output_file,
    help="A .csv or .npy file; by default CSV goes to standard output.",
)
@click.option(
    "--simulate", is_flag=True, help="For spectra, draw noisy counts in place of their means."
)
@click.option(
    "--random-state", "--seed", "seed", type=int, default=0, help="The seed of --simulate."
)
def measure(
    design_file: str,
    paths: tuple[Path, ...],
    output: Path | None,
    simulate: bool,
    seed: int,
    **arguments: Any,
) -> None:
    """Write what the instrument would read from each row of DATA.

    Where columns have names, those that no sensor or mask reads may be absent.
    """
    options.check_output(output, design_file, *paths, endings=options.TABLE_ENDINGS)
    design = _core.load_design(design_file)
    if simulate and not is_spectral(design):
        raise ValueError(f"{design_file}: --simulate needs a design for spectra")
    samples = read_for(design, paths, arguments, only_measured=True)
    with blamed_on(samples.files), _native.running(seed=seed) as context:
        rows = _native.as_data(samples.data.values)
        readings = (
            _core.simulate_readings(design, rows, context)
            if simulate
            else design.measure(rows, context)
        )
    if output and suffix(output) == ".npy":
        write_npy(output, readings)
        return
    if (np.abs(readings) < 2**53).all() and (readings % 1 == 0).all():
        readings = readings.astype(np.int64)
    names, table = identifiers(samples.data), Readings(design, samples.reading)
    if samples.uses_times:
        names |= {name: samples.data.variables[name] for name in samples.data.time_variables}
    write_columns(output, [*names, *table.headings], [*names.values(), *table.columns(readings)])


def _answers(design: _core.Design, samples: Samples) -> Any:
    needed = {"label": "labels", "targets": "targets"}.get(design.question.name)
    if needed and needed not in samples.asked:
        raise ValueError(f"{samples.files}: say where the right answers are, with --{needed}")
    return samples.answers()


@_with_reading
@click.command()
@options.design_argument
@options.data_argument
@options.labels_option
@options.targets_option
@options.groups_option
@options.weight_option
@options.metric_option
@options.json_option
def evaluate(
    design_file: str, paths: tuple[Path, ...], metric: str | None, as_json: bool, **arguments: Any
) -> None:
    """Score a design on DATA. Labels are found under the name that they had when it was made."""
    design = _core.load_design(design_file)
    samples = read_for(design, paths, arguments)
    if design.question.name == "amounts" and "targets" not in samples.asked:
        raise ValueError(f"{samples.files}: give the mixtures' true amounts with --targets FILE")
    answers, groups = _answers(design, samples), samples.groups()
    with blamed_on(samples.files):
        scores = evaluation.evaluate(
            design, samples.data.values, answers, groups, metric=metric, **samples.by_row()
        )
    seen = samples.fingerprint() == source_of(design).get("fingerprint")
    held_out = evaluation.stored_assessment(design) if seen else None
    if as_json:
        terminal.say(terminal.json_text({**scores, "training_rows": seen, "held_out": held_out}, 2))
        return
    if held_out:
        terminal.say(f"{held_out}\n")
        if caveat := simulation_caveat(design):
            terminal.say(f"{caveat}\n")
    if seen:
        terminal.say("The design was made from these same rows, so what follows flatters it.")
    terminal.say(str(scores))


@_with_reading
@click.command()
@options.design_argument
@click.argument("paths", metavar="[DATA]...", nargs=-1, type=options.existing_path)
@click.option("-o", "--output", type=options.output_file, default="report.html", show_default=True)
@click.option("--title", help="The page's heading.")
@options.target_option
@options.existing_option
@options.splits_option
@options.jobs_option
@options.labels_option
@options.targets_option
@options.groups_option
@options.weight_option
@options.metric_option
def report(
    design_file: str,
    paths: tuple[Path, ...],
    output: Path,
    existing: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Write one self-contained page about a design. With DATA, it adds the curves."""
    from fewsense.report import write_report

    options.check_output(output, design_file, *paths)
    design = _core.load_design(design_file)
    page = {
        name: arguments.pop(name) for name in ("title", "target", "metric", "n_splits", "n_jobs")
    }
    if not paths:
        if existing or page["target"] is not None:
            raise click.UsageError("--target and --existing need DATA")
        with blamed_on(design_file):
            write_report(design, output, **page)
    else:
        from fewsense.estimator import from_design  # only an estimator shows progress

        samples = read_for(design, paths, arguments)
        of_sensors = design.task.measures == _core.Measurements.Kind.sensors
        page["existing"] = existing_design(existing, samples, of_sensors)
        page["remarks"] = terminal.remarks_made()
        data = (samples.rows(), _answers(design, samples), samples.groups())
        with working(model := from_design(design), samples):
            write_report(model, output, *data, **page, **samples.by_row())
    terminal.say(f"Wrote {output}")
