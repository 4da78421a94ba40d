"""`in` by a table, wherever that gives what comparing with each member would."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from tyval._language.check import exact, weak
from tyval._language.check.coercion import adapt, extract, settle, widen
from tyval._language.check.constants import array_of
from tyval._language.check.digits import digits_of
from tyval._language.check.weak import Computed, Literal, Literals, Nones, Value, Weak
from tyval._language.ir.members import Members
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.family import is_exact_number, levels_of, to_physical
from tyval._language.types.promotion import common_type
from tyval._language.types.scalars import F32, F64, HANDLE, I64, I128, JSON, STR, U64, is_heap, is_narrow

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type

_REAL = {"integer", "float"}
_MOST_COMPARED = 4
"""So many numbers are compared with sooner than they are looked up."""
_NODES_LOOKED_BACK = 1000
_LARGEST_JSON_KEY = 2**126


def among_constants(cx: Checker, item: Value, candidates: Sequence[Value]) -> tuple[list[Node], Sequence[Value]]:
    """Searches for the item in tables of some of the candidates, and the candidates that are left."""
    if not (type(item) is Node or type(item) is Computed) or not OPS["is_member"].overload_for(item.type.element):
        return [], candidates
    element = item.type.element
    groups: dict[Type | None, list[tuple[Value, Any]]] = {}
    for candidate in candidates:
        sought, value = _as_member(element, candidate) or (None, None)
        groups.setdefault(sought, []).append((candidate, value))
    searches, tabled = [], set()
    for sought, group in groups.items():
        if sought and len(group) > (1 if is_heap(sought) else _MOST_COMPARED):
            values = [value for _, value in group if value is not None]
            members = Members(None, sought, values if is_heap(sought) else array_of(values, sought._physical, -1))
            key = adapt(cx, extract(cx, item, sought), sought)
            searches.append(cx.build.apply("is_member", key, cx.build.const(members, HANDLE)))
            tabled.update([id(candidate) for candidate, _ in group])
    return searches, [candidate for candidate in candidates if id(candidate) not in tabled]


def _as_member(element: Type, candidate: Value) -> tuple[Type, Any] | None:
    """The type in which the two are compared, and the candidate's physical value, or None if no value equals it."""
    if type(candidate) is Literal:
        return _number_as_member(element, candidate) if candidate.kind in _REAL else None
    if type(candidate) is not Node or candidate.op.name != "const" or candidate.attr is None:
        return None
    own, value, family = candidate.type, candidate.attr, element._family
    if element is JSON:
        return (STR, value) if own is STR else None
    if own is element:
        return element, to_physical(element, value)
    if own is STR and (levels := levels_of(element)):
        return element, levels.codes.get(value)
    if family and (own._family is family if family.is_exact_number else own is STR):
        with contextlib.suppress(ValueError):
            return element, to_physical(element, family.from_text(element, str(value)))
    return None


def _number_as_member(element: Type, literal: Literal) -> tuple[Type, Any] | None:
    number = literal.value
    if element.kind == "integer" and literal.kind == "float":
        return F64, number
    # A comparison does not round a literal to a float narrower than f16.
    if element.kind == "integer" or (element.kind == "float" and element.bits >= 16):
        return element, number if weak.fits(number, element) else None
    if element is JSON:
        return (JSON, number) if literal.kind == "float" or abs(number) < _LARGEST_JSON_KEY else None
    if element._family and is_exact_number(element) and (digits := digits_of(number, literal.spelling)):
        units, rest = divmod(digits.units * element._family.counts_in_one(element), 10**digits.scale)
        return None if rest or not weak.fits(units, element._physical) else (element, units)
    return None


def among_elements(cx: Checker, item: Value, collection: Value) -> Node | None:
    """None leaves it to comparisons: some types have no table, and a weak number may be rounded to the members'."""
    held = collection.type.element
    is_as_if_typed = (held.kind == "integer" or held is F64) and isinstance(item, Computed | Literals)
    if isinstance(item, Weak) and not (is_as_if_typed and item.kind == held.kind):
        return None
    item = settle(cx, item)
    element = item.type.element
    if isinstance(collection, Nones):
        held = STR if element is JSON else element
    if (types := _table_types(element, held)) is None:
        return None
    sought, held = types
    # An integer that is compared with a float is adapted to it, and `strict` has a say in that.
    change = adapt if {element.kind, collection.type.element.kind} == _REAL else widen
    tensor = adapt(cx, collection, held) if isinstance(collection, Nones) else settle(cx, collection)
    key = change(cx, settle(cx, extract(cx, item, sought)), sought)
    # Outside any branch or loop, the table is made once for all rows and turns.
    body = cx.function.body
    is_outermost = cx.build.region is not body and (tensor in body.params or tensor in body.nodes[-_NODES_LOOKED_BACK:])
    with cx.build.inside(body if is_outermost else cx.build.region):
        table = cx.build.emit("member_table", (change(cx, tensor, held),), HANDLE, sought)
    return cx.build.apply("is_member", key, table)


def _table_types(item: Type, member: Type) -> tuple[Type, Type] | None:
    """Those to bring the item and the members to."""
    if item.kind in _REAL and member.kind in _REAL:
        common = common_type(item, member) or (I128 if max(item.bits, member.bits) <= 64 else None)
        if common and is_narrow(common):
            common = I64 if common.kind == "integer" else F32 if common_type(common, F32) is F32 else F64
        return (common, common) if common else None
    if item is member:
        return (item, item) if item is not JSON and OPS["is_member"].overload_for(item) else None
    if (member is STR or levels_of(member)) and (item in (STR, JSON) or levels_of(item)):
        return STR, STR
    if item is JSON and member.kind in _REAL and member.bits <= 64:
        return JSON, F64 if member.kind == "float" else I64 if member.signed else U64
    if is_exact_number(item) or is_exact_number(member):
        neighbour = item if item._family else member
        item, member = _joined(item, neighbour), _joined(member, neighbour)
    if item._family is None or item._family is not member._family or not item._family.counts_in_one(item):
        return None
    equality = OPS["eq"].resolve((item, member))
    assert equality and equality.overload
    equality.overload.result_for((item, member), equality.generic)  # refuses a zoned time beside a naive one
    return item, member


def _joined(type_: Type, neighbour: Type) -> Type:
    is_joining = type_.kind == "integer" and type_.bits <= 64 and is_exact_number(neighbour)
    return (is_joining and exact.type_beside(Node(OPS["param"], (), type_), neighbour)) or type_
