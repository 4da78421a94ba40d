"""A host that changed the rounding mode, or set flush-to-zero, gets the same answers and keeps its setting.

Each setting gets a new process, so that nothing was compiled or cached under another.
"""

import ctypes
import ctypes.util
import functools
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

import tyval as tv

# Where glibc's fenv_t has the control register, and the bits to set there.
CONTROL = {
    "x86_64": (7, {"up": 0x4000, "down": 0x2000, "toward zero": 0x6000, "flush": 0x8040}),
    "aarch64": (0, {"up": 1 << 22, "down": 1 << 23, "toward zero": 3 << 22, "flush": 1 << 24}),
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="knows the layout of Linux's fenv_t")

DOUBLES = [0.1, -1 / 3, 1e-40, -1e-310, 5e-324, 2.5, 16777217.0, 1e30]
X = np.array(DOUBLES)
SINGLES, LONG = X.astype("f4"), np.resize(X[:6], 60_001) * np.linspace(1, 2, 60_001)
HALVES = np.array([0.1, 6e-8, -3e-6], "f2")
WHOLE = [2**53 + 1, -(2**24) - 1, 2**62 + 1]
SCALARS = [*DOUBLES, *WHOLE, 2**70 + 1, 0.1 - 1e-40j, *SINGLES, *HALVES, "0.1", "1e-310", "1e-40"]
TARGETS = ["f64", "f32", "f16", "bf16", "c64", "str", "bool", "json"]
IMAGE = np.resize(SINGLES[:6], (1, 1, 9))
LITERALS = (
    "(x / 3 + 0.1 * (1 / 3), x * 1e-40, 1e-310 / 3, 2**-1070, sqrt(2.0), (2**53 + 1) / 3, [0.1, 1e-40] as f32 * x)"
)
FORMULAS = [
    "exp(-a*a) * log(abs(a))", "a / 3", "a as f16", "a as str", "a > 0", "(a / 3) as f32", "sum(a)", "mean(a)",
    "var(a)", "cumsum(a)", "min(abs(a))", "argmin(abs(a))", "argmax(-abs(a))", "sum(a, acc=f16)", "round(a, 1)",
    "mean(a[:7], acc=f32)", "softmax(a)", "matmul(a, a, acc=f32)", "fold(a, 0, lambda s, x: s / 3 + x)",
    "any(a[3:5] != 0)",
]  # fmt: skip


def attempt(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except tv.Error as error:
        return error.message


def each_scalar(function):
    return [attempt(function, value, target) for value in SCALARS for target in TARGETS]


def twice(call):
    """The second call takes the short way."""
    return call(), call()


def through_a_kernel(value, target):
    kernel = tv.compile("x", {"x": target}).kernel()
    kernel.set("x", value)
    return kernel.get("result")


def specialized():
    made = tv.compile("x * (k / 3) + sum(t)", {"x": "f32", "k": "f32", "t": "f32[?]"}).specialize(
        {"k": 1e-40, "t": DOUBLES}
    )
    return made.program.to_source(), made.request_hash, made.residual_hash, made.program(0.7)


def built():
    builder = tv.Builder()
    builder.output("y", builder.input("x", "f32") * 1e-40 + X)
    program = builder.build()
    return program(0.7), program.to_source()


def scaled(format_):
    made = tv.cast_scaled(np.resize(SINGLES[2:3], 64), format_), tv.cast_scaled(LONG[:64], format_)
    return [(each.scales, each.decode()) for each in made]


def with_numexpr():
    from tyval import numexpr

    return [
        numexpr.evaluate(text, {"a": a, "k": 1e-40})
        for text in ("a / 3 + 0.1 / 3", "a * k", "sum(a)")
        for a in (X, SINGLES)
    ]


def with_payload():
    payload = tv.Payload({"k": 0.1, "t": DOUBLES}, {"f": lambda x: 1e-40})
    program = tv.compile("extern k: f32; extern t: f32[8]; extern fn f(x: f32) -> f32; t * k + f(k)", payload=payload)
    return program(), tv.Interpreter().eval(program, payload, [])[0][0].get("f32")


def typed(source, **options):
    return tv.compile(source, {"x": "f32"}, **options)


ENTRIES = {
    "call": lambda: each_scalar(lambda v, t: twice(functools.partial(tv.compile("x", {"x": t}), v))),
    "run": lambda: each_scalar(lambda v, t: tv.compile("x", {"x": t}).run({"x": v})),
    "list": lambda: each_scalar(lambda v, t: tv.compile("x", {"x": t})([v, None])),
    "tuple": lambda: each_scalar(lambda v, t: tv.compile("x", {"x": f"({t}, u8)"}).run({"x": (v, 1)})),
    "kernel": lambda: each_scalar(through_a_kernel),
    "convert": lambda: each_scalar(tv.convert),
    "Value": lambda: each_scalar(lambda v, t: (tv.Value(v, t).item(), tv.Value(v, t).bits, repr(tv.Value(v, t)))),
    "Value.to": lambda: each_scalar(lambda v, t: tv.Value(v).to(t).item()),
    "register": lambda: tv.Value(DOUBLES[:4], "f32x4").item(),
    "to_python": lambda: [tv.to_python(array) for array in (SINGLES, HALVES, SINGLES[2])],
    "cast": lambda: each_scalar(lambda v, t: twice(lambda: tv.cast(v, t, return_status=True))),
    "cast arrays": lambda: [
        tv.cast(a, t, return_status=True) for a in (X, SINGLES, DOUBLES, WHOLE) for t in TARGETS[:4]
    ],
    "quantize": lambda: [tv.quantize(a, "bf16", rounding="stochastic", seed=1) for a in (X, SINGLES, 1e-40)],
    "flags": lambda: [(tv.cast_flags(a, "bf16"), tv.count_flags(a, "f16")) for a in (X, SINGLES)],
    "cast_scaled": lambda: [scaled(format_) for format_ in ("mxfp4", "mxfp8_e4m3")],
    "format": lambda: [tv.FloatFormat(8, 23).smallest_subnormal, tv.FloatFormat(8, 3).max],
    "literals": lambda: twice(lambda: tv.evaluate(LITERALS, {"x": SINGLES[0]})),
    "weak inputs": lambda: [
        twice(lambda v=v: tv.evaluate("a * k", {"a": SINGLES, "k": v})) for v in (0.1, 1e-40, WHOLE[0])
    ],
    "defaults": lambda: tv.compile("input x: f32 = 0.1 / 3; input y: f32 = 1e-40; (x, y)")(),
    "to_source": lambda: typed(LITERALS).to_source(),
    "explain": lambda: typed(LITERALS).explain(),
    "pickle": lambda: pickle.loads(pickle.dumps(typed(LITERALS)))(0.7),
    "trace": lambda: typed("a := x / 3; a * 3").run({"x": 1e-40}, trace=True).values,
    "out": lambda: tv.evaluate("k as f32", {"k": 1e-40}, out=np.zeros(2, "f4")),
    "errors": lambda: [attempt(typed("x as u8"), v) for v in (-1 / 3 - 1, 1e300)],
    "columns": lambda: [attempt(tv.evaluate, text, {"a": a}) for text in FORMULAS for a in (X, SINGLES, LONG)],
    "pools": lambda: tv.evaluate("(avg_pool(x, 3), max_pool(x, 2), layer_norm(x))", {"x": IMAGE}),
    "native": lambda: [typed("iterate(3, x, lambda s: s / 3)", engine="native")(v) for v in (1e-40, SINGLES)],
    "specialize": specialized,
    "builder": built,
    "payload": with_payload,
    "numexpr": with_numexpr,
}


def exactly(value):
    if isinstance(value, tv.Result):
        return exactly([value.outputs, value.status])
    if isinstance(value, dict | list | tuple):
        return [exactly(item) for item in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, np.ndarray) and value.size > 100:
        return str(value.dtype), value.tobytes() if value.dtype.kind != "T" else value.tolist()
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def answers(bits):
    libm, (word, _) = ctypes.CDLL(ctypes.util.find_library("m")), CONTROL[platform.machine()]
    before, changed, after = ((ctypes.c_uint32 * 16)() for _ in range(3))
    libm.fegetenv(before), libm.fegetenv(changed)
    changed[word] |= bits
    libm.fesetenv(changed)
    tv.set_num_threads(3)
    got = {name: entry() for name, entry in ENTRIES.items()}
    libm.fegetenv(after), libm.fesetenv(before)
    assert after[word] >> 6 == changed[word] >> 6
    return {name: exactly(value) for name, value in got.items()}


def in_new_process(bits):
    # Python reads the literals of a module in the mode of the moment, so it must not store what it compiles.
    done = subprocess.run([sys.executable, "-B", __file__, str(bits)], capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


@pytest.fixture(scope="module")
def expected():
    return in_new_process(0)


@pytest.mark.parametrize(
    "settings",
    [
        ("up", "flush"),
        *(pytest.param((each,), marks=pytest.mark.slow) for each in ("up", "down", "toward zero", "flush")),
    ],
    ids="+".join,
)
def test_every_entry_gives_the_same_answers(settings, expected):
    got = in_new_process(sum(CONTROL[platform.machine()][1][setting] for setting in settings))
    assert [name for name in ENTRIES if got[name] != expected[name]] == []


if __name__ == "__main__":
    pickle.dump(answers(int(sys.argv[1])), sys.stdout.buffer)
