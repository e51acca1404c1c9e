"""The two neural networks, each callable from several threads at once."""

import os
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from nearkin.errors import InputError, import_extra

CROP_SIDE = 112
_LOWEST_SCORE = 0.6
_LARGEST_OVERLAP = 0.3


class DetectionNetwork:
    """YuNet. A detection is a row: x, y, width, height, five (x, y) landmarks, and a score."""

    def __init__(self, path: Path) -> None:
        self._cv2 = import_extra("cv2", "faces")
        self._weights = np.fromfile(path, np.uint8)
        self._idle: SimpleQueue[Any] = SimpleQueue()  # A network serves one thread at a time.
        try:
            self.detect(np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8))
        except self._cv2.error as error:
            raise InputError(f"{path} is not a YuNet face detector") from error

    def detect(self, pixels: np.ndarray) -> np.ndarray:
        """Detections in RGB pixels."""
        try:
            network = self._idle.get_nowait()
        except Empty:
            network = self._new_network()
        network.setInputSize(pixels.shape[1::-1])
        found = network.detect(self._cv2.cvtColor(pixels, self._cv2.COLOR_RGB2BGR))[1]
        self._idle.put(network)
        return np.empty((0, 15)) if found is None else found.astype(float)

    def _new_network(self) -> Any:
        # OpenCV 5 warns on standard error about a setting that its own constructor makes.
        logging = self._cv2.utils.logging
        logging.setLogLevel(min(logging.getLogLevel(), logging.LOG_LEVEL_ERROR))
        no_config = np.empty(0, np.uint8)
        return self._cv2.FaceDetectorYN.create(
            "onnx",
            self._weights,
            no_config,
            (CROP_SIDE, CROP_SIDE),
            _LOWEST_SCORE,
            _LARGEST_OVERLAP,
        )


class EmbeddingNetwork:
    """The embedder's network: an aligned RGB crop in, a unit vector out."""

    def __init__(self, path: Path) -> None:
        # onnxruntime reports its use to its makers unless this is set before it starts.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        onnxruntime = import_extra("onnxruntime", "faces")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Failures still arrive, as exceptions.
        options.intra_op_num_threads = 1  # Threads take whole photos or faces instead.
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            self._input = self._session.get_inputs()[0]
            self._batch = self._input.shape[0] if isinstance(self._input.shape[0], int) else 1
            self.embed(np.full((CROP_SIDE, CROP_SIDE, 3), 128, np.uint8))
        except Exception as error:  # onnxruntime's errors share no other base.
            raise InputError(
                f"{path} is not an ONNX model that takes N x 3 x 112 x 112 floats: {error}"
            ) from error

    def embed(self, crop: np.ndarray) -> np.ndarray:
        batch = np.repeat(crop.transpose(2, 0, 1)[None], self._batch, axis=0).astype(np.float32)
        vector = self._session.run(None, {self._input.name: batch})[0][0].ravel()
        return vector / np.linalg.norm(vector)
