"""What can be run over, as a count and a way to the item at each index."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import TypeMismatch
from tyval._language.check.coercion import collection_of_values, convert, fields_of, listed_if_written, settle, widen
from tyval._language.check.levels import as_text
from tyval._language.check.weak import Value, is_none
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.base import is_collection, list_of, tensor_of
from tyval._language.types.scalars import BYTES, I64, JSON, STR, UNIT

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._language.check.checker import Checker


class Items(NamedTuple):
    count: Node  # type: ignore[assignment]
    at: Callable[[Node], Node]
    whole: Node | None = None
    """The list that has just these items, if there is one."""


def of_list(cx: Checker, collection: Node) -> Items:
    """For a list, a set or a vec."""
    items = widen(cx, collection, list_of(collection.type.element.part))
    return Items(cx.build.count_items(items), lambda index: cx.build.item(items, index), items)


def as_list(cx: Checker, items: Items) -> Node:
    return items.whole or cx.build.each("collect", items.count, [cx.build.for_index(items.at)])


def items_in(cx: Checker, value: Value) -> Items:
    """Inside each row for a column of collections or vecs, and along the first axis for any other tensor."""
    build, value = cx.build, listed_if_written(cx, value)
    if isinstance(value, Node) and value.op is OPS["record"]:
        return of_list(cx, collection_of_values(cx, [build.const(name, STR) for name in value.type.element._members]))
    if value.type.kind == "tuple" or (value.type is UNIT and isinstance(value, Node) and value.attr == ()):
        return of_list(cx, collection_of_values(cx, fields_of(cx, value) if value.type.fields else ()))
    node = build.const(None, JSON) if is_none(value) else settle(cx, value)
    element, shape = node.type.element, node.type.shape
    if is_collection(element) or element.kind == "vec":
        return of_list(cx, build.dict_view("keys", node) if element.kind == "dict" else node)
    if element is JSON and shape == (None,):
        raise TypeMismatch(
            "over a column of JSON, this could run down the column or inside each row; for each row pass rows=True, "
            "or convert it with `as list[json]`"
        )
    if shape:
        return Items(build.length(node, 0), lambda index: _row(cx, node, index))
    if element is JSON:
        return of_list(cx, convert(cx, node, list_of(JSON)))
    if (text := as_text(cx, node)).type in (STR, BYTES):
        return Items(build.apply("len", text), lambda index: build.apply("char_at", text, index))
    hint = "; for a count, write range(n)" * (element.kind == "integer")
    raise TypeMismatch(f"expected something with items, such as a list, got {element}{hint}", source=element)


def _row(cx: Checker, tensor: Node, index: Node) -> Node:
    element, shape = tensor.type.element, tensor.type.shape
    if len(shape) == 1:
        return cx.build.map_over([index.type.shape], OPS["element"], (tensor, index), element)
    return cx.build.emit("slice", (tensor, index), tensor_of(element, shape[1:]), (None,))


def backwards(cx: Checker, items: Items, step: int = 1) -> Items:
    build = cx.build
    last = build.apply("sub", items.count, build.const(1, I64))
    return every(cx, Items(items.count, lambda index: items.at(build.apply("sub", last, index))), step)


def every(cx: Checker, items: Items, step: int) -> Items:
    if step == 1:
        return items
    build, stride = cx.build, cx.build.const(step, I64)
    count = build.apply("neg", build.apply("floordiv", build.apply("neg", items.count), stride))
    return Items(count, lambda index: items.at(build.apply("mul", index, stride)))


def as_tensor(cx: Checker, items: Items) -> Node:
    """For the functions that take only tensors."""
    build = cx.build
    indices = build.emit("arange", (items.count,), tensor_of(I64, (None,)))
    body = build.for_index(items.at)
    return build.map_over([(None,)], OPS["map"], (indices,), body.results[0].type, None, (body,))
