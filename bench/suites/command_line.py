"""Commands from start to exit, and reading a table beside pandas."""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import fewsense as fs
from fewsense.io import read
from harness import Comparison

PROGRAM = [sys.executable, "-m", "fewsense"]


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def command(line, folder):
    subprocess.run([*PROGRAM, *line.split()], cwd=folder, check=True, capture_output=True)


def python(code, folder):
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


def classified(n_readings=1000):
    """A folder with a table, a design made from it, and readings."""
    folder, rng = Path(scratch().name), np.random.default_rng(0)
    y = np.arange(1000) % 5
    X = pd.DataFrame(rng.normal(size=(1000, 50)) + rng.normal(size=(5, 50))[y]).add_prefix("probe")
    X.assign(kind=y).to_csv(folder / "table.csv", index=False)
    fs.SensorClassifier(10, decoder="linear").fit(X, y).save(folder / "design.json")
    np.savetxt(folder / "readings.csv", rng.normal(size=(n_readings, 10)), "%.4f", ",")
    return folder


def table(n_rows, n_columns):
    path = Path(scratch().name) / "large.csv"
    header = ",".join(f"probe{column}" for column in range(n_columns))
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    np.savetxt(path, values, "%.4f", ",", header=header, comments="")
    return path


def open_pipe():
    pipe = subprocess.Popen(
        [*PROGRAM, "decode", "design.json"],
        cwd=classified(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    exchange(pipe, 1)
    return pipe


def exchange(pipe, n_lines=1000):
    for _ in range(n_lines):
        pipe.stdin.write(b"1,2,3,4,5,6,7,8,9,0\n")
        pipe.stdout.read(4096)


def comparisons(_data_folder):
    lines = [
        "--help",
        "show design.json",
        "measure design.json table.csv",
        "decode design.json readings.csv",
        "evaluate design.json table.csv --labels kind",
        "design sensors table.csv --labels kind -n 10 -o new.json",
    ]
    yield Comparison(
        "start to exit, 1,000 rows of 50 columns",
        classified,
        {line.split()[0]: partial(command, line) for line in lines},
        {"only importing scikit-learn": partial(python, "import sklearn.base")},
        repeats=3,
    )
    yield Comparison(
        "decoding 200,000 readings",
        partial(classified, 200_000),
        {"decode": partial(command, "decode design.json readings.csv")},
    )
    yield Comparison("1,000 round trips on a pipe", open_pipe, {"decode": exchange})
    for shape in ((10_000, 50), (100_000, 50), (200, 20_000)):
        yield Comparison(
            f"reading a CSV file of {shape[0]:,} x {shape[1]:,}",
            partial(table, *shape),
            {"fewsense": read},
            {"pandas": lambda path: pd.read_csv(path).to_numpy()},
        )
