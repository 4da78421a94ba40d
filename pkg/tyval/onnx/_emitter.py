"""The module that an import builds: its constants, its new nodes, and what can be worked out at once."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.program import Program
from tyval._base.errors import ShapeError, UnsupportedError
from tyval._base.host_values import Payload
from tyval._engine.options import Options
from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ir.walk import call_components, free_nodes, is_ambient, operands
from tyval._language.types import dims
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BOOL, I64
from tyval._language.types.specs import from_dtype
from tyval.onnx._symbolic import MOST_ENTRIES
from tyval.onnx._wires import Wire

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from tyval._base.limits import Limits
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type


class NeedsValues(UnsupportedError):
    """The import can go on once every input's shape is given, and the values of `names`."""

    names: frozenset[str] = frozenset()


class Emitter:
    def __init__(self, taken: Iterable[str], limits: Limits) -> None:
        self.module = Module(Function("main", (), None), ())
        self.build = NodeBuilder(self.module.main.body)
        self.limits = limits
        self.constants: dict[str, Array] = {}
        self._taken = set(taken)
        self._numbers = itertools.count(1)

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            name = f"{wish}_{next(self._numbers)}"
        self._taken.add(name)
        return name

    def program(self, module: Module) -> Program:
        """The program of a module that this emitter's nodes make up, with the functions and weights that it uses."""
        functions = [function for component in call_components(module.main) for function in component]
        module.functions = {function.name: function for function in functions if function is not module.main}
        used = free_nodes(function.body for function in functions)
        module.externs = {node.attr: node.type for node in used if node.op.name == "extern"}
        constants = {name: self.constants[name] for name in module.externs}
        return Program(module, Options(payload=Payload(constants), limits=self.limits))

    def scalar(self, value: Any, element: Type = I64) -> Wire:
        if isinstance(value, Wire):
            return value
        if isinstance(value, dims.Polynomial):
            return Wire(self, self.build.dim(value), np.array(value, object))
        python: Any = {"bool": bool, "integer": int, "float": float, "complex": complex, "str": str}[element.kind]
        node = self.build.const(python(value), element)
        known = np.array(node.attr, object) if element in (I64, BOOL) else None
        return Wire(self, node, known, is_closed=True)

    def zero(self, element: Type) -> Wire:
        return self.scalar("" if element.kind == "str" else 0, element)

    def constant(self, array: Array, weight: str | None = None) -> Wire:
        """A weight, and any long tensor, goes to the payload."""
        element = from_dtype(array.dtype)
        if not array.ndim:
            return self.scalar(array.item(), element)
        type_ = tensor_of(element, array.shape)
        is_short = array.size <= MOST_ENTRIES
        known = array.astype(object) if is_short and element in (I64, BOOL) else None
        if is_short and (weight is None or known is not None):
            array = array.copy()
            array.flags.writeable = False
            return Wire(self, self.build.const(array, type_), known, is_closed=True)
        name = self.fresh(weight or "table")
        self.constants[name] = array
        return Wire(self, self.build.extern(name, type_), is_closed=True)

    def wire(self, node: Node, sources: Iterable[Wire], known: Array | None = None) -> Wire:
        """The result of a new node, or a simpler one of the same value."""
        if known is not None and known.size <= MOST_ENTRIES and known.shape == node.type.shape:
            if all(isinstance(entry, int) for entry in known.flat):
                return self.constant(known.astype(node.type.element.dtype))
            if not known.ndim and known.item() is not None:
                return self.scalar(known.item())
        else:
            known = None
        is_closed = all(source.is_closed for source in sources)
        return Wire(self, node, None if is_closed else known, is_closed=is_closed)

    def emit(self, name: str, args: Sequence[Wire], type_: Type, attr: Any = None, known: Array | None = None) -> Wire:
        return self.wire(self.build.emit(name, [arg.node for arg in args], type_, attr), args, known)

    def vector(self, items: Sequence[Any], element: Type = I64) -> Wire:
        if not items:
            return self.constant(np.empty(0, element.dtype))
        wires = [self.scalar(item, element) for item in items]
        known = np.array([wire.dim for wire in wires], object) if element is I64 else None
        return self.emit("pack", wires, tensor_of(element, (len(wires),)), known=known)

    def arange(self, count: Wire | int) -> Wire:
        count = self.scalar(count)
        if isinstance(count.dim, int) and count.dim < 0:
            raise ShapeError(f"a length cannot be negative, and this one is {count.dim}")
        if isinstance(count.dim, int) and count.dim <= MOST_ENTRIES:
            return self.constant(np.arange(count.dim, dtype=np.int64))
        return self.emit("arange", [count], tensor_of(I64, (count.dim,)))

    def product(self, lengths: Iterable[Wire | int]) -> Wire:
        return self.scalar(math.prod(lengths))

    def evaluate(self, wire: Wire) -> Array:
        """The value of a closed wire."""
        if wire.is_stored:
            value = wire.node.attr if wire.node.op.name == "const" else self.constants[wire.node.attr]
        else:
            main = Function("main", (), None)
            main.body.nodes = [node for node in _cone(wire.node) if not is_ambient(node)]
            main.body.results = (wire.node,)
            value = self.program(self.module.with_main(main, ("result",)))()
        return np.asarray(value, wire.element.dtype)

    def needs(self, wire: Wire, what: str) -> NeedsValues:
        """The error for an operand that decides a rank or an axis, and that only the run knows."""
        inputs = set(self.module.main.body.params)
        names = sorted(node.attr for node in _cone(wire.node) if node in inputs)
        source = f"the value of {', '.join(names)}" if names else "the inputs' shapes, or on a loop's state"
        advice = f"pass {'values' if names else 'shapes'}= to load, or use an Evaluator"
        error = NeedsValues(f"{what} must be known before the run, but depends on {source}; {advice}")
        error.names = frozenset(names)
        return error


def _cone(result: Node) -> list[Node]:
    """A node and all that it rests on, operands first."""
    order, seen = [], {result}
    path = [(result, iter(operands(result)))]
    while path:
        node, remaining = path[-1]
        if (operand := next((other for other in remaining if other not in seen), None)) is None:
            order.append(node)
            path.pop()
        else:
            seen.add(operand)
            path.append((operand, iter(operands(operand))))
    return order
