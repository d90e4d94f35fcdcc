"""Running the command line in a test's own process."""

import io
import json
import shlex

import pandas as pd
from click.testing import CliRunner

from fewsense.cli import main


def invoke(command, stdin=None):
    return CliRunner().invoke(main, shlex.split(command), input=stdin, catch_exceptions=False)


def run(command, stdin=None):
    result = invoke(command, stdin)
    assert result.exit_code == 0, result.output
    return result.stdout


def refusal(command, stdin=None):
    result = invoke(command, stdin)
    assert result.exit_code != 0
    return result.stderr


def table(command):
    return pd.read_csv(io.StringIO(run(command)))


def sensors(arguments):
    facts = json.loads(run(f"design sensors {arguments} --no-assess --json -o d.json"))
    return facts["measurements"]


def chosen(arguments):
    return [sensor["name"] for sensor in sensors(arguments)]
