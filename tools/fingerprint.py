"""Print a hash of what each numeric operation, cast and reduction gives on seeded inputs.

Two builds, processors or CPU levels give the same bits if they print the same lines.
"""

from __future__ import annotations

import hashlib
import itertools
import re
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv
from tyval._language.ops import OPS, POLICIES
from tyval._language.types.scalars import SCALARS

if TYPE_CHECKING:
    from collections.abc import Iterator

ROWS = 1027
NUMBERS = [type_ for type_ in SCALARS.values() if type_.kind in ("bool", "integer", "float", "complex")]
NUMERIC_PARAMETERS = {"T", "part", "count", *(type_.name for type_ in NUMBERS)}
ROUNDINGS = "nearest_even", "toward_zero", "nearest_away", "up", "down", "to_odd", "stochastic"
REDUCTIONS = "sum", "prod", "min", "max", "mean", "var", "argmax", "cumsum"
CHAINS = "2*x0 + 3*x1", "sqrt(abs(x0*x0 - x1) / 7) - x1", "x0 // 7 + x1 % 10", "to_json(x0)", "x0 as str"


def samples(type_: tv.Type, seed: int) -> Any:
    """Random bits, which reach every size and NaN; then ordinary values; then the edges of the range."""
    random = np.random.default_rng(seed)
    if type_.kind == "bool":
        return random.random(ROWS) < 0.5
    raw = random.integers(0, 256, ROWS * type_.dtype.itemsize, np.uint8) & (1 << min(type_.bits, 8)) - 1
    values = raw.view(type_.dtype)
    ordinary = random.integers(-(2**20), 2**20, ROWS // 2) / 2**16
    ordinary[-64:] = random.choice([0.0, -0.0, 1.0, -1.0, 0.5, 2.0, np.inf, -np.inf], 64)
    is_complex = type_.kind == "complex"
    values[: ROWS // 2] = ordinary + 0.5j if is_complex else tv.cast(ordinary, type_, overflow="saturate")
    return values


def digest(array: Any) -> str:
    """A computed NaN's sign and payload are free to differ."""
    data = np.atleast_1d(np.ma.getdata(array))
    if data.dtype.kind in "TO":
        return hashlib.sha256(repr(data.tolist()).encode()).hexdigest()[:16]
    data = data.view(data.real.dtype) if data.dtype.kind == "c" else data
    with np.errstate(invalid="ignore"):
        is_nan = data != data
    return hashlib.sha256(data[~is_nan].tobytes() + is_nan.tobytes()).hexdigest()[:16]


def outcome(source: str, types: list[tv.Type], overflow: str = "raise") -> str:
    inputs = {f"x{position}": samples(type_, position) for position, type_ in enumerate(types)}
    try:
        program = tv.compile(source, dict(zip(inputs, types, strict=True)), overflow=overflow, engine="interpreter")
    except tv.Error as error:
        return type(error).__name__
    whole = program.run(inputs, errors="none")
    # One row at a time, the scalar loop does the work.
    rows = (program.run({name: values[row] for name, values in inputs.items()}, errors="none") for row in (1, -1))
    return f"{digest(whole.outputs['result'])} {whole.status.value} {[row.outputs['result'] for row in rows]}"


def operations() -> Iterator[str]:
    for op in OPS.values():
        for overload in op.overloads if op.usage else ():
            if not overload.parameters or not NUMERIC_PARAMETERS.issuperset(overload.parameters):
                continue
            for generic in filter(NUMBERS.__contains__, overload.kernel_types()) if overload.over else (None,):
                types, _ = overload.instantiate(generic)
                if all(type_ in NUMBERS for type_ in types):
                    source = spelling(op.usage, len(types))
                    for policy in POLICIES if overload.policy else ("raise",):
                        yield f"{source} {types[0]} {policy}: {outcome(source, types, policy)}"
    for source, type_ in itertools.product(CHAINS, NUMBERS):
        yield f"{source} {type_}: {outcome(source, [type_, type_])}"


def spelling(usage: str, arity: int) -> str:
    """An operation's documented usage, on the inputs x0, x1 and so on."""
    name, is_call, _ = usage.partition("(")
    if is_call and name.isidentifier():
        return f"{name}({', '.join(f'x{position}' for position in range(arity))})"
    return re.sub(r"\b([a-z]|count)\b", lambda name: "x0" if name[0] == "x" else "x1", usage)


def casts() -> Iterator[str]:
    reals = [type_ for type_ in NUMBERS if type_.kind in ("integer", "float")]
    for source, target in itertools.product(reals, repeat=2):
        values, parts = samples(source, 0), []
        for rounding, policy in itertools.product(ROUNDINGS, ("saturate", "ieee" if target.format else "wrap")):
            seed = 1 if rounding == "stochastic" else None
            result, status = tv.cast(values, target, rounding=rounding, overflow=policy, seed=seed, return_status=True)
            parts.append(f"{digest(result)} {status.value}")
        yield f"cast {source} to {target}: {digest(np.array(parts, 'T'))}"


def reductions() -> Iterator[str]:
    for name, type_, axis in itertools.product(REDUCTIONS, NUMBERS, (0, 1)):
        matrix = np.resize(samples(type_, 0)[: ROWS // 2 - 64], (40, 136))
        try:
            made = digest(tv.evaluate(f"{name}(x, axis={axis})", {"x": matrix}, overflow="wrap"))
        except tv.Error as error:
            made = type(error).__name__
        yield f"{name} {type_} axis {axis}: {made}"


if __name__ == "__main__":
    print(*operations(), *casts(), *reductions(), sep="\n")
