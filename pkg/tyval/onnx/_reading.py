"""Reading a model's file, its types and its tensors."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, helper, numpy_helper

from tyval._base.errors import ParseError, UnsupportedError, shorten
from tyval._language.types.specs import from_dtype

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from onnx import GraphProto, OperatorSetIdProto

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

ModelSource: TypeAlias = "ModelProto | bytes | str | os.PathLike[str]"


def element_type(code: int) -> Type:
    if code == TensorProto.STRING:
        return from_dtype(np.dtype("T"))
    try:
        return from_dtype(np.dtype(helper.tensor_dtype_to_np_dtype(code)))
    except KeyError:
        raise UnsupportedError(f"ONNX has no element type with the number {code}") from None


def type_code(element: Type) -> int:
    return TensorProto.STRING if element.kind == "str" else helper.np_dtype_to_tensor_dtype(element.dtype)


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in imports}


def stored_in(graph: GraphProto) -> dict[str, TensorProto | SparseTensorProto]:
    sparse = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
    return {**{tensor.name: tensor for tensor in graph.initializer}, **sparse}


class Model:
    """A parsed model. Each weight is read once, and serves every program that is made from it."""

    def __init__(self, source: ModelSource) -> None:
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        if isinstance(source, ModelProto):
            self.proto = source
        elif self.path or isinstance(source, bytes):
            self.proto = self._parse(source if isinstance(source, bytes) else Path(source).read_bytes())
        else:
            raise TypeError(f"a model is an onnx.ModelProto, its bytes or its path, not {type(source).__name__}")
        for part, is_there in ("graph", self.proto.HasField("graph")), ("opset", len(self.proto.opset_import)):
            if not is_there:
                raise ParseError(f"{self.path or 'this'} is not a whole ONNX model: it has no {part}")
        self.graph = self.proto.graph
        self.opsets = opsets_of(self.proto.opset_import)
        self.functions = {(domain_of(f.domain), f.name, f.overload): f for f in self.proto.functions}
        self._stored = stored_in(self.graph)
        self.inputs = [info.name for info in self.graph.input if info.name not in self._stored]
        self.outputs = [info.name for info in self.graph.output]
        self._weights: dict[str, Array] = {}

    def _parse(self, data: bytes) -> ModelProto:
        try:
            return ModelProto.FromString(data)
        except (DecodeError, UnicodeDecodeError):  # the latter from protobuf in pure Python
            is_pointer = data.startswith(b"version https://git-lfs")
            cause = "it is a Git LFS pointer to one" if is_pointer else "it is cut short, or in another format"
            raise ParseError(f"{self.path or 'this'} is not an ONNX model: {cause}") from None

    def weights(self) -> Collection[str]:
        """The names of the main graph's initializers."""
        return self._stored.keys()

    def weight(self, name: str) -> Array:
        if name not in self._weights:
            self._weights[name] = self.array(self._stored[name])
        return self._weights[name]

    def array(self, tensor: TensorProto | SparseTensorProto) -> Array:
        if isinstance(tensor, SparseTensorProto):
            return self._dense(tensor)
        element, shape = element_type(tensor.data_type), tuple(tensor.dims)
        subject = f"the tensor {shorten(tensor.name)}"
        if min(shape, default=0) < 0:
            raise ParseError(f"{subject} has a negative length: {list(shape)}")
        if tensor.data_location == TensorProto.EXTERNAL:
            if element.kind == "str":
                raise ParseError(f"{subject} holds text, which cannot be external data")
            bits = element.bits if element.kind != "bool" else 8
            data = self._external(tensor, subject, -(-math.prod(shape) * bits // 8))
            if bits >= 8:
                # Not through protobuf, whose messages end at 2 GB.
                return np.frombuffer(data, element.dtype).reshape(shape)
            tensor = TensorProto(data_type=tensor.data_type, dims=shape, raw_data=data)
        try:
            if math.prod(shape) > 8 * tensor.ByteSize():
                raise ValueError("it is too short")
            array: Array = numpy_helper.to_array(tensor).astype(element.dtype, copy=False)
        except (ValueError, TypeError) as error:
            raise ParseError(f"the data of {subject} is not {element}{list(shape)}: {error}") from None
        array.flags.writeable = False
        return array

    def _dense(self, sparse: SparseTensorProto) -> Array:
        values, places = self.array(sparse.values), self.array(sparse.indices)
        try:
            array = np.zeros(tuple(sparse.dims), values.dtype)
            array[np.unravel_index(places, array.shape) if places.ndim == 1 else tuple(places.T)] = values
        except (ValueError, IndexError, TypeError, MemoryError) as error:
            raise ParseError(f"the sparse tensor {shorten(sparse.values.name)} cannot be laid out: {error}") from None
        array.flags.writeable = False
        return array

    def _external(self, tensor: TensorProto, subject: str, size: int) -> bytes:
        entries: dict[str, Any] = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        where = f"{subject} is stored in {shorten(location)}"
        if self.path is None:
            raise ParseError(f"{where}; give the model's path, so that the file can be found")
        if not isinstance(location, str) or "\0" in location:
            raise ParseError(f"{where}, which is not a file's name")
        file = Path(os.path.realpath(self.path.parent / location))
        # A download cache links a model and its data into one other folder.
        is_inside = file.is_relative_to(self.path.parent.resolve()) or file.parent == self.path.resolve().parent
        if not is_inside or Path(location).is_absolute() or os.path.normpath(location).split(os.sep)[0] == "..":
            raise ParseError(f"{where}, which is outside the model's folder")
        if not os.path.isfile(file):
            raise ParseError(f"{where}, but {self.path.parent} has no such file")
        offset, length = str(entries.get("offset", 0)), str(entries.get("length", size))
        if not (offset.isdecimal() and len(offset) < 20 and length == str(size)):
            raise ParseError(f"{where} at {shorten(offset)} with length {shorten(length)}, but it takes {size} bytes")
        if (end := int(offset) + size) > file.stat().st_size:
            raise ParseError(f"{where} up to byte {end}, but that file is cut short at {file.stat().st_size}")
        with file.open("rb") as stream:
            stream.seek(int(offset))
            return stream.read(size)
