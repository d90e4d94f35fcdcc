"""Fields on meshes, in and out, through meshio."""

from __future__ import annotations

import fnmatch
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import check_size, suffix
from fewsense.io.layout import Layout, make_axis
from fewsense.io.names import choose
from fewsense.io.stored import place_columns
from fewsense.io.writing import atomic

#: meshio's module for each ending.
_FORMATS = {".vtk": "vtk", ".vtu": "vtu", ".xdmf": "xdmf", ".xmf": "xdmf", ".msh": "gmsh"}
_FORMATS |= {".ply": "ply", ".med": "med", ".tec": "tecplot"}
_FORMATS |= dict.fromkeys((".e", ".exo", ".ex2", ".exii"), "exodus")
MESHES = (*_FORMATS, ".pvd")
WRITTEN_MESHES = (".vtu", ".vtk", ".xdmf", ".exo")

#: A time, if it has one, and the mesh with its values then.
_Step = tuple[float | None, Any]


@contextmanager
def _meshio() -> Iterator[Any]:
    """The library, which would otherwise print its remarks among our output."""
    try:
        import meshio
    except ImportError:
        raise ValueError("meshes need meshio: pip install 'fewsense[all]'") from None
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield meshio


def read_mesh(path: Path, options: ReadOptions) -> Dataset:
    """A row for each time, or for each array that a pattern such as "mode*" names."""
    times: list[float | None] = []
    rows: list[NDArray[Any]] = []
    with _meshio() as meshio:
        for time, mesh in _checked_steps(meshio, path):
            arrays = {name: np.concatenate(blocks) for name, blocks in mesh.cell_data.items()}
            arrays |= mesh.point_data
            if not rows:
                first, names = mesh, _chosen(list(arrays), mesh, options)
            elif not np.array_equal(mesh.points, first.points):
                raise ValueError(f"at time {time:g} its nodes have moved, or have other numbers")
            times += [time] * len(names)
            rows += [np.asarray(arrays[name]) for name in names]
            check_size((len(rows), rows[0].size))
    if not rows or len({row.shape for row in rows}) > 1:
        raise ValueError("it must hold values for one or more times, all on the same mesh")
    data = Dataset(np.stack(rows).reshape(len(rows), -1))
    if times[0] is not None and len(names) == 1:
        data.variables["time"] = np.array(times)
        data.identifier, data.time_variables, data.in_time_order = "time", ("time",), True
    at_nodes = names[0] in first.point_data
    nodes = np.asarray(first.points, float)
    cells = [(block.type, np.asarray(block.data)) for block in first.cells]
    places = nodes if at_nodes else np.vstack([nodes[corners].mean(axis=1) for _, corners in cells])
    n_components = rows[0].size // len(places)
    data.layout = Layout(
        (len(places), n_components) if n_components > 1 else (),
        variable=options.variable or "" if len(names) > 1 else names[0],
        mesh={"at_nodes": at_nodes, "nodes": nodes, "cells": cells},
    )
    axes = [make_axis(name, x) for name, x in zip("xyz", places.T, strict=False) if np.ptp(x) > 0]
    place_columns(data, tuple(axes or [make_axis("x", places[:, 0])]))
    return data


def _chosen(names: list[str], mesh: Any, options: ReadOptions) -> list[str]:
    wanted = options.variable or (options.preferred if options.preferred in names else None)
    if wanted and wanted not in names and (matches := fnmatch.filter(names, wanted)):
        return sorted(matches, key=in_counting_order)
    # Solvers add whole numbers of their own, such as each cell's material.
    real = [name for name in mesh.point_data if mesh.point_data[name].dtype.kind == "f"]
    real = real or [name for name in mesh.cell_data if mesh.cell_data[name][0].dtype.kind == "f"]
    return [choose(names, wanted, "array of values", real or names)]


def in_counting_order(name: object) -> list[str]:
    """A key that sorts step2 before step10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(name))]


def _checked_steps(meshio: Any, path: Path) -> Iterator[_Step]:
    """meshio's errors say little, and may be of any type."""
    try:
        yield from _steps(meshio, path)
    except (meshio.ReadError, LookupError) as error:
        raise ValueError(
            f"it is damaged, or is a kind of mesh that meshio does not read ({error!r}); "
            "export it again as .vtu or .xdmf"
        ) from error


def _steps(meshio: Any, path: Path) -> Iterator[_Step]:
    if suffix(path) == ".pvd":
        for entry in ElementTree.parse(path).iter("DataSet"):
            file = path.parent / entry.attrib["file"]
            if suffix(file) not in (".vtu", ".vtk") or entry.get("part", "0") not in ("0", ""):
                raise ValueError(f"it must list whole .vtu or .vtk files, but has {file.name}")
            yield float(entry.attrib["timestep"]), getattr(meshio, suffix(file)[1:]).read(str(file))
    elif _FORMATS[suffix(path)] == "exodus":
        yield from _exodus_steps(meshio, path)
    elif _FORMATS[suffix(path)] == "xdmf" and _is_temporal(path):
        with meshio.xdmf.TimeSeriesReader(str(path)) as reader:
            geometry = reader.read_points_cells()
            for step in range(reader.num_steps):
                time, *values = reader.read_data(step)
                yield time, meshio.Mesh(*geometry, *values)
    else:
        yield None, getattr(meshio, _FORMATS[suffix(path)]).read(str(path))


def _is_temporal(path: Path) -> bool:
    grids = ElementTree.parse(path).iter("Grid")
    return any(grid.get("CollectionType") == "Temporal" for grid in grids)


def _exodus_steps(meshio: Any, path: Path) -> Iterator[_Step]:
    """meshio reads only the first time, so the nodes' values come from the NetCDF beneath."""
    import netCDF4

    mesh = meshio.exodus.read(str(path))
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        if "name_nod_var" not in file.variables:
            raise ValueError("it has no values at its nodes")
        names = [row.tobytes().split(b"\0")[0].decode() for row in file["name_nod_var"][:]]
        for step, time in enumerate(file["time_whole"][:].tolist()):
            if "vals_nod_var" in file.variables:
                values = dict(zip(names, file["vals_nod_var"][step], strict=True))
            else:
                values = {n: file[f"vals_nod_var{k}"][step] for k, n in enumerate(names, 1)}
            yield time, meshio.Mesh(mesh.points, mesh.cells, _with_vectors(values))


def _with_vectors(values: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Exodus keeps a vector as names that end in x, y and z."""
    families: dict[str, list[str]] = {}
    for name in sorted(values):
        families.setdefault(re.sub(r"(?i)(?<=.)_?[xyz]$", "", name), []).append(name)
    found = {}
    for stem, members in families.items():
        if len(members) > 1 and stem not in members:
            found[stem] = np.column_stack([values[name] for name in members])
        else:
            found |= {name: values[name] for name in members}
    return found


def write_meshes(
    path: Path,
    fields: NDArray[np.float64],
    layout: Layout,
    std: NDArray[np.float64] | None,
    times: Sequence[float] | None = None,
) -> None:
    """One .xdmf file with every row, or else a file for each: field-0.vtu, field-1.vtu."""
    parts = list(layout.each_variable(fields.shape[1]))
    geometry = parts[0][0].mesh
    if not geometry:
        raise ValueError("the design was not made on a mesh; write .csv, .npy or .nc")
    nodes = np.array(geometry["nodes"], float)
    cells = [(kind, np.array(corners, int)) for kind, corners in geometry["cells"]]
    ends = np.cumsum([len(corners) for _, corners in cells])[:-1]

    def values_in(row: int) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        found: tuple[dict[str, Any], dict[str, Any]] = {}, {}
        for part, columns in parts:
            for ending, table in (("", fields), ("_std", std)):
                if table is not None:
                    values = table[row, columns].reshape(part.shape or -1)
                    at_nodes, name = part.mesh["at_nodes"], part.variable.rstrip("*_") + ending
                    found[not at_nodes][name] = values if at_nodes else np.split(values, ends)
        return found

    with _meshio() as meshio, ExitStack() as drafts:  # all appear together
        if suffix(path) == ".xdmf":
            draft = str(drafts.enter_context(atomic(path)))
            with meshio.xdmf.TimeSeriesWriter(draft, data_format="XML") as writer:
                writer.write_points_cells(nodes, cells)
                for row in range(len(fields)):
                    writer.write_data(row if times is None else times[row], *values_in(row))
            return
        digits = len(str(len(fields) - 1))
        for row in range(len(fields)):
            file = path if len(fields) == 1 else path.with_stem(f"{path.stem}-{row:0{digits}}")
            mesh = meshio.Mesh(nodes, cells, *values_in(row))
            if mesh.cell_data and suffix(path) == ".exo":
                raise ValueError("values in cells cannot be written as Exodus; write .vtu")
            getattr(meshio, _FORMATS[suffix(path)]).write(
                str(drafts.enter_context(atomic(file))), mesh
            )
