"""How front ends make nodes: the current region, broadcasting, and which nodes are `mapped`.

Operands must already have the element types that an operation takes. The builder works out shapes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import ShapeError
from tyval._language.ir import masking
from tyval._language.ir.nodes import Node, Region
from tyval._language.ir.tuples import is_tensor_of_tuples
from tyval._language.ir.walk import prune
from tyval._language.ops import OPS
from tyval._language.types import dims, shaped
from tyval._language.types.base import Type, list_of, tensor_of, tuple_of
from tyval._language.types.scalars import BOOL, I64, is_narrow

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Container, Iterable, Sequence

    from tyval._base.errors import Span
    from tyval._language.ir.nodes import Function
    from tyval._language.ops import Op
    from tyval._language.types.dims import Dim, Shape

_CONST, _PARAM = OPS["const"], OPS["param"]
_WHOLE_IN_EACH = (
    "this comprehension runs inside each row of a column, so its items cannot be tensors or reach an operation on "
    "whole tensors; map, fold and scan give tensors"
)


class NodeBuilder:
    """Appends nodes to `region`, and gives each the current `span`."""

    __slots__ = ("_broadcast_checks", "region", "span", "states", "unfinished")

    def __init__(self, region: Region) -> None:
        self.region = region
        self.span: Span | None = None
        self._broadcast_checks: set[Node] = set()
        self.states: dict[Node, Collection[Node]] = {}
        """The values that each loop's state is known to take."""
        self.unfinished: Container[Function] = ()
        """The functions whose bodies are being made, and on which no type may depend."""

    def inside(self, region: Region) -> _Inside:
        """A context in which `region` is the current one."""
        return _Inside(self, region)

    def const(self, value: object, type_: Type) -> Node:
        return Node(_CONST, (), type_, value, self.span)

    def param(self, name: str, type_: Type) -> Node:
        return Node(_PARAM, (), type_, name, self.span)

    def extern(self, name: str, type_: Type) -> Node:
        return Node(OPS["extern"], (), type_, name, self.span)

    def dim(self, dim: int | dims.Polynomial) -> Node:
        """A dimension's value, as an `i64`."""
        if isinstance(dim, int):
            return self.const(dim, I64)
        total = None
        for monomial, coefficient in dim.terms.items():
            term = None if coefficient == 1 and monomial else self.const(coefficient, I64)
            for factor in monomial:
                if isinstance(factor, str):
                    value = Node(OPS["dim"], (), I64, factor, self.span)
                else:
                    value = self.apply("floordiv", self.dim(factor.numerator), self.dim(factor.denominator))
                term = self.apply("mul", term, value) if term else value
            assert term is not None
            total = self.apply("add", total, term) if total else term
        assert total is not None
        return total

    def length(self, tensor: Node, axis: int) -> Node:
        return self.emit("size", (tensor,), I64, axis)

    def emit(
        self, name: str, args: Iterable[Node], type_: Type, attr: Any = None, regions: tuple[Region, ...] = ()
    ) -> Node:
        """A node that does not map."""
        node = Node(OPS[name], tuple(args), type_, attr, self.span, regions)
        self.region.nodes.append(node)
        return node

    def apply(self, name: str, *args: Node, policy: str = "raise") -> Node:
        """A pointwise row, typed by its overloads."""
        types = tuple([arg.type.element for arg in args])
        instance = OPS[name].resolve(types)
        assert instance and instance.overload, f"{name} does not take {types}"
        result = instance.overload.result_of(args, instance.generic)
        return self.pointwise(
            instance.op, args, result, policy if has_policy(instance.overload.policy, result) else None
        )

    def pointwise(self, op: Op, args: tuple[Node, ...], element: Type, attr: Any = None) -> Node:
        """A scalar operation, mapped if any operand is a tensor."""
        tensor = None
        for arg in args:
            if arg.type.shape:
                if tensor and tensor.shape != arg.type.shape:
                    return self.map_over([arg.type.shape for arg in args], op, args, element, attr)
                tensor = arg.type
        if tensor:
            element = tensor if tensor.element is element else tensor_of(element, tensor.shape)
        node = Node(op, args, element, attr, self.span, (), tensor is not None)
        self.region.nodes.append(node)
        return node

    def map_over(
        self,
        shapes: Sequence[Shape],
        op: Op,
        args: tuple[Node, ...],
        result: Type,
        attr: Any = None,
        regions: tuple[Region, ...] = (),
    ) -> Node:
        """A node that gives one `result` for each index of the broadcast of `shapes`."""
        shape: Shape = ()
        differ = False
        for other in shapes:
            if other and other != shape:
                differ = bool(shape)
                shape = dims.broadcast(shape, other)
        if shape and result.has_tensor and not shaped.distributes(result):
            raise ShapeError(f"{result} holds a tensor, so there is no tensor of it")
        unchecked = _before_checks(shape, shapes) if differ else shape
        node = Node(op, args, tensor_of(result, unchecked), attr, self.span, regions, bool(shape))
        self.region.nodes.append(node)
        return node if unchecked == shape else self._checked(node, tensor_of(result, shape))

    def _checked(self, node: Node, type_: Type) -> Node:
        if type_.kind == "tuple":
            return self.make_tuple([self._checked(self.field(node, at), part) for at, part in enumerate(type_.fields)])
        checked = self.emit("assume", (node,), type_)
        self._broadcast_checks.add(checked)
        return checked

    def make_tuple(self, fields: Sequence[Node]) -> Node:
        return self.emit("tuple", fields, tuple_of([field.type for field in fields]))

    def field(self, aggregate: Node, index: int) -> Node:
        return self.emit("field", (aggregate,), aggregate.type.fields[index], index)

    def nested(self, name: str, args: Sequence[Node], element: Type, attr: Any = None) -> Node:
        """A row on records or collections, mapped if any operand is a tensor."""
        shapes = [shape for arg in args for shape in shaped.shapes_in(arg.type)]
        return self.map_over(shapes, OPS[name], tuple(args), element, attr)

    def member(self, record: Node, name: str) -> Node:
        make = self.nested if record.type.has_tensor else self.emit
        return make("member", (record,), record.type.element._members[name], name)

    def count_items(self, collection: Node) -> Node:
        return self.nested("list_len", (collection,), I64)

    def item(self, items: Node, index: Node) -> Node:
        return self.nested("list_item", (items, index), items.type.element.part)

    def dict_view(self, name: str, entries: Node) -> Node:
        """Its `keys`, its `values` or its `items`."""
        pair = entries.type.element.part
        return self.nested(
            name, (entries,), list_of({"keys": pair.fields[0], "values": pair.fields[1]}.get(name, pair))
        )

    def for_index(self, make: Callable[[Node], Node]) -> Region:
        """A region for `each`."""
        with self.inside(Region((self.param("i", I64),))) as region:
            region.results = (make(region.params[0]),)
        return region

    def each(self, name: str, count: Node, regions: Sequence[Region]) -> Node:
        """A `collect`, an `any_of` or an `all_of`. A tensor as the count or among the results makes it mapped."""
        element = shaped.element_of(regions[-1].results[0].type)
        result = list_of(element) if OPS[name].settled_by is None else element
        for region in regions:
            prune(region)
        if not (count.type.shape or any(region.results[0].type.has_tensor for region in regions)):
            return self.emit(name, (count,), result, None, tuple(regions))
        for region in regions:
            masking.hoist(region, self.region, self._broadcast_checks, _WHOLE_IN_EACH)
        return self.map_over(masking.mapped_shapes(count, regions), OPS[name], (count,), result, None, tuple(regions))

    def map_items(self, items: Node, change: Callable[[Node], Node]) -> Node:
        count = self.count_items(items)
        return self.each("collect", count, [self.for_index(lambda index: change(self.item(items, index)))])

    def choose(self, condition: Node, then: Callable[[], Node], otherwise: Callable[[], Node]) -> Node:
        """An `if` whose arms are made only inside it."""
        arms = Region(), Region()
        for arm, make in zip(arms, (then, otherwise), strict=True):
            with self.inside(arm):
                arm.results = (make(),)
        return self.branch("if", condition, arms, broadcasts=True)

    def or_false(self, condition: Node) -> Node:
        """With None as False."""
        fallback = Region()
        fallback.results = (self.const(False, BOOL),)
        return self.branch("default_or", condition, (fallback,))

    def value_for(
        self, entries: Node, key: Node, otherwise: Callable[[], Node], change: Callable[[Node], Node]
    ) -> Node:
        """A dict's value for a key that it may lack."""
        position = self.nested("list_find", (self.dict_view("keys", entries), key), I64)
        is_there = self.or_false(self.apply("ge", position, self.const(0, I64)))
        return self.choose(is_there, lambda: change(self.item(self.dict_view("values", entries), position)), otherwise)

    def after(self, effect: Node, value: Node) -> Node:
        """`value`, in a form that keeps `effect` from being pruned."""
        return self.field(self.make_tuple((effect, value)), 1)

    def may_be_none(self, node: Node) -> bool:
        """Whether a value without tensors may be None, or a tuple of tensors may be None for some of its elements."""
        if node.type.has_tensor:
            return is_tensor_of_tuples(node, self.states, self.unfinished)
        return not (node.op.is_constructor or (node.op is _CONST and node.attr is not None))

    def is_none(self, node: Node) -> Node:
        is_by_row = node.type.has_tensor and self.may_be_none(node)
        shapes = shaped.shapes_in(node.type) if is_by_row else [node.type.shape]
        return self.map_over(shapes, OPS["is_none"], (node,), BOOL)

    def unless_none(self, subject: Node, make: Callable[[], Node]) -> Node:
        """What `make` gives, or None if `subject` is."""
        if not (subject.type.shape or self.may_be_none(subject)):
            return make()
        with self.inside(Region()) as region:
            region.results = (make(),)
        return self.branch("switch", subject, (region,), (), broadcasts=subject.type.has_tensor)

    def branch(
        self, name: str, subject: Node, regions: Sequence[Region], attr: Any = None, *, broadcasts: bool = False
    ) -> Node:
        """An `if`, `match`, `switch`, `and`, `or` or `default_or`, from arms whose results have one element type.

        With `broadcasts`, as for `where`, tensor arms that can run element by element do so under a scalar subject.
        """
        types, has_tensor = [], subject.type.has_tensor
        for region in regions:
            types.append(type_ := region.results[0].type)
            has_tensor |= type_.has_tensor
        if not has_tensor:
            return self.emit(name, (subject,), types[0], attr, tuple(regions))
        if OPS[name].keeps_subject:
            is_mapped = any(shaped.shapes_in(type_) for type_ in (subject.type, *types))
        else:
            is_mapped = bool(subject.type.shape) or any(not shaped.same_ranks(types[0], type_) for type_ in types)
        if is_mapped or broadcasts:
            for region in regions:
                prune(region)
            is_mapped = is_mapped or all(map(masking.is_elementwise, regions))
        if not is_mapped:
            return self.emit(name, (subject,), shaped.join(types), attr, tuple(regions))

        element = shaped.element_of(types[0])
        if element.has_tensor:
            raise ShapeError(f"{element} holds a tensor, so it cannot be chosen element by element")
        for region in regions:
            masking.hoist(region, self.region, self._broadcast_checks)
        shapes = masking.mapped_shapes(subject, regions)
        return self.map_over(shapes, OPS[name], (subject,), element, attr, tuple(regions))


class _Inside:
    __slots__ = ("builder", "other")

    def __init__(self, builder: NodeBuilder, region: Region) -> None:
        self.builder, self.other = builder, region

    def __enter__(self) -> Region:
        self.builder.region, self.other = self.other, self.builder.region
        return self.builder.region

    def __exit__(self, *_: object) -> None:
        self.builder.region = self.other


def has_policy(by_overloads: bool, result: Type) -> bool:
    """Whether a pointwise node's `attr` is the overflow policy."""
    return by_overloads or (result.kind == "float" and is_narrow(result))


def _before_checks(shape: Shape, operands: Sequence[Shape]) -> Shape:
    """`shape`, with `?` where a `?` met a variable: if the variable is 1, the result may be longer than it."""
    loose: list[Dim] = list(shape)
    for operand in operands:
        for axis, dim in enumerate(operand, len(shape) - len(operand)):
            if dim is None and not isinstance(loose[axis], int):
                loose[axis] = None
    return tuple(loose)
