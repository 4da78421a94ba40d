"""Writing an ONNX model's file, a tensor at a time."""

from __future__ import annotations

import contextlib
import math
import os
from typing import TYPE_CHECKING

import numpy as np
from onnx import StringStringEntryProto, TensorProto, numpy_helper

from tyval._language.types.base import Type
from tyval._tools.files.streams import destination
from tyval._tools.files.tensors import FileError
from tyval.onnx._reading import type_code

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import BinaryIO

    from onnx import ModelProto

    from tyval._interop.masks import Array

LEAST_EXTERNAL = 1024
"""Shorter tensors stay in the model, where a runtime can read the shapes among them."""
_ALIGNMENT = 64


class Store:
    """Turns arrays into a model's tensors. With a stream, the long ones go there as external data at once."""

    def __init__(self, stream: BinaryIO | None = None, location: str = "") -> None:
        self._stream, self._location = stream, location

    def takes(self, tensor: TensorProto) -> bool:
        """Whether it would become external data."""
        return self._stream is not None and math.prod(tensor.dims) >= LEAST_EXTERNAL

    def __call__(self, name: str, array: Array) -> TensorProto:
        element = Type(array.dtype)
        if self._stream is None or array.size < LEAST_EXTERNAL or element.kind == "str":
            return numpy_helper.from_array(array, name)
        self._stream.write(bytes(-self._stream.tell() % _ALIGNMENT))
        start, is_packed = self._stream.tell(), element.kind != "bool" and element.bits < 8
        flat = np.ascontiguousarray(array).reshape(-1)
        self._stream.write(numpy_helper.from_array(flat).raw_data if is_packed else flat.view(np.uint8).data)
        place = {"location": self._location, "offset": start, "length": self._stream.tell() - start}
        return TensorProto(
            name=name,
            data_type=type_code(element),
            dims=array.shape,
            data_location=TensorProto.EXTERNAL,
            external_data=[StringStringEntryProto(key=key, value=str(value)) for key, value in place.items()],
        )


@contextlib.contextmanager
def saving(model: ModelProto, target: Path, *, is_external: bool) -> Iterator[Store]:
    """Saves the model as it is at the end of the block. It appears last, so never without its data."""
    if not target.parent.is_dir():
        raise FileError(f"{target}: there is no folder {target.parent}")
    data = target.with_name(f"{target.name}.data")
    if is_external and os.path.lexists(data):
        # Another model, even the source, may rest on it.
        raise FileError(f"{data} exists already; remove it, or give the model another name")
    with contextlib.ExitStack() as undo:
        with destination(str(target)) as (stream, _), contextlib.ExitStack() as inner:
            yield Store(inner.enter_context(destination(str(data)))[0], data.name) if is_external else Store()
            stream.write(model.SerializeToString())
            if is_external:
                undo.callback(data.unlink, missing_ok=True)
        undo.pop_all()
