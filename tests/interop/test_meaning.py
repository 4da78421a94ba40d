"""What an input means beside its numbers is kept, or the input is refused. The libraries here are small stand-ins."""

import array
import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.dtypes import StringDType

import tyval as tv

NUMBERS = np.array([1.0, 2.0])


class Wrapped:
    """As in pint: no ndarray, but one that hands over its numbers."""

    units = "kilometer"

    def __array__(self, dtype=None, copy=None):
        return NUMBERS


class Quantity(np.ndarray):
    unit = "km"


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.frame = "galactic"


class Bare(np.ndarray):
    def doubled(self):
        return self * 2


class OwnMask:
    mask = np.array([False, True])

    def __array__(self, dtype=None, copy=None):
        return NUMBERS


class Masked(np.ndarray):
    """As in astropy."""

    mask = np.array([False, True])

    @property
    def unmasked(self):
        return self.view(np.ndarray)


def annotated():
    made = NUMBERS.view(Bare)
    made.scale = 1000
    return made


WAYS_IN = {
    "evaluate": lambda given: tv.evaluate("a + 1", {"a": given}),
    "call": lambda given: tv.compile("a + 1", {"a": "f64"})(given),
    "vec": lambda given: tv.compile("vec_sum(a)", {"a": "vec_f64"})(given),
    "list": lambda given: tv.evaluate("a + 1", {"a": [[NUMBERS, given]]}),
    "tuple": lambda given: tv.compile("a[0]", {"a": "(f64, u8)"})((given, 1)),
    "cast": lambda given: tv.cast(given, "f16"),
    "convert": lambda given: tv.convert(given, "f32"),
    "tensor": tv.Tensor,
    "payload": lambda given: tv.compile("extern w: f64[2]; w", payload=tv.Payload({"w": given}))(),
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (Wrapped(), "'kilometer'.*magnitude"),
        (NUMBERS.view(Quantity), "'km'.*value"),
        (np.ma.array(NUMBERS.view(Quantity), mask=[0, 1]), "'km'"),
        (NUMBERS.view(Tagged), r"np\.asarray"),
        (annotated(), r"np\.asarray"),
        (OwnMask(), r"np\.ma\.array"),
    ],
    ids=["wrapper", "unit", "masked unit", "subclass", "attribute", "mask"],
)
def test_what_may_mean_more_than_its_numbers_is_refused(way, given, advice):
    with pytest.raises(tv.UnsupportedError, match=advice):
        WAYS_IN[way](given)


def test_an_onnx_model_refuses_units_and_masks():
    onnx = pytest.importorskip("onnx")
    from tyval.onnx import Evaluator

    text = '<ir_version: 10, opset_import: ["" : 19]> g (double[?, 2] x) => (double[?, 2] y) { y = Neg(x) }'
    evaluator = Evaluator(onnx.parser.parse_model(text))
    assert evaluator.run(None, {"x": [NUMBERS]})[0].tolist() == [[-1, -2]]
    with pytest.raises(tv.UnsupportedError, match="'km'"):
        evaluator.run(None, {"x": NUMBERS[None].view(Quantity)})
    for given in [np.ma.array(NUMBERS, mask=[0, 1])], np.ma.array([NUMBERS], mask=[[0, 1]]):
        with pytest.raises(tv.TypeMismatch, match="no missing values"):
            evaluator.run(None, {"x": given})


def test_a_unit_is_refused_inside_xarray_and_in_out():
    class Duck(Wrapped):
        shape, ndim, dtype = NUMBERS.shape, 1, NUMBERS.dtype
        __array_function__ = __array_ufunc__ = None

    with pytest.raises(tv.UnsupportedError, match="kilometer"):
        tv.evaluate("a", {"a": xr.DataArray(Duck())})
    out = np.zeros(2).view(Quantity)
    for write in lambda: tv.evaluate("a", {"a": NUMBERS}, out=out), lambda: tv.cast(NUMBERS, "f64", out=out):
        with pytest.raises(tv.UnsupportedError, match="km"):
            write()
    assert not out.any()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_subclasses_that_are_only_their_numbers_are_read(tmp_path):
    mapped = np.memmap(tmp_path / "numbers", "f8", "w+", shape=2)
    mapped[:] = NUMBERS
    for given in mapped, np.ma.array(mapped), np.matrix(NUMBERS), NUMBERS.view(Bare), array.array("d", NUMBERS):
        assert tv.evaluate("a + 1", {"a": given}).ravel().tolist() == [2, 3]
    assert tv.evaluate("unit + mask", np.rec.array([(1, 2)], names="unit,mask")).tolist() == [3]
    assert tv.compile("vec_sum(v)", {"v": "vec_f32"})(array.array("f", [1, 2])) == 3
    assert tv.evaluate("a + 1", {"a": NUMBERS.view(Masked)}).tolist() == [2, None]


def test_narrow_numbers_that_dlpack_cannot_carry_come_through_numpy():
    class Narrow:
        dtype = np.dtype(ml_dtypes.int4)

        def __dlpack__(self, **options):
            raise RuntimeError("no such DLPack type")

        def __array__(self, dtype=None, copy=None):
            return np.array([-8, 7], self.dtype)

    assert tv.evaluate("a as f32", {"a": Narrow()}).tolist() == [-8, 7]


@pytest.mark.parametrize(
    "row",
    [np.ma.array([1, -999], mask=[0, 1]), pa.array([1, None]), pl.Series([1, None]), pd.array([1, None])],
    ids=["numpy", "arrow", "polars", "pandas"],
)
def test_rows_in_a_list_keep_their_none(row):
    assert tv.evaluate("a + 1", {"a": [row, [3, 4]]}).tolist() == [[2, None], [4, 5]]
    assert tv.evaluate("a + 1", {"a": [[np.array([3, 4]), row]]}).tolist() == [[[4, 5], [2, None]]]


def test_text_in_a_list_keeps_its_none():
    rows = [pa.array(["a", None]), np.array([np.nan, "b"], StringDType(na_object=np.nan))]
    assert tv.evaluate("upper(a)", {"a": rows}).tolist() == [["A", None], [None, "B"]]


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]"])
def test_times_in_a_list_do_not_become_integers(dtype):
    times = np.array([1, 2], dtype)
    for given in [times], [[times]], [[1, 2], times], [pa.array(times)], list(times):
        with pytest.raises(tv.Error):
            tv.evaluate("a * a", {"a": given})
    with pytest.raises(tv.Error):
        tv.compile("vec_sum(v)", {"v": "vec_i64"})(list(times))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "n/a"])
def test_the_missing_value_of_a_string_dtype_is_none(missing):
    texts = np.array(["a", missing], StringDType(na_object=missing))
    assert tv.evaluate("s is None", {"s": texts}).tolist() == [False, True]
    assert tv.evaluate("s", {"s": texts[1, ...]}) is None
    assert tv.to_python(texts) == ["a", None]
    other = np.array(["n/a"], StringDType(na_object="?"))
    assert tv.evaluate("concat([s, t])", {"s": texts, "t": other}).tolist() == ["a", None, "n/a"]


def test_results_keep_a_chosen_fill_value():
    band = np.ma.masked_equal(np.array([-9999, 0, 5], np.int16), -9999)
    plain = np.ma.array([1, 2, 3], mask=[0, 0, 1])
    repr(plain)  # NumPy now notes its default fill in the array
    assert tv.evaluate("b * 2", {"b": band}).filled().tolist() == (band * 2).filled().tolist()
    assert tv.evaluate("p + b", {"p": plain, "b": band}).filled().tolist() == [-9999, 2, -9999]
    assert tv.compile("b / 2", {"b": "i16"}).run({"b": band}).outputs["result"].fill_value == -9999
    assert tv.cast(band, "f32").fill_value == tv.convert(band, "i64").fill_value == -9999
    assert tv.evaluate("upper(s)", {"s": np.ma.array(["a", "b"], mask=[0, 1], fill_value="?")}).filled()[1] == "?"
    assert tv.evaluate("b + 1", {"b": np.ma.array(NUMBERS, mask=[0, 1], fill_value=np.nan)}).filled()[1] != 0
    for text in "p + 1", "b > 1", "b as u8", "b as str":
        assert not tv.evaluate(text, {"p": plain, "b": band}).filled()[-1 if "p" in text else 0]


@pytest.mark.parametrize(
    "write", [lambda a, out: tv.evaluate("a", {"a": a}, out=out), lambda a, out: tv.cast(a, "f64", out=out)]
)
def test_a_hard_mask_never_hides_a_result(write):
    out = np.ma.array([0.0, 0.0], mask=[1, 0], hard_mask=True)
    with pytest.raises(tv.TypeMismatch, match="soften_mask"):
        write(NUMBERS, out)
    assert write(np.ma.array(NUMBERS, mask=[1, 0]), out).tolist() == [None, 2]


def test_nan_in_a_nullable_float_result_is_what_pandas_makes_of_it():
    frame = pd.DataFrame({"a": pd.array([0.0, 1.0, None]), "b": [0.0, 0.0, 1.0]})
    pd.testing.assert_series_equal(tv.evaluate("a / b", frame), frame.a / frame.b)
    if hasattr(pd.options.future, "distinguish_nan_and_na"):
        with pd.option_context("future.distinguish_nan_and_na", True):
            assert tv.evaluate("a / b", frame).isna().tolist() == [False, False, True]


MEMBERS = ["12345", "DE", '{"a": 1}', "null", [1], None]
MEMBER = tv.compile("o.k", {"o": "json"})
SAME = tv.compile("j", {"j": "json"})


@pytest.mark.parametrize("holder", [np.asarray, pd.Series, lambda rows: pl.Series(rows, dtype=pl.Object)])
def test_a_column_of_json_results_is_not_parsed_again(holder):
    members = MEMBER(holder(np.array([{"k": member} for member in MEMBERS], object)))
    assert tv.to_python(SAME(SAME(members))) == MEMBERS
    assert tv.to_python(tv.compile("s + '!'", {"s": "str"})(members[:2])) == ["12345!", "DE!"]


@pytest.mark.parametrize("member", MEMBERS)
def test_one_json_result_is_not_parsed_again(member):
    for _ in range(2):  # the second call takes the compiled way
        assert SAME(pickle.loads(pickle.dumps(MEMBER({"k": member})))) == member
    assert type(tv.to_python(MEMBER({"k": member}))) is type(member)
    first, second = MEMBER.kernel(), SAME.kernel()
    first.set("o", {"k": member})
    second.set("j", first.get("result"))
    assert second.get("result") == member
    pair = tv.compile("(o.k, 1)", {"o": "json"})({"k": member})
    assert tv.compile("p[0]", {"p": "(json, i64)"})(pair) == member
    assert SAME.specialize({"j": MEMBER({"k": member})}).program() == member


def test_what_is_typed_as_json_is_not_parsed():
    value = tv.Value(b"\x12", "bytes").to("json")
    assert value.to("json").item() == value.to("str").item() == SAME(value.item()) == SAME(value) == "12"
    texts = np.array(["12", "DE"], object)
    assert tv.convert(texts, "str", source="json").tolist() == ["12", "DE"]
    interpreter = tv.Interpreter()
    assert interpreter.eval(SAME, None, [tv.Tensor(texts, "json")])[0][0].get("json").tolist() == ["12", "DE"]
    program, arguments = tv.compile("o.k as str", {"o": "json"}), [{"k": "DE"}]
    values, _ = interpreter.run(program, None, arguments)
    assert interpreter.eval_node(program, None, arguments, values, 1)[0].get("str").item() == "DE"
    assert SAME("12") == 12
    assert tv.evaluate("s as json", {"s": value.item()}) == 12


@pytest.mark.parametrize(
    "nones",
    [[None, None], pa.nulls(2), pl.Series([None, None]), pd.Series([None, None])],
    ids=["list", "arrow", "polars", "pandas"],
)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a == 'x'", [None, None]),
        ("1 < a", [None, None]),
        ("default_or(a, 'x')", ["x", "x"]),
        ("default_or(a, big)", [1, 2**60 + 1]),
        ("default_or(a[::-1], 7) << 1", [14, 14]),
        ("a or True", [True, True]),
        ("default_or(len(a), 0) + big", [1, 2**60 + 1]),
        ("default_or(a.k == 1, False)", [False, False]),
        ("default_or(vec_sum(a), 0.5)", [0.5, 0.5]),
        ("any(a)", False),
        ("size(a)", 2),
    ],
)
def test_a_column_of_only_none_takes_the_type_of_its_use(nones, text, expected):
    assert repr(tv.to_python(tv.evaluate(text, {"a": nones, "big": np.array([1, 2**60 + 1])}))) == repr(expected)


def test_a_column_with_no_values_fits_any_use():
    assert tv.evaluate("s in allowed", {"s": np.array(["a", "b"]), "allowed": []}).tolist() == [False, False]
    assert tv.evaluate("a * x", {"a": [], "x": np.zeros(0, "f4")}).dtype == "f4"
    assert tv.compile("v", {"v": "vec_f32"})(pa.nulls(2)).to_pylist() == [None, None]
    with pytest.raises(tv.TypeMismatch, match="must be bool"):
        tv.evaluate("a if 1 else a", {"a": [None]})


@pytest.mark.parametrize("none", [tv.Value(None, "f64"), np.ma.array(1.0, mask=True), np.array(None)], ids=repr)
def test_a_none_inside_an_object_of_a_column_is_none(none):
    column = np.fromiter([3.0, none, tv.Value(4.0), np.array(5.0)], object)
    assert tv.compile("x + 1", {"x": "f64"})(column).tolist() == [4.0, None, 5.0, 6.0]
