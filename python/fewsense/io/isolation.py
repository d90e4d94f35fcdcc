"""Reading in a child process, since a damaged file can crash or hang the library of its format."""

from __future__ import annotations

import faulthandler
import os
import pickle
import resource
import signal
from collections.abc import Callable
from pathlib import Path
from typing import IO

from fewsense.io.dataset import Dataset
from fewsense.io.files import MAX_EXPANSION, blamed_on

# What the child may use, for any file. Large files get more in proportion.
SECONDS = 4.0
SECONDS_PER_BYTE = 4e-6
MEMORY = 2_000_000_000


def read_isolated(path: Path, read: Callable[[], Dataset]) -> Dataset:
    """The result of `read`, or a refusal if that crashes or takes far more than `path` warrants."""
    source, sink = os.pipe()
    with os.fdopen(source, "rb") as results, os.fdopen(sink, "wb") as stream:
        if (child := os.fork()) == 0:
            try:
                results.close()
                _send(path, read, stream)
            finally:
                os._exit(0)  # the rest of the program is the parent's to run
        stream.close()
        try:
            result: Dataset | ValueError = pickle.load(results)
        except (EOFError, pickle.UnpicklingError):
            result = ValueError(
                "it is damaged: the library for its format crashed or never finished"
            )
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if isinstance(result, ValueError):
        raise result
    return result


def _send(path: Path, read: Callable[[], Dataset], stream: IO[bytes]) -> None:
    result: Dataset | ValueError
    try:
        with blamed_on(path):
            _set_limits(path.stat().st_size)
            result = read()
    except ValueError as error:
        result = error
    pickle.dump(result, stream, protocol=5)
    stream.flush()


def _set_limits(file_size: int) -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, SECONDS + SECONDS_PER_BYTE * file_size)
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    most = in_use + MEMORY + 4 * MAX_EXPANSION * file_size
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or most < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (most, hard))
