"""Which row fails, and what `errors="none"` gives, do not depend on how the work is split into passes."""

import collections
import random

import numpy as np
import pytest
from differential import configured

import tyval as tv
from tyval._engine.host import hoisting

BIG = 2**24


def rounded(x, _):
    return int(np.float32(x + BIG)) - BIG


def as_byte(x, _):
    if not 0 <= x + 4 <= 255:
        raise OverflowError
    return x


STEPS = {
    "{} + {}": lambda x, y: x + y,
    "{} - {}": lambda x, y: x - y,
    "{} // {}": lambda x, y: x // y,
    "{} % {}": lambda x, y: x % y,
    "(({} + 4) as u8) as i64 - 4 + 0 * {}": as_byte,
    f"(({{}} + {BIG}) as f32) as i64 - {BIG} + 0 * {{}}": rounded,
}

# Each leaves a step's value as it is, and changes when and beside what it runs.
DISGUISES = {
    "choice": "({step}) if yes else {x} + {y}",
    "nested choice": "(({step}) if yes else {x} + {y}) + 0 if yes else {x} - {y}",
    "loop": "iterate(2, {x} + {y}, lambda state: {step})",
    "call": "late{at}(2, {x}, {y})",
    "payload": "seen({at}, place, {step})",
    "registered": "(({step}) as code) as i64",
    "registered arm": "((({step}) as code) if place >= 0 else ({x} as code)) as i64",
    "total": "({step}) + 0 * sum(place * 2 if yes else place)",
}
SHAPES = {"rows": [(9,)] * 3, "broadcast": [(3, 4), (4,), (3, 1)]}


class Case:
    """A few steps, one to a line, of which all that no later step reads are outputs."""

    def __init__(self, seed, disguises, shapes):
        rng = self.rng = random.Random(seed)
        self.shape, self.steps, self.calls = shapes[0], [], collections.Counter()
        self.inputs = {
            name: np.array(rng.choices(range(-6, 12), k=np.prod(shape))).reshape(shape)
            for name, shape in zip("abd", shapes, strict=True)
        }
        ranks = {name: array.ndim for name, array in self.inputs.items()}
        functions, lines, unread = [], [], {}
        for at in range(rng.randint(2, 12)):
            form, (x, y) = rng.choice(list(STEPS)), rng.choices(list(ranks)[-5:], k=2)
            disguise = rng.choice(disguises) if disguises and rng.random() < 0.5 else None
            text = DISGUISES.get(disguise, "{step}").format(step=form.format(x, y), x=x, y=y, at=at)
            ranks[name := f"t{at}"] = (
                len(self.shape) if "place" in text and disguise != "total" else max(ranks[x], ranks[y])
            )
            first, second, result = (f"i64[{', '.join('?' * ranks[each])}]" for each in (x, y, name))
            body = f"{form.format('x', 'y')} if n == 0 else late{at}(n - 1, x, y)"
            functions.append(f"fn late{at}(n: i64, x: {first}, y: {second}) -> {result} = {body}")
            lines.append(f"{name} := {text}")
            self.steps.append((name, STEPS[form], x, y))
            unread = {other: None for other in (*unread, name) if other not in (x, y)}
        self.outputs = list(unread)
        lines += [f"output out_{name} := {name} + 0 * place" for name in unread]
        self.source = "\n".join([*functions, *lines, "extern fn seen(step: i64, place: i64, x: i64) -> i64"])
        self.inputs |= {"place": np.arange(np.prod(self.shape)).reshape(self.shape)}

    def compile(self, more="", **more_types):
        interpreter = tv.Interpreter()
        interpreter.register("code", "i64", dict.fromkeys([("i64", "code"), ("code", "i64")], lambda x, _: x))
        types = {name: f"i64[{', '.join('?' * array.ndim)}]" for name, array in self.inputs.items()}
        payload = tv.Payload(calls={"seen": self.seen})
        return interpreter.compile(self.source + more, types | {"yes": "bool"} | more_types, payload=payload)

    def seen(self, step, place, x):
        self.calls[step, place] += 1
        return x

    def row(self, index):
        """The outputs and whether anything was rounded, or the number of the step that fails."""
        values = {name: int(np.broadcast_to(array, self.shape)[index]) for name, array in self.inputs.items()}
        is_inexact = False
        for at, (name, function, x, y) in enumerate(self.steps):
            try:
                values[name] = function(values[x], values[y])
            except ArithmeticError:
                return at
            is_inexact |= function is rounded and values[name] != values[x]
        return [values[name] for name in self.outputs], is_inexact

    def check(self, program, **more):
        rows = {index: self.row(index) for index in np.ndindex(self.shape)}
        failing = [(index, step) for index, step in rows.items() if isinstance(step, int)]
        good = {index: row for index, row in rows.items() if not isinstance(row, int)}
        inputs = self.inputs | {"yes": True} | more

        def places(errors):
            assert max(self.calls.values(), default=0) <= 1
            self.calls.clear()
            return [(error.index, (error.line - 1) % len(self.steps)) for error in errors]

        result = program.run(inputs, errors="none")
        assert places(result.errors) == failing[:5]
        assert result.failed.shape == self.shape
        assert result.failed.ravel().tolist() == [index not in good for index in rows]
        assert bool(result.status) == any(is_inexact for _, is_inexact in good.values())
        for at, name in enumerate(self.outputs):
            wanted = [good[index][0][at] if index in good else None for index in rows]
            assert tv.to_python(result.outputs[f"out_{name}"].ravel()) == wanted

        own = inputs | {"a": inputs["a"].copy()}
        over_input = {f"out_{self.outputs[0]}": own["a"]}
        for call in [lambda: program(**inputs)] * 2 + [lambda: program.run(own, out=over_input)] if failing else ():
            with pytest.raises(tv.EvalError) as caught:
                call()
            assert places([caught.value]) == failing[:1]


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("disguise", [None, *DISGUISES])
def test_each_way_to_split_the_work(disguise, shapes):
    for seed in range(4):
        case = Case(f"{disguise} {shapes} {seed}", [disguise], SHAPES[shapes])
        case.check(case.compile())


@pytest.mark.parametrize("seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(16, 400))])
def test_all_ways_together(seed, monkeypatch):
    monkeypatch.setattr(hoisting, "FEWEST_ROWS", 0)
    case = Case(seed, list(DISGUISES), SHAPES["broadcast" if seed % 2 else "rows"])
    with configured(block=2 if seed % 4 < 2 else None):
        case.check(case.compile())
        absent = "".join(f"\noutput gone{at} := {name} + absent" for at, (name, *_) in enumerate(case.steps[::3]))
        case.check(case.compile(absent, absent="i64[?]"), absent=None)


TYPES = {"a": "i64[N]", "b": "i64[N]", "d": "i64[N]", "c": "bool"}
VALUES = {"a": np.array([4, 5, 6]), "b": np.array([1, 1, 0]), "d": np.array([0, 1, 1]), "c": True}


@pytest.mark.parametrize("first", ["a // b", "a // b if c else a"])
@pytest.mark.parametrize("read", ["sum(t)", "t[0]", "cumsum(t)", "t[d]", "fold(t, 0, lambda s, x: s + x)", "size(t)"])
def test_the_run_stops_where_a_tensor_with_failed_rows_is_read_whole(first, read):
    for lines, index in (f"whole := {read}; u := a // d", (2,)), (f"u := a // d; whole := {read}", (0,)):
        program = tv.compile(f"t := {first}; {lines}; u + whole", TYPES)
        with pytest.raises(tv.EvalError) as caught:
            program(**VALUES)
        result = program.run(VALUES, errors="none")
        assert (result.outputs, result.failed) == ({"result": None}, True)
        assert [caught.value.index, *(error.index for error in result.errors)] == [index, index]


@pytest.mark.parametrize("first", ["a // b", "a // b if c else a"])
def test_a_step_fails_though_a_later_one_has_a_tensor_that_is_none(first):
    for source, more in ("t + w", {"w": None}), ("t + (None as i64[?])", {"w": VALUES["a"]}):
        with pytest.raises(tv.EvalError, match="row 2"):
            tv.compile(f"t := {first}; {source}", TYPES | {"w": "i64[?]"}).run(VALUES | more)


@pytest.mark.parametrize("rounded", ["x as f32", "x as f32 if c else a as f32"])
def test_a_total_keeps_the_flags_of_rows_that_fail_elsewhere(rounded):
    inputs, types = VALUES | {"x": np.array([0.1, 1, 1])}, TYPES | {"x": "f64[N]"}
    for use, status in ("sum(r)", tv.Status.INEXACT), ("r", tv.Status(0)):
        result = tv.compile(f"r := {rounded}; {use} + (a // d) as f32", types).run(inputs, errors="none")
        assert (result.failed.tolist(), result.status) == ([True, False, False], status)


def test_outputs_of_unrelated_shapes_each_lose_their_own_rows():
    program = tv.compile("output p := 6 // a; output q := 6 // b", {"a": "i64[N]", "b": "i64[M]"})
    inputs = {"a": np.array([1, 2, 0]), "b": np.array([3, 0])}
    result = program.run(inputs, errors="none")
    assert tv.to_python(result.outputs) == {"p": [6, 3, None], "q": [2, None]}
    assert [error.index for error in result.errors] == [(1,), (2,)]
    with pytest.raises(tv.EvalError, match="row 1"):
        program(**inputs)


def test_what_a_failed_row_leaves_behind_reaches_no_function_and_no_loop():
    given = []
    source = """
        extern fn look(x: i64) -> i64
        fn down(n: i64) -> i64 = 0 if n == 1 else down(n - 1)
        t := a // b if c else a
        look(t) + down(t)
    """
    program = tv.compile(source, TYPES, payload=tv.Payload(calls={"look": lambda x: given.append(x) or x}))
    assert program.run(VALUES, errors="none").outputs["result"].tolist() == [4, 5, None]
    with pytest.raises(tv.EvalError, match="row 2"):
        program(**VALUES)
    assert given == [4, 5] * 2


def test_hoisted_work_raises_no_flags_in_rows_that_fail():
    program = tv.compile("exp(x as f32) + (6 // d) as f32", {"x": "f64[N, 1]", "d": "i64[N, M]"})
    x, d = np.array([[0.1], [1.0]]), np.ones((2, 20_000), int)
    d[0, 1:] = 0
    assert program.run({"x": x, "d": d}, errors="none").status == tv.Status.INEXACT
    d[0] = 0
    result = program.run({"x": x, "d": d}, errors="none")
    assert (result.status, result.errors[0].index) == (tv.Status(0), (0, 0))
    assert np.array_equal(result.failed, d == 0)


def test_a_long_loop_that_raises_flags_holds_few_of_its_tensors():
    text = "iterate(400, x, lambda s: (s + 0.1) as f32 as f64)"
    program = tv.compile(text, {"x": "f64[N]"}, limits=tv.Limits(memory=2**20))
    assert program.run({"x": np.ones(2000)}, errors="none").status == tv.Status.INEXACT


def test_a_kernel_names_the_lowest_row_and_keeps_nothing_that_failed():
    kernel = tv.compile("t := a // b if c else a; t // d", TYPES).kernel()
    for name, value in VALUES.items():
        kernel.set(name, value)
    for mended, row in ("d", "row 0"), ("b", "row 2"):
        with pytest.raises(tv.EvalError, match=row):
            kernel.get("result")
        kernel.set(mended, np.ones(3, int))
    assert kernel.get("result").tolist() == [4, 5, 6]


def test_a_limit_does_not_hide_a_row_that_has_failed():
    source = "t := a // b if c else a; t + iterate(10**9, 1, lambda s: s ^ N)"
    program = tv.compile(source, TYPES, limits=tv.Limits(steps=10_000))
    with pytest.raises(tv.EvalError, match="row 2"):
        program(**VALUES)
    with pytest.raises(tv.LimitError):
        program.run(VALUES, errors="none")


def test_threads_find_the_lowest_row_of_several_passes():
    b, d = np.ones((2, 300_000), int)
    b[250_000:], d[[120_001, 260_000]] = 0, 0
    program = tv.compile("(((a // b) as str) if c else '') + (a // d) as str", TYPES)
    with configured(threads=3):
        with pytest.raises(tv.EvalError, match="row 120001"):
            program(b, b, d, True)
        assert np.array_equal(program.run({"a": b, "b": b, "d": d, "c": True}, errors="none").failed, b * d == 0)
