"""The stand-in's interface, and where it departs from numexpr. The oracles are NumPy and Python's integers."""

import collections
import concurrent.futures
import contextvars
import gc
import os
import re
import subprocess
import sys
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tyval as tv
import tyval.numexpr as ne
from tyval.numexpr import _evaluation

PAGE = Path(__file__).parents[2] / "docs/numexpr.md"
OFFSET = 100


def same(got, want):
    assert type(got) is np.ndarray
    assert_array_equal(got, want, strict=True)


def test_names_come_from_the_caller_then_its_globals():
    a = np.arange(3)
    for _ in range(2):
        same(ne.evaluate("a + OFFSET"), a + 100)
    same(ne.evaluate("a + OFFSET", global_dict={"OFFSET": 1, "a": 0}), a + 1)
    same(ne.evaluate("a + OFFSET", collections.ChainMap({}, {"a": -a})), 100 - a)
    same(ne.evaluate("x + y", np.array([(1, 2.5)], "i1,f8").view([("x", "i1"), ("y", "f8")])), np.array([3.5]))
    same((lambda: ne.evaluate("a", _frame_depth=4))(), a)
    same(ne.necompiler.getArguments(["a"], _frame_depth=1)[0], a)
    with pytest.raises(KeyError, match="missing"):
        ne.evaluate("a + missing")


def test_the_callers_namespace_is_left_whole_and_nothing_is_kept_alive():
    class Body:
        a = np.arange(3)
        b = ne.evaluate("a * 2")

    same(Body.b, Body.a * 2)
    a, out = np.ones(3), np.ones(3)
    references = [weakref.ref(a), weakref.ref(out)]
    ne.evaluate("a + 1", out=out)
    del a, out
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    held = locals()
    ne.evaluate("1")
    assert "references" in held


def test_a_cached_call_notices_other_operands():
    values = [np.arange(3.0), np.arange(3), 2, 2.5, True, np.float32(2), np.array(2.0), [1, 2], np.ones((2, 2)), 1j]
    for a in values * 2:
        want = np.asarray(np.asarray(a) * np.int32(2), np.float32 if type(a) is np.float32 else None)
        same(ne.evaluate("a * 2"), want)
        same(ne.evaluate("sum(a * 2)"), np.asarray(want.sum(dtype=want.dtype)))
    narrow = {"a": np.arange(3, dtype="i1")}
    ne.evaluate("a * 2", narrow)
    with pytest.raises(TypeError, match="a has dtype int8"):
        ne.evaluate("a * 2", narrow, casting="no")


@pytest.mark.parametrize("text", ["a", "+a", "copy(a)", "a ** 1", "real(a)", "where(True, a, 0)"])
def test_a_result_is_never_an_operand(text):
    a = np.arange(4.0)
    for _ in range(2):
        same(result := ne.evaluate(text), a)
        assert not np.shares_memory(result, a)


def test_out(tmp_path):
    x = np.arange(5000.0)
    for text, want in ("x - max(x)", x - 4999), ("x / sum(x * 2) + x", x / (2 * x).sum() + x), ("x", x):
        out = x.copy()
        assert ne.evaluate(text, {"x": out}, out=out) is out
        same(out, want)
    out = x.copy()
    ne.evaluate("x + 1", {"x": out[:-1]}, out=out[1:])
    same(out[1:], x[:-1] + 1)
    same(ne.evaluate("x", out=np.zeros((2, 5000), "f4")), np.array([x, x], "f4"))
    same(ne.evaluate("sum(x)", out=np.zeros(1)), x.sum(keepdims=True))
    mapped = np.memmap(tmp_path / "out", float, "w+", shape=5000)
    assert ne.evaluate("-x", out=mapped) is mapped
    assert_array_equal(mapped, -x)
    for text, out, error in [
        ("x", np.zeros(3), ValueError),
        ("sum(x)", np.zeros(3), ValueError),
        ("x", np.broadcast_to(0.0, 5000), ValueError),
        ("x", np.zeros(5000, int), TypeError),
        ("x", [0.0], TypeError),
    ]:
        with pytest.raises(error):
            ne.evaluate(text, out=out)
        assert not np.any(out)


def test_validate_and_re_evaluate():
    a, out = np.arange(3.0), np.zeros(3)
    assert ne.validate("a + 1", out=out) is None
    assert not out.any()
    assert isinstance(ne.validate("a +"), SyntaxError)
    assert isinstance(ne.validate("~a"), NotImplementedError)
    ne.evaluate("a * 9", disable_cache=True)
    assert ne.re_evaluate() is out
    same(out, a + 1)


def test_each_thread_repeats_its_own_expression_while_the_cache_turns_over(monkeypatch):
    monkeypatch.setattr(_evaluation, "_FORMULAS_KEPT", 4)
    monkeypatch.setattr(_evaluation, "_formulas", {})

    def work(number):
        a = np.arange(2000)
        ne.evaluate(f"a + {number % 12}")
        return all(np.array_equal(ne.re_evaluate({"a": a * k}), a * k + number % 12) for k in range(10))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        with pytest.raises(RuntimeError, match="nothing to repeat"):
            pool.submit(contextvars.Context().run, ne.re_evaluate).result()
        assert all(pool.map(work, range(60)))
    assert len(_evaluation._formulas) <= 8


def test_compiled_expressions():
    a, b = np.arange(4.0), np.arange(4, dtype="i2")
    function = ne.NumExpr(2 * ne.E.y - np.float64(3) * ne.E.x**2)
    assert (function.input_names, function.signature, function.constants) == (("x", "y"), b"dd", (2, 3))
    for _ in range(2):
        same(function(a, b), 2 * b - 3 * a**2)
    ordered = ne.NumExpr("x - y", [("y", np.int32), ("x", float)])
    same(ordered.run(b, 1), (1 - b).astype("f4"))
    same(ordered(a + 0.5, b, casting="unsafe"), np.zeros(4, "f4"))
    assert ne.disassemble(ordered) == [[b"sub_ffi", b"r0", b"r2[x]", b"r1[y]"]]
    for operands, error in ((a, b), TypeError), ((2**40, b), TypeError), ((b"s", b), TypeError), ((b,), ValueError):
        with pytest.raises(error):
            ordered(*operands)
    with pytest.raises(ValueError, match="signature"):
        ne.NumExpr("x + y", [("x", float)])


def test_uint64():
    numbers = [0, 7, 2**63, 2**64 - 1]
    values = {"u": np.array(numbers, "u8"), "w": np.full(4, 3, "u1"), "i": np.full(4, -3), "n": 3}
    for text in "u", "u + 1", "u // n", "u % w", "u >> 1", "u & 255", "u * u", "u ^ 2**63", "u - n":
        want = [eval(text, {"u": u, "w": 3, "n": 3}) % 2**64 for u in numbers]
        same(ne.evaluate(text, values), np.array(want, "u8"))
    for text in "u > i", "u == -1", "u >= 2**63", "i < u", "u > 1e19":
        same(ne.evaluate(text, values), np.array([eval(text, {"u": u, "i": -3}) for u in numbers]))
    same(ne.evaluate("u // i", values), np.array([u // -3 for u in numbers]))
    same(ne.evaluate("u / 2", values), np.array([u / 2 for u in numbers]))
    same(ne.evaluate("max(u)", values), np.array(2**64 - 1, "u8"))
    with pytest.raises(ArithmeticError):
        ne.evaluate("u + i", values)
    u = values["u"][:2]
    for n, dtype in [(1, "u8"), (-1, "i8"), (np.int64(1), "i8")] * 2:
        same(ne.evaluate("u + n"), np.array([n, 7 + n], dtype))
    assert u.tolist() == [0, 7]


def test_right_answers_where_numexpr_has_wrong_ones():
    values = {"x": np.array([3.0, 1.0]), "i": np.array([-(2**31), 2**24 + 1], "i4"), "f": np.float32(2**24)}
    same(ne.evaluate("x / 10.0", values), np.array([0.3, 0.1]))
    same(ne.evaluate("x // 0.1", values), np.array([29.0, 9.0]))
    same(ne.evaluate("x % 0.1", values), np.array([3.0 % 0.1, 1.0 % 0.1]))
    same(ne.evaluate("i > f", values), np.array([False, True]))
    same(ne.evaluate("i // -1", values), np.array([-(2**31), -(2**24) - 1], "i4"))
    same(ne.evaluate("i % -1", values), np.zeros(2, "i4"))
    same(ne.evaluate("i ** 51", values), values["i"] ** 51)
    same(ne.evaluate("max(k)", {"k": np.array([2**62 + 1, 2**62])}), np.array(2**62 + 1))
    same(ne.evaluate("j ** k", {"j": -1, "k": np.array([-2, -1])}), np.array([1, -1]))
    same(ne.evaluate("i ** -1.0", values, optimization="moderate"), 1 / values["i"])
    same(ne.evaluate("contains(s, 'b')", {"s": np.array([b"a\0b"])}), np.array([True]))


def test_empty_operands():
    values = {"e": np.zeros((0, 3), "i4"), "row": np.ones(3), "two": np.ones(2), "s": np.zeros(0, "S3")}
    for _ in range(2):
        same(ne.evaluate("e + row", values), np.zeros((0, 3)))
        same(ne.evaluate("sum(e)", values), np.array(0, "i4"))
        same(ne.evaluate("prod(e, axis=0)", values), np.ones(3, "i4"))
        same(ne.evaluate("min(e, axis=1)", values), np.zeros(0, "i4"))
        same(ne.evaluate("s == 'a'", values), np.zeros(0, bool))
    for text in "min(e)", "max(e * row, axis=0)", "row - min(e)", "sum(min(e, axis=0))", "e + two", "min(e, axis=2)":
        with pytest.raises(ValueError):
            ne.evaluate(text, values)


def test_reductions_anywhere():
    m = np.random.default_rng(0).random((4, 5))
    for text in (
        "m - sum(m, axis=0) / 4",
        "max(sum(m, 1))",
        "sum(m > 0.5)",
        "max(m > 2)",
        "where(m > min(m), 1, sum(m))",
    ):
        want = np.asarray(eval(text, vars(np) | {"m": m}))
        for _ in range(2):
            got = ne.evaluate(text)
            assert (type(got), got.dtype, got.shape) == (np.ndarray, want.dtype, want.shape)
            assert_allclose(got, want, 1e-14, 1e-15)
    same(ne.evaluate("max(k, axis=1)", {"k": np.array([[1, -2], [-4, -3]], "i4")}), np.array([1, -3], "i4"))
    assert ne.evaluate("m - min(m)", order="F").flags.f_contiguous


@pytest.mark.parametrize("dtype", ["U5", ">U5", "T"])
def test_unicode(dtype):
    values = {"s": np.array(["Århus", "", "東京"], dtype), "one": "東京"}
    same(ne.evaluate("(s == one) | contains(s, 'Å')", values), np.array([True, False, True]))
    same(ne.evaluate("s < b'a'", values), np.array([False, True, False]))
    assert ne.evaluate("where(s == '', 'nowhere', s)", values).tolist() == ["Århus", "nowhere", "東京"]
    with pytest.raises(TypeError, match="both bytes and str"):
        ne.evaluate("s == b", values | {"b": np.array([b"a"])})


def test_bytes_results_have_a_fixed_width():
    s = np.array([b"ab", b"c"], "S4")
    same(ne.evaluate("s"), s)
    same(ne.evaluate("copy(s)"), s)
    same(ne.evaluate("where(s == 'c', 'é2345', s)"), np.array([b"ab", "é2345".encode()], "S6"))
    same(ne.evaluate("s", out=np.zeros(2, "S4")), s)
    same(ne.evaluate("b'xy'"), np.array(b"xy"))


def test_narrow_numbers_and_unknown_dtypes():
    for dtype, result in (ml_dtypes.bfloat16, "f4"), (ml_dtypes.float8_e4m3fn, "f4"), (ml_dtypes.int4, "i4"):
        same(ne.evaluate("a * 100", {"a": np.array([1, 3], dtype)}), np.array([100, 300], result))
    for operand in np.array([None]), np.zeros(1, "M8[s]"), np.zeros(1, "i4,i4"), np.zeros(1, "V3"), 2**70:
        with pytest.raises(ValueError, match=r"unknown type.*operand 'a'"):
            ne.evaluate("a", {"a": operand})


def test_many_operands():
    values = {f"x{k}": np.full(3, k) for k in range(300)}
    same(ne.evaluate(" + ".join(values), values), np.full(3, sum(range(300))))
    same(ne.evaluate("+".join([f"({'+'.join(['x1'] * 1000)})"] * 4), values), np.full(3, 4000))
    if sys.version_info[:2] != (3, 12):  # whose own parser stops at a fixed depth
        same(ne.evaluate("+".join(["x1"] * 4000), values), np.full(3, 4000))


@pytest.mark.parametrize(
    "text",
    [
        *(
            "a+" * 10**6 + "a",
            "-" * 9000 + "a",
            "a**" * 9000 + "a",
            "not " * 10**5 + "a",
            "(" * 9000 + "a" + ")" * 9000,
        ),
        *("a if a else " * 10**5 + "a", "a" + ".real" * 10**5, "a" * 10**7, "9**9**9", "1 << 10**12", "'a' * 10**12"),
        *("2**64 + a", "a\0", "", "sin(*a)", "sum(a, 0, 1)", "sum(a, axis=0, axis=1)", "f'{a}'", "1" * 10**5),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_bad_text_is_an_error(text):
    with pytest.raises((tv.LimitError, SyntaxError, TypeError, ValueError, OverflowError)):
        ne.evaluate(text, {"a": np.arange(3)})


@pytest.mark.parametrize("text", ["__import__('os')", "a.sum()", "a.T", "[x for x in a]", "(lambda: a)()", "print(a)"])
def test_nothing_reaches_python_even_unsanitized(text):
    with pytest.raises(TypeError):
        ne.evaluate(text, {"a": np.arange(3)}, sanitize=False)


def test_bad_settings():
    for settings in {"order": "X"}, {"casting": "x"}, {"optimization": "x"}, {"truediv": []}, {"fast": True}:
        with pytest.raises(ValueError, match=next(iter(settings))):
            ne.evaluate("1", **settings)
    with pytest.raises(ValueError, match="must be a str"):
        ne.evaluate(["a"])


def test_threads(monkeypatch):
    before = tv.get_num_threads()
    assert (ne.set_num_threads(3), ne.get_num_threads(), tv.get_num_threads()) == (before, 3, 3)
    ne.set_num_threads(10**6)
    assert ne.get_num_threads() == ne.MAX_THREADS
    with pytest.raises(ValueError, match="positive"):
        ne.set_num_threads(0)
    monkeypatch.delenv("TYVAL_NUM_THREADS", raising=False)
    monkeypatch.setenv("NUMEXPR_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="NUMEXPR_NUM_THREADS"):
        ne.detect_number_of_threads()


@pytest.mark.parametrize(("module", "named"), [("numexpr", "numexpr"), ("pandas.core.computation.check", "pandas")])
def test_a_late_install_says_so(module, named, monkeypatch):
    for name in ("numexpr", *ne._IMPORTERS):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, module, re)
    with pytest.raises(RuntimeError, match=f"too late.*imported {named}"):
        ne.install()
    assert sys.modules.get("numexpr") is not ne


# After the page's examples, which install the stand-in. Each tool must be seen to reach it.
TOOLS = """
>>> from numexpr.necompiler import evaluate
>>> tyval.numexpr.install()
>>> evaluate is tyval.numexpr.evaluate, numexpr.nthreads, numexpr.MAX_THREADS
(True, 3, 5)
>>> def last_text():
...     return numexpr._evaluation._last.get()[0].text._text
>>> "depth" in last_text()
True
>>> values = np.random.default_rng(0).random(1_000_001)
>>> column = pd.Series(values)
>>> np.array_equal(column / 10.0, values / 10.0), last_text()
(True, '..._value / ..._value')
>>> np.array_equal(column > 0.5, values > 0.5), last_text()
(True, '..._value > ..._value')
>>> rows = np.zeros(50_000, [("flag", "?"), ("x", "f8"), ("n", "i2")])
>>> rows["flag"], rows["x"], rows["n"] = values[:50_000] > 0.5, np.sort(values[:50_000]), np.arange(50_000) % 7
>>> with tables.open_file("big.h5", "w") as file:
...     table = file.create_table("/", "t", rows)
...     _ = table.cols.x.create_index()
...     query, names = "(low < x) & (x <= 0.3) & ~flag & (n != 2)", {"low": 0.25}
...     print(set(table.will_query_use_indexing(query, names)))
...     found = table.read_where(query, names)
{'x'}
>>> np.array_equal(found, rows[(0.25 < rows["x"]) & (rows["x"] <= 0.3) & ~rows["flag"] & (rows["n"] != 2)])
True
"""


def test_the_tools_that_use_numexpr(tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.M | re.S)
    assert len(examples) == 5
    (tmp_path / "tools.txt").write_text("\n".join([*examples, TOOLS]), encoding="utf-8")
    environment = os.environ | {"TYVAL_NUM_THREADS": "", "NUMEXPR_NUM_THREADS": "3", "NUMEXPR_MAX_THREADS": "5"}
    environment["PYTHONPATH"] = str(Path(tv.__file__).parent.parent)
    command = [sys.executable, "-m", "doctest", "-o", "ELLIPSIS", "tools.txt"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
