"""Test error and time of `nearkin.train`, beside scikit-learn, on tables, text and images.

Run `python -m benchmarks.accuracy [SECTION...]`, with NEARKIN_TEST_ASSETS naming a folder that
holds data/tables and data/faces. FASHION_MNIST names the folder of the four IDX files.
"""

import argparse
import csv
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin
from benchmarks.datasets import data_path, fashion_folder
from benchmarks.timing import print_header

GRID = {"n_neighbors": [1, 3, 5, 7, 9, 11, 15, 21, 31], "weights": ["uniform", "distance"]}
HEADLESS = {"header": None}
# File, label column, columns that name a row (nobody is given them), and how to read it.
TABLES = {
    "wdbc": ("wdbc.data", 1, [0], HEADLESS),
    "titanic": ("titanic.csv", 1, ["PassengerId", "Name", "Ticket", "Cabin"], {}),
    "letter": ("letter-recognition.data", 0, [], HEADLESS),
    "spambase": ("spambase.data", -1, [], HEADLESS),
    "credit.g": ("credit.g.arff", -1, [], {}),
    "segment": ("segment.arff", -1, [], {}),
    "vehicle": ("vehicle.arff", -1, [], {}),
    "magic": ("magic04.data", -1, [], {}),
    "bank": ("bank-additional.csv", -1, [], {"sep": ";"}),
    "phoneme": ("phoneme.csv", -1, [], HEADLESS),
    "ionosphere": ("ionosphere.csv", -1, [], HEADLESS),
    "sat": ("sat.trn", -1, [], {"sep": " ", **HEADLESS}),
}


def load_table(file, label, names, options):
    """A frame whose target is the column "label"."""
    path = data_path("tables") / file
    if path.suffix == ".arff":
        frame = pd.DataFrame(arff.loadarff(path)[0])
        frame = frame.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)
    else:
        frame = pd.read_csv(path, **options)
    labels = frame.pop(frame.columns[label]).astype(str).radd("class ")
    return frame.drop(columns=names).add_prefix("x").assign(label=labels)


def splits(frame, count):
    for seed in range(count):
        yield train_test_split(frame, test_size=0.25, random_state=seed, stratify=frame["label"])


def run_nearkin(train, test=None, target=None, **options):
    """Error, seconds and calibration error. The time covers choosing, fitting and testing."""
    start = time.perf_counter()
    scores = nearkin.train(train, target, test=test, **options).training["test"]
    return 1 - scores["accuracy"], time.perf_counter() - start, scores["calibration_error"]


def run_peer(classifier, train, test):
    """Error and seconds, on standardised numbers and one-hot categories."""
    start = time.perf_counter()
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(encoder, StandardScaler(), classifier)
    model.fit(train.drop(columns="label"), train["label"])
    error = 1 - model.score(test.drop(columns="label"), test["label"])
    return error, time.perf_counter() - start


def tables(count):
    print_header(
        *("table", "rows", "nearkin error", "time", "calibration error"),
        *("grid-searched KNN", "time", "HistGradientBoosting", "time"),
    )
    runners = [
        partial(run_nearkin, target="label"),
        partial(run_peer, GridSearchCV(KNeighborsClassifier(), GRID)),
        partial(run_peer, HistGradientBoostingClassifier(random_state=0)),
    ]
    errors = []
    for name, source in TABLES.items():
        frame = load_table(*source)
        if not errors:  # Imports and compiling are not timed.
            for runner in runners:
                runner(*next(splits(frame, 1)))
        ours, grid, boosting = (
            np.mean([runner(*split) for split in splits(frame, count)], axis=0)
            for runner in runners
        )
        errors.append([ours[0], grid[0], boosting[0]])
        print(
            f"| {name} | {len(frame):,} | {ours[0]:.1%} | {ours[1]:.1f} s | {ours[2]:.3f} "
            f"| {grid[0]:.1%} | {grid[1]:.1f} s | {boosting[0]:.1%} | {boosting[1]:.1f} s |",
            flush=True,
        )
    ours, grid, boosting = np.exp(np.log(errors).mean(axis=0))
    print(f"| geometric mean | | {ours / grid:.2f}x | | | 1x | | {boosting / grid:.2f}x | |")


def report(name, runs):
    error, seconds, calibration = np.mean(list(runs), axis=0)
    print(f"| {name} | {1 - error:.1%} | {seconds:.1f} s | {calibration:.3f} |", flush=True)


def text(count):
    path = data_path("tables/sms.tsv")
    frame = pd.read_csv(path, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE)
    report("SMS spam", (run_nearkin(*split, "label") for split in splits(frame, count)))


def orl_split(seed, **options):
    """Train on five images of each person, and test on the other five."""
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        for person in sorted(filter(Path.is_dir, data_path("faces/orl").iterdir())):
            for place, image in enumerate(random.permutation(sorted(person.glob("*.pgm")))):
                copy = Path(scratch, "train" if place < 5 else "test", person.name, image.name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(image.read_bytes())
        return run_nearkin(Path(scratch, "train"), Path(scratch, "test"), **options)


def faces(count):
    for name, options in {"": {}, ", plain pixels": {"plain": True}}.items():
        runs = (orl_split(seed, **options) for seed in range(3 * count))
        report(f"ORL, 5 images a person{name}", runs)
        report(f"faces.mat{name}", [run_nearkin(data_path("faces/faces.mat"), **options)])


def fashion(count):
    files = [next(fashion_folder().glob(f"{part}-images*")) for part in ("train", "t10k")]
    report("Fashion-MNIST", [run_nearkin(*files)])
    report("Fashion-MNIST, plain pixels", [run_nearkin(*files, plain=True)])


def shuffled(count):
    frame = load_table(*TABLES["segment"])
    frame["label"] = np.random.default_rng(0).permutation(frame["label"])
    runs = (run_nearkin(*split, "label") for split in splits(frame, count))
    report(f"segment, labels shuffled (chance: {1 / frame['label'].nunique():.1%})", runs)


def million(count):
    rows, labels = make_classification(1_000_000, n_informative=10, n_classes=3, random_state=0)
    frame = pd.DataFrame(rows).add_prefix("x").assign(label=labels)
    report("a million synthetic rows, 20 columns", [run_nearkin(frame, target="label")])


def main():
    sections = {run.__name__: run for run in (tables, text, faces, fashion, shuffled, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--splits", type=int, default=3, help="seeded 75/25 splits of each table")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    logging.getLogger("nearkin").setLevel(logging.ERROR)
    wanted = [run for name, run in sections.items() if name in (arguments.sections or sections)]
    if tables in wanted:
        wanted.pop(0)(arguments.splits)
    if wanted:
        print_header("data", "accuracy", "time", "calibration error")
    for run in wanted:
        run(arguments.splits)


if __name__ == "__main__":
    main()
