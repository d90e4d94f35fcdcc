"""What to buy, what for, how well it does and what it costs, as commands and reports open."""

from collections.abc import Sequence

from fewsense import _core, _native
from fewsense.io.descriptions import counted_measurements, is_spectral
from fewsense.io.devices import Device, device_groups, devices_of, n_devices
from fewsense.io.layout import Layout
from fewsense.io.names import listed
from fewsense.io.quantities import common_units, output_units, variable_name
from fewsense.results import LOSSES, SCORE_NAMES, Assessment, Scores, difference_text, figure_text

FIGURE_WORDS = SCORE_NAMES | {"rmse": "typical error"}
_RIVALS = {
    "relative_error": "with these sensors",
    "calendar_alone": "from the calendar alone",
    "persistence": "if nothing is taken to change",
}


def _column_noun(design: _core.Design) -> str:
    layout = Layout.from_notes(design.notes, design.measurements.n_columns)
    if is_spectral(design):
        return "spectral bin"
    if layout.points:
        return "place"
    return "column" if len(layout.shape) < 2 else "place" if layout.axes else "pixel"


def candidate_noun(design: _core.Design) -> str:
    """What the design chose among, such as "place" or "device"."""
    has_devices = any(len(own) > 1 for own in device_groups(design))
    return "device" if has_devices else _column_noun(design)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def bought_noun(design: _core.Design) -> str:
    """What its measurements are counted as."""
    if candidate_noun(design) == "device":
        return "device"
    return design.task.measures.name[:-1] if design.task.family == "sensors" else "measurement"


def headline(design: _core.Design) -> str:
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


def _field_aim(design: _core.Design) -> str:
    variable, units, noun = variable_name(design), common_units(design), _column_noun(design)
    if noun == "column":
        whole = f"{f'{variable} in ' * bool(variable)}all {design.n_outputs:,} columns"
    else:
        whole = f"{variable or 'the value'} at every {noun}"
    return f"estimate {whole}" + f", in {units}" * bool(units)


def aim(design: _core.Design) -> str:
    """What the design is made to do."""
    count, names = f"{design.n_outputs:,}", listed(design.output_names, 6)
    text = {
        "label": f"tell {count} {'substances' if is_spectral(design) else 'classes'} apart",
        "targets": f"predict {names or counted(design.n_outputs, 'target')}",
        "topics": f"find the amounts of {count} topics",
        "amounts": f"measure the amounts of {names or f'{count} substances'}",
    }.get(design.question.name) or _field_aim(design)
    options = _native.from_json(design.recipe.options)
    if horizon := options.get("horizon"):
        text += f", as a forecast with a horizon of {horizon}"
    if (photons := options.get("photons")) and not _core.is_cascade(design):
        text += f", with {photons:,g} photons"
    return text


class LeadingFigure:
    """The figure to lead with: an error in the user's units, wherever there is one."""

    def __init__(self, design: _core.Design, scores: Scores) -> None:
        units = common_units(design) if "rmse" in scores.figures else None
        self.name: str = scores.name if units is None else "rmse"
        self.units = f" {units}" * bool(units)
        self.is_weighted = bool(design.summary.column_weights.size)

    def of(self, scores: Scores) -> str:
        return figure_text(self.name, scores.figures[self.name].value) + self.units


def output_errors(design: _core.Design, scores: Scores) -> list[str]:
    """The typical error of each target or amount, in its own units."""
    pairs = zip(scores.output_errors, output_units(design), strict=True)
    return [f"{figure_text('rmse', error)} {units}".rstrip() for error, units in pairs]


def claim(figure: LeadingFigure, assessment: Assessment) -> str:
    ours, name = assessment.designed, figure.name
    claim = f"Its {'simulated ' * assessment.simulated}{FIGURE_WORDS[name]} is {figure.of(ours)}."
    if assessment.existing:
        claim += f" {_gain(figure, ours, assessment.existing)}"
    if "calendar_alone" in ours.figures:
        rivals = (
            f"{figure_text('relative_error', ours.figures[key].value)} {how}"
            for key, how in _RIVALS.items()
            if key in ours.figures and key != name
        )
        subject = "It would be" if name == "relative_error" else "The relative error is"
        claim += f" {subject} {', and '.join(rivals)}."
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


def total_cost(design: _core.Design, assessment: Assessment | None) -> str:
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
