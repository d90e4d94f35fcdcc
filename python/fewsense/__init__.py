"""Design the few measurements that answer a question, and the decoder for their readings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewsense.estimator import load as load

# Imported on first use, because scikit-learn takes a second that the command line often need not.
_MODULE_OF = {
    "SensorClassifier": "sensors",
    "SensorRegressor": "sensors",
    "SensorReconstructor": "sensors",
    "bands": "sensors",
    "CountClassifier": "counts",
    "CountTopics": "counts",
    "SpectrumClassifier": "spectra",
    "SpectrumUnmixer": "spectra",
    "ProjectionClassifier": "projections",
    "ProjectionReconstructor": "projections",
    "Cascade": "cascade",
    "information": "sources",
    "assess": "evaluation",
    "evaluate": "evaluation",
    "curve": "evaluation",
    "load": "estimator",
    "get_include": "_paths",
    "get_library_dir": "_paths",
    "__version__": "_core",
}
_SUBMODULES = ("datasets", "evaluation", "io", "plots", "report", "scores", "sources")

__all__ = [name for name in _MODULE_OF if not name.startswith("_")]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"fewsense.{name}")
    if name in _MODULE_OF:
        return getattr(import_module(f"fewsense.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'fewsense' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, *_SUBMODULES])
