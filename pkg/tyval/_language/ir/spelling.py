"""Pieces of source text: precedence, overflow policies, names and literals."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._language.ops import OPS
from tyval._language.syntax.expressions import AS, POSTFIX, SIGN, SUM
from tyval._language.syntax.tokens import KEYWORDS

if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Sequence

ATOM = POSTFIX + 1

_POLICY_FUNCTIONS = {op.sets_policy: name for name, op in OPS.items() if op.sets_policy}


class Text(NamedTuple):
    code: str
    power: int = ATOM
    """How tightly its outermost operator binds."""
    policy: str | None = None
    """The overflow policy that must be in force around it, if any operation in it has one."""
    depth: int = 0
    """Roughly how deep it nests."""
    parts: tuple[str | tuple[Text, int], ...] = ()
    """For a `fragment`, what stands in its place when it is joined."""


def fragment(*parts: str | tuple[Text, int]) -> Text:
    """A piece that is no expression, such as a slice or a lambda, so that no policy can be put around it."""
    return Text("", parts=parts)


class Writer:
    """Joins pieces of text, and notes which built-in functions the text calls."""

    def __init__(self) -> None:
        self.built_ins: set[str] = set()

    def under(self, text: Text, policy: str | None) -> Text:
        """`text`, made right for a place where `policy` is in force."""
        if text.policy in (None, policy):
            return text
        name = _POLICY_FUNCTIONS[text.policy or ""]
        self.built_ins.add(name)
        return Text(f"{name}({text.code})", ATOM, None, text.depth + 1)

    def join(self, power: int, parts: Iterable[str | tuple[Text, int]], policy: str | None = None) -> Text:
        """Fixed strings, and operands with the least binding power that needs no parentheses there."""
        parts = [inner for part in parts for inner in (not isinstance(part, str) and part[0].parts) or (part,)]
        policy = policy or next(
            (part[0].policy for part in parts if not isinstance(part, str) and part[0].policy), None
        )
        pieces, depth = [], 0
        for part in parts:
            if isinstance(part, str):
                pieces.append(part)
                continue
            text = self.under(part[0], policy)
            pieces.append(text.code if text.power >= part[1] else f"({text.code})")
            depth = max(depth, text.depth + (text.power < part[1] or not part[1] or part[1] == SIGN))
        return Text("".join(pieces), power, policy, depth)

    def listed(self, opening: str, items: Sequence[Text], closing: str, policy: str | None = None) -> Text:
        return self.join(ATOM, [opening, *self.separated(items), closing], policy)

    def separated(self, items: Sequence[Text]) -> list[str | tuple[Text, int]]:
        parts: list[str | tuple[Text, int]] = []
        for at, item in enumerate(items):
            parts += [", "] * bool(at)
            parts.append((item, 0))
        return parts

    def tuple_of(self, items: Sequence[Text]) -> Text:
        return self.listed("(", items, ",)" if len(items) == 1 else ")")

    def call(self, name: str, args: Sequence[Text], policy: str | None = None, /, **options: object) -> Text:
        """A built-in function's call. Options that are None are left out."""
        self.built_ins.add(name)
        keywords = "".join(f", {key}={value}" for key, value in options.items() if value is not None)
        return self.listed(f"{name}(", args, keywords + ")", policy)

    def typed(self, text: Text, type_name: str) -> Text:
        return self.join(AS, [(text, AS), f" as {type_name}"])

    def after(self, effects: Sequence[Text], value: Text) -> Text:
        """`value`, in a form that also mentions `effects`, and so makes them run."""
        return self.join(POSTFIX, [(self.tuple_of([*effects, value]), POSTFIX), f"[{len(effects)}]"])

    def veiled(self, value: Text) -> Text:
        """`value`, in a form of which the checker knows only the type."""
        return self.after([Text("()")], value)


def quote_name(name: str) -> str:
    if name.isidentifier() and name not in KEYWORDS and name != "match" and re.fullmatch(r"[^\W\d]\w*", name):
        return name
    return "`" + name.replace("`", "``") + "`"


def literal(value: Any, shadowed: Container[str] = ()) -> Text:
    """A number, a bool, text, bytes or `()`. Numbers come out weak."""
    if isinstance(value, str | bytes):
        # The added quotes make repr choose single ones, inside which braces mean nothing.
        quoted = repr(value + "'\"" if isinstance(value, str) else value + b"'\"")
        return Text(quoted[:-4] + "'")
    if isinstance(value, float) and not math.isfinite(value):
        return _non_finite(value, shadowed)
    code = repr(value)
    return Text(code, SIGN if code[0] == "-" else ATOM)


def _non_finite(value: float, shadowed: Container[str]) -> Text:
    infinity = "(1e308 * 10)" if "inf" in shadowed else "inf"
    if math.isnan(value) and "nan" in shadowed:
        return Text(f"{infinity} - {infinity}", SUM)
    size = "nan" if math.isnan(value) else infinity
    return Text(size) if math.copysign(1, value) > 0 else Text("-" + size, SIGN)


def complex_literal(value: complex) -> Text | None:
    """A weak complex number, unless the arithmetic that spells it would lose a part or the sign of a zero."""
    if not (math.isfinite(value.real) and math.isfinite(value.imag)):
        return None
    size = complex(0, abs(value.imag))
    if repr(value) == repr(size):
        return Text(f"{size.imag!r}j")
    if repr(value) != repr(value.real - size if value.imag < 0 else value.real + size) or repr(value.real) == "-0.0":
        return None
    return Text(f"{value.real!r} {'-' if value.imag < 0 else '+'} {size.imag!r}j", SUM)
