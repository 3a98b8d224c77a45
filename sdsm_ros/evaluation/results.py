"""The scores of an evaluation, and what is to be said about them."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.evaluation import metrics, sparsification
from sdsm_ros.evaluation.baselines import BILINEAR
from sdsm_ros.evaluation.costmap import Cells
from sdsm_ros.evaluation.metrics import DISTANCE_BANDS
from sdsm_ros.evaluation.sparsification import BEST, KEPT_SHARES, Curve
from sdsm_ros.evaluation.spread import Difference, difference
from sdsm_ros.io.datasets import Dataset
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, NEIGHBOURING_SWEEPS
from sdsm_ros.io.datasets.layers.hiding import HIDDEN_CAVEAT, HIDDEN_RETURNS
from sdsm_ros.io.reports.text import Table, text_table
from sdsm_ros.model import Model

_COMPARED = {"rmse": "rmse_mm", "mae": "mae_mm", "loss": "loss"}
_LEAST_CHANGE = 0.07  # that a LiDAR's own returns rank as exact depth does


@dataclass(frozen=True)
class Method:
    name: str
    model: Model | None  # None is the baseline of that name
    sweeps: int = 0  # earlier sweeps that it is given


@dataclass(frozen=True)
class Measures:
    """What was measured of one method on one frame."""

    scores: metrics.Scores | None = None
    by_distance: Doubles | None = None
    cells: Cells | None = None
    curves: dict[str, Curve] = field(default_factory=dict)


@dataclass
class Result:
    """One method's measures. Its lists are in the order of `Evaluation.indices`."""

    method: Method
    frames: list[metrics.Scores] = field(default_factory=list)  # empty if only cells are judged
    cells: list[Cells | None] = field(default_factory=list)
    by_distance: Doubles = field(default_factory=lambda: np.zeros((len(DISTANCE_BANDS), 3)))
    _curve_sums: dict[str, Curve] = field(default_factory=dict)

    def add(self, measures: Measures) -> None:
        self.cells.append(measures.cells)
        if measures.scores:
            self.frames.append(measures.scores)
        if measures.by_distance is not None:
            self.by_distance += measures.by_distance
        for name, curve in measures.curves.items():
            self._curve_sums[name] = self._curve_sums.get(name, 0) + curve

    @property
    def mean(self) -> metrics.Scores:
        mean = metrics.mean_scores(self.frames)
        assert mean is not None
        return mean

    @property
    def all_cells(self) -> Cells:
        return sum(filter(None, self.cells), Cells())

    @property
    def curves(self) -> dict[str, Curve]:
        return {name: total / len(self.frames) for name, total in self._curve_sums.items()}

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"model": self.method.name, "earlier_sweeps": self.method.sweeps}
        record |= asdict(self.mean) if self.frames else {}
        record |= {"costmap": None, "sparsification": None}
        if any(self.cells):
            cells = self.all_cells
            shares = ("phantom_share", "lost_share", "kept_share")
            record["costmap"] = asdict(cells) | {name: getattr(cells, name) for name in shares}
            record["costmap"]["frames"] = sum(map(bool, self.cells))
        if curves := self.curves:
            record["sparsification"] = {"kept": KEPT_SHARES.round(2).tolist()} | {
                name: _curve_record(curve, curves[BEST]) for name, curve in curves.items()
            }
        return record


@dataclass
class Evaluation:
    dataset: Dataset
    results: list[Result]  # the models come first
    skipped: Counter[str]
    notes: list[str]  # about the data and the options
    indices: list[int] = field(default_factory=list)  # of the frames that were scored
    on_hidden: "Evaluation | None" = None  # the same on hidden returns, which must confirm labels

    @property
    def scored(self) -> list[Result]:
        """The results whose depth was scored, and not only their costmap."""
        return [result for result in self.results if result.frames]

    def table(self) -> Table:
        header = ["model", "RMSE mm", "MAE mm", "iRMSE 1/km", "iMAE 1/km", "over 5 % wrong"]
        is_masked = any(result.mean.coverage < 1 for result in self.scored)
        rows = []
        for result in self.scored:
            s = result.mean
            errors = f"{s.rmse_mm:.1f} {s.mae_mm:.1f} {s.irmse_per_km:.2f} {s.imae_per_km:.2f}"
            shares = [s.over_5_percent, *[s.coverage, s.right] * is_masked]
            rows.append([result.method.name, *errors.split(), *map(percent, shares)])
        return header + ["pixels scored", "right"] * is_masked, rows

    def costmap_table(self) -> Table:
        totals = [(r.method.name, r.all_cells) for r in self.results if any(r.cells)]
        return ["costmap", "phantom cells", "lost cells", "pixels kept"], [
            [name, *map(percent, (cells.phantom_share, cells.lost_share, cells.kept_share))]
            for name, cells in totals
        ]

    def compared(self, row: int, name: str) -> Difference:
        """One score of the first model against that of another row."""
        found = difference(*([getattr(s, name) for s in self.scored[at].frames] for at in (0, row)))
        is_sure = self.dataset.truth_kind == GROUND_TRUTH or abs(found.change) > _LEAST_CHANGE
        if self.on_hidden:
            other = self.on_hidden.compared(row, name)
            is_sure &= other.is_clear and other.change * found.change > 0
        return replace(found, is_doubtful=found.is_clear and not is_sure)

    def verdicts(self) -> list[str]:
        """The first model against each other row."""
        lines = []
        for row, other in enumerate(self.scored[1:], 1):
            found = {key: self.compared(row, name) for key, name in _COMPARED.items()}
            parts = [f"{key.upper()} {each} ({_verdict(each)})" for key, each in found.items()]
            names = f"{self.scored[0].method.name} against {other.method.name}"
            lines.append(f"{names}: {', '.join(parts)}.")
        return lines

    def remarks(self) -> list[str]:
        """What a reader must know about the scores."""
        dataset, judged = self.dataset, sum(map(bool, self.results[0].cells))
        truth = dataset.truth_kind or "the scan itself"
        if truth == NEIGHBOURING_SWEEPS:
            truth = "labels built from neighbouring sweeps, not ground truth"
        lines = [f"{len(self.indices)} frame(s) of {dataset.description}, scored against {truth}."]
        if dataset.truth_kind == HIDDEN_RETURNS and self.scored:
            lines.append(HIDDEN_CAVEAT)
        if dataset.subsample:
            lines.append(
                f"The input is every {dataset.subsample}th pixel of the ground truth, "
                "and a 6-pixel border is not scored."
            )
        if self.scored and any(result.method.sweeps for result in self.results):
            lines.append(
                "Earlier sweeps are inputs, and the truth may be made of sweeps too, so every row "
                "is scored only on pixels that no input return touches."
            )
        if judged < len(self.indices):
            lines.append(
                f"The costmap leaves out {len(self.indices) - judged} frame(s): it needs the "
                "camera's calibration, and level ground in view or base_footprint in TF."
            )
        skipped = [f"Skipped {count}: {reason}." for reason, count in self.skipped.items()]
        return [*lines, *self.notes, *skipped, *self.verdicts()]

    def text(self) -> str:
        tables = (text_table(*table) for table in (self.table(), self.costmap_table()) if table[1])
        return "\n\n".join([*tables, "\n".join(self.remarks())])

    def record(self) -> dict[str, Any]:
        rows: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
        for result in self.results:
            method = result.method
            rows[bool(method.model) or method.name == BILINEAR].append(result.record())
        differences = []
        for row, other in enumerate(self.scored[1:], 1):
            found = {key: self.compared(row, name) for key, name in _COMPARED.items()}
            sizes = {key: asdict(d) | {"beyond_spread": d.is_clear} for key, d in found.items()}
            names = {"model": self.scored[0].method.name, "against": other.method.name}
            differences.append(names | sizes)
        return {
            "frames": len(self.indices),
            **rows[True][0],
            "truth": self.dataset.truth_kind,
            "skipped": dict(self.skipped),
            "models": rows[True],
            "baselines": rows[False],
            "differences": differences,
            "remarks": self.remarks(),
        }


def percent(share: float | None) -> str:
    return "none" if share is None else f"{100 * share:.1f} %"


def _verdict(found: Difference) -> str:
    if found.is_clear:
        return f"{'better' if found.change < 0 else 'worse'}, beyond the spread over frames"
    if found.is_doubtful:
        return "without ground truth, this cannot tell them apart"
    return "one frame has no spread" if found.margin is None else "within the spread over frames"


def _curve_record(curve: Curve, best: Curve) -> dict[str, Any]:
    areas = sparsification.area(curve, best).tolist()
    columns = zip(("rmse_mm", "mae_mm", "over_5_percent"), curve.round(4).T.tolist(), strict=True)
    names = "rmse_area", "mae_area", "over_5_percent_area"
    return dict(columns) | dict(zip(names, areas, strict=True))
