"""sdsm_demo: the real node and a publisher, in two processes."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sdsm_ros.cli.command import messages, run
from sdsm_ros.cli.options import DATA_HELP, Backend, Threads, data_options, progress
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import DEFAULT_MODEL

if TYPE_CHECKING:
    from sdsm_ros.io.datasets import DataOptions


@data_options("voxel_size", "sky_range")
def demo(
    data: Annotated[str | None, typer.Argument(help=DATA_HELP, show_default="both")] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture.")] = Path(
        "sdsm_demo.png"
    ),
    model: Annotated[str, typer.Option(help="A shipped model's name or a file.")] = DEFAULT_MODEL,
    frames: Annotated[int, typer.Option(min=1, help="At most so many; all are in memory.")] = 30,
    rate: Annotated[float, typer.Option(min=0, help="In Hz; 0 waits for each answer.")] = 10.0,
    backend: Backend = "auto",
    threads: Threads = 0,
    json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    options: "DataOptions",
    outputs: dict[str, Any],
) -> None:
    """Publish frames to a live sdsm_node over DDS, score what comes back, and save a picture."""
    from sdsm_ros.ros import require_ros
    from sdsm_ros.ros.node.stopping import StopRequest

    StopRequest()
    require_ros()
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SdsmError(f"the picture must be a .png or a .jpg, not {output}")
    import numpy as np

    from sdsm_ros import Completer, load_model
    from sdsm_ros.files import atomic_output
    from sdsm_ros.io.datasets import open_dataset
    from sdsm_ros.io.datasets.bag_export import rising_stamps
    from sdsm_ros.io.datasets.skipping import surviving
    from sdsm_ros.io.reports.pictures import encode_picture
    from sdsm_ros.products import OutputOptions
    from sdsm_ros.ros.replay import summary
    from sdsm_ros.ros.replay.demo import AsSent, cues_of, picture, types_of
    from sdsm_ros.ros.replay.player import play_to_node
    from sdsm_ros.ros.replay.recording import temporary_recording

    completer, chosen = Completer(load_model(model), backend, threads), OutputOptions(**outputs)

    def trial(source: str, is_shown: bool) -> Any:
        dataset, remembers = open_dataset(source, options), chosen.uses_poses(completer.model)
        count = min(frames, len(dataset))
        by_index = dict(surviving(dataset, dataset.__getitem__, progress(range(count), count)))
        every = zip(range(count), rising_stamps(dataset), strict=False)
        stamps, loaded = {i: stamp for i, stamp in every if i in by_index}, list(by_index.values())
        messages.print(f"publishing {count} of the {len(dataset)} frames of {dataset.description}")
        height, width = loaded[0].sparse.shape
        parameters = {"model": model, "backend": completer.backend_name, "threads": threads}
        parameters.update(asdict(chosen), width=width, height=height)
        with temporary_recording(count) as recording:
            types = types_of(loaded, with_poses=remembers and dataset.has_poses)
            cues = cues_of(loaded, list(stamps.values()), with_poses="odometry" in types)
            delivery = play_to_node(cues, types, parameters, recording, rate / 10)
            sent = AsSent(dataset, by_index)
            results = list(summary.beside_offline(sent, stamps, recording, completer, chosen))
        quality = summary.assess(results, dataset.truth_kind)
        if is_shown:
            summary.show(delivery, quality, json)
        # A pose that comes late, or is rounded in its message, changes the next frames.
        if quality.frames_equal < len(results) and "odometry" not in types:
            raise SdsmError("the node's depth differs from the offline result")
        if not results:
            raise SdsmError("no frame came back; the node's log above says why")
        frame, live, _ = results[len(results) // 2]
        return picture(frame, summary.at_size_of(frame, live))

    pictures = [trial(data or "street", True)]
    if data is None and not (options.beams or options.subsample):
        pictures.append(trial("hall", not json))  # JSON is one document
    with atomic_output(output) as draft:
        draft.write_bytes(encode_picture(np.hstack(pictures), output.suffix))
    messages.print(f"wrote {output}")


def main() -> None:
    run(demo, writes=("output",), fills=())
