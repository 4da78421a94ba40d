"""The exception for a failed instruction. Text is built here, only once something has gone wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import ConversionError, Error, EvalError, LimitError, overflow_message, shorten
from tyval._base.limits import exceeded
from tyval._engine.lower.json_failures import failure_on_json, kind_of_container
from tyval._language.types.base import brief
from tyval._language.types.family import from_physical, is_exact_number
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import JSON, STR, UNIT, integer_range, lane_count
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._base.errors import Source
    from tyval._base.limits import Field, Limits
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_UNSEEN = object()
"""An operand of the program's operation that the failing step did not have."""
_FIELDS: dict[str, Field] = {"steps": "steps", "depth": "call_depth", "memory": "memory", "raised": "memory"}
_REASONS = {
    "zero_division": "integer division by zero",
    "negative_exponent": "an integer to a negative power",
    "negative_shift": "a negative shift count",
    "fraction": "it is not a whole number",
    "index": "an index is out of range",
    "range": "it is out of range",
    "overflow": "it is out of range",
    "value": "an operand is not valid",
}


def explain(
    source: Source | None,
    token: tuple[Node | None, int] | None,
    failure: str,
    detail: Any,
    operands: list[Any],
    limits: Limits,
) -> BaseException:
    """`detail` is the exception that was raised, or a kernel's phrase. The token counts the operands to show."""
    node, shown = token or (None, 0)
    error: BaseException
    if isinstance(detail, RecursionError):
        error = LimitError("calls through operations on tensors nest too deeply", field="call_depth")
    elif failure == "raised" and not isinstance(detail, MemoryError):
        error = detail
    elif failure in _FIELDS:
        error = exceeded(limits, _FIELDS[failure])
    else:
        assert node is not None
        make = _stated_failure if node.op.failure else _failure_of_erased if node.origin else _failure
        error = make(node, failure, detail, operands[-shown:])
    return error._at(node.span if node else None)._locate(source) if isinstance(error, Error) else error


def _stated_failure(step: Node, failure: str, detail: str | None, operands: list[Any]) -> EvalError:
    """In the row's own words. A step of an adapter says which part of an input it is about."""
    node, key = step.origin or step, ""
    if "{key}" in step.op.failure:
        pairs = zip(leaf_types(element_of(node.args[1].type)), operands, strict=True)
        parts = [_text(type_, from_physical(type_, value)) for type_, value in pairs if type_ is not UNIT]
        key = shorten(parts[0] if len(parts) == 1 else tuple(parts))
    message = step.op.failure.format(*operands, detail=detail, key=key, type=node.type.element)
    if node.origin is None:
        return EvalError(message)
    return ConversionError(f"input {shorten(node.origin.attr)}: {message}" if node.origin.attr else message)


def _failure_of_erased(step: Node, failure: str, detail: str | None, operands: list[Any]) -> EvalError:
    """In the words of the program's own operation, with its operands if the failing step had those."""
    node = step.origin
    assert node is not None
    types = [arg.type.element for arg in node.args]
    if not any(type_._family for type_ in (*types, node.type.element)):
        return _failure(node, failure, detail, operands)
    if not node.op.is_adapter and node.op.form != "pointwise":
        is_own_step = detail and step.op is not node.op
        return EvalError(f"{detail} in {node.op.name}") if is_own_step else _failure(step, failure, detail, operands)
    known = {arg: arg.attr for arg in node.args if arg.op.name == "const" and not arg.type.has_tensor}
    shown = {arg: _text(arg.type, value) for arg, value in known.items()}
    for given, value in zip(step.args, operands, strict=True) if len(operands) == len(step.args) else ():
        arg = given.args[0] if given.op.only_adds_none else given
        if arg.origin is not None and arg.origin in node.args and arg.type is arg.origin.type._physical:
            type_ = arg.origin.type.element
            shown[arg.origin] = _text(type_, from_physical(type_, value))
    if any(map(is_exact_number, (*types, node.type.element))) and len(operands) == len(step.args):
        shown |= {own: text for own, text in _exact_operands(step, node, operands) if own not in known}
    if node.op.is_adapter and not shown and step.args[0].type.element is STR and operands:
        # The value went by way of its text.
        shown[node.args[0]] = operands[0]
    values = [shown.get(arg, _UNSEEN) for arg in node.args]
    result = node.type.element
    reason = detail or node.op.hint or _REASONS[failure]
    if failure in ("range", "overflow") and not detail and result._family:
        reason = result._family.range_of(result)
    if not node.op.is_adapter:
        return EvalError(f"{reason} in {_spelled(node, values) if shown else node.op.name}")
    subject = f"input {shorten(node.attr)}: " if node.op.is_named and node.attr else ""
    # The count of units that another library stored would be taken for the number.
    is_units = types[0]._meant is not types[0] and is_exact_number(types[0]._meant)
    value = _show(values[0]) if shown and not is_units else "a value"
    return ConversionError(f"{subject}cannot convert {value} from {brief(types[0])} to {brief(result)}: {reason}")


def _exact_operands(step: Node, node: Node, operands: list[Any]) -> Iterator[tuple[Node, Any]]:
    """A step on exact numbers takes them in their order. Each may be widened, or stand for a node that did nothing."""
    for own, arg, value in zip(node.args, step.args, operands, strict=False):
        while arg.origin is node and arg.op.is_adapter and arg.type.element.kind == "integer":
            arg = arg.args[0]
        if arg.origin is not node and arg.type.element is (type_ := own.type.element)._physical:
            yield own, _text(type_, from_physical(type_, value))


class _Numeral(str):
    """Shown without quotes."""

    __slots__ = ()
    __repr__ = str.__str__


def _text(type_: Type, value: Any) -> Any:
    """As it is written in a program. What another library stored may be no value of its type."""
    is_logical = type_._family is not None and type_._meant is type_ and value is not None
    text = type_._family.to_text(type_, value) if is_logical and type_._family else value
    return _Numeral(text) if is_logical and is_exact_number(type_) else text


def _failure(node: Node, failure: str, detail: str | None, operands: list[Any]) -> EvalError:
    name, type_ = node.op.name, node.type.element
    reason = detail or node.op.hint or _REASONS[failure]
    if node.op.form == "conversion":
        target = node.attr.target if name == "quantize" else type_
        if failure in ("range", "overflow") and not detail and target.kind in ("vec", "register"):
            reason = f"an element does not fit in {target.part}"
        elif failure == "value" and target.kind == "register":
            reason = f"it has {lane_count(target)} lanes"
        elif failure in ("range", "overflow") and not detail:
            reason = _outside(operands[0], target)
            if name == "quantize" and _is_within(operands[0], target):
                reason = f"{type_} cannot hold the rounded value"
        subject = f"input {shorten(node.attr)}: " if name == "admit" and node.attr else ""
        source = node.args[0].type.element
        return ConversionError(f"{subject}cannot convert {_show(operands[0])} from {source} to {target}: {reason}")
    if node.op.form == "pointwise" and node.args[0].type.element is JSON:
        return failure_on_json(node, reason, operands)
    if failure == "range":
        work = f"{name}: the result is {operands[0]}, and {_outside(operands[0], type_)}"
        return EvalError(overflow_message(type_, work, may_wrap=type_.kind == "integer"))
    if failure == "overflow":
        return EvalError(overflow_message(type_, _spelled(node, operands)))
    if name == "element":
        index = operands[1] if len(operands) == 2 else tuple(operands[1:])
        return EvalError(f"index {index} is out of range for shape {list(operands[0].shape)}")
    if failure == "negative_shift":
        return EvalError(f"{reason}: {operands[0]}")
    return EvalError(f"{reason} in {_spelled(node, operands)}")


def _is_within(value: Any, target: Type) -> bool:
    if target.format is None:
        return bool(integer_range(target)[0] <= value <= integer_range(target)[1])
    return bool(abs(value) <= target.format.max and (value > 0 or target.signed))


def _outside(value: Any, target: Type) -> str:
    if value != value or value in (float("inf"), float("-inf")):
        return f"{target} has no {'NaN' if value != value else 'infinity'}"
    if target.kind == "integer":
        return "{} runs from {} to {}".format(target, *integer_range(target))
    if target.format is None or not isinstance(value, int | float):
        return _REASONS["range"]
    if abs(value) > target.format.max:
        return f"the largest {target} is {target.format.max}"
    return f"{target} has no sign" if value < 0 and not target.signed else f"it is too small for {target}"


def _spelled(node: Node, operands: list[Any]) -> str:
    """The operation with its operands' values in place."""
    symbol, shown = node.op.symbol, [_show(operand) for operand in operands]
    if symbol and len(shown) == 2:
        return f"{shown[0]} {symbol} {shown[1]}"
    return f"{symbol if symbol == '-' else node.op.name}({', '.join(shown)})"


def _show(value: Any) -> str:
    if value is _UNSEEN:
        return "..."
    return kind_of_container(value) or shorten(value[:8].tolist() if hasattr(value, "tolist") else value)
