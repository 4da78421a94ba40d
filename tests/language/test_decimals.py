"""Decimals. Exact fractions, Python's `decimal` and DuckDB are the oracles."""

import decimal
import operator
import pickle
import random
import shutil
import subprocess
import sys
import sysconfig
from decimal import Decimal as D
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles.decimals import ROUNDINGS, draw_decimal, fitted, operation, rounded
from oracles.reference import COMPARISONS, convert
from pyarrow import parquet

import tyval as tv
from tyval._language.ir.erasure import Erasure
from tyval._language.ir.verify import verify

MONEY = "decimal(15, 2)"
PRICES = [D("19.99"), None, D("-0.05"), D("1200.00"), D("0.00")]
SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 400))]


def same(got, wanted):
    """With equal scales."""
    assert repr(tv.to_python(got)) == repr(wanted)


def draw_type(rng):
    precision = rng.choice((18, 19, 38, rng.randint(1, 18), rng.randint(1, 38)))
    return precision, rng.choice((0, precision, min(precision, 2), rng.randint(0, precision)))


def check(text, types, rng, expect):
    """`expect` gives None for a row that fails. A column of only small values takes the kernels' quick passes."""
    program = tv.compile(text, {name: "decimal({}, {})".format(*type_) for name, type_ in types.items()})
    for most in 38, 9:
        rows = [
            [draw_decimal(rng, min(precision, most), scale) for precision, scale in types.values()] for _ in range(40)
        ]
        wanted = [expect(*row) for row in rows]
        columns = map(pa.array, zip(*rows, strict=True), [pa.decimal128(*type_) for type_ in types.values()])
        result = program.run(dict(zip(types, columns, strict=True)), errors="none")
        assert repr(tv.to_python(result.outputs["result"])) == repr(wanted), (text, types, rows)
        assert tv.to_python(result.failed) == [each is None for each in wanted]
        for row, want in zip(rows, wanted, strict=True):
            assert want is None or repr(program(*row)) == repr(want), (text, types, row)


@pytest.mark.cpu_level
@pytest.mark.parametrize("seed", SEEDS)
def test_operators_are_exact(seed):
    rng = random.Random(seed)
    for symbol in ("+", "-", "*", "/", "//", "%", *rng.sample(list(COMPARISONS), 2)):
        types = {"a": draw_type(rng), "b": draw_type(rng)}
        if symbol != "*" or types["a"][1] + types["b"][1] <= 38:
            expect = COMPARISONS.get(symbol) or (lambda a, b, symbol=symbol: operation(symbol, a, b))
            check(f"a {symbol} b", types, rng, expect)


@pytest.mark.cpu_level
@pytest.mark.parametrize("seed", SEEDS)
def test_roundings_are_exact(seed):
    rng = random.Random(seed)
    for mode in ROUNDINGS:
        types = {"a": draw_type(rng), "b": draw_type(rng)}
        digits = rng.choice((rng.randint(-38, 38), rng.randint(-2, types["a"][1]), 2))
        place = digits, mode
        check(f"round(a, {digits}, '{mode}')", {"a": types["a"]}, rng, lambda a, place=place: rounded(a, *place))
        check(
            f"divide(a, b, {digits}, rounding='{mode}')",
            types,
            rng,
            lambda a, b, place=place: rounded(Fraction(a) / Fraction(b), *place) if b else None,
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_conversions_are_exact(seed):
    rng = random.Random(seed)
    types, target = {"a": draw_type(rng)}, draw_type(rng)
    for way in "a", "a as str", "a as json":
        check("{} as decimal({}, {})".format(way, *target), types, rng, lambda a: fitted(a, *target))
    check("a as str", types, rng, lambda a: format(a, "f"))
    check("a as f64", types, rng, float)
    check("a as f32", types, rng, lambda a: convert(a, "f32", set()))
    check("a as i32", types, rng, lambda a: int(a) if -(2**31) <= int(a) < 2**31 else None)


def test_the_oracles_roundings_are_pythons():
    modes = {
        "nearest_even": "HALF_EVEN",
        "toward_zero": "DOWN",
        "nearest_away": "HALF_UP",
        "up": "CEILING",
        "down": "FLOOR",
    }
    for mode, name in modes.items():
        for value in (D(units).scaleb(-2) for units in range(-40, 40)):
            assert rounded(value, 1, mode) == value.quantize(D("0.1"), getattr(decimal, f"ROUND_{name}"))


@pytest.mark.parametrize("seed", SEEDS)
def test_reductions_are_exact(seed):
    rng = random.Random(seed)
    precision, scale = draw_type(rng)
    values = [draw_decimal(rng, min(precision, 35), scale) if rng.random() < 0.8 else None for _ in range(60)]
    matrix, types = np.array(values, object).reshape(20, 3), {"m": f"decimal({precision}, {scale})[?, ?]"}
    rows = [[Fraction(value) for value in row if value is not None] for row in matrix]
    same(tv.compile("sum(m)", types)(matrix), fitted(sum(map(sum, rows)), 38, scale))
    same(tv.compile("sum(m, axis=1)", types)(matrix), [fitted(sum(row), 38, scale) for row in rows])
    same(tv.compile("max(m, axis=1)", types)(matrix), [fitted(max(row), 38, scale) if row else None for row in rows])
    means = tv.compile("mean(m, axis=1)", types).run({"m": matrix}, errors="none").outputs["result"]
    same(means, [rounded(sum(row) / len(row), max(scale, 12)) if row else None for row in rows])


@pytest.mark.parametrize(
    "text",
    [
        "price * n + Decimal('0.001')",
        "round(price * Decimal('0.5'), 2)",
        "-abs(price) - n",
        "(1 + price) ** 3",
        "price % Decimal('0.25') + price // 2",
        "+price > n",
        "price if price > 1 else Decimal('7.00')",
    ],
)
def test_python_gives_the_same(text):
    rows = [{"price": D("19.99"), "n": 3}, {"price": D("-10.05"), "n": -10}]
    wanted = [eval(text, {"Decimal": D}, row) for row in rows]
    program = tv.compile(text, {"price": MONEY, "n": "i32"})
    for each in program, pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        same([each(**row) for row in rows], wanted)
    same([tv.evaluate(text, row) for row in rows], wanted)
    same([program.specialize({"n": row["n"]}).program(row["price"]) for row in rows], wanted)
    same(tv.evaluate(text, pl.DataFrame(rows)).to_list(), wanted)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x <= 0.06 + 0.01", True),
        ("x in (0.06 + 0.01, 1)", True),
        ("x in [0.06 + 0.01, 1]", True),
        ("x == 0.070000000000000000001", False),
        ("x < 1e300 and x > -inf and x < 10 ** 50", True),
        ("x == f and x > 1 / 15", True),
        ("rate := 0.1 * 3; x * rate", D("0.021")),
        ("x * 1.10", D("0.0770")),
        ("x + 1e2 - 1_0.5e-1", D("99.02")),
        ("x * (0.9 if x > 0 else 1)", D("0.063")),
        ("x * (0.5 if x > 1 else 0.25 if x > 0 else None)", D("0.0175")),
        ("x * [0.5, 2]", [D("0.035"), D("0.140")]),
        ("[x, 0.125]", [D("0.070"), D("0.125")]),
        ("clip(x, 0.1, 2)", D("0.10")),
        ("default_or(x + None, 1.5)", D("1.50")),
        ("y: decimal(5, 3) := 0.1; y", D("0.100")),
        ("0.12345678901234567890123 as decimal(30, 25)", D("0.1234567890123456789012300")),
        ("(Decimal('1E+3'), Decimal(0.10), Decimal(-7))", (D("1000"), D("0.10"), D("-7"))),
        ("(floor(-x), ceil(x), trunc(x), round(x), sign(-x))", (D(-1), D(1), D(0), D(0), D(-1))),
        ("(f as decimal(3, 2), divide(1, 3, 2), x.round(1))", (D("0.07"), D("0.33"), D("0.1"))),
        ("fold([x, x], 0, lambda total, item: total + item)", D("0.14")),
        ("cumsum([x, x, 1])", [D("0.07"), D("0.14"), D("1.14")]),
        ('"{x} EUR"', "0.07 EUR"),
    ],
)
def test_literals_are_read_from_their_digits(text, wanted):
    program = tv.compile(text, {"x": MONEY, "f": "f64"})
    verify(Erasure(program._module).module)
    for each in program, tv.compile(program.to_source(), payload=program.payload):
        same(each.run({"x": D("0.07"), "f": 0.07}).outputs["result"], wanted)


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("x * f", tv.TypeMismatch, "a float is not exact"),
        ("x * (1 / 3)", tv.TypeMismatch, "a float is not exact"),
        ("x * (0.06 + 0.01 if f > 0 else 1)", tv.TypeMismatch, "a float is not exact"),
        ("sqrt(x)", tv.TypeMismatch, "`as f64`"),
        ("var([x, x])", tv.TypeMismatch, "`as f64`"),
        ("x ** 20", tv.TypeMismatch, "40 digits after the point"),
        ("round(x, f as i64)", tv.TypeMismatch, "constant integer"),
        ("round(x, 39)", tv.TypeMismatch, "between -38 and 38"),
        ("round(x, 1, 'stochastic')", tv.TypeMismatch, "one of nearest_even"),
        ("round(f, 1, 'up')", tv.TypeMismatch, "only for a decimal"),
        ("divide(x, f, 2)", tv.TypeMismatch, "decimals and integers, not f64"),
        ("Decimal(f)", tv.TypeMismatch, "as decimal"),
        ("Decimal('1,5')", tv.ConversionError, "expected a decimal number"),
        ("Decimal('1e38')", tv.ConversionError, "too many digits"),
        ("y: decimal(5, 1) := 0.25; y", tv.ConversionError, "0.25 does not fit"),
        ("y: decimal(5, 2) := x; y", tv.TypeMismatch, "can fail"),
        ("x as decimal(39, 2)", tv.TypeMismatch, "from 1 to 38"),
        ("x as decimal(2, 3)", tv.TypeMismatch, "from 1 to 38"),
    ],
)
def test_mistakes_are_found_when_compiling(text, error, words):
    with pytest.raises(error, match=words):
        tv.compile(text, {"x": MONEY, "f": "f64"})


@pytest.mark.parametrize(
    ("text", "type_", "given", "words"),
    [
        ("x", MONEY, [D(1), D("0.001")], r"convert 0\.001 from .* would lose digits"),
        ("x", MONEY, [D(1), D("1e13")], "too many digits before"),
        ("x", MONEY, [D(1), D("NaN")], "NaN"),
        ("x", MONEY, [D(1), D("1e-50")], "more than 38 digits"),
        ("x", MONEY, pa.array([D(1), D("0.125")]), r"convert 0\.125 from"),
        ("x", MONEY, np.array([0.1, 0.1 + 0.2]), r"0\.30000000000000004.* would lose digits"),
        ("x", MONEY, np.array([1, 10**13]), "convert 10000000000000 from i64"),
        ("x", MONEY, ["1", "1.2.3"], "expected a decimal number"),
        ("x", "decimal", pa.array([D(1), D(10**40)], pa.decimal256(50, 0)), "too many digits before"),
        ("x", "i64", pa.array([D("1.0"), D("2.5")]), r"convert 2\.5 from"),
        ("x", "u8", pa.array([D("1.0"), D("256.0")]), r"decimal\(4, 1\) to u8"),
        ("1.5 / x", MONEY, [D(1), D(0)], r"division by zero in 1\.5 / 0\.00"),
        (
            "x * x",
            "decimal(38, 1)",
            [D(1), D(10**18)],
            r"38 digits in 1000000000000000000\.0 \* 1000000000000000000\.0",
        ),
        ("x + 0.05", "decimal(38, 0)", [D(1), D(10**36)], r"38 digits in 10{36} \+ 0\.05"),
    ],
)
def test_errors_show_decimals_and_the_row(text, type_, given, words):
    program = tv.compile(text, {"x": type_})
    with pytest.raises(tv.EvalError, match=words) as caught:
        program(given)
    assert caught.value.index == (1,)
    assert tv.to_python(program.run({"x": given}, errors="none").failed) == [False, True]


def test_totals_are_checked_at_the_end():
    most = D(10**38 - 1)
    assert tv.evaluate("sum(x)", {"x": [most, most, most.copy_negate()]}) == most
    for text in "sum(x)", "mean(x)", "cumsum(x)":
        for count in 1, 3:
            with pytest.raises(tv.EvalError, match="the total has more than 38 digits"):
                tv.evaluate(text, {"x": [most] * count + [D(1)]})
    same(tv.compile("(sum(x), mean(x), min(x))", {"x": f"{MONEY}[N]"})([]), (D("0.00"), None, None))


def test_only_a_rounding_that_was_not_asked_for_or_a_quotient_is_inexact():
    flagged = {"x / 3": True, "x / 4": False, "mean([x, x, 0])": True, "round(x, 1)": False, "x as f64": False}
    for text, is_inexact in (flagged | {"(x + 0.1) as f64": True, "x as i8": True, "x // 3": False}).items():
        assert bool(tv.compile(text, {"x": MONEY}).run({"x": D("1.25")}).status) == is_inexact, text


COLUMNS = {
    "list": list,
    "mixed scales": lambda _: [D("19.99"), None, D("-0.05"), D("1.2E+3"), 0],
    "objects": lambda values: np.array(values, object),
    "pandas": pd.Series,
    "pandas with NaN": lambda values: pd.Series([np.nan if value is None else value for value in values]),
    "pandas on arrow": lambda values: pd.Series(values, dtype=pd.ArrowDtype(pa.decimal128(9, 2))),
    "polars": pl.Series,
    "chunks": lambda values: pa.chunked_array([values[:3], values[3:]], pa.decimal128(20, 2)),
    "sliced": lambda values: pa.array([D(1), *values], pa.decimal256(60, 2))[1:],
    "dictionary": lambda values: pa.array(values).dictionary_encode(),
    **{
        name: lambda values, name=name: pa.array(values, getattr(pa, name)(9, 2))
        for name in ("decimal32", "decimal64", "decimal128", "decimal256")
        if hasattr(pa, name)
    },
}


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_columns_come_in_and_go_out(make):
    for program in tv.compile("x", {"x": MONEY}), tv.compile("x[::1]", {"x": "decimal(38, 2)[N]"}):
        same(program(make(PRICES)), PRICES)
    same(tv.evaluate("x * 2", {"x": make(PRICES)}), [None if price is None else price * 2 for price in PRICES])
    same(tv.evaluate("(sum(x), min(x), argmax(x))", {"x": make(PRICES)}), (D("1219.94"), PRICES[2], 3))
    assert tv.to_python(tv.compile("x", {"x": "f64"})(make(PRICES))) == [19.99, None, -0.05, 1200.0, 0.0]


def test_results_are_each_librarys_decimals():
    program = tv.compile("x + 1", {"x": MONEY})
    assert program(pa.array(PRICES)).type == pa.decimal128(16, 2)
    assert program(pl.Series(PRICES)).dtype == pl.Decimal(16, 2)
    same(program(pd.Series(PRICES[:2])).tolist(), [D("20.99"), None])
    same(tv.evaluate("x", {"x": pa.array([D(1200)], pa.decimal128(3, -2))}), [D(1200)])
    same(tv.compile("x", {"x": "str"})([D("1.5"), D("1.50")]), ["1.5", "1.50"])


@pytest.mark.parametrize("name", [MONEY, "decimal(30, 2)"])
def test_out_gets_decimals_or_nothing(name):
    program, out = tv.compile("1 / x", {"x": name}), np.full(2, None)
    with pytest.raises(tv.EvalError):
        program.run({"x": [D(4), D(0)]}, out=out)
    assert out.tolist() == [None, None]
    program.run({"x": [D(4), D(2)]}, out=out)
    assert out.tolist() == [D("0.25"), D("0.5")]
    tv.evaluate(f"input x: {name}[N]; -x", {"x": out}, out=out)
    same(out, [D("-0.25"), D("-0.50")])


def test_a_scalar_keeps_its_own_scale_whatever_came_before():
    for text in ("1.500", "1.5", "2", "1" * 30, "0.1234", "1.5") * 2:
        same(tv.evaluate("x + x", {"x": D(text)}), decimal.Context(50).add(D(text), D(text)))
        assert tv.evaluate("input x: str; x", {"x": D(text)}) == text
    program = tv.compile("x", {"x": MONEY})
    with decimal.localcontext(prec=2, traps=[decimal.Rounded]):
        for given in D("123.5"), D("123.5000"), "123.5", 123.5, np.float32(123.5), tv.Value(D("123.50")):
            same(program(given), D("123.50"))
    assert tv.compile("x", {"x": float})(D.from_float(0.1)) == 0.1
    assert tv.Type(D) is tv.Type("decimal") is tv.Type("decimal(38, 6)")
    same(pickle.loads(pickle.dumps(tv.Value("1.5", MONEY))).item(), D("1.50"))


def test_json():
    order = {"a": 19.99, "b": "0.10", "c": D("1234567890123456789.01"), "d": 3}
    program = tv.compile("(j.a as decimal(4, 2), j.b + x, j.c > x, max(j.d, x), to_json(x))", {"j": "json", "x": MONEY})
    assert program(order, D(1)) == (D("19.99"), D("1.1"), True, 3, '"1.00"')
    assert tv.evaluate("j.c as decimal(30, 2)", {"j": order}) == order["c"]


def test_the_programs_own_names_come_first():
    assert tv.evaluate("Decimal + decimal + divide", {"Decimal": 1, "decimal": 2, "divide": 3}) == 6
    assert tv.evaluate("fn Decimal(s: str) -> i64 = len(s); Decimal('1.19')") == 4
    assert tv.evaluate("type decimal = Decimal(i64); Decimal(1)") == tv.Variant("Decimal", 1)


def test_pythons_module_is_not_imported_until_it_is_needed():
    code = "import sys, tyval; tyval.evaluate('x * 0.5 + 0.1 * 2', {'x': 1}); sys.exit('decimal' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


WHOLE = """
type Fee = Free | Flat(decimal(5, 2))
input x: decimal(15, 2)[N]
input rate: decimal(5, 4) = 0.05
extern bands: decimal(20, 1)[2]
extern fn fee(total: decimal(38, 2)) -> decimal(5, 2)
fn grown(a: decimal(15, 2), r: decimal(5, 4), n: i64) -> decimal(15, 2) =
    a if n == 0 else grown(round(a * (1 + r), 2) as decimal(15, 2), r, n - 1)
taxed := x * rate
output all := concat((taxed, bands))
output later := grown(x, rate, 2)
output due := Flat(fee(sum(x)))
"""


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_decimals_go_wherever_values_go(engine):
    payload = tv.Payload({"bands": [D("0.5"), D(10**18)]}, {"fee": lambda total: total / 10})
    program = tv.compile(WHOLE, payload=payload, engine=engine, limits=tv.Limits.untrusted())
    inputs, taxed = {"x": np.array([D("100.10"), D(-2)])}, [D("5.005"), D("-0.1")]
    wanted = {
        "all": [*taxed, D("0.5"), 10**18],
        "later": [D("110.36"), D("-2.2")],
        "due": tv.Variant("Flat", D("9.81")),
    }
    for each in program, *(program.specialize(static).program for static in (inputs, {"rate": D("0.05")})):
        assert tv.to_python(each.run(inputs).outputs) == wanted
        assert tv.to_python(tv.compile(each.to_source(), payload=each.payload).run(inputs).outputs) == wanted
    assert tv.to_python(program.run(inputs, trace=True).values["taxed"]) == taxed
    kernel = program.kernel()
    kernel.set("x", inputs["x"])
    assert {name: tv.to_python(kernel.get(name)) for name in wanted} == wanted
    assert "decimal(15, 2)" in program.explain()
    verify(Erasure(program._module).module)


@pytest.mark.parametrize("name", [MONEY, "decimal(30, 2)"])
def test_a_specialised_table_keeps_its_none_when_it_is_stored(name):
    residual = tv.compile("t[i:]", {"t": f"{name}[5]", "i": "i64"}).specialize({"t": PRICES}).program
    same(pickle.loads(pickle.dumps(residual))(0), PRICES)


def test_python_objects_count_against_the_memory_limit():
    program = tv.compile("arange(n) * Decimal('0.01')", {"n": "i64"}, limits=tv.Limits(memory=2**21))
    assert program(1000)[-1] == D("9.99")
    with pytest.raises(tv.LimitError):
        program(50_000)


def test_the_builder():
    builder = tv.Builder()
    builder.output("result", builder.round(builder.input("x", f"{MONEY}[N]") * D("1.19") + 0.5, 2, rounding="up"))
    same(builder.build()([D("0.01")]), [D("0.52")])


def test_pandas_as_an_engine():
    import tyval.pandas

    tyval.pandas.register()
    least = D("0.01")
    for dtype in object, pd.ArrowDtype(pa.decimal128(9, 2)):
        frame = pd.DataFrame({"x": pd.Series(PRICES[2:], dtype=dtype), "n": [1, 2, 3]})
        same(frame.eval("x * x - x", engine="tyval").tolist(), [x * x - x for x in PRICES[2:]])
        same(frame.eval("x * n", engine="tyval").tolist(), list(map(operator.mul, PRICES[2:], (1, 2, 3))))
        assert frame.query("x >= @least", engine="tyval").equals(frame[frame.x >= least])
        assert frame.query("x == -0.05", engine="tyval").n.tolist() == [1]


def test_dask():
    import dask.array
    import dask.dataframe

    import tyval.dask

    wanted = [None if price is None else price * 2 for price in PRICES]
    column = dask.array.from_array(np.array(PRICES, object), 2)
    same(tyval.dask.evaluate(f"input x: {MONEY}; x * 2", {"x": column}).compute(scheduler="sync"), wanted)
    frame = dask.dataframe.from_pandas(pd.DataFrame({"x": COLUMNS["pandas on arrow"](PRICES)}), 2)
    same(tyval.dask.evaluate("x * 2", frame).compute(scheduler="sync"), wanted)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "npz"])
@pytest.mark.parametrize("name", [MONEY, "decimal(30, 2)"])
def test_files(tyval, suffix, name):
    data = "id;x\na;1.234.567.890.123,45\nb;-0,5\n"
    tyval("run", "output y := -x", "d.csv", "--type", f"x={name}", "-o", f"out.{suffix}", data=data)
    declared = ["--type", "rate=decimal(3, 2)", *["--type", f"y={name}"] * (suffix != "parquet")]
    printed = tyval("run", "y * rate", f"out.{suffix}", *declared, "--set", "rate=1.1")
    assert printed.split() == ["result", "-1358024679135.7950", "0.5500"]


def test_the_command(tyval):
    assert tyval("eval", "x", "--type", "x=decimal(20, 10)", "--set", "x=1e-10").strip() == "0.0000000001"
    parquet.write_table(pa.table({"x": PRICES[:1], "k": PRICES[2:3]}), "in.parquet")
    for name, shown in ("f64", "39.98"), ("str", "19.9919.99"), ("decimal", "39.980000"):
        assert tyval("run", "x + x", "in.parquet", "--type", f"x={name}", "-k", "k").split()[1] == f"-0.05,{shown}"


def test_tpch_agrees_with_duckdb(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    generator = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts")) or pytest.skip("no tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", "0.005", "-T", "lineitem,orders,part", "-o", tmp_path], check=True)
    connection = duckdb.connect(config={"threads": 1})
    lineitem, orders, part = (f"'{tmp_path / name}.parquet'" for name in ("lineitem", "orders", "part"))
    joined = f"{lineitem} join {orders} on l_orderkey = o_orderkey join {part} on l_partkey = p_partkey"
    connection.sql(f"create table t as from {joined}")
    table = pl.DataFrame(connection.sql("from t"))
    net = "l_extendedprice * (1 - l_discount)"
    q6 = "l_shipdate >= '1994-01-01' and l_shipdate < '1995-01-01' and l_discount >= 0.06 - 0.01 "
    q6 += "and l_discount <= 0.06 + 0.01 and l_quantity < 24"
    q12 = "l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate and l_shipdate < l_commitdate "
    q12 += "and l_receiptdate >= '1994-01-01' and o_orderpriority in ('1-URGENT', '2-HIGH')"
    q14 = "l_shipdate >= '1995-09-01' and l_shipdate < '1995-10-01'"
    pairs = [
        *((text, "l_shipdate <= '1998-09-02'") for text in ("l_quantity", net, f"{net} * (1 + l_tax)")),
        ("l_extendedprice * l_discount", q6),
        ("1", q12),
        (net, q14),
        (net, f"{q14} and contains(p_type, 'PROMO')"),
    ]
    totals = []
    for value, condition in pairs:
        sql = f"case when {condition} then {value} end"
        [(column, total)] = connection.sql(f"select list({sql} order by rowid), sum({sql}) from t").fetchall()
        text = f"{value} if {condition} else None"
        assert total and tv.evaluate(text, table).to_list() == column
        same(tv.evaluate(f"sum({text})", connection.sql("from t")), total)
        totals.append(Fraction(total))
    # DuckDB's quotients and means are floats.
    share = f"100.00 * sum({net} if {pairs[-1][1]} else 0) / sum({net} if {q14} else 0)"
    same(tv.evaluate(share, table), rounded(100 * totals[-1] / totals[-2], 12))
    [(total, count)] = connection.sql("select sum(l_discount), count(*) from t").fetchall()
    same(tv.evaluate("mean(l_discount)", table), rounded(Fraction(total) / count, 12))
