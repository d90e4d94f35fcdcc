"""Compiling an exported header."""

import ctypes
import subprocess

from fewsense.export.c_header import write_c

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def compiled(model, folder):
    write_c(model.design_, folder / "probe.h")
    command = ["cc", *STRICT, "-shared", "-fPIC", "-x", "c", "probe.h", "-o", "probe.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "probe.so"))
