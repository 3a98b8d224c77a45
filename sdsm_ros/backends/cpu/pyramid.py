"""Push-pull hole filling. A level holds, per row, the weighted depth and then its weight.

The finest level is the seed alone: its weight is 1 wherever it is above 0.
"""

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.rows import PAD, clamp, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import LANES, load, maximum, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel

_BINOMIAL = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)


@kernel
def halve(
    worker: int, workers: int, fine: Array, width: int, columns: Array, coarse: Array
) -> None:
    height, planes, stride = fine.shape
    values, weights = columns[worker, 0], columns[worker, 1]
    for y in range(*share_of(len(coarse), worker, workers)):
        for x in range(PAD, PAD + width, LANES):
            value_sum, weight_sum = splat(0), splat(0)
            for tap in range(5):
                at = clamp(2 * y + tap - 2, height) * planes * stride + x
                value = load(fine, at)
                weight = load(fine, at + stride) if planes == 2 else where(value > 0, 1, 0)
                value_sum += _BINOMIAL[tap] * value
                weight_sum += _BINOMIAL[tap] * weight
            for ahead in 3, 4:
                simd.prefetch(fine, (2 * y + ahead) * planes * stride + x)
            store(values, x, value_sum)
            store(weights, x, weight_sum)
        for plane in range(2):
            column, out = columns[worker, plane], coarse[y, plane]
            replicate_ends(column, width)
            for x in range(0, (width + 1) // 2, LANES):
                value = splat(0)
                for tap in range(5):
                    at = PAD + 2 * x + tap - 2
                    halved = simd.every_other(load(column, at), load(column, at + LANES))
                    value += _BINOMIAL[tap] * halved
                store(out, PAD + x, value)


@inlined
def _keep_known(level: Array, at: int, guess: Vector) -> None:
    value = load(level, at)
    simd.prefetch(level, at + level.shape[1] * level.shape[2])
    if level.shape[1] == 2:
        weight = load(level, at + level.shape[2])
        store(level, at, where(weight > 0, simd.quick_divide(value, maximum(weight, 1e-37)), guess))
    else:
        store(level, at, where(value > 0, value, guess))


@kernel
def double_into_holes(
    worker: int, workers: int, coarse: Array, width: int, columns: Array, fine: Array
) -> None:
    """Replace `fine`'s weighted depth by depth. `coarse` has been through this, or is empty."""
    column, half = columns[worker, 0], (width + 1) // 2
    for y in range(*share_of(len(fine), worker, workers)):
        if len(coarse):
            above, here = coarse[max(y // 2 - 1, 0), 0], coarse[y // 2, 0]
            below = coarse[min(y // 2 + 1, len(coarse) - 1), 0]
            up, mid, down = (0.0, 0.5, 0.5) if y % 2 else (0.125, 0.75, 0.125)
            for x in range(PAD, PAD + half, LANES):
                store(column, x, up * load(above, x) + mid * load(here, x) + down * load(below, x))
        else:
            store(column, PAD, 0)
        replicate_ends(column, half)
        for x in range(0, half, LANES):
            left, centre = load(column, PAD + x - 1), load(column, PAD + x)
            right = load(column, PAD + x + 1)
            even, odd = 0.125 * (left + right) + 0.75 * centre, 0.5 * (centre + right)
            at = y * fine.shape[1] * fine.shape[2] + PAD + 2 * x
            _keep_known(fine, at, simd.zip_low(even, odd))
            _keep_known(fine, at + LANES, simd.zip_high(even, odd))
        replicate_ends(fine[y, 0], width)
