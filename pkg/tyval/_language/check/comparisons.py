"""Comparisons, which are exact wherever bringing both sides to one type would fail, and `in`."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import operator
from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError, LimitError, TypeMismatch
from tyval._language.check import exact, weak
from tyval._language.check.coercion import (
    adapt,
    convert,
    extract,
    fields_of,
    from_vec,
    is_logical,
    is_text_literal,
    is_time,
    listed_if_written,
    meeting_type,
    settle,
    strengthen,
    time_in_json,
    widen,
)
from tyval._language.check.constants import constant_of, written_items
from tyval._language.check.containers import contained, involves_nested, related
from tyval._language.check.equality import equal_structures
from tyval._language.check.levels import as_text, has_levels
from tyval._language.check.member_tables import among_constants, among_elements
from tyval._language.check.pointwise import binary, call, uniform
from tyval._language.check.weak import Computed, Fields, Literal, Literals, Value, Weak, WrittenNone
from tyval._language.ir.nodes import Node, Reduction, Region
from tyval._language.ops import OPS
from tyval._language.types.base import brief, is_collection, list_of
from tyval._language.types.catalog import widens
from tyval._language.types.promotion import NUMERIC, common_type
from tyval._language.types.scalars import (
    BOOL,
    C128,
    F32,
    F64,
    I64,
    JSON,
    SCALARS,
    STR,
    U64,
    UNIT,
    format_of,
    integer_of,
    integer_range,
    is_narrow,
    is_real,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type

_COMPARISONS = {op.holds_if: op for op in OPS.values() if op.holds_if}
_NAMES = {op.symbol: op.name for op in _COMPARISONS.values()}
_MIRRORED = {
    op.name: mirror.name
    for op in _COMPARISONS.values()
    for mirror in _COMPARISONS.values()
    if set(mirror.holds_if) == set(op.holds_if.translate(str.maketrans("<>", "><")))
}
_PLAIN = {type_ for type_ in SCALARS.values() if is_real(type_) and not is_narrow(type_)} | {STR, BOOL}


def _holds(name: str, order: str) -> bool:
    """Whether a comparison is true of operands in this order: `<`, `=` or `>`."""
    return order in OPS[name].holds_if


def _is_equality(name: str) -> bool:
    return _holds(name, "<") == _holds(name, ">")


def relate(cx: Checker, symbol: str, left: Value, right: Value) -> Node:
    """One step of a chain of comparisons."""
    if symbol in ("in", "not in"):
        holds = _membership(cx, left, right)
    elif symbol in ("is", "is not") and type(constant_of(right)) is bool:
        holds = _is_the_bool(cx, left, right)
    elif (tested := tested_for_none(symbol, left, right)) is None:
        return compare(cx, _NAMES[symbol], left, right)
    elif isinstance(tested, Literal):
        holds = cx.build.const(tested.value is None, BOOL)
    else:
        holds = cx.build.is_none(settle(cx, tested))
    return cx.build.apply("invert", holds) if symbol in ("!=", "is not", "not in") else holds


def _is_the_bool(cx: Checker, value: Value, truth: Value) -> Node:
    """Unlike `==`, this is False of None."""
    if value.type.element not in (BOOL, JSON, UNIT):
        raise TypeMismatch(f"{brief(value.type.element)} is never True or False; compare values with `==`")
    return cx.build.or_false(compare(cx, "eq", value, truth))


def _in_order(cx: Checker, name: str, lefts: Sequence[Value], rights: Sequence[Value]) -> Node:
    """Tuples, by the first fields that differ."""
    build, holds = cx.build, compare(cx, name, lefts[-1], rights[-1])
    cx.spend(16 * len(lefts), "this comparison")
    if len(lefts) > cx.limits.nesting:
        raise LimitError("these tuples have too many fields to be put in order", field="nesting")
    for left, right in zip(lefts[-2::-1], rights[-2::-1], strict=True):
        arms = Region(), Region()
        arms[0].results, arms[1].results = (holds,), (compare(cx, name, left, right),)
        holds = build.branch("if", compare(cx, "eq", left, right), arms, broadcasts=True)
    return holds


def tested_for_none(symbol: str, left: Value, right: Value) -> Value | None:
    """The operand of which a comparison asks whether it is None, if it asks that."""
    if symbol not in ("==", "!=", "is", "is not"):
        return None
    return left if type(right) is WrittenNone else right if type(left) is WrittenNone else None


def compare(cx: Checker, name: str, left: Value, right: Value) -> Node:
    if isinstance(left, Node) and left.type.element in _PLAIN and (node := uniform(cx, OPS[name], left, right)):
        return node
    if involves_nested(left, right):
        return related(cx, OPS[name], left, right, functools.partial(compare, cx, "eq"))
    if exact.is_exact(left) or exact.is_exact(right):
        left, right = _exactly_or_as_floats(cx, left, right)
    left, right = _read_beside(cx, left, right), _read_beside(cx, right, left)
    if _precedence(left) < _precedence(right):
        name, left, right = _MIRRORED[name], right, left
    if isinstance(left, Literal) and isinstance(right, Literal):
        if left.value is None or right.value is None:
            return cx.build.const(None, BOOL)
        if _is_equality(name) or "complex" not in (left.kind, right.kind):
            return cx.build.const(getattr(operator, name)(left.value, right.value), BOOL)
    if isinstance(right, Weak) and right.kind == "none":
        nones = _none_like(cx, settle(cx, left))
        return cx.build.apply("bitxor", nones, strengthen(cx, right, BOOL)) if isinstance(right, Computed) else nones
    if isinstance(right, Fields) or left.type.element.kind in ("tuple", "sum", "unit"):
        if not _is_equality(name):
            element = left.type.element
            if len(element.fields) == len(right.type.fields) > 0 and element.kind == "tuple":
                return _in_order(cx, name, cx.fields(left), cx.fields(right))
            raise TypeMismatch(f"{element} has no order; it compares only with == and !=", source=element)
        same = equal_structures(cx, left, right, lambda first, second: compare(cx, "eq", first, second))
        return same if _holds(name, "=") else cx.build.apply("invert", same)
    if isinstance(left, Weak) and isinstance(right, Weak) and weak.RANK[left.kind] < weak.RANK[right.kind]:
        left = strengthen(cx, left, right.type.element)

    node = settle(cx, left)
    element = node.type.element
    if element is JSON:
        return _with_json(cx, name, node, right)
    if isinstance(right, Weak) and element.kind in NUMERIC and weak.can_take(right, element):
        if isinstance(right, Literal):
            return _with_literal(cx, name, node, right)
        if element.kind != "integer":
            return _with_computed(cx, name, node, right)
        right = _in_type_if_it_fits(cx, right, element)
    are_integers = isinstance(right, Node) and element.kind == right.type.element.kind == "integer"
    if are_integers and not common_type(element, right.type.element):
        return _across_signs(cx, name, node, settle(cx, right))
    return settle(cx, binary(cx, OPS[name], node, right))


def _read_beside(cx: Checker, value: Value, other: Value) -> Value:
    """A text literal in a type that holds it, where the other operand's has too short a range or too coarse a unit."""
    if is_text_literal(value) and isinstance(other, Node) and (family := other.type.element._family):
        wider = family.types_for_comparing(other.type.element)
        for type_ in (other.type.element, *wider) if wider else ():
            with contextlib.suppress(ConversionError):
                return adapt(cx, value, type_)
    return value


def _exactly_or_as_floats(cx: Checker, left: Value, right: Value) -> list[Value]:
    """Beside a float that has no digits to read, an exact number is its nearest `f64`."""
    values = exact.joined(cx, (left, right), (left if exact.is_exact(left) else right).type.element)
    if not any(isinstance(value, Literal) or value.type.element.kind == "float" for value in values):
        return values
    if any(isinstance(value, Weak) and value.kind == "none" for value in values):
        return values
    return [widen(cx, settle(cx, value), F64) if exact.is_exact(value) else value for value in values]


def _precedence(value: Value) -> int:
    """Which operand goes on the left, so that each special case is written once."""
    if isinstance(value, Node):
        return 4 if value.type.element is JSON else 3
    return 0 if value.kind == "none" else 1 if isinstance(value, Literal) else 2


def _none_like(cx: Checker, node: Node) -> Node:
    """A None for each element of `node`."""
    return cx.build.apply("bitxor", cx.build.pointwise(OPS["is_none"], (node,), BOOL), cx.build.const(None, BOOL))


def _in_type_if_it_fits(cx: Checker, value: Weak, element: Type) -> Node:
    is_known_to_fit = isinstance(value, Literals) and all(weak.fits(item, element) for item in value.items)
    return strengthen(cx, value, element) if is_known_to_fit else settle(cx, value)


def _rounds_literals(element: Type) -> bool:
    return element.part.bits >= 16


def _with_literal(cx: Checker, name: str, node: Node, literal: Literal) -> Node:
    build, element, number = cx.build, node.type.element, literal.value
    if weak.fits(number, element) and (element.kind == "integer" or _rounds_literals(element)):
        return settle(cx, binary(cx, OPS[name], node, literal))
    if element.kind == "integer":
        # The answer is the same for every value, but None must still flow through.
        high = integer_range(element)[1]
        holds = _holds(name, "<" if number > high else ">")
        return build.apply("le" if holds else "gt", node, build.const(high, element))
    if isinstance(number, int):
        number = _float_with_the_same_answers(name, number)
    if element.kind == "complex":
        return settle(cx, call(cx, name, widen(cx, node, C128), Literal(number, literal.span)))
    wide = F32 if widens(element, F32) and _is_exact_in_f32(number) else F64
    return build.apply(name, widen(cx, node, wide), build.const(number, wide))


def _is_exact_in_f32(number: float) -> bool:
    return 2.0**-126 <= abs(number) < 2.0**128 and math.ldexp(math.frexp(number)[0], 24).is_integer()


def _float_with_the_same_answers(name: str, whole: int) -> float:
    try:
        nearest = float(whole)
    except OverflowError:
        nearest = math.inf if whole > 0 else -math.inf
    if nearest == whole:
        return nearest
    if _is_equality(name):
        return math.nan
    wants_above = _holds(name, "=") == _holds(name, ">")
    if (nearest > whole) == wants_above:
        return nearest
    return math.nextafter(nearest, math.inf if wants_above else -math.inf)


def _with_computed(cx: Checker, name: str, node: Node, value: Weak) -> Node:
    """Against a weak value that the run computes: rounded where a literal would be, and otherwise exact."""
    element = node.type.element
    if isinstance(value, Literals) and _rounds_literals(element) and all(weak.fits(n, element) for n in value.items):
        return settle(cx, call(cx, name, node, value))
    wide = C128 if element.kind == "complex" else F64
    precise = strengthen(cx, Computed(settle(cx, value)), wide)
    if element is not wide and _rounds_literals(element):
        if wide is F64:
            precise = _rounded_if_it_fits(cx, precise, element)
        else:
            parts = [_rounded_if_it_fits(cx, cx.build.apply(part, precise), element.part) for part in ("real", "imag")]
            precise = cx.build.pointwise(OPS["complex"], tuple(parts), C128)
    return settle(cx, call(cx, name, widen(cx, node, wide), precise))


def _rounded_if_it_fits(cx: Checker, precise: Node, element: Type) -> Node:
    build, format_ = cx.build, format_of(element)
    halfway = format_.max + math.ldexp(1.0, math.frexp(format_.max)[1] - format_.mantissa_bits - 2)
    size = build.apply("abs", precise)
    survives = build.apply("gt", size, build.const(format_.smallest_subnormal / 2, F64))
    in_range = build.apply("le" if weak.fits(halfway, element) else "lt", size, build.const(halfway, F64))
    takes = build.apply("bitand", survives, in_range)
    rounded, unchanged = Region(), Region()
    with build.inside(rounded):
        rounded.results = (widen(cx, build.pointwise(OPS["fit"], (precise,), element), F64),)
    unchanged.results = (precise,)
    return build.branch("if", takes, (rounded, unchanged))


def _across_signs(cx: Checker, name: str, left: Node, right: Node) -> Node:
    """An unsigned integer against a signed one, where no type of their width holds both."""
    build = cx.build
    if left.type.element.signed:
        name, left, right = _MIRRORED[name], right, left
    unsigned = left.type.element
    signed = widen(cx, right, integer_of(unsigned.bits, signed=True))
    by_bits = build.apply(name, left, build.pointwise(OPS["bitcast"], (signed,), unsigned))
    zero = build.const(0, signed.type.element)
    # `&` and `|` are three-valued, and would hide a None.
    if _holds(name, ">"):
        return build.apply("maximum", build.apply("lt", signed, zero), by_bits)
    return build.apply("minimum", build.apply("ge", signed, zero), by_bits)


def exact_for_json(cx: Checker, value: Value) -> Node:
    """A number in one of the types that JSON numbers are compared with."""
    if isinstance(value, Literal) and value.kind == "integer" and not -(2**127) <= value.value < 2**128:
        return strengthen(cx, value, F64)
    node = as_text(cx, settle(cx, value))
    element = node.type.element
    if element.kind == "float":
        return widen(cx, node, F64)
    if element.kind == "integer" and element.bits < 64:
        return widen(cx, node, I64 if element.signed else U64)
    return node


def _with_json(cx: Checker, name: str, node: Node, other: Value) -> Node:
    if has_levels(other):
        return settle(cx, call(cx, name, extract(cx, node, STR), other))
    if isinstance(other, Node) and is_time(other.type.element):
        return compare(cx, name, extract(cx, node, time_in_json(other.type.element)), other)
    right = exact_for_json(cx, other)
    element = right.type.element
    if element in (BOOL, STR):
        return settle(cx, call(cx, name, extract(cx, node, element), right))
    if element is JSON and _is_equality(name):
        return cx.build.apply(name, node, right)
    if not OPS["json_order"].overload_for(element):
        raise TypeMismatch(f"json cannot be compared with {element}", source=element, target=JSON)
    return cx.build.apply(name, cx.build.apply("json_order", node, right), cx.build.const(0.0, F64))


def _membership(cx: Checker, item: Value, collection: Value) -> Node:
    if isinstance(collection, Node) and (is_collection(collection.type.element) or collection.op is OPS["record"]):
        return contained(cx, item, collection, functools.partial(compare, cx, "eq"))
    if isinstance(collection, Literals):
        return _among(cx, item, collection.each())
    if isinstance(collection, Fields) or collection.type.kind == "tuple":
        return _among(cx, item, _constants_in(collection) or fields_of(cx, collection))
    if len(collection.type.shape) == 1 and (constants := _constants_in(collection)):
        return _among(cx, item, constants)
    if collection.type.shape and (found := among_elements(cx, item, collection)):
        return found
    node = settle(cx, collection)
    element = node.type.element
    if element is JSON and is_logical(item) and not has_levels(item):
        # A time or a decimal has many spellings, so the array's members are converted.
        return _membership(cx, item, convert(cx, node, list_of(meeting_type([item, node]))))
    if element is JSON:
        return settle(cx, call(cx, "json_contains", node, exact_for_json(cx, item)))
    if element.kind == "vec":
        return _in_vec(cx, item, node)
    if node.type.kind in ("str", "bytes") or (has_levels(node) and not node.type.shape):
        return settle(cx, call(cx, "contains", node, item))
    if written_items(node) is not None and involves_nested(node, item):
        # To compare them with this item would take the square brackets as one list.
        return _membership(cx, item, listed_if_written(cx, node))
    if node.type.shape:
        return _in_tensor(cx, item, node)
    if element.kind == "unit":
        return _none_like(cx, settle(cx, item)) if node.attr is None else _among(cx, item, ())
    hint = "; test a field with `is None`" if element.kind == "record" else "; a tuple of one is written (x,)"
    raise TypeMismatch(
        f"the right side of `in` is a collection, a tuple, a tensor, a vec, text or JSON, not {brief(element)}{hint}"
    )


def _constants_in(collection: Value) -> Sequence[Value]:
    """The items of a tuple or a tensor that is written out of nothing else."""
    if not (isinstance(collection, Node) and collection.op.lists_operands):
        return ()
    items = collection.args
    are_plain = all(item.op.name == "const" and item.attr is not None for item in items)
    return items if are_plain and collection.type.element.kind not in ("json", "vec") else ()


def _among(cx: Checker, item: Value, candidates: Sequence[Value]) -> Node:
    if not candidates:
        return _false_or_none(cx, settle(cx, item))
    cx.spend(len(candidates), "this `in`")
    searches, others = among_constants(cx, item, candidates)
    cx.spend(2 * len(others), "this `in`")
    tests = itertools.chain(searches, (relate(cx, "==", item, other) for other in others))
    return functools.reduce(functools.partial(cx.build.apply, "bitor"), tests)


def _false_or_none(cx: Checker, node: Node) -> Node:
    same = compare(cx, "eq", node, node)
    return cx.build.apply("bitxor", same, same)


def _in_vec(cx: Checker, item: Value, vec: Node) -> Node:
    part = vec.type.element.part
    if isinstance(item, Literal) and weak.can_take(item, part) and all(weak.fits(n, part) for n in item.numbers):
        return cx.build.apply("vec_contains", vec, strengthen(cx, item, part))
    if isinstance(item, Node) and widens(item.type.element, part):
        return cx.build.apply("vec_contains", vec, widen(cx, item, part))
    if not vec.type.shape:
        return cx.build.apply("bitxor", _in_tensor(cx, item, from_vec(cx, vec)), _vec_or_none(cx, vec))
    item = settle(cx, extract(cx, item, F64))
    wide = SCALARS["vec_i64" if widens(item.type.element, I64) and part.kind == "integer" else "vec_f64"]
    return cx.build.apply("vec_contains", adapt(cx, vec, wide), adapt(cx, item, wide.part))


def _vec_or_none(cx: Checker, vec: Node) -> Node:
    return cx.build.apply("lt", cx.build.apply("vec_len", vec), cx.build.const(0, I64))


def _in_tensor(cx: Checker, item: Value, tensor: Node) -> Node:
    build = cx.build

    def search(one: Value) -> Node:
        found = build.emit("any", (compare(cx, "eq", tensor, one),), BOOL, Reduction())
        # A reduction skips None, which a None on the left must still give.
        return build.apply("bitxor", found, _false_or_none(cx, settle(cx, one)))

    if not item.type.shape:
        return search(item)
    items = settle(cx, item)
    body = Region((build.param("item", items.type.element),))
    with build.inside(body):
        body.results = (search(body.params[0]),)
    return build.map_over([items.type.shape], OPS["map"], (items,), BOOL, None, (body,))
