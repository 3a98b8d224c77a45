"""Completion that uses no image, which a model's scores and speed are read against."""

import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Doubles, Floats, Longs
from sdsm_ros.backends.jit import kernel
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.io.datasets.sources.nyu import sample_grid
from sdsm_ros.returns import is_return

BILINEAR, DELAUNAY, LIDAR_ALONE, MARKS = "bilinear", "Delaunay", "LiDAR alone", "marks"


def load_ip_basic(checkout: Path) -> Callable[[Floats], Floats]:
    """IP-Basic's fast variant with the settings of its best RMSE. It overwrites its input."""
    source = checkout / "ip_basic" / "depth_map_utils.py"
    if not source.is_file():
        raise SdsmError(f"{checkout} is not a checkout of kujason/ip_basic: {source} is missing")
    fill = runpy.run_path(str(source))["fill_in_fast"]
    return partial(fill, extrapolate=True, blur_type="gaussian")


def bilinear(frame: Frame, step: int) -> Floats:
    """Interpolate the samples where they lie. `step` is the data set's `subsample`."""
    samples = np.ascontiguousarray(frame.sparse[sample_grid(step)])
    if not samples.size:
        return np.full_like(frame.sparse, np.nan)
    rows, cols = (np.indices(frame.sparse.shape, np.float32) - step // 2) / step
    depth, weight = (
        cv2.remap(values, cols, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for values in (samples, (samples > 0).astype(np.float32))
    )
    return np.divide(depth, weight, out=np.full_like(frame.sparse, np.nan), where=weight > 0)


def delaunay(sparse: Array) -> Floats:
    """Inverse depth, linear over the returns' triangles. Outside them, the nearest return."""
    from scipy.ndimage import distance_transform_edt
    from scipy.spatial import Delaunay

    known = is_return(sparse)
    if not known.any():
        return np.full(sparse.shape, np.nan, np.float32)
    nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
    dense = sparse[tuple(nearest)].astype(np.float32)
    places = np.ascontiguousarray(np.argwhere(known)[:, ::-1])
    if np.linalg.matrix_rank(places - places[0]) == 2:  # returns in one line span no triangle
        triangles = np.ascontiguousarray(Delaunay(places).simplices, np.int64)
        _draw_triangles(places, 1 / sparse[known].astype(np.float64), triangles, dense)
    return dense


@kernel
def _draw_triangles(places: Longs, inverse: Doubles, triangles: Longs, dense: Floats) -> None:
    """Whole-number areas decide what is inside, so no pixel falls between two triangles."""
    for index in range(len(triangles)):
        a, b, c = triangles[index]
        (ax, ay), (bx, by), (cx, cy) = places[a], places[b], places[c]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0:
            continue
        for y in range(min(ay, by, cy), max(ay, by, cy) + 1):
            for x in range(min(ax, bx, cx), max(ax, bx, cx) + 1):
                of_a = (bx - x) * (cy - y) - (cx - x) * (by - y)
                of_b = (cx - x) * (ay - y) - (ax - x) * (cy - y)
                of_c = area - of_a - of_b
                if of_a * area >= 0 and of_b * area >= 0 and of_c * area >= 0:
                    dense[y, x] = area / (of_a * inverse[a] + of_b * inverse[b] + of_c * inverse[c])
