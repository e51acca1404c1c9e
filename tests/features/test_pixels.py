import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from nearkin.errors import InputError
from nearkin.features.encoder import Encoder, Overrides
from nearkin.features.pixels import find_image_shape
from nearkin.readers.read import read

RNG = np.random.default_rng(0)
SMOOTH = gaussian_filter(RNG.normal(size=(40, 14, 10)), (0, 1.5, 1.5))
IMAGES = np.interp(SMOOTH, (SMOOTH.min(), SMOOTH.max()), (0, 255)).astype(np.uint8)
FLAT = IMAGES.reshape(40, -1)


@pytest.mark.parametrize("given", [None, "14x10", "10x14", (14, 10, 1)])
def test_the_shape_is_found_in_either_order(given):
    assert find_image_shape(FLAT, given) == (14, 10)


@pytest.mark.parametrize(
    "rows",
    [
        RNG.normal(size=(100, 256)),
        RNG.normal(size=(100, 256)).cumsum(1),
        RNG.normal(size=(100, 100)) * np.tile(3.0 ** np.arange(10), 10),
    ],
)
def test_vectors_series_and_measurements_are_not_images(rows):
    assert find_image_shape(rows, None) is None


def test_a_wrong_shape_gives_both_counts():
    with pytest.raises(InputError, match="144 values, but a row has 140"):
        find_image_shape(FLAT, "12x12")


def test_matlab_images_come_out_upright(tmp_path):
    columns = IMAGES.transpose(0, 2, 1).reshape(40, -1).T
    savemat(tmp_path / "a.mat", {"X": columns, "y": np.arange(40) % 2})
    data = read(tmp_path / "a.mat")
    features = Encoder.fit(data).transform(data)
    assert features.image_shape == (14, 10)
    assert np.array_equal(features.dense, FLAT)


def test_a_table_of_pixels_keeps_its_blank_corner_and_drops_its_id():
    pixels = np.c_[np.zeros(40, int), FLAT[:, 1:]]
    data = read(pd.DataFrame(pixels).add_prefix("p").assign(id=range(40)))
    features = Encoder.fit(data).transform(data)
    assert (features.image_shape, features.dense.dtype) == ((14, 10), np.uint8)
    assert np.array_equal(features.dense, pixels)
    assert Encoder.fit(data, overrides=Overrides(image_shape="none")).schema.image_shape is None


def test_a_photo_is_put_on_the_scale_of_the_training_pixels(tmp_path):
    encoder = Encoder.fit(read(IMAGES / 255))
    Image.fromarray(IMAGES[3]).save(tmp_path / "a.png")
    photo = read(tmp_path / "a.png", like=encoder.schema)
    assert np.allclose(encoder.transform(photo).dense[0], FLAT[3] / 255)
