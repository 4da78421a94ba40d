"""What a row of the operation table holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from tyval._language.types.scalars import SCALARS, is_narrow

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._language.types.base import Type

POLICIES = ("raise", "wrap", "saturate")

Form = Literal["pointwise", "defined", "special", "structure", "reduction", "tensor"]
"""How a row becomes IR.

pointwise: one node, typed by the row's signatures, which maps over tensors.
defined: no node of its own; the checker writes it out with other operations.
special: a pointwise node with a typing rule of its own.
structure: leaves, aggregates, branches, calls and loops.
reduction, tensor: a node that takes whole tensors.
"""


class Overload(NamedTuple):
    """One way to call a pointwise operation, and where its code lives."""

    parameters: tuple[str, ...]
    """Type names; or `T`, `part` (T's real type, lane or element) or `count` (any integer)."""
    result: str
    over: frozenset[str]
    """What T may be: kinds of type, or single types by name. Empty where there is no T."""
    home: str
    """Where the arithmetic is written.

    inline: `tv_<kernel>` in a header of `_core/kernels`; the block loop and a scalar opcode are generated.
    loop: the same, with no scalar opcode.
    c: a whole kernel, written in C.
    lowered: nowhere; lowering rewrites it.
    Anything else names the Cython module of `_core` that defines `<kernel>`; its block loop is generated.
    """
    fails: bool = False
    policy: bool = False
    """Whether there is a kernel for each overflow policy."""
    gil: bool = False

    def accepts(self, type_: Type) -> bool:
        return type_.kind in self.over or type_.name in self.over

    def instantiate(self, generic: Type | None) -> tuple[list[Type], Type]:
        """The parameter types and the result type, with `generic` for T."""
        bound = {"T": generic, "count": generic, "part": generic.part} if generic else {}
        *parameters, result = (bound.get(name) or SCALARS[name] for name in (*self.parameters, self.result))
        return parameters, result

    def kernel_types(self) -> Iterator[Type | None]:
        """Each T that has a kernel. Narrow numbers have none, because they compute in a wider type."""
        if not self.over:
            yield None
        yield from (type_ for type_ in SCALARS.values() if self.accepts(type_) and not is_narrow(type_))


class Op:
    """One operation."""

    __slots__ = ("accepts_none", "doc", "fails", "family", "form", "gives_none", "name", "signatures", "usage")

    def __init__(
        self,
        name: str,
        usage: str | None,
        doc: str,
        *signatures: Overload,
        form: Form = "pointwise",
        fails: bool = False,
        accepts_none: bool = False,
        gives_none: bool = False,
    ) -> None:
        self.name = name
        self.usage = usage
        """How it is written, with its parameters' names and defaults. None if only lowering makes it."""
        self.doc = doc
        self.signatures = signatures
        self.form = form
        self.fails = fails or any(signature.fails for signature in signatures)
        self.accepts_none = accepts_none
        """Whether a None operand does anything but make the result None."""
        self.gives_none = gives_none
        """Whether the result can be None when no operand is."""
        self.family = ""

    def signature_for(self, generic: Type | None) -> Overload | None:
        for signature in self.signatures:
            if not signature.over or (generic and signature.accepts(generic)):
                return signature
        return None

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def sig(
    text: str, over: str = "", home: str = "inline", *, fails: bool = False, policy: bool = False, gil: bool = False
) -> Overload:
    """A signature from text such as `"T, T -> bool"`, with T `over` words such as `"integer float"`."""
    parameters, result = text.split(" -> ")
    return Overload(tuple(parameters.split(", ")), result, frozenset(over.split()), home, fails or policy, policy, gil)


def defined(name: str, usage: str, doc: str) -> Op:
    return Op(name, usage, doc, form="defined")


def kernel_name(op: Op, generic: Type | None, policy: str | None = None) -> str:
    return op.name + (f"_{generic}" if generic else "") + (f"_{policy}" if policy else "")
