"""Patterns in the syntax of RE2, which ONNX uses, rewritten in that of the language.

The two read much the same text differently. So every character becomes an explicit class, and no flag is left.
"""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata

from tyval._base.errors import LimitError, ParseError, UnsupportedError, shorten
from tyval._language.regex.characters import END, Ranges, complement, merged, other_cases

_MOST_RANGES = 100_000
_MOST_REPEATS = 1000
# As first and last characters.
_CLASSES = {
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ", "cntrl": "\0\x1f\x7f\x7f", "digit": "09",
    "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ",
    "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_PERL_CLASSES = {"d": _CLASSES["digit"], "s": "\t\n\f\r  ", "w": _CLASSES["word"]}
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))
_TESTS = {"^": r"\A", "$": r"\Z", r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)|\A\Z"}

_ESCAPE = r"\\(?:[pP](?:\{[^}]{0,60}\}|.)|x(?:\{[0-9a-fA-F]{1,8}\}|[0-9a-fA-F]{2})|0[0-7]{0,2}|[1-7][0-7]{1,2}|.)"
_NUMBER = "(?:0|[1-9][0-9]{0,8})"
_TOKEN = re.compile(
    rf"(?P<repeat>[*+?]|\{{{_NUMBER}(?:,{_NUMBER}?)?\}})\??|\\Q(?P<quoted>.*?)(?:\\E|\Z)|{_ESCAPE}"
    r"|\(\?(?P<on>[imsU]*)(?:-(?P<off>[imsU]+))?[:)]|\(\?P?<\w+>|\(\?|\[\^?|.",
    re.S,
)
_MEMBER = re.compile(rf"\[:\^?[a-z]+:\]|{_ESCAPE}|.", re.S)


def whole_match(pattern: str) -> str:
    """A pattern that `matches` finds in just those texts that `pattern` matches from end to end."""
    return rf"\A(?:{_Reader(pattern).rewritten()})\Z"


def _not_turkish(ranges: Ranges) -> Ranges:
    """Unlike Python, RE2 does not count the Turkish i's as cases of the English one."""
    return complement(merged([*complement(ranges), (0x130, 0x132)]))


def _ranges(ends: str) -> Ranges:
    return merged((ord(first), ord(last) + 1) for first, last in zip(ends[::2], ends[1::2], strict=True))


def _written(ranges: Ranges) -> str:
    if not ranges:
        return rf"[^\0-\U{END - 1:08x}]"
    return "[" + "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in ranges) + "]"


@functools.cache
def _categories() -> dict[str, list[tuple[int, int]]]:
    """Unicode's general categories, by one letter and by two. Unassigned characters are in none."""
    found, start = {"Any": [(0, END)]}, 0
    for name, members in itertools.groupby(map(unicodedata.category, map(chr, range(END)))):
        stop = start + len(list(members))
        for key in (name, name[0]) if name != "Cn" else ():
            found.setdefault(key, []).append((start, stop))
        start = stop
    return found


class _Reader:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.at, self.ranges_read = pattern, 0, 0
        self.flags: list[set[str]] = [set()]
        """Those of each group that is open."""

    def error(self, message: str) -> ParseError:
        return ParseError(f"before position {self.at} of the pattern {shorten(self.pattern)}: {message}")

    def read(self, form: re.Pattern[str]) -> re.Match[str]:
        if (found := form.match(self.pattern, self.at)) is None:
            raise self.error("a `[` is not closed")
        self.at = found.end()
        return found

    def rewritten(self) -> str:
        parts: list[str] = []
        follows_repeat = False
        while self.at < len(self.pattern):
            found = self.read(_TOKEN)
            if repeat := found["repeat"]:
                counts = [int(count) for count in re.findall("[0-9]+", repeat)]
                if not parts or parts[-1] in ("(?:", "|") or follows_repeat:
                    raise self.error(f"`{repeat}` follows nothing that can be repeated")
                if counts != sorted(counts) or max(counts, default=0) > _MOST_REPEATS:
                    raise self.error(f"the counts of `{repeat}` must rise, and be at most {_MOST_REPEATS}")
            if part := repeat or self.part(found):
                parts.append(part)
                follows_repeat = bool(repeat)
        if len(self.flags) > 1:
            raise self.error("a `(` is not closed")
        return "".join(parts)

    def part(self, found: re.Match[str]) -> str:
        token, flags = found[0], self.flags[-1]
        if found["quoted"] is not None:
            return "".join(_written(self.in_any_case(_ranges(2 * character))) for character in found["quoted"])
        if token == "(?":
            raise self.error("`(?` is followed by a name between `<` and `>`, or by flags among `imsU`")
        if token[0] == "(":
            changed = flags.union(found["on"] or "").difference(found["off"] or "")
            if token[-1] == ")":
                self.flags[-1] = changed
                return ""
            self.flags.append(changed)
            return "(?:"
        if token == ")":
            if len(self.flags) == 1:
                raise self.error("a `)` closes nothing")
            self.flags.pop()
        if token in (")", "|"):
            return token
        if token in _TESTS:
            return f"(?m:{token})" if token in "^$" and "m" in flags else f"(?:{_TESTS[token]})"
        if token == ".":
            return _written(complement(() if "s" in flags else _ranges("\n\n")))
        if token[0] == "[":
            members = self.bracketed()
            return _written(complement(members) if token == "[^" else members)
        member = self.member(token)
        return _written(self.in_any_case(_ranges(2 * member)) if isinstance(member, str) else member)

    def bracketed(self) -> Ranges:
        members: set[Ranges] = set()
        while (token := self.read(_MEMBER)[0]) != "]" or not members:
            first = last = self.member(token)
            following = self.pattern[self.at : self.at + 2]
            if isinstance(first, str) and following[:1] == "-" and following != "-]":
                self.at += 1
                last = self.member(self.read(_MEMBER)[0])
                if not isinstance(last, str) or last < first:
                    raise self.error("this is not a range of characters")
            members.add(self.in_any_case(_ranges(f"{first}{last}")) if isinstance(first, str) else first)
        return merged(itertools.chain(*members))

    def member(self, token: str) -> str | Ranges:
        """A character, or a class in all the cases that count."""
        letter, rest = token[1:2], token[2:].strip("{}")
        if token.startswith("[:"):
            if (name := token.strip("[:^]")) not in _CLASSES:
                raise self.error(f"there is no class `{token}`")
            return self.named(_ranges(_CLASSES[name]), "^" in token)
        if token[0] != "\\":
            return token
        if letter.isascii() and letter.lower() in _PERL_CLASSES:
            return self.named(_ranges(_PERL_CLASSES[letter.lower()]), letter.isupper())
        if letter in ("p", "P") and (name := rest.removeprefix("^")) in _categories():
            return self.named(merged(_categories()[name]), (letter == "P") != (name != rest))
        if letter in ("p", "P", "C"):
            raise UnsupportedError(f"tyval knows Unicode's general categories, but no script or byte such as `{token}`")
        if letter == "x" and rest and int(rest, 16) < END:
            return chr(int(rest, 16))
        if letter == "0" or (letter.isdigit() and rest):
            return chr(int(token[1:], 8))
        if letter in _CONTROLS or (letter and letter.isascii() and not letter.isalnum()):
            return _CONTROLS.get(letter, letter)
        raise self.error(f"`{token}` is not a valid escape")

    def named(self, ranges: Ranges, is_negated: bool) -> Ranges:
        return complement(self.in_any_case(ranges)) if is_negated else self.in_any_case(ranges)

    def in_any_case(self, ranges: Ranges) -> Ranges:
        others = other_cases(_not_turkish(ranges), is_ascii=False) if "i" in self.flags[-1] else []
        self.ranges_read += len(ranges) + len(others)
        if self.ranges_read > _MOST_RANGES:
            message = f"the pattern {shorten(self.pattern)} has more than {_MOST_RANGES} ranges of characters"
            raise LimitError(message, field="nesting")
        return merged([*ranges, *_not_turkish(merged(others))])
