"""The values that are known before work starts: the static inputs, and the payload's constants."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from tyval._base.errors import Error, TypeMismatch, shorten, unknown_name
from tyval._core.runs.run import Run
from tyval._engine.execution.payload import payload_constant
from tyval._engine.execution.results import detached
from tyval._engine.execution.runner import about_input, identity
from tyval._language.check.calls import without_variables
from tyval._language.ir.missing import as_read
from tyval._language.ir.nodes import Node
from tyval._language.ir.reads import read_types
from tyval._language.ops import OPS
from tyval._language.types.leaves import leaf_types

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._base.host_values import Payload
    from tyval._core.runs.run import Settings
    from tyval._language.ir.nodes import Module
    from tyval._language.types.base import Type


def read_inputs(module: Module, static: Mapping[str, Any], settings: Settings) -> tuple[dict[Node, list[Any]], int]:
    """A copy of the leaves of each static input, in the program's order, and the flags that converting raised."""
    params = {param.attr: param for param in module.main.body.params}
    for name in static:
        if name not in params:
            raise unknown_name("input", str(name), params)
    run, inputs, reads = Run(settings), {}, dict(zip(params, read_types(module), strict=True))
    for param in (param for name, param in params.items() if name in static):
        try:
            inputs[param] = _admitted(
                run, as_read(module, static[param.attr]), without_variables(param.type), reads[param.attr]
            )
        except Error as error:
            raise about_input(error, param) from None
    return inputs, run.flags


def read_externs(module: Module, payload: Payload | None) -> dict[Node, list[Any]]:
    """The leaves of each constant that the payload supplies. Any other is left for the run to complain of."""
    externs = {}
    for name, type_ in module.externs.items():
        node = Node(OPS["extern"], (), type_, name)
        try:
            externs[node] = payload_constant(node, payload)
        except Error:
            continue
    return externs


def _admitted(run: Run, value: Any, type_: Type, read: Type) -> list[Any]:
    version, leaves = identity(type_).prepare(run, [value], reads=[read])
    if version.has_rows:
        raise TypeMismatch(f"a static value is one {type_}, not a column; got {shorten(value)}", target=type_)
    admitted = zip(version.plan(run, leaves), leaf_types(type_), strict=True)
    return [copy.copy(leaf) if part.kind == "vec" else detached(leaf, part) for leaf, part in admitted]
