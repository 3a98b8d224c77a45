"""The state of a search after a generation, and its file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.files import write_text
from sdsm_ros.training.cost import CostModel
from sdsm_ros.training.swarm import Swarm

FORMAT_VERSION = 1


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

    def save(self, path: Path) -> None:
        document = {
            "format": FORMAT_VERSION,
            "settings": self.settings,
            "cost_model": self.costs and asdict(self.costs),
            "history": [vars(leader) for leader in self.history],
            "swarm": {name: array.tolist() for name, array in vars(self.swarm).items()},
        }
        write_text(path, json.dumps(document))

    @classmethod
    def load(cls, path: Path, settings: dict[str, Any]) -> "Checkpoint":
        advice = "leave out --resume to start again"
        try:
            document = json.loads(path.read_bytes())
            if document["format"] != FORMAT_VERSION:
                raise SdsmError(
                    f"{path} has format {document['format']!r}, and this release reads format "
                    f"{FORMAT_VERSION}; {advice}"
                )
            for name, value in json.loads(json.dumps(settings)).items():
                if document["settings"][name] != value:
                    saved = document["settings"][name]
                    seen = "" if isinstance(value, str) else f" ({saved} there, {value} here)"
                    raise SdsmError(
                        f"{path} is from a search that differs in its {name}{seen}. "
                        f"Repeat the first command, or {advice}"
                    )
            costs = document["cost_model"] and CostModel.from_record(document["cost_model"])
            arrays = {name: np.array(rows, np.float64) for name, rows in document["swarm"].items()}
            history = [Leader(**leader) for leader in document["history"]]
            return cls(settings, costs, Swarm(**arrays), history)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SdsmError(f"{path} is not a checkpoint, or is damaged; {advice}") from error
