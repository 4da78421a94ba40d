"""A rule as `and`, `or` and `not` over conditions that other rules may have too. `rules_screen.pxi` says why."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import weakref
from typing import TYPE_CHECKING, NamedTuple

from tyval._api.rules.plans import plan_at
from tyval._base.errors import Error
from tyval._core.loops.rules import AND, NOT, OR, Comparison, ProbeBase
from tyval._core.runs.run import Settings
from tyval._core.values.value import describe
from tyval._engine.execution.executable import Executable
from tyval._engine.lower.conversions import nearest
from tyval._engine.lower.graph import Graph
from tyval._engine.lower.operations import lower_pointwise
from tyval._language.ir.digests import Digests, can_digest, is_costly
from tyval._language.ir.erasure import Erasure
from tyval._language.ir.nodes import Function, Node
from tyval._language.ir.reads import narrowed, paths_read
from tyval._language.ir.walk import all_nodes, operands
from tyval._language.ops import OPS
from tyval._language.types.scalars import BOOL, F32, F64, STR, is_narrow

if TYPE_CHECKING:
    from tyval._api.rules.readings import Readings
    from tyval._core.kernels.dispatch import Routine
    from tyval._core.loops.rules import Reading
    from tyval._language.ir.nodes import Module, Region
    from tyval._language.ops import Op
    from tyval._language.types.base import Type

_MOST_CONDITIONS = 64
_USES_THAT_PAY = 4
"""How many rules must have a costly value before it is worked out whether or not any of them reaches it."""
_MOST_STEPS, _MOST_MEMORY, _FREE_STEPS = 4096, 2**20, 64
_MOST_MEMBERS = 6
_INVERT, _CONST, _EQUALS = OPS["invert"], OPS["const"], OPS["eq"]


class Formula(NamedTuple):
    items: tuple[object, ...] = (None,)
    readings: tuple[Reading, ...] = ()
    is_complete: bool = False
    """Whether it settles the rule unless something fails."""


class _Probe(ProbeBase):
    def __init__(self) -> None:
        self.readings, self.uses, self.is_costly = (), 0, False
        self.comparisons: dict[tuple[Routine, bool], Comparison] = {}


class Probes:
    """The values that the rules of a set, and of those that replace it, have in their conditions."""

    def __init__(self, settings: Settings) -> None:
        """A probe gets so little of a rule's limits that one which finishes is no cause for the rule to pass them."""
        limits = settings.limits
        steps, memory = (
            max(1, min(most, (limit or 2**62) // _MOST_CONDITIONS))
            for limit, most in ((limits.steps, _MOST_STEPS), (limits.memory, _MOST_MEMORY))
        )
        own = dataclasses.replace(limits, steps=steps, memory=memory)
        self.settings = Settings(own, settings.payload, "interpreter", free_steps=_FREE_STEPS)
        self.by_digest: weakref.WeakValueDictionary[bytes, _Probe] = weakref.WeakValueDictionary()

    def formula_of(self, module: Module, readings: Readings) -> Formula:
        body = module.main.body
        if [result.type for result in body.results] != [BOOL] or not can_digest(module):
            return Formula()
        writer = _Writer(self, Erasure(module).module, readings)
        try:
            writer.region(writer.module.main.body)
        except _TooLong:
            return Formula()
        probes = writer.probes.values()
        is_complete = None not in writer.items and all(probe.plan and not probe.is_costly for probe in probes)
        return Formula(tuple(writer.items), tuple([each for probe in probes for each in probe.readings]), is_complete)


class _TooLong(Exception):
    pass


class _Writer:
    def __init__(self, known: Probes, module: Module, readings: Readings) -> None:
        self._known, self.module, self._readings = known, module, readings
        self._digests, self._room = Digests(module.main.body), 3 * _MOST_CONDITIONS
        self.items: list[object] = []
        self.probes: dict[bytes, _Probe] = {}
        self._conditions = 0

    def region(self, region: Region) -> None:
        """Each of its nodes runs, so one that could fail must belong to a condition that is always looked at."""
        start, covered = len(self.items), self._condition(region.results[0])
        if not all(node in covered or node.op.view for node in region.nodes):
            self.items[start:] = [None]

    def _condition(self, node: Node) -> set[Node]:
        """Gives the nodes whose failure makes it OPEN."""
        self._room -= 1
        if self._room < 0 or self._conditions >= _MOST_CONDITIONS:
            raise _TooLong
        if node.op is _INVERT or (node.op.form == "branch" and node.op.settled_by is not None):
            covered = self._condition(node.args[0])
            for region in node.regions:
                self.region(region)
            self.items.append(NOT if node.op is _INVERT else OR if node.op.settled_by else AND)
            return covered | {node}
        self._conditions += 1
        subject, routine, constants, is_first = _as_comparison(node) or (node, None, [], False)
        nodes = self._nodes_for(subject)
        if (probe := self._probe(subject, nodes)) is None or routine is None:
            self.items.append(probe)
            return {node, *nodes}
        if (key := (routine, is_first)) not in probe.comparisons:
            probe.comparisons[key] = Comparison(probe, routine, describe(subject.type), is_first)
        for at, constant in enumerate(constants):
            self.items += [(probe.comparisons[key], constant), OR][: 1 + bool(at)]
        return {node, *nodes}

    def _nodes_for(self, value: Node) -> list[Node]:
        order, found, pending = self._digests.order, set[Node](), [value]
        while pending:
            if (node := pending.pop()) in order and node not in found:
                found.add(node)
                pending += operands(node)
        return sorted(found, key=order.__getitem__)

    def _probe(self, value: Node, nodes: list[Node]) -> _Probe | None:
        if (digest := self._digests.of(value)) is None:
            return None
        if digest in self.probes:
            return self.probes[digest]
        probe = self._known.by_digest.get(digest)
        if probe is None or not self._readings.has(probe.readings):
            inside = [*nodes, *(inner for node in nodes for region in node.regions for inner in all_nodes(region))]
            if any(node.op.form == "call" for node in inside):
                return None
            probe = self._known.by_digest[digest] = _Probe()
            probe.is_costly = any(map(is_costly, inside))
        probe.uses += 1
        if probe.uses == (_USES_THAT_PAY if probe.is_costly else 1):
            with contextlib.suppress(Error):  # the rule's own plan will say what is wrong
                self._plan(probe, value, nodes)
        return self.probes.setdefault(digest, probe)

    def _plan(self, probe: _Probe, value: Node, nodes: list[Node]) -> None:
        used = {value}.union(*map(operands, nodes))
        main = Function("main", tuple([param for param in self.module.main.body.params if param in used]), None)
        main.body.nodes, main.body.results = nodes, (value,)
        module = self.module.with_main(main, ("result",))
        paths = paths_read(module)
        readings, places = self._readings.of(
            [(param.attr, narrowed((param.origin or param).type, paths[param])) for param in main.body.params]
        )
        plan = plan_at(Executable(module, self._known.settings), places, nullable=True)
        probe.readings, probe.plan = readings, plan


def _as_comparison(node: Node) -> tuple[Node, Routine, list[object], bool] | None:
    """The value, the kernel, the constants of which any may satisfy it, and whether those are its first operand."""
    are_constant = [arg.op is _CONST and arg.attr is not None for arg in node.args]
    if node.op.form != "pointwise" or are_constant not in ([True, False], [False, True]):
        return None
    is_first = are_constant[0]
    value, fixed = node.args[is_first], node.args[not is_first]
    if node.op.searches:
        op, constants = _EQUALS, fixed.attr.listed() if len(fixed.attr.values) <= _MOST_MEMBERS else []
        constants = constants if value.type is fixed.attr.sought and value.type.kind != "float" else []
    else:
        op, constants = node.op, [fixed.attr] * (value.type is fixed.type)
    if not (constants and (routine := _plain_kernel(op, value.type))):
        return None
    if value.type.kind == "float":
        constants = [nearest(constant, value.type) for constant in constants]
    return value, routine, constants, is_first


@functools.lru_cache(maxsize=256)
def _plain_kernel(op: Op, type_: Type) -> Routine | None:
    """If the operation is one kernel on two operands as they are, which cannot fail and gives None for None."""
    is_simple = type_ in (STR, BOOL, F32, F64) or (type_.kind == "integer" and not is_narrow(type_))
    if not is_simple or op.fails or op.accepts_none or op.gives_none:
        return None
    graph, operand = Graph(), Node(OPS["param"], (), type_)
    made, _ = lower_pointwise(graph, Node(op, (operand, operand), BOOL), [(graph.input(type_), None) for _ in range(2)])
    is_plain = graph.body.terms == [made] and list(made.args) == graph.inputs and not made.must_run
    return made.payload if is_plain and not made.payload.needs_gil else None
