"""What a row of the operation table holds. A pass asks a row for these, and keeps no list of names."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tyval._language.ops.overload import Cost, Instance, Overload

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._language.types.base import Type

Form = Literal[
    "pointwise", "conversion", "special", "defined", "leaf", "aggregate", "call", "branch", "loop", "reduction",
    "tensor", "nested", "each",
]  # fmt: skip
"""How a row becomes IR.

pointwise: one node, typed by the row's overloads, which maps over tensors.
conversion, special: the same, with a typing rule of its own.
defined: no node of its own; the checker writes it out with other operations.
leaf, aggregate, call, branch, loop: what holds a program together.
reduction, tensor: a node that takes whole tensors.
nested: one node on records or collections, which maps over tensors, and which lowering writes out on their leaves.
each: the same, with regions that run for each index below a count.
"""


class Operand(NamedTuple):
    """What one parameter of an operation on whole tensors becomes among its node's arguments."""

    parameter: str
    role: str
    """`tensor`; `like`, of the first operand's element type; `i64`; `indices`, of `i64` in any shape; or `any`."""
    nesting: int
    """0 for one argument; 1 for all that remain, written as a tuple; 2 for those written as a tuple of pairs."""


class Op:
    """One operation. Its properties are the attributes below, which a row states where it is not the usual case."""

    form: Form = "pointwise"
    section = ""
    """Of the reference, and so of the checker's rules."""
    fails = False
    takes_lists = False
    """Whether a kernel of it takes or gives a list."""
    has_own_operands = False
    """Whether the choice of an overload takes more than finding T. The overloads tell."""
    accepts_none = False
    """Whether a None operand does anything but make the result None."""
    gives_none = False
    """Whether the result can be None when no operand is."""
    only_adds_none = False
    """Its result is its first operand, or None. An error's message names that operand in its place."""
    hint = ""
    """What a failure's message says of the operands that the row takes."""
    failure = ""
    """The whole message, as a format over the failing kernel's operands, its `detail` and the result's `type`."""
    keeps_items = False
    """The records in its result are those of its operands, of which it reads no field."""
    reads_no_fields = False
    """It looks only at whether a value is there, or at its length."""

    # How a call is written.
    type_at: int | None = None
    """The position of the argument that names a type."""
    lambda_at: int | None = None
    """The position of the argument that is a function."""
    arms: tuple[str, ...] = ()
    """The parameters that are evaluated only if they are chosen; for a branch, the names of its regions."""
    takes_collections = False
    """Its first argument may be a collection or a generator, for which `functions/collections.py` has the rule."""
    takes_key = False
    """Its argument `key` is a function."""
    is_tuple_in_numpy = False
    names_fields = False
    """Its named arguments are a record's fields."""
    sets_policy: str | None = None
    """The overflow policy of all that is written inside."""

    # Leaves, aggregates, calls, branches and loops.
    is_ambient = False
    """A leaf that is the same everywhere in its function."""
    is_named = False
    """Its node's `attr` is the name by which the caller gives the value."""
    is_constructor = False
    lists_operands = False
    """Its value is its operands, in order."""
    passes_tensors = False
    """It hands tensors on without looking into them."""
    keeps_subject = False
    """A branch that may give its subject, which is therefore broadcast with the arm."""
    has_cases = False
    """A branch with an arm for each of any number of cases."""
    settled_by: bool | None = None
    """The one bool operand that decides the result, whatever the other is, None included."""
    takes_whole = False
    """Some operand is used whole even while the node runs element by element."""
    reads_elements = False
    """It takes single elements out of its first operand."""
    has_state = False
    """A loop whose second argument is the state to start from."""
    keeps_states = False
    """A loop or a reduction that gives its running value at each step."""

    # Pointwise operations and conversions.
    python: Callable[..., Any] | None = None
    """The same operation on Python's numbers, with which literals are combined exactly."""
    on_dims: Callable[..., Any] | None = None
    """The same operation on dimensions."""
    holds_if = ""
    """For a comparison: those of `<`, `=` and `>` for which it is true."""
    picks_by_order = False
    is_bitwise = False
    growth: Literal["", "polynomial", "exponential"] = ""
    """How far finite operands can take a float result, which tells when narrow formats must watch for overflow."""
    pole: int | None = None
    """The operand whose zero gives an infinity or a failure that is no overflow."""
    is_slow = False
    """Whether it is a maths function, which takes about as long as ten additions. Its overloads' costs tell."""
    is_adapter = False
    """A conversion from the catalog."""
    is_lookup = False
    """It looks at a part of an operand, however large that is."""
    located_by = ""
    """For a result that is a part of the first operand, or None: the row that tells where, as `text_at` takes it."""
    on_span = ""
    """For JSON as the first operand: the row that does the same to the text of a member."""
    searches = False
    """Its last operand is a table of `Members`."""

    # Reductions and operations on whole tensors.
    home = ""
    """The module of `_engine/host` that has its function."""
    cost = Cost()
    operands: tuple[Operand, ...] = ()
    option = ""
    """The parameter that a node's `attr` is. A named tuple needs none, since its fields are the parameters."""
    moves_elements = False
    """It needs storage only, so it serves every element type, and tuples and sums a leaf at a time."""
    view: Literal["", "always", "if contiguous"] = ""
    """When the result shares its operand's memory."""
    reads_in_place = False
    """Its function takes an input's text or numbers in whatever layout they came."""
    bits_at: int | None = None
    """The position of an operand of bools that its function prefers as bits."""
    gives_any_layout: Literal["", "text", "always"] = ""
    """When its function may give a `Column` that only the block loop reads. Else it leaves zeros under each None."""
    only_prepares = False
    """It puts its operand in another form for the engine. It is written as that operand, and done once to a constant."""
    shaped_by_operands = False
    """The checker works out the result's shape from those `i64` operands that are constants."""
    passes_none = False
    """A scalar result is None if any element that it reads is."""
    step = ""
    """The pointwise row by which a reduction or a product combines two values."""
    across_lanes = ""
    """The pointwise row that it is on a register."""
    reducer = ""
    """The compiled reducer that the block loop runs for it."""
    identity: int | None = None
    """The total of no values. Without one, the reduction picks an element."""
    divides_by_count = False
    prefers_greater = False
    own_axis_from: int | None = None
    """The operand that, if it is a tensor, gives the result an axis of its own, to which no input's labels belong."""
    keeps_type = False
    """Its result has elements of its first operand, which it chooses by their order."""
    summarises = False
    """A None among its elements is none in its result, unless it `gives_none` for no values or `keeps_states`."""
    reach: Literal["", "distance", "window"] = ""
    """For a result that depends only on near elements: how its second operand says which those are."""

    def __init__(self, name: str, usage: str | None, doc: str, *overloads: Overload, **properties: Any) -> None:
        self.name = name
        self.usage = usage
        """How it is written, with its parameters' names and defaults. None if only the compiler makes it."""
        self.doc = doc
        self.overloads: tuple[Overload, ...] = ()
        self._instances: dict[tuple[Type, ...], Instance | None] = {}
        for key, value in properties.items():
            getattr(Op, key)  # a misspelt property is an error
            setattr(self, key, value)
        self.is_elementwise = self.form in ("pointwise", "conversion", "special")
        self.masks_regions = self.form in ("branch", "each")
        """Whether the regions of a mapped node hold mapped nodes, which run for some elements only."""
        self.extend(*overloads)

    def extend(self, *overloads: Overload) -> None:
        self.overloads += overloads
        for overload in overloads:
            self.takes_lists |= any(name.startswith("list[") for name in (*overload.parameters, overload.shown_result))
            self.fails = self.fails or overload.fails or overload.policy
            self.is_slow = self.is_slow or ("float" in overload.over and overload.cost.is_slow)
            if not overload.over and (overload is not self.overloads[0] or overload.becomes is not None):
                self.has_own_operands = True
        self._instances.clear()

    @functools.cached_property
    def parameters(self) -> Mapping[str, str]:
        """Those of a function's usage, each with the text of its default or with none."""
        listed = (self.usage or "").partition("(")[2][:-1].split(", ") if self.is_function else []
        return {name: default for name, _, default in (item.partition("=") for item in listed if item != "...")}

    @property
    def is_function(self) -> bool:
        return (self.usage or "").startswith(self.name + "(")

    @property
    def is_attribute(self) -> bool:
        """Whether it is written as `x.name`."""
        return (self.usage or "").partition(".")[2] == self.name

    @property
    def symbol(self) -> str | None:
        """An operator's."""
        words = (self.usage or "").split()
        if len(words) == 3 and words[0] == "x" and words[2].isidentifier():
            return words[1]
        return words[0][0] if len(words) == 1 and words[0][1:] == "x" else None

    @property
    def lambda_arity(self) -> int:
        return 1 + (self.has_state and self.reads_elements)

    def overload_for(self, generic: Type | None) -> Overload | None:
        """The one for this T; or the first, if it has no T."""
        for overload in self.overloads:
            if (generic and overload.accepts(generic)) or (not overload.over and overload is self.overloads[0]):
                return overload
        return None

    def resolve(self, operands: tuple[Type, ...], result: Type | None = None) -> Instance | None:
        """The overload for operands of exactly these types. `result` is T where no operand is."""
        key = (*operands, result) if result else operands
        if (found := self._instances.get(key)) is None:
            matches = (overload.match(self, operands, result) for overload in self.overloads)
            found = next(filter(None, matches), None)
            # Text can name types without end, and those must not be kept alive.
            if all(type_._is_built_in for type_ in key):
                self._instances[key] = found
        return found

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def defined(name: str, usage: str, doc: str, **properties: Any) -> Op:
    return Op(name, usage, doc, form="defined", **properties)


def operands(text: str) -> tuple[Operand, ...]:
    """From text such as `"t: tensor, *shape: i64"`, with a star for each level of nesting."""
    pairs = (item.split(": ") for item in text.split(", "))
    return tuple([Operand(name.lstrip("*"), role, name.count("*")) for name, role in pairs])
