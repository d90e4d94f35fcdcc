"""The spectral decoders as C. docs/spectral-decoders.md describes the fields that these read."""

import math

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense.export.source import Source
from fewsense.export.stages import Fields, numbers


def _add_detector(source: Source, instrument: Fields) -> None:
    dead_time = instrument["dead_time"]
    error = 25e-9 if dead_time is None else 0.2 * dead_time
    source.define(DEAD_TIME=float(dead_time or 0), DEAD_TIME_ERROR=float(error))
    source.include("photons")


def _add_brightness(source: Source, instrument: Fields, is_exact: bool) -> NDArray[np.float64]:
    """Returns a row for each part of the prior: its log weight, and its gamma's shape and rate."""
    spread = instrument["brightness_cv"]
    shape = 10.0 if spread is None else max(spread, 1e-4) ** -2
    source.define(LEAST_BRIGHTNESS=min(0.01, 1e-7 ** (1 / min(shape, 1e4))))
    if spread is None:
        return np.array([[math.log(0.95), shape, shape], [math.log(0.05), 1, 1 / 3]])
    shape = shape if is_exact or spread >= 1e-4 else 1e4
    return np.array([[0, shape, shape]])


def _add_classes(source: Source, labels: NDArray[np.intp], kinds: NDArray[np.float64]) -> None:
    source.define(N_REFERENCES=len(labels), N_TERMS=len(labels) * len(kinds))
    source.table(labels, "labels", "int")
    source.table(kinds[:, 1], "kind_shapes")
    source.table(kinds[:, 2], "kind_rates")
    source.buffer(int(labels.max()) + 1, "chances")


def _add_counts(source: Source, decoder: Fields, reached: NDArray[np.float64], size: int) -> bool:
    """What classifiers and unmixers share. Returns whether their counts are plainly Poisson."""
    light, dark = decoder["counts"], numbers(decoder["offsets"])
    exposures, spreads = numbers(decoder["exposures"]), numbers(decoder["spreads"])
    whole_count = abs(light).max(axis=0).sum() + abs(dark).sum()
    source.define(SIZE=size, PLAUSIBLE=100 * (whole_count + 1), TOLERANCE=decoder["tolerance"])
    source.table(light, "light")
    source.table(dark, "dark")
    source.table(exposures if exposures.size else np.full(len(dark), np.inf), "exposures")
    source.table(spreads if spreads.size else 0 * dark, "spreads")
    source.table(light.any(axis=0) | reached.reshape(-1, len(dark)).any(axis=0), "reachable", "int")
    for name in ("counts", "seen", "weights"):
        source.buffer(len(dark), name)
    source.buffer((size + 1) ** 2, "table")
    _add_detector(source, decoder["instrument"])
    source.include("spectral_counts")
    is_awake = decoder["instrument"]["dead_time"] == 0 or not exposures.size
    return bool(is_awake and not decoder["n_effects"] and not spreads.size)


def write_classifier(source: Source, decoder: Fields, _: _core.Design) -> NDArray[np.float64]:
    light, strangers, labels = decoder["counts"], decoder["strangers"], np.array(decoder["labels"])
    is_exact = _add_counts(source, decoder, strangers, 1 + decoder["n_effects"])
    is_exact &= not strangers.size
    kinds = _add_brightness(source, decoder["instrument"], is_exact)
    if not is_exact:  # the last kind of sample departs three times as far
        kinds = np.vstack(
            [kinds + np.array([math.log(0.95), 0, 0]), [math.log(0.05), *kinds[-1, 1:]]]
        )
        is_last = np.arange(len(kinds)) == len(kinds) - 1
        source.define(N_STRANGERS=len(strangers), LEAST_SUPPORT=float(decoder["least_support"]))
        source.table(1.0 + 2 * is_last, "kind_scales")
        source.table(decoder["tolerance"] * is_last, "kind_spreads")
        source.table(1e-4 * light.mean(axis=1) + 1e-12, "least_light")
        source.table(decoder["effects"], "effects")
        source.table(strangers.astype(np.float32), "strangers")
    _add_classes(source, labels, kinds)
    source.table([w + a * math.log(b) - math.lgamma(a) for w, a, b in kinds], "kind_constants")
    source.table(-np.log(np.bincount(labels)[labels]), "log_shares")
    source.table(
        decoder["doubts"] if len(decoder["doubts"]) else [0.0] * decoder["n_classes"], "doubts"
    )
    source.buffer(len(labels) * len(kinds), "terms")
    parts = ("brightness", "spectral_poisson") if is_exact else ("spectral_effects",)
    source.include(*parts, "spectral_classes")
    return numbers(light[[0, -1]] + numbers(decoder["offsets"])).round()


def write_unmixer(source: Source, decoder: Fields, design: _core.Design) -> NDArray[np.float64]:
    light, dark = decoder["counts"], numbers(decoder["offsets"])
    size = len(light) + decoder["n_effects"]
    source.define(
        IS_POISSON=_add_counts(source, decoder, dark, size),
        N_COMPONENTS=len(light),
        BRIGHTNESS_CV=float(decoder["instrument"]["brightness_cv"] or 0),
    )
    weighted = light / (abs(light.sum(axis=0) + dark) + 1e-12)
    source.table(np.linalg.pinv(weighted @ light.T) @ weighted, "estimator")
    source.table(decoder["effects"], "effects")
    extra = numbers(decoder["extra_deviations"])
    source.table(extra if extra.size else np.zeros(design.n_outputs), "extra_deviations")
    for name in ("means", "curvatures", "changes"):
        source.buffer(len(dark), name)
    source.buffer(size * len(dark), "response")
    source.buffer(size, "unknowns")
    source.buffer(size, "free", "int")
    source.include("spectral_amounts")
    return np.array(np.outer([0.5, 1], design.summary.spectra.amounts @ light) + dark).clip(0)


def write_cascade(source: Source, decoder: Fields, design: _core.Design) -> NDArray[np.float64]:
    instrument, rates, labels = decoder["instrument"], decoder["rates"], np.array(decoder["labels"])
    known = rates[labels < design.n_outputs]
    limits = ("spread", "doubt", "least_pace", "min_exposure", "switch_cost", "max_cost")
    source.define(
        public=False,
        **{name.upper(): float(decoder[name]) for name in limits},
        CLOSED_SET=decoder["closed_set"],
        ALWAYS_ANSWERS=decoder["always_answers"],
        HAS_DARK_REFERENCE=bool(not known.any(axis=1).all()),
        N_DETECTORS=1 + instrument["two_detectors"],
        DARK=float(instrument["dark"]),
        UNIT=rates.max() + instrument["dark"],
        PRIOR_ODDS=decoder["stranger_weight"] / design.n_outputs,
    )
    kinds = _add_brightness(source, instrument, False)
    _add_classes(source, labels, kinds)
    weights = np.where(labels < design.n_outputs, 1, decoder["stranger_weight"])
    source.table(np.log(weights / np.bincount(labels)[labels]), "log_shares")
    source.table(kinds[:, 0], "kind_log_weights")
    source.table(rates.astype(np.float32), "rates")
    source.table(numbers(decoder["emphasis"]), "emphasis")
    for name in ("log_weights", "shapes", "decays"):
        source.buffer(len(labels) * len(kinds), name)
    source.buffer(len(labels), "amounts")
    source.buffer(design.n_outputs + 1, "class_weights")
    _add_detector(source, instrument)
    source.include("steps", public=True)
    source.include("brightness", "spectral_steps")
    return np.array(known[[0, -1]])
