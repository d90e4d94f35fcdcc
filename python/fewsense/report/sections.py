"""Gathers a report's results, and lays out its pictures."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from fewsense import _core, _native, evaluation, plots
from fewsense.io.descriptions import gain_meaning, is_spectral, measurement_noun
from fewsense.io.recommendation import LeadingFigure, bought_noun
from fewsense.io.writing import atomic
from fewsense.plots.canvas import Places
from fewsense.report import opening, sensors, summary
from fewsense.report.markup import Markup, page, picture, section, table, tag
from fewsense.results import Assessment, Curve, Result, estimate_text, figure_text

_MEASUREMENT_CAPTIONS = {
    "sensors": "Numbered as in the table: any that are installed, then the most useful.",
    "masks": "One reading is the sum of what a mask has open, shown in blue.",
    "projections": "One reading is the sum of the columns times these weights.",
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
    "relative_error": "The error, as a share of that without measuring",
    "mean_cost": "What one sample cost",
    "unsure_rate": "The share of samples that got no answer",
}


def _what_to_measure(design: _core.Design, X: Any, y: Any, existing: list[int]) -> Iterator[Markup]:
    kind = design.measurements.kind.name
    if _core.is_cascade(design):
        caption = "Easy samples stop early. A fixed design spends the same on every sample."
        yield picture(plots.cascade(design), "Measuring until sure", caption)
    places = Places(design)
    has_backdrop = places.is_flat or X is not None or design.summary.column_means.size
    is_list = kind == "all_columns" or _native.is_panel(design)
    if not is_list and (kind != "sensors" or (places.is_ordered and has_backdrop)):
        drawing = plots.measurements(design, X, y, existing=existing)
        yield picture(drawing, f"The {measurement_noun(design)}s", _MEASUREMENT_CAPTIONS[kind])
    if kind == "sensors":
        yield from sensors.shopping_list(design)
    if design.summary.sensors.candidates.size:
        yield sensors.catalogue_list(design)
    yield from summary.measurement_table(design)
    if design.summary.gains.size:
        caption = gain_meaning(design)
        yield picture(plots.gains(design), "What each measurement adds", caption)


def _how_well(design: _core.Design, assessment: Assessment) -> Iterator[Markup]:
    scores = assessment.designed
    if scores.confusion.size:
        caption = "The percentage of each class that got each answer."
        caption += " Samples that got none are left out." * ("unsure_rate" in scores.figures)
        yield picture(plots.confusion(design, scores), "What is mistaken for what", caption)
    if scores.calibration.size:
        caption = "Points on the line can be taken at their word. Larger ones hold more samples."
        yield picture(plots.calibration(scores), "The stated probabilities", caption)
    if scores.output_errors.size > 1 and design.question != _core.Question.targets:
        caption = "On the rows that were scored, in the data's units."
        yield picture(plots.errors(design, scores), "Where the error is", caption)
    leading = LeadingFigure(design, scores).name
    # An error across targets or columns of different units would mean nothing.
    mixed = "rmse" if design.question.name in ("targets", "field") else ""
    figures = [
        (
            meaning,
            estimate_text(name, scores.figures[name]),
            figure_text(name, scores.unmeasured[name]) if name in scores.unmeasured else "",
        )
        for name, meaning in _FIGURE_MEANINGS.items()
        if name in scores.figures and name not in (leading, mixed)
    ]
    if figures:
        yield table(["Other figures", "With 95% intervals", "Without measuring"], figures)
    if scores.recall:
        worst = sorted(scores.recall.items(), key=lambda pair: pair[1].value)
        rows = [(name, estimate_text("accuracy", found)) for name, found in worst]
        yield table(["Class", "Its recall: the share that was found"], rows, 10)


def _curves(design: _core.Design, curves: list[Curve]) -> Iterator[Markup]:
    if curves and _core.is_cascade(design):
        yield tag("p", "These are fixed designs, which never stop early.", kind="small")
    for curve in curves:
        has_points = len(curve.series.get("designed", ())) > 1 or curve.against == "measurements"
        if has_points and curve.against in _CURVE_CAPTIONS:
            title, caption = _CURVE_CAPTIONS[curve.against]
            if curve.against == "failure" and bought_noun(design) == "device":
                caption += " A device's readings fail one by one, in the order of the first table."
            if any(map(opening.is_failure, curve.remarks)):
                caption += " Points that the limits or the data do not allow are left out."
            yield picture(plots.curve(curve, f"{bought_noun(design)}s"), title, caption)


def _stability(design: _core.Design, curves: list[Curve], why: Any, X: Any) -> Iterator[Markup]:
    for curve in curves:
        if curve.against == "resamples":
            yield from sensors.stability(design, curve, why, X)


def _failures(results: Sequence[Result]) -> Markup | None:
    remarks = dict.fromkeys(text for result in results for text in result.remarks)
    reasons = [tag("p", text, ".") for text in remarks if opening.is_failure(text)]
    heading = tag("summary", "Why some designs are left out of the comparisons")
    return tag("details", heading, *reasons, kind="small") if reasons else None


def _why(design: _core.Design, explanation: Result) -> Iterator[Markup]:
    if explanation.points.size:
        caption = "The readings along the directions that best part the classes; diamonds are "
        caption += "centroids. The design has seen these rows, so this is no measure of accuracy."
        yield picture(plots.discriminant(design, explanation), "The classes", caption)
    if explanation.correlations.size:
        caption = (
            "Each reading alone. One with no correlation can still help to correct the others."
        )
        yield picture(plots.correlations(design, explanation), "What tells of each target", caption)
    # Named columns may have any units, and then their modes show only which numbers are largest.
    elif explanation.modes.size and (Places(design).is_ordered or not explanation.points.size):
        caption = "The sooner these fall, the fewer patterns there are to measure."
        yield picture(plots.singular_values(explanation), "The singular values", caption)
        caption = "The patterns in which the data varies most."
        yield picture(plots.modes(design, explanation), "The leading modes", caption)


def _worth_tracing(design: _core.Design) -> list[str]:
    kind = design.measurements.kind.name
    if is_spectral(design) and not design.summary.spectra.from_mixtures:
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
    remarks: Sequence[str] = (),
    **options: Any,
) -> str:
    """The page for a fitted model. With its example data, this adds the curves and why it works.

    `target`, `metric`, `existing`, `published`, `n_splits` and `n_jobs` are as in `fewsense.curve`.
    `remarks` are notes of your own on the data, to stand below the warnings.
    """
    design = evaluation.design_of(model)
    assessment = evaluation.stored_assessment(design)
    curves: list[Curve] = []
    explanation = None
    if X is not None:
        X = evaluation.in_order(X, design.column_names, "the data")
        explanation = evaluation.explain(model, X, y)
        options["existing"] = existing
        if existing is None and assessment and assessment.existing_sensors:
            options["existing"] = assessment.existing_sensors
        # The curves must be of the same figure as the assessment.
        usual = assessment.designed.name if assessment else None
        options["metric"] = options.get("metric") or usual
        if assessment is None or existing is not None or options["metric"] != usual:
            assessment = evaluation.assess(model, X, y, groups, keep=False, **options)
        against = _worth_tracing(design)
        is_quick = not design.task.published_is_slow
        options["published"] = is_quick if published is None else published
        curves = evaluation.curves(model, X, y, groups, against=against, target=target, **options)
    elif target is not None or existing is not None or options.get("metric"):
        raise ValueError(
            "a metric, a target or an existing design can be judged only with the data"
        )
    title = title or "Measurement design"
    header = [
        tag("p", title, kind="subject"),
        *opening.recommendation(design, assessment, curves),
        *opening.warnings(design, assessment, curves, remarks),
    ]
    n_sizes = sum(curve.against in ("measurements", "photons") for curve in curves)
    compared = assessment.existing_sensors if assessment else []
    parts = [
        tag("header", *header),
        section("What to measure", _what_to_measure(design, X, y, compared)),
        section("What would do as well", _stability(design, curves, explanation, X)),
        section("How well it works", _how_well(design, assessment) if assessment else ()),
        section("How much is needed", _curves(design, curves[:n_sizes])),
        section("What could change the result", _curves(design, curves[n_sizes:])),
        section("Why it works", _why(design, explanation) if explanation else ()),
        _failures([*filter(None, [assessment]), *curves]),
        *summary.settings(design),
    ]
    return page(title, parts)


def write_report(model: Any, path: str | os.PathLike[str], *data: Any, **options: Any) -> None:
    """Write `report_html(model, X, y, groups, ...)`, whole or not at all."""
    with atomic(path) as draft:
        draft.write_text(report_html(model, *data, **options), "utf-8", "replace")
