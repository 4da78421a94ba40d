"""Where an operation on whole tensors finds its function."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from tyval._engine.host.costs import pay_by_elements

if TYPE_CHECKING:
    from tyval._language.ops import Op

Function: TypeAlias = Callable[..., Any]
_F = TypeVar("_F", bound=Function)


class Operation(NamedTuple):
    """Both take `(run, node, *operands)`."""

    compute: Function
    """Gives the value, or a tuple of them where the node's type is one."""
    pay: Function
    """Counts the work against the limits, beforehand."""


_operations: dict[str, Operation] = {}


def operation(*names: str, pay: Function = pay_by_elements) -> Callable[[_F], _F]:
    """Register the function of these rows."""

    def register(compute: _F) -> _F:
        _operations.update(dict.fromkeys(names, Operation(compute, pay)))
        return compute

    return register


def operation_of(op: Op) -> Operation:
    if op.name not in _operations:
        importlib.import_module(f"{__package__}.{op.home}")
    return _operations[op.name]
