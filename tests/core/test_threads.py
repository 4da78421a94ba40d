"""The thread pool, concurrent callers, signals and the floating-point environment."""

import ctypes
import ctypes.util
import os
import platform
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tyval as tv

ROWS = 600_001
SOURCES = ["exp(-a*a) * log(b + 1)", "sum(a / b)", "var(a)", "argmax(a * b)", "a as f16", "where(a > b, a, b / 3)"]


@pytest.fixture(scope="module")
def columns():
    return dict(zip("ab", np.random.default_rng(1).random((2, ROWS)), strict=True))


def bits(source, inputs):
    return np.asarray(tv.evaluate(source, inputs)).tobytes()


def python(code, **environment):
    command = [sys.executable, "-c", "import numpy as np, os, signal, tyval as tv\n" + textwrap.dedent(code)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    return done.stdout.strip() if done.returncode == 0 else done.stderr


@pytest.mark.parametrize("source", SOURCES)
def test_same_bits_on_any_number_of_threads(source, columns):
    tv.set_num_threads(1)
    alone = bits(source, columns)
    for threads in 3, 4:
        tv.set_num_threads(threads)
        assert bits(source, columns) == alone


def test_flags_text_and_failures_come_from_every_thread():
    tv.set_num_threads(4)
    x = np.ones(ROWS)
    x[-1] = 0.1
    assert tv.compile("x as f32", {"x": "f64"}).run({"x": x}).status == tv.Status.INEXACT
    n = np.arange(ROWS)
    np.testing.assert_array_equal(tv.evaluate("n as str", {"n": n}), n.astype(np.dtypes.StringDType()))
    result = tv.compile("1 // (n % 100_000)", {"n": "i64"}).run({"n": n}, errors="none")
    assert np.flatnonzero(result.failed).tolist() == list(range(0, ROWS, 100_000))
    assert [error.index for error in result.errors[:3]] == [(0,), (100_000,), (200_000,)]


def test_concurrent_callers():
    tv.set_num_threads(4)
    shared = tv.compile("x * 3 + 100 // k", {"x": "i64", "k": "i64"})
    label = tv.compile('"{j.name}-{k}"', {"j": "json", "k": "i64"})
    x = np.arange(300_000)

    def work(k):
        for turn in range(10):
            assert np.array_equal(shared(x, k), x * 3 + 100 // k)
            assert shared(turn, k) == turn * 3 + 100 // k
            assert label({"name": "n" * 30}, k) == f"{'n' * 30}-{k}"
            assert tv.evaluate(f"sum(x) + {turn}", {"x": x[:k]}) == sum(range(k)) + turn
            with pytest.raises(tv.EvalError) as caught:
                shared(x, x - k)
            assert caught.value.index == (k,)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(1, 13)))


def test_a_payload_call_may_call_back():
    tv.set_num_threads(4)
    payload = tv.Payload(calls={"inner": lambda n: tv.evaluate("sum(x * n)", {"x": np.ones(ROWS, int), "n": n})})
    outer = tv.compile("extern fn inner(n: i64) -> i64; inner(n)", {"n": "i64"}, payload=payload)
    assert outer(np.arange(3)).tolist() == [0, ROWS, 2 * ROWS]


@pytest.mark.posix
def test_fork_while_the_pool_is_busy():
    code = """
        import threading
        tv.set_num_threads(4)
        x, done = np.ones(10**6), threading.Event()
        def total(): return tv.evaluate("sum(sqrt(x))", {"x": x})
        def keep_busy():
            while not done.is_set(): total()
        total()
        threading.Thread(target=keep_busy).start()
        statuses = []
        for _ in range(5):
            if not (child := os.fork()):
                signal.alarm(30)
                os._exit(total() != 10**6)
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
        print(statuses, total())
    """
    assert python(code) == "[0, 0, 0, 0, 0] 1000000.0"


@pytest.mark.posix
def test_fork_while_another_thread_compiles_a_deep_program():
    code = """
        import threading
        from unittest.mock import Mock
        from tyval._base.headroom import with_headroom
        def deep(then):
            first_try = Mock(side_effect=RecursionError)
            return with_headroom(lambda: then() if first_try.called else first_try())
        inside = threading.Event()
        threading.Thread(target=deep, args=[lambda: inside.set() or threading.Event().wait()], daemon=True).start()
        inside.wait()
        if not (child := os.fork()):
            signal.alarm(10)
            os._exit(deep(lambda: 0))
        print(os.waitpid(child, 0)[1])
    """
    assert python(code) == "0"


@pytest.mark.posix
def test_ctrl_c_stops_every_kind_of_run():
    code = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        spin = tv.compile("fn f(n: u64) -> u64 = f(hash(n)); f(n)", {"n": "u64"})
        endless = {"x": np.broadcast_to(1.0, (10**6, 10**6))}
        for threads in 1, 4:
            tv.set_num_threads(threads)
            for run in lambda: spin(1), lambda: spin(np.arange(10**6)), lambda: tv.evaluate("sum(sin(x))", endless):
                signal.setitimer(signal.ITIMER_REAL, 0.15)
                try:
                    run()
                except KeyboardInterrupt:
                    print(tv.evaluate("sum(x)", {"x": np.ones(10**6, int)}))
    """
    assert python(code).split() == ["1000000"] * 6


@pytest.mark.parametrize(
    "call",
    [
        # It passes a limit, as the signal comes.
        'tv.compile("len(a)", {"a": "str"}, limits=tv.Limits(steps=5000)), np.array(["é" * 1000] * 2000, "T")',
        # Its kernel runs Python code, in which the handler raises.
        'tv.compile("len(a as json)", {"a": "str"}), np.array(["[1]"] * 2000, "T")',
        'tv.compile("1 // a", {"a": "i64"}), np.arange(-9000, 1)',
    ],
    ids=["limit", "Python in a kernel", "failing row"],
)
@pytest.mark.posix
def test_a_signal_is_raised_once_wherever_it_comes(call):
    code = f"""
        import random
        raised = []
        def expire(*_):
            raised.append(TimeoutError())
            raise raised[-1]
        signal.signal(signal.SIGALRM, expire)
        tv.set_num_threads(1)
        (program, column), rng, caught = ({call}), random.Random(0), []
        for delay in [0] + [rng.uniform(1e-6, 4e-4) for _ in range(600)]:
            try:
                try:
                    signal.setitimer(signal.ITIMER_REAL, delay)
                    program(column)
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            except TimeoutError as error:
                caught.append(error)
            except tv.Error:
                pass
        print(len(raised) > 0, caught == raised)
    """
    assert python(code) == "True True"


def test_the_environment_sets_the_defaults():
    assert python("print(tv.get_num_threads())", TYVAL_NUM_THREADS="3") == "3"
    assert "CPU level: baseline" in python("tv.show_config()", TYVAL_CPU="baseline")
    assert "TYVAL_NUM_THREADS" in python("", TYVAL_NUM_THREADS="many")


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="FE_UPWARD's value is not known")
@pytest.mark.posix
def test_the_callers_rounding_mode_changes_nothing(columns):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    upward = 0x800 if platform.machine() == "x86_64" else 0x400000
    tv.set_num_threads(4)

    def results(padding):
        """Each padding makes a text that is compiled anew."""
        program = tv.compile("x / 3 + 0.1 * (1 / 3)" + padding, {"x": "f32"})
        kernel = program.kernel()
        kernel.set("x", 0.7)
        scalars = [program(0.7), program(0.7), program("0.7"), kernel.get("result"), tv.convert(2**53 + 1, "f64")]
        scalars += [tv.Value(0.7, "f32").bits, tv.compile("x", {"x": "f64"})(2**53 + 1)]
        return scalars, [bits(source + padding, columns) for source in SOURCES]

    expected = results("")
    assert libm.fesetround(upward) == 0
    try:
        got = results(" ")
        assert libm.fegetround() == upward
    finally:
        libm.fesetround(0)
    assert got[0] == expected[0]
    assert [one == other for one, other in zip(got[1], expected[1], strict=True)] == [True] * len(SOURCES)
