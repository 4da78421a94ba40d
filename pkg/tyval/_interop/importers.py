"""Other libraries' arrays as `Column`s, without a copy where their owners allow that.

A physical type comes in by a row in each of the three tables: for NumPy's dtypes, Arrow's formats and pandas' arrays.
A logical type comes in as its family says.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, TypeMismatch, UnsupportedError
from tyval._core.columns.arrow import read_flat
from tyval._core.columns.column import Column
from tyval._core.columns.survey import has_surrogates, missing_strings, pack_text
from tyval._interop import categories
from tyval._interop.dlpack import from_dlpack
from tyval._interop.libraries import is_numpy_masked, known, known_class, refuse_lazy, speaks_arrow
from tyval._interop.masks import either, read_only
from tyval._interop.meaning import require_bare
from tyval._interop.polars_codes import read_categorical
from tyval._language.types.family import held_in_arrow, held_in_numpy, held_in_pandas
from tyval._language.types.scalars import BOOL, BYTES, F64, HOST, SCALARS, STR
from tyval._language.types.specs import from_dtype

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Sequence

    from tyval._interop.arrow import Rows
    from tyval._interop.masks import Array, Nulls
    from tyval._language.types.base import Type

ARROW_NUMBERS = {
    "c": "i8", "C": "u8", "s": "i16", "S": "u16", "i": "i32", "I": "u32", "l": "i64", "L": "u64",
    "e": "f16", "f": "f32", "g": "f64", "_pli128": "i128", "_plu128": "u128",
}  # fmt: skip
"""The last two are Polars' own."""

NUMPY_KINDS: dict[str, Callable[[Array, Nulls], Column]] = {
    "T": lambda values, nulls: Column(values, either(nulls, _missing_strings(values))),
    "M": lambda values, nulls: _counted(values, nulls),
    "m": lambda values, nulls: _counted(values, nulls),
    "U": lambda values, nulls: Column(_encodable(values), nulls),
}
"""By `dtype.kind`, the arrays that are more than the storage of the type that their dtype names."""


def _fixed_width(element: Type) -> Callable[[Rows], Column]:
    return lambda rows: rows.fixed_width(element)


_ARROW_FORMATS: dict[str, Callable[[Rows], Column]] = {
    **{format_: _fixed_width(SCALARS[name]) for format_, name in ARROW_NUMBERS.items()},
    "b": lambda rows: rows.bools(),
    "n": lambda rows: rows.only_nulls(HOST),
    "u": lambda rows: rows.text(STR, "i4"),
    "U": lambda rows: rows.text(STR, "i8"),
    "vu": lambda rows: rows.text_views(STR),
    "z": lambda rows: rows.text(BYTES, "i4"),
    "Z": lambda rows: rows.text(BYTES, "i8"),
    "vz": lambda rows: rows.text_views(BYTES),
    "w": lambda rows: rows.fixed_text(BYTES),
    "+l": lambda rows: rows.lists(_items(rows), "i4"),
    "+L": lambda rows: rows.lists(_items(rows), "i8"),
    "+vl": lambda rows: rows.lists(_items(rows), "i4", are_views=True),
    "+vL": lambda rows: rows.lists(_items(rows), "i8", are_views=True),
    "+w": lambda rows: rows.fixed_lists(_items(rows)),
    "+r": lambda rows: rows.runs(_read(rows.child(0)), _read(rows.child(1))),
}
"""By the format string, up to its colon."""
_ARROW_REFUSED = {
    "ti": "such intervals", "d:": "decimals with a scale beyond 38",
    "+s": "encoded structs", "+m": "encoded maps", "+u": "unions",
}  # fmt: skip

_PANDAS_ARRAYS: dict[str, Callable[[Any], Column]] = {
    "BaseMaskedArray": lambda array: Column(read_only(array._data), read_only(array._mask)),
    "ArrowExtensionArray": lambda array: _nullable(from_arrow(array.__arrow_array__())),
    "Categorical": lambda array: _categorical(array.dtype, np.ascontiguousarray(array.codes)),
    "StringArray": lambda array: _packed(np.asarray(array, object), np.asarray(array.isna())),
    "DatetimeArray": lambda array: _nullable(_counted(read_only(array._ndarray), None, held_in_pandas(array.dtype))),
    "SparseArray": lambda array: from_pandas(np.asarray(array)),
    "NumpyExtensionArray": lambda array: from_pandas(np.asarray(array)),
}
"""By the name of the extension array's class, or of its nearest base that is here."""


def import_array(value: Any) -> Column:
    if type(value) is Column:
        return value
    if isinstance(value, np.ndarray):
        return _from_numpy(value)
    library, class_ = known(value)
    if (read := column_reader(type(value))) is not None:  # type: ignore[arg-type]
        return read(value)
    if library == "pandas":
        return _from_frame(value) if class_ == "DataFrame" else from_pandas(value)
    refuse_lazy(value)
    if library == "xarray":
        return import_array(value.data)
    if speaks_arrow(value):
        return _from_stream(value)
    return _from_other(value)


@functools.lru_cache(maxsize=256)
def column_reader(class_: type) -> Callable[[Any], Column] | None:
    """For the classes that the libraries of tables give their columns."""
    match known_class(class_):
        case "pandas", "Series":
            return from_pandas
        case "polars", "Series":
            return from_polars
        case "pyarrow", "Array" | "ChunkedArray":
            return from_arrow
    return None


def from_polars(series: Any) -> Column:
    if (column := read_flat(series, _flat_type, categories.enum_in_views)) is not None:
        return column
    dtype = series.dtype
    if type(dtype).__name__ == "Object":
        return Column(series.to_numpy())
    if type(dtype).__name__ == "Categorical":
        column = read_categorical(series, dtype, from_arrow)
    return _from_stream(series) if column is None else column


def without_library(value: Any) -> Any:
    """The same column, in place, as an input for which a program gives NumPy's arrays and not its library's."""
    return import_array(value) if known(value)[0] else value


def _from_other(value: Any) -> Column:
    if hasattr(value, "__dlpack__"):
        require_bare(value)
        return _from_numpy(from_dlpack(value))
    # What has a mask may hand it to NumPy.
    require_bare(value, allows_mask=True)
    array = np.asanyarray(value)
    if not is_numpy_masked(array):
        require_bare(value)
    return _from_numpy(array)


def _from_numpy(array: Any) -> Column:
    nulls, given = None, array
    if type(array) is not np.ndarray:
        is_masked = is_numpy_masked(array)
        if not is_masked and hasattr(type(array), "unmasked"):
            # astropy's `Masked`.
            return _from_numpy(np.ma.array(array.unmasked, mask=array.mask))
        require_bare(array)
        nulls = _numpy_mask(array) if is_masked else None
        array = np.asarray(array)
    column = NUMPY_KINDS.get(array.dtype.kind, Column)(array, nulls)
    if array.dtype.names:
        from tyval._interop.structured import NumpySource

        column.source = NumpySource(array if nulls is None else given, _from_numpy)
    return column


def _counted(times: Array, nulls: Nulls, held: Type | None = None) -> Column:
    """NumPy holds a time as a 64-bit count of its unit. NaT is None."""
    from_dtype(times.dtype)
    is_missing = np.asarray(np.isnat(times))
    counts = times.view(np.dtype("i8").newbyteorder(times.dtype.byteorder))
    return Column(counts, either(nulls, is_missing if is_missing.any() else None), held or held_in_numpy(times.dtype))


def _numpy_mask(array: Array) -> Array:
    """A bool for each element of a masked array."""
    mask: Any = np.ma.getmask(array)
    if mask is np.ma.nomask:
        return np.broadcast_to(False, array.shape)
    if mask.dtype.names:
        mask = np.ascontiguousarray(mask).view(bool).reshape(*array.shape, mask.dtype.itemsize).any(-1)
    return np.asarray(mask)


def _missing_strings(texts: Array) -> Array | None:
    return missing_strings(texts) if hasattr(texts.dtype, "na_object") else None


def _encodable(texts: Array) -> Array:
    """As objects, text that UTF-8 cannot spell is refused with its row."""
    return texts.astype(object) if has_surrogates(texts) else texts


def from_arrow(producer: Any) -> Column:
    """For a producer that can be read twice."""
    column = read_flat(producer, _flat_type)
    return _from_stream(producer) if column is None else column


@functools.lru_cache(maxsize=256)
def _flat_type(format_: bytes) -> tuple[Type, Any] | None:
    """That of the rows, and their dtype, if they lie in one buffer as they do in an array."""
    text = format_.decode()
    element = BOOL if text == "b" else SCALARS.get(ARROW_NUMBERS.get(text, "")) or held_in_arrow(text)
    return None if element is None or text.endswith(",256") else (element, element._physical.dtype)


def _from_stream(producer: Any) -> Column:
    from tyval._interop.arrow import read_chunks

    return import_chunks(read_chunks(producer))


def import_chunks(chunks: Sequence[Rows]) -> Column:
    from tyval._interop.arrow import refusing_damage
    from tyval._interop.nested_arrow import is_nested, nested_column

    with refusing_damage():
        return nested_column(chunks, _read_each) if is_nested(chunks[0].field) else Column.of_chunks(_read_each(chunks))


def _read_each(chunks: Sequence[Rows]) -> list[Column]:
    is_ordered = chunks[0].field.is_ordered and chunks[0].field.dictionary
    return _read_ordered(chunks) if is_ordered else [_read(rows) for rows in chunks]


def _read(rows: Rows) -> Column:
    format_, _, extension, _, dictionary, _ = rows.field
    if extension == "arrow.bool8":
        return Column(rows.per_row(1, "i1") != 0, rows.nulls(), BOOL)
    if extension and extension.startswith("duckdb."):
        raise UnsupportedError(f"no tyval type holds DuckDB's {extension.partition('.')[2]}; cast it in the query")
    if extension not in (None, "arrow.json"):
        raise UnsupportedError(f"no tyval type holds the Arrow extension type {extension}; pass its storage")
    if (reader := _ARROW_FORMATS.get(format_.partition(":")[0])) is not None:
        return reader(rows) if dictionary is None else rows.dictionary(reader(rows), _read(rows.entries()))
    if logical := held_in_arrow(format_):
        return rows.low_halves(logical) if format_.endswith(",256") else rows.fixed_width(logical)
    held = _ARROW_REFUSED.get(format_[:2], f"the format {format_!r}")
    raise UnsupportedError(f"no tyval type holds an Arrow column of {held}")


def _read_ordered(chunks: Sequence[Rows]) -> list[Column]:
    """Chunks that each index an ordered dictionary."""
    dictionaries: dict[Hashable, Column] = {}
    keys = []
    for rows in chunks:
        # Chunks often share one dictionary, which is then read once.
        entries = _read(whole := rows.entries())
        keys.append(key := (whole.start, len(entries), *[buffer.ctypes.data for buffer in entries.buffers]))
        dictionaries.setdefault(key, entries)
    if entries.type is not STR:
        categories.require_own_order(dictionaries.values())
        return [_read(rows) for rows in chunks]
    texts = {key: categories.listed(entries) for key, entries in dictionaries.items()}
    if (element := categories.enum_of(texts.values())) is STR:
        return [_read(rows) for rows in chunks]
    recodings = {key: categories.recoding(entries, element) for key, entries in texts.items()}
    columns = []
    for rows, key in zip(chunks, keys, strict=True):
        indices = _read(rows._replace(field=rows.field._replace(dictionary=None)))
        if (recoding := recodings[key]) is None:
            columns.append(categories.of_codes(rows.codes(indices, len(texts[key])), indices.nulls, element))
        else:
            columns.append(rows.dictionary(indices, recoding))
    return columns


def _items(lists: Rows) -> Column:
    """Lists that are all empty have items of no type."""
    items = lists.child(0)
    return items.only_nulls(F64) if items.field.format == "n" else _read(items)


def _from_frame(frame: Any) -> Column:
    dtypes = set(frame.dtypes)
    if len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        raise TypeMismatch("a frame is a matrix only if its columns have one NumPy dtype; use to_numpy(dtype)")
    return _from_numpy(read_only(frame.to_numpy()))


def from_pandas(value: Any) -> Column:
    """Whether the column can hold None follows from its dtype, never from its values."""
    dtype = value.dtype
    if isinstance(dtype, np.dtype):
        column = _from_numpy(read_only(np.asarray(value if type(value) is np.ndarray else value.to_numpy())))
        return _nullable(column) if dtype.kind in "OMm" else column
    array = value if known(value)[1] == "ExtensionArray" else value.array
    if (reader := _pandas_reader(type(array))) is not None:  # type: ignore[arg-type]
        return reader(array)
    raise UnsupportedError(f"no tyval type holds a column of {dtype}")


@functools.lru_cache(maxsize=64)
def _pandas_reader(class_: type) -> Callable[[Any], Column] | None:
    names = [base.__name__ for base in class_.__mro__ if base.__module__.startswith("pandas")]
    return next((_PANDAS_ARRAYS[name] for name in names if name in _PANDAS_ARRAYS), None)


def _nullable(column: Column) -> Column:
    return column if column.nulls is not None else column.with_nulls(np.zeros(column.shape, bool))


def _packed(texts: Array, nulls: Nulls) -> Column:
    try:
        offsets, data = pack_text(texts)
    except UnicodeEncodeError:
        raise ConversionError("the column's text has a lone surrogate") from None
    return Column.of_offsets(offsets[:-1], offsets[1:], data, nulls, STR)


def _categorical(dtype: Any, codes: Array) -> Column:
    is_text = dtype.categories.inferred_type == "string"
    if dtype.ordered and is_text and len(dtype.categories):
        element = categories.enum_of([list(map(str.__str__, dtype.categories.to_numpy(object)))])
        return categories.of_codes(read_only(codes.view(f"u{codes.itemsize}")), codes < 0, element)
    entries = from_pandas(dtype.categories)
    if dtype.ordered:
        categories.require_own_order([dtype.categories.tolist()])
    if entries.is_strided and entries.dtype.kind == "O" and is_text:
        entries = _packed(entries.values, None)
    elif not entries.dtype.isnative:
        entries = entries.rearranged(lambda values: values.astype(values.dtype.newbyteorder("=")))
    return Column.of_dictionary(codes.view(f"u{codes.itemsize}"), entries, codes < 0)
