from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def fold_subtrees(name: str, terms: _Array, starts: _Array | None, lengths: _Array) -> _Array: ...
def join_subtrees(
    name: str, starts: _Array | None, lengths: _Array, left: _Array, later_lengths: _Array, right: _Array
) -> _Array: ...
def finish_subtrees(
    name: str, starts: _Array | None, lengths: _Array, partials: _Array, totals: _Array, policy: str
) -> int | None: ...
