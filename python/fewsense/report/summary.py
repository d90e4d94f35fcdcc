"""The report's tables of masks and topics, and its settings."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

import fewsense
from fewsense import _core, _native
from fewsense.io.descriptions import mask_contents, topic_words, what_won
from fewsense.io.names import listed
from fewsense.io.pools import count_notes, mask_facts
from fewsense.report.markup import Markup, table, tag

_Kind = _native.Kind
_MASK_FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "mean_count": ("Mean count", "{:,.2f}".format),
    "share_detected": ("Detected in", "{:.0%}".format),
    "high_in": ("High in", listed),
}


def measurement_table(design: _core.Design) -> Iterator[Markup]:
    parts = design.measurements
    columns: dict[str, Any] = {}
    if parts.kind == _Kind.masks and _core.is_cascade(design):
        yield tag("p", f"Each mask is chosen as the readings come, from a bank of {parts.count}.")
    elif parts.kind == _Kind.masks:
        contents = mask_contents(design)
        if parts.shares:
            columns["Exposure"] = [f"{share:.1%}" for share in parts.shares]
            columns["Bins"] = parts.masks.sum(1)
            columns["Open bands, widest first"] = [listed(bands, 6) for bands in contents]
        elif _native.is_panel(design):
            columns["Column"] = [names[0] for names in contents]
        else:
            columns["Columns"] = parts.masks.sum(1)
            columns["Its own and commonest"] = [listed(names, 14) for names in contents]
        for fact, values in mask_facts(design).items():
            title, write = _MASK_FACTS[fact]
            columns[title] = list(map(write, values))
    if columns:
        rows = list(zip(range(parts.count), *columns.values(), strict=True))
        yield table(["Mask", *columns], rows)
    if design.question == _core.Question.topics:
        words = [", ".join(top) or "unused" for top in topic_words(design, 10)]
        yield table(["Topic", "Its likeliest columns"], list(enumerate(words)), 10)
    for note in count_notes(design):
        yield tag("p", note)


def _setting(value: Any) -> str:
    """A short list is written out, but not one with an entry for every column."""
    if isinstance(value, str) or not isinstance(value, Collection):
        return "" if value is None else str(value)
    if isinstance(value, dict):
        return listed(f"{name}: {item}" for name, item in value.items())
    is_short = len(value) <= 4 and all(map(np.isscalar, value))
    return listed(value) if is_short else f"{len(value):,} given"


def settings(design: _core.Design) -> Iterator[Markup]:
    options = _native.from_json(design.recipe.options)
    options |= {f"cascade {name}": value for name, value in options.pop("cascade", {}).items()}
    given = {"task": design.recipe.task, **options, "seed": design.seed}
    texts = [f"{name} = {text}" for name, value in given.items() if (text := _setting(value))]
    made = f"Made with fewsense {fewsense.__version__}. Columns, places and masks count from 0. "
    yield tag("footer", made, what_won(design), " Settings: ", "; ".join(texts), ".")
