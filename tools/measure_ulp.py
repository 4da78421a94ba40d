"""Print the table of measured errors that docs/maths.md holds.

NumPy, in a wider type, picks the worst results of a long sweep, and mpmath then measures those.
"""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tyval

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from oracles.maths import FUNCTIONS, worst_error

BATCH = 250_000
SUSPECTS_PER_BATCH = 20
UNSCREENED_PER_BATCH = 2_500


def in_double(function: Callable[[float], float]) -> Callable[[np.ndarray], np.ndarray]:
    return np.vectorize(function, otypes=[float])


ESTIMATES: dict[str, Callable[..., np.ndarray]] = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
}
DOUBLE_ONLY_ESTIMATES = {
    "erf": in_double(math.erf),
    "gelu": in_double(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
}


def suspects(name: str, arguments: list[np.ndarray], results: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows that look worst, or random ones where nothing wider than the result can estimate it."""
    info = np.finfo(results.dtype)
    wider = np.float64 if name in DOUBLE_ONLY_ESTIMATES or results.dtype == np.float32 else np.longdouble
    if np.finfo(wider).nmant <= info.nmant:
        return rng.choice(results.size, UNSCREENED_PER_BATCH)
    estimate = (ESTIMATES | DOUBLE_ONLY_ESTIMATES).get(name) or getattr(np, name)
    with np.errstate(all="ignore"):
        expected = estimate(*(column.astype(wider) for column in arguments))
        exponents = np.frexp(np.maximum(np.abs(expected), info.smallest_normal))[1]
        errors = np.ldexp(np.abs(results - expected), info.nmant + 1 - exponents)
        errors[np.isinf(results) & (results == expected.astype(results.dtype))] = 0
    return np.argpartition(errors, -SUSPECTS_PER_BATCH)[-SUSPECTS_PER_BATCH:]


def measure(name: str, dtype: type, batches: int) -> tuple[float, tuple[float, ...]]:
    function = FUNCTIONS[name]
    rng = np.random.default_rng(0)
    found = []
    for _ in range(batches):
        arguments = function.sample(rng, dtype, BATCH)
        results = tyval.evaluate(function.source, function.operands(arguments))
        rows = suspects(name, arguments, results, rng)
        found.append(worst_error(function, [column[rows] for column in arguments], results[rows]))
    return max(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FUNCTIONS), help="functions to measure (default: all)")
    parser.add_argument("--batches", type=int, default=40, help=f"batches of about {BATCH:,} arguments")
    parser.add_argument("--where", action="store_true", help="also print the worst arguments")
    options = parser.parse_args()
    print("| Function | Promised | `f32` | `f64` |\n|---|---|---|---|")
    for name in options.names:
        cells = []
        for dtype in (np.float32, np.float64):
            error, arguments = measure(name, dtype, options.batches)
            cells.append(f"{np.ceil(error * 100) / 100:.2f}" + (f" at {arguments}" if options.where else ""))
        print(f"| `{name}` | {FUNCTIONS[name].bound} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
