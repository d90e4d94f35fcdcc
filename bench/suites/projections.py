"""Designed projections beside random, principal and discriminant ones, with the same decoder."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewsense as fs
from datasets import labelled, stratified_splits
from harness import Comparison

COUNTS = (3, 10, 40)
#: About a tenth of the images' range of grey levels.
NOISE = 25.0


def first_split(data_folder, name):
    X, y = labelled(data_folder, name)
    train, test = stratified_splits(y)[0]
    return X[train], y[train], X[test], y[test]


def fit(model, data):
    return model.fit(*data[:2])


def answers(model, test):
    noise = getattr(model, "noise", 0)
    if noise == 0:
        return model.predict(test)
    readings = model.transform(test)
    return model.decode(np.random.default_rng(0).normal(readings, noise))


def accuracy(data, model):
    return {"accuracy": np.mean(answers(model, data[2]) == data[3])}


def relative_error(data, model):
    train, _, test, _ = data
    is_peer = isinstance(model, PCA)
    estimate = model.inverse_transform(model.transform(test)) if is_peer else answers(model, test)
    return {"error": np.linalg.norm(estimate - test) / np.linalg.norm(test - train.mean(0))}


def peer_classifier(projection, count, data):
    if projection is LinearDiscriminantAnalysis:
        count = min(count, len(np.unique(data[1])) - 1)
    network = MLPClassifier((128,), early_stopping=True, learning_rate_init=0.01, random_state=0)
    return fit(make_pipeline(projection(n_components=count), StandardScaler(), network), data)


def comparisons(data_folder):
    for name in ("fashion_mnist", "yaleb"):
        prepare = partial(first_split, data_folder, name)
        for count, noise in [*((count, 0.0) for count in COUNTS), (10, NOISE)]:
            setting = f"{name}, {count} projections, noise {noise:g}"

            def methods(estimator, *names, count=count, noise=noise):
                return {m: partial(fit, estimator(count, method=m, noise=noise)) for m in names}

            peers = {
                "scikit-learn PCA + network": partial(peer_classifier, PCA, count),
                "scikit-learn LDA + network": partial(
                    peer_classifier, LinearDiscriminantAnalysis, count
                ),
            }
            shared = ("auto", "gradient", "random", "principal")
            yield Comparison(
                f"classify {setting}",
                prepare,
                methods(fs.ProjectionClassifier, *shared, "discriminant"),
                {} if noise else peers,
                accuracy,
            )
            yield Comparison(
                f"reconstruct {setting}",
                prepare,
                methods(fs.ProjectionReconstructor, *shared),
                {} if noise else {"scikit-learn PCA": partial(fit, PCA(count))},
                relative_error,
            )
