"""The estimators and the command line agree with the options that C++ declares."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fewsense import _core
from fewsense.estimator import estimator_class

ROOT = Path(__file__).resolve().parents[2]
each_task = pytest.mark.parametrize("task", _core.all_tasks(), ids=lambda task: task.name)


@each_task
def test_a_constructor_has_the_options_and_their_defaults(task):
    estimator = estimator_class(task.name)
    declared = {option.name: json.loads(option.default_json) for option in task.options}
    declared |= {"random_state": 0, "n_threads": None, "device": "cpu", "verbose": False}
    declared |= {"estimator": None} if task.fixed_task else {}
    parameters = inspect.signature(estimator).parameters
    assert {name: parameter.default for name, parameter in parameters.items()} == declared
    marks = {name: object() for name in declared}
    assert vars(estimator(**marks)) == marks


@each_task
def test_every_option_is_described(task):
    text = " ".join(estimator_class(task.name).__doc__.split())
    for option in task.options:
        assert option.help.endswith(".")
        assert f"{option.name} : " in text
        assert option.help in text
    if not task.fixed_task:
        roles = [option.role for option in task.options]
        assert (roles.count("size"), roles.count("method")) == (1, 1)


def test_the_command_line_needs_no_docstrings():
    command = [sys.executable, "-OO", "-c", "from fewsense.cli import main; main()"]
    shown = subprocess.run([*command, "design", "spectra", "-h"], capture_output=True, text=True)
    assert "--leakage" in shown.stdout


def test_the_assessment_and_the_command_line_name_no_task():
    names = "|".join(task.name for task in _core.all_tasks())
    options = "|".join(option.name for task in _core.all_tasks() for option in task.options)
    for path in (ROOT / "python/fewsense/cli").glob("*.py"):
        assert not re.search(f'"({names})"', path.read_text()), path
    for path in (ROOT / "src/assessment").glob("*.cpp"):
        assert not re.search(f'"({names}|{options})"', path.read_text()), path
