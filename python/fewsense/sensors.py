"""Designs whose measurements are single columns: pixels, probes, bands, genes or questions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from fewsense import _core, _native
from fewsense._options import (
    ClassWeight,
    Columns,
    Devices,
    PerColumn,
    Regions,
    Seed,
    candidate_names,
    converted,
    device_names,
)
from fewsense._reconstructor import Reconstructor
from fewsense._series import TakesTimes
from fewsense._times import Duration
from fewsense.estimator import Classifier, WeighsRows


class _SensorDesigner(WeighsRows):
    catalogue: Any
    column_groups: Devices | None

    def get_support(self, indices: bool = False) -> NDArray[np.bool_] | NDArray[np.intp]:
        """A flag for each column or candidate, or the chosen ones' indices, rising.

        Readings, and so `transform`'s columns, are in the order of `sensors_` instead.
        """
        check_is_fitted(self)
        count = self.n_features_in_ if self.catalogue is None else np.shape(self.catalogue)[0]
        chosen = np.isin(np.arange(count), self.sensors_)
        return np.flatnonzero(chosen) if indices else chosen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _converted(
        self, option: _core.Option, value: object, column_names: Sequence[str]
    ) -> object:
        if self.catalogue is None or option.form in ("catalogue", "importance", "units"):
            return super()._converted(option, value, column_names)
        count = (*np.shape(self.catalogue), 0)[0]
        return converted(option, value, candidate_names(self.catalogue), count)

    def _annotate(self, design: _core.Design) -> None:
        super()._annotate(design)
        if names := candidate_names(self.catalogue):
            chosen = [names[k] for k in design.summary.sensors.candidates]
            design.set_note("candidates", json.dumps(chosen))
        elif self.catalogue is None and (
            names := device_names(
                self.column_groups, design.column_names, design.measurements.n_columns
            )
        ):
            design.set_note("device_names", json.dumps(names))

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        chosen = design.summary.sensors.candidates.tolist() or design.measurements.sensors
        self.sensors_ = np.array(chosen or range(self.n_features_in_))


class SensorClassifier(_SensorDesigner, Classifier):
    """Chooses the few columns that tell classes apart, and a classifier for their readings.

    Attributes
    ----------
    sensors_ : array of int
        The chosen columns: those of `include`, then the most useful first.
    gains_ : array of float
        The share of the class's entropy that each removes, given those before it.
    """

    _task = "sensor_classifier"

    def __init__(
        self,
        n_sensors: int | None = None,
        *,
        method: str = "auto",
        n_modes: int | None = None,
        coupling: float = 0.0,
        decoder: str = "auto",
        balanced: bool = False,
        class_weight: ClassWeight | None = None,
        include: Columns | None = None,
        exclude: Columns | None = None,
        costs: PerColumn | None = None,
        budget: float | None = None,
        column_groups: Devices | None = None,
        regions: Regions | None = None,
        coordinates: ArrayLike | None = None,
        min_distance: float | None = None,
        noise: PerColumn | None = None,
        survive: int = 0,
        catalogue: ArrayLike | None = None,
        time_ordered: bool = False,
        max_decoder_bytes: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_sensors = n_sensors
        self.method = method
        self.n_modes = n_modes
        self.coupling = coupling
        self.decoder = decoder
        self.balanced = balanced
        self.class_weight = class_weight
        self.include = include
        self.exclude = exclude
        self.costs = costs
        self.budget = budget
        self.column_groups = column_groups
        self.regions = regions
        self.coordinates = coordinates
        self.min_distance = min_distance
        self.noise = noise
        self.survive = survive
        self.catalogue = catalogue
        self.time_ordered = time_ordered
        self.max_decoder_bytes = max_decoder_bytes
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        weights = design.summary.sensors.weights
        self.sensor_weights_ = weights if weights.size else None


class SensorRegressor(RegressorMixin, _SensorDesigner, TakesTimes):
    """Chooses the few columns that predict other quantities, each with a standard deviation.

    Attributes
    ----------
    sensors_ : array of int
        The chosen columns: those of `include`, then the most useful first.
    gains_ : array of float
        The share of the variance that each removes, given those before it.
    """

    _task = "sensor_regressor"

    def __init__(
        self,
        n_sensors: int | None = None,
        *,
        method: str = "auto",
        horizon: Duration | None = None,
        include: Columns | None = None,
        exclude: Columns | None = None,
        costs: PerColumn | None = None,
        budget: float | None = None,
        column_groups: Devices | None = None,
        regions: Regions | None = None,
        coordinates: ArrayLike | None = None,
        min_distance: float | None = None,
        noise: PerColumn | None = None,
        survive: int = 0,
        catalogue: ArrayLike | None = None,
        time_ordered: bool = False,
        max_decoder_bytes: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_sensors = n_sensors
        self.method = method
        self.horizon = horizon
        self.include = include
        self.exclude = exclude
        self.costs = costs
        self.budget = budget
        self.column_groups = column_groups
        self.regions = regions
        self.coordinates = coordinates
        self.min_distance = min_distance
        self.noise = noise
        self.survive = survive
        self.catalogue = catalogue
        self.time_ordered = time_ordered
        self.max_decoder_bytes = max_decoder_bytes
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _add_answers(self, examples: _core.Examples, y: Any) -> None:
        targets = check_array(
            _native.with_nan(y),
            ensure_2d=False,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            input_name="y",
        )
        self._flat = targets.ndim == 1
        examples.targets = targets.reshape(len(targets), -1)
        names = getattr(y, "columns", [getattr(y, "name", None)])
        if all(isinstance(name, str) for name in names):
            examples.output_names = list(names)

    def _annotate(self, design: _core.Design) -> None:
        super()._annotate(design)
        design.set_note("flat_targets", json.dumps(self._flat))

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self._flat = design.n_outputs == 1 and design.notes.get("flat_targets") == "true"

    def _answer(self, answers: _core.Answers, return_std: bool) -> Any:
        columns = 0 if self._flat else slice(None)
        values = answers.values[:, columns]
        return (values, answers.deviations[:, columns]) if return_std else values


class SensorReconstructor(_SensorDesigner, TakesTimes, Reconstructor):
    """Chooses the few columns from which whole rows can be rebuilt, with standard deviations.

    Attributes
    ----------
    sensors_ : array of int
        The chosen columns: those of `include`, then the most useful first.
    gains_ : array of float
        The share of the variance that each removes, given those before it.
    """

    _task = "sensor_reconstructor"

    def __init__(
        self,
        n_sensors: int | None = None,
        *,
        method: str = "auto",
        n_modes: int | None = None,
        criterion: str = "variance",
        weights: PerColumn | None = None,
        units: str | ArrayLike | Mapping[str, str] | None = None,
        horizon: Duration | None = None,
        include: Columns | None = None,
        exclude: Columns | None = None,
        costs: PerColumn | None = None,
        budget: float | None = None,
        column_groups: Devices | None = None,
        regions: Regions | None = None,
        coordinates: ArrayLike | None = None,
        min_distance: float | None = None,
        noise: PerColumn | None = None,
        survive: int = 0,
        catalogue: ArrayLike | None = None,
        time_ordered: bool = True,
        max_decoder_bytes: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_sensors = n_sensors
        self.method = method
        self.n_modes = n_modes
        self.criterion = criterion
        self.weights = weights
        self.units = units
        self.horizon = horizon
        self.include = include
        self.exclude = exclude
        self.costs = costs
        self.budget = budget
        self.column_groups = column_groups
        self.regions = regions
        self.coordinates = coordinates
        self.min_distance = min_distance
        self.noise = noise
        self.survive = survive
        self.catalogue = catalogue
        self.time_ordered = time_ordered
        self.max_decoder_bytes = max_decoder_bytes
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def fit_modes(self, modes: Any, variances: ArrayLike | None = None) -> Self:
        """Design from a model: mode shapes or a Jacobian, as modes x columns, and not centred.

        `variances` are those of the modes' amounts. Without them, any amounts are equally likely.
        """
        given = [] if variances is None else np.ravel(variances).astype(float).tolist()

        def designer(
            recipe: _core.Recipe, table: _core.Examples, context: _core.Context
        ) -> _core.Design:
            return _core.fit_modes(recipe, table, given, context)

        return self._fit(modes, None, "none", designer=designer)

    def fit_covariance(self, C: Any) -> Self:
        """Design from the covariance, columns x columns, of a field whose mean is zero."""
        return self._fit(C, None, "none", designer=_core.fit_covariance)


def bands(n_columns: int, widths: int | Iterable[int], step: int = 1) -> NDArray[np.float64]:
    """A `catalogue` of sums of neighbouring columns: for each width, one from every `step`th."""
    return _core.band_catalogue(n_columns, np.ravel(np.array(widths)).tolist(), step)
