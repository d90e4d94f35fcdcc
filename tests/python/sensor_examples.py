"""Small tables with known answers, for the tests of the sensor estimators."""

import numpy as np

import fewsense as fs


def classes(n_rows=200, n_columns=30, n_classes=2, seed=0):
    """Noise, but for columns 3, 11 and 20, whose means differ between classes, by less and less."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 3] += 2.0 * y
    X[:, 11] += 1.5 * (y % 2)
    X[:, 20] -= 1.2 * y
    return X, y


def field(n_rows=200, n_columns=60, n_modes=4, noise=0.01, seed=0):
    """Sine waves along the columns, whose amounts fall off slowly."""
    rng = np.random.default_rng(seed)
    orders = np.arange(1, n_modes + 1)
    modes = np.sin(np.pi * np.outer(orders, np.linspace(0.03, 0.95, n_columns)))
    X = (rng.normal(size=(n_rows, n_modes)) / np.sqrt(orders)) @ modes
    return X + noise * rng.normal(size=X.shape)


def relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth - truth.mean(axis=0))


METHODS = [
    (fs.SensorClassifier, "auto"),
    (fs.SensorClassifier, "sspoc"),
    (fs.SensorClassifier, "random"),
    (fs.SensorRegressor, "auto"),
    (fs.SensorRegressor, "random"),
    (fs.SensorReconstructor, "auto"),
    (fs.SensorReconstructor, "qr"),
    (fs.SensorReconstructor, "random"),
]
DESIGNED = [(estimator, method) for estimator, method in METHODS if method != "random"]
ESTIMATORS = [fs.SensorClassifier, fs.SensorRegressor, fs.SensorReconstructor]


def answers(model, X):
    """Numbers, even from a classifier."""
    return getattr(model, "predict_proba", model.predict)(X)
