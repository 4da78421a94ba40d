"""An object of each public kind that pickles, other than programs. Run this file to store those that are lacking.

What it has written is never changed or removed: every later version must open it.
"""

import dataclasses
import pickle

import numpy as np
from stored_programs import POWER, RULE, STORE, registered

import tyval as tv
from tyval._api.program import _PICKLE_FORMAT


def raised(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except tv.Error as error:
        return error
    raise AssertionError("nothing was raised")


def types():
    named = ["u8", "f8e4m3fn", "str", "json", "vec_f32", "f32x4", "f32[N, 3]", "(i64, (str, f32[2]))"]
    shaped = tv.compile("input x: f32[N, M]; concat((reshape(x, (N * M // 2, 2)), x[:1, :2]))").outputs["result"]
    unknown = tv.compile("input x: f32[N]; input n: i64; x[:n]").outputs["result"]
    sums = tv.compile("type Shape = Dot | Rect(f64, (u8, str)); input s: Shape; input t: Shape[N]; (s, t)").outputs
    custom = tv.Type(tv.FloatFormat(3, 3, bias=-2))
    halved = tv.Type("f32[(N + 1) // 2, M]")
    return [*map(tv.Type, named), shaped, halved, unknown, sums["result"], custom, registered().inputs["x"]]


def values():
    plain = [(200, "u8"), (1.5, "bf16"), (2**100, "u128"), (1j, "c64"), ("é", "str"), (b"\0", "bytes"), (None, "f32")]
    held = [({"a": [1]}, "json"), ([1, 2], "vec_i16"), ([1, 2, 3, 4], "i32x4"), (tv.Ext(3, "three"), "ext")]
    return [tv.Value(*pair) for pair in (*plain, *held, (0.5, tv.FloatFormat(3, 3)))]


def errors():
    return [
        raised(tv.compile, "1 +"),
        raised(tv.compile, "gram", {"grams": "u8"}),
        raised(tv.compile, "a + b", {"a": "u64", "b": "i64"}),
        raised(tv.compile, "a + b", {"a": "u8[2]", "b": "u8[3]"}),
        raised(tv.evaluate, "a + a", {"a": np.array([1, 200], "u1")}),
        raised(tv.convert, 300, "u8"),
        raised(tv.Type, np.dtype("V3")),
        raised(tv.compile, "1 + 1 + 1", limits=tv.Limits(source_bytes=2)),
        raised(tv.compile(POWER).specialize, {"n": 9}, budget=tv.Budget(work_units=1)),
        tv.Error("the base"),
    ]


def results():
    program = tv.compile("half := cast(x, f16); output y := n + n; output z := half", {"x": "f64", "n": "u8"})
    columns = {"x": np.array([0.1, 1.0]), "n": np.array([1, 200], "u1")}
    return [program.run(columns, errors="none", trace=True), tv.compile(RULE).run({"order": {"total": 1, "name": "a"}})]


def scaled():
    x = np.arange(64, dtype="f4").reshape(2, 32) - 20
    return [tv.cast_scaled(x, "f8e4m3fn", axis=0), tv.cast_scaled(x, "mxfp4")]


def schemes():
    x = np.arange(64, dtype="f4").reshape(2, 32) - 20
    made = [tv.Scheme("nvfp4"), tv.Scheme("u4", block=(2, 8), zero_point=True, rounding="stochastic", seed=1)]
    return [*made, *(tv.cast_scaled(x, scheme) for scheme in made), tv.Scheme(tv.FloatFormat(3, 1), scale="none")]


def recipes():
    made = tv.audit({"w": np.linspace(-3, 500, 64, dtype="f4").reshape(2, 32)}, weights="nvfp4")
    figures = {"snr_db": 20.0, "cosine": 0.99, "kl_divergence": None, "nbytes": 1, "wide_nbytes": 4}
    return [
        made,
        tv.AuditComparison({"fp4": made}),
        tv.SensitivityRow(name="a", operator="Gemm", output="y", **figures),
    ]


def audits():
    made = tv.audit({"w": np.linspace(-3, 500, 12, dtype="f4").reshape(3, 4)}, "f8e4m3fn", scale="tensor")
    return [made, made.rows[0]]


def halved(n: int | None) -> float:
    return (n or 0) / 2


def rule_sets():
    texts = {"large": "halved(order.n) > 1", "share": "100 // order.n", "tier": "order.tier > 'low'"}
    types = {"order": "{n: u8, tier: enum('low', 'high')}"}
    made = tv.RuleSet(texts, types, functions={"halved": halved}, limits=tv.Limits(steps=1000), returns="i64")
    return [made, made.run({"order": {"n": 0, "tier": "high"}}), raised(made.replace, {"bad": "1 +"})]


def by_name():
    """Pickle stores a function or a class as its name, as when a payload or a `functools.partial` holds one."""
    import tyval.dask
    import tyval.numexpr
    import tyval.onnx
    import tyval.pandas

    modules = tv, tyval.dask, tyval.numexpr, tyval.onnx, tyval.onnx.backend, tyval.pandas
    return {
        f"{module.__name__}.{name}": found
        for module in modules
        for name in module.__all__
        if callable(found := getattr(module, name))
    }


def evaluators():
    import onnx.parser

    import tyval.onnx

    text = '<ir_version: 10, opset_import: ["" : 21]> g (float[N] x) => (float[N] y) { y = Relu(x) }'
    return [tyval.onnx.Evaluator(onnx.parser.parse_model(text))]


OBJECTS = {
    "types": types,
    "formats": lambda: [tv.FloatFormat(4, 3, encoding="fn"), tv.Type("f8e8m0fnu").format, tv.Type("f64").format],
    "limits": lambda: [tv.Limits(), tv.Limits(2**14, 50, 10_000, 2_000_000, 2**26), tv.Budget(variants=7)],
    "status": lambda: [tv.Status(0), tv.Status.INEXACT, tv.Status.OVERFLOW | tv.Status.SATURATED],
    "host-values": lambda: [tv.Variant("Rect", 1.5, (2, "a")), tv.Ext(3, "three", [3]), tv.Flagged(1, tv.Status(1))],
    "payload": lambda: [tv.Payload({"w": np.arange(3), "v": tv.Value(1, "u4")}, {"f": abs, "g": tv.cast})],
    "values": values,
    "errors": errors,
    "results": results,
    "scaled": scaled,
    "schemes": schemes,
    "specialization": lambda: [tv.compile(POWER).specialize({"n": 3})],
    "function-types": lambda: [*tv.compile(f"fn head[T, N](t: T[N]) -> T = t[0]\n{POWER}").functions.values()],
    "adapters": lambda: [tv.boundary_adapter("str", "u8"), tv.auto_adapter("u8", "f32")],
    "tensors": lambda: [tv.Tensor(np.array([1, 2], "i2")), tv.Tensor(np.array([9], "u1"), tv.FloatFormat(3, 3))],
    "audits": audits,
    "recipes": recipes,
    "evaluators": evaluators,
    "rule-sets": rule_sets,
    "by-name": by_name,
}


def observed(value):
    """What a user can see of an object, as plain data. Messages and hashes may change between releases."""
    match value:
        case list():
            return [observed(item) for item in value]
        case tv.RuleSet():
            return observed(value.run({"order": {"n": 4, "tier": "low"}}))
        case tv.RuleResult():
            return value.matched, value.outputs, observed(list(value.errors.values()))
        case tv.RuleSetError():
            return list(value.errors), observed(list(value.errors.values()))
        case tv.Error():
            named = [getattr(value, name, None) for name in ("line", "column", "index", "name", "field")]
            return type(value), *named, getattr(value, "source", None), bool(value.message)
        case tv.Result():
            data = [tv.to_python(part) for part in (value.outputs, value.values, value.failed)]
            return *data, value.status, value.statuses, observed(value.errors)
        case tv.Scaled():
            return value.type, value.axis, value.block, value.codes.tobytes(), value.decode().tolist()
        case tv.Specialization():
            return value.program(1.5), value.usage._fields, value.usage.variants > 0, len(value.residual_hash)
        case tv.Payload():
            return tv.to_python(dict(value.constants)), dict(value.calls)
        case tv.Tensor():
            return repr(value)
        case tv.Audit():
            return observed(list(value.rows)), value.skipped, value.table().split()[:2]
        case tv.AuditComparison():
            return observed(list(value.audits.values())), str(value)
        case tv.AuditRow() | tv.SensitivityRow():
            return repr(dataclasses.astuple(value))
    if type(value).__name__ == "Evaluator":
        return value.run(None, {"x": np.array([-1, 3], "f4")})[0].tolist()
    return value


if __name__ == "__main__":
    (folder := STORE / f"format-{_PICKLE_FORMAT}/objects").mkdir(parents=True, exist_ok=True)
    for kind, make in OBJECTS.items():
        if not (path := folder / f"{kind}.pickle").exists():
            path.write_bytes(pickle.dumps(make(), protocol=4))
