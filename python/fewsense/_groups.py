"""Which rows belong together, as the caller says or as a table's own identifier shows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewsense import _core, _native

_SUBJECT = (
    "subject|patient|participant|respondent|person|individual|donor|animal|mouse|speaker|specimen"
    "|batch|session"
)
_NUMBERED = f"{_SUBJECT}|sample|case|user|run|lot|plate|site|trial|group"
_IDENTIFIER = re.compile(
    rf"(?i:{_SUBJECT}|({_NUMBERED})[ _.-]?(id|no|nr|number|code)|(.*[ _.-])?id)|.*[a-z]I[dD]"
)
#: A split holds out a fifth of the groups.
_ENOUGH_GROUPS = 5


@dataclass(frozen=True)
class Identifier:
    """Groups that were found in a table, with the name that they had there."""

    name: str
    values: NDArray[Any]


Groups: TypeAlias = ArrayLike | Identifier | Literal["none"] | None


def is_identifier(name: object) -> bool:
    """Whether this is the name of a subject's or a batch's number."""
    return isinstance(name, str) and bool(_IDENTIFIER.fullmatch(name.rpartition("/")[2].strip()))


def group_numbers(groups: ArrayLike) -> NDArray[np.intp]:
    """A number for each row's group. A row that has none is a group by itself."""
    values, known = _native.known_values(groups)
    numbers = -1 - np.arange(len(known))
    numbers[known] = _native.numbered(values.astype(str) if values.dtype == object else values)[1]
    return numbers


def find_identifier(variables: Mapping[str, Any], labels: ArrayLike | None) -> Identifier | None:
    """The variable, named as a subject or batch is, whose repeated values should be the groups.

    Of several it takes the coarsest that leaves enough groups, such as batches before patients.
    """
    found: list[tuple[tuple[bool, int], Identifier]] = []
    for name, values in variables.items():
        if not is_identifier(name) or np.ndim(values) != 1:
            continue
        numbers = group_numbers(values)
        sizes = np.unique(numbers, return_counts=True)[1]
        # A value that fills most rows is that of a count or a flag, such as the word "patient".
        if not 1 < sizes.max(initial=0) <= 0.6 * len(numbers):
            continue
        if labels is not None and np.shape(labels) == numbers.shape:
            classes = group_numbers(labels)
            pairs = np.unique(np.stack([classes, numbers])[:, classes >= 0], axis=1)
            if pairs.shape[1] < 2 * len(np.unique(pairs[0])):
                continue  # it names the classes, so holding one out would test nothing
        too_few = len(sizes) < _ENOUGH_GROUPS
        rank = too_few, -len(sizes) if too_few else len(sizes)
        found.append((rank, Identifier(name, numbers)))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _frame_variables(X: Any) -> dict[str, Any]:
    """A DataFrame's index, and those of its columns that are named like identifiers."""
    if not hasattr(X, "columns") or not hasattr(getattr(X, "index", None), "names"):
        return {}
    found = {
        name: X.index.get_level_values(name) for name in X.index.names if isinstance(name, str)
    }
    for name in X.columns:
        if is_identifier(name):
            values = np.asarray(_native.with_nan(X[name]))
            if not (values % 1 > 0).any():
                found[name] = values
    return found


def set_groups(examples: _core.Examples, X: Any, groups: Groups) -> str:
    """Gives labelled examples their groups. Returns the name of an identifier used unasked."""
    if isinstance(groups, str):
        if groups != "none":
            raise ValueError(f"groups is {groups!r}, but must be a group for each row, or 'none'")
        examples.infer_groups = False
        return ""
    if groups is None:
        if not (variables := _frame_variables(X)):
            return ""
        labels = examples.labels
        groups = find_identifier(variables, np.where(labels < 0, np.nan, labels))
    if isinstance(groups, Identifier):
        examples.groups = groups.values
        return groups.name
    if groups is not None:
        examples.groups = group_numbers(groups)
    return ""
