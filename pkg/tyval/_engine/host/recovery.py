"""What a plan does once a row fails: pointwise work runs a step at a time, in source order, and marks its rows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._base.errors import EvalError, LimitError
from tyval._core.loops.blocks import Marks
from tyval._core.loops.scalar import put_off
from tyval._engine.host.failed_rows import FailedRows, takes_failed_rows
from tyval._engine.host.fused import Fused
from tyval._engine.lower.fusion import Group

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.runs.run import Run
    from tyval._engine.lower.context import Context
    from tyval._engine.lower.fusion import Deferred
    from tyval._engine.lower.graph import Term

_ARGUMENT_BYTES = 512


@takes_failed_rows
class Stepwise:
    """A group as a host function that fuses nothing."""

    def __init__(self, context: Context, group: Group) -> None:
        self.context, self.group = context, group
        self._passes: dict[Deferred, Fused] = {}
        self._last_reader = {
            data: step for step in group.steps for leaves in step.mapped.values() for data, _ in leaves
        } | dict.fromkeys(group.sinks)

    def __call__(self, run: Run, arguments: list[Any]) -> list[Any]:
        return in_turn(run, lambda draft: self.run(run, arguments, draft))

    def run(self, run: Run, arguments: list[Any], failures: FailedRows) -> list[Any]:
        """The sinks. Raises only where a step cannot go on: it takes a tensor with failed rows whole."""
        known = run.failures or failures
        positions = self.group.positions
        made: dict[Term, Any] = {}
        for step in self.group.steps:
            single = self._pass_for(step)
            given = {
                key: arguments[positions[key]] if key in positions else made[key[0]] for key in single.group.positions
            }
            known.admit(None, [value for (_, _, is_whole), value in given.items() if is_whole])
            results = [None] * len(step.tensors)
            if step.is_present(lambda leaf: given[*leaf, False] is not None):  # noqa: B023 - called at once
                operands = list(given.values())
                single.require_broadcast(operands)
                marks = Marks(failures.skips, failures.skips, known.marks_on(operands))
                results = single.compute(run, operands, marks)
                failures.note(marks, results, step.node in self.context.read_whole)
            made.update(pair for pair in zip(step.tensors, results, strict=True) if pair[0] in self._last_reader)
            for data, _, _ in given:
                if self._last_reader.get(data) is step:
                    made.pop(data, None)
        return [made[sink] for sink in self.group.sinks if self.group.reduction is None]

    def _pass_for(self, step: Deferred) -> Fused:
        if step not in self._passes:
            group = Group(step.tensors)
            group.take([step], lambda term: False)
            self._passes[step] = Fused(self.context, group, may_split=False)
        return self._passes[step]


@takes_failed_rows
class Recovering(Fused):
    """A group that runs fused for as long as none of its rows has failed."""

    def __init__(self, context: Context, group: Group) -> None:
        super().__init__(context, group)
        self._calls_payload = any(step.calls_payload for step in group.steps)

    @functools.cached_property
    def _stepwise(self) -> Stepwise:
        return Stepwise(self.context, self.group)

    def call_slowly(self, run: Run, arguments: list[Any]) -> list[Any]:
        failures, group = run.failures, self.group
        has_failed, is_last = bool(failures and failures.noted), group.outputs is not None
        if group.reduction is not None:
            if has_failed:
                failures.admit(None, arguments)
            return self.compute(run, arguments)
        if (has_failed and (is_last or failures.touches(arguments))) or (self._calls_payload and not is_last):
            return self._stepwise(run, arguments)
        marks = Marks(failures.skips, failures.keeps_flags) if failures and is_last else None
        try:
            results = self.compute(run, arguments, marks)
        except EvalError as error:
            return self.recover(run, arguments, error)
        if marks and marks.failed is not None:
            failures.note(marks)
        elif failures and failures.skips and run.flags:
            flags, run.flags = run.flags, 0
            size = sum(_ARGUMENT_BYTES + getattr(argument, "nbytes", 0) for argument in arguments)
            recount = functools.partial(self._stepwise.run, run, arguments)
            failures.withhold(flags, size, recount, run.settings.limits.memory)
        return results

    def recover(self, run: Run, arguments: list[Any], error: EvalError) -> list[Any]:
        if self.group.reduction is not None:
            raise error
        if self.group.outputs is not None and run.failures is None and self.takes_one_pass(arguments):
            # Nothing is left that could fail in a lower row, and `out` may have replaced an input by now.
            raise error
        run.flags = 0
        try:
            return self._stepwise(run, arguments)
        except LimitError:
            if run.failures and run.failures.skips:
                raise
            # The call fails either way, and this says more.
            raise error from None


def in_turn(run: Run, work: Callable[[FailedRows], list[Any]]) -> list[Any]:
    """The results of work that marks its failing rows. Those of all that has been put off so far are noted first."""
    failures = run.failures or FailedRows(skips=False, raises=True)
    draft = failures.draft()
    results = work(draft)
    if draft.noted:
        run.failures = failures
        _catch_up(run, failures, even_own=False)
    failures.adopt(draft)
    return results


def _catch_up(run: Run, failures: FailedRows, even_own: bool) -> None:
    """Run the work that is put off, for its failures. The steps of the group that is running need not be run alone."""
    for (stepwise, has_others), arguments in put_off(run):
        if has_others or even_own:
            stepwise.run(run, arguments, failures)


def first_failure(context: Context, run: Run, given: list[Any]) -> list[Any]:
    """The error to raise for a run that has stopped on the one given."""
    (error,) = given
    if isinstance(error, LimitError):
        # A run that was going on only to look for a lower row has failed already.
        return run.failures.errors()[:1] if run.failures and run.failures.raises else given
    failures = run.failures = run.failures or FailedRows(skips=False)
    try:
        _catch_up(run, failures, even_own=bool(failures.noted))
    except EvalError:
        # Some of that work would have stopped the run before.
        return failures.errors()[:1]
    except LimitError:
        return given
    if not failures.noted:
        return given
    lowest = failures.errors()[0]
    # As on columns, a scalar fails in the first row.
    return given if error.index is None and any(lowest.index or ()) and context.is_by_rows else [lowest]
