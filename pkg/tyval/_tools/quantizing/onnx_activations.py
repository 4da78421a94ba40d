"""The nodes that round an activation as the model runs. They work on `f32`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import numpy_helper

from tyval._api.precision.formulas import bounds
from tyval._api.precision.scale_rules import power_of_two_divisor
from tyval._base.errors import UnsupportedError
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32, format_of
from tyval._tools.auditing.recipe import described
from tyval._tools.quantizing.onnx_nodes import FP4, is_plain
from tyval.onnx._reading import type_code

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._api.precision.schemes import Scheme
    from tyval._tools.quantizing.onnx_nodes import Nodes

_WHOLE_AXIS = 2**30
"""A block as long as any axis."""
_LEAST_POWER = 2.0**-126


def require_runnable(scheme: Scheme) -> None:
    if scheme.rounding != "nearest_even":
        why = "QuantizeLinear rounds to nearest even"
    elif isinstance(scheme.block, tuple):
        why = "its blocks run along one axis"
    elif scheme.scale_rule in ("gguf", "gguf_signed"):
        why = "QuantizeLinear divides by the scale that it is given"
    elif scheme.overflow in ("wrap", "raise"):
        why = f"nothing in it can {scheme.overflow} on an overflow"
    else:
        return
    raise UnsupportedError(f"an ONNX model cannot hold activations in {described(scheme)}: {why}")


def add_activation(add: Nodes, x: str, scheme: Scheme, axis: int, static: Mapping[str, Any]) -> str:
    """The name of the rounded values. `axis` is the summed one, and `static` has what a calibration fixed."""
    if is_plain(scheme):
        x = add("Clip", x, *bounds(scheme.type)) if scheme.overflow == "saturate" else x
        return add.cast(add.cast(x, scheme.type), F32)
    sharing: dict[str, int] = {}
    if scheme.scale in ("channel", "block"):
        sharing = {"axis": axis, "block_size": scheme.block if isinstance(scheme.block, int) else _WHOLE_AXIS}
        shared = _Fitting(add, x, scheme, axis).scales(static.get("tensor_scale"))
    else:
        points = static.get("zero_points")
        shared = [add.scales("scale", static.get("scales", np.ones((), np.float32)))]
        if scheme.type is not FP4:
            shared.append(add.stored("zero_point", np.zeros((), scheme.type.dtype) if points is None else points))
    if scheme.type is FP4:
        return _in_fp4(add, x, shared[0], sharing)
    options = {"saturate": int(scheme.overflow == "saturate")} if scheme.type.kind == "float" else {}
    codes = add("QuantizeLinear", x, *shared, **sharing, **options, output_dtype=type_code(scheme.type))
    return add("DequantizeLinear", codes, *shared, **sharing)


def _in_fp4(add: Nodes, x: str, scales: str, sharing: Mapping[str, int]) -> str:
    """Its values are the multiples of 0.5 up to 2, of 1 up to 4, and 6."""
    if sharing:
        ones = add("ConstantOfShape", add("Shape", x), value=numpy_helper.from_array(np.ones(1, np.int8)))
        scales = add("DequantizeLinear", ones, scales, **sharing)
    size = add("Abs", quotient := add("Clip", add("Div", x, scales), *bounds(FP4)))
    step = add("Where", add("Less", size, 2.0), 0.5, add("Where", add("Less", size, 4.0), 1.0, 2.0))
    return add("Mul", add("Mul", add("Round", add("Div", quotient, step)), step), scales)


class _Fitting:
    """The scale rules, for the blocks or the rows of a tensor whose shape only the run knows."""

    def __init__(self, add: Nodes, x: str, scheme: Scheme, axis: int) -> None:
        self._add, self._scheme, self._type = add, scheme, Type(scheme.scale_type)
        self._x, self._axis = x, axis
        if isinstance(block := scheme.block, int):
            # Zeros fill the last block, and change no scale.
            after = [] if axis == -1 else [add("Shape", x, start=axis + 1)]
            length = add("Shape", x, start=axis, **{"end": axis + 1} if after else {})
            count = add("Div", add("Add", length, [block - 1]), [block])
            ends = add("Concat", [0], add("Sub", add("Mul", count, [block]), length), axis=0)
            shape = add("Concat", add("Shape", x, end=axis), count, [block], *after, axis=0)
            self._x = add("Reshape", add("Pad", x, ends, "", [axis]), shape, allowzero=1)
            self._axis = axis + (axis >= 0)

    def scales(self, tensor_scale: Any) -> list[str]:
        """The scales, and then any zero points."""
        add, scheme, (least, largest) = self._add, self._scheme, bounds(self._scheme.type)
        if scheme.zero_point:
            low = add("Min", self._reduced("ReduceMin", self._x), 0.0)
            high = add("Max", self._reduced("ReduceMax", self._x), 0.0)
            scales = self._or_epsilon(exact := add("Div", add("Sub", high, low), largest - least))
            point = add("Sub", least, add("Div", low, add("Max", exact, _LEAST_POWER)))
            return [scales, add("QuantizeLinear", point, 1.0, np.zeros((), scheme.type.dtype))]
        peak = self._reduced("ReduceMax", add("Abs", self._x))
        if scheme.scale_rule == "range":
            return [self._or_epsilon(add("Div", peak, (largest - least) / 2))]
        if scheme.scale_rule != "peak":
            is_up = scheme.scale_rule == "ceil"
            divisor = largest if is_up else power_of_two_divisor(scheme.type, scheme.scale_rule == "even")
            exact = add("Max", add("Div", peak, divisor), _LEAST_POWER)
            return [add.cast(add.cast(exact, self._type, round_mode="up" if is_up else "down"), F32)]
        exact, outer = (
            add("Div", peak, largest),
            None if tensor_scale is None else add.stored("tensor_scale", tensor_scale),
        )
        scales = self._rounded(add("Div", exact, outer) if outer else exact, format_of(self._type).smallest_normal)
        return [add("Mul", scales, outer) if outer else scales]

    def _reduced(self, operator: str, x: str) -> str:
        return self._add(operator, x, [self._axis], keepdims=int(self._scheme.block is None))

    def _rounded(self, exact: str, least: float) -> str:
        held = self._add("Clip", exact, least, bounds(self._type)[1])
        return held if self._type is F32 else self._add.cast(self._add.cast(held, self._type), F32)

    def _or_epsilon(self, exact: str) -> str:
        scales, epsilon = self._rounded(exact, 0.0), math.ldexp(1, -format_of(self._type).mantissa_bits)
        return self._add("Where", self._add("Equal", scales, 0.0), epsilon, scales)
