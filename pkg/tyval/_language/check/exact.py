"""Integers, literals and JSON beside an exact number, such as a decimal, whose family they join."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError
from tyval._language.check.constants import array_of
from tyval._language.check.digits import Digits, digits_of, is_shortest
from tyval._language.check.weak import Computed, Literal, Literals, Value, Weak
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of
from tyval._language.types.catalog import adapter_class
from tyval._language.types.family import is_exact_number, to_physical
from tyval._language.types.promotion import promote
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type
    from tyval._language.types.family import Family


def is_exact(value: Value) -> bool:
    return type(value) is Node and is_exact_number(value.type.element)


def written_digits(value: Value) -> Sequence[Digits] | None:
    """Those of each literal that a weak value may be; None if it may be anything else."""
    if isinstance(value, Literal):
        found = [digits_of(value.value, value.spelling)]
    elif isinstance(value, Literals):
        found = list(map(digits_of, value.items, value.spellings))
    elif isinstance(value, Computed) and value.arms:
        # The run chooses among their default types, and a float is read back from its shortest digits.
        arms = [arm for arm in value.arms if arm.value is not None]
        is_lost = value.kind == "float" and not all(is_shortest(arm.value, arm.spelling) for arm in arms)
        found = [None if is_lost else digits_of(arm.value, arm.spelling) for arm in arms]
    else:
        return None
    return None if None in found else [digits for digits in found if digits]


def takes(value: Weak, target: Type) -> bool:
    """Whether a weak number becomes a value of this type by its digits."""
    return is_exact_number(target) and (value.kind == "integer" or written_digits(value) is not None)


def type_beside(value: Value, neighbour: Type) -> Type | None:
    """The type of the neighbour's family that the value takes, if it takes one."""
    family = neighbour._family
    assert family is not None
    if (written := written_digits(value)) is not None:
        return _holding(family, written)
    if isinstance(value, Literal | Literals):
        return None
    element = value.type.element
    if element is JSON:
        return type_of_json(neighbour)
    return promote(family.type_with_digits(0, 0), element) if element.kind == "integer" else None


def type_of_json(neighbour: Type) -> Type:
    """JSON data has no scale of its own, so it gets the family's usual one unless the neighbour's is finer."""
    assert neighbour._family is not None
    return promote(neighbour, neighbour._family.type_for(()))


def _holding(family: Family, written: Sequence[Digits]) -> Type:
    before, after = (max(counts, default=0) for counts in ([d.before for d in written], [d.scale for d in written]))
    return family.type_with_digits(before, after)


def joined(cx: Checker, values: Sequence[Value], neighbour: Type) -> list[Value]:
    """Each value in the neighbour's family, if it joins that."""
    types = [None if is_exact(value) else type_beside(value, neighbour) for value in values]
    return [as_exact(cx, value, type_) if type_ else value for value, type_ in zip(values, types, strict=True)]


def as_exact(cx: Checker, value: Value, target: Type) -> Node:
    """A literal must fit. Anything else fails in the row that does not."""
    build, written = cx.build, written_digits(value)
    if isinstance(value, Node):
        return _by_adapter(cx, value, target)
    constants = [_constant(digits, target, value) for digits in written or ()]
    if isinstance(value, Computed):
        node = value.node
        is_plain_choice = node.op.name == "if" and all(arm.results[0].op.name == "const" for arm in node.regions)
        if is_plain_choice and len(constants) == len(node.regions):
            # A choice between two literals is made again in the new type, which saves converting each row.
            arms = Region(), Region()
            for arm, constant in zip(arms, constants, strict=True):
                arm.results = (build.const(constant, target),)
            return build.branch("if", node.args[0], arms)
        return _by_adapter(cx, node, target)
    if written is None:
        raise ConversionError(f"this literal has too many digits for {target}", getattr(value, "span", None))
    if isinstance(value, Literals):
        units = list(map(functools.partial(to_physical, target), constants))
        return build.const(array_of(units, target._physical, value.shape), tensor_of(target, value.shape))
    return build.const(constants[0], target)


def _constant(digits: Digits, target: Type, value: Weak) -> object:
    assert target._family is not None
    try:
        return target._family.from_text(target, str(digits))
    except ValueError as reason:
        raise ConversionError(f"{digits} does not fit in {target}: {reason}", getattr(value, "span", None)) from None


def _by_adapter(cx: Checker, node: Node, target: Type) -> Node:
    if node.type.element is target:
        return node
    name = "adapt" if adapter_class(node.type.element, target) == "A" else "convert"
    return cx.build.pointwise(OPS[name], (node,), target)
