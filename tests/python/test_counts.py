import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewsense as fs
from protocol_checks import inapplicable_checks

METHODS = ["auto", "gradient", "random", "orthogonal", "nmf", "lda"]
ESTIMATORS = [fs.CountClassifier(3), fs.CountTopics(3, 4)]
pytestmark = pytest.mark.filterwarnings("ignore:.*(there are only|only one row|still improving)")


def documents(n_rows=400, n_words=120, n_classes=4, length=40, seed=0):
    """Rows from one signature a class. The signatures are the same for every seed."""
    signatures = np.random.default_rng(99).dirichlet(np.full(n_words, 1.0), n_classes)
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return rng.poisson(length * rng.gamma(4, 0.25, (n_rows, 1)) * signatures[y]), y


def mixtures(n_rows=600, seed=0):
    topics = np.random.default_rng(98).dirichlet(np.full(150, 0.1), 6)
    rng = np.random.default_rng(seed)
    amounts = rng.gamma(0.3, 100, (n_rows, 6))
    return rng.poisson(amounts @ topics), amounts, topics


def matched(model, topics):
    """The model's topic for each true one."""
    return linear_sum_assignment(np.abs(topics[:, None] - model.components_).sum(axis=2))[1]


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=inapplicable_checks)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_designed_masks_beat_random_ones(method, device):
    (X, y), (fresh, truth) = documents(), documents(2000, seed=1)
    designed = fs.CountClassifier(4, method=method, device=device).fit(X, y)
    chance = fs.CountClassifier(4, method="random").fit(X, y)
    assert designed.score(fresh, truth) > max(0.9, chance.score(fresh, truth) + 0.15)
    np.testing.assert_array_equal(designed.transform(fresh), fresh @ designed.masks_.T)


@pytest.mark.parametrize("parameters", [{}, {"method": "random"}, {"n_masks": None}])
@pytest.mark.parametrize("shuffled", [False, True])
def test_probabilities_are_calibrated_on_fresh_rows(parameters, shuffled):
    (X, y), (fresh, truth) = documents(600, length=8), documents(4000, length=8, seed=1)
    y, truth = np.minimum(y, 2), np.minimum(truth, 2)
    if shuffled:
        y, truth = (np.random.default_rng(0).permutation(labels) for labels in (y, truth))
    model = fs.CountClassifier(**{"n_masks": 4, **parameters}).fit(X, y)
    confidence = model.predict_proba(fresh).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(fresh, truth), abs=0.05)


def test_reading_every_column_is_naive_bayes():
    X, y = documents(length=10)
    signatures = np.array([X[y == c].sum(axis=0) + 0.1 for c in range(4)])
    bayes = softmax(X @ np.log(signatures / signatures.sum(axis=1, keepdims=True)).T, axis=1)
    model = fs.CountClassifier(None).fit(scipy.sparse.csr_array(X), y)
    counted = X.sum(axis=1) > 0
    np.testing.assert_array_equal(model.predict(X)[counted], bayes.argmax(axis=1)[counted])
    assert scipy.sparse.issparse(model.transform(scipy.sparse.csr_array(X)))


def test_pools_read_cells_of_any_size_with_extra_variation():
    rng = np.random.default_rng(0)
    X, y = documents(1200, length=300)
    noisy = rng.poisson(X * rng.gamma(2, 0.5, X.shape) * rng.lognormal(0, 0.7, (len(X), 1)))
    model = fs.CountClassifier(3).fit(noisy[:600], y[:600])
    assert model.score(noisy[600:], y[600:]) > 0.93
    assert model.score(20 * noisy[600:], y[600:]) > 0.93


def test_classes_that_differ_only_in_their_totals_are_told_apart():
    y = np.arange(800) % 2
    X = np.random.default_rng(0).poisson(np.where(y, 3.0, 2.0)[:, None], (800, 50))
    assert fs.CountClassifier(2).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


@pytest.mark.parametrize("variational", [False, True])
def test_topics_are_recovered(variational):
    X, amounts, topics = mixtures()
    model = fs.CountTopics(None, 6, variational_topics=variational).fit(X)
    order = matched(model, topics)
    assert model.converged_
    assert np.abs(model.components_[order] - topics).sum(axis=1).max() < 0.15
    assert np.abs(model.predict(X)[:, order] - amounts).mean() < 0.2 * amounts.mean()
    assert model.top_words(1)[order[0]] == [f"x{topics[0].argmax()}"]
    rates = model.predict(X) @ model.components_
    per_count = (X * np.log(rates / rates.sum(axis=1, keepdims=True))).sum() / X.sum()
    assert model.log_likelihoods_[-1] == pytest.approx(per_count, abs=0.01)


@pytest.mark.parametrize(("method", "dark"), [("auto", 0), ("gradient", 0), ("auto", 20)])
def test_amounts_are_decoded_from_masks(method, dark, device):
    (X, _, topics), (fresh, amounts, _) = mixtures(), mixtures(seed=1)

    def error(method):
        model = fs.CountTopics(6, 6, method=method, dark=dark, device=device).fit(X)
        readings = fresh @ model.masks_.T + np.random.default_rng(0).poisson(dark, (len(fresh), 6))
        return np.abs(model.decode(readings)[:, matched(model, topics)] - amounts).mean()

    assert error(method) < min(0.3 * amounts.mean(), 0.5 * error("random"))


@given(
    st.sampled_from(ESTIMATORS),
    st.sampled_from(METHODS),
    st.sets(st.integers(0, 11), max_size=4),
    st.sets(st.integers(0, 11), max_size=4),
    *(st.none() | st.integers(1, 6) for _ in range(3)),
)
def test_limits_hold_or_are_refused(base, method, include, exclude, per_column, per_mask, in_all):
    X, y = documents(40, 12)
    X[:, 3] = 0
    limits = {"max_masks_per_column": per_column, "max_columns_per_mask": per_mask}
    model = clone(base).set_params(
        method=method, include=include, exclude=exclude, max_columns=in_all, **limits
    )
    if include & exclude or len(include) > min(in_all or 12, 3 * (per_mask or 12)):
        with pytest.raises(ValueError, match="include"):
            model.fit(X, y)
        return
    masks = model.fit(X, y).masks_
    used = set(np.flatnonzero(masks.any(axis=0)))
    assert include <= used
    assert not used & (exclude | ({3} - include))
    assert len(used) <= (in_all or 12)
    assert masks.sum(axis=0).max() <= (per_column or 3)
    assert masks.sum(axis=1).max() <= (per_mask or 12)


def test_limited_pools_find_the_columns_that_matter(device):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 3
    rates = np.tile(rng.gamma(2, 2, 200), (3, 1))
    rates[:, [10, 20, 30]] = 1 + 9 * np.eye(3)
    frame = pd.DataFrame(rng.poisson(rates[y])).add_prefix("gene")
    model = fs.CountClassifier(3, max_columns=3, max_masks_per_column=1, device=device)
    assert sorted(model.fit(frame, y).pools()["column"]) == ["gene10", "gene20", "gene30"]


@pytest.mark.parametrize("base", ESTIMATORS)
def test_the_design_depends_only_on_the_counts_and_the_seed(base):
    X, y = documents(1500, 400, length=60)
    expected = clone(base).set_params(n_threads=1).fit(X, y)
    variants = [(X.astype(np.uint8), 2), (np.asfortranarray(X, np.float32), 8)]
    for table, n_threads in [*variants, (scipy.sparse.csc_array(X), None)]:
        model = clone(base).set_params(n_threads=n_threads).fit(table, y)
        np.testing.assert_array_equal(model.masks_, expected.masks_)
        np.testing.assert_array_equal(model.predict(table), expected.predict(X))
    assert (clone(base).set_params(random_state=1).fit(X, y).masks_ != expected.masks_).any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("base", ESTIMATORS)
def test_saved_designs_give_the_same_finite_answers(base, method, tmp_path):
    X, y = documents(60, 30)
    X[0], X[:, 5] = 0, 0
    model = clone(base).set_params(method=method).fit(X, np.array(list("abcd"))[y])
    model.save(tmp_path / "design.json")
    answer = "predict_proba" if hasattr(model, "classes_") else "predict"
    assert np.isfinite(getattr(model, answer)(X)).all()
    for copy in (fs.load(tmp_path / "design.json"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params()) == (type(model), model.get_params())
        np.testing.assert_array_equal(getattr(copy, answer)(X), getattr(model, answer)(X))
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_a_dead_mask_leaves_a_less_certain_answer(method):
    (X, y), (fresh, truth) = documents(length=20), documents(1000, length=20, seed=1)
    model = fs.CountClassifier(4, method=method).fit(X, y)
    readings = model.transform(fresh)
    certainty = model.decode_proba(readings).max(axis=1).mean()
    readings[:, 1] = np.nan
    assert (model.decode(readings) == truth).mean() > 0.6
    assert model.decode_proba(readings).max(axis=1).mean() < certainty


@pytest.mark.parametrize("n_words", [150, 1500])
def test_a_dead_reading_is_one_that_was_never_designed(n_words):
    X = np.tile(mixtures(100)[0], n_words // 150)
    X[:, 0] = 0
    model = fs.CountTopics(None, 6).fit(X)
    readings = X.astype(float)
    readings[:, 0] = np.nan
    np.testing.assert_allclose(model.decode(readings), model.decode(X), rtol=0.01, atol=0.01)


def test_given_masks_are_kept_and_named_readings_are_matched():
    X, y = documents()
    masks = fs.CountClassifier(4, method="gradient").fit(X, y).masks_
    model = fs.CountClassifier(masks=masks.astype(float)).fit(X, y).set_output(transform="pandas")
    np.testing.assert_array_equal(model.masks_, masks)
    assert (model.decode(model.transform(X).iloc[:, ::-1]) == y).mean() > 0.9


def test_a_class_of_one_row_is_named():
    X, y = documents(201, n_classes=2)
    y[-1] = 7
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fs.CountClassifier(3).fit(X, y)
    assert "class '7' has only one row" in str(caught[0].message)
    assert model.predict_proba(X).shape == (201, 3)


@pytest.mark.parametrize("base", ESTIMATORS)
@pytest.mark.parametrize(
    ("cell", "parameters", "cause"),
    [
        (-1, {}, "-1 in row 2 .*column 1"),
        (np.nan, {}, "NaN in row 2"),
        (np.inf, {}, "inf in row 2"),
        (0.69, {}, "not normalised or log values"),
        (1, {"n_masks": -2}, "n_masks is -2"),
        (1, {"n_masks": 2.5}, "n_masks is 2.5"),
        (1, {"method": "best"}, "method is .best., but must be one of 'auto'"),
        (1, {"exclude": ["nope"]}, "exclude names 'nope'"),
        (1, {"include": [99]}, "include names column 99"),
        (1, {"exclude": np.array([True, False])}, "exclude has 2 flags for 10 columns"),
        (1, {"max_columns": 0}, "max_columns is 0"),
        (1, {"masks": [[1, 0]]}, "masks has 2 columns"),
        (1, {"masks": np.ones((2, 10)), "exclude": [4]}, "break exclude"),
        (1, {"device": "tpu"}, "device is 'tpu'"),
    ],
)
def test_bad_input_is_named(base, cell, parameters, cause):
    X, y = documents(20, 10)
    X = X.astype(float)
    X[2, 1] = cell
    with pytest.raises(ValueError, match=cause):
        clone(base).set_params(**parameters).fit(X, y)


@pytest.mark.parametrize(
    ("labels", "cause"), [([1] * 20, "only one class, '1'"), ([0, 1], "2 labels for 20 rows")]
)
def test_bad_labels_are_named(labels, cause):
    with pytest.raises(ValueError, match=cause):
        fs.CountClassifier(2).fit(documents(20, 10)[0], labels)


@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_rows_shallower_or_deeper_than_the_training_rows_get_honest_probabilities(method):
    model = fs.CountClassifier(4, method=method).fit(*documents(length=200))
    for length in (2, 10, 2000):
        fresh, truth = documents(2000, length=length, seed=1)
        confidence = model.predict_proba(fresh).max(axis=1).mean()
        assert confidence == pytest.approx(model.score(fresh, truth), abs=0.15)
    assert model.decode_proba([[0, 0, 0, 0]]).max() < 0.4
