"""Giving a value another type: where it meets a declared type, a neighbour, or `as`."""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError, ShapeError, TypeMismatch, shorten
from tyval._language.check import exact, weak
from tyval._language.check.constants import UNKNOWN, array_of, python_value, written_items
from tyval._language.check.weak import Computed, Fields, Literal, Literals, Nones, Value, Weak
from tyval._language.ir.nodes import Node, Region, is_written_tensor
from tyval._language.ops import OPS
from tyval._language.types.base import (
    Type,
    brief,
    collection_of,
    dict_of,
    is_collection,
    is_nested,
    list_of,
    record_of,
    tensor_of,
    tuple_of,
)
from tyval._language.types.catalog import adapter_class, no_adapter, widens
from tyval._language.types.dims import shape_text
from tyval._language.types.family import is_exact_number, levels_of
from tyval._language.types.promotion import NUMERIC, common_type, promote
from tyval._language.types.scalars import BOOL, BYTES, C64, C128, F32, F64, I64, JSON, STR, UNIT, is_number
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.check.checker import Checker

_EXTRACTORS = {BOOL: "json_bool", STR: "json_text", F64: "json_number"}
_MICROSECONDS = 10**6


def settle(cx: Checker, value: Value) -> Node:
    """The value in its own type."""
    if isinstance(value, Node):
        return value
    if isinstance(value, Computed):
        return value.node
    if isinstance(value, Fields):
        return cx.build.make_tuple([settle(cx, field) for field in value.fields])
    if isinstance(value, Literal | Literals) and value.kind == "integer":
        weak.require_integer_type(value.numbers, value.span)
    return strengthen(cx, value, value.type.element)


def strengthen(cx: Checker, value: Weak, element: Type) -> Node:
    """A weak number in a type that it can take."""
    if isinstance(value, Computed):
        if value.node.type.element is element:
            return value.node
        if isinstance(value, Nones):
            arm = Region()
            arm.results = (cx.build.const(None, element),)
            return cx.build.branch("switch", value.node, (arm,), (), broadcasts=True)
        weak.require_fit(value.choices, element, cx.build.span)
        return _refit(cx, value.node, element)
    if isinstance(value, Literals):
        if element not in value.constants:
            weak.require_fit(value.items, element, value.span)
            array = array_of(value.items, element, value.shape)
            value.constants[element] = cx.build.const(array, tensor_of(element, value.shape))
        return value.constants[element]
    assert isinstance(value, Literal)
    weak.require_fit(value.numbers, element, value.span)
    is_complex = element.kind == "complex" and value.value is not None
    return cx.build.const(complex(value.value) if is_complex else value.value, element)


def _refit(cx: Checker, node: Node, element: Type) -> Node:
    arms = [region.results[0] for region in node.regions]
    if node.op.name != "if" or any(arm.op.name != "const" or arm.type.shape for arm in arms):
        return cx.build.pointwise(OPS["fit"], (node,), element)
    # A choice between two literals is made again in the new type, which saves converting each row.
    regions = Region(), Region()
    for region, arm in zip(regions, arms, strict=True):
        region.results = (strengthen(cx, Literal(arm.attr, arm.span), element),)
    return cx.build.branch("if", node.args[0], regions)


def adapt(cx: Checker, value: Value, target: Type) -> Node:
    """The value with the element types of `target`, by class A adapters. Its shape stays as it is."""
    element = target.element
    if is_collection(element) and (filled := _filled(cx, value, target, adapt)):
        return filled
    if isinstance(value, Weak):
        if isinstance(value, Fields) and len(value.fields) == len(target.fields):
            return cx.build.make_tuple([adapt(cx, *pair) for pair in zip(value.fields, target.fields, strict=True)])
        if isinstance(value, Literals) and element.kind == "vec" and weak.can_take(value, element.part):
            return _fill_vec(cx, value, element)
        if weak.can_take(value, element) and not (isinstance(value, Literals) and element.kind == "tuple"):
            return strengthen(cx, value, element_of(target))
        if element.kind == "registered":
            return convert(cx, value, element)
        if exact.takes(value, element):
            return exact.as_exact(cx, value, element)
        value = settle(cx, value)
    source = value.type.element
    if source is element:
        return value
    if source.kind == "tuple" and len(source.fields) == len(target.fields):
        if element_of(source) is element_of(target):
            return value
        return _by_field(cx, adapt, value, target)
    if element.kind == "vec" and value.op.name == "pack" and source.kind != "vec":
        return _fill_vec(cx, value, element)
    if element._family and is_text_literal(value):
        return _read_literal(cx, value, element)
    if source is JSON and not cx.strict and adapter_class(source, element) == "B":
        return _fill_from_json(cx, value, element)
    if adapter_class(source, element) != "A":
        raise no_adapter(source, element)
    if cx.strict and not _only_widens(source, element):
        raise TypeMismatch(
            f"{source} to {element} is not a lossless numeric widening, so strict checking needs `as {element}`",
            source=source,
            target=element,
        )
    return widen(cx, value, element)


def _fill_from_json(cx: Checker, node: Node, element: Type) -> Node:
    """Unlike `as`, this neither drops a fraction nor rounds an integer to `f64`."""
    build, kind = cx.build, element.kind
    if kind == "integer":
        node = build.apply("json_integer", node)
    elif element is F64 or element is BOOL:
        node = settle(cx, extract(cx, node, element))
    elif kind in ("list", "set", "vec"):
        node = build.map_items(convert(cx, node, list_of(JSON)), lambda item: adapt(cx, item, element.part))
        node = build.nested(kind, (node,), element) if kind == "set" else node
    elif kind == "dict":
        entries = build.dict_view("items", convert(cx, node, dict_of(element.part.fields[0], JSON)))
        return build.nested(kind, (build.map_items(entries, lambda pair: adapt(cx, pair, element.part)),), element)
    elif kind == "record":
        cx.spend(element._leaves, "this record")
        loose, members = convert(cx, node, record_of(dict.fromkeys(element._members, JSON))), element._members

        def make() -> Node:
            return build.nested(
                kind, [adapt(cx, build.member(loose, name), members[name]) for name in members], element
            )

        return build.unless_none(loose, make)
    return _convert_elements(cx, node, element)


def _filled(cx: Checker, value: Value, target: Type, change: Callable[[Checker, Value, Type], Node]) -> Node | None:
    """A collection from the items that were written for it, or from one that is known to have none."""
    element = target.element
    if isinstance(value, Node) and value.op.name == "const" and is_collection(value.type) and value.attr in ([], {}):
        is_alike = (value.type.kind == "dict") == (element.kind == "dict")
        return cx.build.const(value.attr, element) if is_alike else None
    items = None if target.shape else written_items(value)
    if items is None or (items and element.kind == "dict"):
        return None
    return collection_from(cx, [change(cx, item, element.part) for item in items], element)


def collection_from(cx: Checker, items: Sequence[Node], collection: Type) -> Node:
    """From items of its type. It is a constant if they all are."""
    # A column among the items gives a collection in each row, which square brackets cannot have meant.
    if any(map(is_written_tensor, items)):
        raise TypeMismatch(f"an item of a {brief(collection)} is a single {brief(collection.part)}, not a list")
    cx.spend(len(items) * collection._leaves // 16, f"this {collection.kind}")
    values = [python_value(item) for item in items]
    if not any(value is UNKNOWN for value in values):
        # A constant set is a list, which has an order.
        return cx.build.const(dict(values) if collection.kind == "dict" else values, collection)
    listed = cx.build.nested("list_of", items, list_of(collection.part))
    return listed if collection.kind == "list" else cx.build.nested(collection.kind, (listed,), collection)


def collection_of_values(cx: Checker, values: Sequence[Value], kind: str = "list") -> Node:
    """With the items in their common type. Square brackets among them make lists too."""
    if not any(isinstance(value, Node) and is_collection(value.type.element) for value in values):
        values = [listed_if_written(cx, value) for value in values]
    item = meeting_type(values) if values else UNIT
    return collection_from(cx, [bring(cx, value, item) for value in values], collection_of(kind, item))


def listed_if_written(cx: Checker, value: Value) -> Value:
    if isinstance(value, Fields) or (isinstance(value, Node) and value.op.name == "tuple"):
        fields = value.fields if isinstance(value, Fields) else value.args
        listed = [listed_if_written(cx, field) for field in fields]
        return value if all(map(operator.is_, listed, fields)) else Fields(listed)
    return value if (items := written_items(value)) is None else collection_of_values(cx, items)


def as_json_array(cx: Checker, value: Value) -> Value:
    """Square brackets or a collection, as what they are beside JSON. Any other value is left alone."""
    listed = value if value.type.kind == "tuple" else listed_if_written(cx, value)
    return convert(cx, listed, JSON) if isinstance(listed, Node) and is_nested(listed.type.element) else value


def is_text_literal(value: Value) -> bool:
    return isinstance(value, Node) and value.op.name == "const" and value.type is STR


def _read_literal(cx: Checker, text: Node, target: Type) -> Node:
    """Text that stands for a value of a logical type."""
    assert target._family is not None
    try:
        return cx.build.const(None if text.attr is None else target._family.from_text(target, text.attr), target)
    except ValueError as reason:
        raise ConversionError(
            f"cannot convert {shorten(text.attr)} from str to {brief(target)}: {reason}", text.span
        ) from None


def _only_widens(source: Type, target: Type) -> bool:
    if target is STR and levels_of(source):
        return True
    return widens(source.part, target.part) if source.kind == target.kind == "vec" else widens(source, target)


def widen(cx: Checker, node: Node, element: Type) -> Node:
    """A class A adapter that the meaning of the text calls for, so that `strict` has no say."""
    return node if node.type.element is element else cx.build.pointwise(OPS["adapt"], (node,), element)


def _fill_vec(cx: Checker, tensor: Value, vec: Type) -> Node:
    if len(tensor.type.shape) != 1:
        raise ShapeError(f"a {vec} is made from one axis, not from {tensor.type}")
    elements = adapt(cx, tensor, vec.part)
    if elements.op.name == "const":
        return cx.build.const(elements.attr, vec)
    return cx.build.emit("to_vec", (elements,), vec)


def fields_of(cx: Checker, value: Value) -> Sequence[Value]:
    if isinstance(value, Fields):
        return value.fields
    assert isinstance(value, Node)
    cx.spend(len(value.type.fields), "this tuple")
    written = value.args if value.op.name == "tuple" else ()
    # Text stays a literal, which may stand for a value of a logical type.
    return [
        written[index] if written and is_text_literal(written[index]) else cx.build.field(value, index)
        for index in range(len(value.type.fields))
    ]


def _by_field(cx: Checker, change: Callable[[Checker, Value, Type], Node], value: Value, target: Type) -> Node:
    """A tuple with each field changed. A tuple that is None stays None."""

    def make() -> Node:
        pairs = zip(fields_of(cx, value), target.fields, strict=True)
        return cx.build.make_tuple([change(cx, *pair) for pair in pairs])

    return cx.build.unless_none(value, make) if isinstance(value, Node) else make()


def conform(cx: Checker, node: Node, target: Type, *, allows_columns: bool = False) -> Node:
    """Check a value's shape against a declared type, leaving to the run what `?` hides.

    With `allows_columns`, a tensor whose every dimension is `?` may stand for a scalar, row by row.
    """
    source = node.type
    if source is target:
        return node
    if node.op.name == "const" and node.attr is None and not source.has_tensor:
        return cx.build.const(None, target)
    if source.kind == "tuple":
        fields = [settle(cx, field) for field in fields_of(cx, node)]
        checked = [
            conform(cx, *pair, allows_columns=allows_columns) for pair in zip(fields, target.fields, strict=True)
        ]
        return node if checked == fields else cx.build.make_tuple(checked)
    if allows_columns and not target.shape and not any(dim is not None for dim in source.shape):
        return node
    if len(source.shape) != len(target.shape):
        hint = "" if source.shape else "; broadcast_to makes a tensor from a scalar"
        raise ShapeError(f"expected {target}, got {source}{hint}")
    shape = []
    for have, want in zip(source.shape, target.shape, strict=True):
        if None not in (have, want) and have != want:
            raise ShapeError(
                f"expected shape {shape_text(target.shape)}, got {shape_text(source.shape)}: {have} is not {want}"
            )
        shape.append(have if want is None else want)
    if tuple(shape) == source.shape:
        return node
    return cx.build.emit("assume", (node,), tensor_of(source.element, tuple(shape)))


def coerce(cx: Checker, value: Value, target: Type, *, allows_columns: bool = False) -> Node:
    """The value in a place declared as `target`."""
    return conform(cx, adapt(cx, value, target), target, allows_columns=allows_columns)


def convert(cx: Checker, value: Value, target: Type) -> Node:
    """`value as target`."""
    element = target.element
    if isinstance(value, Literal) and value.value is None:
        return cx.build.const(None, target)
    if isinstance(value, Nones) and not target.shape:
        return strengthen(cx, value, target)
    if is_collection(element) and (filled := _filled(cx, value, target, convert)):
        return filled
    if target.kind == "tuple":
        if len(value.type.fields) != len(target.fields):
            raise no_adapter(value.type, target)
        return value if isinstance(value, Node) and value.type is target else _by_field(cx, convert, value, target)
    if isinstance(value, Weak) and exact.takes(value, element):
        node = exact.as_exact(cx, value, element)
    elif isinstance(value, Literal | Literals) and _is_spelled_constant(value, element):
        node = adapt(cx, value, element)
    else:
        node = _convert_elements(cx, settle(cx, value), target)
    return conform(cx, node, target) if target.shape else node


def _is_spelled_constant(value: Literal | Literals, element: Type) -> bool:
    if element.kind == "vec":
        if not isinstance(value, Literals):
            return False
        element = element.part
    # An integer that is out of range is refused at once. A float that vanishes is the adapter's to round.
    return weak.can_take(value, element) and (
        element.kind == "integer" or all(weak.fits(number, element) for number in value.numbers)
    )


def _convert_elements(cx: Checker, node: Node, target: Type) -> Node:
    source, element = node.type.element, target.element
    if element.kind == "vec" and source.kind in NUMERIC and len(node.type.shape) == 1 and not target.shape:
        return _fill_vec(cx, _convert_elements(cx, node, element.part), element)
    if node.type.kind == "vec" and target.shape:
        return _convert_elements(cx, from_vec(cx, node), target)
    if source is element:
        return node
    if element._family and is_text_literal(node):
        # As for any other type, bad text fails when it is reached.
        with contextlib.suppress(ConversionError):
            return _read_literal(cx, node, element)
    if source.kind == "tuple" or not ("registered" in (source.kind, element.kind) or adapter_class(source, element)):
        raise no_adapter(source, element)
    return cx.build.pointwise(OPS["convert"], (node,), element)


def from_vec(cx: Checker, vec: Node) -> Node:
    return cx.build.emit("from_vec", (vec,), tensor_of(vec.type.part, (None,)))


def extract(cx: Checker, value: Value, like: Type) -> Value:
    """A JSON operand as the kind of `like`, with numbers as f64. Other operands are left alone."""
    if not isinstance(value, Node) or value.type.element is not JSON:
        return value
    if is_time(like):
        return _convert_elements(cx, value, like)
    extractor = _EXTRACTORS.get(F64 if is_number(like) else like)
    return cx.build.apply(extractor, value) if extractor else value


def is_time(type_: Type) -> bool:
    """Whether it is a logical type that is neither a number nor text."""
    return type_._family is not None and not (is_exact_number(type_) or levels_of(type_))


def time_in_json(neighbour: Type) -> Type:
    """The type of JSON beside a time: the same, but with no coarser a unit than Python's objects have."""
    family = neighbour._family
    assert family is not None
    least = max(_MICROSECONDS, family.counts_in_one(neighbour))
    return next((t for t in family.types_for_comparing(neighbour) if family.counts_in_one(t) >= least), neighbour)


def as_bool(cx: Checker, value: Value, role: str) -> Node:
    """A condition, or an operand of `and`, `or` or `not`. No number is adapted."""
    if isinstance(value, Node) and value.type.element is JSON:
        return cx.build.apply("json_truth", value)
    if isinstance(value, Weak) and value.kind == "none":
        return strengthen(cx, value, BOOL)
    source = value.type.element
    if has_truth(value):
        return _truth(cx, settle(cx, value))
    if source is not BOOL:
        hint = "; compare it, as in `x != 0`" if is_number(source) else ""
        hint += ", or give it a fallback with `default_or(x, 0)`" * (bool(hint) and role.endswith("`or`"))
        raise TypeMismatch(f"{role} must be bool, not {source}{hint}", source=source, target=BOOL)
    return settle(cx, value)


def has_truth(value: Value) -> bool:
    """Whether it is no bool, and yet serves as a condition."""
    element = value.type.element if isinstance(value, Node) else BOOL
    return element in (STR, BYTES) or is_nested(element) or levels_of(element) is not None


def _truth(cx: Checker, node: Node) -> Node:
    """As in Python, with None as empty."""
    build, element = cx.build, node.type.element
    if element.kind == "record":
        return build.apply("invert", build.is_none(node))
    if is_collection(element):
        return build.or_false(build.apply("gt", build.count_items(node), build.const(0, I64)))
    empty = build.const(b"", BYTES) if element is BYTES else build.const("", STR)
    return build.or_false(build.apply("ne", widen(cx, node, empty.type), empty))


def as_index(cx: Checker, value: Value, role: str) -> Node:
    """An integer of any type as an i64."""
    if isinstance(value, Weak) and weak.can_take(value, I64):
        return strengthen(cx, value, I64)
    source = value.type.element
    if source is JSON and not cx.strict:
        return adapt(cx, value, I64)
    if source.kind != "integer":
        hint = "; to select by a condition, use where" if source is BOOL else ""
        hint = "; convert it with `as i64`" if source is JSON or source.kind == "float" else hint
        raise TypeMismatch(f"{role} must be an integer, not {source}{hint}", source=source, target=I64)
    node = settle(cx, value)
    return widen(cx, node, I64) if widens(source, I64) else cx.build.pointwise(OPS["convert"], (node,), I64)


def is_logical(value: Value) -> bool:
    return isinstance(value, Node) and value.type.element._family is not None


def meeting_type(values: Sequence[Value]) -> Type:
    """The element type that operands, or the arms of a branch, are brought to."""
    strong: Type | None = None
    loose: list[Weak] = []
    has_json = False
    if any(isinstance(value, Node) and is_nested(value.type.element) for value in values):
        return _meeting_nested(values)
    if any(map(is_logical, values)):
        values = _without_readable_text(values)
    for value in values:
        if isinstance(value, Fields) or (isinstance(value, Node) and value.type.kind == "tuple"):
            return _meeting_tuple(values)
        if isinstance(value, Weak):
            loose.append(value)
        elif value.type.element is JSON:
            has_json = True
        else:
            strong = promote(strong, value.type.element) if strong else value.type.element
    if has_json:
        if strong is None and all(value.kind == "none" for value in loose):
            return JSON
        strong = STR if strong and levels_of(strong) else strong
        if strong and is_exact_number(strong):
            strong = exact.type_of_json(strong)
        elif strong and is_time(strong):
            strong = time_in_json(strong)
        elif strong not in (BOOL, STR):
            strong = promote(strong or F64, F64 if strong is None or is_number(strong) else JSON)
    if strong is None:
        return UNIT if all(isinstance(v, Literal) and v.value is None for v in loose) else weak.joint_default(loose)
    for value in loose:
        if not weak.can_take(value, strong) and strong.kind != "registered":
            strong = _beside_weak(strong, value)
    return strong


def _meeting_nested(values: Sequence[Value]) -> Type:
    """Items between square brackets meet those of a list or a set as operands do."""
    written = [(value, written_items(value)) for value in values]
    others = [
        value for value, items in written if items is None and not (isinstance(value, Weak) and value.kind == "none")
    ]
    types = [element_of(value.type) for value in others]
    if JSON in types:
        return JSON
    met = functools.reduce(promote, types)
    if not (loose := [item for _, items in written for item in items or ()]):
        return met
    if met.kind not in ("list", "set"):
        raise TypeMismatch(f"{brief(met)} and a list have no common type", source=met)
    own: list[Value] = [Node(OPS["param"], (), met.part)] * (met.part is not UNIT)
    return collection_of(met.kind, meeting_type([*own, *loose]))


def _without_readable_text(values: Sequence[Value]) -> Sequence[Value]:
    """A text literal takes the logical type beside it, unless that has levels and the text is none of them."""
    levels = next(filter(None, (levels_of(value.type.element) for value in values)), None)
    return [
        value
        for value in values
        if not (isinstance(value, Node) and is_text_literal(value)) or (levels and value.attr not in levels.codes)
    ]


def _beside_weak(strong: Type, value: Weak) -> Type:
    if strong.kind == "vec" and isinstance(value, Literals) and weak.can_take(value, strong.part):
        return strong
    if strong.kind == "float" and value.kind == "complex":
        return C64 if common_type(strong, F32) is F32 else C128
    return promote(strong, (is_exact_number(strong) and exact.type_beside(value, strong)) or value.type.element)


def _meeting_tuple(values: Sequence[Value]) -> Type:
    if all(isinstance(value, Node) and value.type is values[0].type for value in values):
        return element_of(values[0].type)
    rows: list[Sequence[Value]] = []
    for value in values:
        if isinstance(value, Fields):
            rows.append(value.fields)
        elif isinstance(value, Node) or value.kind != "none" or value.type.shape:
            rows.append([Node(OPS["param"], (), field) for field in value.type.fields])
    if len({len(row) for row in rows}) > 1:
        types = list(dict.fromkeys(value.type for value in values))
        raise TypeMismatch(f"{types[0]} and {types[1]} have no common type", source=types[0], target=types[1])
    return tuple_of([meeting_type(column) for column in zip(*rows, strict=True)])


def bring(cx: Checker, value: Value, element: Type) -> Node:
    """An operand in the type that `meeting_type` chose."""
    if isinstance(value, Node):
        if element_of(value.type) is element:
            return value
        if is_nested(value.type.element):
            return convert(cx, value, element)
        value = extract(cx, value, element)
        if element._family and (is_logical(value) or is_exact_number(element)):
            # A family's common type may lack some of an operand's values, as nanoseconds lack the year 9999.
            return convert(cx, value, element)
    if element.kind == "tuple" and not (isinstance(value, Weak) and value.kind == "none"):
        return _by_field(cx, bring, value, element)
    return (is_collection(element) and _filled(cx, value, element, bring)) or adapt(cx, value, element)
