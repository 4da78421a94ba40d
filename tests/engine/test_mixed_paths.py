"""Random programs that mix the block loop's fast paths give on columns what they give on each row alone."""

import functools
import itertools
import operator
import random
import re

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

pytestmark = pytest.mark.cpu_level

ITEM = pa.struct([("n", pa.int64()), ("w", pa.string()), ("ok", pa.bool_())])
COLUMNS = {
    "a": ("i64", pa.int64()),
    "b": ("i64", pa.int64()),
    "u": ("u8", pa.uint8()),
    "x": ("f64", pa.float64()),
    "p": ("bool", pa.bool_()),
    "q": ("bool", pa.bool_()),
    "s": ("str", pa.string()),
    "t": ("str", pa.string()),
    "e": ("enum('7', 'Ab', '-12')", pa.string()),
    "j": ("str", pa.string()),
    "ns": ("list[i64]", pa.list_(pa.int64())),
    "ws": ("list[str]", pa.list_(pa.string())),
    "rs": ("list[{n: i64, w: str, ok: bool}]", pa.list_(ITEM)),
}
SHARED = {"k": ("i64", 3), "word": ("str", "7"), "known": ("set[str]", {"7", "Ab", "a word that no view holds"})}
TYPES = {name: type_ for name, (type_, _) in (COLUMNS | SHARED).items()}

ODD_WORDS = ["", "Ab", "n/a", "9007199254740993", "a word that no view holds", "a word that no view holdz", "É"]
DOCUMENTS = ['{"n": 7, "w": "Ab"}', '{"w": "\\u00c9\\n", "n": -2, "n": 3}', '{"o": {"n": 1}, "w": "7"}']
ODD_DOCUMENTS = ['{"n": "7", "w": 1}', '{"n": 1.5}', "[1]", '{"n": 1,}', "null", '{"n": 9007199254740993}', ""]

LEAVES = {
    "I": ["a", "b", "k", "(u as i64)", "len(s)"],
    "F": ["x", "x", "(0.5 as f64)"],
    "P": ["p", "p", "q"],
    "S": ["s", "s", "t", "t", "word", "'7'"],
    "J": ["(j as json).n"],
    "L": ["ns"],
    "W": ["ws"],
}
FORMS = {
    "I": [
        "(I + I)", "(I // I)", "(S as i64)", "len(S)", "(I * 4611686018427387904)", "len(L)", "sum(L)", "L[I]",
        "sum(<I> for v in L)", "sum(<I> for v in L if <P>)", "((j as json).n as i64)", "(J as i64)", "(F as i64)",
        "(cast(I * 100, i8, overflow='wrap') as i64)", "sum(r.n for r in rs if r.ok or P)",
    ],
    "F": ["(F * F + F)", "(F / F)", "exp(F)", "(I as f64)", "(F ** 2 - F)", "max(F, F)", "sqrt(F)"],
    "P": [
        "(P and P)", "(P or P)", "(not P)", "(I < I)", "(F < F)", "(S == S)", "(S != S)", "(S is None)",
        "(S in ('7', 'Ab', 'É', 'c', 'd', 'e', 'f', 'g', 'h'))", "(I in (1, 2, 3, 5, 7, 8, 9, 50, 51))", "(I in L)",
        "(S in known)", "(S in W)", "any(<P> for v in L)", "all(<P> for v in L)", "any(r.w == S for r in rs)",
        "(e < 'Ab')", "matches(S, r'^\\d+$')", "((j as json).w == S)",
        "any((v * 9007199254740993) as f64 > F for v in L)",
    ],
    "S": [
        "lower(S)", "(S + S)", "(I as str)", "((j as json).w as str)", "S[1:]", "'-'.join(W)", "extract(S, r'(\\d)')",
        "(J as str)", "W[1]", "{'7': 'a', 'Ab': 'b'}.get(S)", "(e + '')",
    ],
    "J": ["(j as json).w", "(j as json).o.n", "(j as json)[-1]", "J.n", "(None if P else J)", "(j as json)[S]"],
    "L": ["[<I> for v in L]", "[v for v in L if <P>]", "[len(w + S) for w in W]", "[v * I for v in range(u)]"],
    "W": ["[upper(w) + S for w in W]", "[r.w for r in rs if P]", "split(S, ' ')", "[<S> for v in L]"],
}  # fmt: skip
BRANCHES = ["(K if P else K)", "(K if p else K)", "default_or(K, K)", "(K if P else None)"]


def random_text(rng, kind, depth, in_loop=False):
    """A kind in angle brackets may read the loop's variable."""
    if in_loop and kind == "I" and depth < 2 and rng.random() < 0.7:
        return "v"
    if not depth:
        return rng.choice(LEAVES[kind])
    form = rng.choice(BRANCHES).replace("K", kind) if rng.random() < 0.3 else rng.choice(FORMS[kind])

    def part(found):
        below = max(rng.randrange(depth), bool(found[1]) * (depth > 1))
        return random_text(rng, found[1] or found[0], below, in_loop or bool(found[1]))

    return re.sub(r"<([IPS])>|\b[IFPSJLW]\b", part, form)


def random_value(rng, name, nulls, chance, bad):
    """`chance` is that of a true `p`, and `bad` that of a value that some operation fails on."""
    if rng.random() < nulls:
        return None
    is_bad, other = rng.random() < bad, functools.partial(random_value, rng, nulls=nulls, chance=chance, bad=bad)
    match name:
        case "p" | "q":
            return rng.random() < (chance if name == "p" else 0.5)
        case "x":
            return rng.choice((0.0, 1e308, -1.5) if is_bad else (1.0, 2.0, 4.0))
        case "s" | "t":
            return rng.choice(ODD_WORDS if is_bad else ("7", "-12"))
        case "j":
            return rng.choice(ODD_DOCUMENTS if is_bad else DOCUMENTS)
        case "e":
            return rng.choice(("7", "Ab", "-12"))
        case "u":
            return rng.randrange(4)
        case "ns" | "ws":
            return [other("a" if name == "ns" else "t") for _ in range(rng.choice((0, 1, 2, 5)))]
        case "rs":
            return [{"n": other("a"), "w": other("t"), "ok": other("q")} for _ in range(rng.randrange(3))]
    return rng.choice((0, 50, -9) if is_bad else (1, 1, -1))


def sliced(rng, name, values, is_coded):
    """At some bit offset, between rows that must not be read. A dictionary has entries that no row uses."""
    before = [random_value(rng, name, 0.3, 0.5, 1) for _ in range(rng.randrange(11))]
    array = pa.array(before + values + before, COLUMNS[name][1])
    if is_coded:
        array = array.dictionary_encode(null_encoding=rng.choice(("mask", "encode")))
    return array.slice(len(before), len(values))


def laid_out(rng, library, name, values):
    cuts = [0, *sorted(rng.choices(range(len(values) + 1), k=rng.choice((0, 0, 3)))), len(values)]
    is_coded = library == "pyarrow" and rng.random() < {"s": 1, "e": 0.5, "j": 0.5, "b": 0.3}.get(name, 0)
    parts = [sliced(rng, name, values[start:stop], is_coded) for start, stop in itertools.pairwise(cuts)]
    if library == "pyarrow":
        return pa.chunked_array(parts)
    series = pl.concat([pl.Series(part) for part in parts], rechunk=False)
    return series.cast(pl.Categorical) if name == "s" else series


def listed(result):
    """As text, in which a NaN equals itself."""
    columns = [tv.to_python(output) for output in result.outputs.values()]
    return [repr(row) for row in zip(*columns, strict=True)]


def check(seed, counts=(1, 70, 700), **options):
    rng = random.Random(seed)
    text = "\n".join(
        f"output o{at} := {random_text(rng, rng.choice('IFPPSSLW'), 4)}" for at in range(rng.choice((1, 1, 2)))
    )
    used = tv.free_names(text)
    if not (names := [name for name in used if name in COLUMNS]):
        return
    shared = {name: SHARED[name][1] for name in used if name in SHARED}
    program = tv.compile(text, {name: TYPES[name] for name in used}, **options)
    shape = rng.choice((0, 0.1)), rng.choice((0.1, 0.5)), rng.choice((0, 0.1, 0.5))
    distinct = [{name: random_value(rng, name, *shape) for name in names} for _ in range(24)]
    alone = [program.run(row | shared, errors="none") for row in distinct]
    wanted = [repr(tuple(map(tv.to_python, result.outputs.values()))) for result in alone]
    for library in ("pyarrow", "polars"):
        rare = rng.choice((0, 0.02, 1))
        weights = [rare + 1e-9 if result.failed or result.status else 1 for result in alone]
        rows = rng.choices(range(len(distinct)), weights, k=rng.choice(counts))
        given = {name: laid_out(rng, library, name, [distinct[at][name] for at in rows]) for name in names} | shared
        where = seed, library, text
        status = functools.reduce(operator.or_, [alone[at].status for at in set(rows)])
        failed = [row for row, at in enumerate(rows) if alone[at].failed]
        result = program.run(given, errors="none")
        assert np.flatnonzero(result.failed).tolist() == failed, where
        assert listed(result) == [wanted[at] for at in rows], where
        assert result.status == status, where
        # The second call takes the short way.
        for _ in range(2):
            if failed:
                with pytest.raises(tv.EvalError) as raised:
                    program.run(given)
                assert raised.value.index == (failed[0],), where
                assert raised.value.message == alone[rows[failed[0]]].errors[0].message, where
            else:
                result = program.run(given)
                assert (listed(result), result.status) == ([wanted[at] for at in rows], status), where


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 3000), marks=pytest.mark.slow)], ids=str)
def test_columns_give_what_their_rows_do_alone(seeds):
    for seed in seeds:
        check(seed, engine="interpreter")


def test_under_limits():
    for seed in range(3000, 3030):
        check(seed, limits=tv.Limits(steps=10**9, memory=10**9))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_long_columns_on_three_threads(engine):
    if engine == "native":
        pytest.importorskip("llvmlite")
    tv.set_num_threads(3)
    for seed in range(4000, 4060):
        check(seed, (20_000,), engine=engine)
