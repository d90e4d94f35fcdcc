"""Exported decoders give the library's answers, also for dead, wild and unfamiliar readings."""

import ctypes
import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import fewsense as fs
from decoders import EXACT, EXACT_COUNTS, KINDS, LEARNED, TABLE, answers, fitted, with_first
from exported import STRICT, compiled
from fewsense.export.c_header import write_c
from fewsense.export.onnx_model import write_onnx

pytestmark = pytest.mark.filterwarnings("ignore:some readings", "ignore:many samples")
NAMES = ['a"b\\', "*/ #error ??/", "FS_N_READINGS\n", "é—%s"]


def hard_samples(name):
    """Ordinary samples, then dead, impossible, contradicting and unfamiliar ones."""
    model, readings = fitted(name)
    rows, rng = readings[:30], np.random.default_rng(0)
    spread = np.round if name in EXACT or "counts" in name else np.asarray
    samples = [
        rows,
        with_first(rows[:4], np.nan),
        np.where(rng.random(rows[:8].shape) < 0.4, np.nan, rows[:8]),
        rows[:1] * np.nan,
        with_first(rows[:2], -9999.0),
        with_first(rows[:6], spread(rows[:6, :1] + 3 * readings[:, 0].std())),
        spread(abs(rows[:6] + 3 * (rows[:6] - readings.mean(0)))),
    ]
    if name.startswith(("counts", "topics")):
        samples += [with_first(rows[:2], 1e6), 50 * rows[:2]]
    return model, np.vstack(samples).astype(np.float32)


def assert_close(found, expected):
    scale = np.nanmax(np.ptp(expected, axis=0), initial=0) if expected.size else 0
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-3 * min(scale, 1) + 1e-7)


@pytest.mark.parametrize("name", [*LEARNED, *EXACT_COUNTS])
def test_the_c_header_agrees_with_the_library(name, tmp_path):
    model, samples = hard_samples(name)
    values, deviations = answers(model, samples)
    library = compiled(model, tmp_path)
    assert library.probe_self_test() == 1
    found = np.zeros((2, *values.shape), np.float32)
    suspects, recognised = np.zeros(samples.shape, np.uint8), np.zeros((len(samples), 1), np.int32)
    labels = [
        library.probe_decode_fully(*(part.ctypes for part in row))
        for row in zip(samples, *found, suspects, recognised, strict=True)
    ]
    assert_close(found[0], values)
    assert_close(found[1][:, : deviations.shape[1]], deviations)
    np.testing.assert_array_equal(suspects, model.suspects(samples))
    np.testing.assert_array_equal(recognised[:, 0], model.recognises(samples))
    assert labels[:30] == (values[:30].argmax(1) * hasattr(model, "classes_")).tolist()


@pytest.mark.parametrize("name", [*LEARNED, "counts, Poisson"])
def test_the_onnx_model_agrees_with_the_library(name, tmp_path):
    model, samples = hard_samples(name)
    write_onnx(model.design_, tmp_path / "probe.onnx")
    onnx.checker.check_model(tmp_path / "probe.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "probe.onnx")
    for rows in (samples, samples[:30]):
        assert_close(session.run(["outputs"], {"readings": rows})[0], answers(model, rows)[0])


def test_users_names_stay_text(tmp_path):
    table = pd.DataFrame(TABLE[:, :4], columns=NAMES)
    model = fs.SensorClassifier(4, include=NAMES, decoder="linear").fit(
        table, np.array(NAMES)[KINDS]
    )
    library = compiled(model, tmp_path)
    for symbol, names in (("reading", NAMES), ("output", model.classes_.tolist())):
        texts = (ctypes.c_char_p * len(names)).in_dll(library, f"probe_{symbol}_names")
        assert [text.decode() for text in texts] == names
    write_onnx(model.design_, tmp_path / "probe.onnx")
    stored = {p.key: json.loads(p.value) for p in onnx.load(tmp_path / "probe.onnx").metadata_props}
    assert stored == {"reading_names": NAMES, "output_names": model.classes_.tolist()}


def test_the_self_test_notices_a_damaged_table(tmp_path):
    write_c(fitted("regressor")[0].design_, tmp_path / "probe.h")
    text = (
        (tmp_path / "probe.h")
        .read_text()
        .replace("probe_baseline[] = {", "probe_baseline[] = {1 +")
    )
    (tmp_path / "main.c").write_text(text + "int main(void) { return probe_self_test(); }\n")
    subprocess.run(["cc", *STRICT, "main.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


def test_what_cannot_be_exported_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="'my-probe'"):
        write_c(fitted("regressor")[0].design_, tmp_path / "my-probe.h")
    with pytest.raises(ValueError, match="export this one as C"):
        write_onnx(fitted("spectra")[0].design_, tmp_path / "probe.onnx")
    assert not list(tmp_path.iterdir())
