"""The machine: it runs source regions on partial values, and what it cannot run it writes to the residual."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import TypeMismatch, shorten
from tyval._core.runs.run import Run
from tyval._engine.host.arrays import constant_tensor
from tyval._engine.specialize.folding import flag_raisers
from tyval._engine.specialize.frames import Step, Unwind, finish
from tyval._engine.specialize.partial_values import (
    Aggregate,
    Hole,
    Known,
    Partial,
    Patch,
    Patched,
    from_leaves,
    is_none,
    is_split,
    scalar_data,
    to_leaves,
)
from tyval._engine.specialize.paths import part_of
from tyval._engine.specialize.policy import HELPER_FRAMES
from tyval._engine.specialize.shapes import call_shapes, settled, settled_call
from tyval._interop.masks import is_masked
from tyval._language.ir.masking import has_shape_on_none, is_choice
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.types.base import record_of, tensor_of
from tyval._language.types.scalars import BOOL, I64
from tyval._language.types.shaped import substitute

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._engine.specialize.budget import Meter
    from tyval._engine.specialize.emitter import Emitter
    from tyval._engine.specialize.folding import Folder
    from tyval._engine.specialize.policy import Policy
    from tyval._engine.specialize.versions import Version, Versions
    from tyval._language.ir.nodes import Function
    from tyval._language.types.base import Type

_MISSES_ALLOWED = 16


class _LeavesCode(Unwind):
    """The helper being unfolded needs residual code, so its call stays."""

    def __init__(self, fails: bool = False) -> None:
        self.fails = fails


class _Failed(Unwind):
    """The residual node just written is sure to fail, so the rest of its region is never reached."""


class Frame(NamedTuple):
    """One activation of a source function."""

    function: Function
    dims: Mapping[str, int]
    values: dict[Node, Partial]

    def type_of(self, node: Node) -> Type:
        return settled(node.type, self.dims)


class Machine:
    def __init__(
        self,
        policy: Policy,
        externs: Mapping[str, Partial],
        versions: Versions,
        folder: Folder,
        out: Emitter,
        meter: Meter,
    ) -> None:
        self._policy, self._externs, self._versions = policy, externs, versions
        self._folder, self._out, self._meter = folder, out, meter
        self._constants: dict[Node, Known] = {}
        self._misses: Counter[Function] = Counter()
        self._version: Version
        self._helpers = 0
        """How many helper frames are open. While any is, nothing is written."""
        self._is_conditional = False
        self._is_masked = False
        """In the arm of a mapped branch, whose shape is that of the tensors it uses. So those all stay."""
        self.authors: dict[Node, Node] = {}
        """For each node at the top of a residual body, the node at the top of the source's that wrote it."""

    def build(self, version: Version) -> Frame:
        """Write a version's body."""
        self._version = version
        frame = Frame(version.source, version.dims, {})
        finish(self._write(version.source.body, version.arguments, frame, version.residual.body))
        return frame

    def _write(self, source: Region, arguments: Sequence[Partial], frame: Frame, target: Region) -> Step[None]:
        out = self._out
        entered = out.enter(target)
        try:
            yield self._run(source, arguments, frame)
            target.results = tuple([self._operand(result, frame) for result in source.results])
        except _Failed:
            failing, types = target.nodes[-1], map(frame.type_of, source.results)
            target.results = tuple([failing if failing.type is type_ else out.blank(type_) for type_ in types])
        out.leave(entered)

    def _run(self, region: Region, arguments: Sequence[Partial], frame: Frame) -> Step[None]:
        values, meter, written = frame.values, self._meter, self._out.region.nodes
        values.update(zip(region.params, arguments, strict=True))
        is_top = region is self._version.source.body and self._version.source.result is None
        for node in region.nodes:
            meter.span = node.span or meter.span
            meter.spend("work_units")
            before, name = len(written), node.op.name
            if name == "call":
                values[node] = yield self._call(node, frame)
            elif not node.regions:
                values[node] = self._operation(node, frame)
            elif node.op.form == "branch" and not node.mapped and self._is_decided(node, frame):
                values[node] = yield self._known_branch(node, frame)
            else:
                values[node] = self._folded_whole(node, frame) or (yield self._with_regions(node, frame))
            if is_top:
                self.authors.update(dict.fromkeys(written[before:], node))

    def _is_decided(self, branch: Node, frame: Frame) -> bool:
        """Whether the branch can go. One over tensors stays where more than the chosen arm has a say in a shape."""
        subject = self._value(branch.args[0], frame)
        is_open = isinstance(subject, Hole) and not (isinstance(subject, Patched) and _asks_only_for_none(branch))
        if is_open or (self._is_masked and is_choice(branch)):
            return False
        return not (is_none(subject) and has_shape_on_none(branch))

    def _inline(self, region: Region, arguments: Sequence[Partial], frame: Frame) -> Step[Partial]:
        yield self._run(region, arguments, frame)
        return self._value(region.results[0], frame)

    def _known(self, type_: Type, data: object) -> Known:
        self._meter.spend("partial_value_nodes")
        return Known(type_, data)

    def _hole(self, node: Node, atom: Hashable = None) -> Hole:
        self._meter.spend("partial_value_nodes")
        return Hole(node, atom)

    def _value(self, node: Node, frame: Frame) -> Partial:
        if (value := frame.values.get(node) or self._constants.get(node)) is not None:
            return value
        name, type_ = node.op.name, node.type
        if name == "const":
            if type_.kind == "tensor" and node.attr is not None and not type_._nests:
                data = constant_tensor(Run(self._folder.settings), node.attr, type_.element)
            else:
                data = scalar_data(node.attr, type_)
            return self._constants.setdefault(node, self._known(type_, data))
        if name == "dim" and node.attr in frame.dims:
            value = self._known(I64, frame.dims[node.attr])
        else:
            value = self._externs.get(node.attr) if name == "extern" else None
        return frame.values.setdefault(node, value or self._hole(node, (name, node.attr)))

    def _operand(self, node: Node, frame: Frame) -> Node:
        return self._out.operand(self._value(node, frame), frame.type_of(node))

    def _require_code(self) -> None:
        if self._helpers:
            raise _LeavesCode

    def _copy(self, node: Node, frame: Frame) -> Node:
        """The node on residual operands, not yet in any region."""
        self._require_code()
        name, type_, attr = node.op.name, frame.type_of(node), node.attr
        args: list[Node] = []
        for arg in node.args:
            value, arg_type = self._value(arg, frame), frame.type_of(arg)
            if name == "element" and not args and isinstance(value, Known) and not value.extern:
                arg_type = _exact(value, arg_type)
            operand = self._out.operand(value, arg_type)
            is_new_constant = operand.op.name == "const" != arg.op.name and arg_type is I64
            if is_new_constant and node.op.shaped_by_operands and None in type_.shape:
                operand = self._out.veiled(operand)
            args.append(operand)
        if name == "call":
            attr = settled_call(attr, frame.dims)
        return Node(node.op, tuple(args), type_, attr, node.span, (), node.mapped)

    def _operation(self, node: Node, frame: Frame) -> Partial:
        """A node with no regions that is no call."""
        op, name = node.op, node.op.name
        values = [self._value(arg, frame) for arg in node.args]
        if self._is_masked and (node.type.has_tensor or (name == "field" and node.args[0].type.has_tensor)):
            return self._hole(self._out.append(self._copy(node, frame)))
        if not node.mapped:
            if op.is_constructor:
                self._meter.spend("partial_value_nodes")
                return Aggregate(node.attr, values)
            first = values[0] if values else None
            if isinstance(first, Patched) and (answer := self._on_patched(node, first, values[-1], frame)):
                return answer
            if name == "field" and isinstance(first, Aggregate):
                return first.fields[node.attr]  # type: ignore[no-any-return]
            if name == "field" and isinstance(first, Hole):
                return self._hole(self._out.append(self._copy(node, frame)), (first.atom, None, node.attr))
            if name == "is_none" and isinstance(first, Known | Aggregate):
                return self._known(BOOL, is_none(first))
            is_strict = name == "field" or (op.is_elementwise and name != "is_none")
            if is_strict and any(map(is_none, values)) and not (op.accepts_none and node.type is BOOL):
                return self._known(node.type, None)
        if not all(value.is_known for value in values):
            return self._hole(self._out.append(self._copy(node, frame)))

        value, flags, fails = self._folder.fold(node, values, frame.function, frame.dims)
        # A tensor's failure may be put off until its elements are needed, so it does not end the region.
        fails = fails and not node.type.has_tensor
        if value is not None and not flags:
            return value
        if self._helpers:
            raise _LeavesCode(fails)
        if value is not None:
            is_small = not any(part.type.has_tensor for part in (node, *node.args))
            raisers = None if is_small else flag_raisers(flags, node.span)
            self._out.raise_flags(raisers or [(self._copy(node, frame), flags)])
            return value
        residual = self._out.append(self._copy(node, frame))
        if fails and not self._is_masked:
            raise _Failed
        return self._hole(residual)

    def _on_patched(self, node: Node, subject: Patched, last: Partial, frame: Frame) -> Partial | None:
        """What an operation gives, if the parts that are fixed help to tell."""
        name, source, parts = node.op.name, node.args[0].type, subject.patch.parts
        if name == "is_none":
            return self._known(BOOL, False)
        if node.op.is_adapter and source.kind == node.type.kind == "record":
            kept = subject.patch.only(key for key in parts if node.type._members.get(key) is source._members[key])
            return Patched(self._hole(self._out.append(self._copy(node, frame))), kept) if kept.parts else None
        if name == "nan_to_none" and (cleaned := self._without_nan(node, subject.patch, source, frame)):
            self._require_code()
            rest = Node(node.op, (self._out.operand(subject.base, source),), source, None, node.span)
            return Patched(self._hole(self._out.append(rest)), cleaned)
        if name == "json_get" and isinstance(last, Known) and isinstance(last.data, str):
            step = str(last.data)
        elif name in ("field", "member"):
            step = node.attr
        else:
            return None
        if isinstance(parts.get(step), Patch | None):
            self._require_code()
        return self._out.part_of(subject, source, step)

    def _without_nan(self, site: Node, patch: Patch, holder: Type, frame: Frame) -> Patch | None:
        """None if some part is too large to fold."""
        if patch.without_nan:
            return patch.without_nan
        made = Patch()
        for step, part in patch.parts.items():
            type_ = part_of(holder, step)
            cleaned: Partial | Patch | None
            if isinstance(part, Patch):
                cleaned = self._without_nan(site, part, type_, frame)
            else:
                alone = record_of({"part": type_})
                node = Node(site.op, (Node(OPS["param"], (), alone),), alone, None, site.span)
                held = self._folder.fold(node, [Known(alone, [(), *to_leaves(part, type_)])], frame.function, {}).value
                cleaned = held and from_leaves(to_leaves(held, alone)[1:], type_, self._meter)
            if cleaned is None:
                return None
            made.parts[step] = cleaned
        patch.without_nan = made.without_nan = made
        return made

    def _folded_whole(self, node: Node, frame: Frame) -> Partial | None:
        """The value of a loop, or of a mapped branch or call, if all that it uses is known."""
        if self._is_masked or (node.op.form == "branch" and not node.mapped):
            return None
        values = [self._value(operand, frame) for operand in self._folder.operands(node)]
        if not all(value.is_known for value in values):
            return None
        value, flags, _ = self._folder.fold(node, values, frame.function, frame.dims)
        if value is not None and node.type.kind == "tuple" and any(map(is_masked, to_leaves(value, node.type))):
            return None  # no constant says which rows of a tuple are None
        if flags:
            if (raisers := flag_raisers(flags, node.span)) is None:
                return None
            self._require_code()
            self._out.raise_flags(raisers)
        return value

    def _known_branch(self, node: Node, frame: Frame) -> Step[Partial]:
        name, subject, regions = node.op.name, self._value(node.args[0], frame), node.regions
        fields: Sequence[Partial] = ()
        if name == "default_or":
            if not is_none(subject):
                return subject
            chosen = regions[0]
        elif name == "switch" and not node.attr and not is_none(subject):
            chosen = regions[0]
        elif isinstance(subject, Aggregate):
            assert subject.constructor is not None
            chosen, fields = regions[subject.constructor], subject.fields
        else:
            assert isinstance(subject, Known)
            if node.op.settled_by is not None:
                if subject.data is node.op.settled_by:
                    return subject
                chosen = regions[0]
            elif subject.data is None:
                return self._known(node.type, None)
            else:
                chosen = regions[not subject.data if name == "if" else self._position(node, subject, frame)]
        value: Partial = yield self._inline(chosen, fields, frame)
        if node.op.settled_by is not None and is_none(subject):
            both = Node(
                OPS["bitor" if node.op.settled_by else "bitand"],
                (node.args[0], chosen.results[0]),
                BOOL,
                None,
                node.span,
            )
            return self._operation(both, frame)
        return value

    def _position(self, switch: Node, subject: Known, frame: Frame) -> int:
        literals, type_ = switch.attr, switch.args[0].type
        if type_.kind in ("bool", "integer", "str", "bytes"):
            return literals.index(subject.data) if subject.data in literals else len(literals)
        equal = Node(OPS["eq"], switch.args * 2, BOOL)
        for at, literal in enumerate(literals):
            pair = [subject, Known(type_, scalar_data(literal, type_))]
            answer = self._folder.fold(equal, pair, frame.function, frame.dims).value
            if isinstance(answer, Known) and answer.data:
                return at
        return len(literals)

    def _with_regions(self, node: Node, frame: Frame) -> Step[Partial]:
        """A branch or a loop that stays, with every arm."""
        name, out = node.op.name, self._out
        residual = self._copy(node, frame)
        if node.op.form == "branch":
            self._meter.spend("control_splits", len(node.regions) - 1 if node.op.has_cases else 1)
        masks = node.mapped and node.op.masks_regions
        if masks and not self._is_masked:
            # What builds a whole tensor may not stand in the arms.
            for operand in self._folder.operands(node):
                if operand.type.has_tensor:
                    self._operand(operand, frame)
        outside = self._is_conditional, self._is_masked
        self._is_conditional, self._is_masked = True, self._is_masked or masks
        subject = self._value(node.args[0], frame)
        parent = subject.atom if name == "match" and isinstance(subject, Hole) else None
        arms = []
        for index, region in enumerate(node.regions):
            params = [Node(param.op, (), frame.type_of(param), param.attr, param.span) for param in region.params]
            holes = [self._hole(param, parent and (parent, index, at)) for at, param in enumerate(params)]
            arms.append(Region(tuple(params)))
            yield self._write(region, holes, frame, arms[-1])
        self._is_conditional, self._is_masked = outside
        residual.regions = tuple(arms)
        if node.op.form == "branch" and node.type.has_tensor and not node.mapped and not has_shape_on_none(node):
            out.whole_branches.add(residual)
        return self._hole(out.append(residual))

    def _folded_recursion(self, call: Node, arguments: Sequence[Partial], frame: Frame) -> Partial | None:
        """The value of a recursive function on known arguments, unless it has too often been costly or failed."""
        function = call.attr.function
        is_known = function in self._versions.recursive and all(value.is_known for value in arguments)
        if not is_known or self._misses[function] == _MISSES_ALLOWED:
            return None
        value = self._folded_whole(call, frame)
        self._misses[function] += value is None
        return value

    def _call(self, node: Node, frame: Frame) -> Step[Partial]:
        function = node.attr.function
        if function.is_extern:
            return self._hole(self._out.append(self._copy(node, frame)))
        if node.mapped and (folded := self._folded_whole(node, frame)):
            return folded
        arguments = [self._value(arg, frame) for arg in node.args]
        types = [frame.type_of(arg) for arg in node.args]
        if self._policy.generalises:
            _require_static(node, arguments)
            if not node.mapped and (folded := self._folded_recursion(node, arguments, frame)):
                return folded
        shapes = call_shapes(node.attr, arguments, types, frame.dims)
        is_settled = not shapes.is_checked and len(shapes.known) == len(function.shape_variables)
        fails = False
        if is_settled and not node.mapped and function not in self._versions.recursive:
            if self._helpers == HELPER_FRAMES:
                raise _LeavesCode
            self._meter.spend("helper_unfolds")
            self._meter.spend("work_units")
            self._helpers += 1
            try:
                return (yield self._inline(function.body, arguments, Frame(function, shapes.known, {})))  # type: ignore[no-any-return]
            except _LeavesCode as signal:
                if self._helpers > 1:
                    raise
                fails = signal.fails
            finally:
                self._helpers -= 1
        self._require_code()
        self._meter.span = node.span
        is_conditional = self._is_conditional or node.mapped
        call, operands = self._versions.call(function, arguments, types, shapes, self._version, is_conditional)
        type_ = frame.type_of(node)
        if shapes.mismatches and not node.mapped:
            type_ = substitute(function.result, dict(zip(call.function.shape_variables, call.dims, strict=True)))
        residual = self._out.append(Node(node.op, operands, type_, call, node.span, (), node.mapped))
        if fails and not self._is_masked:
            raise _Failed
        return self._hole(residual)


def _asks_only_for_none(branch: Node) -> bool:
    return branch.op.name == "default_or" or (branch.op.name == "switch" and not branch.attr)


def _exact(tensor: Known, type_: Type) -> Type:
    """The type with the tensor's own lengths, which lets the printer write a small table in place."""
    return type_ if tensor.data is None or is_split(type_) else tensor_of(type_.element, tensor.data.shape)


def _require_static(call: Node, arguments: Sequence[Partial]) -> None:
    function = call.attr.function
    for at in sorted(function.static):
        param = function.body.params[at]
        if not arguments[at].is_known:
            problem = "depends on a value that is not fixed; fix the inputs that it comes from"
        elif call.args[at].type.has_tensor and not param.type.has_tensor:
            problem = "differs from element to element; pass one value"
        else:
            continue
        subject = f"the parameter {shorten(param.attr)} of {function.name} is static"
        raise TypeMismatch(f"{subject}, but this argument {problem}, or remove `static`", call.span)
