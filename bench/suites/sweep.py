"""Every estimator's operations on synthetic tables of many shapes, each beside its best peer.

Titles read "operation, estimator, shape", so "sweep: decode" or ", tall" selects a slice. Masks and
projections are beside a bare product, which is one pass over memory and checks nothing.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.decomposition import PCA, LatentDirichletAllocation
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import fewsense as fs
from harness import Comparison
from suites.command_line import scratch
from suites.sensors import fastcan_columns, pysensors_columns, quietly

#: Rows, columns, classes, and the share of the cells that are stored if the table is sparse.
SHAPES = {
    "tiny": (60, 16, 3, None),
    "usual": (2_000, 400, 5, None),
    "ten times": (20_000, 400, 5, None),
    "wide": (200, 20_000, 4, None),
    "tall": (300_000, 20, 4, None),
    "sparse": (20_000, 10_000, 10, 0.01),
    "many classes": (4_000, 200, 100, None),
}
COUNT = 8
#: The cells of a decoded table, which may be far larger than a sparse one.
MAX_ANSWERS = 20_000_000


@lru_cache(1)
def table(shape, counts):
    """Noisy rows of a few factors, whose means depend on the class; the classes; a target."""
    n_rows, n_columns, n_classes, density = SHAPES[shape]
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    factors = rng.normal(size=(n_rows, 12)) + rng.normal(size=(n_classes, 12))[y]
    loadings = rng.normal(size=(n_columns, 12)) / 6
    if density:
        X = scipy.sparse.random_array((n_rows, n_columns), density=density, rng=rng, format="csr")
        rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))
        means = sum(factors[rows, k] * loadings[X.indices, k] for k in range(12))
        X.data = 1.0 + rng.poisson(np.exp(means))
    else:
        means = factors @ loadings.T
        X = rng.poisson(np.exp(means)).astype(float) if counts else rng.normal(means, 0.5)
    return SimpleNamespace(X=X, label=y, target=factors[:, 0], nothing=None)


def pysensors_field(X, _y):
    import pysensors

    basis = pysensors.basis.SVD(n_basis_modes=COUNT, random_state=0)
    return pysensors.SSPOR(basis, n_sensors=COUNT).fit(X, quiet=True)


def fastcan_target(X, y):
    from fastcan import FastCan

    return FastCan(COUNT, verbose=0).fit(X, y)


def fitter(model):
    def fit(X, y):
        with quietly():
            return clone(model).fit(X, y)

    return fit


@dataclass
class Subject:
    """An estimator, the answers that it learns, and what it is measured against."""

    model: object
    answers: str
    #: Functions of (X, y) that do the fit's job.
    fit_peers: dict[str, Callable]
    #: Options that make it do no more than its peers do: no tuning, and a plain decoder.
    like_for_like: dict = field(default_factory=dict)
    #: An estimator that maps readings to answers, fitted on ours.
    decoder: object = None
    counts: bool = False
    #: If it designs from reference spectra: of how many classes, at most, the mean rows serve.
    n_references: int = 0


_discriminant = LinearDiscriminantAnalysis()
_pca = PCA(COUNT, random_state=0)
_lda = LatentDirichletAllocation(10, max_iter=3, random_state=0)
SUBJECTS = {
    "SensorClassifier": Subject(
        fs.SensorClassifier(COUNT),
        "label",
        {
            "fastcan": partial(fastcan_columns, count=COUNT),
            "PySensors": partial(pysensors_columns, count=COUNT, n_modes=COUNT),
        },
        {"method": "sspoc", "n_modes": COUNT},
        _discriminant,
    ),
    "SensorRegressor": Subject(
        fs.SensorRegressor(COUNT),
        "target",
        {"fastcan": fastcan_target},
        {},
        Ridge(),
    ),
    "SensorReconstructor": Subject(
        fs.SensorReconstructor(COUNT),
        "nothing",
        {"PySensors": pysensors_field},
        {"method": "qr", "n_modes": COUNT},
        Ridge(),
    ),
    "ProjectionClassifier": Subject(
        fs.ProjectionClassifier(COUNT),
        "label",
        {"PCA, discriminant analysis": fitter(make_pipeline(_pca, _discriminant))},
        {"method": "principal"},
        _discriminant,
    ),
    "ProjectionReconstructor": Subject(
        fs.ProjectionReconstructor(COUNT),
        "nothing",
        {"PCA": fitter(_pca)},
        {"method": "principal"},
        Ridge(),
    ),
    "CountClassifier": Subject(
        fs.CountClassifier(COUNT),
        "label",
        {"naive Bayes": fitter(MultinomialNB())},
        {"n_masks": None},
        MultinomialNB(),
        counts=True,
    ),
    "CountTopics": Subject(
        fs.CountTopics(COUNT, 10, max_passes=3),
        "nothing",
        {"LDA": fitter(_lda)},
        {"n_masks": None},
        _lda,
        counts=True,
    ),
    "SpectrumClassifier": Subject(
        fs.SpectrumClassifier(COUNT, photons=1000), "label", {}, {}, MultinomialNB(), True, 100
    ),
    "SpectrumUnmixer": Subject(
        fs.SpectrumUnmixer(COUNT, photons=1000), "label", {}, {}, Ridge(), True, 5
    ),
    "Cascade": Subject(fs.Cascade(fs.SensorClassifier(COUNT)), "label", {}, {}, _discriminant),
}


def examples(name, shape):
    subject = SUBJECTS[name]
    data = table(shape, subject.counts)
    if not subject.n_references:
        return data.X, getattr(data, subject.answers)
    labels = np.unique(data.label)[: subject.n_references]
    return np.array([data.X[data.label == label].mean(axis=0) for label in labels]), labels


@lru_cache(1)
def fitted(name, shape):
    """A design and a peer's decoder from the first rows, and all the rows with their readings."""
    X, y = examples(name, shape)
    subject, X_few, y_few = SUBJECTS[name], X[:500], None if y is None else y[:500]
    model = fitter(subject.model)(X_few, y_few)
    if name.endswith("Reconstructor"):
        y_few = X_few.toarray() if scipy.sparse.issparse(X) else X_few
    elif name.endswith("Unmixer"):
        y_few = np.eye(len(y))
    decoder = fitter(subject.decoder)(model.transform(X_few), y_few)
    X = table(shape, subject.counts).X
    readings = model.transform(X)[: MAX_ANSWERS // model.design_.n_outputs]
    if subject.n_references:
        readings = np.random.default_rng(0).poisson(readings).astype(float)
    path = Path(scratch().name) / "design"
    return SimpleNamespace(model=model, decoder=decoder, X=X, readings=readings, path=path)


def by_hand(case):
    """`transform` in NumPy or SciPy, with no checks."""
    if hasattr(case.model, "sensors_"):
        read = case.X[:, case.model.sensors_]
        return read.toarray() if scipy.sparse.issparse(read) else read
    return case.X @ getattr(case.model, "masks_", getattr(case.model, "projections_", None)).T


def peer_answers(case):
    names = ("predict_proba", "predict", "transform")
    return next(getattr(case.decoder, n) for n in names if hasattr(case.decoder, n))(case.readings)


def our_answers(case):
    return getattr(case.model, "decode_proba", case.model.decode)(case.readings)


def saved(name, shape):
    """With the design on disk, and as many bytes of plain numbers beside it."""
    case = fitted(name, shape)
    case.model.save(case.path)
    case.numbers = np.random.default_rng(0).random(case.path.stat().st_size * 3 // 4 // 8)
    dump(case)
    return case


def dump(case):
    # A design is on the disk before `save` returns, so the peer's file must be too.
    with case.path.with_suffix(".joblib").open("wb") as file:
        joblib.dump(case.numbers, file)
        file.flush()
        os.fsync(file)


def on_examples(fits):
    return {name: lambda data, fit=fit: fit(*data) for name, fit in fits.items()}


def operations(name, shape):
    subject = SUBJECTS[name]
    fits = {"default": fitter(subject.model)}
    if subject.like_for_like:
        options = ", ".join(f"{key}={value}" for key, value in subject.like_for_like.items())
        fits[options] = fitter(clone(subject.model).set_params(**subject.like_for_like))
    takes_table = SHAPES[shape][3] is None or subject.counts or name.startswith("Projection")
    yield Comparison(
        f"fit, {name}, {shape}",
        partial(examples, name, shape),
        on_examples(fits),
        on_examples(subject.fit_peers if takes_table else {}),
        repeats=3 if shape == "tiny" else 1,
    )
    for operation, prepare, ours, peers in [
        ("transform", fitted, lambda case: case.model.transform(case.X), {"NumPy, SciPy": by_hand}),
        ("decode", fitted, our_answers, {type(subject.decoder).__name__: peer_answers}),
        ("save", saved, lambda case: case.model.save(case.path), {"joblib": dump}),
        (
            "load",
            saved,
            lambda case: fs.load(case.path),
            {"joblib": lambda case: joblib.load(case.path.with_suffix(".joblib"))},
        ),
    ]:
        yield Comparison(
            f"{operation}, {name}, {shape}",
            partial(prepare, name, shape),
            {"fewsense": ours},
            peers,
            repeats=20 if shape == "tiny" else 2,
        )


def comparisons(_data_folder):
    for shape in SHAPES:
        for name in SUBJECTS:
            yield from operations(name, shape)
