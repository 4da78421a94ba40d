"""Messages about JSON data. They show what was read, and so nothing that lies inside an object or an array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import EvalError, shorten
from tyval._base.record_classes import declared_fields, has_members
from tyval._language.ops import OPS
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from tyval._language.ir.nodes import Node

_GET, _SHARED = OPS["json_get"], OPS["shared"]
_LONGEST_PATH = 12


def kind_of_container(value: object) -> str | None:
    class_ = type(value)
    if issubclass(class_, list | tuple) and declared_fields(class_) is None:
        return "an array"
    return "an object" if has_members(class_) else None


def failure_on_json(node: Node, reason: str, operands: list[Any]) -> EvalError:
    """It names no operation, since the checker adds most of those on JSON."""
    pairs = [(arg, value) for arg, value in zip(node.args, operands, strict=False) if arg.type.element is JSON]
    paths = [_path(node)] if node.op is _GET else [_path(arg) for arg, _ in pairs]
    subject = " and ".join(paths) + ": " if all(paths) else ""
    fault, semicolon, hint = reason.partition(";")
    # Any other fault lies somewhere inside a container.
    if fault.startswith("expected") or not any(kind_of_container(value) for _, value in pairs):
        fault += ", got " + " and ".join([_described(value) for _, value in pairs])
    return EvalError(subject + fault + semicolon + hint)


def _described(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else kind_of_container(value) or shorten(value)


def _path(node: Node) -> str:
    """From a named value by constant keys; otherwise empty."""
    steps: list[str] = []
    while (node := _as_written(node)).op is _GET and node.args[1].op.name == "const" and len(steps) < _LONGEST_PATH:
        node, key = node.args[0], node.args[1].attr
        is_name = isinstance(key, str) and key.isidentifier() and shorten(key) == repr(key)
        steps.append(f".{key}" if is_name else f"[{shorten(key)}]")
    return str(node.attr) + "".join(reversed(steps)) if node.op.is_named and node.attr else ""


def _as_written(node: Node) -> Node:
    return node.regions[0].results[0] if node.op is _SHARED else node
