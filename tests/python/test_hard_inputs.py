"""Inputs that break other tools, given to every estimator in which they can arise."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier

import fewsense as fs

pytestmark = pytest.mark.filterwarnings("ignore:.*(masks are empty|still improving|tell apart)")

SHAPES = np.random.default_rng(0).dirichlet(np.full(12, 2.0), 3)
ESTIMATORS = {
    "SensorClassifier": fs.SensorClassifier(3),
    "SensorRegressor": fs.SensorRegressor(3),
    "SensorReconstructor": fs.SensorReconstructor(3),
    "SensorCascade": fs.Cascade(fs.SensorClassifier(3)),
    "CountClassifier": fs.CountClassifier(3),
    "CountTopics": fs.CountTopics(3, 3),
    "ProjectionClassifier": fs.ProjectionClassifier(3),
    "ProjectionReconstructor": fs.ProjectionReconstructor(3),
    "SpectrumClassifier": fs.SpectrumClassifier(3, photons=60),
    "SpectrumUnmixer": fs.SpectrumUnmixer(3, photons=1000),
    "SpectrumCascade": fs.Cascade(fs.SpectrumClassifier(3, photons=60)),
}
each_estimator = pytest.mark.parametrize("name", ESTIMATORS)
# These learn from labelled rows; the spectra's decoders come from the instrument's model.
LEARNED_CLASSIFIERS = [
    "SensorClassifier",
    "SensorCascade",
    "CountClassifier",
    "ProjectionClassifier",
]


def counts(n_rows=90, seed=1):
    """Three classes that overlap."""
    y = np.arange(n_rows) % 3
    return np.random.default_rng(seed).poisson(15 * SHAPES[y]), y


def examples(name):
    """Small whole numbers, which every family takes, with a dead column and an empty row."""
    X, y = (np.round(200 * SHAPES), np.arange(3)) if "Spectrum" in name else counts()
    X[:, 5] = 0
    X[3:4] = 0
    return X, y


@cache
def fitted(name):
    return clone(ESTIMATORS[name]).fit(*examples(name))


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def count_parameter(model):
    """The name of the parameter that says how many measurements to make."""
    endings = ("n_sensors", "n_masks", "n_projections")
    return next(key for key in model.get_params() if key.endswith(endings))


@each_estimator
def test_a_dead_column_and_an_empty_row_give_finite_answers(name):
    X = np.vstack([examples(name)[0], np.zeros(12)])
    assert np.isfinite(answers(fitted(name), X)).all()
    assert 5 not in getattr(fitted(name), "sensors_", ())


@each_estimator
def test_number_type_order_threads_and_earlier_fits_change_nothing(name):
    X, y = examples(name)
    model = clone(ESTIMATORS[name]).set_params(n_threads=1, random_state=7)
    model.set_params(**{count_parameter(model): 4}).fit(X.astype(np.float32), y)
    model.set_params(**{count_parameter(model): 3}, n_threads=8, random_state=0)
    model.fit(np.asfortranarray(X, np.uint8), y)
    np.testing.assert_allclose(answers(model, X), answers(fitted(name), X), atol=1e-9)


@each_estimator
def test_saving_and_pickling_keep_the_class_and_the_answers(name, tmp_path):
    model, X = fitted(name), examples(name)[0]
    model.save(tmp_path / "design.json")
    for copy in (fs.load(tmp_path / "design.json"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        np.testing.assert_array_equal(answers(copy, X), answers(model, X))


@each_estimator
def test_named_readings_may_come_in_any_order(name):
    model = fitted(name)
    readings = model.transform(examples(name)[0])
    table = pd.DataFrame(readings, columns=model.get_feature_names_out())
    np.testing.assert_array_equal(model.decode(table.iloc[:, ::-1]), model.decode(readings))


@each_estimator
def test_dead_readings_change_the_answer_but_leave_one(name):
    model = fitted(name)
    decode = model.decode_proba if is_classifier(model) else model.decode
    readings = model.transform(examples(name)[0])
    whole = decode(readings)
    readings[:, ::2] = np.nan
    assert np.isfinite(decode(readings)).all()
    assert not np.array_equal(decode(readings), whole)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if "Count" not in name])
def test_a_change_of_unit_changes_no_answer(name):
    X, y = examples(name)
    model = clone(ESTIMATORS[name]).fit(1024 * X, y)
    unit = 1024 if "Reconstructor" in name else 1
    np.testing.assert_allclose(answers(model, 1024 * X) / unit, answers(fitted(name), X), atol=1e-5)


@each_estimator
def test_a_negative_count_of_measurements_is_refused_by_name(name):
    model = clone(ESTIMATORS[name])
    key = count_parameter(model)
    with pytest.raises(ValueError, match=f"{key.removeprefix('estimator__')} is -2"):
        model.set_params(**{key: -2}).fit(*examples(name))


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if "Projection" not in name])
def test_a_column_that_does_not_exist_is_refused_by_name(name):
    X, y = examples(name)
    model = clone(ESTIMATORS[name])
    getattr(model, "estimator", model).set_params(exclude=["nowhere"])
    with pytest.raises(ValueError, match="nowhere"):
        model.fit(pd.DataFrame(X).add_prefix("column"), y)


@pytest.mark.parametrize("name", ["SensorReconstructor", "CountTopics", "SpectrumUnmixer"])
def test_columns_may_be_excluded_by_a_boolean_mask(name):
    X, y = examples(name)
    excluded = np.arange(12) >= 7
    model = clone(ESTIMATORS[name]).set_params(exclude=excluded).fit(X, y)
    used = model.sensors_ if name.startswith("Sensor") else np.nonzero(model.masks_)[1]
    assert not excluded[used].any()


@pytest.mark.parametrize("name", ["CountClassifier", "CountTopics"])
def test_log_values_are_refused_in_designing_and_in_use(name):
    X, y = examples(name)
    with pytest.raises(ValueError, match="not normalised or log"):
        clone(ESTIMATORS[name]).fit(np.log1p(X), y)
    with pytest.raises(ValueError, match="not normalised or log"):
        fitted(name).predict(np.log1p(X))


def test_a_cascade_reads_a_weaker_column_in_place_of_a_copy():
    y = np.arange(400) % 2
    a, b = np.random.default_rng(0).normal(size=(2, 400)) + np.outer([2, 1], y)
    cascade = fs.Cascade(fs.SensorClassifier(2)).fit(np.column_stack([a, a, b]), y)
    assert set(cascade.sensors_) in ({0, 2}, {1, 2})


@pytest.mark.parametrize("name", LEARNED_CLASSIFIERS)
def test_probabilities_are_calibrated_on_fresh_rows(name):
    model = clone(ESTIMATORS[name]).fit(*counts(600))
    X, y = counts(4000, seed=2)
    assert 0.6 < model.score(X, y) < 0.97
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.04)


@pytest.mark.parametrize("name", LEARNED_CLASSIFIERS)
def test_subjects_who_give_their_labels_away_earn_no_confidence(name):
    rng = np.random.default_rng(0)
    subjects = np.arange(180) // 6
    X = rng.poisson(rng.gamma(1, 100, (30, 12))[subjects])
    model = clone(ESTIMATORS[name]).fit(X, subjects % 2, groups=subjects)
    strangers = rng.poisson(rng.gamma(1, 100, (500, 12)))
    assert model.predict_proba(strangers).max(axis=1).mean() < 0.75


@pytest.mark.parametrize(
    "name", ["SensorRegressor", "SensorReconstructor", "ProjectionReconstructor"]
)
def test_a_field_near_300_kelvin_with_more_modes_than_readings_gets_true_intervals(name):
    rng = np.random.default_rng(0)
    modes = rng.normal(size=(8, 30)) * 0.6 ** np.arange(8)[:, None]
    fields = 300 + rng.normal(size=(2300, 8)) @ modes + rng.normal(0, 0.05, (2300, 30))
    model = clone(ESTIMATORS[name]).fit(fields[:300], fields[:300])
    estimate, deviation = model.predict(fields[300:], return_std=True)
    errors = np.abs(estimate - fields[300:])
    assert np.sqrt(np.mean(errors**2)) < 0.5 * fields.std()
    unread = np.setdiff1d(np.arange(30), getattr(model, "sensors_", []))
    assert np.mean((errors < 1.96 * deviation)[:, unread]) == pytest.approx(0.95, abs=0.025)

    wild = 300 + 4 * (fields[300:] - 300)
    estimate, deviation = model.predict(wild, return_std=True)
    assert np.mean((np.abs(estimate - wild) < 1.96 * deviation)[:, unread]) > 0.6


@pytest.mark.parametrize("noise", [0, 0.3])
def test_intervals_hold_when_a_network_has_nothing_to_add_to_gaussian_signals(noise):
    rng = np.random.default_rng(0)
    modes = rng.normal(size=(8, 20)) * 0.7 ** np.arange(8)[:, None]
    signals = rng.normal(size=(3000, 8)) @ modes
    # Rows enough for training to outlast the network's trial.
    model = fs.ProjectionReconstructor(3, noise=noise).fit(signals[:700])
    readings = rng.normal(model.transform(signals[700:]), noise)
    estimate, deviation = model.decode(readings, return_std=True)
    covered = np.abs(estimate - signals[700:]) < 1.96 * deviation
    assert covered.mean() == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("name", LEARNED_CLASSIFIERS)
def test_with_every_reading_dead_the_answer_is_the_classes_shares(name):
    X, y = counts(400)
    model = clone(ESTIMATORS[name]).fit(X, y == 0)
    shares = [[np.mean(y != 0), np.mean(y == 0)]]
    np.testing.assert_allclose(model.decode_proba([[np.nan] * 3]), shares, atol=1e-6)


@pytest.mark.parametrize("n_dead", [240, 300])
def test_many_dead_columns_do_not_vouch_for_the_class_that_lies_at_the_mean(n_dead):
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 0, 1], 600, p=[0.45, 0.1, 0.45])
    X = rng.normal(np.outer(y, rng.normal(0, 0.5, 300)))
    model = fs.SensorClassifier(None).fit(X[:300], y[:300])
    X[:, :n_dead] = np.nan
    probabilities = model.predict_proba(X[300:])
    assert probabilities[:, 1].mean() == pytest.approx(0.1, abs=0.1)


@pytest.mark.parametrize("n_dead", [3, 30, 140, 200, 300])
def test_intervals_allow_for_any_number_of_dead_columns_among_many(n_dead):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(800, 5))
    X = rng.normal(causes @ rng.normal(size=(5, 300)), 0.3)
    y = rng.normal(causes.sum(axis=1), 0.1)
    model = fs.SensorRegressor(None).fit(X[:300], y[:300])
    X[:, :n_dead] = np.nan
    estimate, deviation = model.predict(X[300:], return_std=True)
    assert np.mean(np.abs(estimate - y[300:]) < 1.96 * deviation) > 0.87
    assert deviation.mean() < 3 * np.std(estimate - y[300:])
    np.testing.assert_allclose(estimate, model.predict(X[300:]), atol=1e-9)
    assert n_dead == 300 or np.std(estimate - y[300:]) < 0.2


@pytest.mark.parametrize("n_dead", [3, 140, 285, 300])
def test_the_gaps_in_a_wide_field_are_filled_with_honest_intervals(n_dead):
    rng = np.random.default_rng(0)
    X = rng.normal(rng.normal(size=(800, 5)) @ rng.normal(size=(5, 300)), 0.3)
    model = fs.SensorReconstructor(None).fit(X[:300])
    readings = X[300:].copy()
    readings[:, :n_dead] = np.nan
    estimate, deviation = (part[:, :n_dead] for part in model.decode(readings, return_std=True))
    errors = estimate - X[300:, :n_dead]
    assert np.mean(np.abs(errors) < 1.96 * deviation) == pytest.approx(0.94, abs=0.05)
    assert n_dead == 300 or errors.std() < 0.45


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name.startswith("Sensor")])
@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"costs": [np.nan] * 12}, "costs has NaN"),
        ({"include": [1], "exclude": [1]}, "include.*exclude"),
    ],
)
def test_impossible_limits_are_refused_by_name(name, limits, message):
    model = clone(ESTIMATORS[name])
    getattr(model, "estimator", model).set_params(**limits)
    with pytest.raises(ValueError, match=message):
        model.fit(*examples(name))


@pytest.mark.parametrize(
    "name", ["SensorClassifier", "SensorReconstructor", "SensorCascade", "SpectrumUnmixer"]
)
def test_an_option_for_each_of_many_columns_survives_saving_and_assessing(name, tmp_path):
    """Over 100 numbers are stored in base64."""
    X, y = examples(name)
    X = np.tile(X, 9)
    values = np.linspace(0.001, 0.002, X.shape[1])
    options = ["background"] if "Spectrum" in name else ["noise", "costs"]
    model = clone(ESTIMATORS[name])
    getattr(model, "estimator", model).set_params(**dict.fromkeys(options, values))
    model.fit(X, y).save(tmp_path / "design.json")

    loaded = fs.load(tmp_path / "design.json")
    for option in options:
        np.testing.assert_array_equal(getattr(getattr(loaded, "estimator", loaded), option), values)
    np.testing.assert_array_equal(answers(clone(loaded).fit(X, y), X), answers(model, X))
    assert np.isfinite(fs.assess(loaded, X, y, n_splits=2).designed.value)


def huge_sparse_table():
    """As doubles it would fill 320 GB."""
    rows = np.arange(200_000)
    X = scipy.sparse.csr_array((np.ones(len(rows)), (rows, rows % 2)), shape=(len(rows),) * 2)
    return X, rows % 2


@pytest.mark.parametrize(
    "model",
    [
        fs.CountClassifier(2, method="random"),
        fs.CountTopics(2, 2, method="random", max_passes=2),
        fs.ProjectionClassifier(2, method="random"),
        fs.SensorRegressor(2),
        fs.Cascade(fs.SensorClassifier(2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_sparse_table_is_never_made_dense(model):
    X, y = huge_sparse_table()
    assert np.isfinite(answers(model.fit(X, y), X)).all()


@pytest.mark.parametrize("kind", [fs.SensorReconstructor, fs.ProjectionReconstructor])
def test_a_sparse_table_is_rebuilt_only_in_the_rows_that_are_asked_for(kind):
    X = huge_sparse_table()[0]
    model = kind(2).fit(X)
    np.testing.assert_allclose(model.decode(model.transform(X[:4])), X[:4].toarray(), atol=0.05)
