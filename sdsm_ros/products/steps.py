"""The output policy: the steps from a frame to its products, on any back end."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.backends.finish import finish_for
from sdsm_ros.backends.interface import Limits, Sighting
from sdsm_ros.backends.tables import known_within, spacing_of
from sdsm_ros.model import for_focal_length
from sdsm_ros.model.lattice import STEPS
from sdsm_ros.pipeline import Completer, Extras, run_stages
from sdsm_ros.products.cloud import MOST_AUTO_POINTS, voxels_for
from sdsm_ros.products.options import AUTO_VOXEL
from sdsm_ros.products.order import Order, Products
from sdsm_ros.returns import is_return
from sdsm_ros.scene.memory import Recall, SceneMemory
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors.projection import landing_warning


def make_products(completer: Completer, order: Order, on_depth: Callable[[], None]) -> Products:
    """Depth comes first, and `on_depth` hears of it before any work on the cloud."""
    model, options = for_focal_length(completer.model, order.focal_px), order.options
    camera, body, out, confidence = order.camera, order.body, order.out, order.confidence
    edges = model.kind.edges if options.edges == "auto" else options.edges
    judged = confidence is not None or options.min_confidence > 0
    finish = finish_for(
        model, order.max_gap_px, edges, options.drop_isolated, judged, max(out.shape)
    )
    bounds = options.min_range, options.max_range or math.inf, options.min_confidence
    is_limited = bounds != (0, math.inf, 0) or body is not None
    direct = out.dtype == np.float32 and not (is_limited or order.wants_points or order.wants_marks)
    is_sweep = isinstance(order.lidar, list)
    lidar = Sighting(order.lidar, camera) if isinstance(order.lidar, list) else order.lidar

    def take_returns() -> None:
        if is_sweep:
            outputs.project()
        if body is not None:
            outputs.clear_body()

    def remember(memory: SceneMemory, now: Instant) -> Recall:
        take_returns()
        backend.upload_image(frame)
        found = memory.recall(frame, now)
        if body is not None:
            outputs.clear_body()
        return found

    def deliver() -> None:
        if not direct:
            outputs.deliver()

    def sharpen() -> None:
        if not finish.sharp:  # smooth depth would hang a curtain behind each object
            again = *model.kind.sharpening, *["confidence"] * (judged and model.kind.rejudges)
            run_stages(backend, frame, model, replace(finish, sharp=True), again)

    def keep_supported() -> None:
        assert camera is not None
        if not order.wants_points:
            sharpen()
        outputs.keep_supported(finish.step or STEPS[0], camera.focal_px)

    def cloud(part: str, prepare: Callable[[], None]) -> Floats:
        assert camera is not None
        voxels = voxels_for(camera, options.voxel_size)

        def steps() -> None:
            prepare()
            if is_limited:
                outputs.limit()
            outputs.thin(voxels)

        backend.replay(part, (frame, model, finish, key, voxels, order.wants_points), steps)
        most = MOST_AUTO_POINTS if options.voxel_size == AUTO_VOXEL else math.inf
        while outputs.count_points() > most:
            outputs.thin(voxels := voxels._replace(edge_m=2 * voxels.edge_m))
        return outputs.download_points()

    def with_sky(points: Floats) -> Floats:
        if not (order.sky and tally.has_returns):  # a LiDAR that is covered has seen no free space
            return points
        is_occupied = is_return(outputs.download_sparse()) | (False if body is None else body)
        spacing = spacing_of(finish.spacings or backend.spacings(frame))
        gap_px, _ = known_within(spacing, max(out.shape), True)
        return np.concatenate([points, order.sky(is_occupied, gap_px)])

    with completer.turn() as backend:
        with backend.working():
            earlier = order.earlier if model.memory.sweeps else None
            frame = backend.upload(order.rgb, lidar, earlier, out, direct)
            outputs = backend.outputs(frame, Limits(*bounds, body, judged))
            recall = remember(*order.scene) if order.scene else Recall()
            key = bounds, body is None, out.dtype, order.scene is None
            extras = Extras(key, (lambda: None) if order.scene else take_returns, deliver)
            finish = replace(finish, spacings=recall.spacings)
            finish = completer.run(frame, model, finish, out.shape, extras=extras)
            tally = outputs.download(confidence)
        on_depth()
        with backend.working():
            if order.scene:
                order.scene[0].settle(frame)
            sparse = outputs.download_sparse() if order.wants_sparse else None
            points = with_sky(cloud("points", sharpen)) if order.wants_points else None
            marks = cloud("marks", keep_supported) if order.wants_marks else None
    warning = landing_warning(tally.landed, tally.points, camera) if is_sweep and camera else None
    return Products(
        out, confidence, camera, order.rgb, sparse, tally.has_returns, warning, points,
        recall.sweeps, recall.fallback, marks,
    )  # fmt: skip
