"""Results out, as Arrow arrays that any consumer of the PyCapsule interface takes. Numbers are not copied."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tyval._core.columns.arrow import Exported
from tyval._core.columns.chunks import pack_lists, pack_text
from tyval._interop.arrow import NUMBER_FORMATS
from tyval._interop.masks import split_mask

if TYPE_CHECKING:
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

_FORMATS = {"bool": "b", "str": "U", "bytes": "Z", **{name: format_ for format_, name in NUMBER_FORMATS.items()}}


def has_format(element: Type) -> bool:
    return element.name in _FORMATS or element.kind == "vec"


def export_column(column: Array, element: Type) -> Exported:
    data, mask = split_mask(column)
    rows, nulls = len(data), 0 if mask is None else int(np.count_nonzero(mask))
    valid = ~np.packbits(mask, bitorder="little") if mask is not None and nulls else None
    if element.kind == "vec":
        offsets, items = pack_lists(data, element.part.dtype)
        return Exported("+L", rows, nulls, (valid, offsets), export_column(items, element.part))
    buffers: tuple[Array, ...]
    if element.kind in ("str", "bytes"):
        buffers = pack_text(data)
    elif element.kind == "bool":
        buffers = (np.packbits(data, bitorder="little"),)
    else:
        buffers = (np.require(data, element.dtype, ["C", "A"]),)
    return Exported(_FORMATS[element.name], rows, nulls, (valid, *buffers))
