"""The caller's values for a model's inputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.adapters import convert
from tyval._base.errors import Error, ShapeError, TypeMismatch, UnsupportedError, shorten, unknown_name
from tyval._interop.forms import as_column, is_array_like, survey
from tyval._interop.masks import first_none
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import HOST
from tyval.onnx._reading import element_type

if TYPE_CHECKING:
    from collections.abc import Mapping

    from onnx import ValueInfoProto

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval.onnx._reading import Model


def declared_element(info: ValueInfoProto) -> Type:
    if (kind := info.type.WhichOneof("value")) != "tensor_type":
        what = (kind or "no_type").replace("_", " ")
        raise UnsupportedError(f"the input {shorten(info.name)} has {what}, and tyval takes only tensors")
    return element_type(info.type.tensor_type.elem_type)


def declared_lengths(info: ValueInfoProto) -> tuple[int | None, ...] | None:
    """None for a length or a rank that the model leaves open."""
    tensor = info.type.tensor_type
    lengths = (dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim)
    return tuple(lengths) if tensor.HasField("shape") else None


def require_shape(info: ValueInfoProto, given: tuple[int, ...]) -> None:
    if min(given, default=0) < 0:
        raise ShapeError(f"input {shorten(info.name)}: a length cannot be negative, as in {list(given)}")
    if (stated := declared_lengths(info)) is not None and (
        len(given) != len(stated) or any(a not in (None, b) for a, b in zip(stated, given, strict=True))
    ):
        raise ShapeError(f"input {shorten(info.name)}: expected {shape_text(stated)}, got {list(given)}")


def inputs_named(model: Model, given: Mapping[str, Any]) -> list[ValueInfoProto]:
    if not hasattr(given, "items"):
        raise TypeError(f"expected a mapping with the names of inputs as its keys, not {type(given).__name__}")
    infos = {info.name: info for info in model.graph.input}
    for name in given:
        if name not in infos:
            raise unknown_name("input", str(name), infos)
    return [infos[name] for name in given]


def arrays(model: Model, given: Mapping[str, Any]) -> dict[str, Array]:
    """The values in the inputs' own element types."""
    made = {}
    for info in inputs_named(model, given):
        element, value = declared_element(info), given[info.name]
        if value is None or _has_none(info.name, value):
            raise TypeMismatch(f"input {shorten(info.name)}: an ONNX tensor has no missing values")
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ShapeError(f"input {shorten(info.name)}: {error}") from None
        require_shape(info, array.shape)
        if array.dtype != element.dtype:
            try:
                array = np.asarray(convert(array, element), element.dtype)
            except Error as error:
                raise error._about(f"input {shorten(info.name)}") from None
        made[info.name] = array
    return made


def _has_none(name: str, value: Any) -> bool:
    """It also refuses what NumPy would strip of its meaning, such as a unit."""
    if type(value) is np.ndarray or not is_array_like(value, None):
        return False
    try:
        column = as_column(value)
    except Error as error:
        raise error._about(f"input {shorten(name)}") from None
    return first_none(column) is not None or (column.type is HOST and survey(column.values, None)[0] is not None)


def all_arrays(model: Model, given: Mapping[str, Any]) -> dict[str, Array]:
    """`arrays`, where every input that has no stored value must be given."""
    made = arrays(model, given)
    for name in model.inputs:
        if name not in made:
            raise TypeMismatch(f"the input {shorten(name)} is missing")
    return made
