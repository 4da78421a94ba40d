"""Running one node on known operands, in a plan like any other."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import Error, EvalError
from tyval._base.host_values import Payload
from tyval._base.limits import Limits
from tyval._core.runs.run import Run, Settings
from tyval._engine.execution.executable import Executable
from tyval._engine.lower.effort import STEPS_IN_UNIT, Effort
from tyval._engine.lower.plans import lower_entry
from tyval._engine.lower.scalar_plan import scalar_plan
from tyval._engine.specialize.budget import Budget, Meter
from tyval._engine.specialize.partial_values import Known, Partial, bulk, from_leaves, to_leaves
from tyval._engine.specialize.policy import FOLD_BYTES, FOLD_STEPS
from tyval._engine.specialize.shapes import settled, settled_call
from tyval._interop.masks import is_masked
from tyval._language.ir.nodes import CastOptions, Function, Module, Node
from tyval._language.ir.walk import all_nodes, call_components, copy_node, operands
from tyval._language.ops import OPS
from tyval._language.types.base import Type
from tyval._language.types.dims import variables
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._base.errors import Span
    from tyval._core.loops.scalar import ScalarPlan

_LOOP_UNITS = FOLD_STEPS // 64
_FREE_STEPS = 8 * FOLD_STEPS
"""For work other than calls and loop turns: enough for a few passes over the largest tensor that is folded."""

# Casts that between them raise each set of flags that a conversion can, the fewest flags first.
_FLAG_SOURCES = (
    (0.1, "f64", "f32", "nearest_even", "ieee"),
    (1e60, "f64", "f32", "nearest_even", "ieee"),
    (1e-60, "f64", "f32", "nearest_even", "ieee"),
    (math.nan, "f64", "u8", "toward_zero", "saturate"),
    (256, "i64", "u8", "toward_zero", "saturate"),
    (256, "i64", "u8", "toward_zero", "wrap"),
)


class Folded(NamedTuple):
    value: Partial | None
    """None if the node is left to the run."""
    flags: int = 0
    fails: bool = False


class Folder:
    def __init__(self, payload: Payload | None, memory: int | None, meter: Meter, effort: Effort) -> None:
        self._meter, self._effort = meter, effort
        # Without the payload's calls, a node that would reach one cannot be lowered, and so stays.
        limits = Limits(steps=FOLD_STEPS, memory=min(memory or FOLD_BYTES, FOLD_BYTES))
        self.settings = Settings(limits, payload and Payload(payload.constants), free_steps=_FREE_STEPS)
        self._plans: dict[Hashable, ScalarPlan | None] = {}
        self._operands: dict[Node, Sequence[Node]] = {}

    def operands(self, node: Node) -> Sequence[Node]:
        """The node's arguments, and what its regions use from outside."""
        if not node.regions:
            return node.args
        if node not in self._operands:
            self._operands[node] = list(dict.fromkeys(operands(node)))
        return self._operands[node]

    def fold(self, node: Node, values: Sequence[Partial], scope: Function, dims: Mapping[str, int]) -> Folded:
        """`values` are those of the node's `operands`, and `dims` the known shape variables of `scope`."""
        given = self.operands(node)
        arguments = [to_leaves(value, arg.type) for arg, value in zip(given, values, strict=True)]
        leaves = [leaf for argument in arguments for leaf in argument]
        nullable = tuple([any(leaf is None for leaf in argument) for argument in arguments])
        has_masks = any(map(is_masked, leaves))
        is_compound = bool(node.regions) or node.op.name == "call"
        what = node if is_compound else (node.op, node.type, node.attr, *[arg.type for arg in given])
        if fixed := _fixed_operands(node):
            what = (what, *[(at, node.args[at].attr) for at in fixed])
        has_shapes = is_compound or any(part.type.has_tensor for part in (node, *given))
        key = (what, nullable, has_masks, *(dims.items() if has_shapes else ()))
        if key not in self._plans:
            self._plans[key] = self._lower(node, scope, dims, nullable, has_masks)
        if (plan := self._plans[key]) is None:
            return Folded(None)

        spend = self._meter.spend
        spend("work_units", 1 + _LOOP_UNITS * is_compound + (0 if node.op.is_lookup else bulk(leaves)))
        run = Run(self.settings)
        run.effort = self._effort
        try:
            results = plan(run, leaves)
        except Error as error:
            return Folded(None, fails=isinstance(error, EvalError))
        finally:
            self._effort.spend(run.steps_taken // STEPS_IN_UNIT + _leaf_effort(node, len(leaves)))
        spend("work_units", bulk(results))
        if node.op.name == "bitcast" and node.type.kind == "float" and results[0] != results[0]:
            # A constant does not keep a NaN's bits, and these were chosen.
            return Folded(None)
        return Folded(from_leaves(results, node.type, self._meter), run.flags)

    def _lower(
        self, node: Node, scope: Function, dims: Mapping[str, int], nullable: Sequence[bool], has_masks: bool
    ) -> ScalarPlan | None:
        if scope.shape_variables and not _shape_variables(node).issubset(dims):
            return None
        given = self.operands(node)
        params = tuple([Node(OPS["param"], (), settled(operand.type, dims), "") for operand in given])
        fixed = _fixed_operands(node)
        inner = [part for region in node.regions for part in all_nodes(region)]
        kept = {part.args[at] for part in inner for at in _fixed_operands(part)}
        node = copy_node(node, {own: param for own, param in zip(given, params, strict=True) if own not in kept})
        if not node.regions:
            # The plan also serves nodes whose operands are not all the same value.
            node.args = tuple([given[at] if at in fixed else param for at, param in enumerate(params)])
        main = Function("main", params, None)
        main.body.nodes, main.body.results = [node], (node,)
        for part in all_nodes(main.body) if dims else ():
            for typed in (part, *(param for region in part.regions for param in region.params)):
                typed.type = settled(typed.type, dims)
            if part.op.name == "call":
                part.attr = settled_call(part.attr, dims)
        module = Module(main, ("result",))
        module.functions = {f.name: f for component in call_components(main)[:-1] for f in component}
        module.has_registered = any(part.type.element.kind == "registered" for part in (node, *params))
        try:
            lowered = lower_entry(Executable(module, self.settings).context, self._effort, main, nullable, has_masks)
            return scalar_plan(lowered.graph, lowered.callees, None, lowered.inputs, lowered.outputs)
        except Error:
            return None
        finally:
            # A limit ends the attempt, and never changes what is folded.
            self._effort.spend(0)


def _fixed_operands(node: Node) -> list[int]:
    """The positions of the constants on which its type may depend, and which must therefore stay constants."""
    if not any(overload.sees_constants for overload in node.op.overloads):
        return []
    return [at for at, arg in enumerate(node.args) if arg.op.name == "const" and not arg.type.has_tensor]


def _leaf_effort(node: Node, given: int) -> int:
    """A wide tuple or sum goes in and out a leaf at a time, and a tensor of them takes an operation for each."""
    return (given + node.type._leaves) // 8 * (12 if node.type.has_tensor else 1)


def _shape_variables(node: Node) -> frozenset[str]:
    made = [node, *(inner for region in node.regions for inner in all_nodes(region))]
    lengths = [dim for part in (*made, *operands(node)) for shape in shapes_in(part.type) for dim in shape]
    return variables(lengths + [dim for part in made if part.op.name == "call" for dim in part.attr.dims])


def flag_raisers(flags: int, span: Span | None) -> list[tuple[Node, int]] | None:
    """Small casts of constants that together raise exactly `flags`, each with its own; None if there are none.

    They stand in for folded work that would be costly to repeat, or that has no spelling.
    """
    chosen, missing = [], flags
    for cast, raised in _flag_sources():
        if raised & missing and not raised & ~flags:
            chosen.append((Node(cast.op, cast.args, cast.type, cast.attr, span), raised))
            missing &= ~raised
    return None if missing else chosen


@functools.cache
def _flag_sources() -> list[tuple[Node, int]]:
    folder, scope, sources = Folder(None, None, Meter(Budget()), Effort()), Function("", (), None), []
    for value, source, target, rounding, overflow in _FLAG_SOURCES:
        operand = Node(OPS["const"], (), Type(source), value)
        cast = Node(OPS["cast"], (operand,), Type(target), CastOptions(Type(target), rounding, overflow))
        sources.append((cast, folder.fold(cast, [Known(operand.type, value)], scope, {}).flags))
    return sources
