"""Fields in time beside pyshred, and mode shapes beside effective independence.

pyshred cannot place sensors, so it is given those that fewsense chooses without times, untimed.
It pins an old NumPy through PySINDy: `pip install --no-deps pyshred` beside torch and pysindy.
"""

from functools import partial

import numpy as np

import fewsense as fs
from datasets import snapshots
from harness import Comparison

SERIES = {"sst_ersst": 10, "hangzhou_metro": 3, "era5_uk_t2m": 3, "molene": 3, "cylinder": 1}
#: On the other two, which are short, its training does not converge.
LONG_ENOUGH = ("hangzhou_metro", "era5_uk_t2m", "molene")


def times_of(name, n_rows):
    count = np.arange(n_rows)
    if name == "hangzhou_metro":  # every ten minutes from six until midnight
        days, slots = np.divmod(count, 108)
        return np.datetime64("2019-01-01T06:00") + 1440 * days + 10 * slots
    starts = {"sst_ersst": "2010-01", "era5_uk_t2m": "2019-03-01T00", "molene": "2014-01-01T00"}
    return np.datetime64(starts[name]) + count if name in starts else count


def series(data_folder, name):
    train, test = snapshots(data_folder, name)
    rows = np.vstack([train, test])
    sensors = fs.SensorReconstructor(SERIES[name]).fit(train).sensors_
    return rows, times_of(name, len(rows)), len(train), sensors


def with_times(data):
    rows, times, n_train, sensors = data
    model = fs.SensorReconstructor(len(sensors)).fit(rows[:n_train], times=times[:n_train])
    return model.predict(rows, return_std=True, times=times)


def rows_alone(data):
    rows, _, n_train, sensors = data
    return fs.SensorReconstructor(len(sensors)).fit(rows[:n_train]).predict(rows, return_std=True)


def shred(data):
    import pyshred
    import torch

    rows, _, _, sensors = data
    torch.manual_seed(0)
    manager = pyshred.DataManager(train_size=0.7, val_size=0.1, test_size=0.2)
    manager.add_data(rows, "field", stationary=[(int(sensor),) for sensor in sensors])
    train, validation, _ = manager.prepare()
    network = pyshred.SHRED()
    network.fit(train, validation, verbose=False)
    engine = pyshred.SHREDEngine(manager, network)
    return engine.decode(engine.sensor_to_latent(rows[:, sensors]))["field"], None


def series_scores(data, result):
    (rows, _, n_train, _), (field, deviations) = data, result
    errors = (field - rows)[n_train:]
    spread = np.linalg.norm(rows[n_train:] - rows[:n_train].mean(axis=0))
    scores = {"error": np.linalg.norm(errors) / spread}
    if deviations is not None:
        scores["coverage"] = np.mean(np.abs(errors) <= 1.96 * deviations[n_train:])
    return scores


def mode_shapes(data_folder, n_modes):
    """The first elastic modes of a solid, each of unit length."""
    shapes = np.load(data_folder / "fe_modes/fe_modes.npz")["shapes"][6 : 6 + n_modes]
    modes = shapes.reshape(n_modes, -1).astype(float)
    return modes / np.linalg.norm(modes, axis=1, keepdims=True)


def by_determinant(modes, count):
    return fs.SensorReconstructor(count, criterion="determinant").fit_modes(modes).sensors_


def effective_independence(modes, count):
    """Kammer (1991): drop the column of least leverage, again and again."""
    columns = np.arange(modes.shape[1])
    while len(columns) > count:
        left = modes[:, columns]
        leverages = np.einsum("mj,mj->j", np.linalg.inv(left @ left.T) @ left, left)
        columns = np.delete(columns, leverages.argmin())
    return columns


def log_determinant(modes, sensors):
    return {"log-determinant": np.linalg.slogdet(modes[:, sensors] @ modes[:, sensors].T)[1]}


def comparisons(data_folder):
    for name, count in SERIES.items():
        yield Comparison(
            f"{name} in time, {count} sensors",
            partial(series, data_folder, name),
            {"fewsense": with_times, "fewsense, without times": rows_alone},
            {"pyshred": shred} if name in LONG_ENOUGH else {},
            series_scores,
        )
    for n_modes, count in ((20, 30), (40, 50)):
        yield Comparison(
            f"{n_modes} mode shapes, {count} sensors",
            partial(mode_shapes, data_folder, n_modes),
            {"fewsense": partial(by_determinant, count=count)},
            {"effective independence": partial(effective_independence, count=count)},
            log_determinant,
            repeats=3,
        )
