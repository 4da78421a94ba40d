"""Narrow codes with the scales that they share, and the values that they stand for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.casts import cast
from tyval._api.precision.formulas import bounds, compute, holding, program
from tyval._api.precision.grouping import Grouping
from tyval._api.precision.operands import read_unmasked
from tyval._base.errors import ShapeError, TypeMismatch
from tyval._base.public import public
from tyval._engine.ieee import in_ieee
from tyval._language.types.base import Type
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import F32, F64

if TYPE_CHECKING:
    from tyval._interop.masks import Array


@public
class Scaled:
    """Codes and their scales. An element's value is `(code - zero point) * (scale * tensor_scale)`.

    With neither `axis` nor `block` there is one scale. With `axis` alone there is one for each index of that axis.
    With `block`, each run of that many elements along `axis` (the last, by default) has one, and the last run may be
    short. A pair of lengths makes blocks along a pair of axes (the last two, by default).

    `zero_points` have the shape of the scales and the type of the codes, and `tensor_scale` is one `f32`. Either may
    be None. `source` names the format of codes that are held as unsigned integers.
    """

    __slots__ = ("axis", "block", "codes", "scales", "tensor_scale", "type", "zero_points")

    codes: Array
    """The narrow values, in the tensor's shape."""
    type: Type
    """The type of the codes."""
    scales: Array
    """A float for each group of codes."""
    axis: int | tuple[int, int] | None
    """The axis that has a scale for each index, or along which blocks run."""
    block: int | tuple[int, int] | None
    """The length of a block, or its rows and columns."""
    zero_points: Array | None
    """For each scale, the code that stands for zero."""
    tensor_scale: Array | None
    """One `f32` that multiplies every scale."""

    def __init__(
        self,
        codes: Any,
        scales: Any,
        /,
        *,
        axis: int | tuple[int, int] | None = None,
        block: int | tuple[int, int] | None = None,
        zero_points: Any = None,
        tensor_scale: Any = None,
        source: object = None,
    ) -> None:
        self.codes, _, self.type, _ = read_unmasked("Scaled", codes, source)
        self.axis, self.block = grouping = Grouping.of(self.codes.ndim, axis, block)
        self.scales, _, scale_type, _ = read_unmasked("Scaled", scales)
        if scale_type.kind != "float":
            raise TypeMismatch(f"scales are floats, not {scale_type}; view their codes as the dtype of their format")
        self.zero_points = None if zero_points is None else read_zero_points(zero_points, self.type)
        self.tensor_scale = None if tensor_scale is None else read_tensor_scale(tensor_scale)
        expected = grouping.scales_shape(self.codes.shape)
        for name, array in ("scales", self.scales), ("zero points", self.zero_points):
            if array is not None and array.shape != expected:
                shapes = f"{shape_text(expected)}, not {shape_text(array.shape)}"
                raise ShapeError(f"codes of shape {shape_text(self.codes.shape)} need {name} of shape {shapes}")

    @in_ieee
    def decode(self, to: object = "f32", /) -> Array:
        """The values, as an array of a float type. One that rounding carried past its largest value becomes that."""
        target = Type(to)
        if target.kind != "float":
            raise TypeMismatch(f"scaled codes decode to a float type, not to {target}", target=target)
        wide = holding(self.type, Type(self.scales.dtype)) if target is F32 else F64
        shared, number = {"scale": self._whole_scales(wide)}, f"cast(code, {wide})"
        if self.zero_points is not None:
            shared["zero"], number = cast(self.zero_points, wide), f"({number} - zero)"
        text = f"cast({number} * scale, {target})"
        if self._may_overflow(shared["scale"], target):
            # Rounding at most doubles a value, so one that is larger still was beyond the type before.
            is_near = f"abs({number} * (scale / 2)) <= {bounds(target)[1]!r}"
            text = f"cast({number} * scale, {target}, overflow='saturate') if {is_near} else {text}"
        compiled = program(text, **dict.fromkeys(shared, wide), code=self.type)
        values = np.empty_like(self.codes, target.dtype)
        for *operands, part in Grouping(self.axis, self.block).views([*shared.values()], [self.codes, values]):
            compiled.run(dict(zip([*shared, "code"], operands, strict=True)), out=part)
        return values

    def _whole_scales(self, wide: Type) -> Array:
        if self.tensor_scale is None:
            return cast(self.scales, wide)
        text = f"cast(cast(scale, {wide}) * cast(outer, {wide}), {wide}, overflow='saturate')"
        return compute(text, scale=self.scales, outer=self.tensor_scale)

    def _may_overflow(self, scales: Array, target: Type) -> bool:
        least, largest = bounds(self.type)
        reach = bounds(target)[1] / (largest - least)
        return not -reach <= float(scales.min(initial=0)) <= float(scales.max(initial=0)) <= reach

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name in self.__slots__:
            # Older pickles have no zero points and no second level.
            setattr(self, name, state[1].get(name))

    def __repr__(self) -> str:
        codes = f"{self.type}{shape_text(self.codes.shape)}"
        extras = " and zero points" * (self.zero_points is not None)
        extras += " in two levels" * (self.tensor_scale is not None)
        return f"<Scaled {codes} with {Type(self.scales.dtype)} scales{extras}, axis={self.axis}, block={self.block}>"


def read_zero_points(given: Any, codes: Type) -> Array:
    data, _, type_, _ = read_unmasked("Scaled", given)
    if not type_.kind == codes.kind == "integer":
        raise TypeMismatch(f"zero points and their codes are integers, not {type_} and {codes}")
    return cast(data, codes)


def read_tensor_scale(given: Any) -> Array:
    data = read_unmasked("Scaled", given).data
    if data.size != 1:
        raise ShapeError(f"tensor_scale is one number, not an array of shape {shape_text(data.shape)}")
    return cast(data.reshape(()), F32)
