"""`step`: a cascade in conversation with an instrument, over a pair of pipes."""

import io
import sys
from typing import Any

import click
import numpy as np

from fewsense import _core
from fewsense.cli import options, terminal
from fewsense.io import cells
from fewsense.io.descriptions import column_labels
from fewsense.io.files import blamed_on, lines_of


def _answer(design: _core.Design, run: _core.CascadeRun) -> dict[str, Any]:
    if run.deviations:
        names = design.output_names or list(map(str, range(design.n_outputs)))
        return {
            "values": dict(zip(names, run.values, strict=True)),
            "deviations": dict(zip(names, run.deviations, strict=True)),
        }
    nearest = design.output_names[np.argmax(run.probabilities)]
    if run.label < 0:
        return {"label": None, "probability": run.probability, "nearest": nearest}
    return {"label": nearest, "probability": run.probability}


@click.command()
@options.design_argument
def step(design_file: str) -> None:
    """Run a cascade on one sample after another, until standard input ends.

    Each line of output is JSON: the sensors, or the mask and exposure, to read next; or else the
    answer. Reply to each step with one line of readings. A line that cannot be read gets an
    error, and the step is asked for again.
    """
    design = _core.load_design(design_file)
    with blamed_on(design_file):
        run = _core.CascadeRun(design)
        columns = design.measurements.sensors
        name_of = dict(zip(columns, column_labels(design, columns), strict=True))

    def send(**message: Any) -> None:
        click.echo(terminal.json_text(message))

    def ask() -> None:
        if columns:
            send(sensors=run.sensors, names=[name_of[column] for column in run.sensors])
        else:
            send(mask=run.mask, exposure=run.exposure)

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    ask()
    for number, line in enumerate(lines_of(sys.stdin), 1):
        try:
            if not (row := cells.split_line(line, separator := cells.find_separator(line))):
                continue
            run.update(cells.numbers(row, separator))
        except ValueError as error:  # which leaves the run as it was
            send(error=f"line {number}: {error}")
        if run.is_over:
            suspects = [name_of[column] for column in run.suspects]
            send(
                **_answer(design, run),
                cost=run.cost,
                **({"suspects": suspects} if suspects else {}),
            )
            run.restart()
        ask()
