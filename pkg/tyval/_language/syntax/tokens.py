"""The lexer, and a cursor over its tokens that reads names and types."""

from __future__ import annotations

import math
import re
from itertools import accumulate
from typing import TYPE_CHECKING, TypeVar

from tyval._base.errors import LimitError, ParseError, shorten
from tyval._language.syntax.literals import PREFIX_LETTERS, quoted_body, read_number, read_text
from tyval._language.syntax.tree import Binary, Constant, Expr, Name, WrittenType
from tyval._language.types.family import FAMILIES

if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable

    from tyval._base.errors import Span

_T = TypeVar("_T")

WORDS = {"True": True, "true": True, "False": False, "false": False, "None": None}
KEYWORDS = frozenset(("and", "or", "not", "in", "is", "if", "else", "as", "lambda", *WORDS))
COLLECTIONS = {"list": "list[i64]", "set": "set[str]", "dict": "dict[str, f64]"}
MODULES = ("np", "numpy", "math")
MODULE_CONSTANTS = {
    "pi": math.pi, "e": math.e, "tau": math.tau, "inf": math.inf, "nan": math.nan, "euler_gamma": 0.5772156649015329,
}  # fmt: skip
LONG_NAME = 64
OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")

# A closing quote is optional, so that unclosed text is one token and is not scanned again from each quote in it.
_TOKEN = re.compile(
    r"""(
      (?i:[bf]r?|r[bf]?)?(?: '(?:[^'\\\n]++|\\.)*+'? | "(?:[^"\\\n]++|\\.)*+"? )
    | [^\W\d]\w*
    | 0[xXoObB]\w* | (?:[0-9][0-9_]*+\.?|\.[0-9]) [0-9_]*+ (?:[eE][+-][0-9])? \w*
    | \*\* | // | << | >> | [<>=!:]= | [-=]> | && | \|\| | \.\.\.
    | `(?:[^`]++|``)*+`?
    | \#[^\r\n]* (?:\r(?!\n))? | \\\r?\n
    | [^ \t\r\f\ufeff]
    )""",
    re.VERBOSE,
)

_HABITS = {
    "&&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    "=": "compare with `==`, or bind a name with `:=`",
    "?": "a conditional is written `x if condition else y`",
    "if": "a conditional is written `x if condition else y`",
    "for": "a loop is a comprehension, as in `[f(x) for x in xs]`",
    "$": "a name with other characters goes between backticks",
}


class Cursor:
    """A place among the tokens. A token is its own text, and the empty one ends the list."""

    __slots__ = ("at", "depth", "ends", "max_depth", "own_types", "starts", "token", "tokens")

    def __init__(self, text: str, max_depth: int, offset: int = 0) -> None:
        pieces = _TOKEN.split(text)
        edges = list(accumulate(map(len, pieces), initial=offset))
        self.tokens: list[str] = pieces[1::2]
        self.starts, self.ends = edges[1::2], edges[2::2]
        if "\n" in text or "#" in text:
            self._drop_layout()
        # Spare ends let the parser look ahead without a bounds check.
        self.tokens += ("", "", "")
        self.ends.append(edges[-1])
        self.at = self.depth = 0
        self.token = self.tokens[0]
        self.max_depth = max_depth
        self.own_types: Container[str] = ()
        """Those that the program declares, which hide the built-in ones."""

    def _drop_layout(self) -> None:
        """Drop comments, continuations, and the newlines whose innermost bracket is round or square."""
        kept, brackets = [], ["{"]
        for at, token in enumerate(self.tokens):
            if token[0] == "#" and token[-1] == "\r":
                # A lone carriage return is a blank elsewhere, but it ends a comment's line.
                token = self.tokens[at] = "\n"
            if token in OPENING:
                brackets.append(token)
            elif token in CLOSING:
                if len(brackets) > 1:
                    brackets.pop()
            elif token[0] == "#" or (token[0] == "\\" and len(token) > 1) or (token == "\n" and brackets[-1] != "{"):
                continue
            kept.append(at)
        self.tokens = [self.tokens[at] for at in kept]
        self.starts = [*(self.starts[at] for at in kept), self.starts[-1]]
        self.ends = [self.ends[at] for at in kept]

    def advance(self) -> None:
        self.at = at = self.at + 1
        self.token = self.tokens[at]

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.advance()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def skip_newlines(self) -> None:
        while self.token == "\n":
            self.advance()

    def here(self) -> Span:
        return self.starts[self.at], self.ends[self.at]

    def since(self, first: int) -> Span:
        """The span from the token at `first` to the last one read."""
        return self.starts[first], self.ends[self.at - 1]

    def descend(self) -> None:
        self.depth += 1
        if self.depth > self.max_depth:
            raise LimitError(f"the source nests more than {self.max_depth} deep", self.here(), field="nesting")

    def unexpected(self, wanted: str) -> ParseError:
        token = self.token
        got = {"": "the end of the text", "\n": "the end of the line"}.get(token) or shorten(token)
        hint = _HABITS.get(token)
        if token == "\n" and wanted == "an expression":
            hint = "an expression that spans lines goes in parentheses"
        return ParseError(f"expected {wanted}, got {got}" + (f"; {hint}" if hint else ""), self.here())

    def listed(self, item: Callable[[], _T], closing: str) -> list[_T]:
        """Items between commas, from the opening bracket that is the current token to `closing`."""
        opening, opened = self.token, self.here()
        self.descend()
        self.advance()
        return self.rest_of_list([], item, closing, opening, opened)

    def rest_of_list(
        self, items: list[_T], item: Callable[[], _T], closing: str, opening: str, opened: Span
    ) -> list[_T]:
        """The same, from just after the bracket or after the last of `items`."""
        is_after_item = bool(items)
        while True:
            if self.token == "\n":
                self.advance()
            elif self.token == closing:
                break
            elif not is_after_item:
                items.append(item())
                is_after_item = True
            elif self.token == ",":
                self.advance()
                is_after_item = False
            elif self.token:
                raise self.unexpected(f"`,` or `{closing}`")
            else:
                raise ParseError(f"this `{opening}` is never closed", opened)
        self.advance()
        self.depth -= 1
        return items

    def closed_one(self, items: list[_T]) -> bool:
        """Whether the parentheses just closed only group one item, as opposed to making a tuple."""
        return len(items) == 1 and self.tokens[self.at - 2] != ","

    def name(self, what: str = "a name") -> Name:
        token, span = self.token, self.here()
        if not is_name(token):
            raise self.unexpected(what + " (a keyword needs backticks)" * (token in KEYWORDS))
        if token[0] == "`":
            if token.count("`") % 2:
                raise ParseError("this backtick is never closed", (span[0], span[0] + 1))
            token = token[1:-1].replace("``", "`")
        self.advance()
        return Name(token, span)

    def plain_name(self, what: str) -> Name:
        """A name that becomes part of a type's name, and so takes no backticks."""
        if not self.token.isidentifier():
            raise self.unexpected(what)
        return self.name(what)

    def written_type(self) -> WrittenType:
        first = self.at
        base: Name | list[WrittenType]
        parameters: tuple[int | str, ...] = ()
        kind = "tuple"
        if self.token == "(":
            base = self.listed(self.written_type, ")")
            if self.closed_one(base) and self.token != "[":
                return base[0]
            if self.closed_one(base) and not base[0].dims:
                parameters, kind, base = base[0].parameters, base[0].kind, base[0].base
        elif self.token == "{":
            fields = self.listed(self._record_field, "}")
            require_distinct([name for name, _ in fields], "field")
            kind, parameters, base = "record", tuple([name.name for name, _ in fields]), [type_ for _, type_ in fields]
        elif self.token in COLLECTIONS and self.token not in self.own_types:
            kind = self.name().name
            base = self.listed(self.written_type, "]") if self.token == "[" else []
            if len(base) != COLLECTIONS[kind].count(",") + 1:
                raise ParseError(f"a {kind}'s type is written as in {COLLECTIONS[kind]}", self.since(first))
        else:
            base = self.name("a type")
            if self.token == "(" and base.name in FAMILIES:
                parameters = tuple(self.listed(self._type_parameter, ")"))
        dims = []
        if self.token == "[":
            dims = self.listed(self.dimension, "]")
            if not dims:
                raise ParseError("a tensor type needs a dimension; `?` is any length", self.since(first))
        return WrittenType(base, dims, self.since(first), parameters, kind)

    def _record_field(self) -> tuple[Name, WrittenType]:
        name = self.field_name()
        if not self.accept(":"):
            raise self.unexpected("`:` and a type")
        return name, self.written_type()

    def field_name(self) -> Name:
        """A keyword is a name like any other here."""
        if self.token not in KEYWORDS:
            return self.name("a field's name")
        self.advance()
        return Name(self.tokens[self.at - 1], self.since(self.at - 1))

    def _type_parameter(self) -> int | str:
        token, span = self.token, self.here()
        if token[:1] in ("'", '"'):
            self.advance()
            return read_text(*quoted_body(token, span))
        if is_number(token) and isinstance(value := read_number(token, span), int):
            self.advance()
            return value
        return self.plain_name("a type's parameter (a natural number, a name or text)").name

    def dimension(self) -> Expr:
        if self.accept("?"):
            return Constant(None, self.since(self.at - 1))
        return self._shape_sum()

    def _shape_sum(self) -> Expr:
        return self._shape_chain(("+", "-"), self._shape_product)

    def _shape_product(self) -> Expr:
        return self._shape_chain(("*", "/", "//"), self._shape_factor)

    def _shape_chain(self, symbols: tuple[str, ...], operand: Callable[[], Expr]) -> Expr:
        first, left = self.at, operand()
        while (symbol := self.token) in symbols:
            self.advance()
            left = Binary(symbol, left, operand(), self.since(first))
        return left

    def _shape_factor(self) -> Expr:
        if self.accept("("):
            self.descend()
            inner = self._shape_sum()
            self.expect(")")
            self.depth -= 1
            return inner
        if is_number(self.token) and isinstance(value := read_number(self.token, self.here()), int):
            self.advance()
            return Constant(value, self.since(self.at - 1))
        return self.plain_name("a dimension (a natural number, a shape variable or `?`)")


def count_tokens(text: str) -> int:
    """Each character counts in text with placeholders, and in what makes a type long, which printing repeats."""
    count, previous, is_in_type = 0, "", False
    for token in _TOKEN.findall(text):
        is_in_type = token != ")" and (is_in_type or (token == "(" and previous.strip("`") in FAMILIES))
        is_long = (len(token) > LONG_NAME and is_name(token)) or ("{" in token and token[0] not in "'#")
        count += len(token) if is_in_type or is_long else 1
        previous = token if token[0] not in "#\\\n" else previous
    return count


def is_name(token: str) -> bool:
    return (token.isidentifier() and token not in KEYWORDS) or token[:1] == "`"


def is_number(token: str) -> bool:
    return "0" <= token < ":" or ".0" <= token < ".:"


def is_quoted(token: str) -> bool:
    return token.lstrip(PREFIX_LETTERS)[:1] in ("'", '"')


def require_distinct(names: Iterable[Name], what: str = "name") -> None:
    seen = set()
    for name in sorted(names, key=lambda name: name.span):
        if name.name in seen:
            raise ParseError(f"the {what} {shorten(name.name)} is already bound in this scope", name.span)
        seen.add(name.name)


def without_comments(text: str) -> str:
    """With spaces in their place, so that spans still hold."""
    return _TOKEN.sub(lambda found: " " * len(found[0]) if found[0][0] == "#" else found[0], text)
