"""What the default sensor classifier finds, and how honest its probabilities are."""

import numpy as np
import pytest
import scipy.sparse

import fewsense as fs
from sensor_examples import classes


@pytest.mark.parametrize("n_columns", [30, 40_000])
def test_the_telling_columns_are_found_in_order(n_columns):
    model = fs.SensorClassifier(3).fit(*classes(210, n_columns))
    assert model.sensors_[0] == 3
    assert set(model.sensors_) == {3, 11, 20}
    assert model.gains_[0] > model.gains_[1] > model.gains_[2] > 0


@pytest.mark.parametrize("n_columns", [30, 40_000])
def test_a_column_that_only_cancels_anothers_noise_is_found(n_columns):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, n_columns))
    X[:, 7] = 1.5 * y + X[:, 25] + 0.1 * X[:, 7]
    assert fs.SensorClassifier(2).fit(X, y).sensors_.tolist() == [7, 25]


RULES = {
    "exclusive or": (lambda a, b: a * b > 0, {7, 25}),
    "ring": (lambda a, b: a**2 + b**2 > 1.4, {7, 25}),
    "stripes": (lambda a, _: np.cos(3 * a) > 0, {7}),
}


@pytest.mark.parametrize("rule", RULES)
def test_classes_with_equal_means_are_told_apart(rule):
    label, expected = RULES[rule]
    X = np.random.default_rng(0).normal(size=(900, 200))
    y = label(X[:, 7], X[:, 25])
    model = fs.SensorClassifier(2).fit(X[:600], y[:600])
    assert set(model.sensors_[: len(expected)]) == expected
    assert model.score(X[600:], y[600:]) > 0.88
    assert model.gains_.sum() > 0.3
    linear = fs.SensorClassifier(2, include=[7, 25], decoder="linear").fit(X[:600], y[:600])
    assert linear.score(X[600:], y[600:]) < 0.7


def test_a_difference_in_spread_is_found_among_very_many_columns():
    y = np.arange(280) % 2
    X = np.random.default_rng(0).normal(size=(280, 30_000))
    X[:, 12_345] *= 1 + 3 * y
    assert fs.SensorClassifier(2).fit(X, y).sensors_[0] == 12_345


def test_probabilities_are_calibrated_on_new_rows():
    X, y = classes(4600, n_classes=4)
    chances = fs.SensorClassifier(3).fit(X[:600], y[:600]).predict_proba(X[600:])
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == y[600:]
    for rows in np.array_split(np.argsort(confidence), 4):
        assert confidence[rows].mean() == pytest.approx(right[rows].mean(), abs=0.05)


@pytest.mark.parametrize(("method", "n_sensors"), [("auto", 10), ("sspoc", 10), ("auto", None)])
def test_labels_that_mean_nothing_get_no_confidence(method, n_sensors):
    X = np.random.default_rng(0).normal(size=(400, 2000))
    model = fs.SensorClassifier(n_sensors, method=method).fit(X[:120], np.arange(120) % 2)
    assert model.predict_proba(X[120:]).max(axis=1).mean() < 0.62


def test_without_evidence_the_answer_is_the_classes_shares():
    X = np.random.default_rng(0).normal(size=(600, 50))
    model = fs.SensorClassifier(3).fit(X[:300], np.arange(300) % 10 == 0)
    assert model.predict_proba(X[300:])[:, 1].mean() == pytest.approx(0.1, abs=0.03)


def test_a_rare_class_gets_its_sensor():
    y = np.resize([0, 1] * 16 + [2], 3000)
    X = np.random.default_rng(0).normal(size=(3000, 30))
    X[:, :4] += 3 * (y == 1)[:, None]
    X[:, 9] += 2.5 * (y == 2)
    recalls = []
    for balanced in (False, True):
        model = fs.SensorClassifier(2, balanced=balanced).fit(X[:1000], y[:1000])
        assert 9 in model.sensors_
        recalls.append(np.mean(model.predict(X[1000:][y[1000:] == 2]) == 2))
    assert 0.2 < recalls[0] < 0.8 < recalls[1]


@pytest.mark.parametrize("method", ["auto", "sspoc", "random"])
def test_a_class_of_one_row_is_named_and_kept(method):
    X, y = classes(201)
    y[-1] = 2
    with pytest.warns(UserWarning, match="class '2' has only one row"):
        model = fs.SensorClassifier(3, method=method).fit(X, y)
    assert (model.predict_proba(X)[:, 2] > 0).any()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("by", ["groups", "time"])
def test_subjects_and_neighbours_stay_out_of_their_own_validation(by):
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 6)
    X = rng.normal(size=(40, 300))[subject] + 0.05 * rng.normal(size=(240, 300))
    strangers = rng.normal(size=(300, 300))

    def confidence(groups=None, **options):
        model = fs.SensorClassifier(8, **options).fit(X, subject % 2, groups=groups)
        return model.predict_proba(strangers).max(axis=1).mean()

    apart = confidence(subject) if by == "groups" else confidence(time_ordered=True)
    assert max(apart, confidence()) < 0.7 < 0.8 < confidence("none")


def test_a_single_group_is_warned_of():
    X, y = classes()
    with pytest.warns(UserWarning, match="too few groups"):
        fs.SensorClassifier(2).fit(X, y, groups=np.zeros(200))


def test_a_dead_sensor_gives_an_answer_with_less_certainty():
    X, y = classes(1200)
    model = fs.SensorClassifier(3).fit(X[:400], y[:400])
    readings = model.transform(X[400:])
    whole = model.decode_proba(readings).max(axis=1).mean()
    readings[:, 0] = np.nan
    accuracy = np.mean(model.decode(readings) == y[400:])
    confidence = model.decode_proba(readings).max(axis=1).mean()
    assert 0.75 < accuracy < whole
    assert confidence == pytest.approx(accuracy, abs=0.05)
    assert confidence < whole - 0.04


def test_missing_cells_in_training():
    X, y = classes(900)
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.15, np.nan, X)
    model = fs.SensorClassifier(3).fit(gappy[:400], y[:400])
    assert set(model.sensors_) == {3, 11, 20}
    assert model.score(X[400:], y[400:]) > 0.88


def test_known_noise_moves_the_choice_and_lowers_the_confidence():
    X, y = classes(400)
    X[:, 3] /= 100
    clean, noisy = (fs.SensorClassifier(2, noise=noise).fit(X, y) for noise in (None, 1.0))
    assert 3 in clean.sensors_
    assert set(noisy.sensors_) == {11, 20}
    new, labels = classes(3000, seed=1)
    readings = noisy.transform(new) + np.random.default_rng(2).normal(size=(3000, 2))
    accuracy = np.mean(noisy.decode(readings) == labels)
    assert noisy.decode_proba(readings).max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_a_table_so_large_that_its_candidates_are_kept_in_memory():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (2200, 50_000), np.uint8)
    y = (X[:, 7] > X[:, 40_001]).astype(int)
    model = fs.SensorClassifier(2).fit(X[:2000], y[:2000])
    assert sorted(model.sensors_) == [7, 40_001]
    assert model.score(X[2000:], y[2000:]) > 0.97


def test_a_sparse_table_far_too_large_to_be_dense():
    rng = np.random.default_rng(0)
    y = np.arange(38_000) % 2
    noise = scipy.sparse.random_array((38_000, 320_000), density=2e-5, rng=rng)
    X = scipy.sparse.hstack([noise, scipy.sparse.csr_array(y[:, None])]).tocsr()
    assert fs.SensorClassifier(2, decoder="linear").fit(X, y).sensors_[0] == 320_000
