"""Random shapes in front of each other, whose colour and depth have exactly the same outlines.

Real rigs are never quite aligned, so they alone would teach the network to ignore the image.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats

Image = NDArray[np.uint8]
_HEIGHT, _WIDTH = 384, 512


def collage(
    random: np.random.Generator, textures: Sequence[Image], focal_px: float
) -> tuple[Image, Floats]:
    farthest = float(np.exp(random.uniform(np.log(2.5), np.log(90))))
    nearest = farthest / random.uniform(1.5, 3 + farthest / 10)
    rows, cols = np.indices((_HEIGHT, _WIDTH), np.float32)
    inverse: Any = np.full((_HEIGHT, _WIDTH), 1 / farthest, np.float32)
    colour = _paint(random, textures, _HEIGHT, _WIDTH)

    def lay(box: tuple[slice, slice], shape: NDArray[np.bool_] | bool, surface: Any) -> None:
        seen = shape & (surface > inverse[box])
        np.copyto(inverse[box], surface, where=seen)
        np.copyto(colour[box], _paint(random, textures, *seen.shape), where=seen[..., None])

    whole = np.s_[:, :]
    if random.random() < 0.7:  # a floor
        horizon = random.uniform(-0.3, 0.6) * _HEIGHT
        lay(whole, True, (rows - horizon) / (_HEIGHT - horizon) / nearest)
    if random.random() < 0.5:  # a wall to one side
        start, end = random.uniform(0.2, 0.8) * _WIDTH, random.choice([-1, 2]) * _WIDTH / 2
        lay(whole, True, (cols - start) / np.float32(1.5 * end + _WIDTH / 8 - start) / nearest)
    for _ in range(random.integers(8, 50)):
        size = focal_px * np.exp(random.uniform(np.log(0.012), np.log(0.22)))
        x, y = random.uniform(0, _WIDTH), random.uniform(0, _HEIGHT)
        top, left = max(int(y - size), 0), max(int(x - size), 0)
        box = np.s_[top : int(y + size) + 1, left : int(x + size) + 1]
        across, down = (cols[box] - x) / float(size), (rows[box] - y) / float(size)
        tilt = (random.normal(0, 0.8, 3) * size / focal_px).tolist()
        relief = 1 + tilt[0] * across + tilt[1] * down - abs(tilt[2]) * (across**2 + down**2)
        distance = float(np.exp(random.uniform(np.log(nearest), np.log(farthest))))
        lay(box, _outline(random, across, down), relief / distance)
    blurred = cv2.GaussianBlur(colour, (0, 0), random.uniform(0.4, 1.0))
    return blurred.clip(0, 255).astype(np.uint8), 1 / inverse


def _outline(random: np.random.Generator, across: Floats, down: Floats) -> NDArray[np.bool_]:
    """An ellipse, a box, a bar, a frame or a blob, within ±1."""
    turn = random.normal(0, 0.05) if random.random() < 0.55 else random.uniform(0, np.pi)
    u, v = across * np.cos(turn) + down * np.sin(turn), down * np.cos(turn) - across * np.sin(turn)
    kind, narrow = random.integers(5), random.uniform(0.3, 1)
    if random.random() < 0.3:
        u, v = v, u
    square = np.maximum(abs(u) / narrow, abs(v))
    if kind == 0:
        return np.asarray(np.hypot(u / narrow, v) < 1)
    if kind == 1:
        return np.asarray(square < 0.7)
    if kind == 2:
        return np.asarray((abs(u) < random.uniform(0.02, 0.15)) & (abs(v) < 0.95))
    if kind == 3:
        return np.asarray((square < 0.7) & (square > random.uniform(0.3, 0.6)))
    lobes = random.integers(2, 9) * np.arctan2(v, u)
    return np.asarray(np.hypot(u, v) < 0.7 + random.uniform(0.05, 0.3) * np.sin(lobes))


def _paint(
    random: np.random.Generator, textures: Sequence[Image], height: int, width: int
) -> NDArray[np.float32]:
    """A piece of a real image, at a random contrast, around a colour that is often dull."""
    texture = textures[int(random.integers(len(textures)))]
    zoom = random.uniform(1, 4)
    rows = min(int(height / zoom) + 1, texture.shape[0])
    cols = min(int(width / zoom) + 1, texture.shape[1])
    top, left = (random.integers(room + 1) for room in np.subtract(texture.shape[:2], (rows, cols)))
    piece = cv2.resize(texture[top : top + rows, left : left + cols], (width, height))
    base = random.uniform(25, 220) + random.normal(0, random.uniform(0, 45), 3)
    shades = piece - np.array(cv2.mean(piece)[:3], np.float32)
    return np.asarray(shades * np.float32(random.uniform(0.05, 1)) + np.float32(base), np.float32)
