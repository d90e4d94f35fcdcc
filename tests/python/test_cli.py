"""The commands, run as a user runs them."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from PIL import Image

import fewsense as fs
from commands import chosen, refusal, run, table
from fewsense.cli import main
from fewsense.io import Axis, Layout, write_csv, write_fields

PROGRAM = [sys.executable, "-m", "fewsense"]


@pytest.fixture(autouse=True)
def survey(tmp_path, monkeypatch):
    """Only the columns named like a formula and like markup tell the classes apart."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    kind = np.arange(90) % 3
    frame = pd.DataFrame(rng.normal(size=(90, 6)), columns=["a", "=1+1", "b", "<script>", "é", "c"])
    frame["=1+1"] += 8 * (kind == 1)
    frame["<script>"] += 8 * (kind == 2)
    frame = frame.round(4).assign(kind=np.array(["ant", "=bee", "cow"])[kind])
    frame.insert(0, "id", [f"s{row}" for row in range(90)])
    frame.assign(subject=np.arange(90) // 9).to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def design():
    return run("design sensors t.csv -n 2 --labels kind --n-splits 2 -o d.json")


@pytest.fixture
def sea():
    rng = np.random.default_rng(0)
    fields = 300 + rng.normal(size=(60, 3)) @ rng.normal(size=(3, 12))
    fields[:, 5] = np.nan
    axes = (
        Axis("lat", [34, 0, -34], "degrees_north"),
        Axis("lon", [0, 142, 200, 350], "degrees_east"),
    )
    dates = (np.datetime64("2020-01-01") + np.arange(60)).astype(str)
    write_fields("sea.nc", fields, Layout((3, 4), axes, variable="sst"), row_names={"time": dates})
    return fields


@pytest.fixture
def spectra():
    axis = np.arange(400, 520, 2)
    peaks = [np.exp(-(((axis - centre) / 6) ** 2)) + 0.01 for centre in (420, 460, 500)]
    write_csv(
        "s.csv", ["wavenumber", "oil", "gin", "tea"], np.column_stack([axis, *peaks]).tolist()
    )


@pytest.fixture
def words():
    rng = np.random.default_rng(0)
    kind = np.arange(120) % 2
    sp.save_npz("w.npz", sp.csr_array(rng.poisson(0.2 + 4 * (np.arange(8) // 4 == kind[:, None]))))
    Path("vocab.txt").write_text("cat\ndog\nfox\nhen\noak\nelm\nfir\nash\n")
    Path("y.txt").write_text("\n".join(np.array(["animal", "tree"])[kind]))


def test_from_a_table_to_answers(design, survey):
    assert all(text in design for text in ("=1+1", "<script>", "held-out", "random", "everything"))
    assert run("show d.json") == design
    run("measure d.json t.csv -o r.csv")
    assert set(pd.read_csv("r.csv")) == {"id", "'=1+1", "<script>"}
    answers = table("decode d.json r.csv")
    assert answers["id"].tolist() == survey["id"].tolist()
    assert answers["label"].tolist() == survey["kind"].replace("=bee", "'=bee").tolist()
    assert json.loads(run("decode d.json r.csv --json"))[1]["label"] == "=bee"


def test_the_design_is_the_one_that_python_makes(design, survey):
    X = survey.drop(columns=["id", "kind"])
    expected = fs.SensorClassifier(2).fit(X, survey["kind"], np.arange(90) // 9).predict_proba(X)
    np.testing.assert_allclose(fs.load("d.json").predict_proba(X), expected)


def test_columns_are_matched_by_name_and_may_be_dead(design):
    Path("r.csv").write_text("<script>;=1+1\n8,5;0\n0;8\n;8\n")
    assert table("decode d.json r.csv")["label"].tolist() == ["cow", "'=bee", "'=bee"]
    assert run("decode d.json", Path("r.csv").read_text()) == run("decode d.json r.csv")
    Path("r.csv").write_text("<script>,other\n8,0\n")
    assert "r.csv: no column is named '=1+1'" in refusal("decode d.json r.csv")


def test_measuring_needs_only_the_columns_that_are_read(design, survey):
    survey[["id", "<script>", "=1+1"]].to_csv("short.csv", index=False)
    result = CliRunner().invoke(main, ["measure", "d.json", "short.csv"])
    assert (result.stdout, result.stderr) == (run("measure d.json t.csv"), "")
    survey.drop(columns="=1+1").to_csv("short.csv", index=False)
    assert "short.csv: no column is named '=1+1'" in refusal("measure d.json short.csv")
    assert "d.json: --simulate needs" in refusal("measure d.json t.csv --simulate")


def test_pools_are_measured_without_the_words_that_they_leave_out(words):
    run("design counts w.npz -n 2 --labels y.txt --exclude cat --no-assess -o d.json")
    counts = pd.DataFrame(
        sp.load_npz("w.npz").toarray(), columns=fs.load("d.json").feature_names_in_
    )
    counts.iloc[:, :0:-1].to_csv("fewer.csv", index=False)
    assert run("measure d.json fewer.csv") == run("measure d.json w.npz")


@pytest.mark.parametrize(
    ("data", "unit"),
    [
        ("sensors t.csv --labels kind", "share of the class's entropy"),
        ("sensors t.csv --labels kind --cascade", "share of the class's entropy"),
        ("sensors t.csv --targets a", "share of the variance"),
        ("sensors t.csv", "share of the variance"),
        ("counts w.npz --labels y.txt", "nats of information"),
        ("counts w.npz --topics 2", "nats of information"),
        ("spectra s.csv --photons 300", "log of the error bound"),
        ("spectra s.csv --photons 300 --unmix", "log of the summed variance"),
        ("projections t.csv --labels kind", "nats of information"),
        ("projections t.csv", "share of the variance"),
    ],
)
def test_gains_come_with_their_unit(data, unit, spectra, words):
    assert unit in run(f"design {data} -n 3 --no-assess -o d.json")
    assert json.loads(run("show d.json --json"))["gain_unit"] == unit


def test_a_simulation_from_the_references_themselves_is_called_one(spectra):
    caveat = "simulated from the references themselves"
    quick = "-n 2 --closed-set -o d.json"
    assert f"The figures are {caveat}" in run(f"design spectra s.csv --photons 99 {quick}")
    run("report d.json")
    assert caveat in Path("report.html").read_text("utf-8")
    assert all(text in run("evaluate d.json s.csv") for text in (caveat, "flatters"))

    references = pd.read_csv("s.csv", index_col=0)

    def shown(**replicates):
        for name, count in replicates.items():
            Path("refs", name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                (references[name] + number / 100).to_csv(f"refs/{name}/{number}.csv")
        return run(f"design spectra refs --photons 99 --no-assess {quick}")

    assert "For tea, which had no replicates" in shown(oil=3, gin=3, tea=1)
    assert caveat not in shown(tea=3)
    assert caveat not in run(f"design spectra refs --photons 9 --cascade --no-assess {quick}")


def test_a_file_error_names_the_file_once_and_no_number():
    os.mkfifo("pipe.json")
    for command in ("design sensors t.csv -n 2 --no-assess -o pipe.json", "show pipe.json"):
        message = refusal(command)
        assert (message.count("pipe.json"), "Errno" in message) == (1, False)


def test_evaluate_says_when_the_rows_made_the_design(design, survey):
    seen = json.loads(run("evaluate d.json t.csv --json"))
    assert (seen["training_rows"], seen["held_out"]["designed"]["n_rows"] > 0) == (True, True)
    assert "flatters" in run("evaluate d.json t.csv")
    survey.assign(kind="cow", a=0).iloc[:, ::-1].to_csv("new.csv", index=False)
    fresh = json.loads(run("evaluate d.json new.csv --json"))
    assert (fresh["training_rows"], fresh["value"]) == (False, pytest.approx(1 / 3))


def test_a_design_remembers_how_its_own_file_was_read(survey):
    table_of_numbers = survey.set_index("id").drop(columns="kind")
    table_of_numbers.T.to_csv("turned.csv", encoding="cp1252")
    table_of_numbers.to_csv("plain.csv")
    chosen("turned.csv --transpose --encoding cp1252 -n 2 --include é")
    expected = table("measure d.json plain.csv").iloc[:, 1:]
    pd.testing.assert_frame_equal(table("measure d.json turned.csv").iloc[:, 1:], expected)


def test_a_pipe_answers_each_line_at_once(design):
    first = json.loads(run("show d.json --json"))["measurements"][0]["name"]
    labels = ["'=bee", "cow"] if first == "=1+1" else ["cow", "'=bee"]
    command = ["timeout", "60", *PROGRAM, "decode", "d.json", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as pipe:
        for line, label in zip(["8,0", "0,8", "0,0"], [*labels, "ant"], strict=True):
            print(line, file=pipe.stdin, flush=True)
            assert pipe.stdout.readline().split(",")[0] == label
    assert pipe.returncode == 0


def test_a_bad_line_on_a_pipe_is_named_after_the_good_ones_are_answered(design):
    result = CliRunner().invoke(main, ["decode", "d.json"], input="0,0\n\n0,x\n")
    assert (result.exit_code, result.stdout[:4]) == (1, "ant,")
    assert "standard input: line 3: 'x' is not a number" in result.stderr


def test_applying_a_design_does_not_import_scikit_learn(design):
    commands = [
        "show d.json",
        "measure d.json t.csv -o r.csv",
        "decode d.json r.csv",
        "export d.json",
    ]
    script = f"""import sys; from fewsense.cli import main
main(["--help"], standalone_mode=False); assert "numpy" not in sys.modules
for command in {commands}: main(command.split(), standalone_mode=False)
assert "sklearn" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_progress_shows_on_a_terminal_only():
    reader, terminal = pty.openpty()
    command = [
        *PROGRAM,
        *["design", "sensors", "t.csv", "-n", "2", "--labels", "kind", "--json", "-o", "d.json"],
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Saved" not in shown:
            shown += os.read(reader, 4096)
        assert json.load(process.stdout)["task"] == "sensor_classifier"
    os.close(reader)
    assert b"%" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sensors t.csv -n 9 --labels kind", "t.csv: n_sensors"),
        ("sensors t.csv -n -1 --labels kind", "n_sensors"),
        ("sensors t.csv -n two", "-n is 'two'"),
        ("sensors t.csv --labels kind", "-n"),
        ("sensors t.csv -n 2 --labels kin", "t.csv: no variable, column or file is named 'kin'"),
        ("sensors t.csv -n 2 --exclude zz", "no column is named 'zz'"),
        ("sensors t.csv -n 2 --coupling 1", "--coupling does not apply"),
        ("sensors t.csv -n 2 --min-distance 1", "--shape or --coordinates"),
        ("sensors t.csv -n 2 --region a,b:5:", "a,b:5:"),
        ("sensors t.csv -n 2 --labels short.txt", "short.txt: 'short' has 2 values"),
        ("sensors t.csv -n 2 --labels same.txt", "one class"),
        ("sensors missing.csv -n 2", "missing.csv"),
        ("counts t.csv -n 2 --labels kind", "counts are whole numbers"),
    ],
)
def test_a_refusal_names_the_cause_and_keeps_the_old_output(arguments, cause):
    Path("short.txt").write_text("a\nb\n")
    Path("same.txt").write_text("a\n" * 90)
    Path("d.json").write_text("old")
    assert cause in refusal(f"design {arguments} -o d.json")
    assert Path("d.json").read_text() == "old"


def test_no_file_is_replaced_by_accident(design):
    assert "would replace an input" in refusal("measure d.json t.csv -o t.csv")
    assert "would replace an input" in refusal("design sensors t.csv -n 2 -o ./t.csv")
    assert "no folder" in refusal("design sensors t.csv -n 2 -o absent/d.json")
    Path("design.json").write_text("old")
    assert "exists already" in refusal("design sensors t.csv -n 2")


def test_damaged_and_newer_design_files(design):
    text = Path("d.json").read_text()
    Path("cut.json").write_text(text[: len(text) // 2])
    Path("new.json").write_text(json.dumps(json.loads(text) | {"version": 99}))
    assert "cut.json" in refusal("show cut.json")
    assert "newer" in refusal("decode new.json t.csv")


def test_limits_by_name():
    Path("info.csv").write_text(
        "name,cost,device\nc,1,x\n=1+1,9,y\nb,1,z\n<script>,1,x\né,1,v\na,1,w\n", "utf-8"
    )
    assert chosen("t.csv --labels kind -n 2 --include É --exclude '=*'") == ["é", "<script>"]
    assert "=1+1" not in chosen("t.csv --labels kind --costs info.csv:cost --budget 2")
    devices = "t.csv --labels kind -n 2 --column-groups info.csv:device"
    assert set(chosen(devices)) == {"=1+1", "<script>", "c"}
    assert {"é", "c"} <= set(chosen("t.csv --labels kind -n 3 --region é..c:2:"))


def test_groups_and_an_existing_design():
    run("design sensors t.csv -n 2 --labels kind --no-assess --exclude 1,3 -o old.json")
    run("export old.json -o old.csv")
    command = (
        "design sensors t.csv -n 2 --labels kind --groups subject --existing old.csv --n-splits 2"
    )
    scores = json.loads(run(f"{command} --json -o d.json"))["assessment"]
    assert scores["existing"]["value"] < 0.6 < scores["designed"]["value"]
    assert "subjects" in scores["basis"]


def test_targets(survey):
    survey.assign(heat=2 * survey["b"] + 1).to_csv("t.csv", index=False, sep=";", decimal=",")
    assert chosen("t.csv -n 1 --targets heat") == ["b"]
    answer = json.loads(run("decode d.json --json", "0.5\n"))
    assert answer.pop("suspects") == ""
    assert answer == {"heat": pytest.approx(2, abs=0.05), "heat_std": pytest.approx(0, abs=0.1)}


def test_a_field_on_a_map_returns_as_netcdf(sea):
    assert chosen("sea.nc -n 3 --include '34°N 142°E'")[0] == "34°N 142°E"
    run("measure d.json sea.nc -o r.csv")
    run("decode d.json r.csv -o out.nc")
    with netCDF4.Dataset("out.nc") as file:
        np.testing.assert_allclose(file["sst"][:].filled(np.nan).reshape(60, 12), sea, atol=0.1)
        assert (file["sst_std"].shape, file["time"][1]) == ((60, 3, 4), 18263)
    assert set(chosen("sea.nc -n 2 --exclude lon=-20..150 --exclude lat=30..40")) == {
        "0°N 160°W",
        "34°S 160°W",
    }
    chosen("sea.nc -n 2 --include 0 --min-distance 12000")
    assert table("export d.json")[["lat", "lon"]].to_numpy().tolist()[1] in (
        [0, 200],
        [-34, 142],
        [-34, 200],
    )


def test_a_folder_of_images_that_are_not_square():
    images = np.random.default_rng(0).integers(0, 100, (24, 3, 5), np.uint8)
    images[::2, 2, 1] += 150
    for index, image in enumerate(images):
        Path("faces", "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"faces/{'ab'[index % 2]}/{index}.png")
    assert chosen("faces -n 1") == ["row 2, column 1"]
    assert table("measure d.json faces/a/0.png")["row 2, column 1"].tolist() == [images[0, 2, 1]]
    np.save("turned.npy", images.transpose(0, 2, 1))
    assert "its grid is (5, 3)" in refusal("measure d.json turned.npy")
    chosen("faces -n 2 --no-labels")
    run("measure d.json faces -o r.npy")
    run("decode d.json r.npy -o out")
    assert np.shape(Image.open("out/23.png")) == (3, 5)


def test_names_for_numbered_classes(survey):
    np.savez(
        "a.npz", X=survey[["=1+1", "<script>"]], y=np.arange(90) % 3, kinds=["ant", "bee", "cow"]
    )
    assert chosen("a.npz -n 2 --labels y --class-names kinds")
    assert run("decode d.json", "0 0\n").startswith("ant,")
    assert json.loads(run("evaluate d.json a.npz --json"))["value"] == 1


def test_pools_are_exported_by_name_and_read_back(words):
    shown = run(
        "design counts w.npz -n 2 --labels y.txt --exclude cat --max-masks-per-column 1 "
        "--no-assess -o d.json"
    )
    run("export d.json --format pools -o pools.csv")
    names = pd.read_csv("pools.csv")["name"]
    assert names.is_unique
    assert set(names) <= {"dog", "fox", "hen", "oak", "elm", "fir", "ash"}
    assert any(name in shown for name in names)
    run("export d.json -o masks.csv")
    for file in ("pools.csv", "masks.csv"):
        run(f"design counts w.npz --labels y.txt --masks {file} --no-assess -o again.json")
        np.testing.assert_array_equal(fs.load("again.json").masks_, fs.load("d.json").masks_)


def test_control_codes_in_names_are_not_exported_and_still_match(words):
    Path("vocab.txt").write_text("".join(f"\x1b[2Jw{k}\x07\x9b\n" for k in range(8)), "utf-8")
    run("design sensors w.npz -n 2 --labels y.txt --no-assess -o d.json")
    run("measure d.json w.npz -o r.csv")
    for text in (run("export d.json"), Path("r.csv").read_text("utf-8")):
        assert "[2Jw" in text
        assert text.replace("\n", "").isprintable()
    assert len(table("decode d.json r.csv")) == 120


def test_topics_show_their_top_words(words):
    facts = json.loads(run("design counts w.npz -n 2 --topics 2 --no-assess --json -o d.json"))
    tops = sorted(sorted(topic["words"][:4]) for topic in facts["topics"])
    assert tops == [["ash", "elm", "fir", "oak"], ["cat", "dog", "fox", "hen"]]
    assert len(table("export d.json --format topics")) == 16
    assert list(json.loads(run("decode d.json --json", "3,9\n"))) == [
        "topic_0",
        "topic_1",
        "suspects",
    ]


def test_spectra_from_a_table_to_mirror_images(spectra):
    shown = run(
        "design spectra s.csv -n 3 --photons 300 --crop 404 514 --exclude 430:440 --closed-set "
        "-o d.json"
    )
    assert "In simulation, an error of 1% needs" in shown
    model = fs.load("d.json")
    assert not model.masks_[:, (model.axis_ >= 430) & (model.axis_ <= 440)].any()
    run("measure d.json s.csv --simulate -o r.csv")
    assert table("decode d.json r.csv")["label"].tolist() == ["oil", "gin", "tea"]
    assert run("decode d.json", "900,900,900\n").startswith("unknown,")
    run("export d.json --format alp --size 60x8 --calibration 400,2 --seconds 0.01 -o masks")
    assert set(np.unique(Image.open("masks/mask_0.png"))) == {0, 255}
    run("export d.json -o masks.csv")
    run("design spectra s.csv --masks masks.csv --photons 300 --crop 404 514 --no-assess -o e.json")
    np.testing.assert_allclose(fs.load("e.json").shares_, model.shares_)


def test_a_background_in_raw_counts_is_not_taken_for_a_fraction(spectra):
    command = "design spectra s.csv -n 2 --background blank.csv --no-assess -o d.json"
    write_csv("blank.csv", ["wavenumber", "counts"], [[x, 50] for x in range(400, 520, 2)])
    assert "blank.csv sums to 3,000" in refusal(f"{command} --photons 300")
    run(f"{command} --exposure 1e4")
    np.testing.assert_array_equal(fs.load("d.json").background, [50] * 60)


def test_unmixing(spectra):
    run("design spectra s.csv -n 3 --photons 1e4 --unmix --nuisance tea --no-assess -o d.json")
    run("measure d.json s.csv -o r.csv")
    amounts = table("decode d.json r.csv")[["oil", "gin"]]
    np.testing.assert_allclose(amounts, np.eye(3, 2), atol=0.01)


@pytest.mark.parametrize(
    "data", ["sensors t.csv --labels kind -n 3", "spectra s.csv -n 3 --photons 30 --closed-set"]
)
def test_cascades_are_shown_beside_the_fixed_design(data, spectra):
    assert "fixed design of that cost" in run(f"design {data} --cascade --no-assess -o d.json")
    figures = json.loads(run("show d.json --json"))["cascade"]
    assert figures["mean_cost"] <= figures["fixed_cost"]


def test_stepping_follows_the_cascade(spectra):
    run("design spectra s.csv -n 3 --photons 30 --cascade --no-assess -o d.json")
    model = fs.load("d.json")
    rates = model.masks_ @ (gin := pd.read_csv("s.csv")["gin"].to_numpy()) / gin.sum()
    rng, expected, counts, sample = np.random.default_rng(0), [], [], model.start()
    while (step := sample.next()) is not None:
        expected.append({"mask": step.mask_index, "exposure": step.exposure})
        counts.append(rng.poisson(step.exposure * rates[step.mask_index]))
        sample.update(counts[-1:])
    answer = {"label": "gin", "probability": sample.probability, "cost": sample.cost}
    lines = run("step d.json", "\n".join(map(str, counts))).splitlines()
    assert list(map(json.loads, lines)) == [*expected, answer, expected[0]]
    garbled = run("step d.json", "\n".join(["1,2,3", "7#x", *map(str, counts)])).splitlines()
    assert [json.loads(line)["error"][:7] for line in garbled[1:4:2]] == ["line 1:", "line 2:"]
    assert garbled[4:] == lines


def test_a_cascades_masks_are_exported_without_exposures(spectra):
    run("design spectra s.csv -n 3 --photons 30 --cascade --closed-set --no-assess -o d.json")
    run("export d.json --format alp --size 60x8 --calibration 400,2 -o bank")
    assert list(pd.read_csv("bank/exposures.csv")) == ["mask", "file"]


def test_stepping_names_sensors_and_needs_a_cascade(design):
    assert "d.json: " in refusal("step d.json")
    run("design sensors t.csv -n 2 --labels kind --cascade --no-assess -o d.json")
    assert json.loads(run("step d.json", ""))["names"][0] in ("=1+1", "<script>")


def test_a_cascade_of_targets_is_designed_scored_and_stepped(survey):
    survey[["a", "b", "c"]].assign(size=10 * survey["a"] + survey["b"]).to_csv("s.csv", index=False)
    shown = run("design sensors s.csv -n 2 --targets size --max-deviation 5 --n-splits 1 -o d.json")
    assert "mean cost  relative error" in shown
    assert json.loads(run("evaluate d.json s.csv --json"))["figures"]["mean_cost"]["value"] < 1.5
    step, answer, *_, dead = map(json.loads, run("step d.json", "0.5\n-9999\n0").splitlines()[:-1])
    assert (step["names"], answer["cost"], dead["suspects"]) == (["a"], 1, ["a"])
    assert answer["values"]["size"] == pytest.approx(5, abs=1)
    assert answer["deviations"]["size"] < 5 < dead["deviations"]["size"]


def test_projections():
    run("design projections t.csv -n 2 --labels kind --noise 0.1 --no-assess -o d.json")
    weights = table("export d.json").iloc[:, 1:]
    np.testing.assert_allclose(weights, fs.load("d.json").projections_)


def test_curve():
    command = "curve sensors t.csv --labels kind --values 1,2,3 --target 0.95 --n-splits 2"
    assert json.loads(run(f"{command} --json -o c.csv"))["smallest"] == 2
    assert pd.read_csv("c.csv").query("design == 'designed'")["measurements"].tolist() == [1, 2, 3]
    shown = run("curve sensors t.csv --labels kind -n 2 --against resamples --n-splits 2 -o c.png")
    assert "<script>  100%" in shown
    assert Image.open("c.png").width > 100


def test_report(design):
    run("report d.json t.csv --target 0.9 --n-splits 1 -o page.html")
    run("report d.json")
    for page in ("page.html", "report.html"):
        assert "&lt;script&gt;" in Path(page).read_text("utf-8")


def test_the_demo_overwrites_nothing():
    # The README's examples run it, and use its files.
    assert "not empty" in refusal("demo -o .")


@pytest.mark.parametrize("family", ["sensors", "counts", "spectra", "projections"])
def test_every_parameter_is_an_option(family):
    from fewsense.cli.tasks import tasks_of
    from fewsense.estimator import estimator_class

    text = run(f"design {family} --help")
    for task in (task for task in tasks_of(family).values() if not task.fixed_task):
        for parameter in estimator_class(task.name)().get_params().keys() - {"verbose"}:
            assert f"--{parameter.replace('_', '-')}" in text
