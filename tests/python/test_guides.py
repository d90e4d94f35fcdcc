"""Every `sh` and `python` block of the guides runs, in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from fewsense.cli import main

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = [*sorted(DOCS.glob("guides/*.md")), DOCS / "evaluation.md"]


def run_commands(code):
    """In this process, which spares each command a second of imports."""
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True) or ["fewsense", "--help"]
        assert program == "fewsense"
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_guide_runs_and_its_pictures_exist(page, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    # Snippets may assume a function that reads the user's own instrument.
    variables = {"count_photons": lambda mask, exposure: 1}
    for language, code in blocks:
        if language == "python":
            exec(code, variables)
        else:
            run_commands(code)
    for picture in re.findall(r"!\[.*?\]\((.*?)\)", text):
        assert (page.parent / picture).is_file()
