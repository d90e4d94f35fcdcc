import re
import shutil
import subprocess

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewsense as fs
from fewsense.io import Axis, Layout
from fewsense.report import report_html, write_report
from fewsense.report.markup import picture
from pages import Page

NAMES = ["<script>alert(1)</script>", "=1+1", "$x^$", '"><img src=x>', "_猫\\$", "bell\a"]


def quick(n_sensors, **options):
    return fs.SensorClassifier(n_sensors, decoder="linear", **options)


def on_grid(layout, *sensors):
    rows = np.random.default_rng(0).normal(size=(30, np.prod(layout.shape)))
    model = quick(len(sensors), include=sensors).fit(rows, np.arange(30) % 2)
    model.design_.set_note("layout", layout.to_note())
    return model


@pytest.fixture(scope="module")
def awkward_page():
    classes = np.arange(90) % 3
    rows = np.random.default_rng(0).normal(size=(90, 6)) + 3 * np.eye(6)[classes]
    X, y = pd.DataFrame(rows, columns=NAMES), np.array(NAMES)[classes]
    model = quick(5).fit(X, y)
    html = report_html(model, X, y, title="</title><script>", target=0.8, n_splits=2)
    assert fs.evaluation.stored_assessment(model) is None
    return html


def test_a_page_opens_with_the_recommendation_and_fetches_nothing(awkward_page):
    page = Page(awkward_page)
    assert re.search(r"Measure 5 of the 6 columns.*accuracy is 9\d\.\d%.*80\.0% is met", page.text)
    assert len(page.pictures) == 9
    assert "The leading modes" not in page.pictures
    assert not re.search(r"https?:|url\(|href=", awkward_page)


def test_users_text_stays_text(awkward_page):
    page = Page(awkward_page)
    assert "script" not in page.tags
    assert page.tags.count("img") == len(page.pictures)
    assert all(name in page.text for name in NAMES[:3])
    assert {"=1+1 (3)", "$x^$ (1)"} <= set(page.pictures["What is mistaken for what"])
    assert set(NAMES[:3]) <= set(page.pictures["The classes"])
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 6)), columns=NAMES)
    model = fs.SensorReconstructor(2).fit(X)
    modes = picture(fs.plots.modes(model, fs.evaluation.explain(model, X)), "Modes", "")
    assert {"_猫\\$", "bell "} <= set(Page(modes).pictures["Modes"])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs the chromium browser")
def test_a_browser_draws_the_page(awkward_page, tmp_path):
    (tmp_path / "report.html").write_text(awkward_page, "utf-8")
    command = [
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1000,1500"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        *("--dump-dom", (tmp_path / "report.html").as_uri()),
    ]
    page = Page(
        subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    )
    assert "script" not in page.tags
    assert NAMES[0] in page.text
    # Below the opening, only the pictures are this blue.
    pixels = np.array(Image.open(tmp_path / "page.png").convert("RGB"))[600:]
    assert (pixels == (0x1F, 0x66, 0xB0)).all(2).sum() > 5000


def test_sensors_are_drawn_and_named_at_their_row_and_column():
    model = on_grid(Layout((3, 7)), 5, 15)
    axes = fs.plots.measurements(model).axes[0]
    assert axes.collections[-1].get_offsets().tolist() == [[5, 0], [1, 2]]
    assert axes.yaxis_inverted()
    assert "row 2, column 1" in report_html(model)
    other_way = fs.plots.measurements(model, shape=(7, 3)).axes[0]
    assert other_way.collections[-1].get_offsets().tolist() == [[2, 1], [0, 5]]
    with pytest.raises(ValueError, match="does not hold 21 columns"):
        fs.plots.measurements(model, shape=(4, 4))


def test_projections_are_drawn_on_a_grid_that_is_not_square():
    rows = np.random.default_rng(0).normal(size=(60, 21))
    rows[:, 2 * 7 + 1] *= 30
    model = fs.ProjectionReconstructor(2, noise=0.1).fit(rows)
    model.design_.set_note("layout", Layout((3, 7)).to_note())
    *panels, _bar = fs.plots.measurements(model).axes
    drawn = np.array([axes.collections[0].get_array() for axes in panels])
    np.testing.assert_allclose(drawn, model.projections_.reshape(2, 3, 7))
    assert np.unravel_index(np.abs(drawn).argmax(), drawn.shape)[1:] == (2, 1)
    assert (panels[0].get_xlim(), panels[0].get_ylim()) == ((-0.5, 6.5), (2.5, -0.5))


LATITUDE = Axis("lat", [40, 30, 20], "degrees_north")
LONGITUDE = Axis("lon", [100, 110], "degrees_east")
STATIONS = (Axis("lat", [1, 2, 3], "degrees_north"), Axis("lon", [9, 7, 8], "degrees_east"))


@pytest.mark.parametrize(
    ("layout", "sensor", "place"),
    [
        (Layout((3, 2), (LATITUDE, LONGITUDE)), 3, [110, 30]),
        (Layout((2, 4, 3)), 20, [2, 1]),
        (Layout((2, 3, 4)), 18, [2, 1]),
        (Layout((3,), points=STATIONS), 1, [7, 2]),
    ],
    ids=["map", "colour", "layers", "stations"],
)
def test_sensors_are_drawn_in_every_kind_of_layout(layout, sensor, place):
    axes = fs.plots.measurements(on_grid(layout, sensor)).axes[0]
    assert axes.collections[-1].get_offsets().tolist() == [place]


def test_a_field_with_land_gets_its_error_map():
    rng = np.random.default_rng(0)
    fields = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 6)) + 0.1 * rng.normal(size=(60, 6))
    fields[:, 4] = np.nan
    model = fs.SensorReconstructor(2).fit(fields)
    model.design_.set_note("layout", Layout((3, 2), (LATITUDE, LONGITUDE)).to_note())
    scores = fs.assess(model, fields).designed
    drawn = fs.plots.errors(model, scores).axes[0].collections[0].get_array()
    np.testing.assert_allclose(drawn.filled(np.nan).ravel(), scores.output_errors)
    assert "latitude" in Page(report_html(model)).pictures["Where the error is"]


def test_a_spectral_cascades_page_says_that_it_is_simulated():
    spectra = fs.datasets.synthetic_raman()
    values, names = spectra.values[:3, ::8], spectra.names[:3]
    fixed = fs.SpectrumClassifier(2, photons=40, closed_set=True)
    model = fs.Cascade(fixed, min_exposure=5).fit(values, names)
    fs.assess(model, values, names, n_splits=1)
    page = Page(report_html(model))
    assert "Measure until sure" in page.text
    assert "simulated accuracy" in page.text
    assert "steps, on average" in page.text
    assert f"{model.mean_cost_:.4g}" in page.pictures["Measuring until sure"]


def test_a_failed_report_leaves_the_earlier_one(tmp_path):
    model, path = on_grid(Layout((3, 7)), 5), tmp_path / "report.html"
    style = dict(matplotlib.rcParams)
    write_report(model, path)
    assert dict(matplotlib.rcParams) == style
    earlier = path.read_text("utf-8")
    assert "has not been scored" in earlier
    with pytest.raises(ValueError, match="3 columns"):
        write_report(model, path, np.zeros((5, 3)), [0, 1, 0, 1, 0])
    assert path.read_text("utf-8") == earlier
    assert list(tmp_path.iterdir()) == [path]
