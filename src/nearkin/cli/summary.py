"""Printing what a model is and how it scored."""

from nearkin.cli.terminal import print_lines, print_table
from nearkin.workflow import wording
from nearkin.workflow.scores import Scores, confusion_matrix, mistakes_by_count, weakest_classes

_MOST_CLASSES = 30
_MOST_MATRIX_CLASSES = 15
_MOST_CONFUSIONS = 10
_LINE_WIDTH = 100


def print_facts(facts: dict[str, str]) -> None:
    print_table(list(facts.items()))


def print_scores(sentences: list[str], scores: Scores | None) -> None:
    print_lines(sentences)
    if not scores or "classes" not in scores:
        return
    classes = weakest_classes(scores, _MOST_CLASSES)
    if not classes:
        return
    print()
    if len(classes) < len(scores["classes"]):
        print(f"The worst {len(classes)} of {len(scores['classes']):,} classes:")
    print_table(wording.class_table(classes), right=(1, 2, 3))
    if len(scores["classes"]) <= _MOST_MATRIX_CLASSES:
        _print_matrix(scores)
    elif mistakes := mistakes_by_count(scores)[:_MOST_CONFUSIONS]:
        print("\nThe commonest confusions:")
        cells = [
            [wording.shorten(cell["true"]), wording.shorten(cell["predicted"]), f"{cell['rows']:,}"]
            for cell in mistakes
        ]
        print_table([["true", "predicted", "rows"], *cells], right=(2,))


def _print_matrix(scores: Scores) -> None:
    labels, counts = confusion_matrix(scores, _MOST_MATRIX_CLASSES)
    names = heads = [wording.shorten(label, 24) for label in labels]
    if sum(len(name) + 2 for name in names) + max(map(len, names)) > _LINE_WIDTH:
        heads = [f"[{number}]" for number in range(1, len(names) + 1)]
        names = [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
    print("\nConfusion matrix (rows are true classes, columns are predictions):")
    rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    print_table([["", *heads], *rows], right=range(1, len(heads) + 1))
