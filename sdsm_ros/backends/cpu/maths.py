"""Elementary functions on vectors, each good to a few units in float32's last place."""

import math

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.simd import load, maximum, minimum
from sdsm_ros.backends.jit import inlined

_ONE_EXPONENT = 2.0**23
_ROUNDER = 1.5 * 2.0**23  # adding it leaves no fraction


@inlined
def exp(x: Vector) -> Vector:
    """e to the x, with x kept within ±60 so that later products stay normal numbers."""
    x = minimum(maximum(x, -60), 60)
    twos = (x * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    r = x - twos * math.log(2)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * simd.from_bit_pattern((twos + 127) * _ONE_EXPONENT)


@inlined
def log(x: Vector) -> Vector:
    twos = (simd.bit_pattern(x) * (1 / _ONE_EXPONENT) - 127 + _ROUNDER) - _ROUNDER
    rest = x * simd.from_bit_pattern((127 - twos) * _ONE_EXPONENT)
    s = (rest - 1) / (rest + 1)
    q = s * s
    return twos * math.log(2) + s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9)))))


@inlined
def cube_root(x: Vector) -> Vector:
    """For x ≥ 0: a guess at x^(-1/3) from the exponent, then a series in the guess's error."""
    guess = simd.from_bit_pattern(0x54A2FA8C - simd.bit_pattern(x) * (1 / 3))
    root = x * guess * guess
    e = 1 - root * guess
    tail = 110 / 243 + e * (308 / 729 + e * (2618 / 6561))
    return root + root * e * (2 / 3 + e * (5 / 9 + e * (40 / 81 + e * tail)))


@inlined
def colour_distance(guide: Array, at: int, stride: int, colour: tuple[Vector, ...]) -> Vector:
    """The squared distance from `colour` of the guide's pixels from flat index `at` on."""
    lightness = load(guide, at) - colour[0]
    a = load(guide, at + stride) - colour[1]
    b = load(guide, at + 2 * stride) - colour[2]
    return lightness * lightness + a * a + b * b
