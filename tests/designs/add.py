"""Writes the designs below that are not stored yet, each with the answers that it gives.

A stored design stands for the files that users hold, so it is never written again. Each is stored
once for each version of the format. When a decoder gains a new form, add it under a new name.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import fewsense as fs
from fewsense import _core, _native

FOLDER = Path(__file__).parent
VERSION = 2
RNG = np.random.default_rng(0)

KINDS = np.arange(240) % 3
LABELS = np.array(["ant", "bee", "éft"])[KINDS]
COUNTS = RNG.poisson(np.where(np.arange(6) % 3 == KINDS[:, None], 24, 15))
TABLE = pd.DataFrame(COUNTS + RNG.normal(size=COUNTS.shape), columns=list("abcdef"))
SQUARE = RNG.uniform(-1, 1, (400, 3))
CROSSED = (SQUARE[:, 0] * SQUARE[:, 1] > 0).astype(int)
PHASES = RNG.uniform(0, 6, (120, 1))
WAVES = np.sin(PHASES + np.arange(8)) + RNG.normal(0, 0.05, (120, 8))
AXIS = np.linspace(400, 1500, 12)
SPECTRA = 0.1 + np.exp(-(((AXIS - np.array([[600], [900], [1200]])) / 200) ** 2))
NAMES = ["acetone", "benzene", "toluene"]
WIDE = np.hstack([COUNTS[:24], RNG.poisson(2, (24, 254))])
CURVE = np.sin(PHASES * np.arange(1, 4) / 3)
HOURS = np.datetime64("2024-01-01T00") + np.arange(96)
TIDES = (
    np.sin(np.arange(96)[:, None] * [0.4, 0.4, np.pi / 12] + np.arange(3)) + COUNTS[:96, :3] / 50
)
REAL_INSTRUMENT = {"dark": 0.05, "background": 0.01, "leakage": 0.02, "two_detectors": True}
PERFECT = {"closed_set": True, "shift": 0, "blur": 0, "tilt": 0, "fluorescence_level": 0}
BRANCHES = SQUARE[:240]
BRANCHED = (abs(np.where(BRANCHES[:, 0] > 0, *BRANCHES[:, 1:].T)) > 0.5 + BRANCHES[:, 0] / 3) * 1
SKEWED = np.exp(3 * SQUARE[:120])
LOOP = np.sin(PHASES * np.arange(1, 5)) + RNG.normal(0, 0.01, (120, 4))
SPARE = RNG.normal(size=(200, 16))
UNEVEN = SQUARE[:, 0] + np.exp(2 * SQUARE[:, 1]) * RNG.normal(0, 0.1, 400)
NORMAL = np.random.default_rng(0).normal(size=(300, 3)) + 2 * np.eye(3)[np.arange(300) % 3]
CHECKERED = (np.floor(NORMAL[:, :2] / 1.5).sum(axis=1) % 2).astype(int)
REPLICATES = RNG.poisson(300 * np.tile(SPECTRA, (5, 1)) * RNG.uniform(0.8, 1.2, (15, 12)))
AMOUNTS = RNG.dirichlet(np.ones(3), 15)
MIXTURES = RNG.poisson(3000 * AMOUNTS @ SPECTRA)

DESIGNS = {
    "sensor_classifier": (fs.SensorClassifier(3, decoder="linear"), TABLE, LABELS),
    "sensor_classifier_network": (fs.SensorClassifier(2, max_decoder_bytes=1500), SQUARE, CROSSED),
    "sensor_classifier_blend": (
        fs.SensorClassifier(2, max_decoder_bytes=150_000),
        NORMAL,
        CHECKERED,
    ),
    "sensor_classifier_ranks": (fs.SensorClassifier(2), SKEWED, SQUARE[:120, :2].sum(axis=1) > 0),
    "sensor_classifier_spares": (fs.SensorClassifier(16), SPARE, SPARE[:, 0] > SPARE[:, 1]),
    "sensor_regressor_trees": (
        fs.SensorRegressor(2, max_decoder_bytes=40_000),
        SQUARE[:100],
        1.0 * CROSSED[:100],
    ),
    "sensor_regressor_noise": (fs.SensorRegressor(2), SQUARE, UNEVEN),
    "sensor_reconstructor_curved": (fs.SensorReconstructor(3, weights=[1, 2, 1, 1]), LOOP, None),
    "sensor_reconstructor_forecast": (fs.SensorReconstructor(1, horizon="2h"), TIDES, None),
    "sensor_reconstructor_model": (fs.SensorReconstructor(2), WAVES, None),
    "sensor_classifier_everything": (fs.SensorClassifier(None), WIDE, LABELS[:24]),
    "sensor_regressor_everything": (fs.SensorRegressor(None), WIDE, WIDE[:, 0] * 0.5),
    "sensor_regressor": (fs.SensorRegressor(2), SQUARE[:40], np.sin(3 * SQUARE[:40, 0])),
    "sensor_reconstructor": (fs.SensorReconstructor(3, method="qr"), WAVES, None),
    "sensor_reconstructor_everything": (fs.SensorReconstructor(None), WAVES[:30], None),
    "sensor_reconstructor_series": (fs.SensorReconstructor(1), TIDES, None),
    "sensor_regressor_catalogue": (
        fs.SensorRegressor(2, catalogue=fs.bands(6, 2)),
        COUNTS[:40],
        COUNTS[:40, 0],
    ),
    "sensor_cascade": (fs.Cascade(fs.SensorClassifier(3, decoder="linear")), TABLE, LABELS),
    "sensor_cascade_latent": (fs.Cascade(max_cost=2), BRANCHES, BRANCHED),
    "sensor_cascade_ranks": (
        fs.Cascade(fs.SensorClassifier(3, decoder="linear")),
        np.exp(2 * NORMAL),
        np.arange(300) % 3,
    ),
    "sensor_regressor_cascade": (
        fs.Cascade(fs.SensorRegressor(2), max_deviation=0.3),
        SQUARE[:60],
        SQUARE[:60] @ [2, 0.3, 0],
    ),
    "count_classifier": (fs.CountClassifier(3, method="gradient"), COUNTS, LABELS),
    "count_classifier_network": (fs.CountClassifier(3), COUNTS, LABELS),
    "count_classifier_everything": (fs.CountClassifier(None), COUNTS, LABELS),
    "count_classifier_panel": (
        fs.CountClassifier(2, max_columns_per_mask=1, costs=[1, 2, 1, 2, 1, 2]),
        COUNTS,
        LABELS,
    ),
    "count_topics_weighted": (
        fs.CountTopics(3, n_topics=2, dark=1, efficiency_cv=0.3),
        COUNTS,
        None,
    ),
    "count_topics_everything": (fs.CountTopics(None, n_topics=2), WIDE, None),
    "count_topics": (fs.CountTopics(3, n_topics=3), COUNTS, None),
    "spectrum_classifier": (fs.SpectrumClassifier(2, photons=30), SPECTRA, NAMES),
    "spectrum_classifier_dark": (
        fs.SpectrumClassifier(2, photons=30, **REAL_INSTRUMENT),
        SPECTRA,
        NAMES,
    ),
    "spectrum_classifier_closed": (fs.SpectrumClassifier(2, photons=30, **PERFECT), SPECTRA, NAMES),
    "spectrum_classifier_everything": (fs.SpectrumClassifier(None, exposure=2), SPECTRA, NAMES),
    "spectrum_unmixer": (fs.SpectrumUnmixer(4, photons=500, dark=0.01), SPECTRA, NAMES),
    "spectrum_classifier_replicates": (fs.SpectrumClassifier(2, photons=30), REPLICATES, NAMES * 5),
    "spectrum_unmixer_mixtures": (fs.SpectrumUnmixer(4, photons=500), MIXTURES, AMOUNTS),
    "spectrum_cascade": (
        fs.Cascade(fs.SpectrumClassifier(2, photons=30), error_rate=0.05, max_masks=6),
        SPECTRA,
        NAMES,
    ),
    "projection_classifier": (fs.ProjectionClassifier(2), TABLE, LABELS),
    "projection_reconstructor": (fs.ProjectionReconstructor(2, noise=0.1), WAVES, None),
    "projection_reconstructor_network": (fs.ProjectionReconstructor(1), CURVE, None),
    "projection_reconstructor_everything": (fs.ProjectionReconstructor(None), WAVES, None),
}


def listed(matrix):
    return [[value if np.isfinite(value) else "NaN" for value in row] for row in matrix.tolist()]


def answers_of(design, rows):
    with _native.running() as context:
        measured = design.measure(_native.as_data(rows), context)
        counted = design.measurements.kind == _native.Kind.masks and not _core.is_cascade(design)
        readings = np.vstack([measured, measured[:1]]).round(0 if counted else 6)
        readings[-1, 0] = np.nan
        answers = design.decode(_native.as_data(readings), context, design.gives_deviations)
    return {
        "rows": listed(rows),
        "measured": listed(measured),
        "readings": listed(readings),
        "values": listed(answers.values),
        "deviations": listed(answers.deviations),
        "labels": [design.output_names[label] for label in answers.labels],
        "recognised": answers.recognised.tolist(),
    }


for name, (model, X, y) in DESIGNS.items():
    path = FOLDER / f"{name}_v{VERSION}.json"
    if path.exists():
        continue
    extra = {"axis": AXIS, "unit": "1/cm"} if X is SPECTRA else {}
    if name.endswith("_model"):
        model.fit_covariance(np.cov(X.T))
    elif X is MIXTURES:
        model.fit_mixtures(X, y)
    else:
        model.fit(X, y, **({"times": HOURS} if X is TIDES else extra))
    if name in ("sensor_classifier", "spectrum_unmixer"):
        fs.assess(model, X, y)
    model.save(path)
    assert json.loads(path.read_bytes())["version"] == VERSION
    answers = answers_of(model.design_, np.asarray(X, float)[:3])
    (FOLDER / "answers" / path.name).write_text(json.dumps(answers) + "\n")
