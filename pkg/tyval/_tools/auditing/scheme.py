"""What a scheme does to one tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._api.evaluation import evaluate
from tyval._api.precision.casts import cast
from tyval._api.precision.grouping import Grouping
from tyval._api.precision.pieces import slabs
from tyval._api.precision.scale_rules import quotient_type
from tyval._api.precision.scaling import cast_scaled
from tyval._base.errors import EvalError
from tyval._language.types.base import Type
from tyval._language.types.scalars import F64
from tyval._tools.auditing.layouts import Layout

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from tyval._api.precision.scaled import Scaled
    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array

SLAB = 2**17


class Slab(NamedTuple):
    """Some elements of a tensor, flat, as `f64`. The next slab overwrites them."""

    values: Array
    quotients: Array
    """The values over their scales."""
    rounded: Array
    """What was rounded to a code: the quotients with their zero points."""
    results: Array
    modes: dict[str, Any]
    """The options of that cast."""


class Rounded:
    """A tensor in a scheme: as the matrix that `layout` makes of it, or else as it is, with scales along `axis`."""

    def __init__(
        self,
        tensor: Array,
        scheme: Scheme,
        layout: Layout | None = None,
        *,
        axis: int | None = None,
        offset: int = 0,
        static: Mapping[str, Any] | None = None,
    ) -> None:
        self.tensor, self.scheme, self._layout, self._offset = tensor, scheme, layout, offset
        self.data = layout.matrix(tensor) if layout else np.atleast_1d(tensor)
        self.scaled: Scaled | None = None
        if scheme.scale != "none" and tensor.size:
            self.scaled = cast_scaled(self.data, scheme, axis=axis, offset=offset, **static or {})

    @classmethod
    def of_any(cls, tensor: Array, scheme: Scheme, axis: int | None, summed: Layout | None, offset: int = 0) -> Rounded:
        """For a tensor that need not be a matrix, nor have the axis that was asked for."""
        rank = tensor.ndim
        if scheme.scale in ("none", "tensor"):
            return cls(tensor, scheme, offset=offset)
        if rank < 2:
            return cls(tensor, scheme, Layout(tuple(range(rank))), offset=offset)
        if axis is not None and -rank <= axis < rank:
            return cls(tensor, scheme, axis=axis, offset=offset)
        if axis is not None and scheme.scale == "channel":
            return cls(tensor, scheme, Layout(tuple(range(rank))), offset=offset)
        if summed and summed.matrix_shape(tensor.shape)[1] > 1:
            return cls(tensor, scheme, summed, offset=offset)
        # Along an axis of length 1, each value would have a scale of its own.
        long = [at for at, length in enumerate(tensor.shape) if length > 1] or [rank - 1]
        if scheme.scale == "channel" and len(long) == 1:
            return cls(tensor, scheme, Layout(tuple(range(rank))), offset=offset)
        return cls(tensor, scheme, axis=long[-1] if scheme.block else 0, offset=offset)

    @property
    def has_a_scale_for_each_value(self) -> bool:
        return self.scaled is not None and 1 < self.scaled.scales.size == self.tensor.size

    def codes(self) -> Array:
        """In the shape of `data`."""
        if self.scaled:
            return self.scaled.codes
        codes: Array = cast(self.data, self.scheme.type, **self._modes(0))
        return codes

    def values(self) -> Array:
        """What the codes stand for, in the tensor's own type and shape."""
        if not self.tensor.size:
            return self.tensor
        if self.scaled:
            values = self.scaled.decode(self.tensor.dtype)
        else:
            values = cast(self.codes(), self.tensor.dtype, source=self.scheme.type)
        return self._layout.tensor(values, self.tensor.shape) if self._layout else values.reshape(self.tensor.shape)

    def slabs(self) -> Iterator[Slab]:
        # Fresh arrays for each slab would cost more in page faults than all the arithmetic.
        buffers, start = np.empty((4, min(self.data.size, SLAB))), 0
        for part, *stored in self._parts() if self.data.size else ():
            shaped = [buffer[: part.size].reshape(part.shape) for buffer in buffers]
            cast(part, F64, out=shaped[0])
            found = self._undo_scales(part, stored, shaped) if stored else self._cast(start, shaped)
            values, quotients, rounded, results = (array.reshape(-1) for array in found)
            yield Slab(values, quotients, rounded, results, self._modes(start))
            start += part.size

    def _parts(self) -> Iterator[list[Array]]:
        """Pieces of the data; and if it is scaled, their codes, scales and zero points."""
        if not (scaled := self.scaled):
            yield from ([self.data[index]] for index in slabs(self.data.shape, SLAB))
            return
        shared = [scaled._whole_scales(F64), *([] if scaled.zero_points is None else [scaled.zero_points])]
        for *few, data, codes in Grouping(scaled.axis, scaled.block).views(shared, [self.data, scaled.codes]):
            arrays = [data, codes, *(np.broadcast_to(array, data.shape) for array in few)]
            yield from ([array[index] for array in arrays] for index in slabs(data.shape, SLAB))

    def _cast(self, start: int, buffers: list[Array]) -> list[Array]:
        values, *_, results = buffers
        try:
            codes = cast(values.reshape(-1), self.scheme.type, **self._modes(start))
        except EvalError as error:
            error.index = tuple(map(int, np.unravel_index(start + (error.index or (0,))[0], self.data.shape)))
            raise
        cast(codes, F64, source=self.scheme.type, out=results.reshape(-1))
        return [values, values, values, results]

    def _undo_scales(self, part: Array, stored: list[Array], buffers: list[Array]) -> list[Array]:
        (codes, scale, *zero), (values, quotients, rounded, results) = stored, buffers
        wide = quotient_type(Type(part.dtype), Type(self.scheme.scale_type), self.scheme.rounding)
        text = f"0 if scale == 0 else (cast(x, {wide}) / cast(scale, {wide})) as f64"
        evaluate(text, {"x": values, "scale": scale}, out=quotients)
        cast(codes, F64, source=self.scheme.type, out=results)
        if not zero:
            evaluate("code * scale", {"code": results, "scale": scale}, out=results)
            return [values, quotients, quotients, results]
        evaluate("(code - cast(zero, f64)) * scale", {"code": results, "scale": scale, "zero": zero[0]}, out=results)
        evaluate("q + cast(zero, f64)", {"q": quotients, "zero": zero[0]}, out=rounded)
        return buffers

    def _modes(self, start: int) -> dict[str, Any]:
        modes = {name: getattr(self.scheme, name) for name in ("rounding", "overflow", "seed")}
        return {**modes, "offset": self._offset + start}


def needs_calibration(scheme: Scheme) -> bool:
    """A scale for a whole activation is fixed beforehand. Those of its rows and blocks are found in the run."""
    return scheme.scale == "tensor" or scheme.two_level


def static_scales(scheme: Scheme, extremes: Array) -> dict[str, Any]:
    """The keywords of `cast_scaled` that fix them, for values that lie between these two."""
    fitted = cast_scaled(extremes.reshape(1, 2), scheme)
    if scheme.two_level:
        return {"tensor_scale": fitted.tensor_scale}
    return {"scales": fitted.scales, "zero_points": fitted.zero_points}
