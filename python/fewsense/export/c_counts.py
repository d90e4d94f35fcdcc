"""The exact decoders of counts, in C: Poisson classes, and topics."""

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense.export.c_pipeline import add_probabilities
from fewsense.export.source import Source
from fewsense.export.stages import Fields, numbers, usual_counts


def _add_screening(source: Source, decoder: Fields, n_readings: int) -> None:
    usual = usual_counts(decoder)
    source.table(usual if usual.size else np.full(n_readings, np.inf), "usual_counts")
    source.include("count_limits", "add_product")


def write_classes(source: Source, model: Fields, design: _core.Design) -> NDArray[np.float64]:
    _add_screening(source, model, design.n_readings)
    source.table(model["response"], "response")
    source.define(
        SHAPE=float(model["shape"]),
        RATE=float(model["rate"]),
        EXPONENT=float(model["exponent"]),
        LEAST_TOTAL=float(model["least_total"]),
    )
    source.buffer(design.n_outputs, "scores")
    source.buffer(design.n_outputs, "decays")
    add_probabilities(source, model["probabilities"])
    source.include("poisson_classes")
    return np.asarray((numbers(model["response"]).T[:2] / model["rate"]).round())


def write_topics(source: Source, channel: Fields, design: _core.Design) -> NDArray[np.float64]:
    _add_screening(source, channel, design.n_readings)
    prior, weights = channel["amounts"], numbers(channel["weights"])
    source.table(channel["response"].T, "response")
    source.table(weights if weights.size else np.ones(design.n_readings), "weights", "float")
    source.define(
        SHAPE=float(prior["shape"]),
        RATE=float(prior["rate"]),
        DARK=float(channel["dark"]),
        ITERATIONS=prior["iterations"],
        IS_GEOMETRIC=prior["geometric"],
    )
    for name in ("amounts", "decays", "pulls"):
        source.buffer(design.n_outputs, name)
    source.include("topics")
    total = design.n_outputs * prior["shape"] / prior["rate"]
    return np.asarray((total * numbers(channel["response"])[:2] + channel["dark"]).round())
