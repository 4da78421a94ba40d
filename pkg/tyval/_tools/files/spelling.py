"""Columns as text that reads back to the same values."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.evaluation import evaluate
from tyval._base.errors import Error, shorten
from tyval._interop.importers import import_array
from tyval._language.types.scalars import is_narrow
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from tyval._interop.masks import Array
    from tyval._tools.files.table import Column

quoted = json.encoder.encode_basestring
"""Text as a JSON string."""


def spelled(column: Column, none: str | None) -> Any:
    """Each value as text. `none` stands for None; without it, the result is masked there."""
    element, values = column.element, column.values
    if element.kind == "json":
        spelling, values = "to_json(x[0])", _in_arrays(values.tolist())
    elif element.kind == "float" and is_narrow(element):
        # The shortest numeral for 448 in f8e4m3fn is 450, which is another number to any other reader.
        spelling = "x as f64 as str"
    else:
        spelling = "x as str"
    if none is not None:
        spelling = f"default_or({spelling}, '{none}')"
    try:
        # As a column, rows that are lists cannot be taken for the items of one.
        text = evaluate(f"input x: {element}; {spelling}", {"x": import_array(values) if element._nests else values})
    except Error as error:
        raise FileError(f"the output {shorten(column.name)}: {error.message}") from None
    return text if none is None else np.asarray(text)


def json_text(values: list[Any]) -> Any:
    """JSON data as a column of text, for an input to parse. Given as objects, its strings would be parsed twice."""
    return evaluate("input x: json; to_json(x[0])", {"x": _in_arrays(values)})


def _in_arrays(values: list[Any]) -> Array:
    return np.fromiter(map(list, zip(values)), object, len(values))
