"""Pictures of designs and their scores, as matplotlib figures. The report is made of these."""

from fewsense.plots.designs import (
    correlations,
    discriminant,
    gains,
    measurements,
    modes,
    singular_values,
)
from fewsense.plots.scores import calibration, cascade, confusion, curve, errors
from fewsense.plots.sites import chosen

__all__ = [
    "calibration",
    "cascade",
    "chosen",
    "confusion",
    "correlations",
    "curve",
    "discriminant",
    "errors",
    "gains",
    "measurements",
    "modes",
    "singular_values",
]
