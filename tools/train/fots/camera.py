"""What lenses, light and compression do to a picture."""

import math

import cv2
import numpy as np

from ..data import Pixels, log_uniform


def recoloured(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """Other hues, contrast and exposure, and sometimes the negative."""
    saturation = rng.uniform(0.2, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    mixed = cv2.transform(pixels, mix[rng.permutation(3)] if rng.random() < 0.4 else mix)
    levels = np.linspace(0, 1, 256)[:, None] ** log_uniform(rng, 0.65, 1.5)
    levels = (levels - 0.45) * log_uniform(rng, 0.65, 1.3) * rng.uniform(0.9, 1.1, 3) + rng.uniform(0.35, 0.55)
    table = 255 * (1 - levels if rng.random() < 0.12 else levels)
    return np.asarray(cv2.LUT(mixed, table.clip(0, 255).astype(np.uint8)[None]), np.uint8)


def blurred(rng: np.random.Generator, pixels: Pixels, deviation: float) -> Pixels:
    """Out of focus or shaken, by `deviation` pixels."""
    if deviation < 0.3:
        return pixels
    if rng.random() < 0.6:
        return np.asarray(cv2.GaussianBlur(pixels, (0, 0), deviation), np.uint8)
    reach, angle = math.ceil(2.5 * deviation), rng.normal(0, 0.8)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / deviation
    along, across = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
    kernel = np.exp(-((along / 2.1) ** 4) - (across / 0.7) ** 2)
    return np.asarray(cv2.filter2D(pixels, -1, kernel / kernel.sum()), np.uint8)


def recorded(rng: np.random.Generator, pixels: Pixels, noise: float) -> Pixels:
    """With uneven light, grain of up to `noise` levels, and usually JPEG's artefacts."""
    height, width = pixels.shape[:2]
    light = cv2.resize(rng.normal(0, 1.5 * noise, (2, 3)).astype(np.float32), (width, height))
    coarseness = rng.uniform(1, 2.5)
    grain = rng.random((math.ceil(height / coarseness), math.ceil(width / coarseness)), np.float32) - 0.5
    change = light + cv2.resize(grain, (width, height)) * rng.uniform(0, 3.5 * noise)
    result = cv2.add(pixels, cv2.cvtColor(change, cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)
    if rng.random() < 0.7:
        _, data = cv2.imencode(".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR), np.uint8)
    return np.asarray(result, np.uint8)
