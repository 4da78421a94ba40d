"""The two elements that a quantile lies between."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import EvalError
from tyval._core.columns.selection import Selection
from tyval._engine.host.arrays import require_memory
from tyval._engine.host.costs import ELEMENT_WORK
from tyval._engine.host.lines import Lines
from tyval._engine.host.operations import operation
from tyval._engine.host.orders import order_in_lines
from tyval._engine.host.ordinals import ordinals
from tyval._interop.masks import Array, filled, split_mask, with_mask
from tyval._language.types.family import is_exact_number

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node


_MILLION = 10**6


def _positions(shares: Array, counts: Array, is_decimal: bool) -> tuple[Array, Array, Array]:
    """Among so many sorted values on the last axis: the one below, the one above, and the way between them."""
    last = np.maximum(counts - 1, 0)
    if is_decimal:
        # A share of 12 places, multiplied exactly. In two halves it cannot overflow.
        high, low = np.divmod(np.rint(shares[..., None] * _MILLION**2).astype(np.int64), _MILLION)
        below, rest = np.divmod(high * last, _MILLION)
        carried, rest = np.divmod(rest * _MILLION + low * last, _MILLION**2)
        return below + carried, below + carried + (rest > 0), rest / _MILLION**2
    exact = shares[..., None] * last
    below = exact.astype(np.int64)
    return below, below + (exact > below), exact - below


def _selected(present: Array, share: Array, is_decimal: bool) -> tuple[Array, Array, Array] | None:
    """Without sorting. None where only a stable order tells which of several zeros or NaNs is meant."""
    ((below,), (above,), way) = _positions(share, np.array([len(present)]), is_decimal)
    present.partition(below)
    low, high = present[below], present[above:].min() if above > below else present[below]
    is_unsure = present.dtype.kind == "f" and (low == 0 or high == 0 or np.isnan(present[below:].max()))
    return None if is_unsure else (np.array([low]), np.array([high]), way)


@operation("quantile_bounds")
def _quantile_bounds(run: Run, node: Node, tensor: Array, given: Any, *groups: Array) -> tuple[Any, ...]:
    shares = np.asarray(filled(given, np.nan), np.float64)
    for bad in shares[~((shares >= 0) & (shares <= 1))][:1]:
        raise EvalError(f"q of quantile must be from 0 to 1, not {bad}")
    lines = Lines(node, tensor.shape, groups)
    require_memory(run, [shares.size, tensor.size if groups else lines.count], 3 * 8)
    run.spend(4 * ELEMENT_WORK * shares.size * (tensor.size if groups else lines.count))
    data, mask = split_mask(tensor)
    keys = ordinals(run, tensor, node.args[0].type.element)
    meant = (node.origin or node).args[0].type.element
    bounds, is_decimal = None, meant._family is not None and is_exact_number(meant)
    if lines.count == 1 and keys is data and not shares.ndim:
        present = data.flatten() if mask is None else Selection(~mask.reshape(-1)).of(data.reshape(-1))
        bounds = _selected(present, shares, is_decimal) if present.size else None
    bounds = bounds or _by_sorting(lines, tensor, *lines.lay_both(with_mask(keys, mask)), shares, is_decimal)
    return tuple([lines.summary(bound, type_) for bound, type_ in zip(bounds, node.type.fields, strict=True)])


def _by_sorting(
    lines: Lines, tensor: Array, keys: Array, mask: Array | None, shares: Array, is_decimal: bool
) -> tuple[Array, Array, Array]:
    counts = lines.lengths if mask is None else lines.totals(~mask)
    below, above, way = _positions(shares, counts, is_decimal)
    # The last place is for the lines that have no value.
    order, starts = np.append(order_in_lines(lines, keys, mask), -1), np.where(counts > 0, lines.offsets[:-1], -1)
    if keys.dtype.kind == "f" and keys.size:
        last = np.maximum(counts - 1, 0)
        has_nan = np.isnan(keys.take(order.take(starts + last)))
        below, above = np.where(has_nan, last, below), np.where(has_nan, last, above)
    low, high = (lines.picked(tensor, order.take(starts + place)) for place in (below, above))
    return low, high, with_mask(way, split_mask(low)[1])
