"""Spectral designs on instruments that depart from their references, and on real samples."""

import warnings
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold

import fewsense as fs
from harness import Comparison

EDGES = np.linspace(400, 2300, 241)
AXIS = {"axis": (EDGES[1:] + EDGES[:-1]) / 2, "unit": "1/cm"}
PERFECT = {"shift": 0, "blur": 0, "tilt": 0}
FAULTS = {"none": {}, "shift": {"shift": 3}, "blur": {"blur": 10}, "tilt": {"tilt": 0.1}}


def load(data_folder, name):
    with np.load(data_folder / name / f"{name}.npz") as arrays:
        return dict(arrays)


def binned(spectra, axis, edges):
    upper = axis + np.gradient(axis) / 2
    return np.array([np.diff(np.interp(edges, upper, np.cumsum(s))) for s in spectra]).clip(0)


def seen(data, which, shift=0.0, blur=0.0, tilt=0.0):
    """Solvents in 240 bins, as a faulty instrument sees them."""
    spectra = gaussian_filter1d(data["X"][which], blur / 2.355 + 1e-3, axis=1)
    spectra = binned(spectra, data["wavenumber"] + shift, EDGES)
    return spectra / spectra.sum(axis=1, keepdims=True) * (1 + tilt * np.linspace(-1, 1, 240))


def count(model, light):
    return np.random.default_rng(0).poisson(
        model.photons * model.shares_ * (light @ model.masks_.T)
    )


def errors(found, deviations, truth):
    covered = np.mean(abs(found - truth) <= 1.96 * deviations)
    return np.sqrt(np.mean((found - truth) ** 2)), covered


def unmixer(options, data):
    return fs.SpectrumUnmixer(5, photons=1e5, **options).fit(seen(data, slice(5)), **AXIS)


def unmixing_errors(data, model):
    amounts, figures = np.random.default_rng(0).uniform(0.3, 1.5, (1000, 5)), {}
    for name, fault in FAULTS.items():
        answers = model.decode(count(model, amounts @ seen(data, slice(5), **fault)), True)
        figures[name], figures[f"{name}, coverage"] = errors(*answers, amounts)
    return figures


def classifier(n_masks, photons, closed_set, data, as_cascade=False):
    model = fs.SpectrumClassifier(n_masks, photons=photons, background=0.002, closed_set=closed_set)
    model = fs.Cascade(model, error_rate=0.01, min_exposure=2) if as_cascade else model
    return model.fit(seen(data, slice(10)), np.arange(10), **AXIS)


def naming_errors(data, model):
    truth = np.arange(3600) % 10
    known, strangers = seen(data, slice(10))[truth], np.tile(seen(data, slice(10, 28)), (200, 1))
    if isinstance(model, fs.Cascade):
        good = model.evaluate(known, truth)
        named = 1 - model.evaluate(strangers, truth).unsure_rate
        lost, extra = np.mean(good.labels != truth), {"mean photons": good.mean_cost}
    else:
        brightness = np.random.default_rng(1).gamma(10, 0.1, (3600, 1))
        named = model.recognises(count(model, (strangers + 0.002) * brightness)).mean()
        lost, extra = np.mean(model.decode(count(model, (known + 0.002) * brightness)) != truth), {}
    stated = model.summary_.spectra.stranger_rate or np.nan
    return {"strangers named": named, "stated": stated, "known ones lost": lost} | extra


def slurries(data_folder):
    data = load(data_folder, "raman_slurry")
    edges = np.linspace(100, 1700, 401)
    return binned(data["X"], data["wavenumber"], edges), data["y"], (edges[1:] + edges[:-1]) / 2


def liquids(data_folder):
    """Ten mixtures, their fractions, and the axis; then the pure liquids."""
    data = load(data_folder, "raman_mixtures")
    edges = np.linspace(300, 1800, 251)
    mixed, pure = (binned(data[key], data["wavenumber"], edges) for key in ("X", "pure"))
    return mixed, data["y"], (edges[1:] + edges[:-1]) / 2, pure


def held_out(answer, data):
    """Answers and deviations for each of six folds, from the other five."""
    spectra, amounts, axis = data
    found = np.full((2, *amounts.shape), np.nan)
    for train, test in KFold(6, shuffle=True, random_state=0).split(spectra):
        found[:, test] = answer(spectra[train], amounts[train], spectra[test], axis)
    return found


def by_masks(n_masks, spectra, amounts, fresh, axis):
    model = fs.SpectrumUnmixer(n_masks, photons=1e8, axis=axis).fit_mixtures(spectra, amounts)
    return model.decode(model.simulate(fresh), return_std=True)


def by_least_squares(spectra, amounts, fresh, _axis):
    grid = {"n_components": [4, 8, 12, 16, 20]}
    search = GridSearchCV(
        PLSRegression(scale=False), grid, cv=KFold(5, shuffle=True, random_state=0)
    )
    found = search.fit(spectra, amounts).predict(fresh)
    return found, np.full_like(found, np.nan)


def relative_errors(data, found):
    error, coverage = errors(*(found / data[1].std(axis=0)), data[1] / data[1].std(axis=0))
    return {"error over the amounts' spread": error, "coverage": coverage}


def fractions_by_masks(n_masks, options, data):
    mixed, _, axis, pure = data
    model = fs.SpectrumUnmixer(n_masks, photons=1e6, amount_unit="references", **options)
    model.fit(pure, axis=axis, unit="1/cm")
    found, deviations = model.decode(np.random.default_rng(0).poisson(model.transform(mixed)), True)
    return np.array([found, deviations]) / found.sum(axis=1, keepdims=True)


def fractions_by_least_squares(data):
    mixed, _, _, pure = data
    found = PLSRegression(8, scale=False).fit(pure, np.eye(9)).predict(mixed).clip(0)
    return found / found.sum(axis=1, keepdims=True), np.full_like(found, np.nan)


def fraction_errors(data, found):
    error, coverage = errors(*found, data[1])
    return {"error": error, "deviation": np.sqrt(np.mean(found[1] ** 2)), "coverage": coverage}


def cells(n_replicates, data):
    """For six draws: the stated error, and the probabilities and labels of the other cells."""
    results = []
    for rng in map(np.random.default_rng, range(6)):
        drawn = [rng.choice(np.flatnonzero(data["y"] == k), n_replicates, False) for k in range(3)]
        train = np.isin(np.arange(len(data["y"])), drawn)
        model = fs.SpectrumClassifier(4, photons=1e6, closed_set=True)
        model.fit(data["X"][train], data["y"][train])
        chances = model.decode_proba(model.simulate(data["X"][~train]))
        results.append((model.error_rate_, chances, data["y"][~train]))
    return results


def calibration(_data, results):
    wrong = np.array([chances.argmax(axis=1) != y for _, chances, y in results])
    tops = np.array([chances.max(axis=1) for _, chances, _ in results])
    misstated = np.array([stated for stated, *_ in results]) - wrong.mean(axis=1)
    return {
        "error": wrong.mean(),
        "mean doubt": 1 - tops.mean(),
        "stated error's error": np.sqrt(np.mean(misstated**2)),
        "wrong at p > 0.999": np.mean(wrong & (tops > 0.999)),
    }


def rasters(data):
    models = {"classifier": classifier(5, 200, False, data), "unmixer": unmixer({}, data)}
    pixels = seen(data, slice(5))[np.random.default_rng(0).integers(5, size=512)]
    return {
        name: (model, np.stack([model.simulate(pixels, row) for row in range(8)] * 64))
        for name, model in models.items()
    }


def decode_raster(name, data):
    model, raster = data[name]
    return model.decode_map(raster)


def comparisons(data_folder):
    warnings.filterwarnings("ignore", "this design cannot tell apart|many samples")
    solvents = partial(load, data_folder, "raman_solvents")
    yield Comparison(
        "five solvents on a faulty instrument, error",
        solvents,
        {"bench defaults": partial(unmixer, {}), "for a perfect one": partial(unmixer, PERFECT)},
        score=unmixing_errors,
    )
    yield Comparison(
        "ten solvents and eighteen strangers",
        solvents,
        {
            "5 masks, 200 photons": partial(classifier, 5, 200, False),
            "10 masks, 500 photons": partial(classifier, 10, 500, False),
            "the same, closed set": partial(classifier, 10, 500, True),
            "cascade": partial(classifier, 5, 200, False, as_cascade=True),
        },
        score=naming_errors,
    )
    yield Comparison(
        "five solids in slurries, from mixtures",
        partial(slurries, data_folder),
        {f"{n or 'no'} masks": partial(held_out, partial(by_masks, n)) for n in (5, 10, None)},
        {"PLS on every bin": partial(held_out, by_least_squares)},
        relative_errors,
    )
    yield Comparison(
        "fractions of nine liquids, from references that lie off them",
        partial(liquids, data_folder),
        {
            "9 masks": partial(fractions_by_masks, 9, {}),
            "14 masks": partial(fractions_by_masks, 14, {}),
            "9 masks for a perfect instrument": partial(fractions_by_masks, 9, PERFECT),
        },
        {"PLS on every bin": fractions_by_least_squares},
        fraction_errors,
    )
    yield Comparison(
        "growth phases of E. coli, from few replicates",
        partial(load, data_folder, "raman_ecoli"),
        {f"{n} replicates": partial(cells, n) for n in (3, 10, 30)},
        score=calibration,
    )
    yield Comparison(
        "a map of 512 x 512 pixels",
        lambda: rasters(solvents()),
        {name: partial(decode_raster, name) for name in ("classifier", "unmixer")},
        repeats=3,
    )
