"""SensorClassifier beside the strongest feature selectors, at the same number of sensors.

A peer's accuracy is that of the best of three decoders on its columns, chosen on the test rows, and
its time leaves them out. fewsense runs with its defaults, and its time includes its decoder.
"""

from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler, scale
from sklearn.svm import SVC

import fewsense as fs
from datasets import selection_splits
from harness import Comparison

CASES = {
    "spambase": (5, 12),
    "isolet": (25, 50),
    "mnist_5k": (10, 50),
    "gas_drift": (3,),
    "indian_pines": (10,),
    "olivetti": (10,),
    "fashion_mnist": (20, 50),
}


def lightgbm_elimination(X, y, count):
    """Drops the half with the least gain, and from four times the count a fifth."""
    from lightgbm import LGBMClassifier

    trees = LGBMClassifier(n_estimators=25, importance_type="gain", verbose=-1)
    kept = np.arange(X.shape[1])
    while len(kept) > count:
        share = 0.5 if len(kept) > 4 * count else 0.8
        gains = trees.fit(X[:, kept], y).feature_importances_
        kept = kept[np.argsort(-gains)[: max(count, int(share * len(kept)))]]
    return kept


def sequential_attention(X, y, count, steps=6000, batch_rows=256):
    """Yasuda et al. (2023): a softmax weighs the columns not yet chosen, and the greatest joins."""
    import torch

    torch.manual_seed(0)
    rows, labels = torch.tensor(scale(X), dtype=torch.float32), torch.tensor(y)
    layers = torch.nn.Linear(X.shape[1], 128), torch.nn.ReLU(), torch.nn.Linear(128, y.max() + 1)
    network = torch.nn.Sequential(*layers)
    attention = torch.zeros(X.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([attention, *network.parameters()], lr=3e-3)
    chosen = torch.zeros(X.shape[1], dtype=torch.bool)
    for _ in range(count):
        for _ in range(steps // count):
            batch = torch.randint(len(rows), (batch_rows,))
            weights = attention.masked_fill(chosen, -torch.inf).softmax(0) + chosen
            optimiser.zero_grad()
            scores = network(rows[batch] * weights)
            torch.nn.functional.cross_entropy(scores, labels[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            chosen[attention.masked_fill(chosen, -torch.inf).argmax()] = True
            attention.zero_()
    return chosen.nonzero().ravel().numpy()


def best_subset(X, y, count):
    from abess import LogisticRegression, MultinomialRegression

    varying = np.flatnonzero(X.std(axis=0) > 0)
    kind = LogisticRegression if y.max() == 1 else MultinomialRegression
    weights = kind(support_size=[count]).fit(scale(X[:, varying]), y).coef_
    return varying[weights.reshape(len(varying), -1).any(axis=1)]


def lassonet(X, y, count):
    """The columns that leave its path last."""
    from lassonet import LassoNetClassifier

    model = LassoNetClassifier(path_multiplier=1.05, verbose=0, random_state=0, torch_seed=0)
    model.path(scale(X), y, return_state_dicts=False, disable_lambda_warning=True)
    return np.argsort(-model.feature_importances_.numpy())[:count]


PEERS = {
    "LightGBM's elimination": lightgbm_elimination,
    "Sequential Attention": sequential_attention,
    "abess": best_subset,
    "LassoNet": lassonet,
}


def in_each_split(select, count, splits):
    return [select(X, y, count) for X, y, _, _ in splits]


def our_design(X, y, count):
    return fs.SensorClassifier(count).fit(X, y)


def accuracies(found, X, y, tested, truth):
    """Of a fitted design, or of each decoder on a peer's columns."""
    if isinstance(found, fs.SensorClassifier):
        return [found.score(tested, truth)]
    decoders = [
        make_pipeline(StandardScaler(), SVC(C=10)),
        make_pipeline(QuantileTransformer(n_quantiles=200), SVC(C=10)),
        ExtraTreesClassifier(300, random_state=0),
    ]
    return [d.fit(X[:, found], y).score(tested[:, found], truth) for d in decoders]


def best_accuracy(splits, results):
    table = [accuracies(found, *split) for found, split in zip(results, splits, strict=True)]
    return {"accuracy": np.mean(table, axis=0).max()}


def comparisons(data_folder):
    for name, counts in CASES.items():
        for count in counts:
            yield Comparison(
                f"{count} of {name}",
                partial(selection_splits, data_folder, name),
                ours={
                    f"{n} sensors": partial(in_each_split, our_design, n)
                    for n in (count, (count + 1) // 2)
                },
                peers={peer: partial(in_each_split, run, count) for peer, run in PEERS.items()},
                score=best_accuracy,
            )
