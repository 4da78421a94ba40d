"""`functions=`: Python's functions, typed by their annotations."""

import dataclasses
import enum
import functools
import pickle
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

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


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x, "parameter x needs an annotation"), (later, "async"), (unknown, "Nowhere"), (3, "not callable")],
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
