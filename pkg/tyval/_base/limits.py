"""Bounds on what a program may cost."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Literal

from tyval._base.errors import LimitError, Span
from tyval._base.public import public

Field = Literal["steps", "memory", "call_depth"]
MAX_LITERAL_BITS = 4096
_UNTRUSTED_BYTES = 130_000
"""Unlike any size that a user would choose, since it alone has fewer tokens than bytes."""
_UNTRUSTED_TOKENS = 2**14


@public
@dataclass(frozen=True, slots=True)
class Limits:
    """What a program may use, where None is no limit. Passing a limit is a `LimitError` whose `field` names it.

    >>> tv.evaluate("sum(i * i for i in range(n))", {"n": 10**6}, limits=tv.Limits(steps=1000))
    Traceback (most recent call last):
    tyval.LimitError: the program takes more than the limit of 1,000 steps...
    """

    source_bytes: int = 4 * 2**20
    """The length of the text, in UTF-8."""
    nesting: int = 200
    """The depth of brackets, prefix operators and right-nested forms. Chains of operators or of `else` do not count."""
    call_depth: int = 100_000
    """The depth of calls at run time."""
    steps: int | None = None
    """Calls and loop turns, and other work at about four to a microsecond, over all rows of a call."""
    memory: int | None = None
    """The bytes that one call holds at a time."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            if not isinstance(value, int) or isinstance(value, bool) or not 0 < value < 2**63:
                raise ValueError(f"the limit {field.name} must be a positive integer, not {value!r}")

    @classmethod
    def untrusted(cls) -> Limits:
        """Limits for text that strangers wrote."""
        return cls(source_bytes=_UNTRUSTED_BYTES, nesting=50, call_depth=10_000, steps=2_000_000, memory=2**26)


DEFAULT_LIMITS = Limits()


def most_tokens(limits: Limits) -> int:
    """What bounds the work of compiling. A stranger's text needs much room for literals, and little for code."""
    return _UNTRUSTED_TOKENS if limits.source_bytes == _UNTRUSTED_BYTES else limits.source_bytes


def with_room_for(limits: Limits, text: str) -> Limits:
    """For text that tyval has printed, which may be longer than any that the caller wrote, or has compiled before."""
    size = len(text.encode())
    return limits if size <= most_tokens(limits) else replace(limits, source_bytes=size + (size == _UNTRUSTED_BYTES))


def exceeded(limits: Limits, field: Field, what: str = "the program") -> LimitError:
    """The error for a limit that a run has passed."""
    if field == "steps":
        return LimitError(f"{what} takes more than the limit of {limits.steps:,} steps", field=field)
    if field == "call_depth":
        return LimitError(f"calls nest deeper than the limit of {limits.call_depth:,}", field=field)
    allowed = "there is" if limits.memory is None else f"the limit of {limits.memory:,} bytes leaves"
    return LimitError(f"{what} needs more memory than {allowed}", field=field)


def too_many_bits(span: Span | None) -> LimitError:
    return LimitError(f"an integer among literals has at most {MAX_LITERAL_BITS} bits", span, field="literal_bits")
