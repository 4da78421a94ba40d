"""The two policies: what each admits, and the constants that its hash binds."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import UnsupportedError, shorten
from tyval._engine.specialize.budget import CAPS
from tyval._engine.specialize.encoding import Encoder
from tyval._language.ir.walk import all_nodes, is_recursive

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from tyval._language.ir.nodes import Function, Node, Region
    from tyval._language.types.base import Type

HELPER_FRAMES = 256
FOLD_STEPS = 2**16
FOLD_BYTES = 2**24
"""A fold that needs more steps or memory than these is left to the run."""

_REVISION = 2
"""Goes up whenever the same request would give another residual, usage or hash."""

_CORE_SCALARS = ("unit", "bool", "i64", "f64")


class Policy(NamedTuple):
    name: str
    admits_all: bool
    generalises: bool

    def digest(self) -> str:
        encoder = Encoder("tyval policy")
        encoder.write(_REVISION, self, HELPER_FRAMES, FOLD_STEPS, FOLD_BYTES, CAPS)
        return encoder.digest()


_POLICIES = {policy.name: policy for policy in (Policy("default", True, True), Policy("r1s2", False, False))}


def policy_named(name: object) -> Policy:
    if not isinstance(name, str) or name not in _POLICIES:
        raise ValueError(f"unknown policy {shorten(name)}; the policies are {', '.join(_POLICIES)}")
    return _POLICIES[name]


def admit(policy: Policy, regions: Iterable[Region], components: Sequence[list[Function]]) -> None:
    """Refuse what the policy lacks, in these regions and in the functions that they reach."""
    if policy.admits_all:
        return
    admitted: set[Type] = set()
    for region in (*regions, *(function.body for component in components for function in component)):
        for node in _mentioned(region):
            if lacking := _lacking(node, admitted):
                raise UnsupportedError(f"the policy {policy.name} has no {lacking}; use policy='default'", node.span)
    recursive = [component[-1] for component in components if is_recursive(component)]
    if len(recursive) > 1:
        first, second = recursive[:2]
        message = f"the policy {policy.name} takes one group of recursive functions, and {first.name} and {second.name}"
        raise UnsupportedError(f"{message} are in two; use policy='default'", second.span)


def _mentioned(region: Region) -> Iterator[Node]:
    yield from region.params
    for node in all_nodes(region):
        yield from (*node.args, node)
        for inner in node.regions:
            yield from inner.results
    yield from region.results


def _lacking(node: Node, admitted: set[Type]) -> str | None:
    name = node.op.name
    if name == "extern" or (name == "call" and node.attr.function.is_extern):
        return "payload"
    if node.op.form == "loop":
        return name
    pending = [node.type, node.attr.target] if name == "quantize" else [node.type]
    while pending:
        type_ = pending.pop()
        if type_ not in admitted:
            if type_.kind not in ("tuple", "sum") and type_.name not in _CORE_SCALARS:
                return f"type {type_}"
            admitted.add(type_)
            pending += [*type_.fields, *(field for _, fields in type_.constructors for field in fields)]
    return None
