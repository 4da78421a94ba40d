"""Programs on xarray's arrays, whose dimensions meet by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tyval._base.optional import importing

with importing("xarray", "tyval.xarray"):
    import xarray as xr

from tyval._api.evaluation import evaluate as evaluate_now
from tyval._api.evaluation import formula_for
from tyval._api.host_columns import column_of
from tyval._api.typed_value import as_numpy
from tyval._base.errors import ConversionError, Error, EvalError, ShapeError, TypeMismatch, shorten
from tyval._interop.importers import import_array
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.tables import Table, named_inputs, with_values
from tyval.xarray._dimensions import output_axes
from tyval.xarray._labels import shared_coordinates
from tyval.xarray._text import with_axes

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._engine.options import EvaluateArguments
    from tyval._language.types.base import Type

__all__ = ["evaluate"]


def evaluate(
    source: str, inputs: Any, values: Mapping[str, Any] | None = None, /, **options: Unpack[EvaluateArguments]
) -> Any:
    """`tyval.evaluate` on a `Dataset`, a named `DataArray` or a mapping, with their coordinates as further names.

    Arrays broadcast by the names of their dimensions, and a function that takes `axis` takes `dim` instead. One output
    is a `DataArray`, and several are a `Dataset`. They are lazy if an input is.

    >>> import xarray as xr
    >>> import tyval.xarray
    >>> rain = xr.DataArray([[1.0, 2.0], [3.0, 4.0]], dims=["day", "site"], name="rain")
    >>> tyval.xarray.evaluate("sum(rain, dim='day')", rain).values
    array([4., 6.])
    """
    parsed = formula_for(source, options).parsed
    named = with_values(_named(inputs), values)
    names = [name for name in (*parsed.free_names, *parsed.declared_inputs, *parsed.constant_names) if name in named]
    arrays = {
        name: xr.DataArray(named[name]) if isinstance(named[name], xr.Variable) else named[name] for name in names
    }
    arrays = {name: array for name, array in arrays.items() if isinstance(array, xr.DataArray)}
    coordinates = shared_coordinates(arrays)
    sizes = {dim: size for array in arrays.values() for dim, size in array.sizes.items()}
    dims = list(sizes)
    text = with_axes(parsed, dims)
    columns = {name: _spread(array, dims) for name, array in arrays.items()}
    # The names that are not used are there for the sake of a typo's hint.
    others = Table([name for name in named if name not in arrays], named.__getitem__)
    is_lazy = any(array.chunks is not None for array in arrays.values())
    try:
        examples = {
            name: np.empty((0,) * c.ndim, c.dtype) if arrays[name].chunks is not None else c
            for name, c in columns.items()
        }
        program = formula_for(text.source, options).bind(with_values(examples, others))[0]
        spans = {name: {dims.index(dim) for dim in array.dims} for name, array in arrays.items()}
        axes = output_axes(program._module, spans, dims, text)
        used = {name: others[name] for name in names if name in others}
        if is_lazy:
            import tyval.dask

            run: Any = tyval.dask.run
            outputs = run(text.source, columns, used, **options).outputs
        else:
            outputs = evaluate_now(text.source, columns, used, **options)
            outputs = outputs if len(axes) > 1 else dict.fromkeys(axes, outputs)
    except Error as error:
        if isinstance(error, EvalError) and error.index is not None and len(error.index) == len(dims):
            error.add_note(f"the dimensions are ({', '.join(map(str, dims))})")
        raise text.relocated(error) from error.__cause__
    made = {name: _variable(name, outputs[name], type_, axes[name], sizes) for name, type_ in program.outputs.items()}
    kept = {dim for variable in made.values() for dim in variable.dims}
    coordinates = coordinates.drop_dims([dim for dim in coordinates.dims if dim not in kept])
    if len(made) == 1:
        ((name, variable),) = made.items()
        return xr.DataArray(variable, coordinates.coords, name=None if name == "result" else name)
    for name in made.keys() & coordinates.coords.keys():
        raise TypeMismatch(f"{shorten(name)} is both an output and a coordinate; rename the output")
    return coordinates.assign(made)


def _named(inputs: Any) -> Mapping[str, Any]:
    """The arrays, and then the coordinates and the dimensions of any of them."""
    if isinstance(inputs, xr.Dataset):
        return Table(dict.fromkeys([*inputs.variables, *inputs.dims]), inputs.__getitem__)
    if isinstance(inputs, xr.DataArray):
        if not isinstance(inputs.name, str):
            raise TypeMismatch("the DataArray has no name; give it one, as in {'x': array}")
        inputs = {inputs.name: inputs}
    given = named_inputs(inputs)
    arrays = [value for value in given.values() if isinstance(value, xr.DataArray)]
    owners = {name: array for array in reversed(arrays) for name in (*array.coords, *array.dims)}
    return Table(dict.fromkeys([*given, *owners]), lambda name: given[name] if name in given else owners[name][name])


def _spread(array: xr.DataArray, dims: Sequence[Hashable]) -> Any:
    """Its data with an axis for each of `dims`, of length 1 for those that it lacks."""
    data = array.variable.transpose(*[dim for dim in dims if dim in array.dims]).data
    if array.chunks is None and not isinstance(data, np.ndarray):
        # pandas' own arrays have one axis, and NumPy's would lose their zone or their order.
        column = import_array(data)
        return (column if column.is_strided else as_numpy(column)).reshape([array.sizes.get(dim, 1) for dim in dims])
    return data[(*[slice(None) if dim in array.dims else None for dim in dims], ...)]


def _variable(name: str, output: Any, type_: Type, axes: set[int], sizes: Mapping[Hashable, int]) -> xr.Variable:
    dims = [dim for axis, dim in enumerate(sizes) if axis in axes]
    if not hasattr(output, "chunks") and not isinstance(output, np.ndarray):
        one = column_of(name, [output], type_.element, "numpy").reshape(())
        return xr.Variable((), _unmasked(one)).set_dims({dim: sizes[dim] for dim in dims})
    wanted = tuple([size if dim in dims else 1 for dim, size in sizes.items()])
    if output.ndim and output.shape != wanted:
        raise ShapeError(
            f"the output {shorten(name)} has the shape {output.shape}, and the coordinates fit only {wanted}"
        )
    output = output[(*[slice(None) if dim in dims else 0 for dim in sizes], ...)] if output.ndim else output
    if not hasattr(output, "chunks"):
        return xr.Variable(dims, _unmasked(output))
    if is_numpy_masked(output._meta):
        output = output.map_blocks(_filled, meta=_filled(output._meta))
    return xr.Variable(dims, output)


def _unmasked(array: Any) -> Any:
    return _filled(array) if np.ma.is_masked(array) else np.asarray(array)


def _filled(array: Any) -> Any:
    """xarray has no masks. It marks a missing value as NaN or NaT, for which integers become floats."""
    data, mask = np.asarray(array), np.ma.getmaskarray(array)
    if data.dtype.kind in "iu":
        if data.dtype.itemsize == 8 and ((data > 2**53) | (data < -(2**53)))[~mask].any():
            raise ConversionError("xarray holds integers with None as floats, which would round these; use default_or")
        data = data.astype(np.float64)
    if data.dtype.kind in "fcmM":
        return np.where(mask, np.array("nan" if data.dtype.kind in "fc" else "NaT", data.dtype), data)
    return np.where(mask, np.array(None), data.astype(object))
