"""Tables as people save them."""

import csv
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewsense.io import ReadOptions, csv_line, files, read, write_csv
from fewsense.io.rows import Body
from fewsense.io.variables import as_labels, as_numbers, columns_of, look_up

CLEAN = "débit,b,c,kind\n1.5,20,-3,cat\n2.25,1200,4,dog\n0.5,,7,cat\n"
VALUES = [[1.5, 20, -3], [2.25, 1200, 4], [0.5, np.nan, 7]]
LABELLED = ReadOptions(reserved=("kind",))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "title": "Survey, spring 2020\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "units": CLEAN.replace("kind\n", "kind\nl/s,K,K,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "note below": CLEAN + "\nSource: our survey\n",
    "comment": CLEAN.replace("dog\n", "dog\n# a, b, c, d\n"),
    "total and mean": CLEAN + "Total,1220,8,\nMean,610,2.7,\n",
    "total": CLEAN + "Total,1220,8,\n",
    "repeated header": CLEAN.replace("dog\n", "dog\ndébit,b,c,kind\n"),
    "missing spelled out": CLEAN.replace(",,", ",NA,"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "letter case": CLEAN.replace("kind", "KIND").replace("7,cat", "7,Cat"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(saved, spelling):
    data = read(saved(SPELLINGS[spelling]), LABELLED)
    assert data.names == ["débit", "b", "c"]
    np.testing.assert_array_equal(data.values, VALUES)
    assert as_labels(look_up(data, "kind", LABELLED), "kind").tolist() == ["cat", "dog", "cat"]


def test_gzip_and_other_encodings(saved):
    assert read(saved(gzip.compress(CLEAN.encode()), "t.CSV.gz"), LABELLED).names[0] == "débit"
    for encoding in ("cp1252", "utf-16"):
        path = saved(CLEAN.encode(encoding))
        with pytest.raises(ValueError, match=r"table\.csv.*--encoding"):
            read(path)
        assert read(path, ReadOptions(encoding=encoding)).names[0] == "débit"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\nz,w\n", "no column holds measurements"),
        ("a,b,a\n1,2,3\n", "more than one column is named 'a'"),
        ("a,b\n1,2\n\n3,4x\n5,6\n", "line 4, column 'b': '4x' is not a number"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n", "line 4 has 2 cells"),
        ("a,b\n1,2\n4,5\n7,8,9\n", "line 4 has 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote is not closed"),
        ("a\tb\n1,234\t2\n3\t4\n", "'1,234' may mark decimals or thousands"),
    ],
)
def test_refusals_name_the_file_and_cause(saved, content, cause):
    with pytest.raises(ValueError, match=rf"table\.csv: .*{cause}"):
        read(saved(content))


@pytest.mark.parametrize("gap", [False, True])
def test_wide_tables(tmp_path, gap):
    values = np.random.default_rng(0).normal(size=(4, 600))
    values[2, 300] = np.nan if gap else 0
    frame = pd.DataFrame(values, ["a", "b, c", "d", "e"]).add_prefix("g")
    frame.assign(note="x", kind=["NA", "1", "2", "1"]).to_csv(tmp_path / "t.csv")
    data = read(tmp_path / "t.csv", LABELLED)
    np.testing.assert_allclose(data.values, values)
    assert (data.variables[data.identifier][1], data.variables["kind"][0]) == ("b, c", "NA")


@pytest.mark.parametrize("title", ["", "Title\n"])
def test_labels_that_look_like_missing_values(saved, title):
    data = read(saved(title + "a,b,kind\n1,NA,None\n2,4,NA\n3,5,Mild\n"), LABELLED)
    assert as_labels(data.variables["kind"], "kind").tolist() == ["None", "NA", "Mild"]
    with pytest.raises(ValueError, match="has 2 cells"):
        read(saved(title + "a,b,kind\n1,2,x\n3,4,y\n5,6\n"), LABELLED)


def test_yes_and_no_are_measurements_or_labels(saved):
    data = read(saved("smokes,land,kind\nYes,NO,yes\nno,NO,no\n,SE,no\n"), LABELLED)
    np.testing.assert_array_equal(data.values, [[1], [0], [np.nan]])
    assert as_labels(data.variables["kind"], "kind").tolist() == ["yes", "no", "no"]


def test_a_total_is_not_a_sample(saved):
    data = read(saved("site,a,b\nx,1,2\ny,3,5\nTotal,4,7\n"))
    assert (data.values.tolist(), data.remarks[0]) == ([[1, 2], [3, 5]], "not read as data: line 4")


def test_decimal_commas_that_begin_late(saved):
    data = read(saved("a;b\n" + "1;2\n" * 200 + "1,5;2\n"))
    assert data.values[-1].tolist() == [1.5, 2]


def test_identifiers_dates_and_text_are_set_aside_and_said_to_be(saved):
    rows = "".join(
        f"00{i * i},{i + 5},2020-01-0{i + 1},x{i % 2},{i % 3},{i / 7}\n" for i in range(9)
    )
    path = saved("patient_id,n,when,note,acid,b\n" + rows)
    data = read(path)
    assert data.names == ["acid", "b"]
    assert all(name in data.remarks[0] for name in ("patient_id", "n (row", "when", "note"))
    assert data.variables[data.identifier][1] == "001"
    assert read(path, ReadOptions(keep=("n",), ignore=("b",))).names == ["n", "acid"]


def test_tables_without_a_header(saved):
    path = saved("1 5 0\n3 2 1\n", "table.txt")
    assert read(path).values.tolist() == [[1, 5, 0], [3, 2, 1]]
    last = read(path, ReadOptions(reserved=("-1",)))
    assert (last.names, last.variables["-1"].tolist()) == (None, ["0", "1"])
    assert read(path, ReadOptions(reserved=("0",))).names == ["column 1", "column 2"]


@pytest.mark.parametrize("index", [True, False])
def test_numbers_as_column_names(tmp_path, index):
    values = np.random.default_rng(0).normal(size=(5, 9))
    pd.DataFrame(values).to_csv(tmp_path / "t.csv", index=index)
    np.testing.assert_allclose(read(tmp_path / "t.csv").values, values)


def test_a_rising_first_row_is_never_dropped_in_silence(saved):
    rising = "1,2,3,4,5,6,7,8\n"
    assert read(saved(rising)).values.shape == (1, 8)
    path = saved(rising + "5,1,4,1,5,9,2,6\n")
    assert "--no-header" in read(path).remarks[0]
    assert read(path, ReadOptions(header=False)).values.shape == (2, 8)


def test_row_names_from_r_and_samples_as_columns(saved):
    data = read(saved('"s1" "s2"\n"CD3" 1 2\n"CD4" 5 3\n', "t.txt"), ReadOptions(transpose=True))
    assert (data.names, data.values.tolist()) == (["CD3", "CD4"], [[1, 5], [2, 3]])


def test_excel_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Survey"], [], [None, "a", "b", "kind"], [None, 1.5, 2, "x"], [None, 3, 4, "y"]):
        book.active.append(row)
    book.create_sheet("Notes").append(["Collected in", 2024])
    book.save(tmp_path / "t.xlsx")
    data = read(tmp_path / "t.xlsx", LABELLED)
    assert (data.names, data.values.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])
    book.create_sheet("Other").append([7, 8])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="--variable: Sheet, Other"):
        read(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", ReadOptions(variable="other")).values.tolist() == [[7, 8]]


@pytest.mark.parametrize("stored", ["<v />", "<v>0</v>"])
def test_formulas_without_stored_values_are_refused(tmp_path, stored):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, "=A2*2"], [2, "=A3*2"]):
        book.active.append(row)
    book.save(made := io.BytesIO())

    def save(value):
        with zipfile.ZipFile(made) as old, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
            for name in old.namelist():
                new.writestr(name, re.sub(r"<v ?/>|<v></v>", value, old.read(name).decode()))
        return tmp_path / "t.xlsx"

    with pytest.raises(ValueError, match="formulas in B2, B3 have no stored values"):
        read(save(stored))
    assert read(save("<v>7</v>")).values.tolist() == [[1, 7], [2, 7]]


def test_labels_that_are_equal_as_numbers_stay_apart(saved):
    data = read(saved("a,kind\n1,1.1\n5,1.10\n2,2.0\n"), LABELLED)
    assert as_labels(data.variables["kind"], "kind").tolist() == ["1.1", "1.10", "2.0"]


def test_per_cents_and_prices_are_numbers(saved):
    data = read(saved('a,b\n12.5%,"$1,200"\n-3 %,$4.5\n'))
    assert data.values.tolist() == [[12.5, 1200], [-3, 4.5]]


def test_a_table_of_categories_alone(saved):
    data = read(saved("cap,smell\nflat,yes\nbell,no\nFlat,maybe\n?,no\nbell,yes\nbell,no\n"))
    assert data.names == ["cap=bell", "cap=flat", "smell=maybe", "smell=no", "smell=yes"]
    np.testing.assert_array_equal(data.values[2:4], [[0, 1, 1, 0, 0], [np.nan, np.nan, 0, 1, 0]])


def test_a_second_file_in_other_units_is_refused(saved):
    with pytest.raises(ValueError, match=r"y\.csv: 'a' is in K, but in degC in .*x\.csv"):
        read([saved("a,b\ndegC,m/s\n1,2\n", "x.csv"), saved("b,a\nm s-1,K\n4,3\n", "y.csv")])


def test_a_long_table_with_gaps_places_and_several_quantities(saved):
    rows = (
        "7,50,3,2020-01-02,1,9\n7,50,3,2020-01-03,2,8\n"
        + "".join(f"4,51,2,2020-01-0{day},{day + 4},{day}\n" for day in (1, 2, 3))
        + "7,50,3,2020-01-04,3,8\n4,51,2,2020-01-04,8,4\n"
    )
    path = saved("station,lat,lon,date,t,wind\n" + rows)
    assert "name one of t, wind with --variable" in read(path).remarks[0]
    data = read(path, ReadOptions(variable="t"))
    assert (data.names, data.latitudes.tolist()) == (["7", "4"], [50, 51])
    np.testing.assert_array_equal(data.values.T, [[np.nan, 1, 2, 3], [5, 6, 7, 8]])


@pytest.mark.parametrize(
    ("dates", "last"),
    [
        ("30/01/2024 31/01/2024 01/02/2024", "2024-02-01"),
        ("1/30/24 1/31/24 2/1/24", "2024-02-01"),
        ("20240130 20240131 20240201", "2024-02-01"),
        ("01.02.2024 02.02.2024 03.02.2024", None),
    ],
)
def test_dates_are_read_only_if_their_order_is_plain(saved, dates, last):
    times = read(saved("date,a\n" + "".join(f"{date},1\n" for date in dates.split()))).times
    assert (None if times is None else str(times[-1])[:10]) == last


@pytest.mark.parametrize("separator", [",", " ", ";"])
def test_blemishes_deep_in_a_large_table(saved, separator):
    values = np.random.default_rng(0).normal(size=(6000, 3)).round(6)
    lines = [f"s{k},{a},{b},{c}" for k, (a, b, c) in enumerate(values.tolist())]
    lines[2000:2001] = ["", "id,a,b,c", "# s1,2,3,4", "s2000,NA,5%,1e3"]
    values[2000] = np.nan, 5, 1000
    text = "\n".join(["id,a,b,c", *lines, "Total,1,2,3"]).replace(",", separator)
    text = text.replace(".", ",") if separator == ";" else text
    data = read(saved(text, "t.txt"))
    np.testing.assert_array_equal(data.values, values)
    assert data.remarks[0] == "not read as data: line 2003, 2004, 6005"


def test_several_files_are_matched_by_column_name(saved):
    data = read([saved("a,b\n1,2\n", "x.csv"), saved("b,a\n4,3\n", "y.csv")])
    assert data.values.tolist() == [[1, 2], [3, 4]]
    assert data.variables["file"].tolist() == ["x", "y"]
    with pytest.raises(ValueError, match=r"z\.csv: no column is named 'a'"):
        read([saved("a,b\n1,2\n", "x.csv"), saved("b,c\n4,3\n", "z.csv")])


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("l.txt", "NA\nNone\n\nNA\n", ""),
        ("l.csv", "NA\nNone\nNA\n", ""),
        ("l.csv", "region\nNA\nNone\nNA\n", ""),
        ("l.csv", "id,region\nq,None\nz,x\nr,NA\np,NA\n", ""),
        ("l.csv", "id,age,region\nq,4,None\nr,9,NA\np,2,NA\n", ":region"),
    ],
)
def test_labels_from_another_file(saved, name, content, column):
    data = read(saved("id,a\np,1\nq,5\nr,2\n"))
    labels = look_up(data, f"{saved(content, name)}{column}", ReadOptions())
    assert as_labels(labels, name).tolist() == ["NA", "None", "NA"]


def test_costs_are_matched_by_column_name(saved):
    data = read(saved("a,b\n1,2\n"))
    costs = columns_of(
        data, str(saved("sensor;cost\nb;0,5\na;2\n", "c.csv")), ReadOptions(), "column"
    )
    assert as_numbers(costs["cost"], "cost").tolist() == [2, 0.5]


def test_only_the_places_in_a_table_of_stations_are_coordinates(saved):
    stations = saved("name,x (m),Y,price,owner\nb,3,4,90,p\na,0,0,10,p\n", "stations.csv")
    data = read(saved("a,b\n1,2\n"), ReadOptions(coordinates=str(stations)))
    assert data.layout.coordinates().tolist() == [[0, 0], [3, 4]]
    assert data.remarks == ["not used as coordinates: price, owner"]


def test_labels_keep_their_spelling_and_must_be_complete():
    assert as_labels(np.array(["1.0", "2"]), "y").tolist() == [1, 2]
    assert as_labels(np.array(["01", "1", "Aa", "AA"]), "y").tolist() == ["01", "1", "Aa", "AA"]
    for labels in (["a", "", "b"], ["1", "NA", "2"], [1, np.nan, 2]):
        with pytest.raises(ValueError, match="'y' is missing in data row 2"):
            as_labels(np.array(labels), "y")


def test_limits_on_size(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE", 50)
    with pytest.raises(ValueError, match="past the limit of 50 characters"):
        read(saved("1," * 100))
    monkeypatch.setattr(files, "MAX_VALUES", 1000)
    with pytest.raises(ValueError, match="past the limit of 1,000"):
        read(saved("1,2\n" * 5000))


CELLS = st.one_of(st.floats(allow_nan=False).map(repr), st.text('a1,"\n e-', max_size=5))


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_are_those_that_the_csv_module_wrote(table, quoting):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator="\n").writerows(["x", *row] for row in table)
    # Every line is a block, so quoted cells straddle blocks.
    rows = Body(",", 3, 3, ".", [1, 2]).read(text.getvalue().splitlines(True), 1)
    for column, written in enumerate(zip(*table, strict=True), 1):
        assert rows.as_text(column).tolist() == [" ".join(cell.split()) for cell in written]


@pytest.mark.parametrize("decimal", [".", ","])
def test_numbers_are_rounded_exactly_as_python_rounds_them(decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-3, 16, 5000)
    cells = [f"{value:.{k}f}" for value, k in zip(values, rng.integers(0, 16, 5000), strict=True)]
    cells += ["+1.5", "5.", "-.5", "1e-320", "9007199254740993"]
    rows = Body(";", 1, 1, decimal).read(["\n".join([*cells, ""]).replace(".", decimal)], 1)
    assert rows.numbers.ravel().tolist() == list(map(float, cells))


def test_formulas_stay_text():
    assert (
        csv_line(["=1+1", "@x", " +a", "-a", "-1", -2.5, "a,b"])
        == "'=1+1,'@x,' +a,'-a,-1,-2.5,\"a,b\"\n"
    )


@given(st.lists(st.text("=+-@\"',;<>é|", max_size=4), min_size=2, max_size=4))
def test_any_name_survives_writing_and_reading(tmp_path_factory, stems):
    names = [f"{stem}s{index}" for index, stem in enumerate(stems) if not stem.startswith("'")]
    names += ["x", "y"]
    path = tmp_path_factory.mktemp("names") / "t.csv"
    write_csv(path, names, np.ones((3, len(names))).tolist())
    assert read(path).names == names
