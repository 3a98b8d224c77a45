"""Users' YAML, read within limits that bound the time and the memory that any file can take."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import as_text, read_bytes

MAX_BYTES = 200_000
MAX_VALUES = 10_000
MAX_DEPTH = 32
_TOO_MUCH = (
    f"with its aliases expanded, it has more than {MAX_VALUES:,} keys and values, "
    f"{MAX_BYTES:,} characters or {MAX_DEPTH} levels"
)


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> object:
        """Refuse an alias bomb before it is built: a few lines can stand for gigabytes."""
        pending, characters = [(node, 1)], 0
        for each, depth in pending:  # which grows by each node's children
            if isinstance(each, yaml.ScalarNode):
                characters += len(each.value)
            else:
                children = chain(*each.value) if isinstance(each, yaml.MappingNode) else each.value
                pending += [(child, depth + 1) for child in children]
            if depth > MAX_DEPTH or len(pending) > MAX_VALUES or characters > MAX_BYTES:
                raise SdsmError(_TOO_MUCH)
        return super().construct_document(node)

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
    def represent_list(self, data: Iterable[object]) -> yaml.SequenceNode:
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
    """The file's one document. The caller adds the path to errors."""
    return parse_yaml(read_bytes(path, MAX_BYTES))


def parse_yaml(text: str | bytes) -> Any:
    if not isinstance(text, str | bytes):
        raise SdsmError(f"YAML must be text or bytes, not {type(text).__name__}")
    if len(text) > MAX_BYTES:
        raise SdsmError(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        return yaml.load(as_text(text) if isinstance(text, bytes) else text, Loader=_Loader)
    except SdsmError:
        raise
    except RecursionError as error:
        raise SdsmError(_TOO_MUCH) from error
    except yaml.YAMLError as error:
        raise SdsmError(f"not valid YAML: {' '.join(str(error).split())}") from error
    except Exception as error:  # PyYAML converts values such as `!!bool maybe` unchecked
        raise SdsmError(f"not valid YAML: a value does not fit its type ({error})") from error


def dump_yaml(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
