"""Measuring one step at a time, until the answer is sure."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from fewsense import _core, _native
from fewsense._options import Seed
from fewsense.estimator import Classifier, estimator_class, running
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
        self._classes = cascade.classes_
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
        return None if self._run.label < 0 else self._classes[self._run.label]

    @property
    def probability(self) -> float:
        """That of the likeliest class, given the readings so far."""
        return self._run.probability

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """That of each of the cascade's `classes_`."""
        return np.array(self._run.probabilities)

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


class Cascade(Classifier):
    """Measure step by step, and stop when the answer is sure.

    `predict` and `decode` give None for a sample that ends unsure.

    Parameters
    ----------
    estimator : SensorClassifier or SpectrumClassifier, optional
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
    """

    # The other cascade adds the same options to its fixed design's.
    _task = "sensor_cascade"

    def __init__(
        self,
        estimator: Classifier | None = None,
        *,
        error_rate: float | None = None,
        max_cost: float | None = None,
        min_exposure: float | None = None,
        switch_cost: float = 0.0,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.estimator = estimator
        self.error_rate = error_rate
        self.max_cost = max_cost
        self.min_exposure = min_exposure
        self.switch_cost = switch_cost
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

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Run on each full-width row. Spectra get fresh noise from the simulated instrument."""
        rows = self._rows(X)
        truth = _native.class_numbers(y, self.design_.output_names)
        with self._running(self._seed()) as context:
            outcomes = _core.run_cascade(self.design_, rows, context)
        score = outcomes.score(truth.tolist())
        labels = np.array(outcomes.labels, np.intp)
        return Evaluation(
            self._labels(labels, labels >= 0),
            np.array(outcomes.probabilities),
            np.array(outcomes.costs),
            np.array(outcomes.n_steps),
            score.error_rate,
            score.unsure_rate,
            score.mean_cost,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that get the right answer; an unsure one does not."""
        return accuracy(column_or_1d(y), self.predict(X), sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._fixed()).input_tags
        return tags

    def _fixed(self) -> Any:
        return estimator_class("sensor_classifier")() if self.estimator is None else self.estimator

    def _prepare(self, X: Any, y: Any, groups: Any) -> tuple[_core.Recipe, _core.Examples]:
        if getattr(self._fixed(), "_task", None) not in _CASCADE_TASK:
            raise ValueError(
                f"estimator is a {type(self.estimator).__name__}, "
                "but must be a SensorClassifier or a SpectrumClassifier"
            )
        self._prepared = fixed = clone(self._fixed())
        recipe, examples = fixed._prepare(X, y, groups, **getattr(self, "_fit_params", {}))
        self.classes_ = fixed.classes_
        self.__dict__.pop("feature_names_in_", None)
        own = _native.as_recipe("", self._options(()))
        options = json.loads(recipe.options) | {"cascade": json.loads(own.options)}
        return _native.as_recipe(_CASCADE_TASK[recipe.task], options), examples

    def _annotate(self, design: _core.Design) -> None:
        self._prepared._annotate(design)

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        for stale in ("sensors_", "masks_"):
            self.__dict__.pop(stale, None)
        if design.measurements.kind == _native.Kind.sensors:
            self.sensors_ = np.array(design.measurements.sensors, np.intp)
        else:
            self.masks_ = design.measurements.masks
        summary = design.summary.cascade
        self.error_rate_ = summary.error_rate
        self.unsure_rate_ = summary.unsure_rate
        self.mean_cost_ = summary.mean_cost
        self.fixed_cost_ = summary.fixed_cost
        self.fixed_error_rate_ = summary.fixed_error_rate
        self.equal_cost_error_rate_ = summary.equal_cost_error_rate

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
