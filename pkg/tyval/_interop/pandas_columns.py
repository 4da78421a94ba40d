"""pandas' columns, in and out. Whether one can hold None follows from its dtype, never from its values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tyval._base.errors import ConversionError, TypeMismatch, UnsupportedError
from tyval._core.columns.chunks import pack_text
from tyval._interop.arrow import Piece, assemble, import_column, read_capsules
from tyval._interop.arrow_export import export_column
from tyval._interop.masks import read_only, split_mask
from tyval._language.types.scalars import STR

if TYPE_CHECKING:
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

_MASKED = {
    "b": pd.arrays.BooleanArray, "i": pd.arrays.IntegerArray, "u": pd.arrays.IntegerArray, "f": pd.arrays.FloatingArray,
}  # fmt: skip


def import_pandas(value: Any) -> tuple[Any, Array | None]:
    """The data and the mask of a Series, an Index, an extension array, or a frame of one dtype."""
    if isinstance(value, pd.DataFrame):
        dtypes = set(value.dtypes)
        if len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes):
            raise TypeMismatch("a frame is a matrix only if its columns have one NumPy dtype; use to_numpy(dtype)")
        return read_only(value.to_numpy()), None
    dtype = value.dtype
    if isinstance(dtype, np.dtype):
        data = read_only(np.asarray(value.to_numpy()))
        return data, np.zeros(len(data), bool) if dtype.kind == "O" else None
    array = value if isinstance(value, pd.api.extensions.ExtensionArray) else value.array
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        data, mask = import_column(*read_capsules(array.__arrow_array__()))
        return data, np.zeros(data.shape, bool) if mask is None else mask
    if isinstance(array, pd.arrays.BooleanArray | pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        return read_only(array._data), read_only(array._mask)
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(array)
    if isinstance(dtype, pd.StringDtype):
        return assemble([_packed(np.asarray(array, object))], STR.dtype, np.asarray(array.isna()))
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        raise UnsupportedError(f"dates, durations and decimals are not supported, and got a column of {dtype}")
    if isinstance(array, pd.arrays.SparseArray | pd.arrays.NumpyExtensionArray):
        return import_pandas(pd.Series(np.asarray(array), copy=False))
    raise UnsupportedError(f"no tyval type holds a column of {dtype}")


def _packed(texts: Array) -> Piece:
    try:
        offsets, data = pack_text(texts)
    except UnicodeEncodeError:
        raise ConversionError("the column's text has a lone surrogate") from None
    return Piece(offsets, [data])


def _categorical(array: Any) -> tuple[Any, Array | None]:
    categories, codes = array.categories, np.ascontiguousarray(array.codes)
    if categories.inferred_type == "string":
        entries, dtype = _packed(np.asarray(categories, object)), STR.dtype
    else:
        values = import_pandas(categories)[0]
        values = values if isinstance(values, np.ndarray) else values.joined()
        values = values if isinstance(values, np.ndarray) else categories.to_numpy(object)
        dtype = values.dtype.newbyteorder("=")
        entries = Piece(np.ascontiguousarray(values, dtype))
    data, mask = assemble([entries._replace(indices=codes)], dtype, codes < 0)
    if isinstance(data, np.ndarray):
        data[mask] = None
    return data, mask


def export_pandas(column: Array, element: Type) -> Any:
    """An ndarray or an extension array that shares nothing with an input. A masked column gets a nullable dtype."""
    data, mask = split_mask(column)
    if element is STR:
        dtype = pd.api.types.pandas_dtype("str")
        dtype = dtype if isinstance(dtype, pd.StringDtype) else pd.StringDtype()
        if dtype.storage == "pyarrow":
            import pyarrow as pa

            return pd.array(pa.array(export_column(column, element)), dtype, copy=False)
        return pd.array(_objects(data, mask), dtype, copy=False)
    if data.dtype.kind == "O" or (mask is not None and data.dtype.kind not in _MASKED):
        return _objects(data, mask)
    data = data if data.flags.writeable else data.copy()
    if mask is None:
        return data
    return _MASKED[data.dtype.kind](data.astype(np.float32) if data.dtype == np.float16 else data, mask.copy())


def _objects(data: Array, mask: Array | None) -> Array:
    objects = data.astype(object)
    if mask is not None:
        objects[mask] = None
    return objects


def series(values: Any, index: Any, name: Any) -> Any:
    # Given no dtype, pandas would guess one for objects.
    return pd.Series(values, index, values.dtype, name, copy=False)
