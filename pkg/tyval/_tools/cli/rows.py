"""Whether a program can take a file's columns a row at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._api.schemas import blame_rows
from tyval._base.errors import Error, ShapeError, TypeMismatch, shorten
from tyval._language.ir.across_rows import first_across_rows

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

    from tyval._api.program import Program
    from tyval._language.types.base import Type
    from tyval._tools.cli.arguments import Draft


def compile_for_columns(draft: Draft, inferred: Mapping[str, Type]) -> Program:
    """Undeclared columns are tensors. They become scalars, which can stream, where that changes no result."""
    elements = {name: type_.element for name, type_ in inferred.items()}
    if draft.rows:
        try:
            return _compile_inferred(draft, elements)
        except (ShapeError, TypeMismatch) as error:
            blame_rows(error, "--rows", lambda: draft.compile(inferred))
            raise
    try:
        by_row = draft.compile(elements)
    except Error:
        return _compile_inferred(draft, inferred)
    if not inferred:
        return by_row
    try:
        whole = draft.compile(inferred)
    except Error:
        # As `tags['a']` does, the program makes sense only for one row.
        return by_row
    gives_scalars = not any(type_.has_tensor for type_ in by_row.outputs.values())
    return by_row if gives_scalars and first_across_rows(whole._module, inferred) is None else whole


def _compile_inferred(draft: Draft, inferred: Mapping[str, Type]) -> Program:
    try:
        return draft.compile(inferred)
    except TypeMismatch as error:
        if types := ", ".join(f"{name}: {type_.element}" for name, type_ in inferred.items()):
            error.add_note(f"the file's values suggest {types}; --type declares another")
        raise


def refuse_pairs_of_rows(program: Program, columns: Collection[str]) -> None:
    """An input that takes each row, beside one that takes a whole column, may give a row for every pair of rows."""
    body = program._module.main.body
    by_row = [param.attr for param in body.params if param.attr in columns and not param.type.has_tensor]
    whole = [param.attr for param in body.params if param.attr in columns and param.type.has_tensor]
    for name, type_ in program.outputs.items() if by_row and whole else ():
        if not all(isinstance(length, int) for length in type_.shape):
            pairs = f"each row of {shorten(by_row[0])} with every row of {shorten(whole[0])}"
            cure = f"declare {by_row[0]} as a whole column too, {program.inputs[by_row[0]]}[?]"
            raise ShapeError(f"the output {shorten(name)} would pair {pairs}; {cure}")


def keeps_rows(program: Program) -> bool:
    """Whether each tensor that the program makes has the rows of its inputs."""
    makers = (node for node in program._module.main.body.nodes if node.type.has_tensor)
    return all(node.op.form != "tensor" and node.op.name != "element" for node in makers)
