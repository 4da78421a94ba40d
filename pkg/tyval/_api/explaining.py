"""The text of `Program.explain`: the typed IR, and what it lowers to."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import UnknownName, shorten
from tyval._base.headroom import with_headroom
from tyval._core.kernels import dispatch
from tyval._core.runs.run import Run
from tyval._engine.host.fused import Fused
from tyval._engine.lower.chains import is_chain, spell_chain
from tyval._engine.lower.steps import ItemLoop, Special
from tyval._interop.forms import Form
from tyval._language.ir.listing import listing

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tyval._core.loops.scalar import ScalarPlan
    from tyval._engine.execution.executable import Executable
    from tyval._engine.execution.prepared import Prepared
    from tyval._engine.lower.block_plan import Blocks
    from tyval._engine.lower.graph import Block, Graph, Term
    from tyval._engine.lower.steps import Step


def explain(executable: Executable) -> str:
    inputs = executable.inputs
    plans = {"plan": tuple([Form(param.type.element, param.type.kind == "tensor") for param in inputs])}
    if not all(param.type.has_tensor for param in inputs):
        plans["plan on columns"] = tuple(
            [form._replace(is_array=form.is_array or not form.source.has_tensor) for form in plans["plan"]]
        )
    run = Run(executable.settings)
    sections = [listing(executable.module)]
    for title, forms in plans.items():
        try:
            lines = with_headroom(functools.partial(_plan_lines, run, executable.prepared_for(run, forms)))
        except UnknownName as missing:
            lines = [f"  none yet: {missing.message}"]
        sections.append("\n".join([f"{title}:", *lines]))
    return "\n\n".join(sections)


def _plan_lines(run: Run, prepared: Prepared) -> list[str]:
    lowered = prepared.lowered()
    return _Writer(run).graphs(lowered.graph, lowered.callees, prepared.plan)


class _Writer:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.names: dict[Term, str] = {}
        self.lines: list[str] = []

    def name(self, term: Term | None) -> str:
        if term is None:
            return "_"
        if term.kind == "const":
            return f"<{term.type}>" if term.type.has_tensor else "0" if term.payload is None else shorten(term.payload)
        return self.names.setdefault(term, f"t{len(self.names)}")

    def listed(self, terms: Iterable[Term | None]) -> str:
        return ", ".join(map(self.name, terms))

    def graphs(self, main: Graph, callees: list[Graph], plan: ScalarPlan, indent: str = "  ") -> list[str]:
        engine = "native code" if plan.is_native else "scalar loop"
        for graph in main, *callees:
            self.lines.append(f"{indent}{'fn ' + graph.name if graph.name else engine}({self.listed(graph.inputs)})")
            self.block(graph.body, indent + "  ")
        return self.lines

    def block(self, block: Block, indent: str) -> None:
        for term in block.terms:
            start = indent + f"{self.listed(term.results)} = " * bool(term.results)
            if term.kind == "kernel":
                self.lines.append(f"{indent}{self.name(term)} = {term.payload.name}({self.listed(term.args)})")
            elif term.kind == "call":
                self.lines.append(f"{start}call {term.payload.name}({self.listed(term.args)})")
            elif term.kind == "host":
                self.host(term, start, indent)
            else:
                index = term.payload.counter if term.kind == "each" else term.payload
                counter = f" with {self.name(index)}" if index else ""
                self.lines.append(f"{start}{term.kind if counter else 'if'} {self.listed(term.args)}{counter}")
                for position, inner in enumerate(term.blocks):
                    self.lines += [f"{indent}else"] * position
                    self.block(inner, indent + "  ")
        self.lines.append(f"{indent}give {self.listed(block.results)}".rstrip())

    def host(self, term: Term, start: str, indent: str) -> None:
        function = term.payload[0]
        if not isinstance(function, Fused):
            what = "bind shapes" if term.site is None else term.site.op.name
            self.lines.append(f"{start}whole tensors: {what}({self.listed(term.args)})")
            return
        made = function.plan_for(self.run, tuple(["plain" for _ in function.is_column]), tuple(function.group.sinks))
        blocks, reduction = made.blocks, function.group.reduction
        how = (
            "row by row"
            if blocks.steps is None
            else f"{(made.plan.successor or made.plan).rows} rows a block, {dispatch.current_level()}"
        )
        then = f", then {reduction.op.name}" if reduction else ""
        self.lines.append(f"{start}block loop({self.listed(term.args)}): {how}{then}")
        if blocks.steps is None:
            self.graphs(blocks.graph, made.callees, made.plan.scalar_plan(), indent + "  ")
            return
        self.blocks(blocks, indent + "  ")

    def blocks(self, blocks: Blocks, indent: str) -> None:
        self.lines.append(f"{indent}take {self.listed(blocks.graph.inputs)}")
        self.steps(blocks.once, indent, " once")
        self.steps(blocks.steps or [], indent)
        self.lines.append(f"{indent}give {self.listed(blocks.results)}")

    def steps(self, steps: list[Step], indent: str, note: str = "") -> None:
        for routine, target, live, operands in steps:
            if not operands:
                continue
            if isinstance(routine, Special) and routine.steps:
                self.lines.append(f"{indent}{routine.name}({self.name(operands[0])})")
                self.steps(routine.steps, indent + "  ")
                continue
            names = [self.name(operand) for operand in operands]
            text = (
                f"{routine.name}: {spell_chain(routine, names)}"
                if is_chain(routine)
                else f"{routine.name}({', '.join(names)})"
            )
            where = "" if live is None else f" where {self.name(live)}"
            self.lines.append(f"{indent}{self.name(target)} = {text}{where}{note}")
            if isinstance(routine, ItemLoop):
                self.blocks(routine.body, indent + "  ")
