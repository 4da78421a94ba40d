"""Lists in a graph: a length, and a cell of items for each of the `cell_types`."""

from __future__ import annotations

import functools
import struct
from typing import TYPE_CHECKING, NamedTuple

from tyval._core.kernels.dispatch import CAST_POLICIES, Routine
from tyval._core.values.value import describe
from tyval._engine.lower.list_tables import constant_finder
from tyval._engine.lower.routines import kernel
from tyval._language.ops import OPS, Instance
from tyval._language.types.base import Type, items_of
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import BOOL, I64, UNIT, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._engine.lower.graph import Graph, Leaves, Term
    from tyval._language.ir.nodes import Node

_MOST_OPERANDS = 32
_ROW = Instance(OPS["list_item"])
_POSITIONS, _TRUTHS = items_of(I64), items_of(BOOL)


class Listed(NamedTuple):
    """Where `valid` is false, the rest holds anything."""

    length: Term
    cells: list[Term]
    valid: Term | None = None

    @classmethod
    def of(cls, leaves: Leaves) -> Listed:
        return cls(leaves[0][0], [data for data, _ in leaves[1:]], leaves[0][1])

    @property
    def leaves(self) -> Leaves:
        return [(data, self.valid) for data in (self.length, *self.cells)]


@functools.lru_cache(maxsize=256)
def _moving(name: str, size: int = 0, count: int = 0, opcode: str = "") -> Routine:
    from tyval._core.kernels.sequences.lists import KERNELS

    return Routine(opcode or name, KERNELS[name], struct.pack("qq", size, count), instance=_ROW)


@functools.lru_cache(maxsize=256)
def _by_keys(name: str, leaves: tuple[Type, ...], choice: str = "rising", total: Type | None = None) -> Routine:
    from tyval._core.kernels.sequences.keys import CHOICES, KERNELS, pack_keys

    code = CAST_POLICIES.index(choice) if total else CHOICES[choice]
    return Routine(name, KERNELS[name], pack_keys(leaves, code, total), instance=_ROW)


def _apply(
    graph: Graph, routine: Routine, args: Sequence[Term], type_: Type, site: Node | None = None, fails: bool = False
) -> Term:
    made = graph.apply(routine, tuple(args), type_, site, fails)
    made.is_masked = True
    return made


def _size(cell: Term) -> int:
    return describe(cell.type.part).size


def _like(graph: Graph, made: Term, *sources: Term) -> Term:
    """`made` has only items of these cells."""
    if all(source in graph.full for source in sources):
        graph.full.add(made)
    return made


def read(graph: Graph, cell: Term, position: Term) -> Term:
    part, size = cell.type.part, _size(cell)
    opcode = "item_reference" if is_heap(part) else {1: "item_byte", 8: "item_word"}.get(size, "")
    return _like(graph, _apply(graph, _moving("item", size, 0, opcode), (cell, position), part), cell)


def is_read(term: Term) -> bool:
    return term.kind == "kernel" and term.payload.instance is _ROW and term.payload.name.startswith("item")


def item_at(graph: Graph, item: Type, cells: Sequence[Term], position: Term) -> Leaves:
    graph.effort.spend(len(cells) // 2)
    remaining, valid = iter(cells), None
    leaves: Leaves = []
    for leaf in leaf_types(item):
        if leaf.kind != "items":
            valid = None if (presence := next(remaining)) in graph.full else read(graph, presence, position)
        leaves.append((graph.const((), UNIT) if leaf is UNIT else read(graph, next(remaining), position), valid))
    return leaves


def stored(graph: Graph, leaves: Leaves) -> list[Term]:
    """What a value adds to each cell. A reference under a None must not be followed, so it is emptied."""
    values = []
    for data, valid in leaves:
        if data.type.kind != "items":
            values.append(valid or graph.true)
        if valid is not None and is_heap(data.type) and not is_read(data):
            values.append(graph.select(valid, data, graph.zero(data.type)))
        elif data.type is not UNIT:
            values.append(data)
    return values


def truths(graph: Graph, length: Term) -> Term:
    graph.full.add(made := _apply(graph, _moving("truths"), (length,), _TRUTHS))
    return made


def length_of(graph: Graph, cell: Term) -> Term:
    return graph.apply(_moving("length"), (cell,), I64)


def without_none(graph: Graph, cell: Term) -> Listed:
    """The list of a vec's numbers, or of the items that a kernel gave."""
    length = length_of(graph, cell)
    items = cell if cell.type.kind == "items" else retyped(graph, cell, items_of(cell.type.part))
    return Listed(length, [truths(graph, length), items])


def retyped(graph: Graph, cell: Term, type_: Type) -> Term:
    return graph.apply(_moving("same"), (cell,), type_)


def has_none(graph: Graph, listed: Listed) -> Term:
    if listed.cells[0] in graph.full:
        return graph.false
    operands = truths(graph, listed.length), listed.cells[0], graph.false
    return graph.apply(
        kernel("ge", I64), (_apply(graph, _by_keys("find", (BOOL,)), operands, I64), graph.const(0, I64)), BOOL
    )


def checked_position(graph: Graph, length: Term, index: Term, site: Node, shown: Sequence[Term] = ()) -> Term:
    return graph.apply(_moving("position"), (length, index), I64, site, fails=True, shown=tuple(shown))


def require(graph: Graph, holds: Term, site: Node, shown: Sequence[Term] = ()) -> None:
    """Fail with the message of the site's row."""
    count = graph.select(holds, graph.const(1, I64), graph.const(0, I64))
    checked_position(graph, count, graph.const(0, I64), site, shown)


def sliced(graph: Graph, listed: Listed, start: Term, stop: Term) -> Listed:
    first, last = (graph.apply(_moving("bound"), (listed.length, bound), I64) for bound in (start, stop))
    span = graph.apply(kernel("sub", I64, "wrap"), (last, first), I64)
    count = graph.apply(kernel("maximum", I64), (span, graph.const(0, I64)), I64)
    cells = [_apply(graph, _moving("stretch", _size(cell)), (cell, first, count), cell.type) for cell in listed.cells]
    return Listed(count, [_like(graph, *pair) for pair in zip(cells, listed.cells, strict=True)])


def packed(graph: Graph, values: Sequence[Term], type_: Type) -> Term:
    """A cell of these values."""
    if not values:
        return graph.zero(type_)
    if all(value is graph.true for value in values):
        return truths(graph, graph.const(len(values), I64))
    size = describe(type_.part).size
    runs = [values[start : start + _MOST_OPERANDS] for start in range(0, len(values), _MOST_OPERANDS)]
    return _like(
        graph, joined(graph, [_apply(graph, _moving("pack", size, len(run)), run, type_) for run in runs]), *values
    )


def joined(graph: Graph, cells: Sequence[Term]) -> Term:
    if len(cells) > _MOST_OPERANDS:
        cells = [joined(graph, cells[start : start + _MOST_OPERANDS]) for start in range(0, len(cells), _MOST_OPERANDS)]
        return joined(graph, cells)
    if len(cells) == 1:
        return cells[0]
    return _like(graph, _apply(graph, _moving("concat", _size(cells[0]), len(cells)), cells, cells[0].type), *cells)


def flattened(graph: Graph, lists: Listed) -> Listed:
    presence, lengths, *inner = lists.cells
    cells = [
        _like(
            graph,
            _apply(graph, _moving("flatten", describe(cell.type.part.part).size), (cell, presence), cell.type.part),
            cell,
        )
        for cell in inner
    ]
    return Listed(_apply(graph, _by_keys("total", (I64,), "wrap", I64), (presence, lengths), I64), cells)


def taken(graph: Graph, cells: Sequence[Term], positions: Term) -> list[Term]:
    return [
        _like(graph, _apply(graph, _moving("take", _size(cell)), (cell, positions), cell.type), cell) for cell in cells
    ]


class Keys(NamedTuple):
    """The cells that tell items apart: the presence and the values of each leaf that has any."""

    leaves: tuple[Type, ...]
    cells: list[Term]

    @classmethod
    def of(cls, key: Type, cells: Sequence[Term]) -> Keys:
        remaining = iter(cells)
        pairs = [(next(remaining), None if leaf is UNIT else next(remaining)) for leaf in leaf_types(key)]
        # With nothing but units, presence is all that there is to compare.
        found = [(presence, values) for presence, values in pairs if values] or [(cells[0], cells[0])]
        return cls(tuple([values.type.part for _, values in found]), [cell for pair in found for cell in pair])

    def find(self, graph: Graph, wanted: Leaves) -> Term:
        values = [data for data, _ in wanted if data.type is not UNIT] or [graph.true]
        if len(self.leaves) == 1 and (routine := constant_finder(self.cells, self.leaves[0])):
            return _apply(graph, routine, values, I64)
        found = _apply(graph, _by_keys("find", self.leaves), [*self.cells, *values], I64)
        if len(self.leaves) == 1:
            graph.searches.add(found)
        return found

    def bisect(self, graph: Graph, wanted: Term, choice: str) -> Term:
        return _apply(graph, _by_keys("bisect", self.leaves, choice), [*self.cells, wanted], I64)

    def descent(self, graph: Graph) -> Term:
        return _apply(graph, _by_keys("descent", self.leaves), self.cells, I64)

    def extreme(self, graph: Graph, choice: str) -> Term:
        return _apply(graph, _by_keys("extreme", self.leaves, choice), self.cells, I64)

    def order(self, graph: Graph, choice: str) -> Term:
        return _apply(graph, _by_keys("order", self.leaves, choice), self.cells, _POSITIONS)

    def total(self, graph: Graph, site: Node) -> Term:
        total = site.type.element
        fails = total.kind == "integer" and site.attr == "raise"
        return _apply(graph, _by_keys("total", self.leaves, site.attr, total), self.cells, total, site, fails)


def _vec_contains(graph: Graph, site: Node, vec: Term, wanted: Term) -> Term:
    position = Keys.of(wanted.type, without_none(graph, vec).cells).find(graph, [(wanted, None)])
    return graph.apply(kernel("ge", I64), (position, graph.const(0, I64)), BOOL)


ON_VECS: dict[str, Callable[..., Term]] = {
    "vec_len": lambda graph, site, vec: length_of(graph, vec),
    "vec_get": lambda graph, site, vec, at: read(graph, vec, checked_position(graph, length_of(graph, vec), at, site)),
    "vec_contains": _vec_contains,
}
"""A vec is one cell. Each takes the graph, the node and the operands."""
