"""sdsm_train: a particle swarm determines a model's structure and parameters."""

import json
import logging
import math
import shlex
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from sdsm_ros.cli.command import messages, run
from sdsm_ros.cli.options import DATA_HELP, AsJson, Backend, Report, Threads, data_options
from sdsm_ros.cli.scored_data import CheckCalibration, HideOption, calibration_warnings, open_scored
from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.files.outputs import claim_output, is_stream, write_text
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.io.reports.text import text_table
from sdsm_ros.model import DEFAULT_MODEL, Model, load_model, save_model
from sdsm_ros.training import summary, trainer
from sdsm_ros.training.checkpoint import Checkpoint
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.cost import CostModel
from sdsm_ros.training.fitness import Machine
from sdsm_ros.training.progress import show_progress
from sdsm_ros.training.report import training_report
from sdsm_ros.training.space import DEFAULTS

_log = logging.getLogger(__name__)
_WINDOW_START = "kitti"
# These leave the model as it is, so its file does not record them.
_NOT_RECORDED = (
    "output",
    "report",
    "as_json",
    "resume",
    "backend",
    "threads",
    "cluster",
    "description",
    "check_calibration",
)


class Space(str, Enum):
    full = "full"
    paper = "paper"


def _search(text: str, *flags: str, **details: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Search", **details)


def _scoring(text: str, **details: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Scoring", **details)


@data_options()
def train(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(help=DATA_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    frames: Annotated[int, _search("Frames to fit.", min=1)] = 4,
    particles: Annotated[int, _search("Particles in the swarm.", min=1)] = 40,
    generations: Annotated[int, _search("Generations of the swarm.", min=1)] = 30,
    seed: Annotated[int, _search("Decides the frames and the swarm's moves.", min=0)] = 0,
    start: Annotated[
        str | None,
        _search(
            "The model to search around. 'defaults' is the hand-set values, and 'none' is the "
            "paper's random swarm.",
            metavar="MODEL",
            show_default=f"{DEFAULT_MODEL}, or {_WINDOW_START} for options of the window seed",
        ),
    ] = None,
    pull: Annotated[float, _search("Weight of the pull towards the start.", min=0)] = 0.1,
    space: Annotated[Space, _search("'paper' keeps to the paper's own model.")] = Space.full,
    fix: Annotated[list[str] | None, _search("Pin a parameter.", metavar="NAME=VALUE")] = None,
    ranges: Annotated[
        list[str] | None,
        _search("Search a parameter over this range.", "--range", metavar="NAME=LOW:HIGH"),
    ] = None,
    only: Annotated[
        list[str] | None, _search("Search these sections or parameters only.", metavar="NAME")
    ] = None,
    fit_weights: Annotated[
        bool, _search("Refit the quadrant seed's network first. Needs JAX.", "--fit-weights")
    ] = False,
    fit_steps: Annotated[int | None, _search("Steps of that fit.", min=1)] = None,
    budget_ms: Annotated[float | None, _search("The most that a frame may take here.")] = None,
    cost_model: Annotated[
        str | None,
        _search("Take the stages' costs from a model trained with a budget.", metavar="MODEL"),
    ] = None,
    hide: HideOption = None,
    check_calibration: CheckCalibration = True,
    held_out: Annotated[
        str | None,
        _scoring(
            "Frames to score: 24, 8 for ground truth, all with --folds or --validate.",
            metavar="N|all",
        ),
    ] = None,
    validate: Annotated[
        list[str] | None, _scoring("Take the held-out frames from here.", metavar="DATA")
    ] = None,
    validate_span: Annotated[str, _scoring("--span, for --validate.", metavar="FIRST:END")] = ":",
    folds: Annotated[int, _scoring("Train this many times, with successive seeds.", min=1)] = 1,
    report: Report = None,
    as_json: AsJson = False,
    description: Annotated[str | None, typer.Option(help="A line for the model file.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    backend: Backend = "auto",
    threads: Threads = 0,
    cluster: Annotated[
        str | None,
        typer.Option(help="A Dask scheduler to spread particles over.", metavar="ADDRESS"),
    ] = None,
    *,
    options: DataOptions,
) -> None:
    """Determine a model's structure and parameters from a few frames."""
    if output.suffix.lower() == ".onnx":
        raise SdsmError(
            f"the model is YAML, so it cannot be {output.name}; sdsm_export writes ONNX"
        )
    if not math.isfinite(pull):
        raise SdsmError(f"--pull must be a finite number, not {pull}")
    if budget_ms is not None and not 0 < budget_ms < math.inf:
        raise SdsmError(f"--budget-ms must be a positive number, not {budget_ms}")
    if fit_steps and not fit_weights:
        raise SdsmError("--fit-steps needs --fit-weights")
    if cost_model and budget_ms is None:
        raise SdsmError("--cost-model needs --budget-ms")
    constraints = Constraints.parse(
        paper=space == Space.paper,
        fix=fix or (),
        ranges=ranges or (),
        only=only or (),
        budget=budget_ms is not None,
    )
    costs = _costs_of(cost_model) if cost_model else None
    paths = [output, *(output.with_stem(f"{output.stem}.fold{n + 1}") for n in range(1, folds))]
    folder = Path() if is_stream(output) else output.expanduser().parent
    checkpoints = [folder / f"{path.name}.checkpoint" for path in paths]
    for path in (*paths[1:], *checkpoints):
        claim_output(path)
        if path in checkpoints and path.exists() and not resume:
            raise SdsmError(
                f"{path} holds an interrupted search: give --resume, or delete it to start again"
            )
    saved = Checkpoint.load(checkpoints[0]) if checkpoints[0].exists() else None
    start = start or (saved.start_name if saved else _default_start(context, constraints, costs))
    held = replace(options, span=validate_span)
    sources = [open_scored(path, options, hide, always=fit_weights) for path in data]
    validation = [open_scored(path, held, hide, always=fit_weights) for path in validate or ()]
    usual_held_out = "24" if fit_weights or trainer.is_scored_as_node(sources) else "8"
    recipe = trainer.Recipe(
        start=(saved and saved.start_by(start)) or _start_model(start),
        start_name=start,
        constraints=constraints,
        frames=frames,
        particles=particles,
        generations=generations,
        pull=pull,
        held_out=_held_out_count(held_out or ("all" if folds > 1 or validate else usual_held_out)),
        budget_ms=budget_ms,
        costs=costs,
        fit_weights=fit_weights,
        fit_steps=fit_steps,
    )
    warnings = calibration_warnings([*sources, *validation] * check_calibration)

    trainings = []
    for fold, checkpoint in enumerate(checkpoints):
        if folds > 1:
            messages.print(f"fold {fold + 1} of {folds}")
        try:
            with show_progress(messages, generations) as (watch, watch_fit):
                training = trainer.train(
                    sources,
                    replace(recipe, seed=seed + fold),
                    Machine(backend, threads, cluster),
                    checkpoint,
                    validation=validation,
                    resume=resume and (fold == 0 or checkpoint.exists()),
                    watch=watch,
                    watch_fit=watch_fit,
                )
        except KeyboardInterrupt:
            messages.print("interrupted; the same command with --resume goes on from here")
            raise typer.Exit(130) from None
        trainings.append(replace(training, notes=[*warnings, *training.notes]))
        if training.budget:  # the stages are timed once for all folds
            recipe = replace(recipe, costs=training.budget.costs)

    command = _command_line(context, start)
    trained = f"Trained on {', '.join(source.description for source in sources)}"
    records = [summary.provenance(training, sources, command) for training in trainings]
    for path, training, record in zip(paths, trainings, records, strict=True):
        said = trained + ", with no gain: these are the start's values" * training.keeps_start
        save_model(
            replace(training.model, description=description or f"{said}.", training=record), path
        )
    if report:
        write_text(report, training_report(f"Training of {output.name}", command, trainings))
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    if as_json:
        _print_json(paths, trainings, records)
    else:
        _print_text(paths, trainings)


def _default_start(
    context: typer.Context, constraints: Constraints, costs: CostModel | None
) -> str:
    """A command line that was written for the window seed keeps its meaning."""
    if (own := str(context.obj.get("model", DEFAULT_MODEL))) != DEFAULT_MODEL:
        _log.info("starting from %s, the model of --params-file", own)
        return own
    reason = constraints.window_parameter()
    if costs and costs.seed_kind == "window":
        reason = "the cost model"
    if reason:
        _log.info("starting from %s, as %s is for the window seed", _WINDOW_START, reason)
    return _WINDOW_START if reason else DEFAULT_MODEL


def _start_model(name: str) -> Model | None:
    return None if name == "none" else DEFAULTS if name == "defaults" else load_model(name)


def _costs_of(name: str) -> CostModel:
    record = load_model(name).training.get("cost_model")
    with prefixed(f"--cost-model {name}: "):
        return CostModel.from_record(record)


def _held_out_count(text: str) -> int | None:
    if text != "all" and not text.isdecimal():
        raise SdsmError(f"--held-out must be a number of frames or all, not {text!r}")
    return None if text == "all" else int(text)


def _command_line(context: typer.Context, start: str) -> str:
    values = context.params | {"start": start}  # the default may change
    words = ["sdsm_train", *context.params["data"]]
    for option in context.command.params:
        value = values.get(option.name or "")
        if option.name in ("data", *_NOT_RECORDED) or value in (None, option.default):
            continue
        if isinstance(value, bool):
            words.append((option.opts if value else option.secondary_opts)[0])
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            words += [option.opts[0], str(getattr(item, "value", item))]
    return shlex.join(words)


def _print_json(paths: list[Path], trainings: list[trainer.Training], records: list[Any]) -> None:
    results = [
        {"model": str(path), **record, "remarks": summary.remarks(each)}
        for path, each, record in zip(paths, trainings, records, strict=True)
    ]
    whole = {"folds": results, **summary.fold_statistics(trainings)} if results[1:] else results[0]
    print(json.dumps(whole, indent=2))


def _print_text(paths: list[Path], trainings: list[trainer.Training]) -> None:
    for path, training in zip(paths, trainings, strict=True):
        table = text_table(*summary.score_table(training))
        print(table, *summary.remarks(training), f"Wrote {path}", sep="\n")
    if len(trainings) > 1:
        print(f"\n{text_table(*summary.fold_table(trainings))}")


def main() -> None:
    run(train, writes=("output", "report"), fills=())
