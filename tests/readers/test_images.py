import numpy as np
import pytest
from PIL import Image

from nearkin.errors import InputError
from nearkin.features.encoder import Encoder
from nearkin.readers import images
from nearkin.readers.images import load_image
from nearkin.readers.read import read

GREY = (np.add.outer(np.arange(12) * 12, np.arange(20) * 5)).astype(np.uint8)


@pytest.mark.parametrize(
    ("image", "suffix"),
    [
        (Image.fromarray(GREY).convert("RGBA"), "png"),
        (Image.fromarray(GREY).convert("P"), "gif"),
        (Image.fromarray(GREY).convert("CMYK"), "tiff"),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "png"),
        (Image.fromarray(GREY.astype(np.float32) / 255), "tiff"),
    ],
)
def test_every_mode_gives_the_same_pixels(tmp_path, image, suffix):
    image.save(tmp_path / f"a.{suffix}")
    assert np.array_equal(load_image(tmp_path / f"a.{suffix}").convert("L"), GREY)


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_exif_rotation(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert np.array_equal(load_image(tmp_path / f"a.{suffix}"), GREY)
    small = load_image(tmp_path / f"a.{suffix}", max_side=10)
    assert (small.size, small.info["full_size"]) == ((10, 6), (20, 12))


def test_transparency_is_white(tmp_path):
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "a.png")
    assert np.asarray(load_image(tmp_path / "a.png")).min() == 255


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(saved, side):
    assert side**2 > images.MAX_PIXELS
    with pytest.raises(InputError, match="over 250 megapixels"):
        load_image(saved(f"P5 {side} {side} 255\n", "a.pgm"))


def test_a_folder_of_images(tmp_path, saved):
    saved("about", "set/README")
    saved("", "set/cat/.DS_Store")
    (tmp_path / "set/007").mkdir()
    for name in ("cat/a.png", "cat/b.PNG"):
        Image.fromarray(GREY).convert("RGB").save(tmp_path / "set" / name, "png")
    Image.new("L", (50, 50), 9).save(tmp_path / "set/007/c.bmp")
    data = read(tmp_path / "set")
    assert (data.labels.to_pylist(), data.image_shape) == (["007", "cat", "cat"], (12, 20))
    assert data.matrix.tolist() == [[9] * 240, *[GREY.ravel().tolist()] * 2]
    assert "'README'" in data.notes[0]
    one = read(tmp_path / "set/007/c.bmp", like=Encoder.fit(data).schema)
    assert one.matrix.tolist() == [[9] * 240]
    saved("not an image", "set/cat/d.jpg")
    with pytest.raises(InputError, match=r"d.jpg: not an image"):
        read(tmp_path / "set")


def test_a_folder_of_texts(saved):
    saved("Très bon café, merci".encode("cp1252"), "set/good/1.txt")
    data = read(saved("Cold,\nand late", "set/bad/2.txt").parent.parent)
    assert data.table["text"].to_pylist() == ["Cold,\nand late", "Très bon café, merci"]
    assert (data.labels.to_pylist(), data.origin(0)) == (["bad", "good"], "bad/2.txt")
    assert Encoder.fit(data).column_kinds == {"text": "text"}
