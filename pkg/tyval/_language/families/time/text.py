"""Times to and from text in a format."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error
from tyval._language.families.date import DATE
from tyval._language.families.time.clock import TIME
from tyval._language.families.time.counted import Counted
from tyval._language.families.time.moments import DATETIME, datetime_of
from tyval._language.families.time.ticks import scaled, step
from tyval._language.families.time.units import ANY_TICKS, DAY, unit_of, zone_of
from tyval._language.ops import Op, add_rows, sig
from tyval._language.types.scalars import STR

if TYPE_CHECKING:
    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_DAYS_SINCE_1900 = 25_567


def _has_offset(format_: Node, reads: bool) -> bool:
    """A constant format is checked here, and any other when it is reached."""
    from tyval._language.families.time import frames

    if format_.op.name != "const" or not isinstance(format_.attr, str):
        return False
    try:
        return frames.has_offset((frames.steps_to_read if reads else frames.steps_to_write)(format_.attr))
    except Error as error:
        raise error._at(format_.span) from None


def _written_type(value: Node, format_: Node) -> Type:
    _has_offset(format_, reads=False)
    return STR


def _read_type(text: Node, format_: Node) -> Type:
    return datetime_of("us", "UTC") if _has_offset(format_, reads=True) else DATETIME


def _strftime(build: NodeBuilder, node: Node, value: Node, format_: Node) -> Node:
    type_ = node.args[0].type.element
    if type_ is DATE:
        return step(build, "format_ticks", scaled(build, value, DAY), "s", "", format_, 0)
    if type_ is TIME:
        # As in Python, a time of day is written as of 1900-01-01.
        value = step(build, "combine_ticks", value, -_DAYS_SINCE_1900 * DAY * 10**6, 1, 1, *ANY_TICKS)
    return step(build, "format_ticks", value, unit_of(type_), zone_of(type_), format_, 0)


def _strptime(build: NodeBuilder, node: Node, text: Node, format_: Node) -> Node:
    return step(build, "read_ticks", text, zone_of(node.type.element), format_)


def _isoformat(build: NodeBuilder, node: Node, value: Node) -> Node:
    type_ = node.args[0].type.element
    family = type_._family
    return family.spell(build, type_, value) if isinstance(family, Counted) else build.apply("spell_days", value)


add_rows(
    "Time",
    Op("isoformat", "isoformat(t)", "The text of ISO 8601, which `as str` gives too.", sig("datetime|date|time|timedelta -> str", becomes=_isoformat, fails=True)),
    Op(
        "strftime", "strftime(t, format)", "Text in one of Python's formats, with English names.",
        sig("datetime|date|time, str -> str", result=_written_type, sees_constants=True, becomes=_strftime, fails=True),
    ),
    Op(
        "strptime", "strptime(s, format)", "The datetime that text in such a format stands for. With `%z`, its zone is UTC.",
        sig("str, str -> datetime", result=_read_type, sees_constants=True, becomes=_strptime, fails=True),
    ),
)  # fmt: skip
