"""The manual's examples run, in order, in an empty folder, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from fewsense.cli import main

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# The other pages' examples need the reader's own files, or build the project.
RUNNABLE = [
    ROOT / "README.md",
    DOCS / "evaluation.md",
    DOCS / "deploying.md",
    *sorted(DOCS.glob("guides/*.md")),
    *(DOCS / f"methods/{name}.md" for name in ("cascades", "information")),
]
SET_UP = ("scripts/", "source ")


def page_name(page):
    return str(page.relative_to(ROOT).with_suffix(""))


def run_pipe(pipe, monkeypatch):
    """In this process, which spares each command a second of imports."""
    piped = None
    for command in pipe.split(" | "):
        program, *arguments = shlex.split(command)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        assert program == "fewsense"
        result = CliRunner().invoke(main, arguments, input=piped, catch_exceptions=False)
        assert result.exit_code == 0, f"{command}\n{result.output}"
        piped = result.stdout


@pytest.mark.parametrize("page", RUNNABLE, ids=page_name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"(?ms)^```(sh|python)\n(.*?)^```$", page.read_text("utf-8"))
    assert blocks
    monkeypatch.chdir(tmp_path)
    # Snippets may assume a function that reads the user's own instrument.
    variables = {"count_photons": lambda mask, exposure: 1}
    for language, code in blocks:
        if language == "python":
            exec(code, variables)
            continue
        for pipe in re.split(r"\n| && ", re.sub(r"\\\n| +#.*", " ", code).strip()):
            if not pipe.startswith(SET_UP):
                run_pipe(pipe, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_and_pictures_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
