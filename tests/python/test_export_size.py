"""`max_decoder_bytes` caps the tables of the C export."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

import fewsense as fs
from commands import refusal, run
from decoders import COUNTS, EXACT, FACTORS, KINDS, LEARNED, RINGS, TABLE
from fewsense.export.c_header import write_c

NAMED = pd.DataFrame(TABLE, columns=[f"température {j}" for j in range(12)])
DESIGNS = LEARNED | EXACT
DESIGNS["names"] = (fs.SensorClassifier(3), NAMED, np.array(["ant", "bee", "éft"])[KINDS])
DESIGNS["catalogue"] = (fs.SensorRegressor(2, catalogue=fs.bands(12, 2)), TABLE, FACTORS[:, 0])
DESIGNS["panel"] = (fs.CountClassifier(3, max_columns_per_mask=1), COUNTS, KINDS)


@pytest.fixture
def size(tmp_path):
    return lambda model: write_c(model.design_, tmp_path / "probe.h").tables


def capped(model, cap):
    return clone(model).set_params(max_decoder_bytes=cap)


@pytest.mark.parametrize(
    "name", ["names", "catalogue", "panel", "counts, Poisson", "field", "projections", "signal"]
)
def test_a_refusal_names_the_size_of_the_simplest_decoder(name, size):
    model, X, y = DESIGNS[name]
    with pytest.raises(ValueError, match="max_decoder_bytes is 100, but the simplest") as refused:
        capped(model, 100).fit(X, y)
    least = int(re.search(r"takes (\d+)", str(refused.value))[1])
    assert size(capped(model, least).fit(X, y)) == least


@pytest.mark.parametrize(
    ("name", "cap", "least_score"),
    [
        ("sensors, curved", 1000, 0.95),
        ("sensors, trees", 60_000, 0.98),
        ("regressor, trees", 60_000, 0.75),
        ("field, curved", 15_000, 0.65),
        ("signal, curved", 10_000, 0.45),
        ("projections", 1700, 0.88),
        ("counts", 1900, 0.97),
    ],
)
def test_a_smaller_model_takes_the_place_of_one_that_is_too_large(name, cap, least_score, size):
    model, X, y = DESIGNS[name]
    model = capped(model, cap).fit(X, y)
    assert cap / 5 < size(model) <= cap
    assert model.score(X, y) > least_score


def test_a_design_that_fits_is_not_changed(size):
    model, X, y = DESIGNS["sensors, ranks"]
    free = clone(model).fit(X, y)
    tight = capped(model, size(free)).fit(X, y)
    np.testing.assert_array_equal(tight.predict_proba(X), free.predict_proba(X))


def test_a_series_gives_up_its_history_to_fit(size):
    noise = np.random.default_rng(0).normal(size=(300, 2))
    weather = lfilter([0.5], [1, -0.9], noise, 0)
    X, times = np.c_[weather, lfilter([0.2], [1, -0.8], weather, 0)], np.arange(300)
    model = fs.SensorReconstructor(2).fit(X, times=times)
    assert "earlier readings" in model.summary_.decoder
    for cap in (size(model) - 1, 800):
        with pytest.warns(UserWarning, match="no room for .*earlier readings"):
            assert size(capped(model, cap).fit(X, times=times)) <= cap


def test_recalibrating_keeps_the_cap(size):
    model = fs.SensorClassifier(2, max_decoder_bytes=1000).fit(FACTORS, RINGS)
    assert size(model.recalibrate(model.transform(FACTORS), RINGS)) <= 1000


def test_what_cannot_be_made_smaller_is_refused():
    with pytest.raises(ValueError, match="the simplest decoder of 2 readings"):
        fs.SensorReconstructor(2, max_decoder_bytes=100).fit_covariance(np.cov(TABLE.T))
    with pytest.raises(ValueError, match="not for a cascade"):
        fs.Cascade(fs.SensorClassifier(max_decoder_bytes=9000)).fit(TABLE, KINDS)
    with pytest.raises(ValueError, match="must be positive"):
        fs.SensorClassifier(max_decoder_bytes=0).fit(TABLE, KINDS)


def test_the_command_line_takes_the_cap(tmp_path, monkeypatch, size):
    monkeypatch.chdir(tmp_path)
    np.savez("rings.npz", X=FACTORS, ring=RINGS)
    design = "design sensors rings.npz --labels ring -n 2 --no-assess -o d.json --max-decoder-bytes"
    assert "the simplest decoder" in refusal(f"{design} 100")
    run(f"{design} 1000")
    assert size(fs.load("d.json")) <= 1000
