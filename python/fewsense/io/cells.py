"""The cells of delimited text, and the numbers in them, as people write those."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from fewsense.io.names import folded

#: The number of the line on which a row begins, and the row's cells.
Record = tuple[int, list[str]]

MISSING = ["", *"NA N/A n/a na NaN nan NAN NULL null None #N/A MM ? - -- --- .".split()]  # noqa: SIM905
_SPELLINGS = {word.lower(): math.nan for word in MISSING if word != "MM"}
_SPELLINGS |= {"true": 1.0, "false": 0.0, "yes": 1.0}
_EXACT_SPELLINGS = {"no": 0.0, "No": 0.0, "MM": math.nan}  # NO may be a gas, and mm is a unit
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}
_PLAIN = str.maketrans("\N{MINUS SIGN}\xa0\u202f\N{RIGHT SINGLE QUOTATION MARK}．－", "-  '.-")
_SIGNED = re.compile(r"([-+]?)[$€£¥]? ?([-+]?[\d.,][\d.,' ]*?) ?[%$€£¥]?")
_VECTOR_BRACKETS = re.compile(r"(?<!\S)\(+(?=[-+.\d])|(?<=\d)\)+(?!\S)")
FORMULA_STARTS = ("=", "+", "-", "@")
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)
SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_ONCE_A_NUMBER = re.compile(SHEET_ERROR.pattern + r"|#{3,}|\D*\d{3,}([.,]\d+)?\D*")
_ENOUGH_VOTES = 20  # for a decimal mark, with none against
_LAST_ROWS = 40


def number(cell: str, decimal: str = ".") -> float | None:
    """The value of a cell: NaN if it is missing, None if it is text. "12.5%" is 12.5."""
    if cell.removeprefix("-").replace(decimal, "", 1).isdecimal():
        return float(cell.replace(decimal, "."))
    cell = cell.strip() if cell.isascii() else cell.strip().translate(_PLAIN)
    if (spelled := _EXACT_SPELLINGS.get(cell, _SPELLINGS.get(cell.lower()))) is not None:
        return spelled
    if signed := _SIGNED.fullmatch(cell):
        cell = signed[1] + signed[2]
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return None


def finite(cell: str) -> float | None:
    """The finite number that a cell holds, with either decimal mark."""
    value = number(cell)
    value = number(cell, ",") if value is None else value
    return value if value is not None and math.isfinite(value) else None


def is_number(cell: str) -> bool:
    return finite(cell) is not None


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number, with either decimal mark, nor missing."""
    return number(cell) is None and number(cell, ",") is None


def is_damaged_number(cell: str) -> bool:
    """Whether a cell that is not a number was meant as one: "4O0", "about 400.5" or "#REF!"."""
    digits = sum(map(str.isdigit, cell))
    return digits > sum(map(str.isalpha, cell)) or bool(_ONCE_A_NUMBER.fullmatch(cell))


def is_comment(row: list[str]) -> bool:
    """A lone "#3" may be one, but before other cells it is an identifier."""
    if row[0][:1] != "#" or SHEET_ERROR.fullmatch(row[0]):
        return False
    return row[0][:2] in ("#", "# ") or not "".join(row[1:]).strip()


def advice_on(word: str) -> str:
    """What to do about text among numbers."""
    is_code = SHEET_ERROR.fullmatch(word) or not any(map(str.isdigit, word))
    return f"if it marks a missing value, give --missing {word!r}" if is_code else "correct it"


def is_summary(cell: str) -> bool:
    """Whether a row with this cell sums up those above it."""
    return bool(_SUMMARY.fullmatch(cell))


def summaries(words: list[str]) -> set[str]:
    """The cells for which `is_summary` holds, quickly where there are none."""
    joined = " ".join(words).lower()
    is_likely = any(word in joined for word in ("total", "sum", "mean", "average"))
    return set(filter(is_summary, set(words))) if is_likely else set()


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that the cells use, or None if they do not show it."""
    votes: Counter[str] = Counter()
    unclear = None
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark in ".," if number(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if len(votes) == 1 and votes[marks[0]] == _ENOUGH_VOTES:
                    break
            elif marks and "," in cell:
                unclear = cell
    if votes:
        return votes.most_common(1)[0][0]
    if unclear and separator != ";":
        raise ValueError(
            f"the comma in {unclear!r} may mark decimals or thousands; "
            "give the decimal mark with --decimal , or --decimal ."
        )
    return "," if unclear else None


def numbers(row: Sequence[str], separator: str, decimal: str | None = None) -> list[float]:
    """The values of one line's cells, none of which may be text."""
    if decimal != ",":
        with suppress(ValueError):
            return list(map(float, row))
    decimal = decimal or decimal_mark(row, separator) or "."
    values: list[Any] = [number(cell, decimal) for cell in row]
    if None in values:
        raise ValueError(f"{row[values.index(None)]!r} is not a number")
    return values


def text(cell: str) -> str:
    """A name or label, without padding or the apostrophe that keeps it from being a formula."""
    cell = unicodedata.normalize("NFC", " ".join(cell.lstrip("\ufeff").split()))
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def texts(cells: list[str]) -> list[str]:
    """`text` of each cell, quickly where that would change none."""
    joined = " ".join(["a", *cells, "z"])
    is_tidy = joined.isascii() and joined.isprintable() and "  " not in joined and "'" not in joined
    return cells if is_tidy else list(map(text, cells))


def unbracketed(text: str) -> str:
    """Text in which vectors, written (1 0 0), are cells between spaces like any others."""
    return _VECTOR_BRACKETS.sub("", text) if "(" in text else text


def cut(text: str, separator: str, first_line: int = 1) -> tuple[list[Record], int | None]:
    """The records in whole lines, and the line of any quote that is not closed, where they stop.

    The separator " " is any run of blanks. A blank line has no cells.
    """
    lines = (unbracketed(text) if separator == " " else text).removesuffix("\n").split("\n")
    if '"' not in text:
        by = None if separator == " " else separator
        rows = [line.split(by) if by == "\t" or line.strip() else [] for line in lines]
        return list(enumerate(rows, first_line)), None
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    # An open quote swallows the empty line that is added.
    ended = (line + "\n" for line in [*lines, ""])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    found, line = [], first_line
    with suppress(csv.Error):  # a cell past the module's limit, which only an open quote makes
        for row in reader:
            if reader.line_num > len(lines):
                break
            found.append((line, row if len(row) > 1 or lines[line - first_line].strip() else []))
            line = first_line + reader.line_num
    return found, line if line < first_line + len(lines) else None


def records(text: str, separator: str) -> list[Record]:
    """The records that have a filled cell."""
    return [record for record in cut(text, separator)[0] if "".join(record[1]).strip()]


def trimmed(row: list[str]) -> list[str]:
    """A row without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    found, open_quote = cut(line, separator)
    if open_quote:
        raise ValueError("a quote is not closed")
    return found[0][1]


def find_separator(text: str, choices: str = "\t;,| ", known: Collection[str] = ()) -> str:
    """The separator that gives most of the last lines the same number of cells, and several.

    Spaces are a last resort, and never cut a name that is `known`.
    """

    def agreement(separator: str) -> float:
        found = cut(text, separator)[0] if separator in text else []
        found = [record for record in found if record[1] and not is_comment(record[1])] or found
        widths = [len(row) for _, row in found if "".join(row).strip() or len(row) > 1]
        counts = Counter(widths[: -_LAST_ROWS - 1 : -1])
        width, count = counts.most_common(1)[0] if counts else (1, 0)
        return count / counts.total() if width > 1 else 0

    last = text.rstrip().rpartition("\n")[2]
    if " " in choices and last.endswith(")") and re.fullmatch(r"[-+.\deE()\s]+", last):
        return " "  # as within its vectors
    shares = {separator: agreement(separator) for separator in choices.replace(" ", "")}
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    is_one_name = known and any(folded(line.strip('"')) in known for line in text.split("\n"))
    return " " if " " in choices and not is_one_name and agreement(" ") else "\t"
