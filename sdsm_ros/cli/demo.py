"""sdsm_demo: the real node and a publisher, in two processes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer

from sdsm_ros import Completer, load_model
from sdsm_ros.arrays import Rgb
from sdsm_ros.cli.command import messages, run
from sdsm_ros.cli.options import (
    DATA_HELP,
    AsJson,
    Backend,
    ModelName,
    Threads,
    data_options,
    progress,
)
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.outputs import atomic_output
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.reports.pictures import encode_picture
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import OutputOptions
from sdsm_ros.ros import require_ros
from sdsm_ros.ros.replay.recording import Recording

_PICTURE = Path("sdsm_demo.png")


@data_options("voxel_size")
def demo(
    data: Annotated[str | None, typer.Argument(help=DATA_HELP, show_default="both")] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture.")] = _PICTURE,
    model: ModelName = DEFAULT_MODEL,
    frames: Annotated[int, typer.Option(min=1, help="At most so many; all are in memory.")] = 30,
    rate: Annotated[float, typer.Option(min=0, help="In Hz; 0 waits for each answer.")] = 10.0,
    backend: Backend = "auto",
    threads: Threads = 0,
    as_json: AsJson = False,
    options: DataOptions,
    outputs: dict[str, Any],
) -> None:
    """Publish frames to a live sdsm_node over DDS, score what comes back, and save a picture."""
    require_ros()
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SdsmError(f"the picture must be a .png or a .jpg, not {output}")
    from sdsm_ros.ros.replay import demo, summary
    from sdsm_ros.ros.replay.bag import Playback
    from sdsm_ros.ros.replay.player import play_to_node

    completer, chosen = Completer(load_model(model), backend, threads), OutputOptions(**outputs)
    own = {"model": model, "backend": completer.backend_name, "threads": threads}
    remembers = chosen.sweeps > 1

    def trial(source: str, folder: Path, is_quiet: bool = False) -> Rgb:
        dataset = open_dataset(source, options)
        count = min(frames, len(dataset))
        messages.print(f"publishing {count} of the {len(dataset)} frames of {dataset.description}")
        bag = demo.as_bag(dataset, progress(range(count), count), folder)
        playback = Playback(bag, demo.BAG_OPTIONS, chosen, own)
        cues, recording = demo.a_frame_a_second(playback.cues(), bag), Recording(folder, count)
        rgbd = list[Any]() if bag.is_recording else None
        delivery = play_to_node(playback, cues, recording, rate, rgbd=rgbd)
        messages.print(
            f"rgbd/ answered {len(rgbd or ())} of {len(bag.bag.topics['/image'])} images"
        )
        results = list(summary.beside_offline(bag, recording, completer, chosen))
        quality = summary.assess(results, dataset.truth_kind)
        summary.show(delivery, quality, as_json, is_quiet)
        # A pose that comes late changes the next frames, so only a run without poses must agree.
        if quality.frames_equal < len(results) and not (remembers and bag.has_poses):
            raise SdsmError("the node's depth differs from the offline result")
        frame, live, _ = results[len(results) // 2]
        return demo.picture(frame, frame.at_own_size(live), rgbd or [])

    with TemporaryDirectory(prefix="sdsm-") as scratch:
        pictures = [trial(data or "street", Path(scratch, "first"))]
        if data is None and not (options.beams or options.subsample):
            pictures.append(trial("hall", Path(scratch, "second"), as_json))  # JSON is the first's
        with atomic_output(output) as draft:
            draft.write_bytes(encode_picture(np.hstack(pictures), output.suffix))
    messages.print(f"wrote {output}")


def main() -> None:
    run(demo, writes=("output",), fills=())
