"""A rule as `and`, `or` and `not` over conditions that other rules may have too. `rules_screen.pxi` says why."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import weakref
from typing import TYPE_CHECKING, NamedTuple

from tyval._api.rules.plans import plan_at
from tyval._api.rules.templates import as_condition, is_simple, template_of
from tyval._base.errors import Error
from tyval._core.loops.rules import AND, NOT, OR, THEN, ProbeBase, Template
from tyval._core.runs.run import Settings
from tyval._core.values.value import Descriptor, describe
from tyval._engine.execution.executable import Executable
from tyval._engine.lower.conversions import nearest
from tyval._engine.lower.effort import Effort
from tyval._language.ir.digests import Digests, can_digest, is_costly
from tyval._language.ir.erasure import Erasure
from tyval._language.ir.nodes import Function, Node
from tyval._language.ir.reads import Path, narrowed, paths_read
from tyval._language.ir.walk import all_nodes, operands
from tyval._language.ops import OPS
from tyval._language.types.family import from_physical
from tyval._language.types.scalars import BOOL, JSON

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._api.rules.readings import Readings
    from tyval._core.loops.rules import Reading
    from tyval._language.ir.nodes import Module, Region
    from tyval._language.types.base import Type

_MOST_PROBES, _MOST_ITEMS, _SPARE_WALKS = 64, 1000, 1000
_USES_THAT_PAY = 4
"""How many rules must have a costly value before it is worked out whether or not any of them reaches it."""
_MOST_STEPS, _MOST_MEMORY, _FREE_STEPS = 4096, 2**20, 64
_INVERT, _IF, _CONST = OPS["invert"], OPS["if"], OPS["const"]


class Formula(NamedTuple):
    items: tuple[object, ...] = (None,)
    readings: tuple[Reading, ...] = ()
    is_complete: bool = False
    """Whether it settles the rule unless something fails or takes long."""
    result: Descriptor | None = None
    """For a rule that gives no bool. Its items are then conditions and their values in turn, and a last value."""


class _Probe(ProbeBase):
    def __init__(self, uses_to_come: int) -> None:
        self.readings, self.uses_to_come = (), uses_to_come
        """Before it gets a plan."""


class Probes:
    """The values that the rules of a set, and of those that replace it, have in their conditions."""

    def __init__(self, settings: Settings) -> None:
        """A probe gets so little of a rule's limits that one which finishes is no cause for the rule to pass them."""
        limits = settings.limits
        steps, memory = (
            max(1, min(most, (limit or 2**62) // _MOST_PROBES))
            for limit, most in ((limits.steps, _MOST_STEPS), (limits.memory, _MOST_MEMORY))
        )
        own = dataclasses.replace(limits, steps=steps, memory=memory)
        self.settings = Settings(own, settings.payload, "interpreter", free_steps=_FREE_STEPS)
        self.by_digest: weakref.WeakValueDictionary[bytes, _Probe] = weakref.WeakValueDictionary()
        self.templates: weakref.WeakValueDictionary[tuple[object, ...], Template] = weakref.WeakValueDictionary()

    def formula_of(self, module: Module, readings: Readings) -> Formula:
        body = module.main.body
        result = body.results[0].type
        if len(body.results) > 1 or not (is_simple(result._physical) and can_digest(module)) or result is JSON:
            return Formula()
        writer = _Writer(self, module, readings)
        try:
            writer.region(writer.module.main.body, True, writer.formula if result is BOOL else writer.choice)
        except _TooLong:
            return Formula()
        probes = writer.probes.values()
        is_complete = None not in writer.items and all(probe.plan for probe in probes)
        read = tuple([each for probe in probes for each in probe.readings])
        return Formula(tuple(writer.items), read, is_complete, None if result is BOOL else describe(result))


class _TooLong(Exception):
    pass


class _Writer:
    def __init__(self, known: Probes, module: Module, readings: Readings) -> None:
        self._known, self._rule, self.module, self._readings = known, module, Erasure(module).module, readings
        self._digests, self._room = Digests(self.module.main.body), 3 * _MOST_PROBES
        # Many conditions may rest on the same long work, which each of their probes would repeat.
        self._effort, self._walks = Effort(known.settings.limits), _SPARE_WALKS + 4 * len(self._digests.order)
        self.items: list[object] = []
        self.probes: dict[bytes, _Probe] = {}

    def region(self, region: Region, is_first: bool, write: Callable[[Node, bool], set[Node]]) -> None:
        """Each of its nodes runs, so one that could fail must belong to something that is always looked at."""
        start, covered = len(self.items), write(region.results[0], is_first)
        if not all(node in covered or node.op.view for node in region.nodes):
            self.items[start:] = [None]

    def choice(self, node: Node, is_first: bool) -> set[Node]:
        if node.op is not _IF:
            return self._value(node, is_first)
        covered = self.formula(node.args[0], is_first)
        self.region(node.regions[0], False, self._value)
        self.region(node.regions[1], False, self.choice)
        return covered | {node}

    def _value(self, node: Node, is_first: bool) -> set[Node]:
        if node.op is _CONST:
            exact = nearest(node.attr, node.type) if node.type.kind == "float" and node.attr is not None else node.attr
            self.items.append([from_physical(self._rule.main.body.results[0].type, exact)])
        else:
            self._condition(node, is_first)
        return set(self._nodes_for(node))

    def formula(self, node: Node, is_first: bool) -> set[Node]:
        """Gives the nodes whose failure makes it OPEN. What `is_first` runs whenever the rule does."""
        is_logic = node.op is _INVERT or node.op is _IF or (node.op.form == "branch" and node.op.settled_by is not None)
        self._room -= 1
        if self._room < 0 or len(self.items) > _MOST_ITEMS:
            raise _TooLong
        if not is_logic:
            self._condition(node, is_first)
            return set(self._nodes_for(node))
        start, covered = len(self.items), self.formula(node.args[0], is_first)
        if node.op is _IF:
            condition = self.items[start:]
            self.region(node.regions[0], False, self.formula)
            self.items += [THEN, *condition, NOT]
            self.region(node.regions[1], False, self.formula)
            self.items += [THEN, OR]
        elif node.op is _INVERT:
            self.items.append(NOT)
        else:
            self.region(node.regions[0], False, self.formula)
            self.items.append(OR if node.op.settled_by else AND)
        return covered | {node}

    def _condition(self, node: Node, is_first: bool) -> None:
        if (condition := as_condition(node)) is None:
            self.items.append(self._probe(node, is_first))
            return
        probes = [probe for value in condition.values if (probe := self._probe(value, is_first))]
        if len(probes) < len(condition.values):
            self.items.append(None)
            return
        if (template := self._known.templates.get(key := (condition.shape, *probes))) is None:
            template = self._known.templates[key] = template_of(condition, probes, node.type)
        for at, constants in enumerate(condition.rows):
            self.items += [(template, constants), OR][: 1 + bool(at)]

    def _nodes_for(self, value: Node) -> list[Node]:
        order, found, pending = self._digests.order, set[Node](), [value]
        while pending:
            if (node := pending.pop()) in order and node not in found:
                found.add(node)
                pending += operands(node)
        self._walks -= len(found) + sum([len(all_nodes(region)) for node in found for region in node.regions])
        if self._walks < 0:
            raise _TooLong
        return sorted(found, key=order.__getitem__)

    def _probe(self, value: Node, is_first: bool) -> _Probe | None:
        if (digest := self._digests.of(value)) is None:
            return None
        if digest in self.probes:
            return self.probes[digest]
        if len(self.probes) == _MOST_PROBES:
            raise _TooLong
        probe = self._known.by_digest.get(digest)
        if probe is None or not self._readings.has(probe.readings):
            nodes = self._nodes_for(value)
            inside = [*nodes, *(inner for node in nodes for region in node.regions for inner in all_nodes(region))]
            if any(node.op.form == "call" for node in inside):
                return None
            probe = self._known.by_digest[digest] = _Probe(_USES_THAT_PAY if any(map(is_costly, inside)) else 1)
        if probe.uses_to_come:
            probe.uses_to_come = 0 if is_first else probe.uses_to_come - 1
            if not probe.uses_to_come:
                with contextlib.suppress(Error):  # the rule's own plan will say what is wrong
                    self._plan(probe, value, self._nodes_for(value))
        return self.probes.setdefault(digest, probe)

    @functools.cached_property
    def _paths_of_rule(self) -> Mapping[Node, set[Path]]:
        return paths_read(self._rule)

    def _plan(self, probe: _Probe, value: Node, nodes: list[Node]) -> None:
        used = {value}.union(*map(operands, nodes))
        main = Function("main", tuple([param for param in self.module.main.body.params if param in used]), None)
        main.body.nodes, main.body.results = nodes, (value,)
        module = self.module.with_main(main, ("result",))
        # Erased work may seem to read more than the rule does: `nan="none"` copies every field of a record.
        paths = paths_read(module)

        def read(type_: Type, param: Node) -> Type:
            return narrowed(narrowed(type_, self._paths_of_rule[param.origin or param]), paths[param])

        params, executable = main.body.params, Executable(module, self._known.settings)
        readings, places = self._readings.of([(each.attr, read((each.origin or each).type, each)) for each in params])
        executable.read_types = [read(each.type, each) for each in params]
        plan = plan_at(executable, places, nullable=True, effort=self._effort)
        probe.readings, probe.plan = readings, plan
