"""`nearkin faces`: enrol people, and name them in photos."""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearkin.cli.terminal import note, printable
from nearkin.errors import InputError

if TYPE_CHECKING:
    from nearkin.faces import Gallery

_ARGUMENTS: dict[str, dict[str, Any]] = {
    "gallery": {"metavar": "GALLERY", "help": "the gallery file"},
    "--models": {"metavar": "DIR", "help": "a model folder (default: download YuNet and SFace)"},
    "--false-accept-rate": {
        "type": float,
        "metavar": "RATE",
        "help": "the share of strangers who may be accepted (default: 0.01)",
    },
    "--json": {"action": "store_true", "help": "print the result as JSON"},
}
_MATCHING = ("--models", "--false-accept-rate", "--json")


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("faces", help="enrol people, and name them in photos")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], None], *shared: str) -> Any:
        added = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run, models=None, false_accept_rate=None)
        for argument in shared:
            added.add_argument(argument, **_ARGUMENTS[argument])
        return added

    enroll = command("enroll", _enroll, "gallery", "--models", "--json")
    enroll.add_argument("photos", nargs="+", metavar="FOLDER", help="one sub-folder per person")
    enroll.add_argument("--name", help="enrol the photos and folders given as this one person")
    identify = command("identify", _identify, "gallery", *_MATCHING)
    identify.add_argument("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    identify.add_argument("--annotate", metavar="DIR", help="write marked copies into this folder")
    forget = command("forget", _forget, "gallery", "--models")
    forget.add_argument("name", metavar="NAME")
    forget.add_argument("--photos", nargs="+", metavar="PHOTO", help="erase only these photos")
    command("list", _list, "gallery", "--models", "--json")
    evaluate = command("evaluate", _evaluate, "gallery", *_MATCHING)
    evaluate.add_argument(
        "folder",
        nargs="?",
        metavar="FOLDER",
        help="new photos, one sub-folder per person (default: hold out the gallery's own)",
    )
    command("verify", _verify, *_MATCHING).add_argument("photos", nargs=2, metavar="PHOTO")


def _enroll(arguments: argparse.Namespace) -> None:
    """add people's photos to a gallery, creating it if need be"""
    gallery = _open(arguments)
    if arguments.name is not None:
        report = gallery.enroll(arguments.name, arguments.photos)
    elif len(arguments.photos) == 1 and not Path(arguments.photos[0]).is_file():
        report = gallery.enroll_folder(arguments.photos[0])
    else:
        raise InputError("give one folder with a sub-folder per person, or --name NAME PHOTO...")
    for message in report.notes:
        note(message)
    if not report.added and not report.unchanged:
        raise InputError("no photo could be enrolled")
    if arguments.json:
        print(json.dumps(asdict(report), default=str))
    else:
        print(
            f"Photos: {len(report.added):,} added, {len(report.unchanged):,} already enrolled, "
            f"{len(report.skipped):,} skipped. People in the gallery: {len(gallery.people()):,}."
        )


def _identify(arguments: argparse.Namespace) -> None:
    """name every face in photos, or say unknown"""
    from nearkin.faces import annotate

    gallery = _open(arguments)
    results: list[dict[str, Any]] = []
    for photo, matches in gallery.identify_all(_originals(arguments.photos, arguments.annotate)):
        if isinstance(matches, InputError):
            note(matches)
            results.append({"file": str(photo), "faces": [], "error": str(matches)})
            continue
        results.append({"file": str(photo), "faces": [asdict(match) for match in matches]})
        if arguments.annotate:
            results[-1]["annotated"] = str(annotate(photo, matches, arguments.annotate))
        if not arguments.json:
            for match in matches:
                who = f"{match.name} ({match.confidence:.0%})" if match.name else "unknown"
                print(printable(f"{photo}: {who} at {list(match.box)}"))
            if not matches:
                print(printable(f"{photo}: no face found"))
    if all("error" in result for result in results):
        raise InputError(f"found no readable photo in {', '.join(arguments.photos)}")
    if arguments.json:
        print(json.dumps(results))


def _originals(sources: list[str], copies: str | None) -> list[Path]:
    """The photos, less the marked copies that an earlier run left in a folder among them."""
    from nearkin.faces.photos import list_photos

    photos = []
    for source in sources:
        found = list_photos(source)
        if copies and Path(source).resolve() in Path(copies).resolve().parents:
            folder = Path(copies).resolve()
            found = [photo for photo in found if photo.parent.resolve() != folder]
        photos += found
    return photos


def _forget(arguments: argparse.Namespace) -> None:
    """erase a person from a gallery"""
    erased = _open(arguments).forget(arguments.name, arguments.photos)
    print(printable(f"Photos of {arguments.name} erased: {erased:,}."))


def _list(arguments: argparse.Namespace) -> None:
    """list the people in a gallery, each after their number of photos"""
    people = _open(arguments).people()
    if arguments.json:
        print(json.dumps([{"name": name, "photos": count} for name, count in people.items()]))
        return
    for name, count in people.items():
        print(f"{count:5}  {printable(name)}")


def _evaluate(arguments: argparse.Namespace) -> None:
    """measure how often a gallery is right, and how often it accepts a stranger"""
    scores = _open(arguments).evaluate(arguments.folder)
    for message in scores["notes"]:
        note(message)
    if arguments.json:
        print(json.dumps(scores))
        return
    for key in ("identified", "misnamed", "missed", "strangers_accepted"):
        found, figure = scores[key], "no photos to measure this on"
        if found["photos"]:
            low, high = found["interval"]
            figure = (
                f"{found['share']:6.1%}  {found['count']:,} of {found['photos']:,} "
                f"(95% interval {low:.1%} to {high:.1%})"
            )
        print(f"{key.replace('_', ' '):20}{figure}")
    print(f"{'threshold':20}{scores['threshold']:.4f}")


def _verify(arguments: argparse.Namespace) -> None:
    """say whether two photos show the same person"""
    from nearkin.faces import verify

    first, second = arguments.photos
    verdict = verify(first, second, arguments.models, **_rate(arguments))
    answer = "same person" if verdict.same_person else "different people"
    text = f"{answer} (distance {verdict.distance:.4f}, threshold {verdict.threshold:.4f})"
    print(json.dumps(asdict(verdict)) if arguments.json else text)


def _open(arguments: argparse.Namespace) -> "Gallery":
    from nearkin.faces import Gallery

    return Gallery(arguments.gallery, arguments.models, **_rate(arguments))


def _rate(arguments: argparse.Namespace) -> dict[str, float]:
    rate = arguments.false_accept_rate
    return {} if rate is None else {"false_accept_rate": rate}
