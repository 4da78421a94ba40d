"""Seeded random rules over random nested records. Their text is Python's too, so `eval` is the oracle.

rule = random_rule(seed)
program = tv.compile(rule.text, {"o": rule.schema})
order = draw(rule.schema, random.Random(0), none=0.1)
rule.by_eval(order)      # for data with no None in it; a value or FAILS
rule.expect(order)       # for any, from a second text in which None flows through each operation
"""

import dataclasses
import itertools
import random
from datetime import date
from typing import NamedTuple, get_args, get_origin

FAILS = type("Fails", (), {"__repr__": lambda self: "FAILS"})()
SCALARS = int, float, str, bool, date
_KEYS = int, str
_TEXTS = "", "a", "b", "Ab", "é", "a b", "a text too long to lie in a view"


class Code(NamedTuple):
    text: str
    lifted: str


class Rule(NamedTuple):
    schema: type
    text: str
    lifted: str

    def by_eval(self, order):
        return _outcome(self.text, {"o": order, "date": date})

    def expect(self, order):
        return _outcome(self.lifted, {"o": order, "date": date, **_HELPERS})


def _outcome(text, names):
    try:
        return as_data(eval(text, names))
    except (LookupError, ZeroDivisionError):
        return FAILS


def as_data(value):
    """With a dict for each record."""
    if dataclasses.is_dataclass(value):
        return {field.name: as_data(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: as_data(item) for key, item in value.items()}
    return [as_data(item) for item in value] if isinstance(value, list) else value


def _settled(by, truths):
    """Three-valued `any` or `all`."""
    unknown = False
    for truth in truths:
        if truth is by:
            return by
        unknown |= truth is None
    return None if unknown else not by


def _flow(function, *operands):
    return None if any(operand is None for operand in operands) else function(*operands)


def _present(items):
    return [item for item in items if item is not None]


_HELPERS = {
    "flow": _flow,
    "settled": _settled,
    "present": _present,
    "ordered": lambda items, **order: sorted(_present(items), **order) + [None] * items.count(None),
    "alike": lambda a, b: (
        len(a) == len(b) and _settled(False, [_flow(lambda x, y: x == y, *p) for p in zip(a, b, strict=True)])
    ),
}


def draw(type_, rng, none=0.0):
    """A value of the annotation. Floats are quarters, whose sums are exact in any order."""

    def part(inner):
        return None if rng.random() < none else draw(inner, rng, none)

    if dataclasses.is_dataclass(type_):
        return type_(*[part(field.type) for field in dataclasses.fields(type_)])
    if get_origin(type_) is list:
        return [part(*get_args(type_)) for _ in range(rng.choice((0, 1, 2, 3, 5)))]
    if get_origin(type_) is dict:
        key, value = get_args(type_)
        return {draw(key, rng): part(value) for _ in range(rng.randrange(4))}
    if type_ is date:
        return date(2024, 2, 27 + rng.randrange(3))
    return rng.choice(
        {int: range(-2, 5), float: (-1.5, 0.0, 0.25, 2.0, 10.75), str: _TEXTS, bool: (False, True)}[type_]
    )


def random_rule(seed):
    return random_rules(seed, 1)[0]


def random_rules(seed, count):
    """All over one schema."""
    writer = _Writer(seed)
    schema = writer.record(3)
    scope = writer.reach(Code("o", "o"), schema)
    types = [*SCALARS, bool, int, list[int], list[str], dict[str, int], *(t for _, t in scope)]
    return [Rule(schema, *writer.code(writer.rng.choice(types), scope, writer.rng.randint(2, 4))) for _ in range(count)]


def _strict(form, *operands, lifted=None):
    """An operation that gives None for an operand that is."""
    names = [f"a{at}" for at in range(len(operands))]
    body, given = (lifted or form).format(*names), ", ".join(operand.lifted for operand in operands)
    return Code(f"({form.format(*[o.text for o in operands])})", f"flow(lambda {', '.join(names)}: ({body}), {given})")


def _loose(form, lifted, *operands):
    return Code(f"({form.format(*[o.text for o in operands])})", f"({lifted.format(*[o.lifted for o in operands])})")


class _Writer:
    """A scope is a list of the code for each value in reach, with its annotation."""

    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), itertools.count()

    def record(self, depth):
        types = [self.type(depth - 1) for _ in range(self.rng.randint(1, 4))]
        if depth == 3:
            types += list[self.record(2)], list[self.rng.choice(_KEYS)], dict[self.rng.choice(_KEYS), self.type(1)]
        return dataclasses.make_dataclass("Record", [(f"f{at}", type_) for at, type_ in enumerate(types)])

    def type(self, depth):
        roll = self.rng.random() if depth > 0 else 1
        if roll < 0.45:
            inner = self.record(depth) if roll < 0.15 else self.type(depth - 1)
            return inner if roll < 0.15 else list[inner] if roll < 0.37 else dict[self.rng.choice(_KEYS), inner]
        return self.rng.choice((*SCALARS, int, str))

    def reach(self, code, type_):
        fields = dataclasses.fields(type_) if dataclasses.is_dataclass(type_) else ()
        inner = (self.reach(_strict("{}." + field.name, code), field.type) for field in fields)
        return [(code, type_), *itertools.chain(*inner)]

    def constant(self, type_):
        text = repr(draw(type_, self.rng)).removeprefix("datetime.")
        return Code(f"({text})", f"({text})")

    def code(self, type_, scope, depth):
        rng = self.rng
        own = [code for code, held in scope if held == type_]
        if depth <= 0 or rng.random() < 0.1:
            if own and (type_ not in SCALARS or rng.random() < 0.85):
                return rng.choice(own + own[-1:])
            if type_ in SCALARS:
                return self.constant(type_)
        makers = [self.choice] * (depth > 0)
        holders = [pair for pair in scope if get_args(pair[1])[-1:] == (type_,)] * (depth > 0)
        makers += [lambda *_: self.item(*rng.choice(holders), scope, depth)] * bool(holders)
        if not dataclasses.is_dataclass(type_):
            makers += [getattr(self, f"a_{(get_origin(type_) or type_).__name__}")] * 5
        return rng.choice(makers)(type_, scope, depth - 1)

    def can_make(self, type_, scope):
        """A record is only ever read."""
        is_held = any(held == type_ for _, held in scope)
        return is_held or type_ in SCALARS or (bool(get_args(type_)) and self.can_make(get_args(type_)[-1], scope))

    def choice(self, type_, scope, depth):
        condition, then, otherwise = (self.code(each, scope, depth) for each in (bool, type_, type_))
        return _loose("{1} if {0} else {2}", "flow(lambda c: {1} if c else {2}, {0})", condition, then, otherwise)

    def item(self, holder, type_, scope, depth):
        key, value = (int, *get_args(type_))[-2:]
        if get_origin(type_) is dict and value in SCALARS and self.rng.random() < 0.7:
            operands = holder, self.code(key, scope, 0), self.constant(value)
            return _loose("{}.get({}, {})", "flow(lambda d: d.get({1}, {2}), {0})", *operands)
        index = Code(*[self.rng.choice(("0", "-1"))] * 2) if key is int and self.rng.random() < 0.7 else None
        return _strict("{}[{}]", holder, index or self.code(key, scope, depth - 1))

    def over(self, scope, depth, form, lifted, *types):
        """A comprehension. The forms have `{}` for its clauses, after one for a value of each type."""
        rng, name, count = self.rng, f"v{next(self.numbers)}", f"n{next(self.numbers)}"
        source, held = rng.choice([pair for pair in scope if get_origin(pair[1])][-rng.randint(1, 6) :])
        item, targets = get_args(held)[-1], [(name, get_args(held)[-1])]
        if get_origin(held) is dict:
            way, targets = rng.choice(
                (("{}.values()", targets), ("{}.items()", [(count, get_args(held)[0]), *targets]))
            )
        else:
            source = self.code(held, scope, depth - 1) if rng.random() < 0.3 and self.can_make(item, scope) else source
            ways = "{}", "{}", "{}", "reversed({})", "enumerate({})", "zip(range(1, 4), {})"
            targets = [(count, int)] * ((way := rng.choice(ways))[0] in "ez") + targets
        scope = scope + [pair for target, type_ in targets for pair in self.reach(Code(target, target), type_)]
        head = f"for {', '.join(target for target, _ in targets)} in "
        clauses = Code(head + way.format(source.text), head + way.format("items"))
        for _ in range(rng.choice((0, 0, 1, 1, 2))):
            test = self.code(bool, scope, depth - 1)
            clauses = Code(f"{clauses.text} if {test.text}", f"{clauses.lifted} if {test.lifted}")
        is_search, unknown = "settled" in lifted, ""
        if (lists := [pair for pair in scope[-4:] if get_origin(pair[1]) is list]) and rng.random() < 0.3:
            # A second loop's list has no items if it is None. To a search it is then one unknown item.
            (inner, held), name = rng.choice(lists), f"v{next(self.numbers)}"
            unknown, items = f"None if {inner.lifted} is None else ", f"[None] * {is_search}"
            items = f"({items} if {inner.lifted} is None else {inner.lifted})"
            clauses = Code(f"{clauses.text} for {name} in {inner.text}", f"{clauses.lifted} for {name} in {items}")
            scope = scope + self.reach(Code(name, name), *get_args(held))
        values = [self.code(type_, scope, depth) for type_ in types]
        made = _loose(form, lifted, *[Code(text, f"({unknown}{flowing})") for text, flowing in values], clauses)
        return made._replace(lifted=f"flow(lambda items: {made.lifted}, {source.lifted})")

    def binary(self, symbols, type_, scope, depth):
        return _strict(f"{{}} {self.rng.choice(symbols)} {{}}", *[self.code(type_, scope, depth) for _ in "ab"])

    def extreme(self, type_, scope, depth):
        name, default = self.rng.choice(("min", "max")), self.constant(type_).text
        items = self.over(scope, depth, "[{} {}]", "[{} {}]", type_)
        return _loose(f"{name}({{}}, default={default})", f"{name}(present({{}} or ()), default={default})", items)

    def a_int(self, type_, scope, depth):
        match self.rng.randrange(8):
            case 0 | 1:
                return self.binary(("+", "-", "*", "+", "//"), int, scope, depth)
            case 2:
                return _strict("len({})", self.code(self.rng.choice((list[int], dict[str, int], str)), scope, depth))
            case 3:
                return _strict("len(set({}))", self.code(list[self.rng.choice(_KEYS)], scope, depth))
            case 4:
                return self.extreme(int, scope, depth)
        return self.over(scope, depth, "sum({} {})", "sum(present({} {}))", self.rng.choice((int, int, bool)))

    def a_float(self, type_, scope, depth):
        if self.rng.random() < 0.4:
            return _strict("{} * {}", self.code(float, scope, depth), self.code(int, scope, depth))
        return self.over(scope, depth, "sum({} {})", "sum(present({} {}))", float)

    a_date = extreme

    def a_str(self, type_, scope, depth):
        match self.rng.randrange(5):
            case 0:
                return self.binary("+", str, scope, depth)
            case 1:
                return _loose("{} or {}", "{} or {}", *[self.code(str, scope, depth) for _ in "ab"])
            case 2:
                return _strict(
                    "'-'.join({})", self.code(list[str], scope, depth), lifted="None if None in {0} else '-'.join({0})"
                )
            case 3:
                return self.extreme(str, scope, depth)
        return _strict(self.rng.choice(("{}.upper()", "{}[1:]", "{}[::-1]")), self.code(str, scope, depth))

    def a_bool(self, type_, scope, depth):
        rng, key = self.rng, self.rng.choice(_KEYS)
        match rng.randrange(9):
            case 0 | 1:
                return self.binary(("<", "==", "!=", ">="), rng.choice((int, int, str, float, date)), scope, depth)
            case 2:
                word, by = rng.choice((("and", False), ("or", True)))
                lifted = f"settled({by}, (side() for side in (lambda: {{}}, lambda: {{}})))"
                return _loose(f"{{}} {word} {{}}", lifted, *[self.code(bool, scope, depth) for _ in "ab"])
            case 3:
                holder = self.code(rng.choice((list[key], dict[key, int])), scope, depth)
                return _strict(rng.choice(("{} in {}", "{} not in {}")), self.code(key, scope, depth), holder)
            case 4:
                return _loose("not {}", "not {}", self.code(rng.choice((list[key], dict[key, int], str)), scope, depth))
            case 5:
                return _strict("{} == {}", *[self.code(list[key], scope, depth) for _ in "ab"], lifted="alike({}, {})")
            case 6:
                return _loose("{} is None", "{} is None", rng.choice(scope)[0])
        name, by = rng.choice((("any", True), ("all", False)))
        return self.over(scope, depth, name + "({} {})", f"settled({by}, ({{}} {{}}))", bool)

    def a_list(self, type_, scope, depth):
        (item,), roll = get_args(type_), self.rng.randrange(9) if depth >= 0 else 8
        if not self.can_make(item, scope):
            return self.code(type_, scope, 0)
        if roll == 0:
            return self.binary("+", type_, scope, depth)
        if roll == 1:
            return _strict(
                self.rng.choice(("{}[1:]", "{}[:-1]", "{}[::-1]", "{}[::2]")), self.code(type_, scope, depth)
            )
        if roll == 2:
            return _loose("{} or {}", "{} or {}", *[self.code(type_, scope, depth) for _ in "ab"])
        if roll in (3, 4) and item in SCALARS:
            form = self.rng.choice(("({})", "({}, reverse=True)", "(list(set({})))"))
            return _strict("sorted" + form, self.code(type_, scope, depth), lifted="ordered" + form)
        return self.over(scope, depth, "[{} {}]", "[{} {}]", item)

    def a_dict(self, type_, scope, depth):
        key, value = get_args(type_)
        if not self.can_make(value, scope):
            return self.code(type_, scope, 0)
        # Arrow's maps have no key that is None.
        pairs = self.over(scope, depth, "[({}, {}) {}]", "[({}, {}) {}]", key, value)
        return _strict("{{k: v for k, v in {} if k is not None}}", pairs)
