"""An Excel sheet as the text that Excel would export, so that it is read like any other table."""

from __future__ import annotations

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from fewsense.io import cells
from fewsense.io.files import check_size, check_unpacked
from fewsense.io.names import choose, listed

WORKBOOKS = (".xlsx", ".xlsm")
_EXCEL_ROWS = 1_048_576
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")


def sheet_text(path: Path, sheet: str | None) -> str:
    """Tab-separated lines of the sheet of this name, or of the only visible one with numbers."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        parts = {name: name.startswith("xl/worksheets/") for name in archive.namelist()}
        has_formulas = any(_FORMULA.search(archive.read(name)) for name in parts if parts[name])
        is_stale = "xl/workbook.xml" in parts and b'fullCalcOnLoad="1"' in archive.read(
            "xl/workbook.xml"
        )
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
        for row in book[title := choose(titles, sheet, "sheet")].values:
            rows.append(row)
            width = max(width, len(row))
            if len(rows) > _EXCEL_ROWS:
                raise ValueError(f"it has more rows than the {_EXCEL_ROWS:,} that Excel allows")
            check_unpacked(path, 8 * len(rows) * width)
        if has_formulas:
            formulas = openpyxl.load_workbook(stream, read_only=True)[title]
            formulas.reset_dimensions()
            _check_calculated(formulas, book[title], is_stale)
    check_size((len(rows), width))
    text = io.StringIO()
    filled = (next((j for j, cell in enumerate(row) if cell is not None), width) for row in rows)
    margin = min(filled, default=0)
    padded = ([*row, *[None] * (width - len(row))][margin:] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(padded)
    return text.getvalue()


def _check_calculated(formulas: Any, values: Any, is_stale: bool) -> None:
    """Programs that write workbooks store no result for a formula, or 0 and a call to calculate."""
    results = [
        (formula.coordinate, result.value, result.data_type)
        for pair in zip(formulas.rows, values.rows, strict=True)
        for formula, result in zip(*pair, strict=True)
        if formula.data_type == "f"
    ]
    are_zeros = is_stale and all(value == 0 for _, value, _ in results)
    if unknown := [
        at for at, value, kind in results if are_zeros or (value is None and kind == "n")
    ]:
        raise ValueError(
            f"the formulas in {listed(unknown, 3)} have no stored values; "
            "open the workbook in a spreadsheet program, and save it again"
        )


def _has_numbers(rows: Iterable[Iterable[object]]) -> bool:
    """Whether there are two or more, since a sheet of notes may well have one."""
    numbers = (cell for row in rows for cell in row if cells.is_number(str(cell)))
    return len(list(islice(numbers, 2))) == 2
