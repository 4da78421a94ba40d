"""Expression trees, and the kind of each operation's result.

PyTables walks these trees to find the comparisons that an index can answer, so the classes and their attributes
have numexpr's names. Whether an operation takes its operands is settled later, in `_operands`.
"""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import LimitError, counted, shorten
from tyval.numexpr._kinds import INTEGERS, KIND_OF_CLASS, KINDS, RANKS, kind_of_constant

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

__all__ = ["E"]

default_kind = "double"
double, int_, long_ = np.float64, np.int32, np.int64
type_to_kind = KIND_OF_CLASS
kind_to_type = {name: kind.class_ for name, kind in KINDS.items()}

COMPARISONS = ("eq", "ne", "gt", "ge")
REDUCTIONS = ("sum", "prod", "min", "max")
TESTS = ("isnan", "isinf", "isfinite", "signbit")
_MIRRORED = {"lt": "gt", "le": "ge"}
_ON_BOOLS = {"add": "or", "mul": "and"}
_PYTHON_NAMES = {"div": "truediv", "and": "and_", "or": "or_"}
_CONSTANT_BITS = 4096
_LARGEST_EXPANDED_POWER = 50


def _operator(name: str, *, reflected: bool = False) -> Callable[[ExpressionNode, Any], ExpressionNode]:
    return lambda self, other: binary(name, other, self) if reflected else binary(name, self, other)


class ExpressionNode:
    """Python's operators on a node build a larger tree."""

    astType = "generic"
    is_natural = False
    """Whether this is a leaf that cannot be negative, and so may join a `ulong`."""

    def __init__(self, value: Any = None, kind: str | None = None, children: Iterable[ExpressionNode] = ()) -> None:
        self.value, self.astKind, self.children = value, kind or "none", tuple(children)

    def __repr__(self) -> str:
        return f"<{self.astType} {shorten(self.value)}: {self.astKind}>"

    def __bool__(self) -> bool:
        raise TypeError(
            "an array has no one truth value, so `and`, `or`, `not`, `if` and chained comparisons cannot take it; "
            "use &, |, ~ and where"
        )

    @property
    def real(self) -> ExpressionNode:
        return functions["real"](self)

    @property
    def imag(self) -> ExpressionNode:
        return functions["imag"](self)

    def __pos__(self) -> ExpressionNode:
        return self

    def __neg__(self) -> ExpressionNode:
        return _unary("neg", self)

    def __invert__(self) -> ExpressionNode:
        return _unary("invert", self)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __lshift__, __rlshift__ = _operator("lshift"), _operator("lshift", reflected=True)
    __rshift__, __rrshift__ = _operator("rshift"), _operator("rshift", reflected=True)
    __and__, __rand__ = _operator("and"), _operator("and", reflected=True)
    __or__, __ror__ = _operator("or"), _operator("or", reflected=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = map(_operator, ("eq", "ne"))  # type: ignore[assignment]
    # NumPy's scalars then leave `scalar * node` to the node.
    __array_ufunc__ = None


class VariableNode(ExpressionNode):
    astType = "variable"

    def __init__(self, value: str, kind: str = default_kind, *, is_natural: bool = False) -> None:
        super().__init__(value, kind)
        self.is_natural = is_natural


class ConstantNode(ExpressionNode):
    astType = "constant"

    def __init__(self, value: Any) -> None:
        super().__init__(value, kind_of_constant(value))
        self.is_natural = self.astKind in INTEGERS and value >= 0

    def __bool__(self) -> bool:
        return bool(self.value)


class RawNode(ExpressionNode):
    """A reduction's axis, or None for all of them."""

    astType = "raw"


class OpNode(ExpressionNode):
    astType = "op"

    def __init__(self, opcode: str, args: Iterable[ExpressionNode], kind: str | None = None) -> None:
        args = tuple(args)
        kind = kind or common_kind(args)
        super().__init__(_ON_BOOLS.get(opcode, opcode) if kind == "bool" else opcode, kind, args)


class FuncNode(OpNode):
    pass


class Expression:
    """`E.name` is a variable."""

    def __getattr__(self, name: str) -> VariableNode:
        if name.startswith("_"):
            raise AttributeError(name)
        return VariableNode(name)


E = Expression()
"""Builds an expression without text: `E.a + E.b` is what `NumExpr` makes of `a + b`."""


def postorder(root: ExpressionNode) -> Iterator[ExpressionNode]:
    """Each node once, after its children. A tree may share nodes, and may be deeper than Python can recurse."""
    seen, pending = {id(root)}, [(root, iter(root.children))]
    while pending:
        child = next(pending[-1][1], None)
        if child is None:
            yield pending.pop()[0]
        elif id(child) not in seen:
            seen.add(id(child))
            pending.append((child, iter(child.children)))


def as_node(operand: Any) -> ExpressionNode:
    return operand if isinstance(operand, ExpressionNode) else ConstantNode(operand)


def common_kind(nodes: tuple[ExpressionNode, ...]) -> str:
    kind = max((node.astKind for node in nodes), key=RANKS.__getitem__)
    if kind == "bytes" and any(node.astKind != kind for node in nodes):
        raise TypeError("text and numbers cannot be operands of one operation")
    if kind == "ulong" and any(node.astKind in ("int", "long") and not node.is_natural for node in nodes):
        return "long"
    return kind


def _are_constant(*nodes: ExpressionNode) -> bool:
    return all(isinstance(node, ConstantNode) for node in nodes)


def _folded(function: Callable[..., Any], *nodes: ExpressionNode) -> ConstantNode:
    with np.errstate(all="ignore"):
        value = function(*[node.value for node in nodes])
    return ConstantNode(value[()] if isinstance(value, np.ndarray) else value)


def _unary(name: str, operand: ExpressionNode) -> ExpressionNode:
    if not _are_constant(operand):
        return OpNode(name, (operand,))
    return _folded(
        getattr(operator, name), ConstantNode(int(operand.value)) if type(operand.value) is bool else operand
    )


def binary(name: str, first: Any, second: Any, optimization: str = "none") -> ExpressionNode:
    left, right = as_node(first), as_node(second)
    if name in _MIRRORED:
        name, left, right = _MIRRORED[name], right, left
    if _are_constant(left, right):
        return _folded_binary(name, left, right)
    if name in COMPARISONS:
        return OpNode(name, (left, right), "bool")
    kind = common_kind((left, right))
    if name == "div" and (kind == "bool" or kind in INTEGERS):
        kind = "double"
    elif name in ("lshift", "rshift") and left.astKind == "ulong" and kind == "long":
        kind = "ulong"
    elif name == "pow" and _are_constant(right) and right.astKind not in ("complex", "bytes"):
        if left.astKind in INTEGERS and right.astKind in INTEGERS and right.value < 0:
            raise ValueError(f"an integer cannot be raised to the negative integer power {right.value}")
        if _is_expanded(right.value, optimization):
            return _expanded_power(left, float(right.value))
    return OpNode(name, (left, right), kind)


def _folded_binary(name: str, left: ExpressionNode, right: ExpressionNode) -> ConstantNode:
    """Python's own arithmetic, kept from making values that would fill the memory."""
    if "bytes" in (left.astKind, right.astKind) and name not in (*COMPARISONS, "add"):
        raise TypeError(f"{name} does not take text")
    if isinstance(left.value, int) and isinstance(right.value, int):
        size, count = abs(left.value).bit_length(), right.value
        bits = {"pow": (size - 1) * count * (size > 1), "lshift": (size + count) * (size > 0)}
        if bits.get(name, size + count.bit_length() if name == "mul" else 0) > _CONSTANT_BITS:
            raise LimitError(f"a constant has more than {_CONSTANT_BITS:,} bits", field="memory")
    return _folded(getattr(operator, _PYTHON_NAMES.get(name, name)), left, right)


def _is_expanded(exponent: Any, optimization: str) -> bool:
    if optimization == "aggressive":
        return bool(abs(exponent) <= _LARGEST_EXPANDED_POWER and 2 * exponent % 1 == 0)
    return optimization == "moderate" and exponent in (-1, 0, 0.5, 1, 2)


def _expanded_power(base: ExpressionNode, exponent: float) -> ExpressionNode:
    """A whole or half power by squaring. Unlike `pow`, it has the kind of the base whatever the exponent's is."""
    whole, half = divmod(abs(exponent), 1)
    squares = [base]
    while 2 ** len(squares) <= whole:
        squares.append(OpNode("mul", (squares[-1], squares[-1])))
    factors = [square for bit, square in enumerate(squares) if int(whole) >> bit & 1]
    if half:
        factors.append(functions["sqrt"](base))
    if not factors:
        return functions["ones_like"](base)
    product = functools.reduce(operator.mul, factors)
    return binary("div", 1, product) if exponent < 0 else product


def _function(name: str, arity: int, kind_for: Callable[[str], str]) -> Callable[..., ExpressionNode]:
    def call(*operands: Any) -> ExpressionNode:
        if len(operands) != arity:
            raise TypeError(f"{name} takes {counted(arity, 'argument')}, not {len(operands)}")
        nodes = tuple(map(as_node, operands))
        if _are_constant(*nodes) and name != "contains":
            return _folded(complex if name == "complex" else getattr(np, name), *nodes)
        return FuncNode(name, nodes, "bool" if name == "contains" else kind_for(common_kind(nodes)))

    call.__name__ = call.__qualname__ = name
    return call


def _at_least(least: str, for_integers: str | None = "double") -> Callable[[str], str]:
    return lambda kind: (for_integers or kind) if kind in INTEGERS else max(kind, least, key=RANKS.__getitem__)


def _where(condition: Any, x: Any, y: Any, /) -> ExpressionNode:
    condition, x, y = as_node(condition), as_node(x), as_node(y)
    if _are_constant(condition):
        return x if condition else y  # type: ignore[no-any-return]
    return FuncNode("where", (condition, x, y), common_kind((x, y)))


def _reduction(name: str) -> Callable[..., ExpressionNode]:
    def call(a: Any, axis: Any = None) -> ExpressionNode:
        operand = as_node(a)
        axis = axis.value if isinstance(axis, ConstantNode) else axis
        if not isinstance(axis, int | np.integer | None):
            raise TypeError(f"the axis of {name} must be a constant integer or None")
        if axis is not None and axis < 0:
            raise ValueError(f"the axis of {name} cannot be negative, and is {axis}")
        if _are_constant(operand):
            return operand
        counts = operand.astKind == "bool" and name in ("sum", "prod")
        return FuncNode(name, (operand, RawNode(axis)), "long" if counts else operand.astKind)

    call.__name__ = call.__qualname__ = name
    return call


ELEMENTARY = (
    "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "arcsin", "arccos", "arctan",
    "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh",
)  # fmt: skip

# The names, how many arguments they take, and the result's kind from the arguments' common one.
_FAMILIES: tuple[tuple[tuple[str, ...], int, Callable[[str], str]], ...] = (
    (("copy", "ones_like"), 1, lambda kind: kind),
    ((*ELEMENTARY, "abs", "ceil", "floor"), 1, _at_least("float")),
    (("fmod", "arctan2"), 2, _at_least("float")),
    (("trunc",), 1, _at_least("double")),
    (("round", "sign"), 1, _at_least("double", for_integers=None)),
    (("hypot", "nextafter", "copysign", "maximum", "minimum"), 2, _at_least("double")),
    (("conj",), 1, _at_least("complex")),
    (("real", "imag"), 1, lambda _: "double"),
    (("complex",), 2, lambda _: "complex"),
    (TESTS, 1, lambda _: "bool"),
    (("contains",), 2, lambda _: "bool"),
)

functions: dict[str, Callable[..., ExpressionNode]] = {
    **{name: _function(name, arity, kind_for) for names, arity, kind_for in _FAMILIES for name in names},
    **{name: _reduction(name) for name in REDUCTIONS},
    "where": _where,
}
