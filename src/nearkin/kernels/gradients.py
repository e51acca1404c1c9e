"""Histograms of the directions in which an image's brightness changes."""

import math

import numpy as np

from nearkin.kernels.jit import kernel


@kernel
def add_gradients(images: np.ndarray, histograms: np.ndarray) -> None:
    """Share each pixel's gradient between its four nearest cells and two nearest directions.

    `images` is (n, height, width). `histograms` is (n, cells down + 2, cells across + 2,
    directions): its border takes what spills over the edge.
    """
    n_images, height, width = images.shape
    down, across, directions = histograms.shape[1] - 2, histograms.shape[2] - 2, histograms.shape[3]
    for index in range(n_images):
        image, cells = images[index], histograms[index]
        for y in range(height):
            row_place = (y + 0.5) * down / height + 0.5
            row = int(row_place)
            below = row_place - row
            for x in range(width):
                dx = float(image[y, min(x + 1, width - 1)]) - image[y, max(x - 1, 0)]
                dy = float(image[min(y + 1, height - 1), x]) - image[max(y - 1, 0), x]
                strength = math.sqrt(dx * dx + dy * dy)
                if not 0 < strength < math.inf:
                    continue
                angle = (math.atan2(dy, dx) / (2 * math.pi) + 1) * directions
                to_second = strength * (angle - int(angle))
                first = int(angle) % directions
                second = first + 1 if first + 1 < directions else 0
                column_place = (x + 0.5) * across / width + 0.5
                column = int(column_place)
                beside = column_place - column
                for i in range(2):
                    for j in range(2):
                        share = (below if i else 1 - below) * (beside if j else 1 - beside)
                        cells[row + i, column + j, first] += share * (strength - to_second)
                        cells[row + i, column + j, second] += share * to_second
