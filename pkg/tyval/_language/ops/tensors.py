"""Rows for reductions, layout and networks."""

from __future__ import annotations

from typing import Any

from tyval._language.ops.numeric import MATHS_COST
from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined, operands

AXES = "axis=None, keepdims=False"
BY, GROUPS = "by=None", "*by: indices"
WINDOW = "kernel, stride=None, padding=0, dilation=1, ceil_mode=False"
_TOTAL, _EXTREME, _SORTING = Cost(40_000, 40), Cost(40_000, 600), Cost(200_000, 3000)


def _whole(name: str, usage: str, doc: str, takes: str, home: str, **properties: Any) -> Op:
    """`takes` lists the node's arguments; see `Operand`."""
    return Op(name, usage, doc, operands=operands(takes), home=home, **{"form": "tensor", "fails": True, **properties})


def _reduction(name: str, options: str, doc: str, home: str = "totals", **properties: Any) -> Op:
    usage, takes = f"{name}(t, {options}, {BY})", f"t: tensor, {GROUPS}"
    return _whole(name, usage, doc, takes, home, form="reduction", accepts_none=True, summarises=True, **properties)


def _written_out(name: str, options: str, doc: str) -> Op:
    return defined(name, f"{name}(t, {AXES}, {options}{BY})", doc)


def _layout(name: str, usage: str, doc: str, takes: str, **properties: Any) -> Op:
    return _whole(name, usage, doc, takes, "layout", moves_elements=True, **properties)


def _network(name: str, usage: str, doc: str, takes: str, **properties: Any) -> Op:
    return _whole(name, usage, doc, takes, "networks", cost=Cost(100_000), **properties)


def _activation(name: str, doc: str) -> Op:
    return Op(name, f"{name}(x)", doc, sig("T -> T", "float", "c", cost=MATHS_COST))


REDUCTIONS = (
    _reduction("sum", f"{AXES}, acc=None", "The total; 0 over no values.", step="add", across_lanes="reg_sum", reducer="sum", identity=0, cost=_TOTAL, takes_collections=True),
    _reduction("prod", f"{AXES}, acc=None", "The product; 1 over no values.", step="mul", reducer="prod", identity=1, cost=_TOTAL),
    _reduction("min", AXES, "The least, or None. With two or more operands it is pointwise.", gives_none=True, step="minimum", across_lanes="reg_min", reducer="min", cost=_EXTREME, takes_collections=True, takes_key=True),
    _reduction("max", AXES, "The greatest, or None. With two or more operands it is pointwise.", gives_none=True, step="maximum", across_lanes="reg_max", reducer="max", prefers_greater=True, cost=_EXTREME, takes_collections=True, takes_key=True),
    _reduction("mean", f"{AXES}, ddof=0, acc=None", "The total over the count less `ddof`, or None.", gives_none=True, step="add", reducer="sum", identity=0, divides_by_count=True, cost=_TOTAL, takes_collections=True),
    _reduction("any", AXES, "Whether some element is true.", step="bitor", reducer="max", takes_collections=True),
    _reduction("all", AXES, "Whether every element is true.", step="bitand", reducer="min", takes_collections=True),
    _reduction("cumsum", "axis=None, acc=None", "Running totals in index order; flattened without `axis`.", step="add", identity=0, keeps_states=True, cost=_TOTAL),
    _reduction("cumprod", "axis=None, acc=None", "Running products.", step="mul", identity=1, keeps_states=True, cost=_TOTAL),
    _reduction("cummin", "axis=None", "The least so far.", "neighbours", step="minimum", keeps_states=True, cost=_SORTING),
    _reduction("cummax", "axis=None", "The greatest so far.", "neighbours", step="maximum", keeps_states=True, prefers_greater=True, cost=_SORTING),
    _written_out("var", "ddof=0, acc=None, ", "The variance, in two passes."),
    _written_out("std", "ddof=0, acc=None, ", "The standard deviation."),
    _reduction("argmin", AXES, "Where the least element first stands, or the first NaN.", gives_none=True, takes_collections=True),
    _reduction("argmax", AXES, "Where the greatest element first stands, or the first NaN.", gives_none=True, prefers_greater=True, takes_collections=True),
    _written_out("nansum", "acc=None, ", "`sum`, skipping NaN."),
    _written_out("nanmean", "acc=None, ", "`mean`, skipping NaN."),
    *(_written_out(f"nan{name}", "", f"`{name}`, skipping NaN unless there is nothing else.") for name in ("min", "max")),
    *(_written_out(f"nan{name}", "ddof=0, acc=None, ", f"The same for `{name}`.") for name in ("var", "std")),
)  # fmt: skip

LAYOUT = (
    Op("element", "t[i, j]", "One element. Tensors of indices gather, with broadcasting.", form="special", fails=True, operands=operands("t: tensor, *indices: indices"), takes_whole=True, reads_elements=True, is_lookup=True),
    _layout("slice", "t[i, start:stop:step]", "Indexing that leaves axes, as in NumPy.", "t: tensor, *bounds: i64", view="always", is_lookup=True, shaped_by_operands=True),
    _layout("pack", "[x, y]", "A tensor from scalars or from tensors of one shape.", "*items: like", lists_operands=True, cost=Cost(20_000)),
    Op("size", "size(t, axis=None)", "The length of an axis, or the number of elements.", form="tensor", operands=operands("t: tensor"), option="axis", is_lookup=True),
    _layout("assume", "t as T[N]", "`t`, once its run-time shape is checked.", "t: tensor", view="always"),
    _layout("reshape", "reshape(t, shape)", "The same elements in C order; one dimension may be -1.", "t: tensor, *shape: i64", view="if contiguous", shaped_by_operands=True),
    _layout("permute", "permute(t, axes)", "The axes in another order.", "t: tensor", option="axes", view="always"),
    defined("transpose", "transpose(t, axes=None)", "`permute`, by default with the axes reversed."),
    _layout("flatten", "flatten(t)", "The elements in C order, on one axis.", "t: tensor", view="if contiguous"),
    _layout("broadcast_to", "broadcast_to(t, shape)", "`t`, repeated to fill a shape.", "t: tensor, *shape: i64", shaped_by_operands=True),
    _layout("concat", "concat(tensors, axis=0)", "A tuple of tensors, joined along an axis.", "*tensors: tensor", option="axis"),
    _layout("stack", "stack(tensors, axis=0)", "A tuple of tensors, joined along a new axis.", "*tensors: tensor", option="axis"),
    _layout("take", "take(t, indices, axis=0)", "The parts of `t` at these indices along an axis.", "t: tensor, indices: indices", option="axis", cost=Cost(each=0)),
    _layout("scatter", "scatter(t, indices, values, axis=0)", "A copy of `t` with `values` in place of the parts that `take` would give. Of equal indices the last counts, and a None among them changes nothing.", "t: tensor, indices: indices, values: like", option="axis"),
    _layout("pad", "pad(t, widths, value=0)", "`t` with a (before, after) pair of margins on each axis.", "t: tensor, value: like, **widths: i64", shaped_by_operands=True),
    _whole("arange", "arange(n)", "0, 1, ..., n - 1, as `i64`.", "n: i64", "layout", shaped_by_operands=True),
    _whole("to_vec", "to_vec(t)", "A tensor of one axis as a vec.", "t: tensor", "layout"),
    _whole("from_vec", "from_vec(v)", "A vec as a tensor of one axis.", "v: any", "layout", view="always"),
)  # fmt: skip

NETWORKS = (
    _activation("sigmoid", "`1 / (1 + exp(-x))`."),
    _activation("softplus", "`log(1 + exp(x))`."),
    _activation("gelu", "`x * (1 + erf(x / sqrt(2))) / 2`."),
    defined("relu", "relu(x)", "`max(x, 0)`."),
    _whole("matmul", "matmul(a, b, acc=None)", "The matrix product, as NumPy's; also `a @ b`.", "a: tensor, b: like", "products", cost=Cost(100_000, 2), step="add", identity=0, passes_none=True),
    defined("linear", "linear(x, weight, bias=None, acc=None)", "`x @ transpose(weight) + bias`."),
    _network("conv", "conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, acc=None)", "Filters slid over 1 to 3 spatial axes, which follow the batch and the channels.", "x: tensor, weight: like", step="add", identity=0),
    _network("max_pool", f"max_pool(x, {WINDOW})", "The greatest element of each window.", "x: tensor"),
    _network("avg_pool", f"avg_pool(x, {WINDOW}, count_padding=False)", "The mean of each window.", "x: tensor"),
    defined("batch_norm", "batch_norm(x, mean, variance, weight=None, bias=None, epsilon=1e-5)", "`(x - mean) / sqrt(variance + epsilon) * weight + bias`, for each channel."),
    defined("layer_norm", "layer_norm(x, weight=None, bias=None, axis=-1, epsilon=1e-5)", "`batch_norm` by the mean and variance of `x` itself, over `axis` and the axes after it."),
    defined("softmax", "softmax(x, axis=-1)", "`exp(x)` over its sum along an axis, without overflow."),
)  # fmt: skip
