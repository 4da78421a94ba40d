"""One way to call a pointwise operation: its operands, its result, its cost, and where its code lives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tyval._language.types.base import list_of
from tyval._language.types.scalars import SCALARS, is_narrow

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from tyval._language.ops.row import Op
    from tyval._language.types.base import Type

POLICIES = ("raise", "wrap", "saturate")
WORK_IN_UNIT = 12_000
"""The nanoseconds that a unit of the checker's or of lowering's allowance stands for."""


class Cost(NamedTuple):
    """Nanoseconds for the slowest operands. Where a figure is left out, it is that of plain work on such types."""

    fixed: float | None = None
    """For one row of a block, or for one call on whole tensors."""
    each: float | None = None
    """For each byte or element of the operands."""
    alone: float | None = None
    """For a row in the scalar loop, if that is more."""
    grows_with: Literal["", "quotient", "digits"] = ""

    @property
    def is_slow(self) -> bool:
        return self.each is None and (self.fixed or 0) >= 10


_PLAIN = Cost()
_LISTS = {f"list[{name}]": list_of(SCALARS[name]) for name in ("str", "bytes", "json")}
"""The lists that a kernel may take or give. It sees one `tv_ref` to an array of them, one for each item."""


class Binder(NamedTuple):
    """Turns the last operands, such as a pattern or a format, into the parameters of the kernel for the others.

    `make` gets their Python values and gives bytes, or raises a `tyval.Error`. It runs when compiling for constants,
    and once for a call whose rows share the values. It should keep its latest answers, with `functools.lru_cache`.
    """

    operands: int
    make: Callable[..., Any]
    holder: str = ""
    """For parameters that are costly to make, and that the kernel adds to as it runs: a class of the kernel's module.

    The kernel gets an instance, made from whatever `make` gives. `make` also takes `pay`, which it calls with its
    work in nanoseconds as it goes. It takes the first operands alone too, to try them when the rest are unknown.
    """

    def bind(self, pay: Callable[[float], None], *values: Any) -> Any:
        return self.make(*values, pay=pay) if self.holder else self.make(*values)


class Overload:
    parameters: tuple[str, ...]
    """Each is a type's name; a kind, for any type of it; `T`; `part`, of T; or `count`, any integer or T.

    Kinds may be joined by `|`.
    """
    result: str | Callable[..., Type]
    """A type's name, `T` or `part`; or a function of the operands' types, which may raise a `TypeMismatch`."""
    over: frozenset[str]
    """What T may be: kinds of type, or single types by name. Empty where there is no T."""
    home: str = "inline"
    """Where the arithmetic is written.

    inline: `tv_<kernel>` in a header of `_core/kernels`; the block loop and a scalar opcode are generated.
    loop: the same, with no scalar opcode.
    c: a whole kernel, written in C.
    lowered: nowhere; lowering rewrites it, or erasure does by `becomes`.
    Anything else names the Cython module of `_core/kernels` that defines `<kernel>`; its block loop is generated.
    """
    fails: bool = False
    """Whether it can fail other than by an overflow that a policy governs."""
    policy: bool = False
    """Whether there is a kernel for each overflow policy."""
    gil: bool = False
    cost: Cost = _PLAIN
    becomes: str | Callable[..., Any] | None = None
    """For logical types: the row that does the same to the physical operands, or a `Rewrite` in such rows."""
    binder: Binder | None = None
    only_checks: str = ""
    """Where the result is the one operand: a kernel that fails alike and stores nothing, for the block loop."""
    sees_constants: bool = False
    """Whether `result` is given the operands' nodes for their types, since it depends on the constants among them."""
    shown_result: str = ""
    """What the reference says of `result`."""

    def __init__(
        self,
        parameters: tuple[str, ...],
        result: str | Callable[..., Type],
        over: frozenset[str],
        home: str,
        **properties: Any,
    ) -> None:
        self.parameters, self.result, self.over, self.home = parameters, result, over, home
        for key, value in properties.items():
            getattr(Overload, key)  # a misspelt property is an error
            setattr(self, key, value)

    def accepts(self, type_: Type) -> bool:
        return type_.kind in self.over or type_.name in self.over

    def match(self, op: Op, operands: Sequence[Type], result: Type | None) -> Instance | None:
        if len(operands) != len(self.parameters):
            return None
        generic = operands[self.parameters.index("T")] if "T" in self.parameters else result if self.over else None
        if self.over and not (generic and self.accepts(generic)):
            return None
        for parameter, have in zip(self.parameters, operands, strict=True):
            kind = "integer" if parameter == "count" else parameter
            if have.kind not in kind.split("|") and have is not _named(parameter, generic):
                return None
        return Instance(op, self, generic)

    def result_of(self, operands: Sequence[Any], generic: Type | None) -> Type:
        if self.sees_constants and not isinstance(self.result, str):
            return self.result(*operands)
        return self.result_for([operand.type.element for operand in operands], generic)

    def result_for(self, operands: Sequence[Type], generic: Type | None) -> Type:
        made = _named(self.result, generic) if isinstance(self.result, str) else self.result(*operands)
        assert made is not None
        return made

    def instantiate(self, generic: Type | None) -> tuple[list[Type], Type]:
        """The parameter types and the result type, where T is all that they depend on."""
        parameters = [_named(name, generic) or SCALARS[name] for name in self.parameters]
        return parameters, self.result_for(parameters, generic)

    def kernel_types(self) -> Iterator[Type | None]:
        """Each T that has a kernel. Narrow numbers have none, because they compute in a wider type."""
        if not self.over:
            yield None
        yield from (type_ for type_ in SCALARS.values() if self.accepts(type_) and not is_narrow(type_))


def _named(parameter: str, generic: Type | None) -> Type | None:
    if generic is not None and parameter in ("T", "count", "part"):
        return generic.part if parameter == "part" else generic
    return SCALARS.get(parameter) or _LISTS.get(parameter)


class Instance(NamedTuple):
    """An overload at one type and under one policy: what one kernel computes."""

    op: Op
    overload: Overload | None = None
    generic: Type | None = None
    policy: str | None = None

    @property
    def name(self) -> str:
        return self.op.name + (f"_{self.generic}" if self.generic else "") + (f"_{self.policy}" if self.policy else "")

    @property
    def cost(self) -> Cost:
        return (self.overload or self.op).cost

    @property
    def fails(self) -> bool:
        return bool(self.overload and self.overload.fails) or self.policy == "raise"


def sig(text: str, over: str = "", home: str = "inline", **properties: Any) -> Overload:
    """An overload from text such as `"T, T -> bool"`, with T `over` words such as `"integer float"`.

    A computed result is given as `result=`, and the text after the arrow then only documents it.
    """
    parameters, result = text.split(" -> ")
    home = "lowered" if properties.get("becomes") else home
    properties["shown_result"] = result
    return Overload(
        tuple(parameters.split(", ")), properties.pop("result", result), frozenset(over.split()), home, **properties
    )
