"""Python's spellings of literals, placeholders and modules. Python is the oracle."""

import math
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import tyval as tv

INPUTS = {"x": 1234.5678, "n": 42, "w": 9, "s": "é{b}", "d": date(2024, 2, 9), "price": Decimal("-19.990")}
LITERALS = [
    r"r'\d{5}\''",
    r'r"\d{5}{x}"',
    r"R'\n'",
    r"rb'\x00{'",
    r"Br'\n'",
    r"rf'\d{n}\{{'",
    r"fr'\{n}'",
    r"F'{n}\n'",
    "f''",
    "r''",
    "f'{x:,.2f}|{n:+05d}|{s:*^9}|{price:_>12,.1f}|{d:%d.%m.%Y}'",
    "f'{x:{w}.{n // 20}f}'",
    "f'{s!s:>{w}}{n!s}{n:}'",
    "f'{n != 42 and w > 1:d}'",
    "f'{(1, 2, n)[2]:x}{{}}'",
    "f'{3.14159:.{2}f}'",
    r"f'{n:\t>4}'",
    "f'{n::>4}{n:!<4}'",
    """f"{'a:b}' + s:>10}" """,
    "f'{ {1: n}[1] :#b}'",
    "f'{d!s:>12}'",
    "f'{s!r:>9}{n!r} {s.split()} {[x / i for i in range(1, 3)]} {s.split()[1:]}'",
    "str({s: [i > 0 if i < 2 else None for i in range(3)], 'k': [b for b in (True,)]})",
    "f'{x:{s[0]}<{w + 3}}'",
]
MODULES = [
    "np.sqrt(x) + math.log(x) * numpy.pi",
    "math.log(x, 2)",
    "math.e ** 2 + math.tau",
    "-np.inf < x < math.inf",
    "np.abs(-n)",
    "np.max([[1, 5], [3, 2]], 0)[0]",
    "np.amin([n, w])",
    "np.round(x, decimals=1)",
    "np.clip(x, a_min=0, a_max=9)",
    "math.pow(n, -1)",
    "np.divide(n, w)",
    "np.float32(x)",
    "math.isclose(x, x + 1e-4)",
    "np.isclose(x, x + 1e-4)",
    "math.gcd(n, w)",
    "np.where(n > w, 1, 2)",
    "float(f'{math.pi * n:.3f}')",
    "sum(math.sqrt(i) for i in range(n))",
    "np.sum([n, w])",
]


def every_form(text):
    program = tv.compile(text, {name: tv.Value(INPUTS[name]).type for name in tv.free_names(text)})
    for form in program, pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        yield form.run(INPUTS).outputs["result"]


@pytest.mark.parametrize("text", LITERALS)
def test_a_literal_gives_pythons_value(text):
    assert list(every_form(text)) == [eval(text, dict(INPUTS))] * 3


@pytest.mark.parametrize("text", MODULES)
def test_a_modules_function_gives_its_value(text):
    expected = eval(text, {"np": np, "numpy": np, "math": math, **INPUTS})
    assert list(every_form(text)) == [pytest.approx(expected, rel=1e-15)] * 3


def test_a_modules_name_may_be_an_input():
    assert tv.free_names("np.sqrt(x) * math.pi") == ["x"]
    assert tv.free_names("np.total + math.pi + math") == ["np", "math"]
    assert tv.free_names('"{np}"') == ["np"]
    for inputs, expected in ({}, math.pi), ({"np": {"pi": 3}}, 3), ({"np": np}, math.pi), ({}, math.pi):
        assert tv.evaluate("np.pi + 0", inputs) == expected
    assert tv.evaluate("math.round(1)", pl.DataFrame({"math": [1.26]})).to_list() == [1.3]
    assert tv.evaluate("fn sqrt(x: f64) -> f64 = 1 + math.sqrt(x); sqrt(math)", {"math": 9.0}) == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f'{x:d}'", "no format for f64"),
        ("f'{x:.f}'", "no format"),
        ("str({x, 1.0})", "`as str`"),
        ("f'{x!a}'", "!s"),
        ("f'{x:{x:{x:{x}}}}'", "too deeply"),
        ("f'{x:5'", "no partner"),
        ("f'{x}}'", "no partner"),
        ("f'{'", "no partner"),
        ("rf'\\d{5}'", "must use a name"),
        ('"{1:2}"', "must use a name"),
        ("r'a\\'", "not closed"),
        ("rb'é'", "ASCII"),
        ("math.remainder(x, 2)", "not available"),
        ("np.sqr(x)", "did you mean 'sqrt'"),
        ("np.max(x, 1, True, 3)", "axis"),
        ("','.join([x])", "join takes texts"),
    ],
)
def test_mistakes_are_named(text, words):
    with pytest.raises(tv.Error, match=words):
        tv.compile(text, {"x": "f64"})
