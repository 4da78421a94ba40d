"""Rules for the functions on JSON that their signatures alone do not type."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.check.comparisons import exact_for_json
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.indexing import json_get
from tyval._language.check.pointwise import call

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value


@rule("json_get")
def _json_get(cx: Checker, args: Arguments) -> Value:
    return json_get(cx, *args.values())


@rule("json_order", "json_contains")
def _json_against(cx: Checker, args: Arguments) -> Value:
    document, other = args.values()
    return call(cx, args.name, document, exact_for_json(cx, other))
