"""What must hold for any text at all. Each target raises if it does not."""

import base64
import contextlib
import functools
import itertools
import json
import math
import re
import struct
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
from oracles import patterns
from oracles.decimals import fitted

import tyval as tv
from tyval._language.ir.verify import verify

REFUSED = "refused"
INPUTS = {
    "a": ("f32[3]", np.array([1.5, 0, -2], "f4")),
    "b": ("u8", 200),
    "c": ("bool", True),
    "e": ("decimal(15, 2)", Decimal("19.99")),
    "g": ("enum('low', 'mid', 'high')", "mid"),
    "i": ("i32[?]", np.array([0, 2, -1], "i4")),
    "j": ("json", {"a": [1, 2.5, None], "k": "v"}),
    "m": ("f64[2, 3]", np.arange(6.0).reshape(2, 3)),
    "n": ("i64", 3),
    "r": ("{id: u8, xs: list[{k: str, v: f64}], d: dict[str, set[i64]]}", {"xs": [{"k": "a"}, None], "d": {"a": {1}}}),
    "s": ("str", " é12"),
    "t": ("i64[N]", np.arange(4)),
    "v": ("vec_f32", np.ones(3, "f4")),
    "x": ("f64", -0.75),
    "y": ("u64", 2**63),
}
_LIMITS = tv.Limits(source_bytes=2**14, nesting=50, call_depth=100, steps=20_000, memory=2**20)
_ROOMY = tv.Limits(call_depth=100, steps=20_000, memory=2**20)
_SPACE = " \t\n\v\f\r"
_NUMERAL = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+))?")


def _in_order(value):
    """A set's order depends on where a NaN lies in memory."""
    if isinstance(value, set | frozenset):
        return "set", sorted(map(repr, value))
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in value.items()}
    return type(value)(map(_in_order, value)) if type(value) in (list, tuple) else value


def _outcome(program):
    try:
        return repr(_in_order(tv.to_python(program.run({name: INPUTS[name][1] for name in INPUTS}).outputs)))
    except tv.LimitError:
        raise
    except tv.Error as error:
        assert str(error)
        return REFUSED


def compiled_or_none(text):
    try:
        return tv.compile(
            text, {name: INPUTS[name][0] for name in tv.free_names(text) if name in INPUTS}, limits=_LIMITS
        )
    except tv.Error as error:
        assert str(error)
        return None


def check_source(text):
    """Text compiles or raises a tv.Error. What compiles prints as text with the same types and the same result."""
    if program := compiled_or_none(text):
        _check_printing(program)


def check_specializing(text):
    """The same, and with its first input fixed, or all of them, it keeps its result and still prints."""
    if not (program := compiled_or_none(text)):
        return
    _check_printing(program)
    for names in {tuple(program.inputs), tuple(program.inputs)[:1]}:
        with contextlib.suppress(tv.LimitError):
            try:
                residual = program.specialize({name: INPUTS[name][1] for name in names}).program
            except tv.Error:
                assert _outcome(program) is REFUSED
                continue
            outcome = _outcome(program)
            assert _outcome(residual) == outcome
            # To print what must fail, lengths are hidden from the checker, and so its type says less.
            _check_printing(residual, keeps_types=outcome is not REFUSED)


def _check_printing(program, keeps_types=True):
    verify(program._module)
    with contextlib.suppress(tv.LimitError):
        try:
            printed = program.to_source()
        except tv.UnsupportedError as error:
            assert "hides a built-in" in str(error)
            return
        again = tv.compile(printed, payload=program.payload, limits=_ROOMY)
        assert repr(again) == repr(program) or not keeps_types
        assert _outcome(again) == _outcome(program)


def check_type(text):
    """A type's name is refused, or gives the type that its own name gives."""
    try:
        type_ = tv.Type(text)
    except tv.Error as error:
        assert str(error)
    else:
        assert tv.Type(str(type_)) is type_


@functools.cache
def _compiled(source):
    return tv.compile(source, {"s": "str"})


def _read(source, text):
    try:
        return _compiled(source)(text)
    except tv.EvalError:
        return REFUSED


def _python_integer(text, low, high):
    if not (match := _NUMERAL.fullmatch(text.strip(_SPACE))):
        return REFUSED
    exponent = min(max(int(match[2] or 0), -2 * len(text)), 2 * len(text) + 40)
    value = Fraction(match[1]) * Fraction(10) ** exponent
    return int(value) if value.denominator == 1 and low <= value <= high else REFUSED


def _python_float(text):
    text = text.strip(_SPACE)
    if re.fullmatch(r"[+-]?(inf|infinity|nan)", text, re.I | re.A):
        return float(text)
    return float(text) if _NUMERAL.fullmatch(text) and math.isfinite(float(text)) else REFUSED


def _python_complex(text):
    if not text.isascii() or re.search("[_\x1c-\x1f]", text):
        return REFUSED
    try:
        value = complex(text)
    except ValueError:
        return REFUSED
    overflows = math.isinf(value.real) + math.isinf(value.imag) > text.lower().count("inf")
    return REFUSED if overflows else value


def _python_vec(text, read):
    if not (match := re.fullmatch(r"\[(.*)\]", text.strip(_SPACE), re.S)):
        return REFUSED
    parts = [part.strip(_SPACE) for part in match[1].split(",")] if match[1].strip(_SPACE) else []
    values = [read(part) if part[-1:].isdigit() else REFUSED for part in parts]
    return REFUSED if REFUSED in values else values


def check_number(text):
    """Numbers, vecs and bytes are read as Python reads them, and floats are written as it writes them."""
    for name, low, high in ("i64", -(2**63), 2**63 - 1), ("u8", 0, 255), ("u128", 0, 2**128 - 1):
        assert _read(f"s as {name}", text) == _python_integer(text, low, high)
    real = _python_float(text)
    assert repr(_read("s as f64", text)) == repr(real)
    if real is not REFUSED:
        assert _read("s as f64 as str", text) == repr(real)
        assert _read("format_f64(s as f64, len(s) % 1075)", text) == f"{real:.{len(text) % 1075}f}"
    if (narrow := _read("s as f32", text)) is not REFUSED and narrow == narrow:
        # Rounding twice can differ from rounding once, but only by one place.
        bits = [struct.unpack("i", struct.pack("f", min(abs(x), 3.4028234e38)))[0] for x in (narrow, real)]
        assert abs(bits[0] - bits[1]) <= 1
        assert _read("s as f32 as str as f32", text) == narrow
    assert repr(_read("s as c128", text)) == repr(_python_complex(text))
    assert repr(tv.to_python(_read("s as vec_f64", text))) == repr(_python_vec(text, _python_float))
    whole = functools.partial(_python_integer, low=-(2**63), high=2**63 - 1)
    assert tv.to_python(_read("s as vec_i64", text)) == _python_vec(text, whole)
    is_hexadecimal = re.fullmatch("([0-9a-fA-F]{2})*", text.strip(_SPACE))
    assert _read("s as bytes", text) == (bytes.fromhex(text) if is_hexadecimal else REFUSED)
    is_base64 = len(text) % 4 == 0 and re.fullmatch("[A-Za-z0-9+/]*={0,2}", text)
    assert _read("base64_decode(s)", text) == (base64.b64decode(text) if is_base64 else REFUSED)


def check_decimal(text):
    """A decimal is read exactly or refused, alike when running and when compiling, and written with its whole scale."""
    match = _NUMERAL.fullmatch(text.strip(_SPACE))
    exponent = min(max(int(match[2] or 0), -2 * len(text) - 40), 2 * len(text) + 40) if match else 0
    for precision, scale in (5, 2), (18, 0), (38, 19), (38, 38):
        name = f"decimal({precision}, {scale})"
        wanted = fitted(Fraction(match[1]) * Fraction(10) ** exponent, precision, scale) if match else None
        assert repr(_read(f"s as {name}", text)) == repr(REFUSED if wanted is None else wanted)
        try:
            assert tv.Type(name)._family.from_text(tv.Type(name), text).as_tuple() == wanted.as_tuple()
        except ValueError:
            assert wanted is None
        else:
            assert _read(f"s as {name} as str", text) == format(wanted, "f")
            assert _read(f"s as {name} as f64", text) == float(wanted)


_TIMES = (
    "date",
    "time",
    "datetime(ms)",
    "datetime(ns)",
    "datetime(us, 'Europe/Berlin')",
    "timedelta(s)",
    "timedelta(ns)",
)


@functools.cache
def _by_format(text):
    return tv.compile(text, {"s": "str", "f": "str"})


def check_time(text):
    """A time is read alike when running and when compiling. A format, before a bar, reads only as Python's does."""
    for name in _TIMES:
        type_ = tv.Type(name)
        try:
            wanted = type_._family.to_text(type_, type_._family.from_text(type_, text))
        except ValueError:
            wanted = REFUSED
        assert _read(f"s as {name} as str", text) == wanted
    format_, _, written = text.partition("|")
    with contextlib.suppress(tv.EvalError):
        _by_format("strftime(datetime(9999, 12, 31, 23), f)")(written, format_)
        found = _by_format("strptime(s, f)")(written, format_)
        # Python's lacks the shorthands.
        if not re.search("%[-_FTRDehntcxX]", format_):
            assert found == datetime.strptime(written, format_)


# The flag `t`, and a group's number in any form that `int` takes.
_ONLY_IN_OLD_PYTHONS = re.compile(r"\(\?\w*t|\\g<(?![0-9]{1,18}>|[A-Za-z]\w*>)")


@functools.cache
def _replacing():
    return tv.compile("regex_replace(s, p, new)", dict.fromkeys(["s", "p", "new"], "str"), limits=_ROOMY)


def check_pattern(text):
    """A pattern, and a replacement after a tilde, are refused by name or as by `re`, or else give what it gives."""
    pattern, _, new = text.partition("~")
    expression = patterns.compiled(pattern)
    new = new or (patterns.every_group(expression) if expression else "")
    # `re` could take for ever over longer ones.
    for subject in "", "ab1", "A é\n", pattern[-3:]:
        try:
            got = _replacing()(subject, pattern, new)
        except tv.LimitError:
            return
        except tv.EvalError as error:
            if re.search("not supported|too large", error.message) or _ONLY_IN_OLD_PYTHONS.search(text):
                return
            got = REFUSED
        try:
            wanted = expression.sub(new, subject) if expression else REFUSED
        except (re.error, IndexError):
            wanted = REFUSED
        # Python has `\z` from 3.14.
        assert got == wanted or "\\z" in pattern


def _not_standard(name):
    raise ValueError(name)


def check_json(text):
    """JSON is read and written as Python's module does, apart from what the manual lists as errors."""
    got = _read("s as json", text)
    try:
        expected = json.loads(text, parse_constant=_not_standard)
    except (ValueError, RecursionError):
        assert got is REFUSED or got["raw"] == text
        return
    if got is REFUSED:
        overflows = any(math.isinf(float(match[0])) for match in _NUMERAL.finditer(text))
        assert overflows or text.count("[") + text.count("{") > 500
        return
    written = json.dumps(expected, ensure_ascii=False, separators=(",", ":"))
    assert json.dumps(got, ensure_ascii=False, separators=(",", ":")) == written
    if expected is not None and not re.search("[\ud800-\udfff]", written):
        assert _read("to_json(s as json)", text) == written
        assert _read("s as json == to_json(s as json) as json", text) is True
    for target in "i128", "u8", "f32", "c128", "vec_f64", "vec_i8", "bytes", "str":
        _read(f"s as json as {target}", text)


_MEMBERS = "j.a.b", "j.a[1]", "j[0].a", "j.b > 1", "j.a as str", "j.a as i64", "j['é'] == 'é'", "j is None"


@functools.cache
def _on_json(source):
    return tv.compile(source, {"j": "json"})


def check_json_members(text):
    """The scanner, which reads a column's text where it lies, finds what Python's decoder does on a single call."""
    for source, document in itertools.product(_MEMBERS, (text, f'{{"a":{text},"b":2}}')):
        outcomes = []
        for given in document, np.array([document], "T"):
            try:
                outcomes.append(repr(tv.to_python(_on_json(source)(given))))
            except tv.EvalError:
                outcomes.append(REFUSED)
        assert outcomes[1] == (REFUSED if outcomes[0] is REFUSED else f"[{outcomes[0]}]")


TARGETS = {
    "source": check_source,
    "types": check_type,
    "numbers": check_number,
    "decimals": check_decimal,
    "times": check_time,
    "patterns": check_pattern,
    "json": check_json,
    "members": check_json_members,
}
