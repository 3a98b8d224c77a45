"""Writing an ONNX graph as arithmetic on tensors."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 17  # ScatterElements adds from 16 on


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[Any, ...], TensorProto] = {}
        self.stage = ""  # a prefix for names, so that a viewer or profiler shows the stages

    def add(self, operator: str, *operands: Any, **attributes: Any) -> "Tensor":
        """Operands that are not tensors become constants: float32 or int64, by their own type."""
        inputs = [o.name if isinstance(o, Tensor) else self._constant(o) for o in operands]
        name = f"{self.stage}/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return Tensor(self, name)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        return str(self.constants[key].name)


class Tensor:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, operator: str, *operands: Any, **attributes: Any) -> "Tensor":
        return self.graph.add(operator, self, *operands, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __pow__(self, other: Any) -> "Tensor":
        return self.op("Pow", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self.op("Greater", other)

    def __ge__(self, other: Any) -> "Tensor":
        return self.op("GreaterOrEqual", other)

    def __le__(self, other: Any) -> "Tensor":
        return self.op("LessOrEqual", other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return self.op("And", other)

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.op("Where", if_true, if_false)

    def as_float(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.FLOAT)

    def reciprocal(self) -> "Tensor":
        return self.op("Reciprocal")

    def divided_where_positive(self, divisor: "Tensor", otherwise: Any = 0.0) -> "Tensor":
        positive = divisor > 0.0
        return positive.choose(self / positive.choose(divisor, 1.0), otherwise)

    def take(self, indices: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", indices, axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", shape)

    def sum(self, axis: int) -> "Tensor":
        """Like `min` and `max`, it leaves the axis in place, with length 1."""
        return self.op("ReduceSum", [axis])

    def min(self, *axes: int) -> "Tensor":
        return self.op("ReduceMin", axes=axes)

    def max(self, *axes: int) -> "Tensor":
        return self.op("ReduceMax", axes=axes)
