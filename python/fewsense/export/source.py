"""C source under construction. `FS_` stands for the user's prefix throughout."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from textwrap import fill

import numpy as np
from numpy.typing import ArrayLike

#: The bytes in each C type that a table may have, on a 32-bit processor.
_BYTES = {"FS_real": 8, "float": 4, "int": 4, "long": 4, "unsigned char": 1}
_GREATEST = float(np.finfo(np.float32).max)


def literal(value: float, ctype: str = "FS_real") -> str:
    """Numbers beyond single precision are infinite or zero, so that either precision compiles."""
    if ctype not in ("FS_real", "float"):
        return str(int(value))
    if np.isnan(value):
        return "NAN"
    if abs(value) > _GREATEST:
        return "INFINITY" if value > 0 else "-INFINITY"
    if abs(value) < 1 / _GREATEST:
        return "0"
    return f"{np.float32(value)!s}f" if ctype == "float" else repr(float(value))


def quoted(text: str) -> str:
    """A string literal, escaping all that could end it, form a trigraph or be the prefix."""
    escaped = re.sub(
        rb"[^\w ,.:;()+=%-]|(?<=FS)_", lambda b: b"\\%03o" % b[0][0], text.encode(errors="replace")
    )
    return f'"{escaped.decode()}"'


@dataclass
class Source:
    """Declarations for the user, then tables, then functions; and the memory that they take."""

    declarations: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    table_bytes: int = 0
    ram_bytes: int = 0
    _parts: set[str] = field(default_factory=set)

    def define(self, public: bool = False, **constants: float) -> None:
        for name, value in constants.items():
            is_whole = isinstance(value, int | np.integer)
            text = str(int(value)) if is_whole else f"((FS_real){literal(value)})"
            (self.declarations if public else self.tables).append(f"#define FS_{name} {text}")

    def table(self, values: ArrayLike, name: str = "", ctype: str = "") -> str:
        """Adds a constant array, and returns its name. C has no empty ones."""
        cells = np.ravel(values)
        ctype = ctype or ("float" if cells.dtype == np.float32 else "FS_real")
        name = self._named(name)
        items = ", ".join(literal(cell, ctype) for cell in cells.tolist()) or "0"
        lines = fill(
            items, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
        self.tables.append(f"static const {ctype} {name}[] = {{\n{lines}}};")
        self.table_bytes += _BYTES[ctype] * cells.size
        return name

    def buffer(self, size: int, name: str = "", ctype: str = "FS_real") -> str:
        """Adds static working memory, and returns its name."""
        name = self._named(name)
        self.tables.append(f"static {ctype} {name}[{max(1, size)}];")
        self.ram_bytes += _BYTES[ctype] * size
        return name

    def include(self, *parts: str, public: bool = False) -> None:
        """Adds those of the files in c/ that are not there yet."""
        for part in parts:
            if part not in self._parts:
                self._parts.add(part)
                text = (files(__package__) / "c" / f"{part}.h").read_text("utf-8")
                (self.declarations if public else self.functions).append(text)

    def function(self, signature: str, statements: Iterable[str]) -> None:
        body = "".join(f"  {statement}\n" for statement in statements)
        self.functions.append(f"static {signature} {{\n{body}}}\n")

    def _named(self, name: str) -> str:
        return f"FS_{name or f'array_{len(self.tables)}'}"
