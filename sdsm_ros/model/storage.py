"""Model files: versioned YAML, on its own or in the metadata of an exported ONNX graph."""

import dataclasses
import difflib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from sdsm_ros.errors import SdsmError
from sdsm_ros.files import write_text
from sdsm_ros.model.parameters import SECTIONS, Gabor, Mask, Model
from sdsm_ros.model.spec import specs

FORMAT_VERSION = 1
ONNX_METADATA_KEY = "sdsm_model"
_SHIPPED = Path(__file__).parent / "shipped"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise SdsmError(f"the key {key} appears twice")
        return super().construct_mapping(node, deep)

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
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), None
    )


def shipped_models() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.yaml"))


def load_model(source: str | Path) -> Model:
    """Load a shipped model by name, a YAML file, or a file that `sdsm_export` wrote."""
    path = _SHIPPED / f"{source}.yaml" if source in shipped_models() else Path(source).expanduser()
    if not path.is_file():
        names = ", ".join(shipped_models())
        raise SdsmError(f"model '{source}' is neither a file nor a shipped model ({names})")
    try:
        return parse_model(
            _from_onnx(path) if path.suffix.lower() == ".onnx" else path.read_bytes()
        )
    except (SdsmError, OSError) as error:
        raise SdsmError(f"model {path}: {error}") from error


def save_model(model: Model, path: str | Path) -> None:
    write_text(path, dump_model(model))


def dump_model(model: Model) -> str:
    document = {
        "format": FORMAT_VERSION,
        "description": model.description,
        "reversible": model.reversible,
        "gabor": [dataclasses.asdict(gabor) for gabor in model.gabor],
        "masks": [[list(mask.weights[at : at + 3]) for at in (0, 3, 6)] for mask in model.masks],
        **{name: dataclasses.asdict(getattr(model, name)) for name in SECTIONS},
        "training": dict(model.training),
    }
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def parse_model(text: str | bytes) -> Model:
    try:
        document = yaml.load(text, Loader=_Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise SdsmError(f"not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(document, dict) or "format" not in document:
        raise SdsmError("not a model file: the key format is missing")
    version = document.pop("format")
    if type(version) not in (int, float):
        raise SdsmError(f"format must be a number, not {version!r}")
    if version != FORMAT_VERSION:
        raise SdsmError(
            f"format is {version!r}, and this release reads format {FORMAT_VERSION}; "
            "a newer file needs a newer sdsm_ros"
        )
    description, training = document.pop("description", None), document.pop("training", None)
    if not isinstance(training or {}, dict):
        raise SdsmError(f"training must be a mapping, not {training!r}")
    optional = ("memory", "sensor")
    _check_keys("", document, ["reversible", "gabor", "masks", *SECTIONS], optional)
    return Model(
        reversible=document["reversible"],
        gabor=tuple(_section(key, Gabor, item) for key, item in _items("gabor", document)),
        masks=tuple(_mask(key, item) for key, item in _items("masks", document)),
        description="" if description is None else str(description),
        training=training or {},
        **{
            key: _section(key, kind, document[key])
            for key, kind in SECTIONS.items()
            if key in document
        },
    )


def _check_keys(
    prefix: str, found: Collection[Any], known: Collection[str], optional: Collection[str] = ()
) -> None:
    for key in found:
        if key not in known:
            close = difflib.get_close_matches(str(key), list(known), n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise SdsmError(f"unknown key {prefix}{key}; {hint}")
    for key in known:
        if key not in found and key not in optional:
            raise SdsmError(f"the key {prefix}{key} is missing")


def _items(key: str, document: dict[str, Any]) -> list[tuple[str, Any]]:
    if not isinstance(document[key], list):
        raise SdsmError(f"{key} must be a list of filters, not {document[key]!r}")
    return [(f"{key}[{index}]", item) for index, item in enumerate(document[key])]


def _section(key: str, kind: Any, values: Any) -> Any:
    if not isinstance(values, dict):
        raise SdsmError(f"{key} must be a mapping, not {values!r}")
    _check_keys(f"{key}.", values, specs(kind))
    try:
        return kind(**values)
    except SdsmError as error:
        raise SdsmError(f"{key}.{error}") from error


def _mask(key: str, rows: Any) -> Mask:
    def is_three(items: Any) -> bool:
        return isinstance(items, list) and len(items) == 3

    if not (is_three(rows) and all(is_three(row) for row in rows)):
        raise SdsmError(f"{key} must be three rows of three weights, not {rows!r}")
    try:
        return Mask(tuple(weight for row in rows for weight in row))
    except SdsmError as error:
        raise SdsmError(f"{key} {error}") from error


def _from_onnx(path: Path) -> str:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError as error:
        raise SdsmError("reading an ONNX file needs onnx: pip install onnx") from error
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise SdsmError("not an ONNX file") from error
    for entry in graph.metadata_props:
        if entry.key == ONNX_METADATA_KEY:
            return str(entry.value)
    raise SdsmError(f"its metadata has no {ONNX_METADATA_KEY}, so sdsm_export did not write it")
