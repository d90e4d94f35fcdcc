"""Arrays, counts and folders in, and fields out."""

import gzip
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from PIL import Image

from commands import invoke, refusal, run
from fewsense.io import Axis, Layout, ReadOptions, atomic, read, write_csv, write_fields
from fewsense.io.variables import as_labels, look_up

STACK = np.arange(24.0).reshape(4, 2, 3)
X = STACK.reshape(4, 6)
COUNTS = np.array([[1, 0, 2], [0, 0, 3]])
MAP = Layout(
    (2, 3),
    (Axis("lat", [34, -2], "degrees_north"), Axis("lon", [0, 142, 230], "degrees_east")),
    variable="sst",
    units="degC",
)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_places_on_grids_that_are_not_square():
    assert Layout((48, 64)).describe(21 * 64 + 31) == "row 21, column 31"
    assert Layout((2, 4, 3)).describe(17) == "row 1, column 1, blue"
    assert [MAP.describe(column) for column in (1, 5)] == ["34°N 142°E", "2°S 130°W"]
    assert Layout((2, 3)).positions()["row"].tolist() == [0, 0, 0, 1, 1, 1]


def test_distances_on_a_map_are_kilometres_across_the_date_line():
    points = (Axis("lat", [0, 0], "degrees_north"), Axis("lon", [179.5, -179.5], "degrees_east"))
    east, west = Layout(points=points).coordinates()
    assert np.linalg.norm(east - west) == pytest.approx(111.2, abs=0.1)
    swapped = (Axis("lat", [142], "degrees_north"), Axis("lon", [34], "degrees_east"))
    with pytest.raises(ValueError, match="a latitude is 142"):
        Layout(points=swapped).coordinates()


def test_a_layout_survives_the_notes_and_is_checked():
    assert Layout.from_notes({"layout": MAP.to_note()}, 6) == MAP
    assert Layout.from_notes({}, 6) == Layout()
    for damaged in (MAP.to_note().replace("2, 3", "3, 2"), '{"shape": [7]}', '{"axes": [1]}', "5"):
        with pytest.raises(ValueError, match=r"grid|coordinates|damaged"):
            Layout.from_notes({"layout": damaged}, 6)


def test_npy_stays_mapped():
    np.save("a.npy", STACK)
    data = read("a.npy")
    assert isinstance(data.values, np.memmap)
    assert data.layout.shape == (2, 3)
    np.testing.assert_array_equal(data.values, X)


def test_pickles_are_never_loaded():
    np.save("a.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="pickled"):
        read("a.npy")


def test_npz_takes_names_and_places_from_other_arrays():
    np.savez("a.npz", data=X, y=[1, 2, 1, 2], shape=[3, 2], feature_names=list("abcdef"))
    data = read("a.npz")
    assert (data.layout.shape, data.names) == ((3, 2), list("abcdef"))
    assert look_up(data, "Y", ReadOptions()).tolist() == [1, 2, 1, 2]
    np.savez("a.npz", u=X, coords=X[:2].T)
    assert read("a.npz").layout.describe(1) == "column 1 (x 1, y 7)"
    np.savez("a.npz", u=X, wavenumber=np.arange(100, 106))
    assert read("a.npz").layout.describe(1) == "wavenumber 101 cm⁻¹"


def test_several_candidates_are_listed():
    np.savez("a.npz", u=X, v=X + 1)
    with pytest.raises(ValueError, match=r"a\.npz: .*--variable: u, v"):
        read("a.npz")
    assert read("a.npz", ReadOptions(variable="v")).values[0, 0] == 1
    assert read("a.npz", ReadOptions(reserved=("v",))).values[0, 0] == 0


def test_old_matlab():
    labels = np.array(["cat", "horse", "cat", "cat"], object)
    scipy.io.savemat("a.mat", {"s": {"faces": np.moveaxis(STACK, 0, -1)}, "gnd": labels})
    data = read("a.mat", ReadOptions(transpose=True))
    np.testing.assert_array_equal(data.values, X)
    assert as_labels(data.variables["gnd"], "gnd").tolist() == labels.tolist()
    scipy.io.savemat("a.mat", {"counts": sp.csc_array(COUNTS)})
    np.testing.assert_array_equal(read("a.mat").values.toarray(), COUNTS)


def test_matlab_7_3():
    with h5py.File("a.mat", "w", userblock_size=512) as file:

        def add(name, values, kind):
            file[name] = values
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        add("fea", STACK.T, "double")
        words = [
            add(f"#refs#/{w}", np.uint16([[ord(c)] for c in w]), "char") for w in ("ox", "elk")
        ]
        add("gnd", np.array([words * 2], h5py.ref_dtype), "cell")
        counts = sp.csc_array(COUNTS)
        group = file.create_group("counts")
        group.attrs["MATLAB_sparse"] = 2
        group.update(data=counts.data, ir=np.uint64(counts.indices), jc=np.uint64(counts.indptr))
    data = read("a.mat", ReadOptions(variable="fea"))
    np.testing.assert_array_equal(data.values, X)
    assert data.variables["gnd"].tolist() == ["ox", "elk", "ox", "elk"]
    np.testing.assert_array_equal(
        read("a.mat", ReadOptions(variable="counts")).values.toarray(), COUNTS
    )


def test_netcdf_packed_with_time_last_and_one_depth():
    with netCDF4.Dataset("a.nc", "w") as file:
        axes = {"z": [5], "lat": [34, -2], "lon": [0, 142, 230], "t": [0, 1, 2, 3]}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", (name,))[:] = values
        file["t"].units = "days since 2020-01-01"
        sst = file.createVariable("sst", "i2", ("z", "lat", "lon", "t"), fill_value=-99)
        sst.setncatts({"scale_factor": 0.5, "units": "degC"})
        sst[:] = np.ma.masked_equal(np.moveaxis(STACK, 0, -1)[None], 7)
        file.createVariable("land", "i1", ("lat", "lon"))[:] = 0
    data = read("a.nc")
    np.testing.assert_array_equal(data.values, np.where(X == 7, np.nan, X))
    assert (data.layout, data.in_time_order) == (MAP, True)
    assert data.variables[data.identifier][1] == "2020-01-02"


@pytest.mark.parametrize(
    ("units", "calendar", "times", "last"),
    [
        ("hours since 1-1-1", "standard", [17067072, 17067108], "1948-01-02 12:00:00"),
        ("days since 2001-01-01", "360_day", [0, 59], "2001-02-30"),
    ],
)
def test_netcdf_dates_follow_their_calendar(units, calendar, times, last):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", 2)
        file.createDimension("x", 3)
        file.createVariable("v", "f4", ("time", "x"))[:] = COUNTS
        file.createVariable("time", "f8", ("time",))[:] = times
        file["time"].setncatts({"units": units, "calendar": calendar})
    assert read("a.nc").variables["time"][-1] == last


def test_hdf5_fill_values_and_scales():
    with h5py.File("a.h5", "w") as file:
        file["run/p"], file["run/depth"] = X.astype(int), np.arange(6) * 10
        file["run/p"].attrs["_FillValue"] = 7
        file["run/depth"].attrs["units"] = "m"
        file["run/depth"].make_scale()
        file["run/p"].dims[1].attach_scale(file["run/depth"])
    data = read("a.h5")
    np.testing.assert_array_equal(data.values, np.where(X == 7, np.nan, X))
    assert data.layout.describe(2) == "depth 20 m"


def write_text(name, text):
    with (gzip.open if name.endswith(".gz") else open)(name, "wt") as stream:
        stream.write(text)


def write_sparse(group, counts):
    counts = sp.csr_array(counts)
    group.update(data=counts.data, indices=counts.indices, indptr=counts.indptr)


def save_uci():
    write_text("docword.x.txt.gz", "2\n3\n3\n1 1 1\n1 3 2\n2 3 3\n")
    write_text("vocab.x.txt", "a\nb\nc\n")
    return "docword.x.txt.gz"


def save_ldac():
    write_text("x.dat", "2 0:1 2:2\n1 2:3\n")
    write_text("vocab.txt", "a\nb\nc\n")
    return "x.dat"


def save_scipy():
    sp.save_npz("x.npz", sp.csc_array(COUNTS))
    write_text("vocab.txt", "a\nb\nc\n")
    return "x.npz"


def save_tenx_folder():
    scipy.io.mmwrite("matrix.mtx", sp.coo_array(COUNTS.T))
    write_text("features.tsv.gz", "".join(f"E{gene}\t{gene}\tGene Expression\n" for gene in "abc"))
    write_text("barcodes.tsv.gz", "AA\nCC\n")
    return "."


def save_tenx_hdf5():
    with h5py.File("x.h5", "w") as file:
        group = file.create_group("matrix")
        write_sparse(group, COUNTS)
        group.update({"shape": [3, 2], "barcodes": [b"AA", b"CC"]})
        group.update({"features/name": list("abc"), "features/id": list("123")})
    return "x.h5"


def save_anndata():
    with h5py.File("x.h5ad", "w") as file:
        write_sparse(file.create_group("X"), COUNTS)
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": [2, 3]})
        file.update({"layers/log": np.log1p(COUNTS), "obs/cell": ["p", "q"], "var/id": list("123")})
        file.update({"obs/type/categories": ["B", "T"], "obs/type/codes": [1, -1]})
        file["var/symbol"] = list("abc")
        file["obs"].attrs.update({"_index": "cell", "column-order": ["type"]})
        file["var"].attrs.update({"_index": "id", "column-order": ["symbol"]})
    return "x.h5ad"


@pytest.mark.parametrize(
    "save", [save_uci, save_ldac, save_scipy, save_tenx_folder, save_tenx_hdf5, save_anndata]
)
def test_counts_stay_sparse_and_named(save):
    data = read(save())
    assert (data.values.format, data.names) == ("csr", ["a", "b", "c"])
    np.testing.assert_array_equal(data.values.toarray(), COUNTS)


@pytest.mark.filterwarnings("error")
def test_empty_lines_among_word_counts_are_passed_over_in_silence():
    write_text("docword.txt", "2\n3\n3\n\n1 1 1\n\n1 3 2\n2 3 3\n\n")
    np.testing.assert_array_equal(read("docword.txt").values.toarray(), COUNTS)


def test_anndata_layers_and_annotations():
    data = read(save_anndata(), ReadOptions(variable="log", names="gene_id"))
    np.testing.assert_array_equal(data.values, np.log1p(COUNTS))
    assert (data.names, data.variables["type"].tolist()) == (list("123"), ["T", ""])


def test_antibodies_are_left_out_of_10x_files_and_barcodes_are_not_needed():
    kinds = ["Gene Expression", "Antibody Capture", "Gene Expression"]
    save_tenx_folder()
    Path("barcodes.tsv.gz").unlink()
    write_text("features.tsv.gz", "".join(map("E\t{}\t{}\n".format, "abc", kinds)))
    with h5py.File(save_tenx_hdf5(), "a") as file:
        file["matrix/features/feature_type"] = kinds
    for name in ("matrix.mtx", "x.h5"):
        data = read(name)
        assert (data.names, data.values.toarray().tolist()) == (["a", "c"], [[1, 2], [0, 3]])
        assert "not 1 of Antibody Capture" in data.remarks[0]
        assert read(name, ReadOptions(variable="antibody capture")).names == ["b"]


def save_cells(name, layer):
    counts = np.random.default_rng(0).poisson(3, (40, 5))
    with h5py.File(name, "w") as file:
        file.update(
            {"X": np.log1p(counts), "obs/id": list(map(str, range(40)))}
            | ({layer: counts} if layer else {})
        )
        for group in ("var", "raw/var"):
            file[f"{group}/id"] = list("abcde")
        for group in ("obs", "var", "raw/var"):
            file[group].attrs.update({"_index": "id", "column-order": np.empty(0)})
    return counts


@pytest.mark.parametrize("layer", ["layers/counts", "raw/X"])
def test_raw_counts_are_read_where_counts_are_needed(layer):
    counts = save_cells("a.h5ad", layer)
    np.testing.assert_array_equal(read("a.h5ad", ReadOptions(counts=True)).values, counts)
    result = invoke("design counts a.h5ad -n 2 --topics 2 --no-assess -o d.json")
    assert (result.exit_code, "since X does not hold counts" in result.stderr) == (0, True)
    run("measure d.json a.h5ad")


def test_a_design_reads_the_layer_that_it_was_made_from():
    for name, layer in (("a", "layers/counts"), ("next", "layers/counts"), ("bare", "")):
        save_cells(f"{name}.h5ad", layer)
    run("design sensors a.h5ad --variable counts -n 2 --no-assess -o d.json")
    assert run("measure d.json next.h5ad") == run("measure d.json a.h5ad --variable counts")
    assert "it holds X, but the design has counts" in refusal("measure d.json bare.h5ad")


@pytest.mark.parametrize(
    ("name", "what"),
    [("a.sav", "an SPSS file"), ("a.vti", "polygonal VTK"), ("a.dat", "a binary file")],
)
def test_other_binary_files_are_named_for_what_they_are(name, what):
    Path(name).write_bytes(b"$FL2\xff\x00\x01\x02" * 9)
    message = refusal(f"design sensors {name} -n 1 -o d.json")
    assert (what in message, "encoding" in message) == (True, False)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("docword.txt", "2\n3\n3\n1 1 1\n", "promises 3 entries"),
        ("docword.txt", "2\n3\n1\n1 4 1\n", "words 1 to 3"),
        ("docword.txt", "9999999999\n3\n1\n1 1 1\n", "rows is past the limit"),
        ("docword.txt", "2\n3\n2\n1 1 1\n\n1 2 0.5\n", "line 6 is not three whole"),
        ("a.ldac", "1 0:1\n2 0:1\n", "line 2"),
        ("a.ldac", "1 99999999:1\n", "columns is past the limit"),
        ("a.mtx", "%%MatrixMarket matrix array real general\n99999 99999\n", "past the limit"),
        ("a.xls", "x", r"\.xlsx"),
        *[
            (f"a.{ending}", "cut short", "")
            for ending in ["npy", "npz", "mat", "nc", "h5ad", "mtx", "xlsx", "png"]
        ],
    ],
)
def test_damaged_and_oversized_files(name, text, cause):
    write_text(name, text)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read(name)


def test_a_sparse_index_out_of_range():
    np.savez("a.npz", format="csc", shape=[2, 2], data=[1], indices=[9999999], indptr=[0, 1, 1])
    with pytest.raises(ValueError, match="must be < 2"):
        read("a.npz")


def test_folders_of_images(tmp_path):
    for name, image in zip(["a/2.png", "a/10.PNG", "b/1.bmp", "b/2.tif"], STACK, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).convert("RGB" if "b/" in name else "L").save(name)
    write_text("a/._2.png", "")
    write_text("README.txt", "about")
    data = read(".")
    np.testing.assert_array_equal(data.values, X)
    assert (data.layout.shape, data.variables[data.labels].tolist()) == ((2, 3), list("aabb"))
    assert read(["a", "b"]).variables["folder"].tolist() == list("aabb")
    Image.new("L", (2, 3)).save("b/3.png")
    with pytest.raises(ValueError, match=r"3\.png: it is 2 wide and 3 high"):
        read(".")


def test_folders_of_documents(tmp_path):
    for name, text in {"pets/1": "The cat, the CAT!", "food/1.txt": "Café 42 cat"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text, encoding="utf-8")
    data = read(".")
    assert (data.names, data.variables["folder"].tolist()) == (["café", "cat"], ["food", "pets"])
    assert data.select(["dog", "cat"]).values.toarray().tolist() == [[0, 1], [0, 2]]


@pytest.mark.parametrize(
    "layout", [MAP, Layout(points=(Axis("lat", list(range(6)), "degrees_north"),), variable="v")]
)
def test_fields_return_from_netcdf_as_they_went(layout):
    fields = np.where(X == 7, np.nan, X)
    dates = np.array([f"2020-0{month}-01" for month in range(1, 5)])
    write_fields("a.nc", fields, layout, X / 2, {"time": dates})
    data = read("a.nc", ReadOptions(variable=layout.variable))
    np.testing.assert_array_equal(data.values, fields)
    assert (data.layout, data.variables["time"].tolist()) == (layout, dates.tolist())
    np.testing.assert_array_equal(
        read("a.nc", ReadOptions(variable=f"{layout.variable}_std")).values, X / 2
    )


@pytest.mark.parametrize(("name", "source"), [("out", "out"), ("a.tif", ".")])
def test_fields_return_from_images_as_they_went(name, source):
    write_fields(name, X, Layout((2, 3)))
    np.testing.assert_array_equal(read(source).values, X)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_csv("a.csv", ["a"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv("a.csv", ["a"], ([1 / n] for n in (1, 0)))
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "a\n1\n")]


def test_a_write_that_cannot_be_made_names_the_output():
    with pytest.raises(FileNotFoundError, match=r"absent/a\.csv"):
        write_csv("absent/a.csv", ["a"], [])


def test_writing_follows_a_link(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with atomic("link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
