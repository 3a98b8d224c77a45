"""The node's YAML file of parameters, read as ROS would read it for the node."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.files.guard import note_input
from sdsm_ros.model import shipped_models
from sdsm_ros.model.yaml_files import read_yaml
from sdsm_ros.ros.node.settings import NAMES, Settings, misspelling

_KEY = "ros__parameters"

_log = logging.getLogger(__name__)


def read_parameters(path: Path, node: str | None = None) -> dict[str, Any]:
    """The checked values that the file gives to the node of this full name, or to its only one."""
    with prefixed(f"--params-file {path}: "):
        note_input(path.expanduser())
        named: dict[str, dict[str, Any]] = {}
        for name, block in _blocks(read_yaml(path), ""):  # ROS joins blocks with the same name
            named.setdefault(name, {}).update(block)
        blocks = [("/" + name.lstrip("/"), block) for name, block in named.items()]
        node = "/" + node.strip("/") if node else _only_node([name for name, _ in blocks])
        fitting = [block for block in blocks if _matches(block[0], node)]
        if not fitting:
            listed = ", ".join(name for name, _ in blocks) or "none"
            raise SdsmError(f"it has no {_KEY} for {node}; its nodes: {listed}. See --params-node")
        values: dict[str, Any] = {}
        for pattern, block in fitting:  # the last wins, even over a more specific one
            values |= block
            for name in block:
                # A block for all nodes holds other nodes' parameters too.
                if (text := misspelling(str(name))) and (pattern == node or "is it" in text):
                    _log.warning("%s: %s", path, text)
        values = {name: value for name, value in values.items() if name in NAMES}
        settings = Settings(**values)
        if settings.model not in shipped_models():  # no output may replace it, even if unused
            note_input(Path(settings.model).expanduser())
    return {name: getattr(settings, name) for name in values}


def _blocks(document: object, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in document.items() if isinstance(document, dict) else ():
        if key == _KEY and isinstance(value, dict):
            yield prefix, value
        else:
            name = f"{prefix.rstrip('/')}/{str(key).strip('/')}" if prefix else str(key)
            yield from _blocks(value, name)


def _only_node(patterns: list[str]) -> str:
    """The full name of the one sdsm node that the patterns imply: /front/* implies /front/sdsm."""
    whole = {re.sub(r"(/\*\*)?/(\*\*?|sdsm)$", "/sdsm", name) for name in patterns}
    spelled = {name for name in patterns if name.endswith("/sdsm") and "*" not in name}
    implied = {name for name in whole if name.endswith("/sdsm") and "*" not in name}
    named = sorted(spelled or implied - {"/sdsm"})
    if len(named) > 1:
        raise SdsmError(f"it has several nodes ({', '.join(named)}): pick with --params-node")
    node = named[0] if named else "/sdsm"
    for name in patterns:
        if not spelled and name.endswith(("*", "/sdsm")) and not _matches(name, node):
            _log.warning(f"the block {name} is not for {node}: name your node with --params-node")
    if not spelled and named:
        _log.info("the node is taken to be %s; --params-node names another", node)
    return node


def _matches(pattern: str, node: str) -> bool:
    wildcards = {"**": "(/[^/]+)*", "*": "/[^/]+"}
    parts = (wildcards.get(part, "/" + re.escape(part)) for part in pattern.split("/")[1:])
    return re.fullmatch("".join(parts), node) is not None
