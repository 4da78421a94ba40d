"""Brackets: indexing and slicing, members of JSON, and tensor literals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error, EvalError, ShapeError, TypeMismatch, shorten, unknown_name
from tyval._language.check import containers, iteration, pointwise, weak
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import (
    adapt,
    as_index,
    bring,
    collection_from,
    collection_of_values,
    conform,
    from_vec,
    meeting_type,
    settle,
)
from tyval._language.check.constants import UNKNOWN, constant_of, dimension_of, written_items
from tyval._language.check.levels import as_text
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Computed, Fields, Literal, Literals, Nones, Number, Value, Weak
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types import dims
from tyval._language.types.base import Type, brief, is_collection, tensor_of
from tyval._language.types.scalars import BOOL, I64, JSON, STR, lane_count

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker

END_OF_TEXT = 2**63 - 1

_WHOLE_AXIS = (False, False, False)


def member(cx: Checker, value: Value, name: str) -> Value:
    source = value.type.element
    if weak.is_none(value):
        return Literal(None, cx.build.span)
    if source.kind == "record":
        return containers.field_of(cx, settle(cx, value), name)
    if is_collection(source):
        hint = f"; write [x.{name} for x in ...]" if name in source.part._members else ""
        hint = f"; write [{name!r}] or .get({name!r})" if source.kind == "dict" else hint
        hint = f"; write .{name}()" if _can_call(cx, name, value) else hint
        hint = hint or "; write len(x)" * (name == "length")
        raise TypeMismatch(f"{brief(source)} has no fields{hint}", source=source)
    if source is not JSON and name in OPS and OPS[name].is_attribute:
        return pointwise.call(cx, name, value)
    if source is not JSON:
        own = [op.name for op in OPS.values() if op.is_attribute and op.resolve((source,))]
        if own:
            from tyval._language.syntax.advice import for_typo

            hint = f"; write `{name}(x)`" * _can_call(cx, name, value)
            hint = hint or for_typo(name, own) or f"; it has {', '.join(own)}"
            raise unknown_name(f"attribute of {source}", name, (), hint=hint)
        hint = f"; write `{name}(x)`" * _can_call(cx, name, value)
        raise TypeMismatch(
            f"only records and JSON have members, and this is {value.type}{hint}", source=source, target=JSON
        )
    return cx.build.apply("json_get", settle(cx, value), cx.build.const(name, STR))


def _can_call(cx: Checker, name: str, value: Value) -> bool:
    """Whether `name(value)` would check. It leaves nodes behind, so it is for the way to an error."""
    span = cx.build.span or (0, 0)
    try:
        cx.value(tree.Apply(tree.Name(name, span), None, [Checked(value, span)], {}, span))
    except Error:
        return False
    return True


def refuse_numpy_field(cx: Checker, value: Value, link: tree.Index) -> None:
    """`nonzero(m)[0]` is all the positions in NumPy, and would be the first here."""
    call, item = link.left, link.items[0]
    if isinstance(call, tree.Apply) and isinstance(item, tree.Constant) and value.type.kind != "tuple":
        name = call.callee.name
        if name not in cx.functions and name in OPS and OPS[name].is_tuple_in_numpy:
            hint = "drop the brackets, or write take(..., i) for one element"
            raise TypeMismatch(f"{name} gives a tensor here, and not a tuple as in NumPy; {hint}", item.span)


def index(cx: Checker, value: Value, items: list[tree.Expr]) -> Value:
    if isinstance(value, Fields):
        return _field(cx, value, len(value.fields), items)
    node = cx.build.const(None, JSON) if weak.is_none(value) else settle(cx, value)
    if node.type.kind == "tuple":
        return _field(cx, node, len(node.type.fields), items)
    if node.type.shape and len(items) == 1 and not isinstance(items[0], tree.Slice | tree.Rest | tree.Constant):
        position = cx.value(items[0])
        if position.type.element is BOOL and position.type.shape and node.type.element.kind != "dict":
            return _masked(cx, node, items, items[0], settle(cx, position))
        several = cx.fields(position) if position.type.kind == "tuple" and position.type.has_tensor else [position]
        items = [Checked(part, items[0].span) for part in (several if not node.type._nests else [position])]
    if is_collection(node.type.element):
        return containers.index(cx, node, items)
    if (
        node.type.element.kind == "record"
        and isinstance(key := items[0], tree.Constant)
        and isinstance(key.value, str)
        and len(items) == 1
    ):
        return containers.field_of(cx, node, key.value)
    if node.op is OPS["record"]:
        return containers.index(cx, containers.dict_if_written(cx, node), items)
    if node.type.shape:
        result = _index_tensor(cx, node, items)
        return Nones(result) if isinstance(value, Nones) else Computed(result) if isinstance(value, Weak) else result

    node = as_text(cx, node)
    kind, item = node.type.kind, items[0]
    if kind not in ("str", "bytes", "vec", "register", "json"):
        hint = f"; declare a column as {node.type}[N]" * (not node.type.has_tensor)
        raise TypeMismatch(f"a single {node.type} cannot be indexed{hint}", source=node.type)
    if len(items) > 1 or isinstance(item, tree.Rest):
        raise TypeMismatch(f"{node.type} takes one index", items[-1].span)
    if isinstance(item, tree.Slice):
        return _slice_scalar(cx, node, item)
    position = cx.value(item)
    if kind == "json":
        return json_get(cx, node, position)
    if kind == "register":
        require_lane(node.type, position, item)
    return call(cx, {"vec": "vec_get", "register": "lane"}.get(kind, "char_at"), node, position)


def json_get(cx: Checker, node: Value, key: Value) -> Value:
    return call(cx, "json_get", node, as_index(cx, key, "a position") if key.type.element.kind == "integer" else key)


def require_lane(register: Type, position: Value, expr: tree.Expr) -> None:
    if register.kind == "register":
        require_in_range(position, lane_count(register), expr)


def require_in_range(position: Value, length: dims.Dim, expr: tree.Expr) -> None:
    """Refuse a constant index that is out of range."""
    if not isinstance(length, int):
        return
    known = position.items if isinstance(position, Literals) else [dimension_of(position)]
    for number in known:
        if isinstance(number, int) and not -length <= number < length:
            raise EvalError(f"index {shorten(number)} is out of range for a length of {length}", expr.span)


def _field(cx: Checker, value: Value, count: int, items: list[tree.Expr]) -> Value:
    given = cx.value(items[0]) if len(items) == 1 and not isinstance(items[0], tree.Slice | tree.Rest) else None
    position = given and constant_of(given)
    if given and position is UNKNOWN and len({field.element for field in value.type.fields}) == 1:
        listed = iteration.as_list(cx, iteration.items_in(cx, value))
        return containers.index(cx, listed, [Checked(given, items[0].span)])
    if type(position) is not int:
        raise TypeMismatch(
            "a tuple takes one index, which is a constant integer unless its fields are alike", items[-1].span
        )
    if not -count <= position < count:
        raise TypeMismatch(f"{value.type} has no field {shorten(position)}", items[0].span)
    if isinstance(value, Fields):
        return value.fields[position] if value.is_constant else cx.fields(value)[position]
    return cx.build.field(settle(cx, value), position % count)


def _slice_scalar(cx: Checker, node: Node, item: tree.Slice) -> Value:
    if node.type.kind == "vec":
        return cx.build.emit("to_vec", (_index_tensor(cx, from_vec(cx, node), [item]),), node.type)
    start, stop, step = item.bounds
    if node.type is STR and step:
        picked = containers.slice_of(cx, iteration.as_list(cx, iteration.items_in(cx, node)), item)
        return cx.build.apply("join", cx.build.const("", STR), picked)
    if node.type.kind not in ("str", "bytes", "json") or step:
        raise TypeMismatch(f"{node.type} cannot be sliced" + " with a step" * bool(step), item.span)
    first = cx.value(start) if start else Literal(0, None)
    last = cx.value(stop) if stop else Literal(END_OF_TEXT, None)
    return call(cx, "json_slice" if node.type is JSON else "substr", node, first, last)


def _is_new_axis(item: tree.Expr) -> bool:
    return isinstance(item, tree.Constant) and item.value is None


def _spell_out(tensor: Type, items: list[tree.Expr]) -> list[tree.Expr]:
    """One item for each axis, with the new axes among them."""
    rests = [at for at, item in enumerate(items) if isinstance(item, tree.Rest)]
    missing = len(tensor.shape) - (len(items) - len(rests) - sum(map(_is_new_axis, items)))
    if len(rests) > 1:
        raise ShapeError("an index holds at most one `...`", items[rests[1]].span)
    if missing < 0:
        raise ShapeError(f"{tensor} takes at most {len(tensor.shape)} indices, not {len(tensor.shape) - missing}")
    at = rests[0] if rests else len(items)
    return [*items[:at], *[tree.Slice([None] * 3, items[0].span)] * missing, *items[at + 1 :]]


def _index_tensor(cx: Checker, tensor: Node, written: list[tree.Expr]) -> Node:
    build, element = cx.build, tensor.type.element
    spelled = _spell_out(tensor.type, written)
    items = [item for item in spelled if not _is_new_axis(item)]
    operands: list[Node] = []
    layout: list[tuple[bool, ...] | None] = []
    shape: list[dims.Dim] = []
    gathers: list[tuple[int, Node]] = []
    for item, length in zip(items, tensor.type.shape, strict=True):
        if isinstance(item, tree.Slice):
            bounds = [_bound(cx, bound) for bound in item.bounds]
            operands += [bound for bound in bounds if bound]
            layout.append(tuple([bound is not None for bound in bounds]))
            with cx.at(item.span):
                shape.append(slice_length(length, bounds))
            continue
        value = cx.value(item)
        if value.type.element is BOOL and value.type.shape:
            return _masked(cx, tensor, written, item, settle(cx, value))
        require_in_range(value, length, item)
        with cx.at(item.span):
            position = as_index(cx, value, "an index")
        if position.type.shape and any(isinstance(other, tree.Slice) for other in items):
            gathers.append((len(shape), position))
            layout.append(_WHOLE_AXIS)
            shape.append(length)
        else:
            operands.append(position)
            layout.append(None)

    if not shape:
        shapes = [operand.type.shape for operand in operands]
        result = build.map_over(shapes, OPS["element"], (tensor, *operands), element)
    elif gathers and (len(gathers) > 1 or None in layout):
        raise ShapeError("beside slices, a tensor of indices must be the only index; use take for each axis")
    else:
        while layout and layout[-1] == _WHOLE_AXIS:
            layout.pop()
        sliced = tensor_of(element, tuple(shape))
        result = build.emit("slice", (tensor, *operands), sliced, tuple(layout)) if layout else tensor
        if gathers:
            result = take(cx, result, gathers[0][1], gathers[0][0])
    return result if len(spelled) == len(items) else _with_new_axes(cx, result, spelled)


def _masked(cx: Checker, tensor: Node, written: list[tree.Expr], item: tree.Expr, mask: Node) -> Node:
    others = [other for other in written if other is not item]
    if not all(isinstance(o, tree.Rest) or (isinstance(o, tree.Slice) and not any(o.bounds)) for o in others):
        raise ShapeError("beside a mask, the other axes are taken whole; index them before or after", item.span)
    before, after = written[: written.index(item)], written[written.index(item) + 1 :]
    has_rest = any(isinstance(other, tree.Rest) for other in before)
    axis = len(tensor.type.shape) - len(after) - len(mask.type.shape) if has_rest else len(before)
    with cx.at(item.span):
        return select_rows(cx, tensor, mask, axis)


def select_rows(cx: Checker, tensor: Node, mask: Node, axis: int) -> Node:
    shape, stop = tensor.type.shape, axis + len(mask.type.shape)
    if axis < 0 or stop > len(shape) or any(map(dims.differ, shape[axis:stop], mask.type.shape)):
        raise ShapeError(f"a mask of shape {dims.shape_text(mask.type.shape)} does not fit {tensor.type}")
    selected = tensor_of(tensor.type.element, (*shape[:axis], None, *shape[stop:]))
    return cx.build.emit("select_rows", (tensor, mask), selected, axis)


def take(cx: Checker, tensor: Node, positions: Node, axis: int) -> Node:
    shape = tensor.type.shape
    taken = tensor_of(tensor.type.element, (*shape[:axis], *positions.type.shape, *shape[axis + 1 :]))
    return cx.build.emit("take", (tensor, positions), taken, axis)


def _with_new_axes(cx: Checker, node: Node, items: list[tree.Expr]) -> Node:
    build = cx.build
    is_new = [_is_new_axis(item) for item in items if _is_new_axis(item) or isinstance(item, tree.Slice)]
    if is_new.count(False) != len(node.type.shape):
        raise ShapeError("an index cannot both gather and add an axis; do one after the other")
    if not node.type.shape:
        node = build.emit("pack", (node,), tensor_of(node.type, (1,)))
    axes = iter(range(len(node.type.shape)))
    sources = [None if new else next(axes) for new in is_new]
    lengths = [build.const(1, I64) if axis is None else build.length(node, axis) for axis in sources]
    shape = tuple([1 if axis is None else node.type.shape[axis] for axis in sources])
    return build.emit("reshape", (node, *lengths), tensor_of(node.type.element, shape))


def _bound(cx: Checker, expr: tree.Expr | None) -> Node | None:
    if expr is None or _is_new_axis(expr):
        return None
    value = cx.value(expr)
    with cx.at(expr.span):
        node = as_index(cx, value, "a slice's bound")
        if node.type.shape:
            raise ShapeError(f"a slice's bound is a single integer, not {value.type}")
    return node


def slice_length(length: dims.Dim, bounds: Sequence[Node | None]) -> dims.Dim:
    """The length, where no clamping can depend on the run."""
    known = [dimension_of(bound) if bound else None for bound in bounds]
    start, stop, step = known
    if step == 0:
        raise EvalError("a slice's step cannot be 0")
    if any(bound and dim is None for bound, dim in zip(bounds, known, strict=True)):
        return None
    if isinstance(length, int) and not any(isinstance(dim, dims.Polynomial) for dim in known):
        return len(range(length)[slice(*[dim if isinstance(dim, int) else None for dim in known])])
    # Bounds that stand for "no end" would overflow the arithmetic on dimensions.
    is_far = any(isinstance(dim, int) and abs(dim) >= 2**61 for dim in known)
    if isinstance(step, dims.Polynomial) or length is None or is_far:
        return None
    if step is not None and step < 0:
        return dims.divide(dims.add(length, -step - 1), -step) if start is None and stop is None else None
    first, last = _from_front(start, length, 0), _from_front(stop, length, length)
    gaps = first, dims.subtract(last, first), dims.subtract(length, last)
    if any(gap is None or dims.may_be_negative(gap) for gap in gaps):
        return None
    return dims.divide(dims.add(gaps[1], (step or 1) - 1), step or 1)


def _from_front(bound: dims.Dim, length: dims.Dim, default: dims.Dim) -> dims.Dim:
    if bound is None:
        return default
    if isinstance(bound, int):
        return dims.add(length, bound) if bound < 0 else bound
    return None if dims.may_be_negative(bound) else bound


def tensor_literal(cx: Checker, exprs: list[tree.Expr], hint: Type | None) -> Value:
    """It is a list where one is declared, and where its items could make no tensor."""
    if hint and hint.kind in ("list", "set"):
        return collection_from(cx, [adapt(cx, cx.value(expr, hint.part), hint.part) for expr in exprs], hint)
    declared = hint.element if hint and hint.shape else None
    if hint and hint.kind == "vec":
        declared = hint.part
    inner = tensor_of(declared, hint.shape[1:]) if hint and declared else None
    values = [cx.value(expr, inner) for expr in exprs]
    if hint and hint.kind == "vec" and any(value.type.kind == "vec" for value in values):
        declared = None  # these are a column of vecs, and not the elements of one
    if not declared and _make_a_list(values):
        return collection_of_values(cx, values)
    if literals := _all_literal(cx, values):
        return literals
    if declared and declared.kind != "vec":
        items = [adapt(cx, value, declared) for value in values]
    else:
        element = declared or meeting_type(values)
        if element.kind == "tuple" or element.has_tensor:
            raise TypeMismatch(f"a tensor holds scalars, not {element}; use a tuple of tensors", source=element)
        items = [bring(cx, value, element) for value in values]
    items, shape = of_one_shape(cx, items, "the items of a tensor")
    node = cx.build.emit("pack", items, tensor_of(items[0].type.element, (len(items), *shape)))
    if not shape:
        cx.lists.add(node)
    is_weak = node.type.element in weak.DEFAULT_TYPES and not declared and all(isinstance(v, Weak) for v in values)
    return Computed(node) if is_weak else node


def _make_a_list(values: Sequence[Value]) -> bool:
    if any(
        isinstance(value, Fields) or (isinstance(value, Node) and (value.type._nests or value.type.fields))
        for value in values
    ):
        return True
    return (
        len(values) > 1
        and all(written_items(value) is not None for value in values)
        and len({v.type.shape for v in values}) > 1
    )


def _all_literal(cx: Checker, values: list[Value]) -> Literals | None:
    items: list[Number] = []
    spellings = []
    shapes = set[dims.Shape]()
    for value in values:
        if isinstance(value, Literal) and value.value is not None:
            items.append(value.value)
            spellings.append(value.spelling)
            shapes.add(())
        elif isinstance(value, Literals):
            # Through bindings, a tensor of literals could double in size with each line.
            if not (value.span and cx.build.span and cx.build.span[0] < value.span[0]):
                cx.spend(len(value.items), "this tensor")
            items += value.items
            spellings += value.spellings
            shapes.add(value.shape)
        else:
            return None
    if len(shapes) > 1:
        raise _ragged("the items of a tensor", sorted(shapes))
    made = Literals(items, (len(values), *next(iter(shapes), ())), cx.build.span, spellings)
    tensor_of(I64, made.shape)  # refuses too many axes
    return made


def of_one_shape(cx: Checker, items: list[Node], role: str) -> tuple[list[Node], dims.Shape]:
    shapes = list(dict.fromkeys(item.type.shape for item in items))
    if len(shapes) == 1:
        return items, shapes[0]
    if len(set(map(len, shapes))) > 1:
        raise _ragged(role, shapes)
    known = [set(lengths) - {None} for lengths in zip(*shapes, strict=True)]
    if any(len(lengths) > 1 for lengths in known):
        raise _ragged(role, shapes)
    shape = tuple([next(iter(lengths), None) for lengths in known])
    return [conform(cx, item, tensor_of(item.type.element, shape)) for item in items], shape


def _ragged(role: str, shapes: Sequence[dims.Shape]) -> ShapeError:
    return ShapeError(f"{role} must have one shape, not {' and '.join(map(dims.shape_text, shapes[:4]))}")
