"""Noting the places that may call for an `AmbiguityWarning`, and finding the inputs that decide whether they do."""

from __future__ import annotations

import datetime
from collections import defaultdict
from typing import TYPE_CHECKING

from tyval._base.ambiguity import Doubt, looks_like_date
from tyval._base.errors import shorten
from tyval._language.check.coercion import is_text_literal
from tyval._language.check.comparisons import tested_for_none
from tyval._language.ir.nodes import Node
from tyval._language.ir.walk import all_nodes
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import JSON, STR

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, Sequence

    from tyval._base.ambiguity import Piece, Trap
    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value
    from tyval._language.ir.nodes import Function
    from tyval._language.types.base import Type

_ORDERS = {op.symbol for op in OPS.values() if ("<" in op.holds_if) != (">" in op.holds_if)}
_IN_EACH_ROW, _ON_THE_COLUMN = "for each row write", "for the column write"


def about_comparison(cx: Checker, symbol: str, values: tuple[Value, Value], exprs: tuple[tree.Expr, tree.Expr]) -> None:
    if symbol in _ORDERS:
        if values[0].__class__ is values[1].__class__ is Node:
            _about_order(cx, values, exprs, lambda operands: [*operands[0], f" {symbol} ", *operands[1]])
    elif symbol in ("in", "not in"):
        _about_membership(cx, "not " * (symbol != "in"), values, exprs)
        if values[0].type.element._family and isinstance(written := exprs[1], tree.Tuple | tree.Tensor):
            about_levels(cx, values[0], exprs[0], written.items)
    elif tested := tested_for_none(symbol, *values):
        negation = "not " * (symbol in ("!=", "is not"))
        _about_none(cx, tested, [f"{negation}isnan(", exprs[tested is not values[0]].span, ")"])
    else:
        for at in (0, 1):
            if values[at].type.element._family:
                about_levels(cx, values[at], exprs[at], [exprs[1 - at]])


def about_levels(cx: Checker, value: Value, expr: tree.Expr, others: Sequence[tree.Expr]) -> None:
    """For a value that is tested for being one of `others`."""
    if not (levels := levels_of(value.type.element)) or not levels.is_ordered:
        return
    texts = (other for other in others if isinstance(other, tree.Constant) and isinstance(other.value, str))
    if unknown := next((text for text in texts if text.value not in levels.codes), None):
        from tyval._language.ir.spelling import literal

        spans = (cx.build.span or expr.span, expr.span, unknown.span)
        start, end = min([span[0] for span in spans]), max([span[1] for span in spans])
        nearest = literal(levels.nearest(unknown.value)).code
        _note(
            cx,
            "level",
            [],
            f"{shorten(unknown.value)} is not one of the enum's levels, so no value equals it",
            ("for the nearest level write", [(start, unknown.span[0]), nearest, (unknown.span[1], end)]),
            ("for any text write", [(start, expr.span[0]), "(", *_tight(expr), " as str)", (expr.span[1], end)]),
        )


def about_default(cx: Checker, value: Value, expr: tree.Expr, fallback: tree.Expr) -> None:
    _about_none(cx, value, ["where(isnan(", expr.span, "), ", fallback.span, ", ", expr.span, ")"])


def about_missing(cx: Checker, value: Value, expr: tree.Expr) -> None:
    """For a function that looks for None in this argument."""
    (start, end), (first, last) = cx.build.span or (0, 0), expr.span
    _about_none(cx, value, [(start, first), "where(isnan(", expr.span, "), None, ", expr.span, ")", (last, end)])


def about_ordering_call(cx: Checker, values: Sequence[Value], exprs: Sequence[tree.Expr]) -> None:
    """For a function that puts these of its arguments in order."""

    def call(operands: Sequence[Sequence[Piece]]) -> list[Piece]:
        (at, end), pieces = cx.build.span or (0, 0), list["Piece"]()
        for expr, operand in sorted(zip(exprs, operands, strict=True), key=lambda pair: pair[0].span):
            pieces += [(at, expr.span[0]), *operand]
            at = expr.span[1]
        return [*pieces, (at, end)]

    _about_order(cx, values, exprs, call)


def about_brackets(cx: Checker, value: Value, link: tree.Index) -> None:
    whole, item = link.left, link.items[0]
    if not isinstance(value, Node) or not value.type.shape or _states_a_shape(whole):
        return
    if isinstance(item, tree.Rest) or _is_none(item) or value.type._nests:
        return
    element, rank = value.type.element, len(value.type.shape)
    by_position: list[Piece] = ["take(", whole.span, ", ", item.span, ")"]
    if rank > 1 or len(link.items) > 1 or isinstance(item, tree.Slice):
        items = [piece for other in link.items for piece in (", ", other.span)][1:]
        by_position = ["(", *_tight(whole), f" as {element}[{', '.join('?' * rank)}])[", *items, "]"]
    if rank == len(link.items) == 1 and (in_each_row := _in_each_row(_kind_of(element), whole, item)):
        meaning = "these brackets pick rows of the column, and do not look inside each row"
        _note(cx, "column", [value], meaning, (_IN_EACH_ROW, in_each_row), (_ON_THE_COLUMN, by_position))
    # No label is written as a slice or counted from the end.
    if not isinstance(item, tree.Slice) and not (isinstance(item, tree.Unary) and item.symbol == "-"):
        _note(
            cx,
            "constant position" if isinstance(item, tree.Constant) else "position",
            [value],
            "these brackets read by position, and the pandas index is not 0, 1, 2, ...",
            ("by position write", by_position),
            ("by label, look up in pandas and pass", [..., ".loc[", item.span, "].to_numpy()"]),
        )


def _kind_of(element: Type) -> str:
    return "str" if levels_of(element) else element.kind


def _in_each_row(kind: str, whole: tree.Expr, item: tree.Expr) -> list[Piece] | None:
    """What the brackets would mean on one row's value, if anything."""
    if kind not in ("str", "bytes", "vec"):
        return None
    if not isinstance(item, tree.Slice):
        return ["vec_get(" if kind == "vec" else "char_at(", whole.span, ", ", item.span, ")"]
    if kind == "vec":
        return ["map(", whole.span, ", lambda row: row[", item.span, "])"]
    start, stop, step = (None if bound is None or _is_none(bound) else bound.span for bound in item.bounds)
    return None if step else ["substr(", whole.span, ", ", start or "0", *((", ", stop) if stop else ()), ")"]


def _about_membership(cx: Checker, negation: str, values: Sequence[Value], exprs: Sequence[tree.Expr]) -> None:
    (item, column), (part, whole) = values, exprs
    if not (isinstance(item, Node) and isinstance(column, Node)) or item.type.shape or _states_a_shape(whole):
        return
    if len(column.type.shape) == 1 and _kind_of(column.type.element) in ("str", "bytes"):
        _note(
            cx,
            "column",
            [column],
            "this `in` looks for an equal row in the column, and does not look inside each row",
            (_IN_EACH_ROW, [f"{negation}contains(", whole.span, ", ", part.span, ")"]),
            (_ON_THE_COLUMN, [f"{negation}any(", *_tight(whole), " == ", *_tight(part), ")"]),
        )


def _about_none(cx: Checker, value: Value, for_nan: Sequence[Piece]) -> None:
    if isinstance(value, Node) and value.type.element.kind == "float":
        _note(
            cx,
            "nan",
            [value],
            "a pandas column of NumPy floats marks a missing value as NaN, which is not None",
            ("for NaN write", for_nan),
            ("to make it None pass", [..., ".astype('Float64')"]),
        )


def _about_order(
    cx: Checker,
    values: Sequence[Value],
    exprs: Sequence[tree.Expr],
    spell: Callable[[Sequence[Sequence[Piece]]], Sequence[Piece]],
) -> None:
    nodes = [value for value in values if isinstance(value, Node) and value.type.element in (STR, JSON)]
    if len(nodes) < len(values) or all(node.type.element is JSON for node in nodes):
        return
    literals = [node.attr for node in nodes if is_text_literal(node)]
    texts = [at for at, node in enumerate(nodes) if node.type.element is STR]
    if not all(map(looks_like_date, literals)) or any(isinstance(exprs[at], tree.As) for at in texts):
        return
    # Beside a date, a literal in the right form is read as one.
    is_read = [len(literals) < len(nodes) and is_text_literal(node) and _is_iso_date(node.attr) for node in nodes]
    as_dates = [[*_tight(expr), " as date" * (not bare)] for expr, bare in zip(exprs, is_read, strict=True)]
    as_text = [[*_tight(expr), " as str" * (at == texts[0])] for at, expr in enumerate(exprs)]
    _note(
        cx,
        "dates",
        [] if literals else nodes,
        "this text looks like dates, and is put in order character by character",
        ("for dates in the form YYYY-MM-DD write", spell(as_dates)),
        ("for text write", spell(as_text)),
    )


def _is_iso_date(text: str) -> bool:
    try:
        datetime.date.fromisoformat(text)
    except ValueError:
        return False
    return True


def _note(cx: Checker, trap: Trap, about: Sequence[Node], meaning: str, *ways_out: tuple[str, Sequence[Piece]]) -> None:
    cx.doubts.append((Doubt(trap, cx.build.span or (0, 0), meaning, ways_out), about))


def _tight(expr: tree.Expr) -> list[Piece]:
    """An operand, in a form that binds tighter than any operator."""
    is_tight = isinstance(expr, tree.Name | tree.Constant | tree.Apply | tree.Index | tree.Member | tree.Method)
    return [expr.span] if is_tight else ["(", expr.span, ")"]


def _states_a_shape(expr: tree.Expr) -> bool:
    return isinstance(expr, tree.As) and bool(expr.type.dims)


def _is_none(expr: tree.Expr) -> bool:
    return isinstance(expr, tree.Constant) and expr.value is None


def with_inputs(cx: Checker, main: Function, declared: Collection[str]) -> Iterator[Doubt]:
    """The noted doubts, one for each input that they rest on. An input is doubted for each trap at its first place."""
    inputs = set(main.body.params)
    arguments: defaultdict[Node, list[Node]] = defaultdict(list)
    for call in cx.calls:
        for param, arg in zip(call.attr.function.body.params, call.args, strict=True):
            arguments[param].append(arg)
    seen: defaultdict[Trap, set[Node]] = defaultdict(set)
    if any(doubt.trap == "nan" for doubt, _ in cx.doubts):
        # Whoever tests a value for NaN knows that it is not None.
        nodes = [node for function in (main, *cx.functions.values()) for node in all_nodes(function.body)]
        seen["nan"] = {node.args[0] for node in nodes if node.op is OPS["isnan"]}

    for doubt, about in cx.doubts:
        if not about:
            yield doubt
        pending, is_column = list(about), doubt.trap == "column"
        while pending:
            if (node := pending.pop()) in seen[doubt.trap]:
                continue
            seen[doubt.trap].add(node)
            # A type that the text declares, of an input or of a parameter, says that a column is meant.
            if node in inputs and not (is_column and node.attr in declared):
                yield doubt._replace(input=node.attr)
            pending += _carriers(doubt.trap, node) + ([] if is_column else arguments.get(node, []))


def _carriers(trap: Trap, node: Node) -> list[Node]:
    """The operands from which a node would inherit a trap."""
    if trap == "nan":
        return [arg for arg in node.args if node.op.is_elementwise and arg.type.element.kind == "float"]
    keeps_rows = trap != "dates" and node.mapped and node.op.form != "special"
    return [arg for arg in node.args if keeps_rows and arg.type.shape]
