"""`decimal(precision, scale)`: an exact number, as a count of units of `10 ** -scale`.

`family` has the types, `operations` and `adapters` their rules, and `units` the rows of `kernels/decimals/`.
"""

from tyval._language.families.decimals import family, operations

__all__ = ["family", "operations"]
