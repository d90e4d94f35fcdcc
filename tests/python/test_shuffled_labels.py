"""With labels that say nothing, every accuracy that is reported must be at chance.

There are more columns than rows, so a design that saw its test rows would score far above it.
"""

import numpy as np
import pytest

import fewsense as fs

N_ROWS = 120
# A little over three standard errors.
CHANCE = pytest.approx(0.5, abs=0.16)

rng = np.random.default_rng(0)
COUNTS = rng.poisson(rng.gamma(1, 4, size=(N_ROWS, 130)))
LABELS = rng.permutation(N_ROWS) % 2

MODELS = {
    "sensors": lambda: fs.SensorClassifier(12),
    "counts": lambda: fs.CountClassifier(2),
    "projections": lambda: fs.ProjectionClassifier(2),
    "spectra": lambda: fs.SpectrumClassifier(2, photons=1e4),
    "sensor cascade": lambda: fs.Cascade(fs.SensorClassifier(12, decoder="linear")),
    "spectrum cascade": lambda: fs.Cascade(
        fs.SpectrumClassifier(2, photons=2000), min_exposure=1000, max_cost=2000
    ),
}
OWN_FIGURES = {
    fs.SpectrumClassifier: ["error_rate_"],
    fs.Cascade: ["error_rate_", "fixed_error_rate_", "equal_cost_error_rate_"],
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", MODELS)
def test_an_assessment_and_a_designs_own_figures(family):
    model = MODELS[family]().fit(COUNTS, LABELS)
    found = fs.assess(model, COUNTS, LABELS, n_splits=2)
    for scores in (found.designed, found.random, found.everything):
        assert scores.value < 0.5 + 0.2
        assert scores.low < 0.5
    assert any("better than guessing" in remark for remark in found.remarks)
    for figure in OWN_FIGURES.get(type(model), ()):
        assert getattr(model, figure) > 0.5 - 0.16


def test_every_point_of_every_curve():
    model = fs.SensorClassifier(12, decoder="linear").fit(COUNTS, LABELS)
    assert fs.evaluate(model, COUNTS, LABELS).low > 0.7, "this data would not show a leak"
    against = ["measurements", "rows", "noise", "failure"]
    curves = fs.evaluation.curves(
        model, COUNTS, LABELS, against=against, values=[3, 12], existing=[0, 1], target=0.7
    )
    points = [point for curve in curves for series in curve.series.values() for point in series]
    assert len(points) > 30
    assert all(point.value == CHANCE for point in points)
    assert curves[0].smallest is None
