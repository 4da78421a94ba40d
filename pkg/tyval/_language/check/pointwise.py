"""Typing operators and functions by the overloads in their rows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check import exact, weak
from tyval._language.check.coercion import (
    adapt,
    as_index,
    bring,
    extract,
    is_logical,
    is_time,
    meeting_type,
    settle,
    time_in_json,
    widen,
)
from tyval._language.check.levels import has_levels, operands_of
from tyval._language.check.weak import Computed, Literal, Literals, Value, Weak
from tyval._language.ir.builder import has_policy
from tyval._language.ir.nodes import Node, is_known
from tyval._language.ops import OPS, Op, Overload
from tyval._language.ops.overload import WORK_IN_UNIT
from tyval._language.types.base import brief
from tyval._language.types.catalog import adapter_class
from tyval._language.types.family import FAMILIES, is_exact_number
from tyval._language.types.scalars import BOOL, F64, I64, JSON, REG128, SCALARS, STR, UNIT, is_number

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type

_MUL, _POW = OPS["mul"], OPS["pow"]
_MOST_FACTORS = 38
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
    if typing := (_typing_for if element._is_built_in else _uniform_typing)(op, element):
        first = left if type(left) is Node else _literal_as(cx, left, element)
        second = right if type(right) is Node and right.type.element is element else _literal_as(cx, right, element)
        if first and second:
            if op is _POW and type(right) is Literal and right.value == 2:
                op, second = _MUL, first
            return cx.build.pointwise(op, (first, second), typing[0], cx.policy if typing[1] else None)
    return None


def _literal_as(cx: Checker, value: Value, element: Type) -> Node | None:
    if type(value) is Literal and element.kind in ("float", value.kind) and value.kind in ("float", "integer"):
        return cx.build.const(value.value, element) if weak.fits(value.value, element) else None
    return None


def _uniform_typing(op: Op, element: Type) -> tuple[Type, bool] | None:
    """A type with parameters may be large, and is not kept."""
    return (_typing_for.__wrapped__ if element._parameters else _typing_for)(op, element)


@functools.lru_cache(maxsize=4096)
def _typing_for(op: Op, element: Type) -> tuple[Type, bool] | None:
    """The result type, and whether there is a policy, if every operand of `op` may be of this type."""
    overload = op.overload_for(element)
    if overload is None or set(overload.parameters) != {"T"} or not isinstance(overload.result, str):
        return None
    result = overload.instantiate(element)[1]
    return result, has_policy(overload.policy, result)


def apply(cx: Checker, op: Op, values: Sequence[Value]) -> Value:
    """A pointwise row on any operands. The result is weak if they all are."""
    only = values[0]
    if len(values) == 1 and type(only) is Node and (typing := _uniform_typing(op, only.type.element)):
        return cx.build.pointwise(op, (only,), typing[0], cx.policy if typing[1] else None)
    literals = [value for value in values if isinstance(value, Literal)]
    if len(literals) == len(values) and (folded := weak.fold(op, literals, cx.build.span)):
        return folded
    if any(isinstance(value, Node) and value.type.element.kind == "registered" for value in values):
        return _on_registered(cx, op, values)
    if any(map(has_levels, values)):
        values = operands_of(cx, op, values)
    if any(map(exact.is_exact, values)) and (node := _on_exact_numbers(cx, op, values)):
        return node
    if op.symbol and op.pole is None and any(map(is_logical, values)):
        values = _with_json_as_times(cx, op, values)

    parameters = op.overloads[0].parameters
    is_particular = op.has_own_operands and (not op.overloads[0].over or any(map(is_logical, values)))
    if is_particular and (node := _by_own_operands(cx, op, values)):
        return node
    generic = None
    if "T" in parameters:
        generic = _choose_type(op, [value for value, name in zip(values, parameters, strict=True) if name == "T"])
    overload = op.overload_for(generic)
    assert overload is not None
    args = [_operand(cx, op, value, name, generic) for value, name in zip(values, parameters, strict=True)]
    if op is _POW and isinstance(values[1], Literal) and values[1].value == 2:
        op, args[1] = _MUL, args[0]
    node = applied(cx, op, overload, args, generic)
    is_weak = generic and node.type.element in weak.DEFAULT_TYPES and all(isinstance(value, Weak) for value in values)
    return Computed(node) if is_weak else node


def _with_json_as_times(cx: Checker, op: Op, values: Sequence[Value]) -> Sequence[Value]:
    """JSON is of the type of the time beside it, if the operator takes two of those."""
    own = next(filter(is_logical, values)).type.element
    if not (is_time(own) and op.resolve((own, own))):
        return values
    return [extract(cx, value, time_in_json(own)) for value in values]


def applied(cx: Checker, op: Op, overload: Overload, args: Sequence[Node], generic: Type | None) -> Node:
    result = overload.result_of(args, generic)
    if overload.binder and all(map(is_known, args[-overload.binder[0] :])):
        overload.binder.bind(functools.partial(pay_for_binding, cx), *[arg.attr for arg in args[-overload.binder[0] :]])
    return cx.build.pointwise(op, tuple(args), result, cx.policy if has_policy(overload.policy, result) else None)


def pay_for_binding(cx: Checker, work: float) -> None:
    cx.spend(round(work / WORK_IN_UNIT), "this call")


def _on_exact_numbers(cx: Checker, op: Op, values: Sequence[Value]) -> Node | None:
    """Each operand keeps its own digits. None leaves them to meet in one type, as any others do."""
    first, last = next(filter(exact.is_exact, values)), values[-1]
    if op is _POW and isinstance(last, Literal) and last.kind == "integer" and 0 < last.value <= _MOST_FACTORS:
        return settle(cx, functools.reduce(functools.partial(binary, cx, _MUL), [first] * last.value))
    if op.overload_for(first.type.element) is None:
        return None
    nodes = [value for value in exact.joined(cx, values, first.type.element) if isinstance(value, Node)]
    instance = op.resolve(tuple([node.type.element for node in nodes])) if len(nodes) == len(values) else None
    return applied(cx, op, instance.overload, nodes, instance.generic) if instance and instance.overload else None


def _by_own_operands(cx: Checker, op: Op, values: Sequence[Value]) -> Node | None:
    """By the first overload without a T that takes these operands. None leaves them to those with one."""
    overloads = [overload for overload in op.overloads if not overload.over and len(overload.parameters) == len(values)]
    for overload in overloads:
        if all(map(_serves_as, values, overload.parameters)):
            pairs = zip(values, overload.parameters, strict=True)
            return applied(cx, op, overload, [_own_operand(cx, op, *pair) for pair in pairs], None)
    if op.overloads[0].over:
        return None
    taken = " or ".join(f"({', '.join(overload.parameters)})" for overload in op.overloads).replace("|", " or ")
    raise TypeMismatch(f"{describe(op)} takes {taken}, not ({', '.join(str(value.type.element) for value in values)})")


def _serves_as(value: Value, parameter: str) -> bool:
    have, wanted = value.type.element, None if parameter in FAMILIES else SCALARS.get(parameter)
    if have.kind in parameter.split("|") or (wanted is I64 and have.kind == "integer") or (wanted, have) == (STR, JSON):
        return True
    if isinstance(value, Weak):
        return value.kind == "none" or bool(wanted and weak.can_take(value, wanted))
    # Anything has a text form, which no operand is given unasked.
    return wanted is not None and (have is wanted or (wanted is not STR and adapter_class(have, wanted) == "A"))


def _own_operand(cx: Checker, op: Op, value: Value, parameter: str) -> Node:
    if parameter in SCALARS and parameter not in FAMILIES:
        return _operand(cx, op, value, parameter, None)
    if isinstance(value, Weak) and value.kind == "none":
        kind = parameter.partition("|")[0]
        return adapt(cx, value, FAMILIES[kind].type_for(()) if kind in FAMILIES else I64)
    return settle(cx, value)


def _choose_type(op: Op, values: Sequence[Value]) -> Type:
    """What T is in the row's overloads."""
    types = [value.type.element for value in values if isinstance(value, Node)]
    numbers = [value for value in values if isinstance(value, Weak) and value.kind != "none"]
    takes_floats = op.overload_for(F64) is not None
    if not op.overload_for(I64) and takes_floats and all(type_.kind in ("bool", "integer") for type_ in types):
        # Integers go straight to f64, without first having to agree on an integer type.
        if all(value.kind in ("integer", "float") for value in numbers):
            return F64
    elif op is _POW and not types and _is_negative_power(*values):
        return F64
    met = meeting_type(values)
    # As a tensor of JSON, `[]` would make `j + []` empty whatever `j` is.
    if op.overload_for(met) and not (met is JSON and any(isinstance(value, Literals) for value in values)):
        return met

    stand_ins: Sequence[Type] = ()
    if met is JSON:
        stand_ins = (BOOL,) if op.is_bitwise else (F64, STR)
    elif met is BOOL:
        stand_ins = (I64,)
    elif met is UNIT and not types:
        stand_ins = (I64, *SCALARS.values())
    elif len(values) == len(numbers) and all(isinstance(value, Literals) for value in values):
        stand_ins = [type_ for type_ in SCALARS.values() if type_.kind == "vec" and type_.part is met]
    for type_ in stand_ins:
        if op.overload_for(type_):
            return type_
    raise TypeMismatch(f"{describe(op)} takes {_accepted(op)}, not {brief(met)}{_way_out(op, met)}", source=met)


def _is_negative_power(base: Value, exponent: Value) -> bool:
    """Whether weak integers give a fraction, as `10**-3` does."""
    is_negative = isinstance(exponent, Literal) and exponent.kind == "integer" and exponent.value < 0
    return is_negative and isinstance(base, Weak) and base.kind == "integer"


def describe(op: Op) -> str:
    usage = op.usage or op.name
    return op.name if usage.startswith(op.name + "(") else f"`{usage}`"


def _accepted(op: Op) -> str:
    over = {word for overload in op.overloads for word in overload.over}
    words = [_KIND_NAMES[kind] for kind in _KIND_NAMES if kind in over]
    named = [type_ for type_ in SCALARS.values() if type_.name in over]
    words += [type_.name for type_ in named if type_.kind != "register"]
    if views := [type_ for type_ in named if type_.kind == "register"]:
        are_integers = all(view.part.kind == "integer" for view in views)
        words.append("registers" + " of integers" * are_integers)
    return " or ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def _way_out(op: Op, got: Type) -> str:
    if op.name == "len" and is_number(got):
        return "; the length of a tensor is size(t, 0)"
    if op.name == "bitxor" and got.kind == "float":
        return "; a power is written `**`"
    if got is REG128 and op.overload_for(SCALARS["i8x16"]):
        return "; say what its lanes are, as with `as i32x4`"
    if got.kind == "vec" and (op.overload_for(got.part) or op.overload_for(F64)):
        return "; a vec becomes a scalar through vec_len, vec_first, vec_last, vec_sum or vec_mean"
    if is_exact_number(got) and op.overload_for(F64):
        return "; convert it with `as f64`"
    return "; convert it with `as`" if got is STR else ""


def _operand(cx: Checker, op: Op, value: Value, parameter: str, generic: Type | None) -> Node:
    if parameter == "T":
        assert generic is not None
        return bring(cx, value, generic)
    if parameter == "count":
        if isinstance(value, Node) and (value.type.element.kind == "integer" or value.type.element is generic):
            return value
        if isinstance(value, Weak) and value.kind == "integer":
            return settle(cx, value)
        if isinstance(value, Node) and value.type.element is BOOL and op.symbol:
            return widen(cx, value, I64)
        parameter = "i64"
    if parameter == "i64":
        return as_index(cx, value, f"that argument of {describe(op)}")
    target = generic.part if generic and parameter == "part" else SCALARS[parameter]
    try:
        return adapt(cx, extract(cx, value, target), target)
    except TypeMismatch as error:
        error.message = f"{describe(op)}: {error.message}"
        raise


def _on_registered(cx: Checker, op: Op, values: Sequence[Value]) -> Node:
    element = meeting_type(values)
    result = BOOL if op.overloads[0].result == "bool" else element
    return cx.build.pointwise(op, tuple([bring(cx, value, element) for value in values]), result)


def call(cx: Checker, name: str, *values: Value) -> Value:
    """`apply`, for the rules that write one operation out with others."""
    return apply(cx, OPS[name], values)
