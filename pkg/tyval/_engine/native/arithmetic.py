"""The kernels that native code writes out in place of calling them, found through the operation table.

These are the operations that the processor has an instruction or a few for. Anything that rounds in software, and
every maths function, stays a call of its kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tyval._engine.lower.routines import INEXACT
from tyval._engine.native.code import Code, Operand, element_of
from tyval._language.ops import OPS
from tyval._language.types.catalog import widens
from tyval._language.types.scalars import BOOL, F64, integer_range, is_heap, is_narrow, lane_count

if TYPE_CHECKING:
    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.graph import Term
    from tyval._language.types.base import Type


class Use(NamedTuple):
    """One use of an operation: where to write it, on what type, and its last operand if that is a constant."""

    code: Code
    name: str
    type: Type
    policy: str | None
    constant: int | None

    def by_sign(self, signed: str, unsigned: str) -> str:
        return signed if self.type.signed else unsigned


Writer = Callable[..., Operand]
Inliner = Callable[[Code, Sequence[Operand]], Operand]

_TESTS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}


def _ring(use: Use, x: Operand, y: Operand) -> Operand:
    code, name = use.code, use.by_sign("s", "u") + use.name
    if use.policy == "wrap":
        return code.binary(use.name, x, y)
    if use.policy == "saturate":
        return code.intrinsic(f"{name}.sat", x, y)
    if use.name == "mul" and use.constant:
        low, high = integer_range(use.type)
        ends = (low, high) if use.constant > 0 else (high, low)
        least, greatest = max(low, -(-ends[0] // use.constant)), min(high, ends[1] // use.constant)
        code.fail_if(code.binary("icmp ugt", code.binary("sub", x, least), greatest - least))
        return code.binary("mul", x, y)
    if code.width > 1 and use.type.signed and use.name != "mul":
        # On vectors LLVM's own test takes twice the instructions.
        result = code.binary(use.name, x, y)
        other = code.binary("xor", y, result if use.name == "add" else x)
        code.fail_if(code.binary("icmp slt", code.binary("and", code.binary("xor", x, result), other), 0))
        return result
    result, overflows = code.with_overflow(name, x, y)
    code.fail_if(overflows)
    return result


def _negate(use: Use, x: Operand) -> Operand:
    return _ring(use._replace(name="sub"), use.code.number(0, x.element), x)


def _magnitude(use: Use, x: Operand) -> Operand:
    # Negating overflows only for the least value, which is negative.
    return use.code.select(use.code.binary("icmp slt", x, 0), _negate(use, x), x) if use.type.signed else x


def _divide(use: Use, x: Operand, y: Operand) -> Operand:
    code, divisor, wants_rest = use.code, use.constant or 0, use.name == "mod"
    if divisor > 0 and divisor & divisor - 1 == 0:
        if wants_rest:
            return code.binary("and", x, divisor - 1)
        return code.binary(use.by_sign("ashr", "lshr"), x, divisor.bit_length() - 1)
    if divisor <= 0:
        code.fail_if(code.binary("icmp eq", y, 0))
    if not use.type.signed:
        return code.binary("urem" if wants_rest else "udiv", x, y)
    if divisor <= 0:
        # The one quotient that overflows is left to the interpreter, whatever the policy.
        is_least = code.binary("icmp eq", x, integer_range(use.type)[0])
        code.fail_if(code.binary("and", is_least, code.binary("icmp eq", y, -1)))
    quotient, rest = code.binary("sdiv", x, y), code.binary("srem", x, y)
    signs_differ = code.binary("icmp slt", code.binary("xor", rest, y), 0)
    rounds_up = code.binary("and", signs_differ, code.binary("icmp ne", rest, 0))
    if wants_rest:
        return code.binary("add", rest, code.select(rounds_up, y, 0))
    return code.binary("sub", quotient, code.convert("zext", rounds_up, x.element))


def _shift(use: Use, x: Operand, count: Operand) -> Operand:
    code, last = use.code, use.type.bits - 1
    if use.name == "shr" and use.type.signed:
        return code.binary("ashr", x, code.intrinsic("umin", count, code.number(last, x.element)))
    shifted = code.binary("shl" if use.name == "shl" else "lshr", x, code.binary("and", count, last))
    return code.select(code.binary("icmp ule", count, last), shifted, 0)


def _shift_count(use: Use, count: Operand) -> Operand:
    if use.type.signed:
        use.code.fail_if(use.code.binary("icmp slt", count, 0))
    return use.code.intrinsic("umin", count, use.code.number(128, count.element))


def _compare_integers(use: Use, x: Operand, y: Operand) -> Operand:
    holds_if = OPS[use.name].holds_if
    sign = "" if ("<" in holds_if) == (">" in holds_if) else use.by_sign("s", "u")
    return use.code.binary(f"icmp {sign}{use.name}", x, y)


def _hash(use: Use, x: Operand) -> Operand:
    code = use.code
    x = code.binary("add", x, 0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = code.binary("mul", code.binary("xor", x, code.binary("lshr", x, shift)), factor)
    return code.binary("xor", x, code.binary("lshr", x, 31))


def _opposite(use: Use, x: Operand) -> Operand:
    return Operand(use.code.assign(f"fneg {use.code.typed(x)}"), x.element)


def _least(use: Use, x: Operand, y: Operand) -> Operand:
    """As `tv_minimum` has it, which takes half the instructions of `llvm.minimum`."""
    code, bits = use.code, f"i{use.type.bits}"
    first, second = (code.view(code.select(code.binary("fcmp olt", a, b), a, b), bits) for a, b in ((x, y), (y, x)))
    return code.view(code.binary("or", first, second), x.element)


def _lanewise(use: Use, x: Operand, y: Operand) -> Operand:
    code, lane = use.code, use.type.part
    lanes = f"<{lane_count(use.type)} x {element_of(lane)}>"
    left, right = (code.assign(f"bitcast i128 {word.text} to {lanes}") for word in (x, y))
    result = code.assign(f"{'f' * (lane.kind == 'float')}{use.name} {lanes} {left}, {right}")
    return Operand(code.assign(f"bitcast {lanes} {result} to i128"), "i128")


def _instruction(name: str) -> Writer:
    return lambda use, x, y: use.code.binary(name, x, y)


def _intrinsic(name: str, flag: str = "") -> Writer:
    return lambda use, *operands: use.code.intrinsic(name, *operands, flag=flag)


_BITS: dict[str, Writer] = {
    **dict.fromkeys(_TESTS, _compare_integers),
    "bitand": _instruction("and"),
    "bitor": _instruction("or"),
    "bitxor": _instruction("xor"),
    "invert": lambda use, x: use.code.binary("xor", x, -1),
    "minimum": lambda use, x, y: use.code.intrinsic(use.by_sign("smin", "umin"), x, y),
    "maximum": lambda use, x, y: use.code.intrinsic(use.by_sign("smax", "umax"), x, y),
}
_INTEGERS: dict[str, Writer] = {
    **_BITS,
    **dict.fromkeys(("add", "sub", "mul"), _ring),
    **dict.fromkeys(("floordiv", "mod"), _divide),
    **dict.fromkeys(("shl", "shr"), _shift),
    "neg": _negate,
    "abs": _magnitude,
    "shift_count": _shift_count,
    "rotl": lambda use, x, count: use.code.intrinsic("fshl", x, x, count),
    "rotr": lambda use, x, count: use.code.intrinsic("fshr", x, x, count),
    "popcount": _intrinsic("ctpop"),
    "clz": _intrinsic("ctlz", "false"),
    "ctz": _intrinsic("cttz", "false"),
    "hash": _hash,
    "select": lambda use, condition, x, y: use.code.select(condition, x, y),
}
_FLOATS: dict[str, Writer] = {
    **{name: _instruction(f"f{name}") for name in ("add", "sub", "mul", "div")},
    **{name: _instruction(f"fcmp {test}") for name, test in _TESTS.items()},
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc", "rint", "fma", "copysign")},
    "minimum": _least,
    "maximum": lambda use, x, y: _opposite(use, _least(use, _opposite(use, x), _opposite(use, y))),
    "abs": _intrinsic("fabs"),
    "neg": _opposite,
    "isnan": lambda use, x: use.code.binary("fcmp uno", x, x),
}
_REGISTERS: dict[str, Writer] = {
    **dict.fromkeys(("add", "sub", "mul"), _lanewise),
    **{name: write for name, write in _BITS.items() if OPS[name].is_bitwise},
}
_WRITERS = {"bool": _BITS, "integer": _INTEGERS, "float": _FLOATS, "register": _REGISTERS}


def inliner(routine: Routine, operands: Sequence[Term], result: Type, on_vectors: bool) -> Inliner | None:
    """What writes this step out, or None if its kernel should be called."""
    if routine.instance is None:
        return None
    op, overload, generic, policy = routine.instance
    if op.name == "cast" and not is_heap(result):
        return _cast(*routine.held[1])
    if overload is None or overload.home not in ("inline", "loop"):
        return None
    name, parameters = op.name, overload.instantiate(generic)[0]
    type_ = generic or parameters[0]
    if name not in _WRITERS.get(type_.kind, ()) or (type_.bits > 64 and type_.kind != "register"):
        return None
    swaps = name == "mul" and operands[0].kind == "const"
    last = operands[0 if swaps else -1]
    constant = last.payload if last.kind == "const" and last.type is type_ and type_.kind == "integer" else None
    if name == "mul" and policy == "saturate":
        return None
    if on_vectors and not _vectorises(name, type_, policy, constant):
        return None

    def write(code: Code, values: Sequence[Operand]) -> Operand:
        if name == "select" and values[1].element == values[2].element:
            return code.view(code.select(*values), element_of(result))
        viewed = [code.view(value, element_of(wanted)) for value, wanted in zip(values, parameters, strict=True)]
        made = _WRITERS[type_.kind][name](Use(code, name, type_, policy, constant), *viewed[:: -1 if swaps else 1])
        return code.view(made, element_of(result))

    return write


def _vectorises(name: str, type_: Type, policy: str | None, constant: int | None) -> bool:
    """LLVM takes these one lane at a time, where their kernels do not; and a dead lane must not divide by zero."""
    if OPS[name].pole is not None and type_.kind == "integer":
        return constant is not None and constant > 0 and (type_.bits <= 32 or constant & constant - 1 == 0)
    if name == "mul" and policy == "raise":
        return type_.bits <= 32 or bool(constant)
    return type_.kind != "register"


def _cast(source: Type, target: Type, rounding: str, policy: str, report: int, forbid: int) -> Inliner | None:
    if rounding == "stochastic" or any(is_narrow(type_) or type_.bits > 64 for type_ in (source, target)):
        return None
    element, is_exact = element_of(target), widens(source, target)
    extend, to_float = ("sext", "sitofp") if source.signed else ("zext", "uitofp")
    if source.kind == "float":
        # Even a cast that loses nothing clamps an infinity, if it saturates.
        only_widens = is_exact and policy != "saturate" and not forbid
        return (lambda code, values: code.convert("fpext", values[0], element)) if only_widens else None

    def to_integer(code: Code, values: Sequence[Operand]) -> Operand:
        if not is_exact and policy == "raise":
            (low, high), (target_low, target_high) = integer_range(source), integer_range(target)
            least, greatest = max(low, target_low), min(high, target_high)
            code.fail_if(code.binary("icmp ugt", code.binary("sub", values[0], least), greatest - least))
        return code.convert(extend if target.bits > source.bits else "trunc", values[0], element)

    def to_double(code: Code, values: Sequence[Operand]) -> Operand:
        if not is_exact and report & INEXACT:
            # Exact if no more than 53 bits lie between the highest set bit and the lowest.
            size = code.intrinsic("abs", values[0], flag="false") if source.signed else values[0]
            lowest = code.binary("and", size, code.binary("sub", code.number(0, "i64"), size))
            code.flag_if(code.binary("icmp ugt", code.binary("lshr", size, 53), code.binary("sub", lowest, 1)), INEXACT)
        return code.convert(to_float, values[0], element)

    if target.kind == "float":
        return to_double if is_exact or (target is F64 and rounding == "nearest_even" and not forbid) else None
    return (
        to_integer
        if target is not BOOL and (is_exact or policy == "raise" or (policy == "wrap" and not report))
        else None
    )
