"""The start and the result, scored side by side on a stream of frames."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sdsm_ros.evaluation.baselines import bilinear
from sdsm_ros.evaluation.metrics import Scores, mean_scores, score
from sdsm_ros.evaluation.spread import Difference, difference
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.reports.pictures import AnyDepth
from sdsm_ros.model import Model
from sdsm_ros.pipeline import Completer
from sdsm_ros.training.selection import Place

_EXAMPLES = 2


@dataclass(frozen=True)
class Example:
    frame: Frame
    dense: dict[str, AnyDepth]


@dataclass(frozen=True)
class Comparison:
    frames: int
    scores: dict[str, Scores]  # of "start" and "result", and of "bilinear" on subsampled frames
    examples: list[Example]
    change: Difference  # of the result's RMSE + MAE from the start's

    def total_mm(self, name: str) -> float:
        return self.scores[name].rmse_mm + self.scores[name].mae_mm


def compare(
    completer: Completer,
    models: dict[str, Model],
    sources: Sequence[Dataset],
    frames: Iterable[tuple[Place, Frame]],
    stretch_of: Mapping[Place, int] | None = None,
) -> Comparison | None:
    """None if there is no frame."""
    per_frame: dict[str, list[Scores | None]] = defaultdict(list)
    examples: list[Example] = []
    places: list[Place] = []
    for place, frame in frames:
        assert frame.truth is not None
        dense = {}
        for name, model in models.items():
            completer.model = model
            dense[name] = completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px)
        if step := sources[place.source].subsample:
            dense["bilinear"] = bilinear(frame, step)
        for name, depth in dense.items():
            per_frame[name].append(score(depth, frame.truth))
        if len(examples) < _EXAMPLES:
            examples.append(Example(frame, dense))
        places.append(place)
    count = len(places)
    means = {name: mean_scores(rows) for name, rows in per_frame.items() if len(rows) == count}
    scores = {name: mean for name, mean in means.items() if mean}
    if not count:
        return None
    result, start = (
        [each.rmse_mm + each.mae_mm if each else 0 for each in per_frame[name]]
        for name in ("result", "start")
    )
    stretches = [stretch_of[place] for place in places] if stretch_of else None
    return Comparison(count, scores, examples, difference(result, start, stretches))
