import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewsense as fs
from fewsense.datasets import synthetic_raman
from fewsense.io.mirrors import export_masks

DEMO = synthetic_raman()


@pytest.fixture(scope="module")
def model():
    return fs.SpectrumUnmixer(3, photons=100).fit(DEMO.values[:3], axis=DEMO.axis, unit=DEMO.unit)


@pytest.mark.parametrize(
    ("device", "size", "shape", "mode", "on"),
    [
        ("pycrafter6500", None, (1080, 1920), "L", 1),
        ("alp", None, (768, 1024), "L", 255),
        ("alp", (2560, 1600), (1600, 2560), "L", 255),
        ("lightcrafter4500", None, (1140, 912), "1", True),
        ("png", (1000, 3), (3, 1000), "L", 255),
    ],
)
def test_images_read_back_into_the_masks(model, tmp_path, device, size, shape, mode, on):
    width = shape[1]
    falling = np.polynomial.Polynomial([2400, -1900 / width, -250 / width**2])
    files = export_masks(model, tmp_path, device, falling.coef, size=size, seconds=0.01)
    nearest = np.abs(falling(np.arange(width)) - DEMO.axis[:, None]).argmin(axis=1)
    for file, mask in zip(files[:-1], model.masks_, strict=True):
        with Image.open(file) as image:
            assert (image.mode, image.format) == (mode, "BMP" if mode == "1" else "PNG")
            mirrors = np.asarray(image)
        assert mirrors.shape == shape
        assert (mirrors == mirrors[0]).all()
        assert set(mirrors[0]) == {0, on}
        np.testing.assert_array_equal(mirrors[0, nearest] == on, mask)
        assert not mirrors[0, :10].any()
    table = pd.read_csv(files[-1])
    assert list(table["file"]) == [file.name for file in files[:-1]]
    np.testing.assert_allclose(table["exposure_us"], 1e4 * model.shares_, atol=0.5)


def test_measured_pairs_calibrate_like_coefficients(model, tmp_path):
    pairs = [(column, 280 + 2 * column + 1e-4 * column**2) for column in (10, 500, 900)]
    first = export_masks(model, tmp_path / "a", "alp", pairs)
    second = export_masks(model, tmp_path / "b", "alp", [280, 2, 1e-4])
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]


def test_columns_wider_than_the_bins_are_pointed_out(model, tmp_path):
    with pytest.warns(UserWarning, match="too coarse"):
        export_masks(model, tmp_path, "png", [300, 2040 / 199], size=(200, 2))


@pytest.mark.parametrize(
    ("device", "calibration", "options", "cause"),
    [
        ("pycrafter6500", [300, 0.5], {}, "mirrors cover 300 to 1259.5"),
        ("pycrafter6500", [300, 5, -0.003], {}, "rise or fall"),
        ("pycrafter6500", [300], {}, "two or more"),
        ("pycrafter6500", [300, 1.1], {"seconds": 2e-4}, "at least 105"),
        ("pycrafter6500", [300, 1.1], {"seconds": 100}, "at most 16777215"),
        ("pycrafter6500", [300, 1.1], {"size": (1024, 768)}, "takes only"),
        ("alp", [300, 2], {"seconds": 1e-4}, "at least 44"),
        ("lightcrafter4500", [300, 2.3], {"seconds": 900}, "at most 200000000"),
        ("png", [300, 1.1], {}, "columns and rows"),
        ("png", [300, 120], {"size": (19, 2)}, "too coarse"),
        ("dmd", [300, 1.1], {}, "one of pycrafter6500"),
    ],
)
def test_a_refusal_writes_nothing(model, tmp_path, device, calibration, options, cause):
    with pytest.raises(ValueError, match=cause):
        export_masks(model, tmp_path / "out", device, calibration, **options)
    assert not (tmp_path / "out").exists()


def test_masks_of_another_export_are_not_mixed_in(model, tmp_path):
    (tmp_path / "mask_3.png").write_bytes(b"earlier")
    with pytest.raises(ValueError, match=r"mask_3\.png of another export"):
        export_masks(model, tmp_path, "alp", [300, 2])
