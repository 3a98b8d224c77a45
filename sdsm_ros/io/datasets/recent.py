"""A small cache for frames that are asked for again soon."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")
LEAD_UP = 10  # the frames that training serves to score the last: more rank models alike


class Recent(Generic[Value]):
    """Keeps the values last asked for. Unlike an lru_cache it can be pickled, and is then empty."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: dict[int, Value] = {}  # the least recently used first

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Recent, (self._capacity,)

    def get(self, index: int, make: Callable[[int], Value]) -> Value:
        value = self._values.pop(index) if index in self._values else make(index)
        self._values[index] = value
        if len(self._values) > self._capacity:
            del self._values[next(iter(self._values))]
        return value
