"""Face recognition on the LFW sample: accuracy over seeded splits, and speed beside dlib.

Run `python -m benchmarks.faces`, with NEARKIN_TEST_ASSETS naming a folder that holds
data/faces/lfw/{known,strangers}/PERSON/*.jpg and face-models/.
"""

import argparse
import os
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

from nearkin.faces import Gallery
from nearkin.faces.photos import list_photos, photos_by_person

# People enrolled, photos of each, and splits. Small galleries vary more, so they get more splits.
GALLERIES = [(1, 3, 40), (5, 3, 30), (20, 3, 20), (100, 3, 20), (100, 1, 10)]
TIMED_PHOTOS = 100


def central_name(matches, side=250):
    """The name given to the face that LFW labels."""

    def off_centre(match):
        x, y, width, height = match.box
        return np.hypot(x + (width - side) / 2, y + (height - side) / 2)

    return min(matches, key=off_centre).name if matches else None


def one_split(gallery, known, strangers, people, photos, seed):
    """The shares of known photos named rightly and wrongly, and of strangers named."""
    random = np.random.default_rng(seed)
    names = random.permutation(sorted(known))[:people].tolist()
    shuffled = {name: random.permutation(known[name]).tolist() for name in names}
    gallery.enroll_people({name: shuffled[name][:photos] for name in names})
    answers = [
        (name, central_name(gallery.identify(photo)))
        for name in names
        for photo in shuffled[name][photos:]
    ]
    return (
        np.mean([given == name for name, given in answers]),
        np.mean([given not in (name, None) for name, given in answers]),
        np.mean([central_name(gallery.identify(photo)) is not None for photo in strangers]),
    )


def accuracy(known, strangers, models, scratch):
    # Each photo goes through the networks once, whichever splits it is in.
    finder = SimpleNamespace(find=cache(Gallery(scratch / "unused", models).finder.find))
    print("| people | photos each | splits | identified | misnamed | strangers accepted |")
    print("|---|---|---|---|---|---|")
    for people, photos, splits in GALLERIES:
        shares = []
        for seed in range(splits):
            gallery = Gallery(scratch / f"{people}-{photos}-{seed}", models)
            gallery.finder = finder
            shares.append(one_split(gallery, known, strangers, people, photos, seed))
        means, spreads = 100 * np.mean(shares, axis=0), 100 * np.std(shares, axis=0)
        cells = [f"{mean:.1f}% ± {spread:.1f}" for mean, spread in zip(means, spreads, strict=True)]
        print(f"| {people} | {photos} | {splits} | {' | '.join(cells)} |", flush=True)
    print(f"\nMean ± standard deviation over splits. Embedder: {gallery.embedder.name}.\n")


def dlib_reader():
    """dlib's detect and embed, with the settings that face_recognition uses by default."""
    import dlib

    # Importing the package would need pkg_resources.
    weights = Path(find_spec("face_recognition_models").origin).with_name("models")
    detect = dlib.get_frontal_face_detector()
    landmarks = dlib.shape_predictor(str(weights / "shape_predictor_5_face_landmarks.dat"))
    embedder = dlib.face_recognition_model_v1(
        str(weights / "dlib_face_recognition_resnet_model_v1.dat")
    )

    def read(photo):
        pixels = np.array(Image.open(photo).convert("RGB"))
        boxes = detect(pixels, 1)
        return [embedder.compute_face_descriptor(pixels, landmarks(pixels, box)) for box in boxes]

    return read


def group_photo(photos, path):
    """A 12 MP photo of twelve people, whose faces are from about 45 to 300 pixels wide."""
    noise = np.random.default_rng(0).integers(90, 160, (756, 1008, 3), np.uint8)
    canvas = Image.fromarray(noise).resize((4032, 3024))
    for place, side in enumerate(np.geomspace(120, 800, 12).astype(int).tolist()):
        tile = Image.open(photos[place]).resize((side, side))
        canvas.paste(tile, (100 + place % 4 * 1000, 100 + place // 4 * 1000))
    canvas.save(path, quality=92)
    return path


def timed(work, repeats):
    """The median wall-clock and CPU seconds, and the last result."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return *np.median(times, axis=0), result


def speed(known, strangers, models, scratch):
    gallery = Gallery(scratch / "timed", models)
    gallery.enroll_people({name: photos[:3] for name, photos in known.items()})
    unseen = [photos[3] for photos in known.values()]
    photos = unseen[: TIMED_PHOTOS // 2] + strangers[: TIMED_PHOTOS // 2]
    group = group_photo(unseen, scratch / "group.jpg")
    read = dlib_reader()
    gallery.identify(photos[0])
    read(photos[0])
    runs = {
        "nearkin: detect, embed and name": (
            timed(lambda: list(gallery.identify_all(photos)), 3),
            timed(lambda: gallery.identify(group), 5),
        ),
        "dlib: detect and embed": (
            timed(lambda: list(map(read, photos)), 1),
            timed(lambda: read(group), 1),
        ),
    }
    print("| | LFW photos a second | CPU ms a photo | 12 MP group of 12, seconds | faces found |")
    print("|---|---|---|---|---|")
    for tool, ((wall, cpu, _), (group_wall, _, faces)) in runs.items():
        pace = f"{len(photos) / wall:.1f} | {1000 * cpu / len(photos):.0f}"
        print(f"| {tool} | {pace} | {group_wall:.2f} | {len(faces)} |")
    ours, peer = (run[0] for run in runs.values())
    print(f"\n{peer[0] / ours[0]:.1f}x dlib's pace by the clock, {peer[1] / ours[1]:.1f}x by CPU.")


def main():
    assets = Path(os.environ["NEARKIN_TEST_ASSETS"])
    parts = {"accuracy": accuracy, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=assets / "face-models", help="a model folder")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    known = photos_by_person(assets / "data/faces/lfw/known")
    strangers = list_photos(assets / "data/faces/lfw/strangers")
    with tempfile.TemporaryDirectory() as scratch:
        for part in [arguments.only] if arguments.only else parts:
            parts[part](known, strangers, arguments.models, Path(scratch))


if __name__ == "__main__":
    main()
