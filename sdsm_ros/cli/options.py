"""The flags that say how DATA is read and what is made of it, shared by the commands.

    @data_options()
    def command(data: Path, ..., options: DataOptions) -> None: ...

The command line shows flags in place of the parameter `options`. A parameter `outputs` becomes the
flags of OutputOptions, and gets a dict of those that were given. A flag overrides --params-file,
whose values are the `obj` of a parameter `context`.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import typer
from rich.progress import MofNCompleteColumn, Progress

from sdsm_ros.cli.command import messages
from sdsm_ros.cli.params_file import read_parameters
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.model.spec import specs
from sdsm_ros.products.options import NAMES as OUTPUT_OPTIONS
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.sensors.options import RIG_OPTIONS

Command = Callable[..., None]
Item = TypeVar("Item")

DATA_HELP = "A bag, a KITTI or image folder, NYU's .mat file, or street, hall or scenes (drawn)."
Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
ModelName = Annotated[str, typer.Option(help="A shipped model's name, or a file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report.")]
Backend = Annotated[str, typer.Option(help="auto, cuda or cpu.")]
Threads = Annotated[int, typer.Option(min=0, help="CPU threads; 0 takes up to four cores.")]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_VALUE_NAMES = {"s": "SECONDS", "m": "METRES", "px": "PIXELS"}
_FROM_FILE = ("model",)  # the commands' own parameters that --params-file may give


class _Flag(NamedTuple):
    kind: Any
    default: object
    value_name: str | None
    help: str


_DATA = {
    "span": _Flag(str, ":", "FIRST:END", "Use these frames only, such as 0:100, 1000: or 50%:."),
    "beams": _Flag(int, None, "16|32", "Thin a 64-beam scan."),
    "subsample": _Flag(int, None, "4|8|16", "Take the input from the ground truth, as NYU does."),
    "depth_unit": _Flag(str, None, "METRES", "One count of 16-bit depth, such as 0.001 or 1/256."),
    "ground_truth": _Flag(bool, True, None, "Use the ground truth, if DATA has any."),
    "poses": _Flag(str, "recorded", "SOURCE", "recorded, register (KISS-ICP) or none."),
    "params_file": _Flag(Path, None, "FILE", "The node's YAML file: use its model and options."),
    "params_node": _Flag(str, None, "NAME", "The node in that file, such as /front/sdsm."),
}
_TOPICS = {
    "image_topic": _Flag(str, None, "TOPIC", "The camera."),
    "lidar_topic": _Flag(
        list[str], None, "TOPIC", "The cloud or the sparse depth image. Repeat it for more clouds."
    ),
    "lidar_frame": _Flag(str, None, "FRAME", "Of several LiDARs on a topic, use only this one."),
    "info_topic": _Flag(str, None, "TOPIC", "The CameraInfo."),
    "truth_topic": _Flag(str, None, "TOPIC", "A depth image to score or train against."),
    "odometry_topic": _Flag(str, None, "TOPIC", "The Odometry that gives poses, or /tf."),
}


def data_options(*without: str) -> Callable[[Command], Command]:
    """Give a command the flags, except those named, and pass it one DataOptions as `options`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        rig = {name: _declared(name) for name in RIG_OPTIONS if name not in _DATA}
        panels = {"Data": _DATA, "Bags": _TOPICS | rig}
        if "outputs" in signature.parameters:
            panels["Outputs"] = {name: _declared(name) for name in OUTPUT_OPTIONS}
        flags = [
            _parameter(name, flag, panel)
            for panel, table in panels.items()
            for name, flag in table.items()
            if name not in without
        ]

        @functools.wraps(command)
        def wrapper(context: typer.Context, **arguments: Any) -> None:
            values = {flag.name: arguments.pop(flag.name) for flag in flags}
            given = {name: value for name, value in values.items() if value is not None}
            from_file = _from_file(given.pop("params_file", None), given.pop("params_node", None))
            for name in from_file.keys() & arguments.keys() & {*_FROM_FILE}:
                if getattr(context.get_parameter_source(name), "name", "") == "DEFAULT":
                    many = "list" in str(signature.parameters[name].annotation)
                    arguments[name] = [from_file[name]] if many else from_file[name]
            outputs = {name: from_file[name] for name in OUTPUT_OPTIONS if name in from_file}
            outputs |= {name: given.pop(name) for name in OUTPUT_OPTIONS if name in given}
            if "outputs" in signature.parameters:
                arguments["outputs"] = outputs
            if "context" in signature.parameters:
                arguments["context"], context.obj = context, from_file
            command(**arguments, options=_data_options(given, from_file))

        supplied = "options", "outputs", "context"
        own = [item for item in signature.parameters.values() if item.name not in supplied]
        context = inspect.Parameter("context", _KEYWORD, annotation=typer.Context)
        every = [*own, context, *flags]
        vars(wrapper)["__signature__"] = signature.replace(parameters=every)
        wrapper.__annotations__ = {item.name: item.annotation for item in every}
        return wrapper

    return decorate


def progress(items: Iterable[Item], total: int, description: str = "frames") -> Iterator[Item]:
    """A bar on standard error, where that is a terminal."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal)
    with bar:
        yield from bar.track(items, total, description=description)


def _declared(name: str) -> _Flag:
    """The flag of one of the node's parameters."""
    default, spec = getattr(Settings, name), specs(Settings)[name]
    value_name = _VALUE_NAMES.get(spec.unit, spec.unit.upper()) or None
    if spec.choices and not isinstance(default, bool):
        value_name = "|".join(spec.choices)
    # The commands differ in their defaults for the outputs.
    shown = default if name in RIG_OPTIONS and default != "" else None
    return _Flag(type(default), shown, value_name, f"{spec.meaning}.")


def _parameter(name: str, flag: _Flag, panel: str) -> inspect.Parameter:
    """A flag as a parameter for Typer. Its value is None unless the flag is given."""
    shown = False if flag.default is None else str(flag.default).lower()
    option = typer.Option(
        metavar=flag.value_name, help=flag.help, rich_help_panel=panel, show_default=shown
    )
    return inspect.Parameter(
        name, _KEYWORD, default=None, annotation=Annotated[flag.kind | None, option]
    )


def _from_file(path: Path | None, node: str | None) -> dict[str, Any]:
    if path is None and node is not None:
        raise SdsmError("--params-node needs --params-file")
    return {} if path is None else read_parameters(path, node)


def _data_options(given: dict[str, Any], from_file: dict[str, Any]) -> DataOptions:
    values = {name: from_file[name] for name in RIG_OPTIONS if name in from_file}
    if "depth_unit" in values:  # it is that of the node's topic, and not of a folder's files
        values["bag_depth_unit"] = values.pop("depth_unit")
    if "depth_unit" in given:
        given["depth_unit"] = _number("--depth-unit", given["depth_unit"])
    return DataOptions(**values | given)


def _number(flag: str, text: str) -> float:
    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError) as error:
        raise SdsmError(f"{flag} takes numbers, not {text!r}") from error
