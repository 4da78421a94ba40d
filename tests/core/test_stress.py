"""Hard use: threads that race to compile, new processes, re-entry, interruptions, failed allocation and vast arrays."""

import multiprocessing
import sys
import sysconfig
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from costly.child import measure
from test_threads import python

import tyval as tv

ROWS = 300_000
MIXED = """
    fn steps(k: i64) -> i64 = 0 if k <= 1 else 1 + steps(k // 2)
    output count := steps(k) + sum(t * k)
    output label := "{k}:" + to_json(j.items)
"""


@pytest.mark.parametrize("limits", [None, tv.Limits.untrusted()], ids=["default", "untrusted"])
def test_threads_race_through_every_first_use_of_one_program(limits):
    tv.set_num_threads(3)
    t, j, interval = np.arange(50_000), {"items": [1, "é"]}, sys.getswitchinterval()

    def use(program, start, k):
        expected = {"count": k.bit_length() - 1 + k * int(t.sum()), "label": f'{k}:[1,"é"]'}
        ways = [
            lambda: program(k, t, j),
            lambda: program(str(k), np.ma.array(t), j),
            lambda: {name: column[0] for name, column in program(np.array([k]), t, j).items()},
            lambda: program.run({"k": k, "t": t, "j": j}, trace=True).outputs,
            lambda: program.specialize({"k": k}).program(t, j),
            lambda: tv.compile(program.to_source())(k, t, j),
        ]
        start.wait()
        for turn in range(len(ways)):
            assert ways[(k // 2 + turn) % len(ways)]() == expected

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            for _ in range(3):
                program = tv.compile(MIXED, {"k": "i64", "t": "i64[N]", "j": "json"}, limits=limits)
                list(pool.map(use, [program] * 8, [threading.Barrier(8)] * 8, range(1, 9)))
    finally:
        sys.setswitchinterval(interval)


def total(program):
    tv.set_num_threads(3)
    return program(np.ones(ROWS))


@pytest.mark.parametrize("method", [pytest.param("fork", marks=pytest.mark.posix), "spawn"])
def test_a_new_process_runs_a_program_after_the_pool_started(method):
    program = tv.compile("sum(sqrt(4 * x))", {"x": "f64[N]"})
    assert total(program) == 2 * ROWS
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking a process that has threads
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map_async(total, [program] * 2).get(300) == [2 * ROWS] * 2
    assert total(program) == 2 * ROWS


def calling_back(function, **options):
    text = "extern fn again(n: i64) -> i64; 0 if n == 0 else 1 + again(n - 1)"
    return tv.compile(text, {"n": "i64"}, payload=tv.Payload(calls={"again": function}), **options)


@pytest.mark.parametrize("wrap", [int, lambda n: np.array([n])], ids=["value", "column"])
def test_a_callback_may_call_its_own_program(wrap):
    program = calling_back(lambda n: int(np.ravel(program(wrap(n)))[0]))
    assert program(20) == 20
    with pytest.raises(tv.Error):
        program(-1)
    assert program(3) == 3


@pytest.mark.parametrize("stack_bytes", [0, 2**19, 2**23], ids=["first thread", "small", "large"])
@pytest.mark.parametrize("argument", ["n", "np.array([n])"])
def test_endless_callbacks_stop_short_of_the_end_of_the_stack(stack_bytes, argument):
    script = f"""
        import sys, threading
        def again(n):
            return int(np.ravel(program({argument}))[0])
        def work():
            try:
                again(-1)
            except tv.Error:
                print(again(3))
        text = "extern fn again(n: i64) -> i64; 0 if n == 0 else 1 + again(n - 1)"
        program = tv.compile(text, {{"n": "i64"}}, payload=tv.Payload(calls={{"again": again}}))
        sys.setrecursionlimit(10**6)
        threading.stack_size({stack_bytes})
        threading.Thread(target=work).start() if {stack_bytes} else work()
    """
    assert python(script) == "3"


def test_a_callback_may_not_reenter_its_kernel():
    kernel = calling_back(lambda n: kernel.set("n", 0)).kernel()
    kernel.set("n", 1)
    with pytest.raises(tv.EvalError, match="one caller at a time"):
        kernel.get("result")
    kernel.set("n", 0)
    assert kernel.get("result") == 0


def test_a_callback_may_drop_the_program_that_called_it():
    def evict(n):
        return sum(tv.evaluate(f"{k} * 0") for k in range(300))

    text = "extern fn evict(n: i64) -> i64; (evict(n) as str + s) if n > 0 else s"
    payload = tv.Payload(calls={"evict": evict})
    assert [tv.evaluate(text, {"n": n, "s": "x" * 99}, payload=payload) for n in (0, 1)] == ["x" * 99, "0" + "x" * 99]


def test_a_callback_is_outside_the_limits():
    program = calling_back(
        lambda n: int(tv.evaluate("sum(x + 0)", {"x": np.zeros(10**6, int)})), limits=tv.Limits(memory=10**4)
    )
    assert program(1) == 1


@pytest.mark.posix
def test_ctrl_c_stops_long_work_of_every_kind():
    code = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        shared = [1]
        for _ in range(60): shared = [shared, shared]
        square, endless = np.ones((1500, 1500), "f4"), "10**15"
        inputs = {"m": square, "j": shared, "s": "a" * 2**24, "v": np.broadcast_to(1.0, 10**5)}
        kernel = tv.compile(f"iterate({endless}, n, lambda s: s ^ 1)", {"n": "i64"}).kernel()
        kernel.set("n", 1)
        counting = tv.compile("fn f(k: i64) -> i64 = f(k + 1) if k >= 0 else k; f(n)", {"n": "i64"})
        runs = [lambda text=text: tv.evaluate(text, inputs) for text in [
            "matmul(m, m, acc=f16)", f"iterate({endless}, m, lambda m: m / 3)",
            f"iterate({endless}, s, lambda s: upper(s))",
            f"iterate({endless}, 0, lambda k: len(s[k:]) & 0)", "sum(len(s + (v[:, None] + v) as str))",
            "sum(contains(s, (v[:, None] + v) as str))",
        ]]
        runs += [
            lambda: tv.compile("j == j", {"j": "json"})(shared), lambda: kernel.get("result"),
            lambda: counting.specialize({"n": 0}, policy="r1s2", budget=tv.Budget(variants=10**6, work_units=10**8)),
            lambda: tv.compile("n" + " + n" * 10**6, {"n": "i64"}),
            lambda: tv.evaluate(f"iterate({endless}, 1, lambda s: s * 3 % 7)", engine="native"),
        ]
        tv.evaluate("x + 1", {"x": 1}, engine="native")
        for run in runs:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                run()
            except KeyboardInterrupt:
                print(tv.evaluate("sum(x)", {"x": np.ones(10**5, int)}))
        import gc
        print(gc.isenabled())
    """
    assert python(code).split() == ["100000"] * 11 + ["True"]


HUNGRY = {
    "result": "broadcast_to(n, (10**9,)) + 1",
    "layout": "iterate(40, arange(n), lambda t: concat((t, t)))",
    "text": "iterate(40 + n, 'ab', lambda s: s + s)",
    "stack": "fn f(k: i64) -> i64 = 1 + f(k); f(n)",
    "text in a block": "iterate(20 + n, 'ab', lambda s: s + s) + arange(10**4) as str",
    "stored text": "where(arange(10**4) > 0, iterate(20 + n, 'ab', lambda s: s + s), '')",
    "stored bytes": "where(arange(10**4) > 0, iterate(20 + n, b'ab', lambda s: s + s), b'')",
    "copied text": "t := broadcast_to(iterate(20 + n, 'ab', lambda s: s + s), (100,)); concat((t, t))",
    "JSON": "('[' + iterate(18 + n, '\"abcdefgh\",', lambda s: s + s) + '1]') as json",
    "outputs": "s := iterate(20 + n, 'ab', lambda s: s + s); (s, s, s, s, s, s, s, s, s, s, s, s)",
    "product": "broadcast_to(n as f32, (10**5, 1)) @ broadcast_to(n as f32, (1, 10**5))",
}


def starve(name):
    program = tv.compile(HUNGRY[name], {"n": "i64"}, limits=tv.Limits(call_depth=2**40))

    def work():
        # There is room for the stacks of some of these threads at most.
        tv.set_num_threads(64)
        for _ in range(2):
            with pytest.raises((tv.LimitError, MemoryError)) as caught:
                program(3)
            assert getattr(caught.value, "field", "memory") == "memory"
            del caught
        assert tv.evaluate("sum(sqrt(x))", {"x": np.broadcast_to(4.0, 10**7)}) == 2 * 10**7

    return measure(work, address_bytes=100 * 2**20).outcome


@pytest.mark.measures_process
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
@pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="its allocator reserves 1 GB in advance")
def test_failed_allocation_is_an_error_that_leaves_all_well():
    # A child of this process would inherit the addresses that earlier tests reserved, and never run short.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert dict(zip(HUNGRY, pool.map(starve, HUNGRY), strict=True)) == dict.fromkeys(HUNGRY, "result")


@pytest.mark.slow
def test_more_elements_than_fit_in_31_bits():
    """This takes 7 GB."""
    size, late = 2**31 + 4100, 2**31 + 17
    x = np.ones(size, np.uint8)
    x[late] = 200
    inputs = {"x": x, "i": late}
    doubled = tv.evaluate("wrapping(x * 2)", inputs)
    assert (doubled[late], doubled[-1], doubled.sum(dtype="u8")) == (144, 2, 2 * size + 142)
    assert tv.evaluate("(sum(x), max(x), argmax(x), x[i], size(x), x[i:][0])", inputs) == (
        size + 199,
        200,
        late,
        200,
        size,
        200,
    )
    assert tv.evaluate("sum(x[::-1] > 1) as u64 + sum(reshape(x, (-1, 2)), axis=0)", inputs).tolist() == [
        size // 2 + 1,
        size // 2 + 200,
    ]
    assert tv.evaluate("max(reshape(x, (-1, 4)), axis=1)[i // 4]", inputs) == 200
    with pytest.raises(tv.EvalError) as caught:
        tv.evaluate("x + 100", inputs, out=doubled)
    assert caught.value.index == (late,)
    tv.cast(x, "i8", overflow="saturate", out=doubled.view("i1"))
    assert doubled[late - 1 : late + 2].tolist() == [1, 127, 1]
    del doubled
    assert tv.compile("(vec_len(v), v[i], vec_sum(v))", {"v": "vec_i8", "i": "i64"})(x.view("i1"), late) == (
        size,
        -56,
        size - 57,
    )
    assert tv.evaluate("(len(b), b[i], contains(b, b'\\xc8'))", {"b": x.tobytes(), "i": late}) == (size, 200, True)
