"""What every decoder promises, whichever family made it and whichever model won."""

import pickle
from itertools import product

import numpy as np
import pytest

import fewsense as fs
from decoders import EXACT, EXACT_COUNTS, LEARNED, answers, fitted, with_first

every_decoder = pytest.mark.parametrize("name", LEARNED | EXACT)
learned_decoders = pytest.mark.parametrize("name", LEARNED)
pytestmark = pytest.mark.filterwarnings("ignore:some readings", "ignore:many samples")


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


@pytest.mark.parametrize(
    ("name", "wild"),
    [
        *product([*LEARNED, *EXACT_COUNTS], [-999_000.0, -9999.0]),
        *product(["counts", *EXACT_COUNTS], [-1.0, 65535.0]),
    ],
)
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
