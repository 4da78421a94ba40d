"""Version keys: one residual function for each function and pattern of arguments."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from tyval._engine.specialize.frames import Step, finish
from tyval._engine.specialize.partial_values import Aggregate, Hole, Known, Partial, Patch, Patched
from tyval._engine.specialize.shapes import CallShapes, open_obligations, settled
from tyval._language.ir.nodes import Call, Function, Node
from tyval._language.ir.walk import is_recursive
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of
from tyval._language.types.dims import variable, variables
from tyval._language.types.scalars import BOOL
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable, Mapping, Sequence

    from tyval._engine.specialize.budget import Meter
    from tyval._engine.specialize.emitter import Emitter
    from tyval._language.types.base import Type


class Sighting(NamedTuple):
    """The most general arguments that a recursion has brought to one function with one set of static values."""

    stretch: object
    arguments: Sequence[Partial]
    dims: Mapping[str, int]


class Version(NamedTuple):
    """A residual function whose key is reserved, and what its body is to be built from."""

    source: Function
    residual: Function
    arguments: Sequence[Partial]
    dims: Mapping[str, int]
    stretch: object
    """Shared by the versions that follow from one another under known control."""
    sightings: dict[Hashable, Sighting]
    """Shared by the versions that follow from one call into a recursive component."""


class _Signature(NamedTuple):
    key: tuple[Hashable, ...]
    parts: list[Known | Aggregate | Patch | int]
    """Depth first and left to right; a number is an alias."""
    params: list[tuple[str, Type]]
    operands: list[tuple[Partial, Type]]


class Versions:
    def __init__(self, components: Iterable[list[Function]], generalises: bool, out: Emitter, meter: Meter) -> None:
        self._generalises, self._out, self._meter = generalises, out, meter
        self.recursive = {f: component[0] for component in components if is_recursive(component) for f in component}
        """For each recursive function, one that stands for its component."""
        self.pending: deque[Version] = deque()
        self.origins: dict[Function, Function] = {}
        """Each residual function's source, in order of reservation."""
        self._reserved: dict[Hashable, Function] = {}

    def call(
        self,
        source: Function,
        arguments: Sequence[Partial],
        types: Sequence[Type],
        shapes: CallShapes,
        caller: Version,
        is_conditional: bool,
    ) -> tuple[Call, tuple[Node, ...]]:
        """The residual call and its operands. `is_conditional` says that it stands under dynamic control."""
        dims: Mapping[str, int] = shapes.known
        signature = self._signature(source, arguments, types, dims, shapes.mismatches)
        component = self.recursive.get(source)
        sightings = caller.sightings if component and component is self.recursive.get(caller.source) else {}
        stretch = object() if is_conditional else caller.stretch
        if component and self._generalises and signature.key not in self._reserved:
            sighting = self._generalised(source, Sighting(stretch, arguments, dims), types, sightings)
            if sighting.arguments is not arguments:
                dims = sighting.dims
                signature = self._signature(source, sighting.arguments, types, dims, shapes.mismatches)
        if shapes.carried:
            signature = signature._replace(key=(signature.key, *(name for name, _ in shapes.carried)))
            signature.params.extend(("length", tensor_of(BOOL, (variable(name),))) for name, _ in shapes.carried)
        if (residual := self._reserved.get(signature.key)) is None:
            residual = self._reserved[signature.key] = self._reserve(source, signature, dims)
            inside = self._rebuild(signature.parts, residual.body.params)
            self.pending.append(Version(source, residual, inside, dims, stretch, sightings))
        stated = tuple([shapes.stated[name] for name in residual.shape_variables])
        operands = tuple([self._out.operand(*operand) for operand in signature.operands])
        if shapes.mismatches:
            # Printed source must leave shapes that disagree to the run, which may never reach them.
            pairs = zip(operands, residual.body.params, strict=False)
            operands = tuple([self._out.unsized(arg) if param.type.kind == "tensor" else arg for arg, param in pairs])
            operands += tuple([self._out.of_length(length) for _, length in shapes.carried])
        return Call(residual, stated, shapes.is_checked or None in stated), operands

    def _signature(
        self,
        source: Function,
        arguments: Sequence[Partial],
        types: Sequence[Type],
        dims: Mapping[str, int],
        keeps_tensors: bool = False,
        positions: Iterable[int] | None = None,
    ) -> _Signature:
        key: list[Hashable] = [source, *dims.items()]
        made = _Signature((), [], [], [])
        aliases: dict[Hashable, int] = {}
        params = source.body.params
        pending = [
            (arguments[at], types[at], settled(params[at].type, dims), params[at].attr)
            for at in (range(len(params)) if positions is None else positions)
        ][::-1]
        while pending:
            value, have, declared, name = pending.pop()
            if isinstance(value, Aggregate):
                key.append(("aggregate", value.constructor))
                made.parts.append(value)
                names = [f"{name}_{at}" for at in range(len(value.fields))]
                fields = zip(value.fields, value.field_types(have), value.field_types(declared), names, strict=True)
                pending += reversed(list(fields))
            elif isinstance(value, Patched):
                key.append(value.patch)
                made.parts.append(value.patch)
                pending.append((value.base, have, declared, name))
            elif isinstance(value, Known) and not (have.has_tensor and (keeps_tensors or _binds(declared))):
                key.append(self._out.key(value))
                made.parts.append(value)
            else:
                alias = aliases.setdefault((value.atom if isinstance(value, Hole) else value, declared), len(aliases))
                if alias == len(made.params):
                    made.params.append((name, declared))
                    made.operands.append((value, have))
                key.append(alias)
                made.parts.append(alias)
        self._meter.spend("work_units", 1 + len(made.parts))
        return made._replace(key=tuple(key))

    def _reserve(self, source: Function, signature: _Signature, dims: Mapping[str, int]) -> Function:
        self._meter.spend("variants")
        self._meter.spend("dynamic_parameters", len(signature.params))
        left = tuple([name for name in source.shape_variables if name not in dims])
        taken, params = set(left), []
        for name, type_ in signature.params:
            while name in taken:
                name += "_"
            taken.add(name)
            params.append(Node(OPS["param"], (), type_, name, source.span))
        assert source.result is not None
        name = f"{source.name}#{len(self.origins)}"
        residual = Function(name, tuple(params), settled(source.result, dims), left, span=source.span)
        residual.obligations = open_obligations(source, dims)
        self.origins[residual] = source
        return residual

    def _rebuild(self, parts: Sequence[Known | Aggregate | Patch | int], params: Sequence[Node]) -> list[Partial]:
        """The arguments as the version sees them."""
        holes = [Hole(param) for param in params]
        stack: list[Partial] = []
        created = len(holes)
        for part in reversed(parts):
            if isinstance(part, Aggregate):
                stack.append(Aggregate(part.constructor, [stack.pop() for _ in part.fields]))
                created += 1
            elif isinstance(part, Patch):
                base = stack.pop()
                assert isinstance(base, Hole)
                stack.append(Patched(base, part))
                created += 1
            else:
                stack.append(holes[part] if isinstance(part, int) else part)
        self._meter.spend("partial_value_nodes", created)
        return stack[::-1]

    def _generalised(
        self, source: Function, new: Sighting, types: Sequence[Type], sightings: dict[Hashable, Sighting]
    ) -> Sighting:
        """Hide what differs from the last time that the recursion was here, if dynamic control lies between.

        The comparison is between calls with the same static values, so an interpreter's loop is found however many
        instructions it spans. A sighting only ever gets more general, which is why loops end.
        """
        # The lengths of a static tensor are as static as it is.
        params, static = source.body.params, sorted(source.static)
        held = variables([dim for at in static for shape in shapes_in(params[at].type) for dim in shape])
        lengths = {name: length for name, length in new.dims.items() if name in held}
        place = self._signature(source, new.arguments, types, lengths, positions=static).key
        old = sightings.setdefault(place, new)
        if old.stretch is new.stretch:
            return new
        pairs = zip(old.arguments, new.arguments, strict=True)
        arguments = [finish(self._common(*pair)) for pair in pairs]
        dims = {name: length for name, length in new.dims.items() if old.dims.get(name) == length}
        sightings[place] = general = Sighting(new.stretch, arguments, dims)
        return general

    def _common(self, old: Partial, new: Partial) -> Step[Partial]:
        self._meter.spend("work_units")
        if isinstance(new, Hole):
            return new
        if isinstance(new, Known) and isinstance(old, Known) and self._out.key(old) == self._out.key(new):
            return new
        self._meter.spend("partial_value_nodes")
        if not (isinstance(new, Aggregate) and isinstance(old, Aggregate) and old.constructor == new.constructor):
            return Hole(new)
        fields = []
        for pair in zip(old.fields, new.fields, strict=True):
            fields.append((yield self._common(*pair)))
        return Aggregate(new.constructor, fields)


def _binds(declared: Type) -> bool:
    """Whether a known tensor must still be passed: the call maps over it, or its shape binds a variable."""
    return not declared.has_tensor or declared.kind == "tuple" or bool(variables(declared.shape))
