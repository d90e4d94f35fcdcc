"""Folders of images or of text documents, with one subfolder for each class."""

from __future__ import annotations

import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import blamed_on, check_size, check_unpacked, lines_of, open_file, suffix
from fewsense.io.layout import Layout

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".webp")
_HIDDEN = ("__macosx", "thumbs.db", "desktop.ini")
_DIGITS = re.compile(r"\d+")


def files_in(folder: Path) -> list[Path]:
    """The files that a person would see under `folder`, with 2 before 10."""

    def visible(entries: Iterable[os.DirEntry[str]], is_top: bool) -> Iterator[str]:
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _HIDDEN:
                continue
            if entry.is_file():
                yield entry.path
            elif entry.is_dir(follow_symlinks=is_top):  # a class may be a link, but not a loop
                yield from visible(os.scandir(entry), is_top=False)

    def order(file: str) -> str:
        return _DIGITS.sub(lambda digits: digits[0].zfill(20), file)

    return list(map(Path, sorted(visible(os.scandir(folder), is_top=True), key=order)))


def read_images(folder: Path, files: Sequence[Path]) -> Dataset:
    """A row for each image, or for each frame of one. All must have one size."""
    images: list[NDArray[Any]] = []
    sources = []
    for file in files:
        with blamed_on(file):
            for image in _frames(file):
                first = images[0] if images else image
                if (image.shape[:2], image.dtype) != (first.shape[:2], first.dtype):
                    raise ValueError(f"it is {_size(image)}, but {files[0]} is {_size(first)}")
                check_size((max(len(files), len(images) + 1), image.size))
                images.append(image)
                sources.append(file)
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    values = np.stack(images)
    data = Dataset(values.reshape(len(values), -1), layout=Layout(values.shape[1:]))
    return _with_file_names(data, folder, sources)


def _frames(file: Path) -> list[NDArray[Any]]:
    from PIL import Image, ImageSequence

    frames: list[NDArray[Any]] = []
    n_bytes = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of odd metadata, and of sizes that are checked here
        if suffix(file) in (".tif", ".tiff"):  # Pillow would end a cut stack early
            warnings.filterwarnings("error", "Corrupt EXIF data|Truncated File Read")
        with Image.open(file) as image:
            # A camera's JPEG may hold a preview as a second frame.
            is_stack = image.format in ("TIFF", "GIF")
            for frame in ImageSequence.Iterator(image) if is_stack else [image]:
                n_bytes += 4 * frame.width * frame.height
                check_size((len(frames) + 1, frame.width * frame.height))
                check_unpacked(file, n_bytes)
                frames.append(_pixels(frame))
    return frames


def _pixels(frame: Any) -> NDArray[Any]:
    """Upright, and grey unless it has colour."""
    from PIL import ImageOps

    if frame.format != "PNG" or "exif" in frame.info:
        frame = ImageOps.exif_transpose(frame)
    if frame.mode.startswith(("L", "I", "F")) and len(frame.getbands()) == 1:
        return np.asarray(frame)
    pixels = np.asarray(frame.convert("RGB"))
    return pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels


def _size(image: NDArray[Any]) -> str:
    return f"{image.shape[1]} wide and {image.shape[0]} high with {8 * image.itemsize} bits"


def read_documents(folder: Path, files: Sequence[Path], options: ReadOptions) -> Dataset:
    """Counts of lower-case words, without numbers, single letters or English stop words."""
    from sklearn.feature_extraction.text import CountVectorizer

    def text(file: Path) -> str:
        with blamed_on(file), open_file(file, options.encoding) as stream:
            return unicodedata.normalize("NFC", "".join(lines_of(stream)))

    counter = CountVectorizer(
        stop_words="english", token_pattern=r"\b[^\W\d_]{2,}\b", dtype=np.int32
    )
    values = counter.fit_transform(map(text, files))
    data = Dataset(values, counter.get_feature_names_out().tolist(), open_vocabulary=True)
    return _with_file_names(data, folder, files)


def _with_file_names(data: Dataset, folder: Path, files: Sequence[Path]) -> Dataset:
    paths = [file.parts[len(folder.parts) :] for file in files]
    data.variables["file"], data.identifier = np.array(["/".join(path) for path in paths]), "file"
    if all(len(path) > 1 for path in paths):
        data.variables["folder"] = np.array([path[0] for path in paths])
        data.labels = "folder"
    return data
