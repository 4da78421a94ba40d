"""Conditionals and loops over several wires at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval.errors import TypeMismatch, UnsupportedError
from tyval.ir.nodes import Call, Function, Node, Region
from tyval.ir.walk import copy_region, free_nodes, is_ambient, prune
from tyval.onnx.wires import Wire, concat
from tyval.types import dims, shaped
from tyval.types.base import tensor_of, tuple_of
from tyval.types.scalars import BOOL, I64

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval.onnx.emitter import Emitter
    from tyval.types.base import Type


class Turn(NamedTuple):
    """What one turn of a loop gives."""

    goes_on: Wire
    states: Sequence[Wire]
    items: Sequence[Wire]
    """Each joins those of the other turns along a new first axis."""


class UnequalRanks(UnsupportedError):
    """Two arms or two turns give a value different ranks, which no one type describes."""


def _region(emitter: Emitter, make: Callable[[], Sequence[Wire]]) -> Region:
    with emitter.build.inside(Region()) as region:
        region.results = (emitter.build.make_tuple([wire.node for wire in make()]),)
    return region


def _fields(emitter: Emitter, node: Node) -> list[Wire]:
    return [Wire(emitter, emitter.build.field(node, at)) for at in range(len(node.type.fields))]


def _require_alike(first: Sequence[Type], second: Sequence[Type], what: str) -> None:
    if [type_.element for type_ in first] != [type_.element for type_ in second]:
        raise TypeMismatch(f"{what} give {tuple_of(first)} and {tuple_of(second)}")
    if any(len(a.shape) != len(b.shape) for a, b in zip(first, second, strict=True)):
        raise UnequalRanks(f"{what} give {tuple_of(first)} and {tuple_of(second)}, whose ranks differ")


def _branch(condition: Wire, arms: list[Region]) -> list[Wire]:
    _require_alike(arms[0].results[0].type.fields, arms[1].results[0].type.fields, "its branches")
    return _fields(condition.emitter, condition.emitter.build.branch("if", condition.node, arms))


def choose(condition: Wire, then: Callable[[], Sequence[Wire]], otherwise: Callable[[], Sequence[Wire]]) -> list[Wire]:
    """Only the chosen arm runs. If the condition is known, only that arm is imported."""
    if condition.dim is not None:
        return list(then() if condition.dim else otherwise())
    return _branch(condition, [_region(condition.emitter, arm) for arm in (then, otherwise)])


def repeat(
    count: Wire, starts: Wire, states: Sequence[Wire], turn: Callable[[Wire, Sequence[Wire]], Turn]
) -> tuple[list[Wire], list[Wire]]:
    """If `starts`, up to `count` turns, each given its number and the states. Gives the last states, and the items.

    A function runs the first half of its turns and then the second, so n items are copied log n times, not n times.
    """
    emitter, build, kept = count.emitter, count.emitter.build, len(states)
    first, remaining = (Wire(emitter, build.param(emitter.fresh(name), I64)) for name in ("first", "count"))
    params, single = _one_turn(first, [state.node.type for state in states], turn)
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

    with build.inside(function.body):
        arms = [copy_region(single, dict(passed)), _region(emitter, both_halves)]
        function.body.results = (build.branch("if", remaining.equals(1).node, arms),)
    prune(function.body)
    made = choose(starts & (count > 0), lambda: call([emitter.scalar(0), count, *states], outer), no_turns)
    return made[1 : 1 + kept], made[1 + kept :]


def _one_turn(
    number: Wire, types: Sequence[Type], turn: Callable[[Wire, Sequence[Wire]], Turn]
) -> tuple[list[Node], Region]:
    """The states, with `?` for each length that a turn changes, and the region of a turn on them."""
    emitter = number.emitter
    while True:
        params = [emitter.build.param(emitter.fresh("state"), type_) for type_ in types]
        with emitter.build.inside(Region()) as region:
            made = turn(number, [Wire(emitter, param) for param in params])
            wires = [made.goes_on, *made.states, *(item.unsqueeze([0]) for item in made.items)]
            region.results = (emitter.build.make_tuple([wire.node for wire in wires]),)
        after = [state.node.type for state in made.states]
        _require_alike(types, after, "one turn and the next")
        joined = [shaped.join(pair) for pair in zip(types, after, strict=True)]
        if joined == types:
            prune(region)
            return params, region
        types = joined
