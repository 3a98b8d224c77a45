"""The outcome of a live run: delivery, latency, scores, and agreement with the offline result."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from sdsm_ros import Completer, SdsmError
from sdsm_ros.arrays import Floats
from sdsm_ros.evaluation.metrics import Scores, mean_scores, score
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.datasets.dataset import WithoutTruth
from sdsm_ros.io.datasets.serving import serve
from sdsm_ros.products import OutputOptions
from sdsm_ros.ros.replay.recording import Recording
from sdsm_ros.ros.replay.scorer import Delivery

SAME_DEPTH_MM = 1.0


@dataclass(frozen=True)
class Quality:
    frames_compared: int
    frames_equal: int
    max_difference_mm: float
    frames_scored: int
    truth: str | None
    scores: Scores | None


class DepthPair(NamedTuple):
    frame: Frame
    live: Floats
    offline: Floats


def beside_offline(
    dataset: Dataset, recording: Recording, completer: Completer, options: OutputOptions
) -> Iterator[DepthPair]:
    """Each recorded depth with the offline one. Of frames with one stamp, the last counts."""
    by_stamp = {dataset.stamp_of(index) or 0: index for index in range(len(dataset))}
    stamps = {index: stamp for stamp, index in by_stamp.items()}
    # A depth may rest on the frames before it, so all that the node served are served again.
    served = sorted(index for index, stamp in stamps.items() if stamp in recording.offered)
    remembers = options.sweeps > 1
    for index, frame, made in serve(
        WithoutTruth(dataset), served, lambda: completer, options, leads_up=False, sparse=remembers
    ):
        if stamps[index] in recording:
            truth = dataset.truth(index)
            if truth is not None and made.sparse is not None:
                truth = np.where(frame.at_own_size(made.sparse) > 0, np.float32(0), truth)
            yield DepthPair(replace(frame, truth=truth), recording[stamps[index]], made.metres)


def assess(results: Iterable[DepthPair], truth: str | None) -> Quality:
    differences, equal, scores = [], 0, []
    for frame, live, offline in results:
        gaps = np.abs(live - offline)
        differences.append(1000 * float(gaps.max(where=~np.isnan(gaps), initial=0)))
        same_holes = np.array_equal(np.isnan(live), np.isnan(offline))
        equal += same_holes and differences[-1] <= SAME_DEPTH_MM
        if frame.truth is not None and (found := score(frame.at_own_size(live), frame.truth)):
            scores.append(found)
    worst = max(differences, default=0.0)
    return Quality(len(differences), equal, worst, len(scores), truth, mean_scores(scores))


def show(delivery: Delivery, quality: Quality, as_json: bool, is_quiet: bool = False) -> None:
    if not is_quiet:
        print((_json if as_json else _text)(delivery, quality))
    if not delivery.frames_out:
        raise SdsmError("no frame came back; the node's log above says why")


def _json(delivery: Delivery, quality: Quality) -> str:
    values = asdict(delivery) | asdict(quality)
    scores = values.pop("scores") or dict.fromkeys(each.name for each in fields(Scores))
    return json.dumps(values | scores, indent=2)


def _text(delivery: Delivery, quality: Quality) -> str:
    frames = (
        f"{delivery.frames_in} in, {delivery.frames_out} out, {delivery.frames_dropped} dropped"
    )
    if reasons := ", ".join(f"{count} {why}" for why, count in delivery.drop_reasons.items()):
        frames += f" ({reasons})"
    latency = ", ".join(f"{name} {ms:.1f} ms" for name, ms in delivery.latency_ms.items())
    rows = {
        "back end": delivery.backend,
        "frames": frames,
        "rate": f"{delivery.rate_hz:.1f} Hz" if delivery.rate_hz else "-",
        "latency": latency or "-",
        "offline": f"equal in {quality.frames_equal} of {quality.frames_compared} frames; "
        f"the largest difference is {quality.max_difference_mm:.3g} mm",
        "error": "not scored: there is no ground truth, and no label that can be trusted",
    }
    if scores := quality.scores:
        rows["error"] = (
            f"RMSE {scores.rmse_mm:.0f} mm, MAE {scores.mae_mm:.0f} mm, "
            f"iRMSE {scores.irmse_per_km:.2f} /km, iMAE {scores.imae_per_km:.2f} /km"
        )
        rows["scored"] = (
            f"{quality.frames_scored} frames against {quality.truth}; "
            f"{scores.coverage:.1%} of those pixels had a depth"
        )
    return "\n".join(f"{name:<9} {text}" for name, text in rows.items())
