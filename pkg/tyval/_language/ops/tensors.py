"""Rows for reductions, layout and networks."""

from __future__ import annotations

from tyval._language.ops.row import Op, defined, sig

AXES = "axis=None, keepdims=False"
WINDOW = "kernel, stride=None, padding=0, dilation=1, ceil_mode=False"


def _reduction(name: str, options: str, doc: str, *, gives_none: bool = False) -> Op:
    return Op(
        name, f"{name}(t, {options})", doc, form="reduction", fails=True, accepts_none=True, gives_none=gives_none
    )


def _tensor(name: str, usage: str, doc: str) -> Op:
    return Op(name, usage, doc, form="tensor", fails=True)


def _activation(name: str, doc: str) -> Op:
    return Op(name, f"{name}(x)", doc, sig("T -> T", "float", "c"))


REDUCTIONS = (
    _reduction("sum", f"{AXES}, acc=None", "The total; 0 over no values."),
    _reduction("prod", f"{AXES}, acc=None", "The product; 1 over no values."),
    _reduction("min", AXES, "The least, or None. With two or more operands it is pointwise.", gives_none=True),
    _reduction("max", AXES, "The greatest, or None. With two or more operands it is pointwise.", gives_none=True),
    _reduction("mean", f"{AXES}, ddof=0, acc=None", "The total over the count less `ddof`, or None.", gives_none=True),
    _reduction("any", AXES, "Whether some element is true."),
    _reduction("all", AXES, "Whether every element is true."),
    _reduction("cumsum", "axis=None, acc=None", "Running totals in index order; flattened without `axis`."),
    defined("var", f"var(t, {AXES}, ddof=0, acc=None)", "The variance, in two passes."),
    defined("std", f"std(t, {AXES}, ddof=0, acc=None)", "The standard deviation."),
    _reduction("argmin", AXES, "Where the least element first stands, or the first NaN.", gives_none=True),
    _reduction("argmax", AXES, "Where the greatest element first stands, or the first NaN.", gives_none=True),
    defined("nansum", f"nansum(t, {AXES}, acc=None)", "`sum`, skipping NaN."),
    defined("nanmean", f"nanmean(t, {AXES}, acc=None)", "`mean`, skipping NaN."),
)  # fmt: skip

LAYOUT = (
    Op("element", "t[i, j]", "One element. Tensors of indices gather, with broadcasting.", form="special", fails=True),
    _tensor("slice", "t[i, start:stop:step]", "Indexing that leaves axes, as in NumPy."),
    _tensor("pack", "[x, y]", "A tensor from scalars or from tensors of one shape."),
    Op("size", "size(t, axis=None)", "The length of an axis, or the number of elements.", form="tensor"),
    _tensor("assume", "t as T[N]", "`t`, once its run-time shape is checked."),
    _tensor("reshape", "reshape(t, shape)", "The same elements in C order; one dimension may be -1."),
    _tensor("permute", "permute(t, axes)", "The axes in another order."),
    defined("transpose", "transpose(t, axes=None)", "`permute`, by default with the axes reversed."),
    _tensor("flatten", "flatten(t)", "The elements in C order, on one axis."),
    _tensor("broadcast_to", "broadcast_to(t, shape)", "`t`, repeated to fill a shape."),
    _tensor("concat", "concat(tensors, axis=0)", "A tuple of tensors, joined along an axis."),
    _tensor("stack", "stack(tensors, axis=0)", "A tuple of tensors, joined along a new axis."),
    _tensor("take", "take(t, indices, axis=0)", "The parts of `t` at these indices along an axis."),
    _tensor("pad", "pad(t, widths, value=0)", "`t` with a (before, after) pair of margins on each axis."),
    _tensor("arange", "arange(n)", "0, 1, ..., n - 1, as `i64`."),
    _tensor("to_vec", "to_vec(t)", "A tensor of one axis as a vec."),
    _tensor("from_vec", "from_vec(v)", "A vec as a tensor of one axis."),
)  # fmt: skip

NETWORKS = (
    _activation("sigmoid", "`1 / (1 + exp(-x))`."),
    _activation("softplus", "`log(1 + exp(x))`."),
    _activation("gelu", "`x * (1 + erf(x / sqrt(2))) / 2`."),
    defined("relu", "relu(x)", "`max(x, 0)`."),
    _tensor("matmul", "matmul(a, b, acc=None)", "The matrix product, as NumPy's; also `a @ b`."),
    defined("linear", "linear(x, weight, bias=None, acc=None)", "`x @ transpose(weight) + bias`."),
    _tensor("conv", "conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, acc=None)", "Filters slid over 1 to 3 spatial axes, which follow the batch and the channels."),
    _tensor("max_pool", f"max_pool(x, {WINDOW})", "The greatest element of each window."),
    _tensor("avg_pool", f"avg_pool(x, {WINDOW}, count_padding=False)", "The mean of each window."),
    defined("batch_norm", "batch_norm(x, mean, variance, weight=None, bias=None, epsilon=1e-5)", "`(x - mean) / sqrt(variance + epsilon) * weight + bias`, for each channel."),
    defined("layer_norm", "layer_norm(x, weight=None, bias=None, axis=-1, epsilon=1e-5)", "`batch_norm` by the mean and variance of `x` itself, over `axis` and the axes after it."),
    defined("softmax", "softmax(x, axis=-1)", "`exp(x)` over its sum along an axis, without overflow."),
)  # fmt: skip
