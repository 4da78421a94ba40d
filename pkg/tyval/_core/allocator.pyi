from collections.abc import Callable, Iterable
from typing import Any

from tyval._core.run import Run

class Allocator: ...

def call_uncounted(run: Run, function: Callable[..., Any], arguments: Iterable[Any]) -> Any: ...
