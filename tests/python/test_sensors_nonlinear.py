"""Searches and decoders beyond straight lines, spare sensors, and designs that survive losses."""

import numpy as np
import pytest

import fewsense as fs

pytestmark = pytest.mark.filterwarnings("ignore:some readings", "ignore:many samples")
both_estimators = pytest.mark.parametrize("estimator", [fs.SensorClassifier, fs.SensorRegressor])


def accuracy(model, X, y):
    return np.mean((model.predict(X) > 0.5) == y)


@both_estimators
@pytest.mark.parametrize("n_sensors", [3, 6])
def test_a_parity_of_three_is_found(estimator, n_sensors):
    X = np.random.default_rng(0).choice([-1.0, 1.0], (900, 12))
    y = (X[:, [2, 5, 9]].prod(axis=1) > 0).astype(int)
    model = estimator(n_sensors).fit(X[:400], y[:400])
    assert set(model.sensors_[:3]) == {2, 5, 9}
    assert accuracy(model, X[400:], y[400:]) > 0.99


@both_estimators
def test_a_checkerboard_is_found(estimator):
    X = np.random.default_rng(1).uniform(0, 4, (1600, 12))
    y = np.floor(X[:, [3, 7]]).sum(axis=1).astype(int) % 2
    model = estimator(2).fit(X[:600], y[:600])
    assert set(model.sensors_) == {3, 7}
    assert accuracy(model, X[600:], y[600:]) > 0.9


@both_estimators
@pytest.mark.parametrize(("n_sensors", "n_columns"), [(50, 200), (None, 200), (None, 400)])
def test_spare_sensors_do_not_hurt(estimator, n_sensors, n_columns):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(2150, n_columns))
    y = X[:, 10:13].sum(axis=1) + 0.3 * rng.normal(size=2150)
    y = y > 0 if estimator is fs.SensorClassifier else y
    few, many = (estimator(n).fit(X[:150], y[:150]).score(X[150:], y[150:]) for n in (3, n_sensors))
    assert many > few - 0.015


def test_a_kernel_does_not_lose_to_a_line_on_later_rows():
    time, place = np.arange(100)[:, None], np.linspace(0, 6, 80)
    strength = 1 + 0.3 * (time / 100) ** 3
    waves = [(0.3 * strength) ** h * np.sin(h * (place - time / 9)) for h in (1, 2, 3)]
    field = sum(waves) + 0.02 * np.sin(time / 30) * np.cos(2.1 * place)
    model = fs.SensorReconstructor(2).fit(field[:80])
    readings = np.c_[field[:, model.sensors_], np.ones(100)]
    line = readings[80:] @ np.linalg.lstsq(readings[:80], field[:80])[0]
    errors = [np.linalg.norm(answer - field[80:]) for answer in (model.predict(field[80:]), line)]
    assert errors[0] < 1.05 * errors[1]
