import numpy as np
from PIL import Image

from nearkin.faces import Match, annotate


def marked(photo, name):
    return annotate(photo, [Match(name, 0.9, 0.1, (20, 20, 100, 100))], photo.parent)


def test_no_file_is_replaced(tmp_path):
    photo = tmp_path / "a.jpg"
    Image.new("L", (200, 200), 200).save(photo)
    before = photo.read_bytes()
    assert [marked(photo, None).name for _ in range(2)] == ["a-2.jpg", "a-3.jpg"]
    assert photo.read_bytes() == before
    assert Image.open(tmp_path / "a-2.jpg").convert("L").getpixel((20, 60)) < 150


def test_each_accent_has_its_own_glyph(tmp_path):
    photo = tmp_path / "a.png"
    Image.new("RGB", (200, 200)).save(photo)
    letters = "eéëễŁЖ\U0010fffd"  # No font has the last, so it shows the box for a missing glyph.
    drawings = {np.asarray(Image.open(marked(photo, letter))).tobytes() for letter in letters}
    assert len(drawings) == len(letters)
