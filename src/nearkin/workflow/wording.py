"""Results in plain words, shared by the terminal, the report and notebooks.

Everything here returns raw text. Each medium escapes it in its own way.
"""

from __future__ import annotations

import html
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.workflow.explanation import Explanation, Row
    from nearkin.workflow.scores import Scores

Table = list[list[str]]  # The first row is the header.

_VOTES = {"uniform": "one vote each", "distance": "votes by 1/d", "squared": "votes by 1/d^2"}
_MOST_COLUMNS = 8
# Controls, line separators, direction overrides, file names' undecodable bytes, non-characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text on one line, with anything that a terminal would obey spelled as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def shorten(value: object, width: int = 40) -> str:
    """A value as short text. A long name keeps its end, where similar labels tend to differ."""
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    if len(text) <= width:
        return text
    tail = width // 3 if width <= 40 else 0
    return f"{text[: width - tail - 1]}…{text[len(text) - tail :]}"


def some(items: list[str], most: int = _MOST_COLUMNS) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def score_with_interval(scores: Scores) -> str:
    spell: Any = percent if "accuracy" in scores else "{:.4g}".format
    score = spell(scores.get("accuracy", scores.get("rmse")))
    if not scores["interval"]:
        return score
    return "{} (95% interval {} to {})".format(score, *map(spell, scores["interval"]))


def findings(scores: Scores) -> list[str]:
    """What a test showed, most important first."""
    name = "accuracy" if "accuracy" in scores else "RMSE"
    said = [f"Test {name} is {score_with_interval(scores)} on {count(scores['rows'], 'row')}."]
    if "accuracy" in scores:
        said.append(
            f"Always answering '{shorten(scores['baseline_label'])}' would score "
            f"{percent(scores['baseline'])}."
        )
        balanced = {
            "accuracy": scores["balanced_accuracy"],
            "interval": scores["balanced_interval"],
        }
        said.append(f"Balanced accuracy is {score_with_interval(balanced)}.")
        unproven = scores["interval"][0] <= scores["baseline"]
    else:
        said.append(f"Always answering the mean would give {scores['baseline']:.4g}.")
        explained = "" if scores["r2"] is None else f", and R^2 is {scores['r2']:.3f}"
        said.append(f"The mean absolute error is {scores['mae']:.4g}{explained}.")
        unproven = (scores["interval"] or [scores["rmse"]])[-1] >= scores["baseline"]
    if unproven:
        said.insert(2, "This test does not show that the model beats that baseline.")
    if scores["twins"] == scores["rows"]:
        said.append("Every test row has an exact twin in training, so none of them is new.")
    elif scores["twins"]:
        verb = "has" if scores["twins"] == 1 else "have"
        said.append(
            f"{count(scores['twins'], 'test row')} {verb} an exact twin in training. "
            f"Without twins, {name} is {score_with_interval(scores['without_twins'])}."
        )
    if answered := scores.get("answered"):
        quality = f", with accuracy {score_with_interval(answered)}" if answered["rows"] else ""
        said.append(
            f"At a confidence of {answered['min_confidence']:g} or more, it answers "
            f"{percent(answered['rows'] / scores['rows'])} of the rows{quality}."
        )
    return said


def verdict(info: dict[str, Any]) -> list[str]:
    """What the test at training showed, and how the model has changed since."""
    if not info["test"]:
        return ["There were no test rows, so the model has no score."]
    said = findings(info["test"])
    if info["refitted"]:
        said.append("After the test, the model was refitted with the test rows included.")
    if info.get("changed_since_test"):
        said.append("Rows have been added or removed since the test.")
    return said


def facts(info: dict[str, Any]) -> dict[str, str]:
    """A description of a model, from `Model.info()`."""
    kind = count(len(info["classes"]), "class") if info["classes"] else "a number"
    by_kind: dict[str, list[str]] = {}
    for name, column_kind in info["columns"].items():
        by_kind.setdefault(column_kind, []).append(shorten(name))
    dropped = [f"{shorten(name)} ({why})" for name, why in info["dropped_reasons"].items()]
    parts = {
        "Predicts": f"{info['target'] or 'label'} ({kind})",
        "From": count(info["model_rows"], "row")
        + f" of {some([batch['source'] for batch in info['sources']], 3)}",
        "Columns": "; ".join(f"{some(names, 4)} ({each})" for each, names in by_kind.items()),
        "Dropped": some(dropped),
        "Space": info["representation"],
        "Neighbours": f"k = {info['k']}, {info['metric']} distance, {_VOTES[info['weighting']]}",
        "Abstains": f"below confidence {info['min_confidence']}" if info["min_confidence"] else "",
    }
    return {name: text for name, text in parts.items() if text}


def class_table(classes: list[Scores]) -> Table:
    return [["class", "rows", "precision", "recall"]] + [
        [shorten(entry["label"]), f"{entry['rows']:,}"]
        + [percent(entry[name]) for name in ("precision", "recall")]
        for entry in classes
    ]


def answer(explanation: Explanation) -> list[str]:
    """What was predicted, and by what vote."""
    query, confidence = explanation.query, explanation.confidence
    sure = "" if confidence is None else f", with confidence {confidence:.2f}"
    said = [f"{query.source}, {query.origin}: {shorten(explanation.prediction, 80)}{sure}."]
    if votes := [
        f"{shorten(label)} {percent(share)}" for label, share in explanation.votes.items()
    ]:
        said.append(f"The vote: {some(votes)}.")
    if explanation.far:
        said.append(
            "This row lies far from all training data: 99% of the training rows have a nearer "
            "neighbour. Trust the answer less."
        )
    return said


def shown_columns(query: Row, differing: list[str], most: int = _MOST_COLUMNS) -> list[str]:
    """The query's columns in order, or in a wide table those that differ most."""
    ranked = [name for name in dict.fromkeys([*differing, *query.values]) if name in query.values]
    chosen = set(ranked[:most])
    return [name for name in query.values if name in chosen]


def voter_table(explanation: Explanation) -> Table:
    """The query, then each voter with its values."""
    query, voters = explanation.query, explanation.neighbours
    differing = [name for voter in voters for name in voter.differs_in]
    columns = shown_columns(query, differing)
    ranked = bool(differing) and len(query.values) > 1
    several_sources = len({voter.row.source for voter in voters}) > 1

    def cells(row: Row, differs_in: list[str]) -> list[str]:
        values = [shorten(row.values.get(name, 0), 160 // max(2, len(columns))) for name in columns]
        return values + [", ".join(map(shorten, differs_in))] * ranked

    header = ["id", "from", "label", "distance", "share", *(shorten(name) for name in columns)]
    table = [header + ["differs most in"] * ranked]
    table.append(["query", query.origin, "", "", "", *cells(query, [])])
    for voter in voters:
        origin = f"{voter.row.source}, " * several_sources + voter.row.origin
        vote = [shorten(voter.label), f"{voter.distance:.4g}", percent(voter.share)]
        table.append([str(voter.id), origin, *vote, *cells(voter.row, voter.differs_in)])
    rest, share = explanation.others
    if rest:
        table.append(["", f"{rest:,} more", "", "", percent(share)] + [""] * (len(table[0]) - 5))
    return table


def as_html(sentences: list[str], described: dict[str, str], table: Table | None = None) -> str:
    """A fragment for a notebook. The classes stop MathJax from reading `$` as mathematics."""

    def escape(text: str) -> str:
        return html.escape(printable(text))

    rows = [[("th", name), ("td", text)] for name, text in described.items()]
    rows += [[("td" if n else "th", cell) for cell in row] for n, row in enumerate(table or [])]
    body = "".join(
        "<tr>"
        + "".join(f'<{tag} style="text-align:left">{escape(text)}</{tag}>' for tag, text in row)
        + "</tr>"
        for row in rows
    )
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(sentences[0])}</b> {escape(' '.join(sentences[1:]))}</p>"
        f"<table>{body}</table></div>"
    )
