"""A program as a function of DuckDB's SQL."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Literal

import numpy as np

from tyval._api.host_columns import rows_of
from tyval._api.origins import Origin
from tyval._api.program import Program, compile
from tyval._api.running import run_program, skips_failures
from tyval._base.errors import EvalError, TypeMismatch, UnsupportedError, shorten
from tyval._base.optional import importing, install_extra
from tyval._core.columns.column import Column
from tyval._interop.masks import is_array
from tyval._language.ir.across_rows import first_across_rows
from tyval._language.types.base import Type
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import I128, STR, U128

with importing("duckdb and pyarrow", "tyval.duckdb", install_extra("duckdb")):
    import duckdb
    import pyarrow as pa

__all__ = ["register"]

_PARAMETERS = {
    "bool": "BOOLEAN", "i64": "BIGINT", "u128": "UHUGEINT", "f64": "DOUBLE", "str": "VARCHAR", "bytes": "BLOB",
    "date": "DATE",
}  # fmt: skip
"""DuckDB would round or cut what it casts to most other types, or refuse it unseen. tyval's adapters convert those."""
_GARBLED = r"(^|[ (])(UHUGEINT|BIGNUM|BIT|TIME WITH TIME ZONE)($|[\[,)])"
"""The types that DuckDB hands to a function as others, which a batch does not tell from those."""
_THROUGH_TEXT = {"i128": "HUGEINT", "u128": "UHUGEINT", "json": "JSON"}
"""Results that no Arrow array holds."""


def register(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    program: Program | str,
    /,
    *,
    errors: Literal["raise", "none"] = "raise",
) -> None:
    """Make the program an SQL function, whose arguments are its inputs in order. Several outputs give a struct.

    NULL is None. With `errors="none"` a row that fails gives NULL. A program that looks down a column is refused,
    since DuckDB gives a function one batch at a time. It replaces a function that was registered under that name.

    >>> import duckdb
    >>> import tyval.duckdb
    >>> connection = duckdb.connect()
    >>> tyval.duckdb.register(connection, "gross", tv.compile("net * 1.25", {"net": float}))
    >>> connection.sql("select gross(8)").fetchall()
    [(10.0,)]
    """
    skips = skips_failures(errors)
    program = compile(program) if isinstance(program, str) else program
    if not isinstance(program, Program):
        raise TypeError(f"expected a Program or its text, got {shorten(program)}")
    _require_row_wise(program)
    results = {output: _sql_type(connection, output, type_.element) for output, type_ in program.outputs.items()}
    connection.execute("DROP MACRO IF EXISTS temp.main." + _quoted(name, '"'))
    with contextlib.suppress(duckdb.InvalidInputException):
        connection.remove_function(name)
    create: Any = connection.create_function
    create(
        name,
        _Function(connection, name, program, skips),
        None,
        connection.struct_type(results) if len(results) > 1 else results.popitem()[1],
        type="arrow",
        null_handling="special",
        side_effects=any(function.is_extern for function in program._module.functions.values()),
    )
    if any(type_.element.name not in _PARAMETERS for type_ in program.inputs.values()):
        connection.execute(_guard(name, program))


def _guard(name: str, program: Program) -> str:
    """A macro that stands in front of the function. Only SQL can see an argument's own type."""
    names, arguments = [], []
    for at, (input_, type_) in enumerate(program.inputs.items()):
        names.append(given := f"input_{at}")
        message = _quoted(f"{name}: input {shorten(input_)} cannot take this type without loss; cast it from ", "'")
        refusal = f"WHEN regexp_matches(typeof({given}), '{_GARBLED}') THEN error({message} || typeof({given}))"
        arguments.append(given if type_.element.name in _PARAMETERS else f"CASE {refusal} ELSE {given} END")
    own = _quoted(name, '"')
    return f"CREATE OR REPLACE TEMP MACRO {own}({', '.join(names)}) AS system.main.{own}({', '.join(arguments)})"


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def _require_row_wise(program: Program) -> None:
    module = program._module
    params = module.main.body.params
    columns = [param.attr for param in params if param.type.has_tensor]
    culprit = first_across_rows(module, columns)
    if columns and not culprit:
        odd = [node for node in (*params, *module.main.body.results) if len(node.type.shape) != 1]
        culprit = odd[0] if odd else None
    if culprit:
        message = (
            "this needs more than one row, and DuckDB gives a function one batch at a time; compute it in SQL, "
            "with an aggregate or a window, or run tyval.evaluate on the query's result"
        )
        raise UnsupportedError(message, culprit.span)._locate(module.source)
    for output, result in zip(module.outputs, module.main.body.results, strict=True):
        if result.type.element.kind == "tuple":
            message = f"the output {shorten(output)} is a tuple; make each field an output"
            raise UnsupportedError(message, result.span)._locate(module.source)
        if result.type.has_tensor and not columns:
            message = f"the output {shorten(output)} is a tensor for each row; make it a list with list(...)"
            raise UnsupportedError(message, result.span)._locate(module.source)


def _sql_type(connection: Any, name: str, element: Type) -> Any:
    if element.name in _THROUGH_TEXT:
        return connection.sqltype(_THROUGH_TEXT[element.name])
    if (levels := levels_of(element)) and levels.is_ordered:
        quoted = [_quoted(level, "'") for level in levels.names]
        return connection.sqltype(f"ENUM({', '.join(quoted)})")
    example = _as_arrow(name, rows_of((), element), element)
    _require_microseconds(name, example.type)
    return connection.from_arrow(pa.table({"result": example})).types[0]


def _require_microseconds(name: str, type_: Any) -> None:
    is_cut = pa.types.is_duration(type_) or (pa.types.is_timestamp(type_) and type_.tz)
    if is_cut and type_.unit == "ns":
        raise UnsupportedError(
            f"the output {shorten(name)} has nanoseconds, which DuckDB would drop; convert it with `as`"
        )
    for at in range(type_.num_fields):
        _require_microseconds(name, type_.field(at).type)


class _Function:
    """DuckDB reads the parameters from the signature, and one without an annotation takes any type."""

    def __init__(self, connection: Any, name: str, program: Program, skips: bool) -> None:
        self.__name__, self._program, self._skips = name, program, skips
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(f"input_{at}", inspect.Parameter.POSITIONAL_ONLY, annotation=annotation)
                for at, type_ in enumerate(program.inputs.values())
                for sql in [_PARAMETERS.get(type_.element.name)]
                for annotation in [connection.sqltype(sql) if sql else inspect.Parameter.empty]
            ]
        )

    def __call__(self, *columns: Any) -> Any:
        program = self._program
        if len(columns) != len(program._names):
            raise TypeMismatch(f"{self.__name__} takes ({', '.join(program._names)}), but got {len(columns)} arguments")
        columns = tuple(map(_as_meant, columns, program.inputs.values()))
        try:
            result = run_program(program._executable, columns, None, self._skips, "pyarrow")
            if result.failed is True and columns:
                raise result.errors[0]
        except EvalError as error:
            # A row's place in its batch would mislead.
            error.index = None
            raise
        arrays = [_as_arrow(name, result.outputs[name], type_.element) for name, type_ in program.outputs.items()]
        return arrays[0] if len(arrays) == 1 else pa.StructArray.from_arrays(arrays, list(result.outputs))


def _as_meant(column: Any, declared: Type) -> Any:
    """An integer of 128 bits comes as a decimal of 38 digits, though it may have 39; or as opaque bytes."""
    element, is_opaque = declared.element, getattr(column.type, "type_name", None) in ("hugeint", "uhugeint")
    is_whole = element.name in ("i128", "u128") and column.type == pa.decimal128(38, 0)
    if not (is_opaque or is_whole):
        return column
    is_signed = column.type.type_name == "hugeint" if is_opaque else element.signed
    rows = column.combine_chunks()
    words = np.frombuffer(rows.buffers()[1], (meant := I128 if is_signed else U128).dtype, len(rows), 16 * rows.offset)
    return Column(words, rows.is_null().to_numpy(zero_copy_only=False), meant)


def _as_arrow(name: str, output: Any, element: Type) -> Any:
    if not is_array(output):
        output = rows_of([output], element)
    if element.name not in _THROUGH_TEXT:
        array = Origin("pyarrow").present([output], {name: element})
        return array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
    text = _as_arrow(name, run_program(_text_of(element)._executable, [output]).outputs["result"], STR)
    return pa.ExtensionArray.from_storage(pa.json_(text.type), text) if element.kind == "json" else text


@functools.cache
def _text_of(element: Type) -> Program:
    return compile("to_json(x)" if element.kind == "json" else "x as str", {"x": element})
