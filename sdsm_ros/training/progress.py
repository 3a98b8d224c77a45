"""A search's progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from sdsm_ros.training.names import describe_structure
from sdsm_ros.training.trainer import Generation


@contextmanager
def show_progress(console: Console, generations: int) -> Iterator[Callable[[Generation], None]]:
    """A line for each generation, and below them a bar if this is a terminal."""
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=generations)

        def watch(generation: Generation) -> None:
            best = generation.leader
            console.print(
                f"{generation.number:>3}/{generations}  fitness {best.fitness:.4f}  "
                f"{best.rmse_mm:.1f} / {best.mae_mm:.1f} mm  {describe_structure(generation.model)}"
            )
            bar.update(task, completed=generation.number)

        yield watch
