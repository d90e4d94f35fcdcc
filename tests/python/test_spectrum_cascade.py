from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fewsense as fs
from fewsense.datasets import synthetic_raman
from fewsense.io.mirrors import export_masks

DEMO = synthetic_raman()
NAMES = np.array(DEMO.names)[[2, 3, 5, 6]]
SHAPES = (DEMO.values / DEMO.values.sum(axis=1, keepdims=True))[[2, 3, 5, 6]]
BACKGROUND = 1e-3
OPEN = {"closed_set": False}
pytestmark = pytest.mark.filterwarnings("ignore:many samples")


def designed(instrument=None, spectra=SHAPES, names=NAMES, **options):
    instrument = {"photons": 100, "background": BACKGROUND, "closed_set": True} | (instrument or {})
    fixed = fs.SpectrumClassifier(3, **instrument)
    return fs.Cascade(fixed, **options).fit(spectra, names, axis=DEMO.axis)


@pytest.fixture(scope="module")
def cascade():
    return designed(error_rate=0.05, min_exposure=2)


def light_through(step, fixed, spectra):
    facing = np.array([step.mask, 1 - step.mask][: 1 + fixed.two_detectors])
    return step.exposure * (spectra + BACKGROUND) @ np.where(facing, 1, fixed.leakage).T


def drive(cascade, spectrum, brightness, rng):
    """A run on an instrument written independently, with its steps and their counts."""
    run, fixed, history = cascade.start(), cascade.estimator, []
    while (step := run.next()) is not None:
        light = brightness * light_through(step, fixed, spectrum)
        history.append((step, rng.poisson(light + step.exposure * fixed.dark)))
        run.update(history[-1][1])
    return run, history


def test_the_error_rate_is_met_for_a_third_of_the_fixed_designs_photons(cascade):
    rng, n = np.random.default_rng(0), 3000
    runs = [drive(cascade, SHAPES[k % 4], rng.gamma(10, 0.1), rng) for k in range(n)]
    error = np.mean([run.label != NAMES[k % 4] for k, (run, _) in enumerate(runs)])
    assert error == pytest.approx(0.05, abs=0.012)
    assert cascade.error_rate_ == pytest.approx(0.05, rel=0.1)
    assert np.mean([run.cost for run, _ in runs]) == pytest.approx(cascade.mean_cost_, rel=0.07)
    assert min(step.exposure for _, history in runs for step, _ in history) >= 2
    fixed = cascade.estimator.fit(SHAPES, NAMES)
    assert cascade.mean_cost_ < 0.45 * fixed.photons_for_error(0.05)
    assert cascade.equal_cost_error_rate_ > 0.15


@pytest.mark.parametrize(
    ("instrument", "tolerance"),
    [
        ({}, 1e-6),
        ({"two_detectors": True, "leakage": 0.02}, 1e-6),
        ({"dark": 0.05}, 0.01),
        ({"dark": 0.05, "tilt": 1e-4}, 0.03),
    ],
)
def test_a_runs_probabilities_are_the_posterior(instrument, tolerance):
    cascade = designed(instrument | {"brightness_cv": 0.3}, error_rate=0.1, min_exposure=8)
    rng, grid = np.random.default_rng(0), np.linspace(0.01, 4, 400)
    for k in range(8):
        run, history = drive(cascade, SHAPES[k % 4], 0.7, rng)
        scores = stats.gamma.logpdf(grid, 0.3**-2, scale=0.09)
        for step, counts in history:
            means = light_through(step, cascade.estimator, SHAPES)[:, None] * grid[:, None]
            dark = step.exposure * cascade.estimator.dark
            scores = scores + stats.poisson.logpmf(counts, means + dark).sum(axis=2)
        exact = special.softmax(special.logsumexp(scores, axis=1))
        np.testing.assert_allclose(run.probabilities, exact, atol=tolerance)


def test_by_default_it_matches_the_fixed_design_and_always_answers():
    cascade = designed()
    outcome = cascade.evaluate(np.tile(SHAPES, (2500, 1)), np.tile(NAMES, 2500))
    assert outcome.unsure_rate == 0
    assert outcome.error_rate == pytest.approx(cascade.fixed_error_rate_, abs=0.005)
    assert outcome.mean_cost < 0.4 * cascade.fixed_cost_
    assert list(cascade.predict(SHAPES)) == list(NAMES)


@pytest.mark.parametrize("brightness", [0.2, 5])
def test_an_unplanned_brightness_is_still_read(cascade, brightness):
    rng = np.random.default_rng(0)
    labels = [drive(cascade, SHAPES[k % 4], brightness, rng)[0].label for k in range(300)]
    assert np.mean(np.array(labels) == np.resize(NAMES, 300)) > 0.85


def test_the_cap_holds_and_switches_are_paid_for(cascade):
    with pytest.warns(UserWarning, match="end unsure"):
        capped = designed({"exclude": [7]}, error_rate=0.02, max_cost=60, switch_cost=3)
    assert not capped.masks_[:, 7].any()
    rng = np.random.default_rng(0)
    runs = [drive(capped, SHAPES[k % 4], 1, rng) for k in range(200)]
    for run, history in runs:
        shown = [-1] + [step.mask_index for step, _ in history]
        exposure = sum(step.exposure for step, _ in history)
        assert run.cost == pytest.approx(exposure + 3 * np.count_nonzero(np.diff(shown)))
        assert run.cost <= 60
    assert 0 < sum(run.label is None for run, _ in runs) < 100


@pytest.mark.parametrize("reading", [0, np.nan, 1e9])
def test_a_run_ends_whatever_the_detector_says(cascade, reading):
    run = cascade.start()
    while run.next() is not None:
        run.update([reading])
    assert run.cost < 500 * cascade.mean_cost_
    assert np.isfinite(run.probabilities).all()
    assert run.label is None


@pytest.mark.parametrize("error_rate", [0.01, None])
def test_a_substance_that_is_not_in_the_library_is_refused(error_rate):
    cascade = designed(OPEN, error_rate=error_rate, min_exposure=2)
    strangers = np.tile(DEMO.values[[0, 1, 4]], (200, 1))
    assert cascade.evaluate(strangers, NAMES[[0] * 600]).unsure_rate > 0.7
    assert cascade.recognises(cascade.transform(strangers[:3])).sum() <= (error_rate is None)
    known = cascade.evaluate(np.tile(SHAPES, (500, 1)), np.tile(NAMES, 500))
    assert known.unsure_rate == pytest.approx(cascade.unsure_rate_, abs=0.02)
    assert known.unsure_rate < 0.07
    assert known.n_steps.mean() == pytest.approx(cascade.summary_.spectra.mean_steps, rel=0.15)


def test_long_exposures_of_a_slightly_different_sample_are_not_flagged():
    cascade = designed(OPEN | {"photons": 1e6}, min_exposure=1e5)
    tilted = np.tile(SHAPES * np.linspace(0.85, 1.15, 480), (100, 1))
    assert cascade.evaluate(tilted, np.tile(NAMES, 100)).probabilities.min() > 0.5


def test_a_featureless_reference_is_not_held_up_for_being_like_a_stranger():
    spectra, names = np.vstack([SHAPES, np.ones(480)]), [*NAMES, "glass"]
    cascade = designed(OPEN, spectra, names, error_rate=0.01, min_exposure=2)
    outcome = cascade.evaluate(np.ones((500, 480)), ["glass"] * 500)
    assert outcome.unsure_rate < 0.15
    assert outcome.mean_cost < 500


def test_an_error_rate_that_cannot_be_reached_is_reported():
    with pytest.warns(UserWarning, match=r"6\d% of the samples end unsure"):
        designed(None, SHAPES[[0, 0, 1]], list("abc"), error_rate=0.01)
    with pytest.raises(ValueError, match="cannot reach"):
        designed(None, SHAPES[[0, 0]], list("ab"), error_rate=0.01)
    with pytest.raises(ValueError, match="does not pay for one step"):
        designed(max_cost=1, min_exposure=2)


def test_replicates_meet_the_error_rate_on_fresh_ones():
    rng, y = np.random.default_rng(0), np.arange(4200) % 2
    X = SHAPES[y + 2] + rng.uniform(0, 0.5, (4200, 1)) * SHAPES[0]
    cascade = designed(None, X[:60], y[:60], error_rate=0.05, min_exposure=10)
    assert cascade.evaluate(X[200:], y[200:]).error_rate < 0.06


def test_threads_saving_and_export(cascade, tmp_path):
    designed(error_rate=0.05, min_exposure=2, n_threads=5).save(tmp_path / "design.json")
    copy = fs.load(tmp_path / "design.json")
    np.testing.assert_array_equal(copy.masks_, cascade.masks_)
    first, second = (drive(c, SHAPES[0], 1, np.random.default_rng(0))[0] for c in (cascade, copy))
    assert (first.cost, first.probability) == (second.cost, second.probability)
    files = export_masks(copy, tmp_path, "png", [302.125, 4.25], size=(480, 1))
    assert len(files) == len(copy.masks_) + 1


def test_a_bank_is_designed_to_fit_its_array(cascade, tmp_path):
    export = partial(
        export_masks, folder=tmp_path, device="lightcrafter4500", calibration=[290, 2.3]
    )
    with pytest.raises(ValueError, match="the array holds 48; design again with max_masks"):
        export(cascade)
    small = designed(error_rate=0.05, min_exposure=2, max_masks=12)
    assert len(small.masks_) == 12
    assert small.mean_cost_ < 1.2 * cascade.mean_cost_
    with pytest.raises(ValueError, match=r"as short as 200 µs.*min_exposure of 2\.35 or more"):
        export(small, seconds=0.01)
    assert pd.read_csv(export(small, seconds=0.02)[-1])["us_per_unit_of_exposure"][0] == 200


def test_calibrating_follows_the_instruments_rates():
    cascade = designed(OPEN, error_rate=0.01, min_exposure=2)
    rates = cascade.transform(np.roll(SHAPES, 3, axis=1))
    assert list(cascade.decode(rates)) != list(NAMES)
    assert list(cascade.recalibrate(rates, NAMES).decode(rates)) == list(NAMES)
