"""The logical types. A family is one module, with its types, operations, adapters and forms in other libraries."""

from tyval._language.families import date, decimals, enum, time

__all__ = ["date", "decimals", "enum", "time"]
