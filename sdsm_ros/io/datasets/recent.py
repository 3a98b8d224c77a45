"""A small cache for frames that are asked for again soon."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the values last asked for. Unlike an lru_cache it can be pickled, and is then empty."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: OrderedDict[int, Value] = OrderedDict()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Recent, (self._capacity,)

    def get(self, index: int, make: Callable[[int], Value]) -> Value:
        if index not in self._values:
            self._values[index] = make(index)
            if len(self._values) > self._capacity:
                self._values.popitem(last=False)
        self._values.move_to_end(index)
        return self._values[index]
