"""Masks for Raman spectra of solvents, scored by formulas that share no code with the library."""

from functools import partial

import numpy as np
from scipy.special import expit, softmax

import fewsense as fs
from harness import Comparison

#: Brightness is gamma with this shape and mean 1.
SHAPE = 10


def solvents(data_folder, count):
    """Spectra that each sum to 1, and a flat background that sums to a half."""
    with np.load(data_folder / "raman_solvents" / "raman_solvents.npz") as arrays:
        spectra = arrays["X"][:count].clip(0)
    n_bins = spectra.shape[1]
    return spectra / spectra.sum(axis=1, keepdims=True), np.full(n_bins, 0.5 / n_bins)


def simulated_posterior(means, n_draws, rng):
    """Posteriors and total counts for draws of each class in turn. `means` is classes x masks."""
    brightness = rng.gamma(SHAPE, 1 / SHAPE, (n_draws, 1))
    counts = rng.poisson(brightness * np.resize(means, (n_draws, means.shape[1])))
    shapes = SHAPE + counts.sum(axis=1, keepdims=True)
    scores = counts @ np.log(means).T - shapes * np.log(SHAPE + means.sum(axis=1))
    return softmax(scores, axis=1), shapes


def photons_for_one_percent(data, design):
    (spectra, background), (masks, shares) = data, design
    light = spectra + background
    response = light if masks is None else shares * (light @ masks.T) + 1e-12
    n_draws = 3000 if masks is None else 50_000
    low, high = 0.0, np.log(1e6)
    for _ in range(12):
        middle = (low + high) / 2
        posterior, _ = simulated_posterior(
            np.exp(middle) * response, n_draws, np.random.default_rng(0)
        )
        low, high = (middle, high) if posterior.max(axis=1).mean() < 0.99 else (low, middle)
    return {"photons for 1% error": np.exp((low + high) / 2)}


def classifier(n_masks, method, data):
    spectra, background = data
    model = fs.SpectrumClassifier(
        n_masks, method=method, photons=200, background=background, closed_set=True
    )
    model.fit(spectra, np.arange(len(spectra)))
    return model.masks_, model.shares_


def numpy_recipe(n_masks, data):
    """The recipe of Wang et al. (2013), in factor space, with a draw for each bin in each step."""
    light, rng = 200 / n_masks * sum(data), np.random.default_rng(0)
    logits = rng.normal(size=(n_masks, light.shape[1]))
    first = second = 0
    for step in range(1, 1001):
        grey = expit(logits)
        means = light @ grey.T
        posterior, shapes = simulated_posterior(means, light.shape[1], rng)
        amounts = shapes / (SHAPE + means.sum(axis=1))
        weights = posterior * amounts
        slopes = (weights * np.log(amounts)).mean(axis=0)[:, None]
        slopes = slopes + weights.mean(axis=0)[:, None] * np.log(means)
        slopes -= weights.T @ np.log(weights @ means) / len(weights)
        gradient = slopes.T @ light * grey * (1 - grey)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        logits += 0.1 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    return logits > 0, np.full(n_masks, 1 / n_masks)


def unmixer(n_masks, method, two_detectors, data):
    options = {"method": method, "two_detectors": two_detectors, "background": data[1]}
    return fs.SpectrumUnmixer(n_masks, photons=1, **options).fit(data[0])


def summed_variance(data, model):
    spectra, background = data
    masks = np.eye(len(background)) if model.masks_ is None else model.masks_.astype(float)
    masks = np.vstack([masks, 1 - masks]) if model.two_detectors else masks
    response = masks @ spectra.T
    weights = np.resize(model.shares_, len(masks)) / (response.sum(axis=1) + masks @ background)
    return {"variance": np.trace(np.linalg.inv(response.T * weights @ response))}


def cascade(data):
    fixed = fs.SpectrumClassifier(5, photons=200, background=data[1], closed_set=True)
    return fs.Cascade(fixed, error_rate=0.01, min_exposure=2).fit(data[0], np.arange(10))


def driven_runs(data, model, n_runs=20_000):
    rates, rng = sum(data) @ model.masks_.T, np.random.default_rng(0)
    errors = photons = 0
    for label in np.arange(n_runs) % len(rates):
        run, sample = model.start(), rng.gamma(SHAPE, 1 / SHAPE) * rates[label]
        while (step := run.next()) is not None:
            run.update([rng.poisson(step.exposure * sample[step.mask_index])])
        errors, photons = errors + (run.label != label), photons + run.cost
    return {"mean photons": photons / n_runs, "error": errors / n_runs}


def comparisons(data_folder):
    ten, five = partial(solvents, data_folder, 10), partial(solvents, data_folder, 5)
    for n_masks in (5, 10):
        methods = {m: partial(classifier, n_masks, m) for m in ("auto", "gradient", "random")}
        yield Comparison(
            f"ten solvents, {n_masks} fixed masks",
            ten,
            methods | {"ideal spectrometer": partial(classifier, None, "auto")},
            {"the recipe in NumPy": partial(numpy_recipe, n_masks)},
            photons_for_one_percent,
            repeats=2,
        )
    yield Comparison("ten solvents, adaptive masks", ten, {"cascade": cascade}, {}, driven_runs, 2)
    yield Comparison(
        "unmixing five solvents with five masks",
        five,
        {
            "auto": partial(unmixer, 5, "auto", False),
            "auto, two detectors": partial(unmixer, 5, "auto", True),
            "random": partial(unmixer, 5, "random", False),
            "ideal spectrometer": partial(unmixer, None, "auto", False),
        },
        score=summed_variance,
        repeats=2,
    )
