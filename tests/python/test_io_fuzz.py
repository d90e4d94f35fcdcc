"""Damaged text files are read, or refused with a cause; no reader trips over itself."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
PIECES = [*'\n\r\t ,;|:."-#0', "", "\n\n", ",,", "nan", "inf", "1e999", "9" * 25, "é", "²", "\0"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 150), st.sampled_from([0, 0, 1, 1, 3, 12, 999]), st.sampled_from(PIECES)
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


def refusal(path, options):
    """The message that reading gives, or None once what it read has proved consistent."""
    try:
        if path.name.startswith("spectra"):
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
    text = FILES[name]
    for place, length, piece in edits:
        start = place % (len(text) + 1)
        text = text[:start] + piece + text[start + length :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(text.encode())
    if message := refusal(path, options):
        assert name in message
        assert "cannot be read (" not in message  # the wording for an exception that was unforeseen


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
    assert cause in refusal(tmp_path / name, ReadOptions())
