"""Small files with the layouts of real exports and invented numbers, in tests/cases."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from fewsense.cli import main
from fewsense.io import ReadOptions, read
from fewsense.io.spectra import read_spectra

CASES = Path(__file__).parents[1] / "cases"
X = np.arange(500, 620, 10)
A = np.array([10, 12, 15, 40, 90, 40, 15, 12, 11, 10, 10, 10])
B = np.array([10, 10, 10, 11, 12, 15, 40, 90, 40, 15, 12, 10])
PAIR = ["first", "second"]
SQUARE = [(0, 0), (0, 5), (5, 0), (5, 5)]

#: Each file's axis, spectra, unit and names, or None for the file's own.
SPECTRA = {
    "axis_pairs.txt": (X[2:], [A[2:], B[:-2]], "nm", PAIR),
    "axis_pairs_xy.csv": (X[2:], [A[2:], B[:-2]], "", PAIR),
    "avantes_unit.trt": (X, [A], "nm", None),
    "avantes_nul.trt": (X, [A], "nm", None),
    "avantes_columns.ttt": (X, [2 * A], "nm", None),
    "jaz_columns.jaz": (X, [A], "", None),
    "underscore_columns.csv": (X, [A], "1/cm", None),
    "witec_table.txt": (X, [A, B], "1/cm", PAIR),
    "witec_blocks.txt": (X, [A, B], "nm", PAIR),
    "witec_struct.mat": (X, [A, B, A + B], "1/cm", [f"witec_struct {k}" for k in range(3)]),
    "micrometres.csv": (X, [A], "nm", None),
    "wasatch_cropped.csv": (X[3:], [A[3:]], "1/cm", None),
    "jcamp_library.jdx": (X, [A, B], "1/cm", ["one", "two"]),
    "jcamp_link.jdx": (X, [A], "1/cm", None),
    "jcamp_ok_control.jdx": (X, [A], "1/cm", None),
    "jcamp_ctrl_z.jdx": (X, [A], "1/cm", None),
    "jcamp_data_comment.jdx": (X, [A], "1/cm", None),
    "jcamp_header_comment.jdx": (X, [A / 2], "1/cm", None),
    "jcamp_indented.jdx": (X, [A], "1/cm", None),
    "jcamp_dup_two_digits.jdx": (range(500, 650, 10), [[5] * 12 + [7, 9, 3]], "1/cm", None),
    "jcamp_dif_dup_two_digits.jdx": (range(500, 660, 10), [[10, *[11] * 13, 13, 16]], "1/cm", None),
    "jcamp_dup_after_check.jdx": (X[:5], [[10, 11, 13, 13, 16]], "1/cm", None),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_spectra(name):
    axis, values, unit, names = SPECTRA[name]
    spectra = read_spectra(CASES / name)
    assert (spectra.unit, spectra.names) == (unit, names or [Path(name).stem])
    assert_allclose(spectra.axis, axis)
    assert_allclose(spectra.values, values)


@pytest.mark.parametrize(
    ("name", "values", "places"),
    [
        ("renishaw_map.txt", [A, B, A + 1, B + 1], SQUARE),
        ("horiba_map.txt", [A, B, A + 1, B + 1], SQUARE),
        ("renishaw_series.txt", [A, B], [(0,), (2,)]),
        (
            "map_more_points_than_bins.xyz",
            [A + u + v for u, v in np.ndindex(4, 4)],
            list(np.ndindex(4, 4)),
        ),
    ],
)
def test_maps_and_series_are_many_spectra_with_their_places(name, values, places):
    spectra = read_spectra(CASES / name)
    assert (spectra.places, len(set(spectra.names))) == (places, len(places))
    assert_allclose(spectra.axis, X)
    assert_allclose(spectra.values, values)
    assert set(read_spectra(CASES / name, labels="file").names) == {Path(name).stem}


def test_what_was_taken_is_said_and_can_be_chosen():
    assert "Sample less Dark is read" in read_spectra(CASES / "avantes_columns.ttt").remarks[0]
    assert "3 points" in read_spectra(CASES / "wasatch_cropped.csv").remarks[0]
    chosen = read_spectra(
        CASES / "avantes_columns.ttt", options=ReadOptions(variable="transmittance")
    )
    assert (chosen.values.tolist(), chosen.quantity) == ([A.tolist()], "transmittance")
    with pytest.raises(ValueError, match="a table of peaks"):
        read_spectra(CASES / "jcamp_peak_table.jdx")


BUOY = "WSPD GST WVHT MWD PRES ATMP WTMP", 48, [5, 7, 1.5, 210, 1013, 11, 12]
#: Each file's names, number of rows and first row.
TABLES = {
    "units_row.csv": ("air humidity pressure wind", 48, [5, 75, 990, 3]),
    "qualtrics.csv": ("Q1 Q2 Q3", 40, [3, 3, 4]),
    "buoy_nines.txt": BUOY,
    "buoy_mm.txt": BUOY,
    "toa5_clock.dat": ("MinutesInYear T1 T2 RH P Wind Volt", 48, [84960, 5, 7, 70, 991, 3, 12.1]),
    "toa5_six_columns.dat": ("MinutesInYear T1 T2 RH", 48, [84960, 5, 7, 70]),
    "long_format.csv": ("north south east", 12, [0, 10, 20]),
    "hobo_events.csv": (["Temp, °C (S/N: 1)", "RH, % (S/N: 1)"], 202, [5, 75]),
    "foam/p": (["Probe 0"], 10, [0]),
    "foam/U": (
        [f"Probe {k} {part}" for k in range(4) for part in "xyz"],
        24,
        [1, 0.1, 0, 1, 0.2, 0, 1, 0.3, 0, 1, 0.4, 0],
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(name):
    names, n_rows, first = TABLES[name]
    data = read(CASES / name)
    assert (data.names, len(data.values)) == (
        names.split() if isinstance(names, str) else names,
        n_rows,
    )
    assert_allclose(data.values[0], first)


@pytest.mark.parametrize(
    ("name", "names", "columns"),
    [
        ("labview.lvm", ["left", "right"], [A / 10, B / 10]),
        ("table.arff", ["a", "b", "c"], [A, B, A * B]),
        ("table.parquet", ["a", "b"], [A, B]),
        ("orange_three_rows.csv", ["500", "510", "520"], [A, B, A + B]),
    ],
)
def test_whole_tables(name, names, columns):
    data = read(CASES / name)
    assert data.names == names
    assert_allclose(data.values.T, columns)
    assert name == "labview.lvm" or data.variables["kind"].tolist() == list("pq" * 6)


def test_libsvm():
    data = read(CASES / "sparse.libsvm")
    assert_allclose(data.values.toarray().T, [A / 10, B / 10 * (np.arange(12) % 4 > 0), -A / 100])
    assert data.variables[data.labels].tolist() == [-1, 1] * 6


def test_a_survey_keeps_only_its_questions():
    assert read(CASES / "qualtrics.csv").values.sum(axis=0).tolist() == [117, 111, 143]


@pytest.mark.parametrize(
    ("name", "codes"),
    [("buoy_mm.txt", ()), ("buoy_nines.txt", ()), ("buoy_nines.txt", ("99", "MWD=999"))],
)
def test_codes_of_missing_values(name, codes):
    gaps = np.argwhere(np.isnan(read(CASES / name, ReadOptions(missing=codes)).values))
    assert gaps.tolist() == [[row, column] for row in range(1, 48, 3) for column in (2, 3)]


def test_nines_are_data_if_the_user_says_so():
    assert read(CASES / "buoy_nines.txt", ReadOptions(missing=("NA",))).values[1, 3] == 999


@pytest.mark.parametrize(
    "name", ["buoy_mm.txt", "toa5_clock.dat", "hobo_events.csv", "long_format.csv", "qualtrics.csv"]
)
def test_the_times_of_rows(name):
    assert (
        read(CASES / name).times[:2] == np.array(["2021-03-01T00:00", "2021-03-01T00:30"], "M8")
    ).all()


def test_probes_have_their_places():
    data = read(CASES / "foam/U")
    assert_allclose(data.layout.coordinates()[::3], [[0.1 * k, 0.05, 0] for k in range(4)])
    assert (data.devices[2:4], data.times[0]) == (["Probe 0", "Probe 1"], 0.1)


def test_netcdf():
    ensemble = read(CASES / "ensemble.nc")
    assert ensemble.values.shape == (60, 6)
    assert ensemble.variables[ensemble.groups].tolist() == [0] * 20 + [1] * 20 + [2] * 20
    step = read(CASES / "one_step_curvilinear.nc")
    assert (step.layout.variable, step.values.shape, step.latitudes.shape) == (
        "tos",
        (1, 20),
        (20,),
    )
    assert np.unique(read(CASES / "globe.nc").latitudes).size == 9


def design(tmp_path, family, name, options):
    command = [
        "design",
        family,
        str(CASES / name),
        *options.split(),
        "--json",
        "-o",
        str(tmp_path / "d.json"),
    ]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


def test_a_clock_is_never_a_sensor(tmp_path):
    facts, notes = design(tmp_path, "sensors", "toa5_clock.dat", "-n 2 --no-assess")
    assert (facts["n_columns"], "MinutesInYear" in notes) == (6, True)
    facts, _ = design(
        tmp_path, "sensors", "toa5_clock.dat", "-n 2 --no-assess --keep MinutesInYear"
    )
    assert facts["n_columns"] == 7


@pytest.mark.parametrize(
    ("order", "place"), [("", "row 1, column 3"), ("--order rows", "row 2, column 0")]
)
def test_matlab_flattens_by_columns(tmp_path, order, place):
    options = f"--transpose --shape 3x5 -n 1 --no-assess {order}"
    assert (
        design(tmp_path, "sensors", "column_major.mat", options)[0]["measurements"][0]["name"]
        == place
    )


def test_members_are_held_out_whole(tmp_path):
    facts, _ = design(tmp_path, "sensors", "ensemble.nc", "-n 2 --n-splits 1")
    assert facts["assessment"]["designed"]["n_rows"] == 20


def test_barcodes_as_names_call_for_transposing():
    assert "--transpose" in read(CASES / "genes_by_cells.txt").remarks[0]
    cells = read(CASES / "genes_by_cells.txt", ReadOptions(transpose=True))
    assert (cells.values.shape, cells.values.sum(), cells.remarks) == ((12, 20), 734, [])
    assert cells.values[0, :3].tolist() == [1, 3, 3]
