"""One rule of a set. It keeps its text and its plan, and compiles again for whatever else is asked of it."""

from __future__ import annotations

import contextlib
import functools
import weakref
from typing import TYPE_CHECKING, Any

from tyval._api.ambiguities import Ambiguities
from tyval._api.checking import host_functions, module_of, parse_text
from tyval._api.program import Program
from tyval._api.rules.plans import plan_at
from tyval._api.rules.readings import AreColumns
from tyval._api.rules.screening import Formula, Probes
from tyval._base.errors import Error, ParseError
from tyval._core.loops.rules import RuleBase, RulePlan
from tyval._core.loops.scalar import Subexpression
from tyval._core.runs.run import Run, Settings
from tyval._engine.execution.executable import Executable
from tyval._engine.ieee import in_ieee
from tyval._language.ir.reads import read_types, used_inputs
from tyval._language.ir.sharing import share
from tyval._language.types.base import is_nested
from tyval._language.types.leaves import is_aggregate

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._api.rules.readings import Readings
    from tyval._engine.options import Options
    from tyval._language.ir.nodes import Module, Node
    from tyval._language.types.base import Type


class Environment:
    """What a set has in common with those that `replace` makes of it."""

    def __init__(self, types: dict[str, Type], options: Options) -> None:
        host_functions(options)  # a mistake in one of those is no rule's
        self.types, self.options = types, options
        self.settings = Settings(options.limits, options.payload, options.engine)
        self.probes = Probes(self.settings)
        self._subexpressions: weakref.WeakValueDictionary[bytes, Subexpression] = weakref.WeakValueDictionary()

    def check(self, text: str, kept: str | None = None) -> tuple[Module, dict[str, Type]]:
        """A rule as a program of the inputs that it uses, and of `kept`; and the types that it was checked with."""
        parsed, module = parse_text(text, self.options.limits), None
        if not (parsed.closing or parsed.bindings):
            raise ParseError("a rule needs a closing expression after its functions", (len(text),) * 2)._locate(
                parsed.source
            )
        # Each declared input costs time, and a table has hundreds. A message or a shape variable may need them all.
        named = {*parsed.free_names, *parsed.constant_names, *parsed.declared_inputs, kept}
        types = {name: type_ for name, type_ in self.types.items() if name in named}
        if len(types) < len(self.types):
            with contextlib.suppress(Error):
                module = module_of(parsed, types, self.options)
        if module is None:
            module = module_of(parsed, types := self.types, self.options)
        used = used_inputs(module)
        body = module.main.body
        body.params = tuple([param for param in body.params if param in used or param.attr == kept])
        module.defaults = {param.attr: module.defaults[param.attr] for param in used if param.attr in module.defaults}
        return module, types

    def executable(self, module: Module) -> Executable:
        """The module is changed, and serves for nothing else after this."""
        share(module, lambda digest: self._subexpressions.setdefault(digest, Subexpression()))
        return Executable(module, self.settings)


class Rule(RuleBase):
    def __init__(self, name: str, text: str, environment: Environment, readings: Readings) -> None:
        self.text, self._environment = text, environment
        module, _ = environment.check(text)
        self.inputs = tuple([param.attr for param in module.main.body.params if param.attr not in module.defaults])
        self._declares_inputs = any(param.span for param in module.main.body.params)
        if module.doubts:
            Ambiguities(module.doubts, module.source).warn()
        if module.defaults or not all(map(_has_slots, module.main.body.params)):
            super().__init__(name, None, Formula().items, None, None)
            return
        own, self._places = readings.of(zip(self.inputs, read_types(module), strict=True))
        self._own_count = len(own)
        formula = environment.probes.formula_of(module, readings)
        # Most rules never need a plan of their own, which takes half the time and most of the memory.
        plan = None if formula.is_complete else plan_at(environment.executable(module), self._places, nullable=False)
        super().__init__(name, tuple(dict.fromkeys(own + formula.readings)), formula.items, formula.result, plan)

    @functools.cached_property
    def program(self) -> Program:
        return self.program_with(None)

    def program_with(self, kept: str | None) -> Program:
        """It takes that input too, whether or not it uses it."""
        module, types = self._environment.check(self.text, kept)
        made = Program(module, self._environment.options, types)
        made._ambiguities = made._ambiguities.among(made._names)
        return made

    @in_ieee
    def make_plan(self, nullable: bool) -> RulePlan:
        module, _ = self._environment.check(self.text)
        return plan_at(self._environment.executable(module), self._places, nullable)

    def with_unread(self, inputs: Mapping[str, Any], unusual: dict[object, object]) -> Any:
        """Only its own program knows which of two bad inputs to blame, and where the text declares one.

        A probe that it has in common with another rule may have read a field that is only that rule's.
        """
        bad = tuple([each for each in self.readings[: self._own_count] if isinstance(unusual.get(each), Error)])
        if self._declares_inputs or not bad:
            return self.alone(inputs)
        if isinstance(known := unusual.get(bad[0] if bad[0].name == bad[-1].name else bad), Error):
            raise known
        try:
            return self.alone(inputs)
        except Error as error:
            unusual[bad] = error  # for the other rules with just these
            raise

    def alone(self, inputs: Mapping[str, Any]) -> Any:
        """For a rule with inputs that have no slots: tensors, tuples, sums, and those with a default."""
        if absent := [name for name in self.inputs if name not in inputs]:
            raise KeyError(absent[0])
        executable = self.program._executable
        run = Run(executable.settings)
        prepared, leaves = executable.prepare(run, self.program._gather(inputs))
        if prepared.has_rows:
            raise AreColumns
        return prepared.present(prepared.plan(run, leaves))


def _has_slots(param: Node) -> bool:
    return not param.type.has_tensor and (is_nested(param.type) or not is_aggregate(param.type))
