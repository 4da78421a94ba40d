"""A tree compiled for one form of operands, and numexpr's ways with `out`, `order`, `casting` and results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.cache import remember
from tyval._base.errors import shorten
from tyval._core.loops.entry import Shortcut
from tyval._core.runs.run import Run
from tyval._engine.execution.executable import Executable
from tyval._engine.execution.runner import DEFAULT_SETTINGS
from tyval._interop.masks import first_none, values_of
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BYTES, STR
from tyval._language.types.specs import from_dtype
from tyval.numexpr._kinds import KINDS, TEXT_DTYPES
from tyval.numexpr._translation import translate
from tyval.numexpr.expressions import REDUCTIONS, postorder

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._core.loops.entry import Caller
    from tyval._engine.execution.prepared import Prepared
    from tyval._interop.masks import Array
    from tyval.numexpr.expressions import ExpressionNode

FORMS_KEPT = 32
LENIENT_CASTINGS = ("same_kind", "safe", "unsafe")
"""Under these, every call that a `Caller` has been taught is allowed."""
_CASTINGS = ("no", "equiv", *LENIENT_CASTINGS)
_ORDERS = ("K", "C", "F", "A")
_PLAIN = frozenset((np.ndarray, float, int, bool))


def form_of(arrays: Sequence[Array]) -> Hashable:
    """What compiling depends on. The width of text is no part of it."""
    return tuple([(a.dtype.kind if a.dtype.kind in TEXT_DTYPES else a.dtype, a.ndim) for a in arrays])


class Compiled:
    """It keeps no operand, and serves many threads at once."""

    def __init__(self, tree: ExpressionNode, kinds: Mapping[str, str], arrays: Sequence[Array]) -> None:
        self._tree, self._names = tree, tuple(kinds)
        self._casts: list[tuple[int, np.dtype[Any]]] = []
        """Each operand that is not of its kind's dtype: its position, and that dtype."""
        self._copied_first: list[tuple[int, np.dtype[Any]]] = []
        """Those that NumPy converts, because the conversion may lose something or tyval has no such type."""
        inputs = {}
        for at, ((name, kind), array) in enumerate(zip(kinds.items(), arrays, strict=True)):
            element = KINDS[kind].type
            if (kind == "bytes") != (array.dtype.kind in TEXT_DTYPES):
                raise TypeError(f"{name} is declared as {kind}, and its operand has dtype {array.dtype}")
            if kind == "bytes":
                element = BYTES if array.dtype.kind == "S" else STR
            elif array.dtype != element.dtype:
                self._casts.append((at, element.dtype))
                if array.ndim and np.can_cast(array.dtype, element.dtype):
                    element = from_dtype(array.dtype)
                else:
                    self._copied_first.append((at, element.dtype))
            inputs[name] = tensor_of(element, (None,) * array.ndim)
        self._executable = Executable(translate(tree, inputs), DEFAULT_SETTINGS)
        result = self._executable.module.main.body.results[0].type
        self._is_text, self._rank = tree.astKind == "bytes", len(result.shape)
        self._dtype = result.element.dtype
        reductions = [node for node in postorder(tree) if node.astType == "op" and node.value in REDUCTIONS]
        self._reduces = bool(reductions)
        self._inner_extremes = [node for node in reductions[:-1] if node.value in ("min", "max")]
        """Over no elements these give None, which a later reduction would skip."""
        self._used = {node.value for node in postorder(tree) if node.astType == "variable"}
        self._has_scalars = not all(array.ndim for array in arrays)
        self._has_str = any(type_.element is STR for type_ in inputs.values())
        self._has_text = self._is_text or "bytes" in kinds.values()
        self._prepared: Prepared | None = None
        self._shortcuts: dict[Shortcut, Shortcut] = {}

    def run(self, arrays: Sequence[Array], out: Any, order: str, casting: str) -> Array:
        if order not in _ORDERS:
            raise ValueError(f"order must be one of {', '.join(_ORDERS)}, not {shorten(order)}")
        if casting not in _CASTINGS:
            raise ValueError(f"casting must be one of {', '.join(_CASTINGS)}, not {shorten(casting)}")
        if self._casts:
            arrays = self._cast(arrays, casting)
        if out is not None:
            return self._run_into(out, arrays, casting)
        if order == "K" or self._rank < 2:
            return self._compute(arrays, None)
        is_fortran = order == "F" or (order == "A" and all(array.flags.f_contiguous for array in arrays))
        layout: Any = "F" if is_fortran else "C"
        target = None
        if not (self._reduces or self._is_text):
            shapes = {array.shape for name, array in zip(self._names, arrays, strict=True) if name in self._used}
            target = np.empty(np.broadcast_shapes(*shapes), self._dtype, layout)
        return np.asarray(self._compute(arrays, target), order=layout)

    def teach(self, learner: Caller, given: Sequence[Any]) -> None:
        """Let `learner` go straight to the plan for operands like those of a call that has just run."""
        needs_care = self._has_text or self._copied_first or self._inner_extremes
        if self._prepared is None or needs_care or not _PLAIN.issuperset(map(type, given)):
            return
        found = self._prepared.shortcut(self._executable.inputs, given, self._names)
        if found and (self._reduces or not self._rank):
            if (dressed := self._shortcuts.get(found)) is None:
                dressed = Shortcut(self._prepared.plan, DEFAULT_SETTINGS, found.key, ("result",), self._finish, None)
                remember(self._shortcuts, found, dressed, FORMS_KEPT)
            found = dressed
        if found:
            learner._remember(found)

    def _cast(self, arrays: Sequence[Array], casting: Any) -> list[Array]:
        for at, dtype in self._casts:
            array = arrays[at]
            # A Python number has no dtype of its own, so its value decides.
            if not (np.can_cast(array.dtype, dtype, casting) or (not array.ndim and _survives(array, dtype))):
                message = f"{self._names[at]} has dtype {array.dtype}, which cannot be cast to {dtype}"
                raise TypeError(f"{message} under the rule {casting!r}")
        arrays = list(arrays)
        for at, dtype in self._copied_first:
            arrays[at] = arrays[at].astype(dtype)
        return arrays

    def _run_into(self, out: Any, arrays: Sequence[Array], casting: Any) -> Array:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        is_direct = out.dtype == self._dtype and not self._is_text
        if not (is_direct or self._is_text or np.can_cast(self._dtype, out.dtype, casting)):
            raise TypeError(
                f"the result is {self._dtype}, which cannot be cast to {out.dtype} under the rule {casting!r}"
            )
        target = np.asarray(out)
        result = self._compute(arrays, target if is_direct else None)
        if result is not target:
            is_reduced = self._tree.astType == "op" and self._tree.value in REDUCTIONS
            if is_reduced and result.shape != out.shape and not result.size == out.size == 1:
                raise ValueError(f"out has shape {out.shape}, and the reduction gives {result.shape}")
            np.copyto(target, result, casting)
        return out

    def _compute(self, arrays: Sequence[Array], target: Array | None) -> Array:
        if self._is_text and self._tree.astType != "op":
            return np.array(self._text_of(self._tree, arrays))
        values = [array if array.ndim else array.item() for array in arrays] if self._has_scalars else list(arrays)
        if self._inner_extremes and not all(array.size for array in arrays):
            self._require_elements(values)
        run = Run(DEFAULT_SETTINGS)
        if target is not None:
            run.out = [target]
        prepared = self._prepared
        # The form of a str column depends on what it holds.
        if prepared is None or self._has_str:
            prepared, values = self._executable.prepare(run, values)
            self._prepared = prepared
        result = self._as_array(*prepared.outputs(prepared.plan(run, values)))
        return result.astype(self._text_dtype(arrays)) if self._is_text else result

    def _require_elements(self, values: Sequence[Any]) -> None:
        inputs = {param.attr: param.type for param in self._executable.inputs}
        for node in self._inner_extremes:
            self._as_array(
                *Executable(translate(node, inputs), DEFAULT_SETTINGS).outputs(Run(DEFAULT_SETTINGS), values)
            )

    def _finish(self, leaves: list[Any]) -> Array:
        if not self._rank and leaves[0] is not None:
            return np.array(leaves[0], self._dtype)
        assert self._prepared is not None
        return self._as_array(*self._prepared.outputs(leaves))

    def _as_array(self, result: Any) -> Array:
        if type(result) is np.ndarray:
            return result
        if result is None or first_none(result) is not None:
            cause = "a missing string" if self._has_str else "the min or max of no elements"
            raise ValueError(f"the result has no value, because of {cause}")
        return np.asarray(values_of(result), self._dtype)

    def _text_of(self, leaf: ExpressionNode, arrays: Sequence[Array]) -> Any:
        return leaf.value if leaf.astType == "constant" else arrays[self._names.index(leaf.value)]

    def _text_dtype(self, arrays: Sequence[Array]) -> np.dtype[Any]:
        """Wide enough for any text that the tree can choose."""
        is_bytes = self._dtype.kind != "T"
        pending, dtypes = [self._tree], []
        while pending:
            node = pending.pop()
            if node.children:
                pending += node.children[node.value == "where" :]
            elif isinstance(text := self._text_of(node, arrays), np.ndarray):
                dtypes.append(text.dtype)
            else:
                length = len(text.encode() if is_bytes and isinstance(text, str) else text)
                dtypes.append(np.dtype(f"{'S' if is_bytes else 'U'}{length or 1}"))
        return np.result_type(*dtypes)


def _survives(scalar: Array, dtype: np.dtype[Any]) -> bool:
    if scalar.dtype.kind not in "biuf":
        return False
    with np.errstate(all="ignore"):
        return bool(scalar.astype(dtype).item() == scalar.item())
