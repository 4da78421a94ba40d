"""Lowering adapters, casts and constants."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._core.values.value import Box, describe, is_exactly
from tyval._engine.lower.adapter_chains import adapter_steps
from tyval._engine.lower.fold import fold
from tyval._engine.lower.routines import ALL_FLAGS, FLUSHED, INEXACT, cast, exact_cast, kernel, word_of
from tyval._language.ir.nodes import CastOptions
from tyval._language.types.catalog import adapter_class, widens
from tyval._language.types.scalars import (
    BOOL,
    C64,
    F32,
    F64,
    I16,
    U8,
    U16,
    U32,
    U128,
    format_of,
    is_custom,
    is_heap,
    is_narrow,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._engine.lower.graph import Graph, Term
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


def constant(graph: Graph, value: Any, type_: Type) -> Term:
    """The term for an IR constant of a scalar type."""
    if type_ is F64:
        value = float(value)
    elif type_.kind == "float":
        value = nearest(value, type_)
    elif type_.kind == "complex":
        value = complex(nearest(value.real, type_.part), nearest(value.imag, type_.part))
    elif type_.kind == "register":
        bits, value = value.to_bytes(16, "little"), Box()
        value._fill_bytes(describe(type_), bits)
    return graph.const(value, type_)


def nearest(number: float, type_: Type) -> float:
    if type_ is F64 or (abs(number) <= 2**53 and is_exactly(float(number), describe(type_))):
        return float(number)
    source, size = (U128, abs(number)) if isinstance(number, int) else (F64, number)
    rounded, _ = fold(cast(source, type_, "nearest_even", "ieee"), (source,), type_, [size])
    return number if rounded is None else rounded if size == number else -rounded


@functools.lru_cache(maxsize=256)
def computing_type(type_: Type) -> Type:
    """The type that arithmetic on a narrow number runs in."""
    if type_.kind == "integer":
        return I16
    if type_.kind == "complex":
        return C64
    format_ = format_of(type_)
    # Rounding to f32 first is harmless if it has twice the precision, over the whole range.
    rounds_once = format_.mantissa_bits <= 10 and format_.smallest_subnormal >= 2.0**-100
    return F32 if rounds_once or not is_custom(type_) else F64


def widen(graph: Graph, term: Term, type_: Type) -> Term:
    """A narrow number in its computing type."""
    wide = computing_type(type_)
    if type_.kind == "complex":
        return joined(graph, [widen(graph, part, type_.part) for part in parts_of(graph, term, type_)], wide)
    rounded = graph.rounded.get(term)
    if rounded is not None and rounded.type is wide:
        # The rounding now happens in `rounded`, and the code is made only if something else needs it.
        rounded.must_run, term.must_run = rounded.must_run or term.must_run, False
        return rounded
    return graph.apply(exact_cast(type_, wide), (term,), wide)


def parts_of(graph: Graph, term: Term, type_: Type) -> list[Term]:
    """A complex number's. A narrow one has no kernels, and is two codes in a word."""
    if not is_narrow(type_):
        return [graph.apply(kernel(name, type_), (term,), type_.part) for name in ("real", "imag")]
    high = graph.apply(kernel("shr", U32), (term, graph.const(16, U32)), U32)
    return [graph.apply(cast(U32, U16, "toward_zero", "wrap"), (word,), type_.part) for word in (term, high)]


def joined(graph: Graph, parts: Sequence[Term], type_: Type) -> Term:
    """The inverse of `parts_of`."""
    if not is_narrow(type_):
        return graph.apply(kernel("complex", type_), tuple(parts), type_)
    low, high = (graph.apply(exact_cast(U16, U32), (part,), U32) for part in parts)
    high = graph.apply(kernel("shl", U32), (high, graph.const(16, U32)), U32)
    return graph.apply(kernel("bitor", U32), (low, high), type_)


def round_to(
    graph: Graph,
    operands: tuple[Term, ...],
    source: Type,
    options: CastOptions,
    site: Node,
    report: int,
    forbid: int = 0,
) -> Term:
    """One cast. Where `widen` could undo it, the same rounding is also made ready in the source's own type."""
    target, rounding, policy, seed = options
    fails = policy == "raise" or bool(forbid)
    routine = cast(source, target, rounding, policy, report, forbid, seed or 0)
    before = len(graph.block.terms)
    code = graph.apply(routine, operands, target, site, fails, bool(report))
    is_new = code.kind == "kernel" and len(graph.block.terms) > before
    if is_new and target.kind == "float" and is_narrow(target) and computing_type(target) is source:
        routine = cast(source, target, rounding, policy, report, forbid, seed or 0, "source")
        graph.rounded[code] = graph.twin_before(code, routine, source)
    return code


def lower_cast(graph: Graph, node: Node, operands: tuple[Term, ...]) -> Term:
    source, options = node.args[0].type.element, node.attr
    if node.op.name == "cast":
        return round_to(graph, operands, source, options, node, ALL_FLAGS)
    routine = cast(source, *options[:3], ALL_FLAGS, 0, options.seed or 0, "source")
    return graph.apply(routine, operands, source, node, True)


def bitcast(graph: Graph, term: Term, source: Type, target: Type) -> Term:
    if source.kind == target.kind == "register":
        return term
    if target.bits < 8:
        mask = graph.const(2**target.bits - 1, U8)
        return graph.apply(kernel("bitand", U8), (term, mask), target)
    return graph.apply(kernel("bitor", word_of(target)), (term, term), target)


def convert(graph: Graph, term: Term, source: Type, target: Type, site: Node) -> Term:
    """The catalog's adapter. `site` is an `adapt`, `convert`, `admit` or `fit` node, which says how strict it is."""
    mode = site.op.name
    if source is target or source.kind == target.kind == "register":
        return term
    if is_heap(source) or is_heap(target):
        return _through_steps(graph, term, source, target, site)
    if target.kind == "complex":
        given = parts_of(graph, term, source) if source.kind == "complex" else [term]
        parts = [convert(graph, part, source.part, target.part, site) for part in given]
        return joined(graph, [*parts, graph.const(0.0, target.part)][:2], target)
    if target is BOOL:
        if is_narrow(source):
            term, source = widen(graph, term, source), computing_type(source)
        return graph.apply(kernel("ne", source), (term, constant(graph, 0, source)), BOOL)
    if widens(source, target):
        if source.kind == "float" and is_narrow(source) and computing_type(source) is target:
            return widen(graph, term, source)
        return graph.apply(exact_cast(source, target), (term,), target)

    to_integer = target.kind == "integer"
    policy = "raise" if adapter_class(source, target) == "B" else "wrap" if to_integer else "ieee"
    options = CastOptions(target, "toward_zero" if to_integer else "nearest_even", policy)
    if mode == "fit":
        vanishing = FLUSHED if source.kind == "float" else 0
        return round_to(graph, (term,), source, options, site, 0, INEXACT if to_integer else vanishing)
    return round_to(graph, (term,), source, options, site, ALL_FLAGS, INEXACT if to_integer and mode == "admit" else 0)


def _through_steps(graph: Graph, term: Term, source: Type, target: Type, site: Node) -> Term:
    original = term
    for step in adapter_steps(source, target, refuse_fraction=site.op.name == "admit"):
        shown = () if term is original else (original,)
        term = graph.apply(step.routine, (term,), step.result, site, step.fails, step.flags, shown)
        if term.kind == "kernel":
            term.is_masked = True
    return term
