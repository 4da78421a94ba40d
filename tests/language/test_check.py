"""The checker: types, weak values, shapes, masked regions and errors."""

import random
import re

import numpy as np
import pytest
from front_end import INPUTS, assert_round_trips, compiled, in_context, operations, outline, result_type

from tyval._base import errors
from tyval._base.limits import Limits
from tyval._language.check import functions
from tyval._language.ops import OPS
from tyval._language.types.base import Type, registered
from tyval._language.types.binding import bind_shapes
from tyval._language.types.promotion import common_type


def table(text):
    return [tuple(part.strip() for part in re.split(" ::(?= |$)", line)) for line in text.strip().splitlines()]


TYPES = table(r"""
    u8 + i8 :: i16
    u32 + i32 :: i64
    u64 + i128 :: i128
    u8 + 1 :: u8
    u8 + 1.5 :: f64
    u8 / 300 :: f64
    u64 / i64 :: f64
    i8 + f16 :: f16
    i32 * f32 :: f64
    f16 + bf16 :: f32
    f8e4m3fn * f8e4m3fn + 1 :: f8e4m3fn
    f32 * 2j :: c64
    c64 + f64 :: c128
    abs(c64) :: f32
    complex(f16, 1) + (1.5 - 2j) :: c64
    p + q :: i64
    p + 1 :: i64
    p * f32 :: f32
    p & q | ~p :: bool
    -p :: i64
    +u8 :: u8
    u8 << u64 :: u8
    1 << u8 :: i64
    rotl(u16, 3) + popcount(u16) :: u16
    2**63 :: i128
    2**127 :: u128
    2**200 // 2**199 :: i64
    10**-3 :: f64
    (1 / 3) * f32 :: f32
    sqrt(2) * f16 :: f16
    f32 * k + z :: f32
    u8 + k * 2 :: u8
    k ** -1 :: f64
    u8 + (1 if p else 2) :: u8
    half := 1 / 2; f32 * half :: f32
    (a, b) := (1, 2.5); f32 * a * b :: f32
    both := (u8, 1); both[0] + both[1] :: u8
    [0.5, 1, 2] * 2 * three :: f32[3]
    [0.5, 0.25][i64] * f32 :: f32
    u8 if p else None :: u8
    (1, None) if p else (u8, s) :: (u8, str)
    default_or(u8, 0) :: u8
    default_or(j.a, 'none') :: str
    u8 == None :: bool
    None :: unit
    None as f32[3] :: f32[3]
    sin(i8) :: f64
    floor(i8) + round(i8, -1) :: i8
    round(f32) + clip(f32, 0, 1) + relu(f32) + lerp(f32, 1, 0.5) :: f32
    lerp(u8, u8, 0.5) :: f64
    min(u8, i8, 3) :: i16
    asin(f32) + power(f32, 3) + pow(f32, y=z) + copy(f32) :: f32
    ones_like(ints) :: i32[N]
    hash(u32) % 10**6 :: u64
    wrapping(u8 + checked(u8 * 2) - saturating(-u8)) :: u8
    u64 < i64 <= u128 != -1 :: bool
    f32 == z :: bool
    c64 != z :: bool
    f4e2m1fn > 0.1 or f16 < 1e9 or f64 >= 2**1030 :: bool
    pair == (1, 2) and () == () :: bool
    maybe != Just(Dot, 1) :: bool
    shapes == shape :: bool[N]
    u8 in (1, 2, 300) and u8 not in [i8, 2] and u8 in () :: bool
    ints in three :: bool[N]
    1 in v and f64 in v and 'a' in s and u8 in j :: bool
    'a' in names :: bool
    names in ['a', 'b'] :: bool[?]
    t is not None :: bool[N]
    -f32 as i8 * 2 :: i8
    col as f64[N] :: f64[N]
    pair as (str, f16) :: (str, f16)
    t as vec_f64 :: vec_f64
    w as f32[3] :: f32[3]
    cast(t, f8e5m2, rounding='stochastic', seed=1, counter=arange(N)) :: f8e5m2[N]
    quantize(f64, bf16, overflow='saturate') :: f64
    bitcast(f32, u32) :: u32
    bitcast(0x3f800000, f32) :: f32
    "{u8} of {x} is {{{j.total + 1}}}" :: str
    y: f64 := "{u8}"; y :: f64
    printf('{} {{}}', f32) + upper(s)[1:-1] + s[0] + substr(s, 2) + to_json(f64) :: str
    raw[0] :: u8
    len(names) + len(v) :: i64[?]
    j.a[0]['b'] :: json
    j.total * 2 + sqrt(j.x) + u8 :: f64
    j.total > u8 and j.land == 'DE' and j.ok and j.a == j.b and j.a < j.b and startswith(j.a, 'x') :: bool
    match j.kind { 'a' => 1, _ => 2 } :: i64
    vec_dot(v, [1, 2]) + vec_first(v) + vec_last(v) + v[-1] + vec_mean(v) :: f32
    vec_sum(w[1:]) :: i64
    y: vec_f32 := [f16, 1]; y :: vec_f32
    (reg(f32x4, 1, 2, 3, f32) * reg_splat(2, f32x4))[3] :: f32
    reg_shuffle_bytes(r as i8x16, [3, 2, 1, 0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) :: i8x16
    sum(mask) + sum(ints) :: i64
    sum(cube, axis=(0, -1)) :: u64[3]
    sum(t as bf16) :: f32
    sum(t, acc=f16) :: f16
    mean(cube, 1, keepdims=True) :: f64[2, 1, 4]
    max(cube) :: u8
    cumsum(m) :: f32[3 * N]
    std(m, axis=0, ddof=1) + var(t as f16) + nanmean(t) + nansum(v) :: f32[3]
    var(ints) :: f64
    argmin(cube, axis=1) + argmax(m) :: i64[2, 4]
    any(mask) and all(m > 0, axis=1) :: bool[N]
    m + three :: f32[N, 3]
    t + col :: f32[N]
    t[:, None] * u :: f32[N, M]
    m[0] :: f32[3]
    m[ints, 0] :: f32[N]
    m[..., 1] :: f32[N]
    m[[0, 1]] :: f32[2, 3]
    cube[:, ints] :: u8[2, N, 4]
    cube[1, ::-1, 1:-1] :: u8[3, 2]
    t[1:] :: f32[?]
    t[::2] :: f32[((N + 1) / 2)]
    concat((t, three))[1:] :: f32[N + 2]
    concat((t, u, [1])) :: f32[M + N + 1]
    stack((t, col, ints), axis=1) :: f64[N, 3]
    [[f32, 1], [2, None]] :: f32[2, 2]
    reshape(m, (-1, N)) :: f32[3, N]
    reshape(cube, [4, -1]) :: u8[4, 6]
    transpose(cube) :: u8[4, 3, 2]
    permute(cube, (1, 2, 0)) :: u8[3, 4, 2]
    flatten(m) :: f32[3 * N]
    broadcast_to(three, (M, 3)) :: f32[M, 3]
    take(m, ints, axis=1) :: f32[N, N]
    pad(m, ((1, 2), (0, M))) :: f32[N + 3, M + 3]
    pad(names, 1, value='-') :: str[?]
    arange(2 * size(m, 0) + 1) :: i64[2 * N + 1]
    arange(k) :: i64[?]
    m @ three :: f32[N]
    three @ three :: f32
    matmul(transpose(m), m, acc=bf16) :: bf16[3, 3]
    t if p else col :: f32[?]
    t if p else 0 :: f32[N]
    (t, 1) if mask else (0, ints) :: (f32[N], i32[N])
    dot(t, col) + dot[3](three, [1, 2, 3]) + dot(b=u, a=u) :: f32
    twice(ints) :: i64[N]
    swap((ints, 1)) :: (f32[N], i64[N])
    tail(three) :: f32[2]
    tail(t) :: f32[N - 1]
    tail(col) :: f32[?]
    zeros[2 * M]() :: f32[2 * M]
    lookup(three, ints) :: f32[N]
    Rect(t, 1) :: Shape[N]
    match shapes { Square(a) => a * t, Rect(a, _) => a, _ => 0 } :: f64[N]
    match maybe { Just(Rect(a, b), 0) => a * b, Just(_, n) => n, Nothing => -1 } :: f64
    match (p, s, u8) { (True, 'a', _) => 1, (False, _, 0) => 2, (_, _, n) => n } :: u8
    match f32 { 0.5 => 'half', -1 => 'minus one', _ => 'other' } :: str
    match pair { (a, _) => a } :: i64
    map(m, lambda e: e > 0) :: bool[N, 3]
    map(t, sin) :: f32[N]
    tabulate(M, lambda i: three * (i as f32)) :: f32[M, 3]
    tabulate(3, twice) :: i64[3]
    fold(t, 0, plus) + fold(t, 1, lambda a, e: a * e) + fold(t, -inf, max) :: f32
    fold(m, 0, lambda a, row: a + row) :: f32[3]
    fold(t, (0, 0), lambda a, e: (a[0] + e, a[1] + 1)) :: (f32, i64)
    scan(ints, 0, lambda a, e: a + e) :: i32[N]
    iterate(k, 1, lambda a: a * col) :: f32[?]
    { a := u8; a2 := { a := a + 1; a }; a2 * a } :: u8
    output y: f64 := col :: f64[?]
""")


@pytest.mark.parametrize("text, expected", TYPES)
def test_types(text, expected):
    module = in_context(text)
    assert module.main.body.results[0].type.name == expected
    assert_round_trips(module)


ERRORS = table(r"""
    u8 + nope :: UnknownName :: nope :: unknown name
    sqr(u8) :: UnknownName :: sqr :: did you mean 'sqrt'
    f64(u8) :: UnknownName :: f64 :: x as f64
    u8 as f33 :: UnknownName :: f33 :: did you mean
    a := b; b := 1; a :: UnknownName :: b :: before it is bound
    fn f() -> f32 = t[0]; f() :: UnknownName :: t :: sees only its parameters
    fn f(a: f32[K]) -> f32 = 1; 0 :: UnknownName :: K :: shape variable
    u8 + 300 :: ConversionError :: 300 :: 0 to 255
    f32 * 1e-50 :: ConversionError :: 1e-50 :: f32
    f16 + 65520 :: ConversionError :: 65520 :: 65504
    u8 + (1 if p else -1) :: ConversionError :: u8 + (1 if p else -1) :: -1 does not fit
    2**128 :: ConversionError :: 2**128 :: any integer type
    300 as u8 :: ConversionError :: 300 :: u8
    9**9**9 :: LimitError :: 9**9**9 :: 4096 bits
    1 << 10**20 :: LimitError :: 1 << 10**20 :: 4096 bits
    u64 + i8 :: TypeMismatch :: u64 + i8 :: as i128
    s + 1 :: TypeMismatch :: s + 1 :: no common type
    s << 2 :: TypeMismatch :: s << 2 :: takes integers
    f32 ^ 2 :: TypeMismatch :: f32 ^ 2 :: `**`
    c64 < 1 :: TypeMismatch :: c64 < 1 :: not c64
    p and u8 :: TypeMismatch :: u8 :: must be bool
    1 if u8 else 2 :: TypeMismatch :: u8 :: x != 0
    y: f64 := v; y :: TypeMismatch :: v :: vec_sum
    y: u8 := i64; y :: TypeMismatch :: i64 :: as u8
    y: u8 := 1 if p else f32; y :: TypeMismatch :: f32 :: expected u8, got f32
    twice(s) :: TypeMismatch :: s :: argument x of twice
    twice(1, 2) :: TypeMismatch :: 2 :: got 2 arguments
    sum(t, axes=0) :: TypeMismatch :: 0 :: did you mean 'axis'
    sum(m, axis=k) :: TypeMismatch :: k :: constant
    cast(f32, u8, rounding='even') :: TypeMismatch :: 'even' :: nearest_even
    cast(f32, f16, overflow='wrap') :: TypeMismatch :: 'wrap' :: ieee, saturate, raise
    cast(f32, f16, rounding='stochastic') :: TypeMismatch :: cast(f32, f16, rounding='stochastic') :: seed
    bitcast(f32, u8) :: TypeMismatch :: bitcast(f32, u8) :: equal widths
    pair[2] :: TypeMismatch :: 2 :: no field 2
    match shape { Dot => 0, Square(a) => a } :: TypeMismatch :: match shape { Dot => 0, Square(a) => a } :: Rect(_, _)
    match (p, maybe) { (True, _) => 0, (_, Nothing) => 1 } :: TypeMismatch :: :: (False, Just(_, _))
    match u8 { 0 => 1 } :: TypeMismatch :: :: no arm for _
    match u8 { _ => 1, 0 => s + 1 } :: TypeMismatch :: s + 1 :: no common type
    match shape { Nothing => 0, _ => 1 } :: TypeMismatch :: Nothing :: is a Maybe
    type A = Wrap(B); type B = Back(A); 0 :: TypeMismatch :: A :: not recursive
    mean(u8) :: ShapeError :: u8 :: u8[N]
    t + u :: ShapeError :: t + u :: N is not M
    t if p else three :: ShapeError :: t if p else three :: different shapes
    dot(t, u) :: ShapeError :: dot(t, u) :: N = N was bound by argument a of dot
    dot(f32, t) :: ShapeError :: dot(f32, t) :: rank
    zeros() :: ShapeError :: zeros() :: cannot be worked out
    tail([] as f32[0]) :: ShapeError :: :: no natural number N
    y: f32[3] := 1; y :: ShapeError :: 1 :: broadcast_to
    y: f32 := t; y :: ShapeError :: t :: expected f32, got f32[N]
    reshape(cube, (5, 5)) :: ShapeError :: :: 24 elements
    reshape(cube, (5, -1)) :: ShapeError :: :: 24 elements
    m @ t :: ShapeError :: m @ t :: 3 is not N
    sum(m, axis=2) :: ShapeError :: 2 :: no axis 2
    match shapes { Square(a) => sum(a), _ => 0 } :: ShapeError :: :: 'a' cannot reach
    fn f[K](a: f32[K]) -> i64 = sum(arange(K - 4)); f(three) :: ShapeError :: f(three) :: K - 4 is -1
    three[3] :: EvalError :: 3 :: out of range
    r[4] :: EvalError :: 4 :: out of range
    twice(lambda a: a) :: ParseError :: lambda a: a :: or an argument
""")


@pytest.mark.parametrize("text, error, blamed, words", ERRORS)
def test_errors(text, error, blamed, words):
    with pytest.raises(errors.Error) as caught:
        in_context(text)
    assert type(caught.value).__name__ == error and words in caught.value.message
    assert caught.value.line == 1
    assert not blamed or text[slice(*caught.value._span)] == blamed


@pytest.mark.parametrize(
    "text, expected",
    table("""
        unused := 1 // i64; u8 ::
        (1 // i64, 2)[1] :: floordiv tuple field
        1 // 0 :: floordiv
        f32 ** 2.0 :: mul
        u8 > -1 :: le
        f32 * k :: fit mul
        i64 // i64 if i64 != 0 else 0 :: ne if{floordiv}{}
        1 < u8 < u8 * 2 :: gt and{mul lt}
        t / sum(t) if mask else 0 :: sum if*{div*}{}
        t / sum(t * t) + 1 / f32 if mask else 0 :: mul* sum if*{div* div add*}{}
        t / sum(t) if p else t :: if{sum div*}{}
        where(p, t + 1, t) :: if*{add*}{}
        where(p, t - mean(t), t) :: if{mean sub*}{}
        (t + 1 if p else t) if mask else 0 :: if*{if*{add*}{}}{}
        (t * 2)[ints] if mask else 0 :: mul* if*{adapt* element*}{}
        (lookup(t + 1, ints) if mask else 0) if t > 0 else 1 :: gt* add* if*{if*{adapt* call*}{}}{}
        (sum(t) if p else 0) if mask else 0 :: if{sum}{} if*{}{}
        t + col if mask else 0 :: if*{add*}{} assume
        f32 * (0.5 if p else 2) :: if{}{} mul
        p and mask :: and*{}
        match shape { Rect(a, _) => a, _ => 0 } :: match{}{}{}
    """),
)
def test_structure(text, expected):
    assert outline(in_context(text).main.body) == expected


def test_a_bulky_catch_all_arm_is_not_copied():
    module = in_context("match shape { Dot => 0, _ => " + " + ".join(["f64"] * 20) + " }")
    assert operations(module) == ["add"] * 19 + ["match", "switch"]
    assert_round_trips(module)


def test_common_types_commute_and_hold_both_integers():
    integers = [Type(f"{letter}{bits}") for letter in "iu" for bits in (8, 16, 32, 64)]
    for left in integers:
        for right in integers:
            expected = np.promote_types(left.dtype, right.dtype)
            assert common_type(left, right) is (Type(expected) if expected.kind != "f" else None)


def test_the_policy_is_on_each_node():
    nodes = in_context("wrapping(u8 + 1) * saturating(i8 - 1) / f8e4m3fn", overflow="wrap").main.body.nodes
    policies = {node.op.name: node.attr for node in nodes if node.op.name != "adapt"}
    assert policies == {"add": "wrap", "sub": "saturate", "mul": "wrap", "div": None}
    assert in_context("-f16").main.body.nodes[0].attr == "raise"


@pytest.mark.parametrize("text", ["i64 + f64", "i64 / 2", "y: str := u8; y", "y: bool := u8; y"])
def test_strict_refuses_lossy_adapters(text):
    in_context(text)
    with pytest.raises(errors.TypeMismatch, match="strict"):
        in_context(text, strict=True)


def test_strict_allows_what_is_lossless_or_written():
    assert result_type('(u8 + i32 + f64, i64 as f64, "{i64}!", u64 > i64)', strict=True) == "(f64, f64, str, bool)"


def test_inputs_outputs_and_bindings():
    module = compiled(
        "input b: u8 = 2 + 3; input a: f32; half := 0.5; dead := a + 1; live := a * half;"
        "output (y, w) := (live, b + c)",
        {"c": "i8", "a": "f32"},
    )
    assert [param.attr for param in module.main.body.params] == ["c", "a", "b"]
    assert module.outputs == ("y", "w") and module.defaults["b"].results[0].attr == 5
    assert [(b.name, b.value.op.name) for b in module.bindings[:2]] == [("half", "const"), ("live", "mul")]
    with pytest.raises(errors.TypeMismatch, match="declared as f32, but given as f64"):
        compiled("input a: f32; a", {"a": "f64"})
    with pytest.raises(errors.ParseError, match="already an input"):
        compiled("a := 1; a", {"a": "f64"})
    assert compiled("1 if a else 2", {"a": "bool"}, returns=Type("f16")).main.body.results[0].type is Type("f16")


def test_a_call_says_whether_shapes_remain_to_be_checked():
    def call(text):
        return in_context(text).main.body.results[0].attr

    assert not call("dot(t, t)").checks_shapes and not call("tail(three)").checks_shapes
    assert call("dot(col, three)")[1:] == ((3,), True)
    assert call("dot(col, col)")[1:] == ((None,), True)
    assert call("tail(t)").checks_shapes
    assert call("fn f[K](a: f32[K]) -> i64 = sum(arange(K - 1)); f(t)").checks_shapes


def test_binding_shapes():
    def bind(*pairs):
        declared = [(f"p{at}", Type(f"u8{written}").shape) for at, (written, _) in enumerate(pairs)]
        return bind_shapes(declared, [shape for _, shape in pairs], ("N", "M"), {})

    assert bind(("[N * M + 1]", (13,)), ("[N / 2, 2 * N + 1]", (1, 7))) == {"N": 3, "M": 4}
    with pytest.raises(errors.ShapeError, match=r"p1: expected shape \[M, N\], got \[2, 4\].*N = 3 was bound by p0"):
        bind(("[N]", (3,)), ("[M, N]", (2, 4)))
    with pytest.raises(errors.ShapeError, match="no natural number N"):
        bind(("[2 * N + 1, M]", (8, 1)))
    with pytest.raises(errors.ShapeError, match="cannot be worked out"):
        compiled("input a: f32[N * M]; a")


def test_registered_element_types():
    fixed = registered("q8", np.dtype("i2"))
    text = "input a: q8[N]; (transpose([sin(a) * 2, a]) as f32, a < (1.5 as q8))"
    assert str(compiled(text, element_types={"q8": fixed}).main.body.results[0].type) == "(f32[N, 2], bool[N])"


def test_every_row_that_is_written_as_a_call_has_a_rule():
    for name in functions.names():
        found = functions.find(name)
        if found.rule is functions.by_overloads:
            assert OPS[found.name].form == "pointwise" or OPS[found.name].names_fields, name


def test_long_chains_need_no_recursion():
    assert len(operations(compiled(" + ".join(["a"] * 20_000), {"a": "f64"}))) == 19_999
    compiled("j" + ".a" * 5000 + " as str" * 5000, {"j": "json"})
    compiled(" and ".join(["p"] * 5000), {"p": "bool"})


@pytest.mark.parametrize(
    "first, step",
    [
        ("(1, 1)", "({0}, {0})"),
        ("[1, 1]", "[{0}, {0}]"),
        ("a", "({0}, {0})"),
        ("2", "{0} * {0}"),
    ],
)
def test_doubling_through_bindings_is_bounded(first, step):
    lines = [f"v0 := {first}", *(f"v{n + 1} := {step.format(f'v{n}')}" for n in range(60)), "v60"]
    with pytest.raises(errors.LimitError):
        compiled("\n".join(lines), {"a": "u8"}, limits=Limits.untrusted())


@pytest.mark.parametrize(
    "wrapper", ["match (p, q) {{ (True, True) => 0, _ => {} }}", "fold([1, 2], 0, lambda a, e: a + {})"]
)
def test_code_that_is_checked_twice_is_bounded(wrapper):
    text = "1"
    for _ in range(20):
        text = wrapper.format(text)
    with pytest.raises(errors.LimitError):
        compiled(text, {"p": "bool", "q": "bool"}, limits=Limits.untrusted())


def recombined(rng):
    """One of the typed examples with an operand or two swapped for something else."""
    text = rng.choice(TYPES)[0]
    for _ in range(rng.randint(1, 2)):
        places = [m for m in re.finditer(r"\b\w+\b(?![(=])", text) if m[0] in INPUTS or m[0].isdigit()]
        if places:
            place = rng.choice(places)
            others = [*INPUTS, "None", "0", "-1", "2.5", "1j", "()", "[]", "[1, 2]", "(1, 2)", "2**70", "'a'", "N"]
            other = rng.choice(others) if rng.random() < 0.6 else f"({rng.choice(TYPES)[0]})"
            text = text[: place.start()] + other + text[place.end() :]
    return text


def test_recombined_examples_verify_or_fail_cleanly():
    rng = random.Random(0)
    for _ in range(400):
        try:
            in_context(recombined(rng))
        except errors.Error as error:
            assert error.line is not None
