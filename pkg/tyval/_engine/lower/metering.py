"""Making a graph pay for its work, when there is a limit on steps.

Work is in estimated nanoseconds, for the slowest operands. `tests/costly/kernels.py` holds each kernel to it.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Term
from tyval._language.ops import Cost
from tyval._language.types.scalars import F64, UNIT, is_heap

if TYPE_CHECKING:
    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.graph import Block, Graph
    from tyval._language.types.base import Type

_COVERED_BY_A_STEP = 250

# Where a row states no cost.
_SIZED_WORK, _WORK_BY_UNIT = 50, 2.5
_HOST_WORK = 15_000
_BINDING, _UNSTATED = Cost(500, 50), Cost()
_SIZED = frozenset(("str", "bytes", "vec"))
_FUSED_WORK = 2_000
_ROUNDING_AS_TEXT = 12_000


def meter(graph: Graph, is_entry: bool = False) -> float:
    """Add the tolls of a finished graph. Gives the work of one pass through it, which an entry's caller pays."""
    work = _meter_block(graph, graph.body)
    if not is_entry:
        _add_toll(graph, graph.body, work)
    return work


def _meter_block(graph: Graph, block: Block) -> float:
    total = 5.0 * len(block.results)
    for term in block.terms:
        if term.kind == "kernel":
            _pay_by_operands(term)
            total += kernel_work(term.payload, term.type, term.args, in_block=False)
        elif term.kind in ("branch", "shared"):
            total += 2 + max([_meter_block(graph, arm) for arm in term.blocks])
        elif term.kind in ("loop", "each"):
            _add_toll(graph, term.blocks[0], _meter_block(graph, term.blocks[0]))
            total += 2 * len(term.args)
        elif term.kind != "note":
            total += (len(term.args) + len(term.results)) * (3 if term.kind == "call" else 300)
            total += _host_work(term) if term.kind == "host" else 0
    return total


def _host_work(term: Term) -> float:
    if term.site is None or term.site.mapped or hasattr(term.payload[0], "group"):
        return _FUSED_WORK
    return term.site.op.cost.fixed or _HOST_WORK


def _add_toll(graph: Graph, block: Block, work: float) -> None:
    from tyval._core.runs.metering import TOLL

    if work > _COVERED_BY_A_STEP:
        block.terms.insert(0, toll := Term("kernel", UNIT, (graph.const(work - _COVERED_BY_A_STEP, F64),), TOLL))
        toll.must_run = True


def _has_length(type_: Type) -> bool:
    return type_.kind in _SIZED


def _pay_by_operands(term: Term) -> None:
    cost = _cost_of(term.payload)
    if cost.grows_with == "quotient":
        from tyval._core.runs.metering import metered_remainder

        term.payload = metered_remainder(term.payload, term.type is F64)
    elif term.type.kind in _SIZED or not _SIZED.isdisjoint([arg.type.kind for arg in term.args]):
        from tyval._core.runs.metering import metered

        rate = _WORK_BY_UNIT if cost.each is None else cost.each
        rates = [rate * _has_length(arg.type) for arg in term.args]
        # A result may be copied, and its memory is new.
        term.payload = metered(term.payload, rates, _has_length(term.type) * max(1, term.type.part.bits // 8))


def _cost_of(routine: Routine) -> Cost:
    return routine.instance.cost if routine.instance else _BINDING if routine.is_binder else _UNSTATED


def kernel_work(routine: Routine, result: Type, operands: tuple[Term, ...], in_block: bool) -> float:
    """For one row, apart from what depends on lengths."""
    cost = _cost_of(routine)
    if cost.grows_with == "digits" and (operands[1].kind != "const" or abs(operands[1].payload or 0) > 22):
        return _ROUNDING_AS_TEXT
    return _work_by_types(cost, in_block, result, *[term.type for term in operands])


@functools.lru_cache(maxsize=1024)
def _work_by_types(cost: Cost, in_block: bool, result: Type, first: Type, *others: Type) -> float:
    if is_heap(result) or any(is_heap(type_) and not type_.has_tensor for type_ in (first, *others)):
        return (cost.fixed or _SIZED_WORK) + (0 if in_block else 60)
    if first.has_tensor:
        return 10 * (1 + len(others))
    kinds, bits = (result.kind, first.kind), max(result.bits, first.bits)
    work = (not in_block and cost.alone) or cost.fixed
    work = work or ((2 if "float" in kinds else 0.7) if in_block else 5 + 3 * ("float" in kinds))
    return work * (10 if "complex" in kinds else 5 if bits > 64 else 1)
