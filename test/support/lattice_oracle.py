"""The quadrant seed on a lattice, in plain float64 NumPy, from docs/method.md."""

from dataclasses import replace

import numpy as np

from sdsm_ros.model import Mask
from support import oracle
from support import quadrant_oracle as quadrants


def step_of(found, p, sharp_focal_px=0):
    widest = max(p.lattice * found.pitch, min(sharp_focal_px / 280, found.pitch / 2))
    fitting = [s for s in (3, 4, 6, 8, 12) if s <= widest and 4 * s <= p.reach]
    return max(fitting, default=2)


def for_sites(model, step):
    """The banks and AMLE, with their sizes in sites."""
    share = (2 / step) ** 2
    scale = np.where(np.arange(9) == 4, 1, share)
    return replace(
        model,
        gabor=[replace(each, sigma=max(each.sigma / step, 0.1)) for each in model.gabor],
        masks=[Mask(tuple(np.maximum(scale * each.weights, 1e-6))) for each in model.masks],
        quadrants=replace(model.quadrants, reach=max(np.ceil(model.quadrants.reach / step), 4)),
        amle=replace(model.amle, relax=max(share * model.amle.relax, 0.01)),
    )


def mean_colours(rgb):
    weights = {(dx, dy): (2 - abs(dx)) * (2 - abs(dy)) for dx, dy in oracle.offsets(1, 1)}
    return (sum(w * oracle.shifted(rgb.astype(int), *at) for at, w in weights.items()) + 8) // 16


def colours_on_the_way(c, guide, lab, step):
    def site(own, away, quadrants_before):
        moved = own - away + np.where(quadrants_before, 1, -1) * (step - 1) / 2
        return np.floor(moved / step + 0.5 + 1e-9).astype(int)

    line = [
        guide[site(c.y, k / 4 * c.dy, [1, 1, 0, 0]), site(c.x, k / 4 * c.dx, [1, 0, 1, 0])]
        for k in range(4)
    ]
    return np.array([*line, lab[c.y - c.dy, c.x - c.dx]])


def on_silent_things(c, found, colours, seed, step):
    dx, dy, silent = abs(c.dx) * c.there, abs(c.dy) * c.there, np.zeros(seed.shape, bool)
    across = (dx[:, [0, 2]].min(axis=1) + dx[:, [1, 3]].min(axis=1)).reshape(seed.shape)
    down = (dy[:, :2].min(axis=1) + dy[:, 2:].min(axis=1)).reshape(seed.shape)
    is_across = across > 2 * found.steps[0] + 4
    for y, x in np.argwhere((is_across | (down > 2 * found.steps[1] + 4)) & (seed > 0)):
        gaps, sides = (across, [0, 1]) if is_across[y, x] else (down, [2, 3])
        away = np.arange(int(gaps[y, x]) // step + 3)
        rows = (y + np.outer([0, 0, -1, 1], away)).clip(0, seed.shape[0] - 1)
        columns = (x + np.outer([-1, 1, 0, 0], away)).clip(0, seed.shape[1] - 1)
        contrast = abs(colours[rows, columns] - colours[y, x]).max(axis=-1)
        is_whole = 5 * gaps[rows[sides, -1], columns[sides, -1]].max() <= gaps[y, x]
        beside = seed[rows[sides, -1], columns[sides, -1]].min()
        if is_whole and beside > 0 and contrast[sides, -1].min() > 30:
            on = np.logical_and.accumulate(contrast <= 15, axis=1) & (away <= away[-1] // 2)
            on &= seed[rows, columns] >= 0.95 * beside
            silent[rows[on], columns[on]] = True
    return silent


def on_sites(depth, found, means, model, step, sharp, max_gap_px):
    small, lab = for_sites(model, step), oracle.lab(means)
    guide, reach = oracle.bank(lab[::step, ::step], small.guide_bank), model.quadrants.reach
    c = quadrants.look(found, depth.shape, reach, step)
    line = colours_on_the_way(c, guide, lab, step)
    planes = quadrants.sites(depth, found, c, line, model, sharp, max_gap_px)
    if max_gap_px == quadrants.AUTO_GAP or not sharp:
        planes *= quadrants.is_near(c, found, reach, times=3)
    seed, confidence = planes.reshape(2, *guide.shape[:2])
    if max_gap_px == quadrants.AUTO_GAP and sharp and model.quadrants.outline:
        confidence = confidence * ~on_silent_things(c, found, means[::step, ::step], seed, step)
    u, held = oracle.fill(seed), np.zeros(seed.shape)
    nearest = zip((found.y, found.x), seed.shape, strict=True)
    held[tuple(np.minimum((at + step // 2) // step, size - 1) for at, size in nearest)] = 1
    u = (quadrants.sharp_amle if sharp else oracle.amle)(u, held * u, held, guide, small)
    if sharp:
        u = quadrants.sharp_bank(u, small.depth_bank, model.quadrants.surface)
    else:
        u = oracle.bank(u, small.depth_bank)
    return u.clip(depth[depth > 0].min(), depth.max()), quadrants.shared_confidence(confidence)


def on_pixels(u, confidence, colours, rgb, p, step, sharp):
    left, right, up, down = (
        sign * (oracle.shifted(u, sign * dx, sign * dy) - u)
        for dx, dy in ((1, 0), (0, 1))
        for sign in (-1, 1)
    )
    is_flat = np.maximum(abs(right - left), abs(down - up)) <= p.surface * u
    y, x = np.indices(rgb.shape[:2])
    rows, columns = (
        y // step + np.c_[[0, 0, 1, 1]][..., None],
        x // step + np.c_[[0, 1, 0, 1]][..., None],
    )
    dy, dx = y / step - rows, x / step - columns
    at = np.minimum(rows, len(u) - 1), np.minimum(columns, u.shape[1] - 1)
    near, sure, known = (1 - abs(dx)) * (1 - abs(dy)), confidence[at], confidence[at] > 0
    is_calm = is_flat[at].all(axis=0) & (known == known[0]).all(axis=0)
    z = u[at] + dx * quadrants.lesser(left, right)[at] + dy * quadrants.lesser(up, down)[at]
    weight = near / (1 + p.guidance / 20 * ((colours[at] - rgb) ** 2).sum(axis=-1))
    mixed = (weight * sure).sum(axis=0) / weight.sum(axis=0)
    if sharp:
        claim = weight * np.where(known, 1, 0.25) * (1 - 0.001 * np.arange(4)[:, None, None])
        best = claim.argmax(axis=0), y, x
        weight, mixed = weight * (abs(z - z[best]) <= p.surface * z[best]), sure[best]
    rough = (weight * z).sum(axis=0) / weight.sum(axis=0), mixed
    return np.where(is_calm, [(near * u[at]).sum(axis=0), (near * sure).sum(axis=0)], rough)


def complete(model, rgb, sparse, edges="smooth", max_gap_px=0, drop_isolated=True):
    """The depth, its confidence and the step, for a frame that has a return."""
    depth, sharp, p = oracle.returns(sparse), edges == "sharp", model.quadrants
    found, means = quadrants.survey(depth, p.reach, drop_isolated), mean_colours(rgb)
    reaches = {
        n: min(getattr(model.prefilter, n), 4 * found.spacing) for n in ("reach_x", "reach_y")
    }
    model = replace(model, prefilter=replace(model.prefilter, **reaches))
    step = step_of(found, p, sharp * model.sensor.focal_px)
    planes = on_sites(depth, found, means, model, step, sharp, max_gap_px)
    dense, confidence = on_pixels(*planes, means[::step, ::step], rgb, p, step, sharp)
    dense, trust = (
        dense.clip(depth[depth > 0].min(), depth.max()),
        quadrants.trust_of(depth, found, model),
    )
    if sharp or max_gap_px == quadrants.AUTO_GAP:
        dense[confidence == 0] = np.nan
    if sharp:
        isolated = quadrants.image_of(found, found.isolated, depth.shape) > 0
        keeps = isolated | (trust >= 0.5)
        was_lost = keeps & ~(abs(dense - depth) <= p.surface * depth)
        dense, confidence = (
            np.where(keeps, depth, dense),
            np.where(was_lost, np.where(isolated, 0.01, 0.5), confidence),
        )
    else:
        dense += trust * (depth - dense)
    dense = oracle.without_gaps(dense, depth, max_gap_px)
    return dense, np.where(np.isnan(dense), 0, confidence), step
