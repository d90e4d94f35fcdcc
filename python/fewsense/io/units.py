"""Units as files spell them."""

from __future__ import annotations

import re
import unicodedata

_SYMBOL = (
    r"[kMGhcmµμun]?(m|s|g|l|L|Pa|V|A|W|J|N|S|Hz|bar|mol)|[KCF]|°[CF]?|deg\w*( \w+)?|[Kk]elvin"
    r"|[Cc]elsius|[%$€£]|pp[mbt]|ps[iu]|PSU|dB|rpm|rad|min|hr?|kts?|mph|ft|in|lux|[Vv]olts?|counts?"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|-|1|(({_SYMBOL})\^?-?[\d²³]?[ ./*·]?){{1,4}}")
_SYNONYMS = (
    (r"(deg(rees?)?[ _]?|°)?(k|kelvins?)$", "k"),
    (r"(deg(rees?)?[ _]?|°)?(c|celsius|centigrade)$", "c"),
    (r"(deg(rees?)?[ _]?|°)?(f|fahrenheit)$", "f"),
    (r"^(mb|mbar|millibars?)$", "hpa"),
    (r"^(1e-3|0\.001|pss-?78)$", "psu"),
    (r"^(-|none|unitless|dimensionless)$", "1"),
    (r"percent", "%"),
    (r"met(er|re)s?", "m"),
    (r"sec(ond)?s?", "s"),
    (r"volts?", "v"),
    (r"degrees?|°", "deg"),
    (r"(/| per )\s*([a-z]+)[*^]*(\d)", r"\2-\3"),
    (r"(/| per )\s*([a-z]+)", r"\2-1"),
    (r"[\s_.*^·]", ""),
)


def is_unit(cell: str) -> bool:
    return len(cell) < 30 and bool(_UNIT.fullmatch(cell.strip()))


def are_same(first: str, second: str) -> bool:
    """Whether two units are spellings of one, such as m/s and m s-1. A blank agrees with any."""
    return first == second or not first or not second or _plain(first) == _plain(second)


def _plain(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit).strip().lower().replace("\N{MINUS SIGN}", "-")
    for spellings, usual in _SYNONYMS:
        unit = re.sub(spellings if spellings[-1] != "$" else f"^{spellings}", usual, unit)
    return unit
