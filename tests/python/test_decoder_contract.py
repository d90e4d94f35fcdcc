"""What every decoder promises, whichever family made it and whichever model won."""

import pickle
from functools import cache

import numpy as np
import pytest

import fewsense as fs

RNG = np.random.default_rng(0)
KINDS = np.arange(300) % 3
FACTORS = RNG.normal(size=(300, 3)) + 2 * np.eye(3)[KINDS]
TABLE = 50 + FACTORS @ RNG.normal(size=(3, 12)) + 0.2 * RNG.normal(size=(300, 12))
WIDE = 50 + FACTORS @ RNG.normal(size=(3, 300)) + RNG.normal(size=(300, 300))
SKEWED = np.exp(2 * FACTORS)
RINGS = (np.hypot(*FACTORS[:, :2].T) > 1.8).astype(int)
LOOP = np.sin(RNG.uniform(0, 7, (300, 1)) * np.arange(1, 7)) + 0.01 * RNG.normal(size=(300, 6))
COUNTS = RNG.poisson(np.where(np.arange(9) % 3 == KINDS[:, None], 24, 15))
SPECTRA = 0.1 + np.exp(-(((np.arange(12) - np.array([[2], [6], [9]])) / 2) ** 2))

LEARNED = {
    "sensors, linear": (fs.SensorClassifier(4, decoder="linear"), TABLE, KINDS),
    "sensors, curved": (fs.SensorClassifier(2), FACTORS, RINGS),
    "sensors, ranks": (fs.SensorClassifier(3), SKEWED, KINDS),
    "sensors, every column": (fs.SensorClassifier(None), WIDE, KINDS),
    "regressor": (fs.SensorRegressor(4), TABLE, FACTORS[:, :2]),
    "regressor, every column": (fs.SensorRegressor(None), WIDE, FACTORS[:, 0]),
    "field": (fs.SensorReconstructor(5), TABLE, None),
    "field, curved": (fs.SensorReconstructor(3), LOOP, None),
    "field, qr": (fs.SensorReconstructor(3, method="qr"), TABLE, None),
    "field, every column": (fs.SensorReconstructor(None), TABLE, None),
    "projections": (fs.ProjectionClassifier(3), TABLE, KINDS),
    "projections, every column": (fs.ProjectionClassifier(None), TABLE, KINDS),
    "signal": (fs.ProjectionReconstructor(3, noise=0.1), TABLE, None),
    "signal, curved": (fs.ProjectionReconstructor(2), LOOP, None),
    "signal, every column": (fs.ProjectionReconstructor(None, noise=0.1), TABLE, None),
    "counts": (fs.CountClassifier(4), COUNTS, KINDS),
}
EXACT = {
    "counts, Poisson": (fs.CountClassifier(None), COUNTS, KINDS),
    "topics": (fs.CountTopics(4, n_topics=3), COUNTS, None),
    "spectra": (fs.SpectrumClassifier(3, photons=300), SPECTRA, list("abc")),
    "unmixer": (fs.SpectrumUnmixer(5, photons=3000), SPECTRA, list("abc")),
}
every_decoder = pytest.mark.parametrize("name", LEARNED | EXACT)
learned_decoders = pytest.mark.parametrize("name", LEARNED)
pytestmark = pytest.mark.filterwarnings("ignore:some readings", "ignore:many samples")


@cache
def fitted(name):
    model, X, y = (LEARNED | EXACT)[name]
    readings = model.fit(X, y).transform(X[:80]).astype(float)
    return model, readings.round() if name in EXACT else readings


def answers(model, readings):
    """Probabilities or values, then any standard deviations."""
    if hasattr(model, "decode_proba"):
        return model.decode_proba(readings), np.zeros((len(readings), 0))
    if not model.design_.gives_deviations:
        return model.decode(readings), np.zeros((len(readings), 0))
    return [part.reshape(len(readings), -1) for part in model.decode(readings, return_std=True)]


def with_first(readings, value):
    return np.where(np.arange(readings.shape[1]) == 0, value, readings)


@every_decoder
def test_a_sample_gets_one_answer_alone_in_a_block_and_after_saving(name):
    model, readings = fitted(name)
    mixed = np.vstack([readings, with_first(readings[:3], np.nan)])
    together = np.hstack(answers(model, mixed))
    assert np.isfinite(together).all()
    alone = np.vstack([np.hstack(answers(model, row[None])) for row in mixed[-6:]])
    np.testing.assert_allclose(alone, together[-6:], rtol=1e-3, atol=1e-6)
    reopened = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(np.hstack(answers(reopened, mixed)), together)


@every_decoder
def test_good_readings_are_believed(name):
    model, readings = fitted(name)
    assert model.suspects(readings).shape == readings.shape
    assert not model.suspects(readings).any()
    assert model.recognises(readings).mean() >= 0.95


@learned_decoders
def test_a_dead_reading_never_adds_certainty(name):
    model, readings = fitted(name)
    values, deviations = answers(model, readings)
    dead_values, dead_deviations = answers(model, with_first(readings, np.nan))
    if deviations.size:
        assert np.all(dead_deviations.mean(0) >= 0.97 * deviations.mean(0))
        assert dead_deviations.mean() > deviations.mean()
    else:
        assert dead_values.max(1).mean() < values.max(1).mean() + 0.01


@learned_decoders
def test_with_no_live_reading_the_answer_is_what_was_known_before(name):
    model, readings = fitted(name)
    _, X, y = LEARNED[name]
    nothing = np.full_like(readings[:1], np.nan)
    values, deviations = answers(model, nothing)
    assert not model.recognises(nothing)[0]
    if deviations.size:
        truth = (X if y is None else y).reshape(len(X), -1)
        assert np.all(abs(values - truth.mean(0)) < truth.std(0))
        assert np.all(deviations > 0.4 * truth.std(0))
    else:
        np.testing.assert_allclose(values[0], np.bincount(y) / len(y), atol=1e-6)


@learned_decoders
@pytest.mark.parametrize("wild", [-999_000.0, -9999.0])
def test_an_impossible_reading_is_named_and_decoded_as_dead(name, wild):
    model, readings = fitted(name)
    spoiled = with_first(readings, wild)
    np.testing.assert_array_equal(model.suspects(spoiled), spoiled == wild)
    assert not model.recognises(spoiled).any()
    dead = answers(model, with_first(readings, np.nan))
    np.testing.assert_array_equal(np.hstack(answers(model, spoiled)), np.hstack(dead))


@pytest.mark.parametrize("name", ["field", "field, qr", "signal", "regressor"])
def test_unusual_samples_get_wider_intervals_also_with_a_dead_reading(name):
    model, readings = fitted(name)
    loud = readings.mean(0) + 6 * (readings - readings.mean(0))
    for dead in (False, True):
        usual, unusual = (
            answers(model, with_first(rows, np.nan) if dead else rows)[1].mean()
            for rows in (readings, loud)
        )
        assert unusual > 2 * usual


def test_a_projection_classifier_of_every_column_completes_a_dead_one_from_its_twin():
    rng = np.random.default_rng(1)
    y = np.arange(400) % 2
    shared = 5 * rng.normal(size=400)
    # The class is in a difference, which a dead column at its mean would turn into noise.
    X = np.c_[shared + y, shared, shared] + 0.1 * rng.normal(size=(400, 3))
    model = fs.ProjectionClassifier(None).fit(X[:200], y[:200])
    assert np.mean(model.decode(X[200:] * [1, np.nan, 1]) == y[200:]) > 0.97
