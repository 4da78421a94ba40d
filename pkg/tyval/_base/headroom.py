"""Running a compiler pass that recurses more deeply than Python allows by default."""

from __future__ import annotations

import gc
import sys
from typing import TYPE_CHECKING, TypeVar

from tyval._base.errors import Error, LimitError
from tyval._base.locks import ProcessLock

if TYPE_CHECKING:
    from collections.abc import Callable

_T = TypeVar("_T")
_DEEP_TRACEBACK = 50
_DEEP_RECURSION = 50_000
_recursion_limit = ProcessLock()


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
    # Only the thread that will start it again may stop it.
    if was_collecting := gc.isenabled():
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
    with _recursion_limit.lock:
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
