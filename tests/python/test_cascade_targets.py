import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier, is_regressor

import fewsense as fs


def questions(n, seed=0):
    """Column 0 says whether the target is known from column 1, or needs columns 2 to 5."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    X[:, 0] = rng.integers(2, size=n)
    y = np.where(X[:, 0] > 0, 6 + X[:, 1], X[:, 2:].sum(1) / 2)
    return X, 10 * (y + 0.1 * rng.normal(size=n))


@pytest.fixture(scope="module")
def cascade():
    return fs.Cascade(fs.SensorRegressor(6), max_deviation=3).fit(*questions(1000))


def test_asks_until_the_deviation_is_small_enough(cascade):
    X, y = questions(3000, 1)
    result = cascade.evaluate(X, y)
    assert np.mean(result.deviations <= 3) > 0.97
    assert 0.9 < np.mean(abs(result.values - y) <= 1.96 * result.deviations) < 0.995
    assert result.costs[X[:, 0] > 0].mean() < 3
    assert result.costs[X[:, 0] == 0].mean() > 4
    assert result.relative_error == pytest.approx(np.sqrt(1 - cascade.score(X, y)))
    assert cascade.relative_error_ == pytest.approx(result.relative_error, rel=0.25)
    assert cascade.relative_error_ < cascade.equal_cost_relative_error_


def test_stepping_predicting_and_loading_agree(cascade, tmp_path):
    cascade.save(tmp_path / "design.json")
    loaded, X = fs.load(tmp_path / "design.json"), questions(10, 2)[0]
    assert (is_regressor(loaded), is_classifier(loaded), loaded.max_deviation) == (True, False, 3)
    assert not hasattr(loaded, "predict_proba")
    for row, value, deviation in zip(X, *loaded.predict(X, return_std=True), strict=True):
        run = cascade.start()
        while (step := run.next()) is not None:
            assert run.deviations > 3
            run.update(row[step.sensors])
        assert (run.values, run.deviations, run.label) == (value, deviation, None)


def test_by_default_it_is_as_exact_as_the_fixed_design_for_several_targets():
    def table(n, seed):
        X, y = questions(n, seed)
        return X, pd.DataFrame({"small": y / 1000, "noisy": y + 9 * X[::-1, 1], "constant": 4.0})

    fixed = fs.SensorRegressor(6).fit(*table(500, 0))
    cascade = fs.Cascade(fixed).fit(*table(500, 0))
    X, y = table(2000, 1)
    assert cascade.score(X, y) > fixed.score(X, y) - 0.002
    np.testing.assert_allclose(cascade.predict(X)[:, 2], 4)
    assert cascade.evaluate(X, y).mean_cost < 5.9


def test_a_deviation_out_of_reach_is_reported():
    with pytest.warns(UserWarning, match="max_deviation=0.1 cannot be reached for 100%"):
        model = fs.Cascade(fs.SensorRegressor(3), max_deviation=0.1).fit(*questions(100))
    assert model.mean_cost_ == 3


def test_each_aim_is_refused_for_the_other_kind_of_answer():
    X, y = questions(40)
    with pytest.raises(ValueError, match="error_rate is for classes"):
        fs.Cascade(fs.SensorRegressor(2), error_rate=0.1).fit(X, y)
    with pytest.raises(ValueError, match="max_deviation is for targets"):
        fs.Cascade(fs.SensorClassifier(2), max_deviation=1).fit(X, y > 0)
