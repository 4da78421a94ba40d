"""Other tools' data. Nothing here imports a library before the caller has handed over one of its objects."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import UnsupportedError
from tyval._interop.dlpack import from_dlpack
from tyval._interop.masks import WithMask, split_mask

if TYPE_CHECKING:
    from tyval._interop.masks import Array

_CLASSES = {
    "pandas": ("DataFrame", "Series", "Index", "ExtensionArray"),
    "polars": ("DataFrame", "Series", "LazyFrame"),
    "pyarrow": ("Table", "RecordBatch", "RecordBatchReader", "Array", "ChunkedArray"),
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


def speaks_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def refuse_lazy(value: Any) -> None:
    if known(value)[1] == "LazyFrame":
        raise UnsupportedError("a LazyFrame is not computed here; collect it, or run the program in map_batches")
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise UnsupportedError(
            "a lazy array or table is not computed here; run the program on its chunks, with tyval.dask or map_blocks"
        )


def without_library(value: Any) -> Any:
    """The same column, in place, as an input for which a program gives NumPy's arrays and not its library's."""
    if not known(value)[0]:
        return value
    data, mask = import_array(value)
    return data if mask is None else WithMask(data, mask)


def import_array(value: Any) -> tuple[Any, Array | None]:
    """The data and the mask of an array that is not NumPy's, without a copy where its owner allows that."""
    library, class_ = known(value)
    if library == "pandas":
        from tyval._interop.pandas_columns import import_pandas

        return import_pandas(value)
    refuse_lazy(value)
    if library == "xarray":
        return import_array(value.data)
    if (library, class_) == ("polars", "Series") and str(value.dtype) == "Object":
        return value.to_numpy(), None
    if speaks_arrow(value):
        from tyval._interop.arrow import import_column, read_capsules

        return import_column(*read_capsules(value))
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return from_dlpack(value), None
    return split_mask(np.asanyarray(value))
