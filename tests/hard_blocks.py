"""Matrices whose rows try a scaled format: zeros, ties, the edges of binades, and every magnitude."""

import numpy as np

COLUMNS = 256


def ordinary():
    """Noise, over magnitudes that an `f16` scale can follow."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((48, COLUMNS)) * 2.0 ** rng.uniform(-8, 8, (48, 1))
    x[0], x[1], x[2], x[3, 7:], x[4, ::2] = 0, abs(x[1]), -abs(x[2]), 0, -0.0
    x[5], x[6] = -0.0, 3
    return x.astype("f4")


def ties():
    """Rows whose peaks make the scale a simple number, with values on the midpoints of codes and next to them."""
    rng, rows = np.random.default_rng(1), []
    for peak in 6, 7, 7.5, 8, 15, 28, 127, 127.5, 448, 57344:
        top = 2.0 ** np.floor(np.log2(peak))
        for step in 0.25, 0.5, top / 16, top / 8:
            row = rng.integers(-int(peak / step), int(peak / step) + 1, COLUMNS) * step
            row[rng.integers(0, 8) :: 16], row[rng.integers(8, 16) :: 16] = rng.permutation([peak, -peak])
            rows.append(row)
    x = np.array(rows, "f4")
    nudged = [
        np.where(abs(x) == abs(x).max(1, keepdims=True), x, np.nextafter(x, np.float32(to))) for to in (-1e9, 1e9)
    ]
    return np.concatenate([x, x * np.float32(0.3), *nudged])


def edges(exponents):
    """Peaks at, just under and just over the places where a rule moves to the next power of two."""
    marks = np.array([1, 1.5, 1.75, 1.875, 1.9375], "f4").view("i4")
    peaks = (marks[:, None] + np.array([-1, 0, 1, 2, 3, 6, 12, 24, 50], "i4")).view("f4").reshape(-1)
    peaks = (peaks * 2.0 ** np.array(exponents)[:, None]).astype("f4").reshape(-1, 1)
    row = np.random.default_rng(2).uniform(-1, 1, COLUMNS).astype("f4")
    row[::16] = 1
    return peaks * row


def spread(least, most):
    """A row for each exponent, whose peaks are just below that power of two."""
    exponents = np.arange(least, most + 1)[:, None]
    noise = np.random.default_rng(3).uniform(-0.99, 0.99, (len(exponents), COLUMNS))
    return (noise * 2.0**exponents).astype("f4")
