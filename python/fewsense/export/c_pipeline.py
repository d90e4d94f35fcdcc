"""The stages of a learned decoder, in C. Each map adds its outputs to a buffer."""

import numpy as np

from fewsense import _core
from fewsense.export import stages as facts
from fewsense.export.source import Source, literal
from fewsense.export.stages import Fields, n_outputs, numbers


def map_calls(source: Source, stage: Fields, given: str, out: str) -> list[str]:
    kind, width = stage["kind"], n_outputs(stage)
    if kind == "network":
        return _network_calls(source, stage["layers"], given, out)

    def tables(*names: str) -> list[str]:
        return [source.table(stage[name]) for name in names]

    def scalars(*names: str) -> list[str]:
        return [f"(FS_real){literal(float(stage[name]))}" for name in names]

    arguments: list[object]
    match kind:
        case "standardise":
            arguments = [width, *tables("mean", "scale")]
        case "normal_scores":
            arguments = [*stage["knots"].shape, *tables("knots", "scores")]
        case "log_counts":
            arguments = [width, *scalars("most_total")]
        case "count_shares":
            arguments = [stage["size"], *scalars("least_total", "most_total", "exponent")]
        case "linear":
            arguments = [*stage["weights"].shape, *tables("weights", "bias")]
        case "radial_basis":
            n_inputs = len(stage["weights"]) - len(stage["centres"]) - 1
            arguments = [n_inputs, width, len(stage["centres"])]
            arguments += tables("metric", "centres", "weights")
            arguments += [int(stage["shape"] == "cauchy"), source.buffer(n_inputs)]
        case "forest":
            arguments = [width, stage["roots"].size, *tables("roots", "splits", "leaves")]
            arguments += [*scalars("floor", "factor"), source.buffer(width)]
    source.include(kind)
    return [f"FS_{kind}({given}, {out}, {', '.join(map(str, arguments))});"]


def _network_calls(source: Source, layers: list[Fields], given: str, last: str) -> list[str]:
    source.include("layer")
    calls = []
    for layer in layers:
        (n_in, n_out), is_hidden = layer["weights"].shape, layer is not layers[-1]
        out = source.buffer(n_out) if is_hidden else last
        weights, bias = source.table(layer["weights"]), source.table(layer["bias"])
        calls.append(
            f"FS_layer({given}, {out}, {n_in}, {n_out}, {weights}, {bias}, {is_hidden:d});"
        )
        given = out
    return calls


def _add_chain(
    source: Source, name: str, chain: list[Fields], summed: list[Fields], width: int
) -> None:
    """A function that applies some maps in turn, and then adds up the outputs of others."""
    given, calls = "in", ["(void)in;"]
    for stage in chain:
        out = source.buffer(n_outputs(stage))
        calls += [f"FS_fill({out}, {n_outputs(stage)}, 0);", *map_calls(source, stage, given, out)]
        given = out
    calls.append(f"FS_fill(out, {width}, 0);")
    for stage in summed:
        calls += map_calls(source, stage, given, "out")
    source.function(f"void FS_{name}(const FS_real* in, FS_real* out)", calls)


def _add_gaussian_completion(source: Source, imputer: Fields, n: int) -> int:
    calls = ["FS_real value = 0;", "(void)dead, (void)noise, (void)inputs, (void)value;"]
    for predictor in imputer["predictors"]:
        model = {"kind": "radial_basis", **predictor["model"]}
        calls += [
            f"if (dead == {predictor['input']}) {{",
            *(f"  {call}" for call in map_calls(source, model, "inputs", "&value")),
            f"  inputs[dead] = value + (FS_real){literal(predictor['deviation'])} * noise;",
            "  return 1;",
            "}",
        ]
    source.function(
        "int FS_predict(int dead, FS_real noise, FS_real* inputs)", [*calls, "return 0;"]
    )
    source.buffer(n, "dead", "int")
    source.include("complete_gaussian")
    return n


def _add_reduced_completion(source: Source, reduction: Fields, n: int) -> int:
    residual, precisions = facts.mode_precisions(reduction)
    source.define(N_MODES=len(precisions), RESIDUAL=residual)
    source.table(reduction["weights"], "reduction")
    source.table(numbers(reduction["residual_variances"]), "residual_variances")
    source.table(precisions, "mode_precisions")
    source.buffer(n, "live_sums")
    source.buffer(n, "dead_variances")
    source.buffer(n * len(precisions), "along_modes")
    source.include("complete_reduced")
    return len(precisions)


def _add_screening(source: Source, stages: Fields, n_readings: int) -> None:
    reduction, imputer = stages["reduction"], stages["imputer"] or {}
    n = reduction["weights"].shape[1] if reduction else n_readings
    for name, bounds in facts.limits_of(stages, n_readings).items():
        source.table(bounds, name)
    source.table(numbers(imputer.get("mean", [])), "input_mean")
    source.table(numbers(imputer.get("precision", [])), "precision")
    bounds = numbers(imputer.get("contradiction", []))
    source.table(bounds if bounds.size else np.full(n, np.inf), "contradiction")
    source.include("limits", "cholesky")
    if (usual := facts.usual_counts(stages["transforms"][0])).size:
        source.table(usual, "usual_counts")
        source.include("count_limits")
    source.define(HAS_COUNT_LIMITS=usual.size > 0)
    *earlier, last = stages["transforms"]
    _add_chain(source, "transform", earlier, [last], n_readings)

    add_completion = _add_reduced_completion if reduction else _add_gaussian_completion
    n_drawn = add_completion(source, reduction or imputer, n)
    noise = _core.completion_noise(n_drawn + (n if reduction else 0))
    source.table(noise, "noise", "float")
    sizes = {"given": n_readings, "inputs": n, "pull": n_drawn, "drawn": n_drawn}
    for name, size in (sizes | {"lower": n_drawn * (n_drawn + 1) // 2}).items():
        source.buffer(size, name)
    source.define(
        N_INPUTS=n,
        N_COMPLETIONS=2 * len(noise),
        N_NOISES=noise.shape[1],
        HAS_IMPUTER=bool(imputer),
        IS_REDUCED=bool(reduction),
        FAMILIAR_RATIO=float(imputer.get("familiar_ratio", "inf")),
    )


def add_probabilities(source: Source, probabilities: Fields) -> None:
    source.define(FACTOR=float(probabilities["factor"]))
    source.table(numbers(probabilities["log_priors"]), "log_priors")
    source.include("softmax")


def _add_values(source: Source, values: Fields) -> None:
    noise = [{"kind": "network", **values["noise"]}] if values["noise"] else []
    n_factors, read = n_outputs(noise[0]) if noise else 1, values["read"]
    source.define(
        N_FACTORS=n_factors,
        N_READ=len(read["outputs"]),
        HELD_OUT_WIDENING=float(values["held_out_widening"]),
    )
    for name in ("patterns", "baseline", "deviations"):
        source.table(numbers(values[name]), name, "float")
    for name, ctype in (("outputs", "long"), ("weights", "float"), ("deviations", "float")):
        source.table(numbers(read[name]), f"read_{name}", ctype)
    source.buffer(len(values["patterns"]), "components")
    source.buffer(n_factors, "log_factors")
    _add_chain(source, "run_noise", [], noise, n_factors)
    source.include("values")


def add_pipeline(source: Source, stages: Fields, n_readings: int) -> None:
    """Defines `FS_answer`."""
    n_scores = n_outputs(stages["models"][0])
    source.define(N_SCORES=n_scores)
    source.buffer(n_scores, "scores")
    source.buffer(1, "evidence")
    source.include("add_product")
    _add_screening(source, stages, n_readings)
    _add_chain(source, "run_models", stages["features"], stages["models"], n_scores)
    source.include("screen")
    if stages["values"]:
        _add_values(source, stages["values"])
        return
    add_probabilities(source, stages["probabilities"])
    source.table(facts.equal_shares(stages["probabilities"]), "equal_shares")
    source.include("probabilities")


def _typical_readings(stages: Fields, n_readings: int) -> np.ndarray:
    """Two samples that could have been read."""
    wobble = np.cos(np.outer([0, 1], np.arange(n_readings)) + np.array([[1.4], [0]])) / 2
    if facts.are_counts(stages):
        return np.asarray(np.expm1(numbers(stages["imputer"]["mean"]) + wobble / 4).clip(0).round())
    mean, scale = (numbers(stages["transforms"][0][name]) for name in ("mean", "scale"))
    return np.asarray(mean + wobble / np.where(scale > 0, scale, np.inf))


def write(source: Source, stages: Fields, design: _core.Design) -> np.ndarray:
    add_pipeline(source, stages, design.n_readings)
    return _typical_readings(stages, design.n_readings)
