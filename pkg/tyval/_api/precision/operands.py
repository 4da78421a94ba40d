"""What the functions of this package are handed, as arrays."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import ConversionError, ShapeError, TypeMismatch, shorten
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt
from tyval._engine.host.arrays import from_values
from tyval._interop.forms import is_array_like
from tyval._interop.inference import infer
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.masks import is_array, split_mask
from tyval._interop.meaning import require_bare
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import BOOL, F64, UNIT, is_real

if TYPE_CHECKING:
    from tyval._interop.masks import Array


class Numbers(NamedTuple):
    data: Array
    """Stored as `type` is, in either byte order. A scalar has no axes."""
    mask: Array | None
    type: Type
    is_scalar: bool


def read_numbers(verb: str, x: Any, source: object = None) -> Numbers:
    """`source` is the type whose codes an array of unsigned integers holds."""
    is_scalar = not is_array_like(x, None)
    if type(x) is float or isinstance(x, np.generic):
        x = np.asarray(x)
    inferred, _, value = infer(list(x) if type(x) is tuple else x)
    element = F64 if value is None else inferred.element
    if not (is_real(element) or element is BOOL):
        given = shorten(x) if element is UNIT or element.kind == "json" else element
        raise TypeMismatch(f"{verb} takes real numbers, not {given}; tyval.convert converts the rest", source=element)
    is_typed = is_array(value) and value.dtype != object
    if not is_array(value):
        value = from_values(Run(DEFAULT_SETTINGS), [value], element).reshape(())
    data, mask = split_mask(_from_objects(value, element) if value.dtype == object else value)
    if source is None:
        return Numbers(data, mask, element, is_scalar)

    named = Type(source)
    if not is_real(named):
        raise TypeMismatch(f"source must be a real number type, not {named}", source=named)
    if named is not element:
        codes = np.dtype(f"u{min(named.dtype.itemsize, 8)}")
        if not is_typed or data.dtype.newbyteorder("=") != codes or codes.itemsize != named.dtype.itemsize:
            raise TypeMismatch(f"the codes of {named} come as an array of {codes}, not of {element}", source=element)
        data = data.astype(codes, copy=False).view(named.dtype)
    return Numbers(data, mask, named, is_scalar)


def _from_objects(objects: Any, element: Type) -> Any:
    run, rank = Run(DEFAULT_SETTINGS), objects.ndim
    adapted = adapt(run, objects, tensor_of(element, (None,) * rank))
    if run.flags:
        # A cast rounds once, so its source may not be rounded on the way in.
        raise ConversionError("no one type holds all of these numbers exactly; cast integers and floats apart")
    return adapted if rank else from_values(run, [adapted], element).reshape(())


def read_unmasked(verb: str, x: Any, source: object = None) -> Numbers:
    numbers = read_numbers(verb, x, source)
    if numbers.mask is not None and numbers.mask.any():
        raise TypeMismatch(f"{verb} has no place for None; fill the missing elements first")
    return numbers


def whole_number(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeMismatch(f"{name} must be an integer, not {shorten(value)}") from None


def check_out(out: Any, result: Type, numbers: Numbers) -> Array:
    """The data of an `out` that can take a `result` for each of the numbers."""
    if not isinstance(out, np.ndarray):
        raise TypeMismatch(f"`out` must be a NumPy array, not {shorten(out)}")
    require_bare(out)
    if out.dtype.kind == "T" or out.dtype.newbyteorder("=") != result.dtype:
        raise TypeMismatch(f"`out` must have dtype {result.dtype} to hold {result}, not {out.dtype}", source=result)
    if out.shape != numbers.data.shape:
        raise ShapeError(f"`out` must have shape {shape_text(numbers.data.shape)}, not {shape_text(out.shape)}")
    if not out.flags.writeable:
        raise TypeMismatch("`out` is read-only")
    if numbers.mask is not None and not is_numpy_masked(out):
        raise TypeMismatch("the source is masked, so `out` must be a masked array")
    return np.asarray(out)
