"""sdsm_complete: dense depth as files or as a bag."""

import logging
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import DATA_HELP, Backend, Threads, data_options, progress
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import load_model

if TYPE_CHECKING:
    from sdsm_ros.datasets import DataOptions

_log = logging.getLogger(__name__)


class Format(str, Enum):
    png = "png"
    npy = "npy"
    bag = "bag"


@data_options("ground_truth", "truth_topic")
def complete(
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{DATA_HELP} Or one image.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new folder or bag; for one image, a file.")
    ],
    sparse: Annotated[
        Path | None, typer.Argument(metavar="SPARSE", help="The sparse depth of that one image.")
    ] = None,
    model: Annotated[str, typer.Option(help="A shipped model or a file.")] = "kitti",
    kind: Annotated[
        Format | None, typer.Option("--format", help="By default bag for a bag, and otherwise png.")
    ] = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Write confidence too.")] = False,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out pixels of lower confidence.")
    ] = 0.0,
    max_gap_px: Annotated[
        int, typer.Option(min=0, help="Leave out pixels farther from any return; 0 fills all.")
    ] = 0,
    focal_px: Annotated[
        float | None, typer.Option(help="The focal length, where DATA has no calibration.")
    ] = None,
    backend: Backend = "auto",
    threads: Threads = 0,
    *,
    options: "DataOptions",
) -> None:
    """Complete every frame of DATA, or one IMAGE with its SPARSE depth."""
    import numpy as np

    from sdsm_ros.bags.reader import is_bag
    from sdsm_ros.confidence import estimate_confidence
    from sdsm_ros.datasets import open_dataset, outputs
    from sdsm_ros.datasets.layers.remembered import with_memory
    from sdsm_ros.datasets.opening import with_options
    from sdsm_ros.datasets.sources.folders import FilePair
    from sdsm_ros.evaluation.scoring import usable_sweeps
    from sdsm_ros.model.advice import density_advice
    from sdsm_ros.pipeline import Completer

    loaded, options = load_model(model), replace(options, ground_truth=False, labels=False)
    if sparse is not None:
        if output.resolve() in (Path(data).resolve(), sparse.resolve()):
            raise SdsmError(f"the output would replace the input {output}")
        if kind and output.suffix.lower() != f".{kind.value}":
            raise SdsmError(f"--format {kind.value} does not fit one frame written to {output}")
        dataset = with_options(FilePair(Path(data), sparse, options.depth_unit), options)
        sink = outputs.file_output(output, dataset.depth_unit)
    else:
        dataset = open_dataset(data, options)
        kind = kind or (Format.bag if is_bag(Path(data).expanduser()) else Format.png)
        if kind == Format.bag:
            sink = outputs.bag_output(output, dataset)
        else:
            sink = outputs.folder_output(output, f".{kind.value}", dataset.depth_unit)
    dataset = with_memory(dataset, usable_sweeps(model, loaded, dataset))

    with sink as save:
        completer = Completer(loaded, backend, threads)
        for index, frame in enumerate(progress(dataset, len(dataset))):
            focal = frame.focal_px or focal_px
            if index == 0 and (advice := density_advice(loaded, frame.sparse, focal)):
                _log.warning("%s", advice)
            if not frame.sparse.any():
                _log.warning("frame %s has no return, so it gets no depth", frame.name)
            dense = completer.complete(
                frame.rgb,
                frame.sparse,
                focal_px=focal,
                earlier=frame.earlier,
                max_gap_px=max_gap_px,
            )
            trust = None
            if confidence or min_confidence:
                trust = estimate_confidence(frame.sparse, dense)
                dense[trust < min_confidence] = np.nan
            save(frame, dense, trust if confidence else None)
    print(f"wrote {len(dataset)} frame(s) to {output}")


def main() -> None:
    run(complete)
