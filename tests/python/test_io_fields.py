"""Fields are matched by place, variable and units, and go back out as they came in."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fewsense as fs
from commands import chosen, invoke, refusal, run, sensors, table
from fewsense.io import ReadOptions, read

RNG = np.random.default_rng(0)
VALUES = (RNG.normal(size=(30, 3)) @ RNG.normal(size=(3, 12))).reshape(30, 3, 4)
DAYS = pd.date_range("2020-01-01", periods=30)
LAT, LON = [-10.0, 7.6e-06, 10.0], [265.0, 275.0, 285.0, 295.0]
CURVED = {
    "lat": (
        ("j", "i"),
        np.add.outer([0.0, 10, 20], [0.1, 0.2, 0.3, 0.4]),
        {"units": "degrees_north"},
    ),
    "lon": (
        ("j", "i"),
        np.add.outer([0.1, 0.2, 0.3], [0.0, 10, 20, 30]),
        {"units": "degrees_east"},
    ),
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sea(units="degC"):
    attributes = {"units": units, "long_name": "Sea temperature"}
    field = (("time", "lat", "lon"), VALUES.copy(), attributes)
    return xr.Dataset({"sst": field}, {"time": DAYS, "lat": LAT, "lon": LON})


def curved():
    return xr.Dataset({"sst": (("time", "j", "i"), VALUES)}, {"time": DAYS, **CURVED})


def stations():
    numbers = 29075001 + np.arange(12)
    return xr.Dataset(
        {"t": (("time", "station"), VALUES.reshape(30, 12))}, {"time": DAYS, "station": numbers}
    )


@pytest.mark.parametrize(
    ("make", "rearrange"),
    [
        (curved, lambda d: d.isel(j=slice(None, None, -1))),
        (stations, lambda d: d.roll(station=1, roll_coords=True)),
        (sea, lambda d: d.transpose("lon", "time", "lat").isel(lat=[2, 1, 0])),
        (sea, lambda d: d.assign_coords(lon=d.lon - 360).rename(lat="latitude", lon="longitude")),
    ],
)
def test_another_order_is_matched_by_place(make, rearrange):
    make().to_netcdf("a.nc")
    rearrange(make()).to_netcdf("b.nc")
    assert_array_equal(read(["a.nc", "b.nc"]).values[30:], VALUES.reshape(30, 12))
    chosen("a.nc -n 2")
    assert run("measure d.json b.nc") == run("measure d.json a.nc")


def test_other_places_variables_and_units_are_refused_naming_both():
    sea().to_netcdf("a.nc")
    sea("K").to_netcdf("kelvin.nc")
    sea("degrees_Celsius").to_netcdf("same.nc")
    sea().rename(sst="salinity").to_netcdf("salt.nc")
    sea().assign_coords(lat=[20, 30, 40]).to_netcdf("north.nc")
    sea().assign(salinity=sea().sst + 35).to_netcdf("both.nc")
    chosen("a.nc -n 2")
    causes = {"kelvin": ("in K", "degC"), "salt": ("salinity", "sst"), "north": ("nothing at",)}
    for name, words in causes.items():
        for command in (
            f"measure d.json {name}.nc",
            f"design sensors a.nc {name}.nc -n 2 -o e.json",
        ):
            assert all(word in refusal(command) for word in words)
    readings = run("measure d.json a.nc")
    for same in ("same.nc", "both.nc", "salt.nc --variable salinity"):
        assert run(f"measure d.json {same}") == readings
    header, rest = readings.split("\n", 1)
    assert "in K, but in degC" in refusal("decode d.json", f"{header}\n,K,K\n{rest}")
    xr.Dataset({"r": (("time", "probe"), np.ones((4, 2)), {"units": "K"})}).to_netcdf("r.nc")
    assert "in K, but in degC" in refusal("decode d.json r.nc")


def test_readings_in_netcdf_go_to_the_sensors_that_they_stand_near():
    sea().to_netcdf("a.nc")
    columns = [sensor["column"] for sensor in sensors("a.nc -n 3")][::-1]
    buoys = sea().stack(buoy=("lat", "lon")).isel(buoy=columns).reset_index("buoy")
    buoys.assign_coords(lat=buoys.lat + 0.3).to_netcdf("r.nc")
    run("measure d.json a.nc -o r.csv")
    assert run("decode d.json r.nc") == run("decode d.json r.csv")


def test_snapshots_with_a_scalar_time_are_a_row_each():
    for day in range(3):
        sea().isel(time=day).to_netcdf(f"{day}.nc")
    data = read(["0.nc", "1.nc", "2.nc"])
    assert_array_equal(data.values, VALUES[:3].reshape(3, 12))
    assert_array_equal(data.times, DAYS[:3])


def test_places_as_the_conventions_give_them():
    lat, lon = CURVED["lat"][1], CURVED["lon"][1]
    radians = {n: (d, np.radians(v), {"units": "radians"}) for n, (d, v, _) in CURVED.items()}
    curved().assign_coords(lat=curved().lat.T, lon=curved().lon.T).to_netcdf("turned.nc")
    curved().assign_coords(radians).to_netcdf("radians.nc")
    xr.Dataset(CURVED).to_netcdf("groups.nc", group="geolocation")
    curved().drop_vars(["lat", "lon"]).to_netcdf("groups.nc", "a", group="science")
    for name in ("turned.nc", "radians.nc", "groups.nc"):
        places = read(name).layout.places()
        assert_allclose([places["lat"], places["lon"]], [lat.ravel(), lon.ravel()])
    curved().expand_dims(depth=[5, 50], axis=1).to_netcdf("deep.nc")
    assert read("deep.nc").layout.describe(13) == "column 13 (0.2°N 10.1°E, depth 50)"


def test_masked_cells_may_have_no_place():
    field = curved().copy(deep=True)
    field.sst[:, 0, 0] = field.lat.values[0, 0] = np.nan
    field.to_netcdf("a.nc")
    assert "column 0 " not in " ".join(chosen("a.nc -n 3 --min-distance 500"))
    run("measure d.json a.nc")
    run("report d.json")


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("u1", {"valid_range": np.uint8([0, 250])}),
        ("i1", {"valid_range": np.int8([0, -6]), "_Unsigned": "true"}),
        ("i2", {"valid_max": np.int16(250), "scale_factor": 2.0}),
    ],
)
def test_flags_outside_the_valid_range_are_missing(kind, attributes):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", 2)
        file.createDimension("x", 3)
        ice = file.createVariable("ice", kind, ("time", "x"))
        ice[:] = np.array([[0, 250, 251], [200, 254, 7]]).astype(kind)
        ice.setncatts(attributes)
    expected = np.array([[0, 250, np.nan], [200, np.nan, 7]]) * attributes.get("scale_factor", 1)
    assert_array_equal(read("a.nc").values, expected)


def in_calendar(calendar):
    return sea().assign_coords(
        time=xr.date_range("2001-02-20", periods=30, freq="18h", calendar=calendar, use_cftime=True)
    )


def in_fractions_of_days():
    return sea().assign_coords(
        time=("time", np.float32(np.arange(30) / 7), {"units": "days since 2000-01-01"})
    )


INPUTS = {
    "noleap": lambda: in_calendar("noleap"),
    "360_day": lambda: in_calendar("360_day"),
    "valid_time": lambda: sea().rename(time="valid_time").assign_coords(number=0),
    "curvilinear": curved,
    "one depth, time last": lambda: sea().expand_dims(depth=[5.0]).transpose(..., "time"),
    "fractions of days": in_fractions_of_days,
    "seconds": lambda: sea().assign_coords(
        time=("time", np.float32(np.arange(30) / 10), {"units": "s"})
    ),
    "named stations": lambda: (
        stations().assign_coords(station=list("abcdefghijkl")).rename(t="sst")
    ),
}


@pytest.mark.parametrize("name", INPUTS)
def test_a_field_written_back_aligns_with_its_input(name):
    INPUTS[name]().to_netcdf("a.nc")
    chosen("a.nc -n 4")
    run("measure d.json a.nc -o r.csv")
    run("decode d.json r.csv -o out.nc")
    given, written = (xr.load_dataset(file).sst for file in ("a.nc", "out.nc"))
    assert (written.dims, written.attrs, set(written.coords)) == (
        given.dims,
        given.attrs,
        set(given.coords),
    )
    assert (given - written).shape == given.shape
    assert_allclose(given - written, 0, atol=0.2)


def test_costs_are_matched_by_place_from_a_table_or_a_variable():
    cost = xr.DataArray(np.arange(1.0, 13).reshape(3, 4), {"lat": LAT, "lon": LON})
    coast = sea().where(cost != 2)
    coast.assign(price=cost.T).to_netcdf("a.nc")
    cost.where(cost != 2).isel(lat=[2, 1, 0]).to_dataset(name="cost").to_netcdf("costs.nc")
    rows = cost.to_dataframe("cost").reset_index().round(2).query("cost != 2")[::-1]
    rows.assign(lon=rows.lon - 360).to_csv("costs.csv", index=False)
    for costs in ("price", "costs.nc", "costs.nc:cost", "costs.csv", "costs.csv:cost"):
        found = sensors(f"a.nc --costs {costs} --budget 9")
        assert [sensor["cost"] for sensor in found] == [sensor["column"] + 1 for sensor in found]
    rows[1:].to_csv("costs.csv", index=False)
    assert "no value for 10°N 65°W" in refusal(
        "design sensors a.nc --costs costs.csv --budget 9 -o d.json"
    )


def test_stations_go_to_the_nearest_cell_with_values():
    sea().where((sea().lat < 5) | (sea().lon != 275)).to_netcdf("a.nc")
    Path("buoys.csv").write_text("name,Latitude,Longitude\nPapa,-9,-66\nLima,9,-83\n")
    assert chosen("a.nc -n 2 --include buoys.csv") == ["10°S 65°W", "10°N 75°W"]
    assert (
        "Papa is taken for 10°S 65°W, 156"
        in invoke("design sensors a.nc -n 2 --no-assess --include buoys.csv -o d.json").stderr
    )
    assert sensors("a.nc -n 1 --include '0°N 85°W'")[0]["column"] == 5
    run("export d.json -o old.csv")
    assert sensors("a.nc -n 1 --include old.csv")[0]["column"] == 5


@pytest.mark.parametrize("name", ["a.npz", "a.nc"])
def test_a_probe_reads_every_component_of_its_node(name):
    places = np.column_stack([0.6 * np.arange(20), np.zeros(20)])
    motion = np.random.default_rng(1).normal(size=(40, 20, 3)) * np.linspace(3, 1, 20)[:, None]
    np.savez("a.npz", u=motion, coords=places)
    xr.Dataset(
        {"u": (("time", "node", "k"), motion), "coords": (("node", "xy"), places)}
    ).to_netcdf("a.nc")
    columns = np.sort([sensor["column"] for sensor in sensors(f"{name} -n 3 --min-distance 3")])
    nodes = columns[::3] // 3
    assert_array_equal(columns, (3 * nodes[:, None] + np.arange(3)).ravel())
    assert (len(nodes), np.diff(nodes).min() >= 5) == (3, True)
    assert table(f"measure d.json {name}").shape == (40, 9)


def test_a_grid_in_columns_matches_the_same_in_rows():
    scipy.io.savemat("a.mat", {"X": VALUES.reshape(30, 12, order="F")})
    np.save("a.npy", VALUES)
    chosen("a.mat --shape 3x4 -n 4")
    assert run("measure d.json a.npy") == run("measure d.json a.mat")
    run("measure d.json a.mat -o r.csv")
    run("decode d.json r.csv -o out.nc")
    assert_allclose(xr.load_dataset("out.nc").X, VALUES, atol=0.2)


def test_a_design_that_notes_no_format_took_matlab_grids_by_rows():
    scipy.io.savemat("a.mat", {"X": VALUES.reshape(30, 12), "shape": [3, 4]})
    model = fs.SensorReconstructor(1, include=[1]).fit(VALUES.reshape(30, 12))
    model.design_.set_note("layout", '{"shape": [3, 4]}')
    model.save("d.json")
    assert_allclose(table("measure d.json a.mat")["row 0, column 1"], VALUES[:, 0, 1])


def test_nested_structs_in_matlab_7_3():
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        file["run/flow/u"] = VALUES.T
        for name, kind in (("run", "struct"), ("run/flow", "struct"), ("run/flow/u", "double")):
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    assert_array_equal(
        read("a.mat", ReadOptions(variable="run.flow.u")).values, VALUES.reshape(30, 12)
    )


def test_codes_of_missing_values_in_an_array():
    np.save("a.npy", np.int16([[1, -1], [3, 4]]))
    assert_array_equal(read("a.npy", ReadOptions(missing=("-1",))).values, [[1, np.nan], [3, 4]])
