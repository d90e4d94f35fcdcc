import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone

import fewsense as fs


def branching(n, seed=0, noise=1.0):
    """Column 0 tells pairs of classes apart; columns 1 to 3 split one pair, 4 to 6 the other."""
    y = np.arange(n) % 4
    X = np.random.default_rng(seed).normal(0, noise, (n, 10))
    X[:, 0] += 8 * (y // 2)
    X[:, 1:4] += np.select([y == 0, y == 1], [-1, 1])[:, None]
    X[:, 4:7] += np.select([y == 2, y == 3], [-1, 1])[:, None]
    return X, y


def walk(cascade, row):
    run, read = cascade.start(), []
    while (step := run.next()) is not None:
        assert run.label is None
        read += step.sensors.tolist()
        run.update(row[step.sensors])
    return run, read


@pytest.fixture(scope="module")
def fresh():
    return branching(6000, 1)


@pytest.fixture(scope="module")
def cascade():
    return fs.Cascade(fs.SensorClassifier(7)).fit(*branching(800))


def test_matches_the_fixed_design_with_half_the_sensors(cascade, fresh):
    fixed = fs.SensorClassifier(7).fit(*branching(800))
    np.testing.assert_array_equal(cascade.sensors_, fixed.sensors_)
    result = cascade.evaluate(*fresh)
    assert 1 - result.error_rate > fixed.score(*fresh) - 0.01
    assert result.unsure_rate == 0
    assert result.mean_cost < 4
    assert result.probabilities.mean() == pytest.approx(1 - result.error_rate, abs=0.02)


def test_its_figures_hold_on_fresh_rows(cascade, fresh):
    result = cascade.evaluate(*fresh)
    assert cascade.error_rate_ == pytest.approx(result.error_rate, abs=0.02)
    assert cascade.mean_cost_ == pytest.approx(result.mean_cost, rel=0.1)
    assert cascade.fixed_cost_ == 7
    rival = fs.SensorClassifier(round(cascade.mean_cost_)).fit(*branching(800))
    assert cascade.equal_cost_error_rate_ == pytest.approx(1 - rival.score(*fresh), abs=0.04)


def test_the_next_sensor_depends_on_the_readings(cascade):
    row = np.zeros(10)
    assert walk(cascade, row)[1][1] in (1, 2, 3)
    row[0] = 8
    assert walk(cascade, row)[1][1] in (4, 5, 6)


def test_stepping_predicting_and_evaluating_agree_and_use_only_what_was_read(cascade, fresh):
    X, y = fresh[0][:40], fresh[1][:40]
    result, probabilities = cascade.evaluate(X, y), cascade.predict_proba(X)
    np.testing.assert_array_equal(cascade.decode(cascade.transform(X)), result.labels)
    for i, row in enumerate(X):
        run, read = walk(cascade, row)
        assert (run.label, run.cost, run.n_steps) == (result.labels[i], result.costs[i], len(read))
        assert len(set(read)) == len(read) == run.cost
        unread_spoilt = np.where(np.isin(np.arange(10), read), row, np.nan)
        np.testing.assert_array_equal(cascade.predict_proba([unread_spoilt])[0], probabilities[i])
        np.testing.assert_array_equal(run.probabilities, probabilities[i])


def test_a_bad_step_is_refused_and_changes_nothing(cascade):
    run = cascade.start()
    with pytest.raises(ValueError, match="there are 2 readings, but the step takes 1"):
        run.update([1, 2])
    with pytest.raises(ValueError, match="must be finite"):
        run.update([np.inf])
    assert (run.cost, run.next().sensors.tolist()) == (0, [0])
    with pytest.raises(ValueError, match="the run is over"):
        walk(cascade, np.zeros(10))[0].update([1])


def test_a_dead_sensor_is_made_up_for_by_the_others(cascade, fresh):
    X, y = fresh[0][:1000].copy(), fresh[1][:1000]
    whole = cascade.evaluate(X, y)
    X[:, 0] = np.nan
    dead = cascade.evaluate(X, y)
    assert dead.error_rate < 0.3
    assert dead.mean_cost > whole.mean_cost + 1
    assert dead.probabilities.mean() < whole.probabilities.mean()
    np.testing.assert_allclose(cascade.predict_proba(np.full((1, 10), np.nan)), 0.25)


def test_a_wild_reading_is_named_and_counts_as_dead(cascade, fresh):
    good = cascade.transform(fresh[0][:50])
    first = cascade.sensors_ == 0
    wild, dead = np.where(first, -999, good), np.where(first, np.nan, good)
    assert (cascade.suspects(wild) == first).all()
    assert cascade.recognises(good).mean() > 0.95 > 0 == cascade.recognises(wild).sum()
    with pytest.warns(UserWarning, match="some readings"):
        np.testing.assert_array_equal(cascade.decode_proba(wild), cascade.decode_proba(dead))
    run, _ = walk(cascade, np.r_[-999, fresh[0][0, 1:]])
    assert run.suspects.tolist() == [0]
    np.testing.assert_array_equal(run.probabilities, cascade.decode_proba(dead)[0])


def test_an_unfamiliar_sample_gets_no_extreme_probability(cascade):
    run, _ = walk(cascade, np.array([4, 5, -5, 5, 5, -5, 5, 0, 0, 0.0]))
    assert (run.probability < 0.9, len(run.suspects)) == (True, 0)


def test_recalibrating_keeps_the_sensors_and_their_costs(fresh):
    costs = 1 + np.arange(10) / 10
    model = fs.Cascade(fs.SensorClassifier(7, costs=costs, decoder="linear")).fit(*branching(200))
    sensors, (X, y) = model.sensors_, branching(300, 2)
    model.recalibrate(5 - 2 * X[:, sensors], y)
    np.testing.assert_array_equal(model.sensors_, sensors)
    result = model.evaluate(5 - 2 * fresh[0], fresh[1])
    assert result.error_rate == pytest.approx(model.error_rate_, abs=0.04)
    assert result.error_rate < 0.07
    run, read = walk(model, 5 - 2 * X[0])
    assert run.cost == pytest.approx(costs[read].sum())


def test_missing_codes_and_skewed_columns_cost_nothing(fresh):
    X, y = branching(400)
    spoilt = np.where(np.random.default_rng(0).random(X.shape) < 0.01, -999, np.exp(X))
    with pytest.warns(UserWarning, match="-999"):
        model = fs.Cascade(fs.SensorClassifier(7)).fit(spoilt, y)
    result = model.evaluate(np.exp(fresh[0]), fresh[1])
    assert result.error_rate < 0.07
    assert result.mean_cost < 4.5


def test_under_a_cap_it_finds_what_no_gaussian_shows():
    def rows(n, seed):
        """Column 0 says which of the others has the class, as being near 0 or far from it."""
        X = np.random.default_rng(seed).uniform(-1, 1, (n, 4))
        X[:, 0] = np.arange(n) % 3
        y = abs(X[np.arange(n), np.arange(n) % 3 + 1]) > 0.25 * (1 + X[:, 0])
        return X, y

    with warnings.catch_warnings(action="ignore"):
        model = fs.Cascade(max_cost=2).fit(*rows(1200, 0))
    assert model.score(*rows(2000, 1)) > 0.88


def test_under_a_cap_it_keeps_to_a_fixed_design_that_is_better():
    def rows(n, seed):
        """Columns 0 and 1 tell the class together, but nothing alone. The rest tell a little."""
        X = np.random.default_rng(seed).uniform(-1, 1, (n, 5))
        y = X[:, 0] * X[:, 1] > 0
        X[:, 2:] += 0.3 * y[:, None]
        return X, y

    fixed = fs.SensorClassifier(2).fit(*rows(240, 0))
    with warnings.catch_warnings(action="ignore"):
        model = fs.Cascade(max_cost=2).fit(*rows(240, 0))
    assert sorted(model.sensors_) == sorted(fixed.sensors_) == [0, 1]
    assert model.score(*rows(2000, 1)) > fixed.score(*rows(2000, 1)) - 0.01
    assert model.fixed_cost_ == 5


def test_evaluate_reads_labels_as_fs_evaluate_does(cascade, fresh):
    X, y = (part[:200] for part in fresh)
    assert cascade.evaluate(X, y.astype(str)).error_rate == cascade.evaluate(X, y).error_rate
    with pytest.raises(ValueError, match="label 'other' is not one of"):
        cascade.evaluate(X, ["other"] * len(X))


def test_an_easy_error_rate_is_met_for_less(cascade, fresh):
    result = (
        fs.Cascade(fs.SensorClassifier(7), error_rate=0.1).fit(*branching(800)).evaluate(*fresh)
    )
    assert 0.06 < result.error_rate < 0.11
    assert result.unsure_rate == 0
    assert result.mean_cost < cascade.mean_cost_


def test_a_strict_error_rate_leaves_samples_unsure_at_the_cap(fresh):
    with pytest.warns(UserWarning, match="cannot be reached for every sample"):
        model = fs.Cascade(fs.SensorClassifier(7), error_rate=0.02, max_cost=3).fit(*branching(800))
    result = model.evaluate(*fresh)
    assert result.error_rate < 0.025
    assert result.costs.max() == 3
    assert result.unsure_rate == pytest.approx(model.unsure_rate_, abs=0.05)
    unsure = np.equal(model.predict(fresh[0]), None)
    assert 0 < unsure.mean() == pytest.approx(result.unsure_rate)
    assert model.score(*fresh) == pytest.approx((1 - unsure.mean()) * (1 - result.error_rate))
    run, _ = walk(model, fresh[0][unsure][0])
    assert (run.label, run.cost) == (None, 3)


def test_without_an_error_rate_the_cap_is_reported_and_every_sample_answered(fresh):
    with pytest.warns(UserWarning, match="cannot be reached within max_cost=2"):
        model = fs.Cascade(fs.SensorClassifier(7), max_cost=2).fit(*branching(200))
    result = model.evaluate(*fresh)
    assert (result.costs.max(), result.unsure_rate) == (2, 0)


def test_shuffled_labels_are_at_chance_and_reach_no_error_rate():
    X, y = np.random.default_rng(0).normal(size=(200, 60)), np.arange(200) % 2
    assert fs.Cascade(fs.SensorClassifier(5)).fit(X, y).error_rate_ > 0.38
    with pytest.raises(ValueError, match=r"error_rate=0\.05 cannot be reached"):
        fs.Cascade(fs.SensorClassifier(5), error_rate=0.05).fit(X, y)


def test_on_few_rows_an_error_rate_is_kept_or_refused():
    def rows(n, seed):
        y = np.arange(n) % 3
        return np.random.default_rng(seed).normal(size=(n, 6)) + 1.6 * np.tile(np.eye(3), 2)[y], y

    model = fs.Cascade(fs.SensorClassifier(6, decoder="linear"), error_rate=0.02)
    for seed in range(4):
        with pytest.raises(ValueError, match="too few to confirm"):
            model.fit(*rows(120, seed))
        with pytest.warns(UserWarning, match="will be unsure"):
            model.fit(*rows(900, seed))
        assert model.evaluate(*rows(4000, 9)).error_rate < 0.02


def test_the_dear_sensor_is_read_only_when_in_doubt():
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 2)) + y[:, None] * [8, 3]
    model = fs.Cascade(fs.SensorClassifier(2, costs=[50, 1]), error_rate=0.02).fit(X, y)
    assert walk(model, np.array([8, 5.0]))[1] == [1]
    run, read = walk(model, np.array([8, 1.5]))
    assert (read, run.cost, run.label) == ([1, 0], 51, 1)
    assert model.mean_cost_ < 25 < model.fixed_cost_


def test_limits_hold_and_devices_are_read_whole():
    X, y = branching(200)
    groups = [[0, 9], [1, 4], [2, 5], [3, 6]]
    model = fs.Cascade(fs.SensorClassifier(3, column_groups=groups, exclude=[2, 5])).fit(X, y)
    for row in X[:20]:
        run, read = walk(model, row)
        assert all(read[i : i + 2] in groups for i in range(0, len(read), 2))
        assert 2 not in read
        assert run.cost == len(read) / 2


def test_a_cost_for_each_switch_makes_larger_steps():
    X, y = branching(200)
    model = fs.Cascade(fs.SensorClassifier(8), switch_cost=2).fit(X, y)
    run, read = walk(model, X[0])
    assert len(read) == 4 * run.n_steps
    assert run.cost == 6 * run.n_steps
    assert model.fixed_cost_ == 10


def test_known_noise_is_designed_for_and_simulated():
    X, y = branching(400, noise=0.01)
    model = fs.Cascade(fs.SensorClassifier(7, noise=1.0)).fit(X, y)
    assert 0.02 < model.error_rate_ < 0.1
    assert 0.02 < model.evaluate(X, y).error_rate < 0.1


def test_balanced_classes_and_missing_cells():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 20 == 0
    X = rng.normal(size=(600, 4)) + y[:, None]
    X[rng.random(X.shape) < 0.05] = np.nan
    rare = rng.normal(size=(500, 4)) + 1
    found = [
        fs.Cascade(fs.SensorClassifier(4, balanced=balanced)).fit(X, y).predict(rare).mean()
        for balanced in (False, True)
    ]
    assert found[0] < 0.5 < 0.7 < found[1]


def test_threads_units_and_sparsity_change_nothing():
    X, y = branching(100)
    model = fs.Cascade(fs.SensorClassifier(4), n_threads=1)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(
        model.set_params(n_threads=8).fit(X, y).predict_proba(X), expected
    )
    scaled = scipy.sparse.csr_array(1000 * X)
    np.testing.assert_allclose(model.fit(scaled, y).predict_proba(scaled), expected, atol=1e-3)


def test_saving_pickling_and_cloning(tmp_path):
    X, y = branching(100)
    table, names = pd.DataFrame(X, columns=list("abcdefghij")), np.array(list("wxyz"))[y]
    model = fs.Cascade(fs.SensorClassifier(4, include=["h"]), error_rate=0.4, random_state=3)
    model.fit(table, names).save(tmp_path / "design.json")
    loaded = fs.load(tmp_path / "design.json")
    assert (type(loaded), loaded.error_rate, loaded.estimator.n_sensors) == (fs.Cascade, 0.4, 4)
    readings = table.iloc[:, sorted(model.sensors_)]
    for again in (loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(table, names)):
        np.testing.assert_array_equal(again.decode_proba(readings), model.predict_proba(table))
        assert again.mean_cost_ == model.mean_cost_


def test_a_constant_column_and_a_class_of_one_row():
    X, y = branching(41)
    X[:, 9], y[-1] = 5, 9
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fs.Cascade().fit(X, y)
    assert ["class '9' has only one row" in str(w.message) for w in caught] == [True]
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_rate": 5}, "error_rate is 5"),
        ({"error_rate": np.nan}, "error_rate holds NaN"),
        ({"max_cost": -1}, "max_cost is -1"),
        ({"max_cost": 0.5}, "the cheapest step costs 1"),
        ({"switch_cost": -1}, "switch_cost is -1"),
        ({"min_exposure": 2}, "min_exposure is for spectra"),
        ({"estimator": fs.ProjectionClassifier()}, "must be a SensorClassifier or"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        fs.Cascade(**options).fit(*branching(20))
