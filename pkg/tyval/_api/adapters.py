"""The adapter catalog as Python objects."""

from __future__ import annotations

from typing import Any

from tyval._base.errors import TypeMismatch
from tyval._base.public import public
from tyval._base.record_classes import declared_fields
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt, identity
from tyval._engine.ieee import in_ieee
from tyval._interop.aggregates import as_json_data
from tyval._interop.exporters import to_numpy, with_fill_value
from tyval._interop.forms import classify, is_array_like
from tyval._interop.inference import infer, infer_as_in_python
from tyval._language.types.base import Type, is_nested
from tyval._language.types.catalog import adapter_class, gives_lanes, is_lossless, no_adapter
from tyval._language.types.scalars import HOST


@public
class Adapter:
    """The conversion from one scalar type to another. Call it on a value or on an array."""

    __slots__ = ("source", "target")

    def __init__(self, source: Type, target: Type) -> None:
        self.source = source
        """The type that it converts from."""
        self.target = target
        """The type that it converts to."""

    @property
    def total(self) -> bool:
        """Whether it converts every value of the source type, and so cannot fail. The catalog calls that class A."""
        return adapter_class(self.source, self.target) == "A"

    @property
    def lossless(self) -> bool:
        """Whether it cannot fail, and its result determines the value that it was given."""
        return is_lossless(self.source, self.target)

    def __call__(self, value: Any, /) -> Any:
        """A value or an array of the source type, in the target type."""
        return convert(value, self.target, source=self.source)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Adapter) and (self.source, self.target) == (other.source, other.target)

    def __hash__(self) -> int:
        return hash((self.source, self.target))

    def __repr__(self) -> str:
        return f"<Adapter from {self.source} to {self.target}, class {'A' if self.total else 'B'}>"


@public
def boundary_adapter(source: object, target: object) -> Adapter | None:
    """The adapter that `as`, `convert` and a program's inputs use. None if there is none, or the types are equal."""
    types = Type(source), Type(target)
    return Adapter(*types) if adapter_class(*types) else None


@public
def auto_adapter(source: object, target: object) -> Adapter | None:
    """The adapter that the checker inserts by itself: one that cannot fail. Otherwise None."""
    adapter = boundary_adapter(source, target)
    return adapter if adapter and adapter.total else None


@public
@in_ieee
def convert(value: Any, to: object, /, *, source: object = None) -> Any:
    """A Python value or an array through the boundary adapter, as `value as to` converts it.

    `source` is the value's type, where the value itself would suggest another.

    >>> tv.convert("12", "u8"), tv.convert(["1.5", "2"], "f32")
    (12, array([1.5, 2. ], dtype=float32))
    """
    target = Type(to)
    if target.element.kind in ("tuple", "sum") or target.has_tensor:
        raise TypeMismatch(f"convert takes a scalar type, and maps over arrays; got {target}", target=target)
    if source is not None:
        origin = Type(source)
    elif target.kind == "json" and isinstance(value, list):
        origin = target
    elif isinstance(value, set | frozenset) or declared_fields(type(value)) is not None:
        if is_nested(target):
            return identity(target).outputs(Run(DEFAULT_SETTINGS), [value])[0]
        origin = infer_as_in_python(value)[0]
    else:
        origin = classify(value, target, is_lenient=False)[0].source._meant
    run, given = Run(DEFAULT_SETTINGS), value
    if source is None and target.kind == "register" and (origin is HOST or gives_lanes(origin, target)):
        return to_numpy(adapt(run, value, target), target)
    if origin is HOST:
        try:
            origin = infer(value)[0].element
        except TypeMismatch:
            return to_numpy(adapt(run, value, target), target)
    if origin is not target and adapter_class(origin, target) is None:
        raise no_adapter(origin, target)
    if origin.kind == "json" and source is not None:
        # With its type given, text is a JSON string rather than JSON to parse.
        value = as_json_data(value)
    if (
        source is None
        and not (is_array_like(value, target) or origin._family or is_nested(origin))
        and value is not None
    ):
        value = classify(value, target, is_lenient=False)[1]
    return with_fill_value(to_numpy(identity(origin, target).outputs(run, [value])[0], target), [given])
