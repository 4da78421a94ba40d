"""The explicit stack. A step is a generator that yields the steps it would otherwise call."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

Step: TypeAlias = Generator[Any, Any, _T]


class Unwind(Exception):
    """Passes down the stack of steps until one catches it. Any other exception ends them all."""


def finish(first: Step[_T]) -> _T:
    """Run a step to its end, sending each step the result of the one that it yielded."""
    stack: list[Step[Any]] = [first]
    result: Any = None
    unwinding: Unwind | None = None
    while stack:
        try:
            inner = stack[-1].send(result) if unwinding is None else stack[-1].throw(unwinding)
        except StopIteration as stop:
            stack.pop()
            result, unwinding = stop.value, None
        except Unwind as signal:
            stack.pop()
            unwinding = signal.with_traceback(None)
        else:
            stack.append(inner)
            result = unwinding = None
    assert unwinding is None, "no step caught it"
    return result  # type: ignore[no-any-return]
