"""Ctrl-C, a full disk, a kill, `fork` and threads."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import fewsense as fs
from fewsense.cli import main

FIELD_DESIGN = str(Path(__file__).parents[1] / "designs" / "sensor_reconstructor.json")


def counts(n_rows, n_columns, n_classes):
    rng = np.random.default_rng(0)
    labels = np.arange(n_rows) % n_classes
    return rng.poisson(rng.gamma(8, 0.5, (n_classes, n_columns))[labels]), labels


def models(n, photons, **settings):
    return [
        fs.SensorClassifier(n, **settings),
        fs.SensorReconstructor(n, **settings),
        fs.CountClassifier(n, **settings),
        fs.CountTopics(n, n_topics=n, **settings),
        fs.SpectrumClassifier(n, photons=photons, **settings),
        fs.ProjectionClassifier(n, **settings),
        fs.Cascade(fs.SensorClassifier(n), **settings),
    ]


def name_of(model):
    return type(model).__name__


def design_text(model):
    return clone(model).fit(*counts(60, 8, 2)).design_.__getstate__()


@contextmanager
def every_millisecond(action):
    """Has another thread run `action`, whenever it can get the GIL."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.001):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A shell starts background jobs with Ctrl-C ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("model", models(80, 1000, n_threads=2), ids=name_of)
def test_ctrl_c_stops_a_long_fit(model):
    X, y = counts(6000, 1000, 20)
    heard_at = []

    # A call that never looked for signals would hear them all as one, on returning.
    def stop_at_the_third(_, frame):
        if frame.f_code.co_name in ("fit", "_fit"):
            heard_at.append(frame.f_lasti)
            if heard_at.count(frame.f_lasti) == 3:
                raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop_at_the_third)
    press = partial(os.kill, os.getpid(), signal.SIGINT)
    with every_millisecond(press), pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "design_")


def test_fit_releases_the_gil():
    ticks, n_ticks_at_report = [], []
    model = fs.CountClassifier(20, verbose=lambda *_: n_ticks_at_report.append(len(ticks)))
    # The interpreter now hands the GIL over only when its holder lets go.
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with every_millisecond(lambda: ticks.append(None)):
            model.fit(*counts(3000, 500, 10))
    finally:
        sys.setswitchinterval(usual)
    assert n_ticks_at_report[-1] > n_ticks_at_report[0]


def start_program(preparation, *arguments):
    code = f"import os, signal, sys\n{preparation}\nfrom fewsense.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_ctrl_c_ends_the_command_quietly_and_keeps_the_earlier_design():
    X, y = counts(6000, 1000, 20)
    np.savez("data.npz", X=X.astype(np.uint8), y=y)
    Path("d.json").write_text("earlier")
    press_while_fitting = """
import contextlib, fewsense.cli.terminal as terminal
press = lambda stage, fraction: signal.setitimer(signal.ITIMER_REAL, 0.001)
signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
terminal.progress = lambda: contextlib.nullcontext(press)"""
    command = ["design", "counts", "data.npz", "--labels", "y", "-n", "80", "-o", "d.json"]
    result = start_program(press_while_fitting, *command)
    assert result.returncode != 0
    assert result.stderr.strip() == "Aborted!"
    assert Path("d.json").read_text() == "earlier"
    assert sorted(map(str, Path().iterdir())) == ["d.json", "data.npz"]


WRITERS = {
    "out.json": ["design", "sensors", "rows.npy", "-n", "2", "--no-assess"],
    "out.csv": ["measure", FIELD_DESIGN, "rows.npy"],
    "out.npy": ["measure", FIELD_DESIGN, "rows.npy"],
    "out.nc": ["decode", FIELD_DESIGN, "readings.npy"],
    "out.html": ["report", FIELD_DESIGN],
}


def prepare_to_write(output):
    rows = np.random.default_rng(0).normal(size=(100, 8))
    np.save("rows.npy", rows)
    np.save("readings.npy", rows[:, :3])
    command = [*WRITERS[output], "-o", output]
    # Once without a limit, which would also cut short the caches that a first run writes.
    assert CliRunner().invoke(main, command).exit_code == 0
    Path(output).write_text("earlier")
    return command


def run_with_small_files(command, on_limit, messages):
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGXFSZ, on_limit)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    messages.put(result.stderr)
    sys.exit(result.exit_code)


def in_child(target, *arguments):
    """The exit code of a forked process, and the queue that it may fill."""
    fork = multiprocessing.get_context("fork")
    queue = fork.Queue()
    child = fork.Process(target=target, args=(*arguments, queue), daemon=True)
    child.start()
    child.join(300)
    return child.exitcode, queue


@pytest.mark.parametrize("output", WRITERS)
def test_a_full_disk_is_an_error_that_keeps_the_earlier_output(output):
    code, messages = in_child(run_with_small_files, prepare_to_write(output), signal.SIG_IGN)
    assert code == 1
    assert output in messages.get(timeout=5)
    assert Path(output).read_text() == "earlier"
    assert sorted(map(str, Path().iterdir())) == [output, "readings.npy", "rows.npy"]


@pytest.mark.parametrize("output", WRITERS)
def test_a_kill_in_the_middle_of_writing_keeps_the_earlier_output(output):
    code, _ = in_child(run_with_small_files, prepare_to_write(output), signal.SIG_DFL)
    assert code == -signal.SIGXFSZ
    assert Path(output).read_text() == "earlier"


@pytest.fixture(scope="module")
def small_designs():
    small = models(2, 5000, n_threads=3)
    return small, list(map(design_text, small))


def test_fits_on_several_threads_at_once_give_the_same_designs(small_designs):
    small, expected = small_designs
    with ThreadPoolExecutor(len(small)) as threads:
        assert list(threads.map(design_text, small)) == expected


def test_fits_after_fork_give_the_same_designs(small_designs):
    small, expected = small_designs

    def fit_again(_):
        assert list(map(design_text, small)) == expected

    # The fork finds the pool started, and another fit under way.
    with ThreadPoolExecutor(1) as thread:
        begun = threading.Event()
        busy = fs.CountClassifier(20, n_threads=2, verbose=lambda *_: begun.set())
        running = thread.submit(busy.fit, *counts(3000, 500, 10))
        running.add_done_callback(lambda _: begun.set())
        begun.wait()
        assert in_child(fit_again)[0] == 0
        running.result()
