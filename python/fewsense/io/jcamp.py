"""JCAMP-DX 4.24 and 5, as McDonald and Wilks define it (Applied Spectroscopy 42, 151, 1988)."""

from __future__ import annotations

import math
import re

import numpy as np

from fewsense.io import cells
from fewsense.io.files import MAX_COLUMNS
from fewsense.io.names import listed
from fewsense.io.traces import Traces, instrument_columns, quantity_named, unit_named

IS_JCAMP = re.compile(r"^\s*##\s*(XY ?DATA|XY ?POINTS|PEAK ?TABLE|NTUPLES)\s*=", re.I | re.M)
# In the compressed forms a letter is a number's sign and first digit, and says what kind it is.
_LETTERS = {
    letter: (kind, f"{sign}{digit}")
    for kind, sign, letters in (
        ("value", "", "@ABCDEFGHI"),
        ("value", "-", " abcdefghi"),
        ("difference", "", "%JKLMNOPQR"),
        ("difference", "-", " jklmnopqr"),
        ("repeat", "", " STUVWXYZs"),
    )
    for digit, letter in enumerate(letters)
    if letter != " "
}
_TOKEN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?|[@%A-Za-s][\d.]*|[^\s,;]")
_PLAIN_LINE = re.compile(r"(\s*[-+]?\d*\.\d*([Ee][-+]?\d+)?[\s,]+)+")


def read_jcamp(text: str, title: str | None) -> list[Traces]:
    """The spectrum of this `title`, or of each block but an instrument's dark and reference."""
    blocks = _blocks(text)
    spectra = [block for block in blocks if block.keys() & {"XYDATA", "XYPOINTS"}]
    if not spectra:
        kind = "a table of peaks" if any("PEAKTABLE" in block for block in blocks) else "NTUPLES"
        raise ValueError(f"it holds {kind}, and no spectrum in XYDATA or XYPOINTS")
    titles = [cells.text(block.get("TITLE", "")) for block in spectra]
    chosen, remarks = list(range(len(spectra))), []
    if title and len(spectra) > 1:
        chosen = [k for k in chosen if titles[k].lower() == title.lower()]
        if not chosen:
            raise ValueError(f"no block is named {title!r}; there are: {listed(titles)}")
    elif len(spectra) > 1 and (own := instrument_columns([t.split(": ")[-1] for t in titles])):
        chosen = own[0]
        remarks.append(f"of its blocks {listed(titles)}, {titles[chosen[0]]} is read")
    try:
        found = [
            _traces(spectra[k], [titles[k]] if len(chosen) > 1 and titles[k] else [])
            for k in chosen
        ]
    except _Damaged as error:
        raise ValueError(f"its JCAMP-DX data is damaged or cut short: {error}") from None
    found[0].remarks += remarks
    return found


class _Damaged(ValueError):
    pass


def _blocks(text: str) -> list[dict[str, str]]:
    """Each block's records by label. Labels ignore case, spaces, dashes, slashes and underlines."""
    blocks: list[dict[str, str]] = [{}]
    _, *parts = re.split(r"(?m)^[ \t]*##([^=\n]*)=", re.sub(r"\$\$.*", "", text))
    for spelling, value in zip(parts[::2], parts[1::2], strict=True):
        label = re.sub(r"[\s/_-]", "", spelling).upper()
        if label in ("TITLE", "END"):
            blocks.append({})
        blocks[-1][label] = value.strip()
    return blocks


def _traces(block: dict[str, str], names: list[str]) -> Traces:
    def setting(label: str, default: float | None = None) -> float:
        words = block.get(label, "").split()
        if (value := cells.finite(words[0]) if words else default) is None:
            raise _Damaged(f"{label} is missing or not a number")
        return value

    form, *lines = (block.get("XYDATA") or block.get("XYPOINTS", "")).split("\n")
    if "++" in form:
        count = int(setting("NPOINTS"))
        y = np.array(_ordinates(lines, min(count, MAX_COLUMNS)))
        x = np.linspace(setting("FIRSTX"), setting("LASTX"), len(y))
    else:
        x, y = _pairs(lines)
        x, count = x * setting("XFACTOR", 1), int(setting("NPOINTS", len(x)))
    if len(y) != count:
        raise _Damaged(f"it has {len(y)} points, but NPOINTS is {count}")
    with np.errstate(over="ignore", invalid="ignore"):
        y = y * setting("YFACTOR", 1)
    return Traces(
        x,
        y[None],
        names,
        unit_named(block.get("XUNITS", "")),
        quantity_named(block.get("YUNITS", "")),
    )


def _pairs(lines: list[str]) -> np.ndarray:
    text = "\n".join(lines)
    if re.search(r"\d,\d+, ", text):  # written where the decimal mark is a comma
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    values = [cells.number(word) for word in re.findall(r"[^\s,;]+", text)]
    if None in values or len(values) % 2:
        raise _Damaged("its points are not pairs of numbers")
    return np.array(values, float).reshape(-1, 2).T


def _ordinates(lines: list[str], count: int) -> list[float]:
    """The values of lines that each begin with their place on the axis.

    After a line that ends with a difference, the next repeats its last value as a check.
    """
    values: list[float] = []
    step: float | None = None  # the last difference, if the last value came from one
    for line in filter(str.strip, lines):
        is_plain = "." in line and _PLAIN_LINE.fullmatch(line + " ")
        tokens = line.replace(",", " ").split() if is_plain else _TOKEN.findall(line)
        is_check = step is not None
        for place, token in enumerate(tokens[1:]):
            kind, digit = _LETTERS.get(token[0], ("value", token[0]))
            try:
                number = math.nan if token == "?" else float(digit + token[1:])
            except ValueError:
                raise _Damaged(f"{token!r} is not a number") from None
            if kind != "value" and (
                place == 0 or len(values) + number * (kind == "repeat") > count + 1
            ):
                raise _Damaged(f"{token!r} cannot stand in the line {line.strip()[:20]!r}")
            if kind == "repeat":
                values += [values[-1] + (step or 0) * k for k in range(1, int(number))]
            elif kind == "difference":
                values.append(values[-1] + (step := number))
            elif place or not is_check:
                values.append(number)
                step = None
            # Some writers end with a check of 0, which stands for nothing.
            elif math.isclose(number, values[-1], abs_tol=1e-9) or (
                number == 0 and len(values) == count
            ):
                step = None
            else:
                raise _Damaged(f"the line {line.strip()[:20]!r} does not repeat the last value")
    return values
