"""The calibration check as a page, with the returns over the image before and after."""

from collections.abc import Iterator

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.calibration.dataset_views import sample_of
from sdsm_ros.calibration.mount_check import MountCheck
from sdsm_ros.calibration.search import pitch_and_yaw_scores
from sdsm_ros.calibration.summary import Record, figures, headline, pastes
from sdsm_ros.calibration.views import Correction, EdgeView
from sdsm_ros.io.datasets import DataOptions, Dataset
from sdsm_ros.io.reports import html
from sdsm_ros.io.reports.pictures import depth_range, overlay_returns
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera

_FRAMES_SHOWN = 3
_DETAIL_WIDTH = 0.45  # of the focal length
_DETAIL_PX = 640, 320


def mount_report(
    check: MountCheck, record: Record, dataset: Dataset, options: DataOptions
) -> list[str]:
    parts = [html.paragraph(headline(record)), html.table(("", "found"), figures(record))]
    parts += map(html.paragraph, record["remarks"])
    for title, lines in pastes(record):
        parts += [html.heading(title, 3), *map(html.paragraph, lines)]
    indices = list(check.views)
    for index in indices[:: len(indices) // _FRAMES_SHOWN + 1]:
        parts.append(html.heading(f"Frame {dataset.name_of(index)}"))
        overlays = list(_overlays(check, dataset, options, index))
        parts.append(html.grid(figure for row in zip(*overlays, strict=True) for figure in row))
    if check.assessment.peak is not None:
        parts += [html.heading("How well each rotation fits"), _score_chart(check)]
    return parts


def _overlays(
    check: MountCheck, dataset: Dataset, options: DataOptions, index: int
) -> Iterator[tuple[str, str]]:
    """The whole image and a detail of it, before and, if there is a correction, after."""
    view, wrong, misreading = check.views[index], check.wrong_option, check.misreading
    before = sample_of(dataset, index)
    after = sample_of(dataset, index, wrong.mended(options)) if wrong else before
    assert before and after
    states = [("Before", before, Correction())]
    if wrong or misreading or check.assessment.correction:
        after = misreading.undone(after) if misreading else after
        states.append(("After", after, check.assessment.correction or Correction()))
    zoom, span_m = _zoom(view, after.camera), depth_range(dataset.sweep(index).sparse)
    detail = cv2.warpAffine(before.rgb, zoom, _DETAIL_PX, flags=cv2.INTER_CUBIC).astype(np.uint8)
    for name, sample, correction in states:
        camera = sample.camera
        sparse = camera.render(correction.apply(sample.points, view.velocity))
        whole = overlay_returns(sample.rgb, sparse, span_m, max(camera.width // 600, 1))
        outlines = correction.apply(view.edges.points, view.velocity)
        if misreading and name == "Before":  # the view has the misreading undone
            outlines = rigid.move(rigid.inverse(misreading.change), outlines)
        closer = _with_outlines(detail, camera, outlines, zoom)
        caption = f"{name}, in detail: the depth edges, which should lie on outlines"
        overview = html.picture(whole, f"{name}: the returns, red when near")
        yield overview, html.picture(closer, caption)


def _zoom(view: EdgeView, camera: Camera) -> Doubles:
    """The affine map that enlarges the part of the image with most edges."""
    cols, rows, _, inside = camera.project(view.edges.points)
    width = min(_DETAIL_WIDTH * camera.focal_px, camera.width, 2 * camera.height)
    size = np.array([width, width / 2])
    places = np.c_[cols, rows][inside] if inside.any() else np.zeros((1, 2))
    near = (np.abs(places[::8, None] - places) < size / 2).all(axis=2).sum(axis=1)
    corner = np.clip(places[::8][near.argmax()] - size / 2, 0, (camera.width, camera.height) - size)
    return np.c_[np.eye(2), -corner] * _DETAIL_PX[0] / width


def _with_outlines(detail: Rgb, camera: Camera, points: Floats, zoom: Doubles) -> Rgb:
    cols, rows, _, inside = camera.project(points)
    picture = detail.copy()
    for x, y in (np.c_[cols, rows, np.ones_like(cols)][inside] @ zoom.T).round().tolist():
        cv2.circle(picture, (int(x), int(y)), 2, (255, 0, 255), -1, cv2.LINE_AA)
    return picture


def _score_chart(check: MountCheck) -> str:
    start = check.assessment.correction or Correction()
    scores, (left, right, low, high) = pitch_and_yaw_scores(
        [*check.views.values()], Correction(shift=start.shift, delay=start.delay)
    )
    figure = html.new_chart(6.0, 4.2)
    axes = figure.subplots()
    shown = axes.imshow(scores, origin="lower", extent=(left, right, low, high), cmap="viridis")
    axes.plot(0, 0, "w+", markersize=12)
    axes.set(xlabel="along the scan lines (°)", ylabel="across them (°)")
    figure.colorbar(shown, label="standard deviations above the mean")
    return html.chart(figure, "At the best roll. A good mount has one sharp peak, at the cross.")
