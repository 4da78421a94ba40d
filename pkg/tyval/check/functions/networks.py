"""Rules for the Networks family. A new layer is a row in `ops/tensors.py` and a function under `@rule` here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval.check.coercion import bring, extract, from_vec, meeting_type
from tyval.check.functions import Arguments, rule
from tyval.check.functions.reductions import accumulator, total_type
from tyval.check.pointwise import call
from tyval.check.weak import Literal, Value
from tyval.errors import ShapeError, TypeMismatch
from tyval.ir.nodes import Node, Reduction
from tyval.types.base import tensor_of
from tyval.types.dims import broadcast, shape_text
from tyval.types.scalars import BOOL, F64, I64, is_number

if TYPE_CHECKING:
    from tyval.check.checker import Checker


@rule("relu")
def _relu(cx: Checker, args: Arguments) -> Value:
    return call(cx, "maximum", extract(cx, args.value("x"), F64), Literal(0, None))


@rule("matmul")
def _matmul(cx: Checker, args: Arguments) -> Value:
    values = [args.value("a"), args.value("b")]
    values = [from_vec(cx, v) if isinstance(v, Node) and v.type.kind == "vec" else v for v in values]
    element = meeting_type(values)
    element = I64 if element is BOOL else element
    if not is_number(element) and element.kind != "registered":
        raise TypeMismatch(f"matmul takes numbers, not {element}", source=element)
    a, b = (args.as_tensor(bring(cx, value, element), name) for value, name in zip(values, "ab", strict=True))
    left, right = a.type.shape, b.type.shape
    inner = left[-1], right[-2 if len(right) > 1 else 0]
    if None not in inner and inner[0] != inner[1]:
        raise ShapeError(f"cannot multiply {shape_text(left)} by {shape_text(right)}: {inner[0]} is not {inner[1]}")
    shape = (*broadcast(left[:-2], right[:-2]), *left[-2:-1], *(right[-1:] if len(right) > 1 else ()))
    acc = accumulator(args, element)
    result = acc or total_type("sum", element, None)
    return cx.build.emit("matmul", (a, b), tensor_of(result, shape), Reduction(overflow=cx.policy, acc=acc))
