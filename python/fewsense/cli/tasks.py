"""A family's tasks, and the command-line options that their declarations in C++ give."""

import json
from collections.abc import Iterable

import click

from fewsense import _core

FAMILIES = {
    "sensors": "Single columns: pixels, probes, bands, genes or questions.",
    "counts": "Sums over sets of columns: masks of words, or pools of genes.",
    "spectra": "Photons through the masks of a micromirror array.",
    "projections": "Weighted sums of the columns.",
}
_METAVARS = {
    "numbers": "NUMBERS",
    "names": "NAMES",
    "columns": "COLUMNS",
    "per_column": "NUMBER_NAME_OR_FILE",
    "spectrum": "NUMBER_OR_FILE",
    "per_class": "CLASS=NUMBER,...",
    "devices": "NAME_OR_FILE",
    "regions": "COLUMNS:LEAST:MOST",
    "masks": "FILE",
    "weights": "FILE",
    "shares": "NUMBERS",
    "duration": "TIME",
    "catalogue": "FILE",
    "importance": "NUMBER_NAME_OR_FILE",
    "units": "NAME_OR_FILE",
}
_REPEATABLE = ("names", "columns", "regions")


def tasks_of(family: str) -> dict[str, _core.Task]:
    """The family's tasks, by the flag that asks for each; "" needs none."""

    def flag(task: _core.Task) -> str:
        if task.fixed_task:
            return "cascade"
        if task.learns_from_references:
            return "unmix" if task.question == _core.Question.amounts else ""
        return {"label": "labels", "targets": "targets"}.get(task.question.name, "")

    return {flag(task): task for task in _core.all_tasks() if task.family == family}


def declared(tasks: Iterable[_core.Task]) -> dict[str, list[_core.Option]]:
    """Each task's declaration of each option. Places come from the data's file instead."""
    by_name: dict[str, list[_core.Option]] = {}
    for task in tasks:
        for option in task.options:
            if option.form != "places" and (option.role == "stopping" or not task.fixed_task):
                by_name.setdefault(option.name, []).append(option)
    return by_name


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def click_option(declarations: list[_core.Option]) -> click.Option:
    """One option for the tasks that share its name. If it is not given, it is None."""
    option = declarations[0]
    names = [flag_of(option.name), *([flag_of(option.alias)] if option.alias else []), option.name]
    text = " ".join(dict.fromkeys(each.help for each in declarations if each.role != "method"))
    text = text or option.help
    if option.role == "size":
        text += ' "all" reads every column.'
    defaults = {each.default_json for each in declarations}
    if len(defaults) == 1 and defaults != {"null"} and option.type != "bool":
        text += f"  [default: {json.loads(defaults.pop())}]"
    if option.role == "size":
        return click.Option(["-n", *names], metavar="COUNT", help=text)
    if option.form in _METAVARS:
        repeats = option.form in _REPEATABLE
        return click.Option(names, metavar=_METAVARS[option.form], multiple=repeats, help=text)
    if option.choices:
        choices = dict.fromkeys(choice for each in declarations for choice in each.choices)
        return click.Option(names, type=click.Choice(choices, case_sensitive=False), help=text)
    if option.type == "bool":
        names[0] += f"/--no-{names[0][2:]}"
        return click.Option(names, default=None, help=text)
    return click.Option(names, type={"int": int, "float": float}.get(option.type, str), help=text)


def lacks_size(family: str, given: dict[str, object]) -> bool:
    """Whether the options would read every column without having asked to."""
    tasks = tasks_of(family).values()
    self_sizing = [task.published_method for task in tasks if task.published_needs_no_size]
    for name, (option, *_) in declared(tasks).items():
        if option.role == "size" and option.default_json != "null":
            return False
        if name in given and (
            option.role in ("size", "budget", "given")
            or (option.role == "method" and given[name] in self_sizing)
        ):
            return False
    return True
