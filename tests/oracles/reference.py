"""A reference evaluator for one row of a program, over its own tree. It imports nothing from tyval.

Integers are Python's, floats are Python floats that f32 arithmetic rounds through NumPy, a tensor is a list, and a
sum's value is a `Tagged`. A type is a name, a tuple of types, or a `Sum`.
"""

import math
import operator
import re
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from oracles import decimals

INTEGERS = tuple(f"{sign}{bits}" for sign in "ui" for bits in (8, 16, 32, 64, 128))
FLOATS = {"f32": np.float32, "f64": np.float64}
LEVELS = ("ab", "7", "é", "", "-3")
ENUM = f"enum{LEVELS}"
"""Its values are their text."""
DECIMALS = {f"decimal({precision}, {scale})": (precision, scale) for precision, scale in ((15, 2), (38, 10))}
TIME_OPERATIONS = {
    "add_days({}, {})": ("datetime", "i16", lambda t, n: t + timedelta(n)),
    "({} + timedelta(minutes={}))": ("datetime", "i32", lambda t, n: t + timedelta(minutes=n)),
    "({} - timedelta(microseconds={}))": ("datetime", "i64", lambda t, n: t - timedelta(microseconds=n)),
    "max({}, {})": ("datetime", "datetime", max),
    "datetime({}.year, {}, 1)": ("datetime", "u8", lambda t, n: datetime(t.year, n, 1)),
    "({} - {}).days": ("i32", "datetime", lambda t, u: (t - u).days),
    "({}.date() - {}).seconds": ("i32", "datetime", lambda t, u: (datetime(t.year, t.month, t.day) - u).seconds),
}
"""By their text, on a datetime: the result's type, the second operand's, and the same in Python."""
COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


class Sum(NamedTuple):
    name: str
    constructors: tuple  # of (name, field types)


class Tagged(NamedTuple):
    name: str
    fields: tuple


class Tree(NamedTuple):
    kind: str
    type: object
    args: tuple = ()
    attr: object = None


class Function(NamedTuple):
    params: dict
    result: object
    body: Tree


class Failure(Exception):
    """Its argument is the name of the error's class."""


def width(type_):
    return int(type_[1:])


def bounds(type_):
    bits = width(type_)
    return (0, 2**bits - 1) if type_[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def holds(wide, narrow):
    return bounds(wide)[0] <= bounds(narrow)[0] and bounds(narrow)[1] <= bounds(wide)[1]


def common_type(left, right):
    """What an operator brings two types to, or None."""
    if left == right or right == "bool":
        return left
    if left == "bool":
        return right
    if left in FLOATS or right in FLOATS:
        return "f32" if all(t == "f32" or width(t) <= 16 for t in (left, right)) else "f64"
    found = min((t for t in INTEGERS if holds(t, left) and holds(t, right)), key=width, default=None)
    return None if found and width(found) == 128 > max(width(left), width(right)) else found


def fit(exact, type_, policy):
    low, high = bounds(type_)
    if low <= exact <= high:
        return exact
    if policy == "raise":
        raise Failure("EvalError")
    return (exact - low) % (high - low + 1) + low if policy == "wrap" else min(max(exact, low), high)


def integer_operation(name, type_, policy, x, y=None):
    bits = width(type_)
    pattern = x % 2**bits
    if (name in ("//", "%") and y == 0) or (name in ("**", "<<", ">>") and y < 0):
        raise Failure("EvalError")
    match name:
        case "**" if abs(x) > 1 and y > bits:
            # Too large to work out: any number with the same sign and low bits will do.
            exact = pow(x, y, 2**bits) + (-1 if x < 0 and y % 2 else 1) * 2 ** (bits + 2)
        case "**":
            exact = x ** (y if y <= bits else 2 + y % 2)
        case "<<":
            exact, policy = x << min(y, bits), "wrap"
        case ">>":
            exact = x >> min(y, bits)
        case "~":
            exact, policy = ~x, "wrap"
        case "rotl" | "rotr":
            count = (y if name == "rotl" else -y) % bits
            exact, policy = pattern << count | pattern >> (bits - count), "wrap"
        case "popcount":
            exact = pattern.bit_count()
        case "clz":
            exact = bits - pattern.bit_length()
        case "ctz":
            exact = (pattern & -pattern).bit_length() - 1 if pattern else bits
        case "sign":
            exact = (x > 0) - (x < 0)
        case "hash":
            exact = (x + 0x9E3779B97F4A7C15) % 2**64
            for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
                exact = (exact ^ exact >> shift) * factor % 2**64
        case _:
            exact = _SHARED[name](x) if y is None else _SHARED[name](x, y)
    return fit(exact, type_, policy)


_SHARED = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "&": operator.and_, "|": operator.or_, "^": operator.xor, "neg": operator.neg, "abs": abs,
    "min": min, "max": max,
}  # fmt: skip
_TEXT = {
    "len": len, "upper": str.upper, "contains": operator.contains, "startswith": str.startswith, "+": operator.add,
    "extract": lambda text, pattern: (found := re.search(pattern, text)) and found[1],
}  # fmt: skip


def float_operation(name, type_, *operands):
    if name in ("min", "max"):
        if any(map(math.isnan, operands)):
            return math.nan
        return _SHARED[name](operands, key=lambda x: (x, math.copysign(1, x)))
    with np.errstate(all="ignore"):
        function = np.square if name == "**" else _SHARED.get(name) or getattr(np, name)
        return function(*map(FLOATS[type_], operands[:1] if name == "**" else operands)).item()


def _rounded(number, precision, least_exponent=-9999):
    """To so many bits, ties to even, with no bound above."""
    exact = Fraction(number)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length() + 1
    exponent -= abs(exact) < Fraction(2) ** (exponent - 1)
    step = Fraction(2) ** max(exponent - precision, least_exponent)
    return round(exact / step) * step


def convert(value, target, flags):
    if target == "bool":
        return value != 0
    if target == "str":
        return format(value, "f") if isinstance(value, Decimal) else str(value).lower()
    if target in DECIMALS:
        return _unless_none(decimals.fitted(value, *DECIMALS[target]), "ConversionError")
    if target == ENUM:
        if value not in LEVELS:
            raise Failure("ConversionError")
        return value
    if isinstance(value, str):
        if not re.fullmatch(r"[+-]?[0-9]+", value.strip()):
            raise Failure("ConversionError")
        value = int(value)
    if target in INTEGERS:
        if not (abs(value) < math.inf and bounds(target)[0] <= int(value) <= bounds(target)[1]):
            raise Failure("ConversionError")
        result = int(value)
    elif value == 0 or not abs(value) < math.inf:
        return float(value)
    else:
        result = math.copysign(_rounded(value, 24, -149) if target == "f32" else float(value), value)
        if target == "f32" and abs(result) >= 2**128:
            raise Failure("ConversionError")
        if result != value and abs(_rounded(value, 24)) < 2.0**-126:
            flags.add("UNDERFLOW")
    if result != value:
        flags.add("INEXACT")
    return result


def _unless_none(value, error):
    if value is None:
        raise Failure(error)
    return value


def decimal_operation(symbol, rounding, type_, flags, x, y):
    """The operator's result, rounded and converted to the type."""
    result = _unless_none(decimals.operation(symbol, x, y), "EvalError")
    if symbol == "/" and Fraction(result) * Fraction(y) != Fraction(x):
        flags.add("INEXACT")
    return convert(_unless_none(decimals.rounded(result, DECIMALS[type_][1], rounding), "EvalError"), type_, flags)


def three_valued(settling, left, right):
    if left is settling or right is settling:
        return settling
    return None if left is None or right is None else not settling


def names_in(tree):
    if tree.kind == "name":
        return {tree.attr}
    if tree.kind == "block":
        return set().union(*map(names_in, [*(value for _, value in needed(tree.attr, tree.args)), *tree.args]))
    return set().union(*map(names_in, tree.args))


def needed(bindings, results):
    """The bindings that run. Each is a tuple of names, or one name, and a tree."""
    wanted, kept = set().union(*map(names_in, results)), []
    for target, value in reversed(bindings):
        if wanted.intersection([target] if isinstance(target, str) else target):
            wanted |= names_in(value)
            kept.append((target, value))
    return kept[::-1]


class _MeetsNone(Exception):
    """A pattern had to look into a None."""


def _matches(pattern, value, scope):
    kind, content, *parts = pattern
    if kind == "bind":
        scope[content] = value
        return True
    if value is None and kind != "tuple":
        raise _MeetsNone
    if kind == "literal":
        return value == content
    if kind == "constructor" and value.name != content:
        return False
    fields = value.fields if kind == "constructor" else value or [None] * len(parts)
    return all(_matches(part, field, scope) for part, field in zip(parts, fields, strict=True))


class Evaluator:
    """One run. `flags` gathers the names of the flags that it raises."""

    def __init__(self, functions, policy):
        self.functions, self.default_policy, self.flags = functions, policy, set()

    def value(self, tree, scope, policy):
        def at(index, **bound):
            return self.value(tree.args[index], {**scope, **bound} if bound else scope, policy)

        kind, attr = tree.kind, tree.attr
        match kind:
            case "literal" | "weak":
                return attr
            case "name":
                return scope[attr]
            case "policy":
                return self.value(tree.args[0], scope, attr)
            case "if":
                return None if (condition := at(0)) is None else at(1 if condition else 2)
            case "and" | "or":
                return left if (left := at(0)) is (kind == "or") else three_valued(kind == "or", left, at(1))
            case "default_or":
                return at(1) if (value := at(0)) is None else value
            case "block":
                scope = dict(scope)
                for target, bound in needed(attr, tree.args):
                    value = self.value(bound, scope, policy)
                    if isinstance(target, str):
                        scope[target] = value
                    else:
                        scope.update(zip(target, value or [None] * len(target), strict=True))
                return at(0)
            case "match":
                if (subject := at(0)) is None:
                    return None
                for index, pattern in enumerate(attr):
                    try:
                        if _matches(pattern, subject, bound := {}):
                            return at(index + 1, **bound)
                    except _MeetsNone:
                        return None
                raise AssertionError("the match is not exhaustive")
            case "map":
                return None if (items := at(0)) is None else [at(1, **{attr[0]: item}) for item in items]
            case "first":
                return [*(at(2, **{attr: item}) for item in at(0) if at(1, **{attr: item})), None][0]
            case "exists":
                found = False
                for truth in (at(2, **{attr: item}) for item in at(0) if at(1, **{attr: item})):
                    if found := three_valued(True, found, truth):
                        break
                return found
            case "fold" | "scan" | "iterate":
                items, states = at(0), [at(1)]
                if items is None:
                    return None
                for item in range(items) if kind == "iterate" else items:
                    states.append(at(2, **dict(zip(attr, (states[-1], item), strict=False))))
                return states[1:] if kind == "scan" else states[-1]

        values = [at(index) for index in range(len(tree.args))]
        match kind:
            case "tuple":
                return tuple(values)
            case "pack" | "list":
                return values
            case "member":
                return values[0]
            case "construct":
                return Tagged(attr, tuple(values))
            case "call":
                function = self.functions[attr]
                return self.value(function.body, dict(zip(function.params, values, strict=True)), self.default_policy)
            case "is_none":
                return values[0] is None
            case "logic" if attr != "^":
                return three_valued(attr == "|", *values)
            case "operation" if attr[1] in FLOATS:
                values = [value if value is None else convert(value, attr[1], self.flags) for value in values]
        return None if any(value is None for value in values) else _strict(tree, values, policy, self.flags)


def _strict(tree, values, policy, flags):
    """A node that gives None if an operand is."""
    match tree.kind:
        case "field":
            return values[0][tree.attr]
        case "arange":
            return list(range(values[0]))
        case "element" | "item":
            if not -len(values[0]) <= values[1] < len(values[0]):
                raise Failure("EvalError")
            return values[0][values[1]]
        case "max":
            return max((item for item in values[0] if item is not None), default=None)
        case "not":
            return not values[0]
        case "logic":
            return values[0] != values[1]
        case "compare":
            return COMPARISONS[tree.attr](*(map(LEVELS.index, values) if tree.args[0].type == ENUM else values))
        case "as":
            return convert(values[0], tree.type, flags)
        case "time":
            try:
                return TIME_OPERATIONS[tree.attr][2](*values)
            except (OverflowError, ValueError):
                raise Failure("EvalError") from None
        case "decimal":
            return decimal_operation(*tree.attr, tree.type, flags, *values)
    name, type_ = tree.attr
    if type_ == ENUM:
        return _SHARED[name](values, key=LEVELS.index)
    if type_ == "str":
        return _TEXT[name](*values)
    if type_ in FLOATS:
        return float_operation(name, type_, *values)
    return integer_operation(name, type_, policy, *map(int, values))
