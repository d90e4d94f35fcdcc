"""A cascade of sensors, in C."""

import numpy as np

from fewsense import _core
from fewsense.export import c_pipeline
from fewsense.export.source import Source
from fewsense.export.stages import Fields, numbers

_LATENT_DEPTH = 20
#: A free bundle costs this, so that free ones too are read best first.
_LEAST_COST = 1e-30


def _add_bundles(source: Source, policy: Fields) -> int:
    """Returns the most readings that a run can take."""
    bundles, cap = policy["bundles"], float(policy["max_cost"] or "inf") * (1 + 1e-6)
    costs = numbers([bundle["cost"] for bundle in bundles]).clip(_LEAST_COST)
    sizes = [len(bundle["sensors"]) for bundle in bundles]
    source.define(N_BUNDLES=len(bundles), MAX_COST=cap)
    source.table(costs, "bundle_costs")
    source.table(np.cumsum([0, *sizes]), "bundle_starts", "int")
    source.table(np.concatenate([bundle["sensors"] for bundle in bundles]), "bundled", "int")
    source.buffer(len(bundles), "is_read", "unsigned char")
    most_steps = int(np.sum(np.sort(costs).cumsum() <= cap))
    return min(sum(sizes), most_steps * max(sizes))


def _add_standardising(source: Source, policy: Fields) -> None:
    mean, scale = (source.table(policy["standardiser"][name]) for name in ("mean", "scale"))
    calls = ["FS_real value = reading;"]
    if scores := policy["normal_scores"]:
        n = scores["knots"].shape[1]
        rows = ", ".join(f"{source.table(scores[name])} + j * {n}" for name in ("knots", "scores"))
        calls = ["FS_real value = 0;", f"FS_normal_scores(&reading, &value, 1, {n}, {rows});"]
        source.include("normal_scores")
    calls.append(f"return (value - {mean}[j]) * {scale}[j];")
    source.function("FS_real FS_standardised(int j, FS_real reading)", calls)


def _add_gaussians(source: Source, gaussians: Fields, most_readings: int) -> None:
    n_classes, n_sensors = gaussians["means"].shape
    n_rows = min(gaussians["depth"], most_readings)
    source.define(
        N_CLASSES=n_classes,
        N_COVARIANCES=len(gaussians["covariances"]),
        DEPTH=gaussians["depth"],
        N_FACTOR_ROWS=n_rows,
    )
    source.table(gaussians["means"], "class_means")
    source.table(np.array(gaussians["covariances"]), "covariances", "float")
    source.table(numbers(gaussians["log_priors"]), "class_log_priors")
    for name in ("by_gaussians", "by_latents", "pooled", "distances", "log_spreads"):
        source.buffer(n_classes, name)
    for name, size in (("means", 1), ("variances", 1), ("factors", n_rows)):
        source.buffer(n_classes * size * n_sensors, name)


def _add_latent_classes(source: Source, policy: Fields) -> None:
    latent = policy["latent_classes"] or {
        "cuts": np.zeros((0, 0)),
        **{name: [] for name in ("labels", "priors", "levels")},
    }
    source.define(
        N_LATENTS=len(latent["labels"]),
        N_LEVELS=latent["cuts"].shape[1] + 1,
        LATENT_DEPTH=_LATENT_DEPTH,
        LATENT_SHARE=float(policy["latent_share"]),
    )
    source.table(latent["cuts"], "cuts")
    source.table(latent["labels"], "latent_labels", "int")
    source.table(numbers(latent["priors"]), "latent_priors")
    source.table(latent["levels"], "levels", "unsigned char")
    source.buffer(len(latent["labels"]), "latent_weights")


def _add_answers(source: Source, decoder: Fields, design: _core.Design) -> None:
    bands, targets, stopping = decoder["calibrations"], decoder["targets"], decoder["stopping"]
    least = stopping["least_confidence"]
    source.define(
        HAS_TARGETS=bool(targets),
        N_BANDS=len(bands),
        RUN_FAMILIAR_RATIO=float(decoder["familiar_ratio"]),
        FIXED_SHARE=float(decoder["fixed_share"]),
        LEAST_CONFIDENCE=-np.inf if least is None else float(least),
        THRESHOLD=float(stopping["threshold"]),
        GAIN_POWER=float(stopping["gain_power"]),
    )
    source.table([band["first_step"] for band in bands], "first_steps", "int")
    source.table(numbers([band["offsets"] for band in bands]), "band_offsets")
    if targets:
        source.table(numbers(targets["mean"]), "target_means")
        source.table(1 / numbers(targets["scale"]), "target_units")
    else:
        source.table(numbers([band["weights"] for band in bands]), "band_weights")
    width = design.n_outputs * (2 if targets else 1)
    sizes = {"filled": design.n_readings + 1, "early": width}
    for name, size in (sizes | dict.fromkeys(("values", "spreads"), design.n_outputs)).items():
        source.buffer(size, name)
    network = {"kind": "network", **decoder["network"]}
    calls = [f"FS_fill(out, {width}, 0);", *c_pipeline.map_calls(source, network, "in", "out")]
    source.function("void FS_run_network(const FS_real* in, FS_real* out)", calls)


def write(source: Source, decoder: Fields, design: _core.Design) -> np.ndarray:
    source.functions.append("#define FS_answer FS_fixed_answer")
    typical = c_pipeline.write(source, decoder["fixed"], design)
    source.functions.append("#undef FS_answer\n")
    policy = decoder["policy"]
    source.include("steps", public=True)
    source.include("softmax")
    _add_gaussians(source, policy["gaussians"], _add_bundles(source, policy))
    _add_latent_classes(source, policy)
    _add_standardising(source, policy)
    source.buffer(design.n_readings, "run_readings")
    source.buffer(design.n_readings, "standard")
    _add_answers(source, decoder, design)
    source.include("sensor_policy", "sensor_cascade")
    return typical
