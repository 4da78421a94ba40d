"""Lowering one pointwise node to kernel calls: None, narrow numbers, and the rewrites that change no bit."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._core.kernels.dispatch import Routine
from tyval._engine.lower import cells, conversions
from tyval._engine.lower.adapter_chains import options_of_vec
from tyval._engine.lower.bound_operands import apply_bound
from tyval._engine.lower.conversions import computing_type, constant, round_to, widen
from tyval._engine.lower.routines import (
    INVALID,
    OVERFLOW,
    SATURATED,
    cast,
    compound,
    exact_cast,
    kernel,
    routine_of,
    with_parameters,
)
from tyval._language.ir.nodes import CastOptions
from tyval._language.ops import OPS, Instance, Op
from tyval._language.types.base import items_of
from tyval._language.types.scalars import BOOL, C64, F16, F32, I16, I64, JSON, STR, U128, format_of, is_heap, is_narrow

if TYPE_CHECKING:
    from tyval._engine.lower.graph import Graph, Leaf, Term
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


def lower_pointwise(graph: Graph, node: Node, leaves: list[Leaf]) -> Leaf:
    """One element of a node of the pointwise or special form, from one element of each operand."""
    first, last = leaves[0], leaves[-1]
    if first[1] is last[1] is None and (count := len(leaves)) <= 2 and node.op.form == "pointwise":
        type_, args = node.type.element, node.args
        if lone := _lone_routine(node.op, args[0].type.element, args[-1].type.element, count, type_, node.attr):
            routine, fails, reads_heap = lone
            made = graph.apply(routine, (first[0], last[0]) if count == 2 else (first[0],), type_, node, fails)
            if reads_heap:
                made.is_masked = True
            return made, None
    operands = tuple([leaf[0] for leaf in leaves])
    valid = None
    for _, flag in leaves:
        if flag is not None:
            valid = graph.both(valid, flag)
    type_ = _kernel_result(node)
    if valid is None and not (node.op.gives_none or type_ is JSON):
        return _compute(graph, node, operands), None
    if node.op.accepts_none and type_ is BOOL:
        return three_valued(graph, not node.op.settled_by, *leaves)
    if valid is graph.false:
        return graph.undefined(type_), valid

    def present() -> list[Leaf]:
        if node.op.located_by:
            return [_located(graph, node, operands)]
        data = _compute(graph, node, operands)
        return [(data, _presence(graph, node, operands, data))]

    is_total = not node.op.fails and node.op.form == "pointwise" and not is_narrow(type_)
    if is_total and not any(is_heap(term.type) for term in operands):
        return present()[0][0], valid
    return graph.when(valid, present, (type_,))[0]


@functools.lru_cache(maxsize=1024)
def _lone_routine(
    op: Op, first: Type, last: Type, count: int, result: Type, policy: str | None
) -> tuple[Routine, bool, bool] | None:
    """What `_routine_for` gives, where a node on numbers or text is one kernel whatever its operands are."""
    if any(type_ is not STR and (is_narrow(type_) or not type_.bits) for type_ in (first, last, result)):
        return None
    instance = op.resolve((first, last)[:count], result)
    assert instance and instance.overload, f"{op.name} does not take {first} and {last}"
    overload = instance.overload
    if op.gives_none or op.name == "pow" or overload.binder or overload.parameters[-1] == "count":
        return None
    routine, fails, reads_heap = _routine_for(instance, policy)
    return None if routine is None or (fails and op.pole == 1) else (routine, fails, reads_heap)


def _kernel_result(node: Node) -> Type:
    element = node.type.element
    return items_of(element.part) if element.kind == "list" else element


def equals(graph: Graph, left: Term, right: Term, type_: Type) -> Term:
    if is_narrow(type_):
        left, right, type_ = widen(graph, left, type_), widen(graph, right, type_), computing_type(type_)
    return _apply(graph, _row_at("eq", type_), (left, right), BOOL, None)


def json_presence(graph: Graph, data: Term) -> Term:
    """Whether a JSON value is other than null."""
    return _apply(graph, _row_at("json_present", None), (data,), BOOL, None)


def _presence(graph: Graph, node: Node, operands: tuple[Term, ...], data: Term) -> Term | None:
    if node.op.name == "vec_mean":
        length = cells.length_of(graph, operands[0])
        return graph.apply(kernel("gt", I64), (length, graph.const(0, I64)), BOOL)
    may_be_null = node.op.gives_none or (node.op.is_adapter and node.args[0].type.element.kind in ("str", "host"))
    return json_presence(graph, data) if data.type is JSON and may_be_null else None


def _located(graph: Graph, node: Node, operands: tuple[Term, ...]) -> Leaf:
    finder = OPS[node.op.located_by].resolve(tuple([term.type for term in operands]))
    assert finder is not None
    place = _apply(graph, finder, operands, U128, node)
    is_found = _apply(graph, _row_at("ne", U128), (place, graph.const(0, U128)), BOOL, None)
    return _apply(graph, _row_at("text_at", None), (operands[0], place), operands[0].type, node), is_found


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
    op, result = node.op, _kernel_result(node)
    if op.form == "conversion":
        source = node.args[0].type.element
        if op.is_adapter:
            return conversions.convert(graph, operands[0], source, result, node)
        if node.attr is None:
            return conversions.bitcast(graph, operands[0], source, result)
        return conversions.lower_cast(graph, node, operands)

    instance = op.resolve(tuple([arg.type.element for arg in node.args]), result)
    assert instance and instance.overload, f"{op.name} does not take {node.args}"
    generic, parameters = instance.generic, instance.overload.parameters
    if generic is None or not is_narrow(generic):
        return _native(graph, node, instance, operands, result)

    if generic.kind == "complex":
        return _on_narrow_complex(graph, node, instance, operands, result)
    wide = computing_type(generic)
    operands = tuple(
        [widen(graph, x, generic) if role == "T" else x for x, role in zip(operands, parameters, strict=True)]
    )
    computed = _native(graph, node, _row_at(op.name, wide), operands, wide if result is generic else result)
    if result is not generic:
        return computed
    if generic.kind == "integer":
        return round_to(graph, (computed,), wide, CastOptions(generic, "toward_zero", node.attr or "wrap"), node, 0)
    if _overflows_wide_type(op, generic):
        floats = tuple([x for x, role in zip(operands, parameters, strict=True) if role == "T"])
        watch = compound(f"watch_overflow_{wide}", bytes([len(floats), 0 if op.pole is None else op.pole + 1]))
        graph.apply(watch, (computed, *floats), BOOL, node, flags=True)
    policy = "ieee" if format_of(generic).encoding != "finite" else "saturate" if node.attr == "saturate" else "raise"

    def narrowed(rounding: str) -> list[Leaf]:
        options = CastOptions(generic, rounding, policy)
        return [(round_to(graph, (computed,), wide, options, node, OVERFLOW | INVALID | SATURATED), None)]

    if op.name == "nextafter":
        rises = graph.apply(kernel("lt", wide), operands, BOOL)
        return graph.branch(rises, lambda: narrowed("up"), lambda: narrowed("down"))[0][0]
    return narrowed("nearest_even")[0][0]


def _on_narrow_complex(graph: Graph, node: Node, instance: Instance, operands: tuple[Term, ...], result: Type) -> Term:
    """It computes in `c64`, and each part of the result is rounded back."""
    operands = tuple([widen(graph, x, arg.type.element) for x, arg in zip(operands, node.args, strict=True)])
    wide = computing_type(result) if is_narrow(result) else result
    computed = _native(graph, node, _row_at(instance.op.name, C64), operands, wide)
    if wide is result:
        return computed
    options = CastOptions(result.part, "nearest_even", "ieee")
    parts = conversions.parts_of(graph, computed, C64) if wide is C64 else [computed]
    rounded = [round_to(graph, (part,), F32, options, node, OVERFLOW) for part in parts]
    return conversions.joined(graph, rounded, result) if wide is C64 else rounded[0]


def _overflows_wide_type(op: Op, narrow: Type) -> bool:
    """Whether finite operands can give an infinity before the rounding, which would then take it for exact."""
    format_ = format_of(narrow)
    if format_.encoding != "ieee":
        return False
    reach = format_.max * max(format_.max, 1 / format_.smallest_subnormal)
    return op.growth == "exponential" or (
        op.growth == "polynomial" and reach > format_of(computing_type(narrow)).max / 2
    )


def _row_at(name: str, generic: Type | None) -> Instance:
    return Instance(OPS[name], OPS[name].overload_for(generic), generic)


def _native(graph: Graph, node: Node, instance: Instance, operands: tuple[Term, ...], result: Type) -> Term:
    """For a type that has kernels of its own."""
    assert instance.overload is not None
    if node.op.name == "pow" and operands[1].kind == "const":
        exponent = operands[1].payload
        if exponent == 2 or (result.kind == "integer" and 2 < (exponent or 0) < result.bits):
            return _by_squaring(graph, node, operands, result)
    elif instance.overload.parameters[-1] == "count":
        operands = operands[0], _count(graph, node, operands[1], result)
    return _apply(graph, instance, operands, result, node, node.attr)


def _by_squaring(graph: Graph, node: Node, operands: tuple[Term, ...], type_: Type) -> Term:
    """A constant power as products. On integers no product overflows unless the power does."""
    power = base = operands[0]
    for bit in f"{int(operands[1].payload.real):b}"[1:]:
        for factor in (power, base)[: 1 + int(bit)]:
            power = _apply(graph, _row_at("mul", type_), (power, factor), type_, node, node.attr, operands)
    return power


def _count(graph: Graph, node: Node, count: Term, generic: Type) -> Term:
    """A shift's or a rotation's count, in the type of what it moves."""
    type_ = node.args[1].type.element
    if is_narrow(type_):
        count, type_ = widen(graph, count, type_), I16
    if node.op.fails:
        count = graph.apply(kernel("shift_count", type_), (count,), type_, node, type_.part.signed)
    if type_ is generic:
        return count
    lane = generic.part
    count = count if type_ is lane else graph.apply(cast(type_, lane, "toward_zero", "wrap"), (count,), lane)
    return count if lane is generic else graph.apply(kernel("reg_splat", generic), (count,), generic)


def _apply(
    graph: Graph,
    instance: Instance,
    operands: tuple[Term, ...],
    result: Type,
    site: Node | None,
    policy: str | None = None,
    shown: tuple[Term, ...] = (),
) -> Term:
    op, overload = instance[:2]
    assert overload is not None
    if overload.home == "lowered" and op.name in cells.ON_VECS:
        return cells.ON_VECS[op.name](graph, site, *operands)
    if op.searches:
        from tyval._engine.lower.members import lower_search

        return lower_search(graph, instance, operands, site)
    if overload.binder:
        return apply_bound(graph, instance, operands, result, site)
    routine, fails, reads_heap = _routine_for(instance, policy)
    if routine is None:
        return constant(graph, 0, result) if op.name == "imag" else operands[0]
    if fails and op.pole == 1 and operands[1].kind == "const" and (operands[1].payload or 0) > 0:
        fails = False
    made = graph.apply(routine, operands, result, site, fails, shown=shown)
    made.is_masked |= reads_heap
    return made


@functools.cache
def _routine_for(instance: Instance, policy: str | None) -> tuple[Routine | None, bool, bool]:
    """The routine, or None where the operation is trivial; whether it can fail; whether it follows references."""
    op, overload, generic, _ = instance
    assert overload is not None
    if overload.home == "lowered":
        return None, False, False
    instance = instance._replace(policy=policy if overload.policy else None)
    parameters, result = overload.instantiate(generic)
    if generic and generic.kind == "vec" and generic.part.kind == "float":
        routine = with_parameters(instance, *options_of_vec(instance))
    elif generic and generic.kind == "register" and overload.home == "c":
        steps = exact_cast(F16, F32), kernel(op.name, F32), cast(F32, F16, "nearest_even", "ieee")
        routine = with_parameters(instance, b"".join(step.packed() for step in steps), steps)
    else:
        routine = routine_of(instance)
    return routine, instance.fails, any(map(is_heap, (*parameters, result)))
