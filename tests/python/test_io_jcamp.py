"""JCAMP-DX's data forms, against a writer that mixes them at random."""

from itertools import groupby

import numpy as np
import pytest

from fewsense.io.spectra import read_spectra


def saved(folder, table, count, name="a.jdx", more=""):
    head = f"##TITLE=t\n##FIRSTX=100\n##LASTX={99 + count}\n##NPOINTS={count}\n{more}"
    (folder / name).write_text(f"{head}##XYDATA=(X++(Y..Y))\n{table}\n##END=\n")
    return folder / name


def lettered(number, positive, negative=""):
    digits = str(abs(number))
    return (positive if number >= 0 else negative)[int(digits[0])] + digits[1:]


def written(values, rng):
    lines, start, needs_check = [], 0, False
    while start < len(values) or needs_check:
        end = min(start + rng.integers(1, 30), len(values))
        tokens = []
        for k in range(start - needs_check, end):
            form = rng.integers(0, 6 if tokens else 3)
            tokens.append(
                (
                    f" {values[k]}",
                    f"{values[k]:+}",
                    lettered(values[k], "@ABCDEFGHI", " abcdefghi"),
                )[form]
                if form < 3
                else lettered(values[k] - values[k - 1], "%JKLMNOPQR", " jklmnopqr")
            )
            if form == 1 and len(tokens) > 1 and tokens[-2] in ("E", "e"):
                tokens[-1] = " " + tokens[-1]  # or it would be an exponent
        runs = ((token, len(list(run))) for token, run in groupby(tokens))
        lines.append(
            f"{100 + start}"
            + "".join(t + (lettered(n, " STUVWXYZs") if n > 1 else "") for t, n in runs)
        )
        start, needs_check = end, form >= 3
    return "\n".join(lines)


def test_any_mixture_of_forms_gives_the_values_back(tmp_path):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        steps = rng.integers(-9, 10, 12) * 10 ** rng.integers(0, 4, 12) * (rng.random(12) < 0.7)
        values = steps.repeat(rng.integers(1, 15, 12)).cumsum().tolist()
        spectra = read_spectra(saved(tmp_path, written(values, rng), len(values)))
        assert spectra.values[0].tolist() == values, seed


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("100A00JJB00JJ", [100, 101, 102, 200, 201, 202]),
        ("100 1.5E+02-2.5e-1\n102.0 1.5E2 2.0", [150, -0.25, 150, 2]),
        ("100E5E6e7", [55, 56, -57]),
    ],
)
def test_forms_that_are_easily_mistaken(tmp_path, table, values):
    assert read_spectra(saved(tmp_path, table, len(values))).values.tolist() == [values]


@pytest.mark.parametrize("table", ["100AJ\n101CJ", "100AS999999999999", "100JJJ", "100 1 2 z"])
def test_damage_is_refused(tmp_path, table):
    with pytest.raises(ValueError, match="damaged"):
        read_spectra(saved(tmp_path, table, 3))


def test_pairs_with_decimal_commas(tmp_path):
    (tmp_path / "a.jdx").write_text(
        "##TITLE=t\n##XYPOINTS= (XY..XY)\n400,5, 7,25\n401,5, 8,5\n##END="
    )
    spectra = read_spectra(tmp_path / "a.jdx")
    assert (spectra.axis.tolist(), spectra.values.tolist()) == ([400.5, 401.5], [[7.25, 8.5]])


def test_quantities_are_not_mixed_and_wavelengths_are_converted(tmp_path):
    saved(tmp_path, "100 1 2 3", 3, more="##YUNITS=TRANSMITTANCE\n##XUNITS=NANOMETERS\n")
    (tmp_path / "b.csv").write_text(
        "Wavelength (µm),Absorbance\n0.1,3\n0.101,2\n0.102,1\n", "utf-8"
    )
    with pytest.raises(ValueError, match=r"b\.csv has absorbance, .*a\.jdx has transmittance"):
        read_spectra(tmp_path)
    (tmp_path / "b.csv").write_text("Wavelength (µm),%T\n0.1,3\n0.101,2\n0.102,1\n", "utf-8")
    assert read_spectra(tmp_path).values.tolist() == [[1, 2, 3], [3, 2, 1]]
