"""A rule set on a table: each rule over whole columns, with None in the rows that it fails in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._api.evaluation import evaluate
from tyval._api.program import compile
from tyval._api.rules.results import RuleResult
from tyval._base.errors import Error
from tyval._engine.execution.nested_arguments import column_for
from tyval._interop.forms import is_array_like
from tyval._language.types.base import is_nested
from tyval._language.types.scalars import BOOL

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from tyval._api.program import Program
    from tyval._api.rules.rule import Rule
    from tyval._language.types.base import Type


def replay(rules: Iterable[Rule], types: Mapping[str, Type], inputs: Mapping[str, Any]) -> RuleResult:
    columns = [name for name, type_ in types.items() if name in inputs and _is_column(inputs[name], type_)]
    matched, outputs, errors = [], {}, {}
    for rule in rules:
        # A rule that reads no column still has a result for each row.
        program = rule.program_with(columns[0]) if columns and set(columns).isdisjoint(rule.inputs) else rule.program
        try:
            result = program.run(inputs, errors="none")
        except Error as error:
            outputs[rule.name], errors[rule.name] = _nones(program, columns, types, inputs), error
            continue
        outputs[rule.name] = output = result.outputs if len(result.outputs) > 1 else result.outputs.popitem()[1]
        if result.errors:
            errors[rule.name] = result.errors[0]
        if output is None:
            outputs[rule.name] = _nones(program, columns, types, inputs)
        elif list(program.outputs.values()) == [BOOL] and evaluate("any(held)", {"held": output}) is True:
            matched.append(rule.name)
    return RuleResult(matched, outputs, errors)


def _is_column(value: Any, declared: Type) -> bool:
    if declared.has_tensor:
        return False
    try:
        return column_for(value, declared) is not None if is_nested(declared) else is_array_like(value, declared)
    except Error:
        return False  # the rules that read it will say what is wrong


def _nones(program: Program, columns: list[str], types: Mapping[str, Type], inputs: Mapping[str, Any]) -> Any:
    """For a rule that failed as a whole: a column of its type, if some input can tell how long."""
    (type_, *others) = program.outputs.values()
    for name in () if others else columns:
        try:
            return compile("None", {name: types[name]}, returns=type_).run(inputs, errors="none").outputs["result"]
        except Error:
            continue
    return None
