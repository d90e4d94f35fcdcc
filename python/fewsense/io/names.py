"""Names as people type them: matching, choosing among and listing them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def without_controls(text: str) -> str:
    """Text with spaces for the codes that could drive a terminal, or break a line of a table."""
    return text if text.isprintable() else _CONTROL_CODES.sub(" ", text)


def folded(name: str) -> str:
    """A name without what people do not see as a difference: case, spaces and accents' encoding."""
    return unicodedata.normalize("NFC", " ".join(without_controls(name).split())).lower()


def find_all(wanted: Iterable[str], names: Sequence[str], what: str) -> list[int]:
    """The index of each wanted name, matched exactly or else by its only folded match."""
    exact = {name: index for index, name in enumerate(names)}
    wanted = list(wanted)
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    spellings = Counter(map(folded, names))
    loose = {folded(name): index for name, index in exact.items() if spellings[folded(name)] == 1}
    for name in wanted:
        if name not in exact and folded(name) not in loose:
            close = difflib.get_close_matches(name, names) if len(names) > 8 else []
            hint = f"the closest: {listed(close)}" if close else f"there are: {listed(names)}"
            raise ValueError(f"no {what} is named {name!r}" + (f"; {hint}" if names else ""))
    return [exact[name] if name in exact else loose[folded(name)] for name in wanted]


def find(wanted: str, names: Sequence[str], what: str) -> str:
    """The one of `names` that is meant."""
    return names[find_all([wanted], names, what)[0]]


def choose(
    candidates: Sequence[str], variable: str | None, what: str, likely: Sequence[str] | None = None
) -> str:
    """The candidate that `--variable` names, or else the only `likely` one."""
    if variable is not None:
        return find(variable, candidates, what)
    candidates = candidates if likely is None else likely
    if not candidates:
        raise ValueError(f"it holds no {what}")
    if len(candidates) > 1:
        raise ValueError(f"choose one {what} with --variable: {listed(candidates, 30)}")
    return candidates[0]


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def as_text(values: Any) -> NDArray[np.str_]:
    """Text from the bytes, objects or numbers in which formats keep names."""
    items = np.ravel(values).tolist()
    return np.array(
        [(v.decode(errors="replace") if isinstance(v, bytes) else str(v)).strip() for v in items],
        str,
    )


def distinct(names: Iterable[str]) -> list[str]:
    """Tells repeated names apart, as gene symbols need: a, a (2), a (3)."""
    seen: Counter[str] = Counter()
    result = []
    for name in map(str, names):
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
