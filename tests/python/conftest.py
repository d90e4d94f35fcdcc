import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[2]

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Tests that start the command line run this tree's package.
os.environ["PYTHONPATH"] = str(ROOT / "python")


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the project."""
    folder = Path(os.environ.get("FEWSENSE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set FEWSENSE_DATA to their folder")
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs a test's body on each device."""
    import fewsense as fs

    try:
        fs.information([[1]], fs.sources.GammaFactors([[1]]), n_samples=1, device=request.param)
    except ValueError as error:
        pytest.skip(str(error))
    return request.param
