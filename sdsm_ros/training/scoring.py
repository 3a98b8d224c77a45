"""The start and the result, scored side by side on a stream of frames."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sdsm_ros.evaluation.baselines import bilinear
from sdsm_ros.evaluation.metrics import NO_DEPTH, Scores, mean_scores, score
from sdsm_ros.evaluation.spread import Difference, difference
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.reports.pictures import AnyDepth
from sdsm_ros.model import Model
from sdsm_ros.pipeline import Completer
from sdsm_ros.training.published import publish
from sdsm_ros.training.selection import Place

_EXAMPLES = 2
_WRONG_SLACK = 0.001, 1.05  # a share of the pixels, and a factor on the start's wrong ones


@dataclass(frozen=True)
class Example:
    frame: Frame
    dense: dict[str, AnyDepth]


@dataclass(frozen=True)
class Comparison:
    frames: int
    scores: dict[str, Scores]  # of "start" and "result", and of "bilinear" on subsampled frames
    examples: list[Example]
    change: Difference  # of the result's loss from the start's
    as_node: bool

    def total_mm(self, name: str) -> float:
        return self.scores[name].rmse_mm + self.scores[name].mae_mm

    @property
    def is_a_trade(self) -> bool:
        """Whether the node would publish fewer right pixels, or more wrong ones."""
        start, result = self.scores["start"], self.scores["result"]
        most_wrong = _WRONG_SLACK[0] + _WRONG_SLACK[1] * start.wrong
        return self.as_node and (result.right < start.right or result.wrong > most_wrong)

    @property
    def is_a_gain(self) -> bool:
        return self.change.is_clear and self.change.change < 0 and not self.is_a_trade


def compare(
    completer: Completer,
    models: dict[str, Model],
    as_node: bool,
    sources: Sequence[Dataset],
    frames: Iterable[tuple[Place, Frame]],
    stretch_of: Mapping[Place, int] | None = None,
) -> Comparison | None:
    """On what the node publishes, or else on the filled map. None if there is no frame."""
    per_frame: dict[str, list[Scores]] = defaultdict(list)
    examples: list[Example] = []
    places: list[Place] = []
    for place, frame in frames:
        source, dense = sources[place.source], dict[str, AnyDepth]()
        if as_node:
            frame, made = publish(completer, [*models.values()], source, place.position, frame)
            dense |= {name: each.depth for name, each in zip(models, made, strict=True)}
        else:
            for name, completer.model in models.items():
                dense[name] = completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px)
        if source.subsample:
            dense["bilinear"] = bilinear(frame, source.subsample)
        assert frame.truth is not None
        for name, depth in dense.items():
            per_frame[name].append(score(depth, frame.truth) or NO_DEPTH)
        if len(examples) < _EXAMPLES:
            examples.append(Example(frame, dense))
        places.append(place)
    if not (count := len(places)):
        return None
    means = {name: mean_scores(rows) for name, rows in per_frame.items() if len(rows) == count}
    scores = {name: mean for name, mean in means.items() if mean}
    result, start = (
        [s.loss if as_node else s.rmse_mm + s.mae_mm for s in per_frame[name]]
        for name in ("result", "start")
    )
    stretches = [stretch_of[place] for place in places] if stretch_of else None
    return Comparison(count, scores, examples, difference(result, start, stretches), as_node)
