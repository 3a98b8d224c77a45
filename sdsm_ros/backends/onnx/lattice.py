"""The quadrant seed's smooth depth, by way of a lattice."""

import numpy as np

from sdsm_ros.backends.constants import LAB_PER_LEVEL
from sdsm_ros.backends.onnx import images, quadrants
from sdsm_ros.backends.onnx.graph import Tensor
from sdsm_ros.backends.onnx.prefilter import add_at
from sdsm_ros.backends.onnx.survey import Survey, lesser
from sdsm_ros.model import Model
from sdsm_ros.model.lattice import on_lattice


def complete(
    found: Survey, hidden: Tensor, levels: Tensor, depth: Tensor, model: Model, step: int
) -> Tensor:
    """An image of the depth that the sites give each pixel."""
    size, graph, small = found.returns.size, depth.graph, on_lattice(model, step)
    lattice = -(-size[0] // step), -(-size[1] // step)

    def at_sites(image: Tensor) -> Tensor:
        return image.op("Slice", [0, 0], size, [2, 3], [step, step])

    graph.stage = "guide"
    means = ((images.correlate(levels, np.outer([1.0, 2, 1], [1, 2, 1])) + 8.0) / 16.0).op("Floor")
    lab = images.lab(means, size)
    guide = images.bank(at_sites(lab), small.guide_bank)
    graph.stage = "seed"
    seed = quadrants.on_sites(found, hidden, quadrants.Colours(guide, step, lab), model)
    graph.stage = "fill"
    u = images.fill(seed.reshape(1, 1, *lattice), lattice)
    graph.stage = "amle"
    x, y = found.returns.x, found.returns.y
    row, column = (
        ((at + step // 2) / step).clip(0, n - 1) for at, n in zip((y, x), lattice, strict=True)
    )
    counts = add_at(u.reshape(-1) * 0.0, row * lattice[1] + column, (x >= 0).as_float())
    held = (counts > 0.0).as_float().reshape(1, 1, *lattice)
    u = images.amle(u, u * held, held, guide, small, lattice)
    graph.stage = "output"
    u = images.clamp_to_returns(images.bank(u, small.depth_bank), depth)
    known = (seed > 0.0).choose(1.0, -1.0).reshape(1, 1, *lattice)
    return _expand(u, known, at_sites(means), levels, model, step, size)


def _expand(
    u: Tensor, known: Tensor, colours: Tensor, levels: Tensor, model: Model, step: int,
    size: images.Size,
) -> Tensor:  # fmt: skip
    p, slopes, bends = model.quadrants, [], []
    sites, phases = zip(*(np.divmod(np.arange(n), step) for n in size), strict=True)
    for axis, site in enumerate(sites, 2):
        every = np.arange(site[-1] + 1)
        before = u - u.take(np.maximum(every - 1, 0), axis)
        after = u.take(np.minimum(every + 1, site[-1]), axis) - u
        slopes.append(lesser(before, after))
        bends.append(abs(after - before))
    kind = (bends[0].op("Max", bends[1]) <= u * p.surface).choose(known, 0.0)
    planes = u.op("Concat", *slopes, kind, colours, axis=0)
    kinds = bilinear = weighted = total = u.graph.constant(0.0)
    for below, right in np.ndindex(2, 2):
        rows = np.minimum(sites[0] + below, sites[0][-1])
        columns = np.minimum(sites[1] + right, sites[1][-1])
        corner = planes.take(rows, 2).take(columns, 3)
        z, slope_y, slope_x, kind = (corner.take([plane]) for plane in range(4))
        dy, dx = phases[0][:, None] / step - below, phases[1] / step - right
        near = u.graph.constant(1 - abs(dy)) * (1 - abs(dx))
        change = corner.take([4, 5, 6]) - levels
        weight = near / ((change * change).sum(0) * (p.guidance * LAB_PER_LEVEL) + 1.0)
        kinds, bilinear = kinds + kind, bilinear + near * z
        weighted, total = weighted + weight * (z + slope_x * dx + slope_y * dy), total + weight
    return (abs(kinds) >= 4.0).choose(bilinear, weighted / total)
