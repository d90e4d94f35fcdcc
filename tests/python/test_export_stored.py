"""Every stored form of design is exported, fits a Cortex-M, and gives its stored answers."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import fewsense as fs
from commands import refusal, run
from exported import STRICT, compiled
from fewsense.export.c_header import write_c

FOLDER = Path(__file__).parents[1] / "designs"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_its_exports_give_its_answers(path, tmp_path):
    stored = json.loads((FOLDER / "answers" / path.name).read_bytes())
    readings, values = (np.array(stored[name], np.float32) for name in ("readings", "values"))
    library, found = compiled(fs.load(path), tmp_path), np.zeros_like(values)
    assert library.probe_self_test() == 1
    for sample, outputs in zip(readings, found, strict=True):
        library.probe_decode(sample.ctypes, outputs.ctypes)
    np.testing.assert_allclose(found, values, rtol=1e-4, atol=1e-3)

    command = f"export {path} --format onnx -o {tmp_path}/probe.onnx"
    if any(word in path.stem for word in ("spectrum", "topics", "cascade")):
        assert "export this one as C" in refusal(command)
        return
    run(command)
    session = onnxruntime.InferenceSession(tmp_path / "probe.onnx")
    np.testing.assert_allclose(session.run(None, {"readings": readings})[0], values, 1e-4, 1e-3)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs gcc-arm-none-eabi")
@pytest.mark.parametrize(
    "name",
    [
        "sensor_classifier_blend",
        "sensor_reconstructor_curved",
        "sensor_reconstructor_series",
        "sensor_cascade_latent",
        "count_classifier_network",
        "count_topics",
        "spectrum_classifier",
        "spectrum_unmixer",
        "spectrum_cascade",
    ],
)
def test_it_builds_for_a_cortex_m_in_the_memory_that_is_printed(name, tmp_path):
    footprint = write_c(fs.load(FOLDER / f"{name}_v2.json").design_, tmp_path / "probe.h")
    assert str(footprint) in run(f"export {FOLDER}/{name}_v2.json --format c -o {tmp_path}/probe.h")
    main = "int main(void) { return probe_self_test(); }\n"
    (tmp_path / "main.c").write_text('#include "probe.h"\n' + main)
    target = ["-mcpu=cortex-m4", "-mthumb", "-Os", "--specs=nano.specs", "--specs=nosys.specs"]
    subprocess.run(
        ["arm-none-eabi-gcc", *STRICT, *target, "main.c", "-lm"], cwd=tmp_path, check=True
    )

    def tool(name):
        command = [f"arm-none-eabi-{name}", "a.out"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    code, data, ram = map(int, tool("size").splitlines()[1].split()[:3])
    assert 0 < code + data - footprint.tables < 24 * 1024
    assert abs(data + ram - footprint.ram) < 1024
    assert "malloc" not in tool("nm")
