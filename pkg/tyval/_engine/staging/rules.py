"""What becomes of each operation that takes a cut tensor whole."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from tyval._engine.lower.reductions import from_totals, has_reducer
from tyval._engine.staging.merges import Binning, Bins, Extreme, Lining, Size, Total, unknown
from tyval._engine.staging.neighbours import Apart, Groups, Keys, Near, Trimmed
from tyval._engine.staging.stager import Stager, is_summary, reduced
from tyval._engine.staging.steps import Cut, Refusal, Rows
from tyval._language.ir.erasure import Erasure
from tyval._language.ir.nodes import Function, Node, Reduction
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of, tuple_of
from tyval._language.types.scalars import F64, I64

if TYPE_CHECKING:
    from collections.abc import Collection

    from tyval._language.types.base import Type

Rule: TypeAlias = Callable[[Stager, Node], Node]
_RULES: dict[str, Rule] = {}
_CALL = re.compile(r"(?:\w+\.)?(\w+)\(.*\)$", re.DOTALL)
_WHOLE_AXIS = False, False, False


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def place_across(stager: Stager, node: Node, measured: Collection[str | int]) -> Node:
    """`measured` are the sources of the rows for which a chunk knows its start."""
    if any(arg.type.element._leaves != 1 or arg.type._nests for arg in node.args if arg in stager.cuts):
        _refuse(stager, node, "of tuples, records or collections cannot run in chunks")
    if node.op.name in _RULES:
        return _RULES[node.op.name](stager, node)
    if not isinstance(node.attr, Reduction):
        _refuse(stager, node)
    is_grouped = node.op.operands[-1].nesting and len(node.args) == len(node.op.operands)
    cut = stager.common_cut(node, [node.args[0], node.args[-1]]) if is_grouped else _only_cut(stager, node)
    axis, axes = _axis(node.args[0], cut), node.attr.axes or range(len(node.args[0].type.shape))
    if axis not in axes:
        return _along_other_axes(stager, node, cut)
    if is_grouped and not isinstance(stager.steps.get(node.args[-1]), Groups):
        _refuse(stager, node)
    if node.op.reach and len(axes) == 1:
        return stager.placed(Near(node, axis), node, cut, stager.lengths_of(node.args[0]))
    if node.op.form != "reduction" or node.op.keeps_states or node.type.element.kind == "registered":
        _refuse(stager, node)
    if node.attr.acc is not None:
        _refuse(stager, node, "with acc goes in index order, which chunks do not keep")
    if axis != axes[0]:
        _want_first_axis(stager, node)
    if node.args[0].type.element._family:
        return _erased(stager, node)
    totals = _Totals(stager, node, cut, cut.rows.are_given and cut.rows.source in measured and not is_grouped)
    figures = from_totals(totals, node) if has_reducer(node) else totals.extreme()
    return stager.add(Node(OPS["take"], (figures, node.args[1]), node.type, 0, node.span)) if is_grouped else figures


def _refuse(stager: Stager, node: Node, reason: str = "needs a whole array, and a chunk has only a part") -> NoReturn:
    """By the name that the text has, which may be that of a function that is written out with this one."""
    source = stager.module.source
    called = _CALL.match(source.text, *node.span) if source and node.span else None
    stager.refuse(node, f"{called[1] if called else node.op.name if node.op.is_function else 'this'} {reason}")


def _want_first_axis(stager: Stager, node: Node) -> NoReturn:
    try:
        _refuse(stager, node, "goes in C order, which these chunks do not keep")
    except Refusal as refusal:
        refusal.wants_first_axis = True
        raise


def _axis(tensor: Node, cut: Cut) -> int:
    return len(tensor.type.shape) + cut.axis


def _only_cut(stager: Stager, node: Node) -> Cut:
    """That of the first operand, where no other has one."""
    if not node.args or node.args[0] not in stager.cuts or any(arg in stager.cuts for arg in node.args[1:]):
        _refuse(stager, node)
    return stager.cuts[node.args[0]]


def _along_other_axes(stager: Stager, node: Node, cut: Cut) -> Node:
    if is_summary(node) and not node.attr.keepdims:
        cut = cut._replace(axis=cut.axis + sum(axis > _axis(node.args[0], cut) for axis in node.attr.axes))
    return stager.keep(node, cut, stager.lengths_along(node))


def _retyped(stager: Stager, value: Node, element: Type) -> Node:
    """The same storage under a logical type, or without one. Erasure leaves nothing of it."""
    if value.type.element is element:
        return value
    cut, lengths, type_ = stager.cuts.get(value), stager.lengths_of(value), tensor_of(element, value.type.shape)
    held = stager.keep(Node(OPS["tuple"], (value,), tuple_of([value.type]), None, value.span), cut, lengths)
    return stager.keep(Node(OPS["field"], (held,), type_, 0, value.span), cut, lengths)


def _erased(stager: Stager, node: Node) -> Node:
    """A reduction of a logical type may be several of physical ones."""
    params = tuple([Node(OPS["param"], (), arg.type) for arg in node.args])
    alone = Function("main", params, None)
    alone.body.nodes = [Node(node.op, params, node.type, node.attr, node.span)]
    alone.body.results = (alone.body.nodes[0],)
    body = Erasure(stager.module.with_main(alone, ("result",))).module.main.body
    operands = [_retyped(stager, arg, arg.type.element._physical) for arg in node.args]
    (result,) = stager.add_all(body, dict(zip(body.params, operands, strict=True)))
    return _retyped(stager, result, node.type.element)


class _Totals:
    """The `Steps` of a reduction, with its totals merged from the chunks."""

    def __init__(self, stager: Stager, node: Node, cut: Cut, is_measured: bool) -> None:
        self._stager, self._node = stager, node
        self._measured = (cut.rows, _axis(node.args[0], cut)) if is_measured else None
        groups = stager.steps[node.args[1]] if node.args[1:] else None
        self._groups = (node.args[1], groups.first_rows) if isinstance(groups, Groups) else ()
        self._lengths = None if groups else reduced(stager.lengths_of(node.args[0]), node.attr)

    def extreme(self) -> Node:
        return self._stager.merged(Extreme(Lining(self._node, self._groups)), self._lengths)[0]

    def reduce(self, operand: Node, type_: Type) -> tuple[Node, Node]:
        node = self._node
        lining = Lining(Node(node.op, (operand, *node.args[1:]), node.type, node.attr, node.span), self._groups)
        total, count = self._stager.merged(Total(lining, type_, self._measured), self._lengths)
        return total, count

    def emit(self, op: str, type_: Type, *args: Node, attr: object = None) -> Node:
        shape = args[0].type.shape
        return self._stager.add(Node(OPS[op], args, tensor_of(type_, shape), attr, self._node.span, (), bool(shape)))


@_rule("unique", "matmul")
def _never(stager: Stager, node: Node) -> Node:
    _refuse(stager, node)


@_rule("size")
def _size(stager: Stager, node: Node) -> Node:
    lengths = stager.lengths_of(tensor := node.args[0])
    counted = lengths if node.attr is None else (lengths[node.attr],)
    if None not in counted and tensor not in stager.guards:
        return Node(OPS["const"], (), I64, math.prod(length or 0 for length in counted), node.span)
    return stager.merged(Size(tensor, node.attr, node.attr in (None, _axis(tensor, stager.cuts[tensor]))))[0]


@_rule("group_index")
def _group_index(stager: Stager, node: Node) -> Node:
    cut = stager.common_cut(node, node.args)
    stager.merged(keys := Keys(node))
    return stager.placed(Groups(keys), node, cut, stager.lengths_of(node.args[0]))


@_rule("take")
def _take(stager: Stager, node: Node) -> Node:
    tensor, indices = node.args
    own, chosen = stager.lengths_of(tensor), stager.lengths_of(indices)
    lengths, later = own[: node.attr] + chosen + own[node.attr + 1 :], len(own) - node.attr - 1
    if tensor not in stager.cuts:
        return stager.keep(node, stager.cuts[indices]._replace(axis=stager.cuts[indices].axis - later), lengths)
    cut = _only_cut(stager, node)
    if _axis(tensor, cut) == node.attr:
        _refuse(stager, node)
    return stager.keep(node, cut._replace(axis=cut.axis - (len(chosen) - 1) * (-cut.axis > later)), lengths)


@_rule("bincount")
def _bincount(stager: Stager, node: Node) -> Node:
    _only_cut(stager, node)
    return stager.merged(Bins(node))[0]


@_rule("bin_totals")
def _bin_totals(stager: Stager, node: Node) -> Node:
    stager.common_cut(node, node.args[:2])
    return stager.merged(Total(Binning(node), F64))[0]


@_rule("flatten")
def _flatten(stager: Stager, node: Node) -> Node:
    cut, (tensor,) = _only_cut(stager, node), node.args
    if _axis(tensor, cut):
        _want_first_axis(stager, node)
    return tensor if len(tensor.type.shape) == 1 else stager.placed(Apart(node), node, Cut(stager.new_rows(), -1))


@_rule("permute")
def _permute(stager: Stager, node: Node) -> Node:
    cut, lengths = _only_cut(stager, node), stager.lengths_of(node.args[0])
    axis = node.attr.index(_axis(node.args[0], cut)) - len(lengths)
    return stager.keep(node, cut._replace(axis=axis), tuple([lengths[at] for at in node.attr]))


@_rule("select_rows")
def _select_rows(stager: Stager, node: Node) -> Node:
    tensor, mask = node.args
    later = len(tensor.type.shape) - node.attr - len(mask.type.shape)
    cut, own = stager.cuts.get(tensor), stager.cuts.get(mask)
    if not cut or not own or own._replace(axis=own.axis - later) != cut:
        _refuse(stager, node, "needs a mask that is cut into the same chunks as what it selects from")
    if _axis(mask, own):
        _want_first_axis(stager, node)
    lengths = stager.lengths_of(tensor)
    lengths = *lengths[: node.attr], None, *lengths[len(lengths) - later :]
    rows = Rows(stager.nodes.index(mask))
    return stager.placed(Apart(node), node, Cut(rows, -1 - later), lengths)


@_rule("slice")
def _slice(stager: Stager, node: Node) -> Node:
    cut, (tensor, *rest) = _only_cut(stager, node), node.args
    axis, given, own = _axis(tensor, cut), iter(rest), stager.lengths_of(tensor)
    items = [*node.attr, *[_WHOLE_AXIS] * (len(own) - len(node.attr))]
    bounds = [[next(given) if is_given else None for is_given in item or (True,)] for item in items]
    if items[axis] == _WHOLE_AXIS:
        lengths = tuple([_sliced(n, each) for n, each, item in zip(own, bounds, items, strict=True) if item])
        return stager.keep(node, cut._replace(axis=cut.axis + items[axis + 1 :].count(None)), lengths)
    part = _constant_slice(bounds[axis]) if items[axis] else None
    if not part or (part.start or 0) < 0 or (part.stop or -1) >= 0 or part.stop == 0 or part.step not in (None, 1):
        _refuse(stager, node)
    first, last = part.start or 0, -(part.stop or 0)
    others = [*bounds[:axis], *bounds[axis + 1 :]]
    made = stager.placed(
        Trimmed(tensor, axis, first, Node(OPS["const"], (), I64, last)),
        unknown(tensor.type.element, len(own)),
        cut._replace(rows=cut.rows._replace(dropped=cut.rows.dropped + first + last)),
        (*own[:axis], _sliced(own[axis], bounds[axis]), *own[axis + 1 :]),
    )
    items[axis], operands = _WHOLE_AXIS, [bound for each in others for bound in each if bound]
    return stager.add(Node(node.op, (made, *operands), node.type, tuple(items), node.span)) if operands else made


def _constant_slice(bounds: list[Node | None]) -> slice | None:
    if any(bound and (bound.op.name != "const" or bound.attr is None) for bound in bounds):
        return None
    return slice(*(bound and bound.attr for bound in bounds))


def _sliced(length: int | None, bounds: list[Node | None]) -> int | None:
    part = _constant_slice(bounds)
    return None if length is None or part is None or part.step == 0 else len(range(length)[part])
