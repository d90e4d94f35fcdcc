"""Several variables at the same places, side by side in one row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewsense.io.dataset import Dataset
from fewsense.io.files import check_size
from fewsense.io.layout import Axis, Layout


def side_by_side(parts: Sequence[Dataset]) -> Dataset:
    """The variables' columns in turn. Those at one place are a device: one probe reads them all."""
    first = parts[0]
    names = [part.layout.variable for part in parts]
    if len(set(names)) < len(names) or not all(isinstance(p.values, np.ndarray) for p in parts):
        raise ValueError("variables that are read together must be different dense arrays")
    for part in parts[1:]:
        ours, theirs = first.times, part.times
        differ = ours is not None and theirs is not None and not np.array_equal(ours, theirs)
        if differ or len(part.values) != len(first.values):
            raise ValueError(f"{part.layout.variable} and {names[0]} are not for the same times")
    widths = [part.values.shape[1] for part in parts]
    check_size((len(first.values), sum(widths)))
    located = [_points(part) for part in parts]
    shared = [name for name in located[0] if all(name in own for own in located)]
    if not shared:
        raise ValueError(f"{' and '.join(names)} share no coordinates")
    places = np.vstack([np.transpose([own[name].values for name in shared]) for own in located])
    probes = np.unique(np.nan_to_num(places), axis=0, return_inverse=True)[1].ravel()
    points = [replace(located[0][n], values=places[:, k].tolist()) for k, n in enumerate(shared)]
    points.append(Axis("variable", np.repeat(np.arange(float(len(parts))), widths).tolist()))
    # The geometry is kept once.
    layouts = [first.layout] + [
        replace(p.layout, mesh={key: v for key, v in p.layout.mesh.items() if key == "at_nodes"})
        for p in parts[1:]
    ]
    layout = Layout(
        points=tuple(points),
        variable=",".join(names),
        column_units=tuple(np.repeat([part.layout.units for part in parts], widths).tolist()),
        parts=tuple(layouts),
    )
    per_column = {
        name: np.concatenate([part.variables[name] for part in parts])
        for name in first.variables
        if all(np.shape(p.variables.get(name, ())) == p.values.shape[1:] for p in parts)
        if widths[0] != len(first.values)
    }
    labels = [
        f"{name} {own}" for name, p in zip(names, parts, strict=True) for own in p.names or ()
    ]
    return replace(
        first,
        values=np.hstack([part.values for part in parts]),
        names=labels if len(labels) == sum(widths) else None,
        layout=layout,
        variables=first.variables | per_column,
        devices=[f"place {probe}" for probe in probes.tolist()],
        remarks=list(dict.fromkeys(remark for part in parts for remark in part.remarks)),
    )


def _points(part: Dataset) -> dict[str, Axis]:
    """Each coordinate of every column; their numbers, if they have no places."""
    layout, positions = part.layout, part.layout.positions()
    units = {axis.name: axis.units for axis in layout.points or layout.axes}
    positions = positions or {"column": np.arange(float(part.values.shape[1]))}
    return {name: Axis(name, x.tolist(), units.get(name, "")) for name, x in positions.items()}
