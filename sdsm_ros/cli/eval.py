"""sdsm_eval: score models on DATA."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import DATA_HELP, Backend, Threads, data_options, progress
from sdsm_ros.errors import SdsmError
from sdsm_ros.files import write_text
from sdsm_ros.model import load_model

if TYPE_CHECKING:
    from sdsm_ros.datasets import DataOptions
    from sdsm_ros.evaluation.scoring import Evaluation


@data_options()
def evaluate(
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A shipped model or a file. Repeat it to compare.", show_default="kitti"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report.")] = None,
    backend: Backend = "auto",
    threads: Threads = 0,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers can read DATA."),
    ] = None,
    *,
    options: "DataOptions",
) -> None:
    """Score models against DATA's ground truth, or against labels from neighbouring sweeps."""
    from sdsm_ros.datasets import open_dataset
    from sdsm_ros.evaluation.report import evaluation_report
    from sdsm_ros.evaluation.scoring import Evaluator

    if report and report.is_dir():
        raise SdsmError(f"cannot write {report}: it is a folder")
    models = [(name, load_model(name)) for name in model or ["kitti"]]
    evaluator = Evaluator(open_dataset(data, options), models, backend, threads)
    evaluation = evaluator.run(cluster, progress)
    print(json.dumps(_record(evaluation), indent=2) if as_json else _text(evaluation))
    if report:
        write_text(report, evaluation_report(evaluator, evaluation))


def _record(evaluation: "Evaluation") -> dict[str, Any]:
    rows = [
        {"model": result.method.name, "earlier_sweeps": result.method.sweeps, **asdict(result.mean)}
        for result in evaluation.results
    ]
    return {
        "frames": len(evaluation.indices),
        **rows[0],
        "truth": evaluation.dataset.truth_kind,
        "skipped": dict(evaluation.skipped),
        "models": rows,
        "remarks": evaluation.remarks(),
    }


def _text(evaluation: "Evaluation") -> str:
    header, rows = evaluation.table()
    width = max(len(row[0]) for row in (header, *rows))
    lines = [
        f"{name:{width}}" + "".join(f"{cell:>12}" for cell in cells)
        for name, *cells in (header, *rows)
    ]
    return "\n".join([*lines, *evaluation.remarks()])


def main() -> None:
    run(evaluate)
