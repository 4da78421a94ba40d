"""The parameters of the kernels that take a zone or a format, laid out as `zones.h` and `formats.h` say."""

from __future__ import annotations

import functools
import re
import struct

import numpy as np

from tyval._base.errors import EvalError, shorten
from tyval._language.families.time.units import PER_SECOND
from tyval._language.families.time.zones import CYCLE, bounds_in, periods_of

AMBIGUOUS = "raise", "earliest", "latest", "not after the hint"
MISSING = "raise", "forward", "shift"
_BUCKET_BITS = 22
_PERIOD = np.dtype([("start", "i8"), ("offset", "i4"), ("name", "S12")])

_LONGEST_FORMAT = 200
_LONGEST_HEAD = 120
_WIDTHS = {
    "Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "I": 2, "M": 2, "S": 2, "f": 6, "j": 3, "a": 3, "A": 9, "b": 3, "B": 9,
    "p": 2, "z": 7, "G": 4, "V": 2, "U": 2, "W": 2, "u": 1, "w": 1, "Z": 12,
}  # fmt: skip
"""The most bytes that each directive writes."""
_OWN_WIDTHS = {".": 10, ":": 9}
"""For ISO 8601: a fraction if there is one, and an offset with colons if there is a zone."""
_READABLE = "YymdHIMSfjaAbBpz"
_IN_HEAD = "YmdHMS"
_SHORTHANDS = {
    "F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "X": "%H:%M:%S", "x": "%m/%d/%y", "e": "%_d",
    "c": "%a %b %_d %H:%M:%S %Y", "h": "%b", "n": "\n", "t": "\t",
}  # fmt: skip
_PADDINGS = {"": "0", "-": "-", "_": " "}
_LITERAL, _SPACES = "=", " "

Step = tuple[str, int]


@functools.lru_cache(maxsize=1024)
def _table(zone: str) -> tuple[int, int, int, int, bytes]:
    periods, repeats_after = periods_of(zone or "UTC")
    table = np.array([*periods, (2**63 - 1, *periods[-1][1:])], _PERIOD)
    first, last = periods[min(1, len(periods) - 1)].start, repeats_after or periods[-1].start
    table["start"][0] = -(2**63)
    buckets = np.searchsorted(table["start"], np.arange(first, last + 1, 2**_BUCKET_BITS), "right") - 1
    data = table.tobytes() + buckets.astype("u2").tobytes()
    return first, last, CYCLE if repeats_after else 0, len(table), data + bytes(-len(data) % 8)


def frame(unit: str, zone: str) -> bytes:
    *reach, data = _table(zone)
    head = struct.Struct("9q")
    return (
        head.pack(PER_SECOND[unit], *bounds_in(unit, zone or "UTC"), bool(zone), *reach, head.size + len(data)) + data
    )


def choosing(unit: str, zone: str, ambiguous: str, missing: str, has_hint: int) -> bytes:
    return frame(unit, zone) + struct.pack("3q", AMBIGUOUS.index(ambiguous), MISSING.index(missing), has_hint)


def writing(unit: str, zone: str, format_: str, is_own: int) -> bytes:
    return frame(unit, zone) + _packed(steps_to_write(format_, bool(is_own)))


def reading(zone: str, format_: str) -> bytes:
    steps = steps_to_read(format_)
    if has_offset(steps) and not zone:
        raise EvalError("a format with %z must be a constant, since it gives the result a zone")
    return frame("us", zone) + _packed(steps)


def steps_to_write(format_: str, is_own: bool = False) -> list[Step]:
    if len(format_) > _LONGEST_FORMAT:
        raise EvalError(f"a format has at most {_LONGEST_FORMAT} characters, and this one has {len(format_):,}")
    steps: list[Step] = []
    for piece in re.finditer(r"%([-_]?)(.?)|[^%]+", format_, re.DOTALL):
        padding, letter = piece.groups()
        if letter is None or piece[0] == "%%":
            steps += [(_LITERAL, byte) for byte in (letter or piece[0]).encode()]
        elif letter in _SHORTHANDS and not padding:
            steps += steps_to_write(_SHORTHANDS[letter])
        elif letter in _WIDTHS or (is_own and letter in _OWN_WIDTHS):
            steps.append((letter, ord(_PADDINGS[padding])))
        else:
            raise EvalError(f"{shorten(piece[0])} is no directive; a per cent sign is written %%")
    return steps


def steps_to_read(format_: str) -> list[Step]:
    steps: list[Step] = []
    for letter, byte in steps_to_write(format_):
        if letter == _LITERAL and bytes([byte]).isspace():
            steps += [(_SPACES, byte)] * (not steps or steps[-1][0] != _SPACES)
            continue
        if letter not in _READABLE + _LITERAL:
            raise EvalError(f"strptime does not read %{letter}; it reads {' '.join(f'%{one}' for one in _READABLE)}")
        steps.append((letter, byte if letter == _LITERAL else ord("0")))
    for letters in "Yy", "mbBj", "HI", "dj", *"MSfpz":
        if len(found := [f"%{letter}" for letter, _ in steps if letter in letters]) > 1:
            raise EvalError(f"{found[0]} and {found[1]} in one format read the same part")
    return steps


def has_offset(steps: list[Step]) -> bool:
    return any(letter == "z" for letter, _ in steps)


def _packed(steps: list[Step]) -> bytes:
    head, slack, slots, count = bytearray(), bytearray(), [], 0
    for letter, byte in steps:
        is_number = letter in _IN_HEAD and byte == ord("0")
        if len(head) >= _LONGEST_HEAD or not (is_number or letter in (_LITERAL, _SPACES)):
            break
        slots += [(letter, len(head))] * is_number
        head += b"0" * _WIDTHS[letter] if is_number else bytes([byte])
        slack += bytes([9 * is_number]) * (len(head) - len(slack))
        count += 1
    longest = sum((_WIDTHS | _OWN_WIDTHS).get(letter, 1) for letter, _ in steps)
    pairs = bytes(number for letter, byte in (*steps, *slots) for number in (ord(letter), byte))
    return struct.pack("5i", longest, len(head), len(slots), len(steps), count) + pairs + head + slack
