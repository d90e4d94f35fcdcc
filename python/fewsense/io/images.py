"""The frames of an image file, each as rows x columns or rows x columns x bands."""

from __future__ import annotations

import logging
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.files import check_size, check_unpacked, suffix

_NO_DATA = 42113  # GDAL's tag


def frames_of(file: Path) -> list[NDArray[Any]]:
    """Grey unless it has colour."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of odd metadata, and of sizes that are checked here
        frames = _tiff_frames(file) if suffix(file) in (".tif", ".tiff") else _other_frames(file)
    return [f[..., 0] if f.shape[2:] == (3,) and (f == f[..., :1]).all() else f for f in frames]


class _Complaints(logging.Filter):
    """tifffile logs that a stack is cut short, and goes on with what there is."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            self.is_damaged = True
        return False

    is_damaged = False


def _tiff_frames(file: Path) -> list[NDArray[Any]]:
    import tifffile

    frames: list[NDArray[Any]] = []
    tifffile.logger().addFilter(complaints := _Complaints())
    try:
        with tifffile.TiffFile(file) as tiff:
            check_unpacked(file, sum(series.nbytes for series in tiff.series))
            for series in tiff.series:
                if not frames or not series.keyframe.is_reduced:  # which is a thumbnail
                    frames += _series_frames(series)
    finally:
        tifffile.logger().removeFilter(complaints)
    if complaints.is_damaged or not frames:
        raise ValueError("it is damaged or cut short")
    return frames


def _series_frames(series: Any) -> list[NDArray[Any]]:
    check_size((1, 1), math.prod(series.shape))
    try:
        pixels = series.asarray()
    except (ValueError, ImportError, NotImplementedError) as error:
        if "imagecodecs" not in str(error):
            raise
        raise ValueError("its compression needs imagecodecs: pip install 'fewsense[all]'") from None
    if (code := series.keyframe.tags.valueof(_NO_DATA)) is not None:
        pixels = pixels.astype(np.result_type(pixels.dtype, np.float32))
        pixels[pixels == pixels.dtype.type(code)] = np.nan
    # ImageJ calls the slices of a plain stack channels, unless it has others besides.
    is_band = [
        axis == "S" or (axis == "C" and len(series.axes.strip("YXS")) > 1) for axis in series.axes
    ]
    bands = np.flatnonzero(is_band).tolist()
    pixels = np.moveaxis(pixels, bands, range(-len(bands), 0))
    size = [series.keyframe.imagelength, series.keyframe.imagewidth]
    n_bands = math.prod(series.shape[axis] for axis in bands)
    return list(pixels.reshape(-1, *size, *[n_bands] * (n_bands > 1)))


def _other_frames(file: Path) -> list[NDArray[Any]]:
    from PIL import Image, ImageSequence

    frames: list[NDArray[Any]] = []
    with Image.open(file) as image:
        # A camera's JPEG may hold a preview as a second frame.
        for frame in ImageSequence.Iterator(image) if image.format == "GIF" else [image]:
            check_size((len(frames) + 1, frame.width * frame.height))
            check_unpacked(file, 4 * frame.width * frame.height * (len(frames) + 1))
            frames.append(_pixels(frame))
    return frames


def _pixels(frame: Any) -> NDArray[Any]:
    """Upright, and on white paper where it is transparent; white ink is on black."""
    from PIL import Image, ImageOps

    if frame.format != "PNG" or "exif" in frame.info:
        frame = ImageOps.exif_transpose(frame)
    if frame.has_transparency_data and not frame.mode.startswith("I"):
        layer = np.asarray(frame := frame.convert("RGBA"))
        is_white = (layer[layer[..., 3] > 0][:, :3] == 255).all()
        frame = Image.alpha_composite(
            Image.new("RGBA", frame.size, "black" if is_white else "white"), frame
        )
    is_grey = frame.mode.startswith(("L", "I", "F")) and len(frame.getbands()) == 1
    return np.asarray(frame if is_grey else frame.convert("RGB"))
