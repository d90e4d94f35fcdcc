"""The public data sets and their splits. Each is in the data folder, or comes with scikit-learn."""

import numpy as np
import scipy.sparse
import sklearn.datasets
from sklearn.model_selection import StratifiedShuffleSplit


def labelled(data_folder, name):
    folder = data_folder / name
    if name == "newsgroups":
        return scipy.sparse.load_npz(folder / "counts.npz"), np.loadtxt(folder / "labels.txt", str)
    if name == "pbmc_facs":
        import h5py

        with h5py.File(folder / f"{name}.h5ad") as file:
            parts = tuple(file["X"][part][:] for part in ("data", "indices", "indptr"))
            counts = scipy.sparse.csr_matrix(parts, shape=file["X"].attrs["shape"])
            return counts, file["obs/celltype/codes"][:]
    if name in ("digits", "wine", "breast_cancer"):
        return getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
    with np.load(folder / f"{name}.npz") as arrays:
        return arrays["X"].astype(float), arrays["y"]


def stratified_splits(y):
    """Test on a quarter of each class: 20 times for under 500 rows, else 3 times."""
    splitter = StratifiedShuffleSplit(3 if len(y) >= 500 else 20, test_size=0.25, random_state=0)
    return list(splitter.split(y, y))


def selection_splits(data_folder, name):
    """Training rows and labels, then test rows and labels: three splits, or other speakers."""
    X, y = labelled(data_folder, name)
    y = np.unique(y, return_inverse=True)[1]
    by_speaker = [np.split(np.arange(len(y)), [1560])]
    splits = by_speaker if name == "isolet" else stratified_splits(y)[:3]
    return [(X[a], y[a], X[b], y[b]) for a, b in splits]


def corpus_split(n_documents, seed=0):
    """Train on a random 60% of the documents and test on the rest."""
    return np.split(np.random.default_rng(seed).permutation(n_documents), [int(0.6 * n_documents)])


def snapshots(data_folder, name):
    """The first 80% of a field's snapshots and the rest, without land. Faces are shuffled first."""
    if name == "sst_ersst":
        import netCDF4

        with netCDF4.Dataset(data_folder / name / "sst.mnmean.nc") as file:
            cells = file["sst"][:].filled(np.nan)
    else:
        cells = np.load(data_folder / name / f"{name}.npz")["X"]
    rows = cells.reshape(len(cells), -1).astype(float)
    rows = rows[:, ~np.isnan(rows).any(axis=0)]
    if name == "yaleb":
        rows = np.random.default_rng(0).permutation(rows)
    return np.split(rows, [int(0.8 * len(rows))])


def held_out_words(counts):
    """Three quarters of each document's words to measure, and the rest to predict."""
    measured = counts.astype(np.int64)
    measured.data = np.random.default_rng(0).binomial(measured.data, 0.75)
    return measured, counts - measured
