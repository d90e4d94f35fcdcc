"""Spectral designs on an instrument that departs from the references, written independently."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import special, stats

import fewsense as fs

pytestmark = pytest.mark.filterwarnings("ignore:many samples", "ignore:some readings")
EDGES = np.linspace(400, 1600, 151)
AXIS = {"axis": (EDGES[1:] + EDGES[:-1]) / 2, "unit": "1/cm"}
_RNG = np.random.default_rng(0)
CENTRES, HEIGHTS = _RNG.uniform(450, 1550, (16, 7, 1)), _RNG.exponential(1, (16, 7, 1))


def substances(which, shift=0.0, blur=0.0, tilt=0.0):
    """Sums of lines that are about as wide as the bins."""
    deviation = np.hypot(5, blur / 2.355)
    lines = np.diff(stats.norm.cdf(EDGES, CENTRES[which] + shift, deviation)) + 3e-4
    spectra = (HEIGHTS[which] * lines).sum(axis=1)
    return spectra / spectra.sum(axis=1, keepdims=True) * (1 + tilt * np.linspace(-1, 1, 150))


FOUR, SIX, OTHERS = slice(4), slice(6), slice(6, None)
AMOUNTS = _RNG.uniform(0.3, 1.5, (400, 4))
TRUTH = np.arange(1800) % 6
BRIGHTNESS = _RNG.gamma(10, 0.1, (1800, 1))


def count(model, light, photons=None):
    means = (photons or model.photons) * model.shares_ * (light @ model.masks_.T)
    return np.random.default_rng(1).poisson(means)


def unmixed(model, counts):
    """The error of the amounts, and the coverage of their 95% intervals."""
    found, deviations = model.decode(counts, return_std=True)
    return (found - AMOUNTS).std(), np.mean(abs(found - AMOUNTS) < 1.96 * deviations)


def unmixer(n_masks=4, **options):
    return fs.SpectrumUnmixer(n_masks, photons=1e6, **options).fit(substances(FOUR), **AXIS)


def classifier(n_masks=5, photons=300, **options):
    model = fs.SpectrumClassifier(n_masks, photons=photons, **options)
    return model.fit(substances(SIX), np.arange(6), **AXIS)


@pytest.fixture(scope="module")
def guarded():
    return classifier()


@pytest.mark.parametrize("fault", [{"shift": 2.5}, {"blur": 8}, {"tilt": 0.1}])
def test_amounts_and_their_intervals_survive_drift(fault):
    light = AMOUNTS @ substances(FOUR, **fault)
    bench, perfect = unmixer(), unmixer(shift=0, blur=0, tilt=0)
    (error, coverage), (naive_error, naive_coverage) = (
        unmixed(model, count(model, light)) for model in (bench, perfect)
    )
    assert error < 0.7 * naive_error
    assert naive_coverage < 0.6 < 0.85 < coverage


def test_an_unmixers_deviations_are_those_of_its_own_simulation():
    model = unmixer(6, fluorescence_level=0.1, amount_unit="references")
    assert unmixed(model, model.simulate(AMOUNTS @ substances(FOUR)))[1] == pytest.approx(
        0.96, abs=0.03
    )


def test_masks_do_not_seem_to_beat_a_whole_spectrometer():
    found = fs.assess(unmixer(), substances(FOUR), n_splits=1)
    assert found.everything.high < found.designed.low


def test_spare_masks_catch_contaminants():
    model = unmixer(8)
    light = AMOUNTS @ substances(FOUR, shift=2)
    assert model.recognises(count(model, light)).mean() > 0.97
    contaminated = count(model, light + substances(OTHERS)[np.arange(400) % 10])
    assert model.recognises(contaminated).mean() <= 0.2
    assert model.stranger_rate_ < 0.3 < unmixer().stranger_rate_


def test_dead_time_is_corrected_and_shapes_the_masks():
    plain, slow = unmixer(), unmixer(dead_time=0.5)

    def read(model):
        rates = AMOUNTS @ substances(FOUR) @ model.masks_.T
        return np.random.default_rng(0).poisson(1e6 * model.shares_ * rates / (1 + 0.5 * rates))

    assert 20 * unmixed(slow, read(slow))[0] < unmixed(plain, read(plain))[0] * 5
    assert slow.suspects([2.1e6 * slow.shares_]).all()
    passed = [(substances(FOUR) @ model.masks_.T).sum() for model in (slow, plain)]
    assert passed[0] < passed[1]


@pytest.mark.parametrize("n_repeats", [1, 10])
def test_an_unmixer_is_calibrated_on_standards(n_repeats):
    model, real = unmixer(5), 3 * substances(FOUR, shift=6, blur=15, tilt=0.2)
    masks, standards = model.masks_.copy(), np.tile(np.eye(4), (n_repeats, 1))
    model.recalibrate(count(model, standards @ real), standards)
    error, coverage = unmixed(model, count(model, AMOUNTS @ real))
    assert error < 0.012
    assert coverage > 0.9
    np.testing.assert_array_equal(model.masks_, masks)


def test_standards_need_not_give_the_amounts_of_nuisances():
    model, real = unmixer(5, nuisance=["3"]), substances(FOUR, shift=5, tilt=0.2)
    counts = count(model, AMOUNTS @ real)
    before = (model.decode(counts) - AMOUNTS[:, :3]).std()
    model.recalibrate(counts[:30], AMOUNTS[:30, :3])
    assert (model.decode(counts) - AMOUNTS[:, :3]).std() < before / 2


@pytest.mark.parametrize("n_standards", [6, 60])
def test_a_classifier_is_calibrated_on_standards(n_standards):
    model = classifier(photons=1e4)
    counts = count(model, substances(SIX, shift=14, blur=20)[TRUTH] * BRIGHTNESS)
    assert np.mean(model.decode(counts) == TRUTH) < 0.7
    model.recalibrate(counts[:n_standards], TRUTH[:n_standards])
    assert np.mean(model.decode(counts) == TRUTH) > 0.97


def test_more_light_gives_no_fewer_right_answers(guarded):
    light = substances(SIX, shift=3, tilt=0.1)[TRUTH] * BRIGHTNESS + 0.05 / 150
    right = []
    for photons in (100, 1e3, 1e5, 1e8):
        model = classifier(photons=photons, masks=guarded.masks_, shares=guarded.shares_)
        right.append(np.mean(model.decode(count(model, light)) == TRUTH))
    assert np.diff(right).min() > -0.003
    assert right[-1] > 0.995


def test_a_stated_baseline_is_allowed_for():
    glow = np.random.default_rng(0).uniform(0, 2, (1800, 1)) * np.linspace(2, 0, 150) / 150
    model = classifier(photons=3000, fluorescence_level=1)
    assert np.mean(model.decode(count(model, substances(SIX)[TRUTH] + glow)) == TRUTH) > 0.95


def test_probabilities_are_the_posterior_over_a_tilt():
    model = fs.SpectrumClassifier(3, photons=40, dark=0.05, tilt=0.15, brightness_cv=0.2)
    model.set_params(closed_set=True).fit(substances(SIX), np.arange(6))
    counts = model.simulate(substances(SIX)[TRUTH[:60]])
    normal, brightness = np.linspace(-4, 4, 33), np.linspace(0.3, 2.2, 40)
    tilted = np.stack([substances(SIX, tilt=0.15 * z) @ model.masks_.T for z in normal], axis=1)
    means = 40 * model.shares_ * (tilted[:, :, None] * brightness[:, None] + 0.05)
    tails = 0.95 * stats.norm.pdf(normal) + 0.05 * stats.norm.pdf(normal, scale=3)
    prior = np.log(tails)[:, None] + stats.gamma.logpdf(brightness, 25, scale=0.04)
    scores = stats.poisson.logpmf(counts[:, None, None, None], means).sum(axis=4) + prior
    exact = special.softmax(special.logsumexp(scores, axis=(2, 3)), axis=1)
    assert exact.max(axis=1).min() < 0.8
    np.testing.assert_allclose(model.decode_proba(counts), exact, atol=0.03)


def test_strangers_are_refused_about_as_stated_and_keep_their_nearest_match(guarded):
    strangers = substances(OTHERS)[np.arange(1800) % 10] * BRIGHTNESS
    closed = classifier(closed_set=True)
    named = [model.recognises(count(model, strangers)).mean() for model in (guarded, closed)]
    assert named[0] < min(0.25, guarded.stranger_rate_ + 0.1, named[1] / 2)
    assert closed.stranger_rate_ is None
    counts = guarded.simulate(substances(SIX)[TRUTH])
    refused = ~guarded.recognises(counts)
    assert refused.mean() == pytest.approx(guarded.refusal_rate_, abs=0.015)
    assert np.mean(guarded.decode(counts) != TRUTH) == pytest.approx(guarded.error_rate_, abs=0.015)
    assert np.mean(guarded.nearest(counts[refused]) == TRUTH[refused]) > 0.8


def test_the_light_for_a_share_of_strangers_gives_that_share(guarded):
    photons = guarded.photons_for_strangers(0.4)
    again = classifier(photons=photons, masks=guarded.masks_, shares=guarded.shares_)
    assert again.stranger_rate_ == pytest.approx(0.4, abs=0.05)


def test_no_counts_are_no_answer():
    for model in (classifier(photons=30), classifier(photons=30, closed_set=True), unmixer()):
        assert not model.recognises(np.zeros((1, len(model.masks_))))[0]


@pytest.mark.parametrize("wild", [-3, 1e12])
def test_an_impossible_reading_is_dead(guarded, wild):
    for model in (guarded, unmixer(6)):
        good = count(model, substances(FOUR)).astype(float)
        first = np.arange(good.shape[1]) == 0
        decode = getattr(model, "decode_proba", model.decode)
        spoiled = np.where(first, wild, good)
        np.testing.assert_array_equal(decode(spoiled), decode(np.where(first, np.nan, good)))
        assert (model.suspects(spoiled) == first).all()
        assert not model.suspects(30 * good).any()


def test_few_replicates_do_not_claim_certainty():
    sure = wrong = 0
    for seed in range(4):
        rng, y = np.random.default_rng(seed), np.arange(408) % 2
        shares = 0.5 + 0.05 * y + 0.02 * rng.standard_t(3, 408).clip(-9, 9)
        X = np.c_[shares, 1 - shares] @ substances(slice(2)) * rng.normal(1, 0.03, (408, 150))
        model = fs.SpectrumClassifier(2, photons=1e6, closed_set=True).fit(X[:8], y[:8])
        chances = model.decode_proba(model.simulate(X[8:]))
        sure += np.sum(chances.max(axis=1) > 0.999)
        wrong += np.sum(chances[np.arange(400), y[8:]] < 0.001)
    assert wrong <= 1 + 0.005 * sure


def test_clean_replicates_keep_their_certainty():
    X = substances(SIX)[TRUTH[:18]] * np.random.default_rng(0).normal(1, 0.03, (18, 150))
    model = fs.SpectrumClassifier(4, photons=1e4).fit(X, TRUTH[:18])
    assert model.predict_proba(substances(SIX)).diagonal().min() > 0.999


def test_a_raster_is_decoded_into_a_map(guarded, tmp_path):
    truth = np.arange(6 * 7).reshape(6, 7) % 6
    raster = count(guarded, 5 * substances(SIX)[truth]).astype(np.uint16)
    raster[0, 3] = 0
    tifffile.imwrite(tmp_path / "counts.tif", np.moveaxis(raster, 2, 0), photometric="minisblack")
    found = guarded.decode_map(tmp_path / "counts.tif")
    np.testing.assert_array_equal(found.labels, np.where(raster.any(axis=2), truth, -1))
    np.testing.assert_array_equal(found.values[2, 4], guarded.decode_proba(raster[2])[4])
    amounts = unmixer(5).decode_map(raster)
    for name, chemical_map, n_layers in (("classes", found, 7), ("amounts", amounts, 9)):
        chemical_map.save(tmp_path / f"{name}.png")
        chemical_map.save(tmp_path / f"{name}.tif")
        assert Image.open(tmp_path / f"{name}.png").width > 500
        with tifffile.TiffFile(tmp_path / f"{name}.tif") as stack:
            assert stack.imagej_metadata["Labels"] == list(chemical_map.layers())
            assert stack.asarray().shape == (n_layers, 6, 7)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "classes.tif")[0], found.labels)
    with pytest.raises(ValueError, match="must be height x width x 5"):
        guarded.decode_map(raster[..., :4])
