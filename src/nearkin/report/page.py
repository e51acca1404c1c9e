"""One self-contained HTML page about a model and its test."""

import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from nearkin import storage
from nearkin.errors import InputError, import_extra
from nearkin.report import cases, charts, maps
from nearkin.report.style import FIGURE_SIZE
from nearkin.workflow import wording
from nearkin.workflow.evaluation import Evaluation
from nearkin.workflow.model import Model
from nearkin.workflow.scores import weakest_classes

_MARK = b'<meta name="generator" content="nearkin">'
_MOST_CLASSES = 12
_MOST_FOLDED_CLASSES = 1000


def check_destination(path: storage.FilePath) -> None:
    """Refuse, before the long work, a missing extra or a path that holds another file."""
    for module in ("jinja2", "matplotlib"):
        import_extra(module, "report")
    storage.check_replaceable(path, "report", lambda start: _MARK in start)


def write_report(
    path: storage.FilePath, model: Model, evaluation: Evaluation | None = None
) -> None:
    """Write the page for `evaluation`, or by default for the test that `train` just ran."""
    check_destination(path)
    page = _render(model, evaluation or model.evaluation)
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _render(model: Model, evaluation: Evaluation | None) -> str:
    import jinja2

    info = model.info()
    own_test = evaluation is None or evaluation is model.evaluation
    scores = evaluation.scores if evaluation else info["test"]
    classes = (scores or {}).get("classes", [])
    suspects = cases.suspects_within_budget(model)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else wording.printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": wording.percent, "count": wording.count}
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    return template.render(
        name=Path(evaluation.rows.source if evaluation and not own_test else info["source"]).name,
        info=info,
        scores=scores,
        regression=model.classes is None,
        findings=wording.verdict(info) if own_test else wording.findings(scores),
        facts=wording.facts(info),
        figures=_figures(model, evaluation),
        class_count=len(classes),
        classes=classes and wording.class_table(weakest_classes(scores, _MOST_CLASSES)),
        all_classes=classes and wording.class_table(weakest_classes(scores, _MOST_FOLDED_CLASSES)),
        mistakes=evaluation and cases.mistake_cases(evaluation),
        suspects=suspects,
        suspect_cases=cases.suspect_cases(model, suspects),
    )


def _figures(model: Model, evaluation: Evaluation | None) -> list[dict[str, str]]:
    figures = []

    def add(title: str, caption: str, plot: Callable[..., Any], subject: Any) -> None:
        figures.append({"title": title, "caption": caption, "url": _draw(plot, subject)})

    if len(model.training["curve"]) > 1:
        caption = "Scored on held-out training rows, not the test rows. Small bumps are noise."
        add("Score against k", caption, charts.plot_k_curve, model)
    if evaluation and model.classes is None:
        caption = "A perfect model would put every row on the dashed line."
        add("Predicted against true", caption, charts.plot_fit, evaluation)
    elif evaluation:
        caption = "Test rows: blue is right and orange is wrong."
        if (total := len(evaluation.scores["classes"])) > charts.MOST_MATRIX_CLASSES:
            caption += f" It shows {charts.MOST_MATRIX_CLASSES} of {total:,} classes, "
            caption += "those confused most."
        add("Confusion matrix", caption, charts.plot_confusion, evaluation)
        caption = (
            "On the dashed line, a confidence of 90% is right nine times in ten. The mean gap is "
            f"{100 * evaluation.scores['calibration_error']:.1f} points. Bars are 95% intervals."
        )
        add("Confidence against accuracy", caption, charts.plot_calibration, evaluation)
    if maps.has_plane(model):
        caption = "The background shows what the model answers at each point."
        add("Decision regions", caption, maps.plot_map, model)
    else:
        caption = "A flat view of the model's space. Rows that overlap here may be apart in it."
        add("Map of the training rows", caption, maps.plot_map, model)
    return figures


def _draw(plot: Callable[..., Any], subject: Any) -> str:
    """A plot as an SVG image. Its text stays text, so the browser's fonts cover every script."""
    from matplotlib import style
    from matplotlib.figure import Figure

    settings = {"svg.fonttype": "none", "svg.hashsalt": "nearkin"}
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, file = Figure(FIGURE_SIZE, layout="constrained"), io.BytesIO()
        plot(subject, figure.add_subplot())
        for dots in figure.axes[0].collections:  # As shapes, a thousand dots take a megabyte.
            dots.set_rasterized(np.size(dots.get_offsets()) > 400)
        figure.savefig(file, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return cases.data_url(file.getvalue(), "svg+xml")
