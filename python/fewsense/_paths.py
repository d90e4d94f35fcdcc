"""Where pip put the C and C++ library."""

from pathlib import Path


def get_include() -> str:
    """The folder that holds `fewsense/fewsense.h`, and the C++ headers beside it."""
    return str(Path(__file__).parent / "include")


def get_library_dir() -> str:
    """The folder that holds `libfewsense`, and its CMake package in `cmake/fewsense`."""
    return str(Path(__file__).parent / "lib")
