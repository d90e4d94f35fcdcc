"""Commands from start to exit."""

import shlex
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import fewsense as fs
from harness import Comparison

PROGRAM = [sys.executable, "-m", "fewsense"]
#: The family, files, options and labels of each public data set.
DATA_SETS = {
    "catdog": ("sensors", "*.npz", "-n 10 --class-names class_names", "y"),
    "cylinder": ("sensors", "*.npz", "-n 10", ""),
    "divorce": ("sensors", "*.csv", "-n 3", "Target"),
    "fashion_mnist": ("sensors", "*.npz", "-n 20", "y"),
    "indian_pines": ("sensors", "*.npz", "-n 10", "y"),
    "kos": ("counts", "docword.*", "-n 10 --topics 20", ""),
    "newsgroups": ("counts", "*.npz", "-n 10", "labels.txt"),
    "pbmc_facs": ("counts", "*.h5ad", "-n 12", "celltype"),
    "raman_slurry": ("sensors", "*.npz", "-n 10 --targets y", ""),
    "raman_solvents": ("spectra", "*.npz", "-n 6 --photons 500", ""),
    # One of these files has pixels for its axis, and cannot join the others.
    "spectra_files": ("spectra", "[!oS]*", "-n 4 --photons 200", ""),
    "sst_ersst": ("sensors", "*.nc", "-n 20", ""),
    "tenx_small": ("counts", "*matrix", "-n 5 --topics 5", ""),
    "yaleb": ("projections", "*.npz", "-n 20", "y"),
}


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def command(line, folder, *more):
    subprocess.run([*PROGRAM, *line.split(), *more], cwd=folder, check=True, capture_output=True)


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


def decode_piped(folder):
    line = f"cat readings.csv | {shlex.join(PROGRAM)} decode design.json"
    subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True)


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


def design_and_report(name, data_folder):
    family, files, options, labels = DATA_SETS[name]
    data = [str(file) for file in sorted(data_folder.glob(f"{name}/{files}"))]
    labels = ["--labels", str(data_folder / name / labels) if "." in labels else labels] * bool(
        labels
    )
    folder = scratch().name
    command(f"design {family} {options} --n-splits 1 -o {name}.json", folder, *data, *labels)
    command(f"report {name}.json --n-splits 1 -o {name}.html", folder, *data, *labels)


def comparisons(data_folder):
    for name in DATA_SETS:
        yield Comparison(
            f"{name} from its file to a design and a report",
            data_folder.resolve,
            {"design, report": partial(design_and_report, name)},
        )
    lines = [
        "--help",
        "show design.json",
        "measure design.json table.csv",
        "decode design.json readings.csv",
        "evaluate design.json table.csv --labels kind",
        "export design.json",
        "report design.json table.csv --labels kind",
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
        "decoding a million rows",
        partial(classified, 1_000_000),
        {"file": partial(command, "decode design.json readings.csv"), "pipe": decode_piped},
    )
    yield Comparison("1,000 round trips on a pipe", open_pipe, {"decode": exchange})
