"""Arithmetic, logic and activations."""

from __future__ import annotations

import functools
import math

from tyval._language.types.scalars import F32, F64, I64, U64
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, apply, where

_UNARY = {
    "Abs": "abs", "Acos": "arccos", "Acosh": "arccosh", "Asin": "arcsin", "Asinh": "arcsinh", "Atan": "arctan",
    "Atanh": "arctanh", "BitwiseNot": "invert", "Ceil": "ceil", "Cos": "cos", "Cosh": "cosh", "Exp": "exp",
    "Expm1": "expm1", "Floor": "floor", "IsNaN": "isnan", "Log": "log", "Log1p": "log1p", "Neg": "neg",
    "Not": "invert", "Round": "rint", "Sigmoid": "sigmoid", "Sign": "sign", "Sin": "sin", "Sinh": "sinh",
    "Softplus": "softplus", "Sqrt": "sqrt", "Tan": "tan", "Tanh": "tanh",
}  # fmt: skip
_BINARY = {
    "Add": "add", "And": "bitand", "BitwiseAnd": "bitand", "BitwiseOr": "bitor", "BitwiseXor": "bitxor",
    "Equal": "eq", "Greater": "gt", "GreaterOrEqual": "ge", "Less": "lt", "LessOrEqual": "le", "Mul": "mul",
    "Or": "bitor", "StringConcat": "add", "Sub": "sub", "Xor": "bitxor",
}  # fmt: skip


@operator(*_UNARY)
def _unary(site: Site, x: Wire) -> Wire:
    return apply(_UNARY[site.name], x)


@operator(*_BINARY, since=7)
def _binary(site: Site, a: Wire, b: Wire) -> Wire:
    return apply(_BINARY[site.name], a, b)


def as_floats(x: Wire) -> Wire:
    return x.widened() if x.element.kind == "float" else x.to(F64)


def quotient(a: Wire, b: Wire) -> Wire:
    """Integers round toward zero."""
    if a.element.kind != "integer":
        return a / b
    return (a - apply("fmod", a, b)) // b if a.element.signed else a // b


@operator("Div", since=7)
def _div(site: Site, a: Wire, b: Wire) -> Wire:
    return quotient(a, b)


@operator("Mod")
def _mod(site: Site, a: Wire, b: Wire) -> Wire:
    return apply("fmod" if site.get("fmod") else "mod", a, b)


@operator("Pow", since=7)
def _pow(site: Site, x: Wire, y: Wire) -> Wire:
    if y.node.op.name == "const" and not y.rank and y.node.attr == 2:
        return x * x
    if x.element.kind == y.element.kind == "integer":
        # Below zero only 1 and -1 have a power that does not truncate to 0, and its parity decides that.
        exponent = (where(y < 0, y & 1, y) if y.element.signed else y).to(U64)
        power = apply("pow", x.to(U64), exponent).to(x.element)
        return where((y < 0) & ((x > 1) | (x < -1)), 0, power // where((y < 0) & x.equals(0), x, 1))
    is_single = all(wire.element.kind == "float" and wire.element is not F64 for wire in (x, y))
    return apply("pow", *(wire.to(F32 if is_single else F64) for wire in (x, y))).to(x.element)


@operator("BitShift")
def _bit_shift(site: Site, x: Wire, count: Wire) -> Wire:
    bits = x.element.bits
    is_inside = (count >= 0) & (count < bits)
    count = where(is_inside, count, bits - 1).to(I64)
    if site.choice("direction", "LEFT", "RIGHT") == "LEFT":
        return where(is_inside, apply("shl", x, count), 0)
    return apply("shr", x, count) if x.element.signed else where(is_inside, apply("shr", x, count), 0)


@operator("Max", "Min")
def _extreme(site: Site, *operands: Wire) -> Wire:
    return functools.reduce(functools.partial(apply, f"{site.name.lower()}imum"), operands)


@operator("Sum", "Mean")
def _sum(site: Site, *operands: Wire) -> Wire:
    total = functools.reduce(Wire.__add__, [operand.widened() for operand in operands])
    return (total / len(operands) if site.name == "Mean" else total).to(operands[0].element)


@operator("Reciprocal")
def _reciprocal(site: Site, x: Wire) -> Wire:
    return 1 / x


@operator("Erf")
def _erf(site: Site, x: Wire) -> Wire:
    return apply("erf", as_floats(x)).to(x.element)


@operator("IsInf")
def _is_inf(site: Site, x: Wire) -> Wire:
    x = x.widened()
    signs = ((x > 0) & bool(site.get("detect_positive"))) | ((x < 0) & bool(site.get("detect_negative")))
    return apply("isinf", x) & signs


@operator("Where")
def _where(site: Site, condition: Wire, x: Wire, y: Wire) -> Wire:
    return where(condition, x, y)


@operator("Clip")
def _clip(site: Site, x: Wire, low: Wire | None = None, high: Wire | None = None) -> Wire:
    for name, operand, attribute in ("maximum", low, "min"), ("minimum", high, "max"):
        if operand is not None:
            x = apply(name, x, operand.reshape([]))
        elif attribute in site.attributes:
            x = apply(name, x.widened(), site.get(attribute)).to(x.element)
    return x


@operator("Relu")
def _relu(site: Site, x: Wire) -> Wire:
    return apply("maximum", x, 0)


@operator("PRelu", since=7)
def _prelu(site: Site, x: Wire, slope: Wire) -> Wire:
    return where(x < 0, x * slope, x)


def activation(name: str, x: Wire, alpha: float = 0.0, beta: float = 0.0) -> Wire:
    """The functions that are operators, and also what recurrent layers choose from."""
    match name:
        case "LeakyRelu":
            return where(x < 0, x * alpha, x)
        case "ThresholdedRelu":
            return where(x > alpha, x, 0)
        case "Elu":
            return where(x < 0, apply("expm1", x) * alpha, x)
        case "Selu":
            return where(x > 0, x, apply("expm1", x) * alpha) * beta
        case "Celu":
            return apply("maximum", x, 0) + apply("minimum", apply("expm1", x / alpha) * alpha, 0)
        case "HardSigmoid":
            return apply("maximum", apply("minimum", x * alpha + beta, 1), 0)
        case "HardSwish":
            return x * activation("HardSigmoid", x, 1 / 6, 0.5)
        case "Softsign":
            return x / (1 + apply("abs", x))
        case "Mish":
            return x * apply("tanh", apply("softplus", x))
        case "Affine":
            return x * alpha + beta
        case "ScaledTanh":
            return apply("tanh", x * beta) * alpha
        case "Relu":
            return apply("maximum", x, 0)
    return apply(_UNARY[name], x)


@operator("LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "HardSigmoid", "HardSwish", "Softsign", "Mish")
def _activation(site: Site, x: Wire) -> Wire:
    return activation(site.name, x.widened(), site.get("alpha"), site.get("beta", site.get("gamma"))).to(x.element)


@operator("Gelu")
def _gelu(site: Site, x: Wire) -> Wire:
    if site.choice("approximate", "none", "tanh") == "none":
        return apply("gelu", x)
    wide = x.widened()
    inner = (wide + wide * wide * wide * 0.044715) * math.sqrt(2 / math.pi)
    return (wide * 0.5 * (1 + apply("tanh", inner))).to(x.element)
