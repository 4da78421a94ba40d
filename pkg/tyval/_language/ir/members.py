"""The value on the right of `is_member`."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._language.ir.walk import all_nodes
from tyval._language.ops import OPS

if TYPE_CHECKING:
    from tyval._language.ir.nodes import Function, Node
    from tyval._language.types.base import Type

_MOST_STEPS = 4


class Members(NamedTuple):
    table: Any
    """The engine's form of them. A constant that the checker made has none yet."""
    sought: Type
    """The type of the values that are looked for."""
    values: Any
    """An array or a list of physical values, with no None. For `json` they are numbers. Narrow floats are literals."""

    def listed(self) -> list[Any]:
        if not isinstance(self.values, np.ndarray):
            return list(self.values)
        items: list[Any] = self.values.tolist()
        return [high << 64 | low for low, high in items] if self.values.dtype.names else items

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{len(self.values)} members>"


def only_searched(main: Function) -> set[Node]:
    """The inputs of which nothing is made but tables. They are no rows, so their order and labels do not matter."""
    users: defaultdict[Node, list[Node | None]] = defaultdict(list)
    for result in main.body.results:
        users[result].append(None)
    for node in all_nodes(main.body):
        for used in (*node.args, *(region.results[0] for region in node.regions)):
            users[used].append(node)

    def is_searched(node: Node, steps: int) -> bool:
        uses = users[node]
        return bool(uses) and all(
            user and (user.op.only_prepares or (steps and _only_converts(user) and is_searched(user, steps - 1)))
            for user in uses
        )

    return {param for param in main.body.params if is_searched(param, _MOST_STEPS)}


def _only_converts(node: Node) -> bool:
    """Whether it is an adapter, or a part of `none_for_nan`."""
    if node.op is OPS["if"]:
        return (
            node.args[0].op is OPS["isnan"]
            and node.args[0].args == node.regions[1].results
            and node.regions[0].results[0].op.is_ambient
        )
    return node.op.is_adapter or node.op is OPS["isnan"]
