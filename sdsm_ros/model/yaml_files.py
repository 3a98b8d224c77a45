"""Users' YAML, read within limits that bound the time and the memory that any file can take."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from sdsm_ros.errors import SdsmError

MAX_BYTES = 200_000
MAX_VALUES = 10_000  # keys included; an alias counts as all that it stands for
MAX_DEPTH = 32


class _Loader(yaml.SafeLoader):
    _values = _characters = _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            node = super().compose_node(parent, index)
            self._count_alias(node, self._depth + 1)
            return node
        self._depth += 1
        self._count(getattr(self.peek_event(), "value", ""), self._depth)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _count_alias(self, node: Any, depth: int) -> None:
        if node.end_mark is None:  # it is still being read
            raise SdsmError("it has an alias that contains itself")
        is_text = isinstance(node, yaml.ScalarNode)
        self._count(node.value if is_text else "", depth)
        for item in () if is_text else node.value:
            for child in item if isinstance(item, tuple) else (item,):
                self._count_alias(child, depth + 1)

    def _count(self, text: str, depth: int) -> None:
        self._values += 1
        self._characters += len(text)
        if depth > MAX_DEPTH:
            raise SdsmError(f"it is nested more than {MAX_DEPTH} deep")
        if self._values > MAX_VALUES:
            raise SdsmError(f"it holds more than {MAX_VALUES:,} keys and values")
        if self._characters > MAX_BYTES:
            raise SdsmError(f"its aliases stand for more than {MAX_BYTES:,} characters")

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key in seen:
                raise SdsmError(f"the key {key} appears twice")
            seen.add(key)
        return node

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 reads 010 as 8, and 1:30 as 90."""
        return int(node.value) if re.fullmatch(r"[-+]?\d+", node.value) else str(node.value)


class _Dumper(yaml.SafeDumper):
    def represent_list(self, data: Any) -> yaml.SequenceNode:
        numbers = all(isinstance(item, int | float) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=numbers)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes keep every control character.
        style = None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)
for _side in (_Loader, _Dumper):  # YAML 1.1 takes 1e-3 for text
    _side.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+(\.\d*)?|\.\d+)[eE][-+]?\d+$"), None
    )


def read_yaml(path: str | Path) -> Any:
    """The file's one document. An error gives the cause, and leaves the path to the caller."""
    return parse_yaml(read_limited(path, MAX_BYTES))


def read_limited(path: str | Path, max_bytes: int) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise SdsmError(f"cannot read it: {getattr(error, 'strerror', error)}") from error
    if len(content) > max_bytes:
        raise SdsmError(f"it is larger than {max_bytes:,} bytes")
    return content


def parse_yaml(text: str | bytes) -> Any:
    if not isinstance(text, str | bytes):
        raise SdsmError(f"YAML must be text or bytes, not {type(text).__name__}")
    if len(text) > MAX_BYTES:
        raise SdsmError(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        return yaml.load(text, Loader=_Loader)
    except SdsmError:
        raise
    except yaml.YAMLError as error:
        raise SdsmError(f"not valid YAML: {' '.join(str(error).split())}") from error
    except Exception as error:  # PyYAML converts values such as `!!bool maybe` unchecked
        raise SdsmError(f"not valid YAML: a value does not fit its type ({error})") from error


def dump_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
