"""Races that a Python without the GIL can lose. With one, the threads only take turns."""

import dataclasses
import enum
import gc
import importlib
import pkgutil
import subprocess
import sys
import sysconfig
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

import tyval as tv
import tyval._core

THREADS = 4


@pytest.fixture(params=[0.1, pytest.param(5, marks=pytest.mark.slow)])
def race(request):
    """Runs each function again and again in a thread of its own. A function takes the number of its turn."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)

    def run(*functions):
        start = threading.Barrier(len(functions))

        def repeat(function):
            start.wait()
            end, turn = time.monotonic() + request.param, 0
            while turn < 3 or time.monotonic() < end:
                function(turn)
                turn += 1

        with ThreadPoolExecutor(len(functions)) as pool:
            list(pool.map(repeat, functions))

    yield run
    sys.setswitchinterval(before)


def together(function):
    """What it gives in several threads that start at once."""
    start = threading.Barrier(THREADS)

    def run(_):
        start.wait()
        return function()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_no_extension_brings_the_gil_back():
    names = [module.name for module in pkgutil.walk_packages(tyval._core.__path__, "tyval._core.")]
    assert importlib.import_module("tyval._core.loops.entry").__name__ in names
    script = f"import sys, {', '.join(names)}; assert not sys._is_gil_enabled()"
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)


def fresh(letter, turn):
    """Text that only its container holds."""
    return letter * (40 + turn % 3)


@dataclasses.dataclass
class Plain:
    name: str
    tags: list[str]
    stock: dict[str, float]


@dataclasses.dataclass(slots=True)
class Slotted:
    stock: dict[str, float]
    tags: list[str]
    name: str


class Positional(NamedTuple):
    tags: list[str]
    name: str
    stock: dict[str, float]


@pytest.mark.parametrize("type_", [Plain, "json"])
@pytest.mark.parametrize("holder", [dict, Plain, Slotted])
def test_an_input_may_change_while_it_is_read(race, holder, type_):
    order = holder(name=fresh("n", 0), tags=[fresh("t", 0)], stock={"a": 1.5})
    put = order.__setitem__ if holder is dict else order.__setattr__
    tags, stock = [fresh("t", 0)], {"a": 1.5}
    program = tv.compile("(o.name[:2], (o.tags[0] as str)[:2], o.stock['a'] * 2)", {"o": type_})

    def change(turn):
        put("name", fresh("n", turn))
        put("tags", tags if turn % 8 else [fresh("t", turn)])
        put("stock", stock if turn % 8 else {"a": turn * 0.0 + 1.5})
        tags[0], stock["a"] = fresh("t", turn), turn * 0.0 + 1.5
        tags.extend(fresh("u", turn) for _ in range(turn % 40))
        del tags[1:]
        stock[fresh("k", turn)] = float(turn)
        del stock[fresh("k", turn)]

    def read(_):
        assert program(order) == ("nn", "tt", 3.0)

    race(change, read, read)


def test_named_inputs_may_change_while_they_are_read(race):
    inputs = {"s": fresh("a", 0), "x": 1.5}

    def read(_):
        assert tv.evaluate("(s[:2], x * 2)", inputs) == ("aa", 3.0)

    race(lambda turn: inputs.update(s=fresh("a", turn), x=turn * 0.0 + 1.5), read, read)


@pytest.mark.parametrize("type_", [Plain, "json"])
def test_threads_bring_records_of_different_classes(race, type_):
    program = tv.compile("(o.name as str, len(o.tags))", {"o": type_})

    def reader(holder):
        order = holder(name=holder.__name__, tags=["a", "b"], stock={})

        def read(_):
            assert program(order) == (holder.__name__, 2)

        return read

    race(*map(reader, [Plain, Slotted, Positional, dict]))


def test_threads_bring_more_forms_of_arguments_than_a_program_remembers(race):
    program = tv.compile("x + 1", {"x": "f64"})
    forms = [np.ones((1,) * rank, dtype) for rank in range(1, 5) for dtype in ("f8", "f4", "i4", "i2", "u1")]

    def call(turn):
        assert (program(forms[turn % len(forms)]) == 2).all()
        assert program(float(turn)) == turn + 1

    race(call, call, call)


def test_threads_compile_more_formulas_than_are_kept(race):
    def call(turn):
        assert tv.evaluate(f"x + {turn % 600}", {"x": 1}) == turn % 600 + 1

    race(call, call, call)
    assert gc.isenabled()


def test_threads_look_up_more_keys_than_are_kept(race):
    program = tv.compile("j[k] as i64", {"j": "json", "k": "str"})
    document = {f"key {number}": number for number in range(2000)}

    def call(turn):
        assert program(document, f"key {turn * 7 % 2000}") == turn * 7 % 2000

    race(call, call, call)


def test_threads_share_the_states_of_a_pattern(race):
    program = tv.compile(r"extract(s, r'(\d+)[ab]*a[ab]{9}$')", {"s": "str"})

    def call(turn):
        tail = f"{turn % 1024:010b}".replace("0", "a").replace("1", "b")
        assert program(f"{turn}{tail}") == (str(turn) if tail[0] == "a" else None)

    race(call, call, call)


def test_threads_that_name_a_new_type_get_the_same_one(race):
    def name(turn):
        made = together(lambda: tv.Type(f"list[{{field_{turn}: enum('a', 'b{turn}')}}]"))
        assert all(type_ is made[0] for type_ in made)

    race(name)


def test_threads_meet_the_members_of_an_enum_together(race):
    level = enum.Enum("Level", [f"level{number}" for number in range(20)])
    order = dataclasses.make_dataclass("Order", [("level", level)])

    def meet(_):
        program = tv.compile("o.level as str", {"o": order})
        found = together(lambda: [program(order(member)) for member in [*level, *level]])
        assert found == [[member.name for member in level] * 2] * THREADS

    race(meet)


def test_threads_make_the_first_calls_on_columns_together(race):
    x = np.arange(60_000)
    members = ", ".join(str(number * 10**9) for number in range(200))

    def start(_):
        program = tv.compile(f"(sum(x * 2), count(x[x in ({members})]))", {"x": "i64[N]"})
        assert together(lambda: program(x)) == [(2 * x.sum(), 1)] * THREADS

    race(start)


def test_threads_make_the_first_runs_of_a_rule_set_together(race):
    texts = {f"over {n}": f"len(o.tags) > {n} and upper(o.name) == 'A'" for n in range(8)}
    texts["fails"] = "1 // (len(o.tags) - 3) > 0"
    orders = [Plain("a", ["t"] * 3, {}), Slotted({}, ["t"], "a"), {"name": None, "tags": ["t"] * 4}]

    def start(_):
        rules = tv.RuleSet(texts, {"o": Plain})
        found = together(lambda: [rules.run({"o": order}).matched for order in orders])
        assert found == [[["over 0", "over 1", "over 2"], ["over 0"], ["fails"]]] * THREADS

    race(start)


def test_the_lowest_failing_row_is_named_whichever_worker_meets_it(race):
    tv.set_num_threads(THREADS)
    program = tv.compile("1000 // x", {"x": "i64"})
    x = np.ones(400_000, np.int64)
    x[50_001::997] = 0

    def call(_):
        with pytest.raises(tv.EvalError) as caught:
            program(x)
        assert caught.value.index == (50_001,)

    race(call, call)


def test_a_kernel_that_threads_share_refuses_or_answers(race):
    kernel = tv.compile("output y := len([upper(s + str(i)) for i in range(50)][7])", {"s": "str"}).kernel()
    kernel.set("s", fresh("a", 0))

    def use(turn):
        try:
            kernel.set("s", fresh("a", turn))
            assert kernel.get("y") in (41, 42, 43)
        except RuntimeError as error:
            assert "one caller at a time" in str(error)

    race(use, use, use)


def test_a_kernel_may_end_in_another_thread_than_it_ran_in(race):
    source = "output y := len([upper(s + str(i)) for i in range(50)][7] + s)"
    program = tv.compile(source, {"s": "str"}, limits=tv.Limits.untrusted())
    handed = []

    def make(_):
        if len(handed) < 50:
            kernel = program.kernel()
            kernel.set("s", "a" * 100)
            assert kernel.get("y") == 201
            handed.append(kernel)

    race(make, lambda _: handed.clear())


def test_a_program_that_threads_have_shared_goes_and_its_results_stay():
    text = "fn f(x: i64) -> str = 'high' if x > 0 else f(1) if x < 0 else 'low'; (f(a), [f(a) for _ in b])"
    gone = weakref.ref(program := tv.compile(text, {"a": int, "b": list[int]}))
    results = together(lambda program=program: [program(a, [1, 2]) for a in (-1, 0, 1)])
    del program
    gc.collect()
    assert gone() is None
    assert results == [[(label, [label] * 2) for label in ("high", "low", "high")]] * THREADS
