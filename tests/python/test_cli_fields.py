"""Times, areas, several variables, meshes, models and filters on the command line."""

import io
import json
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fewsense as fs
from commands import refusal, run, table
from fewsense.io import Axis, Layout, ReadOptions, read

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def designed(arguments):
    run(f"design sensors {arguments} --no-assess -o d.json")
    return fs.load("d.json")


def test_a_map_is_weighted_by_area():
    latitudes = read(CASES / "globe.nc").latitudes
    for options, latitude in [("", 0), ("--weights 1", 80), ("--focus lat=70..90", 80)]:
        sensor = designed(f"{CASES / 'globe.nc'} -n 1 {options}").sensors_[0]
        assert latitudes[sensor] == latitude


def test_the_cells_of_a_globe_cover_it():
    north, east = np.arange(-87.5, 90, 5), np.arange(90, 450, 10) % 360
    axes = Axis("lat", north.tolist(), "degrees_north"), Axis("lon", east.tolist(), "degrees_east")
    areas = Layout((2, 36, 36), (Axis("depth", [0, 10]), *axes)).areas().reshape(2, 36, 36)
    bands = np.diff(np.sin(np.radians(np.arange(-90, 91, 5)))) / 2
    np.testing.assert_allclose(areas, np.broadcast_to(bands[:, None] / 36, areas.shape), rtol=1e-3)


def test_a_file_and_a_pipe_use_their_times():
    hours = pd.date_range("2024-01-01", periods=200, freq="h", name="time")
    X = np.sin(0.37 * np.arange(200)[:, None] + np.arange(5))
    X[:, 4] = 5 * np.cos(2 * np.pi * hours.hour / 24)
    X += np.random.default_rng(0).normal(0, 0.01, X.shape)
    pd.DataFrame(X, hours, list("abcde")).to_csv("log.csv")
    assert "the calendar alone" in run("design sensors log.csv -n 1 --n-splits 1 -o d.json")
    run("measure d.json log.csv -o readings.csv")
    answers = table("decode d.json readings.csv")
    assert np.abs(answers[list("abcde")].to_numpy() - X)[30:].mean() < 0.05
    piped = pd.read_csv(io.StringIO(run("decode d.json", Path("readings.csv").read_text())))
    pd.testing.assert_frame_equal(piped, answers)
    assert json.loads(run("evaluate d.json log.csv --json"))["value"] < 0.1
    assert designed("log.csv -n 1 --no-times").sensors_.tolist() == [4]
    designed("log.csv -n 1 --horizon 2h")
    assert "persistence" in run("evaluate d.json log.csv")


def test_one_probe_reads_every_variable_and_each_counts_alike():
    rng = np.random.default_rng(0)
    signals, west = rng.normal(size=(2, 80, 1, 1)), np.arange(4) < 2
    values = np.where(west, *signals) + rng.normal(0, 0.05, (2, 80, 3, 4))
    grid = ("time", "y", "x")
    sea = xr.Dataset(
        {"p": (grid, 1e4 * values[0], {"units": "Pa"}), "t": (grid, values[1], {"units": "K"})},
        {"time": np.arange(80.0), "y": np.arange(3.0), "x": np.arange(4.0)},
    )
    sea.to_netcdf("sea.nc")
    model = designed("sea.nc --variable p,t -n 2")
    assert np.diff(model.sensors_)[::2].tolist() == [12, 12]
    run("measure d.json sea.nc -o readings.csv")
    assert pd.read_csv("readings.csv").columns[2].startswith("t at y")
    run("decode d.json readings.csv -o back.nc")
    with xr.open_dataset("back.nc") as back:
        for name in "pt":
            assert back[name].units == sea[name].units
            assert (back[name] - sea[name]).std() < 0.1 * sea[name].std()
    sea[["p"]].to_netcdf("p.nc")
    sea[["t"]].to_netcdf("t.nc")
    np.testing.assert_array_equal(
        designed("p.nc t.nc --variable p,t -n 2").sensors_, model.sensors_
    )


@pytest.fixture
def flow():
    """Velocities on a strip of triangles, in twelve files."""
    meshio = pytest.importorskip("meshio")
    nodes = np.array([(k // 2, k % 2, 0) for k in range(16)], float)
    cells = [("triangle", np.arange(14)[:, None] + np.arange(3))]
    rng = np.random.default_rng(0)
    velocities = (rng.normal(size=(12, 2)) @ rng.normal(size=(2, 48))).reshape(12, 16, 3)
    for step, velocity in enumerate(velocities):
        by_cell = {"p": [velocity[:14, 0].copy()]}
        meshio.Mesh(nodes, cells, {"U": velocity}, by_cell).write(f"step{step}.vtu")
    return meshio, velocities


def test_a_field_on_a_mesh_goes_in_and_out(flow):
    meshio, velocities = flow
    files = " ".join(sorted(f"step{step}.vtu" for step in range(12)))
    model = designed(f"{files} -n 1")
    assert len(set(model.sensors_ // 3)) == 1 < len(model.sensors_)
    assert len(fs.plots.measurements(model).axes[0].collections[0].get_paths()) == 14
    run(f"measure d.json {files} -o readings.csv")
    run("decode d.json readings.csv -o back.vtu")
    np.testing.assert_allclose(
        meshio.read("back-10.vtu").point_data["U"], velocities[10], atol=1e-3
    )
    run("decode d.json readings.csv -o back.xdmf")
    series = read("back.xdmf", ReadOptions(variable="U"))
    np.testing.assert_allclose(series.values, velocities.reshape(12, -1), atol=1e-3)

    entries = "".join(f'<DataSet timestep="{k / 2}" file="step{k}.vtu"/>' for k in range(12))
    Path("all.pvd").write_text(f"<VTKFile><Collection>{entries}</Collection></VTKFile>")
    pressures = read("all.pvd", ReadOptions(variable="p"))
    np.testing.assert_array_equal(pressures.values, velocities[:, :14, 0])
    assert pressures.times[-1] == 5.5
    last = meshio.read("step11.vtu")
    meshio.Mesh(last.points[::-1], last.cells, last.point_data).write("step11.vtu")
    assert "at time 5.5 its nodes" in refusal("design sensors all.pvd --variable p -n 1")
    Path("cut.vtu").write_text(Path("step0.vtu").read_text()[:300])
    assert "cut.vtu: it is damaged" in refusal("design sensors cut.vtu -n 1")


def test_every_time_in_an_exodus_file_is_read(flow):
    meshio, velocities = flow
    mesh = meshio.read("step0.vtu")
    parts = {f"disp_{axis}": velocities[0, :, k] for k, axis in enumerate("xyz")}
    meshio.Mesh(mesh.points, mesh.cells, parts).write("modes.exo")
    with netCDF4.Dataset("modes.exo", "a") as file:
        file["time_whole"][:3] = [0, 1, 2]
        for k in range(3):
            file[f"vals_nod_var{k + 1}"][:3] = velocities[:3, :, k]
    np.testing.assert_array_equal(read("modes.exo").values, velocities[:3].reshape(3, -1))


def test_models_are_designed_from_and_not_scored_as_snapshots():
    modes = np.sin(np.pi * np.arange(1, 6)[:, None] * np.linspace(0, 1, 60))
    np.savez("beam.npz", shapes=modes, power=np.arange(5.0, 0, -1))
    np.save("covariance.npy", modes.T @ modes)
    shown = run("design sensors beam.npz --modes --criterion determinant -n 6 -o d.json")
    assert "condition number" in shown
    expected = fs.SensorReconstructor(6, criterion="determinant").fit_modes(modes).sensors_
    np.testing.assert_array_equal(fs.load("d.json").sensors_, expected)
    expected = fs.SensorReconstructor(2).fit_modes(modes, [5, 4, 3, 2, 1]).gains_
    np.testing.assert_allclose(designed("beam.npz --modes --variances power -n 2").gains_, expected)
    assert designed("covariance.npy --covariance -n 5").gains_.sum() == pytest.approx(1)
    for file, flag in [("beam.npz", "--modes"), ("covariance.npy", "--covariance")]:
        shown = run(f"design sensors {file} -n 2 -o d.json")
        assert flag in shown
        assert fs.evaluation.stored_assessment(fs.load("d.json")) is None


def test_filters_and_bands_are_chosen_by_name():
    rng = np.random.default_rng(0)
    X, axis = rng.normal(size=(100, 12)), np.arange(400, 520, 10)
    np.savez("light.npz", X=X, wavelength=axis, sugar=X[:, 4:7].sum(axis=1))
    # The filters are measured on a finer axis.
    fine = np.arange(390, 530, 5)
    curves = {f"BP{centre}": abs(fine - centre) < 12 for centre in (420, 450, 490)}
    pd.DataFrame({"wavelength": fine} | curves).astype(float).to_csv("filters.csv", index=False)
    common = "light.npz --targets sugar -n 1"
    assert designed(f"{common} --catalogue filters.csv").get_feature_names_out() == ["BP450"]
    assert "BP450" in run("show d.json")
    assert designed(f"{common} --catalogue filters.csv --exclude BP45*").sensors_ != [1]
    assert designed(f"{common} --bands 2,3").get_feature_names_out() == ["440 to 460"]
    run("measure d.json light.npz -o readings.csv")
    np.testing.assert_allclose(
        table("decode d.json readings.csv").sugar, X[:, 4:7].sum(1), atol=1e-3
    )
