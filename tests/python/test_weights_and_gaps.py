"""Rows and classes that count unequally, and rows that have no answer."""

import numpy as np
import pandas as pd
import pytest

import fewsense as fs

RNG = np.random.default_rng(0)
LABELS = (RNG.random(240) < 0.25).astype(int)
COUNTS = RNG.poisson(6 + 3 * np.outer(LABELS, [1, 0, 1, 0, 0, 0]))
CLASSIFIERS = {
    "sensors": lambda **options: fs.SensorClassifier(2, decoder="linear", **options),
    "counts": lambda **options: fs.CountClassifier(3, method="orthogonal", **options),
    "projections": lambda **options: fs.ProjectionClassifier(2, method="principal", **options),
}
each_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)


def odds(model):
    probabilities = model.predict_proba(COUNTS[:20])
    return probabilities[:, 1] / probabilities[:, 0]


@each_classifier
def test_a_class_weight_multiplies_the_odds(make, tmp_path):
    plain, weighted = (make(class_weight=w).fit(COUNTS, LABELS) for w in (None, {1: 5}))
    np.testing.assert_allclose(odds(weighted), 5 * odds(plain), rtol=1e-3)
    weighted.save(tmp_path / "d.json")
    np.testing.assert_allclose(
        odds(fs.load(tmp_path / "d.json").fit(COUNTS, LABELS)), odds(weighted)
    )
    for model in (plain, weighted):
        model.recalibrate(model.transform(COUNTS), LABELS)
    np.testing.assert_allclose(odds(weighted), 5 * odds(plain), rtol=1e-3)
    balanced = make(class_weight="balanced").fit(COUNTS, LABELS)
    np.testing.assert_allclose(balanced.decode_proba(np.nan * balanced.transform(COUNTS[:1])), 0.5)
    with pytest.raises(ValueError, match="not one of"):
        make(class_weight={7: 2}).fit(COUNTS, LABELS)


@each_classifier
def test_a_row_of_no_weight_is_not_there(make):
    kept = np.arange(240) % 3 > 0
    weighted = make().fit(COUNTS, np.where(kept, LABELS, 1 - LABELS), sample_weight=0.3 * kept)
    np.testing.assert_allclose(odds(weighted), odds(make().fit(COUNTS[kept], LABELS[kept])))


def test_sample_weights_decide_the_sensor_and_the_score():
    rng = np.random.default_rng(0)
    X, first = rng.normal(size=(400, 4)), rng.random(400) < 0.5
    target = np.where(first, X[:, 0], X[:, 3])
    for heavy, sensor in ((first, 0), (~first, 3)):
        weights = np.where(heavy, 1.7, 0.2)
        model = fs.SensorRegressor(1).fit(X, target, sample_weight=weights)
        assert model.get_support(indices=True).tolist() == [sensor]
        assert model.get_support().tolist() == [column == sensor for column in range(4)]
    rmse = np.sqrt(np.average((model.predict(X) - target) ** 2, weights=weights))
    scores = fs.evaluate(model, X, target, metric="rmse", sample_weight=weights)
    assert (scores.value, scores.n_rows) == (pytest.approx(rmse, rel=0.02), 400)
    found = fs.assess(model, X, target, metric="rmse", sample_weight=weights, n_splits=2)
    assert found.designed.low < rmse < found.designed.high


def test_heavy_rows_are_not_tested_against_their_own_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 60)), np.arange(40) % 2
    model = CLASSIFIERS["sensors"]().fit(X, y, sample_weight=rng.integers(3, 6, 40))
    assert model.predict_proba(rng.normal(size=(500, 60))).max(axis=1).mean() < 0.7


def test_a_cascade_refuses_weights():
    with pytest.raises(ValueError, match="no weights"):
        fs.Cascade(CLASSIFIERS["sensors"](class_weight={1: 2})).fit(COUNTS, LABELS)


GAPS = {
    "NaN": lambda y, gaps: np.where(gaps, np.nan, y),
    "None": lambda y, gaps: np.where(gaps, None, y),
    "NA": lambda y, gaps: pd.Series(y, dtype="Int64").mask(gaps),
    "masked": lambda y, gaps: np.ma.array(y, mask=gaps),
    "list": lambda y, gaps: [
        np.nan if gap else str(label) for label, gap in zip(y, gaps, strict=True)
    ],
}
GAPPY = np.arange(240) % 7 == 3


@pytest.mark.parametrize(
    ("make", "gaps"),
    [
        *((CLASSIFIERS["sensors"], gaps) for gaps in GAPS),
        (CLASSIFIERS["counts"], "None"),
        (CLASSIFIERS["projections"], "NaN"),
        (lambda: fs.Cascade(CLASSIFIERS["sensors"]()), "NA"),
        (lambda: fs.SensorRegressor(2), "NaN"),
        (lambda: fs.SensorRegressor(2), "masked"),
    ],
)
def test_rows_without_an_answer_are_left_out(make, gaps):
    y, rest = GAPS[gaps](LABELS, GAPPY), (COUNTS[~GAPPY], LABELS[~GAPPY])
    with pytest.warns(UserWarning, match=r"34 of the 240 rows have no .* row 3 "):
        model = make().fit(COUNTS, y)
    whole = make().fit(*rest)
    scores = fs.evaluate(model, COUNTS, y)
    assert (scores.value, scores.n_rows) == (fs.evaluate(whole, *rest).value, 206)
    assert "34 of the 240" in scores.remarks[0]
    found = fs.assess(model, COUNTS, y, n_splits=1)
    assert found.designed.value == fs.assess(whole, *rest, n_splits=1).designed.value
    assert "34 of the 240" in found.remarks[0]


def test_a_missing_code_is_not_scored_as_the_truth():
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = fs.SensorRegressor(1).fit(X, X[:, 0])
    scores = fs.evaluate(model, X, np.where(np.arange(200) == 5, -999, X[:, 0]))
    assert scores.value < 0.05
    assert "-999" in scores.remarks[0]
