"""What a training says about itself: in the model file, on the terminal and in the report."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from sdsm_ros import __version__
from sdsm_ros.io.datasets import Dataset
from sdsm_ros.io.reports.text import Table
from sdsm_ros.training.names import describe_structure
from sdsm_ros.training.scoring import Comparison
from sdsm_ros.training.trainer import Training

_LATENCY_TOLERANCE = 1.1


def provenance(training: Training, sources: Sequence[Dataset], command: str) -> dict[str, Any]:
    """It holds no date or measured time, so the same training writes the same file."""
    record = {
        "command": command,
        "version": __version__,
        "backend": training.backend,
        "data": [source.description for source in sources],
        "labels": " and ".join(sorted({str(source.truth_kind) for source in sources})),
        "seed": training.recipe.seed,
        "particles": training.recipe.particles,
        "generations": training.recipe.generations,
        "fitted": {"names": training.fitted_names, **_scores(training.fitted)},
        "held_out": training.held_out
        and {"from": training.held_out_from, **_scores(training.held_out)},
        "hidden_returns": training.measured and _scores(training.measured),
        "beats_start": training.beats_start,
        "values": "start" if training.keeps_start else "result",
    }
    if training.retired:
        record["retired"] = training.retired
    if training.budget:
        record["budget_ms"] = training.budget.ms
        record["predicted_ms"] = round(training.budget.costs.ms(training.model), 3)
        record["cost_model"] = asdict(training.budget.costs)
    return record


def score_table(training: Training) -> Table:
    names, labels = list(training.fitted.scores), ("fitted", "held out", "hidden returns")
    rows = [
        [label, str(found.frames), *(_pair(found, name) for name in names)]
        for label, found in zip(
            labels, (training.fitted, training.held_out, training.measured), strict=True
        )
        if found
    ]
    title = "right / wrong in %" if training.fitted.as_node else "RMSE / MAE in mm"
    return [title, "frames", *names], rows


def remarks(training: Training) -> list[str]:
    """The sentences that go with the scores."""
    said = [f"Structure: {describe_structure(training.found)}."]
    if training.recipe.start is None:
        said.append("The start is the best particle of the first generation.")
    elif training.recipe.fit_weights and training.found.network == training.recipe.start.network:
        said.append("The refitted weights were no gain, so the search kept the start's.")
    said += training.notes
    if training.budget and training.measured_ms is not None:
        budget, costs = training.budget.ms, training.budget.costs
        said.append(
            f"Latency: {costs.ms(training.found):.2f} ms predicted for {costs.measured_on}, "
            f"{training.measured_ms:.2f} ms measured here, of a budget of {budget:g} ms."
        )
        if training.measured_ms > budget * _LATENCY_TOLERANCE and not training.recipe.costs:
            said.append("That is OVER the budget. Train on an idle machine, or ask for less.")
    return [*said, _verdict(training)]


def fold_statistics(folds: Sequence[Training]) -> dict[str, dict[str, float]]:
    columns = _fold_columns(folds)
    return {
        "mean": {name: float(np.mean(values)) for name, values in columns.items()},
        "deviation": {name: float(np.std(values, ddof=1)) for name, values in columns.items()},
        "median": {name: float(np.median(values)) for name, values in columns.items()},
    }


def fold_table(folds: Sequence[Training]) -> Table:
    """The paper's Tables 7 and 8, side by side."""
    columns = _fold_columns(folds)
    rows = [
        [f"{at + 1} (seed {fold.recipe.seed})", *(f"{each[at]:.1f}" for each in columns.values())]
        for at, fold in enumerate(folds)
    ]
    for statistic, values in fold_statistics(folds).items():
        rows.append([statistic, *(f"{value:.1f}" for value in values.values())])
    titles = ["fitted RMSE + MAE", "held-out RMSE", "held-out MAE", "bilinear RMSE", "bilinear MAE"]
    return ["fold, in mm", *titles[: len(columns)]], rows


def _fold_columns(folds: Sequence[Training]) -> dict[str, list[float]]:
    columns = {"fitted_rmse_plus_mae_mm": [fold.fitted.total_mm("result") for fold in folds]}
    for name, prefix in (("result", "held_out"), ("bilinear", "bilinear")):
        found = [f.held_out.scores[name] for f in folds if f.held_out and name in f.held_out.scores]
        if len(found) == len(folds):
            columns[f"{prefix}_rmse_mm"] = [scores.rmse_mm for scores in found]
            columns[f"{prefix}_mae_mm"] = [scores.mae_mm for scores in found]
    return columns


def _verdict(training: Training) -> str:
    found = training.held_out
    written = f"The file has the {'start' if training.keeps_start else 'result'}'s values."
    if found is None:
        return f"No frame was held out, so nothing shows a gain on new frames. {written}"
    frames = f"{found.frames} held-out frame{'s' * (found.frames > 1)}"
    loss = "the loss of the node's depth" if found.as_node else "RMSE + MAE"
    said = f"On {frames} from {training.held_out_from}, {loss} changes by {found.change}"
    if training.measured:
        said += f", and on their hidden returns by {training.measured.change}"
    if training.recipe.start is None:
        return f"{said}."
    if training.beats_start:
        start, result = found.scores["start"], found.scores["result"]
        worse = [key for key in ("rmse_mm", "mae_mm") if vars(result)[key] > vars(start)[key]]
        caveat = f", although its {worse[0].removesuffix('_mm').upper()} is worse" if worse else ""
        return f"{said}: the result is better than the start{caveat * (not found.as_node)}."
    doubt = _doubt(training.measured if found.is_a_gain else found)
    return (
        f"{said}: {doubt}. {written}{' The start is over the budget.' * (not training.keeps_start)}"
    )


def _doubt(found: Comparison | None) -> str:
    if found is None:
        return "no return could be hidden to confirm that"
    if found.change.margin is None:
        return f"one {'frame' if found.frames == 1 else 'stretch'} cannot tell that from chance"
    if not found.change.is_clear:
        return "that is within the spread over the frames"
    if found.change.change > 0:
        return "the result is WORSE than the start"
    return "the result has more wrong pixels than the start, or fewer right ones"


def _scores(found: Comparison) -> dict[str, Any]:
    digits = {"rmse_mm": 1, "mae_mm": 1} | ({"right": 4, "wrong": 4} if found.as_node else {})
    return {
        "frames": found.frames,
        **{
            name: {key: round(vars(scores)[key], kept) for key, kept in digits.items()}
            for name, scores in found.scores.items()
        },
    }


def _pair(found: Comparison, name: str) -> str:
    if (scores := found.scores.get(name)) and found.as_node:
        return f"{100 * scores.right:.1f} / {100 * scores.wrong:.1f}"
    return f"{scores.rmse_mm:.1f} / {scores.mae_mm:.1f}" if scores else ""
