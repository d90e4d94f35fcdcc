"""A damaged or hostile binary file is read, or quickly refused by name."""

import gzip
import io
import os
import re
import struct
import time
import zipfile
import zlib

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import xarray  # noqa: F401 (or each child process would import it)
from click.testing import CliRunner
from PIL import Image

from binary_files import WRITERS, X, damaged, write_netcdf
from fewsense.cli import main
from fewsense.io import ReadOptions, files, isolation, read

ISOLATED = ReadOptions(isolated=True)
N_SEEDS = int(os.environ.get("FEWSENSE_FUZZ_SEEDS", "12"))
# Some of the process's threads are BLAS's, which a reader does not use.
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:.*use of fork", "ignore:numpy.ndarray size"
)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_gives_a_result_or_a_refusal_that_names_the_file(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content, whole = path.read_bytes(), sp.csr_array(read(path, ISOLATED).values).toarray()
    assert whole.size == X.size
    refusals = []
    for seed in range(N_SEEDS):
        path.unlink()  # an earlier result may still map it
        path.write_bytes(changed := damaged(content, seed))
        try:
            values = read(path, ISOLATED).values
        except ValueError as error:
            refusals.append(str(error))
            continue
        if content.startswith(changed):
            np.testing.assert_array_equal(sp.csr_array(values).toarray(), whole)
    assert refusals
    assert all(name in refusal for refusal in refusals)


@pytest.mark.filterwarnings("ignore")
def test_a_file_that_crashes_its_library_is_refused_by_the_command_line(tmp_path):
    path = tmp_path / "a.mtx"
    path.write_bytes(b"%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\x002 2 1\n")
    result = CliRunner().invoke(main, ["design", "counts", str(path), "-o", f"{path}.json"])
    assert (result.exit_code, "a.mtx: " in result.stderr) == (1, True)


def spin():
    while time.process_time() < 20:
        pass


@pytest.mark.parametrize(
    ("work", "cause"),
    [(spin, "never finished"), (lambda: np.empty(3 * 10**9, np.uint8), "too large for the memory")],
)
def test_an_isolated_reader_has_limits(tmp_path, monkeypatch, work, cause):
    monkeypatch.setattr(isolation, "SECONDS", 0.1)
    (tmp_path / "a").write_text("small")
    with pytest.raises(ValueError, match=cause):
        isolation.read_isolated(tmp_path / "a", work)


@pytest.mark.parametrize("form", ["CLASSIC", "64BIT_OFFSET", "64BIT_DATA"])
def test_a_classic_netcdf_file_that_lacks_its_last_value_is_refused(tmp_path, form):
    write_netcdf(path := tmp_path / "a.nc", f"NETCDF3_{form}")
    np.testing.assert_array_equal(read(path).values, X)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match="cut short"):
        read(path)


def test_a_stack_of_images_that_is_cut_short_is_refused(tmp_path):
    frames = [Image.new("L", (8, 6), level) for level in range(3)]
    frames[0].save(path := tmp_path / "a.tif", save_all=True, append_images=frames[1:])
    content = path.read_bytes()
    for length in range(8, len(content) - 48, 7):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"a\.tif"):
            read(path)


VAST = (40_000, 40_000)  # within the limit on values


def vast_npz(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": VAST}
    with zipfile.ZipFile(path, "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)


def vast_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", VAST, "f8", chunks=True)


def vast_annotation(path):
    WRITERS["a.h5ad"](path)
    with h5py.File(path, "a") as file:
        del file["obs/n"]
        file.create_dataset("obs/n", (90_000_000,), "f8", chunks=True)


def vast_netcdf(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("n", VAST[0])
        file.createVariable("X", "f8", ("n", "n"), chunksizes=(100, 100))


def vast_matlab(path):
    scipy.io.savemat(stream := io.BytesIO(), {"X": X})
    path.write_bytes(stream.getvalue().replace(struct.pack("ii", 6, 8), struct.pack("ii", *VAST)))


def vast_png(path):
    WRITERS["a.png"](path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 9000, 9000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


CLAIMS = {
    "a.npz": vast_npz,
    "a.h5": vast_hdf5,
    "a.h5ad": vast_annotation,
    "a.nc": vast_netcdf,
    "a.mat": vast_matlab,
    "a.png": vast_png,
    "a.mtx": lambda path: path.write_text(
        "%%MatrixMarket matrix coordinate real general\n9 9 1000000000\n1 1 1\n"
    ),
    "docword.txt": lambda path: path.write_text("99000000\n9\n1\n1 1 1\n"),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_small_file_that_claims_a_vast_array_is_refused(tmp_path, name):
    CLAIMS[name](tmp_path / name)
    with pytest.raises(ValueError, match=f"{re.escape(name)}: .*past the limit"):
        read(tmp_path / name)


def padded_workbook(path):
    WRITERS["a.xlsx"](path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 20_000_000)


BOMBS = {
    "a.xlsx": padded_workbook,
    "a.npz": lambda path: np.savez_compressed(path, X=np.zeros((1000, 1000))),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(b"0,0\n" * 2_000_000)),
    "a.nc.gz": lambda path: path.write_bytes(gzip.compress(bytes(8_000_000))),
    "a.mtx.gz": lambda path: path.write_bytes(gzip.compress(b"%" * 8_000_000)),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_expands_vastly_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "FREELY_UNPACKED", 1_000_000)
    BOMBS[name](tmp_path / name)
    with pytest.raises(ValueError, match=f"{re.escape(name)}: .*500 times a file's size"):
        read(tmp_path / name)
