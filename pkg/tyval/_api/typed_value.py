"""`Value`, one typed value; and results as plain Python data."""

from __future__ import annotations

import copy
import copyreg
import itertools
import operator
from typing import Any

import numpy as np

from tyval._base.errors import TypeMismatch
from tyval._base.host_values import Ext, JsonString, Variant
from tyval._base.public import public
from tyval._core.columns.column import Column
from tyval._core.columns.survey import with_text_as
from tyval._core.runs.run import Run
from tyval._core.values.nested import changed_within
from tyval._core.values.value import Box, describe, register_classes
from tyval._engine.execution.results import detached
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt, identity
from tyval._engine.ieee import in_ieee
from tyval._interop.aggregates import as_json_data, python_values
from tyval._interop.exporters import to_numpy
from tyval._interop.forms import as_column
from tyval._interop.inference import infer
from tyval._interop.libraries import known
from tyval._interop.masks import filled, is_array, read_only, rearranged, split_mask, values_of
from tyval._interop.tables import named_inputs
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.family import to_physical
from tyval._language.types.leaves import is_aggregate
from tyval._language.types.scalars import SCALARS, U64, integer_of, is_heap, is_real, lane_count

_NUMBER_CARRIERS = ("u64", "i64", "f64")


@public
class Value(Box):
    """One scalar with its exact type. Without `type`, that comes from the object; with it, the boundary adapts.

    >>> tv.Value("200", "u8").to("f16")
    Value(200.0, 'f16')
    """

    __slots__ = ()

    @in_ieee
    def __init__(self, obj: Any, type: object = None) -> None:
        if type is not None:
            target = Type(type)
        elif obj is None:
            target = U64
        else:
            target = infer(obj)[0]
            if len(target.shape) == 1:
                target = SCALARS.get(f"vec_{target.element}", target)
        if target.kind == "tensor" or is_aggregate(target):
            hint = "; convert(value, type) checks and converts Python's own data" * target._nests
            raise TypeMismatch(f"a Value holds one scalar, not {target}{hint}", target=target)
        if target.kind == "register" and isinstance(obj, tuple | list | np.ndarray):
            lanes = adapt(Run(DEFAULT_SETTINGS), obj, Type(f"{target.part}[{lane_count(target)}]"))
            self._fill_bytes(describe(target), lanes.tobytes())
        elif target.kind == "register" and isinstance(obj, bytes | int):
            word = adapt(Run(DEFAULT_SETTINGS), obj, SCALARS["u128"])
            self._fill_bytes(describe(target), word.to_bytes(16, "little"))
        else:
            held = adapt(Run(DEFAULT_SETTINGS), obj, target, is_one_value=True)
            self._fill(describe(target), detached(held, target))

    @property
    def type(self) -> Type:
        """Its exact type."""
        return self._type

    @property
    def carrier(self) -> str:
        """The name of the representation that holds it: "u64" for a `u8`, and for the bits of an `f16` too."""
        return self._carrier

    @property
    def bits(self) -> int | None:
        """The carrier's bits as an unsigned integer; None for None and for what lies on the heap."""
        if self._carrier == "none" or is_heap(self._type):
            return None
        if self._carrier == "i64":
            return int(to_physical(self._type, self._unboxed())) % 2**64
        return int.from_bytes(self._bytes(), "little") & (1 << self._type.bits) - 1

    @in_ieee
    def item(self) -> Any:
        """The Python value; for a register, the tuple of its lanes."""
        if self._type.kind == "register" and self._carrier != "none":
            return tuple(np.frombuffer(self._bytes(), self._type.part.dtype).tolist())
        held = detached(self._unboxed(), self._type)
        return as_json_data(held) if self._type.kind == "json" else held

    @in_ieee
    def to(self, type: object) -> Value:
        """The value through the boundary adapter to another type, as `as` converts it."""
        from tyval._api.adapters import convert

        target = Type(type)
        made = Value.__new__(Value)
        made._fill(describe(target), convert(self, target))
        return made

    def satisfies_slot(self, type: object) -> bool:
        """Whether its carrier is one that may hold a value of that type. This says nothing of the value's range."""
        slot, carrier = Type(type), self._carrier
        if carrier == "none":
            return True
        if carrier in _NUMBER_CARRIERS and not self._type._family:
            if not is_real(slot) or slot.bits > 64:
                return False
            if slot.kind == "float":
                return carrier == "f64" or (carrier == "u64" and slot.bits < 64)
            return carrier == "u64" or carrier == integer_of(64, slot.signed).name
        return slot.kind == "register" if carrier == "reg128" else slot is self._type

    def _key(self) -> tuple[Type, Any]:
        item = self._unboxed() if is_heap(self._type) else self.bits
        if self._type.kind == "handle":
            return self._type, id(item)
        return self._type, item.tobytes() if isinstance(item, np.ndarray) else item

    def __eq__(self, other: object) -> bool:
        """Equal values have one type and the same bits; handles hold the same object."""
        return isinstance(other, Value) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._type if self._type.kind == "json" else self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        is_plain = self._carrier != "none" and not is_heap(self._type)
        return Value._restore, (self._type.name, is_plain, self._bytes() if is_plain else self._unboxed())

    @classmethod
    def _restore(cls, type_name: str, is_plain: bool, stored: Any) -> Value:
        made = Value.__new__(Value)
        (made._fill_bytes if is_plain else made._fill)(describe(Type(type_name)), stored)
        return made

    @classmethod
    def _restore_json_string(cls, text: str) -> JsonString:
        return JsonString(text)

    @in_ieee
    def __repr__(self) -> str:
        return f"Value({self.item()!r}, {self._type.name!r})"


register_classes(Value, Ext)
# Pickles name only public paths.
copyreg.pickle(JsonString, lambda text: (Value._restore_json_string, (str(text),)))


_HOLDERS = JsonString, np.ndarray, np.generic, Value, Variant, tuple


def as_numpy(column: Any) -> Any:
    """Any library's array as an ndarray, which is masked if it can hold None."""
    imported = as_column(column)
    element = imported.type._meant
    if element._nests or element is not imported.type or (is_heap(element) and not imported.is_strided):
        whole = identity(tensor_of(element, (None,) * max(imported.ndim, 1)))
        (imported,) = whole.outputs(Run(DEFAULT_SETTINGS), [imported])
    return to_numpy(imported, element)


@public
@in_ieee
def to_python(result: Any, /) -> Any:
    """Any result as Python data: arrays become nested lists, with None where they are masked.

    >>> tv.to_python(tv.evaluate("x + 1", {"x": [1, None]}))
    [2, None]
    """
    if isinstance(result, Value):
        return to_python(result.item())
    if isinstance(result, JsonString):
        return str(result)
    if isinstance(result, Variant):
        return Variant(result.name, *map(to_python, result.fields))
    if isinstance(result, tuple):
        return tuple(map(to_python, result))
    if isinstance(result, dict) and any(isinstance(item, _HOLDERS) or known(item)[0] for item in result.values()):
        return {name: to_python(item) for name, item in result.items()}
    if isinstance(result, list | dict):
        return changed_within(result, _HOLDERS, to_python)
    if known(result)[1] in ("DataFrame", "Table", "RecordBatch"):
        return {name: to_python(column) for name, column in named_inputs(result).items()}
    if known(result)[0]:
        result = as_numpy(result)
    if not isinstance(result, np.ndarray | np.generic):
        return result
    column = as_column(np.asanyarray(result))
    element = SCALARS["handle"] if column.dtype == object else column.type
    if element._meant is not element:
        flat = adapt(Run(DEFAULT_SETTINGS), column.reshape(-1), element := element._meant)
        column = Column(values_of(flat), column.reshape(-1).nulls).reshape(column.shape)
    values = python_values(column, element)
    classes = set(map(type, values.flat)) if element.kind in ("handle", "register") else set()
    if JsonString in classes:
        values = with_text_as(values, str)
    if any(issubclass(class_, np.ndarray | Value | Variant) for class_ in classes):
        is_present = np.fromiter(map(operator.is_not, values.flat, itertools.repeat(None)), bool).reshape(values.shape)
        are_vecs = classes <= {np.ndarray, type(None)} and _hold_plain_numbers(values[is_present])
        unpack: Any = np.ndarray.tolist if are_vecs else to_python
        # Widening a signalling NaN raises a flag, which the ufunc around it would report.
        with np.errstate(invalid="ignore"):
            values = np.frompyfunc(unpack, 1, 1)(values, out=np.full(values.shape, None), where=is_present)
    return changed_within(values.tolist(), _HOLDERS, to_python) if classes & {list, dict} else values.tolist()


def _hold_plain_numbers(arrays: Any) -> bool:
    return all(dtype.char in "?bhilqBHILQefd" for dtype in set(map(operator.attrgetter("dtype"), arrays)))


def as_argument(result: Any, type_: Type) -> Any:
    """A result as an argument of the same value, through which nothing can change the original."""
    if is_array(result) and result.dtype == object and type_.has_tensor:
        rows = filled(result, None).ravel()
        return np.fromiter((as_argument(row, type_.element) for row in rows), object, rows.size).reshape(result.shape)
    if result is None or type_.kind in ("ext", "handle"):
        return result
    if type_.kind == "json":
        return as_json_data(copy.deepcopy(result))
    if type_.kind == "tuple":
        return tuple(map(as_argument, result, type_.fields))
    if isinstance(result, Variant):
        return Variant(result.name, *map(as_argument, result.fields, dict(type_.constructors)[result.name]))
    if is_array(result) and type_.element._family:
        return Column(read_only(values_of(result)), split_mask(result)[1], type_.element)
    return rearranged(read_only, result) if is_array(result) else result
