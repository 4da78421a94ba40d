"""Types for undeclared columns that have no values, or whose own nested types the program does not take."""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING

from tyval._base.errors import Error, TypeMismatch
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BOOL, F64, JSON, STR
from tyval._tools.cli.rows import compile_for_columns

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tyval._api.program import Program
    from tyval._language.types.base import Type
    from tyval._tools.cli.arguments import Draft

_MOST_MIXTURES = 64


def compile_with_empty_columns(draft: Draft, inferred: Mapping[str, Type], empty: Sequence[str]) -> Program:
    """A column with no values fits any type, so it gets the first that the program accepts."""
    columns = [tensor_of(element, (None,)) for element in (F64, STR, BOOL, JSON)]
    alike = [(column,) * len(empty) for column in columns]
    mixed = itertools.islice(itertools.product(columns, repeat=len(empty)), _MOST_MIXTURES)
    usual, *others = ({**inferred, **dict(zip(empty, types, strict=True))} for types in dict.fromkeys([*alike, *mixed]))
    try:
        return _compile_nested_or_json(draft, usual)
    except TypeMismatch as error:
        for types in others:
            with contextlib.suppress(Error):
                return compile_for_columns(draft, types)
        if empty:
            error.add_note(f"the file has no values for {', '.join(empty)}")
        raise


def _compile_nested_or_json(draft: Draft, inferred: Mapping[str, Type]) -> Program:
    """Only JSON has a map's keys as members, and None for a member that the file's schema lacks."""
    try:
        return compile_for_columns(draft, inferred)
    except Error:
        if as_json := {name: tensor_of(JSON, (None,)) for name, type_ in inferred.items() if type_._nests}:
            with contextlib.suppress(Error):
                return compile_for_columns(draft, {**inferred, **as_json})
        raise
