"""A small design for each form of decoder."""

from functools import cache

import numpy as np

import fewsense as fs

RNG = np.random.default_rng(0)
KINDS = np.arange(300) % 3
FACTORS = RNG.normal(size=(300, 3)) + 2 * np.eye(3)[KINDS]
TABLE = 50 + FACTORS @ RNG.normal(size=(3, 12)) + 0.2 * RNG.normal(size=(300, 12))
WIDE = 50 + FACTORS @ RNG.normal(size=(3, 300)) + RNG.normal(size=(300, 300))
SKEWED = np.exp(2 * FACTORS)
RINGS = (np.hypot(*FACTORS[:, :2].T) > 1.8).astype(int)
LOOP = np.sin(RNG.uniform(0, 7, (300, 1)) * np.arange(1, 7)) + 0.01 * RNG.normal(size=(300, 6))
COUNTS = RNG.poisson(np.where(np.arange(9) % 3 == KINDS[:, None], 24, 15))
SQUARES = (np.floor(FACTORS[:, :2] / 1.5).sum(axis=1) % 2).astype(int)
NOISE = RNG.normal(size=(300, 60))
SPECTRA = 0.1 + np.exp(-(((np.arange(12) - np.array([[2], [6], [9]])) / 2) ** 2))

LEARNED = {
    "sensors, linear": (fs.SensorClassifier(4, decoder="linear"), TABLE, KINDS),
    "sensors, curved": (fs.SensorClassifier(2), FACTORS, RINGS),
    "sensors, trees": (fs.SensorClassifier(2), FACTORS, SQUARES),
    "sensors, kernel": (fs.SensorClassifier(3), LOOP, (LOOP[:, 5] > 0).astype(int)),
    "sensors, spare": (fs.SensorClassifier(40), NOISE, (NOISE[:, 0] > NOISE[:, 1]).astype(int)),
    "sensors, ranks": (fs.SensorClassifier(3), SKEWED, KINDS),
    "sensors, every column": (fs.SensorClassifier(None), WIDE, KINDS),
    "regressor": (fs.SensorRegressor(4), TABLE, FACTORS[:, :2]),
    "regressor, trees": (fs.SensorRegressor(2), FACTORS, SQUARES + 0.1 * FACTORS[:, 0]),
    "regressor, every column": (fs.SensorRegressor(None), WIDE, FACTORS[:, 0]),
    "field": (fs.SensorReconstructor(5), TABLE, None),
    "field, curved": (fs.SensorReconstructor(3), LOOP, None),
    "field, qr": (fs.SensorReconstructor(3, method="qr"), TABLE, None),
    "field, every column": (fs.SensorReconstructor(None), TABLE, None),
    "projections": (fs.ProjectionClassifier(3), TABLE, KINDS),
    "projections, every column": (fs.ProjectionClassifier(None), TABLE, KINDS),
    "signal": (fs.ProjectionReconstructor(3, noise=0.1), TABLE, None),
    "signal, curved": (fs.ProjectionReconstructor(2), LOOP, None),
    "signal, every column": (fs.ProjectionReconstructor(None, noise=0.1), TABLE, None),
    "counts": (fs.CountClassifier(4), COUNTS, KINDS),
}
EXACT = {
    "counts, Poisson": (fs.CountClassifier(None), COUNTS, KINDS),
    "topics": (fs.CountTopics(4, n_topics=3), COUNTS, None),
    "topics, weighted": (fs.CountTopics(4, n_topics=3, dark=2, efficiency_cv=0.3), COUNTS, None),
    "topics, published": (fs.CountTopics(4, n_topics=3, method="orthogonal"), COUNTS, None),
    "spectra": (fs.SpectrumClassifier(3, photons=300), SPECTRA, list("abc")),
    "unmixer": (fs.SpectrumUnmixer(5, photons=3000), SPECTRA, list("abc")),
}
EXACT_COUNTS = [name for name in EXACT if name.startswith(("counts", "topics"))]


@cache
def fitted(name):
    model, X, y = (LEARNED | EXACT)[name]
    readings = model.fit(X, y).transform(X[:80]).astype(float)
    return model, readings.round() if name in EXACT else readings


def answers(model, readings):
    """Probabilities or values, then any standard deviations."""
    if hasattr(model, "decode_proba"):
        return model.decode_proba(readings), np.zeros((len(readings), 0))
    if not model.design_.gives_deviations:
        return model.decode(readings), np.zeros((len(readings), 0))
    return [part.reshape(len(readings), -1) for part in model.decode(readings, return_std=True)]


def with_first(readings, value):
    return np.where(np.arange(readings.shape[1]) == 0, value, readings)
