"""Model files: versioned YAML, on its own or in the metadata of an exported ONNX graph."""

import dataclasses
import difflib
import os
import stat
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.files.guard import note_input
from sdsm_ros.files.outputs import write_text
from sdsm_ros.files.reading import read_bytes
from sdsm_ros.model.migrate import Document, migrated
from sdsm_ros.model.network import INPUT_SET, Network
from sdsm_ros.model.parameters import SECTIONS, Gabor, Mask, Model
from sdsm_ros.model.spec import AnySection, specs
from sdsm_ros.model.yaml_files import MAX_BYTES, dump_yaml, parse_yaml

DEFAULT_MODEL = "open"
FORMAT_VERSION = 1
ONNX_METADATA_KEY = "sdsm_model"
MAX_ONNX_BYTES = 50_000_000
_RECORDS = ("training", "description", "terms")
_SHIPPED = Path(__file__).parent / "shipped"


def shipped_models() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.yaml"))


def load_model(source: str | Path) -> Model:
    """Load a shipped model by name, a YAML file, or a file that `sdsm_export` wrote."""
    name = _path_text(source, "a model must be a name or a path")
    path = str(_SHIPPED / f"{name}.yaml") if source in shipped_models() else name
    with prefixed(f"model {path}: "):
        if _is_file(path):
            note_input(Path(path).expanduser())
            is_onnx = path.lower().endswith(".onnx")
            content = read_bytes(path, MAX_ONNX_BYTES if is_onnx else MAX_BYTES)
            return parse_model(_from_onnx(content) if is_onnx else content)
    names = ", ".join(shipped_models())
    raise SdsmError(f"model '{name}' is neither a file nor a shipped model ({names})")


def save_model(model: Model, path: str | Path) -> None:
    write_text(_path_text(path, "a model is saved to a path"), dump_model(model))


def dump_model(model: Model) -> str:
    if not isinstance(model, Model):
        raise SdsmError(f"model must be a Model, as load_model gives, not {type(model).__name__}")
    document = {
        "format": FORMAT_VERSION,
        "description": model.description,
        "terms": model.terms,
        **{name: getattr(model, name) for name in specs(Model)},
        "gabor": [dataclasses.asdict(gabor) for gabor in model.gabor],
        "masks": [[list(mask.weights[at : at + 3]) for at in (0, 3, 6)] for mask in model.masks],
        **{name: dataclasses.asdict(getattr(model, name)) for name in SECTIONS},
        "training": dict(model.training),
    }
    if model.network != Network():
        layers = {name: rows.tolist() for name, rows in model.network.layers.items()}
        document["network"] = {"inputs": INPUT_SET, **layers}
    return dump_yaml(document)


def parse_model(text: str | bytes) -> Model:
    document = parse_yaml(text)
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
    if not isinstance(training := document.get("training") or {}, dict):
        raise SdsmError(f"training must be a mapping, not {training!r}")
    document = migrated(document | {"training": training})
    training, description, terms = (document.pop(key, None) for key in _RECORDS)
    network = Network.from_layers(document.pop("network")) if "network" in document else Network()
    _check_keys("", document, [*specs(Model), "gabor", "masks", *SECTIONS])
    sections: Document = {key: _section(key, kind, document[key]) for key, kind in SECTIONS.items()}
    return Model(
        **{name: document[name] for name in specs(Model)} | sections,
        gabor=tuple(_section(key, Gabor, item) for key, item in _items("gabor", document)),
        masks=tuple(_mask(key, item) for key, item in _items("masks", document)),
        description="" if description is None else str(description),
        terms=str(terms or ""),
        training=training,
        network=network,
    )


def _path_text(path: object, rule: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise SdsmError(f"{rule}, not {type(path).__name__}")
    return os.fsdecode(path)


def _is_file(path: str) -> bool:
    """A pipe or a device is none: opening one could block a running node."""
    try:
        return stat.S_ISREG(os.stat(os.path.expanduser(path)).st_mode)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False
    except OSError as error:
        raise SdsmError(f"cannot read it: {error.strerror}") from error


def _check_keys(prefix: str, found: Collection[object], known: Collection[str]) -> None:
    for key in found:
        if key not in known:
            close = difflib.get_close_matches(str(key), list(known), n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise SdsmError(f"unknown key {prefix}{key}; {hint}")
    for key in known:
        if key not in found:
            raise SdsmError(f"the key {prefix}{key} is missing")


def _items(key: str, document: Document) -> list[tuple[str, object]]:
    if not isinstance(document[key], list):
        raise SdsmError(f"{key} must be a list of filters, not {document[key]!r}")
    return [(f"{key}[{index}]", item) for index, item in enumerate(document[key])]


def _section(key: str, kind: type[AnySection], values: object) -> AnySection:
    if not isinstance(values, dict):
        raise SdsmError(f"{key} must be a mapping, not {values!r}")
    _check_keys(f"{key}.", values, specs(kind))
    with prefixed(f"{key}."):
        return kind(**values)


def _mask(key: str, rows: object) -> Mask:
    weights = np.array(rows, object)
    if weights.shape != (3, 3):
        raise SdsmError(f"{key} must be three rows of three weights, not {rows!r}")
    with prefixed(f"{key} "):
        return Mask(tuple(weights.flat))


def _from_onnx(content: bytes) -> str:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError as error:
        raise SdsmError("reading an ONNX file needs onnx: pip install onnx") from error
    try:
        graph = onnx.load_from_string(content)
    except DecodeError as error:
        raise SdsmError("not an ONNX file") from error
    for entry in graph.metadata_props:
        if entry.key == ONNX_METADATA_KEY:
            return str(entry.value)
    raise SdsmError(f"its metadata has no {ONNX_METADATA_KEY}, so sdsm_export did not write it")
