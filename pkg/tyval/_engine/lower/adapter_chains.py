"""The adapters to and from text, bytes, JSON and vecs, each a chain of kernels.

Kernels exist only for the widest types. A chain casts to one of those first, or from one of them last.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

from tyval._core.kernels.dispatch import Routine
from tyval._engine.lower.routines import INEXACT, UNDERFLOW, cast, with_parameters
from tyval._language.ops import OPS, Instance
from tyval._language.types.catalog import adapter_class, gives_lanes, widens
from tyval._language.types.scalars import BOOL, BYTES, F16, F32, F64, I64, JSON, SCALARS, STR, integer_of

if TYPE_CHECKING:
    from tyval._language.types.base import Type


class Step(NamedTuple):
    """One unary routine of an adapter."""

    routine: Routine
    result: Type
    fails: bool
    """Whether anything can go wrong but running out of memory."""
    flags: bool


def options_of_vec(instance: Instance) -> tuple[bytes, Routine | None]:
    """The parameters of a kernel on vecs of floats, and the cast that they point to."""
    from tyval._core.kernels.elements import pack_options

    assert instance.generic is not None
    widen = _cast(F16, F32)[0].routine if instance.generic.part is F16 else None
    return pack_options(cast=widen, reducer="sum_f64" if instance.generic.part is F64 else "sum_f32"), widen


@functools.lru_cache(maxsize=512)
def adapter_steps(source: Type, target: Type, *, refuse_fraction: bool) -> tuple[Step, ...]:
    """The catalog's adapter between two types, of which at least one is `str`, `bytes`, `json` or a vec."""
    assert adapter_class(source, target) or gives_lanes(source, target)
    return tuple(_Chain(source, target, refuse_fraction).steps())


def _step(name: str, generic: Type | None, options: bytes, keeps: Routine | None = None) -> Routine:
    overload = OPS[name].overload_for(generic)
    assert overload is not None
    return with_parameters(Instance(OPS[name], overload, generic if overload.over else None), options, keeps)


class _Chain:
    """Builds one adapter. Its steps share one set of options."""

    def __init__(self, source: Type, target: Type, refuse_fraction: bool) -> None:
        from tyval._core.kernels.elements import pack_options

        self.source, self.target, self.refuse_fraction = source, target, refuse_fraction
        self.options = pack_options(
            source=source.part,
            target=target.part,
            to_odd=target.part is not F64,
            refuse_fraction=refuse_fraction,
        )

    def steps(self) -> list[Step]:
        source, target = self.source, self.target
        if source.kind == target.kind == "vec":
            return _cast(source, target, self.refuse_fraction)
        match source.kind, target.kind:
            case "vec", "register":
                return self.fill_lanes()
            case "bytes", "str":
                return [self.total("hex_encode", None, STR)]
            case "bytes", "json":
                return [self.total("hex_encode", None, STR), self.total("as_json", STR, JSON)]
            case "str", "bytes":
                return [self.partial("hex_decode", None, BYTES)]
            case "json", "bytes":
                return [self.partial("json_text", None, STR), self.partial("hex_decode", None, BYTES)]
            case "str", "json":
                return [self.partial("parse_json", None, JSON)]
            case "json", "str":
                return [self.partial("json_as", STR, STR)]
            case "json", "bool":
                return [self.partial("json_bool", None, BOOL)]
            case _, "bytes":
                return [self.to_bytes(source)]
            case "bytes", _:
                return [self.from_bytes(target)]
            case _, "str" | "json":
                return self.write()
        return self.read()

    def total(self, name: str, generic: Type | None, result: Type) -> Step:
        return Step(_step(name, generic, self.options), result, fails=False, flags=False)

    def partial(self, name: str, generic: Type | None, result: Type) -> Step:
        return self.total(name, generic, result)._replace(fails=True)

    def to_bytes(self, type_: Type) -> Step:
        if type_.kind == "vec":
            return self.total("vec_to_bytes", type_, BYTES)
        return self.about_whole(type_).total("code_to_bytes", _code_of(type_), BYTES)

    def from_bytes(self, type_: Type) -> Step:
        if type_.kind == "vec":
            return self.partial("bytes_to_vec", type_, type_)
        return self.about_whole(type_).partial("bytes_to_code", BOOL if type_ is BOOL else _code_of(type_), type_)

    def about_whole(self, type_: Type) -> _Chain:
        """The options tell a code's width, and for a type with parts they have that of one part."""
        return self if type_.part is type_ else _Chain(_code_of(type_), _code_of(type_), refuse_fraction=False)

    def fill_lanes(self) -> list[Step]:
        lanes = _cast(self.source, self.target, self.refuse_fraction)
        return [*lanes, self.to_bytes(_carrier_of(self.target)), self.from_bytes(self.target)]

    def write(self) -> list[Step]:
        """From a number or a vec, to text or JSON."""
        source, target = self.source, self.target
        wide = _widest(source)
        if source.kind == "complex":
            parts = self.from_bytes(_carrier_of(source))._replace(fails=False)
            steps = [self.to_bytes(source), parts, *_cast(source, wide)]
        else:
            steps = _cast(source, wide)

        step = self.total if adapter_class(source, target) == "A" else self.partial
        if target is STR and source.kind == "complex":
            return [*steps, step("spell_complex", None, STR)]
        if target is STR:
            return [*steps, step("spell_vec" if wide.kind == "vec" else "spell", wide, STR)]
        if wide.bits == 128:
            return [step("spell", wide, STR), step("as_json", STR, JSON)]
        return [*steps, step("vec_as_json" if wide.kind == "vec" else "as_json", wide, JSON)]

    def read(self) -> list[Step]:
        """From text or JSON, to a number or a vec."""
        source, target = self.source, self.target
        wide = _widest(target)
        name = ("parse" if source is STR else "json_as") + {"vec": "_vec", "complex": "_complex"}.get(target.kind, "")
        rounds = wide.part is F64 or (source is JSON and not self.refuse_fraction)
        first = self.partial(name, wide, wide)._replace(flags=rounds)
        if target.kind != "complex":
            return [first, *_cast(wide, target)]
        packed = self.to_bytes(_carrier_of(target)), self.from_bytes(target)._replace(fails=False)
        return [first, *_cast(wide, target), *packed]


def _cast(source: Type, target: Type, refuse_fraction: bool = False) -> list[Step]:
    """The checked cast between two real types, or between the elements of two vecs.

    A complex type or a register stands for a vec of its parts.
    """
    from tyval._core.kernels.elements import pack_options

    old, new = source.part, target.part
    if old is new:
        return []
    exact = widens(old, new) or old.kind == new.kind == "integer"
    to_integer = new.kind == "integer"
    routine = cast(
        old,
        new,
        "nearest_away" if to_integer and not exact else "nearest_even",
        "raise",
        report=0 if exact else INEXACT | UNDERFLOW,
        forbid=INEXACT if to_integer and refuse_fraction and not exact else 0,
    )
    fails = adapter_class(*((source, target) if source.kind == target.kind else (old, new))) == "B"
    if target is not new:
        routine = _step("cast_vec", None, pack_options(source=old, target=new, cast=routine), routine)
    return [Step(routine, new if target is new else _carrier_of(target), fails, flags=not exact)]


def _carrier_of(type_: Type) -> Type:
    """A vec with elements as large as the parts of a type. No vec is of `u8` or of `bf16`."""
    return SCALARS.get(f"vec_{type_.part}") or SCALARS[f"vec_i{type_.part.bits}"]


def _widest(type_: Type) -> Type:
    """The type with kernels that holds this one's values. A complex number is a vec of its two parts."""
    if type_.kind in ("vec", "complex"):
        return _vec_of(_widest(type_.part))
    if type_.kind == "float":
        return F64
    return I64 if type_.kind == "integer" and type_.bits < 64 else type_


def _vec_of(element: Type) -> Type:
    return SCALARS[f"vec_{element}"]


def _code_of(type_: Type) -> Type:
    """The unsigned integer of the same storage size."""
    return integer_of(max(8, 1 << (type_.bits - 1).bit_length()), signed=False)
