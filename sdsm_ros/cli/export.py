"""sdsm_export: a model as an ONNX graph."""

from pathlib import Path
from typing import Annotated

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.outputs import atomic_output
from sdsm_ros.model import for_focal_length, load_model


def export(
    model: Annotated[str, typer.Argument(help="A shipped model's name, or a model file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    width: Annotated[int, typer.Option(min=1, help="Image width in pixels.")] = 1216,
    height: Annotated[int, typer.Option(min=1, help="Image height in pixels.")] = 352,
    focal_px: Annotated[
        float | None, typer.Option(help="Scale the model's sizes to this focal length in pixels.")
    ] = None,
    step: Annotated[
        int | None,
        typer.Option(help="The lattice's step in pixels. Default: by each frame's returns."),
    ] = None,
) -> None:
    """Write the whole pipeline as an ONNX graph for one image size."""
    from sdsm_ros.backends.onnx.export import to_onnx

    if output.suffix.lower() != ".onnx":
        raise SdsmError(f"the output must be named *.onnx, not {output.name}")
    scaled = for_focal_length(load_model(model), focal_px)
    exported = to_onnx(scaled, height, width, step)
    with atomic_output(output) as draft:
        draft.write_bytes(exported.SerializeToString())
    print(f"Wrote {output} for {width}×{height} images")
    print(f"The terms of its weights: {scaled.terms or 'not stated'}")


def main() -> None:
    run(export, writes=("output",), fills=())
