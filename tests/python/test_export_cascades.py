"""An exported cascade of sensors asks for the library's sensors, and gives its answers."""

from pathlib import Path

import numpy as np
import pytest

import fewsense as fs
from exported import compiled

pytestmark = pytest.mark.filterwarnings("ignore:some readings", "ignore:many samples")
DESIGNS = Path(__file__).parents[1] / "designs"


def stored(name, centre, spread):
    model = fs.load(DESIGNS / f"{name}.json")
    return model, np.random.default_rng(0).normal(centre, spread, (60, len(model.sensors_)))


def skewed_devices():
    y = np.arange(300) % 3
    X = np.exp(np.random.default_rng(0).normal(size=(300, 6)) + 1.5 * np.tile(np.eye(3), 2)[y]) ** 2
    fixed = fs.SensorClassifier(column_groups=[[0, 4]], costs=[1, 2, 1, 3, 0, 1], decoder="linear")
    with pytest.warns(UserWarning, match="unsure"):
        model = fs.Cascade(fixed, error_rate=0.1).fit(X, y)
    return model, model.transform(X[:60])


CASES = {
    "format 1": lambda: stored("sensor_cascade", 18, 6),
    "latent classes": lambda: stored("sensor_cascade_latent_v2", 0, 0.6),
    "targets": lambda: stored("sensor_regressor_cascade_v2", 0, 0.6),
    "skewed devices": skewed_devices,
}


@pytest.mark.parametrize("case", CASES)
def test_the_c_header_decodes_and_steps_as_the_library_does(case, tmp_path):
    model, samples = CASES[case]()
    samples = samples.astype(np.float32)
    samples[:4, 0], samples[4:8, -1], samples[8], samples[9:14] = (
        np.nan,
        -9999,
        np.nan,
        4 * samples[9:14],
    )
    library = compiled(model, tmp_path)
    assert library.probe_self_test() == 1

    has_classes = hasattr(model, "classes_")
    expected = (
        (model.decode_proba(samples), 0) if has_classes else model.decode(samples, return_std=True)
    )
    found = np.zeros((2, len(samples), model.design_.n_outputs), np.float32)
    suspects, recognised = np.zeros(samples.shape, np.uint8), np.zeros((len(samples), 1), np.int32)
    for row in zip(samples, *found, suspects, recognised, strict=True):
        library.probe_decode_fully(*(part.ctypes for part in row))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.squeeze(), theirs, rtol=1e-4, atol=1e-3)
    np.testing.assert_array_equal(suspects, model.suspects(samples))
    np.testing.assert_array_equal(recognised[:, 0], model.recognises(samples))

    places, outputs = np.zeros(samples.shape[1], np.int32), found[0, 0]
    for sample in samples:
        run = model.start()
        library.probe_start()
        while size := library.probe_next(places.ctypes, None):
            np.testing.assert_array_equal(model.sensors_[places[:size]], run.next().sensors)
            run.update(sample[places[:size]])
            library.probe_update(sample[places[:size]].ctypes)
        label = library.probe_result(outputs.ctypes)
        assert run.next() is None
        assert (label < 0) == (has_classes and run.label is None)
        np.testing.assert_allclose(outputs, run.values, rtol=1e-4, atol=1e-3)
