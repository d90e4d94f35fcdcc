"""The maps of a learned decoder, in ONNX. Each takes and gives samples x values."""

# An expression with a table from the file is still a tensor.
# mypy: warn-return-any=False

import numpy as np

from fewsense.export.onnx_graph import FLOAT, INT64, Tensor
from fewsense.export.stages import Fields, numbers


def _normal_scores(stage: Fields, x: Tensor) -> Tensor:
    knots, scores = stage["knots"], stage["scores"]
    widths = np.diff(knots)
    # The share of each gap between knots that lies below the value.
    shares = ((x.expanded(2) - knots[:, :-1]) / np.where(widths > 0, widths, np.inf)).max(0).min(1)
    unit = (knots[:, -1] - knots[:, 0]) / 2 + 1e-100
    above, below = (((d / unit).max(0) + 1)("Log") for d in (x - knots[:, -1], knots[:, 0] - x))
    return (shares * np.diff(scores)).sum(keep=False) + scores[:, 0] + above - below


def _count_shares(stage: Fields, x: Tensor) -> tuple[Tensor, Tensor]:
    counts = x.max(0).min(100)("Exp") - 1
    total = counts.sum()
    known = total.max(stage["least_total"]).min(stage["most_total"])
    whole = known + stage["size"] / 2
    shares = ((counts * known / total.max(1e-300) + 0.5) / whole)("Sqrt")
    evidence = (total < known).where(total / known, 1) * (known + 1)("Pow", -stage["exponent"])
    return shares("Concat", whole("Log"), axis=1), evidence


def absurd_counts(usual: np.ndarray, readings: Tensor) -> Tensor:
    """True for a count that is negative, or absurd beside the sample's others."""
    if usual.size < 2:
        return readings < 0
    live = readings >= 0
    multiples, n_live = live.where(readings, 0) / usual, live.cast().sum()
    others = multiples.greatest(min(4, usual.size))(
        "GatherElements", (n_live / 4).max(1).min(3).cast(INT64), axis=1
    )
    return (readings < 0) | ((multiples > (others * 100).max(10)) & (n_live > 1))


def _radial_basis(stage: Fields, x: Tensor) -> Tensor:
    centres, weights = stage["centres"], stage["weights"]
    n_inputs = len(weights) - len(centres) - 1
    outputs = x @ weights[:n_inputs] + weights[-1]
    if not len(centres):
        return outputs
    place = x @ stage["metric"]
    squares = ((place * place).sum() - place @ (2 * centres.T) + (centres**2).sum(1)).max(0)
    bases = 1 / (squares + 1) if stage["shape"] == "cauchy" else (0 - squares)("Exp")
    return outputs + bases @ weights[n_inputs:-1]


def _forest(stage: Fields, x: Tensor) -> Tensor:
    """Every sample goes down every tree a level at a time, and waits at its leaf."""
    graph, splits = x.graph, stage["splits"].reshape(-1, 4)
    n_splits, n_leaves = len(splits), len(stage["leaves"])
    roots, children = (
        np.where(nodes >= 0, nodes, n_splits - 1 - nodes).astype(np.int64)
        for nodes in (stage["roots"], splits[:, 2:])
    )
    depth, level = 0, roots.ravel()
    while (level := level[level < n_splits]).size:
        depth, level = depth + 1, np.unique(children[level])
    waiting = np.repeat(n_splits + np.arange(n_leaves), 2)
    following = graph.constant(np.r_[children.ravel(), waiting].astype(np.int32))
    inputs = graph.constant(np.r_[splits[:, 0], np.zeros(n_leaves)].astype(np.int32))
    thresholds = graph.constant(np.r_[splits[:, 1], np.zeros(n_leaves, np.float32)])
    rounded = x.cast(FLOAT).cast()

    def descend(_: Tensor, nodes: Tensor) -> list[Tensor]:
        values = rounded("GatherElements", inputs("Gather", nodes), axis=1)
        is_above = (values > thresholds("Gather", nodes)).cast(INT64)
        return [following("Gather", nodes + nodes + is_above).cast(INT64)]

    first = (x.sum() > np.inf).cast(INT64) + roots
    leaves = graph.loop(depth, [first], descend, INT64)[0] - np.array(n_splits)
    mean = graph.constant(stage["leaves"])("Gather", leaves).sum(1, keep=False) / roots.size
    return stage["factor"] * ((mean + stage["floor"])("Log") if stage["floor"] > 0 else mean)


def mapped(stage: Fields, x: Tensor) -> Tensor:
    match stage["kind"]:
        case "standardise":
            return (x - numbers(stage["mean"])) * numbers(stage["scale"])
        case "normal_scores":
            return _normal_scores(stage, x)
        case "log_counts":
            return (x / (x.sum() / float(stage["most_total"])).max(1) + 1)("Log")
        case "linear":
            return x @ stage["weights"] + numbers(stage["bias"])
        case "radial_basis":
            return _radial_basis(stage, x)
        case "forest":
            return _forest(stage, x)
    for layer in stage["layers"]:
        x = (x if layer is stage["layers"][0] else x.max(0)) @ layer["weights"] + layer["bias"]
    return x


def model_outputs(stages: Fields, x: Tensor) -> Tensor:
    """Probabilities, or the components of values."""
    evidence: Tensor | float = 1.0
    for stage in stages["features"]:
        if stage["kind"] == "count_shares":
            x, evidence = _count_shares(stage, x)
        else:
            x = mapped(stage, x)
    scores = x.graph.op("Sum", *(mapped(model, x) for model in stages["models"]))
    return (
        calibrated(stages["probabilities"], scores * evidence)
        if stages["probabilities"]
        else scores
    )


def calibrated(probabilities: Fields, scores: Tensor) -> Tensor:
    return (scores * probabilities["factor"] + numbers(probabilities["log_priors"]))("Softmax")
