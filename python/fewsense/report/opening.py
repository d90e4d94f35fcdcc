"""What a buyer reads first: the recommendation, its error, gain and cost, and every warning."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense.io.descriptions import (
    counted_measurements,
    is_spectral,
    measurement_noun,
    purpose,
    simulation_caveat,
)
from fewsense.io.devices import Device, device_groups, devices_of, has_limits, n_devices
from fewsense.io.quantities import common_units, output_labels, output_units, variable_name
from fewsense.io.spectral_figures import spectral_sentences
from fewsense.plots.canvas import Places
from fewsense.report.markup import Markup, table, tag
from fewsense.results import (
    CONTENDERS,
    LOSSES,
    SCORE_NAMES,
    Assessment,
    Curve,
    Scores,
    difference_text,
    figure_text,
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
_RIVALS = {
    "relative_error": "with these sensors",
    "calendar_alone": "from the calendar alone",
    "persistence": "if nothing is taken to change",
}
_MOST_NOTES = 6
_WORDS = SCORE_NAMES | {"rmse": "typical error"}


def candidate_noun(design: _core.Design) -> str:
    """What the design chose among, such as "place" or "device"."""
    places = Places(design)
    if any(len(own) > 1 for own in device_groups(design)):
        return "device"
    if is_spectral(design):
        return "spectral bin"
    return "pixel" if places.is_image else "place" if places.is_flat else "column"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def bought_noun(design: _core.Design) -> str:
    """What its measurements are counted as."""
    if candidate_noun(design) == "device":
        return "device"
    return design.task.measures.name[:-1] if design.task.family == "sensors" else "measurement"


def _headline(design: _core.Design) -> str:
    if _core.is_cascade(design):
        found = design.summary.cascade
        return f"Measure until sure, for {found.mean_cost / found.fixed_cost:.0%} of the fixed cost"
    whole = counted(n_devices(design), candidate_noun(design))
    if design.measurements.kind == _native.Kind.all_columns:
        return f"Measure all {whole}"
    if design.summary.sensors.candidates.size:
        return f"Use {counted_measurements(design)} from the catalogue"
    if _native.is_panel(design):
        return f"Measure {design.measurements.count:,} of the {whole}"
    if not (devices := devices_of(design, design.measurements.sensors)):
        return f"Use {counted_measurements(design)} in place of {whole}"
    n_new = sum(not device.is_installed for device in devices)
    if 0 < n_new < len(devices):
        return f"Add {counted(n_new, bought_noun(design))} to the {len(devices) - n_new} installed"
    verb = "Use" if candidate_noun(design) == "device" else "Measure"
    return f"{verb} {len(devices):,} of the {whole}"


def _aim(design: _core.Design) -> str:
    aim = purpose(design)
    if design.question == _core.Question.field:
        whole = counted(design.measurements.n_columns, "column")
        if (places := Places(design)).is_flat:
            whole = "every pixel" if places.is_image else "every place"
        variable, units = variable_name(design), common_units(design)
        aim = f"estimate {f'{variable} at' if variable else 'the value at'} {whole}"
        aim = aim if places.is_flat else f"estimate {f'{variable} in ' * bool(variable)}all {whole}"
        aim += f", in {units}" * bool(units)
    options = _native.from_json(design.recipe.options)
    if horizon := options.get("horizon"):
        aim += f", as a forecast with a horizon of {horizon}"
    if (photons := options.get("photons")) and not _core.is_cascade(design):
        aim += f" from {photons:,g} photons"
    return f"The design is made to {aim}."


class LeadingFigure:
    """The figure that the page leads with: an error in the user's units, wherever there is one."""

    def __init__(self, design: _core.Design, scores: Scores) -> None:
        units = common_units(design) if "rmse" in scores.figures else None
        self.name: str = scores.name if units is None else "rmse"
        self.units = f" {units}" * bool(units)
        self.is_weighted = bool(design.summary.column_weights.size)

    def of(self, scores: Scores, part: str = "value") -> str:
        return figure_text(self.name, scores.figures[self.name][part]) + self.units


def _claim(figure: LeadingFigure, assessment: Assessment) -> str:
    ours, name = assessment.designed, figure.name
    claim = f"Its {'simulated ' * assessment.simulated}{_WORDS[name]} is {figure.of(ours)}."
    if assessment.existing:
        claim += f" {_gain(figure, ours, assessment.existing)}"
    if "calendar_alone" in ours.figures:
        rivals = (
            f"{figure_text('relative_error', ours.figures[key].value)} {how}"
            for key, how in _RIVALS.items()
            if key in ours.figures and key != name
        )
        claim += f" The relative error is {', '.join(rivals)}."
    elif name in ours.unmeasured and name != "relative_error":
        best = figure_text(name, ours.unmeasured[name]) + figure.units
        claim += f" Without measuring, the best is {best}."
    return claim


def _gain(figure: LeadingFigure, ours: Scores, existing: Scores) -> str:
    if not (difference := existing.difference):
        return ""
    theirs = f"your existing design's {figure.of(existing)}"
    if difference.low <= 0 <= difference.high:
        return f"These rows do not show that it is better or worse than {theirs}."
    verdict = "better" if (difference.value < 0) == (ours.name in LOSSES) else "worse"
    size = difference_text(ours.name, difference).partition(" (")[0].lstrip("+-")
    if ours.name in LOSSES and existing.value > 0:
        size = f"{abs(difference.value) / existing.value:.0%}"
    weighted = ", with the places weighted" * (figure.is_weighted and figure.name != ours.name)
    return f"That is {size} {verdict} than {theirs}{weighted}."


def cost_text(devices: Sequence[Device]) -> str:
    return f"{sum(device.cost or 0 for device in devices):,.10g}"


def _cost(design: _core.Design, assessment: Assessment | None) -> str:
    if (cost := design.summary.counts.cost) is not None:
        return f"The columns that it reads cost {cost:,.10g} in all."
    if design.summary.sensors.candidates.size and (costs := design.summary.sensors.costs).size:
        return f"The sensors cost {costs.sum():,.10g} in all."
    devices = devices_of(design, design.measurements.sensors)
    if not devices or devices[0].cost is None:
        return ""
    text = f"The {bought_noun(design)}s cost {cost_text(devices)} in all"
    if cascade := design.summary.cascade:
        text += f", but a sample needs only {cascade.mean_cost:,.4g} of that on average"
    elif budget := _native.from_json(design.recipe.options).get("budget"):
        text += f", of a budget of {budget:,.10g}"
    if len(new := [device for device in devices if not device.is_installed]) < len(devices):
        text += f"; the new ones cost {cost_text(new)}"
    if assessment and assessment.existing_sensors:
        theirs = devices_of(design, assessment.existing_sensors)
        text += f". Your existing design costs {cost_text(theirs)}"
    return f"{text}."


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
        interval = (
            f"{figure.of(scores, 'low').removesuffix(figure.units)} to {figure.of(scores, 'high')}"
        )
        notes = [tag("span", text, kind="small") for text in (interval, size)]
        if not scores.keeps_limits:
            notes.append(tag("span", "breaks your limits", kind="mark"))
        elif key == "everything" and has_limits(design):
            notes.append(tag("span", "not held to your limits", kind="mark"))
        yield tag(
            "div", tag("span", title), tag("b", figure.of(scores)), *notes, kind=f"card {key}"
        )


def _each_output(design: _core.Design, assessment: Assessment) -> Markup:
    def errors(scores: Scores) -> list[str]:
        pairs = zip(scores.output_errors, output_units(design), strict=True)
        return [f"{figure_text('rmse', error)} {units}" for error, units in pairs]

    ours, existing = assessment.designed, assessment.existing
    subject = "Target" if design.question == _core.Question.targets else "Amount"
    columns = {subject: output_labels(design), "Typical error": errors(ours)}
    if existing and existing.output_errors.size:
        columns["With your existing design"] = errors(existing)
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
        f"In {_WORDS[main]} on the same rows, {subject} is {text}."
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
    yield tag("h1", _headline(design))
    figure = assessment and LeadingFigure(design, assessment.designed)
    leads = [_aim(design)]
    if assessment and figure:
        leads[0] += f" {_claim(figure, assessment)}"
    leads.append(_cost(design, assessment))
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
