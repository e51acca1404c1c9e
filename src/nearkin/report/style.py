"""The look that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nearkin.errors import import_extra
from nearkin.workflow.wording import printable, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, FAINT, ACCENT, ALERT = "#1c2430", "#5b6676", "#c9cfd8", "#2563b0", "#c2410c"
CLASS_COLOURS = (
    *("#2563b0", "#e8871e", "#1f9d78", "#cf3f4f", "#8a5fc7"),
    *("#8c5a3c", "#e07ab8", "#a3a522", "#3db5d8", "#333b47"),
)
FIGURE_SIZE = (4.6, 3.7)  # Small, so that the type is still legible at a phone's width.


def styled(ax: Axes | None, x: str = "", y: str = "") -> Axes:
    """The caller's axes or new ones, with quiet spines and these axis labels."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "report")
        ax = pyplot.figure(figsize=FIGURE_SIZE, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(which="both", color=FAINT, labelcolor=MUTED, labelsize=9)
    ax.set_xlabel(x, color=INK)
    ax.set_ylabel(y, color=INK)
    return ax


def literal(value: object, width: int = 18) -> str:
    """Users' text for Matplotlib, which would typeset what stands between dollar signs."""
    return printable(shorten(value, width)).replace("$", r"\$")


def as_percentages(axis: Any) -> None:
    axis.set_major_formatter(lambda share, position: f"{100 * share:.4g}%")
