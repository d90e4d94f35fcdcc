"""A design's decoder as its file has it, and the facts about its stages that every export needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core, _native

#: A part of a design file, with its matrices as arrays.
Fields = dict[str, Any]


def decoder_of(design: _core.Design) -> Fields:
    decoder: Fields = _native.from_json(_core.decoder_json(design))
    return decoder


def numbers(values: Any) -> NDArray[np.float64]:
    """A file spells out the numbers that are not finite."""
    return np.asarray(values, dtype=np.float64)


def n_outputs(stage: Fields) -> int:
    """Of a map."""
    match stage["kind"]:
        case "standardise":
            return len(stage["mean"])
        case "normal_scores":
            return len(stage["knots"])
        case "log_counts":
            return int(stage["size"])
        case "count_shares":
            return int(stage["size"]) + 1
        case "network":
            return int(stage["layers"][-1]["weights"].shape[1])
    return int(stage["leaves" if stage["kind"] == "forest" else "weights"].shape[1])


def are_counts(stages: Fields) -> bool:
    return bool(stages["transforms"][0]["kind"] == "log_counts")


def usual_counts(part: Fields) -> NDArray[np.float64]:
    """Those of a Poisson decoder or a first transform, if it has any."""
    return numbers(part.get("limits", {}).get("usual", []))


def limits_of(stages: Fields, n_readings: int) -> dict[str, NDArray[np.float64]]:
    """The four bounds of each reading, also where the design keeps none."""
    unbounded = np.full(n_readings, np.inf)
    kept = stages["limits"] or {}
    limits = {
        name: numbers(kept.get(name, unbounded if "high" in name else -unbounded))
        for name in ("low", "high", "usual_low", "usual_high")
    }
    if are_counts(stages):
        limits["low"] = limits["low"].clip(0)
    return limits


def mode_precisions(reduction: Fields) -> tuple[float, NDArray[np.float64]]:
    """The variance that the modes leave, and each mode's precision given every reading."""
    residual = max(0.01, float(numbers(reduction["residual_variances"]).mean()))
    signals = (numbers(reduction["mode_variances"]) - residual).clip(0.01 * residual)
    return residual, (1 + 3e-7) / residual + 1 / signals


def equal_shares(probabilities: Fields) -> NDArray[np.float64]:
    """What an unfamiliar sample is drawn towards: the classes that had rows, all alike."""
    possible = numbers(probabilities["log_priors"]) > -20
    return np.asarray(possible / max(1, possible.sum()))
