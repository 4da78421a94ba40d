"""A program of each kind that users can store. Run this file to store those that the current format still lacks.

What it has written is never changed or removed: every later version must open it.
"""

import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np

import tyval as tv
from tyval._api.program import _PICKLE_FORMAT

STORE = Path(__file__).parent / "data/stored"

RULE = """
type Discount = Nothing | Percent(u8)
input order: json
input discount: Discount = Percent(10)
fn apply(d: Discount, x: u128) -> u128 = match d { Nothing => x, Percent(p) => x - x * p // 100 }
output net := apply(discount, order.total as u128)
output label := "{net} for {order.name}"
"""
POWER = (
    "input x: f64; input n: i64; fn power(x: f64, n: i64) -> f64 = 1 if n == 0 else x * power(x, n - 1); power(x, n)"
)
DUE = "max(add_days(t, 1) + timedelta(hours=1.5), '2024-01-01') as str"
BASKET = """
type Line = {sku: str, cents: i64}
output lines := [Line(sku=i.sku, cents=i.qty * {'a': 250}.get(i.sku, 100)) for i in order.items if i.qty > 0]
output stock := {i.sku: i.qty for i in order.items}
output vip := any(tag in {'vip', 'staff'} for tag in order.tags)
"""
TAX = "round(net * Decimal('1.19'), 2, rounding='nearest_away')"


def with_options():
    text = "extern step: u8; extern fn size(n: u8) -> u8; size(x + step)"
    payload = tv.Payload({"step": 100}, {"size": abs})
    return tv.compile(text, {"x": "u8"}, overflow="wrap", returns="f32", payload=payload, limits=tv.Limits(steps=99))


def with_weights():
    weights = tv.cast(np.array([[1, 2], [0.5, -4]]), "f8e4m3fn")
    return tv.compile("input x: bf16[N, 2]; extern w: f8e4m3fn[2, 2]; relu(x @ w)", payload=tv.Payload({"w": weights}))


def with_host_values():
    text = """
    type Discount = Nothing | Percent(u8)
    extern discount: Discount; extern owner: ext; extern step: bf16
    off := match discount { Nothing => step, Percent(p) => step * p }
    "{owner}: {off}"
    """
    constants = {"discount": tv.Variant("Percent", 4), "owner": tv.Ext(7, "seven"), "step": tv.Value(1.5, "bf16")}
    return tv.compile(text, payload=tv.Payload(constants))


def built():
    builder = tv.Builder()
    builder.output("result", builder.sum(builder.input("x", "i32[N]") * 3))
    return builder.build()


def registered():
    interpreter = tv.Interpreter()
    interpreter.register("tally", "int16", pointwise={"add": np.add})
    return interpreter.compile("input x: tally[N]; x + x")


def from_onnx():
    import onnx.parser

    import tyval.onnx

    text = "g (float[N] x) => (float[N] y) <float[1] w = {2}> { z = Mul(x, w)  y = Relu(z) }"
    return tyval.onnx.load(onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]>' + text))


# By kind: what makes the program, its arguments, and its result.
KINDS = {
    "formula": (lambda: tv.compile("a * 2 + b", {"a": "u8", "b": "f32"}), [3, 0.5], 6.5),
    "options": (with_options, [200], 44.0),
    "rule": (lambda: tv.compile(RULE), [{"total": 250, "name": "é"}], {"net": 225, "label": "225 for é"}),
    "function": (lambda: tv.compile(POWER).function("power"), [2.0, 10], 1024.0),
    "specialized": (lambda: tv.compile(POWER).specialize({"n": 3}).program, [1.5], 3.375),
    "weights": (with_weights, [np.array([[2.0, 1.0]])], [[2.5, 0.0]]),
    "host-values": (with_host_values, [], "seven: 6.0"),
    "custom-format": (lambda: tv.compile("x as f64 * 2", {"x": tv.FloatFormat(3, 3)}), [1.125], 2.25),
    "enum": (lambda: tv.compile("max(g, 'mid')", {"g": "enum('low', 'mid', 'high')"}), ["high"], "high"),
    "decimals": (lambda: tv.compile(TAX, {"net": "decimal(15, 2)"}), [Decimal("0.50")], Decimal("0.60")),
    "times": (
        lambda: tv.compile(DUE, {"t": "datetime(ns, 'Europe/Berlin')"}),
        ["2024-03-30 12:00"],
        "2024-03-31T13:30:00+02:00",
    ),
    "records": (
        lambda: tv.compile(BASKET, {"order": "{items: list[{sku: str, qty: u16}], tags: set[str]}"}),
        [{"items": [{"sku": "a", "qty": 2}, {"sku": "b", "qty": 0}], "tags": {"vip"}}],
        {"lines": [{"sku": "a", "cents": 500}], "stock": {"a": 2, "b": 0}, "vip": True},
    ),
    "built": (built, [np.array([1, 2], "i4")], 9),
    "registered": (registered, [np.array([4], "i2")], [8]),
    "onnx": (from_onnx, [np.array([-1, 3], "f4")], [0.0, 6.0]),
}

if __name__ == "__main__":
    (folder := STORE / f"format-{_PICKLE_FORMAT}").mkdir(parents=True, exist_ok=True)
    for kind, (make, _, _) in KINDS.items():
        if not (path := folder / f"{kind}.pickle").exists():
            path.write_bytes(pickle.dumps(program := make(), protocol=4))
            if kind not in ("options", "weights", "host-values", "registered", "onnx"):
                path.with_suffix(".tv").write_text(program.to_source(), encoding="utf-8")
