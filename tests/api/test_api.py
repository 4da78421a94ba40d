"""The public calls: their signatures, defaults, options and messages."""

import importlib.metadata
import inspect
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import tyval as tv


def test_what_is_exported():
    public = {name for name, value in vars(tv).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert public <= set(tv.__all__)
    assert [name for name in tv.__all__ if not getattr(tv, name).__doc__] == []


def test_importing_loads_nothing_heavy():
    code = "import sys, tyval; print(*{'pyarrow', 'pandas', 'numpy.ma', 'tyval._tools.cli'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_a_rule_on_single_values_loads_no_planner_for_columns():
    code = "import sys, tyval; tyval.evaluate('x > 1 or x < 0', {'x': 2}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout.split()
    assert "tyval._engine.lower.scalar_plan" in loaded and "tyval._engine.lower.block_plan" not in loaded


def test_the_version_is_the_installed_one(capsys):
    tv.show_config()
    assert tv.__version__ in capsys.readouterr().out
    installed = [found.version for found in importlib.metadata.distributions(name="tyval")]
    assert installed in ([], [tv.__version__])


def test_evaluate_follows_the_values_from_call_to_call():
    small = np.array([1, 2], np.uint8)
    for _ in range(3):
        assert tv.evaluate("a * k", {"a": small, "k": 2, "unused": object()}).dtype == np.uint8
        assert tv.evaluate("a * k", {"a": small, "k": 0.5}).tolist() == [0.5, 1.0]
        assert tv.evaluate("a * k", {"a": small, "k": np.int32(300)}).tolist() == [300, 600]
        assert tv.evaluate("a * k", {"a": 2**70, "k": 2}) == 2**71
        assert tv.evaluate("a * k", {"a": None, "k": 2}) is None
        assert (tv.evaluate("pi"), tv.evaluate("pi", {"pi": 3})) == (np.pi, 3)
        with pytest.raises(tv.ConversionError, match="300"):
            tv.evaluate("a * k", {"a": small, "k": 300})


def test_inputs_and_outputs_keep_their_order():
    program = tv.compile("input c: u8 = 7; output z := a + c; output y := b", {"b": str, "a": np.int16})
    assert [(name, str(type_)) for name, type_ in program.inputs.items()] == [("b", "str"), ("a", "i16"), ("c", "u8")]
    assert list(program.outputs) == ["z", "y"]
    for _ in range(2):
        assert program("x", 1) == program(a=1, b="x") == program("x", c=6, a=2) == {"z": 8, "y": "x"}
    assert tv.free_names("input c: u8; d := b * pi; a + b + c + d") == ["b", "a"]


def test_inputs_may_have_the_names_of_parameters():
    assert (
        tv.compile("self + out + source", dict.fromkeys(["self", "out", "source"], int))(self=1, out=2, source=3) == 6
    )


@pytest.mark.parametrize(("overflow", "expected"), [("wrap", 44), ("saturate", 255)])
def test_overflow(overflow, expected):
    assert tv.compile("x + 100", {"x": "u8"}, overflow=overflow)(200) == expected
    assert tv.evaluate("x + 100", {"x": np.uint8(200)}, overflow=overflow) == expected
    with pytest.raises(tv.EvalError, match="overflow"):
        tv.evaluate("x + 100", {"x": np.uint8(200)})


def test_strict_returns_and_engine():
    assert tv.compile("x", {"x": "u8"}, returns=str, engine="interpreter")(7) == "7"
    assert tv.compile("x", {"x": "u8"}, returns="f32", strict=True)(7) == 7.0
    with pytest.raises(tv.TypeMismatch) as caught:
        tv.compile("x", {"x": "u64"}, returns="f64", strict=True)
    assert (caught.value.source, caught.value.target) == (tv.Type("u64"), tv.Type("f64"))


ADD = tv.compile("price + qty", {"price": "u8", "qty": "u8"})


@pytest.mark.parametrize(
    ("mistake", "class_", "message"),
    [
        (lambda: ADD(1), TypeError, r"'qty' \(u8\) is missing"),
        (lambda: ADD(1, 2, 3), TypeError, "at most 2"),
        (lambda: ADD(1, price=2), TypeError, "twice"),
        (lambda: ADD(1, qyt=2), TypeError, "did you mean 'qty'"),
        (lambda: ADD(1, 2.5), tv.ConversionError, r"'qty'.*2\.5"),
        (lambda: ADD.run([1, 2]), TypeError, "mapping"),
        (lambda: ADD.run({}, errors="ignore"), ValueError, "'raise' or 'none'"),
        (lambda: ADD.function("f"), tv.UnknownName, "function"),
        (lambda: tv.evaluate("prise", {"price": 1}), tv.UnknownName, "did you mean 'price'"),
        (lambda: tv.evaluate(b"1"), TypeError, "must be a str"),
        (lambda: tv.evaluate(["1"]), TypeError, "must be a str"),
        (lambda: tv.evaluate("x", x=1), TypeError, "unknown option 'x'"),
        (lambda: tv.evaluate("1", engine=["auto"]), ValueError, "engine"),
        (lambda: tv.compile("1", overflow="clamp"), ValueError, "saturate"),
        (lambda: tv.compile("1", strict="no"), TypeError, "strict"),
        (lambda: tv.compile("1", payload={}), TypeError, "Payload"),
        (lambda: tv.compile("x", ["x"]), TypeError, "mapping"),
        (lambda: tv.compile("x", {"x": "f33"}), tv.Error, "f32"),
        (lambda: tv.compile("a + x", {"a": "u8", "x": "f33"}), tv.Error, "input 'x'"),
        (lambda: tv.compile("(((1)))", limits=tv.Limits(nesting=2)), tv.LimitError, "nest"),
        (lambda: tv.load(0), TypeError, "PathLike"),
        (lambda: tv.Program("1 + 1", None), TypeError, "compile"),
        (lambda: tv.Limits(steps=0), ValueError, "steps"),
        (lambda: tv.set_num_threads(0), ValueError, "positive"),
    ],
)
def test_mistakes_are_named(mistake, class_, message):
    with pytest.raises(class_, match=message):
        mistake()


@pytest.mark.parametrize(
    ("spec", "name"),
    [(int, "i64"), (float, "f64"), ("string", "str"), ("float32", "f32"), (ml_dtypes.bfloat16, "bf16"), ("i8", "i8")],
)
def test_types(spec, name):
    assert tv.Type(spec) is tv.Type(name) is pickle.loads(pickle.dumps(tv.Type(spec)))
    assert str(tv.Type(spec)) == name


def test_run_reports_flags_failures_and_traces():
    program = tv.compile("a := x as f32; b := 6 // n; a + b as f32", {"x": "f64", "n": "i8"})
    assert not program.run({"x": 0.5, "n": 2}).status
    traced = program.run({"x": 0.1, "n": 2}, trace=True)
    assert (traced.values["b"], traced.statuses["a"], traced.statuses["b"]) == (3, tv.Status.INEXACT, tv.Status(0))

    result = program.run({"x": [0.5, 0.1], "n": [2, 0]}, errors="none")
    assert (result.outputs["result"].tolist(), result.failed.tolist()) == ([3.5, None], [False, True])
    assert (result.status, [error.index for error in result.errors]) == (tv.Status(0), [(1,)])
    assert program.run({"x": 1, "n": 0}, errors="none").outputs == {"result": None}


def test_function_and_payload():
    payload = tv.Payload({"base": 10}, {"halve": lambda n: tv.Flagged(n // 2, tv.Status.INEXACT)})
    text = "extern base: u8; extern fn halve(n: u8) -> u8; fn f(x: u8) -> u8 = halve(x) + base; f(1)"
    result = tv.compile(text, payload=payload).function("f").run({"x": 5})
    assert (result.outputs, result.status) == ({"result": 12}, tv.Status.INEXACT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load(tmp_path, encoding):
    path = tmp_path / "rule.tv"
    path.write_bytes("# é\r\nx // y\r\n".encode(encoding))
    program = tv.load(path, {"x": "u8", "y": "u8"})
    assert program(7, 2) == 3
    with pytest.raises(tv.EvalError, match=r"rule\.tv, line 2"):
        program(1, 0)


def test_load_refuses_what_is_not_a_program(tmp_path):
    (path := tmp_path / "rule.tv").write_bytes("1\n# é".encode("cp1252"))
    with pytest.raises(tv.ParseError, match=r"UTF-8[\s\S]*line 2, column 3"):
        tv.load(path)
    path.write_text("1 + " * 1000 + "1")
    with pytest.raises(tv.LimitError):
        tv.load(path, limits=tv.Limits(source_bytes=100))


NEEDS_LONG_DOUBLE = pytest.mark.skipif(np.finfo(np.longdouble).nmant == 52, reason="here it is an f64")


@pytest.mark.parametrize(
    ("source", "class_", "built_in"),
    [
        ("1 +", tv.ParseError, ValueError),
        ("nothing", tv.UnknownName, NameError),
        ("a + 'x'", tv.TypeMismatch, TypeError),
        ("a + [1, 2, 3]", tv.ShapeError, ValueError),
        ("1 // a", tv.EvalError, ArithmeticError),
        ("(a - 1) as u8", tv.ConversionError, ValueError),
        pytest.param("when", tv.UnsupportedError, NotImplementedError, marks=NEEDS_LONG_DOUBLE),
        ("(" * 300 + "1" + ")" * 300, tv.LimitError, RuntimeError),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_errors_pickle_whole(source, class_, built_in):
    with pytest.raises(class_) as caught:
        tv.evaluate(source, {"a": np.array([1, 0]), "when": np.longdouble(1)})
    error, again = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, tv.Error) and isinstance(error, built_in)
    assert (type(again), str(again)) == (class_, str(error))
    for name in "line", "column", "index", "source", "target", "field", "name":
        assert getattr(again, name, None) == getattr(error, name, None)


def test_every_public_callable_has_a_signature():
    for name in tv.__all__:
        public = getattr(tv, name)
        if isinstance(public, type) and issubclass(public, BaseException):
            continue
        members = inspect.getmembers(public, inspect.isroutine) if isinstance(public, type) else []
        for member, value in [(name, public), *members]:
            if callable(value) and not member.startswith("_"):
                inspect.signature(value)
    assert list(inspect.signature(tv.compile("1").kernel().set).parameters) == ["name", "value"]


@pytest.mark.parametrize("shape", ["", "[N]"])
def test_a_trace_has_none_in_a_row_from_where_it_fails(shape):
    source = "before := a + 1; share := before // b; output after := default_or(share, 7) + 12 // (a - 3)"
    program = tv.compile(source, {"a": f"i64{shape}", "b": f"i64{shape}"})
    result = program.run({"a": np.array([1, 2, 3]), "b": np.array([0, 1, 1])}, errors="none", trace=True)
    assert tv.to_python(result.values) == {"before": [2, 3, 4], "share": [None, 3, 4], "after": [None, -9, None]}


@pytest.mark.parametrize("shape", ["", "[N]"])
def test_a_trace_changes_no_output(shape):
    source = "p := (a, b) if b > 0 else None; gone := p is None; output c := default_or(p, (8, 9))[0]; output d := 1"
    program = tv.compile(f"{source}; output e := gone", {"a": f"i64{shape}", "b": f"i64{shape}"})
    values = {"a": np.array([1, 2]), "b": np.array([0, 1])}
    traced = program.run(values, trace=True)
    assert tv.to_python(traced.outputs) == tv.to_python(program.run(values).outputs)
    assert traced.values["gone"].tolist() == [True, False]


def test_a_trace_takes_a_column_of_tuples_with_none():
    program = tv.compile("gone := p is None; output y := n if gone else p[0]", {"p": "(i64, i64)", "n": "i64"})
    traced = program.run({"p": [(1, 2), None], "n": 7}, trace=True)
    assert tv.to_python(traced.values) == {"gone": [False, True], "y": [1, 7]}


@pytest.mark.parametrize(
    ("declaration", "wanted"),
    [
        ("""json = '"text"' as json""", "text"),
        ("json = '[1]' as json", [1]),
        ("""json[3] = ['"a"' as json, None, '[1]' as json]""", ["a", None, [1]]),
        ("""(json, f64[1]) = ('"a"' as json, [1.0])""", ("a", [1.0])),
        ("""S = Held('"a"' as json)""", tv.Variant("Held", "a")),
        ("vec_f32 = [1.0]", [1.0]),
    ],
)
def test_a_default_is_taken_as_it_is(declaration, wanted):
    program = tv.compile(f"type S = Held(json); input x: {declaration}; x")
    assert tv.to_python(program()) == tv.to_python(program.kernel().get("result")) == wanted


def test_changing_a_result_does_not_change_a_default():
    program = tv.compile("input j: json = '[1]' as json; input t: f64[?] = [1.0]; (j, t[:1])")
    items, view = program()
    items.append(2)
    assert not view.flags.writeable
    assert tv.to_python(program()) == ([1], [1.0])
