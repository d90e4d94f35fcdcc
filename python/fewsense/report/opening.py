"""What a buyer reads first: the recommendation, its error, gain and cost, and every warning."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense.io.descriptions import (
    is_spectral,
    measurement_noun,
    simulation_caveat,
)
from fewsense.io.devices import has_limits
from fewsense.io.quantities import output_labels
from fewsense.io.recommendation import (
    FIGURE_WORDS,
    LeadingFigure,
    aim,
    bought_noun,
    candidate_noun,
    claim,
    counted,
    headline,
    output_errors,
    total_cost,
)
from fewsense.io.spectral_figures import spectral_sentences
from fewsense.report.markup import Markup, table, tag
from fewsense.results import (
    CONTENDERS,
    Assessment,
    Curve,
    figure_text,
    interval_text,
)

_MEANINGS = {
    "accuracy": "Accuracy is the share of samples that got the right answer.",
    "balanced_accuracy": "Balanced accuracy is the mean of the shares of each class that were "
    "found, so always naming the commonest class cannot raise it.",
    "roc_auc": "The area under the ROC curve is the chance that a member of a class is given a "
    "higher probability of it than another sample is.",
    "log_loss": "The log loss is the mean surprise at the true class, in nats; 0 is perfect.",
    "rmse": "A typical error is the root of the mean squared error.",
    "relative_error": "A relative error of 0 is perfect, and 1 is no better than not measuring.",
    "log_likelihood": "The log-likelihood says how well unseen words were predicted; "
    "nearer 0 is better.",
}
_MOST_NOTES = 6


def _cards(design: _core.Design, figure: LeadingFigure, assessment: Assessment) -> Iterator[Markup]:
    for key, title in CONTENDERS.items():
        if not (scores := assessment.get(key)):
            continue
        noun = bought_noun(design)
        if noun == "measurement":
            reads_columns = key == "everything" or _native.is_panel(design)
            noun = candidate_noun(design) if reads_columns else measurement_noun(design)
        size = counted(scores.count, noun.replace("all_", ""))
        if "mean_cost" in scores.figures:
            size = f"mean cost {scores.figures.mean_cost.value:.3g}"
        interval = interval_text(scores.figures[figure.name], partial(figure_text, figure.name))
        notes = [tag("span", text, kind="small") for text in (interval, size)]
        if not scores.keeps_limits:
            notes.append(tag("span", "breaks your limits", kind="mark"))
        elif key == "everything" and has_limits(design):
            notes.append(tag("span", "not held to your limits", kind="mark"))
        yield tag(
            "div", tag("span", title), tag("b", figure.of(scores)), *notes, kind=f"card {key}"
        )


def _each_output(design: _core.Design, assessment: Assessment) -> Markup:
    ours, existing = assessment.designed, assessment.existing
    subject = "Target" if design.question == _core.Question.targets else "Amount"
    columns = {subject: output_labels(design), "Typical error": output_errors(design, ours)}
    if existing and existing.output_errors.size:
        columns["With your existing design"] = output_errors(design, existing)
    if ours.output_correlations:
        columns["Correlation of answers with the truth"] = [
            f"{value:.2f}".replace("nan", "none") for value in map(float, ours.output_correlations)
        ]
    return table(list(columns), list(zip(*columns.values(), strict=True)), 10)


def _evidence(
    design: _core.Design, figure: LeadingFigure, assessment: Assessment
) -> Iterator[Markup]:
    yield tag("div", *_cards(design, figure, assessment), kind="cards")
    if design.question.name in ("targets", "amounts") and assessment.designed.output_errors.size:
        yield _each_output(design, assessment)
    main = assessment.designed.name
    how = " The design was made again without them." if "held-out" in assessment.basis else ""
    texts = [f"Scored on {assessment.basis}.{how} Ranges are 95% intervals."]
    texts += [_MEANINGS[name] for name in dict.fromkeys([figure.name, main])]
    texts += [
        f"In {FIGURE_WORDS[main]} on the same rows, {subject} is {text}."
        for subject, text in assessment.differences().items()
    ]
    yield tag("p", " ".join(texts), kind="small")


def _by_the_model(modes: Any) -> str:
    text = "These sensors cannot tell all of the model's modes apart."
    if np.isfinite(modes.condition_number):
        text = f"At these sensors the modes have a condition number of {modes.condition_number:.3g}"
        text += ", where 1 is best."
    if modes.relative_error is not None:
        text += f" By the model, the relative error is {modes.relative_error:.3g}."
    return text


def recommendation(
    design: _core.Design, assessment: Assessment | None, curves: list[Curve]
) -> Iterator[Markup]:
    yield tag("h1", headline(design))
    figure = assessment and LeadingFigure(design, assessment.designed)
    leads = [f"The design is made to {aim(design)}."]
    if assessment and figure:
        leads[0] += f" {claim(figure, assessment)}"
    leads.append(total_cost(design, assessment))
    leads.append(" ".join(spectral_sentences(design)) if is_spectral(design) else "")
    for text in filter(None, leads):
        yield tag("p", text, kind="lead")
    for verdict in filter(None, map(Curve.verdict, curves)):
        yield tag("p", tag("b", verdict), kind="lead")
    if assessment and figure:
        yield from _evidence(design, figure, assessment)
    elif modes := design.summary.sensors.modes:
        yield tag("p", _by_the_model(modes), kind="lead")
        yield tag("p", "It was made from a model, and no data has checked it.", kind="warning")
    else:
        yield tag("p", "It has not been scored. Make the report with its data.", kind="warning")


def is_failure(remark: str) -> bool:
    """Whether a remark gives the library's reason for refusing to make a design."""
    return " could not be scored: " in remark


def warnings(
    design: _core.Design, assessment: Assessment | None, curves: list[Curve], remarks: Sequence[str]
) -> Iterator[Markup]:
    """All that designing, scoring and reading the data had to say, each once."""
    if caveat := simulation_caveat(design):
        yield tag("p", caveat, kind="warning")
    grave = [*design.warnings, *(assessment.remarks if assessment else ())]
    # A curve marks its own points that break the limits.
    grave += [r for c in curves for r in c.remarks if not is_failure(r) and " series " not in r]
    for text in dict.fromkeys(grave):
        # The library's own reason is folded away at the end of the page.
        said = text.partition(": ")[0] if is_failure(text) else text
        yield tag("p", tag("b", "Warning: "), said, ".", kind="warning")
    notes = dict.fromkeys(map(str, [*json.loads(design.notes.get("remarks", "[]")), *remarks]))
    shown = [tag("p", tag("b", "Note: "), text, ".", kind="note") for text in notes]
    yield from shown[:_MOST_NOTES]
    if rest := shown[_MOST_NOTES:]:
        yield tag("details", tag("summary", counted(len(rest), "more note")), *rest)
