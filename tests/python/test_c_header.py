from pathlib import Path

from fewsense import _core


def test_the_c_header_has_the_packages_version():
    header = (Path(__file__).parents[2] / "include" / "fewsense" / "fewsense.h").read_text()
    assert f'#define FEWSENSE_HEADER_VERSION "{_core.__version__}"' in header
