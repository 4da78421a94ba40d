"""`c32` and `bc32`, against ml_dtypes and against NumPy's `complex64` rounded a part at a time."""

import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import tyval as tv

pytestmark = [
    pytest.mark.skipif(not hasattr(ml_dtypes, "complex32"), reason="this ml_dtypes has no complex types"),
    pytest.mark.parametrize("name", ["c32", "bc32"]),
]


def rounded(values, name):
    type_, values = tv.Type(name), np.asarray(values, "c8")
    with np.errstate(over="ignore"):
        return np.stack([values.real, values.imag], -1).astype(type_.part.dtype).view(type_.dtype)[..., 0]


def drawn(name, seed):
    return rounded(np.random.default_rng(seed).normal(size=(40, 2)).view("c16")[:, 0] * 9, name)


def test_the_types_are_those_of_ml_dtypes(name):
    class_ = ml_dtypes.complex32 if name == "c32" else ml_dtypes.bcomplex32
    assert tv.Type(class_) is tv.Type(np.dtype(class_).name) is tv.Type(name)
    assert tv.Interpreter().supports(class_)
    assert tv.evaluate("z", {"z": class_(1.5 - 2j)}) == pickle.loads(pickle.dumps(tv.Value(1.5 - 2j, name))).item()


@pytest.mark.parametrize("source", ["a + b", "a - b", "a * b", "a / b", "-conj(a)", "exp(a / 8)", "a * 2 + 1j"])
def test_arithmetic_is_that_of_c64_rounded_back(name, source):
    a, b = drawn(name, 1), drawn(name, 2)
    wanted = tv.evaluate(source, {"a": a.astype("c8"), "b": b.astype("c8")})
    program = tv.compile(source, {"a": name, "b": name})
    got = program(a, b)
    assert got.dtype == a.dtype
    assert got.tolist() == rounded(wanted, name).tolist() == [program(*pair) for pair in zip(a, b, strict=True)]


def test_parts_comparisons_and_totals(name):
    a, part = drawn(name, 3), tv.Type(name).part.dtype
    wide = a.astype("c8")
    real, imag, same = tv.evaluate("(real(a), imag(a), a == a[0])", {"a": a})
    assert (real.dtype, real.tolist(), imag.tolist()) == (part, wide.real.tolist(), wide.imag.tolist())
    assert same.tolist() == (wide == wide[0]).tolist()
    for source in "sum(a)", "mean(a)", "cumsum(a)", "count_unique(a)", "sum([z for z in a])":
        assert tv.to_python(tv.evaluate(source, {"a": a})) == tv.to_python(tv.evaluate(source, {"a": wide}))
    assert tv.evaluate("a @ a", {"a": a}) == pytest.approx(wide @ wide, rel=1e-5)


def test_conversions(name):
    a = drawn(name, 4)
    for through in "str", "json", "bytes", "c64", "c128":
        assert tv.evaluate(f"a as {through} as {name}", {"a": a}).tolist() == a.tolist()
    assert tv.evaluate("a", {"a": a}).tobytes() == b"".join(tv.evaluate("a as bytes", {"a": a}))
    result = tv.compile("z", {"z": name}).run({"z": 0.1 + 1j})
    assert (result.outputs["result"], result.status) == (rounded(0.1 + 1j, name).item(), tv.Status.INEXACT)
    with pytest.raises(tv.ConversionError):
        tv.convert(1e300j, name)
    column = tv.compile("z * 1j", {"z": name})(pd.Series([1.0, 2.0]))
    assert (column.dtype, column.tolist()) == ("c8", [1j, 2j])


def test_overflow_is_flagged(name):
    largest = tv.Type(name).part.format.max
    result = tv.compile("z + z / 256", {"z": name}).run({"z": complex(1, largest)})
    assert result.outputs["result"].imag == np.inf
    assert result.status == tv.Status.OVERFLOW


def test_a_type_of_the_users_keeps_the_name(name):
    assert tv.evaluate(f"type {name} = u8; 150.5 as {name}") == 150
    interpreter = tv.Interpreter()
    assert interpreter.register(name, "u4") is interpreter.compile("x", {"x": name}).outputs["result"]
