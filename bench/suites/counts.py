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


def top_markers(X, y, n_genes):
    """Each class in turn gives its gene of greatest t statistic, on log-normalised counts."""
    logs = X.multiply(1e4 / X.sum(axis=1)).tocsr().log1p()

    def moments(rows):
        mean = np.ravel(logs[rows].mean(axis=0))
        return mean, (np.ravel(logs[rows].power(2).mean(axis=0)) - mean**2) / rows.sum()

    ranks = []
    for label in np.unique(y):
        (mean, variance), (others, other_variance) = moments(y == label), moments(y != label)
        ranks.append(np.argsort((others - mean) / np.sqrt(variance + other_variance + 1e-12)))
    return list(dict.fromkeys(np.transpose(ranks).ravel().tolist()))[:n_genes]


def spapros_genes(X, y, n_genes):
    """Spapros 0.1.6 needs a NumPy that still has `in1d`."""
    import anndata
    import scanpy
    import spapros

    cells = anndata.AnnData(X.astype(np.float32), {"type": y.astype(str)})
    scanpy.pp.normalize_total(cells)
    scanpy.pp.log1p(cells)
    scanpy.pp.highly_variable_genes(cells, flavor="cell_ranger", n_top_genes=1000)
    selector = spapros.se.ProbesetSelector(cells, "type", n=n_genes, verbosity=0, save_dir=None)
    selector.select_probeset()
    return [int(gene) for gene in selector.probeset.index[selector.probeset["selection"]]]


def with_logistic_regression(choose):
    """A peer's genes, and a decoder of their counts, normalised within the panel."""
    from sklearn.linear_model import LogisticRegression

    def normalised(counts):
        return np.log1p(100 * counts / np.maximum(1, counts.sum(axis=1, keepdims=True)))

    def fit(X, y):
        genes = choose(X, y, 50)
        model = LogisticRegression(max_iter=1000).fit(normalised(X[:, genes].toarray()), y)
        return genes, lambda counts: model.predict(normalised(counts))

    return fit


def our_panel(n_genes, **options):
    def fit(X, y):
        model = fs.CountClassifier(n_genes, max_columns_per_mask=1, **options).fit(X, y)
        return model.masks_.argmax(axis=1), model.decode

    return fit


def on_other_assays(panel, X, y):
    """Accuracy where each gene is detected depth x exp(N(0, spread²)) times as well."""
    genes, decode = panel
    counts, rng = X[:, genes].toarray().astype(int), np.random.default_rng(0)

    def accuracy(depth, spread):
        whole, part = np.divmod(depth * rng.lognormal(0, spread, len(genes)), 1)
        return np.mean(decode(counts * whole + rng.binomial(counts, part)) == y)

    other_efficiencies = np.mean([accuracy(1, 0.5) for _ in range(8)])
    return accuracy(1, 0), accuracy(0.2, 0), accuracy(5, 0), other_efficiencies


def atlas(n_cells=100_000, n_genes=20_000, n_types=40):
    """Sparse synthetic cells of about 1,000 genes. Each type raises a fiftieth of the genes."""
    import scipy.sparse

    rng = np.random.default_rng(0)
    raised = np.where(rng.random((n_types, n_genes)) < 0.02, 3, 1)
    shares = rng.lognormal(0, 1.8, n_genes) * raised
    y = np.repeat(np.arange(n_types), n_cells // n_types)
    blocks = []
    for kind in shares:
        sizes = rng.gamma(6, 250, n_cells // n_types).astype(int)
        molecules = np.repeat(np.arange(n_genes), rng.multinomial(sizes.sum(), kind / kind.sum()))
        places = rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), molecules
        ones = np.ones(len(molecules), np.float32)
        blocks.append(scipy.sparse.csr_matrix((ones, places), (len(sizes), n_genes)))
    return scipy.sparse.vstack(blocks, "csr"), y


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

    def panels(fit):
        return lambda splits: [fit(*split[:2]) for split in splits]

    def panel_scores(splits, found):
        scores = [on_other_assays(p, *s[2:]) for p, s in zip(found, splits, strict=True)]
        names = ("same assay", "depth 0.2", "depth 5", "efficiencies")
        return dict(zip(names, np.mean(scores, axis=0), strict=True))

    yield Comparison(
        "panels of 50 genes, three splits",
        cells,
        {
            "fewsense": panels(our_panel(50, efficiency_cv=0.5)),
            "within 43 counts a cell": panels(our_panel(50, max_mean_count=43)),
        },
        {
            "top markers": panels(with_logistic_regression(top_markers)),
            "Spapros": panels(with_logistic_regression(spapros_genes)),
        },
        panel_scores,
    )
    yield Comparison(
        "panel of 500 genes, 100,000 x 20,000",
        atlas,
        {"fewsense": lambda data: our_panel(500, efficiency_cv=0.5)(*data)},
        {"top markers, without a decoder": lambda data: top_markers(*data, 500)},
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
