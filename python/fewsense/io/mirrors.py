"""Masks as images for a micromirror array, with a table of their exposures."""

from __future__ import annotations

import os
import re
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core, _native
from fewsense.io.dataset import listed
from fewsense.io.spectra import axis_of
from fewsense.io.writing import atomic, write_csv


@dataclass(frozen=True)
class Device:
    """What a driver takes. Times are in microseconds."""

    #: Columns and rows, if the format has a usual size.
    size: tuple[int, int] | None
    #: The byte of a mirror that is on, or None for an image of one bit a pixel.
    on: int | None
    ending: str = ".png"
    any_size: bool = False
    shortest: int = 1
    longest: float = np.inf


DEVICES = {
    # The driver adds images up as bit planes, and sends an exposure in 24 bits.
    "pycrafter6500": Device((1920, 1080), 1, shortest=105, longest=2**24 - 1),
    # ALP reads a byte's top bit, so it shows an image of 0 and 1 as blank.
    "alp": Device((1024, 768), 255, any_size=True, longest=10**7),
    "lightcrafter4500": Device((912, 1140), None, ".bmp", shortest=235),
    "png": Device(None, 255, any_size=True),
}
_LARGEST_SIDE = 16_384


def export_masks(
    model: Any,
    folder: str | os.PathLike[str],
    device: str,
    calibration: Any,
    *,
    size: tuple[int, int] | None = None,
    seconds: float | None = None,
) -> list[Path]:
    """Writes an image of each mask and exposures.csv into `folder`, and returns their paths.

    Parameters
    ----------
    model : fitted estimator or its design
    device : {"pycrafter6500", "alp", "lightcrafter4500", "png"}
    calibration : array
        The position on the design's axis that each column of mirrors, counted from 0, receives:
        the coefficients c0, c1, ... of c0 + c1 column + ..., or (column, position) pairs, through
        which a polynomial of degree three or less is fitted.
    size : (columns, rows), optional
        The size of the array, for "alp" and "png".
    seconds : float, optional
        The whole exposure. By default it is the design's `exposure`, taken to be in seconds.
    """
    from PIL import Image

    design = getattr(model, "design_", model)
    if not isinstance(design, _core.Design) or not design.recipe.task.startswith("spectrum"):
        raise ValueError("only a fitted design for spectra can be exported as mirror patterns")
    if design.measurements.kind != _native.Kind.masks:
        raise ValueError("the design reads every bin, so it has no masks to export")
    if device not in DEVICES:
        raise ValueError(f"the format is {device!r}, but must be one of {listed(DEVICES)}")
    driver = DEVICES[device]
    n_columns, n_rows = _checked_size(device, size)
    positions = column_positions(calibration, n_columns)
    patterns = _patterns(design.measurements.masks, axis_of(design), positions)
    exposures = _exposures(design, device, seconds)

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    digits = len(str(len(patterns) - 1))
    files = [folder / f"mask_{k:0{digits}}{driver.ending}" for k in range(len(patterns))]
    stale = {f for f in folder.iterdir() if re.fullmatch(r"mask_\d+\.(png|bmp)", f.name)}
    if stale := stale - set(files):
        raise ValueError(
            f"{folder} holds {min(stale).name} of another export; remove it, or use a new folder"
        )
    with ExitStack() as drafts:  # all appear together
        for file, pattern in zip(files, patterns, strict=True):
            row = pattern if driver.on is None else pattern * np.uint8(driver.on)
            Image.fromarray(np.tile(row, (n_rows, 1))).save(drafts.enter_context(atomic(file)))
        table = {"mask": range(len(files)), "file": [file.name for file in files], **exposures}
        write_csv(folder / "exposures.csv", list(table), zip(*table.values(), strict=True))
    return [*files, folder / "exposures.csv"]


def column_positions(calibration: Any, n_columns: int) -> NDArray[np.float64]:
    """Where on the design's axis each column of mirrors lies."""
    given = np.asarray(calibration, float)
    columns = np.arange(n_columns)
    if (
        given.ndim not in (1, 2)
        or len(given) < 2
        or given.shape[1:] not in ((), (2,))
        or not np.isfinite(given).all()
    ):
        raise ValueError(
            "calibration must be two or more polynomial coefficients, the constant first, "
            "or two or more (column, position) pairs"
        )
    if given.ndim == 2:
        degree = min(3, len(set(given[:, 0])) - 1)
        positions = np.polynomial.Polynomial.fit(given[:, 0], given[:, 1], degree)(columns)
    else:
        positions = np.polynomial.Polynomial(given)(columns)
    steps = np.diff(positions)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise ValueError(f"calibration must rise or fall across all {n_columns} columns")
    return np.asarray(positions, float)


def _checked_size(device: str, size: tuple[int, int] | None) -> tuple[int, int]:
    usual = DEVICES[device].size
    size = size or usual
    if (
        size is None
        or len(size) != 2
        or not 2 <= size[0] <= _LARGEST_SIDE
        or not 1 <= size[1] <= _LARGEST_SIDE
    ):
        raise ValueError(
            f"size is {size}, but {device} needs the array's columns and rows, "
            f"up to {_LARGEST_SIDE} each"
        )
    if tuple(size) != usual and not DEVICES[device].any_size:
        raise ValueError(f"size is {size}, but {device} takes only {usual}")
    return size


def _patterns(
    masks: NDArray[Any], axis: NDArray[np.float64], positions: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Masks x columns: on where most of a column's light belongs to open bins."""
    bins, columns = axis.tolist(), positions.tolist()
    widths, column_widths = np.abs(np.gradient(axis)), np.abs(np.gradient(positions))
    reached = _core.resample(column_widths[None], columns, bins)[0] / widths
    if (missed := axis[masks.any(axis=0) & (reached < 0.25)]).size:
        raise ValueError(
            f"the masks open bins between {missed.min():g} and {missed.max():g}, but the mirrors "
            f"cover {positions.min():g} to {positions.max():g}; check the calibration, or crop "
            "the spectra to that range and design again"
        )
    patterns: NDArray[np.bool_] = _core.resample(masks * widths, bins, columns) >= column_widths / 2
    shown = _core.resample(patterns * column_widths, columns, bins)
    wrong = np.abs(shown - masks * widths).sum(axis=1) / np.maximum(masks @ widths, 1e-300)
    cause = (
        f"the columns of mirrors are too coarse for mask {wrong.argmax()}, and misplace "
        f"{wrong.max():.0%} of what it opens; design again with fewer bins, or one a column"
    )
    if wrong.max() > 0.5:
        raise ValueError(cause)
    if wrong.max() > 0.05:
        warnings.warn(cause, stacklevel=3)
    return patterns


def _exposures(design: _core.Design, device: str, seconds: float | None) -> dict[str, Any]:
    """Columns of the table. An adaptive design has none, as it chooses exposures while it runs."""
    if _core.is_cascade(design):
        return {}
    shares = np.array(design.measurements.shares)
    seconds = _native.from_json(design.recipe.options)["exposure"] if seconds is None else seconds
    if seconds is None:
        return {"share": shares.tolist()}
    if not 0 < seconds < np.inf:
        raise ValueError(f"seconds is {seconds}, but must be positive")
    times, driver = np.rint(1e6 * seconds * shares), DEVICES[device]
    for time, fits in (
        (times.min(), times >= driver.shortest),
        (times.max(), times <= driver.longest),
    ):
        if not fits.all():
            raise ValueError(
                f"a mask would be shown for {time:.0f} µs, but {device} takes {driver.shortest} "
                f"to {driver.longest:.0f}; change the exposure, or design with min_exposure"
            )
    return {"share": shares.tolist(), "exposure_us": [int(time) for time in times]}
