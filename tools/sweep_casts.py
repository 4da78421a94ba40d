"""Checks the casts of all 2**32 f32 values to bf16, f16, f8e4m3fn and f8e5m2, in codes and in flags.

The oracle is too slow to ask about each value. Its answer can change only at one of the target's values or a
quarter of the way between two, so it is asked once for each such point and once for each stretch between them.
"""

import argparse
import sys
import time
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

import tyval as tv

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from oracles.rounding import ANY_NAN, DETERMINISTIC_ROUNDINGS, FLOATS, Float, two_to

TARGETS = ("bf16", "f16", "f8e4m3fn", "f8e5m2")
CHUNK = 2**20
F32 = FLOATS["f32"]


def stretch_starts(target: Float) -> np.ndarray:
    """The f32 codes at which the outcome may change, in order, ending with 2**32."""
    points = {F32.greatest_code + 1}
    for code in range(target.greatest_code + 1):
        exponent = max((code >> target.mantissa_bits) - target.bias, target.least_normal_exponent)
        quarter = two_to(exponent - target.mantissa_bits - 2)
        points.update(F32.cast(target.value(code) + count * quarter, "up")[0][0] for count in range(5))
    starts = {sign + point + step for sign in (0, F32.sign_code) for point in points for step in (0, 1)}
    return np.array(sorted(starts | set(range(0, 2**32 + 1, CHUNK))))


def mismatch(name: str, bounds: np.ndarray, sources: np.ndarray, rounding: str) -> str | None:
    """Describes the first fault in a chunk, whose stretches start at `bounds`."""
    target = FLOATS[name]
    starts = bounds[:-1] - bounds[0]
    outcomes = np.array([target.cast(F32.value(int(start)), rounding) for start in bounds[:-1]], "i4")
    for index, policy in enumerate(target.policies):
        codes, flags = outcomes[:, index].T
        result, status = tv.cast(sources, name, rounding=rounding, overflow=policy, return_status=True)
        got_codes = result.view(f"u{target.bits // 8}")
        if (codes == ANY_NAN).any() and first_wrong(got_codes, starts, got_codes[starts]) is not None:
            got_codes = spelled_as_oracle(name)[got_codes]
        got_flags = tv.cast_flags(sources, name, rounding=rounding, overflow=policy)
        # A stretch whose first code is any NaN is expected to keep that code.
        is_nan = (codes == ANY_NAN) & (spelled_as_oracle(name)[got_codes[starts]] == ANY_NAN)
        for what, got, expected in (
            ("code", got_codes, np.where(is_nan, got_codes[starts], codes)),
            ("flags", got_flags, flags),
        ):
            if (row := first_wrong(got, starts, expected)) is not None:
                return f"{policy}: f32 {bounds[0] + row:#010x} gave the wrong {what}, {got[row]:#x}"
        if status.value != np.bitwise_or.reduce(flags):
            return f"{policy}: the chunk from f32 {bounds[0]:#010x} has the wrong status, {status}"
    return None


@cache
def spelled_as_oracle(name: str) -> np.ndarray:
    """Each code, or ANY_NAN in its place. The last code of each target is a NaN, so ANY_NAN indexes itself."""
    values = map(FLOATS[name].value, range(2 ** FLOATS[name].bits))
    return np.array([code if value == value else ANY_NAN for code, value in enumerate(values)], "i4")


def first_wrong(got: np.ndarray, starts: np.ndarray, expected: np.ndarray) -> int | None:
    """The first row that differs from what its stretch expects."""
    changes = got[1:] != got[:-1]
    changes[starts[1:] - 1] = False
    if not changes.any() and (got[starts] == expected).all():
        return None
    return int((got != np.repeat(expected, np.diff(starts, append=got.size))).argmax())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--roundings", nargs="+", choices=DETERMINISTIC_ROUNDINGS, default=DETERMINISTIC_ROUNDINGS)
    parser.add_argument("--stride", type=int, default=1, help="check one chunk of 2**20 values in this many")
    arguments = parser.parse_args()

    failed = False
    for name in arguments.targets:
        began = time.perf_counter()
        starts = stretch_starts(FLOATS[name])
        chunks = list(pairwise(np.searchsorted(starts, np.arange(0, 2**32 + 1, CHUNK))))
        problems = []
        for first, last in chunks[:: arguments.stride]:
            bounds = starts[first : last + 1]
            sources = np.arange(bounds[0], bounds[-1], dtype="u4").view("f4")
            for rounding in arguments.roundings:
                if problem := mismatch(name, bounds, sources, rounding):
                    problems.append(f"{rounding}, {problem}")
        verdict = f"{len(problems)} faults, the first under {problems[0]}" if problems else "ok"
        print(f"{name}: {verdict} ({time.perf_counter() - began:.0f} s)", flush=True)
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
