"""New nodes for an ONNX graph, and the schemes that ONNX Runtime can run."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import helper

from tyval._api.precision.casts import cast
from tyval._base.errors import UnsupportedError
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32
from tyval._tools.auditing.recipe import described
from tyval.onnx._reading import type_code

if TYPE_CHECKING:
    from collections.abc import Iterable

    from onnx import NodeProto, TensorProto

    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.quantizing.onnx_files import Store

FP4 = Type("f4e2m1fn")
"""ONNX Runtime has no kernel for it on the CPU, so it is spelled with other types."""
_FP8 = ("f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz")
_FIRST_WITH_BLOCKS = 21
# Each with the first opset in which ONNX Runtime takes it.
_CODES = {"i2": 25, "u2": 25} | dict.fromkeys(("i4", "u4", "i8", "u8", "i16", "u16", str(FP4), *_FP8), 0)
_PLAIN = dict.fromkeys(("f32", "f16", "bf16"), 0)
_SCALES = _PLAIN | dict.fromkeys(_FP8, 0) | {"f8e8m0fnu": 24}


def opset_for(scheme: Scheme) -> int:
    """The oldest that holds it."""
    codes = _CODES | _PLAIN if scheme.scale == "none" else _CODES
    opset = _FIRST_WITH_BLOCKS
    for what, type_, known in ("codes", scheme.type, codes), ("scales", scheme.scale_type or F32, _SCALES):
        if str(type_) not in known:
            raise UnsupportedError(
                f"an ONNX model cannot hold {described(scheme)}: "
                f"ONNX Runtime takes {what} of {', '.join(known)}; not of {type_}"
            )
        opset = max(opset, known[str(type_)])
    return opset


def is_plain(scheme: Scheme) -> bool:
    """Whether it needs only `Cast`."""
    return str(scheme.type) in _PLAIN


class Nodes:
    """Calling it adds a node and gives the name of its output. An operand that is no name becomes a constant."""

    def __init__(self, taken: Iterable[str], store: Store) -> None:
        self._taken, self._store = set(taken), store
        self._constants: dict[object, str] = {}
        self.nodes: list[NodeProto] = []
        self.tensors: list[TensorProto] = []
        self.subject = ""
        """New names start with this."""

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        name = self._fresh(operator)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def cast(self, name: str, to: Type, **attributes: Any) -> str:
        return self("Cast", name, to=type_code(to), **attributes)

    def stored(self, role: str, array: Array) -> str:
        self.tensors.append(self._store(name := self._fresh(role), array))
        return name

    def scales(self, role: str, array: Array) -> str:
        """They are stored in their own type, and used as `f32`."""
        name = self.stored(role, array)
        return name if Type(array.dtype) is F32 else self.cast(name, F32)

    def _constant(self, value: Any) -> str:
        """A float is `f32`, and a list is of `i64`."""
        array = cast(np.array(value), F32) if isinstance(value, float) else np.asarray(value)
        array = np.asarray(array, np.int64 if isinstance(value, list) else None)
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._constants:
            self._constants[key] = self.stored("constant", array)
        return self._constants[key]

    def _fresh(self, role: str) -> str:
        wishes = (f"{self.subject}/{role}" + f"_{number}" * (number > 0) for number in itertools.count())
        self._taken.add(name := next(wish for wish in wishes if wish not in self._taken))
        return name
