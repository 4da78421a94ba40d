"""Checks the casts of all 2**32 f32 values to bf16, f16, f8e4m3fn and f8e5m2, in codes and in flags.

The oracle is too slow to ask about each value. Its answer can change only at one of the target's values or a
quarter of the way between two, so it is asked once for each such point and once for each stretch between them.
"""

import argparse
import sys
import time
from collections.abc import Iterator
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


def mismatches(name: str, starts: np.ndarray, rounding: str, stride: int) -> Iterator[str]:
    """Describes the first wrong value of each chunk that has one."""
    target = FLOATS[name]
    code_type = np.dtype(f"u{target.bits // 8}")
    is_nan = np.array([value != value for value in map(target.value, range(2**target.bits))])
    chunks = list(pairwise(np.searchsorted(starts, np.arange(0, 2**32 + 1, CHUNK))))
    for first, last in chunks[::stride]:
        bounds = starts[first : last + 1]
        sources = np.arange(bounds[0], bounds[-1], dtype="u4").view("f4")
        outcomes = np.array([target.cast(F32.value(int(start)), rounding) for start in bounds[:-1]], "i4")
        for index, policy in enumerate(target.policies):
            codes = np.repeat(outcomes[:, index, 0], np.diff(bounds))
            flags = np.repeat(outcomes[:, index, 1].astype("u1"), np.diff(bounds))
            result, status = tv.cast(sources, name, rounding=rounding, overflow=policy, return_status=True)
            got_codes = result.view(code_type)
            got_flags = tv.cast_flags(sources, name, rounding=rounding, overflow=policy)

            wrong = got_codes != codes
            if wrong.any():
                wrong &= ~(is_nan[got_codes] & (codes == ANY_NAN))
            wrong |= got_flags != flags
            if wrong.any():
                row = wrong.argmax()
                yield (
                    f"{policy}: f32 {bounds[0] + row:#010x} gave code {got_codes[row]:#x} and flags {got_flags[row]}, "
                    f"not {codes[row]:#x} and {flags[row]}"
                )
            elif status.value != np.bitwise_or.reduce(flags):
                yield f"{policy}: the chunk from f32 {bounds[0]:#010x} has the wrong status, {status}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--roundings", nargs="+", choices=DETERMINISTIC_ROUNDINGS, default=DETERMINISTIC_ROUNDINGS)
    parser.add_argument("--stride", type=int, default=1, help="check one chunk of 2**20 values in this many")
    arguments = parser.parse_args()

    failed = False
    for name in arguments.targets:
        starts = stretch_starts(FLOATS[name])
        for rounding in arguments.roundings:
            began = time.perf_counter()
            problems = list(mismatches(name, starts, rounding, arguments.stride))
            verdict = f"{len(problems)} wrong chunks, the first under {problems[0]}" if problems else "ok"
            print(f"{name} {rounding}: {verdict} ({time.perf_counter() - began:.0f} s)", flush=True)
            failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
