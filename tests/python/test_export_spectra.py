"""The spectral decoders' C headers give the library's answers."""

import ctypes

import numpy as np
import pytest

import fewsense as fs
from decoders import answers, with_first
from exported import compiled
from fewsense.datasets import synthetic_raman

pytestmark = pytest.mark.filterwarnings("ignore:some readings", "ignore:many samples")
DEMO = synthetic_raman()
SHAPES = DEMO.values.reshape(7, 60, 8).sum(axis=2)
BENCH = {"axis": DEMO.axis.reshape(60, 8).mean(axis=1), "axis_unit": "1/cm"}
DARK = {"dark": 0.05, "background": 0.002, "two_detectors": True}
MODELS = {
    "closed": fs.SpectrumClassifier(4, photons=100, closed_set=True),
    "closed, dark": fs.SpectrumClassifier(3, photons=100, closed_set=True, **DARK),
    "bench": fs.SpectrumClassifier(4, photons=300, dead_time=0.1, **BENCH, **DARK),
    "unmixer": fs.SpectrumUnmixer(7, photons=3e3, dark=0.01),
    "unmixer, bench": fs.SpectrumUnmixer(6, photons=1e5, brightness_cv=0.02, **BENCH, **DARK),
    "cascade, closed": fs.Cascade(
        fs.SpectrumClassifier(2, photons=50, closed_set=True, dark=0.02), switch_cost=1, max_masks=9
    ),
    "cascade": fs.Cascade(
        fs.SpectrumClassifier(2, photons=50, **DARK), error_rate=0.05, min_exposure=5, max_masks=9
    ),
}


def assert_same_steps(cascade, library):
    rng, mask, exposure = np.random.default_rng(0), ctypes.c_int(), ctypes.c_float()
    for rates in cascade.transform(SHAPES):
        run, chances = cascade.start(), np.zeros(3, np.float32)
        library.probe_start()
        while n_readings := library.probe_next(ctypes.byref(mask), ctypes.byref(exposure)):
            assert run.next().mask_index == mask.value
            assert run.next().exposure == pytest.approx(exposure.value, rel=2e-3)
            counts = rng.poisson(exposure.value * rates.reshape(n_readings, -1)[:, mask.value])
            run.update(counts)
            library.probe_update(counts.astype(np.float32).ctypes)
        assert run.next() is None
        label = library.probe_result(chances.ctypes)
        assert run.label == (label if label >= 0 else None)
        np.testing.assert_allclose(chances, run.probabilities, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_the_c_header_agrees_with_the_library(name, tmp_path):
    model = MODELS[name].fit(SHAPES[:3], np.arange(3))
    library = compiled(model, tmp_path)
    assert library.probe_self_test() == 1
    if "cascade" in name:
        assert_same_steps(model, library)
    spectra = np.vstack([SHAPES, SHAPES[:3].sum(axis=0)] * 3)
    rows = model.transform(spectra[:8]) if "cascade" in name else model.simulate(spectra)
    spoiled = [with_first(rows[:3], value) for value in (np.nan, -1, 1e12)]
    samples = np.vstack([rows, *spoiled, 0 * rows[:1]]).astype(np.float32)
    values, deviations = answers(model, samples)
    found = np.zeros((2, *values.shape), np.float32)
    suspects, recognised = np.zeros(samples.shape, np.uint8), np.zeros((len(samples), 1), np.int32)
    for row in zip(samples, *found, suspects, recognised, strict=True):
        library.probe_decode_fully(*(part.ctypes for part in row))
    np.testing.assert_allclose(found[0], values, atol=1e-3)
    np.testing.assert_allclose(found[1][:, : deviations.shape[1]], deviations, rtol=1e-3)
    np.testing.assert_array_equal(suspects, model.suspects(samples))
    np.testing.assert_array_equal(recognised[:, 0], model.recognises(samples))
