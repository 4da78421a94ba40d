"""Rows for `x in collection`, by a table that is made once."""

from __future__ import annotations

from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, operands

_SEARCH = "T, handle -> bool"
_LOGICAL = "date time datetime timedelta decimal enum unordered"

MEMBERS = (
    Op(
        "is_member", "x in members", "Whether `x` is in a table of members, which is the same for all rows.",
        sig(_SEARCH, "integer float", "c", cost=Cost(40), sees_constants=True),
        sig(_SEARCH, "str bytes", "c", cost=Cost(60, 0.5), sees_constants=True),
        sig(_SEARCH, "json", "lowered", fails=True, sees_constants=True),
        sig(_SEARCH, _LOGICAL, becomes="is_member", sees_constants=True),
        searches=True,
    ),
    Op("member_table", None, "The table of a tensor's elements, for values of the type that is its `attr`.", form="tensor", operands=operands("t: tensor"), home="members", cost=Cost(each=50), only_prepares=True),
)  # fmt: skip
