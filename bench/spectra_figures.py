"""Draws the pictures of the pages on spectra.

python bench/spectra_figures.py DATA_FOLDER docs/images
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fewsense as fs
from fewsense.datasets import synthetic_raman
from suites.spectra import solvents

METHODS = {"auto": "designed", "gradient": "Wang et al.'s recipe", "random": "random"}


def accuracy_against_masks(data_folder):
    spectra, background = solvents(data_folder, 10)
    counts = range(1, 11)
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()

    def accuracy(n_masks, method="auto", seed=0):
        instrument = {"photons": 200, "background": background, "brightness_cv": 10**-0.5}
        model = fs.SpectrumClassifier(
            n_masks, method=method, random_state=seed, closed_set=True, **instrument
        )
        return 1 - model.fit(spectra, np.arange(10)).error_rate_

    for method, label in METHODS.items():
        seeds = range(10 if method == "random" else 1)
        runs = np.array([[accuracy(count, method, seed) for count in counts] for seed in seeds])
        axes.errorbar(counts, runs.mean(axis=0), runs.std(axis=0), marker="o", ms=4, label=label)
    axes.axhline(accuracy(None), color="grey", linestyle=":", label="ideal spectrometer")
    axes.set(xlabel="masks", ylabel="accuracy", xticks=counts, ylim=(0, 1.03))
    axes.set_title("Ten solvents, 200 photons shared among the masks")
    axes.legend(loc="center right", frameon=False)
    return figure


def masks_under_spectra():
    demo = synthetic_raman()
    model = fs.SpectrumClassifier(4, photons=200, background=0.001).fit(demo.values, demo.names)
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    for level, spectrum in enumerate(demo.values):
        above.plot(demo.axis, level + 0.9 * spectrum / spectrum.max(), linewidth=1)
    above.set_yticks(range(len(demo.names)), demo.names)
    above.set_title("Synthetic spectra, and the four masks that tell them apart")
    below.pcolormesh(demo.axis, range(4), model.masks_, cmap="Greys")
    below.hlines(np.arange(3) + 0.5, demo.axis[0], demo.axis[-1], color="white", linewidth=3)
    below.set_yticks(range(4), [f"mask {k}: {share:.0%}" for k, share in enumerate(model.shares_)])
    below.set(xlabel="Raman shift (1/cm); black is open", ylim=(3.5, -0.5))
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    warnings.filterwarnings("ignore", "this design cannot tell apart")
    masks_under_spectra().savefig(arguments.output / "spectra-masks.png", dpi=110)
    figure = accuracy_against_masks(arguments.data_folder)
    figure.savefig(arguments.output / "spectra-accuracy.png", dpi=110)
