"""Results for a host that wants a column of a known type, whatever the program gave."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.origins import Origin
from tyval._api.typed_value import as_argument
from tyval._base.errors import UnsupportedError, shorten
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, identity
from tyval._engine.ieee import in_ieee
from tyval._interop.libraries import known

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tyval._language.types.base import Type


@in_ieee
def rows_of(results: Sequence[Any], element: Type) -> Any:
    """Results that are single values, as a column in the engine's form."""
    rows = np.fromiter([as_argument(result, element) for result in results], object, len(results))
    return identity(element).outputs(Run(DEFAULT_SETTINGS), [rows])[0]


def column_of(name: str, results: Sequence[Any], element: Type, library: str) -> Any:
    return Origin(library).present([rows_of(results, element)], {name: element})


def empty_outputs(types: Mapping[str, Type], library: str) -> dict[str, Any]:
    _require_columns(types)
    return {name: column_of(name, (), type_.element, library) for name, type_ in types.items()}


def _require_columns(types: Mapping[str, Type]) -> None:
    for name, type_ in types.items():
        if type_.element.kind == "tuple":
            raise UnsupportedError(f"the output {shorten(name)} is a tuple; make each field an output")
        if len(type_.shape) > 1:
            raise UnsupportedError(f"the output {shorten(name)} has {len(type_.shape)} axes, and a column has one")


def polars_column(outputs: Mapping[str, Any], types: Mapping[str, Type]) -> Any:
    """The one output as a Series, or several as a struct. A single value becomes one row, or is repeated."""
    _require_columns(types)
    polars, columns = sys.modules["polars"], {}
    for name, output in outputs.items():
        if known(output) == ("polars", "Series"):
            columns[name] = output
        elif types[name].has_tensor and output is not None:
            columns[name] = _from_array(name, output, types[name].element)
        else:
            columns[name] = polars.lit(column_of(name, [output], types[name].element, "polars")).first()
    if len(columns) > 1:
        return polars.select(**columns).to_struct("result")
    (column,) = columns.values()
    return column if isinstance(column, polars.Series) else polars.select(column).to_series()


@in_ieee
def _from_array(name: str, array: Any, element: Type) -> Any:
    return Origin("polars").present(identity(element).outputs(Run(DEFAULT_SETTINGS), [array]), {name: element})
