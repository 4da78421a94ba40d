from typing import Any, Literal

from tyval._language.ops import Instance
from tyval._language.types.base import Type

QUICK_FORMS: dict[str, int]
FAILURES: tuple[str, ...]
ROUNDINGS: tuple[str, ...]
CAST_POLICIES: tuple[str, ...]

class Routine:
    instance: Instance | None
    @property
    def takes_scalars(self) -> bool: ...
    @property
    def is_binder(self) -> bool: ...
    name: str
    needs_gil: bool
    held: tuple[Any, Any]
    def __init__(
        self,
        name: str,
        address: int,
        params: object = None,
        *,
        needs_gil: bool = False,
        keeps: object = None,
        instance: Instance | None = None,
        takes_scalars: bool = False,
        is_binder: bool = False,
    ) -> None: ...
    @property
    def addresses(self) -> tuple[int, int]: ...
    def packed(self) -> bytes: ...

def supported_levels() -> tuple[str, ...]: ...
def current_level() -> str: ...
def use_level(name: str) -> None: ...
def kernel_address(name: str) -> int: ...
def packed_format(type_: Type) -> bytes: ...
def bind_cast(
    source: Type,
    target: Type,
    rounding: str,
    policy: str,
    *,
    report: int,
    forbid: int = 0,
    seed: int = 0,
    write: Literal["target", "source", "flags"] = "target",
    accumulate: bool = False,
) -> Routine: ...
