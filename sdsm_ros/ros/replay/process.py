"""Running sdsm_node in a process of its own, as the demo and the replay do."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from sdsm_ros.errors import SdsmError
from sdsm_ros.ros.node.dds import dds_profile
from sdsm_ros.ros.node.stopping import PARENT_VARIABLE

GLOBAL_TOPICS = ("/diagnostics", "/tf", "/tf_static")


def stay_on_this_host() -> None:
    """Unless told otherwise, keep a trial off the network and give it room for large messages."""
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    os.environ.update(dds_profile())


class NodeProcess(subprocess.Popen[bytes]):
    def check(self) -> None:
        if self.poll() is not None:
            raise SdsmError(f"the node ended with status {self.returncode}")


@contextmanager
def node_process(
    namespace: str, parameters: Mapping[str, object], **options: Any
) -> Iterator[NodeProcess]:
    """Its topics all lie in `namespace`, so it cannot disturb a vehicle. `options` are Popen's."""
    with tempfile.TemporaryDirectory(prefix="sdsm-") as folder:
        file = Path(folder, "parameters.yaml")
        document = {"/**": {"ros__parameters": dict(parameters)}}
        file.write_text(yaml.safe_dump(document), encoding="utf-8")
        rules = [f"__ns:={namespace}", *(f"{name}:={namespace}{name}" for name in GLOBAL_TOPICS)]
        command = [sys.executable, "-m", "sdsm_ros.cli.node", "--ros-args"]
        command += ["--params-file", str(file), *(word for rule in rules for word in ("-r", rule))]
        # Its log goes to standard error even where ROS is set to log to standard output.
        options = {"stdout": 2, **options}
        options["env"] = {**options.get("env", os.environ), PARENT_VARIABLE: str(os.getpid())}
        process = NodeProcess(command, **options)
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
