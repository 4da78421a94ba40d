from collections.abc import Callable
from typing import Any, final

from tyval._base.limits import Limits

@final
class Settings:
    limits: Limits
    payload: Any
    engine: str
    def __init__(
        self, limits: Limits, payload: object = None, engine: str = "auto", *, free_steps: int = ...
    ) -> None: ...

class Promotable:
    promote: Callable[[Any], None] | None
    patience: float

@final
class Run:
    settings: Settings
    flags: int
    out: list[Any] | None
    failures: Any
    host_depth: int
    effort: Any
    member_tables: dict[Any, Any] | None
    shared: dict[Any, Any] | None
    notes: list[Any] | None
    def __init__(self, settings: Settings, notes: list[Any] | None = None) -> None: ...
    def spend(self, work: float) -> int: ...
    def hold(self, size: int) -> None: ...
    @property
    def steps_taken(self) -> int: ...

@final
class ieee_defaults:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...
