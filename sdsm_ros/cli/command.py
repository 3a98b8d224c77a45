"""What every command shares: one-line errors, warnings and progress on standard error."""

import logging
import sys
from collections.abc import Callable

import typer
from rich.console import Console

from sdsm_ros.errors import SdsmError

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        messages.print(prefix + record.getMessage())


def run(command: Callable[..., None]) -> None:
    """Run `command` with the process's arguments, and exit."""
    logger = logging.getLogger("sdsm_ros")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(command)
    try:
        app()
    except (SdsmError, OSError) as error:
        messages.print(f"error: {error}")
        sys.exit(1)
