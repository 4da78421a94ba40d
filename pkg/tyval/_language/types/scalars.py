"""The built-in scalar types."""

from __future__ import annotations

from tyval._language.types.base import Kind, Type, define
from tyval._language.types.formats import FloatFormat

SCALARS: dict[str, Type] = {}
"""Every built-in scalar type, by its short name."""

_built_in_format = FloatFormat._unchecked
_HEAP_KINDS = frozenset(
    ("str", "bytes", "json", "vec", "ext", "handle", "registered", "host", "tensor", "items", "list")
)


def _scalar(name: str, kind: Kind, storage: object = "O", **attributes: object) -> Type:
    SCALARS[name] = define(name, kind, storage, _is_built_in=True, **attributes)
    return SCALARS[name]


def _integer(bits: int, signed: bool) -> Type:
    letter = "i" if signed else "u"
    storage = [("lo", "<u8"), ("hi", f"<{letter}8")] if bits == 128 else f"{'int' if signed else 'uint'}{bits}"
    return _scalar(f"{letter}{bits}", "integer", storage, bits=bits, signed=signed)


def _float(name: str, storage: str, format_: FloatFormat) -> Type:
    return _scalar(name, "float", storage, bits=format_.bits, signed=format_._signed, format=format_)


BOOL = _scalar("bool", "bool", "?", bits=1)
UNIT = _scalar("unit", "unit", [("unit", "u1")])

U1, U2, U4, U8, U16, U32, U64, U128 = (_integer(2**n, signed=False) for n in range(8))
I1, I2, I4, I8, I16, I32, I64, I128 = (_integer(2**n, signed=True) for n in range(8))

F16 = _float("f16", "float16", _built_in_format(5, 10, 15, "ieee"))
BF16 = _float("bf16", "bfloat16", _built_in_format(8, 7, 127, "ieee"))
F32 = _float("f32", "float32", _built_in_format(8, 23, 127, "ieee"))
F64 = _float("f64", "float64", _built_in_format(11, 52, 1023, "ieee"))
for _suffix, _format in {
    "e3m4": _built_in_format(3, 4, 3, "ieee"),
    "e4m3": _built_in_format(4, 3, 7, "ieee"),
    "e4m3b11fnuz": _built_in_format(4, 3, 11, "fnuz"),
    "e4m3fn": _built_in_format(4, 3, 7, "fn"),
    "e4m3fnuz": _built_in_format(4, 3, 8, "fnuz"),
    "e5m2": _built_in_format(5, 2, 15, "ieee"),
    "e5m2fnuz": _built_in_format(5, 2, 16, "fnuz"),
    "e5m3fnu": _built_in_format(5, 3, 15, "fn", signed=False),
    "e8m0fnu": _built_in_format(8, 0, 127, "fn", signed=False, has_zero=False),
    "e2m3fn": _built_in_format(2, 3, 1, "finite"),
    "e3m2fn": _built_in_format(3, 2, 3, "finite"),
    "e2m1fn": _built_in_format(2, 1, 1, "finite"),
}.items():
    _float(f"f{_format.bits}{_suffix}", f"float{_format.bits}_{_suffix}", _format)

C32 = _scalar("c32", "complex", "complex32", bits=32, signed=True, part=F16)
BC32 = _scalar("bc32", "complex", "bcomplex32", bits=32, signed=True, part=BF16)
C64 = _scalar("c64", "complex", "complex64", bits=64, signed=True, part=F32)
C128 = _scalar("c128", "complex", "complex128", bits=128, signed=True, part=F64)

STR = _scalar("str", "str", "T")
BYTES = _scalar("bytes", "bytes")
JSON = _scalar("json", "json")
EXT = _scalar("ext", "ext")
HANDLE = _scalar("handle", "handle")
HOST = define("object", "host", _is_built_in=True)

REG128 = _scalar("reg128", "register", [("lanes", "u1", (16,))], bits=128, part=U8)
for _lane in I8, I16, I32, I64, F16, F32, F64:
    _count = 128 // _lane.bits
    _scalar(f"{_lane}x{_count}", "register", [("lanes", _lane._storage, (_count,))], bits=128, part=_lane)
    _scalar(f"vec_{_lane}", "vec", part=_lane)


def integer_of(bits: int, signed: bool) -> Type:
    return SCALARS[f"{'i' if signed else 'u'}{bits}"]


def integer_range(integer: Type) -> tuple[int, int]:
    """The least and the greatest value of an integer type or of `bool`."""
    low = -(1 << integer.bits - 1) if integer.signed else 0
    return low, low + (1 << integer.bits) - 1


def takes_last_axis(type_: Type) -> bool:
    """Whether the last axis of an array of numbers is one value of the type."""
    return type_.kind in ("vec", "register")


def lane_count(register: Type) -> int:
    return register.bits // register.part.bits


def format_of(float_: Type) -> FloatFormat:
    assert float_.format is not None
    return float_.format


def is_real(type_: Type) -> bool:
    return type_.kind in ("integer", "float")


def is_number(type_: Type) -> bool:
    return type_.kind in ("integer", "float", "complex")


def is_narrow(type_: Type) -> bool:
    """Whether the type is a number that the processor has no arithmetic for, and so computes in a wider one."""
    if type_.kind in ("float", "complex"):
        return type_.part is not F32 and type_.part is not F64
    return type_.kind == "integer" and type_.bits < 8


def is_custom(type_: Type) -> bool:
    """Whether the type is a user's `FloatFormat`, which has no dtype, so that its arrays hold unsigned codes."""
    return type_.kind == "float" and not type_._is_built_in


def is_heap(type_: Type) -> bool:
    """Whether a value of the type is a reference to memory outside its slot."""
    return type_.kind in _HEAP_KINDS
