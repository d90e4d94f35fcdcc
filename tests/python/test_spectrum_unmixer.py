import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import fewsense as fs
from fewsense.datasets import synthetic_raman

DEMO = synthetic_raman()
NAMES = DEMO.names[:3]
SHAPES = (DEMO.values / DEMO.values.sum(axis=1, keepdims=True))[:3]
pytestmark = pytest.mark.filterwarnings("ignore:many samples")
PAIR = np.array([[0.40, 0.25, 0.15, 0.10, 0.05, 0.05], [0.05, 0.10, 0.15, 0.20, 0.20, 0.30]])


def response(model, shapes):
    return model.photons * model.shares_[:, None] * (model.masks_ @ shapes.T)


def test_the_enumerated_optima_are_found():
    model = fs.SpectrumUnmixer(2, photons=1).fit(PAIR)
    assert model.masks_.tolist() == [[1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1]]
    assert model.shares_ == pytest.approx([0.5071, 0.4929], abs=5e-5)
    assert model.variance_ == pytest.approx(9.12756, abs=5e-6)
    both = fs.SpectrumUnmixer(1, photons=1, two_detectors=True).fit(PAIR)
    assert both.masks_.tolist() in ([[0, 0, 1, 1, 1, 1]], [[1, 1, 0, 0, 0, 0]])
    assert both.variance_ == pytest.approx(4.84)


@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_small_problems_agree_with_enumeration(seed, n):
    spectra = np.random.default_rng(seed).dirichlet(np.ones(5), n)
    every = np.array(list(itertools.product([0, 1], repeat=5)))[1:] @ spectra.T
    chosen = every[list(itertools.combinations(range(len(every)), n))]
    chosen = chosen[np.abs(np.linalg.det(chosen)) > 1e-9]
    # With as many masks as amounts, the best shares have a closed form.
    costs = np.sqrt(chosen.sum(axis=2) * (np.linalg.inv(chosen) ** 2).sum(axis=1))
    best = costs.sum(axis=1).min() ** 2
    assert fs.SpectrumUnmixer(n, photons=1).fit(spectra).variance_ == pytest.approx(best, rel=1e-4)


def test_amounts_are_unbiased_and_their_deviations_are_true():
    options = {"photons": 2e4, "background": 1e-3, "dark": 0.02, "leakage": 0.02}
    model = fs.SpectrumUnmixer(3, two_detectors=True, **options).fit(SHAPES, NAMES)
    passing = np.where(np.vstack([model.masks_, 1 - model.masks_]), 1, 0.02)
    means = 2e4 * np.tile(model.shares_, 2) * (passing @ (SHAPES.sum(axis=0) + 1e-3) + 0.02)
    counts = np.random.default_rng(0).poisson(means, (4000, 6))
    amounts, deviations = model.decode(counts, return_std=True)
    np.testing.assert_allclose(amounts.mean(axis=0), 1, atol=2e-3)
    np.testing.assert_allclose(amounts.std(axis=0), np.sqrt(model.variances_), rtol=0.05)
    assert np.mean(np.abs(amounts - 1) < 1.96 * deviations) == pytest.approx(0.95, abs=0.01)
    assert model.recognises(counts).all()
    assert not model.recognises(counts[:9] * [3, 1, 1, 1, 1, 1]).any()


@pytest.mark.parametrize(("photons", "background"), [(10, 0), (300, 0), (300, 1e-3), (1e7, 0)])
def test_the_decoder_maximises_the_likelihood_over_amounts_that_are_not_negative(
    photons, background
):
    masks = np.random.default_rng(1).random((7, 480)) < 0.1
    model = fs.SpectrumUnmixer(masks=masks, photons=photons, background=background).fit(SHAPES)
    A, offsets = response(model, SHAPES), photons * model.shares_ * masks.sum(axis=1) * background
    counts = np.random.default_rng(0).poisson(A @ [2, 0, 0.3] + offsets, (25, 7))
    amounts = model.decode(counts)
    assert amounts.min() == 0
    for y, found in zip(counts, amounts, strict=True):

        def misfit(x, y=y):
            return special.kl_div(y, A @ x + offsets + 1e-12).sum()

        oracle = optimize.minimize(misfit, np.ones(3), method="L-BFGS-B", bounds=[(0, None)] * 3)
        assert misfit(found) <= oracle.fun + 1e-6


def test_a_dead_reading_leaves_an_answer_with_less_certainty():
    model = fs.SpectrumUnmixer(3, photons=1e4, two_detectors=True).fit(SHAPES)
    readings = model.transform([[0.5, 0.3, 0.2] @ SHAPES] * 3)
    readings[1, 0], readings[2, :] = np.nan, np.nan
    amounts, deviations = model.decode(readings, return_std=True)
    np.testing.assert_allclose(amounts[:2], [[0.5, 0.3, 0.2]] * 2, atol=1e-6)
    assert deviations[0].sum() < deviations[1].sum() < 1e6 < deviations[2].min()


def test_nuisances_are_allowed_for_and_not_given_out(tmp_path):
    model = fs.SpectrumUnmixer(6, photons=1e5, nuisance=[NAMES[0]], fluorescence=2)
    model.fit(SHAPES, NAMES).save(tmp_path / "design.json")
    glow = (1 + np.linspace(0, 1, 480)) ** 2 / 480
    readings = response(model, np.array([[2, 0.7, 0.1] @ SHAPES + glow])).T
    assert list(model.substances_) == NAMES[1:]
    np.testing.assert_allclose(
        fs.load(tmp_path / "design.json").decode(readings), [[0.7, 0.1]], atol=1e-6
    )


def test_replicates_are_averaged_in_the_order_given():
    model = fs.SpectrumUnmixer(2, exposure=2).fit(
        PAIR[[0, 1, 0]] * [[90], [50], [110]], list("bab")
    )
    assert list(model.substances_) == ["b", "a"]
    np.testing.assert_allclose(model.predict([300 * PAIR[0] + 25 * PAIR[1]]), [[3, 0.5]])


def test_designs_rank_between_random_masks_and_the_ideal_spectrometer():
    ideal, designed, random = (
        fs.SpectrumUnmixer(n_masks, photons=1, method=method).fit(SHAPES).variance_
        for n_masks, method in [(None, "auto"), (3, "auto"), (3, "random")]
    )
    information = (SHAPES / SHAPES.sum(axis=0)) @ SHAPES.T
    assert ideal == pytest.approx(np.trace(np.linalg.inv(information)))
    assert ideal < designed < random / 10


def test_a_masks_gain_is_what_the_variance_would_lose_without_it():
    model = fs.SpectrumUnmixer(4, photons=500).fit(SHAPES)
    A = response(model, SHAPES)

    def log_variance(rows):
        return np.log(np.trace(np.linalg.inv(rows.T / rows.sum(axis=1) @ rows + np.eye(3))))

    without = [log_variance(np.delete(A, mask, axis=0)) for mask in range(4)]
    np.testing.assert_allclose(model.gains_, without - log_variance(A), rtol=1e-6)


def test_typical_amounts_move_the_exposure_to_the_bright_substance():
    model = fs.SpectrumUnmixer(2, photons=1, amounts=[9, 1]).fit(np.eye(2))
    assert model.masks_.tolist() == [[1, 0], [0, 1]]
    assert model.shares_ == pytest.approx([0.75, 0.25], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "spectra", "cause"),
    [
        ({"n_masks": 2}, SHAPES, "need at least 3 masks"),
        ({"nuisance": ["water"]}, SHAPES, "'water'"),
        ({"method": "gradient"}, SHAPES, "'auto' or 'random'"),
        ({"amounts": [1]}, SHAPES, "1 amounts for 3"),
        ({}, SHAPES[[0, 1, 1]], "no masks can measure 'acetonitrile', 'benzonitrile':"),
        ({}, SHAPES * [[0], [1], [1]], "no masks can measure 'acetaminophen':"),
    ],
)
def test_impossible_requests_are_refused_by_name(options, spectra, cause):
    with pytest.raises(ValueError, match=cause):
        fs.SpectrumUnmixer(photons=1, **options).fit(spectra, NAMES)


def test_amounts_can_be_in_units_of_the_references_as_supplied():
    supplied = SHAPES * [[300], [100], [50]]
    model = fs.SpectrumUnmixer(3, photons=1e4, background=1e-3, amount_unit="references")
    amounts = model.fit(supplied).predict([[0.5, 0.5, 0] @ supplied])
    np.testing.assert_allclose(amounts, [[0.5, 0.5, 0]], atol=1e-6)
    np.testing.assert_allclose(model.shares_of_light(amounts), [[0.75, 0.25, 0]], atol=1e-6)
    np.testing.assert_allclose(
        model.transform(supplied)[:, 0],
        1e4 * model.shares_[0] * (supplied / 150 + 1e-3) @ model.masks_[0],
    )


def slurries(n, rng):
    """Mixtures over a large background whose slope varies, and their amounts."""
    amounts = rng.uniform(0, [40, 5, 1], (n, 3))
    slopes = rng.uniform(0, 0.02, (n, 1)) * np.linspace(0, 1, 480)
    spectra = amounts @ (SHAPES / [[40], [5], [1]]) + 0.01 + slopes
    return spectra * rng.normal(1, 0.03, spectra.shape), pd.DataFrame(amounts, columns=NAMES)


def test_mixtures_design_without_pure_spectra_and_their_error_is_held_out(tmp_path):
    rng = np.random.default_rng(0)
    model = fs.SpectrumUnmixer(5, photons=1e7, nuisance=[NAMES[0]]).fit_mixtures(*slurries(40, rng))
    model.save(tmp_path / "design.json")
    spectra, amounts = slurries(1000, rng)
    found, deviations = fs.load(tmp_path / "design.json").decode(model.simulate(spectra), True)
    errors = found - amounts[NAMES[1:]].to_numpy()
    assert (errors.std(axis=0) < [0.1, 0.02]).all()
    assert 0.9 < np.mean(abs(errors) < 1.96 * deviations) < 0.999
    np.testing.assert_allclose(np.sqrt(model.variances_), errors.std(axis=0), rtol=0.5)


def test_fractions_that_sum_to_one_are_found():
    fractions = np.random.default_rng(0).dirichlet([1, 1, 1], 12)
    model = fs.SpectrumUnmixer(3, photons=1e6).fit_mixtures(fractions @ SHAPES, fractions)
    np.testing.assert_allclose(model.predict(SHAPES), np.eye(3), atol=1e-4)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda amounts: amounts.assign(water=1.0), "'water' is the same in every mixture"),
        (lambda amounts: amounts.assign(twin=amounts[NAMES[0]]), "follow from the others"),
        (lambda amounts: amounts - 1, "Negative"),
        (lambda amounts: np.tile(amounts, 3), "10 mixtures, but 9 amounts need at least 12"),
    ],
)
def test_mixtures_that_do_not_determine_the_spectra_are_refused(spoil, cause):
    spectra, amounts = slurries(10, np.random.default_rng(0))
    with pytest.raises(ValueError, match=cause):
        fs.SpectrumUnmixer(photons=1e5).fit_mixtures(spectra, spoil(amounts))
