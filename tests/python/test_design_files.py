"""The stored designs as users open them, and the same files damaged or forged."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import fewsense as fs
from fewsense.cli import main

FOLDER = Path(__file__).parents[1] / "designs"
each_design = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda p: p.stem)


def words(value):
    """What is hashed for a value, as docs/design-file.md describes it."""
    if value is None or isinstance(value, bool):
        return words(json.dumps(value))
    if isinstance(value, str):
        text = value.encode()
        groups = (text[first : first + 8] for first in range(0, len(text) + 1, 8))
        return [len(text), *(int.from_bytes(group, "little") for group in groups)]
    if isinstance(value, int | float):
        return [int.from_bytes(struct.pack("<d", value + 0.0), "little")]
    items = (
        value if isinstance(value, list) else [x for pair in sorted(value.items()) for x in pair]
    )
    return [len(value), *(word for item in items for word in words(item))]


def sealed(file):
    total = 0
    for key in sorted(file.keys() - {"checksum"}):
        state = 0xCBF29CE484222325
        for word in words(file[key]):
            state = (state ^ word) * 0x100000001B3 % 2**64
            state = (state << 29 | state >> 35) % 2**64
        total = (31 * total + state) % 2**64
    return file | {"checksum": str(total)}


def answers_for(path):
    return json.loads((FOLDER / "answers" / path.name).read_bytes())


@each_design
def test_a_stored_design_gives_its_answers(path):
    model, expected = fs.load(path), answers_for(path)
    answers = model.decode(np.array(expected["readings"], float))
    if expected["labels"]:
        known = np.array(expected["recognised"], bool)
        assert answers[known].astype(str).tolist() == np.array(expected["labels"])[known].tolist()
    else:
        np.testing.assert_allclose(answers.reshape(4, -1), expected["values"], 1e-4, 1e-6)
    shown = CliRunner().invoke(main, ["show", str(path), "--json"], catch_exceptions=False)
    assert json.loads(shown.stdout)["task"] == model.design_.recipe.task


@each_design
def test_the_checksum_is_as_documented(path):
    file = json.loads(path.read_bytes())
    assert sealed(file) == file


@pytest.mark.parametrize(
    ("old", "new"), [("acetone", "acetate"), ('"photons": 30', '"photons": 80'), ("400.0", "401.0")]
)
def test_a_changed_name_option_or_axis_is_refused(tmp_path, old, new):
    text = (FOLDER / "spectrum_classifier.json").read_text("utf-8")
    (tmp_path / "d.json").write_text(new.join(text.rsplit(old, 1)), "utf-8")
    with pytest.raises(ValueError, match=r"d\.json: .*damaged"):
        fs.load(tmp_path / "d.json")


def test_a_file_that_another_program_reformats_still_opens(tmp_path):
    file = json.loads((FOLDER / "sensor_classifier.json").read_bytes())
    text = json.dumps(dict(reversed(file.items())), indent="\t")
    (tmp_path / "d.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert fs.load(tmp_path / "d.json").classes_.tolist() == file["output_names"]


LOAD_UNDER_CAPS = """
import resource, sys
from fewsense import _core

in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for megabytes in [*range(2, 60, 4), 300]:
    resource.setrlimit(resource.RLIMIT_AS, (in_use + megabytes * 2**20, resource.RLIM_INFINITY))
    try:
        _core.load_design(sys.argv[1])
    except (MemoryError, ValueError) as error:
        print(type(error).__name__)
"""


@pytest.mark.parametrize("item", ["0,0,0", '"",""', "[[]]", '{"":0}'])
def test_a_file_that_swells_past_a_cap_on_memory_is_an_error(tmp_path, item):
    (tmp_path / "d.json").write_text('{"a": [' + ",".join([item] * 150_000) + "]}")
    command = [sys.executable, "-c", LOAD_UNDER_CAPS, tmp_path / "d.json"]
    errors = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert (errors[0], errors[-1]) == ("MemoryError", "ValueError")


VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 2, 10**18, 0.5, 1e308, "", "NaN", "int64", "\x1b[2J"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["labels", "shape", "axes", "name"]), inner, max_size=2)
    ),
    max_leaves=4,
)
NOTES = ["assessment", "flat_targets", "label_type", "layout", "photons_for_1_percent", "source"]


def forge(data, value):
    """`value`, with something in it replaced or removed."""
    if not (value and isinstance(value, list | dict) and data.draw(st.integers(0, 5)) < 5):
        return data.draw(VALUES)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 4)) == 4:
        del value[key]
    else:
        value[key] = forge(data, value[key])
    return value


@each_design
@given(data=st.data())
def test_forged_notes_and_options_give_at_worst_a_message(tmp_path_factory, path, data):
    file = json.loads(path.read_bytes())
    found = "details" if "details" in file else "summary"
    part = data.draw(st.sampled_from(["options", "notes", found, "new note", "question"]))
    if part == "new note":
        file["notes"][data.draw(st.sampled_from(NOTES))] = data.draw(VALUES)
    elif part == "question":
        file[part] = data.draw(st.sampled_from(["label", "targets", "field", "topics", "amounts"]))
    else:
        file[part] = forge(data, file[part])
    forged, rows = (tmp_path_factory.getbasetemp() / name for name in ("forged.json", "rows.npy"))
    forged.write_text(json.dumps(sealed(file)))
    np.save(rows, answers_for(path)["rows"])

    for command in (["show", forged], ["export", forged], ["measure", forged, rows]):
        result = CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0 or "Error: " in result.stderr
        assert command[0] != "show" or "\x1b" not in result.output
    try:
        model = fs.load(forged)
    except ValueError:
        return
    assert len(model.decode(np.array(answers_for(path)["readings"], float))) == 4


@pytest.mark.parametrize("source", [{"class_names": 3}, {"labels": {}}, {"targets": [[1], 2]}])
def test_a_source_note_that_holds_no_names_is_passed_over(tmp_path, source):
    path = FOLDER / "count_classifier.json"
    file = json.loads(path.read_bytes()) | {"notes": {"source": source}}
    (tmp_path / "d.json").write_text(json.dumps(sealed(file)))
    np.save(tmp_path / "rows.npy", answers_for(path)["rows"])
    command = ["measure", str(tmp_path / "d.json"), str(tmp_path / "rows.npy")]
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
