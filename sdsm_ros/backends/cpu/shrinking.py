"""From the pixels to a lattice: the colours of sites and returns, and AMLE's boundary values."""

import numpy as np

from sdsm_ros.backends.cpu.banks import lab_of
from sdsm_ros.backends.cpu.gathers import load_fields, store_fields
from sdsm_ros.backends.cpu.listing import ROW
from sdsm_ros.backends.cpu.records import COLOUR
from sdsm_ros.backends.cpu.rows import PAD, clamp, share_of
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.jit import kernel
from sdsm_ros.backends.tables import SRGB_TO_LINEAR


@kernel
def shrink(
    worker: int, workers: int, rgb: Array, step: int, sums: Array, means: Array, colours: Array
) -> None:
    """Each site's colour is the binomial mean of the 3×3 pixels around it."""
    height, size = rgb.shape
    column, mean = sums[worker], means[worker]
    for row in range(*share_of(len(colours), worker, workers)):
        y, out, middle, right = step * row, colours[row], column[3:], column[6:]
        above, here, below = rgb[max(y - 1, 0)], rgb[y], rgb[min(y + 1, height - 1)]
        for at in range(size):
            middle[at] = above[at] + 2 * here[at] + below[at]
        for channel in range(3):
            column[channel], right[size - 3 + channel] = middle[channel], middle[size - 3 + channel]
        for at in range(size):
            mean[at] = np.uint16(column[at] + 2 * middle[at] + right[at] + 8) >> 4
        for site in range(np.uintp(len(out))):
            red = np.uintp(3 * step) * site
            out[site, 0], out[site, 1], out[site, 2] = mean[red], mean[1:][red], mean[2:][red]


@kernel
def colour_returns(
    cols: Array, fields: Array, count: int, rgb: Array, in_order: Array, slopes: Array
) -> None:
    """Each return's colour is that of a site at its own pixel, before the bank."""
    height, width, levels = len(rgb), rgb.shape[1] // 3, rgb.flat
    for index in range(np.uintp(count)):
        x, y = int(np.intp(cols[index])), int(fields[ROW, index])
        left, right = 3 * max(x - 1, 0), 3 * min(x + 1, width - 1)
        for channel in range(3):
            total = 8
            for dy in range(-1, 2):
                at = 3 * width * clamp(y + dy, height) + channel
                ends = levels[np.uintp(at + left)] + levels[np.uintp(at + right)]
                total += int(np.intp(ends + 2 * levels[np.uintp(at + 3 * x)])) << (dy == 0)
            slopes[index, COLOUR + channel] = SRGB_TO_LINEAR[np.uintp(total >> 4)]
    slopes[count : count + LANES, COLOUR : COLOUR + 3] = 0
    for first in range(0, count, LANES):
        red, green, blue, _ = load_fields(slopes, in_order, first, COLOUR)
        store_fields(slopes, first, COLOUR, (*lab_of(red, green, blue), red))


@kernel
def hold_sites(starts: Array, cols: Array, step: int, seed: Array, held: Array) -> None:
    """The site nearest to each return gets its seed, as AMLE's boundary value. Others get 0."""
    rows, count = held.shape
    held[:] = 0
    for y in range(len(starts) - 1):
        row = min((y + step // 2) // step, rows - 1)
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            site = np.uintp(min(np.uint32(cols[index] + step // 2) // np.uint32(step), count - 1))
            held[row, site] = seed[row, np.uintp(PAD) + site]
