"""Includes point down the table in docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_includes_point_down_the_layers():
    rows = (ROOT / "docs" / "architecture.md").read_text().splitlines()
    depth = {
        folder: number
        for number, row in enumerate(rows)
        if row.startswith("| `")
        for folder in re.findall(r"`(?:src|include)/(\w+)/`", row.split("|")[1])
    }
    files = [path for top in ("src", "include") for path in (ROOT / top).glob("*/**/*.*")]
    assert len(files) > 100
    for path in files:
        folder = path.relative_to(ROOT).parts[1]
        for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            assert included == folder or depth[included] > depth[folder], f"{path}: {included}"
