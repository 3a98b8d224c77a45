"""The state of a search after a generation, and its file. migrate.py knows the older files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sdsm_ros import __version__
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.outputs import write_text
from sdsm_ros.files.reading import read_bytes
from sdsm_ros.model import Model, dump_model, parse_model
from sdsm_ros.training.cost import CostModel
from sdsm_ros.training.migrate import migrated
from sdsm_ros.training.names import Values
from sdsm_ros.training.swarm import Swarm

FORMAT_VERSION = 1
START_VALUES = "start values"
_MAX_BYTES = 100_000_000
_ADVICE = "delete it to start again"


@dataclass(frozen=True)
class Leader:
    """The best particle so far, with its errors on the fitted frames."""

    point: list[float]
    fitness: float
    rmse_mm: float
    mae_mm: float


@dataclass
class Checkpoint:
    settings: dict[str, Any]  # all that decides the result, so that no other search resumes it
    costs: CostModel | None
    swarm: Swarm
    history: list[Leader] = field(default_factory=list)  # one per generation
    start_name: str = ""  # what a command that names no start goes on with
    refitted: Model | None = None  # the start with its new network, after --fit-weights
    start: Model | None = None  # as a shipped model may have changed by the time of resuming
    release: str | None = __version__  # that wrote it
    pinned: Values = field(default_factory=dict)  # parameters that are younger than the search
    retired: Values = field(default_factory=dict)  # and those that it had, which act no more

    def save(self, path: Path) -> None:
        document = {
            "format": FORMAT_VERSION,
            "release": __version__,
            "settings": self.settings,
            "start_name": self.start_name,
            "start": self.start and dump_model(self.start),
            "refitted": self.refitted and dump_model(self.refitted),
            "pinned": self.pinned,
            "retired": self.retired,
            "cost_model": self.costs and asdict(self.costs),
            "history": [vars(leader) for leader in self.history],
            "swarm": {name: array.tolist() for name, array in vars(self.swarm).items()},
        }
        write_text(path, json.dumps(document))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            document = json.loads(read_bytes(path, _MAX_BYTES))
            if document["format"] != FORMAT_VERSION:
                raise SdsmError(
                    f"it has format {document['format']!r}, and this release reads format "
                    f"{FORMAT_VERSION}"
                )
            document = migrated(document)
            arrays = {name: np.array(rows, np.float64) for name, rows in document["swarm"].items()}
            refitted, start = document["refitted"], document["start"]
            checkpoint = cls(
                settings=document["settings"],
                costs=document["cost_model"] and CostModel.from_record(document["cost_model"]),
                swarm=Swarm(**arrays),
                history=[Leader(**leader) for leader in document["history"]],
                start_name=str(document["start_name"]),
                refitted=refitted and parse_model(refitted),
                start=start and parse_model(start),
                release=document["release"],
                pinned=dict(document["pinned"]),
                retired=dict(document["retired"]),
            )
            checkpoint._check_shapes()
            return checkpoint
        except SdsmError as error:
            raise SdsmError(f"{path}: {error}; {_ADVICE}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise SdsmError(f"{path} is not a checkpoint, or is damaged; {_ADVICE}") from error

    def start_by(self, name: str) -> Model | None:
        """The start that it had under this name. A file is read again, so that a change shows."""
        return self.start if name == self.start_name and not Path(name).is_file() else None

    def check(self, path: Path, settings: dict[str, Any]) -> None:
        """Refuse to go on with a search that has other `settings`."""
        for name, value in json.loads(json.dumps(settings)).items():
            saved = self.settings.get(name)
            if name == START_VALUES:
                same = set(str(saved).split()) == set(value.split())
            else:
                same = saved == value
            if not same:
                is_long = isinstance(value, str) or isinstance(saved, str)
                seen = "" if is_long else f" ({saved} there, {value} here)"
                raise SdsmError(
                    f"{path} is from a search that differs in its {name}{seen}. "
                    f"Repeat the first command, or {_ADVICE}"
                )

    def _check_shapes(self) -> None:
        shape = self.settings["particles"], len(self.settings["search space"].split())
        found = [array.shape for array in vars(self.swarm).values()]
        points = [np.array(leader.point, np.float64).shape for leader in self.history]
        if found != [shape, shape, shape, shape[:1]] or set(points) - {shape[1:]}:
            raise ValueError("the swarm does not fit the search space")
