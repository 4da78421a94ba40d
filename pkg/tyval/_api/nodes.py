"""What a program's top-level nodes are, for those who step through them."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from tyval._base.public import public
from tyval._language.ir.walk import operands

if TYPE_CHECKING:
    from tyval._language.ir import nodes as ir
    from tyval._language.types.base import Type

_ENDS_KEPT = 100


@public
@dataclasses.dataclass(frozen=True)
class Node:
    """One step of a program. A conditional or a loop is one node, with all that is inside it."""

    index: int
    """Its position in `Program.nodes`, and in what `Interpreter.run` gives."""
    op: str
    """The operation's name, such as "add" or "call"."""
    type: Type
    """The type of its value."""
    name: str | None
    """The output or the binding that it is the value of, if any."""
    operands: tuple[int | str, ...]
    """The earlier nodes that it uses, by index, and the inputs and externs, by name. Constants are left out."""
    text: str | None
    """The source that it comes from; only its two ends, if it is long."""


def names_of(module: ir.Module) -> dict[ir.Node, str]:
    bindings = {binding.value: binding.name for binding in reversed(module.bindings)}
    return bindings | dict(zip(module.main.body.results, module.outputs, strict=True))


def nodes_of(module: ir.Module) -> tuple[Node, ...]:
    names, places = names_of(module), {node: at for at, node in enumerate(module.main.body.nodes)}

    def described(node: ir.Node, at: int) -> Node:
        used = [places.get(arg, arg.attr) for arg in operands(node) if arg in places or arg.op.is_named]
        text = _excerpt(module.source.text, *node.span) if module.source and node.span else None
        return Node(at, node.op.name, node.type, names.get(node), tuple(used), text)

    return tuple([described(node, at) for node, at in places.items()])


def _excerpt(text: str, start: int, end: int) -> str:
    """Each link of a chain spans all that is before it, so whole texts would take quadratic memory."""
    is_short = end - start <= 2 * _ENDS_KEPT
    return text[start:end] if is_short else f"{text[start : start + _ENDS_KEPT]} ... {text[end - _ENDS_KEPT : end]}"
