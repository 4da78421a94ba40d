"""The values that are known before work starts: the static inputs, and the payload's constants."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import ConversionError, Error, EvalError, TypeMismatch, shorten
from tyval._core.runs.run import Run
from tyval._engine.execution.payload import payload_constant
from tyval._engine.execution.results import detached
from tyval._engine.execution.runner import DEFAULT_SETTINGS, Runner, about_input, identity
from tyval._engine.specialize.paths import Path, part_of, resolve, spelled
from tyval._interop.aggregates import as_json_data
from tyval._language.ir.missing import as_read
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ir.reads import read_types
from tyval._language.ops import OPS
from tyval._language.types.base import record_of
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import JSON, STR
from tyval._language.types.shaped import without_variables

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._base.host_values import Payload
    from tyval._core.runs.run import Settings
    from tyval._language.types.base import Type


class Static(NamedTuple):
    type: Type
    leaves: list[Any]


class Statics(NamedTuple):
    """A copy of what a request fixes, once it is converted, and the flags that converting raised."""

    values: dict[Path, Static]
    flags: int


def read_statics(module: Module, static: Mapping[str, Any], settings: Settings) -> Statics:
    params = {param.attr: param for param in module.main.body.params}
    keys = resolve(static, {name: param.type for name, param in params.items()})
    run, values, reads = Run(settings), {}, dict(zip(params, read_types(module), strict=True))
    for path, key in keys.items():
        param, value = params[path[0]], static[key]
        if len(path) > 1:
            values[path] = _part(run, value, path, param, reads[param.attr])
            continue
        try:
            leaves = _admitted(run, as_read(module, value), without_variables(param.type), reads[param.attr])
        except Error as error:
            raise about_input(error, param) from None
        values[path] = Static(param.type, leaves)
    return Statics(values, run.flags)


def _part(run: Run, value: Any, path: Path, param: Node, read: Type) -> Static:
    """It is read as the only part of what holds it, and so exactly as it would be in a call."""
    holder = type_ = param.type
    for step in path[1:]:
        holder, type_ = type_, part_of(type_, step)
        is_read = read.kind != "record" or step in read._members
        read = part_of(read, step) if is_read else type_
    name = path[-1]
    try:
        if holder.kind == "record":
            alone, narrowed = record_of({name: type_}), record_of({name: read})
            return Static(type_, _admitted(run, {name: value}, alone, narrowed, spelled(path[:-1]))[1:])
        if holder is JSON:
            value = _as_member(run, value)
            (members,) = _admitted(run, {name: value}, JSON, JSON)
            return Static(JSON, [as_json_data(members[name]) if isinstance(value, str) else members[name]])
        return Static(type_, _admitted(run, value, type_, read))
    except Error as error:
        raise (error if holder.kind == "record" else error._about(f"input {shorten(spelled(path))}"))._at(
            param.span
        ) from None


def _as_member(run: Run, value: Any) -> Any:
    """Reading a member is what refuses a NaN, and makes plain data of an enum's member or of NumPy's number."""
    try:
        return _member_reader().outputs(run, [{"member": value}, "member"])[0]
    except EvalError as error:
        raise ConversionError(error.message) from None


@functools.cache
def _member_reader() -> Runner:
    params = Node(OPS["param"], (), JSON, ""), Node(OPS["param"], (), STR, "")
    main = Function("main", params, None)
    main.body.nodes = [Node(OPS["json_get"], params, JSON)]
    main.body.results = tuple(main.body.nodes)
    return Runner(Module(main, ("result",)), DEFAULT_SETTINGS)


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


def _admitted(run: Run, value: Any, type_: Type, read: Type, name: str = "") -> list[Any]:
    version, leaves = identity(type_, name=name).prepare(run, [value], reads=[read])
    if version.has_rows:
        raise TypeMismatch(f"a static value is one {type_}, not a column; got {shorten(value)}", target=type_)
    admitted = zip(version.plan(run, leaves), leaf_types(type_), strict=True)
    return [copy.copy(leaf) if part.kind == "vec" else detached(leaf, part) for leaf, part in admitted]
