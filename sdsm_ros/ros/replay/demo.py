"""The demo: a replay of some frames from a temporary bag, and a picture of the result."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets import DataOptions, Dataset, Frame
from sdsm_ros.io.datasets.bag_export import export_frames
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.io.reports.pictures import color_depth, depth_range, overlay_returns
from sdsm_ros.ros.replay.bag import Cue
from sdsm_ros.sensors.images import decode_depth
from sdsm_ros.sensors.messages import Image
from sdsm_ros.sensors.stamps import SECOND_NS, stamp_ns

_SHOWN_WITHIN_NS = 80_000_000  # the last image before a sweep at 10 Hz

# A frame's messages share one stamp, so a frame without truth must not take its neighbour's.
BAG_OPTIONS = DataOptions(sync_tolerance=0.001)


def as_bag(dataset: Dataset, indices: Iterable[int], path: Path) -> BagDataset:
    """These frames, with sparse depth in place of clouds."""
    with write_bag(path) as bag:
        export_frames(dataset, indices, bag, project=True, between=True)
    logging.getLogger(BagDataset.__module__).setLevel(logging.WARNING)  # not the user's bag
    return BagDataset(path, BAG_OPTIONS)


def a_frame_a_second(cues: Iterable[Cue], bag: BagDataset) -> Iterator[Cue]:
    """Space the frames a second apart, so that a player's rate is in Hz."""
    frames, stamps = 0, {bag.stamp_of(index) for index in range(len(bag))}
    for cue in cues:
        frames += cue.topic == "image" and cue.stamp_ns in stamps
        yield cue._replace(time_ns=frames * SECOND_NS)


def picture(frame: Frame, dense: Floats, rgbd: list[Image]) -> Rgb:
    """The image, the returns and the results, one above the other."""
    span_m = depth_range(frame.sparse)
    legend = f"red {span_m[0]:.1f} m, blue {span_m[1]:.0f} m, black unknown"
    panels = {
        "image": frame.rgb.copy(),
        "sparse_depth": overlay_returns(frame.rgb // 4, frame.sparse, span_m),
        f"dense/depth: {legend}": color_depth(dense, span_m),
    }
    start = frame.stamp_ns or 0
    if shown := [each for each in rgbd if stamp_ns(each.header) < start + _SHOWN_WITHIN_NS]:
        depth = frame.at_own_size(decode_depth(shown[-1]))
        title = f"rgbd/depth, {(stamp_ns(shown[-1].header) - start) / 1e6:+.0f} ms from the sweep"
        panels[title] = color_depth(np.where(depth > 0, depth, np.float32(np.nan)), span_m)
    else:
        panels["rgbd/depth: none came"] = np.zeros_like(frame.rgb)
    font = cv2.FONT_HERSHEY_SIMPLEX
    for title, panel in panels.items():
        width = cv2.getTextSize(title, font, 0.6, 1)[0][0]
        panel[:30, : width + 16] //= 3
        cv2.putText(panel, title, (8, 21), font, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack(list(panels.values()))
