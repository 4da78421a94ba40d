from typing import Any, final

@final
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
    def __new__(cls, capsule: object) -> Borrowed: ...
