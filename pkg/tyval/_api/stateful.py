"""`Kernel`: a program with state, which recomputes only what has gone stale."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error, ShapeError, unknown_name
from tyval._base.headroom import with_headroom
from tyval._base.public import public
from tyval._core.loops.session import Session
from tyval._core.runs.run import Run, ieee_defaults
from tyval._engine.execution.results import Room, boxed_leaves, detached
from tyval._engine.execution.runner import about_input, adapt
from tyval._engine.lower.effort import Effort
from tyval._engine.lower.segments import lower_segments
from tyval._interop.aggregates import from_leaves, to_leaves
from tyval._interop.exporters import to_numpy
from tyval._language.ir.missing import as_read
from tyval._language.types.base import is_nested
from tyval._language.types.leaves import is_aggregate, leaf_types

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from tyval._engine.execution.executable import Executable
    from tyval._language.types.base import Type


@public
class Kernel(Session):
    """Inputs that keep their values, and outputs on demand. `Program.kernel` makes one.

    An input that has no default starts as None. A kernel keeps its own copy of JSON data and of tensors; a vec
    stays a view of the array that it was given. It serves one thread at a time.

    >>> sheet = tv.compile("output area := w * h; output wide := w > 10", {"w": int, "h": int}).kernel()
    >>> sheet.set("w", 12)
    >>> sheet.get("wide"), sheet.get("area")
    (True, None)
    """

    def __init__(self, executable: Executable, defaults: Mapping[str, Any]) -> None:
        module = executable.module
        self._executable = executable
        self._inputs = {param.attr: param for param in executable.inputs}
        self._reads = dict(zip(self._inputs, executable.read_types, strict=True))
        self._outputs = dict(zip(module.outputs, (result.type for result in module.main.body.results), strict=True))
        try:
            with ieee_defaults():
                segments = with_headroom(lambda: lower_segments(executable.context, Effort(executable.settings.limits)))
        except Error as error:
            raise error._locate(module.source) from None
        size = 8 * ((len(segments.entries) + 63) // 64)

        def ports(types: Mapping[str, Type], masks: Iterable[int]) -> dict[str, tuple[int, int, bytes, bool]]:
            made, first = {}, 0
            for (name, type_), mask in zip(types.items(), masks, strict=True):
                is_plain = not is_aggregate(type_)
                made[name] = first, type_._leaves, mask.to_bytes(size, "little"), is_plain
                first += type_._leaves
            return made

        inputs = ports({name: param.type for name, param in self._inputs.items()}, segments.fed_by_input)
        outputs = ports(self._outputs, segments.needed_by_output)
        self._start(segments.plan, executable.settings, segments.entries, inputs, outputs)
        for name, value in defaults.items():
            self.set(name, value)

    def _leaves_for(self, name: str, value: Any) -> list[Any]:
        if name not in self._inputs:
            raise unknown_name("input", str(name), self._inputs)
        run = Run(self._executable.settings)

        def own(item: Any, type_: Type) -> Any:
            reads = [self._reads[name]] * (type_ is param.type)
            given = adapt(run, item, type_, param.type.kind != "tensor", reads)
            return list(map(detached, given, leaf_types(type_))) if is_nested(type_.element) else detached(given, type_)

        param = self._inputs[name]
        try:
            if isinstance(value, np.ndarray) and param.type.kind in ("tuple", "sum"):
                raise ShapeError(f"expected one {param.type}, got an array")
            return to_leaves(as_read(self._executable.module, value), param.type, own)
        except Error as error:
            raise about_input(error, param)._locate(self._executable.module.source) from None

    def _value_from(self, name: str, leaves: list[Any]) -> Any:
        type_, limits = self._outputs[name], self._executable.settings.limits
        if limits.memory is not None:
            Room(limits).take(leaves, leaf_types(type_), range(len(leaves)), boxed_leaves([type_]))
        return to_numpy(from_leaves(map(detached, leaves, leaf_types(type_)), type_), type_)

    def _unknown_output(self, name: str) -> Error:
        return unknown_name("output", str(name), self._outputs)

    def __repr__(self) -> str:
        return f"<Kernel from {', '.join(self._inputs) or 'nothing'} to {', '.join(self._outputs)}>"
