"""The command line. A command's module is imported only when it is run, so that help is instant."""

import gc
import io
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click


class LazyGroup(click.Group):
    """Commands that are listed from their summaries, and built by `build` when one is wanted."""

    def __init__(
        self, summaries: dict[str, str], build: Callable[[str], click.Command], **settings: Any
    ) -> None:
        super().__init__(**settings)
        self._summaries, self._build = summaries, build

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs as the whole program, and so may set up the process to start and end quickly."""
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fewsense has threads of its own
        gc.set_threshold(100_000)  # imports make many objects, and little garbage
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries and not ctx.resilient_parsing:
            ctx.fail(f"{cmd_name!r} is not one of {', '.join(self._summaries)}.")
        return self._build(cmd_name) if cmd_name in self._summaries else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # names need not fit the locale
            sys.stdout.reconfigure(
                encoding=None if sys.stdout.isatty() else "utf-8", errors="replace"
            )
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects
        except MemoryError:
            raise click.ClickException("there is not enough memory for this job") from None
        except (ValueError, OSError) as error:
            from fewsense.cli.terminal import printable

            raise click.ClickException(printable(_cause(error))) from None


def _cause(error: Exception) -> str:
    """The message without "[Errno 2]". The C++ library names the file within `strerror`."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


_COMMANDS = {
    "design": ("designing", "Choose what to measure, from example data."),
    "show": ("showing", "Say what to measure, and how well it should work."),
    "measure": ("applying", "Turn full rows into the readings of a design."),
    "decode": ("decoding", "Turn readings into answers, from a file or a pipe."),
    "map": ("mapping", "Turn a raster of spectral counts into a chemical map."),
    "step": ("stepping", "Drive an instrument through a cascade, a line at a time."),
    "calibrate": ("calibrating", "Fit a design's decoder to real readings of known samples."),
    "evaluate": ("applying", "Score a design on new data."),
    "curve": ("designing", "Find how many measurements you need."),
    "report": ("applying", "Write a page that makes the case for a design."),
    "export": ("exporting", "Write a design as a table, as C or ONNX, or as mirror images."),
    "demo": ("demonstrating", "Try fewsense on built-in data."),
}

main = LazyGroup(
    {name: summary for name, (_, summary) in _COMMANDS.items()},
    lambda name: getattr(import_module(f"fewsense.cli.{_COMMANDS[name][0]}"), name),
    name="fewsense",
    help="Design the few measurements that answer a question, and decode their readings.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(f"fewsense {import_module('fewsense').__version__}")
        ctx.exit()


click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and exit.",
)(main)
