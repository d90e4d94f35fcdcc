"""Any layout of a table reads alike, and a bad cell is found wherever it lies."""

import gc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fewsense as fs

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "single": lambda X: X.astype(np.float32),
    "sparse": scipy.sparse.csr_array,
}


@pytest.fixture(scope="module")
def counts():
    """Several tiles each way, with edges that fill no whole vector."""
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.5, (301, 1029)).astype(float), np.arange(301) % 3
    X[7] = 0
    return X, y, fs.CountClassifier(5, method="random").fit(X, y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_readings_are_those_of_numpy(counts, layout):
    X, y, model = counts
    np.testing.assert_array_equal(model.transform(LAYOUTS[layout](X)), X @ model.masks_.T)
    sensors = fs.SensorClassifier(3, include=[0, 500, 1028], decoder="linear").fit(X[:30], y[:30])
    np.testing.assert_array_equal(sensors.transform(LAYOUTS[layout](X)), X[:, sensors.sensors_])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reading_every_column_does_not_depend_on_the_layout(counts, layout):
    X, y, _ = counts
    table = LAYOUTS[layout](X)
    np.testing.assert_allclose(
        fs.CountClassifier(None).fit(table, y).predict_proba(table),
        fs.CountClassifier(None).fit(X, y).predict_proba(X),
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 0.5])
def test_the_first_bad_cell_is_named(counts, layout, value):
    X, y, model = counts
    for row, column in [(0, 0), (70, 515), (300, 1028)]:
        spoiled = X.copy()
        spoiled[row, column] = spoiled[-1, -1] = value
        table = LAYOUTS[layout](spoiled)
        place = rf"row {row} \(from 0\), column {column}\b"
        with pytest.raises(ValueError, match=place):
            model.transform(table)
        with pytest.raises(ValueError, match=place):
            fs.CountClassifier(None).fit(table, y)


def test_lent_matrices_cannot_change_a_design_and_outlive_it(counts):
    X, y, model = counts
    design = fs.CountClassifier(5, method="random").fit(X, y).design_
    masks, means = design.measurements.masks, design.summary.column_means
    assert not masks.flags.writeable
    assert not means.flags.writeable
    del design
    gc.collect()
    np.testing.assert_array_equal(masks, model.masks_)
    np.testing.assert_allclose(means, X.mean(axis=0))


def test_masks_follow_a_new_fit(counts):
    X, y, _ = counts
    model = fs.CountClassifier(2, method="random").fit(X, y)
    assert len(model.masks_) == 2
    assert len(model.set_params(n_masks=3).fit(X, y).masks_) == 3


GAPPY_FORMS = {
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=1e20), mask=np.isnan(X)),
    "masked integers": lambda X: np.ma.array(np.nan_to_num(X).astype(np.int16), mask=np.isnan(X)),
    "masked rows": lambda X: list(np.ma.array(np.nan_to_num(X), mask=np.isnan(X))),
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "objects": lambda X: pd.DataFrame(np.where(np.isnan(X), pd.NA, X)),
    "array of objects": lambda X: np.where(np.isnan(X), pd.NA, X),
}


@pytest.mark.parametrize("form", GAPPY_FORMS.values(), ids=GAPPY_FORMS)
def test_masked_cells_and_na_are_missing(form):
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    X = np.round(10 * (rng.normal(size=(80, 5)) + y[:, None]))
    X[rng.random(X.shape) < 0.1] = np.nan
    plain, model = (fs.SensorClassifier(3, decoder="linear").fit(T, y) for T in (X, form(X)))
    expected = plain.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(form(X)), expected, atol=1e-5)
    np.testing.assert_array_equal(plain.decode_proba(form(plain.transform(X))), expected)
    assert fs.evaluate(plain, form(X), y).value == fs.evaluate(plain, X, y).value


@pytest.mark.parametrize("kind", [fs.SensorReconstructor, fs.ProjectionReconstructor])
def test_reconstructors_predict_from_sparse_rows(kind):
    X = np.random.default_rng(0).poisson(0.5, (40, 6)).astype(float)
    model = kind(2).fit(X)
    np.testing.assert_allclose(
        model.predict(scipy.sparse.csr_array(X)), model.predict(X), atol=1e-5
    )
