"""The candidates of `--catalogue` and `--bands`, as weights on the data's own columns."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core
from fewsense.cli import options
from fewsense.io import Dataset, ReadOptions, cells, read
from fewsense.io.files import blamed_on
from fewsense.io.names import as_text, distinct
from fewsense.io.variables import as_numbers

_AXIS = re.compile(r"(?i)(wave ?(length|number)|lambda|nm|frequency|energy)")


def _axis(data: Dataset) -> NDArray[np.float64] | None:
    """Where the columns lie along a spectrum, by their coordinate or by their names."""
    if len(data.layout.axes) == 1:
        return np.array(data.layout.axes[0].values)
    names = data.names or ()
    return (
        np.array(list(map(cells.number, names)))
        if names and all(map(cells.is_number, names))
        else None
    )


def _table(weights: Any, names: Any) -> Any:
    import pandas as pd

    return weights if names is None else pd.DataFrame(weights, distinct(as_text(names)))


def bands(text: str, data: Dataset) -> Any:
    """Every run of neighbouring columns with one of these widths, named by its ends."""
    widths = options.numbers(text, "--bands")
    if any(width % 1 for width in widths):
        raise ValueError(f"--bands is {text!r}, but must be whole numbers of columns")
    n_columns, axis = data.values.shape[1], _axis(data)
    weights = _core.band_catalogue(n_columns, list(map(int, widths)), 1)
    labels = data.names or [f"{x:.7g}" for x in (range(n_columns) if axis is None else axis)]
    firsts, sizes = weights.argmax(axis=1).tolist(), weights.sum(axis=1).astype(int).tolist()
    ends = zip(firsts, sizes, strict=True)
    return _table(weights, np.array([f"{labels[j]} to {labels[j + n - 1]}" for j, n in ends]))


def catalogue(reference: str, data: Dataset, reading: ReadOptions) -> Any:
    """From FILE or FILE:VARIABLE, with a row for each candidate or a column beside wavelengths."""
    file, _, variable = (
        (reference, "", "") if Path(reference).exists() else reference.rpartition(":")
    )
    own = ReadOptions(variable or None, encoding=reading.encoding, keep=tuple(data.names or ()))
    found = read(file or reference, own)
    with blamed_on(file):
        weights = found.values if isinstance(found.values, np.ndarray) else found.values.toarray()
        columns = found.variables | dict(zip(found.names or (), weights.T, strict=False))
        along = next((name for name in columns if _AXIS.match(name)), None)
        source, names = _axis(found), None
        if source is None and along and found.names:
            source = as_numbers(columns[along], along)
            names = np.array([name for name in found.names if name != along])
            weights = np.array([columns[name] for name in names])
        else:
            texts = [v for v in found.variables.values() if v.dtype.kind in "SUO"]
            names = next((v for v in texts if v.shape == weights.shape[:1]), None)
        if source is not None and (target := _axis(data)) is not None:
            order = np.argsort(source)
            weights = np.array(
                [np.interp(target, source[order], row[order], np.nan, np.nan) for row in weights]
            )
        elif source is None and data.names and found.names:
            weights = found.select(data.names).values
        return _table(weights, names)
