"""Chemical maps: a raster of counts, decoded pixel by pixel."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewsense import _core, _native
from fewsense.io.arrays import load_npy
from fewsense.io.descriptions import is_spectral
from fewsense.io.files import blamed_on, suffix
from fewsense.io.images import frames_of
from fewsense.io.writing import atomic

TIFF_ENDINGS = (".tif", ".tiff")
PICTURE_ENDINGS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class ChemicalMap:
    """What a spectral design makes of each pixel.

    Attributes
    ----------
    names : list of str
        The substances.
    values : array
        Height x width x substances: probabilities, or an unmixer's amounts.
    deviations : array or None
        The amounts' standard deviations.
    labels : array or None
        Height x width: a classifier's answer as a position in `names`, or -1 for unknown.
    recognised : array of bool
        Height x width: false where the counts fit no reference, or there are none.
    """

    names: list[str]
    values: NDArray[np.float64]
    deviations: NDArray[np.float64] | None
    labels: NDArray[np.intp] | None
    recognised: NDArray[np.bool_]

    def layers(self) -> dict[str, NDArray[Any]]:
        """Each image by its name, in the order of a TIFF file's pages."""
        values = zip(self.names, np.moveaxis(self.values, 2, 0), strict=True)
        if self.deviations is None:
            return {"label": np.asarray(self.labels)} | {f"p({n})": image for n, image in values}
        deviations = zip(self.names, np.moveaxis(self.deviations, 2, 0), strict=True)
        named = {f"{name}_std": image for name, image in deviations}
        return dict(values) | named | {"fits_references": self.recognised}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a picture (.png, .svg or .pdf), or the `layers` as an ImageJ stack (.tif)."""
        ending = suffix(Path(path))
        if ending not in TIFF_ENDINGS + PICTURE_ENDINGS:
            raise ValueError(f"{path}: a map is saved as .png, .svg, .pdf or .tif")
        with atomic(path) as draft:
            if ending in PICTURE_ENDINGS:
                from fewsense.plots.maps import chemical_map

                chemical_map(self).savefig(draft, dpi=150)
                return
            import tifffile

            layers = self.layers()
            stack = np.stack(list(layers.values()), dtype=np.float32)
            metadata = {"axes": "CYX", "mode": "grayscale", "Labels": list(layers)}
            tifffile.imwrite(draft, stack, imagej=True, metadata=metadata)


def read_raster(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Counts from a .npy file, or from a TIFF file with a page or a band for each reading."""
    with blamed_on(path := Path(path)):
        if suffix(path) == ".npy":
            return np.asarray(load_npy(path))
        if suffix(path) not in TIFF_ENDINGS:
            raise ValueError("a raster of counts must be a .npy or .tif file")
        frames = frames_of(path)
        if len({frame.shape for frame in frames}) > 1:
            raise ValueError("its pages differ in size")
        return np.dstack(frames)


def decode_map(design: _core.Design, counts: ArrayLike, context: _core.Context) -> ChemicalMap:
    """`counts` is height x width x readings or, failing that, readings x height x width."""
    if not is_spectral(design) or _core.is_cascade(design):
        raise ValueError("a map needs a design of fixed masks for spectra")
    raster, n_readings = np.asanyarray(counts), design.n_readings
    if raster.ndim != 3 or n_readings not in (raster.shape[0], raster.shape[2]) or not raster.size:
        raise ValueError(
            f"the raster's shape is {raster.shape}, but must be height x width x {n_readings}, "
            "with a count for each mask"
        )
    if raster.shape[2] != n_readings:
        raster = np.moveaxis(raster, 0, 2)
    grid, classifies = raster.shape[:2], design.question.name == "label"
    answers = design.decode(
        _native.as_data(raster.reshape(-1, n_readings)), context, not classifies
    )
    recognised = answers.recognised.reshape(grid) > 0
    return ChemicalMap(
        design.output_names,
        answers.values.reshape(*grid, -1),
        None if classifies else answers.deviations.reshape(*grid, -1),
        np.where(recognised, answers.labels.reshape(grid), -1) if classifies else None,
        recognised,
    )
