"""The fuzzers' oracles hold on their seeds, and on every input that once failed."""

import pytest
from fuzzing.seeds import SEEDS
from fuzzing.targets import TARGETS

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
]


@pytest.mark.parametrize("target, text", FINDINGS)
def test_what_once_failed(target, text):
    TARGETS[target](text)


@pytest.mark.parametrize("target", ["types", "patterns", "numbers", "decimals", "times", "json", "members"])
def test_seeds(target):
    for text in SEEDS[target]():
        TARGETS[target](text)
