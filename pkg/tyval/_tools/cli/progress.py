"""A line on a terminal that says how far long work has come."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from typing import TYPE_CHECKING

from tyval._base.terminal import printable

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_QUIET_SECONDS, _TICK_SECONDS = 1.0, 0.2
_BAR_WIDTH = 20
_ERASE = "\r\x1b[K"


@contextlib.contextmanager
def showing_progress(state: Callable[[], tuple[str, float | None]]) -> Iterator[Callable[[], None]]:
    """`state` gives a few words, and the fraction that is done if it is known. What this gives ends the line early."""
    has_ended = threading.Event()
    ticker = threading.Thread(target=_tick, args=(state, has_ended), daemon=True)
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        ticker.start()

    def end() -> None:
        has_ended.set()
        if ticker.is_alive():
            ticker.join()

    try:
        yield end
    finally:
        end()


def _tick(state: Callable[[], tuple[str, float | None]], has_ended: threading.Event) -> None:
    start = time.monotonic()
    if has_ended.wait(_QUIET_SECONDS):
        return
    with contextlib.suppress(OSError):
        while True:
            words, fraction = state()
            line = f"{time.monotonic() - start:.0f} s  {printable(words)}"
            if fraction is not None:
                line = f"[{'#' * int(min(fraction, 1) * _BAR_WIDTH):.<{_BAR_WIDTH}}] {min(fraction, 1):4.0%}  {line}"
            # A line that wraps cannot be erased, and a character may be two cells wide.
            room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            print(_ERASE + line[: room if line.isascii() else room // 2], end="", file=sys.stderr, flush=True)
            if has_ended.wait(_TICK_SECONDS):
                break
        print(_ERASE, end="", file=sys.stderr, flush=True)
