"""Digests of what nodes compute from the inputs, by which the same work is known in different programs."""

from __future__ import annotations

import hashlib
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._language.ir.nodes import Call
from tyval._language.ir.walk import all_nodes
from tyval._language.types.base import Type
from tyval._language.types.scalars import STR

if TYPE_CHECKING:
    from tyval._language.ir.nodes import Module, Node, Region

_COSTLY = 50
"""A row's cost, from which it takes longer than looking its result up."""
_TOLD_BY_REPR = {type(None), bool, int, str, bytes, Decimal, date, datetime, time, timedelta}


class _Unknowable(Exception):
    """No digest tells such a value from every other."""


def can_digest(module: Module) -> bool:
    """A sum's name does not say what it is, and work on tensors is put off, and so has no place of its own."""
    return not (module.sums or any(node.type.has_tensor for node in all_nodes(module.main.body)))


def is_costly(node: Node) -> bool:
    op = node.op
    if op.form in ("each", "loop", "call") or (
        op.form == "nested" and not (op.view or op.is_lookup or op.accepts_none)
    ):
        return True
    if op.is_elementwise and node.type is STR:
        return True
    is_typed_by_row = op.form == "pointwise" and not op.searches
    instance = op.resolve(tuple([arg.type.element for arg in node.args])) if is_typed_by_row else None
    return bool(instance and (instance.cost.fixed or 0) >= _COSTLY)


class Digests:
    """Of the nodes of one `main`."""

    def __init__(self, body: Region) -> None:
        self.order: dict[Node, int] = {}
        """Each node comes after those that it uses."""
        self._digests: dict[Node, bytes | None] = {}
        self._depths: dict[Node, int] = {}
        """For a node that uses what a loop or a pattern binds, the depth of the outermost that it uses."""
        self._visit(body, 0)

    def of(self, node: Node) -> bytes | None:
        """None unless its value follows from the inputs alone."""
        return None if node in self._depths else self._digest(node)

    def _visit(self, region: Region, depth: int) -> list[bytes | None]:
        """Gives the digests of all that the region does."""
        for at, param in enumerate(region.params if depth else ()):
            self._digests[param], self._depths[param] = _digest_of(depth, at, param.type.name), depth
        for node in region.nodes:
            parts = list(map(self._digest, node.args))
            for inner in node.regions:
                parts += b"(", *self._visit(inner, depth + bool(inner.params))
            self._digests[node], self.order[node] = _described(node, parts), len(self.order)
            if depth:
                used = [*node.args, *(each for inner in node.regions for each in (*inner.nodes, *inner.results))]
                if (outermost := min([self._depths.get(each, depth + 1) for each in used], default=depth + 1)) <= depth:
                    self._depths[node] = outermost
        return list(map(self._digest, (*region.nodes, *region.results)))

    def _digest(self, node: Node) -> bytes | None:
        if node not in self._digests:
            self._digests[node] = _described(node, [])
        return self._digests[node]


def _described(node: Node, parts: list[bytes | None]) -> bytes | None:
    try:
        type_ = node.type if parts else (node.origin or node).type
        return _digest_of(node.op.name, type_.name, _spelled(node.attr), *parts) if all(parts) else None
    except _Unknowable:
        return None


def _digest_of(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(), digest_size=20).digest()


def _spelled(attr: Any) -> object:
    """In a form whose `repr` no other has."""
    if type(attr) in _TOLD_BY_REPR:
        return attr
    if type(attr) in (float, complex):
        return attr, struct.pack("dd", attr.real, attr.imag)  # a NaN's `repr` has no sign
    if isinstance(attr, Call):
        # A rule's own `fn` may differ from another's of that name, and an `extern fn` need not be pure.
        if attr.function.annotations is None:
            raise _Unknowable
        return attr.function.name
    if isinstance(attr, Type):
        return "type", attr.name
    if isinstance(attr, tuple | list | set | frozenset | dict):
        return type(attr).__name__, *map(_spelled, attr.items() if isinstance(attr, dict) else attr)
    if type(attr) is np.ndarray and attr.dtype.kind in "biufc":
        return attr.dtype.str, attr.shape, attr.tobytes()
    raise _Unknowable
