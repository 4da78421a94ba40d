"""The IR: one kind of node, in regions, in functions, in a module.

Every node of a region runs, in order, whether or not its value is used. A node may use the leaves (`param`,
`const`, `extern`, `dim`, which stand in no region's list) and earlier nodes of its own and enclosing regions.

What each operation's node holds:

    operation         args                    attr                        regions
    ----------------  ----------------------  --------------------------  ------------------------------------
    param, extern                             the name
    const                                     the value (see `Node`)
    dim                                       the shape variable's name
    pointwise rows    as in the overload      the overflow policy, for overloads that have one and for narrow
                                              floats; otherwise None
    convert, adapt,   x
    fit, bitcast
    admit             x                       the input's name
    cast, quantize    x, and a u64 counter    `CastOptions`
                      if stochastic
    is_none           x
    tuple             the fields
    field             the tuple               the index
    construct         the fields              the constructor's index
    call              the arguments           `Call`
    if                the condition                                       then, else
    match             the sum                                             one per constructor, binding its fields
    switch            the subject             the distinct literals       one per literal, then the default
    and, or           the left side                                       the right side
    default_or        x                                                   the fallback
    map               t                                                   the body, binding an element
    fold, scan        t, init                                             the body, binding the state and an item
    iterate           n (i64), init                                       the body, binding the state
    element           t, an i64 per axis
    record            the fields, in the type's order
    member            the record              the field's name
    list_sum          the list                the overflow policy
    sorted_by         the list, the keys      whether it is reversed
    other nested rows as in the usage
    collect           n (i64)                                             a filter or none, then the value
    any_of, all_of    n (i64)                                             the test; like those, it binds the index
    on whole tensors  the row's `operands`    the row's `option`, or a named tuple of options

Reductions and `matmul` have a `Reduction`, and the operations on windows a `types.windows.Window`. A `slice` has an
item for each indexed axis: None takes one operand as an index, and three bools say which of start, stop and step are
operands. The shape that `assume` checks is that of its type.

A `switch` with no literals takes any subject, and only passes its None on.

Axes are never negative. Operands already have the element types that the operation takes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from tyval._base.ambiguity import Doubt
    from tyval._base.errors import Source, Span
    from tyval._language.ops.row import Op, Operand
    from tyval._language.types.base import Type
    from tyval._language.types.dims import Dim, Polynomial


class Node:
    """One operation and its typed value.

    A `mapped` node runs once for each element of the broadcast of its tensor operands. For a branch these include
    what its regions use, and the regions are masked: they hold only nodes that can run element by element.

    A constant's value is None, `()`, a bool, an int (for a register, its 128 bits), a complex, str or bytes, JSON
    data, the Python value of a logical type, a record or a collection, or an array for a vec or a tensor. That holds
    physical values, or the Python values of records and collections.
    For a float it is an int or a float, which rounds to nearest even
    without a flag; likewise the elements of a tensor constant whose array is not of the type's own dtype.
    """

    __slots__ = ("args", "attr", "mapped", "op", "origin", "regions", "span", "type")

    def __init__(
        self,
        op: Op,
        args: tuple[Node, ...],
        type_: Type,
        attr: Any = None,
        span: Span | None = None,
        regions: tuple[Region, ...] = (),
        mapped: bool = False,
    ) -> None:
        self.op = op
        self.args = args
        self.type = type_
        self.attr = attr
        self.span = span
        self.regions = regions
        self.mapped = mapped
        self.origin: Node | None = None
        """After erasure: the node on logical types that this one is, or is a step of."""

    def by_operand(self) -> list[tuple[Operand, tuple[Node, ...]]]:
        """The arguments of an operation on whole tensors, under the row's `operands`."""
        return [
            (operand, self.args[at:] if operand.nesting else self.args[at : at + 1])
            for at, operand in enumerate(self.op.operands)
        ]

    def __repr__(self) -> str:
        return f"<{self.op.name}: {self.type}>"


def is_known(node: Node) -> bool:
    """Whether it is one constant, and neither None nor a tensor of them."""
    return node.op.name == "const" and node.attr is not None and not node.type.has_tensor


def is_written_tensor(node: Node) -> bool:
    """Whether its text is square brackets, which can mean a list as well."""
    return bool(node.type.shape) and node.op.name in ("const", "pack") and not node.type._nests


class Region:
    """Nodes that run together. It has one result, except the body of a module's `main`, which has one per output."""

    __slots__ = ("nodes", "params", "results")

    def __init__(self, params: tuple[Node, ...] = ()) -> None:
        self.params = params
        self.nodes: list[Node] = []
        self.results: tuple[Node, ...] = ()


class Annotations(NamedTuple):
    """What a Python function's signature says beyond the types."""

    parameters: tuple[Any, ...]
    takes_none: tuple[bool, ...]
    """For each parameter. Where one does not, None gives None without a call."""
    gives_none: bool
    defaults: dict[str, Any]
    by_position: int
    """How many arguments are passed so. The rest go by name."""


class Function:
    """A `fn`, an `extern fn` or a module's `main`. Its parameters are those of its body."""

    __slots__ = (
        "annotations",
        "body",
        "is_extern",
        "name",
        "obligations",
        "result",
        "shape_variables",
        "span",
        "static",
    )

    def __init__(
        self,
        name: str,
        params: tuple[Node, ...],
        result: Type | None,
        shape_variables: tuple[str, ...] = (),
        *,
        static: frozenset[int] = frozenset(),
        is_extern: bool = False,
        span: Span | None = None,
    ) -> None:
        self.name = name
        self.body = Region(params)
        self.result = result
        """None for `main`."""
        self.shape_variables = shape_variables
        self.static = static
        """The positions of the parameters marked `static`."""
        self.is_extern = is_extern
        self.annotations: Annotations | None = None
        """For an `extern fn` that was given as one of `functions`."""
        self.span = span
        self.obligations: list[tuple[Polynomial, Span | None]] = []
        """Dimensions whose sign can only be checked once the shape variables are bound."""

    def __repr__(self) -> str:
        return f"<fn {self.name}>"


class Generic(NamedTuple):
    """A `fn` with type parameters. No node calls it; its instances are functions of the module."""

    variables: tuple[str, ...]
    """Its type parameters and shape variables, as they are written."""
    heading: Function
    instances: dict[tuple[Type, ...], Function]
    named_types: Mapping[str, Type]
    """Those of its program, aliases too."""

    @property
    def type_parameters(self) -> tuple[str, ...]:
        return tuple([name for name in self.variables if name not in self.heading.shape_variables])

    def __str__(self) -> str:
        return signature_text(self.heading, self.variables)


def signature_text(function: Function, variables: Sequence[str] = ()) -> str:
    types = [param.type for param in function.body.params]
    return spell_signature(variables or function.shape_variables, types, function.result)


def spell_signature(variables: Sequence[str], parameters: Iterable[object], result: object) -> str:
    brackets = f"[{', '.join(variables)}]" if variables else ""
    return f"fn{brackets}({', '.join(map(str, parameters))}) -> {result}"


class Call(NamedTuple):
    function: Function
    dims: tuple[Dim, ...] = ()
    """Each shape variable in terms of the caller's, or None where the arguments bind it at run time."""
    checks_shapes: bool = False
    """Whether shapes or obligations remain to be checked at run time."""


class CastOptions(NamedTuple):
    target: Type
    rounding: str
    overflow: str
    seed: int | None = None


class Reduction(NamedTuple):
    axes: tuple[int, ...] | None = None
    """In rising order; None is all of them, and makes `cumsum` flatten."""
    keepdims: bool = False
    overflow: str = "raise"
    acc: Type | None = None
    ddof: int = 0


class Binding(NamedTuple):
    """A named value of `main` that runs, and the nodes of the body that its own expression made."""

    name: str
    value: Node
    nodes: tuple[Node, ...]


_NO_GENERICS: Mapping[str, Generic] = {}


class Module:
    """A whole program. The inputs are the parameters of `main`."""

    __slots__ = (
        "bindings", "defaults", "doubts", "externs", "functions", "generics", "has_registered", "main", "meanings",
        "nan_is_none", "outputs", "source", "sums",
    )  # fmt: skip

    def __init__(self, main: Function, outputs: tuple[str, ...], source: Source | None = None) -> None:
        self.main = main
        self.outputs = outputs
        self.source = source
        self.defaults: dict[str, Region] = {}
        """For each input that has a default, the closed region that computes it."""
        self.externs: dict[str, Type] = {}
        self.functions: dict[str, Function] = {}
        self.generics: Mapping[str, Generic] = _NO_GENERICS
        self.sums: dict[str, Type] = {}
        self.bindings: list[Binding] = []
        self.doubts: list[Doubt] = []
        self.has_registered = False
        """Whether element types that an interpreter supplies may occur."""
        self.nan_is_none = False
        """`main` reads its float inputs so. The boundary must do the same for floats that fill other types."""
        self.meanings: dict[Type, Any] = {}
        """What the interpreter that is to run the module says of each. Only the run looks inside."""

    def with_main(self, main: Function, outputs: tuple[str, ...]) -> Module:
        """Another program over the same functions, types and externs."""
        made = Module(main, outputs, self.source)
        made.externs, made.functions, made.sums = self.externs, self.functions, self.sums
        made.has_registered, made.meanings, made.nan_is_none = self.has_registered, self.meanings, self.nan_is_none
        return made
