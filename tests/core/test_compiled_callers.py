"""Programs called from a Cython module that the test builds, and from SciPy."""

import gc
import importlib.util
import math
import re
import shlex
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate

import tyval as tv

PAGE = Path(__file__).parents[2] / "docs/other-tools.md"
# After the page's example.
CONSUMER = """
from libc.stdint cimport int64_t, uint8_t, uint32_t
from tyval_api cimport tv_needs_gil, tv_try_call

cdef extern from "Python.h" nogil:
    int PyGILState_Check()


def each_row(program, signature, const uint8_t[:, ::1] rows, offsets, uint8_t[:, ::1] results, output_offsets):
    cdef tv_function *function = tv_open(program, signature.encode())
    cdef const void *inputs[8]
    cdef void *outputs[8]
    cdef int[8] starts = (offsets + [0] * 8)[:8]
    cdef int[8] places = (output_offsets + [0] * 8)[:8]
    cdef uint32_t flags = 0
    cdef Py_ssize_t i, k, failures = 0
    cdef bint had_gil
    with nogil:
        had_gil = PyGILState_Check()
        for i in range(rows.shape[0]):
            for k in range(8):
                inputs[k], outputs[k] = &rows[i, starts[k]], &results[i, places[k]]
            failures -= tv_try_call(function, inputs, outputs, &flags)
    needs_gil = tv_needs_gil(function)
    tv_close(function)
    return failures, flags, had_gil or needs_gil


cdef extern from "pthread.h" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t *, void *, void *(*)(void *) noexcept nogil, void *)
    int pthread_join(pthread_t, void **)


cdef int64_t number


cdef void *call_once(void *function) noexcept nogil:
    cdef void *place = &number
    return <void *><Py_ssize_t>tv_try_call(<tv_function *>function, <const void **>&place, &place, NULL)


def while_the_gil_is_held(program, int64_t given):
    # If the call wanted the GIL, this would never end.
    global number
    cdef tv_function *function = tv_open(program, "i64 -> i64")
    cdef pthread_t thread
    cdef void *failure
    number = given
    pthread_create(&thread, NULL, call_once, function)
    pthread_join(thread, &failure)
    tv_close(function)
    return None if failure else number
"""


@pytest.fixture(scope="module")
def consumer(tmp_path_factory):
    directory = tmp_path_factory.mktemp("consumer")
    (example,) = re.findall(r"^```cython\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.M | re.S)
    (directory / "consumer.pyx").write_text(example + CONSUMER)
    compiler = shlex.split(sysconfig.get_config_var("CC"))
    linking = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    includes = [f"-I{tv.get_include()}", f"-I{sysconfig.get_path('include')}"]
    for command in (
        [sys.executable, "-m", "cython", "-3", includes[0], "consumer.pyx"],
        [*compiler, "-shared", "-fPIC", "-pthread", *linking, *includes, "consumer.c", "-o", "consumer.so"],
    ):
        done = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
    spec = importlib.util.spec_from_file_location("consumer", directory / "consumer.so")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def each_row(consumer, program, signature, rows):
    """The results, the number of failures, the flags, and whether the GIL was held."""
    inputs, outputs = (
        np.dtype([(f"f{at}", tv.Type(name).dtype) for at, name in enumerate(side.replace(",", " ").split())])
        for side in signature.split("->")
    )
    given, results = np.array(rows, inputs), np.zeros(len(rows), outputs)
    layouts = [
        (a.view("u1").reshape(len(rows), -1), [at for _, at in a.dtype.fields.values()]) for a in (given, results)
    ]
    report = consumer.each_row(program, signature, *layouts[0], *layouts[1])
    return results.tolist(), *report


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_calls_without_the_gil(consumer, engine):
    source = "output total := price * qty; output left := stock - qty; output ok := not held and price > 1"
    program = tv.compile(source, {"price": "f64", "qty": "u16", "stock": "i8", "held": "bool"}, engine=engine)
    rows = [(1.5, 65535, -128, False), (0.5, 2, 7, False), (9.0, 0, 0, True)]
    expected = [(p * q, s - q, not h and p > 1) for p, q, s, h in rows]
    assert each_row(consumer, program, "f64, u16, i8, bool -> f64, i32, bool", rows) == (expected, 0, 0, False)

    count = "fn down(n: i64, sum: i64) -> i64 = sum if n == 0 else down(n - 1, sum + n); down(n, 0) // n"
    program = tv.compile(count, {"n": "i64"}, engine=engine)
    assert consumer.while_the_gil_is_held(program, 2_000_001) == 1_000_001
    assert consumer.while_the_gil_is_held(program, 0) is None


def test_failures_flags_and_adapters(consumer):
    program = tv.compile("cast(x / (100 // n), f16)", {"x": "f64", "n": "u8"})
    results, failures, flags, _ = each_row(consumer, program, "f32, i64 -> f16", [(1, 50), (1, 0), (1, 300), (1e9, 1)])
    assert (results, failures) == ([(0.5,), (0,), (0,), (math.inf,)], 2)
    assert tv.Status(flags) == tv.Status.OVERFLOW | tv.Status.INEXACT
    spin = tv.compile("fn f(n: i64) -> i64 = f(n); f(n)", {"n": "i64"}, limits=tv.Limits(steps=1000))
    assert consumer.while_the_gil_is_held(spin, 1) is None


def test_the_pages_example(consumer):
    values = np.arange(1.0, 1001.0)
    assert consumer.total(tv.compile("x * x", {"x": "f64"}), values) == (values**2).sum()
    with pytest.raises(tv.ConversionError, match="256") as caught:
        consumer.total(tv.compile("1.0 + x as u8", {"x": "f64"}), values)
    assert caught.value.column == 7
    with pytest.raises(tv.EvalError, match="result is None"):
        consumer.total(tv.compile("x if x < 9 else None", {"x": "f64"}), values)

    program, totals = tv.compile("sqrt(x)", {"x": "f64"}), []
    consumer.total(program, values)
    settings = program._executable.settings
    references = sys.getrefcount(settings)
    threads = [threading.Thread(target=lambda: totals.append(consumer.total(program, values))) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert totals == [np.sqrt(values).cumsum()[-1]] * 4  # from Python 3.12, sum() compensates
    assert sys.getrefcount(settings) == references


def test_programs_that_take_the_gil(consumer):
    payload = tv.Payload({"table": np.array([10.0, 20.0])}, {"half": lambda x: 1 / (2 / x)})
    source = 'extern table: f64[2]; extern fn half(x: f64) -> f64; half(table[i] - 20) + len("{i}")'
    program = tv.compile(source, {"i": "i64"}, payload=payload)
    assert each_row(consumer, program, "i64 -> f64", [(0,), (1,), (5,)]) == ([(-4,), (0,), (0,)], 2, 0, True)


@pytest.mark.parametrize(
    ("types", "signature", "cause"),
    [
        ({"x": "f64"}, "f64 -> f32", r"takes \(f32\), and the program gives \(f64\)"),
        ({"x": "f64"}, "f64, f64 -> f64", r"passes 2 inputs, and the program takes \(x: f64\)"),
        ({"x": "f64"}, "f64", "is written as"),
        ({"x": "f64"}, "c128 -> f64", "c128"),
        ({"x": "f64"}, "real -> f64", "unknown type 'real'"),
        ({"x": "str"}, "str -> str", "numbers and bools, not str"),
        ({"x": "f64", "t": "f64[2]"}, "f64, f64 -> f64", "cannot pass 't'"),
    ],
)
def test_a_signature_that_does_not_fit(consumer, types, signature, cause):
    nothing = np.zeros((0, 1), np.uint8)
    with pytest.raises(tv.Error, match=cause):
        consumer.each_row(tv.compile("x", types), signature, nothing, [], nothing, [])
    with pytest.raises(TypeError, match="takes a Program"):
        consumer.total("x", np.zeros(1))


def test_quad():
    bell = tv.compile("exp(-x * x / (2 * s * s))", {"x": "f64", "s": "u8"}).to_scipy()
    gc.collect()
    assert integrate.quad(bell, -np.inf, np.inf, args=(3,))[0] == pytest.approx(3 * math.sqrt(2 * math.pi), 1e-10)
    product = tv.compile("x * y * y", {"x": "f64", "y": "f64"}).to_scipy()
    assert integrate.nquad(product, [(0, 2), (0, 3)])[0] == pytest.approx(18, 1e-12)
    assert integrate.dblquad(product, 0, 3, 0, 2)[0] == pytest.approx(18, 1e-12)


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize(
    ("source", "args", "class_"),
    [
        ("1.0 + x as u8", (), tv.ConversionError),
        ("[1.0, 2.0][x as i64]", (), tv.EvalError),
        ("x if x < 100 else None", (), tv.EvalError),
        ("fn f(n: f64) -> f64 = 1 + f(n); f(x)", (), tv.LimitError),
        ("x", (1.0,), tv.TypeMismatch),
    ],
)
def test_a_failure_inside_quad_is_never_a_number(source, args, class_):
    callback = tv.compile(source, {"x": "f64"}, limits=tv.Limits(call_depth=50)).to_scipy()
    # Python specialises a call that it makes often, and must still notice.
    for options in [{}, {"points": [5]}, {"weight": "sin", "wvar": 1}] * 30:
        with pytest.raises(SystemError) as caught:
            integrate.quad(callback, 0, 1000, args, **options)
        assert isinstance(caught.value.__cause__, class_)
    assert integrate.quad(tv.compile("x", {"x": "f64"}).to_scipy(), 0, 2)[0] == 2


def test_what_scipy_cannot_call():
    for source, types in ("x > 1", {"x": "f64"}), ("1.0", {}), ("sum(x)", {"x": "f64[2]"}):
        with pytest.raises(tv.TypeMismatch):
            tv.compile(source, types).to_scipy()
