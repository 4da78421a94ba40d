"""Running a model one node at a time, to see or to change what each gives. The audit rests on this.

(a) Each node of the main graph, in the order in which it runs:

    model = Model("model.onnx")                      # from tyval.onnx._reading: a path, bytes or a ModelProto
    for step in observe(model, feeds):
        step.name, step.operator, step.outputs       # outputs: {tensor name: array}, of every element type

(b) The same at reduced precision:

    observe(model, feeds, lambda name, array: tv.quantize(array, "bf16"))

The function gets each float weight once, just before the first node that reads it, and each node's float outputs
before any other node reads them, `Constant` nodes included. The model's inputs are left alone. Arrays are read-only,
may be empty or of rank 0, and may be of any float type. The function gives an array of the same shape, which is
brought to the dtype of its argument. `Step.outputs` holds the changed values, and `Step.computed` those before the
change. `model.weights()` names the weights, and `model.outputs` the model's outputs.

A run holds only the tensors that a later node reads. So `zip(observe(model, feeds), observe(model, feeds, rounded))`
compares two runs in little memory. A node with a body (`If`, `Loop`, a function) is one step.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import ShapeError, shorten, unknown_name
from tyval._base.limits import DEFAULT_LIMITS, Limits
from tyval._language.types.specs import from_dtype
from tyval.onnx import _graphs as graphs
from tyval.onnx._feeding import all_arrays
from tyval.onnx._importer import run_node

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping

    from tyval._interop.masks import Array
    from tyval.onnx._reading import Model


class Step(NamedTuple):
    name: str
    """The node's own, or else its first output's. It comes from the file, so it may hold any character."""
    operator: str
    outputs: dict[str, Array]
    computed: dict[str, Array]


def observe(
    model: Model,
    feeds: Mapping[str, Any],
    change: Callable[[str, Array], Any] | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Step]:
    graphs.require_operators(model, model.graph.node, model.opsets)
    nodes, values, weights = graphs.in_order(model.graph.node), all_arrays(model, feeds), model.weights()
    readers = Counter(name for node in nodes for name in set(graphs.reads(node)))

    def changed(name: str, array: Array) -> Array:
        if change is None or from_dtype(array.dtype).kind != "float":
            return array
        made = np.asarray(change(name, array), array.dtype)
        if made.shape != array.shape:
            raise ShapeError(f"the change took {shorten(name)} from the shape {array.shape} to {made.shape}")
        return made

    for node in nodes:
        names = dict.fromkeys(graphs.reads(node))
        for name in names:
            if name not in values:
                if name not in weights:
                    known = map(graphs.printable, [*values, *weights])
                    raise unknown_name("tensor", graphs.printable(name), known)._about(graphs.describe(node))
                values[name] = changed(name, model.weight(name))
        computed = run_node(model, node, {name: values[name] for name in names}, limits)
        for name, array in computed.items():
            computed[name] = array.view()
            computed[name].flags.writeable = False
        outputs = {name: changed(name, array) for name, array in computed.items()}
        values.update(outputs)
        readers.subtract(names.keys())
        for name in (*names, *outputs):
            if not readers[name]:
                values.pop(name, None)
        yield Step(node.name or next(iter(outputs), ""), node.op_type, outputs, computed)
