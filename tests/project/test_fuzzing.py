"""The fuzzers' oracles hold on their seeds, and on every input that once failed."""

import pytest
from fuzzing.seeds import SEEDS
from fuzzing.targets import TARGETS

FINDINGS = [
    ("source", "fn f(n: i64) -> i64 = sum(map([n], f))\nf(n)"),
    ("source", "(copysign(x, nan), copysign(x, -nan), signbit([-nan, nan] as f32), signbit(-nan as bf16))"),
]


@pytest.mark.parametrize("target, text", FINDINGS)
def test_what_once_failed(target, text):
    TARGETS[target](text)


@pytest.mark.parametrize("target", ["types", "patterns", "numbers", "decimals", "times", "json", "members"])
def test_seeds(target):
    for text in SEEDS[target]():
        TARGETS[target](text)
