"""What a program is: its types, syntax, operations and IR, and the checker."""

from tyval._language import families
from tyval._language.types import annotations

__all__ = ["annotations", "families"]
