"""Regressors and reconstructors that are given times."""

import datetime
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fewsense as fs

HOURS = np.datetime64("2024-03-04T00") + np.arange(24 * 35)
SPLIT = 24 * 28


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def coverage(truth, answer):
    return np.mean(np.abs(answer[0] - truth) <= 1.96 * answer[1])


def weather(rng, n_rows, n_columns=1, memory=0.9):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(n_rows, n_columns)), 0)


@cache
def town():
    """Ten columns that keep office hours, and six that follow the weather after some hours."""
    rng = np.random.default_rng(0)
    clock = pd.DatetimeIndex(HOURS)
    busy = np.exp(np.cos(2 * np.pi * (clock.hour.values - 13) / 24)) * (
        clock.day_of_week.values < 5
    )
    outside = weather(rng, len(HOURS))
    rooms = [lfilter([1 - k], [1, -k], outside, 0) for k in (0, 0.5, 0.7, 0.8, 0.9, 0.93)]
    X = np.hstack([busy[:, None] * rng.uniform(2, 4, 10), *rooms])
    X += rng.normal(0, 0.05, X.shape)
    return X, fs.SensorReconstructor(1).fit(X[:SPLIT], times=HOURS[:SPLIT])


def test_the_sensor_goes_where_the_calendar_cannot_tell():
    X, model = town()
    alone = fs.SensorReconstructor(1).fit(X[:SPLIT])
    assert alone.sensors_[0] < 10 <= model.sensors_[0]
    field, deviations = model.predict(X, return_std=True, times=HOURS)
    assert rmse(field[SPLIT:], X[SPLIT:]) < 0.4 * rmse(alone.predict(X[SPLIT:]), X[SPLIT:])
    assert 0.9 < coverage(X[SPLIT:], (field[SPLIT:], deviations[SPLIT:])) < 0.99
    assert "the calendar and earlier readings" in model.summary_.decoder


def test_little_is_lost_without_a_sensor_that_only_follows_the_calendar():
    X, _ = town()
    model = fs.SensorReconstructor(2, include=[0, 12])
    assert model.fit(X[:SPLIT]).losses_[0] > 0.9
    model.fit(X[:SPLIT], times=HOURS[:SPLIT])
    assert model.losses_[0] < 1e-3
    assert model.losses_[1] == pytest.approx(model.gains_[1], rel=0.4)


def test_readings_without_times_still_get_an_honest_answer():
    X, model = town()
    readings = model.transform(X[SPLIT:])
    answer = model.decode(readings, return_std=True)
    assert coverage(X[SPLIT:], answer) > 0.9
    times = HOURS[SPLIT:].copy()
    times[5] = np.datetime64("NaT")
    np.testing.assert_allclose(model.decode(readings, times=times)[5], answer[0][5])


def test_no_answer_depends_on_a_later_reading():
    X, model = town()
    readings = model.transform(X)
    changed = readings.copy()
    changed[100:] = changed[99]
    first, second = (model.decode(table, times=HOURS) for table in (readings, changed))
    np.testing.assert_allclose(first[:100], second[:100], atol=1e-12)


def test_a_stream_a_file_and_any_order_of_rows_agree(tmp_path):
    X, model = town()
    readings, times = model.transform(X[:60]), HOURS[:60]
    readings[20:23] = np.nan
    expected = model.decode(readings, return_std=True, times=times)
    model.save(tmp_path / "design.json")
    stream = pickle.loads(pickle.dumps(fs.load(tmp_path / "design.json"))).stream()
    for _ in range(2):  # the step back in time begins a new run
        found = [stream.decode(readings[[i]], True, times=times[i]) for i in range(60)]
        np.testing.assert_allclose(np.concatenate(found, axis=1), expected, atol=1e-9)
    order = np.random.default_rng(0).permutation(60)
    np.testing.assert_allclose(
        model.decode(readings[order], times=times[order]), expected[0][order]
    )
    backwards = fs.SensorReconstructor(1).fit(X[:SPLIT][::-1], times=HOURS[:SPLIT][::-1])
    np.testing.assert_allclose(backwards.decode(readings, times=times), expected[0], atol=1e-9)


def test_a_cold_start_and_a_long_gap_are_less_sure():
    X, model = town()
    kept = np.r_[0:50, 300:350]
    deviations = model.predict(X[kept], return_std=True, times=HOURS[kept])[1][:, 10:].mean(axis=1)
    assert min(deviations[0], deviations[50]) > 1.3 * max(deviations[49], deviations[99])
    starts = range(SPLIT, len(X), 2)
    cold = [model.predict(X[[i]], return_std=True, times=HOURS[[i]]) for i in starts]
    assert coverage(X[starts], np.concatenate(cold, axis=1)) > 0.88


def test_uneven_steps_and_separate_runs_follow_a_wave():
    rng = np.random.default_rng(0)
    times = np.concatenate([np.cumsum(rng.uniform(0.5, 1.5, 80)) for _ in range(5)])
    phases = 0.3 * times + np.repeat(rng.uniform(0, 6, 5), 80)
    X = np.sin(phases[:, None] + np.linspace(0, 5, 12))
    model = fs.SensorReconstructor(1).fit(X[:320], times=times[:320])
    assert rmse(model.predict(X, times=times)[330:], X[330:]) < 0.05 < rmse(model.predict(X), X) / 5


def test_targets_that_are_seldom_known_use_the_readings_between_them():
    rng = np.random.default_rng(0)
    X = weather(rng, 3000, 4, memory=0.3)
    y = lfilter([0.2], [1, -0.8], X[:, 2])
    seldom = np.where(np.arange(3000) % 10 == 0, y, np.nan)
    with pytest.warns(UserWarning, match="no target"):
        model = fs.SensorRegressor(1).fit(X[:2500], seldom[:2500], times=np.arange(2500))
    assert model.sensors_.tolist() == [2]
    assert fs.evaluate(model, X[2500:], seldom[2500:], times=np.arange(500)).value < 0.3


@pytest.mark.parametrize(
    "horizon", [3, "3h", "180 minutes", np.timedelta64(3, "h"), datetime.timedelta(hours=3)]
)
def test_a_forecast_is_as_good_as_the_process_allows(horizon):
    X = weather(np.random.default_rng(0), len(HOURS), 3, memory=0.8)
    model = fs.SensorRegressor(1, horizon=horizon).fit(X, X[:, 1], times=HOURS)
    new = weather(np.random.default_rng(1), 4000, 3, memory=0.8)
    scores = fs.evaluate(model, new, new[:, 1], times=HOURS[-1] + np.arange(4000))
    # An autoregression's correlation after three steps.
    kept = 0.8**3
    assert scores.value == pytest.approx(np.sqrt(1 - kept**2), abs=0.04)
    assert scores.figures.persistence.value == pytest.approx(np.sqrt(2 - 2 * kept), abs=0.04)
    assert 0.92 < scores.figures.coverage.value < 0.98


def test_a_field_is_forecast_with_or_without_times():
    X = np.sin(0.4 * np.arange(200)[:, None] + np.linspace(0, 5, 12))
    X += np.random.default_rng(0).normal(0, 0.01, X.shape)
    for count in (2, None):
        model = fs.SensorReconstructor(count, horizon=4).fit(X[:150])
        assert rmse(model.predict(X[150:-4]), X[154:]) < 0.03
        assert fs.evaluate(model, X[150:]).value < 0.05


def test_scores_show_the_calendar_alone():
    X, model = town()
    scores = fs.evaluate(model, X[SPLIT:], times=HOURS[SPLIT:])
    truth = np.linalg.norm(X[SPLIT:, 10:]) / np.linalg.norm(X[SPLIT:] - X[:SPLIT].mean(axis=0))
    assert scores.figures.calendar_alone.value == pytest.approx(truth, rel=0.25)
    assert scores.unmeasured.relative_error == scores.figures.calendar_alone.value > scores.value
    text = str(fs.assess(fs.SensorReconstructor(1), X[:, :10], times=HOURS, n_splits=1))
    assert "the calendar alone" in text


def test_times_that_tell_nothing_do_no_harm():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(HOURS), 3)) @ rng.normal(size=(3, 20))
    X += rng.normal(0, 0.3, X.shape)
    model = fs.SensorReconstructor(3).fit(X[:SPLIT], times=HOURS[:SPLIT])
    alone = fs.SensorReconstructor(3).fit(X[:SPLIT]).predict(X[SPLIT:])
    assert rmse(model.predict(X, times=HOURS)[SPLIT:], X[SPLIT:]) < 1.01 * rmse(alone, X[SPLIT:])


def test_the_calendar_is_not_trusted_at_hours_that_it_never_saw():
    X, _ = town()
    by_day = pd.DatetimeIndex(HOURS).hour.values >= 8
    model = fs.SensorReconstructor(1).fit(X[by_day], times=HOURS[by_day])
    np.testing.assert_allclose(model.predict(X[3:4], times=HOURS[3:4]), model.predict(X[3:4]))


def test_every_spelling_of_the_same_dates_is_the_same():
    X, model = town()
    index = pd.DatetimeIndex(HOURS[:30])
    expected = model.predict(X[:30], times=HOURS[:30])
    zoned = index.tz_localize("UTC").tz_convert("Asia/Tokyo")
    for times in (index, pd.Series(zoned), index.to_pydatetime(), index.astype(str).tolist()):
        np.testing.assert_allclose(model.predict(X[:30], times=times), expected)


def test_bad_times_are_refused_by_name():
    X, model = town()
    with pytest.raises(ValueError, match="plain numbers, but the design was fitted with dates"):
        model.predict(X, times=np.arange(len(X)))
    with pytest.raises(ValueError, match="5 times"):
        model.predict(X, times=HOURS[:5])
    for horizon, times, cause in [
        (None, HOURS[:5], "5 times"),
        (None, np.zeros(len(X)), "never advance"),
        (None, ["noon"] * len(X), "must be numbers, or dates"),
        ("6h", np.arange(len(X)), "not dates"),
        ("6m", HOURS, "its unit must be"),
        (-1, HOURS, "not negative"),
        ("1y", HOURS, "fewer than two rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fs.SensorReconstructor(1, horizon=horizon).fit(X, times=times)
