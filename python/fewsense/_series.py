"""The estimators that may be given times, and their live streams."""

import copy
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fewsense import _core
from fewsense._groups import Groups
from fewsense._times import as_times
from fewsense.estimator import WeighsRows, with_warnings


class TakesTimes(WeighsRows):
    """An estimator whose rows may be a series."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Groups = None,
        *,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Design the measurements. Rows that share a value of `groups` are never split up.

        Without `groups`, nor are rows that the data show to belong together; "none" overrules that.
        A row counts as if it were there `sample_weight` times. With `times`, which are dates or
        numbers, the rows are a series, and answers may use the calendar and earlier readings.
        """
        return self._fit(X, y, groups, sample_weight, times)

    def decode(
        self, readings: Any, return_std: bool = False, *, times: ArrayLike | None = None
    ) -> Any:
        """The answers, from readings alone. NaN is a dead sensor; named columns match by name.

        With `times` the rows are a record, which starts cold. Without, each is decoded alone.
        """
        if times is None:
            return self._answer(self._decode(readings, return_std), return_std)
        table = self._readings(readings)
        with self._running() as context:
            answers = _core.decode_series(self.design_, table, as_times(times), context, return_std)
        return self._answer(with_warnings(answers, 3), return_std)

    def predict(self, X: Any, return_std: bool = False, *, times: ArrayLike | None = None) -> Any:
        """The answers for full-width rows: `decode(transform(X))`."""
        if times is None:
            return self._answer(self._predict(X, return_std), return_std)
        rows = self._rows(X)
        with self._running() as context:
            readings = self.design_.measure(rows, context)
        return self.decode(readings, return_std, times=times)

    def recalibrate(
        self,
        readings: ArrayLike,
        y: ArrayLike,
        groups: Groups = None,
        *,
        times: ArrayLike | None = None,
    ) -> Self:
        """Keep the measurements, and fit the decoder again to real readings of known samples."""
        return self._recalibrate(readings, y, groups, times)

    def stream(self) -> "Stream":
        """A decoder for live readings, which remembers those that it has been given."""
        check_is_fitted(self)
        return Stream(self)


class Stream:
    """Decodes a series a few samples at a time. `stream` on a fitted estimator makes one."""

    def __init__(self, model: TakesTimes) -> None:
        # Fitting the estimator again must not change a stream that is running.
        self._model = copy.copy(model)
        self._run = _core.SeriesRun(model.design_)

    def decode(self, readings: Any, return_std: bool = False, *, times: ArrayLike) -> Any:
        """The answers for the next samples. A step back in time begins a new run."""
        table = self._model._readings(readings)
        with self._model._running() as context:
            answers = self._run.decode(table, as_times(times), context, return_std)
        return self._model._answer(with_warnings(answers, 3), return_std)

    def restart(self) -> None:
        """Forget the past."""
        self._run.restart()
