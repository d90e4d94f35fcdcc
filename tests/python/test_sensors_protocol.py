"""What all the sensor estimators share: scikit-learn's protocol, files, and forms of input."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewsense as fs
from protocol_checks import inapplicable_checks
from sensor_examples import DESIGNED, ESTIMATORS, METHODS, answers, classes, field


@parametrize_with_checks(
    [
        fs.SensorClassifier(2),
        fs.SensorClassifier(2, method="sspoc"),
        fs.SensorRegressor(2),
        fs.SensorReconstructor(2),
        fs.SensorReconstructor(2, method="qr"),
    ],
    expected_failed_checks=inapplicable_checks,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("estimator", "method"), DESIGNED)
def test_units_number_type_and_layout_do_not_move_the_sensors(estimator, method, tmp_path):
    X, y = classes()
    X = np.round(20 * X + 120).clip(0, 255)
    np.save(tmp_path / "rows.npy", X)
    model = estimator(4, method=method)
    expected = model.fit(X, y).sensors_
    for same in (
        1000 * X,
        1e-12 * X,
        X.astype(np.uint8),
        np.asfortranarray(X, np.float32),
        scipy.sparse.csr_array(X),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
    ):
        np.testing.assert_array_equal(model.fit(same, y).sensors_, expected)


@pytest.mark.parametrize(("estimator", "method"), DESIGNED)
def test_any_number_of_threads_gives_the_same_design(estimator, method):
    # The reconstructor's table is wide enough to be screened, and the classifier's has mixtures.
    X, y = classes(60, 9000, 3) if estimator is fs.SensorReconstructor else classes(420, 200, 3)
    files = {
        estimator(4, method=method, n_threads=n).fit(X, y).design_.__getstate__() for n in (1, 2, 8)
    }
    assert len(files) == 1


@pytest.mark.parametrize("n_sensors", [3, None])
@pytest.mark.parametrize(("estimator", "method"), DESIGNED)
def test_refitting_cloning_pickling_and_loading_equal_a_fresh_fit(
    estimator, method, n_sensors, tmp_path
):
    X, y = classes(50, 270)
    fresh = estimator(n_sensors, method=method, exclude=[1]).fit(X, y)
    refitted = estimator(5, method=method, exclude=[1]).fit(X[:20, :50], y[:20])
    fresh.save(tmp_path / "design.json")
    loaded = fs.load(tmp_path / "design.json")
    for model in (
        refitted.set_params(n_sensors=n_sensors).fit(X, y),
        pickle.loads(pickle.dumps(fresh)),
        loaded,
        clone(loaded).fit(X, y),
    ):
        assert type(model) is estimator
        np.testing.assert_array_equal(model.sensors_, fresh.sensors_)
        np.testing.assert_array_equal(answers(model, X), answers(fresh, X))


@pytest.mark.parametrize(("estimator", "method"), METHODS)
def test_constant_and_never_valid_columns_are_passed_over(estimator, method):
    X, y = classes(60, 24)
    X[:, [0, 5]] = 7.0
    X[:, 9] = np.nan
    X[4, 10:] = 0
    model = estimator(21, method=method).fit(X, y)
    assert set(model.sensors_) == set(range(24)) - {0, 5, 9}
    forced = estimator(3, method=method, include=[5]).fit(X, y)
    assert forced.sensors_[0] == 5
    assert forced.gains_[0] == 0
    values = answers(forced, X)
    assert np.isfinite(values).sum() == values.size - 60 * (estimator is fs.SensorReconstructor)


@pytest.mark.parametrize(("estimator", "method"), DESIGNED)
def test_a_copy_loses_to_a_weaker_independent_column(estimator, method):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=(2, 100))
        X = np.column_stack([3 * a, 3 * a, b])
        model = estimator(2, method=method).fit(X, a + 0.3 * b > 0)
        assert set(model.sensors_) in ({0, 2}, {1, 2})


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_named_readings_are_matched_by_name(estimator):
    X, y = classes()
    table = pd.DataFrame(X, columns=[f"probe {j}" for j in range(30)])
    model = estimator(3, include=["probe 7"]).fit(table, y)
    assert model.sensors_[0] == 7
    readings = table[model.get_feature_names_out()[::-1]]
    np.testing.assert_array_equal(model.decode(readings), model.predict(table))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_given_list_of_columns_is_kept_in_its_order(estimator):
    X, y = classes()
    assert estimator(3, include=[20, 1, 3]).fit(X, y).sensors_.tolist() == [20, 1, 3]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_random_designs_follow_the_seed(estimator):
    X, y = classes(60)
    a, b, c = (
        estimator(5, method="random", random_state=s).fit(X, y).sensors_.tolist() for s in (1, 1, 2)
    )
    assert a == b != c


@pytest.mark.parametrize("n_columns", [30, 1000])
def test_reading_everything(n_columns):
    X, y = classes(600, n_columns)
    model = fs.SensorClassifier().fit(X[:400], y[:400])
    assert model.sensors_.tolist() == list(range(n_columns))
    assert model.score(X[400:], y[400:]) > 0.8
    assert fs.SensorRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.45

    rows = field(60, n_columns)
    readings = rows.copy()
    readings[:, 5] = np.nan
    estimate, deviation = fs.SensorReconstructor().fit(rows).decode(readings, return_std=True)
    np.testing.assert_array_equal(estimate[:, 6:], rows[:, 6:])
    assert (deviation[:, 5] > 0).all()
    assert abs(estimate - rows).max() < 0.3


def test_reading_everything_leaves_out_what_is_excluded():
    X, y = classes(200, 400)
    X[:, 0] = y
    model = fs.SensorClassifier(exclude=[0, 3, 11, 20]).fit(X[:100], y[:100])
    assert len(model.sensors_) == 396
    assert model.score(X[100:], y[100:]) < 0.65


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_infinite_cell_is_refused_with_its_place(estimator):
    X, y = classes()
    X[17, 4] = np.inf
    with pytest.raises(ValueError, match=r"row 17.*column 4"):
        estimator(2).fit(X, y)
