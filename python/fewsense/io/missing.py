"""Codes that stand for missing values, such as -999."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io import cells
from fewsense.io.names import folded

_NINES = re.compile(r"99+(\.9+)?")
_LEAST_REPEATS = 3


class MissingCodes:
    """Numbers or words, each for every column or, as NAME=CODE, for one."""

    def __init__(self, codes: Sequence[str]) -> None:
        parts = (code.rpartition("=") for code in codes)
        self._codes = [(folded(name), code.strip()) for name, _, code in parts]

    def words(self, name: str) -> list[str]:
        """The codes of a column, as they were given."""
        return [code for owner, code in self._codes if not owner or owner == folded(name)]

    def blank(self, values: NDArray[Any], names: Sequence[str] | None) -> None:
        """Makes the codes NaN, in a matrix of floating-point numbers."""
        for owner, code in self._codes:
            if (value := cells.number(code)) is not None:
                named = (j for j, name in enumerate(names or ()) if folded(name) == owner)
                for part in (values[:, j] for j in named) if owner else [values]:
                    part[part == values.dtype.type(value)] = np.nan

    def blanked(self, texts: NDArray[Any], name: str) -> NDArray[Any]:
        """Labels or targets, with nothing in place of the codes."""
        if words := self.words(name):
            values = set(map(cells.finite, words)) - {None}
            texts = texts.copy()
            texts[[text in words or cells.finite(text) in values for text in texts.tolist()]] = ""
        return texts


def runs_of_nines(values: NDArray[np.float64], names: Sequence[str]) -> tuple[str, ...]:
    """Blanks 99, 999 or 99.9 in each column where it recurs far above all else; as NAME=CODE.

    Loggers fill a field with nines, so the code differs from column to column, and may be too
    common for a rule on wild cells to see.
    """
    found = []
    tops = np.fmax.reduce(values, axis=0)
    for j in np.flatnonzero(tops >= 99).tolist():
        if _NINES.fullmatch(code := f"{tops[j]:.15g}"):
            column = values[:, j]
            is_code, others = column == tops[j], np.unique(column[column < tops[j]])
            if (
                is_code.sum() >= _LEAST_REPEATS
                and len(others) > 2
                and tops[j] - others[-1] > np.ptp(others)
            ):
                column[is_code] = np.nan
                found.append(f"{names[j]}={code}")
    for j in np.flatnonzero(tops == np.fmin.reduce(values, axis=0)).tolist() if found else ():
        if _NINES.fullmatch(code := f"{tops[j]:.15g}"):  # the logger has no such sensor
            values[:, j] = np.nan
            found.append(f"{names[j]}={code}")
    return tuple(found)
