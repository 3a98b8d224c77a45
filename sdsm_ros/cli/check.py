"""sdsm_check: whether this installation can run the node, and what to do if not."""

from typing import Annotated

import typer

from sdsm_ros.cli.command import run


def check(
    require_cuda: Annotated[bool, typer.Option(help="Fail unless the GPU works.")] = False,
) -> None:
    """Check versions, the NumPy and CuPy conflict, and the kernels. Exits with 1 on a failure."""
    from sdsm_ros.check.installation import FAIL, findings

    failed = False
    for level, subject, text in findings(require_cuda):
        print(f"{level:<5} {subject:<16} {text}", flush=True)
        failed |= level == FAIL
    raise typer.Exit(int(failed))


def main() -> None:
    run(check)
