"""Sensor cascades beside their fixed designs. Spectral cascades are in spectra.py."""

import time
from functools import partial

import numpy as np
from sklearn.base import clone

import fewsense as fs
from datasets import selection_splits
from harness import Comparison

SENSORS = {"fashion_mnist": 80, "yaleb": 80, "indian_pines": 20}
#: The pool and the cap.
CAPPED = [
    ("mnist_5k", 200, 10),
    ("mnist_5k", 200, 20),
    ("fashion_mnist", 200, 10),
    ("spambase", 30, 5),
    ("isolet", 100, 10),
]


def first_split(data_folder, name):
    return selection_splits(data_folder, name)[:1]


def fit_each(model, data):
    return [clone(model).fit(X, y) for X, y, _, _ in data]


def figures(model, X, y):
    if not isinstance(model, fs.Cascade):
        return {"accuracy": model.score(X, y), "sensors": len(model.sensors_)}
    start = time.process_time()
    runs = model.evaluate(X, y)
    return {
        "accuracy": 1 - runs.error_rate,
        "sensors": runs.mean_cost,
        "unsure": runs.unsure_rate,
        "fixed of equal cost": 1 - model.equal_cost_error_rate_,
        "us a step": 1e6 * (time.process_time() - start) / runs.n_steps.sum(),
    }


def mean_figures(data, models):
    found = [figures(model, *split[2:]) for model, split in zip(models, data, strict=True)]
    return {name: np.mean([one[name] for one in found]) for name in found[0]}


def comparisons(data_folder):
    for name, count in SENSORS.items():
        fixed = fs.SensorClassifier(count)
        prepare = partial(first_split, data_folder, name)
        contenders = {"cascade": fs.Cascade(fixed), "fixed": fixed}
        yield Comparison(
            f"{name}, up to {count} sensors",
            prepare,
            {label: partial(fit_each, model) for label, model in contenders.items()},
            score=mean_figures,
        )
    for name, pool, cap in CAPPED:
        contenders = {
            "cascade": fs.Cascade(fs.SensorClassifier(pool), max_cost=cap),
            "fixed": fs.SensorClassifier(cap),
        }
        yield Comparison(
            f"{name}, {cap} sensors from a pool of {pool}",
            partial(first_split, data_folder, name),
            {label: partial(fit_each, model) for label, model in contenders.items()},
            score=mean_figures,
        )
    strict = {
        f"error_rate={rate}": fs.Cascade(fs.SensorClassifier(80), error_rate=rate)
        for rate in (0.2, 0.05)
    }
    yield Comparison(
        "error rates asked for on fashion_mnist",
        partial(first_split, data_folder, "fashion_mnist"),
        {label: partial(fit_each, model) for label, model in strict.items()},
        score=mean_figures,
    )
