"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

_MOST_KEPT = 1000  # a stream may remark without end


def printable(text: str) -> str:
    """Text without the control codes with which a name in a file could drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str) -> None:
    click.echo(printable(text))


def remarks_made() -> list[str]:
    """What this command has remarked so far, for a design or a report to keep."""
    context = click.get_current_context(silent=True)
    made: list[str] = context.meta.setdefault("remarks", []) if context else []
    return made


def remark(texts: Iterable[str]) -> None:
    """Each is said once in a command."""
    for text in texts:
        if text in (made := remarks_made()):
            continue
        if len(made) < _MOST_KEPT:
            made.append(text)
        click.echo(printable(f"Note: {text}"), err=True)


def json_text(value: Any, indent: int | None = None) -> str:
    """Strict JSON, with null for what is not finite."""
    loose = json.dumps(value, default=lambda array: array.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=indent)


def table_text(rows: Sequence[Mapping[str, str]]) -> str:
    """Aligned columns under their keys."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


@contextmanager
def progress() -> Iterator[Callable[[str, float], None] | bool]:
    """An estimator's `verbose`: a bar that vanishes at the end, or nothing without a terminal."""
    if not sys.stderr.isatty():
        yield False
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=1.001)  # a bar that is full stops its clock
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
