"""A lock that a `fork` cannot leave held."""

from __future__ import annotations

import os
import threading


class ProcessLock:
    """`lock` is reentrant. The child of a fork gets a new one, since the thread that held the old one is gone."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.RLock()
