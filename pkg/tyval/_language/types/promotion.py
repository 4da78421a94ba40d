"""The type that two operands are brought to."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.types.base import brief, collection_of, is_collection, parts_of, record_of, tuple_of
from tyval._language.types.catalog import adapter_class
from tyval._language.types.family import families_of, way_out
from tyval._language.types.scalars import BF16, C64, C128, F16, F32, F64, UNIT, integer_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.types.base import Type

NUMERIC = ("bool", "integer", "float", "complex")


def common_type(left: Type, right: Type) -> Type | None:
    """The common type of two scalar types, or None if they have none."""
    if left is right:
        return left
    if left._nests or right._nests or left.kind == right.kind == "tuple":
        return _common_aggregate(left, right)
    if families := families_of(left, right):
        return next(filter(None, (family.common_type(left, right) for family in families)), None)
    return _common_physical(left, right)


def _common_aggregate(left: Type, right: Type) -> Type | None:
    kinds = {left.kind, right.kind}
    if kinds == {"record"} and left._members.keys() == right._members.keys():
        parts = _common_parts(parts_of(left), [right._members[name] for name in left._members])
        return record_of(dict(zip(left._members, parts, strict=True))) if parts else None
    if kinds == {"tuple"} and len(left.fields) == len(right.fields):
        return tuple_of(parts) if (parts := _common_parts(left.fields, right.fields)) else None
    if kinds == {"list", "vec"} or (len(kinds) == 1 and is_collection(left)):
        parts = _common_parts([left.part], [right.part])
        return collection_of((kinds - {"vec"}).pop(), parts[0]) if parts else None
    return None


def _common_parts(lefts: Sequence[Type], rights: Sequence[Type]) -> list[Type] | None:
    """A unit is a part that has met no type, such as the items of `[]`."""
    parts = [b if a is UNIT else a if b is UNIT else common_type(a, b) for a, b in zip(lefts, rights, strict=True)]
    return None if None in parts else [part for part in parts if part]


@functools.lru_cache(maxsize=4096)
def _common_physical(left: Type, right: Type) -> Type | None:
    kinds = {left.kind, right.kind}
    if kinds <= {"bool", "integer"}:
        return _common_integer(left, right)
    if kinds != {"vec"} and not kinds.issubset(NUMERIC):
        return None
    meeting = () if "vec" in kinds else (C64, C128) if "complex" in kinds else (F16, BF16, F32, F64)
    for candidate in (left, right, *meeting):
        if candidate.kind != "bool" and _reaches(left, candidate) and _reaches(right, candidate):
            return candidate
    return None


def _reaches(source: Type, target: Type) -> bool:
    return source is target or adapter_class(source, target) == "A"


def _common_integer(left: Type, right: Type) -> Type | None:
    signed = left.signed or right.signed
    bits = max(type_.bits * (2 if signed and not type_.signed else 1) for type_ in (left, right))
    # 128-bit arithmetic is slow, so it is never chosen for operands that did not ask for it.
    return integer_of(bits, signed) if bits <= max(64, left.bits, right.bits) else None


def promote(left: Type, right: Type) -> Type:
    """`common_type`, or the error that says how to get one."""
    if found := common_type(left, right):
        return found
    message = f"{brief(left)} and {brief(right)} have no common type"
    kinds = {left.kind, right.kind}
    if advice := way_out(left, right):
        message += advice
    elif kinds == {"integer"}:
        signed, unsigned = (left, right) if left.signed else (right, left)
        message += f"; cast one of them, with `as {unsigned}` or `as {'i128' if unsigned.bits == 64 else signed}`"
    elif "vec" in kinds and not kinds.isdisjoint(NUMERIC):
        message += "; a vec becomes a scalar through vec_len, vec_first, vec_last, vec_sum or vec_mean"
    elif "register" in kinds and not kinds.isdisjoint(NUMERIC):
        message += "; a number becomes a register through reg_splat"
    elif adapter_class(left, right) or adapter_class(right, left):
        message += "; convert one of them with `as`"
    raise TypeMismatch(message, source=left, target=right)
