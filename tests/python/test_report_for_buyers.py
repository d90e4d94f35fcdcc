"""What someone who will buy hardware must find on the page."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fewsense as fs
from commands import run
from fewsense.io import Layout
from fewsense.report import report_html
from pages import Page

STAGES = [f"Chronic obstructive pulmonary disease, stage {stage}" for stage in ("II", "IV")]


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written():
    return Page(Path("report.html").read_text("utf-8"))


def waves(n_rows=80):
    """Smooth fields on a grid of 6 x 8."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:6, :8]
    modes = np.array([np.cos(x / 4), np.sin(x / 3 + y / 4), np.cos(y / 2)]).reshape(3, -1)
    return rng.normal(size=(n_rows, 3)) @ modes + 0.01 * rng.normal(size=(n_rows, 48))


def on_grid(rows, n_sensors, **options):
    model = fs.SensorReconstructor(n_sensors, **options).fit(rows)
    model.design_.set_note("layout", Layout((6, 8)).to_note())
    return model


def test_a_field_opens_with_its_variable_error_gain_and_cost():
    attributes = {"units": "degC", "long_name": "Sea <b>temperature"}
    places = {"time": pd.date_range("2020", periods=80), "lat": range(6), "lon": range(8)}
    xr.DataArray(waves().reshape(80, 6, 8), places, name="sst", attrs=attributes).to_netcdf("s.nc")
    np.save("costs.npy", np.arange(48) + 100)
    said = run("design sensors s.nc -n 3 --include 0 --costs costs.npy --existing 1 --n-splits 2")
    run("report design.json")
    model, text = fs.load("design.json"), written().text
    found = fs.evaluation.stored_assessment(model)
    ours, theirs = (found[key].figures.rmse.value for key in ("designed", "existing"))
    gain = 1 - found.designed.value / found.existing.value
    total = (model.sensors_ + 100).sum()
    for opening in (said, text):
        assert "Add 2 sensors to the 1 installed" in opening
        assert "estimate Sea <b>temperature (sst) at every place" in opening
        assert f"error is {ours:#.3g} degC. That is {gain:.0%} better than" in opening
        assert f"design's {theirs:#.3g} degC" in opening
        assert f"cost {total} in all; the new ones cost {total - 100}." in opening
        assert "Your existing design costs 101." in opening
    assert "102" not in text.partition("Settings:")[2]
    assert {"mean sst (degC)", "your existing design"} <= set(written().pictures["The sensors"])


def test_a_map_parts_installed_new_and_forbidden_places_on_a_fitting_scale():
    rows = waves()
    rows[:, 47] += 1000
    model = on_grid(rows, 3, include=[9], exclude=range(16, 32))
    axes = fs.plots.measurements(model).axes[0]
    means, forbidden = axes.collections[:2]
    marks = {drawn.get_label(): drawn.get_offsets().tolist() for drawn in axes.collections[2:]}
    assert marks["installed"] == [[1, 1]]
    assert marks["new"] == [[j % 8, j // 8] for j in model.sensors_[1:]]
    assert np.flatnonzero(forbidden.get_array()).tolist() == list(range(16, 32))
    assert means.colorbar.extend in ("max", "both")
    assert means.get_clim()[1] < 1000


def test_devices_long_names_and_the_commands_notes_reach_the_page():
    rng = np.random.default_rng(0)
    stages = np.arange(90) % 2
    table = pd.DataFrame(rng.normal(size=(90, 3)) + stages[:, None], columns=["a", "b", "c"])
    table["smoker"] = np.array(["never", "former", "daily"])[stages + (rng.random(90) < 0.3)]
    table["<i>remark"] = [f"visit of day {day}" for day in rng.permutation(90)]
    table.assign(stage=np.array(STAGES)[stages]).to_csv("t.csv", index=False)
    run("design sensors t.csv --labels stage -n 2 --existing smoker,a,b --n-splits 1")
    run("report design.json")
    page = written()
    assert "Use 2 of the 4 devices" in page.text
    assert re.findall(r"(\d) devices?", page.text.partition("Scored")[0])[1:] == list("2324")
    assert "smoker" in page.pictures["What each measurement adds"]
    assert "not used as measurements: <i>remark" in page.text
    assert all(name in " ".join(page.pictures["What is mistaken for what"]) for name in STAGES)


def test_one_held_out_subject_gives_no_interval():
    rows = waves()[:, ::6]
    model = fs.SensorReconstructor(2).fit(rows)
    found = fs.assess(model, rows, groups=np.arange(80) % 3, n_splits=1)
    for text in (str(found), Page(report_html(model)).text):
        assert "too few samples for an interval" in text
        assert not re.search(r"\binf\b", text)


def test_devices_keep_the_names_that_they_were_given():
    rows, devices = waves(), {"mast": [0, 1], "buoy": [20, 30, 47]}
    model = fs.SensorReconstructor(2, column_groups=devices, include=[0, 20]).fit(rows)
    assert re.search("1mast.*2buoy", Page(report_html(model)).text)


def test_each_target_has_its_error_units_and_correlations():
    rows = np.random.default_rng(0).normal(size=(120, 5))
    table = pd.DataFrame(rows[:, :3], columns=["a", "b", "c"])
    table["pressure"] = 1e4 + 50 * rows[:, 0] + rows[:, 3]
    table["flow (m/s)"] = rows[:, 1] + rows[:, 4]
    header, _, body = table.to_csv(index=False).partition("\n")
    Path("t.csv").write_text(f"{header}\nmV,mV,mV,kPa,m/s\n{body}")
    said = run("design sensors t.csv --targets 'pressure,flow (m/s)' -n 2 --n-splits 1")
    assert re.search(r"Typical errors: [\d.]+ kPa for pressure, [\d.]+ m/s for flow", said)
    run("report design.json")
    assert re.search(r"pressure[\d.]+ kPa1\.00flow \(m/s\)[\d.]+ m/s0\.[4-8]\d", written().text)

    model, X, y = fs.load("design.json"), table.iloc[:, :3], table.iloc[:, 3:]
    answered = np.corrcoef(model.predict(X).T, y.T).diagonal(2)
    np.testing.assert_allclose(fs.evaluate(model, X, y).output_correlations, answered, 1e-6)
    why = fs.evaluation.explain(model, X, y)
    expected = np.corrcoef(model.transform(X).T, y.T)[:2, 2:]
    np.testing.assert_allclose(why.correlations, expected, atol=1e-6)
    drawn = fs.plots.correlations(model, why).axes[0].images[0].get_array()
    np.testing.assert_allclose(drawn, expected, atol=1e-6)


def test_likeness_is_the_squared_partial_correlation():
    rows = waves()
    model = fs.SensorReconstructor(3).fit(rows)
    why = fs.evaluation.explain(model, rows)
    for column in set(range(48)) - set(model.sensors_):
        precision = np.linalg.inv(np.cov(rows[:, [*model.sensors_, column]].T))
        squares = precision[3, :3] ** 2 / precision[3, 3] / precision.diagonal()[:3]
        assert why.likeness[column] == pytest.approx(squares.max(), abs=1e-4)
        assert why.stands_in_for[column] == model.sensors_[squares.argmax()]


def test_the_stability_map_says_what_would_do_as_well(monkeypatch):
    rows = waves()
    model = on_grid(rows, 3, include=[9], exclude=range(16, 32))
    traced = fs.curve(model, rows, against="resamples", n_splits=1)
    traced["chosen"] = 1.0 * ~np.isin(np.arange(48), model.sensors_[1:])
    monkeypatch.setattr(fs.evaluation, "curves", lambda *_, **__: [traced])
    page = Page(report_html(model, rows, n_splits=1))
    assert "chose none of the 2 recommended pixels, so the rows do not single out" in page.text
    assert "likeness to a sensor" in page.pictures["How stable the choice is"]
    offered = {int(row) for row in re.findall(r"row (\d), column \d \(\d+%\)", page.text)}
    assert offered
    assert offered.isdisjoint({2, 3})


@pytest.mark.parametrize(
    ("existing", "keeps"),
    [([2, 3], True), ([7], False), ([2, 3, 4, 5], False), ([0], False), ([0, 1], True)],
    ids=["within", "forbidden", "too dear", "half a device", "a whole device"],
)
def test_an_existing_design_that_breaks_the_limits_is_marked(existing, keeps):
    rows = waves()[:, ::6]
    limits = {"exclude": [7], "costs": np.ones(8), "budget": 3, "column_groups": [[0, 1]]}
    model = fs.SensorReconstructor(2, **limits).fit(rows)
    assert fs.assess(model, rows, existing=existing, n_splits=1).existing.keeps_limits == keeps
    assert ("breaks your limits" in report_html(model)) != keeps


def test_curves_mark_what_breaks_the_limits_and_keep_refusals_out_of_captions():
    rows = waves()[:, ::6]
    model = fs.SensorReconstructor(3, include=[0, 1], costs=np.ones(8), budget=3).fit(rows)
    html = report_html(model, rows, n_splits=1)
    assert "breaks the limits" in Page(html).pictures["The number of measurements"]
    assert "n_sensors is 1" in html.partition("Why some designs are left out")[2]
    assert not any("n_sensors" in text for text in re.findall("<figcaption>.*?</figcaption>", html))
