"""Designs whose measurements are single columns: pixels, probes, bands, genes or questions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from fewsense import _core, _native
from fewsense._reconstructor import Reconstructor
from fewsense.estimator import Classifier, Designer

_Class = TypeVar("_Class", bound=type)

_SHARED_PARAMETERS = """\
    include : list of int or str, optional
        Sensors that are installed already; they count towards `n_sensors`.
    exclude : list of int or str, optional
        Columns that must not be chosen.
    costs : array or dict, optional
        The cost of each column, in order or by name.
    budget : float, optional
        The most that the sensors may cost in all.
    column_groups : array, list of lists or dict, optional
        Devices, which are chosen whole and count as one sensor: a label for each column, or each
        device's columns.
    regions : list or dict, optional
        Quotas, each `(columns, least, most)`; either number may be None.
    coordinates : array, optional
        Each column's position, as columns x axes.
    min_distance : float, optional
        The least distance between two sensors, in the units of `coordinates`.
    noise : float or array, optional
        The standard deviation of noise that the sensors will add and the data does not have.
    time_ordered : bool
        Whether the rows are a time series, so that validation keeps neighbouring rows together.

    Attributes
    ----------
    sensors_ : array of int
        The chosen columns: those of `include`, then the most useful first.
    gains_ : array of float
        The share of the answer's uncertainty that each removes, given those before it.
"""


def _documented(cls: _Class) -> _Class:
    cls.__doc__ = f"{cls.__doc__ or ''}".rstrip() + "\n" + _SHARED_PARAMETERS
    return cls


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _by_column(parameter: str, values: Any, names: Sequence[str], n_columns: int) -> Any:
    """A value for each column, in order, from a list or from a mapping whose keys are columns."""
    if not hasattr(values, "keys"):
        return values
    given = dict(values)
    by_index = dict(
        zip(
            _native.column_indices(parameter, list(given), names, n_columns),
            given.values(),
            strict=True,
        )
    )
    for column in range(n_columns):
        if column not in by_index:
            name = repr(names[column]) if names else f"column {column}"
            raise ValueError(f"{parameter} has no value for {name}")
    return [by_index[column] for column in range(n_columns)]


def _devices(groups: Any, names: Sequence[str], n_columns: int) -> list[Any]:
    members = list(groups.values() if isinstance(groups, Mapping) else groups)
    if all(_is_list(member) for member in members):
        return [
            _native.column_indices("column_groups", member, names, n_columns) for member in members
        ]
    labels = _by_column("column_groups", groups, names, n_columns)
    if len(labels) != n_columns:
        raise ValueError(f"column_groups has {len(labels)} labels for {n_columns} columns")
    devices: dict[Any, list[int]] = {}
    for column, label in enumerate(labels):
        devices.setdefault(label, []).append(column)
    return list(devices.values())


def _region(name: Any, region: Any, names: Sequence[str], n_columns: int) -> dict[str, Any]:
    if not isinstance(region, Mapping):
        if not _is_list(region) or not 2 <= len(region) <= 3 or isinstance(region[0], Integral):
            raise ValueError(f"regions holds {region!r}, but each must be (columns, least, most)")
        region = dict(zip(("columns", "least", "most"), region, strict=False))
    columns = _native.column_indices("regions", region.get("columns"), names, n_columns)
    return {"name": str(name), **region, "columns": columns}


class _SensorDesigner(Designer):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _options(self, column_names: Sequence[str]) -> dict[str, Any]:
        options = {k: v for k, v in super()._options(column_names).items() if v is not None}
        for name in options.keys() & {"costs", "noise"}:
            values = _by_column(name, options[name], column_names, self.n_features_in_)
            # As text, a value that is not finite reaches the check that names its column.
            options[name] = [
                value if np.isfinite(value) else str(value).replace("nan", "NaN")
                for value in np.ravel(values).astype(float).tolist()
            ]
        if "coordinates" in options:
            places = np.asarray(options["coordinates"], dtype=float)
            options["coordinates"] = places[:, np.newaxis] if places.ndim == 1 else places
        if "column_groups" in options:
            groups = options["column_groups"]
            options["column_groups"] = _devices(groups, column_names, self.n_features_in_)
        if "regions" in options:
            regions = options["regions"]
            named = regions.items() if isinstance(regions, Mapping) else (("", r) for r in regions)
            options["regions"] = [
                _region(name, region, column_names, self.n_features_in_) for name, region in named
            ]
        return options

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self.sensors_ = np.array(design.measurements.sensors or range(self.n_features_in_))


@_documented
class SensorClassifier(_SensorDesigner, Classifier):
    """Chooses the few columns that tell classes apart, and a classifier for their readings.

    Parameters
    ----------
    n_sensors : int, optional
        How many to choose; without it, as many as `budget` buys, those that pass SSPOC's threshold,
        or else every column.
    method : {"auto", "sspoc", "random"}, default="auto"
        Our search, the published method, or the chance baseline.
    n_modes : int, optional
        The modes that SSPOC uses; by default `n_sensors`, or one less than the number of classes.
    coupling : float, default=0
        How strongly SSPOC draws the classes' directions to the same sensors.
    decoder : {"auto", "linear"}, default="auto"
        Whether a small network may be used where it beats a linear classifier.
    balanced : bool, default=False
        Treat the classes as equally likely, whatever their shares of the rows.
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
        include: Any = None,
        exclude: Any = None,
        costs: Any = None,
        budget: float | None = None,
        column_groups: Any = None,
        regions: Any = None,
        coordinates: Any = None,
        min_distance: float | None = None,
        noise: Any = None,
        time_ordered: bool = False,
        random_state: Any = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self._store(locals())

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self.sensor_weights_ = design.details.get("sensor_weights")


@_documented
class SensorRegressor(RegressorMixin, _SensorDesigner):
    """Chooses the few columns that predict other quantities, each with a standard deviation.

    Parameters
    ----------
    n_sensors : int, optional
        How many to choose; without it, as many as `budget` buys, or else every column.
    method : {"auto", "random"}, default="auto"
        Our search, or the chance baseline.
    """

    _task = "sensor_regressor"

    def __init__(
        self,
        n_sensors: int | None = None,
        *,
        method: str = "auto",
        include: Any = None,
        exclude: Any = None,
        costs: Any = None,
        budget: float | None = None,
        column_groups: Any = None,
        regions: Any = None,
        coordinates: Any = None,
        min_distance: float | None = None,
        noise: Any = None,
        time_ordered: bool = False,
        random_state: Any = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _add_answers(self, examples: _core.Examples, y: Any) -> None:
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._flat = targets.ndim == 1
        examples.targets = targets.reshape(len(targets), -1)
        names = getattr(y, "columns", [getattr(y, "name", None)])
        if all(isinstance(name, str) for name in names):
            examples.output_names = list(names)

    def _annotate(self, design: _core.Design) -> None:
        design.set_note("flat_targets", json.dumps(self._flat))

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self._flat = design.n_outputs == 1 and design.notes.get("flat_targets") == "true"

    def _answer(self, answers: _core.Answers, return_std: bool) -> Any:
        columns = 0 if self._flat else slice(None)
        values = answers.values[:, columns]
        return (values, answers.deviations[:, columns]) if return_std else values


@_documented
class SensorReconstructor(_SensorDesigner, Reconstructor):
    """Chooses the few columns from which whole rows can be rebuilt, with standard deviations.

    Parameters
    ----------
    n_sensors : int, optional
        How many to choose; without it, as many as `budget` buys, or else every column.
    method : {"auto", "qr", "random"}, default="auto"
        Our search, the published method, or the chance baseline.
    n_modes : int, optional
        The modes that a field is built from; for QR, one for each sensor by default.
    """

    _task = "sensor_reconstructor"

    def __init__(
        self,
        n_sensors: int | None = None,
        *,
        method: str = "auto",
        n_modes: int | None = None,
        include: Any = None,
        exclude: Any = None,
        costs: Any = None,
        budget: float | None = None,
        column_groups: Any = None,
        regions: Any = None,
        coordinates: Any = None,
        min_distance: float | None = None,
        noise: Any = None,
        time_ordered: bool = True,
        random_state: Any = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self._store(locals())
