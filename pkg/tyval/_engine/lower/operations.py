"""Lowering one pointwise node to kernel calls: None, narrow numbers, and the rewrites that change no bit."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._core.kernels import dispatch
from tyval._core.kernels.dispatch import Routine
from tyval._engine.lower import conversions
from tyval._engine.lower.conversions import computing_type, constant, round_to, widen
from tyval._engine.lower.routines import INVALID, OVERFLOW, SATURATED, cast, exact_cast, kernel
from tyval._language.ir.nodes import CastOptions
from tyval._language.ops import OPS, Op, kernel_name
from tyval._language.types.scalars import BOOL, F16, F32, I16, I64, JSON, format_of, is_heap, is_narrow

if TYPE_CHECKING:
    from tyval._engine.lower.graph import Graph, Leaf, Term
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_IN_C = ("inline", "loop", "c")
_ADAPTERS = ("convert", "adapt", "admit", "fit")
_COUNTED = ("shl", "shr", "rotl", "rotr")
_GROWING = ("add", "sub", "mul", "div", "floordiv", "fma", "hypot")
_EXPONENTIAL = ("pow", "exp", "exp2", "expm1", "sinh", "cosh", "round_digits")
_POLES = {"pow": 1, "div": 2, "floordiv": 2}
"""The operand, counted from 1, whose zero gives an infinity that is no overflow."""


def lower_pointwise(graph: Graph, node: Node, leaves: list[Leaf]) -> Leaf:
    """One element of a node of the pointwise or special form, from one element of each operand."""
    operands = tuple([leaf[0] for leaf in leaves])
    valid = None
    for leaf in leaves:
        if leaf[1] is not None:
            valid = graph.both(valid, leaf[1])
    type_ = node.type.element
    if valid is None and not (node.op.gives_none or type_ is JSON):
        return _compute(graph, node, operands), None
    if node.op.accepts_none and type_ is BOOL:
        return three_valued(graph, node.op.name == "bitand", *leaves)
    if valid is graph.false:
        return graph.undefined(type_), valid

    def present() -> list[Leaf]:
        data = _compute(graph, node, operands)
        return [(data, _presence(graph, node, operands, data))]

    is_total = not node.op.fails and node.op.form == "pointwise" and not is_narrow(type_)
    if is_total and not any(is_heap(term.type) for term in operands):
        return present()[0][0], valid
    return graph.when(valid, present, (type_,))[0]


def equals(graph: Graph, left: Term, right: Term, type_: Type) -> Term:
    if is_narrow(type_):
        left, right, type_ = widen(graph, left, type_), widen(graph, right, type_), computing_type(type_)
    return _apply(graph, OPS["eq"], type_, None, (left, right), BOOL, None)


def json_presence(graph: Graph, data: Term) -> Term:
    """Whether a JSON value is other than null."""
    return _apply(graph, OPS["json_present"], None, None, (data,), BOOL, None)


def _presence(graph: Graph, node: Node, operands: tuple[Term, ...], data: Term) -> Term | None:
    if node.op.name == "vec_mean":
        length = _apply(graph, OPS["vec_len"], node.args[0].type.element, None, operands, I64, node)
        return graph.apply(kernel("gt_i64"), (length, graph.const(0, I64)), BOOL)
    may_be_null = node.op.gives_none or node.args[0].type.element.kind in ("str", "host")
    return json_presence(graph, data) if data.type is JSON and may_be_null else None


def three_valued(graph: Graph, is_and: bool, left: Leaf, right: Leaf) -> Leaf:
    """`and` or `or` as SQL has them: one side that settles the answer is enough."""
    settles = []
    for data, valid in left, right:
        decisive = graph.false if valid is graph.false else graph.negate(data) if is_and else data
        settles.append(graph.both(decisive, valid) or decisive)
    is_settled = graph.either(*settles)
    both_valid = graph.both(left[1], right[1])
    return graph.negate(is_settled) if is_and else is_settled, both_valid and graph.either(is_settled, both_valid)


def _compute(graph: Graph, node: Node, operands: tuple[Term, ...]) -> Term:
    op, result = node.op, node.type.element
    name = op.name
    if op.form == "special":
        source = node.args[0].type.element
        if name in _ADAPTERS:
            return conversions.convert(graph, operands[0], source, result, node)
        if name == "bitcast":
            return conversions.bitcast(graph, operands[0], source, result)
        return conversions.lower_cast(graph, node, operands)

    at = _generic_position(op)
    generic = None if at is None else result if at < 0 else node.args[at].type.element
    if generic is None or not is_narrow(generic):
        return _native(graph, node, generic, node.attr, operands, result)

    wide = computing_type(generic)
    parameters = op.signatures[0].parameters
    operands = tuple(
        [widen(graph, x, generic) if role == "T" else x for x, role in zip(operands, parameters, strict=True)]
    )
    computed = _native(graph, node, wide, node.attr, operands, wide if result is generic else result)
    if result is not generic:
        return computed
    if generic.kind == "integer":
        return round_to(graph, (computed,), wide, CastOptions(generic, "toward_zero", node.attr or "wrap"), node, 0)
    if _overflows_wide_type(name, generic):
        floats = tuple([x for x, role in zip(operands, parameters, strict=True) if role == "T"])
        graph.apply(
            _overflow_watch(wide, len(floats), _POLES.get(name, 0)), (computed, *floats), BOOL, node, flags=True
        )
    policy = "ieee" if format_of(generic).encoding != "finite" else "saturate" if node.attr == "saturate" else "raise"

    def narrowed(rounding: str) -> list[Leaf]:
        options = CastOptions(generic, rounding, policy)
        return [(round_to(graph, (computed,), wide, options, node, OVERFLOW | INVALID | SATURATED), None)]

    if name == "nextafter":
        rises = graph.apply(kernel(f"lt_{wide}"), operands, BOOL)
        return graph.branch(rises, lambda: narrowed("up"), lambda: narrowed("down"))[0][0]
    return narrowed("nearest_even")[0][0]


def _overflows_wide_type(name: str, narrow: Type) -> bool:
    """Whether finite operands can give an infinity before the rounding, which would then take it for exact."""
    format_ = format_of(narrow)
    if format_.encoding != "ieee":
        return False
    reach = format_.max * max(format_.max, 1 / format_.smallest_subnormal)
    return name in _EXPONENTIAL or (name in _GROWING and reach > format_of(computing_type(narrow)).max / 2)


@functools.cache
def _overflow_watch(wide: Type, operand_count: int, pole: int) -> Routine:
    name = f"watch_overflow_{wide}"
    return Routine(name, dispatch.kernel_address(name), bytes([operand_count, pole]))


@functools.cache
def _generic_position(op: Op) -> int | None:
    """Which operand has the type T; -1 for the result."""
    signature = op.signatures[0]
    return None if not signature.over else signature.parameters.index("T") if "T" in signature.parameters else -1


def _native(
    graph: Graph, node: Node, generic: Type | None, policy: str | None, operands: tuple[Term, ...], result: Type
) -> Term:
    op = node.op
    if op.name == "pow" and operands[1].kind == "const":
        exponent = operands[1].payload
        if exponent == 2 or (result.kind == "integer" and 2 < (exponent or 0) < result.bits):
            return _by_squaring(graph, node, policy, operands, result)
    elif op.name in _COUNTED:
        assert generic is not None
        operands = operands[0], _count(graph, node, operands[1], generic)
    return _apply(graph, op, generic, policy, operands, result, node)


def _by_squaring(graph: Graph, node: Node, policy: str | None, operands: tuple[Term, ...], type_: Type) -> Term:
    """A constant power as products. On integers no product overflows unless the power does."""
    power = base = operands[0]
    for bit in f"{int(operands[1].payload.real):b}"[1:]:
        for factor in (power, base)[: 1 + int(bit)]:
            power = _apply(graph, OPS["mul"], type_, policy, (power, factor), type_, node)
            if power.site is node and power.must_run:
                power.shown = operands
    return power


def _count(graph: Graph, node: Node, count: Term, generic: Type) -> Term:
    """A shift's or a rotation's count, in the type of what it moves."""
    type_ = node.args[1].type.element
    if is_narrow(type_):
        count, type_ = widen(graph, count, type_), I16
    if node.op.fails:
        count = graph.apply(kernel(f"shift_count_{type_}"), (count,), type_, node, type_.signed)
    return count if type_ is generic else graph.apply(cast(type_, generic, "toward_zero", "wrap"), (count,), generic)


def _apply(
    graph: Graph,
    op: Op,
    generic: Type | None,
    policy: str | None,
    operands: tuple[Term, ...],
    result: Type,
    site: Node | None,
) -> Term:
    routine, fails, reads_heap = _bind(op, generic, policy)
    if routine is None:
        return constant(graph, 0, result) if op.name == "imag" else operands[0]
    if fails and op.name in ("floordiv", "mod") and operands[1].kind == "const" and (operands[1].payload or 0) > 0:
        fails = False
    made = graph.apply(routine, operands, result, site, fails)
    made.is_masked |= reads_heap
    return made


@functools.cache
def _bind(op: Op, generic: Type | None, policy: str | None) -> tuple[Routine | None, bool, bool]:
    """The routine, or None where the operation is trivial; whether it can fail; whether it follows references."""
    signature = op.signature_for(generic)
    assert signature is not None, f"{op.name} has no signature for {generic}"
    policy = policy if signature.policy else None
    fails = signature.fails and (policy in (None, "raise") or op.name in ("floordiv", "pow", "vec_dot"))
    if signature.home == "lowered":
        return None, False, False
    if signature.home not in _IN_C:
        from tyval._engine.lower.adapter_chains import heap_routine

        return heap_routine(op, generic, policy), fails, True
    name = kernel_name(op, generic, policy)
    if signature.home == "c" and generic is not None and generic.kind == "register":
        steps = exact_cast(F16, F32), kernel(f"{op.name}_f32"), cast(F32, F16, "nearest_even", "ieee")
        params = b"".join(step.packed() for step in steps)
        return Routine(name, dispatch.kernel_address(name), params, keeps=steps), False, False
    return kernel(name), fails, False
