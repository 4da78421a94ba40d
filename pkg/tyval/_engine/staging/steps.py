"""The three kinds of work that a chunk cannot do by itself, and how tensors are cut."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tyval._base.errors import UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node


class Rows(NamedTuple):
    """One way of dealing rows out to the chunks. Tensors meet place for place only if theirs is the same."""

    source: str | int
    """The caller's name for those of its inputs, or the number of the node that made others."""
    dropped: int = 0
    """How many are missing at the start."""

    @property
    def are_given(self) -> bool:
        return isinstance(self.source, str) and not self.dropped


class Cut(NamedTuple):
    rows: Rows
    axis: int
    """Counted from the end, as broadcasting does, and so negative. 0 for a value that each row has for itself."""


class Refusal(UnsupportedError):
    """The program cannot run in chunks, at least not in these."""

    wants_first_axis = False

    def public(self) -> UnsupportedError:
        made = UnsupportedError(self.message)
        made.__dict__.update(self.__dict__)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return self.public().__reduce__()


class Place(Protocol):
    """A chunk, as a step sees it."""

    run: Run

    def carried(self, carry: Carry) -> Any:
        """The joined tallies of the chunks before this one, or after it. None if there are none."""

    def start(self, rows: Rows) -> int:
        """How many rows come before it, where the caller knows that."""

    def apply(self, node: Node, *arguments: Any) -> Any:
        """A node's operation on other values."""


class Step(ABC):  # noqa: B024
    operands: Sequence[Node] = ()
    """Its methods get their values, of which none is None."""
    carries: Sequence[Carry] = ()


class Gathering(Step):
    """Each chunk gives a part, and neighbouring parts are joined in any grouping."""

    @abstractmethod
    def part(self, place: Place, *values: Any) -> Any: ...

    @abstractmethod
    def join(self, run: Run, left: Any, right: Any) -> Any: ...


class Carry(Gathering):
    """What a chunk must know of those on one side of it. Its parts are called tallies."""

    looks_back = True


class Merge(Gathering):
    """Whole values that come from all the chunks."""

    results: Sequence[Node] = ()

    @abstractmethod
    def finish(self, run: Run, joined: Any) -> Sequence[Any]:
        """A value for each of `results`."""


class Placed(Step):
    """A chunk of a value, made apart from the work around it."""

    @abstractmethod
    def value(self, place: Place, *values: Any) -> Any: ...
