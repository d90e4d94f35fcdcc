"""The command line, from references or mixtures to a calibrated instrument and a map."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner

import fewsense as fs
from fewsense.cli import main
from fewsense.io import write_csv

AXIS = np.arange(400, 1000, 10)
NAMES = ["oil", "gin", "tea"]
SPECTRA = (np.exp(-(((AXIS - np.c_[[520, 700, 850]]) / 30) ** 2)) + 0.01) * np.c_[[3, 1, 2]]


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(command):
    return pd.read_csv(io.StringIO(run(command)))


@pytest.fixture(autouse=True)
def references(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("s.csv", ["wavenumber", *NAMES], np.c_[AXIS, SPECTRA.T].tolist())


def test_strangers_are_stated_and_come_with_their_nearest_match():
    shown = run("design spectra s.csv -n 4 --photons 300 --stranger-rate 0.4 --no-assess -o d.json")
    assert "of good samples are refused. Naming only 40% of those strangers needs" in shown
    assert json.loads(run("show d.json --json"))["stranger_rate"] < 0.5
    model = fs.load("d.json")
    np.save("r.npy", 5 * model.transform([[0.2, 0, 0.7] @ SPECTRA, SPECTRA[1]]))
    answers = table("decode d.json r.npy")
    assert answers[["label", "nearest"]].to_numpy().tolist() == [["unknown", "tea"], ["gin", "gin"]]


def test_amounts_are_in_units_of_the_references_and_are_mapped():
    shown = run("design spectra s.csv --unmix -n 4 --photons 1e5 --no-assess -o d.json")
    assert "in units of the references as supplied" in shown
    counts = fs.load("d.json").transform([[0.5, 0.5, 0] @ SPECTRA])
    np.save("r.npy", counts)
    columns = ["oil", "gin", "oil_share_of_light", "gin_share_of_light"]
    found = table("decode d.json r.npy")[columns]
    np.testing.assert_allclose(found, [[0.5, 0.5, 0.75, 0.25]], atol=2e-3)
    np.save("raster.npy", np.tile(counts, (2, 3, 1)))
    assert "2 x 3 pixels" in run("map d.json raster.npy -o map.tif")
    np.testing.assert_allclose(tifffile.imread("map.tif")[0], 0.5, atol=2e-3)


def test_mixtures_design_and_standards_calibrate():
    amounts = np.random.default_rng(0).uniform(0.2, 1, (14, 3))
    write_csv("m.csv", [*NAMES, *AXIS], np.c_[amounts, amounts @ SPECTRA].tolist())
    command = "design spectra m.csv --unmix --targets oil,gin,tea -n 3 --photons 1e6 --n-splits 1"
    assert "units of the calibration mixtures' targets" in run(f"{command} -o d.json")
    counts = 0.7 * fs.load("d.json").transform(amounts @ SPECTRA)
    headings = fs.load("d.json").get_feature_names_out()
    write_csv("r.csv", [*headings, *NAMES], np.c_[counts, amounts].tolist())
    run("calibrate d.json r.csv -o c.json")
    np.testing.assert_allclose(fs.load("c.json").decode(counts), amounts, atol=0.01)
