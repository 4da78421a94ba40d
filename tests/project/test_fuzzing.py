"""The fuzzers' oracles hold on their seeds, and on every input that once failed."""

import itertools

import pytest
from fuzzing.combinations import draw_combinations
from fuzzing.seeds import SEEDS
from fuzzing.targets import TARGETS, check_specializing

FINDINGS = [
    ("source", "fn f(n: i64) -> i64 = sum(map([n], f))\nf(n)"),
    ("source", "(copysign(x, nan), copysign(x, -nan), signbit([-nan, nan] as f32), signbit(-nan as bf16))"),
    ("source", "type decimal = D(i64); Decimal(1)"),
    ("source", "type enum = E; g"),
    ("source", "type date = D; date(2024, 1, n)"),
    ("source", "type date = D; (date(2024, 1, 1), [date(2024, 1, k) for k in range(1, n)])"),
    ("source", "type timedelta = T; timedelta(days=1)"),
    ("source", "input a: f64; input t: f64[N]; fn f(p: f64) -> f64 = p"),
    ("source", "type list = L; r.xs"),
    ("source", "input u: f16[D] = [1.0]; input w: (i64[N], i64[2 * N]) = ([1], [2, 3]); (u, w)"),
    ("source", "fn f[T](k: T) -> T = k; f([v, v])"),
    ("source", "(broadcast_to([r], (4,)), reshape(r, (1, 1)), reshape(r.d, (1,)), stack((r.xs, None, r.xs)))"),
]


@pytest.mark.parametrize("target, text", FINDINGS)
def test_what_once_failed(target, text):
    TARGETS[target](text)


@pytest.mark.parametrize("text", ["[1, 2][t > n]", "t if n < 9 else [1, 2][t > n]", "j in ([] as i64[0]) and c"])
def test_a_residual_that_can_fail_still_prints(text):
    check_specializing(text)


@pytest.mark.parametrize("target", ["types", "patterns", "numbers", "decimals", "times", "json", "members"])
def test_seeds(target):
    for text in SEEDS[target]():
        TARGETS[target](text)


SLOW_SEEDS = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 100)]


@pytest.mark.filterwarnings("ignore::tyval.AmbiguityWarning")
@pytest.mark.parametrize("seed", [0, 1, *SLOW_SEEDS])
def test_any_function_on_any_operands(seed):
    for text in itertools.islice(draw_combinations(seed), 2000):
        try:
            check_specializing(text)
        except Exception as error:
            error.add_note(text)
            raise
