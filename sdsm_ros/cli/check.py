"""sdsm_check: whether this installation can run the node, and what to do if not."""

import json
from typing import Annotated

import typer

from sdsm_ros.cli.command import run


def check(
    require_cuda: Annotated[bool, typer.Option(help="Fail unless the GPU works.")] = False,
    for_launch: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Check the libraries and the kernels, and give remedies. Exits with 1 on a failure."""
    if for_launch:
        from sdsm_ros.ros.check.launch_facts import launch_facts

        print(json.dumps(launch_facts()))
        return
    from sdsm_ros.ros.check.installation import FAIL, findings

    failed = False
    for level, subject, text in findings(require_cuda):
        heading = f"{level:<5} {subject:<16} "
        print(heading + text.replace("\n", "\n" + " " * len(heading)), flush=True)
        failed |= level == FAIL
    raise typer.Exit(int(failed))


def main() -> None:
    run(check)
