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

from fewsense import _core, _native
from fewsense.evaluation import design_of
from fewsense.io.names import listed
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
    longest: int = 10**15
    #: The patterns that it holds at once.
    capacity: int = 10**9


DEVICES = {
    # The driver adds images up as bit planes, and sends an exposure in 24 bits.
    "pycrafter6500": Device((1920, 1080), 1, shortest=105, longest=2**24 - 1, capacity=400),
    # ALP reads a byte's top bit, so it shows an image of 0 and 1 as blank. Its fastest arrays
    # change 22,727 times a second.
    "alp": Device((1024, 768), 255, any_size=True, shortest=44, longest=10**7),
    "lightcrafter4500": Device(
        (912, 1140), None, ".bmp", shortest=235, longest=2 * 10**8, capacity=48
    ),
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
        The whole exposure. By default it is the design's `exposure`, taken to be in seconds. For a
        cascade it is the time in which the design's `photons` arrive, and its steps must fit too.
    """
    from PIL import Image

    design = design_of(model)
    if device not in DEVICES:
        raise ValueError(f"the format is {device!r}, but must be one of {listed(DEVICES)}")
    driver = DEVICES[device]
    n_columns, n_rows = _checked_size(device, size)
    given = np.asarray(calibration, float)
    if given.ndim == 2:
        with _native.running():
            positions = _core.fit_mirror_positions(given, n_columns)
    else:
        positions = _core.mirror_positions(given.ravel().tolist(), n_columns)
    limits = (seconds, driver.shortest, driver.longest, driver.capacity)
    times, unit_time = _core.mirror_timing(design, *limits)
    patterns, cautions = _core.mirror_patterns(design, axis_of(design).tolist(), positions)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)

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
            row = pattern > 0 if driver.on is None else pattern * np.uint8(driver.on)
            Image.fromarray(np.tile(row, (n_rows, 1))).save(drafts.enter_context(atomic(file)))
        table: dict[str, Any] = {"mask": range(len(files)), "file": [file.name for file in files]}
        if not _core.is_cascade(design):  # which chooses its exposures as it runs
            table |= {"share": design.measurements.shares, "exposure_us": times}
        elif unit_time:
            table["us_per_unit_of_exposure"] = [unit_time] * len(files)
        table = {name: column for name, column in table.items() if column}
        write_csv(folder / "exposures.csv", list(table), zip(*table.values(), strict=True))
    return [*files, folder / "exposures.csv"]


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
