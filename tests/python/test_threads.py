"""Limits on threads are obeyed. A thread, once started, stays, so each case has a process."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import contextlib, os, sys
import numpy as np, threadpoolctl
import fewsense as fs

def starts_threads(model):
    before = len(os.listdir("/proc/self/task"))
    model.fit(np.random.default_rng(0).normal(size=(200, 30)), np.arange(200) % 2)
    print(len(os.listdir("/proc/self/task")) > before)

linear = lambda **more: fs.SensorClassifier(3, decoder="linear", **more)
if "OMP_NUM_THREADS" not in os.environ:
    linear()
    with threadpoolctl.threadpool_limits(1):
        starts_threads(linear())
    starts_threads(fs.Cascade(linear(n_threads=1), verbose=lambda *_: None))
starts_threads(linear())
starts_threads(linear(n_threads=2))
"""


def started(**variables):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, env=environment | variables, capture_output=True, check=True)
    return [word == b"True" for word in done.stdout.split()]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_limits_on_threads_are_obeyed():
    assert started()[:3] == [False, False, True]
    assert started(OPENBLAS_NUM_THREADS="1")[:3] == [False, False, True]
    assert started(OMP_NUM_THREADS="1") == [False, True]
