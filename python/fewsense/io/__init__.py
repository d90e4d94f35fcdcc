"""Users' files: reading data in the formats people have, and writing results safely."""

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.layout import Axis, Layout
from fewsense.io.reading import read
from fewsense.io.writing import atomic, csv_line, write_csv, write_fields

__all__ = [
    "Axis",
    "Dataset",
    "Layout",
    "ReadOptions",
    "atomic",
    "csv_line",
    "read",
    "write_csv",
    "write_fields",
]
