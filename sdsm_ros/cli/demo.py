"""sdsm_demo: the real node and a publisher, in two processes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sdsm_ros.cli.command import messages, run
from sdsm_ros.cli.options import DATA_HELP, Backend, Threads, data_options, progress
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import DEFAULT_MODEL

if TYPE_CHECKING:
    from sdsm_ros.datasets import DataOptions


@data_options()
def demo(
    data: Annotated[str, typer.Argument(help=DATA_HELP)] = "street",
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
) -> None:
    """Publish frames to a live sdsm_node over DDS, score what comes back, and save a picture."""
    from sdsm_ros.node import require_ros
    from sdsm_ros.node.stopping import StopRequest

    StopRequest()
    require_ros()
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SdsmError(f"the picture must be a .png or a .jpg, not {output}")
    from sdsm_ros import Completer, load_model
    from sdsm_ros.datasets import open_dataset
    from sdsm_ros.datasets.bag_export import rising_stamps
    from sdsm_ros.datasets.layers.remembered import with_memory
    from sdsm_ros.files import atomic_output
    from sdsm_ros.replay import summary
    from sdsm_ros.replay.demo import cues_of, picture, types_of
    from sdsm_ros.replay.player import play_to_node
    from sdsm_ros.replay.recording import temporary_recording
    from sdsm_ros.reporting.pictures import encode_picture

    completer = Completer(load_model(model), backend, threads)
    dataset = with_memory(open_dataset(data, options), completer.model.memory.sweeps)
    count = min(frames, len(dataset))
    loaded = [dataset[index] for index in progress(range(count), count)]
    stamps = [stamp for _, stamp in zip(loaded, rising_stamps(dataset), strict=False)]
    messages.print(f"publishing {count} of the {len(dataset)} frames of {dataset.description}")
    height, width = loaded[0].sparse.shape
    parameters = {"model": model, "backend": completer.backend_name, "threads": threads}
    parameters.update(width=width, height=height)
    with temporary_recording(count) as recording:
        cues = cues_of(loaded, stamps)
        delivery = play_to_node(cues, types_of(loaded), parameters, recording, rate / 10)
        pairs = zip(loaded, stamps, strict=True)
        results = [(frame, recording[stamp]) for frame, stamp in pairs if stamp in recording]
    quality = summary.assess(results, completer, dataset.truth_kind)
    summary.show(delivery, quality, json)
    # With memory, a dropped frame or a pose rounded in its message changes the next frames.
    if quality.frames_equal < len(results) and not any(frame.earlier for frame in loaded):
        raise SdsmError("the node's depth differs from the offline result")
    with atomic_output(output) as draft:
        draft.write_bytes(encode_picture(picture(*results[len(results) // 2]), output.suffix))
    messages.print(f"wrote {output}")


def main() -> None:
    run(demo)
