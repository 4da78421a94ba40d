"""A `Program` and a `Result` in a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.typed_value import to_python
from tyval._base import markup
from tyval._base.errors import counted, shorten
from tyval._interop.libraries import known
from tyval._language.types.dims import shape_text

if TYPE_CHECKING:
    from tyval._api.program import Program
    from tyval._api.running import Result
    from tyval._base.status import Status

_MOST_CHARACTERS = 5000
_MOST_NAMES = 60
_MOST_ITEMS = 6


def program_html(program: Program) -> str:
    source = program._module.source
    text = source.text if source and program._given_types is not None else program.to_source()
    parts = {"input": program.inputs, "output": program.outputs}
    rows = [[role, name, _cut(str(type_))] for role, types in parts.items() for name, type_ in types.items()]
    warnings = [markup.verbatim(f"warning: {warning}") for warning in program.warnings]
    return markup.fragment(markup.verbatim(_cut(text)), _table(["", "name", "type"], rows), *warnings)


def result_html(result: Result) -> str:
    rows = [["output", name, _preview(value)] for name, value in result.outputs.items()]
    for name, value in result.values.items():
        flags = f" ({_flags(status)})" if (status := result.statuses.get(name)) else ""
        rows.append(["binding", name, _preview(value) + flags])
    notes = [f"Flags: {_flags(result.status)}."]
    if result.errors:
        failed = "The call" if result.failed is True else counted(int(np.count_nonzero(result.failed)), "row")
        notes.append(f"{failed} failed.")
    errors = [markup.verbatim(str(error)) for error in result.errors[:_MOST_ITEMS]]
    return markup.fragment(_table(["", "name", "value"], rows), markup.paragraph(" ".join(notes)), *errors)


def _table(titles: list[str], rows: list[list[str]]) -> str:
    rest = markup.paragraph(f"And {len(rows) - _MOST_NAMES:,} more.") * (len(rows) > _MOST_NAMES)
    return markup.table(titles, rows[:_MOST_NAMES]) + rest


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "..."


def _flags(status: Status) -> str:
    return ", ".join(str(flag.name) for flag in status) or "none"


def _preview(value: Any) -> str:
    """Only the first few elements of a column are looked at."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_preview, value[:_MOST_ITEMS]))}{', ...' * (len(value) > _MOST_ITEMS)})"
    if isinstance(value, np.ndarray) and value.ndim:
        shape, count = value.shape, value.size
        first = value[np.unravel_index(np.arange(min(count, _MOST_ITEMS)), shape)] if count else value.ravel()
    elif known(value)[0]:
        shape, count = (len(value),), len(value)
        first = getattr(value, "iloc", value)[:_MOST_ITEMS]
    else:
        return _item(to_python(value))
    return f"{', '.join(map(_item, to_python(first)))}{', ...' * (count > _MOST_ITEMS)} (shape {shape_text(shape)})"


def _item(value: Any) -> str:
    return shorten(value) if isinstance(value, str | bytes | list | dict | set | int) else _cut(str(value))
