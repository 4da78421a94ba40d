"""What the tests of the parser, the checker and the printer share."""

import re

from tyval._base.errors import Source
from tyval._base.limits import DEFAULT_LIMITS
from tyval._language.check import check
from tyval._language.ir.printer import listing, to_source
from tyval._language.ir.verify import verify
from tyval._language.ir.walk import all_nodes
from tyval._language.syntax import parse
from tyval._language.types.base import Type

DECLARATIONS = """
type Shape = Dot | Square(f64) | Rect(f64, f64)
type Maybe = Nothing | Just(Shape, i8)
fn dot[N](a: f32[N], b: f32[N]) -> f32 = sum(a * b)
fn twice(x: i64) -> i64 = 2 * x
fn plus(s: f32, x: f32) -> f32 = s + x
fn swap(p: (i64, f32)) -> (f32, i64) = (p[1], p[0])
fn tail[N](t: f32[N + 1]) -> f32[N] = t[1:]
fn zeros[N]() -> f32[N] = broadcast_to(0 as f32, (N,))
fn lookup[N](table: f32[N], i: i64) -> f32 = table[i]
"""

INPUTS = {
    **{
        name: name
        for name in [
            "u8",
            "i8",
            "u16",
            "i32",
            "u32",
            "i64",
            "u64",
            "i128",
            "u128",
            "i4",
            "f16",
            "bf16",
            "f32",
            "f64",
            "c64",
            "f8e4m3fn",
            "f4e2m1fn",
        ]
    },
    "p": "bool",
    "q": "bool",
    "s": "str",
    "raw": "bytes",
    "j": "json",
    "x": "ext",
    "pair": "(i64, f32)",
    "v": "vec_f32",
    "w": "vec_i16",
    "r": "f32x4",
    "k": "i64",
    "z": "f64",
    "t": "f32[N]",
    "u": "f32[M]",
    "col": "f32[?]",
    "ints": "i32[N]",
    "mask": "bool[N]",
    "m": "f32[N, 3]",
    "three": "f32[3]",
    "names": "str[?]",
    "cube": "u8[2, 3, 4]",
    "shape": "Shape",
    "shapes": "Shape[N]",
    "maybe": "Maybe",
}
"""A scalar input is named after its type. `k` and `z` are weak."""


def compiled(text, types=None, **options):
    parsed = parse(Source(text), options.get("limits", DEFAULT_LIMITS))
    module = check(parsed, {name: Type(spec) for name, spec in (types or {}).items()}, **options)
    verify(module)
    return module


def in_context(text, **options):
    """Check text that may use `INPUTS` and `DECLARATIONS`."""
    used = {"t", "u", *parse(Source(text)).free_names} & INPUTS.keys()
    weak = sorted(used & {"k", "z"})
    inputs = "".join(f"input {name}: {INPUTS[name]}\n" for name in sorted(used) if name not in weak)
    return compiled(f"{text}\n{inputs}{DECLARATIONS}", {name: INPUTS[name] for name in weak}, weak=weak, **options)


def result_type(text, **options):
    return str(in_context(text, **options).main.body.results[0].type)


def outline(region):
    """The operations in order, with a star on those that map and braces around regions."""
    return " ".join(
        node.op.name + "*" * node.mapped + "".join("{" + outline(inner) + "}" for inner in node.regions)
        for node in region.nodes
    )


def operations(module):
    return sorted(node.op.name for node in all_nodes(module.main.body))


def _normal_listing(module):
    """A listing without what the spelling may change: an inserted adapter is written with `as`."""
    return re.sub(r"  # .*", "", listing(module)).replace("= adapt(", "= convert(")


def assert_round_trips(module):
    text, constants = to_source(module)
    again = compiled(text)
    assert not constants
    assert _normal_listing(again) == _normal_listing(module), text
    return text
