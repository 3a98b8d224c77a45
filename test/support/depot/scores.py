"""Runs a drive through the node's frame path and two costmaps, and judges both by the truth."""

import time
from typing import NamedTuple

import numpy as np

from sdsm_ros import Completer, load_model
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.sensors import rigid
from support.depot.place import FURNITURE, ROOM, THINGS, distance_to
from support.depot.voxel_layer import LIDAR_TOPIC, SHIPPED_FILE, VoxelLayer

GHOST_M = 0.3
_BESIDE_M, _PHANTOM_M, _MARK_REACH_M, _DEPTH_REACH_M = 0.15, 0.2, 8, 20
_CLOUDS = ("marks", "clears", "points")


def _footprint(parts):
    grids = [np.mgrid[p.low[0] : p.high[0] : 0.03, p.low[1] : p.high[1] : 0.03] for p in parts]
    return np.concatenate([grid.reshape(2, -1).T for grid in grids])


_FOOTPRINTS = [_footprint(parts) for parts in THINGS.values()]


class Costmap(NamedTuple):
    cells: np.ndarray  # the lethal ones
    is_ghost: np.ndarray
    held: np.ndarray  # the share of each thing's footprint that has a lethal cell beside it

    @classmethod
    def of(cls, layer, shapes):
        cells, held = layer.lethal(), []
        for places in _FOOTPRINTS:
            near = cells[abs(cells - places.mean(axis=0)).max(axis=1) < 1]
            apart = np.linalg.norm(places[:, None] - near, axis=2)
            held.append((apart < _BESIDE_M).any(axis=1).mean())
        return cls(cells, distance_to(shapes, cells) > GHOST_M, np.array(held))


class Verdict(NamedTuple):
    """Of one frame."""

    ours: Costmap  # from all of the file's sources
    raw: Costmap  # from its LiDAR alone
    figures: dict


def judged(moments, camera, file=SHIPPED_FILE, **options):
    """Each frame's moment and verdict. The costmaps are given the true poses."""
    producer, options = Producer(Completer(load_model("open"), "cpu")), OutputOptions(**options)
    ours, raw = VoxelLayer(file), VoxelLayer(file)
    producer.warm_up(camera.height, camera.width, options)
    for now in moments:
        began = time.process_time()
        made = producer(
            now.rgb, now.sweeps, camera, options, stamp_ns=round(1e9 * now.seconds),
            pose=now.odometry, **dict.fromkeys(_CLOUDS, True),
        )  # fmt: skip
        spent, eye = time.process_time() - began, now.pose[:3, 3]
        clouds = {name: rigid.move(now.pose, getattr(made, name)[:, :3]) for name in _CLOUDS}
        scans = [(LIDAR_TOPIC, *scan) for scan in now.scans]
        ours.update(now.place, scans + [(f"/dense/{name}", eye, clouds[name]) for name in _CLOUDS])
        raw.update(now.place, scans)
        figures = _judge_depth(made.depth, now.depth) | _judge_marks(clouds["marks"], now)
        figures |= {"fallbacks %": 100 * bool(made.fallback), "CPU ms": 1e3 * spent}
        yield now, Verdict(Costmap.of(ours, now.shapes), Costmap.of(raw, now.shapes), figures)


def _judge_depth(depth, truth):
    error = abs(depth / truth - 1)
    return {
        "right %": 100 * (error < 0.03)[truth < _DEPTH_REACH_M].mean(),
        "wrong %": 100 * (error > 0.1).sum() / np.isfinite(depth).sum(),
    }


def _judge_marks(marks, now):
    is_near = np.linalg.norm(marks - now.pose[:3, 3], axis=1) < _MARK_REACH_M
    places = marks[is_near & (marks[:, 2] > 0.1) & (marks[:, 2] < 2), :2]
    _, one_a_cell = np.unique(np.floor(places / 0.1) @ (1e4, 1), return_index=True)
    phantoms = (distance_to(now.shapes, places[one_a_cell]) > _PHANTOM_M).sum()
    beyond = np.c_[ROOM[0] - places, places - ROOM[1]].max(axis=1)
    is_wall = beyond > -GHOST_M
    beyond = beyond[is_wall][distance_to(FURNITURE, places[is_wall]) > GHOST_M]
    wall_m = np.ptp(np.percentile(beyond, (5, 95))) if len(beyond) else np.nan
    return {"phantoms": phantoms, "wall cm": 100 * wall_m, "marks": len(marks)}


def compare(verdicts):
    """Each costmap's erased, lost and ghosts. The first two are frames, summed over the things.

    A thing is erased while a costmap holds under half as much of it as the other one does, and
    lost while it holds under half of the most that it has held.
    """
    maps = {"ours": [each.ours for each in verdicts], "raw": [each.raw for each in verdicts]}
    held = {name: np.array([each.held for each in own]) for name, own in maps.items()}
    return {
        name: {
            "erased": int((held[name] < held[other] / 2).sum()),
            "lost": int((held[name] < np.maximum.accumulate(held[name]) / 2).sum()),
            "ghosts": float(np.mean([each.is_ghost.sum() for each in maps[name]])),
        }
        for name, other in (("ours", "raw"), ("raw", "ours"))
    }
