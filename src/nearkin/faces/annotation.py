"""Copies of photos with a box and a name on each face."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from nearkin.errors import import_extra
from nearkin.faces.roster import Match
from nearkin.readers.images import load_image
from nearkin.storage import FilePath

_NAMED, _UNKNOWN = "#00713c", "#b3261e"


def annotate(photo: FilePath, matches: Sequence[Match], folder: FilePath) -> Path:
    """Write a marked copy into a folder, under a name that no file has yet, and return its path."""
    image = load_image(str(photo)).convert("RGB")
    for match in matches:
        _mark(image, match)
    Path(folder).mkdir(parents=True, exist_ok=True)
    suffix, kind = (".png", "PNG") if Path(photo).suffix.lower() == ".png" else (".jpg", "JPEG")
    for attempt in count(1):
        path = Path(folder, Path(photo).stem + (f"-{attempt}" if attempt > 1 else "") + suffix)
        try:
            with open(path, "xb") as file:
                image.save(file, kind, quality=90)
            break
        except FileExistsError:
            continue
    return path


def _mark(image: Image.Image, match: Match) -> None:
    x, y, width, height = match.box
    colour = _NAMED if match.name else _UNKNOWN
    label = f"{' '.join(match.name.split())} {match.confidence:.0%}" if match.name else "unknown"
    size = max(11, width // 8, max(image.size) // 120)
    # Pillow's own font has no accents; Matplotlib's wheel brings one that has.
    fonts = Path(import_extra("matplotlib", "faces").get_data_path(), "fonts", "ttf")
    font = ImageFont.truetype(fonts / "DejaVuSans.ttf", size)
    draw = ImageDraw.Draw(image)
    draw.rectangle((x, y, x + width, y + height), outline=colour, width=max(2, size // 8))
    label_width, label_height = font.getlength(label) + size / 2, size * 1.5
    left = max(0, min(x, image.width - label_width))
    top = min(y + height, image.height - label_height)
    draw.rectangle((left, top, left + label_width, top + label_height), fill=colour)
    draw.text((left + size / 4, top + label_height / 2), label, "white", font, anchor="lm")
