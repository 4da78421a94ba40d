"""What each real maths function should give, from mpmath, and arguments that cover its whole range."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf

PRECISION = 160
Sampler = Callable[[np.random.Generator, type, int], list[np.ndarray]]


@dataclass(frozen=True)
class Function:
    source: str
    exact: Callable[..., mpf]
    sample: Sampler
    bound: int = 1

    def operands(self, arguments):
        return dict(zip("xy", arguments, strict=False))


def any_finite(rng, dtype, count):
    """Uniform over the bit patterns, so every exponent is as likely, subnormals included."""
    unsigned = f"u{np.dtype(dtype).itemsize}"
    bits = rng.integers(1, np.array(np.inf, dtype).view(unsigned), count, dtype=unsigned)
    return bits.view(dtype) * rng.choice(np.array([-1, 1], dtype), count)


def spread(rng, count, lowest, highest):
    """Either sign, with a uniform exponent."""
    return rng.choice([-1, 1], count) * 2 ** rng.uniform(lowest, highest, count)


def mixed(rng, dtype, count):
    info = np.finfo(dtype)
    limit = -np.log2(float(info.smallest_subnormal)) + 2
    part = count // 8
    pieces = [
        any_finite(rng, dtype, part),
        spread(rng, part, -info.nmant - 4, 0),
        spread(rng, part, -3, info.nmant),
        rng.choice([-1, 1], part) * (1 + spread(rng, part, -info.nmant, -1)),
        rng.uniform(-1, 1, part),
        rng.uniform(-2, 2, part),
        rng.uniform(-8, 8, part),
        rng.uniform(-1, 1, part) * rng.choice([np.sqrt(2 * limit), limit], part),
    ]
    return np.concatenate(pieces).astype(dtype)


def between(low=-np.inf, high=np.inf):
    def sample(rng, dtype, count):
        x = mixed(rng, dtype, count)
        x = np.where(x > low, x, -x)
        return [x[(x > low) & (x < high)]]

    return sample


def angles(rng, dtype, count):
    """Also the neighbours of multiples of pi/2, where the reduction cancels."""
    beside_multiples = np.rint(spread(rng, count // 4, 0, np.finfo(dtype).nmant)) * np.arccos(np.longdouble(0))
    hardest = np.ldexp(6381956970095103, 797) if dtype is np.float64 else np.ldexp(16367173, 72)
    return [np.concatenate([mixed(rng, dtype, count), beside_multiples.astype(dtype), [dtype(hardest)]])]


def points(rng, dtype, count):
    x = mixed(rng, dtype, count)
    with np.errstate(over="ignore"):
        similar = (x * spread(rng, x.size, -3, 3)).astype(dtype)
    y = np.where((rng.random(x.size) < 0.5) & np.isfinite(similar) & (similar != 0), similar, rng.permutation(x))
    return [x, y]


def powers(rng, dtype, count):
    """Exponents that spread the results over the whole range, whatever the base. Bases near 1 magnify errors most."""
    x = np.concatenate([np.abs(mixed(rng, dtype, count)), rng.uniform(0.9, 1.1, count // 2).astype(dtype)])
    x = x[(x != 1) & (x != 0)]
    reach = rng.choice([4, 4 - np.log2(float(np.finfo(dtype).smallest_subnormal))], x.size)
    y = (rng.uniform(-1, 1, x.size) * reach / np.log2(x.astype(float))).astype(dtype)
    negative = rng.random(x.size) < 0.2
    return [np.where(negative, -x, x), np.where(negative, np.rint(y), y)]


def tamed(x):
    """Spare mpmath arguments whose results are far out of range anyway."""
    return max(min(x, 5000), -5000)


ANY, POSITIVE, UNIT = between(), between(0), between(-1, 1)

FUNCTIONS = {
    "exp": Function("exp(x)", lambda x: mp.exp(tamed(x)), ANY),
    "exp2": Function("exp2(x)", lambda x: mp.power(2, tamed(x)), ANY),
    "expm1": Function("expm1(x)", lambda x: mp.expm1(tamed(x)), ANY),
    "log": Function("log(x)", mp.log, POSITIVE),
    "log2": Function("log2(x)", lambda x: mp.log(x, 2), POSITIVE),
    "log10": Function("log10(x)", mp.log10, POSITIVE),
    "log1p": Function("log1p(x)", mp.log1p, between(-1)),
    "sin": Function("sin(x)", mp.sin, angles),
    "cos": Function("cos(x)", mp.cos, angles),
    "tan": Function("tan(x)", mp.tan, angles),
    "arcsin": Function("arcsin(x)", mp.asin, UNIT),
    "arccos": Function("arccos(x)", mp.acos, UNIT),
    "arctan": Function("arctan(x)", mp.atan, ANY),
    "arctan2": Function("arctan2(x, y)", mp.atan2, points),
    "sinh": Function("sinh(x)", lambda x: mp.sinh(tamed(x)), ANY),
    "cosh": Function("cosh(x)", lambda x: mp.cosh(tamed(x)), ANY),
    "tanh": Function("tanh(x)", lambda x: mp.tanh(tamed(x)), ANY, bound=3),
    "arcsinh": Function("arcsinh(x)", mp.asinh, ANY),
    "arccosh": Function("arccosh(x)", mp.acosh, between(1)),
    "arctanh": Function("arctanh(x)", mp.atanh, UNIT),
    "pow": Function("x ** y", mp.power, powers),
    "cbrt": Function("cbrt(x)", lambda x: mp.sign(x) * mp.cbrt(abs(x)), ANY),
    "rsqrt": Function("rsqrt(x)", lambda x: 1 / mp.sqrt(x), POSITIVE),
    "hypot": Function("hypot(x, y)", mp.hypot, points),
    "erf": Function("erf(x)", lambda x: mp.erf(tamed(x)), ANY, bound=3),
    "sigmoid": Function("sigmoid(x)", lambda x: 1 / (1 + mp.exp(-tamed(x))), ANY, bound=3),
    "softplus": Function("softplus(x)", lambda x: max(x, 0) + mp.log1p(mp.exp(-abs(tamed(x)))), ANY, bound=3),
    "gelu": Function("gelu(x)", lambda x: x * mp.ncdf(tamed(x)), ANY, bound=3),
}


def error_in_ulps(result, exact):
    """In last places of the exact value. Infinity stands for the power of two after the largest finite value."""
    if np.isnan(result):
        return np.inf
    info = np.finfo(result.dtype)
    ceiling = mp.ldexp(1, info.maxexp)
    got, exact = (max(min(value, ceiling), -ceiling) for value in (mpf(float(result)), exact))
    exponent = mp.frexp(exact)[1] - 1 if exact else info.minexp
    return float(mp.ldexp(abs(got - exact), info.nmant - min(max(exponent, info.minexp), info.maxexp - 1)))


def worst_error(function, arguments, results):
    """Return the largest error in ULPs, and the arguments that gave it."""
    with mp.workprec(PRECISION):
        rows = zip(*(column.tolist() for column in arguments), strict=True)
        return max(
            (error_in_ulps(result, function.exact(*map(mpf, row))), row)
            for result, row in zip(results, rows, strict=True)
        )
