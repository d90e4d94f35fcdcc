"""Masks for classes and topics, and learning the topics."""

from functools import cache

import numpy as np

import fewsense as fs
from datasets import corpus_split, held_out_words, labelled, stratified_splits
from harness import Comparison


def fold_in(topics, measured):
    """Amounts under any tool's topics, by one plain method, so that only the topics differ."""
    amounts, cells = np.ones((measured.shape[0], len(topics))), measured.tocoo()
    ratios, by_cell = measured.astype(float), topics.T[cells.col]
    for _ in range(30):
        ratios.data = cells.data / np.einsum("kt,kt->k", amounts[cells.row], by_cell)
        amounts = 0.1 + amounts * (ratios @ topics.T)
    return amounts


def scikit_learn_topics(counts, passes):
    from sklearn.decomposition import LatentDirichletAllocation

    priors = {"doc_topic_prior": 0.1, "topic_word_prior": 0.1}
    model = LatentDirichletAllocation(100, max_iter=passes, n_jobs=-1, random_state=0, **priors)
    return model.fit(counts).components_


def tomotopy_topics(counts, sweeps):
    import tomotopy

    model = tomotopy.LDAModel(k=100, alpha=0.1, eta=0.1, seed=0)
    for row in counts:
        if row.nnz:
            model.add_doc(np.repeat(row.indices, row.data).astype(str).tolist())
    model.train(sweeps, workers=0)
    topics = np.full((100, counts.shape[1]), 1e-7)
    words = np.array(list(model.used_vocabs), dtype=int)
    topics[:, words] = [model.get_topic_word_dist(topic) for topic in range(100)]
    return topics


def naive_bayes(X, y):
    from sklearn.naive_bayes import MultinomialNB

    return MultinomialNB(alpha=0.1).fit(X, y)


def comparisons(data_folder):
    @cache
    def news():
        X, y = labelled(data_folder, "newsgroups")
        train, test = corpus_split(len(y))
        return X[train], y[train], X[test], y[test]

    def classifier(n_masks, **options):
        return lambda data: fs.CountClassifier(n_masks, **options).fit(*data[:2])

    def accuracy(data, model):
        return {"accuracy": model.score(*data[2:])}

    yield Comparison(
        "newsgroups classes",
        news,
        {"25 masks": classifier(25), "10 masks": classifier(10), "all words": classifier(None)},
        {"scikit-learn naive Bayes": lambda data: naive_bayes(*data[:2])},
        accuracy,
    )
    yield Comparison(
        "published classes",
        news,
        {f"gradient, {n} masks": classifier(n, method="gradient") for n in (10, 150)},
        score=accuracy,
    )

    def cells():
        X, y = labelled(data_folder, "pbmc_facs")
        return [(X[train], y[train], X[test], y[test]) for train, test in stratified_splits(y)]

    def on_each_split(n_masks, **options):
        return lambda splits: list(map(classifier(n_masks, **options), splits))

    def pool_scores(splits, models):
        return {
            "accuracy": np.mean([m.score(*s[2:]) for m, s in zip(models, splits, strict=True)]),
            "genes": np.mean([model.masks_.any(axis=0).sum() for model in models]),
        }

    yield Comparison(
        "pbmc_facs, three splits",
        cells,
        {
            "12 pools": on_each_split(12),
            "12 pools of 200 genes in all": on_each_split(12, max_columns=200),
            "6 pools": on_each_split(6),
        },
        score=pool_scores,
    )

    def topics(n_masks, **options):
        return lambda data: fs.CountTopics(n_masks, 100, **options).fit(data[0])

    def likelihood(data, model):
        measured, held = held_out_words(data[2])
        return {
            "log-likelihood": fs.scores.predictive_log_likelihood(
                model.predict(measured), model.components_, held
            )
        }

    yield Comparison(
        "newsgroups topics",
        news,
        {"75 masks": topics(75), "25 masks": topics(25), "all words": topics(None)},
        score=likelihood,
    )
    yield Comparison(
        "published topics",
        news,
        {
            "gradient, 25 masks": topics(25, method="gradient"),
            "random, 150 masks": topics(150, method="random"),
        },
        score=likelihood,
    )

    def topic_quality(data, weights):
        measured, held = held_out_words(data[2][:2000])
        shapes = weights / weights.sum(axis=1, keepdims=True)
        return {
            "log-likelihood": fs.scores.predictive_log_likelihood(
                fold_in(shapes, measured), shapes, held
            )
        }

    def learned(data):
        return topics(None)(data).components_

    yield Comparison(
        "learning topics beside tomotopy",
        news,
        {"fewsense": learned},
        {f"tomotopy, {n} sweeps": lambda d, n=n: tomotopy_topics(d[0], n) for n in (100, 400)},
        topic_quality,
    )
    yield Comparison(
        "learning topics beside scikit-learn",
        news,
        {"fewsense": learned},
        {"scikit-learn, 10 passes": lambda data: scikit_learn_topics(data[0], 10)},
        topic_quality,
    )

    def wide_sparse():
        import scipy.sparse

        rng = np.random.default_rng(0)
        y = np.arange(38_000) % 10
        columns = np.sort(rng.integers(0, 100, (len(y), 320), dtype=np.int32), axis=1)
        columns = np.maximum(columns - y[:, None].astype(np.int32), 0) + 100 * np.arange(320)
        parts = np.ones(columns.size), columns.astype(np.int32).ravel(), 320 * np.arange(len(y) + 1)
        return scipy.sparse.csr_matrix(parts, shape=(len(y), 32_000)), y

    yield Comparison(
        "38,000 x 32,000, 1% filled",
        wide_sparse,
        {"25 masks": classifier(25), "all columns": classifier(None)},
        {"scikit-learn naive Bayes": lambda data: naive_bayes(*data)},
    )
    others = (
        fs.SensorClassifier,
        fs.SensorReconstructor,
        fs.ProjectionClassifier,
        fs.ProjectionReconstructor,
    )
    yield Comparison(
        "38,000 x 32,000 in other families",
        wide_sparse,
        {kind.__name__: lambda data, kind=kind: kind(10).fit(*data) for kind in others},
    )
