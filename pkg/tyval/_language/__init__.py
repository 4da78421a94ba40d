"""What a program is: its types, syntax, operations and IR, and the checker."""

from tyval._language import families

__all__ = ["families"]
