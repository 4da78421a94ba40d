"""`why`: a second plan for a program, which takes notes as it runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._api.checking import module_of, parse_text
from tyval._api.explanation import Explanation
from tyval._base.errors import Error, LimitError, TypeMismatch
from tyval._core.loops.entry import MISSED, Caller
from tyval._core.runs.run import Run, Settings, ieee_defaults
from tyval._engine.execution.executable import Executable
from tyval._interop.tables import named_inputs
from tyval._language.check.noting import NotingChecker

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._api.program import Program


class Explainer(Caller):
    def __init__(self, program: Program) -> None:
        source, types, options = program._as_text()
        checkers: list[NotingChecker] = []

        def checker(*settings: Any) -> NotingChecker:
            checkers.append(NotingChecker(*settings))
            return checkers[-1]

        parsed = parse_text(source.text, options.limits, source.path)
        module = module_of(parsed, types, options, program._weak, program._module.meanings, checker)
        by_name = {param.attr: param for param in module.main.body.params}
        module.main.body.params = tuple([by_name[name] for name in program._names])
        checkers[-1].add_notes(module)
        self._names, self._text, self._program = program._names, source.text, program
        self._settings = Settings(options.limits, options.payload, "interpreter")
        self._executable = Executable(module, self._settings)

    def why(self, inputs: Any) -> Explanation:
        notes: list[Any] = []
        error: Error | None
        try:
            if (result := self._attempt_in(Run(self._settings, notes), inputs)) is not MISSED:
                return Explanation(self._text, notes, result, None)
        except Error as raised:
            result, error = None, raised
        else:
            result, error = _outcome(self._slowly, Run(self._settings, notes), self._values_in(inputs))
        if result is MISSED:
            raise TypeMismatch("why explains one call, and was given columns; give it the values of one row")
        if isinstance(error, LimitError):
            # A step may need work that the program itself leaves out.
            result, error = _outcome(self._program, *self._values_in(inputs))
        return Explanation(self._text, notes, result, error)

    def _values_in(self, inputs: Any) -> list[Any]:
        return self._program._gather(named_inputs(inputs))

    def _slowly(self, run: Run, values: list[Any]) -> Any:
        """MISSED for columns."""
        executable = self._executable
        with ieee_defaults():
            prepared, leaves = executable.prepare(run, values, is_lenient=True)
            if prepared.has_rows:
                return MISSED
            if shortcut := prepared.shortcut(executable.inputs, values, ()):
                self._remember(shortcut)
            return prepared.present(prepared.plan(run, leaves))


def _outcome(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Error | None]:
    try:
        return function(*arguments), None
    except Error as error:
        return None, error
