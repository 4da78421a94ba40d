"""Which library a call's columns came from, and its results as that library's own columns."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import UnsupportedError, shorten
from tyval._core.columns.column import Column
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt, identity
from tyval._interop.aggregates import python_values
from tyval._interop.exporters import has_arrow_form, has_own_fill_value, to_arrow, to_numpy, to_pandas, with_fill_value
from tyval._interop.forms import is_array_like
from tyval._interop.importers import import_array
from tyval._interop.labels import require_same_labels
from tyval._interop.libraries import known, known_class
from tyval._interop.masks import is_array, is_laid_out, split_mask, values_of, with_mask
from tyval._interop.tables import Table
from tyval._language.types.base import is_nested, tensor_of
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import C64, F16, F32, F64, HANDLE, JSON, SCALARS, is_narrow, takes_last_axis

if TYPE_CHECKING:
    from collections.abc import Container, Mapping, Sequence

    from tyval._engine.execution.runner import Runner
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

_UNKNOWN = {("", "")}
_SCALARS = {int, float, bool, str}
_PLAIN = _SCALARS | {np.ndarray, dict, list}
_PRECEDENCE = ("pandas", "polars", "pyarrow")
_HINTS = {"json": "to_json(x)", "complex": "real(x) and imag(x)", "integer": "x as str, or a narrower type"}


class Origin:
    def __init__(
        self,
        library: str,
        table_class: str = "",
        is_chunked: bool = False,
        index: Any = None,
        masked: Sequence[Any] = (),
        unlabelled: Container[str] = (),
    ) -> None:
        self.library, self._table_class, self._is_chunked = library, table_class, is_chunked
        self._index, self._masked, self._unlabelled = index, masked, unlabelled

    @property
    def gives_tables(self) -> bool:
        return bool(self._table_class)

    def with_index(self, index: Any) -> Origin:
        return Origin(self.library, self._table_class, self._is_chunked, index, unlabelled=self._unlabelled)

    def columns(self, values: Mapping[str, Any], types: Mapping[str, Type]) -> dict[str, Any]:
        """Each value of one axis becomes a column. Scalars and matrices stay as they are."""
        seen: dict[int, Array] = {}
        return {name: self._column(name, value, types[name], seen) for name, value in values.items()}

    def present(self, outputs: Sequence[Any], types: Mapping[str, Type]) -> Any:
        """What a call gives: the one output; or for several, a table if it came from one and they fit, else a dict."""
        if len(outputs) == 1:
            ((name, type_),) = types.items()
            return self._column(name, outputs[0], type_, {})
        columns = self.columns(dict(zip(types, outputs, strict=True)), types)
        are_columns = all(known(column)[1] in ("Series", "Array", "ChunkedArray") for column in columns.values())
        if not (self._table_class and are_columns and len(set(map(len, columns.values()))) == 1):
            return columns
        library = sys.modules[self.library]
        if self.library == "pyarrow":
            return getattr(library, self._table_class).from_pydict(columns)
        return library.DataFrame(columns, copy=False) if self.library == "pandas" else library.DataFrame(columns)

    def _column(self, name: str, value: Any, type_: Type, seen: dict[int, Array]) -> Any:
        if type_.element is JSON and is_array(value) and value.dtype == F64.dtype:
            type_ = tensor_of(F64, type_.shape)
        element = type_.element
        if element.kind == "tuple" and isinstance(value, tuple):
            return tuple(self._column(name, *pair, seen) for pair in zip(value, element.fields, strict=True))
        if self.library == "numpy":
            return with_fill_value(to_numpy(value, type_), self._masked if type(value) is Column else ())
        if not is_array(value) or value.ndim != 1 or (element.kind == "vec" and value.dtype != object):
            return to_numpy(value, type_)
        if is_nested(element):
            return self._nested_column(name, value, element)
        if self.library != "pandas":
            return self._arrow_column(name, *_widened(value, element))
        # A Series can be written to, so no two may share memory.
        if not is_laid_out(value):
            owner = _owner(values_of(value))
            value = value.copy() if id(owner) in seen else value
            seen[id(owner)] = owner
        return self._series(name, to_pandas(*_widened(value, element)))

    def _series(self, name: str, values: Any) -> Any:
        if self._index is None or len(self._index) != len(values) or name in self._unlabelled:
            return values
        # Given no dtype, pandas would guess one for objects.
        series = sys.modules["pandas"].Series
        return series(values, self._index, values.dtype, None if name == "result" else name, copy=False)

    def _nested_column(self, name: str, column: Any, element: Type) -> Any:
        from tyval._interop import nested_results as nested

        library, run = sys.modules[self.library], Run(DEFAULT_SETTINGS)
        if self.library == "pyarrow" and (part := nested.part_without_form(element, self.library)):
            raise _no_arrow_form(name, element, part)
        if not nested.gives_arrow(self.library, element):
            objects = with_mask(*split_mask(column))
            if self.library == "pandas":
                return self._series(name, to_pandas(objects, element))
            return self._arrow_column(name, objects, element)
        if not is_laid_out(column):
            column = nested.column_of(adapt(run, import_array(column), tensor_of(element, (None,))), element)
        array = nested.nested_to_arrow(run, column, self.library, _widened)
        if self.library == "polars":
            series = _polars_series(library, name, array, element)
            dtype = nested.with_enums(library, series.dtype, element)
            return series if dtype == series.dtype else series.cast(dtype)
        import pyarrow as pa

        if self.library == "pandas":
            return self._series(name, library.arrays.ArrowExtensionArray(pa.array(array)))
        return pa.chunked_array([pa.array(array)]) if self._is_chunked else pa.array(array)

    def _arrow_column(self, name: str, column: Array, element: Type) -> Any:
        library = sys.modules[self.library]
        if self.library == "polars":
            if (levels := levels_of(element)) and levels.is_ordered:
                # Polars reads any dictionary but its own as a Categorical.
                codes = library.Series(to_arrow(column, element._physical))
                return library.Series(name, levels.names, library.Enum(levels.names)).gather(codes)
            if has_arrow_form(element):
                return _polars_series(library, name, to_arrow(column, element), element)
            return library.Series(name, python_values(column, element).tolist(), library.Object)
        if element.kind == "register":
            values, mask = split_mask(column)
            lanes, nulls = values["lanes"], None if mask is None else library.array(mask)
            array = library.FixedSizeListArray.from_arrays(library.array(lanes.ravel()), lanes.shape[1], mask=nulls)
        elif not has_arrow_form(element) or (element.kind == "integer" and element.bits > 64):
            raise _no_arrow_form(name, element, element)
        else:
            array = library.array(to_arrow(column, element))
        return library.chunked_array([array]) if self._is_chunked else array


def _no_arrow_form(name: str, element: Type, part: Type) -> UnsupportedError:
    hint = f"; write {_HINTS[part.kind]}" if part.kind in _HINTS else ""
    held = f"{shorten(name)} {'is' if part is element else 'holds'} {part}"
    return UnsupportedError(f"{held}, which no Arrow column holds{hint}")


def _polars_series(polars: Any, name: str, array: Any, element: Type) -> Any:
    try:
        return _quick_series(polars, name, array)
    except polars.exceptions.ComputeError as error:
        reason = str(error).partition("\n")[0]
        raise UnsupportedError(f"{shorten(name)} is {element}, which Polars refuses: {reason}") from None


def _quick_series(polars: Any, name: str, array: Any) -> Any:
    """The constructor tries many classes before Arrow's protocol, which takes longer than a small call does."""
    try:
        made = polars._plr.PySeries.from_arrow_c_array(array)
        made.rename(name)
        return polars.Series._from_pyseries(made)
    except AttributeError:
        return polars.Series(array).alias(name)


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _widened(column: Array, element: Type) -> tuple[Array, Type]:
    """Tables lack ml_dtypes' numbers and custom formats, so these become the next type that holds them exactly."""
    if element.kind in ("float", "complex") and is_narrow(element) and element is not F16:
        wide = F32 if element.kind == "float" else C64
        return identity(element, wide).outputs(Run(DEFAULT_SETTINGS), [column])[0], wide
    if element.kind == "integer" and element.bits < 8:
        wider = SCALARS["i8" if element.signed else "u8"]
        return adapt(Run(DEFAULT_SETTINGS), column, wider), wider
    return column, element


def exported(origin: Origin | None, values: dict[str, Any], types: Mapping[str, Type]) -> dict[str, Any]:
    """Named results as their caller gets them. `values` may be changed."""
    if origin:
        return origin.columns(values, types)
    for name, value in values.items():
        if type(value) not in _SCALARS:
            values[name] = to_numpy(value, types[name])
    return values


def origin_of(runner: Runner, values: Sequence[Any], inputs: object = None) -> Origin | None:
    """None for plain arrays and Python's own values. It refuses inputs whose labels differ."""
    classes = set(map(type, values))
    if classes <= _PLAIN:
        return None
    if tuple not in classes and set(map(known_class, classes)) <= _UNKNOWN:
        return _masked_origin(values)
    rows: list[tuple[str, Any]] = []
    wholes: list[tuple[str, Any]] = []
    pending = [
        (param.attr, param.type, value) for param, value in zip(runner.labelled_inputs, values, strict=True) if param
    ]
    for name, declared, value in pending:
        if type(value) is tuple and declared.kind == "tuple":
            pending += [(f"{name}[{at}]", *pair) for at, pair in enumerate(zip(declared.fields, value, strict=False))]
        elif declared is not HANDLE and is_array_like(value, declared):
            is_one = takes_last_axis(declared) and getattr(getattr(value, "dtype", None), "kind", "O") in "iuf"
            (wholes if declared.has_tensor or is_one else rows).append((name, value))
    require_same_labels(rows)
    require_same_labels(wholes)
    # Beside rows, a tensor is a look-up table, and says nothing of the results.
    given = [(*known(value), value) for _, value in rows or wholes]
    if any(class_ == "DataFrame" for _, class_, _ in given):
        return None
    for wanted in _PRECEDENCE:
        if columns := [value for library, _, value in given if library == wanted]:
            kinds = [known(column)[1] for column in columns]
            index = columns[kinds.index("Series")].index if wanted == "pandas" and "Series" in kinds else None
            table_class = inputs.class_ if isinstance(inputs, Table) else ""
            return Origin(wanted, table_class, "ChunkedArray" in kinds, index, unlabelled=runner.unlabelled_outputs)
    return _masked_origin([value for _, _, value in given])


def _masked_origin(values: Sequence[Any]) -> Origin | None:
    """Results keep the fill values of masked arrays."""
    masked = [value for value in values if has_own_fill_value(value)]
    return Origin("numpy", masked=masked) if masked else None
