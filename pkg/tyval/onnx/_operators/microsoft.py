"""Operators of ONNX Runtime's own domain, `com.microsoft`. The onnx package has no schema for them."""

from __future__ import annotations

from onnx import defs

from tyval._base.errors import ShapeError, UnsupportedError
from tyval._language.types.scalars import F32, U8
from tyval.onnx._operators.products import matmul
from tyval.onnx._operators.table import Site, vendor_operator
from tyval.onnx._wires import Wire, apply

_Schema = defs.OpSchema
_FLOATS = ["tensor(float)", "tensor(float16)", "tensor(bfloat16)"]
_INPUTS = {"A": "T1", "B": "T2", "scales": "T1", "zero_points": "T3", "g_idx": "T4", "bias": "T1"}
_REQUIRED = "A", "B", "scales", "K", "N", "block_size"
_OPTIONS = _Schema.FormalParameterOption

_MAT_MUL_N_BITS = _Schema(
    "MatMulNBits",
    "com.microsoft",
    1,
    inputs=[
        _Schema.FormalParameter(name, type_, param_option=_OPTIONS.Single if name in _REQUIRED else _OPTIONS.Optional)
        for name, type_ in _INPUTS.items()
    ],
    outputs=[_Schema.FormalParameter("Y", "T1")],
    type_constraints=[
        ("T1", _FLOATS, ""),
        ("T2", ["tensor(uint8)"], ""),
        ("T3", ["tensor(uint8)", *_FLOATS], ""),
        ("T4", ["tensor(int32)"], ""),
    ],
    attributes=[
        _Schema.Attribute(name, _Schema.AttrType.INT, required=name in _REQUIRED)
        for name in ("K", "N", "block_size", "bits", "accuracy_level", "weight_prepacked")
    ],
)


def _by_column(stored: Wire, columns: int, count: int, what: str) -> Wire:
    """A tensor that has `count` entries for each column of the weight, one column after another, as a matrix."""
    if stored.rank > 1:
        stored = stored.conform((columns, *[None] * (stored.rank - 1)), what)
    return stored.flat().conform((columns * count,), f"{what}, flattened,").reshape([columns, count]).permute((1, 0))


def _unpacked(stored: Wire, columns: int, count: int, bits: int, what: str) -> Wire:
    """The same for codes, of which each byte has the first in its lowest bits."""
    each = 8 // bits
    packed = _by_column(stored, columns, -(-count // each), what).unsqueeze([1])
    shifts = (stored.emitter.arange(each) * bits).along(1, 3)
    shifted = stored.emitter.wire(stored.emitter.build.apply("shr", packed.node, shifts.node), [packed])
    codes = apply("bitand", shifted, (1 << bits) - 1)
    return codes.reshape([packed.length(0) * each, columns]).part(0, None, count).folded(stored)


@vendor_operator(_MAT_MUL_N_BITS)
def _matmul_n_bits(
    site: Site,
    a: Wire,
    b: Wire,
    scales: Wire,
    zeros: Wire | None = None,
    groups: Wire | None = None,
    bias: Wire | None = None,
) -> Wire:
    """The codes are kept a byte each, and scaled in each run. `accuracy_level` only allows less than is given here."""
    depth, columns, block, bits = site.get("K"), site.get("N"), site.get("block_size"), site.get("bits", 4)
    if bits not in (2, 4, 8) or site.get("weight_prepacked"):
        raise UnsupportedError("tyval reads codes of 2, 4 or 8 bits that are not packed for a GPU")
    if min(depth, columns) < 1 or block < 16 or block.bit_count() != 1:
        raise ShapeError(
            f"K and N must be positive, and block_size a power of two from 16; not {depth}, {columns} and {block}"
        )
    blocks = -(-depth // block)
    codes = _unpacked(b, columns, blocks * block, bits, "B")
    scale = _by_column(scales, columns, blocks, "scales").to(F32).folded(scales)
    if not zeros:
        zero = scale.like(2 ** (bits - 1))
    elif zeros.element is U8:
        zero = _unpacked(zeros, columns, blocks, bits, "zero_points").to(F32)
    else:
        zero = _by_column(zeros, columns, blocks, "zero_points").to(F32).folded(zeros)

    if groups:
        which = groups.of_rank(1, "g_idx").take(site.emitter.arange(depth))
        weight = (codes.part(0, None, depth).to(F32) - (zero.take(which) if zeros else zero)) * scale.take(which)
    else:
        spread = codes.reshape([blocks, block, columns]).to(F32) - (zero.unsqueeze([1]) if zeros else zero)
        weight = (spread * scale.unsqueeze([1])).reshape([blocks * block, columns]).part(0, None, depth)
    product = matmul(a.widened(), weight)
    return (product + bias.conform((columns,), "bias").widened() if bias else product).to(a.element)
