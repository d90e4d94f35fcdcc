"""What a spectral design's simulations found, as `show` gives it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fewsense import _core
from fewsense._native import from_json
from fewsense.io.descriptions import is_timed

#: The share of strangers for which `design` finds the light, unless it is told another.
USUAL_STRANGER_RATE = 0.1


def note_light_needed(model: Any, stranger_rate: float | None = None) -> None:
    """Keeps in a classifier's design the light for 1% of errors, and for that rate of strangers."""
    design = model.design_
    needed = {"share": stranger_rate or USUAL_STRANGER_RATE, "photons": None}
    design.set_note("photons_for_1_percent", "null")
    with suppress(ValueError):  # substances that cannot be told apart are a warning already
        design.set_note("photons_for_1_percent", json.dumps(model.photons_for_error(0.01)))
    if model.stranger_rate_ is not None:
        with suppress(ValueError):  # no light is enough, which is said
            needed["photons"] = model.photons_for_strangers(needed["share"])
        design.set_note("photons_for_strangers", json.dumps(needed))


def spectral_facts(design: _core.Design) -> dict[str, Any]:
    """Those that do not apply are None."""
    found, stated = design.summary.spectra, from_json(design.recipe.options)
    unit = None
    if design.question.name == "amounts":
        by_light = not is_timed(design) and stated.get("amount_unit") != "references"
        unit = "targets" if found.from_mixtures else "light" if by_light else "references"
    return {
        **{n: getattr(found, n) for n in ("refusal_rate", "stranger_rate", "mean_steps")},
        **{
            name: json.loads(design.notes.get(name, "null"))
            for name in ("photons_for_1_percent", "photons_for_strangers")
        },
        "amount_unit": unit,
    }


def spectral_sentences(design: _core.Design) -> Iterator[str]:
    """The same facts in words."""
    facts, timed = spectral_facts(design), is_timed(design)

    def light(total: float) -> str:
        return f"an exposure of {total:.3g}" if timed else f"{total:,.0f} photons"

    if steps := facts["mean_steps"]:
        unit = "the exposure's unit of time" if timed else "photons"
        yield f"Costs are in {unit}. A sample takes {steps:.3g} steps, on average."
    if isinstance(total := facts["photons_for_1_percent"], float):
        yield f"In simulation, an error of 1% needs {light(total)}."
    elif "photons_for_1_percent" in design.notes:
        yield "In simulation, no light brings the error to 1% with these masks."
    if facts["amount_unit"]:
        yield _AMOUNT_UNITS[facts["amount_unit"]]
    if (passed := facts["stranger_rate"]) is None:
        return
    if facts["amount_unit"]:
        advice = " Spare masks, with enough light, catch more." * (passed > 0.2)
        yield f"In simulation, {passed:.0%} of contaminated samples pass as fitting.{advice}"
        return
    cascade = design.summary.cascade
    refused = cascade.unsure_rate if cascade else facts["refusal_rate"] or 0
    text = (
        f"In simulation, {passed:.0%} of substances outside the library get a name, and "
        f"{refused:.1%} of good samples are refused."
    )
    match facts["photons_for_strangers"]:
        case {"share": float(share), "photons": float(total)}:
            text += f" Naming only {share:.0%} of those strangers needs {light(total)}."
        case {"share": float(share)}:
            text += f" No light brings the strangers to {share:.0%}; that takes more masks."
    yield text


_AMOUNT_UNITS = {
    "light": "Amounts are of light: 1 gives the design's photons, whatever the substance.",
    "references": "Amounts are in units of the references as supplied: 1 is that spectrum.",
    "targets": "Amounts are in the units of the calibration mixtures' targets.",
}
