"""The spectra of one file, and the words with which instruments head their columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Each unit of an axis, with what it measures.
UNITS = {"1/cm": "wavenumber", "nm": "wavelength", "pixel": "pixel"}
_NANOMETRES = {"µm": 1000, "Å": 0.1}
_LONGEST_IN_MICROMETRES = 30  # a wavelength that is less cannot be in nm
# Headings of axes, the most useful first. Raman software may give absolute wavenumbers as well.
_AXIS_HEADINGS = (
    (r"raman.?shift|^shift", "1/cm"),
    (r"wave.?number|^wave$|cm\W*(-|⁻|−)\s*[1¹]|1/cm", "1/cm"),
    (r"wave.?length|nanomet|\bnm\b|micromet|micron|^\W*[uµμ]m\W*$|angstrom", "nm"),
    (r"pixel|channel|^index$|^px$", "pixel"),
)
# A unit that is spelled out counts for more than the name of an axis.
_SPELLED_UNITS = (
    (r"\b[uµμ]m\b|micromet|micron", "µm"),
    (r"\bå\b|angstrom", "Å"),
    (r"\bnm\b", "nm"),
)
_QUANTITIES = {
    "absorbance": r"absorban|\babs\b|optical density",
    "transmittance": r"transmi[st]|%\s*t\b|\bt\s*\(?%",
    "reflectance": r"reflect|%\s*r\b|\br\s*\(?%",
}
# Headings of the columns that instruments write for one spectrum, the most processed first.
_PROCESSED = (
    r".*(dark.?subtracted|corrected for dark)",
    "processed( data| spectrum)?",
    "corrected",
)
_RAW = ("intensity|counts?|y", "raw( data)?")
_SAMPLE = "sample|scope|signal"
_DARK = "dark( data| spectrum| counts)?|background( data)?"
_OTHER = r"ref(erence)?( data| spectrum)?|white|%tr|absorbance|transmi\w+|reflect\w+|.*irradiance"
_INITIALS = {"d": "dark", "r": "reference", "s": "sample", "p": "processed"}


@dataclass
class Traces:
    """Spectra on the axis that their file gives them. `names` is empty if it gives none."""

    axis: NDArray[np.float64]
    values: NDArray[np.float64]
    names: list[str]
    unit: str
    #: Absorbance, transmittance or reflectance, if the file says.
    quantity: str = ""
    #: For a map or a series, each spectrum's place or time.
    places: NDArray[np.float64] | None = None
    remarks: list[str] = field(default_factory=list)
    #: The file's other columns or arrays, by name.
    variables: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.axis) < 2:
            raise ValueError("it holds no spectrum: an axis and intensities, in two rows or more")
        if not np.isfinite(self.axis).all():
            raise ValueError("a place on its axis is missing or infinite")
        self._leave_out_masked_ends()
        if not np.isfinite(self.values).all():
            place = self.axis[np.flatnonzero(~np.isfinite(self.values).all(axis=0))[0]]
            raise ValueError(f"an intensity at {place:g} is missing or infinite")
        if not all(self.names):
            raise ValueError(f"spectrum {self.names.index('') + 1} has no name")
        counted = self.axis.min() in (0, 1) and (np.abs(np.diff(self.axis)) == 1).all()
        self.unit = self.unit or ("pixel" if counted else "")
        if self.unit == "nm" and not counted and self.axis.max() < _LONGEST_IN_MICROMETRES:
            self.unit = "µm"
        if self.unit in _NANOMETRES:
            self.remarks.append(f"its wavelengths are converted from {self.unit} to nm")
            self.axis, self.unit = (self.axis * _NANOMETRES[self.unit]).round(9), "nm"

    def _leave_out_masked_ends(self) -> None:
        """But for one last point, which is how a file looks if it was cut short."""
        whole = np.flatnonzero(~np.isnan(self.values).any(axis=0))
        if 2 <= len(whole) < len(self.axis) and (whole[0], whole[-1]) != (0, len(self.axis) - 2):
            kept, count = slice(whole[0], whole[-1] + 1), len(self.axis)
            self.axis, self.values = self.axis[kept], self.values[:, kept]
            self.remarks.append(f"{count - len(self.axis)} points at its ends are NA, and left out")


def axis_rank(heading: str) -> int | None:
    """How good an axis a heading names, from 0 for the best; None if it names none."""
    found = (re.search(words, heading.lower().replace("_", " ")) for words, _ in _AXIS_HEADINGS)
    return next((rank for rank, match in enumerate(found) if match), None)


def unit_named(heading: str) -> str:
    """The unit of the axis that a heading names, or nothing."""
    if (rank := axis_rank(heading)) is None:
        return ""
    text, unit = heading.lower().replace("_", " "), _AXIS_HEADINGS[rank][1]
    spelled = (unit for words, unit in _SPELLED_UNITS if re.search(words, text))
    return next(spelled, unit) if unit == "nm" else unit


def quantity_named(heading: str) -> str:
    return next(
        (name for name, words in _QUANTITIES.items() if re.search(words, heading.lower())), ""
    )


def instrument_columns(headings: Sequence[str]) -> tuple[list[int], int | None] | None:
    """Where headings are an instrument's own, the spectra among them and any dark to take off."""
    words = [re.sub(r"\s*(#\s*\d+|[(\[].*)*$", "", h.lower().replace("_", " ")) for h in headings]
    if {"d", "s"} <= set(words) <= _INITIALS.keys():
        words = [_INITIALS[word] for word in words]

    def headed(*patterns: str) -> list[int]:
        return [j for j, word in enumerate(words) if re.fullmatch("|".join(patterns), word)]

    dark = headed(_DARK)
    raw = (*_RAW, _SAMPLE) if dark else _RAW
    has_spare = bool(dark and headed(*raw))  # for a result, under whatever name
    if len(headed(*_PROCESSED, *raw, _DARK, _OTHER)) + has_spare < len(words):
        return None
    for pattern in (*_PROCESSED, *raw):
        if columns := headed(pattern):
            return columns, dark[0] if dark and pattern not in _PROCESSED else None
    return None
