import hashlib
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from nearkin.errors import InputError
from nearkin.faces import models
from nearkin.faces.finder import FaceFinder

WEIGHTS = b"stand-in weights"
# The hub reads its address when it is imported, so each download runs in a new process.
FETCH = f"""
from dataclasses import replace
from nearkin.errors import InputError
from nearkin.faces import models
wanted = models.DOWNLOADS["embedder.onnx"]
models.DOWNLOADS["embedder.onnx"] = replace(wanted, sha256="{hashlib.sha256(WEIGHTS).hexdigest()}")
try:
    print(models.Models().file("embedder.onnx").read_text())
except InputError as error:
    print(error)
"""
ADDRESS = "/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec.onnx"


class StandInHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", hashlib.sha1(content).hexdigest())
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    pytest.importorskip("huggingface_hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInHub) as server:
        server.files, server.requests = {}, []
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("HF_", "HUGGING", "NEARKIN_"))
            and not name.upper().endswith("_PROXY")
        }
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
        }
        server.fetch = lambda: subprocess.check_output(
            [sys.executable, "-c", FETCH], env=environment, text=True
        ).strip()
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_wrong_or_damaged_download_is_replaced_and_a_sound_one_kept(hub, tmp_path):
    hub.files[ADDRESS] = b"other weights"
    assert "wrong SHA-256" in hub.fetch()
    hub.files[ADDRESS] = WEIGHTS
    assert hub.fetch() == WEIGHTS.decode()
    for cached in tmp_path.glob("hub/*/snapshots/*/*.onnx"):
        cached.resolve().unlink()
        cached.resolve().write_text("damaged")
    assert hub.fetch() == WEIGHTS.decode()
    hub.requests.clear()
    assert hub.fetch() == WEIGHTS.decode()
    assert hub.requests == []


def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(hub):
    message = hub.fetch()
    assert f"{ADDRESS} as DIR/embedder.onnx" in message
    assert "2023mar.onnx as DIR/detector.onnx" in message and "--models DIR" in message


def test_the_default_embedder_fetched_by_hand_needs_no_settings(world, monkeypatch):
    (world.models / "model.toml").unlink()
    with pytest.raises(InputError, match=r"model\.toml"):
        models.Models(world.models)
    default = models.Embedder("default", models.sha256_of(world.models / "embedder.onnx"), 0.5)
    monkeypatch.setattr(models, "DEFAULT_EMBEDDER", default)
    assert models.Models(world.models).embedder == default


@pytest.mark.parametrize("settings", ["", "= 1", "same_person_distance = '0.5'"])
def test_bad_settings_are_named(world, settings):
    (world.models / "model.toml").write_text(settings)
    with pytest.raises(InputError, match=r"model\.toml"):
        models.Models(world.models)


def test_files_that_are_not_networks_are_named(world, assets):
    with pytest.raises(InputError, match=r"detector\.onnx is not"):
        FaceFinder(models.Models(world.models))
    (world.models / "detector.onnx").write_bytes(
        (assets / "face-models/detector.onnx").read_bytes()
    )
    with pytest.raises(InputError, match=r"embedder\.onnx is not"):
        FaceFinder(models.Models(world.models))
