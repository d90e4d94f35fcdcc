"""Searches and decoders beyond straight lines, spare sensors, and designs that survive losses."""

from itertools import combinations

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


@pytest.mark.parametrize("survive", [1, 2])
def test_a_field_survives_its_worst_loss(survive):
    # Three columns each read two strong factors, and one each six weak ones.
    rng = np.random.default_rng(4)
    factors = rng.normal(size=(1500, 8)) * np.r_[3, 3, np.ones(6)]
    X = factors[:, [0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 7]] + 0.1 * rng.normal(size=(1500, 12))

    def worst_error(model):
        errors = []
        for dead in combinations(range(len(model.sensors_)), survive):
            readings = model.transform(X)
            readings[:, dead] = np.nan
            errors.append(np.mean((model.decode(readings) - X) ** 2))
        return max(errors)

    usual, hardy = (fs.SensorReconstructor(2 + 2 * survive, survive=n).fit(X) for n in (0, survive))
    assert sorted(hardy.sensors_ // 3) == [0] * (1 + survive) + [1] * (1 + survive)
    assert worst_error(hardy) < 0.8 * worst_error(usual)


@pytest.mark.parametrize("survive", [-1, 3])
def test_a_loss_that_leaves_nothing_is_refused(survive):
    with pytest.raises(ValueError, match=f"survive is {survive}"):
        fs.SensorReconstructor(3, survive=survive).fit(np.eye(8))
