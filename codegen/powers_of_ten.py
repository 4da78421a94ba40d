"""Writes the table that decimal parsing and formatting share.

Usage: powers_of_ten.py HEADER.h
"""

from __future__ import annotations

import sys
from fractions import Fraction

from table import write_if_changed

# Parsing goes down to 19 digits below the smallest f64, and formatting scales that value up to 1.
LOWEST, HIGHEST = -343, 324


def leading_bits(exponent: int) -> int:
    """The first 128 bits of 10**exponent, rounded down."""
    scaled = int(Fraction(10) ** exponent * 2**2048)
    return scaled >> (scaled.bit_length() - 128)


def main(path: str) -> None:
    powers = [leading_bits(exponent) for exponent in range(LOWEST, HIGHEST + 1)]
    lines = [
        "/* Generated. The first 128 bits of each power of ten, the high word first. */",
        "#include <stdint.h>",
        f"enum {{ TV_LOWEST_POWER = {LOWEST} }};",
        "static const uint64_t tv_powers_of_ten[][2] = {",
        *(f"    {{{power >> 64:#x}u, {power % 2**64:#x}u}}," for power in powers),
        "};",
        f"static const uint64_t tv_whole_powers_of_ten[] = {{{', '.join(f'{10**n}u' for n in range(20))}}};\n",
    ]
    write_if_changed(path, "\n".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
