"""`functions=`: Python's functions, typed by their annotations."""

import collections
import dataclasses
import enum
import functools
import gc
import pickle
import weakref
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Final, Literal, NamedTuple, NotRequired, TypedDict

import numpy as np
import pytest

import tyval as tv


def half(text: str) -> float:
    return len(text) / 2


def initial(text: str | None, otherwise: str = "?") -> "str | None":
    return otherwise if text is None else text[:1] or None


FUNCTIONS = {"half": half, "initial": initial}


def test_none_skips_the_call_unless_it_is_allowed():
    program = tv.compile("(half(s), initial(s), initial(s, otherwise=s))", {"s": str}, functions=FUNCTIONS)
    wanted = {"abc": (1.5, "a", "a"), "": (0.0, None, None), None: (None, "?", None)}
    remade = pickle.loads(pickle.dumps(program)), tv.compile(program.to_source(), payload=program.payload)
    for each in program, *remade:
        assert {text: each(text) for text in wanted} == wanted
        assert list(zip(*tv.to_python(each(list(wanted))), strict=True)) == list(wanted.values())
    for text, result in wanted.items():
        (kernel := program.kernel()).set("s", text)
        assert kernel.get("result") == program.specialize({"s": text}).program() == result
        assert program.run({"s": text}, trace=True).outputs["result"] == program.why({"s": text}).result == result


def test_an_extern_fn_still_receives_none():
    payload = tv.Payload(calls={"f": lambda text: text is None})
    assert tv.compile("extern fn f(s: str) -> bool; f(s)", {"s": str}, payload=payload)(None) is True


def test_a_column_with_no_none_gives_a_plain_array():
    made = tv.evaluate("half(s)", {"s": np.array(["ab", "c"])}, functions=FUNCTIONS)
    assert type(made) is np.ndarray and made.tolist() == [1.0, 0.5]
    assert tv.to_python(tv.evaluate("initial(s)", {"s": np.array(["ab", ""])}, functions=FUNCTIONS)) == ["a", None]


def test_evaluate_remembers_which_functions_it_was_given():
    @dataclasses.dataclass
    class Scaled:
        by: int

        def __call__(self, text: str) -> int:
            return self.by * len(text)

    for function, wanted in (half, 1.0), (initial, "a"), (Scaled(2), 4), (Scaled(3), 6):
        assert tv.evaluate("f(s)", {"s": "ab"}, functions={"f": function}) == wanted


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("half(s, 1)", tv.TypeMismatch, "half"),
        ("half()", tv.TypeMismatch, "text of half is missing"),
        ("hlaf(s)", tv.UnknownName, "did you mean 'half'"),
        ("extern fn half(s: str) -> i64; half(s)", tv.TypeMismatch, r"by its annotations, .* fn\(str\) -> f64"),
    ],
)
def test_calls_are_checked_when_compiling(text, error, message):
    with pytest.raises(error, match=message):
        tv.compile(text, {"s": str}, functions=FUNCTIONS)


def test_a_function_hides_a_built_in_and_yields_to_a_fn():
    assert tv.evaluate("len('abcd') + 'ab'.len()", functions={"len": half}) == 3.0
    assert tv.evaluate("fn half(n: i64) -> i64 = n // 2; half(9)", functions=FUNCTIONS) == 4


async def later(x: int) -> int:
    return x


def unknown(x: "Nowhere") -> int:  # noqa: F821
    return x


def misspelled(x: "np.nothing") -> int:
    return x


class Later:
    async def __call__(self, x: int) -> int:
        return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x, "parameter x needs an annotation"),
        (later, "async"),
        (Later(), "async"),
        (unknown, "Nowhere"),
        (misspelled, "nothing"),
        (3, "not callable"),
    ],
)
def test_a_function_that_cannot_be_typed_is_refused(function, message):
    for make in tv.compile, lambda text, **options: tv.RuleSet({"r": text}, **options):
        with pytest.raises(TypeError, match=f"'f'.*{message}"):
            make("1", functions={"f": function})


def returning(annotation, value):
    def function():
        return value

    function.__annotations__["return"] = annotation
    return tv.compile("f()", functions={"f": function})


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (float, "0.9"), (float, None), (float, [1.0]), (int, 2.0), (int, 2**63), (bool, 1), (str, 5), (Decimal, 0.1),
        (date, "2024-01-01"), (date, datetime(2024, 1, 1)), (list[int], "[1]"), (Literal["a"], "b"), (float, object()),
        (str, "\ud800"),
    ],
)  # fmt: skip
def test_a_result_of_another_type_fails(annotation, value):
    with pytest.raises(tv.ConversionError, match="the result of the function 'f'") as caught:
        returning(annotation, value)()
    assert caught.value.column == 1


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (float, 2), (float, np.float32(0.5)), (int, True), (int, -(2**63)), (bool, np.True_), (Decimal, 3), (Any, None),
        (Decimal, Decimal("1.25")), (date, date(2024, 2, 29)), (list[int], [1, None]), (dict[str, int] | None, None),
        (tuple[int, str], (1, "a")), (Any, {"a": [1]}), (Literal["a", "b"], "b"), (bytes, b"x"),
    ],
)  # fmt: skip
def test_a_result_that_python_would_take_is_taken(annotation, value):
    assert returning(annotation, value)() == value


def test_an_exception_is_the_cause_and_fails_only_its_row():
    def inverse(n: int) -> float:
        return 1 / n

    program = tv.compile("inverse(n)", {"n": int}, functions={"inverse": inverse})
    result = program.run({"n": [2, 0, None]}, errors="none")
    assert tv.to_python(result.outputs["result"]) == [0.5, None, None]
    assert isinstance(result.errors[0].__cause__, ZeroDivisionError)


class Tier(enum.Enum):
    LOW, HIGH = 1, 2


class Point(NamedTuple):
    x: float
    tier: Tier


class Tags(TypedDict):
    first: Point


@dataclasses.dataclass(frozen=True, slots=True)
class Parcel:
    points: tuple[Point, ...]
    tags: Tags
    by_tier: dict[Tier, frozenset[str]]
    inner: "Parcel | None"
    cost: Decimal | None = None


def test_arguments_come_as_the_annotated_classes():
    seen = []

    def look(parcel: Parcel, tier: Tier = Tier.HIGH) -> Point:
        seen.append(parcel)
        return Point(1.0, tier)

    point = Point(0.5, Tier.LOW)
    parcel = Parcel((point,), {"first": point}, {Tier.HIGH: frozenset("a")}, Parcel((), {"first": point}, {}, None))
    assert tv.compile("look(p)", {"p": Parcel}, functions={"look": look})(parcel) == {"x": 1.0, "tier": "HIGH"}
    assert seen == [parcel] and type(seen[0].points[0]) is Point


def test_a_model_comes_without_being_validated_again():
    pydantic = pytest.importorskip("pydantic")

    class Model(pydantic.BaseModel):
        n: Annotated[int, pydantic.AfterValidator(lambda n: n + 1), pydantic.Field(alias="N")]

    def n_of(model: Model) -> int:
        return model.n

    assert tv.evaluate("n_of(m)", {"m": Model(N=1)}, functions={"n_of": n_of}) == 2


def test_defaults_keywords_and_the_hosts_own_parameters():
    def price(units: int, table=None, *, rate: Decimal = Decimal("0.1"), since: date = date(2024, 1, 1)) -> str:
        return f"{table[units]} {rate.normalize()} {since}"

    functions = {"price": functools.partial(price, table={1: "one"})}
    assert tv.evaluate("(price(1), price(1, 0.25, since='2025-02-03'))", functions=functions) == (
        "one 0.1 2024-01-01",
        "one 0.25 2025-02-03",
    )


def test_tensors_keep_their_shapes():
    vector = Annotated[np.ndarray, tv.Type("f64[N]")]

    def flipped(x: vector) -> vector:
        return x[::-1]

    program = tv.compile("flipped(x)", {"x": "f64[3]"}, functions={"flipped": flipped})
    assert (str(program.outputs["result"]), program([1, 2, 3]).tolist()) == ("f64[3]", [3, 2, 1])


class Rank(enum.IntEnum):
    FIRST, SECOND = 7, 9


class Options(TypedDict):
    tier: NotRequired[Tier]
    note: NotRequired[str | None]


@dataclasses.dataclass
class Qualified:
    fixed: Final[Tier]
    listed: Literal[Tier.LOW, Tier.HIGH]
    either: list[Tier] | tuple[Tier, ...]


def given(annotation, text, inputs=None, **default):
    """What a function of one parameter gets, and what the program makes of its giving that back."""
    seen = []

    def function(x):
        seen.append(x)
        return x

    function.__annotations__, function.__defaults__ = dict.fromkeys(["x", "return"], annotation), (*default.values(),)
    result = tv.compile(text, dict.fromkeys(inputs or (), annotation), functions={"f": function})(**inputs or {})
    return *seen, result


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Rank, Rank.SECOND), (Literal[Tier.LOW], Tier.LOW), (Qualified, Qualified(Tier.LOW, Tier.HIGH, [Tier.LOW])),
        (Options, {"note": None}), (np.float32, np.float32(0.1)), (str, "é"),
        (collections.Counter[str], collections.Counter("aab")),
        (collections.OrderedDict[str, Tier], collections.OrderedDict(a=Tier.LOW)),
    ],
)  # fmt: skip
def test_a_value_passes_through_as_it_was(annotation, value):
    seen, result = given(annotation, "f(x)", {"x": value})
    assert (seen, type(seen), result) == (value, type(value), tv.compile("x", {"x": annotation})(value))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (timedelta, timedelta(1, 2, 3)), (timedelta, -timedelta(0, 2, 3)), (Any, "a"), (Any, "1"), (int, Rank.FIRST),
        (Rank, Rank.FIRST), (float, np.float32(0.5)), (complex, 1j),
    ],
)  # fmt: skip
def test_a_single_default_may_be_left_out(annotation, value):
    assert given(annotation, "f()", default=value)[0] == value


def test_a_models_names_are_not_taken_for_its_aliases():
    pydantic = pytest.importorskip("pydantic")
    model = pydantic.create_model("Model", a=(int, pydantic.Field(alias="b")), b=(int, pydantic.Field(alias="c")))
    assert given(model, "f(x)", {"x": model(b=1, c=2)})[1] == {"a": 1, "b": 2}


def test_annotations_are_read_one_at_a_time():
    def count(tiers: list["Tier"], client: "Nowhere" = None, step: int = 2, /, *, more: int = 0) -> "int":  # noqa: F821
        return tiers.count(Tier.LOW) * step + more

    for function in count, functools.partial(count), functools.wraps(count)(lambda *a, **k: count(*a, **k)):
        assert tv.evaluate("f(['LOW', 'HIGH'], 1)", functions={"f": function}) == 3


def test_a_generator_is_read_within_its_call():
    def inverses(n: int) -> Iterable[float]:
        yield from (1 / (n - at) for at in range(2))

    program = tv.compile("inverses(n)", {"n": int}, functions={"inverses": inverses})
    assert program(2) == [0.5, 1.0]
    assert isinstance(program.why({"n": 1}).error.__cause__, ZeroDivisionError)


def test_a_callable_need_not_hash_and_is_not_kept():
    @dataclasses.dataclass(frozen=True)
    class Table:
        rates: dict

        def __call__(self, land: str) -> float:
            return self.rates[land]

    kept = weakref.ref(table := Table({"DE": 0.19}))
    rules = tv.RuleSet({"a": "f('DE')", "b": "g('DE')"}, functions={"f": table, "g": table.__call__})
    assert rules.run().outputs == {"a": 0.19, "b": 0.19}
    assert tv.evaluate("f('DE')", functions={"f": Table({"DE": 0.07})}) == 0.07
    del table, rules
    gc.collect()
    assert kept() is None
