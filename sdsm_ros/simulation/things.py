"""What stands in random scenes. A `Builder` draws each thing's size and look, and places it."""

import math
from typing import Any

import numpy as np

from sdsm_ros.simulation import shapes
from sdsm_ros.simulation.shapes import BALL, BOX, FOLIAGE, GLAZED, POST, Shape, Triple

Random = np.random.Generator
_FINISHES = shapes.MOTTLED, shapes.MOTTLED, shapes.PATCHED, shapes.TILED


def log_uniform(random: Random, low: float, high: float) -> float:
    return low * math.pow(high / low, random.random())


class Builder:
    """`at` says where the next thing stands. Its parts are then placed in its own axes."""

    def __init__(self, random: Random) -> None:
        self.random, self.shapes = random, list[Shape]()
        self._vividness = random.uniform(0.4, 1)
        self.at(0, 0)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def at(self, x: float, y: float, yaw: float = 0, z: float = 0, speed: float = 0) -> "Builder":
        self._origin, self._yaw, self._speed = (x, y, z), yaw, speed
        return self

    def look(self, grain_m: float = 0.3, base: Triple | None = None) -> dict[str, Any]:
        """Fields of a Shape. Most colours are dull, and most surfaces have some pattern."""
        grey, tint = self.between(25, 215), self.between(0, 0.35) * self._vividness
        colour = np.multiply(base or grey, self.random.lognormal(0, 0.12 if base else tint, 3))
        return {
            "colour": tuple(colour.clip(8, 240).tolist()),
            "finish": _FINISHES[self.random.integers(4)],
            "contrast": self.between(0.02, 0.9),
            "grain_m": grain_m * log_uniform(self.random, 0.3, 3),
        }

    def part(self, foot: Triple, size: Triple, look: dict[str, Any], **details: Any) -> None:
        """`foot` is the middle of its underside. `details` are more fields of a Shape."""
        cos, sin = math.cos(self._yaw), math.sin(self._yaw)
        x, y, z = self._origin
        x, y, z = x + cos * foot[0] - sin * foot[1], y + sin * foot[0] + cos * foot[1], z + foot[2]
        low = x - size[0] / 2, y - size[1] / 2, z
        high = x + size[0] / 2, y + size[1] / 2, z + size[2]
        velocity = self._speed * cos, self._speed * sin, 0
        shape = Shape(low, high, yaw=self._yaw, velocity=velocity)
        self.shapes.append(shape._replace(**look | details))

    def block(self, length: float, width: float, height: float, **details: Any) -> None:
        look = self.look(min(max(length, width, height) / 8, 0.8))
        self.part((0, 0, 0), (length, width, height), look, **details)

    def leaves(self, foot: Triple, size: Triple) -> None:
        shade = self.between(0.5, 1.4)
        look = self.look(base=(65 * shade, 90 * shade, 50 * shade)) | {"contrast": 0.7}
        self.part(foot, size, look, form=FOLIAGE, grain_m=max(size) * self.between(0.015, 0.05))

    def tree(self) -> None:
        stem, crown, bark = self.between(1.2, 4), self.between(2, 7), self.look(0.1, (70, 60, 45))
        width = self.between(0.1, 0.5)
        self.part((0, 0, 0), (width, width, stem + crown / 2), bark, form=POST)
        for _ in range(self.random.integers(1, 4)):
            x, y, z = self.random.normal(0, crown / 5, 3).tolist()
            self.leaves((x, y, stem + z), (crown, crown, crown * self.between(0.6, 1.5)))

    def bush(self) -> None:
        length, width, height = self.between(1, 8), self.between(1, 3), self.between(0.8, 4)
        self.leaves((0, 0, -0.35 * height), (length, width, height))

    def pole(self) -> None:
        width, height = log_uniform(self.random, 0.04, 0.3), log_uniform(self.random, 0.8, 8)
        self.part((0, 0, 0), (width, width, height), self.look(), form=POST)
        if self.chance(0.4):
            side = self.between(0.3, 1.1)
            self.part((0, 0, min(height, 2.5)), (0.04, side, self.between(0.3, 1)), self.look(0.1))

    def fence(self) -> None:
        length, height, look = self.between(3, 14), self.between(0.7, 2), self.look()
        width = log_uniform(self.random, 0.02, 0.12)
        for x in np.arange(-length / 2, length / 2, log_uniform(self.random, 0.25, 2.5)).tolist():
            self.part((x, 0, 0), (width, width, height), look)
        for z in (height, 0.4 * height):
            self.part((0, 0, z), (length, 0.04, log_uniform(self.random, 0.03, 0.3)), look)

    def car(self) -> None:
        length, width, paint = self.between(3.6, 5), self.between(1.6, 1.95), self.look()
        dark = self.look(base=(25, 25, 27))
        self.part((0, 0, 0.22), (length - 0.3, width, 0.62), paint)
        self.part((0, 0, 0.15), (length + 0.2, width + 0.1, 0.95), paint, form=BALL)
        if self.chance(0.2):  # a van or a lorry
            size = self.between(3.5, 8), width + 0.3, self.between(1.3, 2.8)
            self.part((-0.5, 0, 0.6), size, self.look())
        else:
            cabin = 0.62 * length, width - 0.2, self.between(0.55, 0.85)
            self.part((-0.2, 0, 0.8), (0.7 * cabin[0], *cabin[1:]), paint, finish=GLAZED)
            dome = cabin[0] + 0.5, width, 1.35
            self.part((-0.2, 0, 0.2), dome, paint, finish=GLAZED, form=BALL)
        for x in (-0.3 * length, 0.3 * length):
            for y in (0.08 - width / 2, width / 2 - 0.08):
                self.part((x, y, 0), (0.66, 0.3, 0.66), dark, form=BALL)

    def person(self) -> None:
        tall, stride = self.between(0.8, 1.08), self.between(0, 0.35)
        trousers, coat = self.look(0.1), self.look(0.1)
        for side in (-1, 1):
            leg, arm = (0.15, 0.15, 0.9 * tall), (0.1, 0.1, 0.6 * tall)
            self.part((0, 0.1 * side, 0), leg, trousers, form=POST, pitch=side * stride)
            self.part((0, 0.26 * side, 0.8 * tall), arm, coat, form=POST, pitch=-side * stride)
        self.part((0, 0, 0.75 * tall), (0.3, 0.48, 0.8 * tall), coat, form=BALL)
        self.part((0, 0, 1.5 * tall), (0.2, 0.18, 0.25), self.look(0.05), form=BALL)

    def table(self) -> None:
        """Or a chair, or a bench."""
        length, width, height = self.between(0.4, 2), self.between(0.4, 1), self.between(0.4, 1)
        top, frame, leg = self.look(0.15), self.look(), self.between(0.02, 0.08)
        self.part((0, 0, height), (length, width, 0.04), top)
        for x in (leg - length / 2, length / 2 - leg):
            for y in (leg - width / 2, width / 2 - leg):
                self.part((x, y, 0), (leg, leg, height), frame)
        if height < 0.6:
            self.part((0, width / 2, height + 0.1), (length, 0.04, 0.4), top)
        for _ in range(self.random.integers(4)):
            self.item((length * self.between(-0.4, 0.4), 0, height), self.between(0.1, 0.5))

    def shelves(self) -> None:
        length, width, height = self.between(1, 5), self.between(0.3, 1.2), self.between(1.5, 4)
        frame, board, rise = self.look(), self.look(), self.between(0.4, 1.3)
        for x in (-length / 2, length / 2):
            for y in (-width / 2, width / 2):
                self.part((x, y, 0), (0.06, 0.06, height), frame)
        for z in np.arange(0.1, height, rise).tolist():
            self.part((0, 0, z), (length, width, 0.05), board)
            for _ in range(self.random.integers(5)):
                self.item((length * self.between(-0.4, 0.4), 0, z), rise * self.between(0.4, 1))

    def crate(self) -> None:
        self.item((0, 0, 0), log_uniform(self.random, 0.3, 2))

    def plant(self) -> None:
        size = self.between(0.5, 1.3)
        self.part((0, 0, 0), (0.3, 0.3, 0.4), self.look(0.1), form=POST)
        self.leaves((0, 0, 0.3), (size, size, 1.3 * size))

    def item(self, foot: Triple, size: float, tumbled: bool = False) -> None:
        """A box, a ball, a drum, a board or a stick."""
        x, y, z = (size * self.random.uniform(0.35, 1, 3)).tolist()
        x, y = x * (0.1 if self.chance(0.3) else 1), y * (0.1 if self.chance(0.2) else 1)
        form = (BOX, BOX, BALL, POST)[self.random.integers(4)]
        yaw, pitch = self._yaw + self.random.normal(0, 0.4), self.between(-1.5, 1.5) * tumbled
        self.part(foot, (x, y, z), self.look(size / 8), form=form, yaw=yaw, pitch=pitch)
