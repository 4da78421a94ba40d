"""`Explanation`: the steps of one call, and their layout for a rule's author."""

from __future__ import annotations

import datetime
import decimal
import functools
import itertools
import re
import reprlib
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from tyval._base.errors import counted
from tyval._base.host_values import Variant
from tyval._base.public import public
from tyval._base.terminal import printable
from tyval._core.loops.scalar import NOTED_TURNS
from tyval._interop.aggregates import from_leaves
from tyval._interop.exporters import to_numpy
from tyval._language.syntax.tokens import without_comments
from tyval._language.types.scalars import F16, F32

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._base.errors import Error, Span
    from tyval._language.check.noting import Step
    from tyval._language.types.base import Type

_MOST_DETAILS, _MOST_DEPTH = 20, 12
_LONGEST_TEXT = 200


class _Reached(NamedTuple):
    step: Step
    value: Any
    parts: list[_Reached]
    """The steps that stand inside its text, and those of the functions that are called there."""


@public
class Explanation:
    """What `Program.why` and `RuleSet.why` give. `str()` lays it out for the author of the rule.

    >>> print(tv.compile("total > 100", {"total": float}).why({"total": 220.5}))
    total (220.5) > 100 is True
    """

    __slots__ = ("__dict__", "_notes", "_text", "error", "result")

    def __init__(self, text: str, notes: list[Any], result: Any, error: Error | None) -> None:
        self._text, self._notes = text, notes
        self.result = result
        """What the call gave, or None if it failed."""
        self.error = error
        """Why it failed, or None. The steps then end where it did."""

    @functools.cached_property
    def steps(self) -> list[tuple[str, Any]]:
        """The text and the value of each name, field, test and compared expression that was reached, in order."""
        text, notes = self._text, iter(self._notes)
        return [
            (text[step.span[0] : step.span[1]], leaves if step.is_plain else _value(leaves, step))
            for step, leaves in zip(notes, notes, strict=True)
        ]

    def __str__(self) -> str:
        reached = self._tree()
        lines = [line for each in reached for line in self._lines(each)]
        if len(self._notes) >= 2 * NOTED_TURNS and any(step.repeats for step in self._notes[::2]):
            lines.append(f"(after {NOTED_TURNS:,} steps, those in loops and functions are left out)")
        if self.error is not None:
            lines.append(f"then it failed: {self.error}")
        elif [self._code[slice(*each.step.span)] for each in reached] != [self._code.strip()]:
            lines.append(f"{'so ' * bool(lines)}the result is {_shown(self.result)}")
        return printable("\n".join(lines), keep_layout=True)

    def __repr__(self) -> str:
        ending = _shown(self.result) if self.error is None else type(self.error).__name__
        return f"<Explanation of {ending} in {counted(len(self._notes) // 2, 'step')}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Explanation does not pickle; store its steps, or its str()")

    def _repr_html_(self) -> str:
        from tyval._base import markup

        return markup.fragment(markup.verbatim(str(self)))

    @functools.cached_property
    def _code(self) -> str:
        return without_comments(self._text)

    def _tree(self) -> list[_Reached]:
        stack: list[_Reached] = []
        for step, (_, value) in zip(self._notes[::2], self.steps, strict=True):
            first = len(stack)
            for at in reversed(range(len(stack))):
                if _is_inside((earlier := stack[at].step).span, step.span):
                    first = at
                elif step.is_in_function or not earlier.is_in_function:
                    break
            stack[first:] = [_Reached(step, value, stack[first:])]
        return stack

    def _lines(self, reached: _Reached, depth: int = 0) -> Iterator[str]:
        """A comparison has its operands' values in place. What those came from follows, indented."""
        (start, end), text, details = reached.step.span, "", []
        for part in reached.parts:
            first, last = part.step.span
            if part.step.span not in reached.step.operands or first < start:
                details.append(part)
                continue
            own, before = self._words(part.step.span), self._code[start:first]
            closing = re.match(r"[\s)]*(?<=\))|", self._code[last:end])[0]  # type: ignore[index]
            is_closed = part.step.is_closed or (closing and before.rstrip().endswith("("))
            text += f"{before}{own if is_closed else f'({own})'}{closing} ({_shown(part.value, part.step.type)})"
            start = last + len(closing)
            details += part.parts
        yield f"{_on_one_line(text + _cut(self._code[start:end]))} is {_shown(reached.value, reached.step.type)}"
        # A search ends with the item that settles it.
        left_out = range(_MOST_DETAILS // 2, len(details) - _MOST_DETAILS // 2)
        for at, detail in enumerate(details if depth < _MOST_DEPTH else ()):
            if at not in left_out:
                yield from (f"    {line}" for line in self._lines(detail, depth + 1))
            elif at == left_out.start:
                yield f"    ({len(left_out):,} more)"

    def _words(self, span: Span) -> str:
        return _cut(_on_one_line(self._code[span[0] : span[1]]))


def _value(leaves: Any, step: Step) -> Any:
    if leaves is ...:
        return leaves
    return to_numpy(from_leaves(iter(leaves if step.type._leaves > 1 else [leaves]), step.type), step.type)


def _is_inside(inner: Span, outer: Span) -> bool:
    return inner != outer and outer[0] <= inner[0] and inner[1] <= outer[1]


def _on_one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT // 2]} ... {text[-_LONGEST_TEXT // 4 :]}"


def _shown(value: Any, type_: Type | None = None) -> str:
    if type_ in (F16, F32) and type(value) is float:
        return str(type_.dtype.type(value))
    if type_ is not None and type_.kind == "record" and value == {}:
        return "a record"
    if isinstance(value, decimal.Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    if isinstance(value, list) and any(isinstance(item, dict) for item in value[: _BRIEF.maxlist]):
        return f"a list of {len(value):,}"
    return "too long to show" if value is ... else _on_one_line(_BRIEF.repr(value))


class _Brief(reprlib.Repr):
    """It looks only at what it shows, since a stranger's rule can make thousands of large values."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 2, 60, 60

    def repr1(self, value: Any, level: int) -> str:
        if isinstance(value, np.ndarray):
            is_small = value.size <= self.maxlist and value.ndim <= level
            return super().repr1(value.tolist(), level) if is_small else f"a tensor of shape {list(value.shape)}"
        if isinstance(value, Variant):
            return value.name + super().repr1(value.fields, level).replace(",)", ")") * bool(value.fields)
        if isinstance(value, dict | set) and len(value) > self.maxlist + 1:
            first = itertools.islice(value.items() if isinstance(value, dict) else value, self.maxlist + 1)
            value = dict(first) if isinstance(value, dict) else set(first)
        return self.repr_str(value, level) if isinstance(value, str) else super().repr1(value, level)


_BRIEF = _Brief()
