"""Writing an ONNX graph as arithmetic on tensors."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 17  # ScatterElements adds from 16 on
Operand: TypeAlias = "Tensor | ArrayLike"


class Graph:
    def __init__(self) -> None:
        self.operations: list[NodeProto] = []
        self.constants: dict[tuple[object, ...], TensorProto] = {}
        self.stage = ""  # a prefix for names, so that a viewer or profiler shows the stages
        self._named = 0

    def add(self, operator: str, *operands: Operand, **attributes: Any) -> "Tensor":
        """Operands that are not tensors become constants: float32 or int64, by their own type."""
        inputs = [o.name if isinstance(o, Tensor) else self._constant(o) for o in operands]
        name = self._name(operator)
        self.operations.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return Tensor(self, name)

    def constant(self, value: ArrayLike) -> "Tensor":
        return Tensor(self, self._constant(value))

    def repeat(
        self, turns: "Tensor", start: "Tensor", step: Callable[["Tensor", "Tensor"], "Tensor"]
    ) -> "Tensor":
        """The float matrix that `step(turn, matrix)` leaves after a number of turns."""
        outer, self.operations = self.operations, []
        turn, going, before = (Tensor(self, self._name(n)) for n in ("turn", "going", "carried"))
        after, still_going = step(turn, before), going.op("Identity")
        info, matrix = helper.make_tensor_value_info, (TensorProto.FLOAT, [None, None])
        flag, whole = (TensorProto.BOOL, ()), (TensorProto.INT64, ())
        inputs = [info(turn.name, *whole), info(going.name, *flag), info(before.name, *matrix)]
        outputs = [info(still_going.name, *flag), info(after.name, *matrix)]
        body = helper.make_graph(self.operations, self._name("body"), inputs, outputs)
        self.operations = outer
        return self.add("Loop", turns, turns >= 0, start, body=body)

    def either(
        self, condition: "Tensor", chosen: Callable[[], "Tensor"], otherwise: Callable[[], "Tensor"]
    ) -> "Tensor":
        """The float matrix that one of two functions makes. Only that one runs."""
        outer, branches = self.operations, {}
        for name, make in ("then_branch", chosen), ("else_branch", otherwise):
            self.operations = []
            result = helper.make_tensor_value_info(make().name, TensorProto.FLOAT, [None, None])
            branches[name] = helper.make_graph(self.operations, self._name(name), [], [result])
        self.operations = outer
        return self.add("If", condition, **branches)

    def _name(self, kind: str) -> str:
        self._named += 1
        return f"{self.stage}/{kind}_{self._named}"

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        return str(self.constants[key].name)


def _binary(operator: str) -> Callable[["Tensor", Operand], "Tensor"]:
    return lambda tensor, other: tensor.op(operator, other)


class Tensor:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> "Tensor":
        return self.graph.add(operator, self, *operands, **attributes)

    __add__, __sub__, __mul__, __truediv__ = map(_binary, ("Add", "Sub", "Mul", "Div"))
    __pow__, __mod__, __and__, __or__ = map(_binary, ("Pow", "Mod", "And", "Or"))
    __gt__, __ge__, __le__ = map(_binary, ("Greater", "GreaterOrEqual", "LessOrEqual"))

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def __abs__(self) -> "Tensor":
        return self.op("Abs")

    def clip(self, low: float, high: float) -> "Tensor":
        return self.op("Clip", low, high)

    def choose(self, if_true: Operand, if_false: Operand) -> "Tensor":
        return self.op("Where", if_true, if_false)

    def as_float(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.FLOAT)

    def as_whole(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.INT64)

    def reciprocal(self) -> "Tensor":
        return self.op("Reciprocal")

    def divided_where_positive(self, divisor: "Tensor", otherwise: Operand = 0.0) -> "Tensor":
        positive = divisor > 0.0
        return positive.choose(self / positive.choose(divisor, 1.0), otherwise)

    def take(self, indices: Operand, axis: int = 0) -> "Tensor":
        return self.op("Gather", indices, axis=axis)

    def at(self, flat_indices: "Tensor") -> "Tensor":
        return self.reshape(-1).take(flat_indices)

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", shape)

    def sum(self, axis: int) -> "Tensor":
        """Like `min` and `max`, it leaves the axis in place, with length 1."""
        return self.op("ReduceSum", [axis])

    def min(self, *axes: int) -> "Tensor":
        return self.op("ReduceMin", axes=axes)

    def max(self, *axes: int) -> "Tensor":
        return self.op("ReduceMax", axes=axes)
