"""A user's code. test_typing.py has `mypy --strict` check it, and runs `good_calls`.

Under `--strict` an ignore that silences nothing is an error, so each one below says that a mistake is caught.
"""

from dataclasses import dataclass
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import tyval as tv
import tyval.numexpr as ne

Array = np.ndarray[Any, Any]


@dataclass
class Item:
    price: float


def good_calls(with_status: bool, maybe: float | None) -> None:
    x: NDArray[np.float64] = np.array([0.3, 2.5])
    assert_type(tv.cast(x, "bf16", rounding="up", overflow="saturate"), Array)
    assert_type(tv.cast([0.3], np.float16, out=np.empty(1, np.float16)), Array)
    assert_type(tv.cast(x, tv.FloatFormat(4, 3, encoding="fn"), return_status=True), tuple[Array, tv.Status])
    assert_type(tv.cast(x, "bf16", return_status=with_status), Array | tuple[Array, tv.Status])
    assert_type(tv.cast(0.3, "bf16", rounding="stochastic", seed=1), float)
    assert_type(tv.cast(2.5, "i8"), int)
    assert_type(tv.cast(2.5, np.int8, return_status=True), tuple[int, tv.Status])
    tv.cast(maybe, "bf16", return_status=with_status)
    assert_type(tv.quantize(x, "f8e5m2"), Array)
    assert_type(tv.quantize(0.3, "f8e5m2", return_status=True), tuple[float, tv.Status])
    assert_type(tv.quantize(9, "f8e5m2"), int)
    assert_type(tv.cast_flags(x, "f8e5m2"), NDArray[np.uint8])
    assert_type(tv.cast_flags(0.3, "f8e5m2"), int)
    assert_type(tv.count_flags(x, "f8e5m2", rounding="down"), dict[str, int])
    assert_type(tv.cast_scaled(x, "i8", block=2, return_status=True), tuple[tv.Scaled, tv.Status])
    scaled = assert_type(tv.cast_scaled(x, tv.Scheme("i4", scale="tensor")), tv.Scaled)
    assert_type(scaled.decode(), Array)
    assert_type(tv.pack(scaled.codes), Array)
    assert_type(tv.audit({"w": x}, "bf16").rows[0].snr_db, float)

    rule = assert_type(tv.compile("item.price > n", {"item": Item, "n": int}, overflow="wrap"), tv.Program)
    assert_type(rule.inputs["n"].bits, int)
    assert_type(rule.specialize({"n": 1}).program, tv.Program)
    inputs = {"item": Item(2.0), "n": 1}
    assert_type(rule.why(inputs).error, tv.Error | None)
    result = assert_type(rule.run(inputs, errors="none"), tv.Result)
    assert_type(result.status, tv.Status)
    assert_type(result.failed, bool | NDArray[np.bool])
    assert_type(result.errors, list[tv.EvalError])
    assert_type(tv.RuleSet({"large": "n > 1"}, {"n": int}).run({"n": 2}).matched, list[str])
    assert_type(tv.evaluate("x + 1", {"x": x}, errors="none", rows=True, limits=tv.Limits.untrusted()), Any)
    assert_type(ne.evaluate("x + 1", {"x": x}, casting="safe"), Array)

    builder = tv.Builder(strict=True)
    with builder.overflow("saturate"):
        assert_type(builder.abs(2 * builder.input("n", "i8")) + 1, tv.Expression)
    try:
        tv.compile("n + 'a'", {"n": int})
    except tv.TypeMismatch as error:
        assert_type(error.source, tv.Type | None)


def mistakes(x: Array, rule: tv.Program, builder: tv.Builder) -> None:
    tv.cast(x, "bf16", rounding="nearest")  # type: ignore[call-overload]
    tv.cast(x, "bf16", round="up")  # type: ignore[call-overload]
    tv.quantize(x, "bf16", overflow="clip")  # type: ignore[call-overload]
    tv.cast_flags(x, "bf16", overflow="clip")  # type: ignore[call-overload]
    tv.count_flags(x, "bf16", rounding="nearest")  # type: ignore[arg-type]
    tv.cast_scaled(x, "i8", scale_rule="max")  # type: ignore[call-overload]
    tv.Scheme("i8", scale="row")  # type: ignore[arg-type]
    tv.FloatFormat(4, 3, encoding="fnz")  # type: ignore[arg-type]
    tv.audit({"w": x}, "bf16").table(sort="worst")  # type: ignore[arg-type]
    tv.compile("1", overflow="warp")  # type: ignore[arg-type]
    tv.compile("1", overflw="wrap")  # type: ignore[call-arg]
    tv.evaluate("1", errors="ignore")  # type: ignore[arg-type]
    tv.RuleSet({}, nan="null")  # type: ignore[arg-type]
    rule.run(errors="ignore")  # type: ignore[arg-type]
    rule.specialize({}, policy="r2")  # type: ignore[arg-type]
    builder.overflow("clip")  # type: ignore[arg-type]
    tv.Interpreter().cast_tensor(x, "bf16", "nearest")  # type: ignore[arg-type]
    ne.evaluate("x", casting="same")  # type: ignore[arg-type]
    tv.evalute("1")  # type: ignore[attr-defined]
