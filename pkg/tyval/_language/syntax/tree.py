"""The syntax tree. These are plain classes with slots, which are the quickest to import and to make."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tyval._base.errors import Source, Span


class Expr:
    __slots__ = ("span",)
    span: Span


class Constant(Expr):
    """A number, a bool, text, bytes, None or `()`. As a dimension, None is `?`."""

    __slots__ = ("numeral", "value")

    def __init__(self, value: Any, span: Span, numeral: str | None = None) -> None:
        self.value, self.span, self.numeral = value, span, numeral


class Name(Expr):
    __slots__ = ("name",)

    def __init__(self, name: str, span: Span) -> None:
        self.name, self.span = name, span


class Unary(Expr):
    __slots__ = ("operand", "symbol")

    def __init__(self, symbol: str, operand: Expr, span: Span) -> None:
        self.symbol, self.operand, self.span = symbol, operand, span


class Link(Expr):
    """A form that continues the expression on its left. Chains have any length, so nothing recurses on them."""

    __slots__ = ("left",)
    left: Expr


class Binary(Link):
    """An arithmetic or bitwise operator, `and` or `or`."""

    __slots__ = ("right", "symbol")

    def __init__(self, symbol: str, left: Expr, right: Expr, span: Span) -> None:
        self.symbol, self.left, self.right, self.span = symbol, left, right, span


class Comparison(Link):
    """`left`, then each symbol with its right operand. The symbols include `in`, `not in`, `is` and `is not`."""

    __slots__ = ("steps",)

    def __init__(self, left: Expr, steps: list[tuple[str, Expr]], span: Span) -> None:
        self.left, self.steps, self.span = left, steps, span


class As(Link):
    __slots__ = ("type",)

    def __init__(self, left: Expr, type_: WrittenType, span: Span) -> None:
        self.left, self.type, self.span = left, type_, span


class Index(Link):
    __slots__ = ("items",)

    def __init__(self, left: Expr, items: list[Expr], span: Span) -> None:
        self.left, self.items, self.span = left, items, span


class Member(Link):
    __slots__ = ("name",)

    def __init__(self, left: Expr, name: str, span: Span) -> None:
        self.left, self.name, self.span = left, name, span


class Method(Link):
    """`left.f(a)`. The call is `f(left, a)`."""

    __slots__ = ("call",)

    def __init__(self, left: Expr, call: Apply, span: Span) -> None:
        self.left, self.call, self.span = left, call, span


class Slice(Expr):
    """Start, stop and step, between the brackets of an `Index`."""

    __slots__ = ("bounds",)

    def __init__(self, bounds: list[Expr | None], span: Span) -> None:
        self.bounds, self.span = bounds, span


class Rest(Expr):
    """`...` between the brackets of an `Index`."""

    __slots__ = ()

    def __init__(self, span: Span) -> None:
        self.span = span


class Conditional(Expr):
    """`otherwise` may be the next of a chain of any length, so nothing recurses on that."""

    __slots__ = ("condition", "otherwise", "then")

    def __init__(self, condition: Expr, then: Expr, otherwise: Expr, span: Span) -> None:
        self.condition, self.then, self.otherwise, self.span = condition, then, otherwise, span


class Apply(Expr):
    """A call of a function or a constructor. `dims` are the shape variables, where the call states them."""

    __slots__ = ("args", "callee", "dims", "keywords")

    def __init__(
        self, callee: Name, dims: list[Expr] | None, args: list[Expr], keywords: dict[str, Expr], span: Span
    ) -> None:
        self.callee, self.dims, self.args, self.keywords, self.span = callee, dims, args, keywords, span


class Group(Expr):
    __slots__ = ("items",)

    def __init__(self, items: list[Expr], span: Span) -> None:
        self.items, self.span = items, span


class Tuple(Group):
    __slots__ = ()


class Tensor(Group):
    __slots__ = ()


class Set(Group):
    __slots__ = ()


class Dict(Group):
    """Each item is a `Tuple` of a key and a value."""

    __slots__ = ()


class Clause(NamedTuple):
    """`for target in source`, and the conditions after it. The target is a `Name` or a `Tuple` of targets."""

    target: Expr
    source: Expr
    conditions: list[Expr]


class Comprehension(Expr):
    """`kind` is list, set, dict or generator. A dict's value is a `Tuple` of a key and a value."""

    __slots__ = ("clauses", "kind", "value")

    def __init__(self, kind: str, value: Expr, clauses: list[Clause], span: Span) -> None:
        self.kind, self.value, self.clauses, self.span = kind, value, clauses, span


class Template(Group):
    """Interpolated text: constant pieces and placeholders."""

    __slots__ = ()


class Block(Expr):
    __slots__ = ("bindings", "result")

    def __init__(self, bindings: list[Bind], result: Expr, span: Span) -> None:
        self.bindings, self.result, self.span = bindings, result, span


class Match(Expr):
    """A pattern is a `Name`, a `Constant`, a `Tuple` of patterns or the `Apply` of a constructor to patterns."""

    __slots__ = ("arms", "subject")

    def __init__(self, subject: Expr, arms: list[tuple[Expr, Expr]], span: Span) -> None:
        self.subject, self.arms, self.span = subject, arms, span


class Lambda(Expr):
    __slots__ = ("body", "params")

    def __init__(self, params: list[Name], body: Expr, span: Span) -> None:
        self.params, self.body, self.span = params, body, span


class WrittenType(Expr):
    """A type's name and parameters, or its parts; then the dimensions, if it is a tensor.

    Parts are those of a `kind`: tuple, record, list, set or dict. A record's have their names as `parameters`.
    """

    __slots__ = ("base", "dims", "kind", "parameters")

    def __init__(
        self,
        base: Name | list[WrittenType],
        dims: list[Expr],
        span: Span,
        parameters: tuple[int | str, ...] = (),
        kind: str = "tuple",
    ) -> None:
        self.base, self.dims, self.span, self.parameters, self.kind = base, dims, span, parameters, kind


class Bind(NamedTuple):
    """`target: type := value`. The target is a `Name` or a `Tuple` of targets."""

    target: Expr
    type: WrittenType | None
    value: Expr
    is_output: bool


class Declared(NamedTuple):
    """An input, an extern constant or a parameter."""

    name: Name
    type: WrittenType
    default: Expr | None = None
    is_static: bool = False


class FunctionDeclaration(NamedTuple):
    name: Name
    variables: list[Name]
    """Its shape variables and type parameters."""
    params: list[Declared]
    result: WrittenType
    body: Expr | None
    """None for an `extern fn`."""
    type_parameters: tuple[str, ...] = ()
    """The variables that it writes as types."""
    stating: Sequence[Apply] = ()
    """Its calls that have square brackets, where a name may be a type or a dimension."""


class TypeDeclaration(NamedTuple):
    """A sum, or another name for a type."""

    name: Name
    constructors: list[tuple[Name, list[WrittenType]]]
    alias: WrittenType | None = None


class Parsed:
    """A program's statements, by kind."""

    __slots__ = (
        "bindings", "closing", "constant_names", "declared_inputs", "externs", "free_names", "functions", "inputs",
        "instances", "source", "types",
    )  # fmt: skip

    def __init__(self, source: Source) -> None:
        self.source = source
        self.inputs: list[Declared] = []
        self.externs: list[Declared] = []
        self.types: list[TypeDeclaration] = []
        self.functions: list[FunctionDeclaration] = []
        self.instances: Sequence[tuple[str, Mapping[str, Any]]] = ()
        """Generic functions that the host asks for, each with what it gives for the type parameters."""
        self.bindings: list[Bind] = []
        self.closing: Expr | None = None
        self.free_names: tuple[str, ...] = ()
        """What the program uses and does not declare, in order of first use, the constants aside."""
        self.constant_names: tuple[str, ...] = ()
        """The constants and modules, such as `pi` and `np`, that it uses and does not declare. Inputs may hide them."""
        self.declared_inputs: tuple[str, ...] = ()


def bound_names(pattern: Expr) -> list[Name]:
    """The names that a pattern or a binding's target binds, from left to right."""
    names, pending = [], [pattern]
    while pending:
        part = pending.pop()
        if isinstance(part, Name) and part.name != "_":
            names.append(part)
        elif isinstance(part, Tuple):
            pending += reversed(part.items)
        elif isinstance(part, Apply):
            pending += reversed(part.args)
    return names
