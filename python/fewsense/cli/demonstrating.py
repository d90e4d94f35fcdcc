"""`demo`: the real commands, on data that needs no download."""

import contextlib
import tempfile
from pathlib import Path

import click
import numpy as np

from fewsense.cli import main, options, terminal
from fewsense.io import write_csv


def _digits() -> tuple[str, str]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    np.savez("digits.npz", X=digits.images, digit=digits.target)
    return (
        "Which 12 pixels tell handwritten digits apart? The images are scikit-learn's, 8 by 8.",
        "design sensors digits.npz --labels digit -n 12 -o digits.json",
    )


def _chemicals() -> tuple[str, str]:
    from fewsense.datasets import synthetic_raman

    spectra = synthetic_raman()
    table = np.column_stack([spectra.axis, spectra.values.T])
    write_csv("synthetic_raman.csv", ["wavenumber", *spectra.names], table.tolist())
    return (
        "Which 4 masks name a chemical from 150 photons? The Raman spectra are synthetic,\n"
        "made from published peak positions.",
        "design spectra synthetic_raman.csv -n 4 --photons 150 --background 0.001 -o raman.json",
    )


_DEMOS = {"digits": _digits, "chemicals": _chemicals}


@click.command()
@click.argument("names", metavar="[digits] [chemicals]", nargs=-1, type=click.Choice(list(_DEMOS)))
@click.option(
    "-o",
    "--output",
    type=options.output_path,
    help="A new or empty folder in which to keep the data and designs.",
)
def demo(names: tuple[str, ...], output: Path | None) -> None:
    """Choose pixels for handwritten digits, and masks for synthetic Raman spectra."""
    if output:
        output.mkdir(parents=True, exist_ok=True)
        if any(output.iterdir()):
            raise ValueError(f"{output}: the folder is not empty")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(output or scratch):
        for name in names or _DEMOS:
            question, command = _DEMOS[name]()
            click.secho(f"{question}\n\n$ fewsense {command}\n", bold=True)
            main.main(command.split(), "fewsense", standalone_mode=False)
            terminal.say("")
    if not output:
        terminal.say("`fewsense demo -o FOLDER` keeps these files, to try the other commands on.")
