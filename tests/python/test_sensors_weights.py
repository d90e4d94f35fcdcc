"""How much each column counts, and sensors that read a weighted sum of columns."""

import numpy as np
import pandas as pd
import pytest

import fewsense as fs


def two_regions(n_rows=300):
    """Twelve columns that share a strong signal, and four that share a weak one."""
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(n_rows, 2))
    return np.repeat(signals * [2, 1], [12, 4], axis=1) + rng.normal(0, 0.1, (n_rows, 16))


def test_weights_move_the_sensor_and_the_score():
    X, weights = two_regions(), np.arange(16) >= 12
    assert fs.SensorReconstructor(1).fit(X).sensors_[0] < 12
    model = fs.SensorReconstructor(1, weights=weights).fit(X[:200])
    assert model.sensors_[0] >= 12
    errors = (model.predict(X[200:]) - X[200:])[:, 12:]
    expected = np.linalg.norm(errors) / np.linalg.norm(X[200:, 12:] - X[:200, 12:].mean(axis=0))
    assert fs.evaluate(model, X[200:]).value == pytest.approx(expected)


def test_a_column_of_no_weight_is_still_read_and_rebuilt():
    X = two_regions()
    model = fs.SensorReconstructor(2, weights=np.arange(16) == 15, include=[0, 12]).fit(X[:200])
    field, deviations = model.predict(X[200:], return_std=True)
    assert np.abs(field - X[200:]).mean() < 0.15
    assert np.mean(np.abs(field - X[200:]) <= 1.96 * deviations + 1e-9) > 0.9


@pytest.mark.parametrize("copies", [1, 10])
def test_mixed_units_do_not_go_to_the_largest_numbers(copies):
    X = np.repeat(two_regions(), copies, axis=1)
    is_pressure = np.arange(X.shape[1]) >= 12 * copies
    X[:, is_pressure] *= 1000
    with pytest.warns(UserWarning, match="too far apart for one unit"):
        assert not is_pressure[fs.SensorReconstructor(1).fit(X).sensors_[0]]
    named = fs.SensorReconstructor(1, units=np.where(is_pressure, "Pa", "K")).fit(X)
    assert not is_pressure[named.sensors_[0]]
    assert fs.evaluate(named, X).value == pytest.approx(0.5, abs=0.03)
    assert is_pressure[fs.SensorReconstructor(1, units="K").fit(X).sensors_[0]]


def test_bad_weights_are_refused_by_name():
    for options, cause in [
        ({"weights": [1, 2]}, "weights has 2 values"),
        ({"weights": np.arange(16) - 1}, "weights has -1 for column 0"),
        ({"weights": np.zeros(16)}, "all 0"),
        ({"units": ["K", "Pa"]}, "units has 2 names"),
        ({"catalogue": np.ones((3, 5))}, "catalogue has 5 columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fs.SensorReconstructor(1, **options).fit(two_regions())


def spectra():
    rng = np.random.default_rng(0)
    amounts = rng.gamma(3, size=(240, 3))
    peaks = np.exp(-(((np.arange(30) - np.array([[6], [14], [24]])) / 3) ** 2))
    return amounts @ peaks + rng.normal(0, 0.05, (240, 30)), amounts, rng.random((40, 30)) ** 8


@pytest.mark.parametrize("estimator", [fs.SensorClassifier, fs.SensorRegressor])
def test_a_catalogue_equals_applying_the_filters_by_hand(estimator, tmp_path):
    X, amounts, filters = spectra()
    y = amounts.argmax(axis=1) if estimator is fs.SensorClassifier else amounts
    limits = {"costs": 1 + np.arange(40) % 3, "budget": 5, "include": [35], "noise": 0.01}
    by_hand = estimator(3, **limits).fit(X @ filters.T, y)
    estimator(3, catalogue=filters, **limits).fit(X, y).save(tmp_path / "d.json")
    model = fs.load(tmp_path / "d.json")
    np.testing.assert_array_equal(model.sensors_, by_hand.sensors_)
    np.testing.assert_allclose(model.transform(X), X @ filters[model.sensors_].T)
    np.testing.assert_allclose(model.predict(X), by_hand.predict(X @ filters.T), atol=1e-6)
    assert fs.evaluate(model, X, y).value == pytest.approx(
        fs.evaluate(by_hand, X @ filters.T, y).value
    )


def test_named_filters_rebuild_the_whole_spectrum():
    X, _, filters = spectra()
    filters[7, 0] = np.nan
    catalogue = pd.DataFrame(filters, index=[f"F{k}" for k in range(40)])
    with pytest.warns(UserWarning, match="1 of the 40 candidates"):
        model = fs.SensorReconstructor(3, catalogue=catalogue, include=["F20"]).fit(X[:200])
    assert model.get_feature_names_out().tolist() == [f"F{k}" for k in model.sensors_]
    assert model.sensors_[0] == 20
    assert fs.evaluate(model, X[200:]).value < 0.15
    assessment = fs.assess(model, X, existing=[1, 2, 3], n_splits=1)
    assert assessment.designed.value < assessment.existing.value


def test_a_band_is_dead_only_if_one_of_its_own_cells_is():
    X, amounts, _ = spectra()
    bands = fs.bands(30, [3, 6], step=3)
    assert bands.sum(axis=1).tolist() == [3] * 10 + [6] * 9
    model = fs.SensorRegressor(1, catalogue=bands).fit(X, amounts[:, 2])
    assert bands[model.sensors_[0], 24] == 1
    X[0, 0] = X[1, 24] = np.nan
    assert np.isnan(model.transform(X[:3])).ravel().tolist() == [False, True, False]
