"""An Excel sheet as the text that Excel would export, so that it is read like any other table."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from fewsense.io import cells
from fewsense.io.files import check_size, check_unpacked
from fewsense.io.names import choose

WORKBOOKS = (".xlsx", ".xlsm")
_EXCEL_ROWS = 1_048_576


def sheet_text(path: Path, sheet: str | None) -> str:
    """Tab-separated lines of the sheet of this name, or of the only visible one with numbers."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of styles and the like, lost only on saving
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for page in book.worksheets:
            page.reset_dimensions()  # programs other than Excel often declare a wrong size
        titles = book.sheetnames
        if not sheet and len(titles) > 1:
            visible = [page for page in book.worksheets if page.sheet_state == "visible"]
            numeric = [page for page in visible if _has_numbers(page.values)]
            titles = [page.title for page in numeric or visible[:1]]
        rows, width = [], 0
        for row in book[choose(titles, sheet, "sheet")].values:
            rows.append(row)
            width = max(width, len(row))
            if len(rows) > _EXCEL_ROWS:
                raise ValueError(f"it has more rows than the {_EXCEL_ROWS:,} that Excel allows")
            check_unpacked(path, 8 * len(rows) * width)
    check_size((len(rows), width))
    text = io.StringIO()
    padded = ([*row, *[None] * (width - len(row))] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(padded)
    return text.getvalue()


def _has_numbers(rows: Iterable[Iterable[object]]) -> bool:
    """Whether there are two or more, since a sheet of notes may well have one."""
    numbers = (cell for row in rows for cell in row if cells.is_number(str(cell)))
    return len(list(islice(numbers, 2))) == 2
