"""Times contenders side by side. Memory is read from Linux's /proc."""

import ctypes
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Comparison:
    """Contenders on one job. The first of `ours` is the one that the ratios are against."""

    title: str
    #: Makes the input, untimed. Nothing is loaded until then.
    prepare: Callable[[], Any]
    #: Timed functions of the input, by name.
    ours: dict[str, Callable[[Any], Any]]
    peers: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    #: Figures of quality by name, untimed, from the input and a contender's result.
    score: Callable[[Any, Any], dict[str, float]] = lambda _input, _result: {}
    #: The time shown is the least of this many runs, or of those begun in five seconds.
    repeats: int = 1
    #: Timed like the peers, but they do a lighter job, so they only show what is left to gain.
    floors: dict[str, Callable[[Any], Any]] = field(default_factory=dict)


def _megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(work, repeats=1):
    """The result, the least time in seconds, and the most memory added in megabytes."""
    # OpenBLAS's threads spin for a while after a contender that used them.
    time.sleep(0.15)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, times = _megabytes("VmRSS"), []
    for _ in range(repeats):
        result = None
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if sum(times) > 5:
            break
    return result, min(times), _megabytes("VmHWM") - before


def print_comparison(comparison, with_peers=True):
    data = comparison.prepare()
    first_time = None
    others = comparison.peers | {f"floor: {name}": run for name, run in comparison.floors.items()}
    for name, contender in (comparison.ours | (others if with_peers else {})).items():
        try:
            result, seconds, memory = measure(lambda run=contender: run(data), comparison.repeats)
        except ModuleNotFoundError as error:
            print(f"  {name:<34} skipped: {error}")
            continue
        first_time = first_time or seconds
        quality = "  ".join(f"{k} {v:.5g}" for k, v in comparison.score(data, result).items())
        cost = f"{seconds:>9.3g} s {seconds / first_time:>8.2f}x {memory:>7.0f} MB"
        print(f"  {name:<34} {cost}  {quality}", flush=True)
