import os
from pathlib import Path

import pytest
from hypothesis import settings

import fewsense as fs

ROOT = Path(__file__).resolve().parents[2]

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Tests that start the command line run the package under test.
os.environ["PYTHONPATH"] = str(Path(fs.__file__).parents[1])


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
    try:
        fs.information([[1]], fs.sources.GammaFactors([[1]]), n_samples=1, device=request.param)
    except ValueError as error:
        pytest.skip(str(error))
    return request.param
