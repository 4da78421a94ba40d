"""A staged program: its nodes, and the rounds over the chunks that its steps take."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import shorten
from tyval._engine.staging.merges import Size
from tyval._engine.staging.rules import place_across
from tyval._engine.staging.stager import CutToo, Lengths, Stager
from tyval._engine.staging.steps import Carry, Cut, Gathering, Merge, Refusal

if TYPE_CHECKING:
    from collections.abc import Collection, Container, Iterable, Mapping

    from tyval._language.ir.nodes import Module, Node


class Staged:
    """Rounds that gather from all the chunks, and then one that gives the chunks of the outputs.

    `cuts` says how the inputs come, and `shapes` what is known of them. Those in `spare` are cut too, if they meet
    chunks. A chunk knows where it starts among the rows of the sources in `measured`. With `is_in_order` the chunks of
    a round run one after another, so that one can hand a tally to the next.
    """

    def __init__(
        self,
        module: Module,
        cuts: Mapping[str, Cut],
        shapes: Mapping[str, Lengths],
        *,
        spare: Collection[str] = (),
        measured: Collection[str] = (),
        is_in_order: bool = False,
    ) -> None:
        self.stager = stager = _stager_for(module, dict(cuts), shapes, spare, measured)
        self.input_cuts = {name: stager.cuts[node] for name, node in stager.inputs.items() if node in stager.cuts}
        self.row_inputs = [stager.inputs[name] for name, cut in self.input_cuts.items() if not cut.axis]
        """Those declared as scalars. If there is one, every output has their rows."""
        self.outputs = dict(zip(module.outputs, stager.results, strict=True))
        self.output_cuts = self._output_cuts()
        self.is_in_order = is_in_order

        used = {operand for node in stager.nodes if not node.op.is_constructor for operand in stager.operands(node)}
        used.update(stager.results)
        self.effects = [n for n in stager.nodes if n not in used and n.op.form not in ("leaf", "aggregate")]
        """The nodes that run only because they may fail or raise a flag."""
        for node in self.effects if not self.output_cuts else ():
            if node in stager.cuts and node.type.shape:
                stager.merged(Size(node, None, is_along_cut=True))
        self.order = {node: at for at, node in enumerate(stager.nodes)}
        self.ready: dict[Node, int] = {}
        """The first round in which each node can be computed."""
        self.rounds: list[list[Gathering]] = []
        self.sites: dict[Gathering, Node] = {}
        """The first node that rests on each."""
        for node in stager.nodes:
            self._schedule(node)

    def _output_cuts(self) -> dict[str, Cut]:
        stager, cuts = self.stager, {}
        for name, result in self.outputs.items():
            if result.type.element.kind == "tuple":
                stager.refuse(result, f"the output {shorten(name)} is a tuple; make each field an output")
            if self.row_inputs and result.type.has_tensor:
                stager.refuse(result, f"the output {shorten(name)} is a tensor for each row, which no chunk holds")
            if cut := stager.cuts.get(self.row_inputs[0] if self.row_inputs else result):
                cuts[name] = cut
        return cuts

    def _schedule(self, node: Node) -> None:
        step = self.stager.steps.get(node)
        ready = max((self.ready[operand] for operand in self.stager.operands(node)), default=0)
        if carries := [carry for carry in (step.carries if step else ()) if not self.is_handed_on(carry)]:
            for carry in carries:
                self._gather(carry, ready, node)
            ready += 1
        if isinstance(step, Merge):
            self._gather(step, ready, node)
            ready += 1
        self.ready[node] = ready

    def _gather(self, step: Gathering, round_: int, node: Node) -> None:
        if step not in self.sites:
            self.sites[step] = node
            self.rounds += [[] for _ in range(len(self.rounds), round_ + 1)]
            self.rounds[round_].append(step)

    def is_handed_on(self, carry: Carry) -> bool:
        """Whether its tallies need no round of their own."""
        return self.is_in_order and carry.looks_back

    @functools.cached_property
    def carries(self) -> list[Carry]:
        return list(dict.fromkeys(carry for step in self.stager.steps.values() for carry in step.carries))

    def needed(self, nodes: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
        """These and all that they rest on, in order, as far as what is known."""
        pending = [node for node in nodes if node in self.order and node not in known]
        seen = set(pending)
        while pending:
            fresh = {operand for operand in self.stager.operands(pending.pop()) if operand not in known} - seen
            seen |= fresh
            pending += fresh
        return sorted(seen, key=self.order.__getitem__)

    def require_sound(self) -> None:
        """For a caller that is to run the stages, and not the program as it stands."""
        if self.stager.doubt:
            raise self.stager.doubt


def _stager_for(
    module: Module,
    cuts: dict[str, Cut],
    shapes: Mapping[str, Lengths],
    spare: Collection[str],
    measured: Collection[str],
) -> Stager:
    while True:
        try:
            return Stager(module, cuts, shapes, functools.partial(place_across, measured=measured))
        except CutToo as wanted:
            ranks = {param.attr: len(param.type.shape) for param in module.main.body.params}
            axis = wanted.cut.axis
            names = [n for n in wanted.names if ranks[n] >= -axis and shapes.get(n, (None,) * ranks[n])[axis] != 1]
            for name in [name for name in names or wanted.names if name not in spare or not names]:
                message = f"{shorten(name)} is in memory, and cannot be cut as the other inputs are; make it a column"
                raise Refusal(message, wanted.node.span)._locate(module.source) from None
            cuts.update(dict.fromkeys(names, wanted.cut))
