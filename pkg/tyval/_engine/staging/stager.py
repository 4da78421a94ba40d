"""The pass itself: which values are cut into chunks, which are whole, and the steps that lead from one to the other."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn, TypeAlias

from tyval._base.errors import ShapeError, shorten
from tyval._engine.staging.steps import Cut, Merge, Refusal, Rows, Step
from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.masking import runs_by_element
from tyval._language.ir.nodes import Call, Node, Reduction, Region
from tyval._language.ir.walk import all_nodes, copy_node, free_nodes, operands, whole_operands
from tyval._language.ops import OPS
from tyval._language.types import dims
from tyval._language.types.base import tensor_of, tuple_of
from tyval._language.types.scalars import BOOL, I64
from tyval._language.types.shaped import leaves_of, shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence

    from tyval._language.ir.nodes import Function, Module
    from tyval._language.types.base import Type

Lengths: TypeAlias = tuple[int | None, ...]

_MOST_NODES, _DEEPEST_CALL = 50_000, 40


class CutToo(Exception):
    """Whole inputs meet chunks place for place."""

    def __init__(self, names: Collection[str], cut: Cut, node: Node) -> None:
        self.names, self.cut, self.node = names, cut, node


class Stager:
    """Copies `main` into one list of nodes, with no shape variable and no branch or call around work across chunks."""

    def __init__(
        self,
        module: Module,
        cuts: Mapping[str, Cut],
        shapes: Mapping[str, Lengths],
        across: Callable[[Stager, Node], Node],
    ) -> None:
        """`across` places a node that takes a cut tensor whole, and gives the node that stands for it."""
        self.module, self._across = module, across
        self.nodes: list[Node] = []
        self.cuts: dict[Node, Cut] = {}
        self.steps: dict[Node, Step] = {}
        self.guards: dict[Node, Node] = {}
        """A node of an arm is None unless this whole bool is true."""
        self.lengths: dict[Node, Lengths] = {}
        """Of the whole tensor, where they are known."""
        self.doubt: Refusal | None = None
        """A check of shapes that only the program as it stands would make."""
        self._guard: Node | None = None
        self._same: dict[Hashable, Node] = {}
        self._depth = 0

        main, copies = module.main, dict[Node, Node]()
        for param in main.body.params:
            cut, shape = cuts.get(param.attr), shapes.get(param.attr)
            if cut and param.type.element.kind in ("tuple", "vec"):
                self.refuse(param, f"a column of {param.type.element} cannot be cut into chunks")
            if shape is not None and param.type.shape and len(shape) != len(param.type.shape):
                raise ShapeError(f"input {shorten(param.attr)}: expected {param.type}, got {len(shape)} axes")
            made = Node(param.op, (), _loosened(param.type), param.attr, param.span)
            copies[param] = self.keep(made, cut, shape if param.type.shape else None)
        self.inputs = {param.attr: made for param, made in copies.items()}
        self.results = self._body(main, copies)

    def refuse(self, node: Node, message: str) -> NoReturn:
        raise Refusal(message, node.span)._locate(self.module.source)

    def operands(self, node: Node) -> list[Node]:
        """All that must be there before it, but for constants."""
        used = self.steps[node].operands if node in self.steps else operands(node)
        guard = [self.guards[node]] if node in self.guards else []
        return [operand for operand in (*guard, *used) if not operand.op.is_ambient]

    def lengths_of(self, node: Node) -> Lengths:
        stated = next(iter(shapes_in(node.type)), ())
        return self.lengths.get(node) or tuple([dim if isinstance(dim, int) else None for dim in stated])

    def keep(self, node: Node, cut: Cut | None = None, lengths: Lengths | None = None) -> Node:
        self.lengths[node] = lengths or self.lengths_of(node)
        if cut:
            self.cuts[node], node.type = cut, _loosened(node.type, cut.axis)
        if self._guard:
            self.guards[node] = self._guard
        self.nodes.append(node)
        if len(self.nodes) > _MOST_NODES:
            self.refuse(node, "the program is too long to run in chunks")
        return node

    def merged(self, merge: Merge, lengths: Lengths | None = None) -> Sequence[Node]:
        self.steps.update(dict.fromkeys(merge.results, merge))
        return [self.keep(result, None, lengths) for result in merge.results]

    def placed(self, step: Step, node: Node, cut: Cut, lengths: Lengths | None = None) -> Node:
        self.steps[made := Node(OPS["param"], (), node.type, None, node.span)] = step
        return self.keep(made, cut, lengths)

    def new_rows(self) -> Rows:
        return Rows(len(self.nodes))

    def add(self, node: Node) -> Node:
        """Place a node whose operands are placed. What has been placed before is not placed again."""
        if node.op.name == "field" and node.args[0].op.lists_operands:
            return node.args[0].args[int(node.attr)]
        key = None if node.regions or node.op.form == "call" else (self._guard, *_meaning(node))
        if key is None or key not in self._same:
            self._same[key] = self._place(node)
        return self._same[key]

    def add_all(self, region: Region, copies: dict[Node, Node]) -> list[Node]:
        for node in region.nodes:
            made = copy_node(node, copies)
            made.origin, made.type = node.origin, _loosened(made.type)
            copies[node] = self.add(made)
        return [copies.get(result, result) for result in region.results]

    def _body(self, function: Function, copies: dict[Node, Node]) -> list[Node]:
        """Its parameters are in `copies`. A shape variable becomes the size of a tensor that binds it."""
        binders = self._binders(function, copies)
        for leaf in free_nodes([function.body]) if binders else ():
            if leaf.op.name == "dim" and leaf.attr in binders:
                tensor, axis = binders[leaf.attr]
                copies[leaf] = self.add(Node(OPS["size"], (tensor,), I64, axis, leaf.span))
        for node in all_nodes(function.body) if binders else ():
            if node.op.name == "assume" and dims.variables(node.type.shape):
                self._suspect(node, "this check of a length cannot be made in chunks")
        start, copied = len(self.nodes), Region()
        results = self.add_all(function.body, copies)
        copied.nodes = self.nodes[start:] if binders else []
        for node in all_nodes(copied):
            node.type = _loosened(node.type)
            if isinstance(node.attr, Call) and dims.variables(node.attr.dims):
                node.attr = node.attr._replace(dims=(None,) * len(node.attr.dims), checks_shapes=True)
        return results

    def _binders(self, function: Function, copies: dict[Node, Node]) -> dict[str, tuple[Node, int]]:
        """The first axis that has each shape variable. The other lengths that parameters state are checked."""
        binders: dict[str, tuple[Node, int]] = {}
        variables: dict[dims.Dim, str] = {dims.variable(name): name for name in function.shape_variables}
        for param in function.body.params:
            tensor = copies[param]
            for axis, dim in enumerate(param.type.shape):
                if dim in variables:
                    holds = self._are_equal((tensor, axis), binders.setdefault(variables[dim], (tensor, axis)))
                else:
                    holds = dim is None or dim in (self.lengths_of(tensor)[axis], tensor.type.shape[axis])
                if not holds or (function.obligations and dim in variables):
                    self._suspect(param, f"a length of {shorten(param.attr)} is fixed or used, and a chunk's differs")
        return binders

    def _are_equal(self, *axes: tuple[Node, int]) -> bool:
        lengths = {self.lengths_of(tensor)[axis] for tensor, axis in axes}
        cuts = [(self.cuts.get(tensor), axis - len(tensor.type.shape)) for tensor, axis in axes]
        rows = {cut.rows if cut and cut.axis == axis else None for cut, axis in cuts}
        return len(set(axes)) == 1 or any(len(found) == 1 and None not in found for found in (lengths, rows))

    def _suspect(self, node: Node, message: str) -> None:
        self.doubt = self.doubt or Refusal(message, node.span)._locate(self.module.source)

    def _place(self, node: Node) -> Node:
        used = [operand for operand in operands(node) if operand in self.cuts]
        if not used:
            return self.keep(node, None, self._whole_lengths(node))
        if own := [operand for operand in used if not self.cuts[operand].axis]:
            for other in set(used) - set(own):
                self.refuse(node, f"each row needs all of {_called(other)}; compute it first")
            return self.keep(node, self.cuts[own[0]])
        if node.mapped or node.op.passes_tensors or _is_choice(node):
            return self._pointwise(node)
        if node.op.form == "branch" and node.args[0] not in self.cuts and not any(a.params for a in node.regions):
            return self._with_arms_outside(node)
        if isinstance(node.attr, Call) and not node.attr.function.is_extern and self._depth < _DEEPEST_CALL:
            self._depth += 1
            function = node.attr.function
            (result,) = self._body(function, dict(zip(function.body.params, node.args, strict=True)))
            self._depth -= 1
            return result
        return self._across(self, node)

    def _whole_lengths(self, node: Node) -> Lengths | None:
        """They tell whether a whole value stretches along a cut."""
        if node.mapped:
            return self._broadcast(node, _uses(node)[0])
        if isinstance(node.attr, Reduction) and node.attr.axes:
            return self.lengths_along(node)
        is_figure = node.op.name == "field" and (node.args[0].mapped or isinstance(node.args[0].attr, Reduction))
        return self.lengths_of(node.args[0]) if is_figure else None

    def lengths_along(self, node: Node) -> Lengths:
        """Of what works along some axes of its first operand."""
        lengths, axes = self.lengths_of(node.args[0]), node.attr.axes
        if is_summary(node):
            kept = reduced(lengths, node.attr)
            return self.lengths_of(node)[: len(self.lengths_of(node)) - len(kept)] + kept
        if node.op.own_axis_from is not None:
            return tuple([None if at in axes else n for at, n in enumerate(lengths)])
        return lengths

    def _pointwise(self, node: Node) -> Node:
        aligned, whole = _uses(node)
        for operand in whole:
            if operand in self.cuts:
                self.refuse(node, f"each row needs all of {_called(operand)}, and a chunk has only a part")
        if node.op.is_constructor and not node.mapped:
            # Its fields are taken from its operands, so it may hold tensors that are cut in several ways.
            cuts = {self.cuts.get(operand) for operand in aligned}
            return self.keep(node, (len(cuts) == 1 and cuts.pop()) or Cut(self.new_rows(), -1))
        if node.mapped and not runs_by_element(node):
            self.refuse(node, "this gives a tensor for each row, which no chunk holds")
        if {len(leaf.shape) for leaf in leaves_of(node.type)} != {len(self.lengths_of(node)) or -1}:
            self.refuse(node, "this gives values of several ranks, which no chunk holds")
        return self.keep(node, self.common_cut(node, aligned, lengths := self._broadcast(node, aligned)), lengths)

    def common_cut(self, node: Node, aligned: Sequence[Node], lengths: Lengths | None = None) -> Cut:
        """Of tensors that meet place for place. With their `lengths`, they broadcast."""
        cut, *others = dict.fromkeys(self.cuts[operand] for operand in aligned if operand in self.cuts)
        if others:
            self.refuse(node, "these tensors are not cut into the same chunks, so they cannot meet")
        for operand in aligned:
            own = self.lengths_of(operand)
            if operand in self.cuts:
                continue
            if lengths is None or (len(own) >= -cut.axis and own[cut.axis] != 1):
                raise CutToo(self._inputs_behind(operand, node, cut.axis), cut, node)
        return cut

    def sources(self, node: Node) -> set[str]:
        """The inputs whose elements go to the node's own, place for place."""
        return {found.attr for found in self._behind(node) if found in self.inputs.values()}

    def _behind(self, node: Node, axis: int | None = None) -> set[Node]:
        """Where the pointwise work that gives a tensor starts. Work along other axes than `axis` counts as such."""
        seen, pending, starts = {node}, [node], set()
        while pending:
            node = pending.pop()
            aligned = _uses(node)[0] if node.mapped or node.op.passes_tensors or _is_choice(node) else ()
            aligned = [node.args[0]] if axis and _leaves_alone(node, axis) else aligned
            starts |= set() if aligned else {node}
            pending += set(aligned) - seen
            seen.update(aligned)
        return starts

    def _inputs_behind(self, operand: Node, node: Node, axis: int) -> set[str]:
        if not (starts := self._behind(operand, axis)) <= set(self.inputs.values()):
            self.refuse(node, "a tensor that the program makes cannot be cut into chunks; pass it as an input")
        return {start.attr for start in starts}

    def _broadcast(self, node: Node, aligned: Iterable[Node]) -> Lengths:
        shapes = [self.lengths_of(operand) for operand in aligned]
        made: list[int | None] = []
        for axis in range(-len(self.lengths_of(node)), 0):
            found = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
            if len(found - {None}) > 1:
                listed = " and ".join(dict.fromkeys(map(dims.shape_text, shapes)))
                raise ShapeError(f"shapes {listed} do not broadcast", node.span)._locate(self.module.source)
            made.append(next(iter(found - {None} or found), 1) if shapes else None)
        return tuple(made)

    def _with_arms_outside(self, branch: Node) -> Node:
        outer = self._guard
        for arm, guard in zip(branch.regions, self._conditions(branch), strict=True):
            self._guard = guard
            arm.results, arm.nodes = tuple(self.add_all(arm, {})), []
        self._guard = outer
        return self._pointwise(branch) if not self.cuts.keys().isdisjoint(operands(branch)) else self.keep(branch)

    def _conditions(self, branch: Node) -> list[Node]:
        """For each arm, whether it is taken."""
        build, (subject,) = NodeBuilder(made := Region()), branch.args
        if branch.op.settled_by is not None:
            settles = build.or_false(subject if branch.op.settled_by else build.apply("invert", subject))
            made.results = (build.apply("invert", settles),)
        elif branch.op.keeps_subject:
            made.results = (build.is_none(subject),)
        for taken in () if made.results else branch.regions:
            arms = tuple([Region() for _ in branch.regions])
            for arm, own in zip(arms, branch.regions, strict=True):
                arm.results = (build.const(own is taken, BOOL),)
            made.results += (build.emit(branch.op.name, (subject,), BOOL, branch.attr, arms),)
        if subject.type.has_tensor:
            self.refuse(branch, "this branch needs a whole array, and a chunk has only a part")
        return self.add_all(made, {})


def is_summary(node: Node) -> bool:
    """Whether it gives one figure for each line, and not one for each element."""
    is_grouped = node.op.operands[-1].nesting and len(node.args) == len(node.op.operands)
    return not is_grouped and not node.op.keeps_states and "keepdims" in node.op.parameters


def reduced(lengths: Lengths, options: Reduction) -> Lengths:
    axes = options.axes or range(len(lengths))
    return tuple([1 if at in axes else n for at, n in enumerate(lengths) if options.keepdims or at not in axes])


def _leaves_alone(node: Node, axis: int) -> bool:
    """Whether it works along other axes, and keeps them all."""
    if not (isinstance(node.attr, Reduction) and node.attr.axes):
        return False
    rank = len(node.args[0].type.shape)
    return rank + axis not in node.attr.axes and {len(shape) for shape in shapes_in(node.type)} == {rank}


def _called(node: Node) -> str:
    return shorten(node.attr) if node.op.is_named and node.attr else "an array"


def _meaning(node: Node) -> tuple[Hashable, ...]:
    """Equal for nodes that are sure to give the same value."""
    are_plain = [arg.op.name == "const" and isinstance(arg.attr, int | float | str) for arg in node.args]
    args = [(arg.type, repr(arg.attr)) if is_plain else arg for arg, is_plain in zip(node.args, are_plain, strict=True)]
    return node.op, node.type, node.attr if isinstance(node.attr, tuple | str | int) else id(node.attr), *args


def _loosened(type_: Type, axis: int = 0) -> Type:
    """Without shape variables, or any length for this axis."""
    if not type_.has_tensor or not (type_.shape or type_.kind == "tuple"):
        return type_
    if type_.kind == "tuple":
        return tuple_of([_loosened(field, axis) for field in type_.fields])
    places = enumerate(type_.shape, -len(type_.shape))
    return tensor_of(type_.element, tuple([dim if isinstance(dim, int) and at != axis else None for at, dim in places]))


def _is_choice(node: Node) -> bool:
    """Whether it is a branch that is chosen once, between tensors that are computed element by element."""
    return (
        node.op.form == "branch"
        and node.type.has_tensor
        and all(runs_by_element(inner) or _is_choice(inner) for arm in node.regions for inner in arm.nodes)
    )


def _uses(node: Node) -> tuple[list[Node], list[Node]]:
    """The tensors whose elements go to the node's own, place for place; and those that it needs whole."""
    if not (node.mapped or node.op.passes_tensors or node.op.form == "branch"):
        return [], list(operands(node))
    whole, aligned = whole_operands(node), list(node.args)
    # One tensor may stand in both places, as in `a[a]`.
    for operand in whole if not node.regions else ():
        aligned.remove(operand)
    for arm in node.regions if node.op.masks_regions else ():
        outside = set(free_nodes([arm]))
        inner = [(list(arm.results), []), *map(_uses, arm.nodes)]
        aligned += [operand for own, _ in inner for operand in own if operand in outside]
        whole += [operand for _, own in inner for operand in own]
    return [operand for operand in aligned if operand.type.has_tensor], whole
