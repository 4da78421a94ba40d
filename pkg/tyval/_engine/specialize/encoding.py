"""The canonical encodings that the hashes and `residual_bytes` are taken over. docs/specializer.md has the format."""

from __future__ import annotations

import hashlib
import json
import math
import struct
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, shorten
from tyval._base.host_values import Ext
from tyval._base.json_text import lost_in_text
from tyval._core.runs.run import Run
from tyval._core.values.nested import items_in
from tyval._core.values.value import describe
from tyval._engine.execution.runner import DEFAULT_SETTINGS
from tyval._engine.host.arrays import convert_array
from tyval._engine.specialize.frames import Step, finish
from tyval._engine.specialize.partial_values import literal_of, scalar_data
from tyval._interop.importers import import_array
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.masks import split_mask
from tyval._language.ir.members import Members
from tyval._language.ir.nodes import Function
from tyval._language.ir.walk import is_ambient
from tyval._language.types.base import Type, is_nested, parts_of
from tyval._language.types.dims import Polynomial
from tyval._language.types.family import logical_type_of, to_physical
from tyval._language.types.leaves import is_aggregate, leaf_types
from tyval._language.types.scalars import F64, is_custom

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from tyval._language.ir.nodes import Module, Node, Region

_NAN = struct.pack("<Q", 0x7FF8 << 48)


class Encoder:
    """Hashes a stream of items, each a tag, a length and a body."""

    def __init__(
        self, domain: str, on_bytes: Callable[[int], None] | None = None, objects: dict[int, Any] | None = None
    ) -> None:
        self._hash = hashlib.sha256()
        self._on_bytes = on_bytes
        self._objects = {} if objects is None else objects
        """Host objects have no canonical content, so they are numbered as they come."""
        self._numbers: dict[Node, int] = {}
        self._sums: set[Type] = set()
        self.size = 0
        self.write(domain)

    def digest(self) -> str:
        return self._hash.hexdigest()

    def _item(self, tag: bytes, body: bytes = b"") -> None:
        item = b"%b%d:%b" % (tag, len(body), body)
        self.size += len(item)
        if self._on_bytes:
            self._on_bytes(len(item))
        self._hash.update(item)

    def write(self, *items: Any) -> None:
        pending = list(reversed(items))
        while pending:
            item = pending.pop()
            if isinstance(item, str | Polynomial):
                self._item(b"s", str(item).encode("utf-8", "surrogatepass"))
            elif item is None or isinstance(item, bool):
                self._item(b"n" if item is None else b"t" if item else b"f")
            elif isinstance(item, int):
                self._item(b"i", b"%x" % item)
            elif isinstance(item, Type):
                self._item(b"T", item.name.encode())
                pending += self._definitions(item)
            elif isinstance(item, tuple | list):
                self._item(b"l", b"%x" % len(item))
                pending += reversed(item)
            elif isinstance(item, float):
                self._item(b"d", struct.pack("<d", item) if item == item else _NAN)
            elif isinstance(item, complex):
                pending.append((item.real, item.imag))
            elif isinstance(item, Function):
                pending.append(item.name)
            else:
                self._item(b"b", item)

    def _definitions(self, type_: Type) -> list[Any]:
        """What a type's name leaves out, the first time that the type is written."""
        element = type_.element
        if not is_aggregate(element) or element in self._sums:
            return []
        self._sums.add(element)
        return [element.constructors or parts_of(element)]

    def leaves(self, leaves: Sequence[Any], type_: Type) -> None:
        for leaf, leaf_type in zip(leaves, leaf_types(type_), strict=True):
            self.data(leaf, leaf_type)

    def data(self, data: Any, type_: Type) -> None:
        if data is None:
            self.write(None)
        elif type_.kind == "items":
            items = items_in(data, describe(type_.part))
            self.write(len(items))
            for item in items:
                self.data(item, type_.part)
        elif is_nested(type_.element):
            self.leaves(scalar_data(data, type_), type_)
        elif type_.kind in ("tensor", "vec"):
            self._array(data, type_.part if type_.kind == "vec" else type_.element._physical)
        elif type_.kind == "json":
            self.write(_json_text(data))
        elif isinstance(data, Members):
            self.write(data.sought, data.listed())
        elif type_.kind in ("ext", "handle", "registered"):
            number, _ = self._objects.setdefault(id(data), (len(self._objects), data))
            self.write(number, *((data.text, _json_text(data.json)) if isinstance(data, Ext) else ()))
        else:
            self.write(to_physical(type_, literal_of(data)))

    def _array(self, array: Any, element: Type) -> None:
        data, mask = split_mask(import_array(array) if is_numpy_masked(array) else array)
        self.write(data.shape, None if mask is None else np.packbits(mask).tobytes())
        flat = data.reshape(-1) if mask is None else data[~mask]
        if flat.dtype.kind in "OTUS":
            for item in flat.tolist():
                self.data(item, element)
            return
        if element.kind == "complex":
            flat = flat.astype("c16").view("f8")
        elif element.kind == "float":
            is_coded = is_custom(element) and flat.dtype.kind == "u"
            with np.errstate(invalid="ignore"):
                flat = convert_array(Run(DEFAULT_SETTINGS), flat, element, F64) if is_coded else flat.astype("f8")
        if element.kind in ("float", "complex"):
            flat = np.where(np.isnan(flat), np.frombuffer(_NAN, "<f8"), flat)
        self.write((flat.byteswap() if sys.byteorder == "big" else flat).tobytes())

    def module(self, module: Module, functions: Iterable[Function]) -> None:
        self.write(module.outputs)
        for function in (module.main, *functions):
            obligations = [dim for dim, _ in function.obligations]
            self.write(function.name, function.is_extern, function.shape_variables, obligations)
            self.write(sorted(function.static), function.result, [param.attr for param in function.body.params])
            finish(self._region(function.body))
        for name, region in module.defaults.items():
            self.write(name)
            finish(self._region(region))

    def _region(self, region: Region) -> Step[None]:
        numbers = self._numbers
        self.write([param.type for param in region.params], len(region.nodes))
        for param in region.params:
            numbers[param] = len(numbers)
        for node in region.nodes:
            self.write(node.op.name, node.type, node.mapped, node.attr, len(node.regions))
            self._operands(node.args)
            for inner in node.regions:
                yield self._region(inner)
            numbers[node] = len(numbers)
        self._operands(region.results)

    def _operands(self, nodes: Sequence[Node]) -> None:
        self._item(b"l", b"%x" % len(nodes))
        for node in nodes:
            if node in self._numbers:
                self._item(b"r", b"%x" % self._numbers[node])
                continue
            assert is_ambient(node)
            self._numbers[node] = len(self._numbers)
            self.write(node.op.name, node.type)
            if node.op.name == "const":
                self.data(node.attr, node.type)
            else:
                self.write(node.attr)


def _json_text(data: Any) -> str:
    def plain(item: object) -> object:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        if logical_type_of(item):
            # NaN, which no JSON data may hold, keeps it apart from any array.
            return [math.nan, repr(item)]
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        text = json.dumps(data, separators=(",", ":"), default=plain)
    except (TypeError, ValueError) as error:
        raise ConversionError(f"cannot convert {shorten(data)} to json: {error}") from None
    return text + "".join(map(json.dumps, lost_in_text(data)))
