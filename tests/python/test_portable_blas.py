"""A C or C++ program that links pip's library has no SciPy, and gets the same designs."""

import subprocess
import sys

import numpy as np

PROGRAM = """
import sys
import numpy as np
from fewsense import _core
if sys.argv[1] == "portable":
    _core.load_scipy_blas = lambda: None
import fewsense as fs

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 6)) @ rng.normal(size=(6, 40)) + 0.3 * rng.normal(size=(150, 40))
found = []
for model in (fs.SensorReconstructor(5), fs.ProjectionReconstructor(4, method="random")):
    readings = model.fit(X).transform(X)
    readings[::3, 0] = np.nan
    found += model.decode(readings, return_std=True)
np.save(sys.argv[2], found)
"""


def test_the_portable_routines_agree_with_scipys(tmp_path):
    for kind in ("scipy", "portable"):
        subprocess.run([sys.executable, "-c", PROGRAM, kind, tmp_path / kind], check=True)
    scipys, ours = np.load(tmp_path / "scipy.npy"), np.load(tmp_path / "portable.npy")
    np.testing.assert_allclose(ours, scipys, atol=1e-3)
    assert not np.array_equal(ours, scipys)
