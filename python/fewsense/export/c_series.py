"""A decoder that was fitted with times, in C: the plain one, and beside it one with a state."""

import re

import numpy as np

from fewsense import _core
from fewsense.export import c_pipeline
from fewsense.export.source import Source
from fewsense.export.stages import Fields, numbers

#: Any name of the header's own, but those that both pipelines share.
_OWN_NAME = re.compile(r"\bFS_(?!(real|MATH|N_OUTPUTS)\b)")


def _add_timed_pipeline(source: Source, stages: Fields, n_inputs: int) -> None:
    """Defines `FS_timed_answer`."""
    own = Source()
    own.define(N_READINGS=n_inputs)
    c_pipeline.add_pipeline(own, stages, n_inputs)
    for part, lines in ((source.tables, own.tables), (source.functions, own.functions)):
        part += [_OWN_NAME.sub("FS_timed_", line) for line in lines]
    source.table_bytes += own.table_bytes
    source.ram_bytes += own.ram_bytes


def write(source: Source, decoder: Fields, design: _core.Design) -> np.ndarray:
    typical = c_pipeline.write(source, decoder, design)
    series, n = decoder["series"], design.n_readings
    source.include("series_interface", public=True)
    if not series["stages"]:
        source.include("series_untimed")
        return typical
    n_inputs = len(series["stages"]["transforms"][0]["mean"])
    _add_timed_pipeline(source, series["stages"], n_inputs)
    calendar, history = series["calendar"], series["history"]
    n_features, n_modes = series["mode_amounts"].shape
    n_averages = len(history["time_constants"])
    source.define(
        **{name.upper(): count for name, count in calendar.items() if name != "trusted"},
        N_FEATURES=n_features,
        N_CALENDAR_MODES=n_modes,
        N_AVERAGES=n_averages,
    )
    # Dates need double precision, whatever the rest is in.
    source.tables.append(f"#define FS_HORIZON {float(series['horizon'])!r}")
    source.tables.append(f"#define FS_LONGEST_STEP {float(history['longest_step'])!r}")
    source.table(calendar["trusted"] or np.ones(43), "trusted", "unsigned char")
    for name in ("time_constants", "least_weights"):
        source.table(numbers(history[name]), name)
    for name in ("usual_readings", "mode_amounts"):
        source.table(series[name], name)
    source.table(series["mode_patterns"], "mode_patterns", "float")
    runs = (decoder["limits"] or {}).get("longest_run")
    source.table(runs or np.zeros(n), "longest_run", "long")
    for name, size in (("features", n_features), ("amounts", n_modes), ("series_inputs", n_inputs)):
        source.buffer(size, name)
    source.ram_bytes += 8 * n * (4 + 2 * n_averages)
    source.include("calendar", "series")
    return typical
