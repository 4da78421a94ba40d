"""A fork waits for other threads to leave LLVM, since its child would inherit their locks and half-done work."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Any

LOADING = threading.RLock()
"""Held while the modules that compile are imported. No child could finish an import that another thread began."""

LOCKS: list[contextlib.AbstractContextManager[Any]] = [LOADING]
"""What a fork takes, in order. Loading adds llvmlite's lock, perhaps while a fork waits for the first."""

_taken = contextlib.ExitStack()


def _take() -> None:
    for lock in LOCKS:
        _taken.enter_context(lock)


def _release() -> None:
    # The next fork may start to fill the stack as soon as the first lock is free.
    _taken.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take, after_in_parent=_release, after_in_child=_release)
