"""The parser for expressions, by precedence climbing, and for the blocks and patterns inside them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ParseError, shorten
from tyval._language.ops import OPS
from tyval._language.syntax import literals
from tyval._language.syntax.templates import BRACE_HINT, read_quoted
from tyval._language.syntax.tokens import (
    CLOSING,
    KEYWORDS,
    MODULE_CONSTANTS,
    MODULES,
    OPENING,
    WORDS,
    Cursor,
    is_name,
    is_number,
    is_quoted,
    require_distinct,
)
from tyval._language.syntax.tree import (
    Apply,
    As,
    Binary,
    Bind,
    Block,
    Clause,
    Comparison,
    Comprehension,
    Conditional,
    Constant,
    Dict,
    Expr,
    Index,
    Lambda,
    Match,
    Member,
    Method,
    Name,
    Rest,
    Set,
    Slice,
    Tensor,
    Tuple,
    Unary,
    bound_names,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

CONDITIONAL, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND = range(1, 9)
SHIFT, SUM, PRODUCT, AS, SIGN, POWER, POSTFIX = range(9, 16)
BINDING_POWER = {
    "if": CONDITIONAL,
    "or": OR,
    "and": AND,
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "in", "not", "is"), COMPARISON),
    "|": BIT_OR,
    "^": BIT_XOR,
    "&": BIT_AND,
    **dict.fromkeys(("<<", ">>"), SHIFT),
    **dict.fromkeys(("+", "-"), SUM),
    **dict.fromkeys(("*", "/", "//", "%", "@"), PRODUCT),
    "as": AS,
    "**": POWER,
    **dict.fromkeys(("[", "."), POSTFIX),
}

# Types and functions have their own namespaces, so the parser must know which arguments name one.
TYPE_KEYWORDS = ("T", "acc")

_BINARY = frozenset((OR, AND, *range(BIT_OR, PRODUCT + 1)))
_NOT_PLAIN = KEYWORDS | {"match", *MODULES}
_AROUND_A_METHOD = [".", ","], [".", ")"]
_WORD_FOR = {"&": "and", "|": "or", "^": "!="}


class ExpressionParser(Cursor):
    __slots__ = ("bare_generator", "functions", "grouped", "local", "match_forms", "no_modules", "stating", "used")

    def __init__(self, text: str, max_depth: int, offset: int = 0) -> None:
        super().__init__(text, max_depth, offset)
        self.used: dict[str, None] = {}
        """The names read, in order, other than those that a block, a pattern or a lambda binds."""
        self.no_modules: set[str] = set()
        """Those of `MODULES` that are read in a way that only a value can be."""
        self.local: dict[str, int] = {}
        self.functions: set[str] = set()
        self.stating: list[Apply] = []
        """The calls so far that have square brackets."""
        self.grouped: Expr | None = None
        """What the latest grouping parentheses held."""
        self.bare_generator: Comprehension | None = None
        """The latest generator, until the brackets around it have been closed."""
        self.match_forms = self._find_match_forms() if "match" in text else set()

    def _find_match_forms(self) -> set[int]:
        """Where `match` opens a form. In `match (a) ...` and `match -a ...` only a later brace tells."""
        forms = set()
        waiting: list[list[int]] = [[]]
        tokens = self.tokens
        for at, token in enumerate(tokens):
            if token == "match":
                following = tokens[at + 1]
                if _is_atom(following) or following == "~":
                    forms.add(at)
                if at in forms or following in ("(", "[", "-", "+", "not"):
                    waiting[-1].append(at)
            elif token in OPENING:
                if token == "{" and waiting[-1] and (tokens[at - 1] in CLOSING or _is_atom(tokens[at - 1])):
                    forms.add(waiting[-1].pop())
                waiting.append([])
            elif token in CLOSING and len(waiting) > 1:
                waiting.pop()
            elif token in ("\n", ";", ","):
                waiting[-1].clear()
        return forms

    def expression(self, floor: int = 0, left: Expr | None = None, first: int = 0) -> Expr:
        """An expression whose operators bind tighter than `floor`. `left` is its start, if that is read already."""
        tokens, starts, ends = self.tokens, self.starts, self.ends
        if left is None:
            first, token = self.at, self.token
            following = tokens[first + 1]
            if token.isidentifier() and following not in ("(", "[") and token not in _NOT_PLAIN:
                left = Name(token, (starts[first], ends[first]))
                if token not in self.local:
                    self.used[token] = None
                self.at, self.token = first + 1, following
            else:
                left = self._operand(floor)

        while (power := BINDING_POWER.get(symbol := self.token, 0)) > floor:
            if power in _BINARY:
                self.at += 1
                self.token = tokens[self.at]
                left = Binary(symbol, left, self.expression(power), (starts[first], ends[self.at - 1]))
            elif power == COMPARISON:
                left = self._comparison(left, first)
            elif symbol == "." and (name := tokens[self.at + 1]).isidentifier() and tokens[self.at + 2] != "(":
                self.at += 2
                self.token = tokens[self.at]
                left = Member(left, name, (starts[first], ends[self.at - 1]))
            else:
                left = self._continuation(left, first)
        return left

    def _nested(self, floor: int = 0) -> Expr:
        self.descend()
        inner = self.expression(floor)
        self.depth -= 1
        return inner

    def _continuation(self, left: Expr, first: int) -> Expr:
        symbol = self.token
        if symbol == "[":
            items = self.listed(self._index_item, "]")
            if not items:
                raise ParseError("expected an index between the brackets", self.since(self.at - 2))
            return Index(left, items, self.since(first))
        self.advance()
        if symbol == "**":
            return Binary(symbol, left, self._nested(SIGN), self.since(first))
        if symbol == "as":
            return As(left, self.written_type(), self.since(first))
        if symbol == ".":
            return self._member(left, first)
        return self._conditional(left, first)

    def _conditional(self, value: Expr, first: int) -> Expr:
        """From just after `if`. A chain of any length is one level of nesting."""
        cases = [(first, value, self.expression(CONDITIONAL))]
        self.expect("else")
        self.descend()
        while True:
            first, value = self.at, self._body(CONDITIONAL)
            if not self.accept("if"):
                break
            cases.append((first, value, self.expression(CONDITIONAL)))
            self.expect("else")
        self.depth -= 1
        for first, then, condition in reversed(cases):
            value = Conditional(condition, then, value, self.since(first))
        return value

    def _member(self, left: Expr, first: int) -> Expr:
        name = self.field_name()
        if self.token != "(":
            return Member(left, name.name, self.since(first))
        call = Apply(name, None, [left], {}, name.span)
        self.listed(lambda: self._argument(call), ")")
        return Method(left, call, self.since(first))

    def _body(self, floor: int = 0) -> Expr:
        """What follows `else`, `=>` or a lambda's colon. A block there shares that form's level of nesting."""
        if self.token != "{":
            return self.expression(floor)
        first = self.at
        self.depth -= 1
        block = self._block()
        self.depth += 1
        return self.expression(floor, block, first)

    def _comparison(self, left: Expr, first: int) -> Expr:
        steps = []
        depth = self.depth
        while True:
            symbol = self.token
            self.advance()
            if symbol == "not":
                self.expect("in")
                symbol = "not in"
            elif symbol == "is" and self.accept("not"):
                symbol = "is not"
            right = self.expression(COMPARISON)
            goes_on = BINDING_POWER.get(self.token) == COMPARISON
            if goes_on and isinstance(right, Binary) and right.symbol in _WORD_FOR and right is not self.grouped:
                raise ParseError(
                    f"`{right.symbol}` binds tighter than the comparisons around it; put each comparison in "
                    f"parentheses{'' if right.symbol == '^' else f', or write `{_WORD_FOR[right.symbol]}`'}",
                    right.span,
                )
            if symbol in ("is", "is not") and not (
                isinstance(right, Constant) and isinstance(right.value, bool | None)
            ):
                raise ParseError("`is` takes only None, True or False; compare values with `==`", right.span)
            if isinstance(right, Set) and symbol.endswith("in"):
                # Each member is compared in its own way.
                right = Tuple(right.items, right.span)
            steps.append((symbol, right))
            if not goes_on:
                self.depth = depth
                return Comparison(left, steps, self.since(first))
            # Each further comparison runs inside the one before it.
            self.descend()

    def _operand(self, floor: int) -> Expr:
        first, token = self.at, self.token
        if token[:1] == "'" or is_number(token):
            span = self.starts[first], self.ends[first]
            self.at, self.token = first + 1, self.tokens[first + 1]
            if token[0] == "'":
                return Constant(literals.read_text(*literals.quoted_body(token, span)), span)
            return Constant(literals.read_number(token, span), span, token)
        if token == "(":
            items = self.listed(self._item, ")")
            if self.closed_one(items):
                self.grouped, self.bare_generator = items[0], None
                return items[0]
            return Tuple(items, self.since(first)) if items else Constant((), self.since(first))
        if first in self.match_forms:
            return self._match()
        if is_name(token):
            return self._named()
        if token in ("-", "+", "~") or (token == "not" and floor <= NOT):
            self.advance()
            return Unary(token, self._nested(NOT if token == "not" else SIGN), self.since(first))
        if token in WORDS:
            self.advance()
            return Constant(WORDS[token], self.since(first))
        if is_quoted(token):
            return self._quoted()
        if token == "[":
            items = self.listed(self._item, "]")
            if len(items) == 1 and items[0] is self.bare_generator:
                return Comprehension("list", items[0].value, items[0].clauses, self.since(first))
            return Tensor(items, self.since(first))
        if token == "{":
            return self._block()
        if token == "lambda":
            return self._lambda()
        raise self.unexpected("an expression")

    def _item(self) -> Expr:
        """What stands between brackets or commas, which may be a generator if it stands alone."""
        first, known = self.at, len(self.used)
        value = self.expression()
        if self.token != "for":
            return value
        self.bare_generator = made = self._comprehension("generator", value, first, known)
        if self.tokens[first - 1] not in OPENING or self.token == ",":
            raise ParseError("a generator beside other items needs parentheses of its own", made.span)
        return made

    def _comprehension(self, kind: str, value: Expr, first: int, known: int) -> Comprehension:
        """The value was read before its names were bound, when `known` names were in use."""
        in_value = [self.used.popitem()[0] for _ in range(len(self.used) - known)][::-1]
        clauses, names, depth = [], [], self.depth
        while self.accept("for"):
            start, targets = self.at, [self._target()]
            while self.accept(",") and self.token != "in":
                targets.append(self._target())
            is_one = len(targets) == 1 and self.tokens[self.at - 1] != ","
            target = targets[0] if is_one else Tuple(targets, self.since(start))
            require_distinct(bound := bound_names(target))
            self.expect("in")
            clauses.append(Clause(target, self.expression(CONDITIONAL), []))
            self._bind_locally(bound)
            names += bound
            self.skip_newlines()
            # Each further clause runs inside the one before it.
            self.descend()
            while self.accept("if"):
                clauses[-1].conditions.append(self.expression(CONDITIONAL))
                self.skip_newlines()
        in_clauses = [self.used.popitem()[0] for _ in range(len(self.used) - known)][::-1]
        self.used.update(dict.fromkeys([name for name in in_value if name not in self.local] + in_clauses))
        self._unbind(names)
        self.depth = depth
        return Comprehension(kind, value, clauses, self.since(first))

    def _named(self) -> Expr:
        first, name = self.at, self.name()
        dims = None
        if self.token == "[" and self.tokens[self._after_brackets(self.at)] == "(":
            dims = self.listed(self.dimension, "]")
        if self.token != "(":
            if name.name not in self.local:
                self.used[name.name] = None
                if name.name in MODULES and not self._is_at_module_member():
                    self.no_modules.add(name.name)
            return name
        call = Apply(name, dims, [], {}, name.span)
        if dims:
            self.stating.append(call)
        self.listed(lambda: self._argument(call), ")")
        call.span = self.since(first)
        return call

    def _is_at_module_member(self) -> bool:
        return self.token == "." and (self.tokens[self.at + 1] in MODULE_CONSTANTS or self.tokens[self.at + 2] == "(")

    def _after_brackets(self, at: int) -> int:
        """The place after the square brackets that open at `at`, if they hold no others."""
        at += 1
        while self.tokens[at] not in ("[", "]", ""):
            at += 1
        return at + 1 if self.tokens[at] == "]" else -1

    def _argument(self, call: Apply) -> None:
        keyword = None
        if self.tokens[self.at + 1] == "=" and is_name(self.token):
            keyword = self.name()
            self.advance()
            if keyword.name in call.keywords:
                raise ParseError(f"the argument {shorten(keyword.name)} is given twice", keyword.span)
        elif call.keywords:
            raise ParseError("an argument without a name cannot follow one with a name", self.here())

        callee, position = call.callee.name, len(call.args)
        op = OPS.get(callee)
        type_at, lambda_at = (op.type_at, op.lambda_at) if op else (None, None)
        is_type = keyword.name in TYPE_KEYWORDS and not (op and op.names_fields) if keyword else type_at == position
        is_function = lambda_at is not None and (keyword.name == "f" if keyword else lambda_at == position)
        # In Python's order, the function has come first.
        is_function &= not (position == 1 and isinstance(call.args[0], Lambda))
        is_function |= bool(keyword and op and op.takes_key and keyword.name == "key")
        value: Expr
        if callee in self.functions or callee[:1].isupper():
            value = self._item()
        elif is_type and is_name(self.token):
            value = self.written_type()
        elif is_function and is_name(self.token) and self.tokens[self.at + 1] in (",", ")"):
            value = self.name()
        elif is_function and self.token == "str" and self.tokens[self.at + 1 : self.at + 4 : 2] in _AROUND_A_METHOD:
            self.advance()
            self.advance()
            value = self.name()
        else:
            value = self._item()
        if keyword:
            call.keywords[keyword.name] = value
        else:
            call.args.append(value)

    def _index_item(self) -> Expr:
        first = self.at
        if self.accept("..."):
            return Rest(self.since(first))
        start = None if self.token == ":" else self.expression()
        if start and self.token != ":":
            return start
        bounds = [start]
        while len(bounds) < 3:
            present = self.accept(":") and self.token not in (":", ",", "]")
            bounds.append(self.expression() if present else None)
        return Slice(bounds, self.since(first))

    def _quoted(self) -> Expr:
        token, span = self.token, self.here()
        self.advance()
        return read_quoted(token, span, self._placeholder)

    def _placeholder(self, text: str, offset: int, needs_name: bool) -> Expr:
        inner = ExpressionParser(text, self.max_depth, offset)
        if needs_name and not any(map(is_name, inner.tokens)):
            raise ParseError(f"a placeholder must use a name; {BRACE_HINT}", (offset - 1, offset + len(text) + 1))
        inner.used, inner.local, inner.functions, inner.depth = self.used, self.local, self.functions, self.depth
        inner.own_types, inner.no_modules = self.own_types, self.no_modules
        value = inner._nested()
        if inner.token:
            raise inner.unexpected("`}`")
        return value

    def _bind_locally(self, names: Iterable[Name]) -> None:
        for name in names:
            self.local[name.name] = self.local.get(name.name, 0) + 1

    def _unbind(self, names: Iterable[Name]) -> None:
        for name in names:
            self.local[name.name] -= 1
            if not self.local[name.name]:
                del self.local[name.name]

    def _with_bound(self, names: list[Name]) -> Expr:
        require_distinct(names)
        self._bind_locally(names)
        body = self._body()
        self._unbind(names)
        return body

    def _lambda(self) -> Expr:
        first = self.at
        self.descend()
        self.advance()
        params = [self.name("a parameter")]
        while self.accept(","):
            params.append(self.name("a parameter"))
        self.expect(":")
        body = self._with_bound([param for param in params if param.name != "_"])
        self.depth -= 1
        return Lambda(params, body, self.since(first))

    def skip_separators(self) -> None:
        while self.token in ("\n", ";"):
            self.advance()

    def end_statement(self) -> None:
        if self.token not in ("\n", ";", ""):
            raise self.unexpected("an operator or the end of the statement")
        self.skip_separators()

    def opens_binding(self, at: int) -> bool:
        """Whether a name or a tuple of names starts at `at`, with `:=` or an annotation after it."""
        tokens, depth = self.tokens, 0
        while True:
            token = tokens[at]
            if token in ("(", ")"):
                depth += 1 if token == "(" else -1
            elif not (is_name(token) or (depth and token == ",")):
                return False
            at += 1
            if depth <= 0:
                return tokens[at] in (":=", ":")

    def binding(self, is_output: bool = False) -> Bind:
        target = self._target()
        annotation = self.written_type() if self.accept(":") else None
        self.expect(":=")
        return Bind(target, annotation, self.expression(), is_output)

    def _target(self) -> Expr:
        if self.token != "(":
            return self.name()
        first, items = self.at, self.listed(self._target, ")")
        return items[0] if self.closed_one(items) else Tuple(items, self.since(first))

    def _block(self) -> Expr:
        """Anything between braces: a block, a set or a dict."""
        first, opened, known = self.at, self.here(), len(self.used)
        self.descend()
        self.advance()
        self.skip_separators()
        if self.token == "}":
            return Dict(self.rest_of_list([], self._entry, "}", "{", opened), self.since(first))
        bindings: list[Bind] = []
        names: list[Name] = []
        while self.opens_binding(self.at) and (bindings or not self._opens_entry()):
            bindings.append(self.binding())
            bound = bound_names(bindings[-1].target)
            self._bind_locally(bound)
            names += bound
            if self.token == "}":
                raise self.unexpected("an expression that closes the block")
            self.end_statement()
        result = self.expression()
        self.skip_newlines()
        if not bindings and self.token in (":", ",", "for"):
            return self._collection(result, first, known)
        self.skip_separators()
        self.expect("}")
        require_distinct(names)
        self._unbind(names)
        self.depth -= 1
        # In `x in {a} + b` the braces are not the whole right side, and only group.
        if not bindings and self.tokens[first - 1] == "in" and BINDING_POWER.get(self.token, 0) <= COMPARISON:
            return Set([result], self.since(first))
        return Block(bindings, result, self.since(first))

    def _opens_entry(self) -> bool:
        """Whether `name:` starts a dict. In a block it would have a type and `:=` after it."""
        at, depth = self.at, 0
        while (token := self.tokens[at]) and token != ":=" and (depth or token not in (",", "}", "\n", ";")):
            depth += (token in OPENING) - (token in CLOSING)
            at += 1
        return token != ":=" or depth > 0

    def _collection(self, head: Expr, first: int, known: int) -> Expr:
        """A set or a dict, from just after its first expression."""
        is_dict, opened = self.token == ":", (self.starts[first], self.ends[first])
        head = self._entry(head) if is_dict else head
        self.skip_newlines()
        if self.token != "for":
            items = self.rest_of_list([head], self._entry if is_dict else self.expression, "}", "{", opened)
            return (Dict if is_dict else Set)(items, self.since(first))
        made = self._comprehension("dict" if is_dict else "set", head, first, known)
        self.expect("}")
        self.depth -= 1
        made.span = self.since(first)
        return made

    def _entry(self, key: Expr | None = None) -> Expr:
        key = key or self.expression()
        self.expect(":")
        self.skip_newlines()
        value = self.expression()
        return Tuple([key, value], (key.span[0], value.span[1]))

    def _match(self) -> Expr:
        first = self.at
        self.descend()
        self.advance()
        subject = self.expression()
        self.expect("{")
        self.skip_newlines()
        arms: list[tuple[Expr, Expr]] = []
        while self.token != "}" or not arms:
            pattern = self._pattern()
            self.expect("=>")
            self.skip_newlines()
            arms.append((pattern, self._with_bound(bound_names(pattern))))
            if self.token not in (",", "\n", "}"):
                raise self.unexpected("`,` or `}`")
            self.accept(",")
            self.skip_newlines()
        self.advance()
        self.depth -= 1
        return Match(subject, arms, self.since(first))

    def _pattern(self) -> Expr:
        first, token = self.at, self.token
        if token == "(":
            items = self.listed(self._pattern, ")")
            if self.closed_one(items):
                return items[0]
            return Tuple(items, self.since(first)) if items else Constant((), self.since(first))
        if is_name(token):
            name = self.name()
            if not token[0].isupper():
                return name
            return Apply(
                name, None, self.listed(self._pattern, ")") if self.token == "(" else [], {}, self.since(first)
            )
        if token == "None":
            raise ParseError("a match on None gives None, so no arm sees it; test with `is None`", self.here())
        is_negative = is_number(self.tokens[first + 1]) and self.accept("-")
        if not _is_atom(self.token):
            raise self.unexpected("a pattern")
        literal = self._operand(POSTFIX)
        if not isinstance(literal, Constant):
            raise ParseError(f"a pattern cannot interpolate; {BRACE_HINT}", literal.span)
        return Constant(-literal.value, self.since(first)) if is_negative else literal


def _is_atom(token: str) -> bool:
    return is_name(token) or is_number(token) or is_quoted(token) or token in WORDS
