"""What the rules for reductions and for the functions down a column share: `axis=`, `by=` and the need for an order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.check import doubts, indexing
from tyval._language.check.branches import choose
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import conform, settle
from tyval._language.check.levels import in_one_order
from tyval._language.check.weak import Fields, Value
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, brief, is_collection, tensor_of
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._language.check.checker import Checker
    from tyval._language.check.functions import Arguments

_COMPARABLE = "bool", "integer", "float", "complex", "str", "bytes", "unit"


def axes_of(args: Arguments, tensor: Node, *, takes_several: bool = False) -> tuple[int, ...] | None:
    """In rising order; None for all of them."""
    written = args.constant("axis", "a constant integer or a tuple of them", int, tuple) if _has_axis(args) else None
    if written is None:
        return None
    listed = written if isinstance(written, tuple) else (written,)
    axes = tuple(sorted({args.axis("axis", len(tensor.type.shape), axis) for axis in listed}))
    if not axes or len(axes) != len(listed) or (len(axes) > 1 and not takes_several):
        raise ShapeError(f"{args.name} cannot run over the axes {written}", args.expr("axis").span)
    return axes


def _has_axis(args: Arguments) -> bool:
    return args.has("axis") or "axis" not in args.given


def require_distinct_values(element: Type, name: str) -> None:
    if element._physical.kind not in _COMPARABLE:
        raise TypeMismatch(f"{name} takes values that can be told apart, not {brief(element)}", source=element)


def _keys(cx: Checker, value: Value, name: str) -> Iterator[Node]:
    if isinstance(value, Fields) or value.type.kind == "tuple":
        for field in cx.fields(value):
            yield from _keys(cx, field, name)
        return
    key = settle(cx, value)
    if key.type.element.kind == "record":
        # A missing record is another key than one whose fields are missing.
        yield from _keys(cx, cx.build.is_none(key), name)
        for member in key.type.element._members:
            yield from _keys(cx, cx.build.member(key, member), name)
        return
    if len(key.type.shape) != 1:
        raise ShapeError(f"{name} takes a column with a key for each row, not {brief(key.type)}")
    require_distinct_values(key.type.element, name)
    yield key


def group_index(cx: Checker, value: Value, name: str) -> Node:
    keys = list(_keys(cx, value, name))
    if not keys:
        raise TypeMismatch(f"{name} takes at least one key")
    if len(keys) == 1 and keys[0].op is OPS["group_index"]:
        return keys[0]
    shape = next((key.type.shape for key in keys if key.type.shape != (None,)), (None,))
    if any(key.type.shape not in (shape, (None,)) for key in keys):
        raise ShapeError(f"the keys of {name} must have one length, not {' and '.join(brief(k.type) for k in keys)}")
    return cx.build.emit("group_index", keys, tensor_of(I64, shape))


def _written_keys(cx: Checker, written: tree.Expr) -> Value:
    """Several keys may stand between square brackets, as in pandas."""
    if not isinstance(written, tree.Tensor):
        return cx.value(written)
    values = [cx.value(item) for item in written.items]
    if values and all(value.type.shape for value in values):
        return Fields(values)
    checked: list[tree.Expr] = [Checked(value, item.span) for value, item in zip(values, written.items, strict=True)]
    with cx.at(written.span):
        return indexing.tensor_literal(cx, checked, None)


def groups_of(cx: Checker, args: Arguments, tensor: Node) -> tuple[Node, ...]:
    """The last operand of a node that has `by`: each row's group. Nothing without it."""
    if not args.has("by"):
        return ()
    if len(tensor.type.shape) != 1:
        raise ShapeError(f"{args.name} with by takes a column, not {tensor.type}", args.expr("by").span)
    value = _written_keys(cx, args.expr("by"))
    with cx.at(args.expr("by").span):
        groups = group_index(cx, value, "by")
        if None not in (*tensor.type.shape, *groups.type.shape):
            conform(cx, groups, tensor_of(I64, tensor.type.shape))
    return (groups,)


def for_each_row(cx: Checker, args: Arguments, parameter: str, value: Value) -> Node:
    """A tensor argument. Beside `by`, a single value stands in every row, so that `sum(1, by=key)` counts them."""
    node = settle(cx, value)
    if node.type.shape or not args.has("by") or node.type.kind == "vec" or is_collection(node.type):
        return args.as_tensor(node, parameter)
    keys, span = _written_keys(cx, args.expr("by")), args.expr("by").span
    with cx.at(span):
        groups = group_index(cx, keys, "by")
    args.given["by"] = Checked(groups, span)
    # Made row by row, it can be cut into chunks as the keys are.
    return settle(cx, choose(cx, cx.build.is_none(groups), node, node))


def in_order(cx: Checker, args: Arguments, tensor: Node) -> Node:
    """The same tensor, if its elements have an order."""
    element = tensor.type.element
    doubts.about_ordering_call(cx, [tensor], [args.expr(next(iter(OPS[args.name].parameters)))])
    in_one_order(cx, [tensor])
    if not OPS["lt"].overload_for(element):
        raise TypeMismatch(f"{args.name} takes values that have an order, not {brief(element)}", source=element)
    return tensor
