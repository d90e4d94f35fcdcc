"""Masks and exposures for a compressive spectrometer, from reference spectra."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from fewsense import _core, _native
from fewsense._options import Columns, Seed
from fewsense.estimator import Classifier, Designer
from fewsense.io.layout import Layout
from fewsense.io.spectra import axis_of, spectrum_layout
from fewsense.io.spectral_figures import note_light_needed
from fewsense.maps import ChemicalMap, decode_map, read_raster
from fewsense.scores import accuracy


class _Spectral(Designer):
    """What both spectral estimators share: the axis, the instrument and its simulator."""

    _layout = Layout()
    axis: ArrayLike | None
    axis_unit: str | None

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, *, axis: Any = None, unit: str = ""
    ) -> Self:
        """Design from spectra x bins and their names. Rows with one name are replicates.

        `axis` holds each bin's centre, in `unit`. A DataFrame's numeric column names serve too.
        """
        self._axis_given = (axis, unit)
        try:
            return super().fit(X, y, groups)
        finally:
            del self._axis_given

    def simulate(self, X: Any, random_state: int | None = None) -> NDArray[Any]:
        """Noisy readings of each spectrum, at a random brightness. `transform` gives their mean."""
        rows = self._rows(X)
        with self._running(self._seed() if random_state is None else random_state) as context:
            return _core.simulate_readings(self.design_, rows, context)

    def decode_map(self, counts: ArrayLike | str | os.PathLike[str]) -> ChemicalMap:
        """Decode each pixel of height x width x readings, or of a .npy or TIFF file of those."""
        check_is_fitted(self)
        raster = read_raster(counts) if isinstance(counts, str | os.PathLike) else counts
        with self._running() as context:
            return decode_map(self.design_, raster, context)

    @property
    def axis_(self) -> NDArray[np.float64]:
        """Each bin's centre, or its number if `fit` was given no axis."""
        check_is_fitted(self)
        return axis_of(self.design_)

    def _prepare(
        self, X: Any, y: Any, groups: Any, axis: Any = None, unit: str = ""
    ) -> tuple[_core.Recipe, _core.Examples]:
        axis, unit = getattr(self, "_axis_given", (axis, unit))
        axis, unit = self.axis if axis is None else axis, unit or self.axis_unit or ""
        if axis is None:
            with contextlib.suppress(AttributeError, TypeError, ValueError):
                axis = np.array(X.columns, float)
        if axis is not None:
            self._layout = spectrum_layout(axis, unit).checked(np.shape(X)[-1])
        elif hasattr(self, "_axis_given"):
            self._layout = Layout()
        return super()._prepare(X, y, groups)

    def _converted(self, option: _core.Option, value: Any, column_names: Sequence[str]) -> object:
        if option.name in ("axis", "axis_unit"):
            found = next(iter(self._layout.axes), None)
            return found and (found.values if option.name == "axis" else found.units or None)
        if option.form == "columns" and value is not None:
            bins: list[Any] = []
            for entry in [value] if np.isscalar(value) else value:
                is_range = isinstance(entry, str) and ":" in entry and entry not in column_names
                bins += self._bins_within(str(entry)) if is_range else [entry]
            value = bins
        return super()._converted(option, value, column_names)

    def _bins_within(self, text: str) -> list[int]:
        try:
            low, high = sorted(map(float, text.split(":")))
        except ValueError:
            raise ValueError(f"exclude has {text!r}, but a range is two numbers") from None
        axis = self._layout.axes[0].values if self._layout.axes else range(self.n_features_in_)
        inside = [index for index, centre in enumerate(axis) if low <= centre <= high]
        if not inside:
            raise ValueError(f"exclude has the range {text!r}, in which no bin lies")
        return inside

    def _annotate(self, design: _core.Design) -> None:
        super()._annotate(design)
        if self._layout.axes:
            design.set_note("layout", self._layout.to_note())

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        measurements = design.measurements
        self.masks_ = measurements.masks if measurements.kind == _native.Kind.masks else None
        self.shares_ = np.array(measurements.shares)


class SpectrumClassifier(_Spectral, Classifier):
    """Masks and exposure shares that tell substances apart from few photons.

    Readings that fit no reference, or might as well be another substance's, decode to None. Their
    probabilities are all but equal, and `nearest` gives their best match.

    Attributes
    ----------
    masks_, shares_, gains_ : ndarray
        Masks x bins of 0 and 1, each mask's share of the exposure, and what it adds to the rest.
    error_rate_ : float
        A simulation of the instrument, on replicates that took no part in the design: the
        share of samples that are not named rightly.
    refusal_rate_, stranger_rate_ : float
        The part of those that get no name, and the share of simulated substances outside the
        library that get one; None for a closed set.
    held_out_ : ndarray of bool
        False for a substance without replicates. It is simulated from its own reference, so its
        error shows photon noise and drift, but not how samples differ.
    confusion_ : ndarray
        From the same simulation, true x named classes.
    confusable_ : list of pairs
        The substances that this design cannot tell apart.
    """

    _task = "spectrum_classifier"

    def __init__(
        self,
        n_masks: int | None = 5,
        *,
        method: str = "auto",
        photons: float | None = None,
        exposure: float | None = None,
        background: ArrayLike | None = None,
        dark: float = 0.0,
        leakage: float = 0.0,
        brightness_cv: float | None = None,
        two_detectors: bool = False,
        min_exposure: float = 0.0,
        exclude: Columns | None = None,
        axis: ArrayLike | None = None,
        axis_unit: str | None = None,
        shift: float | None = None,
        blur: float | None = None,
        tilt: float | None = None,
        dead_time: float | None = None,
        fluorescence_level: float | None = None,
        fluorescence: int | None = None,
        closed_set: bool = False,
        masks: ArrayLike | None = None,
        shares: ArrayLike | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_masks = n_masks
        self.method = method
        self.photons = photons
        self.exposure = exposure
        self.background = background
        self.dark = dark
        self.leakage = leakage
        self.brightness_cv = brightness_cv
        self.two_detectors = two_detectors
        self.min_exposure = min_exposure
        self.exclude = exclude
        self.axis = axis
        self.axis_unit = axis_unit
        self.shift = shift
        self.blur = blur
        self.tilt = tilt
        self.dead_time = dead_time
        self.fluorescence_level = fluorescence_level
        self.fluorescence = fluorescence
        self.closed_set = closed_set
        self.masks = masks
        self.shares = shares
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def expected_error(self, X: Any = None, y: Any = None, photons: float | None = None) -> float:
        """The simulated error rate on fresh named spectra or, by default, as in `error_rate_`.

        `photons` takes the place of the design's photons or exposure. Classes count equally.
        """
        samples = self._samples(X, y)
        with self._running(self._seed()) as context:
            return _core.expected_error(self.design_, samples, photons, context)

    def photons_for_error(self, error_rate: float, X: Any = None, y: Any = None) -> float:
        """The photons, or the exposure, at which `expected_error` falls to `error_rate`."""
        samples = self._samples(X, y)
        with self._running(self._seed()) as context:
            return _core.total_for_error(self.design_, error_rate, samples, context)

    def photons_for_strangers(self, stranger_rate: float) -> float:
        """The photons, or the exposure, at which `stranger_rate_` falls to that share."""
        check_is_fitted(self)
        with self._running(self._seed()) as context:
            return _core.total_for_strangers(self.design_, stranger_rate, context)

    def nearest(self, readings: Any) -> NDArray[Any]:
        """Each sample's nearest match in the library, even where `decode` gives None."""
        nearest: NDArray[Any] = self.classes_[self._decode(readings).labels]
        return nearest

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows named rightly from their mean readings, without photon noise."""
        return accuracy(column_or_1d(y), self.predict(X), sample_weight)

    def recalibrate(self, readings: Any, y: Any, groups: Any = None) -> Self:
        """Keep the masks, and fit the decoder again to real counts of known samples."""
        super().recalibrate(readings, y, groups)
        if "photons_for_1_percent" in self.design_.notes:
            note_light_needed(self)
        return self

    def _samples(self, X: Any, y: Any) -> _core.Examples | None:
        check_is_fitted(self)
        if X is None:
            return None
        samples = _core.Examples(self._rows(X))
        samples.labels = _native.class_numbers(y, self.design_.output_names)
        return samples

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        found = design.summary.spectra
        self.error_rate_ = float(found.error_rate)
        self.refusal_rate_ = found.refusal_rate
        self.stranger_rate_ = found.stranger_rate
        self.held_out_ = found.held_out > 0
        self.confusion_ = found.confusion
        self.confusable_ = [tuple(self.classes_[pair].tolist()) for pair in found.confusable]


class SpectrumUnmixer(_Spectral):
    """Masks and exposure shares that measure the amounts of substances in a mixture.

    An amount of 1 gives the light of one reference: `photons` of it, or its count rates. With
    `amount_unit="references"` it is that reference as supplied.

    Attributes
    ----------
    masks_, shares_, gains_ : ndarray
        Masks x bins of 0 and 1, each mask's share of the exposure, and what it adds to the rest.
    substances_ : ndarray
        The names of the amounts, in the order in which they first appear in `fit`.
    variances_, variance_ : ndarray, float
        Each amount's Cramér-Rao variance at the typical amounts, and their sum. After
        `fit_mixtures`, its mean squared error on held-out mixtures.
    stranger_rate_ : float
        The share of simulated samples with a contaminant that `recognises` passes.
    """

    _task = "spectrum_unmixer"

    def __init__(
        self,
        n_masks: int | None = 5,
        *,
        method: str = "auto",
        nuisance: Sequence[str] | None = None,
        fluorescence: int | None = None,
        amounts: ArrayLike | None = None,
        photons: float | None = None,
        exposure: float | None = None,
        background: ArrayLike | None = None,
        dark: float = 0.0,
        leakage: float = 0.0,
        brightness_cv: float | None = None,
        two_detectors: bool = False,
        min_exposure: float = 0.0,
        exclude: Columns | None = None,
        axis: ArrayLike | None = None,
        axis_unit: str | None = None,
        shift: float | None = None,
        blur: float | None = None,
        tilt: float | None = None,
        dead_time: float | None = None,
        fluorescence_level: float | None = None,
        amount_unit: str = "light",
        masks: ArrayLike | None = None,
        shares: ArrayLike | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_masks = n_masks
        self.method = method
        self.nuisance = nuisance
        self.fluorescence = fluorescence
        self.amounts = amounts
        self.photons = photons
        self.exposure = exposure
        self.background = background
        self.dark = dark
        self.leakage = leakage
        self.brightness_cv = brightness_cv
        self.two_detectors = two_detectors
        self.min_exposure = min_exposure
        self.exclude = exclude
        self.axis = axis
        self.axis_unit = axis_unit
        self.shift = shift
        self.blur = blur
        self.tilt = tilt
        self.dead_time = dead_time
        self.fluorescence_level = fluorescence_level
        self.amount_unit = amount_unit
        self.masks = masks
        self.shares = shares
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def fit_mixtures(
        self, spectra: Any, amounts: Any, groups: Any = None, *, axis: Any = None, unit: str = ""
    ) -> Self:
        """Design from calibration mixtures, mixtures x bins, and their amounts, in any unit.

        A DataFrame of amounts names the substances. An average mixture gives `photons`.
        """
        if not hasattr(amounts, "columns"):
            amounts = np.reshape(amounts, (len(amounts), -1))
        return self.fit(spectra, amounts.astype(float), groups, axis=axis, unit=unit)

    def shares_of_light(self, amounts: ArrayLike) -> NDArray[np.float64]:
        """Decoded amounts, samples x substances, as each substance's share of their light."""
        check_is_fitted(self)
        return _core.shares_of_light(self.design_, np.atleast_2d(np.asarray(amounts, float)))

    def _add_answers(self, examples: _core.Examples, y: Any) -> None:
        # One column of whole numbers or text names pure spectra.
        is_table = np.ndim(y) == 2 and (np.shape(y)[1] > 1 or np.asarray(y).dtype.kind == "f")
        if is_table:
            examples.targets = np.asarray(y, np.float64)
            examples.output_names = list(map(str, getattr(y, "columns", ())))
        elif y is not None:
            names = list(map(str, column_or_1d(y)))
            number_of = {name: number for number, name in enumerate(dict.fromkeys(names))}
            examples.labels = [number_of[name] for name in names]
            examples.output_names = list(number_of)

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self.substances_ = np.array(design.output_names)
        self.variances_ = design.summary.spectra.variances
        self.stranger_rate_ = design.summary.spectra.stranger_rate
        self.variance_ = float(design.summary.spectra.variance)
