"""Decode an image file into upright 8-bit pixels."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from nearkin.errors import InputError, import_extra

MAX_PIXELS = 250_000_000
_HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
    | {".tif", ".tiff", ".webp"}
    | _HEIF_SUFFIXES
)
_limit_lock = threading.Lock()


def load_image(path: str | Path, max_side: int | None = None) -> Image.Image:
    """Return the image in mode "L" or "RGB", turned as its EXIF data say, over white.

    With `max_side`, a larger image is shrunk to fit, and a JPEG is never decoded at full size.
    `image.info["full_size"]` is the upright (width, height) before shrinking.
    """
    if Path(path).suffix.lower() in _HEIF_SUFFIXES:
        import_extra("pillow_heif", "faces").register_heif_opener()
    too_large = InputError(f"{path}: the image has over {MAX_PIXELS // 10**6} megapixels")
    try:
        with _opened(path) as opened:
            size = opened.size
            if size[0] * size[1] > MAX_PIXELS:
                raise too_large
            if max_side:
                opened.draft(None, (max_side, max_side))
            image = _eight_bit(ImageOps.exif_transpose(opened))
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not an image in a known format") from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read the image: {cause}") from error
    turned = (image.width > image.height) != (size[0] > size[1])
    image.info = {"full_size": size[::-1] if turned else size}
    if max_side:
        image.thumbnail((max_side, max_side))
    return image


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    """Open an image under our own limit: Pillow's would refuse the 200 MP photos of phones.

    Pillow's is one setting for the whole process, so it is lifted no longer than it has to be.
    """
    with ExitStack() as lifted:
        lifted.enter_context(_limit_lock)
        usual = Image.MAX_IMAGE_PIXELS
        lifted.callback(setattr, Image, "MAX_IMAGE_PIXELS", usual)
        Image.MAX_IMAGE_PIXELS = usual and max(usual, MAX_PIXELS)
        with Image.open(path) as image:
            if usual is None or image.width * image.height <= usual:
                lifted.close()
            yield image


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Image.convert would clip these at 255, not scale them.
        pixels = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        brightest = float(pixels.max())
        white = 65535 if brightest > 255 else 1 if image.mode == "F" and brightest <= 1 else 255
        return Image.fromarray((pixels * (255 / max(white, brightest))).round().astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
