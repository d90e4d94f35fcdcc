"""A design as one C99 header, which needs only libm."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import fewsense
from fewsense import _core, _native
from fewsense.export import c_counts, c_pipeline, c_sensor_cascade, c_series, c_spectra
from fewsense.export.source import Source, quoted
from fewsense.export.stages import decoder_of
from fewsense.io.writing import atomic

#: A writer defines `FS_answer`, which c/frame.h calls, and returns a few typical samples' readings.
#: The first whose field a decoder has is its own.
_WRITERS = {
    "series": c_series.write,
    "transforms": c_pipeline.write,
    "least_support": c_spectra.write_classifier,
    "n_wanted": c_spectra.write_unmixer,
    "emphasis": c_spectra.write_cascade,
    "policy": c_sensor_cascade.write,
    "least_total": c_counts.write_classes,
    "amounts": c_counts.write_topics,
}
_TOLERANCE = 1e-3
_MOST_TESTED_OUTPUTS = 16

_FILE = """\
/* A decoder from fewsense {version}, for a {task}. It is C99, and needs only libm.
 *
 * Include it in one source file as it is. In any other, define FS_DECLARATIONS_ONLY first. */
#ifndef FS_INCLUDED
#define FS_INCLUDED

{declarations}

#ifndef FS_DECLARATIONS_ONLY
{definitions}
#endif
#endif
"""


@dataclass(frozen=True)
class Footprint:
    """Bytes on a 32-bit processor, in double precision. The code and libm come on top."""

    tables: int
    ram: int

    def __str__(self) -> str:
        tables, ram = self.tables / 1024, self.ram / 1024
        return (
            f"{tables:,.1f} KB of flash for its tables, under 24 KB for its code, "
            f"and {ram:,.1f} KB of RAM"
        )


def _add_names(source: Source, name: str, names: list[str]) -> None:
    if names:
        source.declarations.append(f"extern const char* const FS_{name}[{len(names)}];")
        items = ",\n  ".join(map(quoted, names))
        source.tables.append(f"const char* const FS_{name}[{len(names)}] = {{\n  {items}}};")
        source.table_bytes += sum(len(text.encode(errors="replace")) + 5 for text in names)


def _add_self_test(source: Source, design: _core.Design, typical: NDArray[np.float64]) -> None:
    """The typical samples, then one with a dead reading and one with an impossible reading."""
    samples = np.vstack([typical, typical[-1:], typical[-1:]]).astype(np.float32)
    samples[-2:, 0] = np.nan, -999_999
    with _native.running() as context:
        outputs = np.array(design.decode(_native.as_data(samples), context).values)
    valid = np.flatnonzero(np.isfinite(outputs).all(0))
    tested = valid[:: max(1, -(-len(valid) // _MOST_TESTED_OUTPUTS))]
    outputs = outputs[:, tested]
    is_label = design.question == _core.Question.label
    # A field near 300 must be right to a share of how it varies, as far as a float can hold that.
    scales = 1 if is_label else np.ptp(outputs, axis=0).max() + 1e-3 * abs(outputs).max(0)
    source.define(N_TESTS=len(samples), N_TESTED=len(tested), HAS_CLASSES=is_label)
    source.table(samples, "test_readings")
    source.table(tested, "tested", "long")
    source.table(outputs, "test_outputs", "float")
    source.table(np.ones(len(tested)) * _TOLERANCE * scales, "test_tolerances", "float")


def write_c(design: _core.Design, path: str | os.PathLike[str]) -> Footprint:
    """Writes NAME.h, which defines `int NAME_decode(const float* readings, float* outputs)`."""
    name = Path(path).stem
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError(
            f"the header's name, {name!r}, begins its functions' names, so it must be a letter "
            "and then letters, digits or underscores"
        )
    source, decoder = Source(), decoder_of(design)
    source.define(public=True, N_READINGS=design.n_readings, N_OUTPUTS=design.n_outputs)
    source.include("interface", public=True)
    if design.measurements.kind != _native.Kind.all_columns:
        _add_names(source, "reading_names", _native.reading_names(design))
    _add_names(source, "output_names", design.output_names)
    source.buffer(design.n_readings, "screened")
    writer = next((write for field, write in _WRITERS.items() if field in decoder), None)
    if writer is None:
        raise ValueError(f"the decoder of a {design.recipe.task} cannot be written as C")
    _add_self_test(source, design, writer(source, decoder, design))
    source.include("frame")
    text = _FILE.format(
        version=fewsense.__version__,
        task=design.recipe.task.replace("_", " "),
        declarations="\n".join(source.declarations),
        definitions="\n".join([*source.tables, "", *source.functions]),
    )
    with atomic(path) as draft:
        draft.write_text(re.sub(r"\bFS_", f"{name}_", text), "ascii")
    return Footprint(source.table_bytes, source.ram_bytes)
