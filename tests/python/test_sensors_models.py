"""Sensors from modes or a covariance, against enumeration and the posterior's closed form."""

from itertools import combinations

import numpy as np
import pytest

import fewsense as fs

PLACES = np.linspace(0, 1, 400)
BEAM = np.sin(np.pi * np.arange(1, 9)[:, None] * PLACES)


def posterior(covariance, sensors, noise):
    sensors = list(sensors)
    seen = covariance[np.ix_(sensors, sensors)] + noise**2 * np.eye(len(sensors))
    gain = np.linalg.solve(seen, covariance[sensors])
    return gain, np.diag(covariance - covariance[:, sensors] @ gain)


def log_determinant(modes, sensors):
    return np.linalg.slogdet(modes[:, sensors] @ modes[:, sensors].T)[1]


@pytest.mark.parametrize("seed", range(5))
def test_both_criteria_reach_the_best_of_all_designs(seed):
    rng = np.random.default_rng(seed)
    modes, variances, weights = rng.normal(size=(3, 12)), rng.uniform(0.5, 3, 3), rng.random(12)
    designs = list(map(list, combinations(range(12), 4)))
    found = fs.SensorReconstructor(4, criterion="determinant").fit_modes(modes).sensors_
    best = max(log_determinant(modes, design) for design in designs)
    assert log_determinant(modes, found) > best - 0.02

    covariance = modes.T * variances @ modes
    least = min(weights @ posterior(covariance, design, 0.5)[1] for design in designs)
    model = fs.SensorReconstructor(4, noise=0.5, weights=weights)
    for fitted in (
        lambda: model.fit_modes(modes, variances),
        lambda: model.fit_covariance(covariance),
    ):
        assert weights @ posterior(covariance, fitted().sensors_, 0.5)[1] < 1.02 * least


def test_the_decoder_is_the_posterior(tmp_path):
    covariance = np.exp(-np.abs(PLACES[:, None] - PLACES) / 0.3)
    fs.SensorReconstructor(6, noise=0.2).fit_covariance(covariance).save(tmp_path / "d.json")
    model = fs.load(tmp_path / "d.json")
    gain, variances = posterior(covariance, model.sensors_, 0.2)
    readings = np.random.default_rng(0).normal(0, 0.5, (3, 6))
    field, deviations = model.decode(readings, return_std=True)
    np.testing.assert_allclose(field, readings @ gain, atol=1e-9)
    np.testing.assert_allclose(deviations[0] ** 2, variances, atol=1e-9)
    assert model.summary_.sensors.modes.relative_error == pytest.approx(np.sqrt(variances.mean()))
    even = posterior(covariance, np.arange(33, 400, 67), 0.2)[1]
    assert variances.mean() < 1.03 * even.mean()


@pytest.mark.parametrize("noise", [None, 0.01])
def test_modes_of_any_size_are_recovered_even_with_a_dead_sensor(noise):
    modes = BEAM * 10.0 ** np.arange(-4, 4)[:, None]
    model = fs.SensorReconstructor(12, criterion="determinant", noise=noise).fit_modes(modes)
    motion = np.random.default_rng(0).normal(0, 50, (20, 8)) @ BEAM
    readings = model.transform(motion)
    readings[::2, 3] = np.nan
    assert np.abs(model.decode(readings) - motion).max() < 1e-3
    assert model.recognises(readings).all()


def test_the_summary_has_what_structural_engineers_check():
    model = fs.SensorReconstructor(10, criterion="determinant").fit_modes(BEAM)
    summary, sensed = model.summary_.sensors.modes, BEAM[:, model.sensors_]
    assert summary.log_determinant == pytest.approx(log_determinant(BEAM, model.sensors_))
    assert summary.condition_number == pytest.approx(np.linalg.cond(sensed))
    unit = sensed / np.linalg.norm(sensed, axis=1, keepdims=True)
    np.testing.assert_allclose(summary.assurance, (unit @ unit.T) ** 2, atol=1e-12)


def test_triaxial_devices_keep_every_limit():
    modes = np.random.default_rng(0).normal(size=(7, 90))
    modes[:, 30:33] = np.nan
    node = np.arange(90) // 3
    model = fs.SensorReconstructor(
        4,
        criterion="determinant",
        column_groups=node,
        include=[0],
        exclude=np.flatnonzero(node > 25),
        coordinates=node,
        min_distance=4,
        regions=[(np.flatnonzero(node > 20), 1, 1)],
    ).fit_modes(modes)
    chosen = node[model.sensors_].reshape(4, 3)
    assert (chosen == chosen[:, :1]).all()
    allowed = [
        design
        for design in combinations([n for n in range(26) if n != 10], 4)
        if design[0] == 0 and min(np.diff(design)) >= 4 and sum(n > 20 for n in design) == 1
    ]
    assert tuple(sorted(chosen[:, 0])) in allowed
    values = [log_determinant(modes, np.flatnonzero(np.isin(node, design))) for design in allowed]
    assert log_determinant(modes, model.sensors_) >= np.quantile(values, 0.98)


def test_the_determinant_serves_snapshots_too():
    fields = np.random.default_rng(0).normal(size=(200, 8)) * 0.5 ** np.arange(8) @ BEAM
    sensors = fs.SensorReconstructor(8, criterion="determinant").fit(fields).sensors_
    best = fs.SensorReconstructor(8, criterion="determinant").fit_modes(BEAM).sensors_
    assert log_determinant(BEAM, sensors) == pytest.approx(log_determinant(BEAM, best), abs=0.1)


def test_a_model_given_as_snapshots_is_named():
    with pytest.warns(UserWarning, match="fit_modes"):
        fs.SensorReconstructor(3).fit(BEAM)
    with pytest.warns(UserWarning, match="fit_covariance"):
        fs.SensorReconstructor(3).fit(BEAM[:, 1:400:20].T @ BEAM[:, 1:400:20])


def test_bad_models_are_refused_by_name():
    model = fs.SensorReconstructor(2)
    for covariance, cause in [
        (BEAM, "must be square"),
        (np.triu(np.ones((4, 4))), "not symmetric"),
        (2 - np.eye(4), "not positive semi-definite"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit_covariance(covariance)
    with pytest.raises(ValueError, match="transpose"):
        model.fit_modes(BEAM.T)
    with pytest.raises(ValueError, match="3 variances for 8 modes"):
        model.fit_modes(BEAM, [1, 2, 3])
    with pytest.raises(ValueError, match="needs n_sensors"):
        fs.SensorReconstructor().fit_modes(BEAM)
    with pytest.warns(UserWarning, match="cannot tell 8 modes apart"):
        model.fit_modes(BEAM)
