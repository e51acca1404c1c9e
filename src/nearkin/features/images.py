"""Describing images: thumbnails and gradient histograms."""

import math

import numpy as np

from nearkin.kernels.gradients import add_gradients

DIRECTIONS = 12


def shrink(rows: np.ndarray, shape: tuple[int, ...], side: int) -> np.ndarray:
    """Average squares of pixels until at most about side x side remain.

    The result is (images, height, width, channels).
    """
    height, width = shape[:2]
    images = rows.reshape(len(rows), height, width, math.prod(shape[2:]))
    step = min(math.ceil(math.sqrt(height * width) / side), height, width)
    down, across = height // step, width // step
    top, left = height % step // 2, width % step // 2
    total = np.zeros((len(rows), down, across, images.shape[3]), np.float32)
    for y in range(top, top + step):
        for x in range(left, left + step):
            total += images[:, y : y + down * step : step, x : x + across * step : step]
    return total / step**2


def gradient_histograms(rows: np.ndarray, shape: tuple[int, ...], cells: int) -> np.ndarray:
    """Square-rooted histograms of gradient direction on a grid of about cells x cells.

    Each row has unit length, so brightness and contrast do not count. A flat image gives zeros.
    """
    grey = shrink(rows, shape, side=64).sum(axis=3)
    cell_side = math.sqrt(grey.shape[1] * grey.shape[2]) / cells
    down, across = (max(1, round(length / cell_side)) for length in grey.shape[1:])
    padded = np.zeros((len(rows), down + 2, across + 2, DIRECTIONS), np.float32)
    add_gradients(grey, padded)
    histograms = padded[:, 1:-1, 1:-1].reshape(len(rows), down * across * DIRECTIONS)
    totals = histograms.sum(axis=1, keepdims=True)
    return np.sqrt(histograms / np.where(totals > 0, totals, 1))
