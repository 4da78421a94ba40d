"""Small programs for each row of the table of operations, on each type that it takes, and edge values to run them on.

A row is written as its usage says, unless `FORMS` has it. A type gets its values from `CANDIDATES`, by its kind.
"""

import functools
import itertools
import math
import re
from typing import NamedTuple

import numpy as np
from arrays import objects
from differential import plain

import tyval as tv
from tyval._language.ops import OPS
from tyval._language.types.scalars import SCALARS

ROWS = {name: op for name, op in OPS.items() if op.usage}

# Values


def _integers(type_):
    top, half = 2 ** (type_.bits - type_.signed), 2 ** (type_.bits // 2)
    sizes = [0, 1, 2, 3, 10, type_.bits - 1, type_.bits, half, top // 2, top - 1, 2**24 + 1, 2**53 + 1]
    return [*sizes, -1, -2, -7, -half, 1 - top, -top, -(2**53) - 1]


def _floats(type_):
    ends = [type_.format.max, type_.format.smallest_subnormal, 1.0, math.inf, math.nan, 0.0]
    return [*ends, *(-end for end in ends), 0.1, 0.5, 1.5, -2.5, 3.0, 127.5, 448.0, 2.0**31, -(2.0**63), 2.0**64]


def _parts(type_):
    return [value.item() for value in edge_values(type_.part.name)]


def _vecs(type_):
    parts = _parts(type_)
    return [[], *([part] for part in parts[::3]), *map(list, itertools.pairwise(parts))]


def _registers(type_):
    lanes, parts = 128 // type_.part.bits, _parts(type_) * 16
    return [parts[at : at + lanes] for at in range(12)]


def _decimals(type_):
    precision, scale = type_._parameters
    sizes = [10**precision - 1, 10 ** (precision - 1), 10**scale, 25 * 10**scale // 10, 1, 5, 2**63, 2**53 + 1]
    return [f"{units}e-{scale}" for units in (0, *sizes, *(-size for size in sizes[::2]), -5)]


TEXTS = ["", "1", " -7 ", "2.5", "1e3", "nan", "true", "ß😀", "a\0", "[1, 2]", "0a", "YWI=", "Long enough for the heap"]
MOMENTS = [
    "0001-01-01", "1677-09-22", "1969-12-31T23:59:59.999999999", "1970-01-01", "2024-01-31T12:00:00.5",
    "2024-03-30T02:30", "2024-03-31T02:30", "2024-10-27T02:30", "2024-10-27T02:30+01:00", "2262-04-11",
    "9999-12-31T23:59:59",
]  # fmt: skip
CANDIDATES = {
    "bool": lambda _: [False, True],
    "unit": lambda _: [()],
    "integer": _integers,
    "float": _floats,
    "complex": lambda type_: [complex(*pair) for pair in itertools.pairwise([0.0, *_parts(type_)])],
    "str": lambda _: TEXTS,
    "bytes": lambda _: [b"1", b"\xff", *(bytes(range(250 - size, 250)) for size in (0, 2, 4, 8, 16))],
    "json": lambda _: [{}, {"1": 2}, [1, 2.5], [], 1, -2.5, 2**70, True, '"1"', '"0a"', [["a"], None]],
    "date": lambda _: ["0001-01-01", "1900-03-01", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"],
    "datetime": lambda _: MOMENTS,
    "time": lambda _: ["00:00", "02:30:01.5", "12:00", "23:59:59.999999"],
    "timedelta": lambda _: [
        "PT0S",
        "PT0.000001S",
        "-PT0.000000001S",
        "P1D",
        "-P7D",
        "PT90M",
        "P106751D",
        "-P106751991D",
    ],
    "decimal": _decimals,
    "enum": lambda _: ["inf", "nan", "Long_enough_for_the_heap", "ß"],
    "ext": lambda _: [tv.Ext(1), tv.Ext("a", "text", {"k": [1]}), tv.Ext(2.5, json=None)],
    "handle": lambda _: [len, Ellipsis],
    "vec": _vecs,
    "register": _registers,
}
"""By kind of type, Python values. Those that a type refuses are left out."""


def _has_dtype(type_):
    """An older ml_dtypes lacks some formats."""
    try:
        return type_.dtype is not None
    except tv.UnsupportedError:
        return False


TYPES = [name for name, type_ in SCALARS.items() if type_.kind in CANDIDATES and _has_dtype(type_)]
TYPES += ["decimal(4, 2)", "decimal(18, 0)", "decimal(19, 10)", "decimal(38, 6)"]
TYPES += ["datetime(ns)", "datetime(ms, CET)", "timedelta(s)", "timedelta(ns)"]
TYPES.append("enum(inf, nan, Long_enough_for_the_heap, ß)")


@functools.cache
def edge_values(name):
    type_, values = tv.Type(name), {}
    for candidate in CANDIDATES[type_.kind](type_):
        try:
            value = tv.Value(candidate, type_)
        except tv.ConversionError:
            continue
        values[repr(value), type(candidate) is float and math.copysign(1, candidate)] = value
    return list(values.values())


@functools.cache
def _identity(name):
    return tv.compile("x", {"x": name}, engine="interpreter")


def column_of(values, name):
    # A JSON string comes back as text, which would go in again as text to parse.
    return objects(values) if name == "json" else _identity(name)(objects(values))


# Programs

SHAPES = {
    "vector": (5,), "matrix": (2, 3), "other": (2, 3), "bias": (2,), "gain": (3,), "image": (1, 2, 4, 3),
    "filters": (2, 2, 2, 2), "indices": (3,), "keys": (5,),
}  # fmt: skip
"""Inputs of these names are tensors."""
SMALL = {"at": range(-3, 4), "indices": range(-2, 3), "keys": range(-1, 2), "turns": range(-1, 5)}
"""Inputs of these names are `i64`s in these ranges."""

ROUNDINGS = ["nearest_even", "toward_zero", "nearest_away", "up", "down", "to_odd"]
LITERALS = [0, 1, -1, 2, -2, 3, -3, 7, 8, 10, 63, 64, 127, -128, 255, 2**31, 2**32 - 1, 2**63, -(2**63), 0.5, -0.0, 0.1]
CHOICES = {
    "ROUNDING": [*map(repr, ROUNDINGS), "'stochastic', seed=1, counter=77"],
    "EXACTLY": [*map(repr, ROUNDINGS)],
    "DIGITS": ["-2", "0", "1", "7", "30"],
    "OVERFLOW": ["'ieee'", "'saturate'", "'raise'", "'wrap'"],
    "LITERAL": [f"({literal})" for literal in LITERALS],
    "UNIT": [*map(repr, ["year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"])],
    "CHOOSING": ["", ", 'earliest', 'forward'", ", 'latest', 'shift'"],
    "PATTERN": [*map(repr, [r"(\d+)", r"(?i)\b(l\w*)|$", r"(\W)?$"])],
    "SPEC": [*map(repr, ["", "*^9", "+012,", ".3", "#x", ".2%"])],
    "AXIS": ["", ", axis=0", ", axis=-1"],
    "AXES": ["", ", axis=0", ", axis=-1", ", axis=1, keepdims=True"],
}
"""Words in a form that stand for each of these in turn. `TYPE` stands for any type, and `OWN` for the first input's."""

SHAPE = "type Shape = Dot | Line(OWN) | Box(OWN, OWN); "
XYZ, ENTRIES = "list_of(x, y, z)", "{x: y, y: x}"
FORMS = {
    "param": ["x"],
    "const": ["x if c else LITERAL as OWN"],
    "extern": ["extern stored: i8; x + stored"],
    "dim": ["fn rows[R, C](t: OWN[R, C]) -> i64 = R * 10 + C; rows(matrix)"],
    "field": ["fn pair(n: i64, a: OWN) -> (OWN, i64) = (a, n) if n < 1 else pair(n - 1, a); (x, pair(turns, x)[0])"],
    "construct": [SHAPE + "Box(x, y) if c else Line(x)"],
    "call": ["fn last(a: OWN, b: OWN, n: i64) -> OWN = a if n < 1 else last(b, a, n - 1); last(x, y, turns)"],
    "if": ["x if c else y", "x if x < y <= z else z"],
    "match": [SHAPE + "match (Box(x, y) if c else Line(x)) { Dot => None, Line(a) => a, Box(_, b) => b }"],
    "switch": ["match n { 1 => x, 2 => y, _ => None }", "(x, match at { 1 => x, -2 => y, _ => None })"],
    "tabulate": ["(x, tabulate(4, lambda i: x + (i as OWN)))"],
    "map": ["map(vector, lambda item: item * item if item > x else x)"],
    "fold": ["fold(vector, x, lambda state, item: state + item)"],
    "scan": ["scan(vector, x, lambda state, item: state * item)"],
    "iterate": ["iterate(3, x, lambda state: state * x)", "iterate(turns, vector, lambda state: state + x)"],
    **{name: [f"{name}(x * y + x)", f"{name}(-x)"] for name in ("checked", "wrapping", "saturating")},
    "eq": ["x == y", "x == LITERAL", "x in (y, z)"],
    "is_member": ["x in vector", "x in (0, 1, -1, 2, 127, 0.5, 2**63)", "x not in ('', '1', 'nan', 'ß😀', y)"],
    "fma": ["fma(x, y, z)", "x * y + z"],
    "adapt": ["wide: TYPE := x; wide"],
    **{name: [f"{name}(x, TYPE, rounding=ROUNDING, overflow=OVERFLOW)"] for name in ("cast", "quantize")},
    "round": ["round(x)", "round(x, at)", "round(x, LITERAL)"],
    "round_decimal": ["round(x, DIGITS, rounding=EXACTLY)", "round_decimal(x, DIGITS, EXACTLY)"],
    "divide": ["divide(x, y, DIGITS, rounding=EXACTLY)", "divide(x, LITERAL, DIGITS)"],
    "Decimal": ["x * Decimal('1.19')", "Decimal(x)"],
    "truncate": ["truncate(t, UNIT)"],
    **{name: [f"{name}(t, at CHOOSING)"] for name in ("add_days", "add_months", "add_years")},
    "astimezone": ["astimezone(t, 'America/Havana')"],
    "localize": ["localize(t, 'Europe/Berlin' CHOOSING)"],
    "date": ["date(t)", "date(x, turns, at)"],
    "time": ["time(t)", "time(x, turns, microsecond=at)"],
    "datetime": ["datetime(x, turns, 29, at)"],
    "timedelta": ["timedelta(x)", "timedelta(at, x, minutes=y)"],
    "strftime": ["strftime(t, '%F %T.%f %z %b %V')", "strftime(t, s)"],
    "strptime": ["strptime(s, '%d')", "strptime(s, other_text)"],
    "substr": ["substr(s, at)", "s[start:stop]"],
    **{name: [f"{name}(s, part)", f"{name}(s, part, at, turns)"] for name in ("find", "rfind", "count", "startswith")},
    **{name: [f"{name}(s)", f"{name}(s, chars)"] for name in ("strip", "lstrip", "rstrip")},
    **{name: [f"{name}(s, turns)", f"{name}(s, turns, '·')"] for name in ("ljust", "rjust", "center")},
    **{name: [f"{name}(s)", f"{name}(s, sep, at)", f"{name}(s, '1')[-1]"] for name in ("split", "rsplit")},
    "join": ["join(sep, [s, other_text])", "join(sep, split(s))"],
    "zfill": ["zfill(s, turns)"],
    "int": ["int(x)", "int(x, 16)"],
    "repr": ["repr(x)", "repr(x as str)"],
    "format": ["format(x, SPEC)"],
    "char_at": ["char_at(s, at)", "s[i]"],
    "matches": ["matches(s, PATTERN)", "matches(s, other_text)"],
    "extract": ["extract(s, PATTERN)", "extract(s, other_text, at)"],
    "extract_all": ["extract_all(s, PATTERN)", "extract_all(s, other_text, at)"],
    "regex_replace": ["regex_replace(s, PATTERN, other_text)", "regex_replace(s, other_text, '-')"],
    "printf": ["printf('{} and {}', x, y)", '"{x} {y}"'],
    "json_contains": ["json_contains(j, x)"],
    "record": ["record(a=x, b=record(c=y))"],
    "member": ["(record(a=x, b=y) if c else None).b"],
    "list_of": [XYZ],
    "list": [f"list({XYZ})", "list(vector)"],
    "set": [f"sorted(set({XYZ}))"],
    "filter": [f"filter(lambda item: item != y, {XYZ})", "filter(None, list_of(x == y, y == z))"],
    **{
        name: [f"sorted({name}(list_of(x, y), list_of(y, z)))"]
        for name in ("union", "intersection", "difference", "symmetric_difference")
    },
    **{name: [f"{name}(list_of(x, y), list_of(y, z))"] for name in ("issubset", "issuperset", "isdisjoint")},
    "dict": [f"items({ENTRIES})"],
    "list_len": [f"len({XYZ}[at:])"],
    "list_item": [f"{XYZ}[at]"],
    "list_slice": [f"{XYZ}[at:turns]", f"{XYZ}[at::-2]"],
    "list_concat": [f"{XYZ}[at:] + list_of(y)"],
    "list_flatten": [f"list_flatten(list_of({XYZ}[at:], None, list_of(x)))"],
    "list_find": ["list_find(list_of(x, y), z)", "z in list_of(x, y)"],
    "list_index": ["list_of(x, y).index(z)"],
    "list_sum": [f"sum({XYZ})", f"mean({XYZ}[at:])"],
    "list_argmin": [f"argmin({XYZ})", f"min({XYZ}[at:])"],
    "list_argmax": [f"argmax({XYZ})", f"max({XYZ}[at:])"],
    "sorted": [f"sorted({XYZ})", f"sorted({XYZ}, reverse=True)"],
    "sorted_by": [f"sorted_by(range(turns), {XYZ})"],
    "reversed": [f"reversed({XYZ})"],
    "range": ["range(turns)", "range(at, turns, 2)", "range(turns, -2, at)"],
    "zip": [f"zip({XYZ}, range(turns))"],
    "enumerate": [f"enumerate({XYZ}, at)"],
    "dict_item": [f"{ENTRIES}[z]"],
    "get": [f"{ENTRIES}.get(z, y)", f"{XYZ}.get(at)"],
    **{name: [f"{name}({ENTRIES})"] for name in ("keys", "values", "items")},
    "collect": [f"[item * item for item in {XYZ} if item != y]", f"[(item, i) for item in {XYZ} for i in range(at)]"],
    "any_of": [f"any(item * item > y for item in {XYZ})"],
    "all_of": [f"all(item + item > y for item in {XYZ} if item != z)"],
    "reg": ["reg(i64x2, x, y)", "reg(f32x4, x, y, y, x)"],
    "reg_shuffle_bytes": [f"reg_shuffle_bytes(r, {[(7 * at) % 16 for at in range(15)] + [0]})"],
    "min": ["min(matrix AXES)", "min(vector, by=keys)", "min(x, y, z)"],
    "max": ["max(matrix AXES)", "max(x, y, z)"],
    **{f"reg_{name}": [f"reg_{name}(r)", f"{name}(r as reg128 as OWN)"] for name in ("sum", "min", "max")},
    **{
        name: [f"{name}(matrix AXES)", f"{name}(vector, by=keys)"]
        for name in [
            "sum",
            "prod",
            "mean",
            "any",
            "all",
            "var",
            "argmin",
            "argmax",
            "count_unique",
            "median",
            "nanmin",
            "nanstd",
        ]
    },
    **{
        name: [f"{name}(matrix AXIS)", f"{name}(vector, by=keys)"]
        for name in ["cumsum", "cumprod", "cummin", "cummax", "fill_forward", "fill_backward", "rank", "diff"]
    },
    **{
        name: [f"{name}(matrix, turns AXIS)", f"{name}(vector, turns, by=(keys, vector))"]
        for name in ["shift", "roll", *(name for name in OPS if name.startswith("rolling_"))]
    },
    **{name: [f"{name}(matrix AXIS)", f"{name}(vector)"] for name in ("unique", "sort", "argsort")},
    **{
        name: [f"{name}(matrix, 0.3 AXES)", f"{name}(vector, [0, 0.8], by=keys)", f"{name}(vector, turns / 3)"]
        for name in ("quantile", "quantile_bounds")
    },
    "coalesce": ["coalesce(x, y, z)"],
    "select_rows": ["vector[keys > 0]", "matrix[:, indices < 1]", "matrix[other is None]"],
    "nonzero": ["nonzero(vector)", "nonzero(matrix)"],
    "group_index": ["group_index((vector, keys))"],
    "top_k": ["top_k(matrix, turns AXIS)", "top_k(vector, turns)"],
    "searchsorted": ["searchsorted(sort(vector), x)", "searchsorted(vector[:2], matrix, side='right')"],
    "interp": ["interp(x, [-1, 0, 2.5], [3, 1, 7])", "interp(vector, sort(indices), gain, right=-1)"],
    "histogram": ["histogram(matrix, sort(vector))", "histogram(vector, [0, 1, 10])"],
    "bincount": ["(x, bincount(keys + 1, minlength=turns))"],
    "bin_totals": ["bincount(abs(keys), vector)"],
    "nan_to_none": [f"nan_to_none({XYZ})", "nan_to_none(record(a=x, b=y)).a"],
    "ascending": [f"ascending({XYZ})"],
    "interp_points": [f"interp_points({XYZ}, range(turns))"],
    **{name: [f"{name}(sorted({XYZ}), y)"] for name in ("bisect_left", "bisect_right")},
    "element": ["matrix[at, 1]", "matrix[indices, indices]"],
    "slice": ["matrix[at, ::-1]", "vector[at:turns]"],
    "pack": ["[x, y]", "[matrix, other]"],
    "size": ["size(matrix)", "size(vector[at:], 0)"],
    "assume": ["vector[at:] as OWN[3]"],
    "reshape": ["reshape(matrix, (3, -1))", "reshape(matrix, (turns, -1))"],
    "permute": ["permute(image, (2, 0, 3, 1))"],
    "broadcast_to": ["broadcast_to(matrix, (turns, 2, 3))"],
    "concat": ["concat((matrix, other))", "concat((matrix, other), axis=1)"],
    "stack": ["stack((matrix, other))", "stack((matrix, other), axis=-1)"],
    "take": ["take(matrix, indices)", "take(matrix, indices, axis=1)"],
    "scatter": [
        "scatter(matrix, indices, x)",
        "scatter(matrix, at, other[:, 0], axis=1)",
        "scatter(vector, indices, vector[indices][::-1])",
    ],
    "pad": ["pad(matrix, ((1, 0), (turns, 2)), x)"],
    "arange": ["arange(turns)"],
    "to_vec": ["to_vec(vector)"],
    "from_vec": ["from_vec(v)"],
    "matmul": ["matrix @ transpose(other)", "matmul(matrix, gain)"],
    "linear": ["linear(matrix, other, bias)"],
    "conv": ["conv(image, filters, bias, padding=1)", "conv(image, filters, stride=2)"],
    "max_pool": ["max_pool(image, (2, 2), stride=1)"],
    "avg_pool": ["avg_pool(image, (2, 2), padding=1)"],
    "batch_norm": ["batch_norm(image, bias, bias * bias)"],
    "layer_norm": ["layer_norm(matrix, gain, gain)"],
    "softmax": ["softmax(matrix)", "softmax(matrix, axis=0)"],
}
PAYLOAD = tv.Payload(constants={"stored": np.int8(-3)})


def forms_of(op):
    if op.name in FORMS:
        return FORMS[op.name]
    form = re.sub(r"\bT\b", "TYPE", re.sub(r", \w+=[^,)]+", "", op.usage))
    if op.section in ("Reductions", "Layout"):
        return [form.replace("(t", "(matrix AXES" if op.section == "Reductions" else "(matrix")]
    if binary := re.fullmatch(r"x (\W+) \w+", form):
        # A constant operand gets code of its own.
        return [form, f"x {binary[1]} LITERAL", f"LITERAL {binary[1]} x"]
    return [form]


def spellings(form):
    """The form with each of its choices made."""
    words = [word for word in CHOICES if word in form]
    for chosen in itertools.product(*map(CHOICES.get, words)):
        yield functools.reduce(lambda text, pair: text.replace(*pair), zip(words, chosen, strict=True), form)


class Case(NamedTuple):
    source: str
    elements: dict[str, str]
    """Each input's type; for a tensor, its elements'."""

    def compile(self, shapes=SHAPES, **options):
        types = {name: f"{type_}{list(shapes.get(name, ())) or ''}" for name, type_ in self.elements.items()}
        return tv.compile(
            self.source, {name: text.replace("'", "") for name, text in types.items()}, payload=PAYLOAD, **options
        )

    def compiled(self, **options):
        """None if the checker refuses it."""
        try:
            return self.compile(**options)
        except (tv.TypeMismatch, tv.ShapeError, tv.ConversionError):
            return None

    def values(self, name):
        return SMALL.get(name) or edge_values(self.elements[name])


@functools.cache
def _inputs(source):
    return tv.free_names(re.sub("OWN|TYPE", "u8", source))


def typings(source, first, target):
    """Cases that may compile, in which the first input has the type `first`. The likeliest come first."""
    names = [name for name in _inputs(source) if name not in SMALL]
    fixed = {name: "i64" for name in _inputs(source) if name in SMALL}
    source = source.replace("OWN", first).replace("TYPE", target)
    companions = dict.fromkeys([first, tv.Type(first).part.name, "i64", "u64", "bool", "str"])
    for rest in itertools.product(companions, repeat=max(len(names) - 1, 0)):
        yield Case(source, dict(zip(names, (first, *rest), strict=False)) | fixed)


def draw_case(op, rng, **options):
    """A case and its program; None if no type fits any of the row's forms."""
    forms = forms_of(op)
    for form in rng.sample(forms, len(forms)):
        sources = list(spellings(form))
        for first in rng.sample(TYPES, len(TYPES)) * (4 if "TYPE" in form else 1):
            cases = list(typings(rng.choice(sources), first, rng.choice(TYPES)))
            if rng.random() < 0.3:
                cases.insert(0, _mixed(cases[0], rng))
            for case in cases:
                if program := case.compiled(**options):
                    return case, program
    return None


def _mixed(case, rng):
    name = rng.choice(list(case.elements))
    return case if name in SMALL else case._replace(elements=case.elements | {name: rng.choice(TYPES)})


def draw_inputs(case, rng, none=0.0):
    def value(name):
        return None if rng.random() < none else rng.choice(case.values(name))

    def tensor(name):
        values = [value(name) for _ in range(math.prod(SHAPES[name]))]
        return column_of(values, case.elements[name]).reshape(SHAPES[name])

    return {name: tensor(name) if name in SHAPES else value(name) for name in case.elements}


class Failure(NamedTuple):
    kind: str
    message: str
    index: tuple[int, ...] | None


class Success(NamedTuple):
    value: object
    status: tv.Status


def outcome(program, inputs):
    try:
        result = program.run(inputs)
    except (tv.EvalError, tv.ShapeError) as error:
        return Failure(type(error).__name__, str(error), getattr(error, "index", None))
    return Success(plain(tv.to_python(result.outputs["result"])), result.status)
