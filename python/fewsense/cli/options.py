"""The options that several commands share."""

import csv
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from fewsense.io import ReadOptions
from fewsense.io.files import suffix
from fewsense.io.names import listed
from fewsense.results import SCORE_NAMES

TABLE_ENDINGS = (".csv", ".txt", ".npy", "")

existing_path = click.Path(exists=True, path_type=Path)
output_path = click.Path(readable=False, writable=True, path_type=Path)
output_file = click.Path(readable=False, writable=True, dir_okay=False, path_type=Path)
design_argument = click.argument(
    "design_file", metavar="DESIGN", type=click.Path(exists=True, dir_okay=False)
)
data_argument = click.argument(
    "paths", metavar="DATA...", nargs=-1, required=True, type=existing_path
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
labels_option = click.option(
    "--labels",
    metavar="NAME_OR_FILE",
    help="Each row's class: a column, a variable, FILE or FILE:COLUMN.",
)
targets_option = click.option(
    "--targets",
    metavar="NAMES_OR_FILE",
    multiple=True,
    help="Quantities to predict, given like labels.",
)
groups_option = click.option(
    "--groups",
    metavar="NAME_OR_FILE",
    help="Rows that belong together, such as one subject's, and are never split up. "
    "By default the data decide; 'none' takes every row as independent.",
)
weight_option = click.option(
    "--sample-weight", metavar="NAME_OR_FILE", help="How much each row counts, given like labels."
)
metric_option = click.option(
    "--metric",
    type=click.Choice(list(SCORE_NAMES), case_sensitive=False),
    help="The main figure. For unbalanced classes it is balanced_accuracy by default.",
)
existing_option = click.option(
    "--existing",
    metavar="COLUMNS_OR_FILE",
    multiple=True,
    help="Your own design, to score beside ours: its columns, or a table of masks or projections.",
)
splits_option = click.option(
    "--n-splits", type=int, help="How many splits of the rows to score on."
)
jobs_option = click.option("--n-jobs", type=int, help="Processes to share the splits among.")
target_option = click.option(
    "--target",
    type=float,
    help="The score to reach, such as an accuracy of 0.95 or a relative error of 0.1.",
)


def with_reading(*without: str) -> Callable[[click.Command], click.Command]:
    """Gives a command the fields of `ReadOptions`, which `take_reading` collects."""

    def add(command: click.Command) -> click.Command:
        for field in fields(ReadOptions):
            if field.metadata and field.name not in without:
                settings = dict(field.metadata)
                flag = "--" + field.name.replace("_", "-")
                if settings.get("type") is bool:
                    flag += f"/--no-{flag[2:]}"
                elif choices := settings.pop("choices", None):
                    settings["type"] = click.Choice(choices)
                names = [flag, *settings.pop("aliases", ()), field.name]
                command.params.append(click.Option(names, default=None, **settings))
        return command

    return add


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in arguments.items() if value is not None and value != ()}


def take_reading(arguments: dict[str, Any]) -> ReadOptions:
    """Removes the fields of `ReadOptions` from a command's arguments, and returns them."""
    taken = given({field.name: arguments.pop(field.name, None) for field in fields(ReadOptions)})
    for name in taken.keys() & {"ignore", "keep", "missing"}:
        taken[name] = split(taken[name])
    if "shape" in taken:
        taken["shape"] = tuple(map(int, numbers(taken["shape"], "--shape")))
    return ReadOptions(**taken, isolated=sys.platform == "linux")


def split(texts: Iterable[str]) -> tuple[str, ...]:
    """The items of lists, between commas or lines. An item in double quotes may hold commas."""
    lines = (line for text in texts for line in text.splitlines())
    return tuple(
        item.strip()
        for row in csv.reader(lines, skipinitialspace=True)
        for item in row
        if item.strip()
    )


def numbers(text: str, option: str) -> list[float]:
    """Numbers between commas, or on either side of an x."""
    with suppress(ValueError):
        found = [float(part) for part in re.split("[,x]", text.lower())]
        if all(map(math.isfinite, found)):
            return found
    raise ValueError(f"{option} is {text!r}, but must be numbers, such as 3,4")


def check_output(output: Path | None, *inputs: Any, endings: Sequence[str] = ()) -> None:
    """Refuses, before any work is done, an output that cannot be written or that is an input."""
    if output is None:
        return
    if str(output) == "-":
        raise ValueError("-o must name a file; leave it out for standard output")
    if not output.parent.is_dir():
        raise ValueError(f"{output}: there is no folder {output.parent}")
    if endings and suffix(output) not in endings:
        raise ValueError(f"{output}: the output must end in one of {listed(filter(None, endings))}")
    for source in filter(os.path.exists, filter(None, inputs)):
        if output.exists() and output.samefile(source):
            raise ValueError(f"{output}: the output would replace an input")
