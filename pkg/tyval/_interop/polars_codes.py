"""Polars' categoricals as the codes that it keeps. Its own export hashes each row, to number them afresh."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.columns.column import Column
from tyval._core.columns.survey import pack_text
from tyval._language.types.scalars import STR

if TYPE_CHECKING:
    from collections.abc import Callable

_FEWEST_ROWS = 4096
_FEW_ENTRIES = 512
_ROWS_FOR_ENTRY = 4


def read_categorical(series: Any, dtype: Any, read: Callable[[Any], Column]) -> Column | None:
    """None where the export is quicker. `read` imports any other series."""
    if (rows := len(series)) < _FEWEST_ROWS or not _is_understood():
        return None
    if series.n_chunks() == 1 and not series.has_nulls():
        chunks = [Column(np.asarray(_Codes(series, dtype, rows)))]
    else:
        chunks = [read(chunk) for chunk in series.to_physical().get_chunks() if len(chunk)]
    # Other columns share the categories, and may have added many.
    pool = dtype.categories
    count = pool._categories.num_cats_upper_bound()
    if count > _FEW_ENTRIES:
        count = min(count, 1 + max(int(chunk.values.max()) for chunk in chunks))
    if count * _ROWS_FOR_ENTRY > rows:
        return None
    entries = _many_entries(dtype, count, read) if count > _FEW_ENTRIES else None
    if entries is None:
        entries = _entries(tuple(map(pool._categories.cat_to_str, range(count))))
    return Column.of_chunks([Column.of_dictionary(chunk.values, entries, chunk.nulls) for chunk in chunks])


@functools.lru_cache(maxsize=4)
def _entries(texts: tuple[str | None, ...]) -> Column:
    offsets, data = pack_text(np.array(texts, object))
    return Column.of_offsets(offsets[:-1], offsets[1:], data, None, STR)


def _many_entries(dtype: Any, count: int, read: Callable[[Any], Column]) -> Column | None:
    polars = sys.modules["polars"]
    codes = polars.Series(np.arange(count, dtype=_code_type(dtype.categories.physical())))
    try:
        return read(codes.cat.to(dtype).cast(polars.String).rechunk()).with_nulls(None)
    except (AttributeError, polars.exceptions.PolarsError):
        # An older Polars, or a code under a null that names nothing.
        return None


@functools.cache
def _code_type(physical: Any) -> str:
    return np.dtype(str(physical).lower()).str


class _Codes:
    """Holds a series, whose memory NumPy views."""

    def __init__(self, series: Any, dtype: Any, rows: int) -> None:
        self._series = series = series.clone()
        self.__array_interface__ = {
            "version": 3,
            "shape": (rows,),
            "typestr": _code_type(dtype.categories.physical()),
            "data": (series._s.as_single_ptr(), True),
        }


@functools.cache
def _is_understood() -> bool:
    """Whether this Polars' private methods do as is expected here. Each public one is as slow as a million rows."""
    polars = sys.modules["polars"]
    try:
        sample = polars.Series(list("abcab"), dtype=polars.Categorical(polars.Categories.random()))[1:]
        codes, pool = sample.to_physical().to_numpy(), sample.dtype.categories._categories
        texts = list(map(pool.cat_to_str, range(pool.num_cats_upper_bound())))
        return sample._s.as_single_ptr() == codes.ctypes.data and [texts[code] for code in codes] == list("bcab")
    except (AttributeError, LookupError, TypeError, polars.exceptions.PolarsError):
        return False
