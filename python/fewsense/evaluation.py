"""How well a design works, and how much must be measured. Importing this is quick."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense.results import Assessment, Curve, Scores

__all__ = ["assess", "curve", "curves", "evaluate", "stored_assessment"]


def _class_numbers(y: Any, names: Sequence[str]) -> list[int]:
    number_of = {name: number for number, name in enumerate(names)}
    labels = np.ravel(y).tolist()
    numbers = {}
    for label in dict.fromkeys(labels):
        # A table's reader may give 1.0 for a class that was named 1.
        whole = isinstance(label, int | float) and float(label).is_integer()
        spellings = [label, int(label), float(label)] if whole else [label]
        found = [number_of[str(text)] for text in spellings if str(text) in number_of]
        if not found:
            raise ValueError(f"the label {label!r} is not one of the design's classes")
        numbers[label] = found[0]
    return [numbers[label] for label in labels]


def _in_order(table: Any, names: Sequence[str], what: str) -> Any:
    given = list(getattr(table, "columns", ()))
    if not names or not given or not all(isinstance(name, str) for name in given):
        return table
    if missing := set(names) - set(given):
        raise ValueError(f"{what} has no column {min(missing)!r}")
    return table if given == list(names) else table[list(names)]


def examples_for(design: _core.Design, X: Any, y: Any = None, groups: Any = None) -> _core.Examples:
    """Rows with their answers, in the design's own order of columns, classes and targets."""
    examples = _core.Examples(_native.as_data(_in_order(X, design.column_names, "the data")))
    examples.time_ordered = bool(_native.from_json(design.recipe.options).get("time_ordered"))
    if groups is not None:
        examples.groups = np.unique(np.ravel(groups), return_inverse=True)[1].tolist()
    if y is not None and design.question == _core.Question.label:
        examples.labels = _class_numbers(y, design.output_names)
        examples.output_names = design.output_names
    elif y is not None and design.question in (_core.Question.targets, _core.Question.amounts):
        targets = np.asarray(_in_order(y, design.output_names, "y"), float)
        examples.targets = targets.reshape(len(targets), -1)
    return examples


def design_of(model: Any) -> _core.Design:
    """The design of a fitted estimator."""
    design = getattr(model, "design_", model)
    if not isinstance(design, _core.Design):
        raise ValueError(f"this {type(model).__name__} holds no design: fit or load one first")
    return design


def evaluate(model: Any, X: Any, y: Any = None, groups: Any = None) -> Scores:
    """Score a fitted design on rows, which should have taken no part in it."""
    design = design_of(model)
    examples = examples_for(design, X, y, groups)
    with _native.running(getattr(model, "n_threads", None)) as context:
        return Scores(_native.from_json(_core.evaluate(design, examples, context)))


def _existing_parts(existing: Any, task: str, column_names: Sequence[str]) -> Any:
    if existing is None or isinstance(existing, Mapping):
        return existing
    if task.startswith("sensor"):
        return {"sensors": _native.column_indices("existing", existing, column_names)}
    table = np.asarray(_in_order(existing, column_names, "the existing design"), float)
    if task.startswith("projection"):
        return {"projections": table}
    if not np.isin(table, (0, 1)).all():
        raise ValueError("the existing masks must hold only 0 and 1")
    return {"masks": table.astype(int)}


def _run_job(job: str, model: Any, X: Any, y: Any, groups: Any) -> str:
    examples = copy.copy(model)._prepare(X, y, groups)[1]
    with _native.running(model.n_threads or 1, device=model.device) as context:
        return _core.run_job(job, examples, context)


def _study(
    run: Callable[..., str], model: Any, data: tuple[Any, ...], n_jobs: int | None, **options: Any
) -> Any:
    import joblib
    from sklearn.base import clone

    blank = clone(model)
    X, y, groups = data
    if hasattr(model, "design_"):
        X = _in_order(X, model.design_.column_names, "the data")
    recipe, examples = copy.copy(blank)._prepare(X, y, groups)
    options["existing"] = _existing_parts(options["existing"], recipe.task, examples.column_names)

    def run_jobs(jobs: Sequence[str]) -> list[str]:
        quiet = blank.set_params(verbose=False)
        calls = (joblib.delayed(_run_job)(job, quiet, X, y, groups) for job in jobs)
        return list(joblib.Parallel(n_jobs)(calls))

    runner = run_jobs if joblib.effective_n_jobs(n_jobs) > 1 else None
    with model._running(model._seed()) as context:
        settings = _native.as_recipe("", options).options
        return _native.from_json(run(recipe, examples, settings, runner, context))


def assess(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    existing: Any = None,
    n_splits: int | None = None,
    n_jobs: int | None = None,
) -> Assessment:
    """Design again on splits, and score held-out rows beside a random design and everything.

    A fitted model keeps the result, and saves it in its design file. `existing` is a design that
    you already have: a list of columns, or a table of masks or projections. `n_jobs` is joblib's;
    by default the work runs on this process's threads.
    """

    def run(recipe: _core.Recipe, *rest: Any) -> str:
        return _core.assess(getattr(model, "design_", recipe), *rest)

    data = (X, y, groups)
    return Assessment(_study(run, model, data, n_jobs, existing=existing, n_splits=n_splits))


def stored_assessment(model: Any) -> Assessment | None:
    """What `assess` left in a design, if anything."""
    note = design_of(model).notes.get("assessment")
    return None if note is None else Assessment(_native.from_json(_core.checked_assessment(note)))


def curves(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    against: Sequence[str],
    values: Any = None,
    target: float | None = None,
    existing: Any = None,
    n_splits: int | None = None,
    n_jobs: int | None = None,
) -> list[Curve]:
    """Several curves, which share their designs. `values` are the first one's."""
    options = {"against": list(against), "values": values, "target": target, "n_splits": n_splits}
    traced = _study(_core.curves, model, (X, y, groups), n_jobs, existing=existing, **options)
    return [Curve(members) for members in traced]


def curve(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    against: str = "measurements",
    **options: Any,
) -> Curve:
    """Held-out scores against "measurements", "photons", "rows", "noise", "failure" or "resamples".

    The design is made again inside every split. `values` are the points; by default they surround
    the model's own. With a `target` score, `smallest` is the least size that meets it. `existing`,
    `n_splits` and `n_jobs` are as in `assess`.
    """
    return curves(model, X, y, groups, against=[against], **options)[0]
