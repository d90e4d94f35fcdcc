"""The default sensor reconstructor and regressor."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import fewsense as fs
from sensor_examples import field, relative_error


def coverage(estimate, deviation, truth):
    return np.mean(abs(estimate - truth) <= 1.96 * deviation)


@pytest.mark.parametrize("method", ["auto", "qr"])
def test_a_field_near_300_kelvin_keeps_its_variation(method):
    X = (300 + field(noise=0)).astype(np.float32)
    model = fs.SensorReconstructor(4, method=method).fit(X[:150])
    assert relative_error(model.predict(X[150:]), X[150:]) < 1e-3


@pytest.mark.parametrize("method", ["auto", "qr", "random"])
@pytest.mark.parametrize("n_rows", [60, 600])
def test_intervals_include_what_the_sensors_cannot_see(method, n_rows):
    X = field(n_rows + 400, n_columns=300, n_modes=30, noise=0.1)
    model = fs.SensorReconstructor(6, method=method).fit(X[:n_rows])
    assert 0.92 < coverage(*model.predict(X[n_rows:], return_std=True), X[n_rows:]) < 0.98


def test_the_design_is_near_the_best_by_enumeration():
    X = field(500, n_columns=12, n_modes=8, noise=0.2)
    X -= X.mean(axis=0)

    def error(sensors):
        read = X[:, list(sensors)]
        return np.sum((X - read @ np.linalg.solve(read.T @ read, read.T @ X)) ** 2)

    model = fs.SensorReconstructor(3).fit(X)
    assert error(model.sensors_) < 1.05 * min(map(error, combinations(range(12), 3)))
    explained = [1 - error(model.sensors_[:n]) / np.sum(X**2) for n in (1, 2, 3)]
    np.testing.assert_allclose(np.cumsum(model.gains_), explained, atol=0.05)


def test_a_travelling_wave_is_rebuilt_from_fewer_sensors_than_it_has_modes():
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (300, 1))
    X = np.exp(2 * np.cos(np.linspace(0, 2 * np.pi, 80) - phases))
    model = fs.SensorReconstructor(3).fit(X[:200])
    assert relative_error(model.predict(X[200:]), X[200:]) < 0.01


@pytest.mark.parametrize("method", ["auto", "qr", "random"])
def test_land_is_never_chosen_and_comes_back_as_nan(method, tmp_path):
    X = field()
    land = np.arange(60) % 3 == 0
    X[:, land] = np.nan
    fs.SensorReconstructor(6, method=method).fit(X).save(tmp_path / "design.json")
    model = fs.load(tmp_path / "design.json")
    assert not land[model.sensors_].any()
    for values in model.predict(X, return_std=True):
        assert (np.isnan(values) == land).all()


@pytest.mark.parametrize("method", ["auto", "qr"])
def test_missing_cells_in_training_cost_little(method):
    X = field(300, noise=0.05)
    gappy = np.where(np.random.default_rng(1).random((200, 60)) < 0.25, np.nan, X[:200])
    model = fs.SensorReconstructor(6, method=method, n_modes=4 if method == "qr" else None)
    whole = relative_error(model.fit(X[:200]).predict(X[200:]), X[200:])
    estimate, deviation = model.fit(gappy).predict(X[200:], return_std=True)
    assert relative_error(estimate, X[200:]) < 1.25 * whole
    assert 0.9 < coverage(estimate, deviation, X[200:]) < 0.99


@pytest.mark.parametrize("method", ["auto", "qr"])
def test_a_dead_sensor_gives_a_field_with_wider_intervals(method):
    X = field(700, n_modes=8, noise=0.05)
    model = fs.SensorReconstructor(8, method=method).fit(X[:400])
    readings = model.transform(X[400:])
    whole = model.decode(readings, return_std=True)
    readings[1:, 2] = np.nan
    estimate, deviation = model.decode(readings, return_std=True)
    np.testing.assert_array_equal(estimate[0], whole[0][0])
    assert (deviation >= whole[1] - 1e-12).all()
    assert deviation.mean() > 1.2 * whole[1].mean()
    assert 0.9 < coverage(estimate, deviation, X[400:]) < 0.99
    others = np.delete(model.sensors_, 2)
    refitted = fs.SensorReconstructor(7, include=others).fit(X[:400]).predict(X[400:])
    assert relative_error(estimate, X[400:]) < 1.1 * relative_error(refitted, X[400:])


def test_known_noise_is_averaged_away_and_counted_in_the_intervals():
    X = field(600, noise=0)
    noisy = X[300:] + 0.3 * np.random.default_rng(1).normal(size=(300, 60))
    aware, unaware = (fs.SensorReconstructor(12, noise=n).fit(X[:300]) for n in (0.3, None))
    estimate, deviation = aware.predict(noisy, return_std=True)
    assert relative_error(estimate, X[300:]) < relative_error(unaware.predict(noisy), X[300:])
    assert 0.92 < coverage(estimate, deviation, X[300:]) < 0.98


@pytest.mark.parametrize("n_columns", [40, 30_000])
def test_targets_count_equally_whatever_their_units(n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, n_columns))
    Y = (X[:, [5, 17]] + X[:, [17, 30]] + 0.2 * rng.normal(size=(400, 2))) * [1e6, 1e-3]
    model = fs.SensorRegressor(3).fit(X[:200], pd.DataFrame(Y[:200], columns=["salt", "sand"]))
    assert set(model.sensors_) == {5, 17, 30}
    assert model.design_.output_names == ["salt", "sand"]
    assert model.score(X[200:], Y[200:]) > 0.97
    assert 0.9 < coverage(*model.predict(X[200:], return_std=True), Y[200:]) < 0.99


def test_the_regressor_finds_curves_and_products():
    X = np.random.default_rng(0).normal(size=(900, 100))
    y = X[:, 4] ** 2 + X[:, 20] * X[:, 60] + 0.5 * X[:, 80]
    model = fs.SensorRegressor(4).fit(X[:600], y[:600])
    assert set(model.sensors_) == {4, 20, 60, 80}
    assert model.predict(X).shape == (900,)
    assert model.score(X[600:], y[600:]) > 0.95


def test_rows_with_gaps_do_not_blur_the_regressor():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 20))
    y = X[:, 2] - X[:, 9] + 0.1 * rng.normal(size=800)
    gappy = np.where(rng.random((400, 20)) < 0.2, np.nan, X[:400])
    estimate, deviation = fs.SensorRegressor(2).fit(gappy, y[:400]).predict(X[400:], True)
    assert np.std(estimate - y[400:]) < 0.11
    assert 0.9 < coverage(estimate, deviation, y[400:]) < 0.99


def test_a_constant_target_is_predicted_exactly():
    X = field(30)
    np.testing.assert_array_equal(fs.SensorRegressor(2).fit(X, np.full(30, 2.5)).predict(X), 2.5)
