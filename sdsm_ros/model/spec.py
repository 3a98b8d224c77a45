"""How a parameter is declared. Validation, the search space and the reference follow from it."""

import dataclasses
import reprlib
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

from sdsm_ros.errors import SdsmError


@dataclass(frozen=True)
class Spec:
    """One parameter: a number from `low` to `high`, or one of `choices`."""

    default: Any
    meaning: str
    low: float = 0
    high: float = 0
    unit: str = ""
    choices: tuple[Any, ...] = ()
    search: tuple[float, float] | None = None  # the swarm's default range
    log: bool = False  # searched on a log scale
    steps: int = 0  # the swarm crosses that range in so many; 0 is any number
    focal_power: int = 0  # the value follows the focal length to this power

    @property
    def is_integer(self) -> bool:
        return type(self.default) is int

    def check(self, key: str, value: object) -> Any:
        """Return `value` in the parameter's own type, or refuse it."""
        if self.choices:
            if type(value) is not type(self.default) or value not in self.choices:
                options = " or ".join(str(choice).lower() for choice in self.choices)
                raise SdsmError(f"{key} must be {options}, not {reprlib.repr(value)}")
            return value
        if isinstance(value, bool) or not isinstance(value, Real):
            raise SdsmError(f"{key} must be a number, not {reprlib.repr(value)}")
        if value < self.low or not value <= self.high:
            raise SdsmError(f"{key} must be from {self.low:g} to {self.high:g}, not {value}")
        if self.is_integer and not float(value).is_integer():
            raise SdsmError(f"{key} must be a whole number, not {value}")
        return round(value) if self.is_integer else float(value)


def parameter(default: object, meaning: str, *limits: Any, **options: Any) -> Any:
    spec = Spec(default, meaning, *limits, **options)
    return dataclasses.field(default=default, metadata={"spec": spec})


def specs(section: Any) -> dict[str, Spec]:
    """The parameters that a section (class or instance) declares, by name."""
    return {f.name: f.metadata["spec"] for f in dataclasses.fields(section) if f.metadata}


class Section:
    """A frozen dataclass that checks its parameters when it is made."""

    def __post_init__(self) -> None:
        for name, spec in specs(self).items():
            object.__setattr__(self, name, spec.check(name, getattr(self, name)))


AnySection = TypeVar("AnySection", bound=Section)
