"""The report's words and tables: the recommendation, what to measure, and the settings."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import fewsense
from fewsense import _core, _native
from fewsense.io.descriptions import (
    column_labels,
    counted_measurements,
    is_spectral,
    mask_contents,
    purpose,
    simulation_caveat,
    topic_words,
    what_won,
)
from fewsense.io.names import listed
from fewsense.io.pools import count_notes, mask_facts
from fewsense.plots.canvas import Places
from fewsense.report.markup import Markup, table, tag
from fewsense.results import CONTENDERS, SCORE_NAMES, Assessment, Curve, figure_text

_Kind = _native.Kind
_MASK_FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "mean_count": ("Mean count", "{:,.2f}".format),
    "share_detected": ("Detected in", "{:.0%}".format),
    "high_in": ("High in", listed),
}
_MEANINGS = {
    "accuracy": "Accuracy is the share of samples that got the right answer.",
    "balanced_accuracy": "Balanced accuracy is the mean of the shares of each class that were "
    "found, so always naming the commonest class cannot raise it.",
    "roc_auc": "The area under the ROC curve is the chance that a member of a class is given a "
    "higher probability of it than another sample is.",
    "log_loss": "The log loss is the mean surprise at the true class, in nats; 0 is perfect.",
    "rmse": "The root mean squared error is in the data's units.",
    "relative_error": "A relative error of 0 is perfect, and 1 is no better than not measuring.",
    "log_likelihood": "The log-likelihood says how well unseen words were predicted; "
    "nearer 0 is better.",
}


def _headline(design: _core.Design) -> str:
    parts = design.measurements
    if _core.is_cascade(design):
        found = design.summary.cascade
        return f"Measure until sure, for {found.mean_cost / found.fixed_cost:.0%} of the fixed cost"
    places = Places(design)
    noun = "spectral bins" if is_spectral(design) else "places" if places.is_flat else "columns"
    whole = f"{parts.n_columns:,} {'pixels' if places.is_image else noun}"
    if parts.kind == _Kind.all_columns:
        return f"Measure all {whole}"
    if parts.kind == _Kind.sensors:
        return f"Measure {parts.count:,} of the {whole}"
    return f"Use {counted_measurements(design)} in place of {whole}"


def recommendation(
    design: _core.Design, assessment: Assessment | None, curves: list[Curve]
) -> Iterator[Markup]:
    yield tag("h1", _headline(design))
    aim = f"The design is made to {purpose(design)}"
    photons = _native.from_json(design.recipe.options).get("photons")
    if photons and not _core.is_cascade(design):
        aim += f" from {photons:,g} photons"
    if assessment is None:
        yield tag("p", f"{aim}.", kind="lead")
        yield tag("p", "It has not been scored. Make the report with its data.", kind="warning")
    else:
        name, ours = assessment.designed.name, assessment.designed
        score = f"simulated {SCORE_NAMES[name]}" if assessment.simulated else SCORE_NAMES[name]
        claim = f"Its {score} is {figure_text(name, ours.value)}."
        if name in ours.unmeasured and name != "relative_error":
            claim += f" Without measuring, the best is {figure_text(name, ours.unmeasured[name])}."
        yield tag("p", f"{aim}. {claim}", kind="lead")
        for verdict in filter(None, map(Curve.verdict, curves)):
            yield tag("p", tag("b", verdict), kind="lead")
        yield tag("div", *_cards(assessment), kind="cards")
        for subject, text in assessment.differences().items():
            yield tag("p", f"On the same rows, {subject} is {text}.")
        how = " The design was made again without them." if "held-out" in assessment.basis else ""
        basis = f"Scored on {assessment.basis}.{how} Ranges are 95% intervals. {_MEANINGS[name]}"
        yield tag("p", basis, kind="small")
        if caveat := simulation_caveat(design):
            yield tag("p", caveat, kind="warning")
    for warning in [*design.warnings, *(assessment.remarks if assessment else ())]:
        yield tag("p", warning[:1].upper(), warning[1:], ".", kind="warning")


def _cards(assessment: Assessment) -> Iterator[Markup]:
    for key, title in CONTENDERS.items():
        if scores := assessment.get(key):
            value, low, high = (
                figure_text(scores.name, scores[k]) for k in ("value", "low", "high")
            )
            size = f"{scores.count:,} measurement{'' if scores.count == 1 else 's'}"
            if "mean_cost" in scores.figures:
                size = f"mean cost {scores.figures.mean_cost.value:.3g}"
            notes = (tag("span", text, kind="small") for text in (f"{low} to {high}", size))
            yield tag("div", tag("span", title), tag("b", value), *notes, kind=f"card {key}")


def measurement_table(design: _core.Design) -> Iterator[Markup]:
    parts = design.measurements
    columns: dict[str, Any] = {}
    if parts.kind == _Kind.sensors:
        columns = {"Sensor": column_labels(design, parts.sensors), "Column": parts.sensors}
    elif _core.is_cascade(design):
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
        first = 1 if parts.sensors else 0
        rows = list(zip(range(first, first + parts.count), *columns.values(), strict=True))
        yield table(["Rank" if parts.sensors else "Mask", *columns], rows)
    if design.question == _core.Question.topics:
        words = [", ".join(top) or "unused" for top in topic_words(design, 10)]
        yield table(["Topic", "Its likeliest columns"], list(enumerate(words)), 10)
    for note in count_notes(design):
        yield tag("p", note)


def settings(design: _core.Design) -> Iterator[Markup]:
    options = _native.from_json(design.recipe.options)
    options |= {f"cascade {name}": value for name, value in options.pop("cascade", {}).items()}
    given = {
        name: listed(np.ravel(np.array(value, object)))
        if np.iterable(value) and not isinstance(value, str)
        else value
        for name, value in {"task": design.recipe.task, **options, "seed": design.seed}.items()
    }
    texts = [f"{name} = {value}" for name, value in given.items() if value not in (None, "")]
    made = f"Made with fewsense {fewsense.__version__}. Columns, places and masks count from 0. "
    yield tag("footer", made, what_won(design), " Settings: ", "; ".join(texts), ".")
