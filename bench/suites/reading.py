"""Each reader beside the library call that a user would make instead, at three sizes."""

import tempfile
from functools import cache, partial
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
import tifffile
import xarray as xr
from PIL import Image

from fewsense.io import read
from fewsense.io.spectra import read_spectra
from harness import Comparison


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def normal(n_rows, n_columns=50):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def frame(n_rows, n_columns=50):
    return pd.DataFrame(normal(n_rows, n_columns).round(4)).add_prefix("probe")


def counts(n_rows):
    rng = np.random.default_rng(0)
    places = np.arange(n_rows).repeat(50), rng.integers(5000, size=50 * n_rows)
    return sp.csr_array((rng.integers(1, 9, 50 * n_rows), places), (n_rows, 5000))


def write_untidy(path, n_rows):
    """A title, semicolons, decimal commas, identifiers, labels, gaps and a note."""
    table = frame(n_rows).mask(normal(n_rows) > 2).rename(index="s{}".format)
    table["kind"] = np.resize(["ant", "bee"], n_rows)
    path.write_text(f"Survey\n\n{table.to_csv(sep=';', decimal=',', index_label='id')}The end\n")


def write_hdf5(path, n_rows):
    with h5py.File(path, "w") as file:
        file["X"] = normal(n_rows)


def load_hdf5(path):
    with h5py.File(path) as file:
        return file["X"][()]


def write_netcdf(path, n_rows):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", n_rows)
        file.createDimension("x", 50)
        file.createVariable("time", "f8", ("time",))[:] = np.arange(n_rows)
        file["time"].units = "hours since 2000-01-01"
        file.createVariable("X", "f4", ("time", "x"))[:] = normal(n_rows)


def write_logger(path, n_rows):
    """Columns between spaces, with a date in parts and a row of units."""
    dates = pd.date_range("2020-01-01", periods=n_rows, freq="h").strftime("%Y %m %d %H")
    lines = frame(n_rows, 12).to_string(index=False).splitlines()
    head = f"#YY MM DD hh {lines[0]}\n#yr mo dy hr{' m/s' * 12}\n"
    path.write_text(head + "".join(map("{} {}\n".format, dates, lines[1:])))


def write_long(path, n_rows):
    table = frame(n_rows // 50).set_index(pd.date_range("2020-01-01", periods=n_rows // 50))
    table.rename_axis("date").melt(var_name="station", ignore_index=False).to_csv(path)


def load_long(path):
    return pd.read_csv(path).pivot_table("value", "date", "station").to_numpy()


def write_uci(path, n_rows):
    table = counts(n_rows).tocoo()
    lines = pd.DataFrame({"d": table.row + 1, "w": table.col + 1, "n": table.data})
    path.write_text(
        f"{n_rows}\n5000\n{table.nnz}\n{lines.to_csv(sep=' ', header=False, index=False)}"
    )


def load_uci(path):
    documents, words, values = np.loadtxt(path, np.int32, skiprows=3).T
    return sp.csr_array((values, (documents - 1, words - 1)))


def write_spectrum(path, n_rows):
    points = np.column_stack([200 + np.arange(n_rows) / 3, normal(n_rows, 1)])
    np.savetxt(path, points, "%.4f", ",", header="Raman shift,Intensity", comments="")


def write_spectra(path, n_rows):
    table = pd.DataFrame(normal(n_rows, 1000).round(4), columns=400 + np.arange(1000))
    table.rename(index="s{}".format).to_csv(path, index_label="name")


def write_images(path, n_rows):
    path.mkdir(exist_ok=True)
    for index, pixels in enumerate(normal(n_rows, 4096).reshape(-1, 64, 64)):
        Image.fromarray((128 + 20 * pixels).astype(np.uint8)).save(path / f"{index}.png")


def load_images(path):
    return np.stack([np.asarray(Image.open(file)) for file in sorted(path.iterdir())])


def load_csv(path, **form):
    return pd.read_csv(path, **form).select_dtypes("number").to_numpy()


#: For each file, its usual number of rows, what writes that many, and the peer.
FILES = {
    "clean.csv": (10_000, lambda p, n: frame(n).to_csv(p, index=False), load_csv),
    "untidy.csv": (10_000, write_untidy, partial(load_csv, sep=";", decimal=",", skiprows=2)),
    "wide.csv": (100, lambda p, n: frame(n, 5000).to_csv(p, index=False), load_csv),
    "whole numbers.csv": (
        10_000,
        lambda p, n: frame(n).abs().astype(int).to_csv(p, index=False),
        load_csv,
    ),
    "logger.txt": (10_000, write_logger, partial(load_csv, sep=r"\s+", skiprows=[1])),
    "long.csv": (30_000, write_long, load_long),
    "table.parquet": (10_000, lambda p, n: frame(n).to_parquet(p), pd.read_parquet),
    "table.xlsx": (100, lambda p, n: frame(n).to_excel(p, index=False), pd.read_excel),
    "array.npy": (10_000, lambda p, n: np.save(p, normal(n)), np.load),
    "array.npz": (10_000, lambda p, n: np.savez(p, X=normal(n)), lambda p: np.load(p)["X"]),
    "array.mat": (10_000, lambda p, n: scipy.io.savemat(p, {"X": normal(n)}), scipy.io.loadmat),
    "array.h5": (10_000, write_hdf5, load_hdf5),
    "array.nc": (10_000, write_netcdf, xr.load_dataset),
    "sparse.npz": (3000, lambda p, n: sp.save_npz(p, counts(n)), sp.load_npz),
    "sparse.mtx": (
        3000,
        lambda p, n: scipy.io.mmwrite(p, counts(n)),
        lambda p: scipy.io.mmread(p).tocsr(),
    ),
    "docword.txt": (3000, write_uci, load_uci),
    "images": (200, write_images, load_images),
    "stack.tif": (
        200,
        lambda p, n: tifffile.imwrite(p, normal(n, 4096).reshape(-1, 64, 64)),
        tifffile.imread,
    ),
    "spectrum.csv": (2000, write_spectrum, load_csv),
    "spectra in rows.csv": (100, write_spectra, load_csv),
}


def written(name, n_rows):
    path = Path(scratch().name, str(n_rows), name)
    path.parent.mkdir(exist_ok=True)
    FILES[name][1](path, n_rows)
    return path


def comparisons(_data_folder):
    for name, (usual, _, peer) in FILES.items():
        for n_rows in (usual // 30, usual, 10 * usual):
            yield Comparison(
                f"{name}, {n_rows:,} rows",
                partial(written, name, n_rows),
                {"fewsense": read_spectra if name.startswith("spectr") else read},
                {"its library": peer},
                repeats=3,
            )
