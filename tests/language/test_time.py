"""Times and durations. Python's `datetime` is the oracle, and exact integers where it has no such unit."""

import calendar
import pickle
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import tyval as tv

BERLIN = ZoneInfo("Europe/Berlin")
TYPES = {
    "t": "datetime", "u": "datetime", "z": "datetime(us, '+05:30')", "d": "date", "e": "date", "c": "time",
    "x": "timedelta", "y": "timedelta", "n": "i64", "k": "i32", "f": "f64",
}  # fmt: skip


def draw_row(rng):
    def moment():
        if rng.random() < 0.1:
            return rng.choice(
                [datetime.min, datetime.max, datetime(1970, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 999999)]
            )
        day = datetime.fromordinal(rng.choice([rng.randint(2, 3_652_058), rng.randint(700_000, 740_000)]))
        return day + timedelta(seconds=rng.randrange(86_400), microseconds=rng.choice([0, 1000, rng.randrange(10**6)]))

    def whole(bits):
        return rng.choice([1, -1]) * rng.getrandbits(rng.randint(0, bits))

    zoned = min(max(moment(), datetime(1, 1, 2)), datetime(9999, 12, 30)).replace(
        tzinfo=timezone(timedelta(minutes=330))
    )
    return {
        "t": moment(), "u": moment(), "z": zoned, "d": moment().date(), "e": moment().date(), "c": moment().time(),
        "x": timedelta(microseconds=whole(63)), "y": timedelta(microseconds=whole(63)), "n": whole(40), "k": whole(6),
        "f": rng.choice([whole(53) * 2.0 ** rng.randint(-90, 5), whole(4) / 2, whole(20) / 1e6 + 5e-7, 5e-324, 1e300]),
    }  # fmt: skip


def python_gives(text, row):
    try:
        value = eval(text, {"date": date, "datetime": datetime, "time": time, "timedelta": timedelta}, row)
    except (OverflowError, ValueError, ZeroDivisionError):
        return None
    return None if isinstance(value, timedelta) and abs(value) > timedelta(microseconds=2**63 - 1) else value


SAME_IN_PYTHON = """
t.year; t.month; t.day; t.hour; t.minute; t.second; t.microsecond; t.weekday(); d.isoweekday(); t.date(); t.time()
z.hour; z.day; z.date(); z.time(); z.timestamp(); z + x; z.isoformat()
c.hour; c.microsecond; c.isoformat(); t.isoformat()
t - u; d - e; t + x; x + t; t - x; t < u; t == u; c < t.time(); max(t, u); min(x, y)
d + timedelta(days=n); d - timedelta(k)
x + y; x - y; -x; abs(x); x * n; k * x; x * f; f * x; x / n; x / k; x / f; x / y; x // y; x // k; x % y; x >= y
x.days; x.seconds; x.microseconds; x.total_seconds(); timedelta(hours=f); timedelta(n, k, n); timedelta()
timedelta(seconds=f, microseconds=k, milliseconds=k / 7, weeks=k / 3); timedelta(microseconds=f, minutes=k)
date(t.year, k, d.day); datetime(2024, 2, k, t.hour, k); time(k); time(c.hour, k, microsecond=n); (t - u).days
"""


@pytest.mark.cpu_level
@pytest.mark.parametrize("text", [text for line in SAME_IN_PYTHON.strip().splitlines() for text in line.split("; ")])
def test_python_gives_the_same(text):
    rng = random.Random(text)
    rows = [draw_row(rng) for _ in range(300)]
    wanted = [python_gives(text, row) for row in rows]
    assert any(value is not None for value in wanted)
    program = tv.compile(f"{text} if k < 99 else None", TYPES)
    result = program.run({name: [row[name] for row in rows] for name in program.inputs}, errors="none")
    assert tv.to_python(result.outputs["result"]) == wanted
    stored = pickle.loads(pickle.dumps(tv.compile(program.to_source())))
    for row, value in zip(rows[:20], wanted, strict=False):
        assert stored.run({name: row[name] for name in program.inputs}, errors="none").outputs["result"] == value


def months_on(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if not 1 <= year <= 9999:
        return None
    return day.replace(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


CALENDAR = {
    "(d.year, d.month, d.day)": lambda d: (d.year, d.month, d.day),
    "(d.weekday(), day_of_year(d), iso_week(d))": lambda d: (d.weekday(), d.timetuple().tm_yday, d.isocalendar().week),
    "(quarter(d), date(d.year, d.month, d.day), d as str)": lambda d: ((d.month + 2) // 3, d, d.isoformat()),
    "(truncate(d, 'week'), truncate(d, 'month'))": lambda d: (d - timedelta(d.weekday()), d.replace(day=1)),
    "(truncate(d, 'quarter'), truncate(d, 'year'))": lambda d: (
        date(d.year, (d.month - 1) // 3 * 3 + 1, 1), date(d.year, 1, 1)
    ),
    "(add_months(d, 13 - 14 * (d.year > 9)), add_years(d, 1 - 2 * (d.year > 9)))": lambda d: (
        months_on(d, -1 if d.year > 9 else 13), months_on(d, -12 if d.year > 9 else 12)
    ),
}  # fmt: skip


@pytest.mark.cpu_level
@pytest.mark.parametrize("stride", [211, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("text", CALENDAR)
def test_the_calendar_on_every_day(text, stride):
    days = np.append(np.arange("0001-01-01", "9999-12-31", stride, "M8[D]"), np.datetime64("9999-12-31"))
    columns = tv.to_python(tv.evaluate(text, {"d": days}))
    assert list(zip(*columns, strict=True)) == list(map(CALENDAR[text], days.tolist()))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_each_unit_gives_what_pandas_does(unit):
    each = 10**9 // np.timedelta64(1, unit).astype("m8[ns]").astype(int)
    counts = np.random.default_rng(1).integers(-9 * 10**9 * each, 9 * 10**9 * each, 500)
    counts[:400] = counts[0] + counts[:400] % min(10**5 * each, 2**48)
    t = pd.Series(counts.view(f"M8[{unit}]"))
    for part in "year", "day", "hour", "minute", "second", "microsecond", "nanosecond":
        assert tv.evaluate(f"t.{part}", {"t": t}).tolist() == getattr(t.dt, part).tolist()
    for word, code in {
        "day": "D",
        "hour": "h",
        "minute": "min",
        "second": "s",
        "millisecond": "ms",
        "microsecond": "us",
    }.items():
        if pd.Timedelta(1, code) >= pd.Timedelta(1, unit):
            for part in t, t[:400]:
                pd.testing.assert_series_equal(tv.evaluate(f"truncate(t, '{word}')", {"t": part}), part.dt.floor(code))
    assert tv.evaluate("t as str", {"t": t}).tolist() == [moment.isoformat() for moment in t]
    assert tv.to_python(tv.evaluate("add_months(t, -7)", {"t": t})) == (t - pd.DateOffset(months=7)).tolist()
    x = pd.Series(counts.view(f"m8[{unit}]"))
    assert tv.to_python(tv.evaluate("(x.days, x.seconds)", {"x": x})) == (x.dt.days.tolist(), x.dt.seconds.tolist())
    for name, column in (f"datetime({unit})", t), (f"timedelta({unit})", x):
        assert tv.evaluate(f"((v as str) as {name} == v) & ((v as json) as {name} == v)", {"v": column}).all()
        for value, text in zip(column[:40], tv.evaluate("v as str", {"v": column}), strict=False):
            assert tv.compile(tv.compile(f"'{text}' as {name}").to_source())() == value


def test_mixed_units_meet_at_the_finer_and_compare_exactly():
    fine, coarse = np.array([2**63 - 1, 1, 0], "M8[ns]"), np.array(["9999-12-31", "1970-01-01", "1970-01-01"], "M8[s]")
    values = {"fine": fine, "coarse": coarse, "day": coarse.astype("M8[D]")}
    assert tv.to_python(tv.evaluate("(fine < coarse, fine == day)", values)) == (
        [True, False, False],
        [False, False, True],
    )
    assert tv.evaluate("fine[1:] - coarse[1:]", values).dtype == "m8[ns]"
    assert tv.evaluate("coarse + x", values | {"x": np.timedelta64(-1, "ms")}).dtype == "M8[ms]"
    assert tv.evaluate("max(fine[1:], day[1:])", values).dtype == "M8[ns]"
    assert tv.evaluate("x / 2", {"x": np.timedelta64(1, "s")}) == timedelta(seconds=0.5)
    assert tv.evaluate("x", {"x": np.array([90], "m8[m]")}).tolist() == [timedelta(minutes=90)]
    with pytest.raises(tv.EvalError, match=r"datetime\(ns\) runs from 1677-09-21T00:12:43.145224193 to 2262") as caught:
        tv.evaluate("max(fine, coarse)", values)
    assert caught.value.index == (0,)


FORMATS = [
    "%Y-%m-%d %H:%M:%S",
    "%d/%m/%Y %I:%M:%S.%f %p",
    "%a %d %b %Y, %H%M%S 100%%",
    "%A %B %d ü %Y",
    "%Y%j",
    "%y%m%d",
]


def with_platform_marks(*formats):
    return [pytest.param(each, marks=[pytest.mark.posix] * ("%y" in each or "%-" in each)) for each in formats]


@pytest.mark.parametrize(
    "format_", with_platform_marks(*FORMATS, "%G-W%V-%u %U %W %w", "%c|%x|%X|%F %T %R %D %e|%-d.%-m. %_H", "%z%Z", "")
)
def test_formats_are_pythons(format_):
    rng = random.Random(format_)
    moments = [row["t"] for row in (draw_row(rng) for _ in range(400)) if 1000 < row["t"].year < 9999]
    texts = [moment.strftime(format_) for moment in moments]
    zoned = [moment.replace(tzinfo=UTC).astimezone(BERLIN) for moment in moments]
    for values in moments, zoned, [each.date() for each in moments], [each.time() for each in moments]:
        wanted = [value.strftime(format_) for value in values]
        assert tv.evaluate("t.strftime(f)", {"t": values, "f": format_}).tolist() == wanted
    if format_ in FORMATS:
        wanted = [datetime.strptime(text, format_) for text in texts]
        assert tv.evaluate(f"strptime(s, '{format_}')", {"s": texts}).tolist() == wanted


@pytest.mark.parametrize("format_", with_platform_marks(*FORMATS, "%m%d%H", "%Y-%m-%dT%H:%M%z"))
def test_strptime_never_reads_what_python_would_not(format_):
    rng = random.Random(format_)
    texts = []
    for _ in range(400):
        letters = list(draw_row(rng)["z"].strftime(format_))
        for _ in range(rng.randint(0, 2)):
            at = rng.randrange(len(letters))
            letters[at : at + rng.randint(0, 1)] = rng.choice(["", *"0013459 :-aZ"])
        texts.append("".join(letters))
    found = tv.compile(f"strptime(s, '{format_}')", {"s": "str"}).run({"s": texts}, errors="none").outputs["result"]
    read = [pair for pair in zip(texts, tv.to_python(found), strict=True) if pair[1] is not None]
    assert len(read) > 100
    # From 3.15, Python reads no day without a year.
    year, directive = ("", "") if "%y" in format_.lower() else ("1900;", "%Y;")
    assert read == [(text, datetime.strptime(year + text, directive + format_)) for text, _ in read]


@pytest.mark.parametrize(
    ("type_", "text", "wanted"),
    [
        ("datetime", " 2024-02-29 ", datetime(2024, 2, 29)),
        ("datetime", "2024-02-29 23:59", datetime(2024, 2, 29, 23, 59)),
        ("datetime(ms)", "2024-02-29T23:59:59,25000000000", datetime(2024, 2, 29, 23, 59, 59, 250_000)),
        ("datetime(s, 'Europe/Berlin')", "2024-07-01 12:00", datetime(2024, 7, 1, 10, tzinfo=UTC)),
        ("datetime(us, 'UTC')", "2024-07-01 12:00:00 -0330", datetime(2024, 7, 1, 15, 30, tzinfo=UTC)),
        ("datetime(us, 'UTC')", "2024-07-01T12:00+02", datetime(2024, 7, 1, 10, tzinfo=UTC)),
        ("datetime(us, '+01:00')", "2024-07-01T12:00:00Z", datetime(2024, 7, 1, 12, tzinfo=UTC)),
        ("time", "09:30", time(9, 30)),
        ("timedelta", "-P1W2DT36H0.5S", -timedelta(days=9, hours=36, seconds=0.5)),
        ("timedelta(s)", "PT0S", timedelta()),
        ("datetime", "2023-02-29", "no such day|day is out of range|must be in range"),
        ("datetime", "2024-02-29T24:00", "no such time"),
        ("datetime", "2024-02-29T12", "is written as"),
        ("datetime", "2024-02-29T12:00Z", "needs a zone"),
        ("datetime", "2024-02-29T12:00:00.0000001", "too coarse"),
        ("datetime(ns)", "2263-01-01", "runs from 1677"),
        ("datetime(us, 'Europe/Berlin')", "2024-10-27 02:30", "show that time twice"),
        ("datetime(us, 'Europe/Berlin')", "2024-03-31 02:30", "skip that time"),
        ("datetime(us, 'Europe/Berlin')", "9999-12-31T23:30Z", "runs from"),
        ("time", "9:30", "is written as"),
        ("timedelta", "P1M", "without years or months"),
        ("timedelta", "P1DT", "is written as"),
        ("timedelta", "PT1.5H", "is written as"),
        ("timedelta", f"P{'9' * 40}D", "runs from"),
    ],
)
def test_a_literal_and_a_column_read_text_alike(type_, text, wanted):
    def literal():
        return tv.compile(f"v: {type_} := '{text}'; v")()

    def column():
        return tv.to_python(tv.compile("v", {"v": type_})([None, text]))[1]

    for read in literal, column:
        if isinstance(wanted, str):
            with pytest.raises(tv.ConversionError, match=wanted) as caught:
                read()
            assert caught.value.index == ((1,) if read is column else None)
        else:
            assert read() == wanted


def test_text_beside_a_time_is_read_in_its_zone():
    values = {"t": datetime(2024, 1, 1, 0, 30, tzinfo=BERLIN), "x": timedelta(hours=2), "d": date(2024, 1, 1)}
    text = (
        "(t >= '2024-01-01', t - '2024-01-01', t - d, t > d, x > 'PT90M', x / 'PT1H', t.time() in ('00:30', '01:00'))"
    )
    half = timedelta(minutes=30)
    assert tv.evaluate(text, values) == (True, half, half, True, True, 2.0, True)


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("t + 1", tv.TypeMismatch, r"timedelta\(days=1\)"),
        ("d + 1", tv.TypeMismatch, r"add_days\(d, 1\)"),
        ("t + u", tv.TypeMismatch, "not datetime"),
        ("x > 0", tv.TypeMismatch, "total_seconds"),
        ("t < z", tv.TypeMismatch, r"localize\(t, '\+05:30'\)"),
        ("z - t", tv.TypeMismatch, "localize"),
        ("t as datetime(us, 'UTC')", tv.TypeMismatch, "localize"),
        ("max(z, astimezone(z, 'UTC'))", tv.TypeMismatch, "astimezone"),
        ("t.timestamp()", tv.TypeMismatch, "no zone"),
        ("astimezone(t, 'UTC')", tv.TypeMismatch, "no zone to start from"),
        ("localize(z, 'UTC')", tv.TypeMismatch, "has a zone already"),
        ("localize(t, 'Europe/Berln')", tv.UnknownName, "did you mean 'Europe/Berlin'"),
        ("localize(t, 'new york')", tv.UnknownName, "did you mean 'America/New_York'"),
        *((f"localize(t, '{name}')", tv.UnknownName, "unknown zone") for name in ("", "localtime", "Europe", "../UTC")),
        ("localize(t, t as str)", tv.TypeMismatch, "constant text"),
        ("localize(t, 'UTC', ambiguous='first')", tv.TypeMismatch, "'earliest'"),
        ("truncate(d, 'hour')", tv.TypeMismatch, "'week', 'day', not 'hour'"),
        ("d.hour", tv.TypeMismatch, r"takes \(datetime or time\), not \(date\)"),
        ("t.quarter", tv.UnknownName, r"quarter\(x\)"),
        ("t.strftime('%Q')", tv.EvalError, "'%Q' is no directive"),
        ("t.strftime('50%')", tv.EvalError, "%%"),
        (f"t.strftime('{'a' * 201}')", tv.EvalError, "at most 200"),
        ("strptime('1', '%V')", tv.EvalError, "does not read %V"),
        ("strptime('1', '%m %b')", tv.EvalError, "same part"),
        ("strptime('9/0', '%j/%m')", tv.EvalError, "%j and %m in one format read the same part"),
        ("strptime('Jul 9', '%b %j')", tv.EvalError, "%b and %j in one format read the same part"),
        ("t as datetime[ns]", tv.TypeMismatch, r"is written datetime\(ns\)"),
        ("t as datetime(m)", tv.TypeMismatch, "s, ms, us or ns"),
    ],
)
def test_mistakes_are_found_when_compiling(text, error, words):
    with pytest.raises(error, match=words) as caught:
        tv.compile(text, TYPES)
    assert caught.value.column


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t + x * 2000", r"to 9999-12-31T23:59:59.999999 in '2024-10-27T02:30:00' \+ 'P3000000D'"),
        ("d + x / 1000", "a date moves only by whole days in '2024-10-27' \\+ 'P1DT12H'"),
        ("date(2023, 2, 28 + n)", r"there is no such day in date\(2023, 2, 29\)"),
        ("localize(t, 'Europe/Berlin')", r"show that time twice in localize\('2024-10-27T02:30:00', 'Europe/Berlin'"),
        ("add_years(d, 8000 * n)", "dates run from"),
        ("x / (1 - n)", "division by zero in 'P1500D' / 0"),
        ("t as date", "'2024-10-27T02:30:00' from datetime to date: it has a time of day"),
        ("timedelta(1 / (1 - n))", "a duration is a finite number"),
    ],
)
def test_a_failure_names_its_cause_and_its_row(text, words):
    t = [datetime(2024, 1, 1), datetime(2024, 10, 27, 2, 30)]
    values = {"t": t, "d": [each.date() for each in t], "x": [timedelta(), timedelta(1500)], "n": np.array([0, 1])}
    with pytest.raises(tv.EvalError, match=words) as caught:
        tv.evaluate(text, values)
    assert caught.value.index == (1,)


def test_the_programs_own_names_come_first():
    text = "type time = Day | Night; fn date(n: i64) -> i64 = n + 1; (date(datetime), timedelta.date(), Day == Night)"
    assert tv.evaluate(text, {"datetime": 1, "timedelta": 2}) == (2, 3, False)


WHOLE = """
input t: datetime(ns, 'Europe/Berlin')[N]
input grace: timedelta = 'PT1H'
extern opens: time
extern fn due(placed: datetime(ns, 'Europe/Berlin')) -> datetime(us, 'UTC')
output late := t.time() > opens
output latest := max(t) + grace
output gaps := t[1:] - t[:-1]
output dues := "{due(t[0])}"
output running := scan(t, t[0], lambda best, each: max(best, add_days(each, 1)))
"""


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_times_go_wherever_values_go(engine):
    t = pd.Series(pd.to_datetime(["2024-10-26 12:00:00.000000001", "2024-10-25 08:00:00.0"])).dt.tz_localize(BERLIN)
    payload = tv.Payload({"opens": time(9)}, {"due": lambda placed: placed.to_pydatetime(False).astimezone(UTC)})
    program = tv.compile(WHOLE, payload=payload, engine=engine, limits=tv.Limits.untrusted())
    wanted = {
        "late": [True, False],
        "latest": t[0] + timedelta(hours=1),
        "gaps": [t[1] - t[0]],
        "dues": "2024-10-26 10:00:00+00:00",
        "running": [t[0] + timedelta(hours=25)] * 2,
    }
    residuals = [program.specialize(static).program for static in ({"t": t}, {"grace": timedelta(hours=1)})]
    for each in program, *residuals:
        assert tv.to_python(each.run({"t": t}).outputs) == wanted
        assert tv.to_python(tv.compile(each.to_source(), payload=each.payload).run({"t": t}).outputs) == wanted
    assert tv.to_python(program.run({"t": t}, trace=True).values["gaps"]) == wanted["gaps"]
    kernel = program.kernel()
    kernel.set("t", t)
    assert {name: tv.to_python(kernel.get(name)) for name in wanted} == wanted


def test_the_builder():
    builder = tv.Builder()
    t = builder.input("t", "datetime(us, 'Europe/Berlin')[N]")
    builder.output("result", (builder.add_days(t, 1) - datetime(2024, 3, 30, 12, tzinfo=BERLIN) + timedelta(1)).seconds)
    assert builder.build()([datetime(2024, 3, 30, 12, tzinfo=BERLIN)]).tolist() == [23 * 3600]


def test_totals_of_durations_are_exact():
    rng = random.Random(0)
    for size in 1, 2, 4, 301:
        spans = [timedelta(microseconds=rng.randrange(-(2**50), 2**50)) for _ in range(size)]
        total = sum(spans, timedelta())
        assert tv.evaluate("(sum(x), mean(x), cumsum(x)[-1])", {"x": [None, *spans]}) == (total, total / size, total)
    x = np.array([[2**63 - 1, 2**63 - 1], [1, 2]], "m8[us]")
    assert tv.evaluate("mean(x, axis=1)", {"x": x}).astype(int).tolist() == [2**63 - 1, 2]
    assert tv.evaluate("(sum(x), mean(x))", {"x": np.array([], "m8[s]")}) == (timedelta(), None)
    with pytest.raises(tv.EvalError):
        tv.evaluate("sum(x)", {"x": x})


def test_times_inside_json_are_text_or_objects():
    order = {"at": "2024-01-01T09:00+01:00", "wait": "PT1H", "opens": "09:00:00", "day": date(2024, 1, 1)}
    text = "((o.at as datetime(us, 'UTC')) + (o.wait as timedelta), o.opens as time, strptime(o.opens, '%T').hour)"
    assert tv.evaluate(text, {"o": order}) == (datetime(2024, 1, 1, 9, tzinfo=UTC), time(9), 9)
    assert tv.evaluate("o.day.year", {"o": order}) == 2024


def test_a_literal_may_lie_beyond_the_other_operands_unit():
    values = {"fine": np.array([0], "M8[ns]"), "coarse": np.array([0], "M8[s]"), "x": np.array([1], "m8[s]")}
    text = "(fine < '9999-12-31') & ('1970-01-01 00:00:00.5' > coarse) & (x not in ('PT1.5S', 'PT2S'))"
    assert tv.evaluate(text, values).tolist() == [True]
    with pytest.raises(tv.ConversionError, match="to datetime"):
        tv.evaluate("fine < 'soon'", values)


@pytest.mark.parametrize("none", [None, pd.NaT, np.datetime64("NaT", "s"), [None]], ids=repr)
def test_the_time_since_none_is_none(none):
    assert tv.to_python(tv.evaluate("(now - t).days", {"now": datetime(2024, 1, 1), "t": none})) in (None, [None])


def test_a_tensor_takes_pythons_objects():
    assert tv.Tensor([date(2024, 1, 1)], "date").shape == (1,)


@pytest.mark.parametrize(
    ("text", "given", "form"),
    [("strftime(x, f)", "date", "%Q"), ("strptime(x, f)", "str", "%Q"), ("strptime(x, f)", "str", "%F%z")],
)
def test_a_specialized_format_keeps_its_type_and_its_failure(text, given, form):
    program = tv.compile(f"{text} if len(f) > 0 else None", {"x": given, "f": "str"})
    residual = pickle.loads(pickle.dumps(program.specialize({"f": form}).program))
    assert residual.outputs == program.outputs
    for call in lambda x: program(x, form), lambda x: residual(x=x):
        with pytest.raises(tv.EvalError):
            call("2024-01-01" + "+01:00" * ("z" in form))
