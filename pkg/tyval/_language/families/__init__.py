"""The logical types. A family is one module, with its types, operations, adapters and forms in other libraries."""

from tyval._language.families import date, decimals, enum

__all__ = ["date", "decimals", "enum"]
