"""Marking the costly work that a rule may have in common with others."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from tyval._language.ir.digests import Digests, can_digest, is_costly
from tyval._language.ir.nodes import Node, Region
from tyval._language.ir.walk import all_nodes
from tyval._language.ops import OPS
from tyval._language.types.leaves import is_aggregate

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._language.ir.nodes import Module

_SHARED = OPS["shared"]
_NEVER_MERGED = ("each", "loop", "call")


def share(module: Module, key_for: Callable[[bytes], object]) -> None:
    """Put each piece of costly work on the inputs alone into a `shared` node, whose `attr` is its digest's key.

    The work stays where it is, so it runs only if it is reached, and fails with its own rule's caret.
    """
    body = module.main.body
    nodes = all_nodes(body)
    if not (any(map(is_costly, nodes)) and can_digest(module)):
        return
    digests, uses = Digests(body), Counter(body.results)
    for node in nodes:
        uses.update([*node.args, *(region.results[0] for region in node.regions)])
    # Lowering does what a rule repeats only once, but cannot see into a `shared` node.
    counts = Counter(digests.of(node) for node in nodes)
    repeated = {node for node in nodes if counts[digests.of(node)] > 1 and node.op.form not in _NEVER_MERGED}
    for region in [body, *(region for node in nodes for region in node.regions)]:
        before, region.nodes = region.nodes, []
        for node in before:
            region.nodes.append(node)
            if (digest := digests.of(node)) and (work := _work_ending(region.nodes, uses, repeated)):
                region.nodes[-len(work) :] = [_enclosed(work, key_for(digest))]


def _work_ending(nodes: list[Node], uses: Counter[Node], repeated: set[Node]) -> list[Node]:
    """The last node, with the collections before it that it alone uses, if any of that is costly.

    A collection is never shared as it is, since each rule makes only the cells that it reads.
    """
    last, first = nodes[-1], len(nodes) - 1
    if last in repeated or (is_aggregate(last.type) and last.op.form != "call"):
        return []
    used = set(last.args)
    while first and (before := nodes[first - 1]) in used and uses[before] == 1:
        if before.op is _SHARED or before in repeated or not is_aggregate(before.type):
            break
        first -= 1
        used.update(before.args)
    return nodes[first:] if any(map(is_costly, nodes[first:])) else []


def _enclosed(work: list[Node], key: object) -> Node:
    """The last node becomes the `shared` one, so that its users need no change."""
    last, region = work[-1], Region()
    inner = Node(last.op, last.args, last.type, last.attr, last.span, last.regions)
    region.nodes, region.results = [*work[:-1], inner], (inner,)
    last.op, last.args, last.attr, last.regions = _SHARED, (), key, (region,)
    return last
