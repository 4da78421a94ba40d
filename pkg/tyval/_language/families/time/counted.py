"""What the families that count ticks share: units as parameters, and the forms that Python and pandas give them."""

from __future__ import annotations

import datetime
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch, UnsupportedError, shorten
from tyval._language.families.time.ticks import rescaled, scaled
from tyval._language.families.time.units import PER_SECOND, per_second, unit_of
from tyval._language.types.family import Conversion, Family, stored
from tyval._language.types.scalars import I64, JSON, STR

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

MICROSECOND = datetime.timedelta(microseconds=1)
EPOCH = datetime.datetime(1970, 1, 1)
SPACES = " \t\n\v\f\r"
TYPES_KEPT = 256
# Reflected operators are built-in callables of one argument. The stubs lack them.
in_microseconds: Callable[[Any], int] = MICROSECOND.__rfloordiv__  # type: ignore[attr-defined]


def since(epoch: datetime.datetime) -> Callable[[Any], datetime.timedelta]:
    return epoch.__rsub__  # type: ignore[attr-defined, no-any-return]


class Counted(Family):
    def bounds(self, type_: Type) -> tuple[int, int]:
        """The least count and the greatest."""
        raise NotImplementedError

    def spell(self, build: NodeBuilder, type_: Type, ticks: Node) -> Node:
        raise NotImplementedError

    def parse(self, build: NodeBuilder, type_: Type, text: Node) -> Node:
        raise NotImplementedError

    def counts_in_one(self, type_: Type) -> int:
        return per_second(type_)

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        if source._meant is target:
            return Conversion("B", self._from_stored)
        if target in (STR, JSON) and source._family is self:
            return Conversion("A", self._to_text, is_lossless=True)
        return Conversion("B", self._from_text) if source in (STR, JSON) else None

    def _from_stored(self, build: NodeBuilder, node: Node, counts: Node) -> Node:
        (unit, count), target = node.args[0].type.element._parameters, node.type.element
        if count > 1:
            return scaled(build, counts, count, self.bounds(target))
        return rescaled(build, counts, unit, unit_of(target), self.bounds(target))

    def _to_text(self, build: NodeBuilder, node: Node, ticks: Node) -> Node:
        text = self.spell(build, node.args[0].type.element, ticks)
        return build.apply("as_json", text) if node.type.element is JSON else text

    def _from_text(self, build: NodeBuilder, node: Node, text: Node) -> Node:
        return self.parse(
            build, node.type.element, build.apply("json_spelling", text) if text.type.element is JSON else text
        )

    def between_units(self, source: Type, target: Type) -> Conversion:
        """Class A if the target holds every value of the source."""
        factor, (low, high) = per_second(target) // per_second(source), self.bounds(target)
        holds_all = factor > 0 and all(low <= end * factor <= high for end in self.bounds(source))
        return Conversion("A" if holds_all else "B", self._rescale, is_lossless=holds_all)

    def _rescale(self, build: NodeBuilder, node: Node, ticks: Node) -> Node:
        source, target = node.args[0].type.element, node.type.element
        return rescaled(build, ticks, unit_of(source), unit_of(target), self.bounds(target))

    def range_of(self, type_: Type) -> str:
        low, high = (self.spelled(type_, end) for end in self.bounds(type_))
        return f"{type_} runs from {low} to {high}"

    def spelled(self, type_: Type, ticks: int) -> str:
        """As the adapter to `str` has it."""
        raise NotImplementedError

    def to_text(self, type_: Type, value: Any) -> str:
        return self.spelled(type_, self.to_physical(type_, value))

    def nanoseconds(self, type_: Type, value: Any) -> int:
        """Of one of Python's own objects."""
        raise NotImplementedError

    def to_physical(self, type_: Type, value: Any) -> int:
        # pandas' objects have a finer or a wider count than their base class shows.
        if hasattr(value, "asm8"):
            return self.ticks(type_, int(value.asm8.view("i8")) * 10**9 // PER_SECOND[value.unit])
        return self.ticks(type_, self.nanoseconds(type_, value))

    def steps_for_subclass(self, type_: Type, value: Any) -> list[Callable[[Any], Any]] | None:
        is_own = hasattr(value, "asm8") and value == value and self.type_of(value) is type_
        return [functools.partial(self.to_physical, type_)] if is_own else None

    def ticks(self, type_: Type, nanoseconds: int) -> int:
        count, rest = divmod(nanoseconds, 10**9 // per_second(type_))
        if rest:
            raise ValueError("its unit is too coarse for the part of a second")
        if not self.bounds(type_)[0] <= count <= self.bounds(type_)[1]:
            raise ValueError(self.range_of(type_))
        return count

    def store_steps(self, type_: Type) -> list[Callable[[Any], Any]]:
        """From a `timedelta` to its count, if that is within bounds."""
        if per_second(type_) < 10**6:
            return [in_microseconds, (1000).__mul__, functools.partial(self.ticks, type_)]
        low, high = self.bounds(type_)
        scale = [(1000).__mul__] * (unit_of(type_) == "ns")
        return [in_microseconds, *scale, range(low, high + 1).index, low.__add__]

    def load_steps(self, type_: Type, *steps: Callable[[Any], Any]) -> list[Callable[[Any], Any]]:
        """From a count to a `timedelta`, and on through `steps`."""
        if unit_of(type_) != "ns":
            return [(MICROSECOND * (10**6 // per_second(type_))).__mul__, *steps]

        def load(ticks: int) -> Any:
            if ticks % 1000:
                return self._with_nanoseconds(type_, ticks)
            return functools.reduce(lambda value, step: step(value), steps, MICROSECOND * (ticks // 1000))

        return [load]

    def _with_nanoseconds(self, type_: Type, ticks: int) -> Any:
        try:
            return self.to_pandas(type_, np.array([ticks]), None)[0]
        except ImportError:
            raise UnsupportedError(
                f"only pandas has an object for the nanoseconds of {self.spelled(type_, ticks)}; install it, or convert "
                "the value with `as str`"
            ) from None

    def to_numpy(self, type_: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        return super().to_numpy(type_, physical) if type_.dtype == object else physical.view(type_.dtype)


@functools.lru_cache(maxsize=TYPES_KEPT)
def stored_as(meant: Type, unit: str, count: int = 1, physical: Type = I64) -> Type:
    """Counts of which each is `count` of the unit."""
    return stored(meant, physical, unit, count)


def unit_parameter(kind: str, parameters: Sequence[object]) -> str:
    if (unit := parameters[0] if parameters else "us") not in PER_SECOND:
        raise TypeMismatch(f"the unit of a {kind} is s, ms, us or ns, not {shorten(unit)}")
    return str(unit)


def unit_in_python(values: Sequence[Any]) -> str:
    """That of Python's own objects, or the finest of pandas'."""
    classes = set(map(type, values))
    if not any(hasattr(class_, "asm8") for class_ in classes):
        return "us"
    units = set(map(getattr, values, ["unit"] * len(values), ["us"] * len(values)))
    return max(units, key=PER_SECOND.__getitem__)


def with_nat(physical: np.ndarray[Any, Any], mask: np.ndarray[Any, Any] | None) -> np.ndarray[Any, Any]:
    """Counts that pandas may write to, with its mark for None."""
    if mask is not None and mask.any():
        return np.where(mask, -(2**63), physical)
    return physical if physical.flags.writeable else physical.copy()


def fraction_nanoseconds(digits: str | None) -> int:
    if (digits := digits or "")[9:].strip("0"):
        raise ValueError("its unit is too coarse for the part of a second")
    return int(digits[:9].ljust(9, "0"))
