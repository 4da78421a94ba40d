from tyval._language.regex.program import Program

class Pattern:
    def __init__(self, source: Program) -> None: ...

KERNELS: dict[str, int]
