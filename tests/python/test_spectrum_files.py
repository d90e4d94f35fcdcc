import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewsense import SpectrumUnmixer, _core
from fewsense.io import ReadOptions
from fewsense.io.spectra import read_spectra

AXIS = 400.5 + 2 * np.arange(12)
PEAK = np.array([1.5, 2, 2.25, 9, 40.5, 11, 3, -0.25, 2, 1, 1.75, 1])


def lines(pattern, axis=AXIS, values=PEAK):
    points = enumerate(zip(axis, values, strict=True))
    return "".join(
        pattern.format(k=k, x=x, y=y, nm=800 + k, raw=y + 7) + "\n" for k, (x, y) in points
    )


def with_commas(text):
    return text.replace(".", ",")


JCAMP = "##TITLE=t\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##FIRSTX=400.5\n##LASTX=422.5\n##NPOINTS=12\n"
EXPORTS = {
    "bare": lines("{x},{y}"),
    "falling": "#Wave\t\t#Intensity\n" + lines("{x}\t{y}", AXIS[::-1], PEAK[::-1]),
    "spaces": "A title, with a comma\n\n" + lines("  {x}   {y}") + "\nend of data\n",
    "spaces and decimal commas": with_commas(lines("{x} {y}")),
    "tabs and decimal commas": with_commas(lines("{x}\t{y}")),
    "settings": "#Temperature (°C)=\t-50\n#AxisUnit[1]=1/cm\n" + lines("{x}\t{y}"),
    "hashes": "##NAMES=a, b\n" + lines("{x}, {y}") + "##END=\n\n",
    "pixels too": "Model,X1\nGain,8\n\nPixel,Wavenumber,Processed\n" + lines("{k},{x},{y}"),
    "many columns": "step;1\n" * 150
    + "Pixel;Wavelength;Raman Shift;Dark;Raw data #1;Dark Subtracted #1;\n0; ; ;7;7;0;\n"
    + with_commas(lines("{k};{nm};{x};7;{raw};{y};")),
    "units row": "Raman shift,Intensity\n(1/cm),(counts)\n" + lines('"{x}","{y}"\n'),
    "remarks": "Raman shift,I,status\n-,-,-\n" + lines("{x},{y},checked"),
    "jcamp pairs": JCAMP + "##XYDATA=(XY..XY)\n" + lines("{x}, {y}") + "##END=\n",
    "jcamp packed": JCAMP + "##YFACTOR=0.25\n##XYDATA=(X++(Y..Y))\n"
    "400.5 6 8 9 36 162 44\n412.5 12-1 8 4 7 4\n##END=\n",
}


@pytest.mark.parametrize("form", EXPORTS)
@pytest.mark.parametrize(("encoding", "newline"), [("cp1252", "\r\n"), ("utf-8-sig", "\n")])
def test_every_export_gives_the_same_spectrum(tmp_path, form, encoding, newline):
    path = tmp_path / "éther.TXT"
    path.write_text(EXPORTS[form], encoding, newline=newline)
    spectra = read_spectra(path)
    assert spectra.names == ["éther"]
    np.testing.assert_array_equal(spectra.axis, AXIS)
    np.testing.assert_array_equal(spectra.values, [PEAK])


def test_a_renishaw_axis_is_in_wavenumbers(tmp_path):
    (tmp_path / "a.txt").write_text(EXPORTS["falling"])
    assert read_spectra(tmp_path).unit == "1/cm"


def test_other_numbers_and_repeated_headers_are_said_to_be_left_out(tmp_path):
    (tmp_path / "a.csv").write_text(2 * "name,pH,401,402,403\np,7,1,2,3\n")
    spectra = read_spectra(tmp_path)
    assert spectra.names == ["p", "p"]
    assert spectra.remarks[0].endswith("column 'pH', line 3")


def test_amounts_beside_spectra_are_variables_and_not_names(tmp_path):
    (tmp_path / "mix.csv").write_text("oil;gin;401;402;403\n" + "0,25;0,75;1;2;3\n" * 5)
    spectra = read_spectra(tmp_path, options=ReadOptions(reserved=("oil", "gin")))
    assert (spectra.names[1], spectra.variables["gin"].tolist()) == ("mix 1", ["0.75"] * 5)


@pytest.mark.parametrize("form", ["columns", "rows", "names last", "sheet", "arrays", "gzip"])
def test_one_table_holds_several(tmp_path, form):
    names, values = ["b", "a", "b"], np.array([PEAK, PEAK[::-1], 2 * PEAK])
    table = pd.DataFrame(values, pd.Index(names, name="name"), pd.Index(AXIS, name="wavenumber"))
    path = tmp_path / {"sheet": "t.xlsx", "arrays": "t.npz", "gzip": "t.csv.gz"}.get(form, "t.csv")
    {
        "columns": lambda: path.write_text("Run 7\n\n" + table.T.to_csv(sep=";", decimal=",")),
        "rows": lambda: path.write_text(table.to_csv(index_label="a\nname") + "Total" + ",9" * 12),
        "names last": lambda: table.assign(substance=names).to_csv(path, index=False),
        "sheet": lambda: table.T.to_excel(path),
        "arrays": lambda: np.savez(path, X=values, y=names, wavenumber=AXIS),
        "gzip": lambda: path.write_bytes(gzip.compress(table.T.to_csv().encode())),
    }[form]()
    spectra = read_spectra(path)
    assert spectra.names == names
    np.testing.assert_array_equal(spectra.axis, AXIS)
    np.testing.assert_array_equal(spectra.values, values)


def test_a_folder_is_put_on_one_axis_with_its_counts_conserved(tmp_path):
    fine, uneven = np.arange(380.0, 500, 0.25), 390 + np.arange(40) ** 1.2
    (tmp_path / "b").mkdir()
    (tmp_path / "README.txt").write_text("Measured on Monday")
    for name, axis in {"a.csv": fine, "b/1.txt": uneven[::-1], "b/2.txt": uneven}.items():
        (tmp_path / name).write_text(lines("{x},{y}", axis, 100.0 * (np.abs(axis - 430) < 1.5)))
    spectra = read_spectra(tmp_path, crop=(400, 460), bins=6)
    assert spectra.names == ["a", "b", "b"]
    np.testing.assert_allclose(spectra.axis, [405, 415, 425, 435, 445, 455])
    np.testing.assert_allclose(spectra.values[0], [0, 0, 550, 550, 0, 0])
    np.testing.assert_allclose(spectra.values[1], spectra.values[2])
    whole = read_spectra(tmp_path)
    assert len(whole.axis) == 40
    np.testing.assert_allclose(whole.values.sum(axis=1), spectra.values.sum(axis=1))
    np.testing.assert_allclose(read_spectra(tmp_path, axis=spectra.axis).values, spectra.values)
    with pytest.raises(ValueError, match=r"1\.txt.*must cover 385 to 445"):
        read_spectra(tmp_path, axis=np.arange(385, 446))


def test_spectra_for_a_design_must_have_its_kind_of_axis(tmp_path):
    design = SpectrumUnmixer(1, photons=1).fit([PEAK], axis=AXIS, unit="1/cm").design_
    (tmp_path / "good.csv").write_text(lines("{x},{y}"))
    np.testing.assert_array_equal(read_spectra(tmp_path / "good.csv", axis=design).values, [PEAK])
    (tmp_path / "raw.csv").write_text(lines("{k},{y}", range(500), range(500)))
    with pytest.raises(ValueError, match="the design is by wavenumber"):
        read_spectra(tmp_path / "raw.csv", axis=design)


@given(st.integers(0, 10**6))
def test_resampling_follows_the_cumulative_counts(seed):
    rng = np.random.default_rng(seed)
    source, target = (np.sort(rng.uniform(0, 100, n)) for n in rng.integers(2, 30, 2))
    counts = rng.random(len(source))

    def edges(axis):
        padded = np.r_[2 * axis[0] - axis[1], axis, 2 * axis[-1] - axis[-2]]
        return (padded[1:] + padded[:-1]) / 2

    expected = np.diff(np.interp(edges(target), edges(source), np.r_[0, counts.cumsum()]))
    moved = _core.resample(counts[None], source.tolist(), target[::-1].tolist())
    np.testing.assert_allclose(moved[0, ::-1], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("{x},{y}", AXIS + 100), r"a\.csv \(400.5 to 422.5\) and .*b\.csv.* do not overlap"),
        ("Pixel,I\n" + lines("{x},{y}"), r"b\.csv is by pixel"),
        (lines("{k},{y}"), r"b\.csv is by pixel"),
        ("Wavelength,I\n" + lines("{x},{y}"), r"b\.csv is by wavelength"),
        (lines("{x},{y}").replace("40.5", "4O.5"), r"b\.csv: line 5: '4O.5' is not a number"),
        (lines("{x},{y}").replace("40.5", ""), r"b\.csv: an intensity at 408.5 is missing"),
        (lines("{x},{y}") + "424.5\n", r"b\.csv: an intensity at 424.5 is missing"),
        (2 * lines("{x},{y}"), r"b\.csv must rise or fall throughout"),
        (EXPORTS["jcamp packed"].replace(" 4 7 4", ""), r"b\.csv: .*cut short"),
        ("shift,p,q\n?4,1,2\n" + lines("{x},{y},{y}"), r"b\.csv: line 2: '\?4' is not a number"),
        ("shift,p,q\n" + lines("{x},{y},"), r"b\.csv: an intensity at 400.5 is missing"),
        ("name,1,2,x,4,5,6\np,1,1,1,1,1,1\n", r"b\.csv: line 1: 'x' in the axis"),
        (lines("{x},{y}").replace("400.5", "4O0.5"), r"b\.csv: line 1: '4O0.5' is not a number"),
        (lines("{x},{y}").replace("400.5", "#REF!"), r"b\.csv: line 1: '#REF!' is not"),
        (lines("{x},{y}").replace("400.5", "oops"), r"b\.csv: line 1: 'oops' is not.*--header"),
        ("shift,I\n" + lines("{x},{y}").replace("400.5", ""), r"b\.csv: line 2: '' is not"),
        (lines("{x},{y}").replace("408.5", ""), r"b\.csv: line 5: the place on the axis is"),
        (lines("{x},{y}").replace("422.5", "422.5x"), r"b\.csv: line 12: '422.5x' is not"),
        (lines("{x},{y}", range(30), range(30)) + "30,5,1\n", r"b\.csv: line 31 has more than"),
        ("name,4O1,402,403,404\np,1,1,1,1\n", r"b\.csv: line 1: '4O1' in the axis"),
        ("name,about 401,402,403,404\np,1,1,1,1\n", r"b\.csv: line 1: 'about 401' in the"),
        ("name,401,402,403,404x\np,1,1,1,1\n", r"b\.csv: line 1: '404x' in the axis"),
        ("nothing here\n", r"b\.csv: it holds no spectrum"),
        ("", r"b\.csv: it is empty"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text("Raman shift,I\n" + lines("{x},{y}"))
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_spectra(tmp_path)


@pytest.mark.parametrize(
    ("name", "peak"),
    [
        ("bwtek_polystyrene.txt", 1001),
        ("enlighten_benzene.csv", 992),
        ("horiba_macroram_acetonitrile.txt", 2253),
        ("renishaw_qontor_acetonitrile.txt", 2253),
        ("rruff_anatase_R060277.txt", 143),
    ],
)
def test_real_exports_have_their_strongest_peak_where_it_is_published(data_folder, name, peak):
    spectra = read_spectra(data_folder / "spectra_files" / name)
    assert spectra.axis[spectra.values[0].argmax()] == pytest.approx(peak, abs=3)
