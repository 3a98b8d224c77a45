"""A search's progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from sdsm_ros.training.names import describe_structure
from sdsm_ros.training.trainer import Generation

Watch = Callable[[Generation], None]
WatchFit = Callable[[str, int, int], None]
_TENTHS = 10


@contextmanager
def show_progress(console: Console, generations: int) -> Iterator[tuple[Watch, WatchFit]]:
    """A line for each generation and job of a fit, and a bar, or in a log a line for each tenth."""
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def watch(generation: Generation) -> None:
            best = generation.leader
            console.print(
                f"{generation.number:>3}/{generations}  fitness {best.fitness:.4f}  "
                f"{best.rmse_mm:.1f} / {best.mae_mm:.1f} mm  {describe_structure(generation.model)}"
            )
            bar.update(task, completed=generation.number, total=generations)

        def watch_fit(job: str, done: int, total: int) -> None:
            shown = bar.tasks[0]
            if job != shown.description:
                console.print(job)
                bar.reset(task, description=job)
            elif bar.disable and _TENTHS * done // total > _TENTHS * shown.completed // total:
                console.print(f"{job}: {done}/{total}")
            bar.update(task, completed=done, total=total)

        yield watch, watch_fit
