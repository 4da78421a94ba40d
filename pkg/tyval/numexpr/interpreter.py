"""An expression that is compiled for stated kinds of operands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.cache import remember
from tyval._core.loops.entry import MISSED, Caller
from tyval.numexpr._kinds import KINDS
from tyval.numexpr._operands import check
from tyval.numexpr._running import FORMS_KEPT, LENIENT_CASTINGS, Compiled, form_of
from tyval.numexpr.expressions import postorder
from tyval.numexpr.utils import MAX_THREADS, use_vml

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping

    from tyval._interop.masks import Array
    from tyval.numexpr.expressions import ExpressionNode

__all__ = ["MAX_THREADS", "NumExpr", "use_vml"]


class NumExpr:
    """Call it with an operand for each of `input_names`. `necompiler.NumExpr` makes one."""

    def __init__(self, tree: ExpressionNode, kinds: Mapping[str, str]) -> None:
        check(tree)
        self._tree, self._kinds = tree, kinds
        self.input_names = tuple(kinds)
        self.signature = "".join(KINDS[kind].code for kind in kinds.values()).encode()
        self._forms: dict[Hashable, Compiled] = {}
        self._caller = Caller()
        self._caller._names = self.input_names

    @property
    def constants(self) -> tuple[Any, ...]:
        """The distinct constants, in order of first use."""
        found = (node.value for node in postorder(self._tree) if node.astType == "constant")
        return tuple({repr(value): value for value in found}.values())

    def run(
        self, *operands: Any, out: Any = None, order: str = "K", casting: str = "safe", ex_uses_vml: bool = False
    ) -> Array:
        is_plain = out is None and order == "K" and casting in LENIENT_CASTINGS
        result: Array
        if is_plain and (result := self._caller._attempt([*operands])) is not MISSED:
            return result
        if len(operands) != len(self.input_names):
            names = ", ".join(self.input_names)
            raise ValueError(f"expected {len(self.input_names)} operands ({names}), got {len(operands)}")
        arrays = [np.asarray(operand) for operand in operands]
        if (compiled := self._forms.get(form := form_of(arrays))) is None:
            compiled = remember(self._forms, form, Compiled(self._tree, self._kinds, arrays), FORMS_KEPT)
        result = compiled.run(arrays, out, order, casting)
        if is_plain:
            compiled.teach(self._caller, operands)
        return result

    __call__ = run

    def __repr__(self) -> str:
        inputs = ", ".join(f"{name}: {kind}" for name, kind in self._kinds.items())
        return f"<NumExpr ({inputs}) -> {self._tree.astKind}>"
