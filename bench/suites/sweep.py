"""Every estimator's operations on synthetic tables of many shapes, each beside its best peer.

Titles read "operation, estimator, shape", so "sweep: decode" or ", tall" selects a slice. A peer
does the same job. A floor does a lighter one, such as a bare product that checks nothing.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import scipy.optimize
import scipy.sparse
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import NMF, PCA, LatentDirichletAllocation
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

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


def factor_masks(X, y):
    """The baseline of Wang et al.: the top twentieth of each factor's columns, and naive Bayes."""
    factors = fitter(NMF(COUNT, random_state=0))(X, None).components_
    masks = factors >= np.quantile(factors, 0.95, axis=1, keepdims=True)
    return MultinomialNB().fit(X @ masks.T.astype(float), y)


class NonNegativeLeastSquares(BaseEstimator):
    def fit(self, X, _y):
        self.references_ = X.T
        return self

    def predict(self, X):
        return np.array([scipy.optimize.nnls(self.references_, row)[0] for row in X])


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
    fit_floors: dict[str, Callable] = field(default_factory=dict)
    decoder_floor: object = None
    #: How many rows are decoded. Fewer where the peer loops over them in Python.
    most_readings: int = MAX_ANSWERS


_discriminant = LinearDiscriminantAnalysis()
_network = MLPClassifier((128,), early_stopping=True, learning_rate_init=0.01, random_state=0)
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
        {"PCA, network": fitter(make_pipeline(_pca, _network))},
        {"method": "principal"},
        clone(_network).set_params(early_stopping=False, max_iter=5),
        fit_floors={"PCA, discriminant": fitter(make_pipeline(_pca, _discriminant))},
        decoder_floor=_discriminant,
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
        {"NMF masks": factor_masks},
        {"n_masks": None},
        MultinomialNB(),
        counts=True,
        fit_floors={"naive Bayes": fitter(MultinomialNB())},
    ),
    "CountTopics": Subject(
        fs.CountTopics(COUNT, 10, max_passes=3),
        "nothing",
        {"LDA": fitter(_lda)},
        {"n_masks": None},
        _lda,
        counts=True,
        most_readings=5_000,
    ),
    "SpectrumClassifier": Subject(
        fs.SpectrumClassifier(COUNT, photons=1000), "label", {}, {}, MultinomialNB(), True, 100
    ),
    "SpectrumUnmixer": Subject(
        fs.SpectrumUnmixer(COUNT, photons=1000),
        "label",
        {},
        {},
        NonNegativeLeastSquares(),
        True,
        5,
        decoder_floor=Ridge(),
        most_readings=20_000,
    ),
    "Cascade": Subject(
        fs.Cascade(fs.SensorClassifier(COUNT)), "label", {}, decoder_floor=_discriminant
    ),
}


def examples(name, shape):
    subject = SUBJECTS[name]
    data = table(shape, subject.counts)
    if not subject.n_references:
        return data.X, getattr(data, subject.answers)
    labels = np.unique(data.label)[: subject.n_references]
    return np.array([data.X[data.label == label].mean(axis=0) for label in labels]), labels


def weights_of(model):
    return getattr(model, "masks_", getattr(model, "projections_", None))


def transformer_like(model):
    """One of scikit-learn's, set to make the same measurements."""
    if hasattr(model, "sensors_"):
        transformer = SelectKBest(k=len(model.sensors_))
        transformer.scores_ = np.isin(range(model.n_features_in_), model.sensors_).astype(float)
    else:
        transformer = GaussianRandomProjection()
        transformer.components_ = weights_of(model).astype(float)
    return transformer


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
    decoders = {
        role: fitter(decoder)(model.transform(X_few), y_few)
        for role, decoder in (("peer", subject.decoder), ("floor", subject.decoder_floor))
        if decoder is not None
    }
    X = table(shape, subject.counts).X
    readings = model.transform(X)[
        : min(subject.most_readings, MAX_ANSWERS // model.design_.n_outputs)
    ]
    if subject.n_references:
        readings = np.random.default_rng(0).poisson(readings).astype(float)
    path = Path(scratch().name) / "design"
    return SimpleNamespace(
        model=model,
        decoders=decoders,
        transformer=transformer_like(model),
        X=X,
        readings=readings,
        path=path,
    )


def by_hand(case):
    """`transform` in NumPy or SciPy, with no checks."""
    if hasattr(case.model, "sensors_"):
        read = case.X[:, case.model.sensors_]
        return read.toarray() if scipy.sparse.issparse(read) else read
    return case.X @ weights_of(case.model).T


def other_decoder(role, decoder):
    def answers(case):
        names, own = ("predict_proba", "predict", "transform"), case.decoders[role]
        return next(getattr(own, name) for name in names if hasattr(own, name))(case.readings)

    return {} if decoder is None else {type(decoder).__name__: answers}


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
    # scikit-learn's LDA would take minutes.
    takes_table &= (name, shape) != ("CountTopics", "tall")
    yield Comparison(
        f"fit, {name}, {shape}",
        partial(examples, name, shape),
        on_examples(fits),
        on_examples(subject.fit_peers if takes_table else {}),
        repeats=3 if shape == "tiny" else 1,
        floors=on_examples(subject.fit_floors),
    )
    for operation, prepare, ours, peers, floors in [
        (
            "transform",
            fitted,
            lambda case: case.model.transform(case.X),
            {"scikit-learn": lambda case: case.transformer.transform(case.X)},
            {"NumPy, SciPy": by_hand},
        ),
        (
            "decode",
            fitted,
            our_answers,
            other_decoder("peer", subject.decoder),
            other_decoder("floor", subject.decoder_floor),
        ),
        ("save", saved, lambda case: case.model.save(case.path), {"joblib": dump}, {}),
        (
            "load",
            saved,
            lambda case: fs.load(case.path),
            {"joblib": lambda case: joblib.load(case.path.with_suffix(".joblib"))},
            {},
        ),
    ]:
        yield Comparison(
            f"{operation}, {name}, {shape}",
            partial(prepare, name, shape),
            {"fewsense": ours},
            peers,
            repeats=20 if shape == "tiny" else 5,
            floors=floors,
        )


def comparisons(_data_folder):
    for shape in SHAPES:
        for name in SUBJECTS:
            yield from operations(name, shape)
