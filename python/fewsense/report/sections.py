"""Gathers a report's results, and lays out its pictures."""

import os
from collections.abc import Iterator
from typing import Any

from fewsense import _core, evaluation, plots
from fewsense.io.descriptions import gain_meaning
from fewsense.io.writing import atomic
from fewsense.plots.canvas import Places
from fewsense.report import summary
from fewsense.report.markup import Markup, page, picture, section, table, tag
from fewsense.results import Assessment, Curve, Result, estimate_text, figure_text

_MEASUREMENT_CAPTIONS = {
    "sensors": ("The sensors", "Numbered from the most useful, on the mean of the data."),
    "masks": ("The masks", "One reading is the sum of what a mask has open, shown in blue."),
    "projections": (
        "The projections",
        "One reading is the sum of the columns times these weights.",
    ),
}
_CURVE_CAPTIONS = {
    "measurements": (
        "The number of measurements",
        "Each point is a new design, with its interval.",
    ),
    "photons": ("The amount of light", "The masks are designed again for each amount."),
    "rows": ("More examples", "If the line has not levelled off, more data would help."),
    "noise": ("Noisier readings", "Noise that the design did not expect is added to each reading."),
    "failure": ("One failure", "The answer comes from the measurements that are left."),
}
_FIGURE_MEANINGS = {
    "balanced_accuracy": "The mean of the classes' accuracies, however rare each is",
    "accuracy": "The share of all samples that got the right answer",
    "roc_auc": "The area under the ROC curve, of each class against the rest",
    "calibration_error": "The mean gap between a stated probability and how often it came true",
    "coverage": "The share of true values that fell inside the design's own 95% intervals",
    "rmse": "The root mean squared error, in the data's units",
    "mean_cost": "What one sample cost",
    "unsure_rate": "The share of samples that got no answer",
}


def _what_to_measure(design: _core.Design, X: Any, y: Any) -> Iterator[Markup]:
    kind = design.measurements.kind.name
    if _core.is_cascade(design):
        caption = "Easy samples stop early. A fixed design spends the same on every sample."
        yield picture(plots.cascade(design), "Measuring until sure", caption)
    places = Places(design)
    has_backdrop = places.is_flat or X is not None or design.summary.column_means.size
    if kind != "all_columns" and (kind != "sensors" or (places.is_ordered and has_backdrop)):
        yield picture(plots.measurements(design, X, y), *_MEASUREMENT_CAPTIONS[kind])
    yield from summary.measurement_table(design)
    if design.summary.gains.size:
        caption = gain_meaning(design)
        yield picture(plots.gains(design), "What each measurement adds", caption)


def _how_well(design: _core.Design, assessment: Assessment) -> Iterator[Markup]:
    scores = assessment.designed
    if scores.confusion.size:
        caption = "The percentage of each class that got each answer."
        yield picture(plots.confusion(design, scores), "What is mistaken for what", caption)
    if scores.calibration.size:
        caption = "Points on the line can be taken at their word. Larger ones hold more samples."
        yield picture(plots.calibration(scores), "The stated probabilities", caption)
    if scores.output_errors.size > 1:
        yield picture(plots.errors(design, scores), "Where the error is", "In the data's units.")
    figures = [
        (
            meaning,
            estimate_text(name, scores.figures[name]),
            figure_text(name, scores.unmeasured[name]) if name in scores.unmeasured else "",
        )
        for name, meaning in _FIGURE_MEANINGS.items()
        if name in scores.figures and name != scores.name
    ]
    if figures:
        yield table(["Other figures", "With 95% intervals", "Without measuring"], figures)
    if scores.recall:
        worst = sorted(scores.recall.items(), key=lambda pair: pair[1].value)
        rows = [(name, estimate_text("accuracy", found)) for name, found in worst]
        yield table(["Class", "Its recall: the share that was found"], rows, 10)


def _curves(design: _core.Design, curves: list[Curve], X: Any) -> Iterator[Markup]:
    if curves and _core.is_cascade(design):
        yield tag("p", "These are fixed designs, which never stop early.", kind="small")
    for curve in curves:
        if curve.against == "resamples":
            caption = "Designs from different rows may swap columns that say the same thing."
            yield picture(plots.chosen(design, curve, X), "How stable the choice is", caption)
        elif len(curve.series.get("designed", ())) > 1 or curve.against == "measurements":
            title, caption = _CURVE_CAPTIONS[curve.against]
            remarks = "".join(f" Note: {remark}." for remark in curve.remarks[:2])
            yield picture(plots.curve(curve), title, caption + remarks)


def _why(design: _core.Design, explanation: Result) -> Iterator[Markup]:
    if explanation.points.size:
        caption = "The readings along the directions that best part the classes; diamonds are "
        caption += "centroids. The design has seen these rows, so this is no measure of accuracy."
        yield picture(plots.discriminant(design, explanation), "The classes", caption)
    if explanation.modes.size:
        caption = "The sooner these fall, the fewer patterns there are to measure."
        yield picture(plots.singular_values(explanation), "The singular values", caption)
        caption = "The patterns in which the data varies most."
        yield picture(plots.modes(design, explanation), "The leading modes", caption)


def _worth_tracing(design: _core.Design, assessment: Assessment) -> list[str]:
    kind = design.measurements.kind.name
    if assessment.simulated:
        return ["measurements", "photons"]
    if kind == "all_columns":
        return ["measurements", "rows"]
    usual = ["measurements", "rows", "noise", "failure"]
    return [*usual, "resamples"] if kind == "sensors" else usual


def report_html(
    model: Any,
    X: Any = None,
    y: Any = None,
    groups: Any = None,
    *,
    title: str | None = None,
    target: float | None = None,
    existing: Any = None,
    published: bool | None = None,
    **options: Any,
) -> str:
    """The page for a fitted model. With its example data, this adds the curves and why it works.

    `target`, `metric`, `existing`, `published`, `n_splits` and `n_jobs` are as in `fewsense.curve`.
    """
    design = evaluation.design_of(model)
    assessment = evaluation.stored_assessment(design)
    curves: list[Curve] = []
    explanation = None
    if X is not None:
        X = evaluation.in_order(X, design.column_names, "the data")
        explanation = evaluation.explain(model, X, y)
        options["existing"] = existing
        # The curves must be of the same figure as the assessment.
        usual = assessment.designed.name if assessment else None
        options["metric"] = options.get("metric") or usual
        if assessment is None or existing is not None or options["metric"] != usual:
            assessment = evaluation.assess(model, X, y, groups, keep=False, **options)
        against = _worth_tracing(design, assessment)
        is_quick = not design.task.published_is_slow
        options["published"] = is_quick if published is None else published
        curves = evaluation.curves(model, X, y, groups, against=against, target=target, **options)
    elif target is not None or existing is not None or options.get("metric"):
        raise ValueError(
            "a metric, a target or an existing design can be judged only with the data"
        )
    title = title or "Measurement design"
    opening = summary.recommendation(design, assessment, curves)
    n_sizes = sum(curve.against in ("measurements", "photons") for curve in curves)
    parts = [
        tag("header", tag("p", title, kind="subject"), *opening),
        section("What to measure", _what_to_measure(design, X, y)),
        section("How well it works", _how_well(design, assessment) if assessment else ()),
        section("How much is needed", _curves(design, curves[:n_sizes], X)),
        section("What could change the result", _curves(design, curves[n_sizes:], X)),
        section("Why it works", _why(design, explanation) if explanation else ()),
        *summary.settings(design),
    ]
    return page(title, parts)


def write_report(model: Any, path: str | os.PathLike[str], *data: Any, **options: Any) -> None:
    """Write `report_html(model, X, y, groups, ...)`, whole or not at all."""
    with atomic(path) as draft:
        draft.write_text(report_html(model, *data, **options), "utf-8", "replace")
