from typing import Any

class Borrowed:
    address: int
    device_type: int
    code: int
    bits: int
    lanes: int
    is_padded: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    __array_interface__: dict[str, Any]
    def __init__(self, capsule: object) -> None: ...
