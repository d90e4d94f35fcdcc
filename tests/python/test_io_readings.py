"""Readings give one answer for each sample, the same from a file as from a pipe."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewsense as fs
from commands import chosen, invoke, refusal, run, sensors, table
from fewsense.cli import readings
from fewsense.io import ReadOptions, delimited


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    kind = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 2)) + 8 * np.eye(3)[kind, 1:]
    classifier = fs.SensorClassifier(2, include=["a", "b"], decoder="linear")
    return classifier.fit(
        pd.DataFrame(X, columns=["a", "b"]), np.array(["ant", "bee", "cow"])[kind]
    )


FORMS = {
    "units": ("a,b\nK,m/s\n8,0\n0,8\n", None),
    "title": ("Run 7, Monday\n\nb;a\n0;8,5\n8;0\n", None),
    "total": ("id,a,b\np,8,0\nq,0,8\nTotal,8,8\n", "pq"),
    "identifier last": ("a,b,id\n8,0,p\n0,8,q\n8,8,Total\n", "pq"),
    "identifier and no header": ("8 0 p\n0 8 q\n", "pq"),
    "comments and a note": ("a,b\n8,0\n# paused\na,b\n\n0,8\nEnd of the run\n", None),
    "a word for dead": ("a,b\n8,ERR\n-77,8\n", None),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_pipe_gives_what_a_file_gives(model, form):
    text, names = FORMS[form]
    model.save("d.json")
    Path("r.txt").write_text(text)
    command = "decode d.json {} --missing ERR,-77 --json"
    answers = json.loads(run(command.format("r.txt")))
    assert [answer["label"] for answer in answers] == ["bee", "cow"]
    assert list(map(json.loads, run(command.format("-"), text).splitlines())) == answers
    assert names is None or [next(iter(answer.values())) for answer in answers] == list(names)

    # As an instrument sends it: a line at a time.
    wanted = readings.Readings(model.design_, ReadOptions(missing=("ERR", "-77")))
    lines = iter(text.splitlines(keepends=True))
    slow = delimited.Table(lines, "\t;,| ", wanted.options, wanted.has_sample_or_header)
    blocks = [data.values for data, _ in readings.TableOfReadings(wanted, slow)]
    np.testing.assert_array_equal(np.vstack(blocks), wanted.read(Path("r.txt")).values)


@pytest.mark.parametrize(
    "text", ["a,b\n8,0\n,\n0,8\n", "a,b\n,\n8,0\n0,8\n", ",\n8,0\n0,8\n", "8,0\n0,8\nNA,\n"]
)
def test_a_row_of_empty_cells_is_answered_as_all_dead(model, text):
    model.save("d.json")
    Path("r.csv").write_text(text)
    expected = model.decode_proba(
        pd.read_csv("r.csv", header=0 if "a" in text else None).to_numpy()
    )
    np.testing.assert_allclose(
        table("decode d.json r.csv")["probability"], expected.max(axis=1), atol=1e-6
    )
    assert run("decode d.json r.csv").endswith(run("decode d.json", text))


def test_a_long_file_with_blemishes_is_read_as_a_short_one_is(model):
    model.save("d.json")
    lines = [f"s{k},{8 * (k % 2)}.{k:05},{8 - 8 * (k % 2)}.{k:05}" for k in range(9000)]
    lines[4000:4000] = ["", "# paused", ",,", "id,a,b", '"two\nlines",NA,8']
    text = "\n".join(["id,a,b", *lines, "Total,1,1"])
    answers = pd.read_csv(io.StringIO(run("decode d.json", text)))
    assert answers["id"][3999:4003].fillna("").tolist() == ["s3999", "", "two lines", "s4000"]
    assert answers["label"].drop([4000, 4001]).tolist() == ["cow", "bee"] * 4500
    assert "line 8008: 'x'" in refusal("decode d.json", text.replace("s8000,0.08000", "s8000,x"))


def test_words_in_place_of_a_sample_are_refused(model):
    model.save("d.json")
    assert "line 2 has 1 cells" in refusal("decode d.json", "8,0\ntimeout\n0,8\n")


def test_suspect_readings_are_named(model):
    model.save("d.json")
    result = invoke("decode d.json", "a,b\n8,0\n1e6,8\n")
    assert [line.split(",")[::2] for line in result.stdout.split()] == [
        ["label", "suspects"],
        ["bee", ""],
        ["cow", "a"],
    ]
    assert "decoded as dead" in result.stderr


@pytest.fixture
def fruit():
    rng = np.random.default_rng(0)
    colour = np.array(["blue", "green", "red"])[np.arange(120) % 3]
    frame = pd.DataFrame(
        {
            "mass": rng.normal(size=120).round(2),
            "colour": colour,
            "shop": rng.choice(["x", "y"], 120),
        }
    )
    frame.assign(ripe=np.where(colour == "green", "raw", "ripe")).to_csv("t.csv", index=False)
    return frame


def test_a_category_is_one_sensor(fruit):
    assert set(chosen("t.csv --labels ripe -n 1")) == {"colour=blue", "colour=green", "colour=red"}
    assert run("show d.json").startswith("Use 1 of the 3 devices")
    assert table("measure d.json t.csv").equals(fruit[["colour"]])
    result = invoke("decode d.json", "Colour\nRED\ngreen\npink\n")
    answers = pd.read_csv(io.StringIO(result.stdout))
    assert (answers["label"][:2].tolist(), answers["probability"][2] < 0.8) == (
        ["ripe", "raw"],
        True,
    )
    assert "pink" in result.stderr
    fruit.assign(ripe="ripe").query("colour == 'red'").to_csv("new.csv", index=False)
    assert json.loads(run("evaluate d.json new.csv --json"))["value"] == 1


def test_a_category_is_priced_and_named_whole(fruit):
    Path("costs.csv").write_text("name,cost\nshop,1\ncolour,3\nmass,5\n")
    found = sensors("t.csv --labels ripe --costs costs.csv --budget 4 --include shop")
    assert ({s["name"].split("=")[0] for s in found}, sum(s["cost"] for s in found)) == (
        {"shop", "colour"},
        4,
    )
    assert run("decode d.json", "x,green\n").startswith("raw,")
    assert chosen("t.csv --labels ripe -n 1 --exclude colour --ignore shop") == ["mass"]


def test_a_design_remembers_the_codes_of_missing_values():
    values = np.random.default_rng(0).normal(size=(40, 1)) + np.zeros(2)
    values[::9, 0] = -1
    pd.DataFrame(values, columns=["a", "b"]).to_csv("t.csv", index=False)
    chosen("t.csv -n 2 --missing a=-1")
    assert table("measure d.json t.csv")["a"].isna().sum() == 5
    assert run("decode d.json", "a,b\n-1,1\n") == run("decode d.json", "a,b\n,1\n")


def test_a_record_number_with_gaps_is_no_sensor():
    kind = np.arange(80) // 40
    number = np.delete(np.arange(1001, 1087), [3, 20, 21, 40, 66, 70])
    noise = np.random.default_rng(0).normal(size=(2, 80))
    pd.DataFrame({"a": noise[0] + kind, "lfd": number, "b": noise[1], "kind": kind}).to_csv(
        "t.csv", index=False
    )
    assert chosen("t.csv --labels kind -n 1") == ["a"]


def test_bare_separators_below_named_samples_are_none(model):
    model.save("d.json")
    assert run("decode d.json", "id,a,b\np,8,0\n,,\n,,\n") == run(
        "decode d.json", "id,a,b\np,8,0\n"
    )
    assert "may be units or dead sensors" in refusal("decode d.json", "a,b\n-,-\n8,0\n")
