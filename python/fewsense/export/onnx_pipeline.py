"""A learned decoder in ONNX, with its guards."""

# An expression with a table from the file is still a tensor.
# mypy: warn-return-any=False

from collections.abc import Callable

import numpy as np

from fewsense import _core
from fewsense.export import stages as facts
from fewsense.export.onnx_graph import INT64, Tensor
from fewsense.export.onnx_maps import absurd_counts, mapped, model_outputs
from fewsense.export.stages import Fields, numbers


def _any(flags: Tensor) -> Tensor:
    return flags.cast().sum() > 0


def _patched(
    whole: Tensor, dead: Tensor, redo: Callable[[Callable[[Tensor], Tensor]], Tensor]
) -> Tensor:
    """Replaces the rows that have a dead reading. `redo` is given the function that takes them."""
    rows = _any(dead)("Squeeze", np.array([1]))("NonZero")("Squeeze", np.array([0]))
    # Row 0 comes too, for some operators refuse a table with no rows.
    padded = rows("Concat", np.array([0]), axis=0)
    found = redo(lambda table: table("Gather", padded))("Slice", np.array([0]), np.array([-1]))
    return whole("ScatterND", rows.expanded(1), found)


def _inverse_factor(matrices: Tensor, size: int) -> Tensor:
    """For each of samples x size x size, L⁻¹ where it is L Lᵀ: by elimination."""
    graph, places = matrices.graph, np.arange(size)[:, None]

    def eliminate(k: Tensor, left: Tensor, inverse: Tensor) -> list[Tensor]:
        row = left("Gather", k.expanded(0), axis=1)
        pivot = row("Gather", k.expanded(0), axis=2)
        factors = (k < places).cast() * row("Transpose", perm=[0, 2, 1]) / pivot
        own = k.equals(places).cast() * (1 - 1 / pivot("Sqrt"))
        return [
            left - factors * row,
            inverse - (factors + own) * inverse("Gather", k.expanded(0), axis=1),
        ]

    return graph.loop(size, [matrices, matrices * 0 + np.eye(size)], eliminate)[1]


def _signed_noise(width: int) -> np.ndarray:
    """Completions x width, after a row of zeros that gives their mean."""
    noise = _core.completion_noise(width)
    return np.vstack([np.zeros(width), np.stack([noise, -noise], 1).reshape(-1, width)])


def _gaussian_completions(imputer: Fields, x: Tensor, dead: Tensor) -> Tensor:
    mean, precision = numbers(imputer["mean"]), x.graph.constant(imputer["precision"])
    n, flags = len(mean), dead.cast().expanded(1)
    # The dead block of the precision, with the identity in place of the rest.
    block = flags * flags("Transpose", perm=[0, 2, 1]) * precision + (1 - flags) * np.eye(n)
    inverse = _inverse_factor(block, n)
    pull = flags * (dead.where(0, x - mean) @ precision).expanded(1)
    # The last dead reading takes the first noise.
    order = (dead.cast()("CumSum", np.array(1), exclusive=1, reverse=1)).cast(INT64)
    noise = x.graph.constant(_signed_noise(n).T)("Gather", order)("Transpose", perm=[0, 2, 1])
    drawn = (noise * flags - pull @ inverse("Transpose", perm=[0, 2, 1])) @ inverse + mean
    zeroed = dead.where(0, x)
    for predictor in imputer["predictors"]:
        expected = mapped({"kind": "radial_basis", **predictor["model"]}, zeroed).expanded(1)
        is_alone = dead.cast().sum().equals(1) & _any(dead & (np.arange(n) == predictor["input"]))
        drawn = is_alone.expanded(1).where(
            expected + predictor["deviation"] * _signed_noise(1), drawn
        )
    return dead.expanded(1).where(drawn, zeroed.expanded(1))


def _reduced_completions(reduction: Fields, weights: Tensor, x: Tensor, dead: Tensor) -> Tensor:
    residual, precisions = facts.mode_precisions(reduction)
    n_modes, n_sums = len(precisions), reduction["weights"].shape[1]
    noise, flags = _signed_noise(n_modes + n_sums), dead.cast().expanded(1)
    live = (dead.where(0, x) @ weights).expanded(1)
    variances = (flags * numbers(reduction["residual_variances"])) @ (weights * weights)
    drawn = live + variances("Sqrt") * noise[:, n_modes:]
    if n_modes == 0:
        return drawn

    def of_modes(table: Tensor) -> Tensor:
        return table("Slice", np.array([0]), np.array([n_modes]), np.array([-1]))

    along = (flags * of_modes(weights)("Transpose")) @ weights
    inverse = _inverse_factor(np.diag(precisions) - of_modes(along) / residual, n_modes)
    pull = of_modes(live) / residual @ inverse("Transpose", perm=[0, 2, 1])
    return drawn + (pull + noise[:, :n_modes]) @ inverse @ along


def _impossible(limits: dict[str, np.ndarray], readings: Tensor) -> Tensor:
    size = readings("Abs")
    nines = (10.0 ** np.arange(2, 8)[:, None] - [1, 0.1, 0.01, 0.001]).ravel()
    is_nines = ((size.expanded(2) / nines - 1)("Abs") < 1e-7).cast().sum(keep=False) > 0
    is_unusual = (readings < limits["usual_low"]) | (readings > limits["usual_high"])
    beyond = (readings < limits["low"]) | (readings > limits["high"]) | size.equals(np.inf)
    return beyond | (is_unusual & is_nines)


class _Screened:
    """The expected inputs of some readings, and how usual they are."""

    def __init__(self, stages: Fields, readings: Tensor, dead: Tensor) -> None:
        self.stages, self.dead, self.given = stages, dead, dead.where(0, readings)
        for stage in stages["transforms"]:
            self.given = mapped(stage, self.given)
        reduction, imputer = stages["reduction"], stages["imputer"]
        self.weights = readings.graph.constant(reduction["weights"]) if reduction else None
        whole = self.given if self.weights is None else self.given @ self.weights
        self.inputs = _patched(
            whole, dead, lambda take: self.complete(take)("Gather", np.array(0), axis=1)
        )
        if not imputer:
            return
        n = len(imputer["mean"])
        self.n_live = n - dead.cast().sum() * float(not reduction)
        centred = self.inputs - numbers(imputer["mean"])
        self.pulls = centred @ imputer["precision"]
        self.distance = (centred * self.pulls).sum()

    def complete(self, take: Callable[[Tensor], Tensor]) -> Tensor:
        """Some samples x (their mean, then each completion) x inputs."""
        given, dead = take(self.given), take(self.dead)
        if self.weights is None:
            return _gaussian_completions(self.stages["imputer"], given, dead)
        return _reduced_completions(self.stages["reduction"], self.weights, given, dead)

    def contradicted(self) -> Tensor:
        imputer = self.stages["imputer"]
        alone = self.pulls * self.pulls / np.diag(imputer["precision"]).copy()
        first = alone("ReduceMax", axes=[1])
        second = alone.equals(first).where(0, alone)("ReduceMax", axes=[1])
        rest = self.distance - first
        departure = first / (rest / (self.n_live - 1).max(1)).max(1)
        stands_out = (first - second > rest / 2 + 10) & (self.n_live >= 3)
        return (
            stands_out & alone.equals(first) & (departure > numbers(imputer["contradiction"]) ** 2)
        )

    def strangeness(self) -> Tensor:
        usual = self.n_live + (self.n_live * 20)("Sqrt") + 10
        return self.distance / (usual * float(self.stages["imputer"]["familiar_ratio"]))


def pipeline_outputs(stages: Fields, readings: Tensor, n_readings: int) -> Tensor:
    imputer = stages["imputer"]
    dead = readings("IsNaN") | _impossible(facts.limits_of(stages, n_readings), readings)
    if facts.are_counts(stages):
        usual = facts.usual_counts(stages["transforms"][0])
        dead = dead | absurd_counts(usual, dead.where(np.nan, readings))
    sample = _Screened(stages, readings, dead)
    if not stages["reduction"] and np.isfinite(numbers(imputer["contradiction"])).any():
        sample = _Screened(stages, readings, dead := dead | sample.contradicted())
    n_inputs = stages["reduction"]["weights"].shape[1] if stages["reduction"] else n_readings
    n_draws = len(_signed_noise(1)) - 1

    def average(take: Callable[[Tensor], Tensor]) -> Tensor:
        drawn = sample.complete(take)(
            "Slice", np.array([1]), np.array([1 + n_draws]), np.array([1])
        )
        outputs = model_outputs(stages, drawn("Reshape", np.array([-1, n_inputs])))
        shape = np.array([-1, n_draws, facts.n_outputs(stages["models"][0])])
        return outputs("Reshape", shape).sum(1, keep=False) / n_draws

    outputs = _patched(model_outputs(stages, sample.inputs), dead, average)
    if values := stages["values"]:
        outputs = outputs @ values["patterns"].astype(np.float32) + numbers(values["baseline"])
        if not len(places := np.asarray(values["read"]["outputs"], np.int64)):
            return outputs
        own, weights = outputs("Gather", places, axis=1), numbers(values["read"]["weights"])
        blend = readings.graph.op("Where", weights == 1, readings, own + (readings - own) * weights)
        return outputs(
            "ScatterElements",
            dead.cast(INT64) * np.array(0) + places,
            dead.where(own, blend),
            axis=1,
        )
    if imputer:
        strangeness = sample.strangeness()
        trust = (strangeness > 1).where(0.9 / strangeness("Sqrt"), 1)
        outputs = trust * outputs + (1 - trust) * facts.equal_shares(stages["probabilities"])
    priors = readings.graph.constant(numbers(stages["probabilities"]["log_priors"]))("Softmax")
    return _any(dead("Not")).where(outputs, priors)
