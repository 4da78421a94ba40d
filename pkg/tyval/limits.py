"""Bounds on what a program may cost."""

from __future__ import annotations

import gc
import sys
import threading
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, TypeVar

from tyval.errors import LimitError

if TYPE_CHECKING:
    from collections.abc import Callable

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Limits:
    """What a program may use. Passing a limit is a `LimitError` whose `field` names it.

    `nesting` counts brackets, prefix operators and right-nested forms, not left-associative chains.
    `steps` counts calls and loop turns, over all rows. `memory` is in bytes.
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
        return cls(source_bytes=2**15, nesting=50, call_depth=10_000, steps=2_000_000, memory=2**26)


DEFAULT_LIMITS = Limits()

_DEEP_RECURSION = 50_000
_recursion_lock = threading.RLock()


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
        except RecursionError:
            raise LimitError("the program nests too deeply to compile", field="nesting") from None
        finally:
            sys.setrecursionlimit(before)
