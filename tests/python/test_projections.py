import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewsense as fs
from protocol_checks import inapplicable_checks

METHODS = ["auto", "gradient", "random", "principal", "discriminant"]


@parametrize_with_checks(
    [fs.ProjectionClassifier(2), fs.ProjectionReconstructor(2)],
    expected_failed_checks=inapplicable_checks,
)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


def rings(n, seed=0):
    """The classes share a mean and differ only in the spread of columns 4 and 5, which are weak."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    X = rng.normal(size=(n, 8)) * [3, 3, 3, 3, 1, 1, 1, 1]
    X[:, 4:6] *= np.where(y, 1.5, 0.15)[:, None]
    return X, y


def blobs(n, seed=0):
    y = np.arange(n) % 3
    noise = np.random.default_rng(seed).normal(size=(n, 10)) * np.linspace(2, 0.7, 10)
    return noise + 2.5 * np.eye(10)[7 + y], y


def gaussian(n, seed=0):
    turn = np.linalg.qr(np.random.default_rng(9).normal(size=(12, 12)))[0]
    return (np.random.default_rng(seed).normal(size=(n, 12)) * 0.7 ** np.arange(12)) @ turn


def angle(a, b):
    return scipy.linalg.subspace_angles(a.T, b.T).max()


@pytest.mark.parametrize("method", METHODS)
def test_projections_are_orthonormal_and_transform_applies_them(method):
    X, y = blobs(150)
    model = fs.ProjectionClassifier(4, method=method).fit(X, y)
    np.testing.assert_allclose(model.projections_ @ model.projections_.T, np.eye(4), atol=1e-9)
    np.testing.assert_allclose(model.transform(X), X @ model.projections_.T, atol=1e-9)
    np.testing.assert_array_equal(model.decode(model.transform(X)), model.predict(X))


def test_published_baselines_match_scikit_learn():
    X, y = blobs(600)
    principal = fs.ProjectionClassifier(2, method="principal").fit(X, y)
    overlaps = principal.projections_ @ PCA(2).fit(X).components_.T
    np.testing.assert_allclose(abs(overlaps), np.eye(2), atol=1e-6)
    fisher = fs.ProjectionClassifier(2, method="discriminant").fit(X, y)
    directions = LinearDiscriminantAnalysis().fit(X, y).scalings_.T
    assert angle(fisher.projections_, directions) < 0.1
    assert angle(fisher.projections_[:1], directions[:1]) < 0.3


@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_finds_classes_that_differ_only_in_spread(method):
    X, y = rings(800)
    model = fs.ProjectionClassifier(2, method=method).fit(X, y)
    assert model.score(*rings(2000, 1)) > 0.93
    assert angle(model.projections_, np.eye(8)[4:6]) < 0.3


@pytest.mark.parametrize("method", ["auto", "gradient", "principal"])
def test_one_gaussian_gets_the_closed_form_error(method):
    noise, test = 0.3, gaussian(4000, 1)
    model = fs.ProjectionReconstructor(3, method=method, noise=noise).fit(gaussian(500))
    readings = np.random.default_rng(2).normal(model.transform(test), noise)
    estimate, deviations = model.decode(readings, return_std=True)
    variances = 0.49 ** np.arange(12)
    least = variances[3:].sum() + (variances[:3] * noise**2 / (variances[:3] + noise**2)).sum()
    assert ((estimate - test) ** 2).sum(1).mean() == pytest.approx(least, rel=0.06)
    assert np.mean(abs(estimate - test) < 1.96 * deviations) == pytest.approx(0.95, abs=0.02)


def test_a_curved_signal_beats_any_linear_decoder():
    t = np.random.default_rng(0).uniform(-1, 1, 1000)
    X = 300 + np.c_[t, t**2, np.sin(3 * t) / 2, np.cos(4 * t) / 2]
    model = fs.ProjectionReconstructor(1).fit(X[:700])
    assert np.sqrt(np.mean((model.predict(X[700:]) - X[700:]) ** 2)) < 0.05


def test_noise_turns_the_design_from_a_faint_column():
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 2)) * [1, 0.01] + y[:, None] * [2, 0.1]
    assert abs(fs.ProjectionClassifier(1).fit(X, y).projections_[0, 1]) > 0.9
    assert abs(fs.ProjectionClassifier(1, noise=1).fit(X, y).projections_[0, 0]) > 0.9


def test_probabilities_are_calibrated_and_shuffled_labels_give_the_priors():
    model = fs.ProjectionClassifier(2).fit(*blobs(400))
    X, y = blobs(5000, 1)
    assert model.predict_proba(X).max(1).mean() == pytest.approx(model.score(X, y), abs=0.03)
    rng = np.random.default_rng(0)
    model = fs.ProjectionClassifier(3).fit(rng.normal(size=(300, 100)), np.arange(300) % 10 == 0)
    chances = model.predict_proba(rng.normal(size=(500, 100)))[:, 1]
    assert abs(chances - 0.1).mean() < 0.05


def test_given_projections_are_kept_as_they_are():
    X, y = blobs(300)
    given = 5 * np.eye(10)[[7, 8, 9, 9]]
    model = fs.ProjectionClassifier(projections=given).fit(X, y)
    np.testing.assert_array_equal(model.projections_, given)
    assert model.score(*blobs(1000, 1)) > 0.9
    assert model.gains_[3] < 1e-3 < model.gains_[1]
    signal = fs.ProjectionReconstructor(4, projections=given).fit(X)
    np.testing.assert_allclose(signal.predict(X)[:, 7:], X[:, 7:], atol=0.3)


def test_no_count_reads_every_column():
    X, y = blobs(300)
    assert fs.ProjectionClassifier().fit(X, y).score(*blobs(1000, 1)) > 0.9
    X = gaussian(300)
    unseen = fs.ProjectionReconstructor().fit(X).predict(X[:1] * np.nan)
    np.testing.assert_allclose(unseen[0], X.mean(0), atol=1e-6)
    np.testing.assert_allclose(fs.ProjectionReconstructor().fit(X[:5]).predict(X), X, atol=1e-12)
    noisy = np.random.default_rng(1).normal(X, 0.5)
    variances = 0.49 ** np.arange(12)
    wiener = np.mean(variances * 0.25 / (variances + 0.25))
    estimate = fs.ProjectionReconstructor(noise=0.5).fit(X).decode(noisy)
    assert np.var(estimate - X) == pytest.approx(wiener, rel=0.1)


def test_a_dead_reading_gives_an_answer_with_less_certainty():
    X, y = blobs(400)
    classifier = fs.ProjectionClassifier(2).fit(X, y)
    readings = classifier.transform(X)
    whole = classifier.decode_proba(readings).max(1).mean()
    readings[:, 0] = np.nan
    assert np.mean(classifier.decode(readings) == y) > 0.5
    assert classifier.decode_proba(readings).max(1).mean() < whole - 0.05

    X = gaussian(400)
    model = fs.ProjectionReconstructor(3).fit(X)
    readings = model.transform(X)
    whole = model.decode(readings)
    readings[1:, 0] = np.nan
    estimate, deviations = model.decode(readings, return_std=True)
    np.testing.assert_allclose(estimate[0], whole[0], atol=1e-9)
    assert deviations[1].mean() > 1.3 * deviations[0].mean()
    assert np.mean(abs(estimate - X) < 1.96 * deviations) > 0.9


@pytest.mark.parametrize("estimator", [fs.ProjectionClassifier, fs.ProjectionReconstructor])
def test_units_types_and_threads_change_nothing(estimator):
    X, y = blobs(120)
    X = np.rint(10 * X + 100)
    expected = estimator(2, n_threads=1).fit(X, y).projections_
    for threads in (2, 8):
        np.testing.assert_array_equal(
            estimator(2, n_threads=threads).fit(X, y).projections_, expected
        )
    for same in (
        1000 * X,
        X.astype(np.uint8),
        np.asfortranarray(X, "f"),
        scipy.sparse.csr_array(X),
    ):
        np.testing.assert_allclose(estimator(2).fit(same, y).projections_, expected, atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "gradient", "random"])
@pytest.mark.parametrize("estimator", [fs.ProjectionClassifier, fs.ProjectionReconstructor])
def test_more_projections_than_the_data_has_directions(estimator, method):
    y = np.arange(6) % 2
    for X in (np.ones((6, 9)), np.outer(y, np.arange(9.0))):
        model = estimator(7, method=method).fit(X, y)
        np.testing.assert_allclose(model.projections_ @ model.projections_.T, np.eye(7), atol=1e-9)
        assert np.isfinite(getattr(model, "predict_proba", model.predict)(X)).all()


@pytest.mark.parametrize("count", [2, None])
@pytest.mark.parametrize("estimator", [fs.ProjectionClassifier, fs.ProjectionReconstructor])
def test_saving_and_pickling_keep_the_answers(estimator, count, tmp_path):
    X, y = blobs(90)
    table = pd.DataFrame(X, columns=list("abcdefghij"))
    model = estimator(count, noise=0.1).fit(table, y)
    model.save(tmp_path / "design.json")
    readings = pd.DataFrame(model.transform(table), columns=model.get_feature_names_out())
    for again in (fs.load(tmp_path / "design.json"), pickle.loads(pickle.dumps(model))):
        assert again.get_params() == model.get_params()
        np.testing.assert_array_equal(again.decode(readings.iloc[:, ::-1]), model.predict(table))


def test_a_class_of_one_row_is_named():
    X, y = blobs(60)
    with pytest.warns(UserWarning, match="class '7' has only one row"):
        assert 7 in fs.ProjectionClassifier(2).fit(X, np.r_[y[:-1], 7]).classes_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_projections": 11}, "n_projections is 11, but the data has only 10"),
        ({"n_projections": -1}, "n_projections is -1"),
        ({"noise": -1}, "noise is -1"),
        ({"noise": np.nan}, "noise holds NaN"),
        ({"n_projections": 2, "method": "discriminant"}, "needs labels"),
        ({"method": "best"}, "method"),
        ({"projections": np.eye(3)}, "projections has 3 columns"),
        ({"projections": np.eye(10), "n_projections": 2}, "projections has 10 rows"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        fs.ProjectionReconstructor(**options).fit(blobs(30)[0])
