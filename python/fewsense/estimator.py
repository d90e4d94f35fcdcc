"""The scikit-learn protocol that every estimator shares, and loading."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from numbers import Integral
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import fewsense
from fewsense import _core, _native
from fewsense._doubts import Doubts
from fewsense._groups import Groups, set_groups
from fewsense._options import Seed, converted, documented
from fewsense._times import set_times


def _print_progress(stage: str, fraction: float) -> None:
    print(f"\r{stage}: {fraction:.0%}".ljust(60), end="\r", file=sys.stderr, flush=True)


def running(
    seed: int | None, n_threads: int | None, device: str, verbose: bool | _native.Progress
) -> AbstractContextManager[_core.Context]:
    """With a seed, the context for designing; without, the one for applying a design."""
    if seed is None:
        return _native.running(n_threads)
    progress = verbose if callable(verbose) else _print_progress if verbose else None
    return _native.running(n_threads, seed, device, progress)


def with_warnings(answers: _core.Answers, stacklevel: int = 4) -> _core.Answers:
    """The same answers, after warning of any doubts about their readings."""
    doubts = Doubts()
    doubts.add(answers)
    for message in doubts.messages():
        warnings.warn(message, stacklevel=stacklevel)
    return answers


class Designer(TransformerMixin, BaseEstimator):
    """An estimator whose `fit` makes a design, held in `design_`.

    Every estimator takes these parameters besides its own.

    Parameters
    ----------
    random_state : int, default=0
        The seed. One seed gives one design on any number of threads.
    n_threads : int, optional
        Threads to use; by default all cores, or what OMP_NUM_THREADS or threadpoolctl allows.
    device : {"cpu", "cuda"}, default="cpu"
        Where masks for counts are designed. Other work runs on the CPU.
    verbose : bool or callable, default=False
        Print progress, or pass `(stage, fraction)` to a function.
    """

    _task: ClassVar[str]

    random_state: Seed
    n_threads: int | None
    device: str
    verbose: bool | _native.Progress

    def __init_subclass__(cls, **keywords: object) -> None:
        super().__init_subclass__(**keywords)
        if "_task" in vars(cls):
            cls.__doc__ = documented(cls.__doc__, _core.find_task(cls._task))

    def fit(self, X: Any, y: Any = None, groups: Groups = None) -> Self:
        """Design the measurements. Rows that share a value of `groups` are never split up.

        Without `groups`, nor are rows that the data show to belong together; "none" overrules that.
        """
        return self._fit(X, y, groups)

    def _fit(
        self,
        X: Any,
        y: Any,
        groups: Groups,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
        designer: Callable[[_core.Recipe, _core.Examples, _core.Context], _core.Design] = _core.fit,
    ) -> Self:
        self.__dict__.pop("design_", None)
        recipe, examples = self._prepare(X, y, groups)
        _native.set_weights(examples, sample_weight)
        set_times(examples, times)
        with self._running(self._seed()) as context:
            design = designer(recipe, examples, context)
        self._annotate(design)
        self._adopt(design)
        for message in design.warnings:
            warnings.warn(message, stacklevel=3)
        return self

    def transform(self, X: Any) -> Any:
        """What the instrument would read from full-width rows: samples x measurements."""
        rows = self._rows(X)
        with self._running() as context:
            return self.design_.measure(rows, context)

    def decode(self, readings: Any, return_std: bool = False) -> Any:
        """The answers, from readings alone. NaN is a dead sensor; named columns match by name."""
        return self._answer(self._decode(readings, return_std), return_std)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The answers for full-width rows: `decode(transform(X))`."""
        return self._answer(self._predict(X, return_std), return_std)

    def suspects(self, readings: ArrayLike) -> NDArray[np.bool_]:
        """Samples x readings: true where one is impossible, contradicts the others or is stuck.

        `decode` treats those as dead.
        """
        with self._running() as context:
            table = self._readings(readings)
            return np.asarray(self.design_.suspects(table, context), bool)

    def recognises(self, readings: ArrayLike) -> NDArray[np.bool_]:
        """True for each sample that has no suspect reading, and is like those the design knows."""
        with self._running() as context:
            table = self._readings(readings)
            return np.asarray(self.design_.recognises(table, context), bool)

    def recalibrate(self, readings: ArrayLike, y: ArrayLike, groups: Groups = None) -> Self:
        """Keep the measurements, and fit the decoder again to real readings of known samples."""
        return self._recalibrate(readings, y, groups, None)

    def _recalibrate(
        self, readings: ArrayLike, y: ArrayLike, groups: Groups, times: ArrayLike | None
    ) -> Self:
        examples = self._known_samples(readings, y, groups, times)
        with self._running(self._seed()) as context:
            self._adopt(self.design_.recalibrated(examples, context))
        for message in self.design_.warnings:
            warnings.warn(message, stacklevel=3)
        return self

    def _known_samples(
        self, readings: ArrayLike, y: ArrayLike, groups: Groups, times: ArrayLike | None
    ) -> _core.Examples:
        examples = _core.Examples(self._readings(readings))
        set_times(examples, times)
        self._add_known_answers(examples, y)
        set_groups(examples, readings, groups)
        return examples

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the design file, whole or not at all."""
        check_is_fitted(self)
        self.design_.save(path)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the readings."""
        check_is_fitted(self)
        given = [] if input_features is None else list(input_features)
        known = self.design_.column_names
        if given and known and given != known:
            raise ValueError("input_features is not equal to feature_names_in_")
        if given and len(given) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to {self.n_features_in_}, "
                f"not {len(given)}"
            )
        return np.array(_native.reading_names(self.design_, given), dtype=object)

    @property
    def summary_(self) -> SimpleNamespace:
        """What the fit found: the `search`, `decoder` and `settings` that won, and more."""
        check_is_fitted(self)
        return self.design_.summary

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "design_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _prepare(self, X: Any, y: Any, groups: Groups) -> tuple[_core.Recipe, _core.Examples]:
        """What `fit` passes to C++. Sets `n_features_in_`, and `classes_` for a classifier."""
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table = validate_data(
            self, _native.with_nan(X), accept_sparse="csr", ensure_all_finite=False
        )
        examples = _core.Examples(_native.as_data(table))
        # A sparse matrix has no names of its own, so they may be set as its `column_names`.
        names = list(getattr(self, "feature_names_in_", getattr(X, "column_names", ())))
        examples.column_names = names
        self._add_answers(examples, y)
        options = self._options(names)
        set_groups(examples, X, groups)
        return _native.as_recipe(self._task, options), examples

    def _options(self, column_names: Sequence[str]) -> dict[str, object]:
        return {
            option.name: self._converted(option, getattr(self, option.name), column_names)
            for option in _core.find_task(self._task).options
        }

    def _converted(
        self, option: _core.Option, value: object, column_names: Sequence[str]
    ) -> object:
        return converted(option, value, column_names, getattr(self, "n_features_in_", 0))

    def _add_answers(self, examples: _core.Examples, y: Any) -> None:
        """Put the labels or targets into the examples."""

    def _add_known_answers(self, examples: _core.Examples, y: Any) -> None:
        """The same for calibrating, in the order of the design's own outputs."""
        given, names = list(getattr(y, "columns", ())), self.design_.output_names
        if names and given and all(isinstance(name, str) for name in given):
            if absent := [name for name in names if name not in given]:
                raise ValueError(f"y has no column for {absent[0]!r}")
            y = y[names]
        targets = np.asarray(_native.with_nan(y), np.float64)
        examples.targets = targets.reshape(len(targets), -1)

    def _annotate(self, design: _core.Design) -> None:
        """Note in a new design what only Python knows."""

    def _adopt(self, design: _core.Design) -> None:
        """Set the fitted attributes, after fitting or loading."""
        self.design_ = design
        self.n_features_in_ = design.measurements.n_columns
        summary = design.summary
        self.gains_ = summary.gains if summary.gains.size else None
        self.losses_ = summary.losses if summary.losses.size else None
        if design.column_names:
            self.feature_names_in_ = np.array(design.column_names, dtype=object)

    @classmethod
    def _unfitted_for(cls, task: _core.Task, options: dict[str, Any], seed: int) -> Self:
        """The estimator whose parameters are a saved design's options."""
        parameters = {
            option.name: value
            for option in task.options
            if option.name in options
            if not isinstance(value := options[option.name], list | dict | np.ndarray) or len(value)
        }
        return cls(random_state=seed, **parameters)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _running(self, seed: int | None = None) -> AbstractContextManager[_core.Context]:
        return running(seed, self.n_threads, self.device, self.verbose)

    def _rows(self, X: Any) -> _core.Data:
        # scikit-learn's checks take ten times as long as measuring a few plain rows.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiu"
        if not (
            is_plain
            and hasattr(self, "design_")
            and not hasattr(self, "feature_names_in_")
            and X.shape[1] == self.n_features_in_
        ):
            check_is_fitted(self)
            X = validate_data(
                self, _native.with_nan(X), reset=False, accept_sparse="csr", ensure_all_finite=False
            )
        return _native.as_data(X)

    def _readings(self, readings: Any) -> _core.Data:
        check_is_fitted(self)
        names = list(getattr(readings, "columns", ()))
        if names and all(isinstance(name, str) for name in names):
            positions = _native.match_readings(self.design_, names)
            readings = readings[[names[position] for position in positions]]
        return _native.as_data(readings)

    def _decode(self, readings: Any, return_std: bool = False) -> _core.Answers:
        table = self._readings(readings)
        with self._running() as context:
            return with_warnings(self.design_.decode(table, context, return_std))

    def _predict(self, X: Any, return_std: bool = False) -> _core.Answers:
        rows = self._rows(X)
        with self._running() as context:
            return with_warnings(self.design_.predict(rows, context, return_std))

    def _answer(self, answers: _core.Answers, return_std: bool) -> Any:
        return (answers.values, answers.deviations) if return_std else answers.values


class WeighsRows(Designer):
    """An estimator whose rows may count unequally."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Groups = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Design the measurements. Rows that share a value of `groups` are never split up.

        Without `groups`, nor are rows that the data show to belong together; "none" overrules that.
        A row counts as if it were there `sample_weight` times.
        """
        return self._fit(X, y, groups, sample_weight)


class Classifier(ClassifierMixin, Designer):
    """A design whose answer is a label."""

    def decode_proba(self, readings: Any) -> NDArray[np.float64]:
        """Each class's probability, from readings alone: samples x `classes_`."""
        return self._decode(readings).values

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's probability for full-width rows: samples x `classes_`."""
        return self._predict(X).values

    def _add_answers(self, examples: _core.Examples, y: Any) -> None:
        column_or_1d(np.empty(np.asarray(y).shape, bool), warn=True)
        y, known = _native.known_values(y)
        if len(y) == 0:
            raise ValueError("y is empty or all missing (None or NaN), but must hold labels")
        # Whole numbers and text are always labels, and the check sorts them all.
        if y.dtype.kind not in "biuU":
            with warnings.catch_warnings():
                # One row a class is usual for reference spectra.
                warnings.filterwarnings("ignore", "The number of unique classes")
                check_classification_targets(y)
        numbers = np.full(len(known), -1, np.int32)
        self.classes_, numbers[known] = _native.numbered(y)
        examples.labels = numbers
        examples.output_names = [str(label) for label in self.classes_]

    def _add_known_answers(self, examples: _core.Examples, y: Any) -> None:
        examples.labels = _native.class_numbers(y, self.design_.output_names)

    def _options(self, column_names: Sequence[str]) -> dict[str, object]:
        options = super()._options(column_names)
        weights = options.get("class_weight")
        if isinstance(weights, Mapping):
            names = [str(label) for label in self.classes_]
            numbers = _native.class_numbers(np.array(list(weights), object), names)
            options["class_weight"] = dict(
                zip((names[n] for n in numbers), weights.values(), strict=True)
            )
        elif isinstance(weights, str) and weights == "balanced":
            options |= {"balanced": True, "class_weight": None}
        elif weights is not None:
            raise ValueError(f"class_weight is {weights!r}, but must be a dict or 'balanced'")
        return options

    def _annotate(self, design: _core.Design) -> None:
        if self.classes_.dtype.kind in "biufO":
            design.set_note("label_type", json.dumps(self.classes_.dtype.name))

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self.classes_ = np.array(design.output_names)
        label_type = str(json.loads(design.notes.get("label_type", '""')))
        if label_type == "bool":
            self.classes_ = self.classes_ == "True"
        elif (
            label_type.startswith(("int", "uint", "float", "object"))
            and label_type in np.sctypeDict
        ):
            self.classes_ = self.classes_.astype(label_type)

    def _answer(self, answers: _core.Answers, return_std: bool) -> Any:
        return self._labels(answers.labels, answers.recognised > 0)

    def _labels(self, numbers: Any, answered: Any) -> NDArray[Any]:
        """The classes of these numbers, and None where there is no answer."""
        labels: NDArray[Any] = self.classes_[numbers]
        if not answered.all():
            labels = labels.astype(object)
            labels[~answered] = None
        return labels


def estimator_class(task: str) -> type[Designer]:
    """The class of a C++ task: "count_classifier" is `CountClassifier`."""
    name = "Cascade" if _core.find_task(task).fixed_task else task.title().replace("_", "")
    found: type[Designer] = getattr(fewsense, name)
    return found


def from_design(design: _core.Design) -> Designer:
    """The fitted estimator that holds a design."""
    try:
        options = _native.from_json(design.recipe.options)
        model = estimator_class(design.recipe.task)._unfitted_for(design.task, options, design.seed)
        model._adopt(design)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(
            "the design is damaged: its options or summary do not fit its task"
        ) from error
    return model


def load(path: str | os.PathLike[str]) -> Designer:
    """Read a design file, as an estimator of the class that saved it."""
    return from_design(_core.load_design(path))
