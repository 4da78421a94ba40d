"""Rules for regular expressions: constant patterns are compiled here, so that their faults have a place."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import EvalError, ParseError
from tyval._language.check.constants import constant_of
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.pointwise import call, pay_for_binding
from tyval._language.ops import OPS
from tyval._language.regex.parser import parse

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value


@rule("matches", "extract", "extract_all", "regex_replace")
def _search(cx: Checker, args: Arguments) -> Value:
    values = args.values()
    if args.name == "extract_all" and not args.has("group"):
        values.pop()
    if isinstance(pattern := constant_of(values[1]), str):
        with cx.at(args.expr("pattern").span):
            try:
                parse(pattern, functools.partial(pay_for_binding, cx))
            except EvalError as error:
                raise ParseError(error.message) from None
    try:
        return call(cx, args.name, *values)
    except EvalError as error:
        raise ParseError(error.message, args.expr(list(OPS[args.name].parameters)[-1]).span) from None
