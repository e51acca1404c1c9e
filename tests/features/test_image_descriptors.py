import numpy as np
import pytest

from nearkin.features.images import DIRECTIONS, gradient_histograms, shrink


def obvious_histograms(image, cells):
    padded = np.pad(image.astype(float), 1, "edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    turn = np.arctan2(dy, dx)[..., None] / (2 * np.pi) * DIRECTIONS - np.arange(DIRECTIONS)
    gap = np.minimum(turn % DIRECTIONS, -turn % DIRECTIONS)
    votes = np.hypot(dx, dy)[..., None] * np.maximum(1 - gap, 0)
    places = (np.arange(len(image)) + 0.5) * cells / len(image) - 0.5
    shares = np.maximum(1 - np.abs(places - np.arange(cells)[:, None]), 0)
    histograms = np.einsum("iy,jx,yxd->ijd", shares, shares, votes).ravel()
    return np.sqrt(histograms / histograms.sum())


@pytest.mark.parametrize(("side", "cells"), [(28, 7), (8, 7), (13, 4)])
def test_gradient_histograms_match_the_obvious_version(side, cells):
    images = np.random.default_rng(side).integers(256, size=(3, side, side), dtype=np.uint8)
    found = gradient_histograms(images.reshape(3, -1), (side, side), cells)
    np.testing.assert_allclose(found, [obvious_histograms(i, cells) for i in images], atol=1e-5)


def test_brightness_and_contrast_do_not_count_and_a_flat_image_is_zero():
    image = np.random.default_rng(0).random(20 * 30 * 3)
    found = gradient_histograms(np.array([image, 3 * image + 2, 0 * image]), (20, 30, 3), 5)
    np.testing.assert_allclose(found[0], found[1], atol=1e-4)
    assert not found[2].any()


def test_shrinking_averages_squares_and_keeps_colour():
    images = np.random.default_rng(0).integers(256, size=(2, 12, 9, 3), dtype=np.uint8)
    expected = images.reshape(2, 4, 3, 3, 3, 3).mean(axis=(2, 4))
    np.testing.assert_allclose(shrink(images.reshape(2, -1), (12, 9, 3), 4), expected, rtol=1e-6)
