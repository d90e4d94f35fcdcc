"""`fewsense calibrate`, on an instrument that has drifted."""

import numpy as np
import pandas as pd
import pytest

import fewsense as fs
from commands import refusal, run


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind = np.arange(240) % 3
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 4)), columns=list("abcd"))
    table[["b", "d"]] += 6 * np.eye(3)[kind, 1:]
    table.assign(kind=kind + 7).to_csv("kinds.csv", index=False)
    table.assign(level=table.b - table.d).to_csv("levels.csv", index=False)
    real = 2 * table[["d", "b"]] + 30
    real.assign(kind=kind + 7, level=table.b - table.d).to_csv("real.csv", index=False)
    real.to_csv("bare.csv", index=False)
    return real[["b", "d"]], kind + 7, table.b - table.d


def test_labels_and_targets_are_found_under_their_old_names(tables):
    real, kinds, levels = tables
    run("design sensors kinds.csv --labels kind -n 2 --no-assess -o k.json")
    said = run("calibrate k.json real.csv -o k2.json")
    old, new = fs.load("k.json"), fs.load("k2.json")
    scores = fs.evaluation.stored_assessment(new)
    assert str(scores) in said
    assert scores.designed.value > 0.95
    assert scores.existing.value < 0.7
    assert new.sensors_.tolist() == old.sensors_.tolist()
    assert np.mean(new.decode(real) == kinds) > 0.97
    run("design sensors levels.csv --targets level -n 2 --no-assess -o l.json")
    run("calibrate l.json real.csv -o l.json")
    np.testing.assert_allclose(np.ravel(fs.load("l.json").decode(real)), levels, atol=1e-3)


def test_the_score_is_from_samples_that_took_no_part(tables):
    real, kinds, _ = tables
    model = fs.SensorClassifier(2, decoder="linear").fit(real, kinds)
    # A line fits nine shuffled samples well, and others no better than a guess.
    found = fs.evaluation.calibrate(model, real[:9], np.repeat([7, 8, 9], 3))
    assert found.designed.value < 0.34
    with pytest.warns(UserWarning, match="row") as said:
        assert fs.evaluation.calibrate(model, real[:3], kinds[:3]) is None
    assert "could not be scored" in str(said[-1].message)
    assert fs.evaluation.stored_assessment(model) is None


def test_readings_without_answers_and_designs_without_any_are_refused():
    run("design sensors kinds.csv --labels kind -n 2 --no-assess -o k.json")
    assert "--labels" in refusal("calibrate k.json bare.csv -o new.json")
    run("design sensors bare.csv -n 1 --no-assess -o f.json")
    assert "design it again" in refusal("calibrate f.json real.csv -o new.json")
