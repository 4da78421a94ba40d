"""How a tensor is stored in a narrow type, as data."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from tyval._api.precision.grouping import Grouping, block_lengths
from tyval._api.precision.operands import whole_number
from tyval._api.precision.scale_rules import RULES
from tyval._base.errors import TypeMismatch, UnknownName, shorten
from tyval._base.public import public
from tyval._language.check.cast_options import Overflow, Rounding, cast_options
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32

if TYPE_CHECKING:
    from collections.abc import Sequence

Sharing = Literal["none", "tensor", "channel", "block"]
ScaleRule = Literal["peak", "range", "floor", "ceil", "even", "gguf", "gguf_signed"]

_POWER_OF_TWO = "f8e8m0fnu"
_MX = {"block": 32, "scale_type": _POWER_OF_TWO}
_GGUF = {"block": 32, "scale_type": "f16", "rounding": "nearest_away"}
NAMED: dict[str, dict[str, Any]] = {
    "mxfp8_e4m3": {"type": "f8e4m3fn", **_MX},
    "mxfp8_e5m2": {"type": "f8e5m2", **_MX},
    "mxfp6_e2m3": {"type": "f6e2m3fn", **_MX},
    "mxfp6_e3m2": {"type": "f6e3m2fn", **_MX},
    "mxfp4": {"type": "f4e2m1fn", **_MX},
    "mxfp4_e2m1": {"type": "f4e2m1fn", **_MX},
    "nvfp4": {"type": "f4e2m1fn", "block": 16, "scale_type": "f8e4m3fn", "two_level": True},
    "q8_0": {"type": "i8", "scale_rule": "gguf", **_GGUF},
    "q4_0": {"type": "i4", "scale_rule": "gguf_signed", **_GGUF},
}
_LAYOUT = ("scale", "block", "scale_type", "two_level", "zero_point")
"""What a name fixes. The other fields say how values are fitted into that layout."""
_WIDEST_WITH_ZERO_POINT = 16


@public
@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Scheme:
    """How a tensor is stored: the type of its codes, what shares a scale, and how scales and codes are chosen.

    The first argument is the type of the codes, another `Scheme`, or a name: "nvfp4", "mxfp8_e4m3", "mxfp8_e5m2",
    "mxfp6_e2m3", "mxfp6_e3m2", "mxfp4", "q8_0" or "q4_0". A name or a `Scheme` fixes the layout, and leaves
    `scale_rule`, `rounding` and `seed` open. Every default is filled in, so schemes that act alike are equal.

    >>> tv.Scheme("nvfp4").bits, tv.Scheme("i4", block=128, scale_type="f16").bits
    (4.5, 4.125)
    """

    type: Type
    """The type of the codes."""
    scale: Sharing
    """What shares a scale: the "tensor" (the default), a "channel" or a "block". With "none" it is a plain cast."""
    block: int | tuple[int, int] | None
    """The length of a block, or its rows and columns."""
    scale_type: Type | None
    """The type of the scales, or None if there are none."""
    scale_rule: ScaleRule | None
    """How a scale follows from the values that it covers."""
    two_level: bool
    """Whether one `f32` scale for the tensor multiplies the others."""
    zero_point: bool
    """Whether each scale comes with the integer code that stands for zero."""
    rounding: Rounding
    """How a scaled value becomes a code, as in `cast`."""
    overflow: Overflow
    """What a value out of range becomes, as in `cast`. Scaled codes always saturate."""
    seed: int | None
    """The seed of stochastic rounding."""

    def __init__(
        self,
        type: object,
        *,
        scale: Sharing | None = None,
        block: int | tuple[int, int] | None = None,
        scale_type: object = None,
        scale_rule: ScaleRule | None = None,
        two_level: bool | None = None,
        zero_point: bool | None = None,
        rounding: Rounding | None = None,
        overflow: Overflow | None = None,
        seed: int | None = None,
    ) -> None:
        given: dict[str, Any] = {
            "scale": scale,
            "block": block_lengths(block),
            "scale_type": None if scale_type is None else Type(scale_type),
            "scale_rule": scale_rule,
            "two_level": two_level,
            "zero_point": zero_point,
            "rounding": rounding,
            "overflow": overflow,
            "seed": None if seed is None else whole_number("seed", seed),
        }
        if base := as_scheme(type):
            given = _over(base, {name: value for name, value in given.items() if value is not None})
        vars(self).update(_completed(base.type if base else Type(type), **given))

    @property
    def bits(self) -> float:
        """For each value of a large tensor, with its share of a block's scale and zero point."""
        if self.block is None:
            return float(self.type.bits)
        values = self.block if isinstance(self.block, int) else math.prod(self.block)
        return self.type.bits + self._bits_of_scale / values

    def nbytes(self, shape: Sequence[int], axis: int | tuple[int, int] | None = None) -> int:
        """The size of a tensor's packed codes, scales and zero points. `axis` is as in `cast_scaled`."""
        scales = math.prod(self._grouping(len(shape), axis).scales_shape(tuple(shape)))
        return -(-(math.prod(shape) * self.type.bits + scales * self._bits_of_scale) // 8) + 4 * self.two_level

    @property
    def _bits_of_scale(self) -> int:
        return self.scale_type.bits + self.type.bits * self.zero_point if self.scale_type else 0

    def _grouping(self, rank: int, axis: int | tuple[int, int] | None) -> Grouping:
        if axis is not None and self.scale in ("none", "tensor"):
            raise TypeMismatch(f"an axis is for scales by channel or by block, not for scale={self.scale!r}")
        return Grouping.of(rank, 0 if axis is None and self.scale == "channel" else axis, self.block)

    def _spelling(self) -> tuple[str, dict[str, Any]]:
        """The shortest first argument and options that make this scheme."""
        layout = {name: getattr(self, name) for name in ("type", *_LAYOUT)}
        alike = (name for name in NAMED if layout.items() <= vars(_named(name)).items())
        # A name that is known for its rule does not stand for another.
        name = next((name for name in alike if NAMED[name].get("scale_rule") in (None, self.scale_rule)), None)
        options = {field: value for field, value in vars(self).items() if field != "type" and value is not None}
        for field in reversed(list(options)):
            fewer = {other: value for other, value in options.items() if other != field}
            with contextlib.suppress(TypeMismatch):
                options = fewer if Scheme(name or self.type, **fewer) == self else options
        return name or str(self.type), {k: str(v) if isinstance(v, Type) else v for k, v in options.items()}

    def __str__(self) -> str:
        name, options = self._spelling()
        return ", ".join([name, *(f"{field}={value}" for field, value in options.items())])

    def __repr__(self) -> str:
        name, options = self._spelling()
        return f"Scheme({', '.join([repr(name), *(f'{field}={value!r}' for field, value in options.items())])})"


def as_scheme(to: object) -> Scheme | None:
    """The scheme that `to` is or names. A mere type is none."""
    if isinstance(to, Scheme):
        return to
    if not (isinstance(to, str) and to.lower().startswith(("mx", "nv", "q"))):
        return None
    if to not in NAMED:
        raise UnknownName(f"unknown scheme {shorten(to)} (the MX formats and other names are {' '.join(NAMED)})")
    return _named(to)


@functools.cache
def _named(name: str) -> Scheme:
    return Scheme(**NAMED[name])


def _over(base: Scheme, given: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in vars(base).items() if name != "type"}
    if fixed := [name for name in _LAYOUT if given.get(name, fields[name]) != fields[name]]:
        raise TypeMismatch(f"{base} fixes {' and '.join(fixed)}; to choose the layout, cast to {base.type}")
    if given.get("rounding", base.rounding) != base.rounding:
        fields["seed"] = None
    return fields | given


def _completed(
    type_: Type,
    *,
    scale: str | None,
    block: int | tuple[int, int] | None,
    scale_type: Type | None,
    scale_rule: str | None,
    two_level: bool | None,
    zero_point: bool | None,
    rounding: str | None,
    overflow: str | None,
    seed: int | None,
) -> dict[str, Any]:
    """The fields, checked and with their defaults."""
    if scale is None:
        scale = "tensor" if block is None else "block"
    for name, value, valid in (
        ("scale", scale, get_args(Sharing)),
        ("scale_rule", scale_rule, get_args(ScaleRule)),
        ("two_level", two_level, (True, False)),
        ("zero_point", zero_point, (True, False)),
    ):
        if value is not None and not (isinstance(value, str | bool | np.bool_) and value in valid):
            raise TypeMismatch(f"{name} is one of {', '.join(map(str, valid))}; not {shorten(value)}")
    if (scale == "block") != (block is not None):
        raise TypeMismatch("scales for blocks need a block's length, and other scales take none")
    if scale != "none" and overflow not in (None, "saturate"):
        raise TypeMismatch(f"a scaled format always saturates, so overflow cannot be {shorten(overflow)}")
    if scale != "none" or (overflow is None and type_.kind == "integer"):
        overflow = "saturate"
    modes = cast_options("a scheme", F32, type_, rounding or "nearest_even", overflow, seed)
    if scale != "none":
        if scale_type is None:
            scale_type = Type(_POWER_OF_TWO) if scale_rule and RULES[scale_rule].gives_powers_of_two else F32
        scale_rule = scale_rule or _default_rule(type_, block, scale_type, bool(two_level), bool(zero_point))
        _check_scales(type_, scale, scale_type, scale_rule, bool(two_level), bool(zero_point))
    elif scale_type or scale_rule or two_level or zero_point:
        raise TypeMismatch("a type, a rule, a second level or a zero point needs scales: by tensor, channel or block")
    return {
        "type": type_,
        "scale": scale,
        "block": block,
        "scale_type": scale_type,
        "scale_rule": scale_rule,
        "two_level": bool(two_level),
        "zero_point": bool(zero_point),
        "rounding": modes.rounding,
        "overflow": modes.overflow,
        "seed": seed,
    }


def _default_rule(type_: Type, block: object, scale_type: Type, two_level: bool, zero_point: bool) -> str:
    if scale_type is Type(_POWER_OF_TWO) and not zero_point:
        return "floor"
    is_tiled_float = isinstance(block, tuple) and type_.kind == "float" and type_.signed and not two_level
    return "range" if zero_point or is_tiled_float else "peak"


def _check_scales(type_: Type, scale: str, scale_type: Type, name: str, two_level: bool, zero_point: bool) -> None:
    format_, rule = scale_type.format, RULES[name]
    if format_ is None or format_.encoding == "finite" or scale_type.dtype.kind == "u":
        raise TypeMismatch(f"scale_type must be a built-in float type that has NaN, not {scale_type}")
    if rule.gives_powers_of_two != (format_.mantissa_bits == 0):
        suited = ", ".join(other for other in RULES if RULES[other].gives_powers_of_two != rule.gives_powers_of_two)
        raise TypeMismatch(f"scale_rule {name!r} does not give {scale_type} scales; the rules that do are {suited}")
    if zero_point and not (type_.kind == "integer" and type_.bits <= _WIDEST_WITH_ZERO_POINT):
        raise TypeMismatch(f"a zero point is for integers of up to {_WIDEST_WITH_ZERO_POINT} bits, not for {type_}")
    if zero_point and not rule.fits_zero_points:
        raise TypeMismatch(f"scale_rule {name!r} fits no zero point; 'range' does")
    if rule.needs_sign and not (type_.signed or zero_point):
        raise TypeMismatch(f"scale_rule {name!r} is symmetric about zero, and {type_} has no sign")
    if rule.needs_integers and type_.kind != "integer":
        raise TypeMismatch(f"scale_rule {name!r} is for integer codes, not for {type_}")
    if two_level and (scale == "tensor" or not rule.has_two_levels):
        raise TypeMismatch("a second level goes over scales by channel or by block, under scale_rule 'peak'")
