"""The HTML report and its plots. They need the `report` extra."""

from nearkin.report.charts import plot_calibration, plot_confusion, plot_fit, plot_k_curve
from nearkin.report.maps import plot_images, plot_map, plot_neighbours
from nearkin.report.page import write_report

__all__ = [
    "plot_calibration",
    "plot_confusion",
    "plot_fit",
    "plot_images",
    "plot_k_curve",
    "plot_map",
    "plot_neighbours",
    "write_report",
]
