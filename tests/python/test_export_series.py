"""An exported header keeps a series' state as the library does."""

import ctypes

import numpy as np
import pytest
from scipy.signal import lfilter

import fewsense as fs
from exported import compiled


@pytest.mark.filterwarnings("ignore:some readings")
@pytest.mark.parametrize("horizon", [None, "2h"])
def test_the_c_header_agrees_with_a_stream(horizon, tmp_path):
    rng = np.random.default_rng(0)
    hours = np.arange(24 * 21)
    weather = lfilter([0.5], [1, -0.9], rng.normal(size=(len(hours), 2)), 0)
    rush = (1 + np.cos(2 * np.pi * hours / 24)) * (hours // 24 % 7 < 5)
    X = np.c_[weather, lfilter([0.2], [1, -0.8], weather, 0)] + 3 * rush[:, None]
    X += rng.normal(0, 0.02, X.shape)
    dates = np.datetime64("2024-01-01T00") + hours
    model = fs.SensorReconstructor(2, horizon=horizon).fit(X, times=dates)
    assert "the calendar and earlier readings" in model.summary_.decoder

    # With a gap, a second run, and dead, wild, stuck and untimed readings.
    rows = np.r_[100:150, 300:320, 0:20]
    readings, dates = model.transform(X[rows]).astype(np.float32), dates[rows]
    readings[10:13, 0], readings[20, 1], readings[28:45, 1] = np.nan, -9999, readings[28, 1]
    dates[60] = np.datetime64("NaT")
    expected = model.stream().decode(readings, return_std=True, times=dates)
    seconds = (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    library = compiled(model, tmp_path)
    assert library.probe_self_test() == 1
    for _ in range(2):
        found = np.zeros(np.shape(expected), np.float32)
        for time, *row in zip(seconds, readings, *found, strict=True):
            library.probe_decode_at(ctypes.c_double(time), *(part.ctypes for part in row))
        np.testing.assert_allclose(found, expected, atol=1e-3)
        library.probe_reset()
