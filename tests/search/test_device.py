"""The PyTorch screen, on every device that is present."""

import numpy as np
import pytest

from nearkin import Index, InputError, KNeighborsClassifier
from nearkin.search import device as device_module
from tests.search.test_engines import SHAPES

torch = pytest.importorskip("torch")
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(autouse=True)
def several_cells(monkeypatch):
    monkeypatch.setattr(device_module, "CELL_SIZE", 1000)
    monkeypatch.setattr(device_module, "_MOST_SURVIVORS", 5000)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", SHAPES)
def test_same_bits_as_in_memory(shape, metric, device):
    for width in (3, 141):
        data = SHAPES[shape](np.random.default_rng(width), 2550, width).astype("f4")
        plain, index = Index(data[50:], metric), Index(data[50:], metric, device=device)
        expected = plain.search(data[:50], 7)
        np.testing.assert_array_equal(index.search(data[:50], 7), expected)
        radius = np.median(expected[0])
        for mine, other in zip(
            index.search_radius(data[:3], radius),
            plain.search_radius(data[:3], radius),
            strict=True,
        ):
            np.testing.assert_array_equal(mine, other)
    assert isinstance(index.snapshot.segments[0]._plan.engine, device_module.DeviceEngine)


@pytest.mark.parametrize("device", DEVICES)
def test_votes_edits_and_files(device, tmp_path):
    rng = np.random.default_rng(0)
    data, labels = rng.integers(0, 3, (3000, 7)), rng.integers(0, 3, 3000)
    models = [KNeighborsClassifier(device=name).fit(data, labels) for name in (device, None)]
    for model in models:
        model.index_.remove(np.arange(0, 3000, 9))
    np.testing.assert_array_equal(*(model.predict_proba(data[:200]) for model in models))
    models[0].index_.save(tmp_path / "index")
    for name in (device, None):
        found = Index.load(tmp_path / "index", device=name).search(data[:50])
        np.testing.assert_array_equal(found, models[1].index_.search(data[:50]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"device": "gpu"}, "unknown device"),
        ({"device": "cpu", "metric": "manhattan"}, "manhattan metric cannot"),
    ],
)
def test_errors_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Index(np.eye(3), **options)
