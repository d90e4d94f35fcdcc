"""Tables whose files give each column's type: Parquet, Feather and ARFF."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import check_size, check_unpacked, open_file, suffix
from fewsense.io.rows import Rows, arrow_numbers
from fewsense.io.tables import Roles, from_columns


def read_arrow(path: Path, options: ReadOptions) -> Dataset:
    """A Parquet or Feather file."""
    import pyarrow as pa
    from pyarrow import feather, parquet

    with path.open("rb") as stream:
        if suffix(path) in (".parquet", ".pq"):
            file = parquet.ParquetFile(stream)
            check_size(shape := (file.metadata.num_rows, file.metadata.num_columns))
            check_unpacked(path, shape[0] * shape[1])
            table = file.read()
        else:
            table = feather.read_table(stream)
    names = ["index" if name == "__index_level_0__" else name for name in table.column_names]
    roles, texts, numeric = Roles(names, options), {}, []
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    for j, column in enumerate(table.columns):
        if pa.types.is_nested(column.type):
            if j not in roles.ignored:
                raise ValueError(f"column {names[j]!r} holds lists; leave it out with --ignore")
        elif any(kind(column.type) for kind in kinds) and j not in {*roles.named, *roles.aside}:
            numeric.append(j)
        else:
            texts[j] = np.array(["" if v is None else str(v) for v in column.to_pylist()], object)
    columns = [
        c.cast(pa.float64(), False) if j in numeric else c for j, c in enumerate(table.columns)
    ]
    numbers = arrow_numbers(pa.table(columns, names), numeric, len(names))
    return from_columns(roles, Rows(numbers, 1 + np.arange(len(table)), texts, [], "."), options)


def read_arff(path: Path, options: ReadOptions) -> Dataset:
    """Weka's format, with numeric, nominal and date attributes."""
    from scipy.io import arff

    with open_file(path, options.encoding) as stream:
        try:
            table, about = arff.loadarff(stream)
        except UnicodeEncodeError:
            raise ValueError("its nominal values are not all ASCII; save it as CSV") from None
        except (arff.ArffError, NotImplementedError, StopIteration, IndexError) as error:
            cause = str(error) or "it ends before its data"
            raise ValueError(
                f"{cause}; save it as CSV, or without strings and sparse rows"
            ) from None
    names = [name.strip("'\"") for name in about.names()]
    numbers, texts = np.full((len(table), len(names)), np.nan), {}
    for j, column in enumerate(table[name] for name in about.names()):
        if column.dtype.kind == "f":
            numbers[:, j] = column
        else:
            texts[j] = np.char.strip(column.astype(str), "'\"").astype(object)
            texts[j][texts[j] == "?"] = ""
    rows = Rows(numbers, 1 + np.arange(len(table)), texts, [], ".")
    return from_columns(Roles(names, options), rows, options)
