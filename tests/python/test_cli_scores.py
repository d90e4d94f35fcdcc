"""The command line's scores, on tables with subjects, rare classes and gaps."""

import json

import numpy as np
import pandas as pd
import pytest

from commands import invoke, refusal, run

DESIGN = "design sensors t.csv --labels kind -n 4 --decoder linear -o d.json"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assessment(options=""):
    return json.loads(run(f"{DESIGN} --json {options}"))["assessment"]


@pytest.mark.parametrize("name", ["patient_id", "Mouse"])
def test_a_repeated_identifier_is_the_groups_unless_overruled(name):
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.repeat(np.arange(16), 10))
    table = pd.DataFrame(rng.normal(size=(16, 20))[subject] + 0.3 * rng.normal(size=(160, 20)))
    named = {name: [f"S{number}" for number in subject], "kind": subject % 2}
    table.add_prefix("m").assign(**named).to_csv("t.csv", index=False)
    found = assessment()
    assert found["designed"]["low"] < 0.5
    assert repr(name) in found["remarks"][0]
    assert assessment("--groups none")["designed"]["low"] > 0.7


def test_rare_classes_gaps_and_weights():
    rng = np.random.default_rng(0)
    sick = rng.random(400) < 0.1
    table = pd.DataFrame(rng.normal(size=(400, 6)) + np.outer(sick, [1, 1, 0, 0, 0, 0]))
    kind = np.where(np.arange(400) < 10, "", np.where(sick, "sick", "well"))
    table.add_prefix("m").assign(kind=kind, w=1 + 8 * sick).to_csv("t.csv", index=False)
    text = invoke(f"{DESIGN} --ignore w").output
    for phrase in (
        "balanced accuracy",
        "without measuring",
        "recall of sick",
        "10 of the 400",
        "loss",
    ):
        assert phrase in text
    assert "On 390 rows" in run("evaluate d.json t.csv")
    recalls = [
        assessment(options)["designed"]["recall"]["sick"]["value"]
        for options in ("--ignore w", "--ignore w --class-weight sick=9", "--sample-weight w")
    ]
    assert min(recalls[1:]) > recalls[0] + 0.2
    assert assessment("--ignore w --metric roc_auc")["designed"]["name"] == "roc_auc"
    assert "spam=5" in refusal(f"{DESIGN} --class-weight sick")
