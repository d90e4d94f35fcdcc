"""An ONNX graph under construction, written as array expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

DOUBLE, FLOAT, INT64 = onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, other: Any) -> Tensor:
        return self.graph.op(name, *((other, self) if reflected else (self, other)))

    return apply


class Tensor:
    """A value in a graph. Numbers and arrays in its expressions become constants."""

    __array_ufunc__ = None  # so that an array on the left defers to this

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", True)
    __lt__, __gt__ = _operator("Less"), _operator("Greater")
    __le__, __ge__ = _operator("LessOrEqual"), _operator("GreaterOrEqual")
    __and__, __or__ = _operator("And"), _operator("Or")
    max, min, equals = _operator("Max"), _operator("Min"), _operator("Equal")

    def __call__(self, name: str, *others: Any, **attributes: Any) -> Tensor:
        """Any operator whose first input is this."""
        return self.graph.op(name, self, *others, **attributes)

    def where(self, if_true: Any, if_false: Any) -> Tensor:
        return self("Where", if_true, if_false)

    def sum(self, axis: int = -1, keep: bool = True) -> Tensor:
        return self("ReduceSum", np.array([axis]), keepdims=int(keep))

    def greatest(self, count: int) -> Tensor:
        """The greatest values of each row, falling."""
        graph, inputs = self.graph, [self.name, self.graph.constant(np.array([count])).name]
        outputs = [graph.new_name(), graph.new_name()]
        graph.nodes.append(helper.make_node("TopK", inputs, outputs))
        return Tensor(graph, outputs[0])

    def expanded(self, axis: int) -> Tensor:
        return self("Unsqueeze", np.array([axis]))

    def cast(self, to: int = DOUBLE) -> Tensor:
        return self("Cast", to=to)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._serial = count()

    def new_name(self) -> str:
        return f"t{next(self._serial)}"

    def constant(self, value: Any) -> Tensor:
        """Real numbers become doubles, though an array of floats is stored as it is."""
        array = np.asarray(value, None if isinstance(value, np.ndarray) else np.float64)
        self.constants.append(numpy_helper.from_array(array, name := self.new_name()))
        return Tensor(self, name).cast() if array.dtype == np.float32 else Tensor(self, name)

    def tensor(self, value: Any) -> Tensor:
        return value if isinstance(value, Tensor) else self.constant(value)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        names = [self.tensor(value).name for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [name := self.new_name()], **attributes))
        return Tensor(self, name)

    def loop(
        self,
        n_steps: int,
        start: Sequence[Tensor],
        step: Callable[..., Sequence[Tensor]],
        kind: int = DOUBLE,
    ) -> list[Tensor]:
        """Repeats `step(index, *values)`, which returns the next values."""
        outer, self.nodes = self.nodes, []
        index, going, *values = (Tensor(self, self.new_name()) for _ in range(2 + len(start)))
        ends = [going("Identity"), *(value("Identity") for value in step(index, *values))]
        kinds = [INT64, onnx.TensorProto.BOOL, *[kind] * len(start)]

        def described(tensors: Sequence[Tensor], types: Sequence[int]) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(
                    tensor.name, type_, None if place >= len(tensors) - len(start) else []
                )
                for place, (tensor, type_) in enumerate(zip(tensors, types, strict=True))
            ]

        body = helper.make_graph(
            self.nodes,
            "step",
            described([index, going, *values], kinds),
            described(ends, kinds[1:]),
        )
        self.nodes, results = outer, [self.new_name() for _ in start]
        inputs = [self.constant(np.array(n_steps)).name, "", *(value.name for value in start)]
        self.nodes.append(helper.make_node("Loop", inputs, results, body=body))
        return [Tensor(self, name) for name in results]
