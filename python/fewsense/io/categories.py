"""Text categories. Each becomes a column of 0 and 1 for each of its levels, named colour=red."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.names import folded

_UNANSWERED = ("", "na", "n/a", "nan", "null", "#n/a", "?", "-")


def _key(text: str) -> str:
    """Case may be the whole difference between short words, such as the genotypes Aa and AA."""
    text = unicodedata.normalize("NFKC", text) if text.isalpha() else text
    word = text[:-1] if text.endswith(".") and text[:-1].isalpha() else text
    cases = (word.lower(), word.upper(), word.title(), word.capitalize())
    return folded(word) if len(word) > 2 and word in cases else word


def usual_spellings(texts: Sequence[str]) -> dict[str, str]:
    """The commonest spelling of each text: "Cat", "CAT" and "cat." may all be "cat"."""
    usual: dict[str, str] = {}
    return {text: usual.setdefault(_key(text), text) for text, _ in Counter(texts).most_common()}


def levels_of(texts: NDArray[Any]) -> list[str]:
    """The different answers in a column."""
    levels = set(usual_spellings(texts.tolist()).values())
    return sorted(level for level in levels if level.lower() not in _UNANSWERED)


def indicators(texts: NDArray[Any], levels: Sequence[str]) -> tuple[NDArray[np.float64], list[str]]:
    """Rows x levels, and the answers that are none of them. Those count as missing."""
    place = {folded(level): k for k, level in enumerate(levels)}
    place |= {_key(level): k for k, level in enumerate(levels)}
    codes = {
        text: place.get(_key(text), place.get(folded(text), -1)) for text in set(texts.tolist())
    }
    table = np.vstack([np.eye(len(levels)), np.full(len(levels), np.nan)])
    strange = [text for text, code in codes.items() if code < 0 and text.lower() not in _UNANSWERED]
    return table[[codes[text] for text in texts.tolist()]], sorted(strange)


def sources(names: Sequence[str], categories: Collection[str]) -> dict[str, list[int]]:
    """For each of `categories`, in any letter case, the places of its levels among `names`."""
    known = {folded(category): category for category in categories}
    found: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        heads = (folded(name[:k]) for k, letter in enumerate(name) if letter == "=" and k)
        if "=" in name and (head := next((head for head in heads if head in known), None)):
            found.setdefault(known[head], []).append(place)
    return found
