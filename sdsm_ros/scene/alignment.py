"""Where the camera is in its keyframe. Odometry, or the last motion, is only the first guess."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.backends.interface import Store
from sdsm_ros.scene.fallbacks import CORRIDOR, MISMATCH, POSE_JUMP, Untrusted
from sdsm_ros.sensors import rigid

_WIDTHS = (3.0, 3.0, 1.0, 1.0, 1.0, 1.0)  # of the weights, in each Gauss-Newton step
_SETTLED = np.repeat([0.002, 0.0003], 3)  # metres and radians, as all six-vectors here
_MEASURED_GUESS, _BLIND_GUESS = np.repeat([0.03, 0.015], 3), np.repeat([0.3, 0.1], 3)
_MOST_CORRECTION = np.repeat([0.15, 0.05], 3)  # of odometry, in one frame
_RETURNS_PER_OPINION = 20  # neighbours share their errors
_SAMPLES, _LEAST_SAMPLES = 2000, 30
_LEAST_ON_PLANES = 0.5  # someone who passes close by takes a third off them
_SURELY_ON_PLANES = 0.9
_LEAST_FACING = 0.007  # the share of the normals along the direction that has fewest


def motion_of(twist: Doubles) -> Doubles:
    return rigid.rigid(cv2.Rodrigues(twist[3:])[0], twist[:3])


def twist_of(motion: Doubles) -> Doubles:
    return np.concatenate([motion[:3, 3], rigid.rotation_vector(motion)])


class Fit(NamedTuple):
    key_from_now: Doubles
    overlap: int  # how many of the current returns met the keyframe's planes
    share: float  # of those, that lie on them


def best_fit(store: Store[Any], guesses: list[Doubles], is_measured: bool, returns: int) -> Fit:
    """From the first guess that the scene clearly bears out, or else from the best."""
    fits, doubt = [], POSE_JUMP
    for guess in guesses:
        try:
            fits.append(align(store, guess, is_measured, returns))
        except Untrusted as cause:
            doubt = str(cause)  # the error itself would keep the frame alive, in a cycle
        if fits and fits[-1].share >= _SURELY_ON_PLANES:
            break
    if not fits:
        raise Untrusted(doubt)
    return max(fits, key=lambda fit: fit.share)


def align(store: Store[Any], guess: Doubles, is_measured: bool, returns: int) -> Fit:
    prior = _RETURNS_PER_OPINION / (_MEASURED_GUESS if is_measured else _BLIND_GUESS) ** 2
    pose, correction, stride = guess, np.zeros(6), math.ceil(returns / _SAMPLES) or 1
    is_settled = False
    for step, width in enumerate(_WIDTHS):
        if is_settled and width == _WIDTHS[step - 1]:
            continue
        sums = store.fit(pose, stride, width)
        equations, (met, on_planes) = sums[:-2].reshape(6, 7), sums[-2:]
        change = np.linalg.solve(
            equations[:, :6] + np.diag(prior), -equations[:, 6] - prior * correction
        )
        pose, correction = motion_of(change) @ pose, correction + change
        is_settled = bool((abs(change) < _SETTLED).all())
    if is_measured and (abs(correction) > _MOST_CORRECTION).any():
        raise Untrusted(POSE_JUMP)
    if met >= _LEAST_SAMPLES and on_planes < _LEAST_ON_PLANES * met:
        raise Untrusted(MISMATCH)
    facing = np.linalg.eigvalsh(equations[:3, :3])
    if not is_measured and (met < _LEAST_SAMPLES or facing[0] < _LEAST_FACING * facing.sum()):
        raise Untrusted(CORRIDOR)
    return Fit(pose, int(met) * stride, on_planes / met if met else 1)
