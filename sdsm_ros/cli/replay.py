"""sdsm_replay: a bag through the live node."""

import json
import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from sdsm_ros import Completer, load_model
from sdsm_ros.calibration.mount_check import calibration_warning
from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import AsJson, Backend, ModelName, Threads, data_options, progress
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.io.datasets.opening import open_source, with_options
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import OutputOptions
from sdsm_ros.ros import require_ros
from sdsm_ros.ros.node.dds import dds_profile
from sdsm_ros.ros.node.stopping import stop_on_signals
from sdsm_ros.ros.replay.recording import Recording

_log = logging.getLogger(__name__)


@data_options("span", "beams", "subsample", "poses", "voxel_size")
def replay(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 or ROS 1 bag.")],
    *,
    model: ModelName = DEFAULT_MODEL,
    rate: Annotated[
        float, typer.Option(min=0, help="Times the recorded speed; 0 waits for each answer.")
    ] = 1.0,
    score_frames: Annotated[
        int, typer.Option(min=2, help="Keep on disk and score at most so many, evenly spread.")
    ] = 500,
    namespace: Annotated[
        str | None, typer.Option(help="For all topics, to watch them; a private one by default.")
    ] = None,
    backend: Backend = "auto",
    threads: Threads = 0,
    as_json: AsJson = False,
    launch_role: Annotated[str | None, typer.Option(hidden=True)] = None,  # for replay.launch.py
    options: DataOptions,
    outputs: dict[str, Any],
) -> None:
    """Play a bag through a live sdsm_node, and report delivery, latency and scores."""
    require_ros()
    from sdsm_ros.ros.replay import summary
    from sdsm_ros.ros.replay.bag import Playback
    from sdsm_ros.ros.replay.player import listen_to_node, play_to_node

    chosen = OutputOptions(**outputs)
    loaded, source = load_model(model), open_source(bag, options)
    if not isinstance(source, BagDataset):
        raise SdsmError(f"{bag} is not a bag: convert it with sdsm_bag, or give it to sdsm_demo")
    own = {"model": model, "backend": backend, "threads": threads}
    plan = Playback(source, options, chosen, own)
    if launch_role == "plan":
        needs = {"topics": plan.topics, "parameters": plan.parameters, "environment": dds_profile()}
        print(json.dumps(needs))
        return
    if not (source.truth_kind or source.has_poses or find_spec("kiss_icp")):
        _log.warning("without poses, labels to score against need KISS-ICP: pip install kiss-icp")
        options = replace(options, labels=False)
    completer = Completer(loaded, backend, threads)
    with TemporaryDirectory(prefix="sdsm-") as folder:
        recording = Recording(Path(folder), score_frames)
        if launch_role == "score":
            delivery = listen_to_node(plan, recording, namespace or "/")
            stop_on_signals()  # that signal ended the playback; another may end the scoring
        else:
            delivery = play_to_node(plan, plan.cues(), recording, rate, namespace or "")
        if not source.truth_kind and (warning := calibration_warning(source)):
            _log.warning("no score is given, as %s", warning)
            options = replace(options, labels=False)
        dataset = with_options(source, options)
        results = summary.beside_offline(dataset, recording, completer, chosen)
        quality = summary.assess(progress(results, len(recording)), dataset.truth_kind)
    summary.show(delivery, quality, as_json)


def main() -> None:
    run(replay)
