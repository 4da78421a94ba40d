"""Making the versions read and run as if written by hand. This comes after usage is counted, and only shrinks them.

A version with one caller is spliced into it, so that a long chain of them is one straight line of code, which
lowering can run on whole columns. Then what nothing uses, and can neither fail nor raise a new flag, is dropped.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from tyval._engine.specialize.frames import Step, finish
from tyval._language.ir.masking import is_choice
from tyval._language.ir.nodes import Node
from tyval._language.ir.walk import all_nodes
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import I64, is_narrow

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from tyval._engine.specialize.emitter import Emitter
    from tyval._language.ir.nodes import Function, Region


class Tidier:
    def __init__(self, out: Emitter, authors: dict[Node, Node], deepest: int) -> None:
        self._out, self._authors, self._deepest = out, authors, deepest
        self._sites: Counter[Function] = Counter()
        self._kept: dict[Function, None] = {}
        self._waiting: list[Region] = []
        self.replacements: dict[Node, Node] = {}

    def tidy(self, roots: Sequence[Region], versions: Iterable[Function]) -> set[Function]:
        """Rewrite the roots and the versions in place. Gives the functions that are still called."""
        for region in (*roots, *(version.body for version in versions)):
            self._sites.update(node.attr.function for node in all_nodes(region) if node.op.name == "call")
        self._waiting += roots
        while self._waiting:
            region = self._waiting.pop()
            finish(self._splice(region, 0, False, 0))
            finish(self._prune(region, set()))
        return set(self._kept)

    def _splice(self, region: Region, depth: int, is_masked: bool, raised: int) -> Step[None]:
        """`raised` has the flags that are sure to be raised before the region is reached."""
        replacements = self.replacements
        pending: list[tuple[Iterator[Node], Node | None]] = [(iter(region.nodes), None)]
        region.nodes = []
        while pending:
            nodes, call = pending[-1]
            if (node := next(nodes, None)) is None:
                pending.pop()
                if call is not None:
                    (result,) = call.attr.function.body.results
                    replacements[call] = replacements.get(result, result)
                continue
            if call in self._authors:
                self._authors[node] = self._authors[call]
            node.args = tuple([replacements.get(arg, arg) for arg in node.args])
            if flags := self._out.flag_only.get(node, 0):
                if not flags & ~raised:
                    continue
                raised |= flags
            elif node.op.name == "call":
                function = node.attr.function
                if not is_masked and self._can_splice(node, depth):
                    replacements.update(zip(function.body.params, node.args, strict=True))
                    pending.append((iter(function.body.nodes), node))
                    continue
                if function not in self._kept:
                    self._kept[function] = None
                    self._waiting.append(function.body)
            elif not is_masked and node not in self._out.dispensable and _is_field_of_new_tuple(node):
                replacements[node] = node.args[0].args[node.attr]
                continue
            for inner in node.regions:
                yield self._splice(inner, depth + 1, is_masked or (node.mapped and node.op.form == "branch"), raised)
            region.nodes.append(node)
        region.results = tuple([replacements.get(result, result) for result in region.results])

    def _can_splice(self, call: Node, depth: int) -> bool:
        function = call.attr.function
        if self._sites[function] > 1 or function.is_extern or function.shape_variables:
            return False
        body = function.body
        return (
            not (call.mapped or call.attr.checks_shapes)
            and body.results[0].type is call.type
            and all(param.type is arg.type for param, arg in zip(body.params, call.args, strict=True))
            and (depth == 0 or depth + _depth(body) <= self._deepest)
        )

    def _prune(self, region: Region, needed: set[Node]) -> Step[None]:
        needed.update(region.results)
        kept = []
        for node in reversed(region.nodes):
            if node in needed or not (node in self._out.dispensable or _is_total(node)):
                kept.append(node)
                needed.update(node.args)
                for inner in node.regions:
                    yield self._prune(inner, needed)
                if node in self._out.whole_branches and is_choice(node):
                    _keep_whole(node.regions[0])
        region.nodes = kept[::-1]


def _keep_whole(arm: Region) -> None:
    """Give back an operation on a whole tensor to an arm that folding has left with none."""
    (result,) = arm.results
    if result.type.kind == "tensor":
        arm.nodes.append(
            Node(OPS["slice"], (result, Node(OPS["const"], (), I64, 1)), result.type, ((False, False, True),))
        )
        arm.results = (arm.nodes[-1],)
    else:
        arm.nodes.append(Node(OPS["arange"], (Node(OPS["const"], (), I64, 0),), tensor_of(I64, (0,))))


def _is_field_of_new_tuple(node: Node) -> bool:
    return (
        node.op.name == "field" and node.args[0].op.name == "tuple" and node.args[0].args[node.attr].type is node.type
    )


def _depth(region: Region) -> int:
    depth, level = -1, [region]
    while level:
        depth, level = depth + 1, [inner for outer in level for node in outer.nodes for inner in node.regions]
    return depth


def _is_total(node: Node) -> bool:
    """Whether the node does nothing but give a scalar value."""
    op = node.op
    if node.type.has_tensor:
        return False
    if op.form != "pointwise":
        return op.form == "aggregate" or op.name == "is_none"
    if is_narrow(node.type):
        return False
    overload = op.overload_for(node.type) if node.type.kind == "float" and node.args[0].type is node.type else None
    return not (overload.fails or overload.policy if overload else op.fails)
