import socket

import dask
import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.cli import predict
from nearkin.cli.main import main


@pytest.fixture(params=["kind", "size"])
def files(tmp_path, request):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1200, 3)), columns=list("abc"))
    frame["colour"] = random.choice(["red", "green"], len(frame))
    target = np.where(frame.a > frame.b, "x", "y") if request.param == "kind" else frame.a * 3.3
    examples = frame.assign(**{request.param: target})[:300]
    nearkin.train(examples, request.param, k=5).save(tmp_path / "model.knn")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return [str(tmp_path / "model.knn"), str(tmp_path / "rows.csv")]


def test_a_cluster_prints_what_one_process_prints(client, files, capsys, monkeypatch):
    monkeypatch.setattr(predict, "_LARGEST_PIECE", 100)
    assert main(["predict", *files]) == 0
    expected = capsys.readouterr().out
    assert main(["predict", *files, "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out == expected
    assert expected.count("\n") == 1201


@pytest.mark.parametrize("files", ["kind"], indirect=True)
def test_an_absent_scheduler_is_named(files, capsys):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert main(["predict", *files, "--scheduler", address]) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
