"""The type of one row's value in each of a table's columns."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error, UnsupportedError, shorten
from tyval._base.public import public
from tyval._engine.ieee import in_ieee
from tyval._interop.inference import infer
from tyval._interop.libraries import known
from tyval._interop.tables import Table, named_inputs
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import SCALARS

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._language.types.base import Type


def infer_rows(inputs: Mapping[str, Any], name: str) -> tuple[Type, bool, Any]:
    """`infer`, but such that the element type is one row's: a list is rows, and a table's last axis is a vec."""
    given = inputs[name]
    type_, is_weak, value = infer(given)
    if isinstance(given, list) and len(type_.shape) != 1:
        return infer(np.fromiter(given, object, len(given)))
    is_column = (isinstance(inputs, Table) and inputs.is_tabular) or known(given)[0] in ("polars", "pyarrow")
    if is_column and len(type_.shape) == 2:
        vec = SCALARS.get(f"vec_{type_.element}")
        return (type_ if vec is None else tensor_of(vec, (None,))), is_weak, value
    return type_, is_weak, value


def blame_rows(error: Error, option: str, check_on_columns: Callable[[], object]) -> None:
    """Give better advice, if a program that is refused on rows is sound on whole columns."""
    with contextlib.suppress(Error):
        check_on_columns()
        cause = error.message.partition("; ")[0]
        error.message = f"{cause}; with {option} a name is one row's value, so leave that out to look down a column"
        error.args = (error.message,)


@public
@in_ieee
def schema(table: Any, /) -> dict[str, Type]:
    """The type of one row's value in each column, for `compile`. A library's own schema serves too.

    >>> tv.schema({"price": np.array([2.5, 10.0]), "land": np.array(["de", "at"])})
    {'price': Type('f64'), 'land': Type('str')}
    """
    columns, types = named_inputs(_without_rows(table)), {}
    for name in columns:
        try:
            types[name] = infer_rows(columns, name)[0].element
        except Error as error:
            raise error._about(f"column {shorten(name)}") from None
    return types


def _without_rows(table: Any) -> Any:
    match known(table):
        case "polars", "LazyFrame":
            return table.collect_schema().to_frame()
        case "pyarrow", "RecordBatchReader":
            return _without_rows(table.schema)
        case "dask", "DataFrame":
            return table._meta
        case "polars", "Schema":
            return table.to_frame()
        case "pyarrow", "Schema":
            for field in table:
                if getattr(field.type, "ordered", False):
                    raise UnsupportedError(f"column {shorten(field.name)}: only its rows say what the levels are")
            return table.empty_table()
    return table
