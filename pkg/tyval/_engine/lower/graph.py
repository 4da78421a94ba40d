"""The form between IR and plans: kernel calls on scalars, with two-way branches, counted loops and calls.

Tuples, sums and None are gone here. An IR value is a list of leaves, and a leaf is its data and, if it may be
None, a bool that says it is not. Building a graph folds constants and shares equal terms.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from tyval._engine.lower.effort import Effort
from tyval._engine.lower.fold import fold_within
from tyval._engine.lower.routines import kernel
from tyval._language.types.scalars import BOOL, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Sequence

    from tyval._core.kernels.dispatch import Routine
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_MOVES_IN_CALL = 24
_OWN_KEYS = frozenset((int, bool, str, bytes, type(None)))
_bits_of = struct.Struct("d").pack

TermKind = Literal[
    "input", "const", "kernel", "host", "call", "branch", "loop", "each", "shared", "note", "result", "pending",
]  # fmt: skip


class Term:
    """One value, or one instruction whose values are its `results`.

    kind     args                  payload                           blocks
    const                          the value; None is all zero bits
    kernel   the operands          the `Routine`
    host     data, valid, ...      the function, and its ports' types
    call     the arguments         the callee's `Graph`
    branch   the condition                                           then, else; a result of None does not matter
    loop     the count, the start  the index                         the body, which gives the next `results`
    each     the count             `Turns`                           the body, which gives something for each result
    shared                         its key, and which have a valid   the work, unless another plan has done it
    note     data, valid, ...      the step, and its ports' types
    pending                        the `Deferred` that will make this tensor

    A result of `each` is an `i64` that counts the turns in which a bool is true, or a cell of the values of those turns
    that the first result counts.
    """

    __slots__ = (
        "args", "blocks", "is_masked", "kind", "moment", "must_run", "payload", "results", "shown", "site", "type",
        "uses",
    )  # fmt: skip

    def __init__(self, kind: TermKind, type_: Type, args: tuple[Term, ...] = (), payload: Any = None) -> None:
        self.kind = kind
        self.type = type_
        self.args = args
        self.payload = payload
        self.must_run = self.is_masked = False
        self.uses = self.moment = 0
        self.site: Node | None = None
        self.shown: tuple[Term, ...] = ()
        """What a failure's message shows in place of the operands."""
        self.blocks: tuple[Block, ...] = ()
        self.results: Sequence[Term] = ()

    def through(self, arm: Block, results: Sequence[Term | None]) -> list[Term | None]:
        """What `results` are when this branch takes that arm."""
        chosen = dict(zip(self.results, arm.results, strict=True))
        return [result and chosen.get(result, result) for result in results]

    def is_call_giving(self, results: Sequence[Term | None]) -> bool:
        return self.kind == "call" and list(self.results) == list(results)


class Turns(NamedTuple):
    counter: Term
    stops: bool
    """Whether no turn follows the first that counts."""


class Block:
    __slots__ = ("results", "terms")

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self.results: list[Term | None] = []


Leaf: TypeAlias = tuple[Term, Term | None]
Leaves: TypeAlias = list[Leaf]


class Graph:
    """One function under construction."""

    def __init__(self, name: str = "", effort: Effort | None = None) -> None:
        self.name = name
        self.effort = effort or Effort()
        self.work = 0.0
        """Of one pass, where there is a limit on steps."""
        self.inputs: list[Term] = []
        self.logical_inputs: dict[Term, Type] = {}
        """Their ports take the Python values of these types."""
        self.body = self.block = Block()
        self.size = 0
        self.moves = 0
        """Roughly how many values its calls, loops and branches pass along."""
        self.moment = 0
        """Goes up as work on tensors is put off and as it runs. Each instruction keeps the one that it was made at."""
        self.put_off_at: Callable[[int], tuple[Any, Leaves]] | None = None
        """The work that is put off at a moment, and the leaves that it takes."""
        self.first_failure: Callable[..., list[Any]] | None = None
        self._shared: dict[Hashable, Term] = {}
        self._constants: dict[Hashable, Term] = {}
        self.true, self.false = self.const(True, BOOL), self.const(False, BOOL)
        self.full: set[Term] = set()
        """The cells of presence that are known to hold nothing but True."""
        self.searches: set[Term] = set()
        """Those that look for a single value in a list."""
        self.rounded: dict[Term, Term] = {}
        """For a narrow float, a term that computes its value as `f32` without going through its code."""

    def input(self, type_: Type) -> Term:
        self.inputs.append(made := Term("input", type_._physical))
        if made.type is not type_:
            self.logical_inputs[made] = type_
        return made

    def const(self, value: object, type_: Type) -> Term:
        """`value` is exactly of the type."""
        kind = type(value)
        spelled = value if kind in _OWN_KEYS else _bits_of(value) if kind is float else (id(value),)
        key = (type_, spelled, type_.kind == "json" and kind)  # to Python, True is 1
        return self._constants.get(key) or self._constants.setdefault(key, Term("const", type_, (), value))

    def zero(self, type_: Type) -> Term:
        return self.const(None, type_)

    def undefined(self, type_: Type) -> Term:
        """A value that nothing will look at."""
        return self._constants.get(type_) or self._constants.setdefault(type_, Term("const", type_))

    def append(self, term: Term) -> Term:
        term.moment = self.moment
        self.block.terms.append(term)
        self.size += 1
        return term

    def apply(
        self,
        routine: Routine,
        args: tuple[Term, ...],
        type_: Type,
        site: Node | None = None,
        fails: bool = False,
        flags: bool = False,
        shown: tuple[Term, ...] = (),
    ) -> Term:
        """A kernel's result. A constant that fails or raises a flag leaves its kernel to run when it is reached.

        An equal kernel that came earlier fails first, so it keeps its own site and `shown`.
        """
        key = (routine, args, type_)
        self.effort.left -= 1
        if (found := self._shared.get(key)) is not None:
            return found
        made = result = Term("kernel", type_, args, routine)
        for arg in args:
            if arg.kind != "const" or arg.payload is None:
                break
        else:
            types, values = tuple([arg.type for arg in args]), [arg.payload for arg in args]
            value, raised = fold_within(self.effort, routine, types, type_, values)
            if value is not None:
                result = self.const(value, type_)
                if not raised:
                    self._shared[key] = result
                    return result
        made.site, made.moment = site, self.moment
        if fails or flags:
            made.must_run = made.is_masked = True
            made.shown = shown
        self.block.terms.append(made)
        self.size += 1
        self._shared[key] = result
        return result

    def twin_before(self, latest: Term, routine: Routine, type_: Type) -> Term:
        """Another kernel on the operands of the latest term, placed just before it, and dropped unless it is used."""
        twin = Term("kernel", type_, latest.args, routine)
        twin.site, twin.is_masked, twin.moment = latest.site, latest.is_masked, latest.moment
        self.block.terms.insert(-1, twin)
        return twin

    def instruction(self, kind: TermKind, args: Sequence[Term], payload: Any, types: Sequence[Type]) -> Term:
        self.effort.spend(2 + (len(args) + len(types)) // 2)
        self.moves += len(args) + len(types) + _MOVES_IN_CALL * (kind == "call")
        made = Term(kind, BOOL, tuple(args), payload)
        made.results = [Term("result", type_) for type_ in types] if types else ()
        made.must_run = kind != "branch"
        return self.append(made)

    def host(
        self, function: Callable[..., list[Any]], args: Leaves, results: Sequence[tuple[Type, bool]], site: Node | None
    ) -> Leaves:
        """Call `function(run, values)`, which returns a list. `results` has each one's type and if it may be None."""
        layout = [valid is not None for _, valid in args], [nullable for _, nullable in results]
        types = [type_ for result, nullable in results for type_ in (result, BOOL)[: 1 + nullable]]
        made = self.instruction("host", flatten(args), (function, *layout), types)
        made.site = site
        return unflatten(made.results, layout[1])

    def shared(self, key: object, build: Callable[[], Leaves], site: Node) -> Leaves:
        """What `build` gives, which is the same in each plan of a run that has this key."""
        block, leaves = self.inside(build)
        if not block.terms:
            return leaves
        block.results, nullable = list(terms := flatten(leaves)), [valid is not None for _, valid in leaves]
        made = self.instruction("shared", (), (key, nullable), [term.type for term in terms])
        made.blocks, made.site = (block,), site
        return unflatten(made.results, nullable)

    def note(self, step: object, leaves: Leaves, types: Sequence[Type]) -> None:
        self.instruction("note", flatten(leaves), (step, [valid is not None for _, valid in leaves], types), ())

    def both(self, left: Term | None, right: Term | None) -> Term | None:
        """The conjunction of two validities."""
        if left is None or left is right or right is self.false:
            return right
        if right is None or left is self.false:
            return left
        return self.apply(kernel("bitand", BOOL), (left, right), BOOL)

    def either(self, left: Term, right: Term) -> Term:
        return self.apply(kernel("bitor", BOOL), (left, right), BOOL)

    def negate(self, term: Term) -> Term:
        return self.apply(kernel("invert", BOOL), (term,), BOOL)

    def inside(self, build: Callable[[], Leaves]) -> tuple[Block, Leaves]:
        """Build a nested block. Its terms are not shared with what follows it."""
        outer, known = self.block, len(self._shared)
        self.block = inner = Block()
        leaves = build()
        self.block = outer
        while len(self._shared) > known:
            self._shared.popitem()
        return inner, leaves

    def branch(self, condition: Term, then: Callable[[], Leaves], otherwise: Callable[[], Leaves]) -> Leaves:
        if condition.kind == "const":
            return then() if condition.payload else otherwise()
        (first, yes), (second, no) = self.inside(then), self.inside(otherwise)
        made = self.instruction("branch", (condition,), None, ())
        made.blocks = first, second
        self.effort.spend(len(yes) // 2)
        joined: dict[tuple[Term | None, Term | None], Term] = {(self.true, self.false): condition}
        results: list[Term] = []

        def join(left: Term | None, right: Term | None, type_: Type) -> Term:
            if left is right:
                return left or self.undefined(type_)
            if (left, right) not in joined:
                results.append(Term("result", type_))
                joined[left, right] = results[-1]
                first.results.append(left)
                second.results.append(right)
            return joined[left, right]

        leaves: Leaves = []
        for a, b in zip(yes, no, strict=True):
            valid = None if a[1] is b[1] is None else join(a[1] or self.true, b[1] or self.true, BOOL)
            left, right = self._mattering(a), self._mattering(b)
            leaves.append((join(left, right, (left or right or a[0]).type), valid))
        made.results = results
        self.moves += len(results)
        return leaves

    def _mattering(self, leaf: Leaf) -> Term | None:
        # A stale reference must not pass for a value, so one that is not known to be None is set to null.
        data, valid = leaf
        is_free = valid is self.false or (data is self._constants.get(data.type) and not is_heap(data.type))
        return None if is_free else data

    def when(self, valid: Term | None, build: Callable[[], Leaves], types: Sequence[Type]) -> Leaves:
        """What `build` gives where `valid` holds, and None elsewhere."""
        if valid is None:
            return build()
        leaves = self.branch(valid, build, lambda: self.nothing(types))
        return [(data, self.true if known is None else known) for data, known in leaves]

    def nothing(self, types: Sequence[Type]) -> Leaves:
        return [(self.undefined(type_), self.false) for type_ in types]

    def with_validity(self, leaves: Leaves, nullable: bool) -> Leaves:
        """Leaves in the one layout that all paths to a call or a loop must agree on."""
        assert nullable or not any(valid for _, valid in leaves), "a None arose where none was foreseen"
        return [(data, valid or self.true) for data, valid in leaves] if nullable else leaves

    def select(self, condition: Term, yes: Term, no: Term) -> Term:
        return self.branch(condition, lambda: [(yes, None)], lambda: [(no, None)])[0][0]

    def finish(self, results: Sequence[Term]) -> None:
        """Set the results, drop what is neither used nor bound to run, and count the uses of the rest."""
        self.body.results = list(results)
        self._shared.clear()
        _prune(self.body)


def flatten(leaves: Leaves) -> list[Term]:
    return [term for leaf in leaves for term in leaf if term is not None]


def unflatten(terms: Sequence[Term], nullable: Sequence[bool]) -> Leaves:
    remaining = iter(terms)
    return [(next(remaining), next(remaining) if has_valid else None) for has_valid in nullable]


def _prune(block: Block) -> None:
    for result in block.results:
        if result is not None:
            result.uses += 1
    kept = []
    for term in reversed(block.terms):
        if term.blocks:
            _prune_inside(term)
        if term.uses or term.must_run:
            kept.append(term)
            for arg in term.args + term.shown:
                arg.uses += 1
    kept.reverse()
    block.terms = kept


def _prune_inside(term: Term) -> None:
    if term.kind == "branch":
        used = [i for i, result in enumerate(term.results) if result.uses]
        if len(used) < len(term.results):
            term.results = [term.results[i] for i in used]
            for arm in term.blocks:
                arm.results = [arm.results[i] for i in used]
        for arm in term.blocks:
            _prune(arm)
        term.must_run = bool(used or term.blocks[0].terms or term.blocks[1].terms)
    elif term.kind == "loop":
        _prune(term.blocks[0])
    elif term.kind == "shared":
        term.must_run = any(result.uses for result in term.results) or _has_effects(term.blocks[0])
        if term.must_run:
            _prune(term.blocks[0])
    elif term.kind == "each":
        (body,), used = term.blocks, [i for i, result in enumerate(term.results) if result.uses]
        term.must_run = bool(used) or _has_effects(body)
        if term.must_run:
            used = sorted({0, *used})
            term.results, body.results = [term.results[i] for i in used], [body.results[i] for i in used]
            _prune(body)


def _has_effects(block: Block) -> bool:
    """Before the block is pruned."""
    return any(
        any(map(_has_effects, term.blocks)) if term.kind in ("branch", "each", "shared") else term.must_run
        for term in block.terms
    )
