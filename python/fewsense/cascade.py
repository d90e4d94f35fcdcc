"""Measuring one step at a time, until the answer is sure."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, clone
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fewsense import _core, _native
from fewsense._options import Seed
from fewsense.estimator import Classifier, Designer, estimator_class, running
from fewsense.scores import accuracy

_CASCADE_TASK = {task.fixed_task: task.name for task in _core.all_tasks() if task.fixed_task}


@dataclass(frozen=True)
class Step:
    """What to measure next: columns to read, or a mask of 0 and 1 and its exposure."""

    cost: float
    sensors: NDArray[np.intp] | None = None
    mask: NDArray[np.uint8] | None = None
    #: The mask's row in `Cascade.masks_`, for an instrument that holds them all.
    mask_index: int | None = None
    exposure: float | None = None


class Run:
    """One sample being measured. `Cascade.start` makes it."""

    def __init__(self, cascade: "Cascade") -> None:
        self._run = _core.CascadeRun(cascade.design_)
        self._classes: Any = getattr(cascade, "classes_", None)
        self._outputs = cascade._outputs
        self._masks: Any = getattr(cascade, "masks_", None)

    def next(self) -> Step | None:
        """The step that awaits its readings, or None once the run is over."""
        run = self._run
        if run.is_over:
            return None
        if self._masks is None:
            return Step(run.step_cost, np.array(run.sensors, np.intp))
        return Step(run.step_cost, None, self._masks[run.mask].copy(), run.mask, run.exposure)

    def update(self, readings: Any) -> None:
        """Give the step's readings, one for each sensor or detector. NaN is a dead sensor."""
        self._run.update(np.asarray(_native.with_nan(readings), float).ravel().tolist())

    @property
    def label(self) -> Any:
        """The answer; None until the run is over, and after it if the cascade is unsure."""
        return (
            None if self._run.label < 0 or self._classes is None else self._classes[self._run.label]
        )

    @property
    def probability(self) -> float:
        """That of the likeliest class, given the readings so far."""
        return self._run.probability

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """That of each of the cascade's `classes_`."""
        return np.array(self._run.probabilities)

    @property
    def values(self) -> Any:
        """The targets, given the readings so far: a number, or an array if `y` was a table."""
        return np.array(self._run.values)[self._outputs]

    @property
    def deviations(self) -> Any:
        """Their standard deviations."""
        return np.array(self._run.deviations)[self._outputs]

    @property
    def suspects(self) -> NDArray[np.intp]:
        """The columns whose readings were impossible, and were taken as dead."""
        return np.array(self._run.suspects, np.intp)

    @property
    def cost(self) -> float:
        """What the steps so far have cost."""
        return self._run.cost

    @property
    def n_steps(self) -> int:
        """The number of steps so far."""
        return self._run.n_steps


@dataclass(frozen=True)
class Evaluation:
    """Many runs. The arrays have an entry for each, and an unsure label is None."""

    labels: NDArray[Any]
    probabilities: NDArray[np.float64]
    costs: NDArray[np.float64]
    n_steps: NDArray[np.intp]
    #: Wrong answers over answers.
    error_rate: float
    unsure_rate: float
    mean_cost: float


@dataclass(frozen=True)
class TargetEvaluation:
    """Many runs of a regressor's cascade. The arrays have an entry, or a row, for each."""

    values: NDArray[np.float64]
    deviations: NDArray[np.float64]
    costs: NDArray[np.float64]
    n_steps: NDArray[np.intp]
    #: The root mean squared error, over the targets' standard deviation.
    relative_error: float
    mean_cost: float


def _names_classes(cascade: "Cascade") -> bool:
    return not isinstance(cascade.estimator, RegressorMixin)


class Cascade(Classifier):
    """Measure step by step, and stop when the answer is sure.

    `predict` and `decode` give None for a sample that ends unsure.

    Parameters
    ----------
    estimator : SensorClassifier, SensorRegressor or SpectrumClassifier, optional
        The fixed design, with its limits or its instrument; by default a `SensorClassifier`.

    Attributes
    ----------
    sensors_, masks_ : ndarray
        All that a run may ask for.
    error_rate_, unsure_rate_, mean_cost_ : float
        The cascade's, on held-out rows or fresh simulated samples.
    fixed_cost_, fixed_error_rate_ : float
        The fixed design's.
    equal_cost_error_rate_ : float
        That of a fixed design which spends `mean_cost_` on every sample.
    relative_error_, fixed_relative_error_, equal_cost_relative_error_ : float
        For a regressor, in place of the error rates: the root mean squared error, over the
        targets' standard deviation.
    """

    # The other cascades add the same options to their fixed designs'.
    _task = "sensor_cascade"

    def __init__(
        self,
        estimator: Designer | None = None,
        *,
        error_rate: float | None = None,
        max_deviation: float | None = None,
        max_cost: float | None = None,
        min_exposure: float | None = None,
        switch_cost: float = 0.0,
        max_masks: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.estimator = estimator
        self.error_rate = error_rate
        self.max_deviation = max_deviation
        self.max_cost = max_cost
        self.min_exposure = min_exposure
        self.switch_cost = switch_cost
        self.max_masks = max_masks
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None, **fit_params: Any) -> Self:
        """Design the cascade. It takes what its estimator's `fit` takes."""
        weights = fit_params.pop("sample_weight", None)
        self._fit_params = fit_params
        try:
            return self._fit(X, y, groups, weights)
        finally:
            del self._fit_params
            self.__dict__.pop("_prepared", None)

    def start(self) -> Run:
        """Begin measuring one sample."""
        check_is_fitted(self)
        return Run(self)

    def evaluate(self, X: Any, y: Any) -> Evaluation | TargetEvaluation:
        """Run on each full-width row. Spectra get fresh noise from the simulated instrument."""
        rows = self._rows(X)
        with self._running(self._seed()) as context:
            outcomes = _core.run_cascade(self.design_, rows, context)
        costs, n_steps = np.array(outcomes.costs), np.array(outcomes.n_steps)
        if not _names_classes(self):
            known = _core.Examples(rows)
            self._add_known_answers(known, y)
            score = outcomes.score_targets(known)
            values, deviations = self._targets(outcomes, return_std=True)
            return TargetEvaluation(
                values, deviations, costs, n_steps, score.error_rate, score.mean_cost
            )
        truth = _native.class_numbers(y, self.design_.output_names)
        score = outcomes.score(truth.tolist())
        labels = np.array(outcomes.labels, np.intp)
        return Evaluation(
            self._labels(labels, labels >= 0),
            np.array(outcomes.probabilities),
            costs,
            n_steps,
            score.error_rate,
            score.unsure_rate,
            score.mean_cost,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows answered rightly; an unsure one is not. For targets, R²."""
        if not _names_classes(self):
            return float(RegressorMixin.score(self, X, y, sample_weight))
        return accuracy(column_or_1d(y), self.predict(X), sample_weight)

    decode_proba = available_if(_names_classes)(Classifier.decode_proba)
    predict_proba = available_if(_names_classes)(Classifier.predict_proba)

    def __sklearn_tags__(self) -> Any:
        if not _names_classes(self):
            return get_tags(self._fixed())
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._fixed()).input_tags
        return tags

    def _fixed(self) -> Any:
        return estimator_class("sensor_classifier")() if self.estimator is None else self.estimator

    def _prepare(self, X: Any, y: Any, groups: Any) -> tuple[_core.Recipe, _core.Examples]:
        if getattr(self._fixed(), "_task", None) not in _CASCADE_TASK:
            raise ValueError(
                f"estimator is a {type(self.estimator).__name__}, "
                "but must be a SensorClassifier or a SpectrumClassifier, or a SensorRegressor"
            )
        self._prepared = fixed = clone(self._fixed())
        recipe, examples = fixed._prepare(X, y, groups, **getattr(self, "_fit_params", {}))
        if _names_classes(self):
            self.classes_ = fixed.classes_
        self.__dict__.pop("feature_names_in_", None)
        own = _native.as_recipe("", self._options(()))
        options = json.loads(recipe.options) | {"cascade": json.loads(own.options)}
        return _native.as_recipe(_CASCADE_TASK[recipe.task], options), examples

    def _annotate(self, design: _core.Design) -> None:
        self._prepared._annotate(design)

    def _add_known_answers(self, examples: _core.Examples, y: Any) -> None:
        (Classifier if _names_classes(self) else Designer)._add_known_answers(self, examples, y)

    def _answer(self, answers: _core.Answers, return_std: bool) -> Any:
        if _names_classes(self):
            return super()._answer(answers, return_std)
        return self._targets(answers, return_std)

    def _targets(self, answers: _core.Answers | _core.CascadeOutcomes, return_std: bool) -> Any:
        values = answers.values[:, self._outputs]
        return (values, answers.deviations[:, self._outputs]) if return_std else values

    def _adopt(self, design: _core.Design) -> None:
        for name in list(vars(self)):
            if name in ("sensors_", "masks_", "classes_") or name.endswith(("_rate_", "_error_")):
                delattr(self, name)
        (Classifier if _names_classes(self) else Designer)._adopt(self, design)
        is_flat = design.n_outputs == 1 and design.notes.get("flat_targets") == "true"
        self._outputs = 0 if is_flat else slice(None)
        if design.measurements.kind == _native.Kind.sensors:
            self.sensors_ = np.array(design.measurements.sensors, np.intp)
        else:
            self.masks_ = design.measurements.masks
        summary = design.summary.cascade
        self.mean_cost_ = summary.mean_cost
        self.fixed_cost_ = summary.fixed_cost
        if _names_classes(self):
            self.error_rate_ = summary.error_rate
            self.unsure_rate_ = summary.unsure_rate
            self.fixed_error_rate_ = summary.fixed_error_rate
            self.equal_cost_error_rate_ = summary.equal_cost_error_rate
        else:
            self.relative_error_ = summary.error_rate
            self.fixed_relative_error_ = summary.fixed_error_rate
            self.equal_cost_relative_error_ = summary.equal_cost_error_rate

    @classmethod
    def _unfitted_for(cls, task: _core.Task, options: dict[str, Any], seed: int) -> Self:
        fixed = _core.find_task(task.fixed_task)
        cascade = super()._unfitted_for(task, options["cascade"], seed)
        cascade.set_params(
            estimator=estimator_class(fixed.name)._unfitted_for(fixed, options, seed)
        )
        return cascade

    def _seed(self) -> int:
        # The estimator's own settings hold wherever the cascade's are left at their defaults.
        return int(self._fixed()._seed()) if self.random_state == 0 else super()._seed()

    def _running(self, seed: int | None = None) -> AbstractContextManager[_core.Context]:
        fixed = self._fixed()
        n_threads = fixed.n_threads if self.n_threads is None else self.n_threads
        device = fixed.device if self.device == "cpu" else self.device
        return running(seed, n_threads, device, self.verbose or fixed.verbose)
