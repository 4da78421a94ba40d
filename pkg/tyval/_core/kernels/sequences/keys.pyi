from collections.abc import Sequence

from tyval._language.types.base import Type

CHOICES: dict[str, int]
KERNELS: dict[str, int]

def pack_keys(leaves: Sequence[Type], choice: int, total: Type | None = None) -> bytes: ...
