"""Merging float arithmetic, comparisons and selections into chains, which keep intermediates in vector registers.

`kernels/numbers/chain.h` runs them, and has the same codes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from tyval._engine.lower.routines import compound
from tyval._language.types.scalars import BOOL, F32, F64

if TYPE_CHECKING:
    from collections.abc import Container, Iterable

    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.graph import Term
    from tyval._engine.lower.steps import Step
    from tyval._language.types.base import Type

_LOAD, _ADD, _SUB, _SUB_FROM, _MUL, _DIV, _DIV_INTO, _LT, _LE, _GT, _GE, _EQ, _NE, _MINIMUM, _MAXIMUM = range(15)
_AND, _OR, _XOR, _SQUARE, _NEG, _ABS, _SQRT, _FLOOR, _CEIL, _INVERT = range(15, 25)
_SELECT, _SELECT_OR_SCALAR, _MUL_THEN_ADD, _MUL_THEN_SUB, _SAVE, _END = range(25, 31)
_PLAIN, _TIMES, _PLUS, _MINUS, _BELOW, _UP_TO, _BOOLS = range(0, 28, 4)
_X_IS_SCALAR, _Y_IS_SCALAR = 1, 2
_MOST_SLOTS = 40
_HEADER_BYTES, _INSTRUCTION_BYTES = 6, 5

_ON_FLOATS = {
    "add": _ADD, "sub": _SUB, "mul": _MUL, "div": _DIV, "lt": _LT, "le": _LE, "gt": _GT, "ge": _GE, "eq": _EQ,
    "ne": _NE, "minimum": _MINIMUM, "maximum": _MAXIMUM, "neg": _NEG, "abs": _ABS, "sqrt": _SQRT,
    "floor": _FLOOR, "ceil": _CEIL,
}  # fmt: skip
_ON_BOOLS = {"bitand": _AND, "bitor": _OR, "bitxor": _XOR, "invert": _INVERT}
_SWAPPED = {_SUB: _SUB_FROM, _DIV: _DIV_INTO, _LT: _GT, _LE: _GE, _GT: _LT, _GE: _LE}
_FORM_OF = {
    _MUL: _TIMES, _SQUARE: _TIMES, _ADD: _PLUS, _SUB: _MINUS, _LT: _BELOW, _LE: _UP_TO, _GT: _BELOW, _GE: _UP_TO,
}  # fmt: skip
_TAKES = {
    _LOAD: (_TIMES, _PLUS, _MINUS, _BELOW, _UP_TO, _BOOLS),
    **dict.fromkeys((_ADD, _SUB, _MUL, _DIV, _SELECT), (_TIMES, _PLUS, _MINUS)),
    **dict.fromkeys((_LT, _LE, _GT, _GE), (_TIMES,)),
    **dict.fromkeys((_AND, _OR), (_BELOW, _UP_TO, _BOOLS)),
}
"""The forms that an action's operand may have, besides the plain one."""

_Place: TypeAlias = "Term | int | None"
"""An operand of the kernel, or the number of a tile in which a value waits."""
_Operand: TypeAlias = tuple[int, _Place, _Place]


class _Chain:
    """The steps that go into one result, from the last back; and the instructions for them."""

    def __init__(self, type_: Type, uniform: Container[Term]) -> None:
        self.type, self.uniform = type_, uniform
        self.members: dict[Term, tuple[int, tuple[Term, ...]]] = {}
        self.uses: dict[Term, int] = {}
        self.positions: list[int] = []
        self.slots = 0
        self.code: list[tuple[int, int, _Place, _Place, _Place]] = []
        self.waiting: dict[Term, int] = {}
        self.running: Term | None = None

    def join(self, position: int, target: Term, action: int, operands: tuple[Term, ...]) -> None:
        self.positions.append(position)
        self.members[target] = action, operands
        uses = self.uses
        # A square reads its operand once.
        for operand in operands[:1] if action == _SQUARE else operands:
            if operand in uses:
                uses[operand] += 1
            else:
                uses[operand] = 1
                self.slots += 2 if operand.type is BOOL else 1

    def is_worthwhile(self, is_alone: bool) -> bool:
        """One operation on columns has a kernel as good, but a chain that is all the work runs without blocks."""
        if all(action in _ON_BOOLS.values() for action, _ in self.members.values()):
            return False
        if len(self.members) > 1 or any(term in self.uniform for term in self.uses):
            return True
        return is_alone and all(term.type is not BOOL for term in self.uses)

    def step(self) -> Step:
        result = next(iter(self.members))
        for term in reversed(self.members):
            if self.uses.get(term, 0) > 1:
                self._save(term)
        self._compute(result)
        self._emit(_END, _BOOLS if result.type is BOOL else _PLAIN)

        kinds: tuple[list[Term], ...] = [], [], []
        for term in self.uses:
            if term not in self.members:
                kinds[2 if term in self.uniform else term.type is BOOL].append(term)
        operands = (*kinds[0], *kinds[1], *kinds[2])
        slots: dict[_Place, int] = {place: slot for slot, place in enumerate([*operands, *range(len(self.waiting))])}
        slots[None] = 0
        params = [*map(len, kinds), len(self.waiting), result.type is BOOL, len(self.code)]
        for action, form, x, y, z in self.code:
            params += action, form, slots[x], slots[y], slots[z]
        return compound(f"chain_{self.type}", bytes(params), takes_scalars=True), result, None, operands

    def _emit(self, action: int, form: int = _PLAIN, x: _Place = None, y: _Place = None, z: _Place = None) -> None:
        self.code.append((action, form, x, y, z))

    def _save(self, term: Term) -> None:
        """Have a value in a slot that any action can take."""
        if term not in self.waiting and (term in self.members or term.type is BOOL):
            self._compute(term)
            self._emit(_SAVE, _PLAIN, self.waiting.setdefault(term, len(self.waiting)))

    def _is_at_hand(self, term: Term) -> bool:
        return term in self.waiting or term not in self.members

    def _alone(self, x: Term) -> _Operand:
        return _X_IS_SCALAR if x in self.uniform else _PLAIN, self.waiting.get(x, x), None

    def _pair(self, form: int, x: Term, y: Term) -> _Operand:
        scalars = _X_IS_SCALAR * (x in self.uniform) + _Y_IS_SCALAR * (y in self.uniform)
        return form + scalars, self.waiting.get(x, x), self.waiting.get(y, y)

    def _operand(self, term: Term, action: int) -> _Operand | None:
        """The term as this action's operand, if it needs no instruction of its own."""
        members, waiting = self.members, self.waiting
        if term in waiting:
            return self._alone(term)
        if term not in members:
            if term.type is not BOOL:
                return self._alone(term)
            return (_BOOLS, term, None) if _BOOLS in _TAKES.get(action, ()) else None
        own, operands = members[term]
        x, y = operands[0], operands[-1]
        if (x in members and x not in waiting) or (y in members and y not in waiting):
            return None
        if (form := _FORM_OF.get(own)) not in _TAKES.get(action, ()):
            return None
        swaps = own in (_GT, _GE) or (own in (_ADD, _MUL) and x in self.uniform)
        return self._pair(form, y, x) if swaps else self._pair(form, x, y)

    def _compute(self, term: Term) -> None:
        """Make it the running value."""
        if term is self.running:
            return
        if loaded := self._operand(term, _LOAD):
            self._emit(_LOAD, *loaded)
        else:
            action, operands = self.members[term]
            if action == _SELECT:
                self._select(*operands)
            elif action >= _SQUARE:
                self._compute(operands[0])
                self._emit(action)
            else:
                self._combine(action, operands[0], operands[1])
        self.running = term

    def _combine(self, action: int, left: Term, right: Term) -> None:
        operand = self._operand(right, action)
        if (not operand or right is self.running) and (other := self._operand(left, action)):
            action, left, operand = _SWAPPED.get(action, action), right, other
        elif not operand:
            self._save(right)
            operand = self._alone(right)
        self._compute(left)
        if operand[0] == _X_IS_SCALAR and action in (_ADD, _SUB) and self.code[-1][:2] == (_MUL, _PLAIN):
            factor = self.code.pop()[2]
            self._emit(_MUL_THEN_ADD if action == _ADD else _MUL_THEN_SUB, _PLAIN, factor, z=operand[1])
        else:
            self._emit(action, *operand)

    def _select(self, condition: Term, yes: Term, no: Term) -> None:
        # Saving a tile costs as much as loading two, and only the first arm can do without.
        swaps = not self._is_at_hand(no) and (self._is_at_hand(yes) or not self._operand(yes, _SELECT))
        yes, no = (no, yes) if swaps else (yes, no)
        self._save(no)
        if not (operand := self._operand(yes, _SELECT)):
            self._save(yes)
            operand = self._alone(yes)
        self._compute(condition)
        if swaps:
            self._emit(_INVERT)
        self._emit(_SELECT_OR_SCALAR if no in self.uniform else _SELECT, *operand, self.waiting.get(no, no))


def _actions(steps: list[Step], uniform: Container[Term]) -> dict[Term, tuple[int, Type]]:
    """For each step that a chain could take: its action, and the type of that chain."""
    found: dict[Term, tuple[int, Type]] = {}
    for routine, target, live, operands in steps:
        if routine.instance is None or live is not None:
            continue
        name, generic = routine.instance.op.name, routine.instance.generic
        if name in _ON_FLOATS and generic in (F32, F64):
            found[target] = _SQUARE if name == "mul" and operands[0] is operands[1] else _ON_FLOATS[name], generic
        elif name == "select" and target.type in (F32, F64) and operands[0] not in uniform:
            found[target] = _SELECT, target.type
        elif name in _ON_BOOLS and generic is BOOL and not any(term in uniform for term in operands):
            # Bools are quicker as bytes, unless they start out in lanes.
            source = found.get(operands[0]) or found.get(operands[-1])
            if source is not None:
                found[target] = _ON_BOOLS[name], source[1]
    return found


def merge_chains(steps: list[Step], uniform: Container[Term], results: Iterable[Term]) -> list[Step]:
    """The steps, with each that only one chain reads taken into that chain."""
    actions = _actions(steps, uniform)
    readers: dict[Term | None, _Chain | None] = dict.fromkeys(results)
    chains: list[_Chain] = []
    for position in reversed(range(len(steps))):
        _, target, live, operands = steps[position]
        chain = None
        if target in actions:
            action, type_ = actions[target]
            chain = readers.get(target)
            # A bool column may take two slots, one of them as lanes.
            if chain is None or chain.type is not type_ or chain.slots + 2 * len(operands) > _MOST_SLOTS:
                chains.append(chain := _Chain(type_, uniform))
            chain.join(position, target, action, operands)
        readers[live] = None
        for operand in operands:
            readers[operand] = chain if readers.get(operand, chain) is chain else None

    merged: list[Step | None] = list(steps)
    for chain in chains:
        if chain.is_worthwhile(len(steps) == 1):
            for position in chain.positions:
                merged[position] = None
            merged[chain.positions[0]] = chain.step()
    return [step for step in merged if step is not None]


def is_chain(routine: Routine) -> bool:
    return routine.name in (f"chain_{F32}", f"chain_{F64}")


_SYMBOLS = {
    _ADD: "+", _SUB: "-", _MUL: "*", _DIV: "/", _LT: "<", _LE: "<=", _GT: ">", _GE: ">=", _EQ: "==", _NE: "!=",
    _AND: "&", _OR: "|", _XOR: "^",
}  # fmt: skip
_SPELLINGS = {
    **{action: f"({{0}} {symbol} {{1}})" for action, symbol in _SYMBOLS.items()},
    _LOAD: "{1}", _SUB_FROM: "({1} - {0})", _DIV_INTO: "({1} / {0})", _MINIMUM: "minimum({0}, {1})",
    _MAXIMUM: "maximum({0}, {1})", _SQUARE: "square({0})", _NEG: "-({0})", _ABS: "abs({0})", _SQRT: "sqrt({0})",
    _FLOOR: "floor({0})", _CEIL: "ceil({0})", _INVERT: "~({0})",
    _SELECT: "where({0}, {1}, {2})", _SELECT_OR_SCALAR: "where({0}, {1}, {2})",
    _MUL_THEN_ADD: "(({0} * {1}) + {2})", _MUL_THEN_SUB: "(({0} * {1}) - {2})",
}  # fmt: skip
_FORM_SYMBOLS = {_TIMES: "*", _PLUS: "+", _MINUS: "-", _BELOW: "<", _UP_TO: "<="}


def spell_chain(routine: Routine, operands: list[str]) -> str:
    """A chain as the formula that it computes, after those of the values that wait."""
    code, names, text, saved = routine.held[0][_HEADER_BYTES:], list(operands), "", ""
    for start in range(0, len(code) - _INSTRUCTION_BYTES, _INSTRUCTION_BYTES):
        action, form, x, y, z = code[start : start + _INSTRUCTION_BYTES]
        if action == _SAVE:
            names.append(f"t{len(names) - len(operands)}")
            saved, text = f"{saved}{names[x]} := {text}; ", names[x]
            continue
        symbol = _FORM_SYMBOLS.get(form & ~3)
        operand = f"({names[x]} {symbol} {names[y]})" if symbol else names[x]
        text = _SPELLINGS[action].format(text, operand, names[z])
    return saved + text
