"""Text with `dim='lat'`, as text that any engine runs: `keepdims=True, axis=0`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tyval._base.errors import Error, TypeMismatch, unknown_name
from tyval._language.check import functions
from tyval._language.syntax import tree

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterator, Sequence

    from tyval._base.errors import Source, Span
    from tyval._language.syntax import Parsed

_Error = TypeVar("_Error", bound=Error)
_KEYWORD = re.compile(r"dim(?=\s*=(?:[\s(]|#.*)*\Z)")


class TextWithAxes(NamedTuple):
    original: Source
    edits: list[tuple[Span, str]]
    """In order, and apart."""
    calls: dict[int, set[int]]
    """The axes of each call that names dimensions, by where it ends in the original."""

    @property
    def source(self) -> str:
        pieces, at = [], 0
        for (start, end), new in self.edits:
            pieces += [self.original.text[at:start], new]
            at = end
        return "".join([*pieces, self.original.text[at:]])

    def original_offset(self, offset: int) -> int:
        for (start, end), new in self.edits:
            if offset <= start:
                break
            offset = max(offset - len(new), start) + end - start
        return offset

    def relocated(self, error: _Error) -> _Error:
        """The error, with its caret under what the user wrote."""
        if self.edits and error._span:
            start, end = map(self.original_offset, error._span)
            error._span, error.line = (start, end), None
        return error._locate(self.original)


def with_axes(parsed: Parsed, dims: Sequence[Hashable]) -> TextWithAxes:
    text, edits, calls = parsed.source.text, [], {}
    own = {declared.name.name for declared in parsed.functions}
    for call, end in _calls_in([*parsed.bindings, parsed.closing]) if "dim" in text else ():
        built_in = None if call.callee.name in own else functions.find(call.callee.name)
        if "dim" not in call.keywords or not built_in or "axis" not in built_in.parameters:
            continue
        written = call.keywords["dim"]
        try:
            for other in {"axis", "keepdims"} & call.keywords.keys():
                raise TypeMismatch(f"{built_in.name} takes no {other} beside dim", call.keywords[other].span)
            axes = [_axis(item, dims) for item in (written.items if isinstance(written, tree.Group) else [written])]
        except Error as error:
            raise error._locate(parsed.source) from None
        if keyword := _KEYWORD.search(text, call.callee.span[1], written.span[0]):
            calls[end] = set(axes)
            edits.append((keyword.span(), "keepdims=True, " * ("keepdims" in built_in.parameters) + "axis"))
            edits.append((written.span, str(axes[0] if len(axes) == 1 else tuple(axes))))
    return TextWithAxes(parsed.source, sorted(edits), calls)


def _axis(written: tree.Expr, dims: Sequence[Hashable]) -> int:
    if not (isinstance(written, tree.Constant) and isinstance(written.value, str)):
        raise TypeMismatch("dim is a dimension's name in quotes, or a tuple of them", written.span)
    if written.value not in dims:
        listed = f"; the inputs have ({', '.join(map(str, dims))})"
        raise unknown_name("dimension", written.value, (), written.span, listed)
    return dims.index(written.value)


def _calls_in(pending: list[object]) -> Iterator[tuple[tree.Apply, int]]:
    """Each with the offset of its end."""
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, tree.Method):
            yield part.call, part.span[1]
            pending += [part.call.args, part.call.keywords]
        elif isinstance(part, tree.Expr):
            if isinstance(part, tree.Apply):
                yield part, part.span[1]
            pending += [getattr(part, slot) for class_ in type(part).__mro__[:-1] for slot in class_.__slots__]  # type: ignore[attr-defined]
