"""What every command shares: guarded outputs, an orderly end, and messages on standard error."""

import functools
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from typer.core import TyperCommand

from sdsm_ros.errors import MachineError, SdsmError, cause_of
from sdsm_ros.files.guard import guarding
from sdsm_ros.files.outputs import claim_output
from sdsm_ros.ros.node.stopping import received, stop_on_signals
from sdsm_ros.version import __version__

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_DATA_PARAMETERS = ("data", "validate")  # typed as text, as "street" is DATA too
_OPENCV_NO_MEMORY = "Insufficient memory"

_log = logging.getLogger(__name__)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        messages.print(prefix + record.getMessage())


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args([*args])[2]).items():
            if count > 1 and not option.multiple:
                _log.warning(f"{option.opts[0]} is given {count} times, and only the last counts")
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """As plain lists. Typer's tables cut long flags short on a narrow terminal."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            if row := each.get_help_record(ctx):
                title = getattr(each, "rich_help_panel", None) or f"{each.param_type_name.title()}s"
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"sdsm_ros {__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    False, "--version", help="Show the version.", callback=_show_version, is_eager=True
)


def run(
    command: Callable[..., None],
    writes: Sequence[str] = ("report",),
    fills: Sequence[str] = ("output",),
) -> None:
    """Run `command` with the process's arguments, and exit.

    `writes` names its parameters that are output files, and `fills` those that may be folders.
    Any other argument that names a file is an input, which no output may replace.
    """
    logger = logging.getLogger("sdsm_ros")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command(cls=_Command)(_guarded(command, writes, fills))
    try:
        stop_on_signals()  # so that partial outputs are removed
        app()
    except (SystemExit, KeyboardInterrupt) as ending:
        if received and (isinstance(ending, KeyboardInterrupt) or ending.code):
            sys.exit(128 + received[-1])
        raise
    except Exception as error:
        if (text := _one_line(error)) is None:
            raise
        messages.print(f"error: {text}")
        sys.exit(1)


def _one_line(error: Exception) -> str | None:
    if isinstance(error, SdsmError | MachineError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error)
    if isinstance(error, ModuleNotFoundError):
        return f"{error}; sdsm_check says what to install"
    if isinstance(error, MemoryError) or _OPENCV_NO_MEMORY in str(error):
        return "out of memory; free some, or use smaller images or fewer frames"
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "out of memory or threads; free some, or lower --threads"
    return None


def _guarded(
    command: Callable[..., None], writes: Sequence[str], fills: Sequence[str]
) -> Callable[..., None]:
    """`command` with --version, and with its outputs checked before it starts."""

    @functools.wraps(command)
    def guarded(version: bool, **arguments: Any) -> None:
        outputs = {name: arguments[name] for name in (*writes, *fills) if arguments.get(name)}
        places = [os.path.realpath(os.path.expanduser(path)) for path in outputs.values()]
        if len(set(places)) < len(places) and not places[0].startswith("/dev/null"):
            raise SdsmError(f"two outputs cannot both be {max(places, key=places.count)}")
        others = {name: value for name, value in arguments.items() if name not in outputs}
        with guarding(_inputs(others)):
            for name, path in outputs.items():
                claim_output(path, may_be_folder=name not in writes)
            command(**arguments)

    version = Parameter("version", Parameter.KEYWORD_ONLY, default=_VERSION, annotation=bool)
    vars(guarded)["__signature__"] = Signature([*signature(command).parameters.values(), version])
    return guarded


def _inputs(arguments: dict[str, Any]) -> Iterator[Path]:
    """The paths among the arguments. `--model kitti` is none, even beside a folder of that name."""
    for name, value in arguments.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str | Path) and not isinstance(item, Enum) and item != "":
                path = Path(os.path.expanduser(item))
                if isinstance(item, Path) or name in _DATA_PARAMETERS or os.path.isfile(path):
                    yield path
