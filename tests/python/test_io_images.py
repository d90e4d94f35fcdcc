"""Images have the values that their files hold."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from fewsense.io import read

LEVELS = np.random.default_rng(0).integers(0, 60_000, (3, 5, 6, 4))
GREY = LEVELS[0, ..., 0]
#: An array, how it is saved, and the number of its frames.
TIFFS = {
    "16-bit colour": (LEVELS[0, ..., :3].astype("u2"), {"photometric": "rgb"}, 1),
    "four bands": (
        LEVELS[0].astype("u2"),
        {"photometric": "minisblack", "planarconfig": "contig"},
        1,
    ),
    "int8": (GREY.astype("i1"), {}, 1),
    "uint32": ((GREY * 70_000).astype("u4"), {}, 1),
    "turned": (GREY.astype("u1"), {"extratags": [(274, "H", 1, 6)]}, 1),
    "compressed": (GREY.astype("u2"), {"compression": "lzw"}, 1),
    "ImageJ": (LEVELS[..., 0].astype("u2"), {"imagej": True, "truncate": True}, 3),
}


@pytest.mark.parametrize("form", TIFFS)
def test_a_tiff_is_as_tifffile_wrote_it(tmp_path, form):
    pixels, settings, count = TIFFS[form]
    tifffile.imwrite(tmp_path / "a.tif", pixels, **settings)
    data = read(tmp_path / "a.tif")
    assert_array_equal(data.values, pixels.reshape(count, -1))
    assert data.layout.describe(data.values.shape[1] - 1).startswith("row 4, column 5")


def test_no_data_in_a_geotiff_is_missing(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.int16([[1, -9999], [3, 4]]), extratags=[(42113, "s", 0, "-9999")]
    )
    assert_array_equal(read(tmp_path / "a.tif").values, [[1, np.nan, 3, 4]])


@pytest.mark.parametrize(("ink", "expected"), [(0, [255, 0, 255, 127]), (255, [0, 255, 0, 128])])
def test_ink_on_a_transparent_ground_is_the_drawing(tmp_path, ink, expected):
    pixels = np.full((2, 2, 4), ink, np.uint8)
    pixels[..., 3] = [[0, 255], [0, 128]]
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert read(tmp_path / "a.png").values.tolist() == [expected]
