"""Polars' categoricals as the codes that it keeps. Its own export hashes each row, to number them afresh."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.columns.column import Column
from tyval._core.columns.survey import pack_text
from tyval._language.types.scalars import STR

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._interop.masks import Array

_FEWEST_ROWS = 4096
_FEW_ENTRIES = 512
_ROWS_FOR_ENTRY = 4
_CODES = {"UInt8": "|u1", "UInt16": "<u2", "UInt32": "<u4"}


def read_categorical(series: Any, dtype: Any, read: Callable[[Any], Column]) -> Column | None:
    """None where the export is quicker. `read` imports any other series."""
    if (rows := len(series)) < _FEWEST_ROWS or not hasattr(dtype, "categories"):
        return None
    if series.n_chunks() == 1 and not series.has_nulls() and _has_addresses():
        chunks = [Column(_in_place(series, dtype))]
    else:
        chunks = [read(chunk) for chunk in series.to_physical().get_chunks() if len(chunk)]
    # Other columns share the categories, and may have added many.
    pool, count, entries = dtype.categories, None, None
    with contextlib.suppress(IndexError):
        pool[_FEW_ENTRIES]
        count = 1 + max(int(chunk.values.max()) for chunk in chunks)
    if count is not None and count > _FEW_ENTRIES:
        if count * _ROWS_FOR_ENTRY > rows:
            return None
        entries = _many_entries(dtype, count, read)
    if entries is None:
        texts = [text or "" for text in itertools.islice(pool, count)]
        offsets, data = pack_text(np.array(texts, object))
        entries = Column.of_offsets(offsets[:-1], offsets[1:], data, None, STR)
    return Column.of_chunks([Column.of_dictionary(chunk.values, entries, chunk.nulls) for chunk in chunks])


def _many_entries(dtype: Any, count: int, read: Callable[[Any], Column]) -> Column | None:
    polars = sys.modules["polars"]
    codes = polars.Series(np.arange(count, dtype=_CODES[str(dtype.categories.physical())]))
    try:
        return read(codes.cat.to(dtype).cast(polars.String).rechunk()).with_nulls(None)
    except (AttributeError, polars.exceptions.PolarsError):
        # An older Polars, or a code under a null that names nothing.
        return None


class _Codes:
    """Holds a series, whose memory NumPy views."""

    def __init__(self, series: Any, dtype: Any) -> None:
        self._series = series = series.clone()
        self.__array_interface__ = {
            "version": 3,
            "shape": (len(series),),
            "typestr": _CODES[str(dtype.categories.physical())],
            "data": (series._s.as_single_ptr(), True),
        }


def _in_place(series: Any, dtype: Any) -> Array:
    return np.asarray(_Codes(series, dtype))


@functools.cache
def _has_addresses() -> bool:
    """Whether this Polars tells where the codes lie. `to_physical` is as slow as comparing a million of them."""
    polars = sys.modules["polars"]
    try:
        sample = polars.Series(list("abcab"), dtype=polars.Categorical(polars.Categories.random()))[1:]
        return bool(sample._s.as_single_ptr() == sample.to_physical().to_numpy().ctypes.data)
    except (AttributeError, TypeError, polars.exceptions.PolarsError):
        return False
