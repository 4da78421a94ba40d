"""Which kinds each operation takes, and the type that its operands are brought to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.types.scalars import F64, I128
from tyval.numexpr._kinds import FLOATS, INTEGERS, KINDS
from tyval.numexpr.expressions import COMPARISONS, ELEMENTARY, TESTS, common_kind, postorder

if TYPE_CHECKING:
    from tyval._language.types.base import Type
    from tyval.numexpr.expressions import ExpressionNode

_REALS = (*INTEGERS, *FLOATS)
_NUMBERS = (*_REALS, "complex")
_TAKES: dict[str, tuple[str, ...]] = {
    name: kinds
    for names, kinds in (
        (("copy", "where", "eq", "ne"), tuple(KINDS)),
        (("gt", "ge"), ("bool", *_REALS, "bytes")),
        (("and", "or", "xor", "invert"), ("bool", *INTEGERS)),
        (("lshift", "rshift"), INTEGERS),
        (("add", "sub", "mul", "div", "pow", "neg", "sum", "prod", "abs", "round", "sign", "conj"), _NUMBERS),
        (("ones_like", "real", "imag", "isnan", "isinf", "isfinite", *ELEMENTARY), ("bool", *_NUMBERS)),
        (("min", "max", "signbit", "complex"), ("bool", *_REALS)),
        (("floordiv", "mod", "ceil", "floor", "trunc"), _REALS),
        (("fmod", "arctan2", "hypot", "nextafter", "copysign", "maximum", "minimum"), FLOATS),
        (("contains",), ("bytes",)),
    )
    for name in names
}
_TAKEN_AS_FLOATS = (*TESTS, "real", "imag")
_EXACT_IN_FLOAT = 2**24


def opcode(node: ExpressionNode) -> str:
    """The name, then a letter for the kind of the result and of each operand. PyTables reads it in messages."""
    codes = [KINDS[part.astKind].code if part.astKind in KINDS else "n" for part in (node, *node.children)]
    return f"{node.value}_{''.join(codes)}"


def operand_type(node: ExpressionNode) -> Type:
    """The type of an operation's operands, but for a condition and an axis."""
    name = node.value
    operands = tuple([child for child in node.children[name == "where" :] if child.astType != "raw"])
    kinds = {operand.astKind for operand in operands}
    if ("bytes" in kinds and len(kinds) > 1) or (name == "where" and node.children[0].astKind != "bool"):
        raise _refusal(node)
    has_own_result = name in (*COMPARISONS, *_TAKEN_AS_FLOATS, "complex", "contains")
    kind = common_kind(operands) if has_own_result else node.astKind
    if kind not in _TAKES.get(name, ()):
        raise _refusal(node)
    if name == "complex" or (name in _TAKEN_AS_FLOATS and kind not in (*FLOATS, "complex")):
        return F64
    if kind == "long" and "ulong" in kinds:
        return I128
    if name in COMPARISONS and kind == "float" and not all(map(_is_exact_in_float, operands)):
        return F64
    return KINDS[kind].type


def check(tree: ExpressionNode) -> None:
    for node in postorder(tree):
        if node.astType == "op":
            operand_type(node)


def _is_exact_in_float(node: ExpressionNode) -> bool:
    return node.astKind not in INTEGERS or (node.astType == "constant" and abs(node.value) <= _EXACT_IN_FLOAT)


def _refusal(node: ExpressionNode) -> NotImplementedError:
    kinds = ", ".join(child.astKind for child in node.children if child.astType != "raw")
    return NotImplementedError(f"there is no operation '{opcode(node)}': {node.value} does not take ({kinds})")
