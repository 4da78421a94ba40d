"""Writing LLVM's text form, for one value at a time or for a vector of them."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._core.values.value import Box, describe
from tyval._language.types.scalars import BOOL, F32, F64

if TYPE_CHECKING:
    from tyval._engine.lower.graph import Term
    from tyval._language.types.base import Type


class Operand(NamedTuple):
    """A value in the text, and its LLVM element type."""

    text: str
    element: str


def element_of(type_: Type) -> str:
    """What native code does not compute on, it carries as an integer of the payload's size."""
    return "i1" if type_ is BOOL else "float" if type_ is F32 else "double" if type_ is F64 else stored_as(type_)


def stored_as(type_: Type) -> str:
    return f"i{8 * describe(type_).size}"


def bits_of(element: str) -> int:
    return {"float": 32, "double": 64}.get(element) or int(element[1:])


class Module:
    """The text so far, and what must outlive the code because the code has its address."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.keeps: list[Any] = []
        self._numbers = itertools.count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def text(self) -> str:
        return "\n".join([*self.declarations, *self.lines])


class Code:
    """Instructions on `width` lanes; a width of 1 is scalar code. Subclasses say what failing and flagging do."""

    def __init__(self, module: Module, width: int = 1) -> None:
        self.module, self.width = module, width

    def fail_if(self, condition: Operand) -> None:
        raise NotImplementedError

    def flag_if(self, condition: Operand, flag: int) -> None:
        raise NotImplementedError

    def line(self, text: str) -> None:
        self.module.lines.append(text)

    def assign(self, text: str) -> str:
        self.line(f"{(name := '%' + self.module.name())} = {text}")
        return name

    def type(self, element: str) -> str:
        return element if self.width == 1 else f"<{self.width} x {element}>"

    def typed(self, operand: Operand) -> str:
        return f"{self.type(operand.element)} {operand.text}"

    def number(self, value: int, element: str) -> Operand:
        """An integer; for a float type, its bits."""
        integer = f"i{bits_of(element)}"
        value = (value + (1 << bits_of(element) - 1)) % (1 << bits_of(element)) - (1 << bits_of(element) - 1)
        text = str(value) if self.width == 1 else f"splat ({integer} {value})"
        if integer != element:
            text = f"bitcast ({self.type(integer)} {text} to {self.type(element)})"
        return Operand(text, element)

    def constant(self, term: Term) -> Operand:
        holder = Box()
        holder._fill(describe(term.type), term.payload)
        self.module.keeps.append(holder)
        return self.number(int.from_bytes(holder._bytes(), "little"), element_of(term.type))

    def binary(self, instruction: str, x: Operand, y: Operand | int) -> Operand:
        y = self.number(y, x.element) if isinstance(y, int) else y
        is_test = instruction.startswith(("icmp", "fcmp"))
        return Operand(self.assign(f"{instruction} {self.typed(x)}, {y.text}"), "i1" if is_test else x.element)

    def select(self, condition: Operand, yes: Operand, no: Operand | int) -> Operand:
        no = self.number(no, yes.element) if isinstance(no, int) else no
        return Operand(self.assign(f"select {self.typed(condition)}, {self.typed(yes)}, {self.typed(no)}"), yes.element)

    def convert(self, instruction: str, x: Operand, element: str) -> Operand:
        if x.element == element:
            return x
        return Operand(self.assign(f"{instruction} {self.typed(x)} to {self.type(element)}"), element)

    def view(self, x: Operand, element: str) -> Operand:
        """The same payload as another type. A kernel that only moves bits serves every type of its size."""
        return self.convert("zext" if x.element == "i1" else "trunc" if element == "i1" else "bitcast", x, element)

    def intrinsic(self, name: str, *operands: Operand, flag: str = "") -> Operand:
        """A call of `llvm.<name>` that gives its first operand's type. `flag` is a constant last argument."""
        element = operands[0].element
        return Operand(self._call_intrinsic(name, self.type(element), operands, flag), element)

    def with_overflow(self, name: str, x: Operand, y: Operand) -> tuple[Operand, Operand]:
        pair = f"{{{self.type(x.element)}, {self.type('i1')}}}"
        both = self._call_intrinsic(f"{name}.with.overflow", pair, (x, y), "")
        result, overflows = (self.assign(f"extractvalue {pair} {both}, {index}") for index in (0, 1))
        return Operand(result, x.element), Operand(overflows, "i1")

    def _call_intrinsic(self, name: str, result: str, operands: tuple[Operand, ...], flag: str) -> str:
        element = operands[0].element
        suffix = f"v{self.width}" * (self.width > 1) + {"float": "f32", "double": "f64"}.get(element, element)
        types = [self.type(operand.element) for operand in operands] + ["i1"] * bool(flag)
        self.module.declarations[f"declare {result} @llvm.{name}.{suffix}({', '.join(types)})"] = None
        arguments = [*map(self.typed, operands), *[f"i1 {flag}"] * bool(flag)]
        return self.assign(f"call {result} @llvm.{name}.{suffix}({', '.join(arguments)})")

    def load(self, pointer: str, type_: Type) -> Operand:
        element = "i8" if type_ is BOOL else element_of(type_)
        loaded = Operand(self.assign(f"load {self.type(element)}, ptr {pointer}, align 1"), element)
        return self.binary("icmp ne", loaded, 0) if type_ is BOOL else loaded

    def store(self, pointer: str, x: Operand) -> None:
        self.line(f"store {self.typed(self.view(x, 'i8') if x.element == 'i1' else x)}, ptr {pointer}, align 1")

    def offset(self, pointer: str, element: str, index: int | str) -> str:
        return self.assign(f"getelementptr {element}, ptr {pointer}, i64 {index}")

    def raise_flags(self, context: str, flags: str) -> None:
        """`flags` is the first field of a context."""
        before = self.assign(f"load i32, ptr {context}")
        self.line(f"store i32 {self.assign(f'or i32 {before}, {flags}')}, ptr {context}")
