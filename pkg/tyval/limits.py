"""Bounds on what a program may cost."""

from __future__ import annotations

import gc
import sys
import threading
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal, TypeVar

from tyval.errors import Error, LimitError

if TYPE_CHECKING:
    from collections.abc import Callable

_T = TypeVar("_T")
Field = Literal["steps", "memory", "call_depth"]


@dataclass(frozen=True, slots=True)
class Limits:
    """What a program may use. Passing a limit is a `LimitError` whose `field` names it.

    `nesting` counts brackets, prefix operators and right-nested forms, not left-associative chains.
    `steps` counts calls and loop turns, and other work at about four to a microsecond, over all rows of a call.
    `memory` is the bytes that one call holds at a time.
    """

    source_bytes: int = 4 * 2**20
    nesting: int = 200
    call_depth: int = 100_000
    steps: int | None = None
    memory: int | None = None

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
        return cls(source_bytes=2**14, nesting=50, call_depth=10_000, steps=2_000_000, memory=2**26)


DEFAULT_LIMITS = Limits()


def exceeded(limits: Limits, field: Field, what: str = "the program") -> LimitError:
    """The error for a limit that a run has passed."""
    if field == "steps":
        return LimitError(f"{what} takes more than the limit of {limits.steps:,} steps", field=field)
    if field == "call_depth":
        return LimitError(f"calls nest deeper than the limit of {limits.call_depth:,}", field=field)
    allowed = "there is" if limits.memory is None else f"the limit of {limits.memory:,} bytes leaves"
    return LimitError(f"{what} needs more memory than {allowed}", field=field)


_DEEP_TRACEBACK = 50
_DEEP_RECURSION = 50_000
_recursion_lock = threading.RLock()


def _without_deep_traceback(error: Error) -> Error:
    """Hundreds of a pass's frames tell a user nothing, and overflow the stack where they are pickled, as Dask does."""
    entry, depth = error.__traceback__, 0
    while entry is not None and depth < _DEEP_TRACEBACK:
        entry, depth = entry.tb_next, depth + 1
    return error if entry is None else error.with_traceback(None)


def with_headroom(work: Callable[[], _T]) -> _T:
    """Run a repeatable pass that recurses on nesting, which may be deeper than Python's default allows.

    Calls between Python functions take no C stack, so a higher recursion limit is safe. It is raised only
    for the rare program that needs it, because the setting is shared by all threads.

    The cycle collector rests meanwhile. A pass keeps nearly all that it makes, and going over that again and
    again would triple the time for a large program.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return work()
    except Error as error:
        raise _without_deep_traceback(error)  # noqa: B904 - the same error, with its own cause
    except RecursionError:
        pass
    finally:
        if was_collecting:
            gc.enable()
    with _recursion_lock:
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(max(before, _DEEP_RECURSION))
        try:
            return work()
        except Error as error:
            raise _without_deep_traceback(error)  # noqa: B904
        except RecursionError:
            raise LimitError("the program nests too deeply to compile", field="nesting") from None
        finally:
            sys.setrecursionlimit(before)
