"""How well a design works, and how much must be measured. Importing this is quick."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewsense import _core, _native
from fewsense._groups import Groups, set_groups
from fewsense._times import set_times
from fewsense.results import Assessment, Curve, Result, Scores

__all__ = ["assess", "calibrate", "curve", "curves", "evaluate", "explain", "stored_assessment"]


def in_order(table: Any, names: Sequence[str], what: str) -> Any:
    """A table whose columns have names, with the columns `names`; any other as it is."""
    given = list(getattr(table, "columns", ()))
    if not names or not given or not all(isinstance(name, str) for name in given):
        return table
    if missing := set(names) - set(given):
        raise ValueError(f"{what} has no column {min(missing)!r}")
    return table if given == list(names) else table[list(names)]


def _examples(design: _core.Design, X: Any, y: Any, to_design: bool = False) -> _core.Examples:
    """Rows with their answers, in the design's own order of columns, classes and targets."""
    examples = _core.Examples(_native.as_data(in_order(X, design.column_names, "the data")))
    if (width := examples.rows.shape[1]) != design.measurements.n_columns:
        expected = design.measurements.n_columns
        raise ValueError(f"the data has {width} columns, but the design was made for {expected}")
    examples.column_names = design.column_names
    if y is None or design.question in (_core.Question.field, _core.Question.topics):
        return examples
    examples.output_names = design.output_names
    if to_design and design.summary.spectra.from_mixtures:
        # Among the mixtures' amounts are those of the nuisances.
        examples.output_names = list(map(str, getattr(y, "columns", ())))
        examples.targets = np.asarray(y, float).reshape(len(y), -1)
        return examples
    if to_design and design.question == _core.Question.amounts:
        # The references' names, among which are those of the nuisances.
        examples.output_names = list(dict.fromkeys(map(str, np.ravel(y))))
    elif design.question != _core.Question.label:
        targets = np.asarray(_native.with_nan(in_order(y, design.output_names, "y")), float)
        examples.targets = targets.reshape(len(targets), -1)
        return examples
    examples.labels = _native.class_numbers(y, examples.output_names)
    return examples


def design_of(model: Any) -> _core.Design:
    """The design of a fitted estimator."""
    design = getattr(model, "design_", model)
    if not isinstance(design, _core.Design):
        raise ValueError(f"this {type(model).__name__} holds no design: fit or load one first")
    return design


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Groups = None,
    *,
    metric: str | None = None,
    sample_weight: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> Scores:
    """Score a fitted design on rows, which should have taken no part in it.

    With `times` they are a series, which starts cold, and is also scored by the calendar alone.
    """
    design = design_of(model)
    examples = _examples(design, X, y)
    set_groups(examples, X, groups)
    _native.set_weights(examples, sample_weight)
    set_times(examples, times)
    with _native.running(getattr(model, "n_threads", None)) as context:
        return Scores(_native.from_json(_core.evaluate(design, examples, context, metric or "")))


def explain(model: Any, X: Any, y: Any = None) -> Result:
    """The rows' leading modes and singular values, and the classes along the discriminants."""
    design = design_of(model)
    examples = _examples(design, X, y, to_design=True)
    with _native.running(getattr(model, "n_threads", None)) as context:
        return Result(_native.from_json(_core.explain(design, examples, context)))


def _existing_parts(existing: Any, kind: _native.Kind, examples: _core.Examples) -> Any:
    column_names, n_columns = examples.column_names, examples.rows.shape[1]
    if existing is None or isinstance(existing, Mapping):
        return existing
    if kind == _native.Kind.sensors:
        return {"sensors": _native.column_indices("existing", existing, column_names, n_columns)}
    table = np.asarray(in_order(existing, column_names, "the existing design"), float)
    if kind == _native.Kind.projections:
        return {"projections": table}
    if not np.isin(table, (0, 1)).all():
        raise ValueError("the existing masks must hold only 0 and 1")
    return {"masks": table.astype(int)}


def _run_job(job: str, X: Any, answers: dict[str, Any], n_threads: int, device: str) -> str:
    examples = _core.Examples(_native.as_data(X))
    for name, value in answers.items():
        setattr(examples, name, value)
    with _native.running(n_threads, device=device) as context:
        return _core.run_job(job, examples, context)


def _joblib_runner(model: Any, X: Any, examples: _core.Examples, n_jobs: int | None) -> Any:
    import joblib

    if joblib.effective_n_jobs(n_jobs) == 1:
        return None
    parts = (
        "labels",
        "targets",
        "groups",
        "time_ordered",
        "infer_groups",
        "weights",
        "times",
        "column_names",
        "output_names",
    )
    answers = {name: getattr(examples, name) for name in parts}
    # joblib gives each of a worker's cores a job of its own.
    how = getattr(model, "n_threads", None) or 1, getattr(model, "device", "cpu")
    job = joblib.delayed(_run_job)
    return lambda jobs: list(joblib.Parallel(n_jobs)(job(text, X, answers, *how) for text in jobs))


def _cross_validate(
    run: Callable[..., str], model: Any, data: tuple[Any, ...], n_jobs: int | None, **options: Any
) -> Any:
    """A fitted model gives its design's own recipe and seed; any other, its parameters."""
    design = getattr(model, "design_", model)
    if isinstance(design, _core.Design):
        X = in_order(data[0], design.column_names, "the data")
        recipe, seed = design.recipe, design.seed
        examples = _examples(design, X, data[1], to_design=True)
    else:
        X, seed = data[0], model._seed()
        recipe, examples = copy.copy(model)._prepare(
            X, data[1], "none" if isinstance(data[2], str) else None
        )
    options["groups_source"] = set_groups(examples, data[0], data[2])
    _native.set_weights(examples, data[3])
    set_times(examples, data[4])
    options["existing"] = _existing_parts(
        options["existing"], _core.find_task(recipe.task).measures, examples
    )
    settings = _native.as_recipe("", options).options
    runner = _joblib_runner(model, X, examples, n_jobs)
    with model._running(seed) if hasattr(model, "fit") else _native.running(seed=seed) as context:
        return _native.from_json(run(recipe, examples, settings, runner, context))


def assess(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Groups = None,
    *,
    metric: str | None = None,
    sample_weight: ArrayLike | None = None,
    times: ArrayLike | None = None,
    existing: Any = None,
    n_splits: int | None = None,
    n_jobs: int | None = None,
    keep: bool = True,
) -> Assessment:
    """Design again on splits, and score held-out rows beside a random design and everything.

    With `keep`, a fitted model holds the result and saves it in its design file. `existing` is a
    design that you already have: a list of columns, or a table of masks or projections. `n_jobs`
    is joblib's; by default the work runs on this process's threads. `metric` names the main figure.
    """

    def run(recipe: _core.Recipe, *rest: Any) -> str:
        design = getattr(model, "design_", model)
        if not isinstance(design, _core.Design):
            return _core.assess(recipe, *rest)
        return _core.assess(design if keep else copy.copy(design), *rest)

    data = (X, y, groups, sample_weight, times)
    return Assessment(
        _cross_validate(
            run, model, data, n_jobs, existing=existing, n_splits=n_splits, metric=metric
        )
    )


def calibrate(
    model: Any, readings: ArrayLike, y: ArrayLike, groups: Groups = None, **times: Any
) -> Assessment | None:
    """`model.recalibrate`, with a score on held-out samples, which the design keeps.

    The result's `existing` is the model as it was. It is None, with a warning, if there can be no
    score, as with one sample of each class.
    """
    before = design_of(model)
    model.recalibrate(readings, y, groups, **times)
    examples = model._known_samples(readings, y, groups, times.get("times"))
    try:
        with model._running(model._seed()) as context:
            found = _core.assess_recalibration(before, examples, context)
    except ValueError as error:
        warnings.warn(f"the calibration could not be scored: {error}", stacklevel=2)
        return None
    design_of(model).set_note("assessment", found)
    return stored_assessment(model)


def stored_assessment(model: Any) -> Assessment | None:
    """What `assess` left in a design, if anything."""
    note = design_of(model).notes.get("assessment")
    return None if note is None else Assessment(_native.from_json(_core.checked_assessment(note)))


def curves(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Groups = None,
    *,
    against: Sequence[str],
    values: Any = None,
    target: float | None = None,
    published: bool = True,
    metric: str | None = None,
    sample_weight: ArrayLike | None = None,
    times: ArrayLike | None = None,
    existing: Any = None,
    n_splits: int | None = None,
    n_jobs: int | None = None,
) -> list[Curve]:
    """Several curves, which share their designs. `values` are the first one's."""
    options = {"against": list(against), "values": values, "target": target, "n_splits": n_splits}
    options |= {"published": published, "metric": metric}
    traced = _cross_validate(
        _core.curves,
        model,
        (X, y, groups, sample_weight, times),
        n_jobs,
        existing=existing,
        **options,
    )
    return [Curve(members) for members in traced]


def curve(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Groups = None,
    *,
    against: str = "measurements",
    **options: Any,
) -> Curve:
    """Held-out scores against "measurements", "photons", "rows", "noise", "failure" or "resamples".

    The design is made again inside every split. `values` are the points; by default they surround
    the model's own. With a `target` score, `smallest` is the least size that meets it. Without
    `published`, that method is left out. The other options are as in `assess`.
    """
    return curves(model, X, y, groups, against=[against], **options)[0]
