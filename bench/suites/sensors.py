"""Sensor placement beside PySensors and fastcan.

On the public sets, each peer is shown with the best of a few settings and decoders, chosen on the
test rows, and its time is that of trying them all. fewsense runs with its defaults.
"""

import tempfile
import threading
import time
import warnings
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import fewsense as fs
from datasets import labelled, snapshots, stratified_splits
from harness import Comparison, _megabytes

CLASSIFICATION = {"catdog": 20, "yaleb": 80, "fashion_mnist": 40, "indian_pines": 20}
CLASSIFICATION |= {"digits": 16, "wine": 6, "breast_cancer": 6}
FIELDS = {"sst_ersst": 20, "yaleb": 40, "cylinder": 10}


@contextmanager
def quietly():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def fastcan_columns(X, y, count):
    from fastcan import FastCan

    indicators = (y[:, None] == np.unique(y)[1:]).astype(float)
    return FastCan(count, verbose=0).fit(X, indicators).indices_


def pysensors_columns(X, y, count, n_modes, **options):
    import pysensors

    basis = pysensors.basis.SVD(n_basis_modes=n_modes, random_state=0)
    with quietly():
        model = pysensors.SSPOC(basis=basis, n_sensors=count, **options).fit(X, y, quiet=True)
    return model.selected_sensors


def our_accuracy(data, count, **options):
    X, y, splits = data
    model = fs.SensorClassifier(count, **options)
    return np.mean([model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits])


def peer_accuracy(data, selectors):
    X, y, splits = data
    decoders = [
        LinearDiscriminantAnalysis(),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    ]

    def accuracies(select, train, test):
        read = X[:, select(X[train] - X[train].mean(axis=0), y[train])]
        return [d.fit(read[train], y[train]).score(read[test], y[test]) for d in decoders]

    with quietly():
        table = [[accuracies(select, *split) for split in splits] for select in selectors]
    return np.mean(table, axis=1).max()


def with_splits(data_folder, name):
    X, y = labelled(data_folder, name)
    return X, y, stratified_splits(y)


def classification(data_folder, name, count):
    sspoc = [
        partial(pysensors_columns, count=count, n_modes=n_modes, l1_penalty=penalty)
        for n_modes in (count, 2 * count)
        for penalty in (1e-4, 1e-5, 1e-6)
    ]
    return Comparison(
        f"accuracy on {name}",
        partial(with_splits, data_folder, name),
        ours={
            f"{count // 2} sensors": partial(our_accuracy, count=count // 2),
            f"{count // 4} sensors": partial(our_accuracy, count=count // 4),
            f"{count} sensors, linear": partial(our_accuracy, count=count, decoder="linear"),
            f"{count} sensors, sspoc": partial(our_accuracy, count=count, method="sspoc"),
        },
        peers={
            f"PySensors, {count}": partial(peer_accuracy, selectors=sspoc),
            f"fastcan, {count}": partial(
                peer_accuracy, selectors=[partial(fastcan_columns, count=count)]
            ),
        },
        score=lambda _data, accuracy: {"accuracy": accuracy},
    )


def sspoc_decoders(data, count, n_modes):
    """The accuracy of the refitted classifier, and of the nearest centroid of readings times s."""
    X, y, splits = data
    rows = []
    for train, test in splits:
        model = fs.SensorClassifier(count, method="sspoc", n_modes=n_modes).fit(X[train], y[train])
        places = model.transform(X) @ model.sensor_weights_[model.sensors_]
        with_s = NearestCentroid().fit(places[train], y[train]).score(places[test], y[test])
        rows.append([len(model.sensors_), model.score(X[test], y[test]), with_s])
    return dict(zip(("sensors", "refitted", "with s"), np.mean(rows, axis=0), strict=True))


def decoding_with_s(data_folder, name, n_modes, counts):
    return Comparison(
        f"decoding with s on {name}",
        partial(with_splits, data_folder, name),
        ours={
            str(n or "threshold"): partial(sspoc_decoders, count=n, n_modes=n_modes) for n in counts
        },
        score=lambda _data, figures: figures,
    )


def our_field(data, count, **options):
    train, test = data
    return fs.SensorReconstructor(count, **options).fit(train).predict(test, return_std=True)


def pysensors_qr(train, count, n_modes):
    import pysensors

    basis = pysensors.basis.SVD(n_basis_modes=n_modes, random_state=0)
    return pysensors.SSPOR(basis=basis, n_sensors=count).fit(train, quiet=True, seed=0)


def pysensors_field(data, count):
    mean = data[0].mean(axis=0)
    train, test = (rows - mean for rows in data)
    estimates = []
    for n_modes in (count // 2, count, 2 * count, min(4 * count, len(train) - 1)):
        model = pysensors_qr(train, count, n_modes)
        readings = test[:, model.selected_sensors]
        with quietly():
            tried = [model.predict(readings, method="unregularized")]
            tried += [model.predict(readings, noise=s * train.std()) for s in np.logspace(-3, 0, 7)]
        estimates.append(min(tried, key=lambda estimate: np.linalg.norm(estimate - test)))
    return mean + min(estimates, key=lambda estimate: np.linalg.norm(estimate - test)), None


def field_scores(data, result):
    (train, test), (estimate, deviation) = data, result
    errors = estimate - test
    scores = {"error": np.linalg.norm(errors) / np.linalg.norm(test - train.mean(axis=0))}
    if deviation is not None:
        scores["coverage"] = np.mean(abs(errors) <= 1.96 * deviation)
    return scores


def reconstruction(data_folder, name, count):
    return Comparison(
        f"error on {name}",
        partial(snapshots, data_folder, name),
        ours={
            f"{count} sensors": partial(our_field, count=count),
            f"{count // 2} sensors": partial(our_field, count=count // 2),
            f"{count} sensors, qr": partial(our_field, count=count, method="qr"),
        },
        peers={f"PySensors, {count}": partial(pysensors_field, count=count)},
        score=field_scores,
    )


def regression(data_folder, count=5):
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import r2_score
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def prepare():
        with np.load(data_folder / "raman_slurry" / "raman_slurry.npz") as arrays:
            return arrays["X"], arrays["y"]

    def predictions(model, data):
        return cross_val_predict(model, *data, cv=KFold(6, shuffle=True, random_state=0))

    def by_fastcan(data):
        from fastcan import FastCan

        steps = FastCan(2 * count, verbose=0), StandardScaler(), RidgeCV(np.logspace(-6, 2))
        return predictions(make_pipeline(*steps), data)

    return Comparison(
        "concentrations in raman_slurry",
        prepare,
        ours={
            f"{n or 'all'} sensors": partial(predictions, fs.SensorRegressor(n))
            for n in (2 * count, count, None)
        },
        peers={f"fastcan and ridge, {2 * count}": by_fastcan},
        score=lambda data, predicted: {"r2": r2_score(data[1], predicted)},
    )


def wide_blocks(n_rows, n_columns, block_rows):
    """Rows of a field with 150 decaying modes, ten classes and noise, a block at a time."""
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(n_rows, 150))
    amounts += 0.5 * rng.normal(size=(10, 150))[np.arange(n_rows) % 10]
    modes = rng.normal(size=(150, n_columns))
    for first in range(0, n_rows, block_rows):
        block = (amounts[first : first + block_rows] * 0.95 ** np.arange(150)) @ modes
        yield block + 0.3 * rng.normal(size=block.shape)


@cache
def wide_matrix():
    """The shape of the weekly sea-surface record."""
    return next(wide_blocks(1400, 44219, 1400)), np.arange(1400) % 10


def wide_timings():
    def timing(title, ours, peer_name=None, peer=None):
        peers = {peer_name: lambda data: peer(*data)} if peer else {}
        ours = {"fewsense": lambda data, run=ours: run(*data)}
        return Comparison(f"wide, {title}", wide_matrix, ours, peers, repeats=2)

    qr = fs.SensorReconstructor(50, method="qr", n_modes=50)
    yield timing("qr", qr.fit, "PySensors", lambda X, _: pysensors_qr(X, 50, 50))
    sspoc = fs.SensorClassifier(20, method="sspoc", n_modes=50)
    for n in (2, 10):
        yield timing(
            f"sspoc, {n} classes",
            lambda X, y, n=n: sspoc.fit(X, y % n),
            "PySensors",
            lambda X, y, n=n: pysensors_columns(X, y % n, 20, 50),
        )
    default = fs.SensorClassifier(20)
    yield timing("classifier", default.fit, "fastcan", partial(fastcan_columns, count=20))
    yield timing("classifier on every column", fs.SensorClassifier().fit)
    default = fs.SensorReconstructor(50)
    yield timing("reconstructor", default.fit, "PySensors", lambda X, _: pysensors_qr(X, 50, 50))


def mapped_file(n_rows=10_000, n_columns=50_000):
    """A 4 GB .npy that no longer has a name, mapped."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "field.npy"
        rows = np.lib.format.open_memmap(path, "w+", float, (n_rows, n_columns))
        for number, block in enumerate(wide_blocks(n_rows, n_columns, 250)):
            rows[250 * number : 250 * (number + 1)] = block
        return np.load(path, mmap_mode="r"), np.arange(n_rows) % 10


def bytes_from_disk():
    return int(Path("/proc/self/io").read_text().split("read_bytes:")[1].split()[0])


def mapped_costs(model, data):
    """The resident memory that the harness shows counts the file's cached pages too."""
    before, samples, read = _megabytes("RssAnon"), [], bytes_from_disk()
    fitting = threading.Thread(target=model.fit, args=data)
    fitting.start()
    while fitting.is_alive():
        samples.append(_megabytes("RssAnon"))
        time.sleep(0.002)
    passes = (bytes_from_disk() - read) / data[0].nbytes
    return {"allocated MB": max(samples) - before, "passes from disk": passes}


def comparisons(data_folder):
    for name, count in CLASSIFICATION.items():
        yield classification(data_folder, name, count)
    for name, count in FIELDS.items():
        yield reconstruction(data_folder, name, count)
    yield decoding_with_s(data_folder, "catdog", 20, (20, 10))
    yield decoding_with_s(data_folder, "indian_pines", 20, (None, 20))
    yield decoding_with_s(data_folder, "fashion_mnist", 40, (None, 40))
    yield regression(data_folder)
    yield from wide_timings()
    models = {
        "classifier": fs.SensorClassifier(20),
        "sspoc": fs.SensorClassifier(20, method="sspoc", n_modes=50),
        "reconstructor": fs.SensorReconstructor(50),
        "qr": fs.SensorReconstructor(50, method="qr"),
    }
    yield Comparison(
        "mapped 4 GB file",
        mapped_file,
        ours={name: partial(mapped_costs, model) for name, model in models.items()},
        score=lambda _data, costs: costs,
    )
