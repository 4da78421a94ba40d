"""Plans to machine code, through llvmlite. It is optional, and changes no result.

This module decides when. It imports nothing of LLVM until a plan is due.
"""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from tyval._base.errors import UnsupportedError
from tyval._base.optional import install_extra
from tyval._engine.native.forking import LOADING

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._base.errors import Source
    from tyval._core.loops.blocks import BlockPlan
    from tyval._core.loops.scalar import ScalarPlan
    from tyval._core.runs.run import Promotable
    from tyval._engine.lower.effort import Effort
    from tyval._engine.lower.graph import Graph
    from tyval._engine.lower.group_plans import GroupPlan
    from tyval._engine.lower.plans import Lowered

PATIENCE = 1e9
"""Nanoseconds that a plan runs before `auto` compiles it: several times what loading LLVM and compiling take."""
PATIENCE_PER_TERM = 2e6
_EFFORT, _EFFORT_PER_TERM = 1500, 100


def require_llvm() -> None:
    try:
        with LOADING:
            importlib.import_module("tyval._engine.native.jit")
    except ImportError as error:
        message = f'engine="native" needs llvmlite 0.45 or later ({error}); {install_extra("native")}'
        raise UnsupportedError(message) from None


def offer_scalar(plan: ScalarPlan, lowered: Lowered, again: Callable[[], Lowered], engine: str, effort: Effort) -> None:
    """`again` gives the graph when the plan is due, so that it need not be kept until then."""
    if not plan.calls_host:
        promote = functools.partial(_compile_entry, (lambda: lowered) if _is_due(engine) else again)
        _offer(plan, promote, [lowered.graph, *lowered.callees], engine, effort)


def offer_blocks(made: GroupPlan, source: Source | None, engine: str, effort: Effort) -> None:
    graph = made.blocks.graph
    # The plan will hold this function, which therefore must not hold the plan.
    promote = functools.partial(_compile_blocks, made._replace(plan=None), source)  # type: ignore[arg-type]
    _offer(made.plan, promote, [graph, *made.callees], engine, effort)


def _offer(plan: Promotable, promote: Callable[[Any], None], graphs: list[Graph], engine: str, effort: Effort) -> None:
    size = moves = 0
    for graph in graphs:
        size += graph.size
        moves += graph.moves + len(graph.inputs) + len(graph.body.results)
    if engine == "interpreter" or not effort.can_spare(units := _EFFORT + _EFFORT_PER_TERM * (size + moves)):
        return
    if _is_due(engine):
        effort.spend(units)
        promote(plan)
    else:
        plan.promote = functools.partial(_if_installed, promote)
        plan.patience = PATIENCE + PATIENCE_PER_TERM * size


def _is_due(engine: str) -> bool:
    return engine == "native" or not PATIENCE


def _if_installed(promote: Callable[[Any], None], plan: Promotable) -> None:
    try:
        promote(plan)
    except (ImportError, OSError):
        # Without llvmlite, or where a process may not make code executable, the interpreter carries on.
        return


def _compile_entry(lower: Callable[[], Lowered], plan: ScalarPlan) -> None:
    graph, callees, inputs, outputs = lower()
    _compile_scalar(graph, callees, inputs, [(data, valid) for data, valid, _ in outputs], plan)


def _compile_scalar(graph: Graph, callees: list[Graph], inputs: Any, outputs: Any, plan: ScalarPlan) -> None:
    with LOADING:
        from tyval._engine.native.functions import compile_plan

    compile_plan(plan, graph, callees, inputs, outputs)


def _compile_blocks(made: GroupPlan, source: Source | None, plan: BlockPlan) -> None:
    from tyval._engine.lower.bits import gains_from_native_code

    blocks = made.blocks
    if blocks.steps is None:
        inputs, outputs = ([(term, None) for term in terms] for terms in (blocks.graph.inputs, blocks.results))
        _compile_scalar(blocks.graph, made.callees, inputs, outputs, plan.scalar_plan())
        return
    if blocks.has_bits and not gains_from_native_code(blocks.unmerged):
        return
    with LOADING:
        from tyval._engine.native.loops import fuse_steps

    if steps := fuse_steps(blocks):
        blocks.steps = steps
        plan.successor = blocks.plan(made.callees, made.output_types, source)
