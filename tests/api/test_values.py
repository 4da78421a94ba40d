"""`Value`, host values, vecs over the caller's memory, and `to_python`."""

import gc
import math
import pickle
import struct
import uuid
import weakref

import ml_dtypes
import numpy as np
import pytest

import tyval as tv

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("obj", "type_", "carrier", "bits"),
    [
        (200, "u8", "u64", 200),
        (-1, "i8", "i64", 2**64 - 1),
        (1.5, "f16", "u64", 0x3E00),
        (1.5, "f32", "u64", 0x3FC00000),
        (-1.5, "f64", "f64", int.from_bytes(struct.pack(">d", -1.5))),
        (2**128 - 1, "u128", "u128", 2**128 - 1),
        (-2, "i128", "i128", 2**128 - 2),
        (True, "bool", "bool", 1),
        ("Zoë", "str", "str", None),
        (b"\0", "bytes", "bytes", None),
        ({"a": [1]}, "json", "json", None),
        ((1, 2, 3, 4), "i32x4", "reg128", 1 | 2 << 32 | 3 << 64 | 4 << 96),
        (None, "u8", "none", None),
    ],
)
def test_a_value_shows_how_it_is_held(obj, type_, carrier, bits):
    value = tv.Value(obj, type_)
    assert (value.type, value.carrier, value.bits, value.item()) == (tv.Type(type_), carrier, bits, obj)
    assert value.satisfies_slot(type_)
    for again in pickle.loads(pickle.dumps(value)), eval(repr(value), {"Value": tv.Value}), tv.Value(value):
        assert again == value and hash(again) == hash(value)
    assert tv.to_python(tv.compile("x", {"x": type_})(value)) == obj


@pytest.mark.parametrize(
    ("obj", "type_"),
    [(1, "i64"), (2**100, "i128"), (1.0, "f64"), (ml_dtypes.bfloat16(1), "bf16"), (np.ones(2, "f4"), "vec_f32")],
)
def test_the_type_comes_from_the_object(obj, type_):
    assert tv.Value(obj).type is tv.Type(type_)


def test_slots_go_by_carrier():
    slots = ["u8", "u64", "i32", "f32", "f64", "u128", "bool", "str", "f32x4"]

    def fitting(value):
        return [slot for slot in slots if value.satisfies_slot(slot)]

    assert fitting(tv.Value(2**40, "u64")) == ["u8", "u64", "i32", "f32"]
    assert fitting(tv.Value(-1, "i8")) == ["i32"]
    assert fitting(tv.Value(1.0)) == ["f32", "f64"]
    assert fitting(tv.Value((1, 2), "i64x2")) == ["f32x4"]
    assert fitting(tv.Value(None)) == slots


def test_conversion():
    assert tv.Value(2.9).to("u8") == tv.Value(2, "u8") != tv.Value(2, "u16")
    assert tv.Value(0.1, "f32").to(str).item() == "0.1"
    assert tv.Value((1.0, 0, 0, 0), "f32x4").to("i32x4").item() == (0x3F800000, 0, 0, 0)
    assert tv.Value(None, "u8").to("f32") == tv.Value(None, "f32")
    assert tv.Value(math.nan) == tv.Value(math.nan) and tv.Value(0.0) != tv.Value(-0.0)
    for make in lambda: tv.Value(2.5, "u8"), lambda: tv.Value(300).to("u8"):
        with pytest.raises(tv.ConversionError):
            make()
    for make in lambda: tv.Value([1, 2], "u8"), lambda: tv.Value(1, "u8[1]"), lambda: tv.Value(1).to("u8[1]"):
        with pytest.raises(tv.TypeMismatch):
            make()


def test_a_value_does_not_change_with_the_json_it_was_made_from():
    value = tv.Value(data := {"a": [1]}, "json")
    data["a"].append(2)
    value.item()["a"].append(3)
    assert value.item() == {"a": [1]}


def test_ext():
    key = tv.Ext(uuid.UUID(int=1), json={"id": 1})
    program = tv.compile("output e := x; output t := ext_text(x); output j := ext_json(x).id", {"x": "ext"})
    assert program(key) == {"e": key, "t": str(key.value), "j": 1}
    assert tv.to_python(program(np.array([key, None]))) == {"e": [key, None], "t": [key.text, None], "j": [1, None]}
    with pytest.raises(tv.TypeMismatch):
        tv.compile("x.int", {"x": "ext"})


def test_a_handle_passes_through_and_is_let_go():
    class Connection:
        rate = 3

    payload = tv.Payload(calls={"rate": lambda connection: connection.rate})
    program = tv.compile("extern fn rate(c: handle) -> u8; (c, rate(c))", {"c": "handle"}, payload=payload)
    watched = weakref.ref(connection := Connection())
    assert program(connection) == program(connection) == (connection, 3)
    del connection
    assert watched() is None
    array = np.arange(3)
    assert tv.Value(array, "handle") == tv.Value(array, "handle") != tv.Value(array.copy(), "handle")


@pytest.mark.posix  # late in a run under Wine 8, NumPy itself reads zeros from a new map
def test_a_vec_is_a_view_that_keeps_its_map_alive(tmp_path):
    np.arange(1000, dtype="f4").tofile(tmp_path / "v")
    mapped = np.memmap(tmp_path / "v", "f4", "r")
    watched = weakref.ref(mapped.base)
    value, through = tv.Value(mapped[10:20]), tv.compile("v", {"v": "vec_f32"})(mapped)
    assert np.shares_memory(value.item(), mapped) and np.shares_memory(through, mapped)
    assert not through.flags.writeable
    del mapped, through
    gc.collect()
    assert tv.evaluate("vec_sum(v)", {"v": value}) == sum(range(10, 20))
    del value
    gc.collect()
    assert watched() is None


def test_to_python_reaches_into_a_column_of_variants():
    program = tv.compile("type T = A(vec_i8); A(v)", {"v": "vec_i8"})
    (made,) = tv.to_python(program(np.array([[1, 2]], "i1")))
    assert [type(field) for field in made.fields] == [list]
    assert made == tv.Variant("A", [1, 2])


def test_to_python():
    program = tv.compile(
        "type T = A(u128); output w := x << 100; output t := (x as bf16, A(x)); output r := reg_splat(x as i64, i64x2)",
        {"x": "u128"},
    )
    assert tv.to_python(program(3)) == {"w": 3 << 100, "t": (3.0, tv.Variant("A", 3)), "r": (3, 3)}
    columns = tv.to_python(program([3, None]))
    assert (columns["w"], columns["r"]) == ([3 << 100, None], [(3, 3), None])
    assert type(tv.to_python(np.array([1.5], ml_dtypes.float8_e4m3fn))[0]) is float
    assert tv.to_python(np.uint8(3)) == tv.to_python(np.array(3)) == 3
    assert tv.to_python({"a": np.float32(1.5)}) == {"a": 1.5} and type(tv.to_python({"a": np.int8(1)})["a"]) is int


@pytest.mark.parametrize("nan", [0x7E00, 0x7C01], ids=["quiet", "signalling"])
def test_to_python_does_not_warn_of_nan(nan):
    rows = np.array([[0x3C00, nan]], np.uint16).view("f2")
    for result in tv.compile("v", {"v": "vec_f16"})(rows), rows:
        ((one, other),) = tv.to_python(result)
        assert one == 1 and math.isnan(other)
