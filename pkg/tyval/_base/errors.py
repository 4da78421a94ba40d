"""The exceptions, and how they point at a place in the source."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from tyval._base.public import public
from tyval._base.terminal import printable

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from tyval._language.types.base import Type

Span = tuple[int, int]
"""Offsets of the first character and of the one after the last."""

_EXCERPT_WIDTH = 100
_SHOWN_LENGTH = 60


class Source(NamedTuple):
    """Program text, and the file that it came from."""

    text: str
    path: str | None = None


@public
class Error(Exception):
    """The base of every tyval error. `str()` gives the message, and the place in the text with a caret.

    >>> try:
    ...     tv.compile("pirce * 2", {"price": float})
    ... except tv.Error as error:
    ...     print(error.message, error.line, error.column)
    unknown name 'pirce'; did you mean 'price'? 1 1
    """

    _trail: tuple[tuple[str, Span], ...] = ()
    """More places to show after its own, each with what to call it."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        """What is wrong, without the place."""
        self.line: int | None = None
        """Where in the text, counted from 1. None if no text is at fault."""
        self.column: int | None = None
        """Where in that line, counted from 1."""
        self._span = span
        self._place = ""

    def __str__(self) -> str:
        return self.message + self._place

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,), self.__dict__

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the usual lines, without the frames that lie inside tyval."""
        import traceback

        shown = traceback.TracebackException.from_exception(self)
        modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(self.__traceback__)]
        pairs = zip(shown.stack, modules, strict=False)
        shown.stack[:] = [frame for frame, module in pairs if module.partition(".")[0] not in ("tyval", "IPython")]
        return [printable(part, keep_layout=True).rstrip("\n") for part in shown.format()]

    def _at(self, span: Span | None) -> Self:
        """Blame `span`, unless something narrower is blamed already."""
        if self._span is None:
            self._span = span
        return self

    def _about(self, subject: str) -> Self:
        """Say what the message is about, such as an input."""
        self.message = f"{subject}: {self.message}"
        self.args = (self.message,)
        return self

    def _locate(self, source: Source | None) -> Self:
        """Turn the span into a line, a column and a caret."""
        if source is None or self._span is None or self.line is not None:
            return self
        self.line, self.column, self._place = place_of(self._span, source)
        for label, span in self._trail:
            self._place += place_of(span, source, f"{label}, at")[2]
        return self


@public
class ParseError(Error, ValueError):
    """The text is malformed."""


@public
class UnknownName(Error, NameError):
    """A name is not declared. The message gives the nearest one that is."""

    def __reduce__(self) -> tuple[Any, ...]:
        # NameError keeps `name` outside the instance's dict.
        return type(self), (self.message,), {**self.__dict__, "name": self.name}


@public
class TypeMismatch(Error, TypeError):
    """A value has a type that does not fit and cannot be converted, or an input is missing."""

    def __init__(
        self, message: str, span: Span | None = None, *, source: Type | None = None, target: Type | None = None
    ) -> None:
        super().__init__(message, span)
        self.source = source
        """The type that was found, where two are at issue."""
        self.target = target
        """The type that was wanted."""


@public
class ShapeError(Error, ValueError):
    """Shapes do not agree, at compile time or when arguments bind dimensions."""


@public
class EvalError(Error, ArithmeticError):
    """An operation failed while the program ran."""

    def __init__(self, message: str, span: Span | None = None, *, index: tuple[int, ...] | None = None) -> None:
        super().__init__(message, span)
        self.index = index
        """The index of the first element that failed, or None for a single value."""

    def __str__(self) -> str:
        if self.index is None:
            return super().__str__()
        row = f"row {self.index[0]}" if len(self.index) == 1 else f"index {self.index}"
        return f"{self.message} (at {row}){self._place}"


@public
class ConversionError(EvalError, ValueError):
    """An adapter or a cast cannot convert a value."""


@public
class UnsupportedError(Error, NotImplementedError):
    """An interpreter, a policy or an importer lacks a type or an operation."""


@public
class LimitError(Error, RuntimeError):
    """A limit was passed."""

    def __init__(self, message: str, span: Span | None = None, *, field: str = "") -> None:
        super().__init__(message, span)
        self.field = field
        """The name of the limit, in `Limits` or in `Budget`."""


@public
class BudgetError(LimitError):
    """The specializer ran out of one of its budgets."""


@public
class VerificationError(Error, ValueError):
    """Replaying a specialization gave something else."""

    def __init__(self, message: str, span: Span | None = None, *, field: str = "") -> None:
        super().__init__(message, span)
        self.field = field
        """The name of what differs first."""


@public
class RuleSetError(Error, ValueError):
    """Some rules of a set do not compile. The message shows them all."""

    def __init__(self, message: str, errors: dict[str, Error] | None = None) -> None:
        super().__init__(message)
        self.errors = errors or {}
        """The error of each bad rule, by name."""


def place_of(span: Span, source: Source, label: str = "at") -> tuple[int, int, str]:
    """The line, the column, and the lines that show them with a caret."""
    text, (start, end) = source.text, span
    line_start = text.rfind("\n", 0, start) + 1
    line_end = text.find("\n", start)
    line_end = len(text) if line_end < 0 else line_end
    line, column = text.count("\n", 0, start) + 1, start - line_start + 1

    first = line_start if start - line_start < _EXCERPT_WIDTH - 20 else start - _EXCERPT_WIDTH // 2
    last = min(line_end, first + _EXCERPT_WIDTH)
    lead, trail = "..." * (first > line_start), "..." * (last < line_end)
    excerpt = "".join(c if c.isprintable() else " " for c in text[first:last])
    caret = " " * (len(lead) + start - first) + "^" * max(1, min(end, last) - start)
    where = f"{source.path}, " if source.path else ""
    heading = f"{label} {where}line {line}, column {column}"
    return line, column, f"\n  {heading}\n    {lead}{excerpt.rstrip()}{trail}\n    {caret}"


def unknown_name(what: str, name: str, known: Iterable[str], span: Span | None = None, hint: str = "") -> UnknownName:
    """The error for a `what` ("name", "function", ...). It ends with `hint`, or else the nearest of `known`."""
    import difflib

    by_lower_case = {other.lower(): other for other in known}
    nearest = difflib.get_close_matches(name.lower()[:_SHOWN_LENGTH], by_lower_case, n=1, cutoff=0.5)
    if nearest and not hint:
        hint = f"; did you mean {shorten(by_lower_case[nearest[0]])}?"
    error = UnknownName(f"unknown {what} {shorten(name)}{hint}", span)
    error.name = name
    return error


def overflow_message(type_: object, work: str, may_wrap: bool = True) -> str:
    return f"{type_} overflow in {work}; use a wider type, or choose {'wrapping(...) or ' * may_wrap}saturating(...)"


def overflow_at(type_: object, work: str, position: int, shape: Sequence[int]) -> EvalError:
    """For the integer result at this position, in C order, among those of a shape."""
    index = [int(position) // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape)]
    return EvalError(overflow_message(type_, work), index=tuple(index) or None)


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Says what the errors of a block are about."""
    try:
        yield
    except Error as error:
        raise error._about(subject) from None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shorten(value: object) -> str:
    """A value's repr, short enough for a message however large or deep the value is."""
    import reprlib

    if isinstance(value, int) and value.bit_length() > 3 * _SHOWN_LENGTH:
        return f"an integer of {value.bit_length()} bits"
    short = reprlib.Repr()
    short.maxstring = short.maxlong = short.maxother = _SHOWN_LENGTH
    short.maxlevel = 2
    return short.repr(value)
