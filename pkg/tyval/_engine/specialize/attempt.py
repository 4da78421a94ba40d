"""One attempt to specialise a module, from the request to the verified residual."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import Error, shorten
from tyval._base.headroom import with_headroom
from tyval._core.runs.run import Settings, ieee_defaults
from tyval._engine.execution.runner import about_input
from tyval._engine.lower.effort import Effort
from tyval._engine.specialize.budget import Budget, Meter, Usage, default_budget
from tyval._engine.specialize.emitter import Emitter
from tyval._engine.specialize.encoding import Encoder
from tyval._engine.specialize.folding import Folder, flag_raisers
from tyval._engine.specialize.machine import Frame, Machine
from tyval._engine.specialize.partial_values import Hole, Known, Partial, Patch, Patched, from_leaves, is_split
from tyval._engine.specialize.paths import spelled
from tyval._engine.specialize.policy import Policy, admit, policy_named
from tyval._engine.specialize.shapes import input_shapes, open_obligations, settled
from tyval._engine.specialize.statics import Statics, read_externs, read_statics
from tyval._engine.specialize.tidy import Tidier
from tyval._engine.specialize.versions import Version, Versions
from tyval._language.ir.nodes import Binding, Function, Module, Node, Region
from tyval._language.ir.verify import verify
from tyval._language.ir.walk import all_nodes, call_components, is_ambient
from tyval._language.ops import OPS
from tyval._language.types.dims import paying
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tyval._engine.options import Options
    from tyval._language.types.base import Type

_DEEPEST_SPLICE = 24
_NESTING_PER_REGION = 5
"""How many levels of `Limits.nesting` a printed region may take."""


class Residual(NamedTuple):
    module: Module
    usage: Usage
    hashes: tuple[str, str, str]
    """Of the policy, the request and the residual."""
    statics: Statics
    budget: Budget


def specialize(module: Module, options: Options, static: object, budget: object, policy: object) -> Residual:
    """`static` is the caller's mapping; or to replay a request, the `statics` of its residual."""
    if not isinstance(static, Mapping | Statics):
        raise TypeError(f"the static inputs must be a mapping from names to values, not {shorten(static)}")
    if not isinstance(budget, Budget | None):
        raise TypeError(f"the budget must be a Budget, not {shorten(budget)}")
    limits, chosen = budget or default_budget(options.limits), policy_named(policy)
    try:
        with ieee_defaults():
            # The machine keeps its own stack, but the boundary and lowering recurse on nesting.
            return with_headroom(lambda: _Attempt(module, options, limits, chosen).run(static))
    except Error as error:
        raise error._locate(module.source) from None


class _Attempt:
    def __init__(self, module: Module, options: Options, budget: Budget, policy: Policy) -> None:
        self._module, self._options, self._budget, self._policy = module, options, budget, policy
        self._meter, self._effort = Meter(budget), Effort(options.limits)
        self._out = Emitter(self._meter)

    def run(self, static: Mapping[str, Any] | Statics) -> Residual:
        with paying(self._effort.spend):
            return self._run(static)

    def _run(self, static: Mapping[str, Any] | Statics) -> Residual:
        module, options, meter, out = self._module, self._options, self._meter, self._out
        statics = static if isinstance(static, Statics) else read_statics(module, static, Settings(options.limits))
        defaults = {name: region for name, region in module.defaults.items() if (name,) not in statics.values}
        roots = [module.main.body, *defaults.values()]
        components = _reachable(roots)
        admit(self._policy, roots, components)
        externs = read_externs(module, options.payload)
        request_hash = self._request_hash(statics, externs)

        versions = Versions(components, self._policy.generalises, out, meter)
        folder = Folder(options.payload, options.limits.memory, meter, self._effort)
        machine = Machine(self._policy, self._known_externs(externs), versions, folder, out, meter)
        entry = self._entry(statics)
        frame = machine.build(entry)
        made = Module(entry.residual, module.outputs, module.source)
        made.nan_is_none = module.nan_is_none
        made.sums, made.has_registered, made.meanings = module.sums, module.has_registered, module.meanings
        for param in made.main.body.params:
            if (default := defaults.get(param.attr)) and _has_shape_of(default.results[0], param):
                holder = Version(_holding(default), _holding(Region()), (), {}, object(), {})
                machine.build(holder)
                made.defaults[param.attr] = holder.residual.body
        while versions.pending:
            machine.build(versions.pending.popleft())

        meter.span = None
        encoder = Encoder("tyval residual", functools.partial(meter.spend, "residual_bytes"))
        encoder.module(made, versions.origins)

        deepest = min(_DEEPEST_SPLICE, options.limits.nesting // _NESTING_PER_REGION)
        tidier = Tidier(out, machine.authors, deepest)
        called = tidier.tidy([made.main.body, *made.defaults.values()], versions.origins)
        made.functions = {name: f for name, f in module.functions.items() if f.is_extern and f in called}
        _name_versions(made.functions, {f: source for f, source in versions.origins.items() if f in called})
        made.externs = _used_externs(made, module)
        usage = meter.usage()
        made.bindings = self._bindings(made.main.body, frame, machine.authors, tidier.replacements)
        verify(made)
        return Residual(made, usage, (self._policy.digest(), request_hash, encoder.digest()), statics, self._budget)

    def _request_hash(self, statics: Statics, externs: Mapping[Node, list[Any]]) -> str:
        encoder = Encoder("tyval request")
        memory, params = self._options.limits.memory, {param.attr: param for param in self._module.main.body.params}
        encoder.write(self._policy.digest(), dataclasses.astuple(self._budget), memory, statics.flags)
        encoder.write([path if len(path) > 1 else path[0] for path in statics.values])
        for path, (type_, leaves) in statics.values.items():
            _encode(encoder, leaves, Node(OPS["param"], (), type_, spelled(path), params[path[0]].span))
        _encode_program(encoder, self._module, externs)
        return encoder.digest()

    def _known_externs(self, externs: Mapping[Node, list[Any]]) -> dict[str, Partial]:
        values = {}
        for node, leaves in externs.items():
            values[node.attr] = value = from_leaves(leaves, node.type, self._meter)
            if isinstance(value, Known):
                value.extern = node
        return values

    def _entry(self, statics: Statics) -> Version:
        main, meter, flags, fixed = self._module.main, self._meter, statics.flags, Patch()
        for (*way, last), (type_, leaves) in statics.values.items():
            holder: Any = fixed
            for step in way:
                holder = holder.parts.setdefault(step, Patch())
            holder.parts[last] = from_leaves(leaves, type_, meter)
        values = {name: value for name, value in fixed.parts.items() if not isinstance(value, Patch)}
        dims = input_shapes(main, values)
        dynamic = [param for param in main.body.params if param.attr not in values]
        params = tuple([Node(param.op, (), settled(param.type, dims), param.attr, param.span) for param in dynamic])
        meter.spend("variants")
        meter.spend("dynamic_parameters", len(params))
        meter.spend("partial_value_nodes", len(params))
        for param in params:
            patch = fixed.parts.get(param.attr)
            values[param.attr] = Patched(Hole(param), patch) if isinstance(patch, Patch) else Hole(param)

        residual = Function("main", params, None, tuple([name for name in main.shape_variables if name not in dims]))
        residual.obligations = open_obligations(main, dims)
        if flags:
            raisers = flag_raisers(flags, None)
            assert raisers is not None, f"no casts raise exactly the flags {flags}"
            self._out.enter(residual.body)
            self._out.raise_flags(raisers)
        return Version(main, residual, [values[param.attr] for param in main.body.params], dims, object(), {})

    def _bindings(
        self, body: Region, frame: Frame, authors: Mapping[Node, Node], replacements: Mapping[Node, Node]
    ) -> list[Binding]:
        """The source's named values that the residual still has, for traces and for the printer."""
        written: dict[Node | None, list[Node]] = {}
        for node in body.nodes:
            written.setdefault(authors.get(node), []).append(node)
        running = {*body.params, *body.nodes}
        # Constants that only a trace shows are no part of the work.
        constants = Emitter(Meter(Budget(work_units=10**8)))
        bindings = []
        for name, source, nodes in self._module.bindings:
            value = frame.values.get(source)
            if source.op.name == "const" and not source.type.has_tensor:
                node = source
            elif isinstance(value, Known) and not value.extern and not is_split(source.type):
                node = constants.operand(value, frame.type_of(source))
            elif isinstance(value, Hole) and isinstance(value.operand, Node):
                node = replacements.get(value.operand, value.operand)
            else:
                continue
            if node in running or is_ambient(node):
                bindings.append(Binding(name, node, tuple([made for own in nodes for made in written.get(own, ())])))
        return bindings


def fingerprint(module: Module, options: Options) -> str:
    """Equal for programs that have the same nodes and the same constants."""
    encoder = Encoder("tyval program")
    _encode_program(encoder, module, read_externs(module, options.payload))
    return encoder.digest()


def _encode_program(encoder: Encoder, module: Module, externs: Mapping[Node, list[Any]]) -> None:
    encoder.write([node.attr for node in externs])
    for node, leaves in externs.items():
        _encode(encoder, leaves, node)
    encoder.module(module, module.functions.values())


def _encode(encoder: Encoder, leaves: list[Any], named: Node) -> None:
    try:
        encoder.leaves(leaves, named.type)
    except Error as error:
        raise about_input(error, named) from None


def _holding(region: Region) -> Function:
    holder = Function("", (), None)
    holder.body = region
    return holder


def _reachable(roots: Iterable[Region]) -> list[list[Function]]:
    """The components of the calls that the roots reach."""
    everything = Region()
    everything.nodes = [node for root in roots for node in root.nodes]
    return call_components(_holding(everything))[:-1]


def _has_shape_of(default: Node, param: Node) -> bool:
    """Whether a default can still be used, now that static inputs have settled some lengths."""
    return all(
        have == want or not isinstance(want, int) or have is None
        for shapes in zip(shapes_in(default.type), shapes_in(param.type), strict=True)
        for have, want in zip(*shapes, strict=True)
    )


def _name_versions(functions: dict[str, Function], origins: Mapping[Function, Function]) -> None:
    """Add the versions under their source's name, numbered where there are several."""
    counts = Counter(origins.values())
    reserved = {source.name for source in counts}
    numbers: Counter[Function] = Counter()
    for version, source in origins.items():
        version.name = source.name
        while counts[source] > 1 and (version.name in reserved or version.name in functions):
            numbers[source] += 1
            version.name = f"{source.name}_{numbers[source]}"
        functions[version.name] = version


def _used_externs(made: Module, source: Module) -> dict[str, Type]:
    used: set[str] = set()
    for root in (made.main.body, *made.defaults.values(), *(f.body for f in made.functions.values())):
        operands = list(root.results)
        for node in all_nodes(root):
            operands += [*node.args, *(result for region in node.regions for result in region.results)]
        used.update(operand.attr for operand in operands if operand.op.name == "extern")
    return {name: type_ for name, type_ in source.externs.items() if name in used}
