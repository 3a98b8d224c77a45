"""Where the ground is, as the transform from a camera's optical frame to right, ahead and up."""

from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.transforms import TransformTree

_WITHIN_M = 25
_BELOW_M = (1.0, 0.05)  # under a car's camera, or else under a small robot's
_TRIALS = 200
_SAMPLE, _FINALISTS = 30_000, 10
_SLOPE = 0.1
_THICKNESS_M = 0.06
_SHARE = 0.03  # of the points that near; a plane through fewer is chance
_ON_PER_UNDER = 1.5  # a slice through the walls has the floor under it
_UPRIGHT = np.array([0.0, -1, 0])
_ROLLS = np.radians(np.arange(10, 360, 10))


def stated_ground(tree: TransformTree | None, optical: str) -> tuple[Doubles | None, float | None]:
    """Up in the optical frame, and the camera's height, as far as TF has them (REP 105 and 120)."""
    for name in "base_footprint", "base_link":
        with suppress(SdsmError):
            if tree is not None and tree.are_linked(name, optical):
                row = tree.lookup(name, optical)[2]
                return row[:3], float(row[3]) if name == "base_footprint" else None
    return None, None


def find_ground(points: Doubles, up: Doubles | None, height: float | None) -> Doubles | None:
    """A 3×4 matrix. `up` is a hint, unless the camera's `height` comes with it."""
    if up is not None and height is not None:
        return np.c_[_levelling(up), [0, 0, height]]
    near = points[points[:, 2] < _WITHIN_M]
    if not len(near):
        return None
    hints = [up] if up is not None and np.linalg.norm(up - _UPRIGHT) > _SLOPE / 2 else []
    rolled = [cv2.Rodrigues(np.array([0, 0, roll]))[0] @ _UPRIGHT for roll in _ROLLS]
    for directions in [[each] for each in hints] + [[_UPRIGHT], rolled]:
        turns = [_levelling(each) for each in directions]
        planes = [(found, turn) for turn in turns for found in _fits(near @ turn.T)]
        if planes:
            (_, plane), turn = max(planes, key=lambda pair: pair[0][0])
            turn[2] += plane[0] * turn[0] + plane[1] * turn[1]
            return np.c_[turn, [0, 0, plane[2]]]
    return None


def _levelling(up: Doubles) -> Doubles:
    """Ahead is where the camera looks, or its image's top if it looks straight down."""
    right = np.cross([0, -1e-6, 1], up) if abs(up[2]) > 0.99 else np.cross([0, 0, 1], up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])


def _fits(near: Doubles) -> Iterator[tuple[int, Doubles]]:
    """The level plane down = a·right + b·ahead + c that most points lie on, by seeded RANSAC,
    with their count. There may be none."""
    for below_m in _BELOW_M:
        right, ahead, up = near[near[:, 2] < -below_m].T
        if len(down := -up) < 10:
            continue
        terms = np.stack([right, ahead, np.ones_like(down)], axis=1)
        triples = np.random.default_rng(0).integers(len(down), size=(_TRIALS, 3))
        planes = (np.linalg.pinv(terms[triples], 1e-12) @ down[triples, None])[..., 0]
        planes = planes[(np.abs(planes[:, :2]) < _SLOPE).all(axis=1)]
        if stride := len(down) // _SAMPLE:  # dense truth: a sample picks the finalists
            rough = _support(planes, terms[:: 2 * stride].copy(), down[:: 2 * stride].copy())
            planes = planes[np.sort(np.argsort(np.negative(rough), kind="stable")[:_FINALISTS])]
        support = _support(planes, terms, down)
        for best in np.argsort(np.negative(support), kind="stable")[:_FINALISTS]:
            under = np.count_nonzero(down - terms @ planes[best] > 2 * _THICKNESS_M)
            if support[best] >= max(_SHARE * len(near), _ON_PER_UNDER * under):
                yield support[best], planes[best]
                return


def _support(planes: Doubles, terms: Doubles, down: Doubles) -> list[int]:
    return [int(np.count_nonzero(np.abs(terms @ plane - down) < _THICKNESS_M)) for plane in planes]
