"""Whether a program can take a file's columns a row at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error, ShapeError, TypeMismatch, shorten
from tyval._language.ir.walk import operands, whole_operands

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

    from tyval._api.program import Program
    from tyval._language.ir.nodes import Node, Region
    from tyval._language.types.base import Type
    from tyval._tools.cli.arguments import Draft


def compile_for_columns(draft: Draft, inferred: Mapping[str, Type]) -> Program:
    """Undeclared columns are tensors. They become scalars, which can stream, where that changes no result."""
    try:
        by_row = draft.compile({name: type_.element for name, type_ in inferred.items()})
    except Error:
        return _compile_whole(draft, inferred)
    if not inferred:
        return by_row
    try:
        whole = draft.compile(inferred)
    except Error:
        # As `tags['a']` does, the program makes sense only for one row.
        return by_row
    columns = {param for param in whole._module.main.body.params if param.attr in inferred}
    gives_scalars = not any(type_.has_tensor for type_ in by_row.outputs.values())
    return by_row if gives_scalars and _only_maps(whole._module.main.body, columns) else whole


def _compile_whole(draft: Draft, inferred: Mapping[str, Type]) -> Program:
    try:
        return draft.compile(inferred)
    except TypeMismatch as error:
        if types := ", ".join(f"{name}: {type_.element}" for name, type_ in inferred.items()):
            error.add_note(f"the file's values suggest {types}; --type declares another")
        raise


def _only_maps(region: Region, derived: set[Node]) -> bool:
    """Whether all that is derived from the columns is used element by element."""
    for node in region.nodes:
        if derived.isdisjoint(operands(node)):
            continue
        is_pointwise = node.mapped or node.op.form == "branch" or node.op.passes_tensors
        if not is_pointwise or not derived.isdisjoint(whole_operands(node)):
            return False
        derived.update(param for inner in node.regions for param in inner.params)
        if not all(_only_maps(inner, derived) for inner in node.regions):
            return False
        derived.add(node)
    return True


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
