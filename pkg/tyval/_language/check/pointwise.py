"""Typing operators and functions by the signatures in their rows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check import weak
from tyval._language.check.coercion import adapt, as_index, bring, extract, meeting_type, settle, widen
from tyval._language.check.weak import Computed, Literal, Literals, Value, Weak
from tyval._language.ir.builder import has_policy
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS, Op
from tyval._language.types.scalars import BOOL, F64, I64, JSON, SCALARS, STR, UNIT, is_number

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type

_MUL, _POW = OPS["mul"], OPS["pow"]
_BITWISE = ("bitand", "bitor", "bitxor", "invert")
_KIND_NAMES = {"integer": "integers", "float": "floats", "complex": "complex numbers", "vec": "vecs"}


def binary(cx: Checker, op: Op, left: Value, right: Value) -> Value:
    return uniform(cx, op, left, right) or apply(cx, op, (left, right))


def uniform(cx: Checker, op: Op, left: Value, right: Value) -> Node | None:
    """A short cut for the usual case: two operands of one type that the row takes, or one beside a literal."""
    if type(left) is Node:
        element = left.type.element
    elif type(right) is Node:
        element = right.type.element
    else:
        return None
    if typing := _uniform_typing(op, element):
        first, second = _as_it_stands(cx, left, element), _as_it_stands(cx, right, element)
        if first and second:
            if op is _POW and type(right) is Literal and right.value == 2:
                op, second = _MUL, first
            return cx.build.pointwise(op, (first, second), typing[0], cx.policy if typing[1] else None)
    return None


def _as_it_stands(cx: Checker, value: Value, element: Type) -> Node | None:
    if type(value) is Node:
        return value if value.type.element is element else None
    if type(value) is Literal and element.kind in ("float", value.kind) and value.kind in ("float", "integer"):
        return cx.build.const(value.value, element) if weak.fits(value.value, element) else None
    return None


@functools.lru_cache(maxsize=4096)
def _uniform_typing(op: Op, element: Type) -> tuple[Type, bool] | None:
    """The result type, and whether there is a policy, if every operand of `op` may be of this type."""
    signature = op.signature_for(element)
    if signature is None or set(signature.parameters) != {"T"}:
        return None
    result = signature.instantiate(element)[1]
    return result, has_policy(signature.policy, result)


def apply(cx: Checker, op: Op, values: Sequence[Value]) -> Value:
    """A pointwise row on any operands. The result is weak if they all are."""
    only = values[0]
    if len(values) == 1 and type(only) is Node and (typing := _uniform_typing(op, only.type.element)):
        return cx.build.pointwise(op, (only,), typing[0], cx.policy if typing[1] else None)
    literals = [value for value in values if isinstance(value, Literal)]
    if len(literals) == len(values) and (folded := weak.fold(op.name, literals, cx.build.span)):
        return folded
    if any(isinstance(value, Node) and value.type.element.kind == "registered" for value in values):
        return _on_registered(cx, op, values)

    parameters = op.signatures[0].parameters
    generic = None
    if "T" in parameters:
        generic = _choose_type(op, [value for value, name in zip(values, parameters, strict=True) if name == "T"])
    signature = op.signature_for(generic)
    assert signature is not None
    args = [_operand(cx, op, value, name, generic) for value, name in zip(values, parameters, strict=True)]
    if op is _POW and isinstance(values[1], Literal) and values[1].value == 2:
        op, args[1] = _MUL, args[0]
    result = signature.instantiate(generic)[1]
    node = cx.build.pointwise(op, tuple(args), result, cx.policy if has_policy(signature.policy, result) else None)
    is_weak = generic and result in weak.DEFAULT_TYPES and all(isinstance(value, Weak) for value in values)
    return Computed(node) if is_weak else node


def _choose_type(op: Op, values: Sequence[Value]) -> Type:
    """What T is in the row's signatures."""
    types = [value.type.element for value in values if isinstance(value, Node)]
    numbers = [value for value in values if isinstance(value, Weak) and value.kind != "none"]
    takes_floats = op.signature_for(F64) is not None
    if not op.signature_for(I64) and takes_floats and all(type_.kind in ("bool", "integer") for type_ in types):
        # Integers go straight to f64, without first having to agree on an integer type.
        if all(value.kind in ("integer", "float") for value in numbers):
            return F64
    elif op is _POW and not types and _is_negative_power(*values):
        return F64
    met = meeting_type(values)
    if op.signature_for(met):
        return met

    stand_ins: Sequence[Type] = ()
    if met is JSON:
        stand_ins = (BOOL,) if op.name in _BITWISE else (F64, STR)
    elif met is BOOL:
        stand_ins = (I64,)
    elif met is UNIT and not types:
        stand_ins = (I64, *SCALARS.values())
    elif len(values) == len(numbers) and all(isinstance(value, Literals) for value in values):
        stand_ins = [type_ for type_ in SCALARS.values() if type_.kind == "vec" and type_.part is met]
    for type_ in stand_ins:
        if op.signature_for(type_):
            return type_
    raise TypeMismatch(f"{describe(op)} takes {_accepted(op)}, not {met}{_way_out(op, met)}", source=met)


def _is_negative_power(base: Value, exponent: Value) -> bool:
    """Whether weak integers give a fraction, as `10**-3` does."""
    is_negative = isinstance(exponent, Literal) and exponent.kind == "integer" and exponent.value < 0
    return is_negative and isinstance(base, Weak) and base.kind == "integer"


def describe(op: Op) -> str:
    usage = op.usage or op.name
    return op.name if usage.startswith(op.name + "(") else f"`{usage}`"


def _accepted(op: Op) -> str:
    over = {word for signature in op.signatures for word in signature.over}
    words = [_KIND_NAMES[kind] for kind in _KIND_NAMES if kind in over]
    named = [type_ for type_ in SCALARS.values() if type_.name in over]
    words += [type_.name for type_ in named if type_.kind != "register"]
    words += ["registers"] * any(type_.kind == "register" for type_ in named)
    return " or ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def _way_out(op: Op, got: Type) -> str:
    if op.name == "len" and is_number(got):
        return "; the length of a tensor is size(t, 0)"
    if op.name == "bitxor" and got.kind == "float":
        return "; a power is written `**`"
    if got.kind == "vec":
        return "; a vec becomes a scalar through vec_len, vec_first, vec_last, vec_sum or vec_mean"
    return "; convert it with `as`" if got is STR else ""


def _operand(cx: Checker, op: Op, value: Value, parameter: str, generic: Type | None) -> Node:
    if parameter == "T":
        assert generic is not None
        return bring(cx, value, generic)
    if parameter == "count":
        if isinstance(value, Node) and value.type.element.kind == "integer":
            return value
        if isinstance(value, Weak) and value.kind == "integer":
            return settle(cx, value)
        parameter = "i64"
    if parameter == "i64":
        if isinstance(value, Node) and value.type.element is BOOL and op.name in ("shl", "shr"):
            return widen(cx, value, I64)
        return as_index(cx, value, f"that argument of {describe(op)}")
    target = generic.part if generic and parameter == "part" else SCALARS[parameter]
    try:
        return adapt(cx, extract(cx, value, target), target)
    except TypeMismatch as error:
        error.message = f"{describe(op)}: {error.message}"
        raise


def _on_registered(cx: Checker, op: Op, values: Sequence[Value]) -> Node:
    element = meeting_type(values)
    result = BOOL if op.signatures[0].result == "bool" else element
    return cx.build.pointwise(op, tuple([bring(cx, value, element) for value in values]), result)


def call(cx: Checker, name: str, *values: Value) -> Value:
    """`apply`, for the rules that write one operation out with others."""
    return apply(cx, OPS[name], values)
