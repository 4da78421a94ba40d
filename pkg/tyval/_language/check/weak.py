"""Weak values, which take the type of what they meet. They exist only in the checker."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from tyval._base.errors import ConversionError, shorten
from tyval._base.limits import MAX_LITERAL_BITS, too_many_bits
from tyval._language.check.digits import Spelling, combined, digits_of
from tyval._language.ir.nodes import Node
from tyval._language.types.base import Type, tensor_of, tuple_of
from tyval._language.types.formats import takes_literal
from tyval._language.types.scalars import C128, F32, F64, I64, I128, U128, UNIT, format_of, integer_range

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from tyval._base.errors import Span
    from tyval._language.ops import Op
    from tyval._language.types.dims import Shape

Number: TypeAlias = int | float | complex

DEFAULT_TYPES = (I64, I128, U128, F64, C128)
"""From the narrowest to the widest."""
RANK = {"none": 0, "integer": 1, "float": 2, "complex": 3}
"""A weak value takes a type whose kind ranks at least as high as its own."""

_KINDS = {int: "integer", float: "float", complex: "complex", type(None): "none"}


class Weak:
    __slots__ = ("kind",)
    kind: str

    @property
    def type(self) -> Type:
        """The type that it has when it meets nothing."""
        raise NotImplementedError

    @property
    def numbers(self) -> Sequence[Number]:
        """The literals that it may turn out to be."""
        return ()


class Literal(Weak):
    """A number that is known exactly, or a None that has no type yet."""

    __slots__ = ("span", "spelling", "value")

    def __init__(self, value: Any, span: Span | None, spelling: Spelling = None) -> None:
        self.value, self.span, self.kind, self.spelling = value, span, _KINDS[type(value)], spelling

    @property
    def type(self) -> Type:
        return UNIT if self.value is None else default_type(self.kind, self.numbers)

    @property
    def numbers(self) -> Sequence[Number]:
        return () if self.value is None else (self.value,)


class WrittenNone(Literal):
    """The word `None`, as opposed to a None that an input or an operation gives. It can be tested for."""

    __slots__ = ()


class Literals(Weak):
    """A tensor of literal numbers, in C order."""

    __slots__ = ("_type", "constants", "items", "shape", "span", "spellings")

    def __init__(self, items: list[Number], shape: Shape, span: Span | None, spellings: list[Spelling]) -> None:
        self.items, self.shape, self.span, self.spellings = items, shape, span, spellings
        self.kind = max({_KINDS[type(item)] for item in items}, key=RANK.__getitem__, default="none")
        self.constants: dict[Type, Node] = {}
        """Its node for each element type that it has taken, so that a table is stored once."""
        self._type: Type | None = None

    @property
    def type(self) -> Type:
        self._type = self._type or tensor_of(default_type(self.kind, self.items), self.shape)
        return self._type

    @property
    def numbers(self) -> Sequence[Number]:
        return self.items

    def each(self) -> list[Literal]:
        return [Literal(item, self.span, spelling) for item, spelling in zip(self.items, self.spellings, strict=True)]


class Computed(Weak):
    """A weak value that the run computes in its default type. `choices` are literals that a branch may give for it."""

    __slots__ = ("arms", "choices", "node")

    def __init__(self, node: Node, choices: Sequence[Number] = (), arms: Sequence[Literal] = ()) -> None:
        self.node, self.choices, self.kind = node, choices, node.type.element.kind
        self.arms = arms
        """All that it can be, if that is nothing but literals."""

    @property
    def type(self) -> Type:
        return self.node.type

    @property
    def numbers(self) -> Sequence[Number]:
        return self.choices


class Nones(Computed):
    """An input tensor that holds nothing but None, if anything, and so has a shape but no element type yet."""

    __slots__ = ()

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.kind = "none"


class Fields(Weak):
    """A tuple with some weak field."""

    __slots__ = ("depth", "fields", "is_constant", "size")

    def __init__(self, fields: list[Value]) -> None:
        self.fields, self.kind = fields, "tuple"
        inner = [field for field in fields if isinstance(field, Fields)]
        self.size: int = 1 + len(fields) + sum([field.size for field in inner])
        self.depth: int = 1 + max([field.depth for field in inner], default=0)
        self.is_constant: bool = all(map(_is_constant, fields))

    @property
    def type(self) -> Type:
        return tuple_of([field.type for field in self.fields])

    def after(self, computed: Sequence[Value]) -> list[Value]:
        """The fields as they are read back from the tuple's node, with the numbers that were weak still so."""
        return [
            Computed(node, field.numbers)
            if isinstance(field, Weak) and isinstance(node, Node) and node.type.element in DEFAULT_TYPES
            else node
            for field, node in zip(self.fields, computed, strict=True)
        ]


def _is_constant(value: Value) -> bool:
    if isinstance(value, Node):
        return value.op.name == "const"
    return value.is_constant if isinstance(value, Fields) else not isinstance(value, Computed)


Value: TypeAlias = "Node | Weak"


def default_type(kind: str, numbers: Sequence[Any]) -> Type:
    """Integers that no type holds get a widest one. They may yet meet a float, so asking is no error."""
    if kind != "integer":
        return C128 if kind == "complex" else F64
    low, high = min(numbers, default=0), max(numbers, default=0)
    if low >= -(2**63) and high < 2**63:
        return I64
    return U128 if low >= 0 and high >= 2**127 else I128


def require_integer_type(numbers: Sequence[Any], span: Span | None = None) -> None:
    low, high = min(numbers, default=0), max(numbers, default=0)
    if low < -(2**127) or high >= (2**127 if low < 0 else 2**128):
        raise ConversionError(f"{shorten(low if low < -(2**127) else high)} does not fit in any integer type", span)


def joint_default(values: Sequence[Weak]) -> Type:
    """The default type of weak numbers that meet only each other."""
    kind = max([value.kind for value in values], key=RANK.__getitem__)
    if kind in ("float", "complex"):
        return default_type(kind, ())
    widest = 0
    numbers: list[Number] = []
    for value in values:
        if isinstance(value, Literal):
            numbers += value.numbers
        elif value.kind == "integer":
            widest = max(widest, DEFAULT_TYPES.index(value.type.element))
    require_integer_type(numbers)
    return DEFAULT_TYPES[max(widest, DEFAULT_TYPES.index(default_type("integer", numbers)))]


def is_none(value: Value) -> bool:
    """Whether it is a None that has met no type, as `evaluate` makes of an input that is None."""
    return isinstance(value, Literal) and value.value is None


def can_take(value: Weak, element: Type) -> bool:
    """Whether the type is of a kind that the weak number becomes without an adapter."""
    return value.kind == "none" or RANK.get(value.kind, 9) <= RANK.get(element.kind, -1)


def fits(number: Any, element: Type) -> bool:
    """Whether a literal becomes a value of a numeric type without overflowing or vanishing."""
    if element.kind == "integer":
        low, high = integer_range(element)
        return bool(low <= number <= high)
    if (element is F64 or element is F32) and 1e-30 < abs(number) < 1e30:
        return True
    if isinstance(number, complex):
        return fits(number.real, element.part) and fits(number.imag, element.part)
    format_ = format_of(element.part)
    # A huge integer cannot be subtracted from a float, and is far out of range in any case.
    return not (isinstance(number, int) and number.bit_length() > 1024) and takes_literal(format_, number)


def require_fit(numbers: Iterable[Number], element: Type, span: Span | None) -> None:
    for number in numbers:
        if fits(number, element):
            continue
        if element.kind == "integer":
            holds = "{} to {}".format(*integer_range(element))
        else:
            format_ = format_of(element.part)
            holds = f"{'' if element.signed else 'positive '}sizes from {format_.smallest_subnormal} to {format_.max}"
        raise ConversionError(f"{shorten(number)} does not fit in {element}, which holds {holds}", span)


def fold(op: Op, operands: Sequence[Literal], span: Span | None) -> Literal | None:
    """Python's result for an operator on literals. None where Python raises: that is left to the typed operation."""
    if op.python is None:
        return None
    if any(operand.value is None for operand in operands):
        return Literal(None, span)
    try:
        result = op.python(*[operand.value for operand in operands])
    except (ArithmeticError, TypeError, ValueError):
        return None
    if isinstance(result, int) and result.bit_length() > MAX_LITERAL_BITS:
        raise too_many_bits(span)
    if type(result) is not float:
        return Literal(result, span)
    return Literal(result, span, combined(op.python, [digits_of(each.value, each.spelling) for each in operands]))
