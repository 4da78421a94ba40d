"""Conditionals and loops over several wires at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import TypeMismatch, UnsupportedError
from tyval._language.ir.nodes import Call, Function, Node, Region
from tyval._language.ir.walk import copy_region, free_nodes, is_ambient, prune
from tyval._language.types import dims
from tyval._language.types.base import tensor_of, tuple_of
from tyval._language.types.scalars import BOOL, I64
from tyval.onnx._wires import Wire, concat

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.types.base import Type
    from tyval.onnx._emitter import Emitter


class Turn(NamedTuple):
    """What one turn of a loop gives."""

    goes_on: Wire
    states: Sequence[Wire]
    items: Sequence[Wire]
    """Each joins those of the other turns along a new first axis."""


class UnequalRanks(UnsupportedError):
    """Two arms or two turns give a value different ranks, which no one type describes."""


def _fields(emitter: Emitter, node: Node) -> list[Wire]:
    return [Wire(emitter, emitter.build.field(node, at)) for at in range(len(node.type.fields))]


def _either(first: Sequence[Wire], second: Sequence[Wire], what: str) -> list[Type]:
    """The types that describe both lists: each length on which they differ is `?`."""
    both = " and ".join(f"({', '.join(str(wire.node.type) for wire in wires)})" for wires in (first, second))
    if [wire.element for wire in first] != [wire.element for wire in second]:
        raise TypeMismatch(f"{what} give {both}")
    if [wire.rank for wire in first] != [wire.rank for wire in second]:
        raise UnequalRanks(f"{what} give {both}, whose ranks differ")
    return [
        tensor_of(a.element, tuple(m if m == n else None for m, n in zip(a.shape, b.shape, strict=True)))
        for a, b in zip(first, second, strict=True)
    ]


def _finish(emitter: Emitter, region: Region, wires: Sequence[Wire]) -> None:
    with emitter.build.inside(region):
        region.results = (emitter.build.make_tuple([wire.node for wire in wires]),)


def choose(condition: Wire, then: Callable[[], Sequence[Wire]], otherwise: Callable[[], Sequence[Wire]]) -> list[Wire]:
    """Only the chosen arm runs. If the condition is known, only that arm is imported."""
    if condition.dim is not None:
        return list(then() if condition.dim else otherwise())
    emitter, regions, made = condition.emitter, [Region(), Region()], []
    for region, arm in zip(regions, (then, otherwise), strict=True):
        with emitter.build.inside(region):
            made.append(arm())
    _either(made[0], made[1], "its branches")
    # The IR's arms may differ in a length only if one of them has `?` for it.
    with emitter.build.inside(regions[1]):
        made[1] = [
            b.loosened([axis for axis, dim in enumerate(a.shape) if dim not in (None, b.shape[axis])])
            for a, b in zip(*made, strict=True)
        ]
    for region, wires in zip(regions, made, strict=True):
        _finish(emitter, region, wires)
    return _fields(emitter, emitter.build.branch("if", condition.node, regions))


def repeat(
    count: Wire, starts: Wire, states: Sequence[Wire], turn: Callable[[Wire, Sequence[Wire]], Turn]
) -> tuple[list[Wire], list[Wire]]:
    """If `starts`, up to `count` turns, each given its number and the states. Gives the last states, and the items.

    A function runs the first half of its turns and then the second, so n items are copied log n times, not n times.
    """
    emitter, build, kept = count.emitter, count.emitter.build, len(states)
    first, remaining = (Wire(emitter, build.param(emitter.fresh(name), I64)) for name in ("first", "count"))
    params, single = _one_turn(first, states, turn)
    outer = [node for node in free_nodes([single]) if not is_ambient(node) and node not in (first.node, *params)]
    passed = {node: build.param(emitter.fresh("outer"), node.type) for node in outer}
    items = single.results[0].type.fields[1 + kept :]
    gathered = [tensor_of(item.element, (None, *item.shape[1:])) for item in items]
    result = tuple_of([BOOL, *(param.type for param in params), *gathered])
    variables = emitter.module.main.shape_variables
    signature = (first.node, remaining.node, *params, *passed.values())
    function = Function(emitter.fresh("turns"), signature, result, variables)

    def call(arguments: Sequence[Wire], captured: Sequence[Node]) -> list[Wire]:
        nodes = [*(wire.node for wire in arguments), *captured]
        return _fields(emitter, build.emit("call", nodes, result, Call(function, tuple(map(dims.variable, variables)))))

    def both_halves() -> Sequence[Wire]:
        half = remaining // 2
        early = call([first, half, *(Wire(emitter, param) for param in params)], [*passed.values()])

        def with_the_rest() -> list[Wire]:
            late = call([first + half, remaining - half, *early[1 : 1 + kept]], [*passed.values()])
            return late[: 1 + kept] + [concat(pair, 0) for pair in [*zip(early, late, strict=True)][1 + kept :]]

        return choose(early[0], with_the_rest, lambda: early)

    def no_turns() -> list[Wire]:
        shapes = [[emitter.scalar(dim or 0) for dim in (0, *item.shape[1:])] for item in items]
        empty = [emitter.zero(item.element).broadcast_to(shape) for item, shape in zip(items, shapes, strict=True)]
        return [starts, *states, *empty]

    arms = [copy_region(single, dict(passed)), Region()]
    with build.inside(arms[1]):
        _finish(emitter, arms[1], both_halves())
    with build.inside(function.body):
        function.body.results = (build.branch("if", remaining.equals(1).node, arms),)
    prune(function.body)
    made = choose(starts & (count > 0), lambda: call([emitter.scalar(0), count, *states], outer), no_turns)
    return made[1 : 1 + kept], made[1 + kept :]


def _one_turn(
    number: Wire, states: Sequence[Wire], turn: Callable[[Wire, Sequence[Wire]], Turn]
) -> tuple[list[Node], Region]:
    """The states as parameters, with `?` for each length that a turn changes, and the region of a turn on them."""
    emitter, types = number.emitter, [state.node.type for state in states]
    while True:
        before = [Wire(emitter, emitter.build.param(emitter.fresh("state"), type_)) for type_ in types]
        with emitter.build.inside(Region()) as region:
            made = turn(number, before)
            _finish(emitter, region, [made.goes_on, *made.states, *(item.unsqueeze([0]) for item in made.items)])
        types, tried = _either(before, made.states, "one turn and the next"), types
        if types == tried:
            prune(region)
            return [wire.node for wire in before], region
