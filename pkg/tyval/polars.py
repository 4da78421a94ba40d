"""A program as an expression of Polars."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, Unpack

from tyval._api.evaluation import evaluate, formula_for
from tyval._api.host_columns import empty_outputs, polars_column
from tyval._base.errors import EvalError, UnsupportedError, shorten
from tyval._base.optional import importing
from tyval._interop.forms import is_array_like
from tyval._interop.tables import named_inputs, with_values
from tyval._language.ir.across_rows import first_across_rows

with importing("polars", "tyval.polars", 'pip install "polars>=2.2"'):
    import polars as pl
    from polars import pipe_with_dtype

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tyval._api.program import Program
    from tyval._engine.options import EvaluateArguments
    from tyval._language.types.base import Type

__all__ = ["expr"]


def expr(source: str, values: Mapping[str, Any] | None = None, /, **options: Unpack[EvaluateArguments]) -> pl.Expr:
    """`tyval.evaluate` on the columns that the text names, and on further named `values`.

    It is checked when Polars plans the query. Several outputs give a struct. A program that looks down a column gets
    all of it, or all of each group; any other runs on whatever batches Polars makes.

    >>> import polars as pl
    >>> import tyval.polars
    >>> pl.DataFrame({"qty": [2, 3]}).select(tyval.polars.expr("qty * price", {"price": 2.5})).to_series().to_list()
    [5.0, 7.5]
    """
    parsed = formula_for(source, options).parsed
    values = dict(with_values({}, values))
    names = [*parsed.free_names, *parsed.declared_inputs, *parsed.constant_names]
    # In a group, `all` leaves the keys out.
    columns = [pl.struct(pl.all()), pl.struct(pl.selectors.by_name(*names, require_all=False), pl.lit(0).alias(""))]
    return pipe_with_dtype(columns, functools.partial(_planned, source, values, options))


def _planned(source: str, values: dict[str, Any], options: Any, structs: Sequence[tuple[pl.Expr, Any]]) -> pl.Expr:
    dtypes = {field.name: field.dtype for _, struct in structs for field in struct.fields if field.name}
    frame = pl.DataFrame(schema=dtypes)
    program = formula_for(source, options).bind(with_values(named_inputs(frame), values))[0]
    inputs, outputs = program.inputs, program.outputs
    names = [name for name in inputs if name in dtypes]
    if not names:
        column = _column_of(evaluate(source, None, values, **options), outputs)
        return pl.lit(column) if any(type_.has_tensor for type_ in outputs.values()) else pl.lit(column).first()

    whole = [name for name in names if inputs[name].has_tensor]
    is_scalar = len(whole) == len(names) and not any(type_.has_tensor for type_ in outputs.values())
    if len(whole) < len(names):
        _require_one_value_a_row(outputs)
    is_by_row = _runs_in_batches(program, names, values)
    example = polars_column(empty_outputs(outputs, "polars"), outputs)
    used = {name: values[name] for name in inputs if name in values}
    return pl.map_batches(
        [pl.selectors.by_name(name).as_expr() for name in names],
        _Batch(source, used, options, names, outputs, is_by_row, is_scalar),
        example.dtype,
        is_elementwise=is_by_row,
        returns_scalar=is_scalar,
    ).alias(example.name)


def _runs_in_batches(program: Program, columns: list[str], values: Mapping[str, Any]) -> bool:
    inputs = program.inputs
    # An array for a scalar input is rows too, and would not be cut as the columns are.
    if any(is_array_like(values.get(name), type_) for name, type_ in inputs.items() if not type_.has_tensor):
        return False
    are_whole = {inputs[name].has_tensor for name in columns}
    if are_whole != {True}:
        return are_whole == {False}
    gives_columns = all(type_.has_tensor for type_ in program.outputs.values())
    return gives_columns and first_across_rows(program._module, columns) is None


def _require_one_value_a_row(outputs: Mapping[str, Type]) -> None:
    for name, type_ in outputs.items():
        if type_.has_tensor:
            raise UnsupportedError(
                f"the output {shorten(name)} is a tensor for each row; make it a list with list(...)"
            )


@dataclasses.dataclass(frozen=True, eq=False)
class _Batch:
    """Text travels as text, so that a plan can be pickled."""

    source: str
    values: dict[str, Any]
    options: Any
    names: list[str]
    outputs: dict[str, Type]
    is_part: bool
    is_scalar: bool

    def __call__(self, columns: Sequence[pl.Series], return_dtype: Any = None) -> Any:
        inputs = dict(zip(self.names, columns, strict=True))
        try:
            result = evaluate(self.source, inputs, self.values or None, **self.options)
        except EvalError as error:
            # A row's place in its batch would mislead.
            error.index = None if self.is_part else error.index
            raise
        column = _column_of(result, self.outputs)
        # With errors="none", a call that fails as a whole gives one None for each output.
        has_failed = all(part is None for part in (result.values() if len(self.outputs) > 1 else [result]))
        return column.new_from_index(0, len(columns[0])) if has_failed and not self.is_scalar else column


def _column_of(result: Any, outputs: Mapping[str, Type]) -> Any:
    return polars_column(result if len(outputs) > 1 else dict.fromkeys(outputs, result), outputs)
