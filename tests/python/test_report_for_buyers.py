"""What someone who will buy hardware must find on the page."""

import re
from pathlib import Path

import numpy as np
import pytest

import fewsense as fs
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
