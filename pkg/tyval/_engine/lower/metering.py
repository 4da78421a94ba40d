"""Making a graph pay for its work, when there is a limit on steps.

Work is in estimated nanoseconds, for the slowest operands. `tests/costly/kernels.py` holds each kernel to it.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Term
from tyval._engine.lower.routines import COSTLY_OPERATIONS
from tyval._language.types.scalars import F64, UNIT, is_heap

if TYPE_CHECKING:
    from tyval._engine.lower.graph import Block, Graph
    from tyval._language.types.base import Type

_COVERED_BY_A_STEP = 250

# By the start of a kernel's name. The first of each pair is for one row, and the second for a byte or an element.
_SIZED_WORK = {
    "char_at_bytes": (20, 0), "len_bytes": (10, 0), "substr_bytes": (20, 0), "vec_get": (10, 0), "vec_len": (10, 0),
    "add": (40, 0.5), "eq": (10, 0.1), "ne": (10, 0.1), "len": (10, 0.3), "parse": (60, 12), "replace": (60, 15),
    "contains": (40, 6), "spell": (120, 0), "spell_vec": (60, 120), "spell_complex": (250, 0), "format": (120, 0),
    "json": (200, 2), "to_json": (200, 0), "from_host": (300, 0), "cast_vec": (40, 8),
}  # fmt: skip
_OTHER_SIZED_WORK = 50, 2.5
_NUMERIC_WORK = {"fmod": 12, "mod": 12, "floordiv": 12, "round_digits": 30, "pow": 150}
_REMAINDERS = {f"{name}_{type_}" for name in ("fmod", "mod", "floordiv") for type_ in ("f32", "f64")}
_HOST_WORK = {"conv": 100_000, "max_pool": 100_000, "avg_pool": 100_000, "matmul": 100_000, "pack": 20_000}
_HOST_WORK |= dict.fromkeys(("sum", "prod", "mean", "cumsum", "min", "max"), 40_000)
_OTHER_HOST_WORK = 15_000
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
            total += kernel_work(term.payload.name, term.type, term.args, in_block=False)
        elif term.kind == "branch":
            total += 2 + max([_meter_block(graph, arm) for arm in term.blocks])
        elif term.kind == "loop":
            _add_toll(graph, term.blocks[0], _meter_block(graph, term.blocks[0]))
            total += 2 * len(term.args)
        else:
            total += (len(term.args) + len(term.results)) * (3 if term.kind == "call" else 300)
            total += _host_work(term) if term.kind == "host" else 0
    return total


def _host_work(term: Term) -> float:
    if term.site is None or term.site.mapped or hasattr(term.payload[0], "group"):
        return _FUSED_WORK
    return _HOST_WORK.get(term.site.op.name, _OTHER_HOST_WORK)


def _add_toll(graph: Graph, block: Block, work: float) -> None:
    from tyval._core.runs.metering import TOLL

    if work > _COVERED_BY_A_STEP:
        block.terms.insert(0, toll := Term("kernel", UNIT, (graph.const(work - _COVERED_BY_A_STEP, F64),), TOLL))
        toll.must_run = True


def _has_length(type_: Type) -> bool:
    return type_.kind in ("str", "bytes", "vec")


def _pay_by_operands(term: Term) -> None:
    from tyval._core.runs.metering import metered, metered_remainder

    if term.payload.name in _REMAINDERS:
        term.payload = metered_remainder(term.payload, term.type is F64)
    elif _has_length(term.type) or any(_has_length(arg.type) for arg in term.args):
        rate = _sized_work(term.payload.name)[1]
        rates = [rate * _has_length(arg.type) for arg in term.args]
        # A result may be copied, and its memory is new.
        term.payload = metered(term.payload, rates, _has_length(term.type) * max(1, term.type.part.bits // 8))


@functools.lru_cache(maxsize=512)
def _sized_work(name: str) -> tuple[float, float]:
    starts = [start for start in _SIZED_WORK if name.startswith(start)]
    return _SIZED_WORK[max(starts, key=len)] if starts else _OTHER_SIZED_WORK


def kernel_work(name: str, result: Type, operands: tuple[Term, ...], in_block: bool) -> float:
    """For one row, apart from what depends on lengths."""
    if is_heap(result) or any(is_heap(term.type) and not term.type.has_tensor for term in operands):
        return _sized_work(name)[0] + (0 if in_block else 60)
    if name.startswith("element"):
        return 10 * len(operands)
    if name.startswith("round_digits_f") and (operands[1].kind != "const" or abs(operands[1].payload or 0) > 22):
        return _ROUNDING_AS_TEXT
    return _numeric_work(name, result, operands[0].type, in_block)


@functools.lru_cache(maxsize=1024)
def _numeric_work(name: str, result: Type, operand: Type, in_block: bool) -> float:
    kinds, bits = {result.kind, operand.kind}, max(result.bits, operand.bits)
    work: float = next((work for start, work in _NUMERIC_WORK.items() if name.startswith(start)), 0)
    if name.rpartition("_")[0] in COSTLY_OPERATIONS:
        work = max(work, 15 if in_block else 60)
    elif name.startswith(("cast", "quantize", "flags")):
        work = 4 if in_block else 60
    work = work or ((2 if "float" in kinds else 0.7) if in_block else 5 + 3 * ("float" in kinds))
    return work * (10 if "complex" in kinds else 5 if bits > 64 else 1)
