"""The options that say how DATA is read, shared by every command that takes it.

    @data_options()
    def command(data: Path, ..., options: "DataOptions") -> None: ...

The command line shows the flags below in place of the parameter `options`.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Annotated, Any, TypeVar

import typer

from sdsm_ros.cli.command import messages
from sdsm_ros.errors import SdsmError

Command = Callable[..., None]
Item = TypeVar("Item")

DATA_HELP = "A bag, a KITTI or image folder, NYU's .mat file, or 'street' (synthetic)."
Backend = Annotated[str, typer.Option(help="auto, cuda or cpu.")]
Threads = Annotated[int, typer.Option(min=0, help="CPU threads; 0 takes up to four cores.")]

# By field of DataOptions: the type, the default, the value's name and the help.
_DATA: dict[str, tuple[Any, Any, str | None, str]] = {
    "span": (str, ":", "FIRST:END", "Use these frames only, such as 0:100, 1000: or 50%:."),
    "beams": (int | None, None, "16|32", "Thin a 64-beam scan."),
    "subsample": (int | None, None, "4|8|16", "Take the input from the ground truth, as NYU does."),
    "depth_unit": (
        str | None,
        None,
        "METRES",
        "One count of 16-bit depth, such as 0.001 or 1/256.",
    ),
    "ground_truth": (bool, True, None, "Use the ground truth, if DATA has any."),
    "poses": (str, "recorded", "SOURCE", "recorded, register (KISS-ICP) or none."),
}
_BAGS: dict[str, tuple[Any, Any, str | None, str]] = {
    "image_topic": (str | None, None, "TOPIC", "The camera."),
    "lidar_topic": (str | None, None, "TOPIC", "The cloud or the sparse depth image."),
    "info_topic": (str | None, None, "TOPIC", "The CameraInfo."),
    "truth_topic": (str | None, None, "TOPIC", "A depth image to score or train against."),
    "odometry_topic": (str | None, None, "TOPIC", "The Odometry that gives poses, or /tf."),
    "rectified": (bool, True, None, "Whether the image is rectified."),
    "extrinsic": (
        str | None, None, "'X Y Z QX QY QZ QW'", "The LiDAR's pose in the optical frame, for no TF."
    ),
    "sync_tolerance": (float, 0.05, "SECONDS", "The most that paired stamps may differ."),
    "lidar_time_offset": (float, 0.0, "SECONDS", "Added to the LiDAR's stamps."),
    "motion_correction": (bool, True, None, "With poses, move points to the image's time."),
}  # fmt: skip


def data_options(*without: str) -> Callable[[Command], Command]:
    """Give a command the flags, except those named, and pass it one DataOptions as `options`."""
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, typer.Option(metavar=var, help=text, rich_help_panel=panel)],
        )
        for panel, table in (("Data", _DATA), ("Bags", _BAGS))
        for name, (kind, default, var, text) in table.items()
        if name not in without
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            values = {flag.name: arguments.pop(flag.name, flag.default) for flag in flags}
            command(**arguments, options=_parse(values))

        signature = inspect.signature(command)
        own = [item for item in signature.parameters.values() if item.name != "options"]
        vars(wrapper)["__signature__"] = signature.replace(parameters=[*own, *flags])
        wrapper.__annotations__ = {item.name: item.annotation for item in [*own, *flags]}
        return wrapper

    return decorate


def progress(items: Iterable[Item], total: int) -> Iterator[Item]:
    """A bar on standard error, where that is a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal)
    with bar:
        yield from bar.track(items, total, description="frames")


def _parse(values: dict[str, Any]) -> Any:
    from sdsm_ros.datasets.options import DataOptions

    if (text := values.get("depth_unit")) is not None:
        values["depth_unit"] = _number("--depth-unit", text)
    if (text := values.get("extrinsic")) is not None:
        words = text.strip(" []").replace(",", " ").split()
        values["extrinsic"] = tuple(_number("--extrinsic", word) for word in words)
    return DataOptions(**values)


def _number(flag: str, text: str) -> float:
    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError) as error:
        raise SdsmError(f"{flag} takes numbers, not {text!r}") from error
