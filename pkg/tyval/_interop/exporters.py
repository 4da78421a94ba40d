"""Results as other libraries' arrays. Numbers are not copied.

A kind of type goes out by its row in `_EXPORTS`, which gives its forms in NumPy, Arrow and pandas.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import TypeMismatch
from tyval._base.host_values import Variant
from tyval._core.columns.arrow import Exported, text_layout
from tyval._core.columns.column import Column
from tyval._core.columns.encodings import as_bits, validity_of
from tyval._core.columns.sinks import OffsetSink, Sink, ViewSink
from tyval._core.columns.survey import pack_lists, pack_text
from tyval._interop.aggregates import python_values
from tyval._interop.importers import ARROW_NUMBERS, import_array
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.masks import is_laid_out, split_mask, values_of, with_mask, zeroed_under_mask
from tyval._language.types.family import levels_of, presented
from tyval._language.types.scalars import BOOL, I8, I16, I32, STR

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

_NUMBER_FORMATS = {name: format_ for format_, name in ARROW_NUMBERS.items()}
_FILL_FAMILIES = dict.fromkeys("iufc", "numbers") | dict.fromkeys("UT", "text")
_PANDAS_MASKED = {"b": "BooleanArray", "i": "IntegerArray", "u": "IntegerArray", "f": "FloatingArray"}


class _ArrowParts(NamedTuple):
    format: str
    buffers: tuple[Array, ...]
    """Those after the bits of validity."""
    children: dict[str, Exported] | None = None
    levels: Exported | None = None


def masked_array(values: Array, mask: Array | None, element: Type | None = None) -> Array:
    if mask is None:
        return values
    if values.dtype.names:
        marks = np.repeat(mask[..., None], np.ma.make_mask_descr(values.dtype).itemsize, -1)
        mask = np.ascontiguousarray(marks).view(np.ma.make_mask_descr(values.dtype))[..., 0]
        # For a record, NumPy works out a default fill, which overflows lanes of f16.
        with np.errstate(over="ignore"):
            made: Any = values.view(np.ma.MaskedArray)
    else:
        made = values.view(np.ma.MaskedArray)
    made._mask, made._sharedmask = mask, False
    # NumPy's default fill does not fit every dtype.
    made._fill_value = np.zeros((), values.dtype) if values.dtype != object else np.array(None)
    return made  # type: ignore[no-any-return]


def _contiguous(values: Array, dtype: Any) -> Array:
    flags = values.flags
    return (
        values if flags.c_contiguous and flags.aligned and values.dtype == dtype else np.array(values, dtype, order="C")
    )


def _arrow_numbers(values: Array, element: Type) -> _ArrowParts:
    return _ArrowParts(_NUMBER_FORMATS[element.name], (_contiguous(values, element.dtype),))


def _arrow_bools(values: Array, element: Type) -> _ArrowParts:
    return _ArrowParts("b", (as_bits(values),))


def _arrow_text(values: Array, element: Type) -> _ArrowParts:
    return _ArrowParts("U" if element.kind == "str" else "Z", pack_text(values))


def _arrow_lists(values: Array, element: Type) -> _ArrowParts:
    offsets, items = pack_lists(values, element.part.dtype)
    return _ArrowParts("+L", (offsets,), {"item": to_arrow(items, element.part)})


def _pandas_objects(values: Array, mask: Array | None, element: Type) -> Any:
    if values.dtype.kind == "V":
        return python_values(Column(values, mask), element)
    objects = values.astype(object)
    if mask is not None:
        objects[mask] = None
    return objects


def _pandas_numbers(values: Array, mask: Array | None, element: Type) -> Any:
    import pandas as pd

    if values.dtype.kind == "V" or (mask is not None and values.dtype.kind not in _PANDAS_MASKED):
        return _pandas_objects(values, mask, element)
    values = values if values.flags.writeable else values.copy()
    if mask is None:
        return values
    class_ = getattr(pd.arrays, _PANDAS_MASKED[values.dtype.kind])
    merges_nan = values.dtype.kind == "f" and _merges_nan_with_na(pd)
    mask = np.logical_or(is_nan := np.isnan(values), mask, out=is_nan) if merges_nan else mask.copy()
    return class_(values.astype(np.float32) if values.dtype == np.float16 else values, mask)


def _merges_nan_with_na(pandas: Any) -> bool:
    """From version 3, and unless it is told otherwise, pandas has one missing value in its nullable floats."""
    try:
        return not pandas.get_option("future.distinguish_nan_and_na")
    except pandas.errors.OptionError:
        return False


def _pandas_text_dtype() -> Any:
    import pandas as pd

    dtype = pd.api.types.pandas_dtype("str")
    return dtype if isinstance(dtype, pd.StringDtype) else pd.StringDtype()


def _pandas_text(values: Array, mask: Array | None, element: Type) -> Any:
    import pandas as pd

    if (dtype := _pandas_text_dtype()).storage != "pyarrow":
        return pd.array(_pandas_objects(values, mask, element), dtype, copy=False)
    import pyarrow as pa

    return pd.array(pa.array(to_arrow(with_mask(values, mask), element)), dtype, copy=False)


def _arrow_logical(values: Array, element: Type) -> _ArrowParts:
    assert element._family is not None
    laid_out = element._family.arrow_values(element, _contiguous(values, element._physical.dtype))
    return _ArrowParts(element._family.arrow_format(element), (laid_out,))


def _pandas_logical(values: Array, mask: Array | None, element: Type) -> Any:
    assert element._family is not None
    own = element._family.to_pandas(element, values, mask)
    return python_values(Column(values, mask), element) if own is None else own


def _numpy_logical(values: Array, mask: Array | None, element: Type) -> Array:
    if mask is not None and element.dtype == object:
        # What lies under a mask may be no value of the type.
        values = values_of(zeroed_under_mask(Column(values, mask)))
    return masked_array(presented(element, values), mask, element)


def _arrow_levels(codes: Array, element: Type) -> _ArrowParts:
    """Signed indices, which Arrow's format advises."""
    levels = levels_of(element)
    assert levels is not None
    if not levels.is_ordered:
        return _arrow_text(presented(element, codes), STR)
    index = next(type_ for type_ in (I8, I16, I32) if len(levels.names) <= 2 ** (type_.bits - 1))
    return _arrow_numbers(codes, index)._replace(levels=to_arrow(levels.array, STR))


def _pandas_levels(codes: Array, mask: Array | None, element: Type) -> Any:
    import pandas as pd

    levels = levels_of(element)
    assert levels is not None
    signed = codes.astype(np.min_scalar_type(-1 - len(levels.names)))
    if mask is not None:
        signed |= -mask.view(np.int8)
    return pd.Categorical.from_codes(signed, dtype=pd.CategoricalDtype(levels.names, levels.is_ordered))


class _Export(NamedTuple):
    """Each takes the values as the engine stores them; `numpy` and `pandas` take their mask too."""

    arrow: Callable[[Array, Type], _ArrowParts] | None = None
    pandas: Callable[[Array, Array | None, Type], Any] = _pandas_objects
    numpy: Callable[[Array, Array | None, Type], Array] = masked_array


_EXPORTS = {
    "bool": _Export(_arrow_bools, _pandas_numbers),
    "integer": _Export(_arrow_numbers, _pandas_numbers),
    "float": _Export(_arrow_numbers, _pandas_numbers),
    "complex": _Export(None, _pandas_numbers),
    "registered": _Export(None, _pandas_numbers),
    "str": _Export(_arrow_text, _pandas_text),
    "bytes": _Export(_arrow_text),
    "vec": _Export(_arrow_lists),
}
_AS_OBJECTS = _Export()
_LOGICAL = _Export(_arrow_logical, _pandas_logical, _numpy_logical)
_LEVELS = _Export(_arrow_levels, _pandas_levels, _numpy_logical)


@functools.lru_cache(maxsize=256)
def _export_of(element: Type) -> _Export:
    if levels_of(element):
        return _LEVELS
    return _LOGICAL if element._family else _EXPORTS.get(element.kind, _AS_OBJECTS)


def to_numpy(result: Any, type_: Type) -> Any:
    """A result with each of its tensors as NumPy's users get it: masked, if it may have None in it."""
    element = type_.element
    if type(result) is np.ndarray:
        # Only a logical type has another form than its storage.
        return _export_of(element).numpy(result, None, element) if element._family else result
    if type(result) is Column:
        return _export_of(element).numpy(result.values, result.mask, element)
    if element.kind == "tuple" and result is not None:
        return tuple(map(to_numpy, result, element.fields))
    if element.kind == "sum" and element.has_tensor and result is not None:
        return Variant(result.name, *map(to_numpy, result.fields, dict(element.constructors)[result.name]))
    return result


def has_own_fill_value(masked: Any) -> bool:
    """Whether it is a masked array for which someone chose one.

    NumPy notes its default in an array that is only looked at, and ours is zero.
    """
    if not is_numpy_masked(masked) or masked._fill_value is None:
        return False
    if masked.dtype.kind not in _FILL_FAMILIES or not masked._fill_value:
        return False
    default = np.array(np.ma.default_fill_value(masked.dtype))
    with np.errstate(over="ignore"):
        return np.asarray(masked._fill_value).item() not in (default.item(), default.astype(masked.dtype).item())


def with_fill_value(result: Any, inputs: Iterable[Any]) -> Any:
    """A new result, which if it is masked gets the first fill value of the inputs' own that its dtype holds."""
    for given in inputs:
        if not (has_own_fill_value(given) and is_numpy_masked(result)):
            continue
        if _FILL_FAMILIES[given.dtype.kind] != _FILL_FAMILIES.get(result.dtype.kind):
            continue
        fill = np.asarray(given._fill_value)
        with np.errstate(all="ignore"):
            held = (fill.real if fill.dtype.kind == "c" != result.dtype.kind else fill).astype(result.dtype)
        if held.item() == fill.item() or (held != held and fill != fill):
            result._fill_value = held
            break
    return result


def store_mask(out: Any, mask: Array | None) -> None:
    """Give the caller's array the mask of the result that it holds, if it is a masked array."""
    if not is_numpy_masked(out):
        return
    wanted = np.broadcast_to(False if mask is None else mask, out.shape)
    if out.hardmask and (import_array(out).mask & ~wanted).any():
        raise TypeMismatch("`out` has a hard mask, which would hide some of the results; call its soften_mask() first")
    out.mask = wanted


def has_arrow_form(element: Type) -> bool:
    return _export_of(element).arrow is not None


def to_arrow(column: Array | Column, element: Type) -> Exported:
    """An array that any consumer of the PyCapsule interface takes."""
    if type(column) is Column and is_laid_out(column):
        parts = _ArrowParts(*text_layout(column))
    else:
        export = _export_of(element).arrow
        assert export is not None
        values: Any = column if element is BOOL else values_of(column)
        parts = export(values, element)
    format_, buffers, children, levels = parts
    nulls, valid = validity_of(column)
    return Exported(format_, len(column), nulls, (valid, *buffers), children, levels)


def to_pandas(column: Array | Column, element: Type) -> Any:
    """An ndarray or an extension array that shares nothing with an input. A mask gives it a nullable dtype."""
    parts: tuple[Any, Any] = (column, None) if is_laid_out(column) else split_mask(column)
    return _export_of(element).pandas(*parts, element)


def sink_for(library: str, element: Type) -> type[Sink] | None:
    """What writes a column of this type in the layout that the library keeps it in, if that is not an array.

    Beside any sink, a column's nulls are written as bits. `Sink` itself asks for no more, but that bools are too.
    """
    if element.kind not in ("str", "bytes") or library == "numpy":
        return Sink if library in ("polars", "pyarrow") else None
    if library == "pandas" and (element.kind == "bytes" or _pandas_text_dtype().storage != "pyarrow"):
        return None
    return ViewSink if library == "polars" else OffsetSink
