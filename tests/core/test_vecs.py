"""Vecs: access, totals and adapters."""

import json
import math

import numpy as np
import pytest

import tyval as tv

INTEGERS = {"vec_i8": np.int8, "vec_i16": np.int16, "vec_i32": np.int32, "vec_i64": np.int64}
FLOATS = {"vec_f16": np.float16, "vec_f32": np.float32, "vec_f64": np.float64}
VECS = INTEGERS | FLOATS
LENGTHS = [1, 2, 3, 17, 1023, 1024, 1025, 3 * 1024, 7 * 1024 + 5]


def sample(name, shape, seed=0):
    rng = np.random.default_rng(seed)
    if name in FLOATS:
        return rng.normal(0, 10, shape).astype(FLOATS[name])
    return rng.integers(np.iinfo(VECS[name]).min, np.iinfo(VECS[name]).max, shape, VECS[name], endpoint=True)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def tree_sum(terms):
    """Neighbours are paired, and an odd one out is carried up."""
    while len(terms) > 1:
        paired = len(terms) // 2 * 2
        terms = np.r_[terms[0:paired:2] + terms[1:paired:2], terms[paired:]]
    return terms[0]


@pytest.mark.parametrize("name", VECS)
def test_access(name):
    rows = unaligned(sample(name, (4, 5)))
    program = tv.compile("v[i]", {"v": name, "i": "i64"})
    for index in range(-5, 5):
        assert program(rows, index).tolist() == rows[:, index].tolist()
        assert program(rows[0], index) == rows[0, index]
    for index in 5, -6, -(2**63):
        with pytest.raises(tv.EvalError):
            program(rows, index)

    ends = tv.compile("(vec_len(v), vec_first(v), vec_last(v), vec_sum(v), vec_mean(v))", {"v": name}, overflow="wrap")
    assert ends(rows[1])[:3] == (5, rows[1, 0], rows[1, -1])
    assert ends(rows[1, :0]) == (0, None, None, 0, None)


@pytest.mark.parametrize("name", VECS)
def test_membership(name):
    program = tv.compile("x in v", {"x": name[4:], "v": name})
    assert program(np.array([-3, 4, 0], VECS[name]), np.array([7, -3, 0], VECS[name])).tolist() == [True, False, True]
    if name in FLOATS:
        vec = np.array([-0.0, math.nan, math.inf], VECS[name])
        assert [program(x, vec) for x in (0.0, math.nan, math.inf, -math.inf)] == [True, False, True, False]


@pytest.mark.parametrize("name", FLOATS)
def test_float_totals_follow_the_tree_of_sum(name):
    program = tv.compile("(vec_sum(v), vec_mean(v), vec_dot(v, w))", {"v": name, "w": name})
    wide = np.float64 if name == "vec_f64" else np.float32
    for length in LENGTHS:
        v, w = sample(name, length), sample(name, length, seed=1)
        total = tree_sum(v.astype(wide))
        expected = total, total / wide(length), tree_sum(v.astype(wide) * w.astype(wide))
        assert program(v, w) == program(unaligned(v), unaligned(w)) == expected
        assert tv.evaluate("sum(v)", {"v": v}) == total
        assert [totals.tolist() for totals in program(np.stack([v, v]), w)] == [[x, x] for x in expected]


@pytest.mark.parametrize("policy", ["raise", "wrap", "saturate"])
@pytest.mark.parametrize("name", INTEGERS)
def test_integer_totals_are_exact(name, policy):
    types = {"v": name, "w": name}
    total, dot = (tv.compile(source, types, overflow=policy) for source in ("vec_sum(v)", "vec_dot(v, w)"))
    lowest = np.full(40, np.iinfo(VECS[name]).min, VECS[name])
    for v, w in [(lowest, lowest), *((sample(name, n), sample(name, n, seed=1)) for n in LENGTHS)]:
        products = [x * y for x, y in zip(v.tolist(), w.tolist(), strict=True)]
        for program, exact in (total, sum(v.tolist())), (dot, sum(products)):
            clamped = min(max(exact, -(2**63)), 2**63 - 1)
            if policy == "raise" and clamped != exact:
                with pytest.raises(tv.EvalError):
                    program(v, w)
            else:
                assert program(unaligned(v), w) == ((exact + 2**63) % 2**64 - 2**63 if policy == "wrap" else clamped)
        assert tv.compile("vec_mean(v)", {"v": name})(v) == float(sum(v.tolist())) / len(v)


def test_only_the_exact_total_can_overflow():
    program = tv.compile("(vec_sum(v), vec_dot(v, w))", {"v": "vec_i64", "w": "vec_i64"})
    big = 2**63 - 1
    assert program(np.array([big] * 8 + [-big] * 8 + [5]), np.array([big] * 16 + [2])) == (5, 10)


@pytest.mark.parametrize("name", ["vec_i8", "vec_f32"])
def test_dot_needs_equal_lengths(name):
    with pytest.raises(tv.EvalError, match="lengths"):
        tv.compile("vec_dot(v, w)", {"v": name, "w": name})(sample(name, 2), sample(name, 3))


@pytest.mark.parametrize("target", VECS)
@pytest.mark.parametrize("source", VECS)
def test_vecs_convert_as_their_elements_do(source, target):
    values = (np.arange(2500) % 256 - 128).astype(VECS[source])
    found = tv.compile(f"v as {target}", {"v": source})(unaligned(values))
    assert (found.dtype, found.tolist()) == (VECS[target], values.tolist())


def test_elements_round_away_from_zero_but_inputs_keep_their_fractions():
    halves = [0.5, -2.5, 1.4, 126.5]
    assert tv.convert(np.array(halves), "vec_i8", source="vec_f64").tolist() == [1, -3, 1, 127]
    assert tv.convert(halves, "vec_i8", source="json").tolist() == [1, -3, 1, 127]
    program = tv.compile("vec_sum(v)", {"v": "vec_i8"})
    assert program(np.array([1.0, 2.0])) == 3
    with pytest.raises(tv.ConversionError):
        program(np.array(halves))


@pytest.mark.parametrize("name", VECS)
def test_serial_forms(name):
    for vec in sample(name, 0), sample(name, 1), unaligned(sample(name, 1500)):
        text, data, members = (tv.convert(vec, form, source=name) for form in ("str", "bytes", "json"))
        assert text == json.dumps([json.loads(str(x)) for x in vec], separators=(",", ":"))
        assert (data, members) == (vec.tobytes(), vec.tolist())
        for form, value in ("str", text), ("str", json.dumps(members, indent=1)), ("bytes", data), ("json", members):
            assert tv.convert(value, name, source=form).tobytes() == vec.tobytes()


@pytest.mark.parametrize(
    ("value", "source", "target"),
    [
        *((text, "str", "vec_f64") for text in ("", "1", "[", "[,]", "[1,]", "[1 2]", "[[1]]", "[nan]", '["1"]')),
        *((members, "json", "vec_i8") for members in ({}, [True], [None], ["1"], [[1]], [128], [1e300])),
        ("[1.5]", "str", "vec_i64"),
        ("[1e5]", "str", "vec_f16"),
        (b"123", "bytes", "vec_i16"),
        (np.array([127.5]), "vec_f64", "vec_i8"),
        (np.array([math.nan]), "vec_f64", "vec_i64"),
        (np.array([math.inf]), "vec_f64", "str"),
        (np.array([math.nan], np.float16), "vec_f16", "json"),
    ],
)
def test_refused_conversions(value, source, target):
    with pytest.raises(tv.ConversionError):
        tv.convert(value, target, source=source)


@pytest.mark.parametrize(
    ("items", "type_"), [([1, 300], "vec_i8"), ([1.0, 1e9], "vec_f16"), ([1.0, np.nan], "vec_i32")]
)
def test_an_element_out_of_range_is_a_conversion_error(items, type_):
    with pytest.raises(tv.ConversionError, match=f"does not fit in {type_[4:]}"):
        tv.convert(items, type_)


def test_a_column_of_vecs_becomes_lists_whatever_their_lengths():
    rows = [[1.5, 2], None, [], [3]]
    column = tv.compile("v", {"v": "vec_f16"})(np.fromiter(rows, object))
    assert tv.to_python(column) == rows
    assert tv.to_python(column.reshape(2, 2).T) == [[[1.5, 2], []], [None, [3]]]
