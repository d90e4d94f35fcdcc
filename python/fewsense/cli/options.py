"""Options made from numpydoc descriptions, so that each parameter is described once."""

import csv
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from fewsense.io import ReadOptions
from fewsense.io.files import suffix
from fewsense.io.names import listed

_ALIASES = {
    "n_topics": "--topics",
    "random_state": "--seed",
    "n_threads": "--threads",
    "regions": "--region",
    "variable": "--sheet",
}
COUNTS = ("n_sensors", "n_masks", "n_projections")
TABLE_ENDINGS = (".csv", ".txt", ".npy", "")
#: How the parameters that are lists or arrays in Python are written here.
_FORMS = {
    "include": "COLUMNS",
    "exclude": "COLUMNS",
    "regions": "COLUMNS:LEAST:MOST",
    "costs": "NAME_OR_FILE",
    "column_groups": "NAME_OR_FILE",
    "noise": "NUMBER_OR_FILE",
    "background": "NUMBER_OR_FILE",
    "masks": "FILE",
    "projections": "FILE",
    "shares": "NUMBERS",
    "amounts": "NUMBERS",
    "nuisance": "NAMES",
    "ignore": "NAMES",
    "keep": "NAMES",
    "shape": "ROWSxCOLUMNS",
}
#: Where a parameter's own description would be untrue of its option.
_OWN_HELP = {
    "n_sensors": 'How many to choose, or "all". It is optional with --budget or --method sspoc.',
    "regions": "The least and most sensors among some columns; either number may be left out.",
    "column_groups": "A label for each column. Those with one label are a device, which is chosen "
    "whole and counts as one sensor.",
    "min_distance": "The least distance between two sensors: in kilometres on a map, in pixels on "
    "an image, or else in the coordinates' units.",
}
_REPEATABLE = ("COLUMNS", "COLUMNS:LEAST:MOST", "NAMES")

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
    help="Rows that belong together, such as one subject's, and are never split up.",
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


def _documented(cls: type, section: str) -> Iterator[tuple[str, str, str]]:
    """The name, type and description of each entry in a section of a class's docstring."""
    body = (inspect.getdoc(cls) or "").partition(f"{section}\n{'-' * len(section)}\n")[2]
    for name, kind, text in re.findall(
        r"^(\w+) : (.*)\n((?: .*\n?)+)", body.partition("\n\n")[0], re.MULTILINE
    ):
        yield name, kind, " ".join(text.replace("`", "").split())


def options_of(
    classes: Iterable[type], section: str = "Parameters", without: Iterable[str] = ()
) -> list[click.Option]:
    """An option for each parameter of any of the classes. One that is not given is None."""
    entries: dict[str, tuple[list[str], str]] = {}
    for cls in classes:
        for name, kind, text in _documented(cls, section):
            entries.setdefault(name, ([], text))[0].append(kind)
    return [_option(name, *entry) for name, entry in entries.items() if name not in without]


def _option(name: str, kinds: list[str], text: str) -> click.Option:
    flag, text = "--" + name.replace("_", "-"), _OWN_HELP.get(name, text)
    settings: dict[str, Any] = {"default": None}
    word = re.split(r"\W", kinds[0])[0]
    if name in COUNTS:
        return click.Option(["-n", flag, name], metavar="COUNT", help=text.replace("None", '"all"'))
    if name in _FORMS:
        settings = {"metavar": _FORMS[name], "multiple": _FORMS[name] in _REPEATABLE}
    elif kinds[0].startswith("{"):
        choices = re.findall(r'"([^"]+)"', " ".join(kinds))
        settings["type"] = click.Choice(list(dict.fromkeys(choices)), case_sensitive=False)
    elif word == "bool":
        flag += f"/--no-{flag[2:]}"
    else:
        settings["type"] = {"int": int, "float": float}.get(word, str)
    defaults = {kind.partition("default=")[2].strip('"') for kind in kinds}
    if len(defaults) == 1 and word != "bool" and (default := defaults.pop()):
        text += f"  [default: {default}]"
    return click.Option([flag, *filter(None, [_ALIASES.get(name)]), name], help=text, **settings)


def with_reading(*without: str) -> Callable[[click.Command], click.Command]:
    """Gives a command the fields of `ReadOptions`, which `take_reading` collects."""

    def add(command: click.Command) -> click.Command:
        command.params += options_of(
            [ReadOptions], "Attributes", ("reserved", "isolated", *without)
        )
        return command

    return add


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in arguments.items() if value is not None and value != ()}


def take_reading(arguments: dict[str, Any]) -> ReadOptions:
    """Removes the fields of `ReadOptions` from a command's arguments, and returns them."""
    taken = given({field.name: arguments.pop(field.name, None) for field in fields(ReadOptions)})
    for name in taken.keys() & {"ignore", "keep"}:
        taken[name] = split(taken[name])
    if "shape" in taken:
        taken["shape"] = tuple(map(int, numbers(taken["shape"], "--shape")))
    return ReadOptions(**taken, isolated=sys.platform == "linux")


def split(texts: Iterable[str]) -> tuple[str, ...]:
    """The items of comma-separated lists. An item in double quotes may hold commas."""
    return tuple(
        item.strip()
        for row in csv.reader(texts, skipinitialspace=True)
        for item in row
        if item.strip()
    )


def numbers(text: str, option: str) -> list[float]:
    """Numbers between commas, or on either side of an x."""
    try:
        return [float(part) for part in re.split("[,x]", text.lower())]
    except ValueError:
        raise ValueError(f"{option} is {text!r}, but must be numbers, such as 3,4") from None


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
