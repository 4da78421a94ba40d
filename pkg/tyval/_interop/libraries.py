"""Other tools' data. Nothing here imports a library before the caller has handed over one of its objects."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tyval._base.errors import UnsupportedError

_CLASSES = {
    "pandas": ("DataFrame", "Series", "Index", "ExtensionArray"),
    "polars": ("DataFrame", "Series", "LazyFrame", "Schema"),
    "pyarrow": ("Table", "RecordBatch", "RecordBatchReader", "Array", "ChunkedArray", "Schema"),
    "dask": ("DataFrame", "Series"),
    "xarray": ("DataArray", "Variable"),
}


@functools.lru_cache(maxsize=256)
def known_class(class_: type) -> tuple[str, str]:
    """The library and the class of it that this one is or derives from; otherwise two empty names."""
    for base in class_.__mro__:
        library = str(base.__module__).partition(".")[0]
        if base.__name__ in _CLASSES.get(library, ()):
            return library, base.__name__
    return "", ""


def known(value: Any) -> tuple[str, str]:
    return known_class(type(value))  # type: ignore[arg-type]


def is_numpy_masked(value: object) -> bool:
    # Importing numpy.ma takes a while, so it is left until a subclass turns up.
    return type(value) is not np.ndarray and isinstance(value, np.ndarray) and isinstance(value, np.ma.MaskedArray)


def speaks_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def refuse_lazy(value: Any) -> None:
    if known(value)[1] == "LazyFrame":
        raise UnsupportedError("a LazyFrame is not computed here; collect it, or run the program in map_batches")
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise UnsupportedError(
            "a lazy array or table is not computed here; run the program on its chunks, with tyval.dask or map_blocks"
        )
