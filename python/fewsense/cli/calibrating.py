"""`calibrate`: a design keeps its measurements, and learns its instrument's real readings."""

import warnings
from pathlib import Path
from typing import Any

import click

from fewsense import _core, evaluation
from fewsense.cli import options, terminal
from fewsense.cli.readings import Readings
from fewsense.cli.samples import read_samples, source_of
from fewsense.estimator import from_design
from fewsense.io.files import blamed_on


@options.with_reading("keep", "names", "shape", "order", "coordinates")
@click.command()
@options.design_argument
@click.argument("path", metavar="READINGS", type=options.existing_path)
@click.option(
    "-o", "--output", type=options.output_file, required=True, help="The calibrated design."
)
@options.labels_option
@options.targets_option
@options.groups_option
def calibrate(design_file: str, path: Path, output: Path, **arguments: Any) -> None:
    """Fit a design's decoder again to real READINGS of known samples, and score it.

    The measurements stay, and so do their exports. In the scores, the existing design is DESIGN as
    it was. The known answers are in the columns that held them when the design was made, unless
    --labels or --targets says otherwise.
    """
    options.check_output(output, path)
    design = _core.load_design(design_file)
    if design.question in (_core.Question.field, _core.Question.topics):
        raise ValueError(f"{design_file}: it has no known answers to learn from; design it again")
    needed = "labels" if design.question == _core.Question.label else "targets"
    usual = source_of(design)
    if needed == "targets" and design.output_names:
        usual.setdefault(needed, design.output_names)
    readings = Readings(design, options.take_reading(dict(arguments)))
    samples = read_samples([path], arguments, usual=usual, kept=tuple(readings.headings))
    if needed not in samples.asked:
        raise ValueError(f"{path}: say where the samples' known answers are, with --{needed}")
    answers = samples.answers()
    with blamed_on(path), warnings.catch_warnings(record=True) as cautions:
        warnings.simplefilter("always", UserWarning)
        values = readings.matched(samples.data).values
        timed = {} if (times := readings.times(samples.data)) is None else {"times": times}
        model = from_design(design)
        scores = evaluation.calibrate(model, values, answers, samples.groups(), **timed)
    terminal.remark(str(caution.message) for caution in cautions)
    model.save(output)
    if scores:
        terminal.say(f"{scores}\n")
    terminal.say(f"Calibrated on {values.shape[0]:,} samples. Wrote {output}")
