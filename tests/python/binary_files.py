"""A small valid file of each binary format, and seeded damage to it."""

import gzip
import io
import zipfile

import h5py
import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import scipy.io
import scipy.sparse as sp
from PIL import Image

X = np.random.default_rng(0).poisson(1, (6, 8)).astype(float)
NAMED = {"X": X, "y": np.arange(6) % 2, "feature_names": list("abcdefgh")}
FRAME = pd.DataFrame(X, columns=NAMED["feature_names"])


def _hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=X, chunks=(3, 4), compression="gzip")
        file.update(y=NAMED["y"], feature_names=NAMED["feature_names"])


def _new_matlab(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["X"] = X.T
        file["X"].attrs["MATLAB_class"] = np.bytes_("double")


def _anndata(path):
    counts = sp.csr_array(X)
    with h5py.File(path, "w") as file:
        file.update({f"X/{part}": getattr(counts, part) for part in ("data", "indices", "indptr")})
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": X.shape})
        for name, size in (("obs", 6), ("var", 8)):
            file.update({f"{name}/id": list("abcdefgh")[:size], f"{name}/n": np.arange(size)})
            file[name].attrs.update({"_index": "id", "column-order": ["n"]})


def write_netcdf(path, form):
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, size in (("time", 6), ("lat", 2), ("lon", 4)):
            file.createDimension(name, None if name == "time" else size)
            file.createVariable(name, "f4", (name,))[:] = np.arange(size)
        file["time"].units = "days since 2020-01-01"
        file.setncatts({"title": "Sea", "levels": np.int16([1, 2, 3])})
        file.createVariable("sst", "f4", ("time", "lat", "lon"))[:] = X.reshape(6, 2, 4)


def _workbook(path):
    book = openpyxl.Workbook()
    for row in [NAMED["feature_names"], *X.tolist()]:
        book.active.append(row)
    book.save(path)


def _gzipped_npy(path):
    with gzip.open(path, "wb") as stream:
        np.save(stream, X)


def _image(path):
    Image.fromarray(X.astype(np.uint8)).save(path)


WRITERS = {
    "a.npy": lambda path: np.save(path, X),
    "a.npy.gz": _gzipped_npy,
    "a.npz": lambda path: np.savez(path, **NAMED),
    "sparse.npz": lambda path: sp.save_npz(path, sp.csr_array(X)),
    "a.mat": lambda path: scipy.io.savemat(path, {"X": X, "s": {"y": NAMED["y"]}, "t": "text"}),
    "packed.mat": lambda path: scipy.io.savemat(path, {"X": X}, do_compression=True),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"X": sp.csc_array(X)}),
    "new.mat": _new_matlab,
    "a.h5": _hdf5,
    "a.h5ad": _anndata,
    "classic.nc": lambda path: write_netcdf(path, "NETCDF3_CLASSIC"),
    "a.nc": lambda path: write_netcdf(path, "NETCDF4"),
    "a.xlsx": _workbook,
    "a.parquet": lambda path: FRAME.to_parquet(path),
    "a.feather": lambda path: FRAME.to_feather(path),
    "a.mtx": lambda path: scipy.io.mmwrite(path, sp.coo_array(X)),
    **{f"a.{ending}": _image for ending in ("png", "jpg", "tif", "bmp", "gif", "pgm", "webp")},
}


def damaged(content, seed):
    """Cut short, or with a few bytes changed. In a zip, half are inside valid checksums."""
    rng = np.random.default_rng(seed)
    if content.startswith(b"PK") and seed % 2:
        repacked = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(repacked, "w") as new:
            victim = rng.choice(old.namelist())
            for name in old.namelist():
                new.writestr(
                    name, damaged(old.read(name), seed) if name == victim else old.read(name)
                )
        return repacked.getvalue()
    if seed % 5 == 0:
        return content[: rng.integers(len(content))]
    changed = bytearray(content)
    # Most of an HDF5 file is empty space, so changes fall on or just after bytes that are in use.
    for place in rng.choice(np.flatnonzero(changed), rng.integers(1, 4)):
        changed[min(place + rng.integers(4), len(changed) - 1)] = rng.choice(
            [0, 127, 255, ord("9"), rng.integers(256)]
        )
    return bytes(changed)
