import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_wine

import fewsense as fs
from fewsense.results import figure_text


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X, np.array(["red", "rosé", "white"])[y]


@pytest.fixture(scope="module")
def raman():
    spectra = fs.datasets.synthetic_raman()
    return spectra.values, spectra.names


def linear(n_sensors, **options):
    return fs.SensorClassifier(n_sensors, decoder="linear", **options)


def test_a_classifiers_scores_are_scikit_learns(wine):
    X, y = wine
    model = linear(1).fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    scores, predicted = fs.evaluate(model, X, y), model.predict(X)
    assert scores.value == pytest.approx(metrics.accuracy_score(y, predicted))
    balanced = metrics.balanced_accuracy_score(y, predicted)
    assert scores.figures.balanced_accuracy.value == pytest.approx(balanced)
    loss = metrics.log_loss(y, model.predict_proba(X))
    assert scores.figures.log_loss.value == pytest.approx(loss)
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(y, predicted))
    np.testing.assert_array_equal(scores.confusion, fs.scores.confusion(y, predicted))
    wilson = scipy.stats.binomtest((y == predicted).sum(), len(y)).proportion_ci(method="wilson")
    assert (scores.low, scores.high) == pytest.approx(wilson, abs=0.004)
    assert json.loads(json.dumps(scores.plain(), allow_nan=False))["name"] == "accuracy"


def test_a_regressions_error_follows_from_r_squared():
    X, y = load_diabetes(return_X_y=True)
    model = fs.SensorRegressor(2).fit(X[:150], y[:150])
    expected = np.sqrt(1 - metrics.r2_score(y[150:], model.predict(X[150:])))
    assert fs.evaluate(model, X[150:], y[150:]).value == pytest.approx(expected)


def test_columns_match_by_name_and_labels_by_value(wine):
    X, _ = wine
    y = load_wine().target
    model = linear(2).fit(X, y)
    expected = fs.evaluate(model, X, y).value
    assert fs.evaluate(model, X[X.columns[::-1]], y.astype(float)).value == expected
    assert fs.evaluate(model, scipy.sparse.csr_array(X), pd.Series(y).astype(str)).value == expected
    assert fs.evaluate(model, X[y == 2], y[y == 2]).confusion[:2].sum() == 0
    with pytest.raises(ValueError, match="label 3 is not one of"):
        fs.evaluate(model, X, y + 1)
    with pytest.raises(ValueError, match="no column 'ash'"):
        fs.evaluate(model, X.drop(columns="ash"), y)
    with pytest.raises(ValueError, match="fit or load one first"):
        fs.evaluate(linear(2), X, y)


def test_an_assessment_is_saved_and_is_the_same_for_an_unfitted_model(wine, tmp_path):
    blank = linear(2, random_state=3)
    found = fs.assess(blank, *wine, existing=["ash", "magnesium"])
    assert not hasattr(blank, "classes_")
    assert found.existing.high < found.designed.low
    model = blank.fit(*wine)
    assert fs.evaluation.stored_assessment(model) is None
    fs.assess(model, *wine, existing=["ash", "magnesium"])
    model.save(tmp_path / "design.json")
    stored = fs.evaluation.stored_assessment(fs.load(tmp_path / "design.json"))
    assert stored.plain() == found.plain()
    assert "178 held-out rows in 5 splits" in str(stored)
    assert fs.evaluation.stored_assessment(model.fit(*wine)) is None


def test_a_damaged_assessment_is_refused(wine):
    model = linear(2).fit(*wine)
    model.design_.set_note("assessment", '{"basis": 3}')
    with pytest.raises(ValueError, match="basis"):
        fs.evaluation.stored_assessment(model)


def test_subjects_that_give_their_labels_away_do_not_flatter_the_score():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(20), 6)
    X = rng.normal(size=(20, 40))[subjects] + 0.01 * rng.normal(size=(120, 40))
    assert fs.assess(linear(10), X, subjects % 2, "none").designed.low > 0.85
    honest = fs.assess(linear(10), X, subjects % 2, groups=subjects)
    assert honest.designed.low < 0.5 < honest.designed.high
    assert "subjects" in honest.basis


def test_a_class_of_one_row_is_trained_on_but_never_scored():
    y = np.repeat([0, 1, 2], [100, 100, 1])
    X = np.random.default_rng(0).normal(size=(201, 5)) + y[:, None]
    scores = fs.assess(linear(2), X, y).designed
    assert scores.confusion.sum(1).tolist() == [100, 100, 0]


def test_a_random_design_keeps_to_the_budget_and_takes_whole_devices(wine):
    model = linear(None, column_groups=np.arange(13) // 4, costs=[1] * 12 + [9], budget=8)
    found = fs.assess(model, *wine, n_splits=2)
    assert (found.designed.count, found.random.count, found.everything.count) == (2, 2, 4)
    assert [point.x for point in fs.curve(model, *wine, n_splits=1).series.designed] == [1, 2]


def test_a_drifting_field_is_scored_on_its_future():
    walks = np.random.default_rng(0).normal(size=(200, 30)).cumsum(0)
    ordered = fs.assess(fs.SensorReconstructor(4), walks)
    shuffled = fs.assess(fs.SensorReconstructor(4, time_ordered=False), walks, groups="none")
    assert ordered.designed.low > shuffled.designed.high
    assert ordered.everything is None


def test_spectra_are_scored_with_photon_noise_and_say_so(raman):
    values, names = raman
    model = fs.SpectrumClassifier(3, photons=40, background=0.001).fit(values[:4], names[:4])
    found = fs.assess(model, values[:4], names[:4])
    assert found.simulated
    assert "simulated" in str(found)
    assert 0.02 < model.error_rate_ < 0.3
    assert found.designed.value == pytest.approx(1 - model.error_rate_, abs=0.01)
    again = fs.evaluate(model, values[:4], names[:4])
    assert again.simulated
    assert again.value == pytest.approx(found.designed.value, abs=0.01)


def test_the_photons_that_unmixing_needs_follow_the_square_root_law(raman):
    values, names = raman
    model = fs.SpectrumUnmixer(3, photons=1e4, nuisance=[names[0]]).fit(values[:3], names[:3])
    error = fs.assess(model, values[:3], names[:3]).designed.value
    curve = fs.curve(model, values[:3], names[:3], against="photons", target=error / 3, n_splits=1)
    assert curve.smallest == pytest.approx(9e4, rel=0.1)
    assert f"met with {curve.smallest:g} photons" in str(curve)


@pytest.mark.parametrize(
    "model",
    [
        fs.CountClassifier(2, max_columns=6, exclude=[7]),
        fs.ProjectionClassifier(2),
        fs.SpectrumClassifier(2, photons=100, closed_set=True),
    ],
    ids=["counts", "projections", "spectra"],
)
def test_a_table_that_the_user_has_is_scored_beside_ours(model):
    y = np.arange(100) % 2
    rates = np.array([[40, 40, 10, 10, 20, 20, 20, 20], [10, 10, 40, 40, 20, 20, 20, 20]])
    X = np.random.default_rng(0).poisson(rates[y])
    found = fs.assess(model, X, y, existing=np.eye(8)[4:7], n_splits=1)
    assert found.existing.count == 3
    assert found.existing.value < 0.75 < 0.95 < found.designed.value
    assert found.random.count == 2
    assert found.everything.value > 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"against": "weather"}, "must be one of"),
        ({"target": 95}, "target accuracy"),
        ({"n_splits": 0}, "n_splits"),
        ({"existing": ["colour"]}, "'colour'"),
        ({"existing": [99]}, "existing design"),
        ({"existing": []}, "existing design"),
        ({"values": [-1]}, "curve's value"),
        ({"values": [99]}, "no point"),
        ({"groups": np.zeros(178)}, "one subject"),
    ],
)
def test_bad_requests_are_refused_by_name(wine, options, cause):
    with pytest.raises(ValueError, match=cause):
        fs.curve(linear(1), *wine, **{"n_splits": 1} | options)


def test_topics_with_dark_counts_are_compared_with_reading_every_word():
    X = np.random.default_rng(0).poisson(3, (60, 12))
    found = fs.assess(fs.CountTopics(3, n_topics=2, dark=0.5), X, n_splits=1)
    assert found.everything.count == 12


def test_a_share_just_short_of_one_is_not_printed_as_certain():
    texts = [figure_text("accuracy", value) for value in (0.627, 0.99902, 0.9993, 0.999999, 1)]
    assert texts == ["62.7%", "99.9%", "99.93%", "99.99%", "100.0%"]


def test_the_papers_scores():
    rng = np.random.default_rng(0)
    amounts, other, topics = rng.random((9, 3)), rng.random((9, 3)), rng.random((3, 20))
    held = rng.poisson(1, (9, 20))
    chances = amounts @ topics / (amounts @ topics).sum(1, keepdims=True)
    found = fs.scores.predictive_log_likelihood(amounts, topics, scipy.sparse.csr_array(held))
    assert found == pytest.approx((held * np.log(chances)).sum() / held.sum())
    divergence = scipy.stats.entropy(amounts, other, axis=1).mean()
    assert fs.scores.topic_divergence(amounts, other) == pytest.approx(divergence)
    assert fs.scores.least_squared_error(0, scipy.stats.norm(0, 3).entropy()) == pytest.approx(9)


def test_information_bounds_the_error_of_the_best_decoder():
    rates = np.array([[1.0], [4.0], [9.0]])
    joint = scipy.stats.poisson.pmf(np.arange(60), rates) / 3
    source = fs.sources.Atoms(rates, np.ones(3) / 3, [0, 1, 2])
    information = fs.information(np.ones((1, 1)), source, target="class").value
    least, most = fs.scores.class_error_bounds(information, [1, 1, 1])
    assert 0.1 < least < 1 - joint.max(0).sum() < most < 0.5


def test_the_published_series_can_be_left_out():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 6)), np.arange(60) % 2
    model = fs.SensorClassifier(2, decoder="linear")
    whole, part = (fs.curve(model, X, y, values=[2], published=flag) for flag in (True, False))
    assert set(whole.series) - set(part.series) == {"published"}
    assert whole.series["designed"] == part.series["designed"]
