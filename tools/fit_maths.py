"""Fit the polynomials of the maths kernels, and print the header that holds them.

python tools/fit_maths.py f32 > pkg/tyval/_core/kernels/maths/coefficients_f32.h
python tools/fit_maths.py f64 > pkg/tyval/_core/kernels/maths/coefficients_f64.h
"""

import argparse
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mpmath import mp, mpf

mp.dps = 100

PRECISION = {"f32": 24, "f64": 53}
NODES = 240
REWEIGHTINGS = 12
LOG_TABLE_SIZE = 32
TWO_OVER_PI_WORDS = 19

HALF_LN2 = 0.3467
QUARTER_TURN = {"f32": 0.7885, "f64": 0.7855}  # past pi/4, since the quadrant comes from a rounded product
ERF_SATURATES = {"f32": 4, "f64": 6}
GELU_VANISHES = {"f32": 15, "f64": 39}
GELU_PIVOT = 4
GELU_SHIFT = 1


@dataclass(frozen=True)
class Fit:
    """A polynomial that approximates `target`, where `weight` turns its error into the result's relative error."""

    name: str
    meaning: str
    terms: int
    interval: tuple[float, float]
    target: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]


def normal_tail(u: mpf) -> mpf:
    """The normal distribution's upper tail, with its decay divided out so that it is nearly constant."""
    a = GELU_PIVOT * (1 + u) / (1 - u)
    return mp.ncdf(-a) * mp.exp(a * a / 2) * (a + GELU_SHIFT)


def odd_tail(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    """P, where function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def fits(kind: str) -> list[Fit]:
    def terms(f32: int, f64: int) -> int:
        return f32 if kind == "f32" else f64

    octave = (-HALF_LN2, HALF_LN2)
    quadrant = (0, QUARTER_TURN[kind] ** 2)
    gelu_end = (GELU_VANISHES[kind] - GELU_PIVOT) / (GELU_VANISHES[kind] + GELU_PIVOT)
    # fmt: off
    return [
        Fit("EXP", "exp(r) = 1 + r + r^2 P(r)", terms(5, 10), octave,
            lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r)),
        Fit("EXP2", "2^r = 1 + r ln 2 + r^2 P(r)", terms(5, 10), (-0.5, 0.5),
            lambda r: (2**r - 1 - r * rounded(mp.ln2, PRECISION[kind])) / r**2, lambda r: r**2 / 2**r),
        Fit("EXPM1", "expm1(r) = r + r^2/2 + r^3 P(r)", terms(5, 10), octave,
            lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3, lambda r: r**2),
        Fit("TANH", "expm1(2r)/2 = r + r^2 P(r)", terms(5, 10), (-HALF_LN2 / 2, HALF_LN2 / 2),
            lambda r: (mp.expm1(2 * r) / 2 - r) / r**2, abs),
        Fit("LOG", "2 arctanh(s) = 2s + s^3 P(s^2)", terms(3, 7), (0, 0.02944),
            lambda z: 2 * odd_tail(mp.atanh)(z), lambda z: z / 2),
        Fit("POW_LOG", "log1p(r) = r - r^2/2 + r^3 P(r)", terms(4, 9), (-log_table_reach(), log_table_reach()),
            lambda r: (mp.log1p(r) - r + r**2 / 2) / r**3, lambda r: r**2),
        Fit("SIN", "sin(r) = r + r^3 P(r^2)", terms(3, 6), quadrant, odd_tail(mp.sin), abs),
        Fit("TAN_SIN", "the same, closer", terms(4, 7), quadrant, odd_tail(mp.sin), abs),
        Fit("COS", "cos(r) = 1 - r^2/2 + r^4 P(r^2)", terms(3, 6), quadrant,
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, lambda z: z**2),
        Fit("ARCSIN", "arcsin(x) = x + x^3 P(x^2)", terms(6, 13), (0, 0.25), odd_tail(mp.asin), abs),
        Fit("ARCTAN", "arctan(x) = x + x^3 P(x^2)", terms(6, 13), (0, 0.25), odd_tail(mp.atan), abs),
        Fit("CBRT", "cbrt(1 + f) = P(f), to half the precision", terms(5, 10), (-0.293, 0.4143),
            lambda f: mp.cbrt(1 + f), lambda f: 1),
        Fit("ERF_NEAR", "erf(x) = x + x P(x^2)", terms(7, 12), (0, 1),
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: 1),
        Fit("ERF_FAR", "erfc(1 + t) = 2^P(t)", terms(7, 18), (0, ERF_SATURATES[kind] - 1),
            lambda t: mp.log(mp.erfc(1 + t), 2), lambda t: mp.erfc(1 + t) * mp.ln2),
        Fit("NORMAL_TAIL", "Phi(-a) = exp(-a^2/2) P(u) / (a + GELU_SHIFT), u = (a - GELU_PIVOT) / (a + GELU_PIVOT)",
            terms(12, 24), (-1, gelu_end), normal_tail, lambda u: 1 / normal_tail(u)),
    ]
    # fmt: on


def rounded(value: mpf, precision: int) -> mpf:
    with mp.workprec(precision):
        return +value


def solve(fit: Fit, precision: int) -> tuple[list[mpf], mpf]:
    """Return the coefficients, lowest first, and the largest weighted error.

    Least squares, reweighted by the error (Lawson's iteration), tends to the minimax fit. The coefficients are then
    rounded one at a time, so that the later ones make up for the rounding of the earlier.
    """
    low, high = map(mpf, fit.interval)
    nodes = [(low + high + (high - low) * mp.cospi(mpf(2 * i + 1) / (2 * NODES))) / 2 for i in range(NODES)]
    targets = [fit.target(x) for x in nodes]
    weights = [abs(fit.weight(x)) for x in nodes]
    powers = [[x**k for x in nodes] for k in range(2 * fit.terms - 1)]

    def errors(coefficients: list[mpf]) -> list[mpf]:
        values = [mp.fdot(coefficients, column) for column in zip(*powers[: fit.terms], strict=True)]
        return [abs(value - target) * weight for value, target, weight in zip(values, targets, weights, strict=True)]

    def complete(fixed: list[mpf], emphasis: list[mpf]) -> list[mpf]:
        moments = [mp.fdot(emphasis, row) for row in powers]
        emphasised = [e * target for e, target in zip(emphasis, targets, strict=True)]
        free = range(len(fixed), fit.terms)
        gram = mp.matrix([[moments[i + j] for j in free] for i in free])
        right = [mp.fdot(emphasised, powers[i]) - mp.fdot(fixed, moments[i : i + len(fixed)]) for i in free]
        return [*fixed, *mp.lu_solve(gram, right)]

    emphasis = [weight**2 for weight in weights]
    for _ in range(REWEIGHTINGS):
        misses = errors(complete([], emphasis))
        worst = max(misses)
        emphasis = [e * (miss / worst + 0.1) for e, miss in zip(emphasis, misses, strict=True)]
    coefficients: list[mpf] = []
    for index in range(fit.terms):
        coefficients.append(rounded(complete(coefficients, emphasis)[index], precision))
    return coefficients, max(errors(coefficients))


def log_table_start() -> mpf:
    """Where the table's octave starts: 1 lies in the middle of a cell, counting in representable numbers."""
    return 1 - mpf(LOG_TABLE_SIZE // 2 + 0.5) / (2 * LOG_TABLE_SIZE)


def log_table_cells() -> Iterator[tuple[mpf, mpf, mpf]]:
    """Yield each cell's ends and an inverse so short that `m * inverse - 1` is exact throughout the cell."""

    def edge(index: int) -> mpf:
        value = log_table_start() + mpf(index) / (2 * LOG_TABLE_SIZE)
        return value if value < 1 else 2 * value - 1

    for index in range(LOG_TABLE_SIZE):
        low, high = edge(index), edge(index + 1)
        steps = LOG_TABLE_SIZE if low < 1 else 2 * LOG_TABLE_SIZE
        # Beside 1, any other inverse would leave a reduced argument larger than the logarithm itself.
        is_beside_one = abs((low + high) / 2 - 1) < 0.75 / LOG_TABLE_SIZE
        yield low, high, mpf(1) if is_beside_one else mp.nint(2 * steps / (low + high)) / steps


def log_table_reach() -> float:
    reach = max(max(1 - low * inverse, high * inverse - 1) for low, high, inverse in log_table_cells())
    assert reach <= 1 / LOG_TABLE_SIZE, "the reduced argument would not be exact"
    return float(reach)


def literal(value: mpf, kind: str) -> str:
    digits, exponent = float(rounded(mpf(value), PRECISION[kind])).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if kind == 'f32' else ''}"


def array(declaration: str, items: list[str]) -> str:
    body = textwrap.fill(", ".join(items) + ",", 120, initial_indent="    ", subsequent_indent="    ")
    return f"static const {declaration} = {{\n{body}\n}};"


def constants(kind: str) -> Iterator[str]:
    precision = PRECISION[kind]

    def on_grid(value: mpf) -> mpf:
        """Round so coarsely that adding any exponent's multiple of such a value is exact."""
        grid = 2 ** (precision - (8 if kind == "f32" else 11))
        return mp.nint(value * grid) / grid

    def parts(name: str, value: mpf, suffixes: tuple[str, ...] = ("_HI", "_LO")) -> Iterator[str]:
        for suffix in suffixes:
            yield f"#define {name}{suffix} {literal(value, kind)}"
            value -= rounded(value, precision)

    yield "/* A constant in parts is their sum. A SHORT part times any exponent is exact. */"
    yield from parts("LN2", +mp.ln2)
    yield from parts("LOG2_E", 1 / mp.ln2)
    yield from parts("LOG10_E", 1 / mp.ln10)
    yield from parts("HALF_PI", mp.pi / 2, ("_HI", "_LO", "_LOWEST"))
    singles = {
        "LN2_SHORT": on_grid(mp.ln2),
        "LN2_REST": mp.ln2 - on_grid(mp.ln2),
        "LOG10_2_SHORT": on_grid(mp.log10(2)),
        "LOG10_2_REST": mp.log10(2) - on_grid(mp.log10(2)),
        "TWO_OVER_PI": 2 / mp.pi,
        "SQRT_HALF": mp.sqrt(0.5),
        "CBRT_TWO": mp.cbrt(2),
        "CBRT_HALF": mp.cbrt(0.5),
        "ERF_SATURATES": ERF_SATURATES[kind],
        "GELU_VANISHES": GELU_VANISHES[kind],
        "GELU_PIVOT": GELU_PIVOT,
        "GELU_SHIFT": GELU_SHIFT,
        "LOG_TABLE_START": log_table_start(),
    }
    for name, value in singles.items():
        yield f"#define {name} {literal(value, kind)}"

    inverses = [inverse for _, _, inverse in log_table_cells()]
    logs = [-mp.log(inverse) for inverse in inverses]
    yield "\n/* For each cell of an octave: a short inverse of its middle, and minus the logarithm of that. */"
    columns = {"INVERSE": inverses, "SHORT": [on_grid(v) for v in logs], "REST": [v - on_grid(v) for v in logs]}
    for name, column in columns.items():
        yield array(f"real LOG_TABLE_{name}[{LOG_TABLE_SIZE}]", [literal(value, kind) for value in column])

    count = TWO_OVER_PI_WORDS if kind == "f64" else 5
    with mp.workprec(64 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * count))
    words = [f"0x{bits >> 64 * index & (2**64 - 1):016x}" for index in range(count, -1, -1)]
    yield "\n/* 2/pi in base 2^64, from its whole part on. */"
    yield array("uint64_t TWO_OVER_PI_WORDS[]", words)


def header(kind: str) -> Iterator[str]:
    guard = f"TYVAL_MATHS_COEFFICIENTS_{kind.upper()}_H"
    yield f"/* Printed by `python tools/fit_maths.py {kind}`; do not edit. Coefficients run from the lowest power. */"
    yield f"#ifndef {guard}\n#define {guard}\n"
    yield from constants(kind)
    for fit in fits(kind):
        coefficients, error = solve(fit, PRECISION[kind])
        yield f"\n/* {fit.meaning}; error 2^{float(mp.log(error, 2)):.1f} */"
        yield array(f"real {fit.name}_TERMS[]", [literal(value, kind) for value in coefficients])
    yield "\n#endif"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=PRECISION)
    print("\n".join(header(parser.parse_args().kind)))


if __name__ == "__main__":
    main()
