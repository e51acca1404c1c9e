"""Real photos through the real networks."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from nearkin.errors import InputError
from nearkin.faces import Gallery

pillow_heif = pytest.importorskip("pillow_heif")


@pytest.fixture
def person(lfw):
    """A name and a photo, not square, that is not enrolled."""
    name, photos = next(iter(lfw.items()))
    return name, Image.open(photos[3]).crop((30, 0, 230, 250))


def save_turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(path, exif=exif, quality=95)


FORMS = {
    "turned.jpg": save_turned,
    "turned.webp": save_turned,
    "phone.HEIC": lambda image, path: pillow_heif.from_pillow(image).save(path, quality=90),
    "grey.jpg": lambda image, path: image.convert("L").save(path, quality=95),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path, quality=95),
    "rgba.png": lambda image, path: image.convert("RGBA").save(path),
    "deep.png": lambda image, path: Image.fromarray(
        np.asarray(image.convert("L")).astype(np.uint16) * 257
    ).save(path),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_photo_as_people_save_it_gives_the_result_of_a_clean_jpeg(
    lfw_gallery, person, tmp_path, form
):
    name, image = person
    image.save(tmp_path / "clean.jpg", quality=95)
    FORMS[form](image, tmp_path / form)
    (clean,), (match,) = map(lfw_gallery.identify, [tmp_path / "clean.jpg", tmp_path / form])
    assert match.name == clean.name == name
    np.testing.assert_allclose(match.box, clean.box, atol=8)


def test_a_48_megapixel_close_up_has_its_box_in_the_photos_own_pixels(
    lfw_gallery, person, tmp_path
):
    name, image = person
    image.save(tmp_path / "small.png")
    image.resize((6200, 7750), Image.Resampling.BILINEAR).save(tmp_path / "large.jpg")
    (small,), (large,) = map(lfw_gallery.identify, [tmp_path / "small.png", tmp_path / "large.jpg"])
    assert large.name == name
    np.testing.assert_allclose(np.divide(large.box, 31), small.box, atol=10)


def test_small_faces_are_found_in_a_12_megapixel_group(lfw_gallery, lfw, tmp_path):
    group = Image.new("RGB", (4032, 3024), "grey")
    for place, photos in enumerate(lfw.values()):
        face = Image.open(photos[0]).crop((55, 35, 195, 215)).resize((70, 90))
        group.paste(face, (100 + 320 * place, 200 + 200 * place))
    group.save(tmp_path / "group.jpg", quality=92)
    assert [match.name for match in lfw_gallery.identify(tmp_path / "group.jpg")] == list(lfw)


def test_a_tilted_head_is_recognised(lfw_gallery, person, tmp_path):
    name, image = person
    image.rotate(35, Image.Resampling.BICUBIC).save(tmp_path / "tilted.png")
    assert [match.name for match in lfw_gallery.identify(tmp_path / "tilted.png")] == [name]


def test_a_look_alike_does_not_get_the_name_too(lfw_gallery, person, tmp_path):
    name, image = person
    pair = np.hstack([image, ImageOps.mirror(image)])
    Image.fromarray(pair).save(tmp_path / "pair.png")
    first, second = lfw_gallery.identify(tmp_path / "pair.png")
    assert {first.name, second.name} == {name, None}


def test_a_group_photo_enrols_the_face_that_matches(lfw_gallery, lfw, assets, tmp_path):
    (name, own), (_, other) = list(lfw.items())[:2]
    group = Image.new("RGB", (650, 400))
    group.paste(Image.open(other[0]).resize((400, 400)))
    group.paste(Image.open(own[1]), (400, 0))
    group.save(tmp_path / "group.png")
    gallery = Gallery(tmp_path / "gallery", assets / "face-models")
    gallery.finder = lfw_gallery.finder
    assert len(gallery.enroll(name, [own[0], tmp_path / "group.png"]).added) == 2
    gallery.forget(name, own[0])
    assert name in [match.name for match in gallery.identify(own[1])]
    assert name not in [match.name for match in gallery.identify(other[0])]


@pytest.mark.parametrize("size", [(1, 1), (3, 5000), (640, 480)])
def test_a_faceless_image_of_any_shape_has_no_faces(lfw_gallery, tmp_path, size):
    Image.new("RGB", size, "tan").save(tmp_path / "wall.png")
    assert lfw_gallery.identify(tmp_path / "wall.png") == []


def test_an_oversized_image_is_refused_from_its_header(lfw_gallery, tmp_path):
    path = tmp_path / "huge.png"
    Image.new("L", (1, 1)).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 40_000, 40_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(InputError, match="megapixels"):
        lfw_gallery.identify(path)
