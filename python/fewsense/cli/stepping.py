"""`step`: a cascade in conversation with an instrument, over a pair of pipes."""

import sys
from typing import Any

import click

from fewsense import _core
from fewsense.cli import options, terminal
from fewsense.io import cells
from fewsense.io.descriptions import column_labels
from fewsense.io.files import blamed_on, lines_of


@click.command()
@options.design_argument
def step(design_file: str) -> None:
    """Run a cascade on one sample after another, until standard input ends.

    Each line of output is JSON: the sensors, or the mask and exposure, to read next; or else the
    answer. Reply to each step with one line of readings.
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

    ask()
    for number, line in enumerate(lines_of(sys.stdin), 1):
        with blamed_on(f"standard input: line {number}"):
            if row := cells.split_line(line, separator := cells.find_separator(line)):
                run.update(cells.numbers(row, separator))
                if run.is_over:
                    label = design.output_names[run.label] if run.label >= 0 else None
                    send(label=label, probability=run.probability, cost=run.cost)
                    run.restart()
                ask()
