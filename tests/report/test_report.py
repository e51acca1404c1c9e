import base64
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin import report
from nearkin.cli.main import main
from nearkin.report.style import CLASS_COLOURS

figures = pytest.importorskip("matplotlib.figure")

HOSTILE = ["<script>x</script>", r"$\nope{$ \$", "_a\x1b[0m", "猫"]


def table(labels, rows=240, columns=("x", "z"), spread=0.6):
    rng = np.random.default_rng(0)
    codes = np.arange(rows) % len(labels)
    values = rng.normal(codes[:, None], spread, (rows, len(columns)))
    return pd.DataFrame(values, columns=columns).assign(label=np.array(list(labels))[codes])


def page_of(model, folder):
    report.write_report(folder / "r.html", model)
    return (folder / "r.html").read_text("utf-8")


@pytest.fixture
def ax():
    return figures.Figure().add_subplot()


@pytest.fixture(scope="module")
def hostile_model():
    return nearkin.train(table(HOSTILE, columns=["<b>$x$", '"><img src=x>']))


def test_hostile_text_stays_text_in_the_page_and_its_plots(hostile_model, tmp_path):
    page = page_of(hostile_model, tmp_path)
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<img src=x|<b>\$|\x1b|https?:", page)
    plots = [base64.b64decode(plot) for plot in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert len(plots) == 4
    texts = {text for plot in plots for text in ElementTree.fromstring(plot).itertext()}
    assert texts >= {HOSTILE[0], HOSTILE[1], r"_a\x1b[0m", "猫", "<b>$x$"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_every_picture_within_a_phones_width(hostile_model, tmp_path):
    page_of(hostile_model, tmp_path)
    (tmp_path / "phone.html").write_text(
        """<iframe src="r.html" width="360" onload="const page = this.contentDocument;
        document.body.textContent = `broken ${[...page.images].filter(i => !i.naturalWidth).length}`
          + ` of ${page.images.length}, scripts ${page.scripts.length}, overflow `
          + (page.documentElement.scrollWidth - page.documentElement.clientWidth)"></iframe>"""
    )
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update --allow-file-access-from-files"""
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = ["chromium", *flags.split(), *["--no-sandbox"] * as_root]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "phone.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "broken 0 of 4, scripts 0, overflow 0" in shown


def test_a_thousand_classes_stay_small_and_readable(tmp_path):
    frame = table([f"c{n}" for n in range(1000)], 10_000, ("a", "b", "c"))
    page = page_of(nearkin.train(frame, plain=True, k=3), tmp_path)
    assert "12 of 1,000 classes" in page and len(page) < 1_000_000


def test_regression_and_untested_models_have_reports(tmp_path):
    frame = table("ab").assign(label=lambda rows: rows.x * 3)
    assert "Largest errors" in page_of(nearkin.train(frame, plain=True), tmp_path)
    assert "not yet tested" in page_of(nearkin.train(table("ab", 4), plain=True), tmp_path)


def test_evaluate_reports_images_as_thumbnails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name in ("seen", "new"):
        np.savez(name, x=rng.integers(0, 256, (40, 64), np.uint8), y=np.arange(40) % 2)
    assert main(["train", "seen.npz", "--plain", "--image-shape", "8x8"]) == 0
    assert main(["evaluate", "seen.knn", "new.npz", "--report", "r.html"]) == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "of 40 test rows" in page and page.count("image/png") >= 24


def test_decision_regions_are_the_models_answers(ax):
    from matplotlib.colors import to_hex

    model = nearkin.train(table("abc"), k=1)
    assert report.plot_map(model, ax) is ax
    (image,) = ax.images
    colours, (left, right, bottom, top) = image.get_array(), image.get_extent()
    rows, columns = np.random.default_rng(0).integers(len(colours), size=(2, 50))
    xs, zs = np.linspace((left, bottom), (right, top), len(colours)).T
    answers = model.predict(pd.DataFrame({"x": xs[columns], "z": zs[rows]})).prediction
    expected = [CLASS_COLOURS["abc".index(label)] for label in answers]
    assert [to_hex(colour) for colour in np.asarray(colours)[rows, columns]] == expected


@pytest.mark.parametrize("columns", [("x", "z"), ("a", "b", "c", "d")])
def test_the_circle_passes_through_the_kth_neighbour(ax, columns):
    model = nearkin.train(table("ab", columns=columns), k=5, plain=True)
    query = pd.DataFrame(0.5, [0], columns)
    assert report.plot_neighbours(model, query, ax=ax) is ax
    if len(columns) == 2:
        circle = ax.collections[0].get_paths()[0].vertices - 0.5
    else:
        circle = ax.lines[0].get_xydata()
    reach = model.explain(query).neighbours[-1].distance
    np.testing.assert_allclose(np.hypot(*circle.T), reach, rtol=0.01)


def test_the_circle_is_whole_when_one_column_barely_varies(ax):
    frame = table("ab").assign(x=lambda rows: rows.x / 500)
    model = nearkin.train(frame, k=9, plain=True)
    report.plot_neighbours(model, frame, ax=ax)
    circle = ax.collections[0].get_paths()[0].vertices
    diameter = 2 * model.explain(frame).neighbours[-1].distance
    np.testing.assert_allclose(np.ptp(circle, axis=0), diameter, rtol=0.02)


def test_a_grid_takes_images_of_any_size(ax):
    images = [np.eye(4), np.zeros((9, 3, 3), np.uint8), np.ones((2, 2))]
    assert report.plot_images(images, ["a", r"$\nope$", 3], ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert [image.get_array().shape for image in ax.images] == [(4, 4), (9, 3, 3), (2, 2)]
