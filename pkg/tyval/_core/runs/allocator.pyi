from collections.abc import Callable, Iterable
from typing import Any, final

from tyval._core.runs.run import Run

@final
class Allocator:
    def close(self) -> None: ...

def call_uncounted(run: Run, function: Callable[..., Any], arguments: Iterable[Any]) -> Any: ...
