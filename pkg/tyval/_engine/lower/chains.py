"""Merging runs of float arithmetic into the chain kernel, which keeps intermediates in vector registers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._core.kernels.dispatch import Routine
from tyval._engine.lower.routines import compound
from tyval._language.types.scalars import F32, F64

if TYPE_CHECKING:
    from collections.abc import Container

    from tyval._engine.lower.block_plan import Step
    from tyval._engine.lower.graph import Term

# As in kernels/chain.c: a step is an operation plus where its operand comes from, which is 1 for a scalar.
_PRODUCT = 2
_LOAD, _ADD, _SUB, _SUB_FROM, _MUL, _DIV, _DIV_INTO = range(0, 28, 4)
_SQUARE, _NEG, _ABS, _SQRT, _END = range(28, 33)

_BINARY = {"add": (_ADD, _ADD), "sub": (_SUB, _SUB_FROM), "mul": (_MUL, _MUL), "div": (_DIV, _DIV_INTO)}
_UNARY = {"neg": _NEG, "abs": _ABS, "sqrt": _SQRT}
_LONGEST = 24


class _Chain:
    __slots__ = ("codes", "operands", "position", "size")

    def __init__(self, codes: list[int], operands: list[Term]) -> None:
        self.codes = codes
        self.operands = operands
        self.size = 0
        self.position = 0


def merge_chains(steps: list[Step], uniform: Container[Term]) -> list[Step]:
    """The steps, with each float operation that has one user taken into that user's chain."""
    merged: list[Step | None] = list(steps)
    chains: dict[Term, _Chain] = {}

    def absorb(term: Term, uses: int = 1) -> _Chain | None:
        chain = chains.get(term)
        return chain if chain and term.uses == uses and len(chain.codes) < _LONGEST else None

    def begin(term: Term, chain: _Chain | None) -> _Chain:
        if chain is None:
            return _Chain([_LOAD + (term in uniform)], [term])
        merged[chain.position] = None
        del chains[term]
        return chain

    for position, (routine, target, _, operands) in enumerate(steps):
        instance = routine.instance
        name = instance.op.name if instance and instance.generic in (F32, F64) else ""
        if name not in _BINARY and name not in _UNARY:
            continue
        left, right = operands[0], operands[-1]
        if name in _UNARY or (name == "mul" and left is right):
            chain = begin(left, absorb(left, len(operands)))
            if name == "mul" and not chain.size:
                chain.codes[0] += _PRODUCT
                chain.operands.append(left)
            else:
                chain.codes.append(_UNARY.get(name, _SQUARE))
        else:
            first, second = absorb(left), absorb(right)
            # The longer chain stays in registers; a column is better there than a scalar.
            swaps = (
                len(second.codes) > len(first.codes)
                if first and second
                else bool(second) or (not first and left in uniform)
            )
            if swaps:
                left, right, first, second = right, left, second, first
            chain, code = begin(left, first), _BINARY[name][swaps]
            if second and len(second.codes) == 1:
                chain.codes.append(code + second.codes[0])
                chain.operands += begin(right, second).operands
            else:
                if name == "mul" and not chain.size:
                    chain.codes[0] += _PRODUCT + (right in uniform)
                else:
                    chain.codes.append(code + (right in uniform))
                chain.operands.append(right)
        chain.size += 1
        chain.position = position
        chains[target] = chain

    for target, chain in chains.items():
        if chain.size > 1 or any(operand in uniform for operand in chain.operands):
            routine = compound(f"chain_{target.type}", bytes([*chain.codes, _END]), takes_scalars=True)
            merged[chain.position] = routine, target, None, tuple(chain.operands)
    return [step for step in merged if step is not None]


def is_chain(routine: Routine) -> bool:
    return routine.takes_scalars and routine.held[0] is not None


def spell_chain(routine: Routine, operands: list[str]) -> str:
    """A chain as the formula that it computes."""
    symbols = {_ADD: "+", _SUB: "-", _SUB_FROM: "-", _MUL: "*", _DIV: "/", _DIV_INTO: "/"}
    names, text = iter(operands), ""
    for code in routine.held[0][:-1]:
        if code >= _SQUARE:
            text = f"{({_SQUARE: 'square', _NEG: '-', _ABS: 'abs', _SQRT: 'sqrt'})[code]}({text})"
            continue
        operand = f"({next(names)} * {next(names)})" if code & _PRODUCT else next(names)
        sides = (operand, text) if code & ~3 in (_SUB_FROM, _DIV_INTO) else (text, operand)
        text = operand if code & ~3 == _LOAD else f"({sides[0]} {symbols[code & ~3]} {sides[1]})"
    return text
