from typing import Self, final

from tyval._language.regex.program import Program

@final
class Pattern:
    def __new__(cls, source: Program) -> Self: ...

KERNELS: dict[str, int]
