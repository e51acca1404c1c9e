"""nearkin train"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from nearkin.cli import options
from nearkin.cli.terminal import note, print_json
from nearkin.errors import InputError

_COLUMN_FLAGS = {
    "drop": "leave these out",
    "keep": "use these even if they look like ids",
    "numeric": "read these as numbers",
    "categorical": "read these as categories",
    "text": "read these as free text",
    "date": "read these as dates",
}
_PASSED_ON = (
    *("test", "k", "metric", "plain", "split", "seed", "task", "min_confidence"),
    *("image_shape", *_COLUMN_FLAGS),
)


def register(subparsers: Any) -> None:
    parser = options.add_command(subparsers, "train", run, "choose a model, test it and save it")
    options.add_data(
        parser, "a file, a folder of class folders, iris, breast-cancer, wine or digits"
    )
    add = parser.add_argument
    add("--target", metavar="COL", help="the column to predict: a name, or a position from 1")
    add("--test", metavar="FILE", help="the test set; nothing is chosen or fitted with it")
    add("-k", type=int, help="the number of neighbours (default: chosen)")
    add("--metric", metavar="M", help="such as euclidean, manhattan or cosine (default: chosen)")
    add("--plain", action="store_true", help="textbook KNN: raw features, one vote each")
    add("--split", metavar="80/10/10", help="exact training, validation and test percentages")
    add("--seed", type=int, default=0, metavar="N", help="seeds the split (default: 0)")
    add("--task", choices=("classification", "regression"), help="(default: by the labels)")
    add("--out", metavar="MODEL", help="where to save (default: NAME.knn in this folder)")
    options.add_min_confidence(parser)
    options.add_report(parser)
    options.add_json(parser)
    add = parser.add_argument_group(
        "columns (by name or position; guessed unless given)"
    ).add_argument
    for name, meaning in _COLUMN_FLAGS.items():
        add(f"--{name}", action="extend", nargs="+", default=[], metavar="COL", help=meaning)
    add("--image-shape", metavar="HxW", help="rows are flat images, such as 28x28; or none")


def run(arguments: Namespace) -> None:
    from nearkin import storage
    from nearkin.cli.summary import print_facts, print_scores
    from nearkin.workflow import wording
    from nearkin.workflow.model import KIND
    from nearkin.workflow.training import train

    out = arguments.out or _default_model_name(arguments.data)
    storage.check_destination(out, KIND)
    if arguments.report:
        from nearkin.report import page

        if Path(arguments.report).resolve() == Path(out).resolve():
            raise InputError(f"the model and the report cannot both be written to {out}")
        page.check_destination(arguments.report)
    given = {name: getattr(arguments, name) for name in _PASSED_ON}
    model = train(arguments.data, arguments.target, **given, **options.reading(arguments))
    replaced = Path(out).exists()
    model.save(out)
    note(f"Saved the model to {out}{', in place of the one that was there' * replaced}.")
    if arguments.report:
        page.write_report(arguments.report, model)
        note(f"Wrote the report to {arguments.report}.")
    info = model.info()
    if arguments.json:
        print_json(info | {"model": out})
    else:
        print_facts(wording.facts(info))
        print()
        print_scores(wording.verdict(info), info["test"])


def _default_model_name(data: str) -> str:
    if data == "-":
        return "model.knn"
    path = Path(data).absolute()
    name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return f"{name or 'model'}.knn"
