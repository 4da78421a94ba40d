"""Reading patterns and replacements, in the syntax of Python's `re`."""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import EvalError, LimitError, counted, shorten
from tyval._language.regex import tree
from tyval._language.regex.characters import END, CharSet, merged, named_class, only, other_cases

if TYPE_CHECKING:
    from collections.abc import Callable

# In estimated nanoseconds.
_CHARACTER_WORK, _CASE_WORK = 3000, 1200
_DEEPEST = 100

_CONTROLS = {"a": 7, "b": 8, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11, "\\": 92}
_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_REFUSED = {
    "(?=": "a look-ahead", "(?!": "a look-ahead", "(?<=": "a look-behind", "(?<!": "a look-behind",
    "(?P=": "a back-reference", "(?(": "a conditional group", "(?>": "an atomic group",
}  # fmt: skip

_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]{1,200}\}|OCTAL|.)"
_OCTAL = "0[0-7]{0,2}|[0-7]{3}"
_COUNTS, _OPENING = r"\{(?:[0-9]+|[0-9]*,[0-9]*)\}", r"\(\?(?:<[=!]|P[<=]|[=!(>#])?"
_TOKEN = re.compile(_ESCAPE.replace("OCTAL", _OCTAL) + f"|{_COUNTS}|{_OPENING}|.", re.S)
_MEMBER = re.compile(_ESCAPE.replace("OCTAL", "[0-7]{1,3}") + "|.", re.S)
_PIECE = re.compile(rf"\\(?:g<[^>]+>|{_OCTAL}|[0-9]{{1,2}}|.|)|[^\\]+", re.S)
_COMMENT, _LINE_COMMENT = re.compile(r"(?:[^\\)]|\\.)*\)", re.S), re.compile(r"(?:[^\\\n]|\\.)*", re.S)
_NAME = re.compile("([^>]*)>")
_FLAGS = re.compile("([aimsux]*)(?:-([imsx]+))?([:)])")


class Parsed(NamedTuple):
    tree: tree.Tree
    groups: int
    names: dict[str, int]

    def number_of(self, group: int | str) -> int:
        number = self.names.get(group, -1) if isinstance(group, str) else group
        if not 0 <= number <= self.groups:
            known = f"its names are {shorten(list(self.names))}" if isinstance(group, str) and self.names else ""
            known = known or f"it has {counted(self.groups, 'group')}, and group 0 is the whole match"
            raise EvalError(f"the pattern has no group {shorten(group)}: {known}")
        return number


def parse(pattern: str, pay: Callable[[float], None]) -> Parsed:
    pay(_CHARACTER_WORK * len(pattern))
    parser = _Parser(pattern, pay)
    made = parser.choice(0)
    if parser.at < len(pattern):
        raise parser.error("this `)` closes nothing", parser.at)
    return Parsed(made, parser.groups, parser.names)


def parse_replacement(new: str, pattern: Parsed, pay: Callable[[float], None]) -> list[str | int]:
    """Its texts, and the numbers of its groups."""
    pay(len(new) + _CHARACTER_WORK * new.count("\\"))
    pieces: list[str | int] = []
    for found in _PIECE.finditer(new):
        try:
            pieces.append(_piece(found[0], pattern))
        except EvalError as error:
            raise error._about(f"at position {found.start()} of the replacement {shorten(new)}") from None
    return pieces


def _piece(token: str, pattern: Parsed) -> str | int:
    if token[0] != "\\":
        return token
    if token.startswith("\\g<"):
        name = token[3:-1]
        return pattern.number_of(int(name) if re.fullmatch("[0-9]{1,18}", name) else name)
    if re.fullmatch(r"\\[1-9][0-9]?", token):
        return pattern.number_of(int(token[1:]))
    is_escape = len(token) == 1 or token[1] in _CONTROLS or (token.isascii() and token[1].isalnum())
    return chr(_escaped(token)) if is_escape else token


def _escaped(token: str) -> int:
    """The character that a backslash and what follows it stand for."""
    letter, rest = token[1:2], token[2:]
    if not letter:
        raise EvalError("a backslash has nothing after it")
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if not (letter.isascii() and letter.isalnum()):
        return ord(letter)
    if letter in "01234567" and int(token[1:], 8) < 256:
        return int(token[1:], 8)
    if letter in "xuU" and rest and int(rest, 16) < END:
        return int(rest, 16)
    if letter == "N" and rest:
        try:
            return ord(unicodedata.lookup(rest[1:-1]))
        except (KeyError, TypeError):
            raise EvalError(f"no character is named {shorten(rest[1:-1])}") from None
    raise EvalError(f"`{token}` is not a valid escape")


class _Parser:
    def __init__(self, pattern: str, pay: Callable[[float], None]) -> None:
        self.pattern, self.pay, self.at = pattern, pay, 0
        self.flags: frozenset[str] = frozenset()
        self.groups = 0
        self.names: dict[str, int] = {}

    def error(self, message: str, at: int) -> EvalError:
        return EvalError(message)._about(f"at position {at} of the pattern {shorten(self.pattern)}")

    def refusal(self, what: str, at: int) -> EvalError:
        return self.error(f"{what} is not supported, so that matching takes linear time", at)

    def take(self, text: str) -> bool:
        is_next = self.pattern.startswith(text, self.at)
        self.at += is_next * len(text)
        return is_next

    def read(self, form: re.Pattern[str], otherwise: str = "", start: int = 0) -> re.Match[str]:
        if (found := form.match(self.pattern, self.at)) is None:
            raise self.error(otherwise, start)
        self.at = found.end()
        return found

    def choice(self, depth: int) -> tree.Tree:
        options = [self.series(depth, is_first=depth == 0)]
        while self.take("|"):
            options.append(self.series(depth, is_first=False))
        return tree.Choice(options) if len(options) > 1 else options[0]

    def series(self, depth: int, is_first: bool) -> tree.Tree:
        items: list[tree.Tree] = []
        can_repeat = False
        while self.at < len(self.pattern) and self.pattern[self.at] not in "|)":
            start, token = self.at, self.read(_TOKEN)[0]
            if "x" in self.flags and token in " \t\n\r\v\f#":
                if token == "#":
                    self.read(_LINE_COMMENT)
            elif token == "(?#":
                self.read(_COMMENT, "this comment is not closed", start)
            elif token in _SIGNS or (token[0] == "{" and len(token) > 1):
                if not can_repeat:
                    raise self.error(f"`{token[:20]}` follows nothing that can be repeated", start)
                items[-1], can_repeat = self.repeat(items[-1], token, start), False
            elif token[0] != "(":
                items.append(self.atom(token, start))
                can_repeat = not isinstance(items[-1], tree.Test)
            elif group := self.group(token, start, depth, is_first and not items):
                items.append(group)
                can_repeat = True
        return items[0] if len(items) == 1 else tree.Series(items)

    def repeat(self, body: tree.Tree, token: str, start: int) -> tree.Tree:
        if token in _SIGNS:
            least, most = _SIGNS[token]
        else:
            counts = token[1:-1].split(",")
            if max(map(len, counts)) > 18:
                raise self.error("this count is too large", start)
            least, most = int(counts[0] or 0), int(counts[-1]) if counts[-1] else None
        if most is not None and most < least:
            raise self.error(f"the counts of `{token}` are in the wrong order", start)
        if self.take("+"):
            raise self.refusal("a possessive quantifier", start)
        return tree.Repeat(body, least, most, is_lazy=self.take("?"))

    def group(self, token: str, start: int, depth: int, is_first: bool) -> tree.Tree | None:
        """None if it only sets the flags of the whole pattern."""
        if token in _REFUSED:
            raise self.refusal(_REFUSED[token], start)
        if depth == _DEEPEST:
            raise LimitError(f"a pattern's groups nest more than {_DEEPEST} deep", field="nesting")
        outer, number = self.flags, 0
        if token == "(?":
            if self.set_flags(start, is_first):
                return None
        else:
            self.groups = number = self.groups + 1
        if token == "(?P<":
            name = self.read(_NAME, "this group's name has no `>`", start)[1]
            if not name.isidentifier() or self.names.setdefault(name, number) != number:
                raise self.error(f"a group's name is an identifier that no other has, not {shorten(name)}", start)
        body = self.choice(depth + 1)
        if not self.take(")"):
            raise self.error("this `(` is not closed", start)
        self.flags = outer
        return tree.Group(number, body) if number else body

    def set_flags(self, start: int, is_first: bool) -> bool:
        """Whether they are those of the whole pattern."""
        advice = "`(?` is followed by `:`, by `P<name>`, or by flags among `aimsux` and then `:` or `)`"
        added, removed, end = self.read(_FLAGS, advice, start).groups("")
        if end == ")" and (removed or not added):
            raise self.error(advice, start)
        if end == ")" and not is_first:
            raise self.error("flags for the whole pattern stand at its start", start)
        kept = self.flags - {"a", "u"} if end == ":" and {"a", "u"} & set(added) else self.flags
        self.flags = kept.union(added).difference(removed)
        if {"a", "u"} <= self.flags or set(added) & set(removed):
            raise self.error("these flags contradict each other", start)
        return end == ")"

    def atom(self, token: str, start: int) -> tree.Tree:
        if token == "[":
            return tree.Character(self.bracketed(start))
        if token == ".":
            return tree.Character(CharSet(() if "s" in self.flags else only(10).ranges, is_negated=True))
        if table := self.test(token):
            return tree.Test(table)
        if len(token) == 2 and token[1] in "123456789":
            raise self.refusal("a back-reference", start)
        member = self.member(token, start)
        return tree.Character(self.in_any_case(only(member)) if isinstance(member, int) else member)

    def test(self, token: str) -> int | None:
        if token in ("\\b", "\\B"):
            edge = tree.ASCII_WORD_EDGE if "a" in self.flags else tree.WORD_EDGE
            return edge if token == "\\b" else tree.ANY_PLACE & ~edge
        if token == "^":
            return tree.LINE_START if "m" in self.flags else tree.TEXT_START
        if token == "$":
            return tree.LINE_END if "m" in self.flags else tree.LAST_LINE_END
        return tree.TEXT_START if token == "\\A" else tree.TEXT_END if token in ("\\Z", "\\z") else None

    def member(self, token: str, start: int) -> int | CharSet:
        if token[0] != "\\":
            return ord(token)
        if len(token) == 2 and token[1] in "dDsSwW":
            return named_class(token[1], "a" in self.flags)
        try:
            return _escaped(token)
        except EvalError as error:
            raise self.error(error.message, start) from None

    def bracketed(self, opening: int) -> CharSet:
        def next_member() -> int | CharSet:
            found = self.read(_MEMBER, "this `[` is not closed", opening)
            return self.member(found[0], found.start())

        is_negated = self.take("^")
        ranges: list[tuple[int, int]] = []
        categories, first = 0, self.at
        while self.at == first or not self.take("]"):
            start = self.at
            low = high = next_member()
            if not self.pattern.startswith("-]", self.at) and self.take("-"):
                high = next_member()
                if not (isinstance(low, int) and isinstance(high, int) and low <= high):
                    raise self.error(f"`{self.pattern[start : self.at]}` is not a range of characters", start)
            if isinstance(low, CharSet):
                ranges += low.ranges
                categories |= low.categories
            elif isinstance(high, int):
                ranges.append((low, high + 1))
        return self.in_any_case(CharSet(merged(ranges), categories, is_negated))

    def in_any_case(self, among: CharSet) -> CharSet:
        if "i" not in self.flags:
            return among
        others = other_cases(among.ranges, "a" in self.flags)
        self.pay(_CASE_WORK * len(others))
        return among._replace(ranges=merged([*among.ranges, *others]))
