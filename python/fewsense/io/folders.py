"""Folders of images or of text documents, with one subfolder for each class."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import blamed_on, check_size, lines_of, open_file
from fewsense.io.images import frames_of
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
            for image in frames_of(file):
                first = images[0] if images else image
                if _size(image) != _size(first):
                    raise ValueError(f"it is {_size(image)}, but {files[0]} is {_size(first)}")
                check_size((max(len(files), len(images) + 1), image.size))
                images.append(image)
                sources.append(file)
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    values = np.stack(images)
    layout = Layout(values.shape[1:], has_bands=values.shape[3:] not in ((), (3,)))
    data = Dataset(values.reshape(len(values), -1), layout=layout)
    return _with_file_names(data, folder, sources)


def _size(image: NDArray[Any]) -> str:
    """In words. Grey and colour images are alike, since they may share a folder."""
    bands = f"{image.shape[2]} bands of " if image.shape[2:] not in ((), (3,)) else ""
    return f"{image.shape[1]} wide and {image.shape[0]} high with {bands}{image.dtype}"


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
