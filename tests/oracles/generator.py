"""Seeded random well-typed programs, as text and as the reference evaluator's tree.

case = random_program(seed)              # or random_expression(seed), which has no functions or aggregates
program = tv.compile(case.source, case.inputs, overflow=case.overflow)
row = case.draw(random.Random(0))        # a value for each input; edge values and None among them
outputs, flags = case.expect(row)        # or raises reference.Failure, with the name of the error's class
"""

import itertools
import math
import random
from datetime import datetime, timedelta
from typing import NamedTuple

from oracles.decimals import ROUNDINGS, decimal_of, draw_decimal
from oracles.reference import (
    COMPARISONS,
    DECIMALS,
    ENUM,
    FLOATS,
    INTEGERS,
    LEVELS,
    TIME_OPERATIONS,
    Evaluator,
    Function,
    Sum,
    Tree,
    bounds,
    common_type,
)
from oracles.rendering import program_text

NUMBERS = (*INTEGERS, *FLOATS)
_CONVERTIBLE = (*NUMBERS, *DECIMALS, "bool", "str", ENUM)
SCALARS = (*_CONVERTIBLE, "datetime")
POLICIES = ("raise", "wrap", "saturate")
_TEXTS = ("", "a", "ab", "7", "12", "-3", " 40 ", "300", "é", "日本", "a text too long to lie in a slot")
_FLOAT_EDGES = (0.0, -0.0, math.inf, -math.inf, math.nan, 0.1, 1e-45, 1e-40, 3e38, 2.0**31, 2.0**63, -(2.0**63), 255.5)


class Case(NamedTuple):
    source: str
    inputs: dict
    """From name to the name of a scalar type. The source does not declare them."""
    overflow: str
    outputs: dict
    """From name to the reference's type."""
    functions: dict
    main: Tree

    def draw(self, rng, none=0.15, edges=0.3):
        """One row of inputs. `none` and `edges` are the chances of each."""
        return {n: None if rng.random() < none else draw_value(rng, t, edges) for n, t in self.inputs.items()}

    def expect(self, row):
        """The outputs by name, and the names of the flags."""
        evaluator = Evaluator(self.functions, self.overflow)
        return dict(zip(self.outputs, evaluator.value(self.main, row, self.overflow), strict=True)), evaluator.flags


def draw_value(rng, type_, edges=0.3):
    is_edge = rng.random() < edges
    if type_ == "bool":
        return rng.random() < 0.5
    if type_ in ("str", ENUM):
        return rng.choice(LEVELS if type_ == ENUM else _TEXTS)
    if type_ == "datetime":
        usual = datetime(1970, 1, 1) + timedelta(hours=rng.randint(-50, 50) * 11, microseconds=rng.randrange(2))
        return rng.choice((datetime.min, datetime.max, datetime(2024, 2, 29))) if is_edge else usual
    if type_ in DECIMALS:
        precision, scale = DECIMALS[type_]
        return (
            draw_decimal(rng, precision, scale)
            if is_edge
            else decimal_of(rng.randint(-99, 999) * 10 ** (scale - 2), scale)
        )
    if type_ in FLOATS:
        if not is_edge:
            return float(FLOATS[type_](rng.choice((rng.randint(-8, 16) / 2, rng.uniform(-10, 100)))))
        return float(FLOATS[type_](rng.choice(_FLOAT_EDGES + (1e300, 5e-324) * (type_ == "f64"))))
    low, high = bounds(type_)
    if not is_edge:
        return rng.randint(max(low, -4), 9)
    anywhere = rng.randint(low, high)
    return rng.choice((low, low + 1, high - 1, high, 0, max(low, -1), anywhere, anywhere >> rng.randrange(64)))


def random_expression(seed):
    return _Writer(seed, is_program=False).case()


def random_program(seed):
    return _Writer(seed, is_program=True).case()


def _literal(type_, value):
    return Tree("literal", type_, attr=value)


PATTERNS = "([0-9]+)", "(?i)^([a-l])", "(.)$", "a|(.*)"


def _operation(name, type_, *args, result=None):
    return Tree("operation", result or type_, args, (name, type_))


class _Writer:
    """Its methods take a type, the names in scope with their types, and how deep the tree may go."""

    def __init__(self, seed, is_program):
        self.rng = rng = random.Random(seed)
        self.is_program = is_program
        self.palette = [*rng.sample(SCALARS, rng.randint(1, 3)), rng.choice(INTEGERS)]
        self.numbers = itertools.count()
        self.sums, self.functions = [], {}
        self.signatures = {}
        self.recursive_calls = []
        """Those that the body being written may still make."""
        self.in_function = False

    def case(self):
        rng = self.rng
        inputs = {f"x{at}": type_ for at, type_ in enumerate(self.palette + rng.sample(self.palette, 1))}
        if self.is_program:
            for _ in range(rng.randint(0, 2)):
                constructors = [(self.fresh("C"), self.types(0, 2)) for _ in range(rng.randint(1, 4))]
                self.sums.append(Sum(self.fresh("S"), tuple(constructors)))
            self.in_function = True
            for _ in range(rng.randint(1, 3)):
                (self.recursive_group if rng.random() < 0.4 else self.plain_function)()
            self.in_function = False
        scope = dict(inputs)
        bindings = self.bindings(scope, rng.randint(0, 3), 3)
        outputs = {}
        for _ in range(rng.randint(1, 3)):
            if self.signatures and rng.random() < 0.6:
                tree = self.call(rng.choice(list(self.signatures)), scope, 2)
            else:
                tree = self.tree(self.type(), scope, rng.randint(1, 4))
            bindings.append((name := self.fresh("o"), tree))
            outputs[name] = scope[name] = tree.type
        results = Tree("tuple", None, tuple(Tree("name", type_, attr=name) for name, type_ in outputs.items()))
        source = program_text(self.sums, self.functions, bindings, outputs)
        main = Tree("block", None, (results,), bindings)
        return Case(source, inputs, rng.choice(POLICIES), outputs, self.functions, main)

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def scalar(self, among=SCALARS):
        usual = [type_ for type_ in self.palette if type_ in among]
        return self.rng.choice(usual if usual and self.rng.random() < 0.85 else among)

    def type(self):
        roll = self.rng.random() if self.is_program else 1
        if roll < 0.15 and self.sums:
            return self.rng.choice(self.sums)
        return self.types(2, 3) if roll < 0.22 else self.scalar()

    def types(self, least, most):
        return tuple(self.type() for _ in range(self.rng.randint(least, most)))

    def plain_function(self):
        params, result = {self.fresh("p"): type_ for type_ in self.types(1, 3)}, self.type()
        body = self.tree(result, params, 3)
        self.functions[name := self.fresh("fun")] = Function(params, result, body)
        self.signatures[name] = params, result

    def recursive_group(self):
        """Functions that call each other. The first parameter, `n`, counts down."""
        rng, result = self.rng, self.type()
        group = {
            self.fresh("rec"): ({"n": "i8", **{self.fresh("p"): type_ for type_ in self.types(1, 2)}}, result)
            for _ in range(rng.randint(1, 2))
        }
        for name, (params, _) in group.items():
            base = self.tree(result, params, 1)
            self.recursive_calls = [(other, *group[other]) for other in rng.choices(list(group), k=2)]
            if rng.random() < 0.4:
                step = self.recursion(result, params, 3)
            else:
                inner, scope = self.fresh("r"), dict(params)
                bindings = [(inner, self.recursion(result, params, 2))]
                step = Tree("block", result, (self.tree(result, {**scope, inner: result}, 2),), bindings)
            self.recursive_calls = []
            is_done = Tree("compare", "bool", (Tree("name", "i8", attr="n"), Tree("weak", "i8", attr=0)), "<=")
            self.functions[name] = Function(params, result, Tree("if", result, (is_done, base, step)))
        self.signatures.update(group)

    def recursion(self, type_, scope, depth):
        name, params, _ = self.recursive_calls.pop()
        fuel = _operation("-", "i8", Tree("name", "i8", attr="n"), Tree("weak", "i8", attr=1))
        return Tree("call", type_, (fuel, *self.trees(list(params.values())[1:], scope, depth - 1)), name)

    def call(self, name, scope, depth):
        params, result = self.signatures[name]
        args = [
            self.small("i8", scope, depth, 4) if param == "n" else self.tree(type_, scope, depth - 1)
            for param, type_ in params.items()
        ]
        return Tree("call", result, tuple(args), name)

    def small(self, type_, scope, depth, limit):
        """A number from 0 up to `limit`."""
        source = self.scalar(INTEGERS)
        rest = _operation("%", source, self.tree(source, scope, depth - 1), Tree("weak", source, attr=limit))
        return Tree("as", type_, (rest,))

    def bindings(self, scope, count, depth):
        made = []
        for _ in range(count):
            tree = self.tree(self.type(), scope, depth)
            if type(tree.type) is tuple and self.rng.random() < 0.5:
                target = tuple(self.fresh("b") for _ in tree.type)
                scope.update(zip(target, tree.type, strict=True))
            else:
                scope[target := self.fresh("b")] = tree.type
            made.append((target, tree))
        return made

    def trees(self, types, scope, depth):
        return tuple(self.tree(type_, scope, depth) for type_ in types)

    def tree(self, type_, scope, depth):
        rng = self.rng
        if depth <= 0 or rng.random() < 0.08:
            return self.leaf(type_, scope)
        if rng.random() < (0.45 if self.is_program else 0.25):
            return self.structure(type_, scope, depth - 1)
        if not isinstance(type_, str):
            return self.aggregate(type_, scope, depth - 1)
        if type_ == ENUM:
            return self.level(type_, scope, depth - 1)
        if type_ in DECIMALS:
            return self.decimal(type_, scope, depth - 1)
        write = self.integer if type_ in INTEGERS else self.float if type_ in FLOATS else getattr(self, type_)
        return write(type_, scope, depth - 1)

    def leaf(self, type_, scope):
        rng = self.rng
        names = [name for name in scope if scope[name] == type_]
        if names and rng.random() < 0.85:
            return Tree("name", type_, attr=rng.choice(names + names[-1:] * 2))
        if rng.random() < 0.02:
            return _literal(type_, None)
        if not isinstance(type_, str):
            return self.aggregate(type_, scope, 0)
        numbers = [name for name in scope if scope[name] in (INTEGERS if type_ in DECIMALS else NUMBERS)]
        if numbers and type_ not in ("str", ENUM, "datetime") and rng.random() < 0.4:
            return Tree("as", type_, (Tree("name", scope[name := rng.choice(numbers)], attr=name),))
        return _literal(type_, draw_value(rng, type_, 0.15))

    def aggregate(self, type_, scope, depth):
        if isinstance(type_, Sum):
            name, fields = self.rng.choice(type_.constructors)
            return Tree("construct", type_, self.trees(fields, scope, depth), name)
        return Tree("tuple", type_, self.trees(type_, scope, depth))

    def structure(self, type_, scope, depth):
        rng = self.rng
        kinds = ["if", "if", "default_or", "policy"]
        callable_ = [name for name, (_, result) in self.signatures.items() if result == type_]
        if self.is_program:
            kinds += ["block", "match", "match", "field", "nested", *["call"] * 2 * bool(callable_)]
            kinds += ["loop"] * 3 * (self.in_function and not self.recursive_calls)
            kinds += ["recursion"] * 4 * any(result == type_ for _, _, result in self.recursive_calls)
        match kind := rng.choice(kinds):
            case "if":
                return Tree(kind, type_, self.trees(("bool", type_, type_), scope, depth))
            case "default_or":
                return Tree(kind, type_, self.trees((type_, type_), scope, depth))
            case "policy":
                return Tree(kind, type_, (self.tree(type_, scope, depth + 1),), rng.choice(POLICIES))
            case "block":
                bindings = self.bindings(scope := dict(scope), rng.randint(1, 2), depth)
                return Tree(kind, type_, (self.tree(type_, scope, depth),), bindings)
            case "field":
                held = [t for t in scope.values() if type(t) is tuple and type_ in t]
                whole = rng.choice([*held, (type_, self.scalar()), (self.scalar(), type_)])
                return Tree(kind, type_, (self.tree(whole, scope, depth),), whole.index(type_))
            case "call":
                return self.call(rng.choice(callable_), scope, depth + 1)
        return getattr(self, kind)(type_, scope, depth + 1)

    def nested(self, type_, scope, depth):
        """A value that passes through a record, a list or a comprehension."""
        rng, depth = self.rng, depth - 1
        kind = rng.choice(("member", "item", "first", *["exists"] * 2 * (type_ == "bool")))
        if kind == "member":
            return Tree(kind, type_, self.trees((type_, self.type()), scope, depth))
        item = type_ if kind == "item" else self.type()
        items = Tree("list", item, self.trees([item] * rng.randint(1, 3), scope, depth - 1))
        if kind == "item":
            return Tree(kind, type_, (items, self.small("i64", scope, depth, 3)))
        name = self.fresh("i")
        return Tree(kind, type_, (items, *self.trees(("bool", type_), {**scope, name: item}, depth)), name)

    def match(self, type_, scope, depth):
        rng = self.rng
        held = [t for t in scope.values() if not isinstance(t, str)]
        over = rng.choice([*held, *self.sums, self.scalar((*INTEGERS, "str", ENUM)), (self.scalar(), "bool")])
        subject = self.tree(over, scope, depth - 1)
        arms = self.patterns(over, 2)
        results = [self.tree(type_, {**scope, **bound}, depth - 1) for _, bound in arms]
        return Tree("match", type_, (subject, *results), [pattern for pattern, _ in arms])

    def patterns(self, type_, depth):
        """Patterns that cover the type and can all be reached, each with the names that it binds."""
        rng = self.rng
        anything = (("bind", name := self.fresh("m")), {name: type_})
        if depth < 0 or type_ in (*FLOATS, *DECIMALS, "datetime") or (depth < 2 and rng.random() < 0.4):
            return [anything]
        if type_ == "bool":
            return [(("literal", value), {}) for value in rng.sample((False, True), 2)]
        if type_ == ENUM:
            named = rng.sample(LEVELS, rng.choice((1, 2, len(LEVELS))))
            return [*((("literal", level), {}) for level in named), *[anything] * (len(named) < len(LEVELS))]
        if isinstance(type_, str):
            count = rng.randint(1, 5 if depth == 2 else 1)
            values = dict.fromkeys(draw_value(rng, type_) for _ in range(count))
            values = range(count) if type_ != "str" and rng.random() < 0.4 else values
            return [*((("literal", value), {}) for value in values), anything]
        made = []
        for name, fields in type_.constructors if isinstance(type_, Sum) else [(None, type_)]:
            # Only one field is looked into, so that no order of looking can matter when another is None.
            chosen = rng.randrange(len(fields) or 1)
            choices = [self.patterns(field, depth - 1 if at == chosen else -1) for at, field in enumerate(fields)]
            for parts in itertools.product(*choices):
                bound = {key: value for _, names in parts for key, value in names.items()}
                made.append((("constructor" if name else "tuple", name, *(part for part, _ in parts)), bound))
        return made

    def loop(self, type_, scope, depth):
        rng, kinds = self.rng, ["fold", "iterate"]
        kinds += ["element"] * isinstance(type_, str) + ["max"] * (type_ in INTEGERS)
        kind, state = rng.choice(kinds), self.fresh("s")
        if kind in ("element", "max"):
            index = (self.small("i64", scope, depth - 1, 2),) if kind == "element" else ()
            return Tree(kind, type_, (self.items(type_, scope, depth - 1), *index))
        if kind == "iterate":
            subject, bound = self.small("i64", scope, depth - 1, 4), {state: type_}
        else:
            item = rng.choice(("i64", self.scalar()))
            subject, bound = self.items(item, scope, depth - 1), {state: type_, self.fresh("i"): item}
        start, body = self.tree(type_, scope, depth - 1), self.tree(type_, {**scope, **bound}, depth)
        return Tree(kind, type_, (subject, start, body), tuple(bound))

    def items(self, type_, scope, depth):
        """A tensor of one axis. The tree's type is that of its elements."""
        rng = self.rng
        if type_ == "i64" and rng.random() < 0.5:
            return Tree("arange", type_, (self.small("i64", scope, depth, 5),))
        if depth <= 0 or rng.random() < 0.3:
            return Tree("pack", type_, self.trees([type_] * rng.randint(1, 3), scope, depth))
        source = self.items(rng.choice(("i64", type_)), scope, depth - 1)
        bound = {self.fresh("i"): source.type}
        if rng.random() < 0.5:
            return Tree("map", type_, (source, self.tree(type_, {**scope, **bound}, depth)), tuple(bound))
        bound = {self.fresh("s"): type_, **bound}
        start, body = self.tree(type_, scope, 0), self.tree(type_, {**scope, **bound}, depth)
        return Tree("scan", type_, (source, start, body), tuple(bound))

    def operands(self, type_, scope, depth):
        """Two trees that an operator brings to this type."""
        rng = self.rng
        first, roll = self.tree(type_, scope, depth), rng.random()
        if roll < 0.25 and math.isfinite(value := draw_value(rng, type_, 0.1)):
            second = Tree("weak", type_, attr=value)
        elif roll < 0.45:
            others = [other for other in (*NUMBERS, "bool") if common_type(type_, other) == type_]
            second = self.tree(self.scalar(others), scope, depth)
        else:
            second = self.tree(type_, scope, depth)
        return (first, second) if rng.random() < 0.7 else (second, first)

    def datetime(self, type_, scope, depth):
        text = self.rng.choice([text for text, (result, _, _) in TIME_OPERATIONS.items() if result == type_])
        return Tree("time", type_, self.trees(("datetime", TIME_OPERATIONS[text][1]), scope, depth), text)

    def integer(self, type_, scope, depth):
        rng = self.rng
        roll = rng.random()
        if type_ == "i32" and "datetime" in self.palette and roll < 0.3:
            return self.datetime(type_, scope, depth)
        if roll < 0.6:
            name = rng.choice(("+", "+", "-", "*", "*", "//", "%", "**", "&", "|", "^", "min", "max"))
            return _operation(name, type_, *self.operands(type_, scope, depth))
        if roll < 0.7:
            operands = self.trees((type_, self.scalar(INTEGERS)), scope, depth)
            return _operation(rng.choice(("<<", ">>", "rotl", "rotr")), type_, *operands)
        if roll < 0.85:
            names = ("neg", "abs", "~", "sign", "popcount", "clz", "ctz", *["hash"] * 2 * (type_ == "u64"))
            return _operation(rng.choice(names), type_, self.tree(type_, scope, depth))
        if type_ == "i64" and "str" in self.palette:
            return _operation("len", "str", self.tree("str", scope, depth), result=type_)
        return Tree("as", type_, (self.tree(self.scalar(_CONVERTIBLE), scope, depth),))

    def float(self, type_, scope, depth):
        rng = self.rng
        roll = rng.random()
        if roll < 0.6:
            name = rng.choice(("+", "+", "-", "*", "*", "/", "//", "%", "min", "max"))
            return _operation(name, type_, *self.operands(type_, scope, depth))
        if roll < 0.65:
            return _operation("**", type_, self.tree(type_, scope, depth), Tree("weak", type_, attr=2))
        if roll < 0.7 and type_ == "f64":
            return _operation("/", type_, *self.trees([self.scalar(INTEGERS)] * 2, scope, depth))
        if roll < 0.85:
            name = rng.choice(("neg", "abs", "sqrt", "floor", "ceil", "trunc", "rint"))
            return _operation(name, type_, self.tree(type_, scope, depth))
        return Tree("as", type_, (self.tree(self.scalar((*NUMBERS, *DECIMALS, "bool")), scope, depth),))

    def decimal(self, type_, scope, depth):
        rng = self.rng
        if rng.random() < 0.15:
            return Tree("as", type_, (self.tree(self.scalar((*INTEGERS, *DECIMALS)), scope, depth),))
        operands = self.trees((type_, self.scalar(tuple(DECIMALS))), scope, depth)
        return Tree(
            "decimal", type_, operands, (rng.choice(("+", "-", "*", "/", "//", "%")), rng.choice(list(ROUNDINGS)))
        )

    def bool(self, type_, scope, depth):
        rng = self.rng
        roll = rng.random()
        if roll < 0.45:
            left = self.scalar()
            right = self.scalar(INTEGERS) if left in INTEGERS else left
            return Tree("compare", type_, self.trees((left, right), scope, depth), rng.choice(list(COMPARISONS)))
        if roll < 0.65:
            return Tree(rng.choice(("and", "or")), type_, self.trees((type_, type_), scope, depth))
        if roll < 0.75:
            return Tree("logic", type_, self.trees((type_, type_), scope, depth), rng.choice("&|^"))
        if roll < 0.8:
            return Tree("not", type_, (self.tree(type_, scope, depth),))
        if roll < 0.9:
            return Tree("is_none", type_, (self.tree(self.type(), scope, depth),))
        if "str" in self.palette:
            texts = self.trees(("str", "str"), scope, depth)
            return _operation(rng.choice(("contains", "startswith")), "str", *texts, result=type_)
        return Tree("as", type_, (self.tree(self.scalar(NUMBERS), scope, depth),))

    def level(self, type_, scope, depth):
        if self.rng.random() < 0.8:
            return _operation(self.rng.choice(("min", "max")), type_, *self.trees((type_, type_), scope, depth))
        return Tree("as", type_, (self.tree("str", scope, depth),))

    def str(self, type_, scope, depth):
        roll = self.rng.random()
        if roll < 0.5:
            return _operation("+", type_, self.tree(type_, scope, depth), self.leaf(type_, {} if roll < 0.2 else scope))
        if roll < 0.56:
            pattern = _literal(type_, self.rng.choice(PATTERNS))
            return _operation("extract", type_, self.tree(self.scalar((type_, ENUM)), scope, depth), pattern)
        if roll < 0.65:
            return _operation("upper", type_, self.tree(self.scalar((type_, ENUM)), scope, depth))
        return Tree("as", type_, (self.tree(self.scalar((*INTEGERS, *DECIMALS, "bool")), scope, depth),))
