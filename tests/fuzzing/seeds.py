"""Where each target starts from, and the words that the fuzzer may splice in."""

import ast
from pathlib import Path

import tyval as tv
from fuzzing.targets import INPUTS
from tyval._language.ops import OPS
from tyval._language.types.scalars import SCALARS

_ON_RECORDS = (
    "sum(x.v * n for x in r.xs if x.k in r.d)",
    "{x.k: sorted(r.d[x.k] | {n}, reverse=True)[::-1] for at, x in enumerate(r.xs) if x}",
    "any(k == s or y in range(n) for k, ys in r.d.items() for y in ys)",
    "type P = {a: list[u8], b: str}; (P(a=[1], b=s) as json, record(r=r) == record(r=r), r.xs + r.xs[1:] or r.xs)",
    "max(zip(r.d, [1, 2]), key=lambda p: p[1], default=None) if r.d.get(s) else (j.k as str, len(j.a as list[f64]))",
)


def _programs():
    """Every text in the tests that parses, with its free names declared in turn as each kind of input."""
    trees = [
        ast.parse(path.read_text(encoding="utf-8")) for path in sorted(Path(__file__).parents[1].glob("*/test_*.py"))
    ]
    texts = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    for text in sorted(text for text in texts if isinstance(text, str) and "(" in text and len(text) < 400):
        try:
            names = set(tv.free_names(text))
        except tv.Error:
            continue
        if names <= set(INPUTS):
            yield text
    yield from _ON_RECORDS


SEEDS = {
    "source": _programs,
    "types": lambda: ["u8", "f32[N, 3]", "(str, (bool, i8[?]))", "f64[2 * (N + 1) / M - 3]", "float_e4m3_b7_fn[1]",
        "enum('low', \"it's {x}\", high, '\\u00e9\\n')[N]", "(unordered('a', ''), u8)",
        "{a: list[{b: set[(u8, str)]}], `c d`: dict[date, json]}[N]"],
    "numbers": lambda: [
        "0", "-12", " +1.50e2 ", "0.1", "9007199254740993", "2.4703282292062327e-324", "1.7976931348623158e308",
        "340282366920938463463374607431768211455", "-inf", "(1+2j)", "[1, 2.5e3]", "true", "00ff", "AAECAw==",
        "1.00000000000000011102230246251565404236316680908203125",
    ],
    "decimals": lambda: [
        "0", "-0.00", " +999.99 ", "1000", ".5", "5.", ".", "1.005", "12e-2", "0e99999999999999999999", "1e", "9" * 18,
        "-9999999999999999999.9999999999999999999", "0." + "0" * 37 + "1", "1" + "0" * 60 + "e-60",
    ],
    "times": lambda: [
        "2024-02-29", "0001-01-01T00:00", "9999-12-31 23:59:59.999999Z", "2024-10-27T02:30:00,000000001 +0100",
        "09:30:15.25", "2024-03-31T02:30", "-P1W2DT3H4M5.6S", "PT0S", "P" + "9" * 30 + "D",
        "%d/%m/%Y %H:%M|29/02/2024 09:30",
        "%a %B %-d %y %I%p %f%z|Thu february 29 24 9PM 25-03:30", "%Y%j|2023366", "%c %G%V%U%Z|",
    ],
    "patterns": lambda: [
        r"(?i)^(?P<a>\w+?)\b|[^\d_-]{1,3}$", "(?x) (a|) * # b\n {2}", r"(?s:.)(?#c)\x61[]\142-\u00e9]\Z~\g<0>\n\01",
        r"(a)(?P<b>b)?~\2\g<b>", r"(?a)\B\N{DIGIT ONE}{,", r"(a)\1(?=b)",
    ],
    "json": lambda: ['{"a": [1, -2.5e3, "\\u00e9\\n", null, true], "b": {}}', "[1, 2]", '"x"', "[" * 499 + "]" * 499],
    "members": lambda: [
        '{"a": {"b": -2.5e3, "\\u0062": [1, "x\\n"]}, "b": 9007199254740993, "\\u00e9": "é"}', '[{"a": null}, true]',
        '{"b":1,"c":[[],{"d":false}],"b":0.5}', '"x"', "12",
    ],
}  # fmt: skip

_SYNTAX = """input output extern type fn match static lambda if else and or not in is as None True := => -> ** // << <=
    ... 0x 1e308 1e-400 2j 9223372036854775807 18446744073709551616 f' b' \\u \\N{ ` axis= acc= keepdims= -1
    for key= {} list[ dict["""
WORDS = {
    "source": [*_SYNTAX.split(), *(f"{name}(" for name in OPS), *(f" as {name}" for name in SCALARS)],
    "types": [
        *SCALARS,
        "float_e5m2_bn3_fnuz",
        "_finite",
        "[?]",
        "9223372036854775807",
        " * ",
        " / ",
        " - ",
        "enum('a', ",
    ],
    "numbers": ["e-", "E+", "e308", "e-324", "infinity", "nan", "00000000", "99999999", "9223372036854775808", "false"],
    "decimals": ["e-", "E+", "e38", "e-38", ".", "00000000", "99999999", "18446744073709551616"],
    "times": [
        "-02-29",
        "T",
        ":59",
        "+23:59",
        "Z",
        "PT",
        ".999999999",
        "|",
        *(f"%{letter}" for letter in "YymdHIMSfjabBpz%"),
    ],
    "patterns": ["(?:", "(?P<a>", "(?i)", "(?-i:", "(?x)", "(?#", "[^", "{1,2}", "*?", "~", "\\g<", "\\N{", "\\u00e9"],
    "json": ["null", "true", "false", "NaN", "-Infinity", "\\ud83d", "\\ude00", "\\u0000", "1e999", '"a":', '\\"'],
}
WORDS["members"] = WORDS["json"]
