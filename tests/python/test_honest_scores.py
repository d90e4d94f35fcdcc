"""Scores that dependent rows, rare classes, gaps or luck would otherwise flatter."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.signal import lfilter
from sklearn.metrics import recall_score, roc_auc_score

import fewsense as fs


def linear(n_sensors=5, **options):
    return fs.SensorClassifier(n_sensors, decoder="linear", **options)


def patients(rng, shuffled=False):
    patient = np.repeat(np.arange(20), 8)
    patient = rng.permutation(patient) if shuffled else patient
    return rng.normal(size=(20, 30))[patient] + 0.3 * rng.normal(size=(160, 30)), patient


def copies(rng):
    row = rng.permutation(np.repeat(np.arange(40), 4))
    return rng.normal(size=(40, 80))[row], row % 2


def drift(rng):
    X = lfilter([0.2], [1, -0.98], rng.normal(size=(500, 30)), axis=0)[260:]
    return X, np.arange(240) // 30 % 2


def sorted_patients(rng):
    X, patient = patients(rng)
    return X, patient // 10


def classes(rng, n_rows=200, shares=(0.5, 0.5), gap=1.5):
    y = rng.choice(len(shares), n_rows, p=shares)
    return rng.normal(size=(n_rows, 8)) + gap * np.eye(len(shares), 8)[y], y


@pytest.mark.parametrize(
    ("make", "basis"), [(copies, "copies"), (drift, "blocks"), (sorted_patients, "blocks")]
)
def test_dependent_rows_without_signal_score_no_better_than_a_guess(make, basis):
    X, y = make(np.random.default_rng(0))
    found = fs.assess(linear(8), X, y)
    assert basis in found.basis
    assert found.designed.low < 0.5
    overruled = fs.assess(linear(8), X, y, "none")
    assert basis not in overruled.basis
    assert overruled.designed.low > 0.6


@pytest.mark.parametrize("place", ["index", "column"])
def test_a_repeated_identifier_is_the_groups(place):
    X, patient = patients(np.random.default_rng(0), shuffled=True)
    table = pd.DataFrame(X).add_prefix("m").assign(patient_id=patient)
    table = table.set_index("patient_id") if place == "index" else table
    found = fs.assess(linear(), table, patient % 2)
    assert "'patient_id'" in found.remarks[0]
    assert (
        found.designed.plain() == fs.assess(linear(), table, patient % 2, patient).designed.plain()
    )
    assert fs.assess(linear(), table, patient % 2, "none").designed.low > found.designed.value


def test_copies_are_found_in_sparse_rows():
    X, y = copies(np.random.default_rng(0))
    assert "copies" in fs.assess(linear(), scipy.sparse.csr_array(X * (X > 1)), y, n_splits=1).basis


def test_independent_rows_are_left_alone():
    rng = np.random.default_rng(0)
    X, y = classes(rng)
    by_class, by_column = np.argsort(y), np.argsort(X[:, 5])
    answers = rng.integers(2, size=(200, 5))
    words = pd.DataFrame(X).add_prefix("w").assign(patient=rng.poisson(0.2, 200))
    for table, labels in [
        (X[by_class], y[by_class]),
        (X[by_column], y[by_column]),
        (answers, y),
        (words, y),
    ]:
        assert (
            fs.assess(linear(2), table, labels, n_splits=2).basis == "80 held-out rows in 2 splits"
        )
    target = np.sort(rng.normal(size=200))
    curved = X * 0.1 + np.sin(3 * target)[:, None]
    assert "held-out rows" in fs.assess(fs.SensorRegressor(2), curved, target, n_splits=1).basis


def test_drift_is_found_under_targets_too():
    X, _ = drift(np.random.default_rng(0))
    assert "blocks" in fs.assess(fs.SensorRegressor(2), X[:, 1:], X[:, 0], n_splits=1).basis


def test_unbalanced_classes_lead_with_a_figure_that_a_guess_cannot_reach():
    X, y = classes(np.random.default_rng(0), 1000, (0.97, 0.03), gap=0.7)
    names = np.array(["no", "value"])[y]
    model = linear(2).fit(X, names)
    found = fs.assess(model, X, names)
    assert found.designed.name == "balanced_accuracy"
    assert found.designed.value < 0.7 < 0.95 < found.designed.figures.accuracy.value
    assert found.designed.unmeasured.accuracy == pytest.approx(0.97, abs=0.015)
    assert "recall of value" in str(found)
    assert fs.curve(model, X, names, values=[2], target=0.9, published=False).smallest is None
    plain = fs.curve(model, X, names, values=[2], target=0.9, published=False, metric="accuracy")
    assert "without measuring anything" in plain.remarks[-1]


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.5, 0.3, 0.2)])
def test_the_roc_area_and_the_recalls_are_scikit_learns(shares):
    X, y = classes(np.random.default_rng(0), 400, shares)
    X = X.round()  # for ties
    model = linear(2).fit(X, y)
    scores, chances = fs.evaluate(model, X, y, metric="roc_auc"), model.predict_proba(X)
    expected = roc_auc_score(y, chances if len(shares) > 2 else chances[:, 1], multi_class="ovr")
    assert scores.value == pytest.approx(expected)
    recalls = [scores.recall[str(label)].value for label in range(len(shares))]
    assert recalls == pytest.approx(recall_score(y, model.predict(X), average=None))
    with pytest.raises(ValueError, match=r"metric is 'rmse', but .* 'roc_auc'"):
        fs.evaluate(model, X, y, metric="rmse")


def test_the_roc_areas_interval_has_the_spread_of_fresh_samples():
    rng = np.random.default_rng(0)
    model = linear(2).fit(*classes(rng, 400, (0.8, 0.2), 1))
    found = [
        fs.evaluate(model, *classes(rng, 300, (0.8, 0.2), 1), metric="roc_auc") for _ in range(150)
    ]
    reach = np.mean([scores.high - scores.low for scores in found]) / 2
    assert reach == pytest.approx(1.96 * np.std([scores.value for scores in found]), rel=0.2)


def test_a_paired_difference_is_sharper_than_the_two_intervals():
    X, y = classes(np.random.default_rng(0), 600)
    found = fs.assess(linear(2), X, y, existing=[0, 1, 2])
    ours, theirs, difference = found.designed, found.existing, found.existing.difference
    assert difference.value == pytest.approx(ours.value - theirs.value)
    assert difference.low < 0 < difference.high
    assert difference.high - difference.low < 0.6 * (ours.high - ours.low)
    assert fs.assess(linear(2), X, y, existing=[6, 7]).existing.difference.low > 0.2
    assert "less your existing design" in str(found)


def test_designs_with_the_same_columns_score_the_same():
    rng = np.random.default_rng(0)
    X, y = classes(rng, 120)
    found = fs.assess(fs.SensorClassifier(3), X[:, :3], y, existing=[2, 0, 1], n_splits=2)
    values = {found[key].value for key in ("designed", "existing", "random", "everything")}
    assert len(values) == 1
    # A design's own sensors have seen every row, and would otherwise beat it.
    X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    model = linear().fit(X, y)
    found = fs.assess(model, X, y, existing=model.sensors_[::-1], keep=False)
    assert found.existing.value == found.designed.value


def test_empty_rows_are_not_counted():
    rng = np.random.default_rng(0)
    field = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 12)) + 0.3 * rng.normal(size=(100, 12))
    field[92:] = np.nan
    scores = fs.assess(fs.SensorReconstructor(2), field, n_splits=1).designed
    assert scores.n_rows == 2
    assert (scores.low, scores.high) == (0, np.inf)
    field[90:] = np.nan
    with pytest.raises(ValueError, match="all empty"):
        fs.assess(fs.SensorReconstructor(2), field, n_splits=1)
    with pytest.raises(ValueError, match="all empty"):
        fs.evaluate(fs.SensorReconstructor(2).fit(field[:90]), field[90:])
