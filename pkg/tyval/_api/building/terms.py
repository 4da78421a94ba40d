"""What a builder records, and the program text that it amounts to."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tyval._language.ir.spelling import Text, Writer, quote_name

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

_MAX_INLINED_DEPTH = 4
_serials = itertools.count()

Fragment: TypeAlias = "str | Phrase | Inner"


class Phrase:
    """One operation: its source form around its operands. One with no pieces stands for a name."""

    __slots__ = ("name", "pieces", "policy", "serial")

    def __init__(self, pieces: Sequence[Fragment] = (), policy: str | None = None, name: str | None = None) -> None:
        self.pieces, self.policy, self.name = pieces, policy, name
        self.serial = next(_serials)


class Inner(NamedTuple):
    """An operand that does not always run once: an arm, or with `params` a loop's body."""

    pieces: Sequence[Fragment]
    params: Sequence[Phrase] = ()


class _Scope:
    def __init__(self, parent: _Scope | None = None, loop_start: int = -1) -> None:
        self.path: tuple[_Scope, ...] = (*(parent.path if parent else ()), self)
        self.loop_start = loop_start

    def around(self, other: _Scope) -> _Scope:
        return [mine for mine, theirs in zip(self.path, other.path, strict=False) if mine is theirs][-1]

    def outside_loops_after(self, serial: int) -> _Scope:
        return next((outer for outer, inner in itertools.pairwise(self.path) if inner.loop_start > serial), self)


def terms_in(pieces: Sequence[Fragment]) -> Iterator[Phrase]:
    for piece in pieces:
        if isinstance(piece, Inner):
            yield from terms_in(piece.pieces)
        elif isinstance(piece, Phrase):
            yield piece


def reached_from(roots: Iterable[Phrase]) -> set[Phrase]:
    reached = set(roots)
    pending = list(reached)
    while pending:
        found = set(terms_in(pending.pop().pieces)) - reached
        reached |= found
        pending += found
    return reached


class Names:
    """Each term's name in the text, which is made up if it has none."""

    def __init__(self, taken: Collection[str]) -> None:
        self._fresh = (name for name in map("v{}".format, itertools.count(1)) if name not in taken)
        self._names: dict[Phrase, str] = {}

    def __call__(self, term: Phrase) -> str:
        if term not in self._names:
            self._names[term] = next(self._fresh) if term.name is None else term.name
        return self._names[term]


class Layout:
    """Gives each term the innermost place that all its uses can see, so that a conditional guards its arms."""

    def __init__(self, outputs: Mapping[str, Phrase], names: Names) -> None:
        self.outputs, self.top, self.name = outputs, _Scope(), names
        self.reached = reached_from(outputs.values())

        self.places = dict.fromkeys(outputs.values(), self.top)
        self.uses = Counter(outputs.values())
        self.depths: dict[Phrase, int] = dict.fromkeys(outputs.values(), 0)
        self.scopes: dict[int, _Scope] = {}
        self.bound: defaultdict[_Scope, list[Phrase]] = defaultdict(list)
        # A term is younger than its operands, so all its uses are placed before it is.
        for term in sorted(self.reached, key=lambda term: -term.serial):
            if not term.pieces:
                continue
            place, depth = self.places[term].outside_loops_after(term.serial), self.depths[term]
            if self.uses[term] > 1 or place is not self.places[term] or depth > _MAX_INLINED_DEPTH:
                self.bound[place].append(term)
                depth = 0
            self._use(term.pieces, place, depth + 1)
        self.named = {term for terms in self.bound.values() for term in terms}

    def _use(self, pieces: Sequence[Fragment], scope: _Scope, depth: int) -> None:
        for piece in pieces:
            if isinstance(piece, Inner):
                inner = self.scopes[id(piece)] = _Scope(scope, piece.params[0].serial if piece.params else -1)
                self._use(piece.pieces, inner, depth)
            elif isinstance(piece, Phrase):
                self.places[piece] = scope.around(self.places.get(piece, scope))
                self.depths[piece] = depth
                self.uses[piece] += 1

    def expression(self, policy: str) -> str:
        """The one output, as a function's body."""
        return self._block(self.top, list(self.outputs.values()), policy)

    def _block(self, scope: _Scope, pieces: Sequence[Fragment], policy: str) -> str:
        lines = [*self._bindings(scope, policy), self._text(pieces, policy)]
        return f"{{ {'; '.join(lines)} }}" if len(lines) > 1 else lines[0]

    def statements(self, policy: str) -> list[str]:
        outputs = [f"output {quote_name(name)} := {self._text([term], policy)}" for name, term in self.outputs.items()]
        return self._bindings(self.top, policy) + outputs

    def _bindings(self, scope: _Scope, policy: str) -> list[str]:
        return [f"{self.name(term)} := {self._definition(term, policy)}" for term in reversed(self.bound[scope])]

    def _definition(self, term: Phrase, policy: str) -> str:
        return Writer().under(Text(self._text(term.pieces, term.policy or policy), policy=term.policy), policy).code

    def _text(self, pieces: Sequence[Any], policy: str) -> str:
        parts = []
        for piece in pieces:
            if isinstance(piece, Inner):
                head = f"lambda {', '.join(map(self.name, piece.params))}: " if piece.params else ""
                piece = head + self._block(self.scopes[id(piece)], piece.pieces, policy)
            elif isinstance(piece, Phrase):
                is_named = piece in self.named or not piece.pieces
                piece = quote_name(self.name(piece)) if is_named else f"({self._definition(piece, policy)})"
            parts.append(piece)
        return "".join(parts)
