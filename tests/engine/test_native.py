"""The native engine: when it is used, and that it changes nothing. `pytest --native` runs every other test on it."""

import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import tyval as tv
import tyval._engine.native

pytest.importorskip("llvmlite")

RECURSION = """
fn fib(n: i64) -> i64 = n if n < 2 else fib(n - 1) + fib(n - 2)
fn depth(n: i64) -> i64 = 0 if n == 0 else 1 + depth(n - 1)
fn even(n: i64) -> bool = True if n == 0 else odd(n - 1, 'x')
fn odd(n: i64, unused: str) -> bool = False if n == 0 else even(n - 1)
fn pair(n: i64, a: u128, b: f32) -> (u128, f32) = (a, b) if n == 0 else swap(n - 1, b + 0.5, a * 3)
fn swap(n: i64, b: f32, a: u128) -> (u128, f32) = pair(n, a, b)
fn forever(n: i64) -> i64 = forever(n)
"""


def native(name, **options):
    return tv.compile(RECURSION, engine="native", **options).function(name)


def test_recursion():
    assert native("fib")(25) == 75025
    assert native("fib")(np.arange(8)).tolist() == [0, 1, 1, 2, 3, 5, 8, 13]
    assert "native code" in native("fib").explain()


def test_tail_calls_take_no_stack():
    assert native("even")(10**7 + 1) is False
    assert native("pair")(60, 1, 0.0) == (3**60, 30.0)


def test_tail_calls_between_functions_of_few_and_many_arguments():
    source = """
    fn few(n: i64, a: i128) -> i128 = a if n == 0 else many(n - 1, a, n, n > 3, 2, 3, 4, 5)
    fn many(n: i64, a: i128, b: i64, c: bool, d: u8, e: i64, f: i64, g: i64) -> i128 =
        few(n, (a * 7 + b + c + d + e + f + g) % 1009)
    few(n, 1) + many(n, 1, 1, True, 1, 1, 1, 1)
    """
    results = [tv.compile(source, {"n": "i64"}, engine=engine)(10**5) for engine in ("interpreter", "native")]
    assert results[0] == results[1]


def test_a_long_plan_is_compiled_without_llvms_passes():
    chain = "".join(f" + n * {factor}" for factor in range(1000))
    program = tv.compile(
        f"{RECURSION}\nfib(n) + depth(300 * n) + even(10**5 * n){chain}", {"n": "i64"}, engine="native"
    )
    assert program(10) == 55 + 3000 + 1 + 10 * sum(range(1000))
    assert "native code" in program.explain()


def test_a_cast_of_vecs_stays_a_kernel():
    widened = tv.compile("v as vec_f64", {"v": "vec_i8"}, engine="native")(np.array([[1, 2], [3, 4]], "i1"))
    assert tv.to_python(widened) == [[1, 2], [3, 4]]


def test_deep_recursion_spares_a_small_stack():
    results, before = [], threading.stack_size(256 * 1024)
    try:
        program = native("depth")
        program(1)
        thread = threading.Thread(target=lambda: results.append(program(90_000)))
        thread.start()
        thread.join()
    finally:
        threading.stack_size(before)
    assert results == [90_000]


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 50])
def test_the_depth_limit_is_exact(depth):
    program = native("depth", limits=tv.Limits(call_depth=depth))
    assert program(depth - 1) == depth - 1
    with pytest.raises(tv.LimitError) as caught:
        program(depth)
    assert caught.value.field == "call_depth"


@pytest.mark.parametrize("name", ["forever", "fib"])
def test_the_step_limit(name):
    with pytest.raises(tv.LimitError) as caught:
        native(name, limits=tv.Limits(steps=10_000))(60)
    assert caught.value.field == "steps"


@pytest.mark.parametrize("argument", [1, np.ones(200, "int64")])
@pytest.mark.posix
def test_ctrl_c(argument):
    program = native("forever")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            program(argument)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_errors_and_flags_are_the_interpreters():
    a = np.arange(5000)
    with pytest.raises(tv.EvalError, match=r"i64 overflow in 4096 \* ") as caught:
        tv.evaluate("a * 2**51 + 1", {"a": a}, engine="native")
    assert caught.value.index == (4096,)
    guarded = tv.compile("a * 2**51 if a < 4096 else 0", {"a": "i64"}, engine="native")
    assert guarded(a).tolist() == [n * 2**51 if n < 4096 else 0 for n in range(5000)]
    widened = tv.compile("a * 0.5 + 1", {"a": "i64"}, engine="native")
    for value, status in (2**60, tv.Status(0)), (2**53 + 1, tv.Status.INEXACT), (-(2**63), tv.Status(0)):
        assert widened.run({"a": value}).status == widened.run({"a": np.full(100, value)}).status == status


@pytest.mark.parametrize(("source", "target"), [("f32", "f32"), ("f32", "f64"), ("f64", "f64")])
def test_a_widening_cast_saturates(source, target):
    program = tv.compile(f"-cast(x, {target}, overflow='saturate')", {"x": source}, engine="native")
    largest = float(np.finfo(tv.Type(target).dtype).max)
    assert program(-np.inf) == largest
    assert program(np.full(100, np.inf, tv.Type(source).dtype)).tolist() == [-largest] * 100


def test_explain_shows_what_runs_where():
    text = tv.compile("exp(2*a + 1) * a - 3", {"a": "f32[?]"}, engine="native").explain()
    steps = [line.split("= ")[1].split("(")[0] for line in text.splitlines() if "_f32" in line]
    assert steps == ["native[mul_f32 add_f32]", "exp_f32", "native[mul_f32 sub_f32]"]


def test_auto_waits_until_the_time_is_spent(monkeypatch):
    monkeypatch.setattr(tyval._engine.native, "PATIENCE", 3e7)
    monkeypatch.setattr(tyval._engine.native, "PATIENCE_PER_TERM", 0)
    program, a = tv.compile("a*a + 2*a", {"a": "f64[?]"}), np.arange(200_000.0)
    program(a[:10])
    assert "native" not in program.explain()
    for _ in range(3000):
        result = program(a)
    assert "native" in program.explain()
    assert np.array_equal(result, a * a + 2 * a)


def test_machine_code_goes_with_its_program(monkeypatch):
    from tyval._engine.native.jit import MachineCode

    made, build = [], MachineCode.__init__
    monkeypatch.setattr(
        MachineCode, "__init__", lambda self, *a, **k: made.append(weakref.ref(self)) or build(self, *a, **k)
    )
    program = tv.compile("x * 3 + 1", {"x": "i64"}, engine="native")
    assert (program(2), program(np.arange(2)).tolist()) == (7, [1, 4])
    assert len(made) == 2 and all(code() for code in made)
    del program
    gc.collect()
    assert not any(code() for code in made)


@pytest.mark.measures_process
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/statm")
def test_compiling_gives_its_memory_back():
    script = """
import gc, mmap, tyval as tv
gc.freeze()
for count in 30, 100:
    for factor in range(count):
        tv.compile(f"x * {factor} - 1", {"x": "i64"}, engine="native")(1)
        gc.collect()
    print(int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE)
"""
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert after - before < 100 * 20_000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.parametrize("engine", ["native", "auto"])
def test_a_fork_while_another_thread_loads_llvm_or_compiles(engine):
    script = """
import os, signal, sys, threading, time, numpy as np, tyval as tv, tyval._engine.native
tyval._engine.native.PATIENCE = 0
def work(engine):
    program = tv.compile("x * x - 2", {"x": "i64"}, engine=engine)
    return program(5) == program(np.arange(6))[5] == 23
def keep_working():
    while work(sys.argv[1]):
        pass
work("interpreter")
threading.Thread(target=keep_working, daemon=True).start()
while "llvmlite" not in sys.modules:
    time.sleep(0.001)
for _ in range(8):
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(not work(sys.argv[1]))
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, engine], check=True, timeout=100)


def test_without_llvmlite():
    script = """
import sys, numpy as np, tyval as tv, tyval._engine.native
tv.evaluate("2*a + 1", {"a": np.ones(10**6)})
assert "llvmlite" not in sys.modules
sys.modules["llvmlite"] = None
tyval._engine.native.PATIENCE, tyval._engine.native.PATIENCE_PER_TERM = 1, 0
assert [tv.evaluate("3*a + 1", {"a": np.ones(10**4)})[0] for _ in range(3)] == [4, 4, 4]
try:
    tv.compile("1", engine="native")
except tv.UnsupportedError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert 'pip install ".[native]"' in done.stdout


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
@pytest.mark.parametrize("sign", "+-")
def test_a_vector_loop_fails_exactly_where_a_live_row_overflows(dtype, sign):
    limits, text = np.iinfo(dtype), f"where(m, x {sign} y, x) & y"
    edges = limits.min, limits.min + 1, -1, 0, 1, limits.max
    for x, y in itertools.product(edges, repeat=2):
        inputs = {"m": np.arange(200) < 70, "x": np.zeros(200, dtype), "y": np.zeros(200, dtype)}
        inputs["x"][[67, 90]], inputs["y"][[67, 90]] = x, y
        exact = x + y if sign == "+" else x - y
        if limits.min <= exact <= limits.max:
            assert tv.evaluate(text, inputs, engine="native")[[67, 90]].tolist() == [exact & y, x & y]
            continue
        with pytest.raises(tv.EvalError) as caught:
            tv.evaluate(text, inputs, engine="native")
        assert caught.value.index == (67,)
