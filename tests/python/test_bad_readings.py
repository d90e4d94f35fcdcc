"""Instruments that fail, stick or drift, and intervals that follow the noise."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fewsense as fs


def waves(n_rows, seed):
    rng = np.random.default_rng(seed)
    modes = np.sin(np.arange(1, 4)[:, None] * np.linspace(0.2, 3, 40))
    return 20 + rng.normal(size=(n_rows, 3)) @ modes + 0.02 * rng.normal(size=(n_rows, 40))


def classes(n_rows, seed):
    y = np.arange(n_rows) % 3
    return 10 + 3 * np.eye(8)[y] + np.random.default_rng(seed).normal(size=(n_rows, 8)), y


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_a_reading_that_contradicts_redundant_others_is_found_though_within_its_range():
    model, truth = fs.SensorReconstructor(8).fit(waves(400, 0)), waves(200, 1)
    readings = model.transform(truth)
    readings[:, 2] += 1
    found = model.suspects(readings)
    assert found[:, 2].mean() > 0.95
    assert found.sum() == found[:, 2].sum()
    with pytest.warns(UserWarning, match="decoded as dead"):
        assert rmse(model.decode(readings[found[:, 2]]), truth[found[:, 2]]) < 0.04


def test_without_redundancy_no_reading_is_blamed():
    model = fs.SensorReconstructor(3).fit(waves(400, 0))
    assert not model.suspects(model.transform(waves(200, 1)) + np.array([1, 0, 0])).any()


def test_a_sensor_that_sticks_is_dead_from_then_on():
    model = fs.SensorClassifier(3).fit(*classes(300, 0))
    readings = model.transform(classes(90, 1)[0])
    stuck = np.outer(np.arange(90) >= 60, [False, True, False])
    frozen = np.where(stuck, readings[60, 1], readings)
    np.testing.assert_array_equal(model.suspects(frozen), stuck)
    with pytest.warns(UserWarning, match="stuck"):
        found = model.decode_proba(frozen)
    np.testing.assert_allclose(found, model.decode_proba(np.where(stuck, np.nan, readings)))


def test_repeated_samples_and_coarse_sensors_are_not_stuck():
    X, y = classes(300, 0)
    model = fs.SensorClassifier(3).fit(X, y)
    assert not model.suspects(np.repeat(model.transform(X[:3]), 40, axis=0)).any()
    X[:, 0] = X[:, 0] > 11.5
    model = fs.SensorClassifier(3, include=[0]).fit(X, y)
    assert not model.suspects(model.transform(X[np.argsort(X[:, 0])])).any()


@pytest.mark.parametrize("model", [fs.SensorClassifier(3), fs.ProjectionClassifier(2)])
def test_drift_is_announced_and_hedged_until_the_design_is_recalibrated(model, tmp_path):
    X, y = classes(300, 0)
    model.fit(X, y)
    before = model.transform(X)
    drifted = model.transform(classes(600, 1)[0]) + 9 * np.eye(before.shape[1])[0]
    drifted[:, 1] -= 9
    with pytest.warns(UserWarning, match="recalibrate"):
        confidence = model.decode_proba(drifted).max(1)
    unfamiliar = ~model.recognises(drifted)
    assert unfamiliar.mean() > 0.95
    assert confidence[unfamiliar].max() < 0.95

    model.recalibrate(drifted[:150], y[:150]).save(tmp_path / "d.json")
    model = fs.load(tmp_path / "d.json")
    np.testing.assert_array_equal(model.transform(X), before)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.mean(model.decode(drifted[300:]) == y) > 0.93


def test_counts_are_recalibrated_through_the_same_masks():
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    counts = rng.poisson(np.where(np.arange(9) % 3 == y[:, None], 30, 10))
    model = fs.CountClassifier(3).fit(counts, y)
    masks, real = (
        model.masks_.copy(),
        rng.binomial(model.transform(counts).astype(int), [1, 0.3, 0.6]),
    )
    model.recalibrate(real[:300], y[:300])
    np.testing.assert_array_equal(model.masks_, masks)
    assert np.mean(model.decode(real[300:]) == y[300:]) > 0.95


def test_targets_are_recalibrated_by_name_and_the_old_score_goes():
    X = pd.DataFrame(waves(300, 0)).add_prefix("x")
    Y = pd.DataFrame({"a": X["x3"], "b": 2 * X["x30"]})
    model = fs.SensorRegressor(3).fit(X, Y)
    fs.assess(model, X, Y, n_splits=1)
    real = 1.3 * model.transform(X) - 2
    model.recalibrate(real[:100], Y[["b", "a"]][:100])
    assert rmse(model.decode(real[100:]), Y[100:].to_numpy()) < 0.1
    assert "assessment" not in model.design_.notes


def test_a_calibration_that_cannot_serve_is_refused_and_changes_nothing():
    X, y = classes(90, 0)
    model = fs.SensorClassifier(3).fit(X, np.array(["a", "b", "c"])[y])
    readings, before = model.transform(X), model.predict_proba(X)
    with pytest.raises(ValueError, match="no sample of 'c'"):
        model.recalibrate(readings, ["a", "b"] * 45)
    with pytest.raises(ValueError, match="label 'z'"):
        model.recalibrate(readings, ["a", "b", "z"] * 30)
    with pytest.raises(ValueError, match="2 readings"):
        model.recalibrate(readings[:, :2], ["a", "b", "c"] * 30)
    np.testing.assert_array_equal(model.predict_proba(X), before)
    with pytest.raises(ValueError, match="design it again"):
        fs.SensorReconstructor(3).fit(X).recalibrate(readings, X)


def test_a_dead_probe_on_a_curved_field_costs_little_more_than_never_having_had_it():
    rng = np.random.default_rng(0)
    phases, places = rng.uniform(0, 2 * np.pi, (400, 1)), np.linspace(0, 6, 30)
    field = sum(np.sin(k * (phases - places)) / k for k in range(1, 5))
    options = {"time_ordered": False, "noise": 0.01}
    model = fs.SensorReconstructor(5, **options).fit(field[:200])
    refit = fs.SensorReconstructor(4, include=model.sensors_[1:], **options).fit(field[:200])
    noisy = field[200:] + 0.01 * rng.normal(size=(200, 30))
    rebuilt = model.decode(model.transform(noisy) * [np.nan, 1, 1, 1, 1])
    assert rmse(rebuilt, field[200:]) < 3 * rmse(refit.predict(noisy), field[200:])


def test_losses_ignore_the_order_of_the_list_and_match_a_refit():
    field = waves(400, 0)
    field[:, 1] = field[:, 20] + 0.01 * np.random.default_rng(1).normal(size=400)
    installed = [1, 8, 20, 33]
    model = fs.SensorReconstructor(4, include=installed).fit(field)
    backward = fs.SensorReconstructor(4, include=installed[::-1]).fit(field)
    np.testing.assert_allclose(model.losses_, backward.losses_[::-1], atol=1e-3)
    for place, loss in enumerate(model.losses_):
        without = fs.SensorReconstructor(3, include=np.delete(installed, place)).fit(field)
        assert loss == pytest.approx(model.gains_.sum() - without.gains_.sum(), abs=0.01)


def test_neither_of_a_pair_that_only_tells_together_looks_spare():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 5))
    model = fs.SensorClassifier(3, include=[0, 1, 2]).fit(X, X[:, 0] * X[:, 1] > 0)
    assert model.losses_[:2].min() > 0.5 > 0.1 > model.losses_[2]


@pytest.mark.parametrize("model", [fs.ProjectionClassifier(3), fs.CountClassifier(4)])
def test_sums_have_losses_too(model):
    X, y = classes(300, 0)
    model.fit(np.round(3 * X), y)
    assert model.losses_[-1] == pytest.approx(model.gains_[-1], abs=1e-4)
    assert model.losses_.max() > 0


@pytest.mark.parametrize(
    "spread",
    [
        lambda X: np.exp(0.7 * X[:, 1]),
        lambda X: 0.1 + abs(X[:, 0]),
        lambda X: np.exp(X[:, :3].sum(1) / 3),
    ],
)
def test_intervals_follow_noise_that_varies_with_the_readings(spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 6))
    y = X[:, :3].sum(1) + 0.4 * spread(X) * rng.normal(size=6000)
    estimate, deviation = (
        fs.SensorRegressor(3).fit(X[:1000], y[:1000]).predict(X[1000:], return_std=True)
    )
    covered = (abs(estimate - y[1000:]) <= 1.96 * deviation)[np.argsort(spread(X[1000:]))]
    assert covered[-500:].mean() > 0.88
    assert 0.92 < covered.mean() < 0.97
