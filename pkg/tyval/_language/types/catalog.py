"""The one rule behind the adapter catalog.

Class A cannot fail, and is inserted wherever a value meets a declared type. Class B can fail, and runs only
for `as`, `convert` and values that the host passes in.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from tyval._base.errors import Span, TypeMismatch
from tyval._language.types.base import is_collection, is_nested, parts_of
from tyval._language.types.family import conversion_between, levels_of, way_out
from tyval._language.types.formats import contains, holds_integers
from tyval._language.types.scalars import F32, F64, I32, JSON, STR, UNIT, format_of, integer_range

if TYPE_CHECKING:
    from tyval._language.types.base import Type

AdapterClass = Literal["A", "B"]

_NUMERIC = ("bool", "integer", "float", "complex")
_SERIAL = ("str", "bytes", "json")


def adapter_class(source: Type, target: Type) -> AdapterClass | None:
    """The class of the adapter between two scalar types; None where there is none, or they are equal."""
    if source is target:
        return None
    if is_nested(source) or is_nested(target):
        return _between_nested(source, target)
    if source._family or target._family:
        return found.adapter_class if (found := conversion_between(source, target)) else None
    if source.kind in _NUMERIC and target.kind in _NUMERIC:
        return _between_numbers(source, target)
    if source.kind == target.kind == "register":
        return "A"
    if source.kind == target.kind == "vec":
        return "A" if (source.part, target.part) == (I32, F32) else _between_numbers(source.part, target.part)
    if source.kind in (*_NUMERIC, "vec") and target.kind in _SERIAL:
        # JSON has no infinities or NaN, and a vec's text is JSON.
        through_json = target.kind == "json" or (source.kind, target.kind) == ("vec", "str")
        return "B" if through_json and source.part.kind == "float" else "A"
    if source.kind in _SERIAL and target.kind in (*_NUMERIC, *_SERIAL, "vec"):
        return "A" if (source.kind, target.kind) == ("json", "str") else "B"
    return None


def gives_lanes(source: Type, target: Type) -> bool:
    """Whether an argument fills a register lane by lane. Inside a program, nothing but a register becomes one."""
    return source.kind == "vec" and target.kind == "register"


def _between_nested(source: Type, target: Type) -> AdapterClass | None:
    """It converts part by part, and so can fail if any part's adapter can."""
    if target in (JSON, STR):
        return _as_json(source)
    if source in (JSON, STR):
        return None if _has_unit(target) else _as_json(target) and "B"
    pairs, may_fail = paired_parts(source, target)
    return None if pairs is None else _worst([*(_between_parts(*pair) for pair in pairs), "B" if may_fail else "A"])


def paired_parts(source: Type, target: Type) -> tuple[list[tuple[Type, Type]] | None, bool]:
    """The parts that become one another, if the kinds convert at all; and whether the kinds alone call for `as`."""
    match source.kind, target.kind:
        case "record", "record":
            pairs = [(source._members[name], part) for name, part in target._members.items() if name in source._members]
            return pairs if pairs or not target._members else None, len(pairs) < len(target._members)
        case "tuple" | "record", "tuple" if len(parts_of(source)) == len(target.fields):
            return list(zip(parts_of(source), target.fields, strict=True)), source.kind == "record"
        case "dict", "record":
            key, value = source.part.fields
            return [(key, STR), *((value, part) for part in target._members.values())], True
        case "record", "dict":
            key, value = target.part.fields
            return [(STR, key), *((part, value) for part in parts_of(source))], True
        case ("list" | "set" | "vec", "list" | "set" | "vec") | ("list" | "dict", "dict"):
            return [(source.part, target.part)], target.kind not in (source.kind, "list")
    return None, False


def _between_parts(source: Type, target: Type) -> AdapterClass | None:
    if source is target or source is UNIT:
        # What was written as nothing but None, or holds no items, has met no type.
        return "A"
    if target.kind == "tuple":
        return _between_nested(source, target)
    return _as_json(source) if target is JSON else adapter_class(source, target)


def _as_json(part: Type) -> AdapterClass | None:
    """Inside an aggregate, text is a JSON string and is not parsed."""
    if part.kind == "dict" and part.part.fields[0].kind == "tuple":
        return None
    if is_nested(part) or part.kind == "tuple":
        return _worst([_as_json(inner) for inner in parts_of(part)])
    return "A" if part in (STR, JSON, UNIT) or levels_of(part) else adapter_class(part, JSON)


def _has_unit(part: Type) -> bool:
    """Such a part has met no type, so nothing says what to read it as."""
    return part is UNIT or ((is_nested(part) or part.kind == "tuple") and any(map(_has_unit, parts_of(part))))


def _worst(classes: list[AdapterClass | None]) -> AdapterClass | None:
    return None if None in classes else "B" if "B" in classes else "A"


def _between_numbers(source: Type, target: Type) -> AdapterClass | None:
    if source.kind == "complex" and target.kind != "complex":
        return None
    if target.kind == "bool" or widens(source, target) or (source.kind == "integer" and target.part is F64):
        return "A"
    return "B"


def widens(source: Type, target: Type) -> bool:
    """Whether every value of one numeric type or `bool` is a value of another."""
    if source.kind not in _NUMERIC or target.kind not in _NUMERIC:
        return False
    if source.kind == "complex" and target.kind != "complex":
        return False
    source, target = source.part, target.part
    if source.kind == "float":
        return target.kind == "float" and contains(format_of(target), format_of(source))
    low, high = integer_range(source)
    if target.kind == "float":
        return holds_integers(format_of(target), low, high)
    target_low, target_high = integer_range(target)
    return target_low <= low and high <= target_high


def is_lossless(source: Type, target: Type) -> bool:
    """Whether the adapter never fails and its result determines the value that it was given."""
    if adapter_class(source, target) != "A":
        return False
    if is_nested(source) or is_nested(target):
        pairs = paired_parts(source, target)[0] if is_collection(target) else None
        return bool(pairs) and all(old is new or is_lossless(old, new) for old, new in pairs or ())
    if found := conversion_between(source, target):
        return found.is_lossless
    if source.kind == "register" or (target.kind in _SERIAL and source.kind != "json"):
        return True
    if source.kind == "vec":
        return widens(source.part, target.part)
    return widens(source, target)


def no_adapter(source: Type, target: Type, span: Span | None = None, subject: str = "") -> TypeMismatch:
    """The error for a value of `source` that cannot be used as `target`, with the way out if there is one."""
    message = f"{subject}{': ' * bool(subject)}expected {target}, got {source}"
    kinds = source.element.kind, target.element.kind
    if kinds[0] == "vec" and kinds[1] in _NUMERIC:
        message += "; a vec becomes a scalar through vec_len, vec_first, vec_last, vec_sum or vec_mean"
    elif kinds[0] == "complex" and kinds[1] in _NUMERIC[:3]:
        message += "; a complex number becomes real through real, imag or abs"
    elif adapter_class(source.element, target.element) == "B":
        message += f"; that conversion can fail, so write it out with `as {target.element}`"
    elif source.element._family is target.element._family:
        message += way_out(source.element, target.element)
    return TypeMismatch(message, span, source=source, target=target)
