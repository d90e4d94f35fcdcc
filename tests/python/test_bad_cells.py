"""Training tables with missing codes, wild cells, skewed columns and mixed units."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import fewsense as fs


def sum_of_three(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 20))
    return X, X[:, :3].sum(1) + 0.3 * rng.normal(size=n_rows)


X, T = sum_of_three(400)
NEW, TRUTH = sum_of_three(2000, seed=1)


def spoiled(table, value, share):
    cells = np.random.default_rng(2).random(table.shape) < share
    cells.flat[40] = True
    return np.where(cells, value, table)


def error(model):
    return np.std(model.predict(NEW) - TRUTH) / TRUTH.std()


@pytest.mark.parametrize("code", [-999, 9999, -99.9, -32768, 1e20])
@pytest.mark.parametrize("share", [0, 0.01, 0.15])
def test_a_code_gives_the_design_that_a_missing_cell_would(code, share):
    with pytest.warns(UserWarning, match=f"{code:g}".replace("+", r"\+")):
        model = fs.SensorRegressor(3).fit(spoiled(X, code, share), T)
    honest = fs.SensorRegressor(3).fit(spoiled(X, np.nan, share), T)
    np.testing.assert_allclose(model.predict(NEW), honest.predict(NEW), atol=1e-6)


@pytest.mark.parametrize(
    "model", [fs.SensorClassifier(3), fs.ProjectionClassifier(1), fs.SensorClassifier(None)]
)
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_two_codes_and_a_wild_cell_cost_a_classifier_nothing(model, form):
    table = spoiled(X, -999, 0.01)
    table[5:9, :2], table[77, 2] = -9999, 4321.5
    with pytest.warns(UserWarning, match="treated as missing") as said:
        model.fit(form(table), T > 0)
    assert all(
        value in " ".join(str(w.message) for w in said) for value in ("-999 ", "-9999", "4321.5")
    )
    assert model.score(NEW, TRUTH > 0) > clone(model).fit(X, T > 0).score(NEW, TRUTH > 0) - 0.02


def test_a_code_is_found_even_where_it_lies_near_a_column_of_large_values():
    units = np.where(np.arange(20) == 0, 150, 1)
    with pytest.warns(UserWarning, match="-999"):
        model = fs.SensorRegressor(3).fit(spoiled(X * units, -999, 0.05), T)
    assert np.std(model.predict(NEW * units) - TRUTH) < 0.2 * TRUTH.std()


@pytest.mark.parametrize("value", [-999, 5e4])
def test_a_bad_target_is_left_out(value):
    with pytest.warns(UserWarning, match=f"{value:g}"):
        assert error(fs.SensorRegressor(3).fit(X, spoiled(T, value, 0))) < 0.19


def test_zeros_for_dropped_readings_do_not_spoil_a_field_near_300():
    field = 300 + X[:, :4] @ np.random.default_rng(3).normal(size=(4, 30))
    with pytest.warns(UserWarning, match="treated as missing"):
        model = fs.SensorReconstructor(4).fit(spoiled(field, 0, 0.01))
    assert np.std(model.predict(field) - field) < 0.05


@pytest.mark.parametrize("kind", ["Cauchy", "log-normal", "counts", "saturated", "two clusters"])
def test_honest_long_tails_earn_no_warning(kind):
    rng = np.random.default_rng(4)
    table = {
        "Cauchy": rng.standard_cauchy(X.shape),
        "log-normal": np.exp(2 * X),
        "counts": rng.negative_binomial(0.05, 0.02, X.shape),
        "saturated": np.clip(np.exp(4 * X - np.linspace(-3, 6, 20)), 0, 255).round(),
        "two clusters": X + 500 * (rng.random(X.shape) < 0.3),
    }[kind]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(fs.SensorRegressor(3).fit(table, T).sensors_) == 3


def test_spikes_that_go_with_the_label_or_a_target_are_signal():
    rare = np.arange(400) % 40 == 0
    table = X.copy()
    table[rare, 7] += np.linspace(100, 300, rare.sum())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fs.SensorClassifier(1).fit(table, rare).predict(table[rare]).mean() >= 0.9
        assert fs.SensorRegressor(1).fit(table, table[:, 7] + T).sensors_.tolist() == [7]


def test_a_spike_in_a_few_columns_at_once_is_kept_but_a_whole_wild_row_is_not():
    table = X.copy()
    table[7, :4] *= 1000
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fs.SensorClassifier(3).fit(table, T > 0).score(NEW, TRUTH > 0) > 0.91
    table[7, 4:] *= 1000
    with pytest.warns(UserWarning, match="wild cells"):
        assert error(fs.SensorRegressor(3).fit(table, T)) < 0.19


def test_skewed_columns_keep_their_signal():
    model = fs.SensorRegressor(3).fit(np.exp(1.5 * X), T)
    assert "ranks" in model.summary_.decoder
    assert np.std(model.predict(np.exp(1.5 * NEW)) - TRUTH) < 0.23 * TRUTH.std()
    classifier = fs.SensorClassifier(3).fit(np.exp(2 * X), T > 0)
    assert classifier.score(np.exp(2 * NEW), TRUTH > 0) > 0.915


def test_a_target_that_is_linear_in_skewed_columns_keeps_them_raw():
    table = np.exp(X)
    model = fs.SensorRegressor(3).fit(table, table[:, :3].sum(1))
    np.testing.assert_allclose(model.predict(np.exp(NEW)), np.exp(NEW)[:, :3].sum(1), atol=1e-3)


def test_projections_find_signal_in_columns_of_small_units():
    units = 10 ** np.linspace(0, 6, 20)
    model = fs.ProjectionClassifier(2).fit(X * units, T > 0)
    assert model.score(NEW * units, TRUTH > 0) > 0.9
    np.testing.assert_allclose(model.projections_ @ model.projections_.T, np.eye(2), atol=1e-9)


def test_projections_take_missing_cells_and_columns():
    field = X[:, :3] @ np.random.default_rng(5).normal(size=(3, 30))
    gappy = spoiled(field, np.nan, 0.03)
    gappy[:, 9] = np.nan
    rebuilt = (
        fs.ProjectionReconstructor(3)
        .fit(gappy)
        .predict(field * np.where(np.arange(30) == 9, np.nan, 1))
    )
    assert np.isnan(rebuilt[:, 9]).all()
    assert np.nanstd(rebuilt - field) < 0.05 * field.std()
