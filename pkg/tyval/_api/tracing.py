"""Running a program one part at a time, to keep intermediate values and the flags that each part raised."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._api.running import Result, deliver, none_where, room_for, run_program
from tyval._base.errors import EvalError, TypeMismatch
from tyval._base.status import Status
from tyval._core.runs.run import Run
from tyval._engine.execution.executable import Executable
from tyval._engine.execution.runner import identity
from tyval._engine.host.failed_rows import FailedRows
from tyval._engine.ieee import in_ieee
from tyval._interop.forms import Form
from tyval._interop.masks import is_masked
from tyval._language.ir.extract import part_module
from tyval._language.ir.reads import read_types
from tyval._language.ir.walk import is_ambient, operands

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._engine.execution.prepared import Prepared
    from tyval._engine.execution.results import Room
    from tyval._language.ir.nodes import Node


class Stepper:
    """Runs nodes of `main` in turn, each part on the values that earlier parts left.

    The inputs are adapted at the start. `flags` is the union of all that has been raised. A caller who keeps the
    values of all steps gives one `room` for them.
    """

    def __init__(
        self, executable: Executable, values: Sequence[Any], skips: bool = False, room: Room | None = None
    ) -> None:
        self._executable = executable
        self._run = Run(executable.settings)
        self._skips = skips
        self._room = room
        shown = [binding.value for binding in executable.module.bindings]
        prepared, leaves = executable.prepare(self._run, values, reads=read_types(executable.module, shown))
        self.flags = self._run.flags
        self._failed: dict[tuple[int, ...], Any] = {}
        """The rows that have been skipped so far, by the shape of the part that they failed in."""
        self._known: dict[Node, tuple[Form, list[Any]]] = {}
        remaining = iter(leaves)
        for param, form in zip(executable.inputs, prepared.forms, strict=True):
            self._known[param] = (
                form,
                [
                    next(remaining)
                    for _ in range(form.source._leaves if form.read else max(param.type._leaves, form.source._leaves))
                ],
            )
        for param in executable.inputs:
            self._advance((), [param])

    def step(self, nodes: Sequence[Node], results: Sequence[Node], is_last: bool = False) -> tuple[list[Any], Status]:
        """The results' values, and the flags that these nodes raised."""
        prepared, made = self._advance(nodes, results, is_last)
        return prepared.outputs(made, self._room), Status(self._run.flags)

    def _advance(
        self, nodes: Sequence[Node], results: Sequence[Node], is_last: bool = False
    ) -> tuple[Prepared, list[Any]]:
        module = part_module(self._executable.module, nodes, results, keeps_inputs=is_last)
        known = [self._known[param] for param in module.main.body.params]
        prepared = Executable(module, self._executable.settings).prepared_for(
            self._run, tuple([form for form, _ in known])
        )
        self._run.flags, failures = 0, FailedRows(skips=True) if self._skips else None
        made = prepared.plan(self._run, [leaf for _, leaves in known for leaf in leaves], failures)
        if failures:
            self._run.flags |= failures.surviving_flags()
            self._failed |= {rows: marks | self._failed.get(rows, False) for rows, marks in failures.by_shape().items()}
            made = [none_where(leaf, self._failed) for leaf in made]
        remaining = iter(made)
        for result in results:
            leaves = [next(remaining) for _ in range(result.type._leaves)]
            has_mask = any(map(is_masked, leaves))
            nullable = has_mask or any(leaf is None for leaf in leaves)
            if (prepared.has_rows and result.type.has_tensor) or (has_mask and result.type.kind == "tuple"):
                # Neither a tensor for each row nor a tuple's None rows can be handed on; a later part makes it again.
                continue
            is_array = prepared.has_rows or result.type.kind == "tensor"
            self._known[result] = Form(result.type.element, is_array, nullable, has_mask=has_mask), leaves
        self.flags |= self._run.flags
        return prepared, made

    def assume(self, node: Node, value: Any) -> None:
        """Take a value as the node's, without running it."""
        prepared, leaves = identity(node.type).prepare(self._run, [value])
        if prepared.forms[0].source is not node.type.element:
            source = prepared.forms[0].source
            raise TypeMismatch(f"{node.op.name} gives {node.type}, not {source}", source=source, target=node.type)
        self._known[node] = prepared.forms[0], leaves

    def missing_for(self, results: Sequence[Node]) -> list[Node]:
        """The nodes that have to run to give these values, in order."""
        needed = {result for result in results if result not in self._known}
        nodes = []
        for node in reversed(self._executable.module.main.body.nodes):
            if node in needed:
                nodes.append(node)
                needed.update(other for other in operands(node) if other not in self._known and not is_ambient(other))
        return nodes[::-1]


@in_ieee
def run_traced(executable: Executable, values: Sequence[Any], out: Any, skips: bool) -> Result:
    module = executable.module
    traced: dict[str, Any] = {}
    statuses: dict[str, Status] = {}
    try:
        stepper = Stepper(executable, values, skips, room_for(executable, values, skips, out))
        for name, value, _ in module.bindings:
            (traced[name],), statuses[name] = stepper.step(stepper.missing_for([value]), [value])
        if not skips:
            results = module.main.body.results
            outputs, _ = stepper.step(stepper.missing_for(results), results, is_last=True)
    except EvalError:
        # The program's own error is that of the lowest row, which need not be in the first binding to fail.
        result = run_program(executable, values, out, skips)
    else:
        result = (
            run_program(executable, values, out, skips) if skips else deliver(executable, outputs, stepper.flags, out)
        )
    result.values, result.statuses = traced, statuses
    return result
