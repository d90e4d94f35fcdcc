"""Pictures of designs and their scores, as matplotlib figures. The report is made of these."""

from fewsense.plots.designs import chosen, discriminant, gains, measurements, modes, singular_values
from fewsense.plots.scores import calibration, cascade, confusion, curve, errors

__all__ = [
    "calibration",
    "cascade",
    "chosen",
    "confusion",
    "curve",
    "discriminant",
    "errors",
    "gains",
    "measurements",
    "modes",
    "singular_values",
]
