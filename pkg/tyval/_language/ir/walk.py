"""Walking, pruning and copying regions. These recurse on nesting, never on chains."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.nodes import Function, Node, Region

if TYPE_CHECKING:
    from collections.abc import Iterable


def all_nodes(region: Region) -> list[Node]:
    """The nodes of a region and of those inside it, each after its arguments."""
    found: list[Node] = []
    pending = [region]
    while pending:
        found += (nodes := pending.pop().nodes)
        for node in nodes:
            if node.regions:
                pending += node.regions
    return found


def free_nodes(regions: Iterable[Region]) -> list[Node]:
    """What the regions use from outside, leaves included, in order of first use."""
    free: dict[Node, None] = {}
    _collect_free(regions, set(), free)
    return list(free)


def _collect_free(regions: Iterable[Region], inside: set[Node], free: dict[Node, None]) -> None:
    for region in regions:
        inside.update(region.params)
        for node in region.nodes:
            for arg in node.args:
                if arg not in inside:
                    free[arg] = None
            if node.regions:
                _collect_free(node.regions, inside, free)
            inside.add(node)
        for result in region.results:
            if result not in inside:
                free[result] = None


def operands(node: Node) -> Iterable[Node]:
    """The node's arguments, and what its regions use from outside."""
    return (*node.args, *free_nodes(node.regions)) if node.regions else node.args


def is_ambient(node: Node) -> bool:
    """Whether the node is a leaf that is the same everywhere in its function."""
    return node.op.is_ambient


def whole_operands(node: Node) -> list[Node]:
    """The operands that a node takes whole even while it runs element by element."""
    if not node.op.takes_whole:
        return []
    name = node.op.name
    if name == "element":
        return [node.args[0]]
    if name == "call":
        params = node.attr.function.body.params
        return [arg for arg, param in zip(node.args, params, strict=True) if param.type.has_tensor]
    return [free for free in free_nodes(node.regions) if free.type.has_tensor]


def prune(region: Region, needed: set[Node] | None = None) -> None:
    """Drop the nodes that the results do not mention, directly or through others."""
    needed = set() if needed is None else needed
    needed.update(region.results)
    kept = []
    for node in reversed(region.nodes):
        if node in needed:
            kept.append(node)
            needed.update(node.args)
            for inner in node.regions:
                prune(inner, needed)
    kept.reverse()
    region.nodes = kept


def copy_node(node: Node, copies: dict[Node, Node]) -> Node:
    """A copy that uses `copies` in place of their originals, and joins them."""
    args = tuple([copies.get(arg, arg) for arg in node.args])
    regions = tuple([copy_region(region, copies) for region in node.regions])
    copies[node] = made = Node(node.op, args, node.type, node.attr, node.span, regions, node.mapped)
    return made


def copy_region(region: Region, copies: dict[Node, Node]) -> Region:
    made = Region(tuple([copy_node(param, copies) for param in region.params]))
    made.nodes = [copy_node(node, copies) for node in region.nodes]
    made.results = tuple([copies.get(result, result) for result in region.results])
    return made


def callees(region: Region) -> list[Function]:
    return list(dict.fromkeys(node.attr.function for node in all_nodes(region) if node.op.name == "call"))


def call_components(entry: Function) -> list[list[Function]]:
    """The strongly connected components of the calls that `entry` reaches, callees first (Tarjan's algorithm)."""
    order, low = {entry: 0}, {entry: 0}
    path, on_path = [entry], {entry}
    frames = [(entry, iter(callees(entry.body)))]
    components = []
    while frames:
        function, remaining = frames[-1]
        for callee in remaining:
            if callee not in order:
                order[callee] = low[callee] = len(order)
                path.append(callee)
                on_path.add(callee)
                frames.append((callee, iter(callees(callee.body))))
                break
            if callee in on_path:
                low[function] = min(low[function], order[callee])
        else:
            frames.pop()
            if frames:
                caller = frames[-1][0]
                low[caller] = min(low[caller], low[function])
            if low[function] == order[function]:
                component = [path.pop()]
                while component[-1] is not function:
                    component.append(path.pop())
                on_path.difference_update(component)
                components.append(component)
    return components


def is_recursive(component: list[Function]) -> bool:
    return len(component) > 1 or component[0] in callees(component[0].body)
