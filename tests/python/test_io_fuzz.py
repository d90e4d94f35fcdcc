"""Damaged text is read, or refused with a cause; no parser trips over itself."""

import contextlib
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands import invoke
from fewsense.io import ReadOptions, read
from fewsense.io.spectra import read_spectra

TABLE = 'A title\nid,a,"b, c",kind\n' + "".join(f"s{i},{i}.5,{i % 3},k{i % 2}\n" for i in range(6))
TRACE = "".join(f"{400 + 2 * i},{i % 5},{i % 3}\n" for i in range(9))
JCAMP = "##TITLE=t\n##XUNITS=1/CM\n##FIRSTX=1\n##LASTX=6\n##NPOINTS=6\n##XYDATA=(X++(Y..Y))\n"
FILES = {
    "table.csv": TABLE,
    "commas.csv": TABLE.replace(",", ";").replace(".", ","),
    "bare.txt": "1 2 3\n4 5 6\n7 8 9\n",
    "docword.words.txt": "2\n3\n3\n1 1 4\n1 3 1\n2 2 7\n",
    "words.ldac": "2 0:4 2:1\n1 1:7\n",
    "spectra in columns.csv": "Raman shift,p,q\n" + TRACE,
    "spectra in rows.csv": "name,1,2,3,4,5,6,7,8\np,3,1,4,1,5,9,2,6\nq,2,7,1,8,2,8,1,8\n",
    "spectra.jdx": JCAMP + "1 6 8 9\n4 36 162 44\n##END=\n",
}
TESTS = Path(__file__).parents[1]
for case in [*TESTS.glob("cases/*.*"), *TESTS.glob("cases/foam/*")]:
    if case.suffix not in (".mat", ".nc", ".parquet"):
        FILES[case.name] = "".join(case.read_text("latin-1").splitlines(keepends=True)[:60])
PIECES = [*'\n\r\t ,;|:."-#0', "", "\n\n", ",,", "nan", "inf", "1e999", "9" * 25, "é", "²", "\0"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 1500), st.sampled_from([0, 0, 1, 1, 3, 12, 999]), st.sampled_from(PIECES)
    ),
    min_size=1,
    max_size=4,
)
OPTIONS = st.builds(
    ReadOptions,
    transpose=st.booleans(),
    header=st.sampled_from([None, None, True, False]),
    decimal=st.sampled_from([None, None, ".", ","]),
    reserved=st.sampled_from([(), ("kind",)]),
)


def edited(text, edits):
    for place, length, piece in edits:
        start = place % (len(text) + 1)
        text = text[:start] + piece + text[start + length :]
    return text


def refusal(path, options, of_spectra):
    """The message that reading gives, or None once what it read has proved consistent."""
    try:
        if of_spectra:
            spectra = read_spectra(path, options=options)
            assert spectra.values.shape == (len(spectra.names), len(spectra.axis))
        else:
            data = read(path, options)
            assert min(data.values.shape) > 0
            assert data.names is None or len(data.names) == data.values.shape[1]
            assert all(len(column) == data.values.shape[0] for column in data.variables.values())
    except ValueError as error:
        return str(error)
    return None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
@given(edits=EDITS, options=OPTIONS)
def test_a_damaged_file_is_read_or_refused_with_a_cause(tmp_path_factory, name, edits, options):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(edited(FILES[name], edits).encode())
    for message in filter(
        None, (refusal(path, options, of_spectra) for of_spectra in (False, True))
    ):
        assert name in message
        assert "cannot be read (" not in message  # the wording for an exception that was unforeseen


def assert_done_or_refused(command, stdin=None):
    result = invoke(command, stdin)
    assert result.exit_code == 0 or "Error: " in result.stderr


@pytest.mark.parametrize(
    ("design", "text"),
    [
        ("sensor_classifier", "id,a,b,c,d,e,f\ns,20,15,15,24,15,15\nt,15,20,,15,24,15\n"),
        ("count_classifier", "40 31 35\n28 45 33\n"),
        ("sensor_reconstructor_series_v2", "time,x0\n2024-01-05 00:00,1\n2024-01-05 01:00,0.5\n"),
    ],
)
@given(edits=EDITS)
def test_damaged_readings_from_a_pipe_are_decoded_or_refused(design, text, edits):
    assert_done_or_refused(f"decode {TESTS}/designs/{design}.json", edited(text, edits))


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--include", 'a,"b, c"'),
        ("--exclude", "1..2"),
        ("--regions", "0..1:1:2"),
        ("--costs", "1.5"),
        ("--noise", "0.1"),
        ("--class-weight", "k0=2,k1=0.5"),
        ("--missing", "99,a=2.5"),
        ("--shape", "1x3"),
        ("--groups", "table.csv:kind"),
        ("--shape 1x3 --exclude", "row=0..0,column=1..1"),
    ],
)
@given(edits=EDITS)
def test_a_mistyped_option_is_taken_or_refused(tmp_path_factory, option, text, edits):
    rows = "".join(f"{i}.5,{i % 3},{i * i % 7},k{i % 2}\n" for i in range(12))
    value = shlex.quote(edited(text, edits).replace("\0", ""))
    with contextlib.chdir(tmp_path_factory.getbasetemp()):
        Path("table.csv").write_text('a,"b, c",d,kind\n' + rows)
        design = "design sensors table.csv --labels kind -n 2 --decoder linear --no-assess"
        assert_done_or_refused(f"{design} -o d.json {option}={value}")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("words.ldac", "1 0:4\n1 2:99999999999\n", "line 2 has a number that is too large"),
        ("spectra.csv", "1,5\n2,6\n1e999,7\n1e999,8\n", "on its axis is missing or infinite"),
        ("spectra.jdx", JCAMP + "1 6;2\n", "JCAMP-DX data is damaged"),
        ("spectra.jdx", JCAMP.replace("FIRSTX", "X") + "1 6 2\n", "FIRSTX is missing"),
    ],
)
def test_rare_damage_has_its_cause_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in refusal(tmp_path / name, ReadOptions(), name.startswith("spectra"))
