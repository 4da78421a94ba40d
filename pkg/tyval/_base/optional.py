"""What to tell a user who lacks an optional library."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator


def install_extra(extra: str) -> str:
    return f'in a clone of tyval, run pip install ".[{extra}]"'


@contextlib.contextmanager
def importing(package: str, user: str, remedy: str | None = None) -> Iterator[None]:
    """Makes a failed import say that `user` needs `package`, and how to get it."""
    try:
        yield
    except ImportError as error:
        class_ = ModuleNotFoundError if isinstance(error, ModuleNotFoundError) else ImportError
        raise class_(f"{user} needs {package}: {remedy or f'pip install {package}'}", name=package) from error
