"""Memory stays flat over many calls, and long columns need no full-size temporaries.

Each measurement runs this file in a new process, whose resident size no other test has disturbed.
"""

import contextlib
import dataclasses
import functools
import gc
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import tyval as tv

pytestmark = [
    pytest.mark.measures_process,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status"),
]

COLUMN_SOURCES = [
    "2*a + 3*b",
    "where(a > b, exp(-a*a), log(b + 1))",
    "sum(a*b)",
    "var(a + b)",
    "(a - mean(a)) / b",
    "swapped * strided + narrow",
    "narrow // 7 if narrow > 0 else 0",
]


TABLE_SOURCES = [
    "a + b",
    "a > 1 and b > 1 and p",
    "default_or(a, 0)",
    "mean(a)",
    "(a > 1, a < 5, b is None, p or a > 2)",
    "lower(c) == 'k1'",
    "len(upper(c + '!')) + a if p else 0",
]


def resident(field="VmRSS"):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def growth_over_calls(calls):
    text = tv.compile('upper(s) + "{n}" if s as u64 > 0 else s', {"s": "str", "n": "u8"})
    json = tv.compile("(to_json(j.items), j.items[0] as u8, j.items as vec_i32)", {"j": "json"})
    vec = tv.compile("(v as vec_f64, v[i], v as str)", {"v": "vec_f32", "i": "i64"})
    kernel = text.kernel()
    kernel.set("n", 1)

    def turn(i):
        """Eight calls on new objects. In every other turn most of them fail, part of the way through."""
        bad = i % 2
        numeral, items = f"{i:060}" + "x" * bad, [300 * bad, i]
        for call in (
            lambda: text(numeral, 1),
            lambda: text(n=300 * bad, s=numeral),
            lambda: json({"items": items}),
            lambda: json(f'{{"items": {items}}}'),
            lambda: vec(np.full(20, i, "f4"), 20 * bad),
            lambda: (kernel.set("s", numeral), kernel.get("result")),
            lambda: text(np.array(["1" * 18, numeral]), 1),
            lambda: tv.Value(numeral).to("u64"),
        ):
            with contextlib.suppress(tv.EvalError):
                call()

    return growth_over_turns(turn, calls // 8)


def growth_over_requests(calls):
    item = dataclasses.make_dataclass("Item", [("sku", str), ("qty", int), ("tags", set[str]), ("more", Any)])
    types = {"items": list[item], "stock": dict[str, int]}
    texts = (
        "sum(stock[i.sku] // i.qty for i in items)",
        "{i.sku.upper(): sorted(i.tags) for i in items if 1 // i.qty > 0}",
        "[record(more=i.more, n=i.more.n + 1) for i in items + items]",
    )
    programs = [
        tv.compile(text, types, limits=limits)
        for text, limits in zip(texts, (None, tv.Limits.untrusted(), None), strict=True)
    ]
    kernel = programs[1].kernel()

    def turn(i):
        """Eight calls on new objects. Many fail: while the request is read, or part of the way through the rule."""
        sku, qty = f"é{i:040}"[i % 2 :], (1, 0, "x", None)[i % 4]
        items = [item(sku, 1, {sku}, {"n": i})] * (70 if i % 16 == 0 else 2) + [item(sku, qty, set(), {"n": qty})]
        request = {"items": items, "stock": {sku: 1000 + i}}
        for call in (
            *[functools.partial(program, **request) for program in programs],
            *[functools.partial(program.run, request) for program in programs[:2]],
            lambda: programs[0]([vars(each) for each in items], {}),
            lambda: programs[0](items, {sku: 1}),
            lambda: (kernel.set("items", items), kernel.get("result")),
        ):
            with contextlib.suppress(tv.EvalError):
                call()

    return growth_over_turns(turn, calls // 8)


def growth_over_turns(turn, count):
    def settled(turns):
        for i in range(turns):
            turn(i)
            if i % 250 == 0:
                gc.collect()  # a free-threaded Python lets megabytes of cycles gather first
        gc.collect()
        return np.array([resident(), sys.getallocatedblocks()])

    before = settled(500)
    return settled(count) - before


def peak_beyond_output(rows):
    tv.set_num_threads(4)
    a, b = np.random.default_rng(0).random((2, rows))
    inputs = {"a": a, "b": b, "swapped": a.astype(">f8"), "strided": b[::-1], "narrow": np.ones(rows, np.int16)}
    for source in COLUMN_SOURCES:
        tv.evaluate(source, {name: column[:10] for name, column in inputs.items()})
        # This resets the process's own record of its peak.
        Path("/proc/self/clear_refs").write_text("5")
        before = resident()
        output_bytes = np.asarray(tv.evaluate(source, inputs)).nbytes
        yield resident("VmHWM") - before - output_bytes


def peak_beyond_columns(rows):
    import polars as pl

    tv.set_num_threads(4)
    a = pl.Series([1, 2, None, 4, 0] * 200).gather(np.arange(rows) % 1000)
    frame = pl.DataFrame(
        {"a": a, "b": a.reverse(), "p": a > 1, "c": pl.Series(["K1"], dtype=pl.Categorical).gather(a * 0)}
    )
    skipping = tv.compile("a // b", {"a": "i64", "b": "i64"}, engine="interpreter")
    calls = [functools.partial(tv.evaluate, source) for source in TABLE_SOURCES]
    for call in [*calls, functools.partial(skipping.run, errors="none")]:
        call(frame[:10_000])
        Path("/proc/self/clear_refs").write_text("5")
        before, made = resident(), call(frame)
        parts = [made.outputs["result"], made.failed] if isinstance(made, tv.Result) else made
        sizes = [size_of(part) for part in (parts if isinstance(parts, list | tuple) else [parts])]
        yield resident("VmHWM") - before - sum(sizes)
        del made, parts


def size_of(result):
    return result.estimated_size() if hasattr(result, "estimated_size") else np.asarray(result).nbytes


def measure(function, size):
    done = subprocess.run([sys.executable, __file__, function.__name__, str(size)], capture_output=True, timeout=1200)
    assert done.returncode == 0, done.stderr.decode()
    return [int(word) for word in done.stdout.split()]


@pytest.mark.parametrize(
    "work, calls",
    [
        (growth_over_calls, 40_000),
        (growth_over_requests, 16_000),
        *[pytest.param(work, 10**6, marks=pytest.mark.slow) for work in (growth_over_calls, growth_over_requests)],
    ],
)
def test_calls_leave_memory_flat(work, calls):
    grown_bytes, grown_objects = measure(work, calls)
    assert grown_bytes < 2**20
    assert grown_objects < 500


def test_ten_million_rows_need_at_most_16_mb():
    peaks = dict(zip(COLUMN_SOURCES, measure(peak_beyond_output, 10**7), strict=True))
    assert {source: peak for source, peak in peaks.items() if peak > 16 * 10**6} == {}


def test_ten_million_rows_of_a_table_need_at_most_16_mb():
    peaks = dict(zip([*TABLE_SOURCES, "skipping"], measure(peak_beyond_columns, 10**7), strict=True))
    assert {source: peak for source, peak in peaks.items() if peak > 16 * 10**6} == {}


if __name__ == "__main__":
    print(*globals()[sys.argv[1]](int(sys.argv[2])))
