"""Layouts of exports that tests/cases lacks, which the same rules must read."""

import numpy as np
import pytest
import xarray as xr

from fewsense.io import read
from fewsense.io.spectra import read_spectra

A, B = [3, 1, 4, 1.5, 5, 9], [2, 7, 1, 8, 2.5, 8]
X = range(500, 560, 10)


def lines(pattern):
    points = enumerate(zip(X, A, B, strict=True))
    return "".join(pattern.format(k=k, x=x, a=a, b=b, raw=a + 7) + "\n" for k, (x, a, b) in points)


TABLES = {
    "settings that could be names": "Channels\t2\t\nTime\t12:51:40.7\t12:51:40.8\nX0\t0\t0\n"
    "***End***\nX_Value\ta\tb\tComment\n" + lines("0.{k}\t{a}\t{b}"),
    "a time for each channel": "X_Value,a,X_Value,b\n" + lines("{k},{a},{k},{b}"),
    "comments and tabs": "# lift : (0 1 0)\n# Time \ta\tb\n" + lines("{k}\t{a}\t{b}"),
    "names above types and roles": "a\tb\tkind\ncontinuous\tcontinuous\tdiscrete\n\t\tclass\n"
    + lines("{a}\t{b}\tx"),
    "events, left off most rows": '"Title: one"\n#,"Date Time, GMT",a,b,Attached,Stopped\n'
    + lines("{k},11/03/23 0{k}:30:00 AM,{a},{b}")[:-1]
    + ",,Logged\n",
    "settings as wide as the table": "Operator,Ann\nSite,Roof\n\na,b\n" + lines("{a},{b}"),
    "a long preamble": "# run 1, 2, 3\n" * 300 + "a b\n" + lines("{a} {b}"),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables(tmp_path, form):
    (tmp_path / "t.txt").write_text(TABLES[form])
    data = read(tmp_path / "t.txt")
    assert (data.names, data.values.T.tolist()) == (["a", "b"], [A, B])


def test_vectors_between_tabs(tmp_path):
    (tmp_path / "t.dat").write_text("# Time\tforce\n" + lines("0.{k}\t({a} {b})"))
    assert read(tmp_path / "t.dat").values.T[1:].tolist() == [A, B]


@pytest.mark.parametrize("first", ["#DIV/0!,4", "about 2311.5,4", "name,cost\nb,free"])
def test_a_damaged_first_row_is_no_header(tmp_path, first):
    (tmp_path / "t.csv").write_text(
        f"{first}\n" + lines("s{k},{a}" if "name" in first else "{a},{b}")
    )
    with pytest.raises(ValueError, match="is not a number"):
        read(tmp_path / "t.csv")


def test_a_map_written_as_a_long_table(tmp_path):
    places = {"time": np.arange(3).astype("M8[D]"), "lat": [5, 6], "lon": [7, 8]}
    field = xr.DataArray(np.random.default_rng(0).random((3, 2, 2)), places, name="t")
    field.to_dataframe().to_csv(tmp_path / "t.csv")
    data = read(tmp_path / "t.csv")
    assert (data.names[1], data.latitudes.tolist()) == ("5°N 8°E", [5, 5, 6, 6])
    np.testing.assert_array_equal(data.values, field.values.reshape(3, 4))


SPECTRA = {
    "pairs under their names": "p,,q,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n"
    + lines("{x},{a},{x},{b},")
    + "\np\nCollection Time: 1/2/2020\nScan rate 600, 1, 2, 3, 4, 5\n",
    "pairs with a gap": "nm,p,,nm,q\n" + lines("{x},{a},,{x},{b}"),
    "names that sound like axes": "nm,p at 532 nm,q\n" + lines("{x},{a},{b}"),
    "a map with headings": "XUNITS nm\n#X\t\t#Y\t\t#Wavelength\t\t#Intensity\n"
    + lines("0\t0\t{x}\t{a}")
    + lines("0\t1\t{x}\t{b}"),
    "a map under settings": "#AxisUnit[0]=Cnt\n#AxisUnit[1]=nm\n#AxisUnit[2]=um\n"
    + "\n".join("\t".join(map(str, row)) for row in (["", "", *X], [0, 0, *A], [0, 1, *B])),
    "one axis for all sections": "[XData]\n"
    + lines("{x}")
    + "\n[Header]\nTitle = p\nXDataKind = nm\n"
    "\n[Data]\n" + lines("{a}") + "\n[Data]\n" + lines("{b}"),
}


@pytest.mark.parametrize("form", SPECTRA)
def test_spectra(tmp_path, form):
    (tmp_path / "s.txt").write_text(SPECTRA[form])
    spectra = read_spectra(tmp_path)
    assert (spectra.axis.tolist(), spectra.unit, spectra.values.tolist()) == (list(X), "nm", [A, B])
    assert "map" in form or spectra.names[0].startswith("p")


def test_a_result_without_a_unit_beside_a_sample_and_its_dark(tmp_path):
    head = "Wave ;Sample ;Dark ;Reference;Scope Corrected for Dark\n"
    head += "[nm] ;[counts] ;[counts] ;[counts]\n\n"
    (tmp_path / "s.txt").write_text(head + lines(" {x},00; {raw};7;90;{a}").replace(".", ","))
    assert read_spectra(tmp_path).values.tolist() == [A]


def test_spectra_are_never_put_on_another_ones_axis(tmp_path):
    (tmp_path / "s.csv").write_text("nm,p,q,nm,r\n" + lines("{x},{a},{b},{x}.5,{a}"))
    with pytest.raises(ValueError, match="several axes"):
        read_spectra(tmp_path)
