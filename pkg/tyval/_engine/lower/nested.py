"""Lowering the rows on records and collections, and comprehensions."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._core.kernels.dispatch import Routine
from tyval._core.values.value import describe
from tyval._engine.lower import cells
from tyval._engine.lower.cells import Keys, Listed
from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term, Turns
from tyval._engine.lower.operations import lower_pointwise
from tyval._engine.lower.routines import kernel
from tyval._language.ops import OPS, Instance
from tyval._language.types.base import items_of
from tyval._language.types.leaves import cell_types, leaf_paths, leaf_types
from tyval._language.types.scalars import BOOL, HOST, I64, UNIT
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tyval._engine.lower.expand import Expander, Scope
    from tyval._language.ir.nodes import Node, Region
    from tyval._language.types.base import Type

    Lowering = Callable[..., Leaves]
    """Takes the graph, the node, and the leaves of each operand."""

_LOWERINGS: dict[str, Lowering] = {}


def _lowers(*names: str) -> Callable[[Lowering], Lowering]:
    def register(function: Lowering) -> Lowering:
        _LOWERINGS.update(dict.fromkeys(names, function))
        return function

    return register


def lower_nested(expander: Expander, node: Node, scope: Scope) -> Leaves:
    graph, op = expander.graph, node.op
    operands = [expander.value(arg, scope) for arg in node.args]
    if op.name == "list_item" and node.args[0] in expander.ranges.get(node.args[1], ()):
        return cells.item_at(graph, element_of(node.type), Listed.of(operands[0]).cells, operands[1][0][0])
    lower = functools.partial(_LOWERINGS[op.name], graph, node, *operands)
    if op.accepts_none or op.view:
        return lower()
    valid = functools.reduce(graph.both, [leaves[0][1] for leaves in operands], None)
    return graph.when(valid, lower, leaf_types(element_of(node.type)))


@_lowers("record")
def _record(graph: Graph, node: Node, *fields: Leaves) -> Leaves:
    return [(graph.const((), UNIT), None), *(leaf for field in fields for leaf in field)]


@_lowers("record_like")
def _record_like(graph: Graph, node: Node, subject: Leaves, *fields: Leaves) -> Leaves:
    """The fields come from the subject, so they are None if it is."""
    return [(graph.const((), UNIT), subject[0][1]), *(leaf for field in fields for leaf in field)]


@_lowers("complete")
def _complete(graph: Graph, node: Node, given: Leaves) -> Leaves:
    return completed(graph, given, element_of(node.args[0].type), element_of(node.type))


def completed(graph: Graph, given: Leaves, read: Type, whole: Type) -> Leaves:
    """With None for the fields that were not read."""
    absent_types, sources = _completion(read, whole)
    absent = [graph.zero(type_) if type_.kind == "items" else graph.undefined(type_) for type_ in absent_types]
    leaves: Leaves = []
    for is_given, at in sources:
        if is_given:
            leaves.append(given[at])
        else:
            leaves.append((absent[at], leaves[-1][1] if absent[at].type.kind == "items" else graph.false))
    return leaves


@functools.lru_cache(maxsize=256)
def _completion(read: Type, whole: Type) -> tuple[list[Type], list[tuple[bool, int]]]:
    """The types of the leaves that were not read; and each leaf's position among those that were, or those types."""
    positions = {path: at for at, path in enumerate(leaf_paths(read))}
    absent: dict[Type, int] = {}
    sources = [
        (True, positions[path]) if path in positions else (False, absent.setdefault(leaf, len(absent)))
        for path, leaf in zip(leaf_paths(whole), leaf_types(whole), strict=True)
    ]
    return list(absent), sources


@_lowers("list_of")
def _list_of(graph: Graph, node: Node, *items: Leaves) -> Leaves:
    rows, types = [cells.stored(graph, item) for item in items], leaf_types(node.type.element)[1:]
    graph.effort.spend(len(rows) * len(types) // 8)
    made = [cells.packed(graph, [row[at] for row in rows], type_) for at, type_ in enumerate(types)]
    return Listed(graph.const(len(items), I64), made).leaves


@_lowers("list_len")
def _length(graph: Graph, node: Node, items: Leaves) -> Leaves:
    return items[:1]


@_lowers("list_item")
def _item(graph: Graph, node: Node, items: Leaves, index: Leaves) -> Leaves:
    listed = Listed.of(items)
    position = cells.checked_position(graph, listed.length, index[0][0], node)
    return cells.item_at(graph, element_of(node.type), listed.cells, position)


@_lowers("list_slice")
def _slice(graph: Graph, node: Node, items: Leaves, start: Leaves, stop: Leaves) -> Leaves:
    return cells.sliced(graph, Listed.of(items), start[0][0], stop[0][0]).leaves


@_lowers("list_concat")
def _concat(graph: Graph, node: Node, *lists: Leaves) -> Leaves:
    left, right = map(Listed.of, lists)
    length = graph.apply(kernel("add", I64, "wrap"), (left.length, right.length), I64)
    return Listed(length, [cells.joined(graph, pair) for pair in zip(left.cells, right.cells, strict=True)]).leaves


@_lowers("list_flatten")
def _flatten(graph: Graph, node: Node, lists: Leaves) -> Leaves:
    return cells.flattened(graph, Listed.of(lists)).leaves


def _keys_of(items: Node, leaves: Leaves) -> Keys:
    return Keys.of(items.type.element.part, Listed.of(leaves).cells)


def _position_of(graph: Graph, keys: Keys, wanted: Leaves) -> Leaves:
    """A tuple that holds None flows through, as None does."""
    valid = functools.reduce(graph.both, [flag for _, flag in wanted[1:]], None)
    return graph.when(valid, lambda: [(keys.find(graph, wanted), None)], (I64,))


@_lowers("list_find")
def _find(graph: Graph, node: Node, items: Leaves, wanted: Leaves) -> Leaves:
    return _position_of(graph, _keys_of(node.args[0], items), wanted)


@_lowers("list_index")
def _index(graph: Graph, node: Node, items: Leaves, wanted: Leaves) -> Leaves:
    ((position, valid),) = _find(graph, node, items, wanted)
    is_fine = _is_found(graph, position)
    cells.require(
        graph,
        is_fine if valid is None else graph.either(graph.negate(valid), is_fine),
        node,
        [data for data, _ in wanted],
    )
    return [(position, valid)]


@_lowers("bisect_left", "bisect_right")
def _bisect(graph: Graph, node: Node, items: Leaves, wanted: Leaves) -> Leaves:
    choice = "firsts" if node.op is OPS["bisect_left"] else "lasts"
    return [(_keys_of(node.args[0], items).bisect(graph, wanted[0][0], choice), None)]


@_lowers("ascending")
def _ascending(graph: Graph, node: Node, items: Leaves) -> Leaves:
    position = _keys_of(node.args[0], items).descent(graph)
    cells.require(graph, graph.negate(_is_found(graph, position)), node, [position])
    return Listed.of(items)._replace(valid=None).leaves


@_lowers("interp_points")
def _interp_points(graph: Graph, node: Node, items: Leaves, others: Leaves) -> Leaves:
    lengths = items[0][0], others[0][0]
    has_any = graph.apply(kernel("gt", I64), (lengths[0], graph.const(0, I64)), BOOL)
    for holds in graph.apply(kernel("eq", I64), lengths, BOOL), has_any:
        cells.require(graph, holds, node, lengths)
    return Listed.of(items)._replace(valid=None).leaves


@_lowers("list_sum")
def _sum(graph: Graph, node: Node, items: Leaves) -> Leaves:
    return [(_keys_of(node.args[0], items).total(graph, node), None)]


def _is_found(graph: Graph, position: Term) -> Term:
    return graph.apply(kernel("ge", I64), (position, graph.const(0, I64)), BOOL)


@_lowers("list_argmin", "list_argmax")
def _extreme(graph: Graph, node: Node, items: Leaves) -> Leaves:
    position = _keys_of(node.args[0], items).extreme(graph, "rising" if node.op is OPS["list_argmin"] else "falling")
    return [(position, _is_found(graph, position))]


@_lowers("sorted_by")
def _sorted(graph: Graph, node: Node, items: Leaves, keys: Leaves) -> Leaves:
    listed = Listed.of(items)
    if keys[0][0] is not listed.length:
        cells.require(graph, graph.apply(kernel("eq", I64), (keys[0][0], listed.length), BOOL), node)
    positions = _keys_of(node.args[1], keys).order(graph, "falling" if node.attr else "rising")
    return Listed(listed.length, cells.taken(graph, listed.cells, positions)).leaves


@_lowers("set")
def _set(graph: Graph, node: Node, items: Leaves) -> Leaves:
    firsts = _keys_of(node.args[0], items).order(graph, "firsts")
    return Listed(cells.length_of(graph, firsts), cells.taken(graph, Listed.of(items).cells, firsts)).leaves


def _halves(entries: Node, leaves: Leaves) -> tuple[Listed, Listed]:
    """A dict's keys and its values. The first cell is the presence of the pairs."""
    listed, split = Listed.of(leaves), 1 + len(cell_types(entries.type.element.part.fields[0]))
    return listed._replace(cells=listed.cells[1:split]), listed._replace(cells=listed.cells[split:])


@_lowers("dict")
def _dict(graph: Graph, node: Node, pairs: Leaves) -> Leaves:
    keys, values = _halves(node.args[0], pairs)
    by_keys = Keys.of(node.type.element.part.fields[0], keys.cells)
    firsts, lasts = by_keys.order(graph, "firsts"), by_keys.order(graph, "lasts")
    length = cells.length_of(graph, firsts)
    made = [
        cells.truths(graph, length),
        *cells.taken(graph, keys.cells, firsts),
        *cells.taken(graph, values.cells, lasts),
    ]
    return Listed(length, made).leaves


@_lowers("dict_item")
def _dict_item(graph: Graph, node: Node, entries: Leaves, key: Leaves) -> Leaves:
    keys, values = _halves(node.args[0], entries)
    ((position, valid),) = _position_of(graph, Keys.of(element_of(node.args[1].type), keys.cells), key)

    def found() -> Leaves:
        cells.require(graph, _is_found(graph, position), node, [data for data, _ in key])
        return cells.item_at(graph, element_of(node.type), values.cells, position)

    return graph.when(valid, found, leaf_types(element_of(node.type)))


@_lowers("keys")
def _keys(graph: Graph, node: Node, entries: Leaves) -> Leaves:
    return _halves(node.args[0], entries)[0].leaves


@_lowers("values")
def _values(graph: Graph, node: Node, entries: Leaves) -> Leaves:
    return _halves(node.args[0], entries)[1].leaves


@_lowers("items")
def _items(graph: Graph, node: Node, entries: Leaves) -> Leaves:
    return entries


@_lowers("vec_as_list")
def _vec_as_list(graph: Graph, node: Node, vec: Leaves) -> Leaves:
    return cells.without_none(graph, vec[0][0]).leaves


@_lowers("list_as_vec")
def _list_as_vec(graph: Graph, node: Node, items: Leaves) -> Leaves:
    listed = Listed.of(items)
    cells.require(graph, graph.negate(cells.has_none(graph, listed)), node)
    return [(cells.retyped(graph, listed.cells[1], node.type.element), None)]


def lower_kernel_on_lists(graph: Graph, node: Node, operands: list[Leaves]) -> Leaves:
    """A pointwise row whose kernel takes or gives the one cell of a list's values. A None among them flows through."""

    def operand(leaves: Leaves) -> Leaf:
        if len(leaves) == 1 or node.op.accepts_none or leaves[1][0] in graph.full:
            return leaves[-1]
        listed = Listed.of(leaves)
        (is_whole,) = graph.when(listed.valid, lambda: [(graph.negate(cells.has_none(graph, listed)), None)], (BOOL,))
        return listed.cells[-1], graph.both(*is_whole)

    data, valid = lower_pointwise(graph, node, list(map(operand, operands)))
    if node.type.element.kind != "list":
        return [(data, valid)]
    data = data if valid is None else graph.select(valid, data, graph.zero(data.type))
    return cells.without_none(graph, data)._replace(valid=valid).leaves


def lower_object(expander: Expander, node: Node, scope: Scope) -> Leaves:
    """The adapter for one of a column's Python objects."""
    from tyval._core.values.nested import KERNELS

    graph, type_, instance = expander.graph, node.type.element, Instance(node.op)
    ((data, valid),) = expander.value(node.args[0], scope)
    layout = expander.context.backend.object_layout(node.origin or node)

    def read() -> Leaves:
        reading = Routine("read_object", KERNELS["read_object"], layout, needs_gil=True, instance=instance)
        held = graph.apply(reading, (data,), HOST, node, True)

        def each_cell() -> Iterator[Term]:
            for at, cell in enumerate(cell_types(type_)):
                picking = Routine(
                    "pick_cell", KERNELS["pick_cell"], (at, describe(cell)), needs_gil=True, instance=instance
                )
                (made := graph.apply(picking, (held,), cell)).is_masked = True
                yield made

        remaining, flag = each_cell(), None
        leaves: Leaves = []
        for leaf in leaf_types(type_):
            flag = flag if leaf.kind == "items" else next(remaining)
            leaves.append((graph.const((), UNIT) if leaf is UNIT else next(remaining), flag))
        return leaves

    return graph.when(valid, read, leaf_types(type_))


def _lists_as_long_as(count: Node) -> set[Node]:
    """The lists that have at least so many items, and that are not None unless the count is."""
    if count.op.name == "list_len":
        return {count.args[0]}
    return {found for arg in count.args for found in _lists_as_long_as(arg)} if count.op is OPS["minimum"] else set()


def lower_each(expander: Expander, node: Node, scope: Scope) -> Leaves:
    graph, (*filters, region), settled_by = expander.graph, node.regions, node.op.settled_by
    ((count, valid),) = expander.value(node.args[0], scope)
    turns = count if valid is None else graph.select(valid, count, graph.const(0, I64))
    index, lists = Term("result", I64), _lists_as_long_as(node.args[0])
    expander.ranges.update({inner.params[0]: lists for inner in node.regions})

    def run(inner: Region) -> Leaves:
        return expander.closed(lambda: expander.region(inner, [[(index, None)]], scope))

    def search() -> Leaves:
        ((truth, known),) = run(region)
        settles = graph.both(truth if settled_by else graph.negate(truth), known) or graph.false
        return [(settles, None), (graph.false if known is None else graph.negate(known), None)]

    def collect() -> Leaves:
        if not filters:
            return [(term, None) for term in (graph.true, *cells.stored(graph, run(region)))]
        keep = graph.both(*run(filters[0])[0]) or graph.false
        types, values = cell_types(element_of(region.results[0].type)), []

        def kept() -> Leaves:
            values.extend(cells.stored(graph, run(region)))
            return [(term, None) for term in values]

        joined = graph.branch(keep, kept, lambda: graph.nothing(types))
        # A constant needs no joining, and says which cells of presence are full.
        pairs = zip(values or [data for data, _ in joined], joined, strict=True)
        return [(keep, None), *((own if own.kind == "const" else data, None) for own, (data, _) in pairs)]

    body, given = graph.inside(collect if settled_by is None else search)
    values = [term for term, _ in given]
    body.results = list(values)
    types = [I64, *(items_of(term.type) if settled_by is None else I64 for term in values[1:])]
    loop = graph.instruction("each", (turns,), Turns(index, settled_by is not None), types)
    loop.blocks, loop.site = (body,), node
    if settled_by is not None:
        return _searched(graph, settled_by, loop, values[1] is not graph.false, valid)

    length, is_whole = loop.results[0], node.args[0].op.name == "list_len" and not filters
    if not filters:
        length = turns if is_whole else graph.apply(kernel("maximum", I64), (turns, graph.const(0, I64)), I64)
    # Where each item is taken as it is, so is its whole cell.
    whole = scope.values.get(node.args[0].args[0], ()) if is_whole else ()
    sources = {data for data, _ in whole}

    def cell(value: Term, collected: Term) -> Term:
        if value is graph.true:
            return cells.truths(graph, length)
        if cells.is_read(value) and value.args[1] is index and value.args[0] in sources:
            return value.args[0]
        if value in graph.full:
            graph.full.add(collected)
        return collected

    return Listed(length, list(map(cell, values[1:], loop.results[1:])), valid).leaves


def _searched(graph: Graph, settled_by: bool, loop: Term, may_be_none: bool, valid: Term | None) -> Leaves:
    def any_of(tally: Term) -> Term:
        return graph.apply(kernel("gt", I64), (tally, graph.const(0, I64)), BOOL)

    is_settled = any_of(loop.results[0])
    if may_be_none:
        valid = graph.both(valid, graph.either(is_settled, graph.negate(any_of(loop.results[1]))))
    return [(is_settled if settled_by else graph.negate(is_settled), valid)]
