"""Redraws the document figures of Wang et al. (2013), with our method and all the words added.

    python bench/paper_figures.py DATA_FOLDER docs/images [--corpus docword.nytimes.txt.gz]

The data folder holds newsgroups/ and kos/. `--corpus` takes others in the UCI format instead.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

import fewsense as fs
from datasets import corpus_split, held_out_words, labelled

METHODS = ["auto", "gradient", "lda", "nmf", "orthogonal", "random"]
ALL_WORDS = "all words"
PANELS = {
    "likelihood": "log-likelihood per held-out word",
    "divergence": "KL divergence from all the words",
    "accuracy": "accuracy",
    "time": "µs to decode a document",
}


def score_split(counts, labels, seed, sizes, settings):
    """A row of figures for each design on one 60/40 split."""
    warnings.simplefilter("ignore")
    train, test = corpus_split(counts.shape[0], seed)
    measured, held = held_out_words(counts[test])
    designs = [(ALL_WORDS, None), *((method, size) for method in METHODS for size in sizes)]
    rows, reference = [], None
    for name, size in designs:
        options = {"method": name if size else "auto", "random_state": seed, **settings}
        # One seed gives every design the same topics, so their mixtures can be compared.
        model = fs.CountTopics(size, 100, **options).fit(counts[train])
        likelihood = fs.scores.predictive_log_likelihood(
            model.predict(measured), model.components_, held
        )
        model.set_params(n_threads=1)
        readings = model.transform(counts[test]) if size else counts[test]
        start = time.thread_time()
        amounts = model.decode(readings)
        seconds = time.thread_time() - start
        reference = amounts if reference is None else reference
        row = {"method": name, "masks": size or 0, "likelihood": likelihood}
        row["time"] = 1e6 * seconds / len(test)
        row["divergence"] = fs.scores.topic_divergence(reference, amounts) if size else np.nan
        if labels is not None:
            classifier = fs.CountClassifier(size, **options).fit(counts[train], labels[train])
            row["confusion"] = fs.scores.confusion(labels[test], classifier.predict(counts[test]))
            row["accuracy"] = np.trace(row["confusion"]) / len(test)
        rows.append(row)
    return rows


def draw_curves(results, title):
    panels = [name for name in PANELS if name in results]
    figure = Figure(figsize=(3.3 * len(panels), 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(panels)), panels, strict=True):
        by_design = results.groupby(["method", "masks"])[name].agg(["mean", "std"])
        for method in METHODS:
            curve = by_design.loc[method]
            axes.errorbar(curve.index, curve["mean"], curve["std"], capsize=2, label=method)
        axes.axhline(by_design.loc[ALL_WORDS, "mean"].item(), c="black", ls=":", label=ALL_WORDS)
        axes.set(xlabel="masks", ylabel=PANELS[name])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=7)
    figure.suptitle(title)
    return figure


def draw_confusion(results, classes, size):
    figure = Figure(figsize=(13, 6.5), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey=True).ravel()
    for axes, method in zip(grid, [*METHODS, ALL_WORDS], strict=False):
        chosen = results[(results.method == method) & results.masks.isin([0, size])]
        matrix = chosen.confusion.sum()
        image = axes.imshow(matrix / matrix.sum(axis=1, keepdims=True), "Blues", vmin=0, vmax=1)
        axes.set(title=f"{method}: {chosen.accuracy.mean():.1%}", xticks=[])
        axes.set_yticks(range(len(classes)), classes, fontsize=7)
    grid[-1].axis("off")
    figure.colorbar(image, ax=grid[-1], fraction=0.9, label="share of the true class (row)")
    figure.suptitle(f"Predicted classes (columns) from {size} masks")
    return figure


def corpora(arguments):
    if not arguments.corpus:
        yield "newsgroups", *labelled(arguments.data_folder, "newsgroups")
    for path in arguments.corpus or [arguments.data_folder / "kos" / "docword.kos.txt.gz"]:
        name = path.name.removeprefix("docword.").split(".")[0]
        yield name, fs.io.read([path]).values.tocsr(), None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("output_folder", type=Path)
    parser.add_argument("--corpus", type=Path, action="append")
    parser.add_argument("--masks", type=int, nargs="+", default=[10, 25, 50, 100, 150])
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1, help="splits to run at once")
    parser.add_argument("--threads", type=int, help="for each of them")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    settings = {"device": arguments.device, "n_threads": arguments.threads}
    for name, counts, labels in corpora(arguments):
        splits = Parallel(arguments.jobs)(
            delayed(score_split)(counts, labels, seed, arguments.masks, settings)
            for seed in range(arguments.splits)
        )
        results = pd.DataFrame([row for rows in splits for row in rows])
        means = results.groupby(["method", "masks"]).mean(numeric_only=True)
        print(name, means.round(3).to_string(), sep="\n", flush=True)
        title = f"{name}: mean and standard deviation over {arguments.splits} splits"
        draw_curves(results, title).savefig(arguments.output_folder / f"paper-{name}.png", dpi=90)
        if labels is not None:
            size = min(arguments.masks, key=lambda masks: abs(masks - 25))
            figure = draw_confusion(results, np.unique(labels), size)
            figure.savefig(arguments.output_folder / f"paper-{name}-confusion.png", dpi=90)


if __name__ == "__main__":
    main()
