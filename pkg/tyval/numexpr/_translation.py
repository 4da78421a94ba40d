"""Trees to IR. Where tyval's operation would raise an error, this spells out the value that numexpr gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import shorten
from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.nodes import CastOptions, Function, Module, Node, Reduction, Region
from tyval._language.ir.walk import prune
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BOOL, BYTES, I32, I64, I128, STR, integer_of, integer_range
from tyval.numexpr._kinds import KINDS
from tyval.numexpr._operands import operand_type
from tyval.numexpr.expressions import REDUCTIONS, postorder

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._language.types.base import Type
    from tyval.numexpr.expressions import ExpressionNode

_ROWS = {"and": "bitand", "or": "bitor", "xor": "bitxor", "lshift": "shl", "rshift": "shr", "round": "rint"}


def translate(tree: ExpressionNode, inputs: Mapping[str, Type]) -> Module:
    """A module with these inputs, and the tree's value as its one output."""
    main = Function("main", tuple([Node(OPS["param"], (), type_, name) for name, type_ in inputs.items()]), None)
    main.body.results = (_Translator(main.body).value_of(tree),)
    prune(main.body)
    return Module(main, ("result",))


class _Translator:
    def __init__(self, body: Region) -> None:
        self.build = NodeBuilder(body)
        self.inputs = {param.attr: param for param in body.params}
        self.values: dict[int, Node] = {}

    def value_of(self, tree: ExpressionNode) -> Node:
        for node in postorder(tree):
            if node.astType == "variable":
                self.values[id(node)] = self.as_kind(self.inputs[node.value], node.astKind)
            elif node.astType == "op":
                self.values[id(node)] = self.as_kind(self.operation(node), node.astKind)
        return (
            self.constant(tree.value, KINDS[tree.astKind].type) if tree.astType == "constant" else self.values[id(tree)]
        )

    def as_kind(self, value: Node, kind: str) -> Node:
        return value if kind == "bytes" else self.convert(value, KINDS[kind].type)

    def convert(self, value: Node, target: Type) -> Node:
        return value if value.type.element is target else self.build.pointwise(OPS["convert"], (value,), target)

    def wrap(self, value: Node, target: Type) -> Node:
        if value.type.element is target:
            return value
        return self.build.pointwise(OPS["cast"], (value,), target, CastOptions(target, "toward_zero", "wrap"))

    def constant(self, value: Any, type_: Type) -> Node:
        if type_ is STR:
            value = (value.decode() if isinstance(value, bytes) else str(value)).rstrip("\0")
        elif type_ is BYTES:
            value = (value.encode() if isinstance(value, str) else bytes(value)).rstrip(b"\0")
        else:
            value = {"bool": bool, "integer": int, "float": float, "complex": complex}[type_.kind](value)
            if type_.kind == "integer" and not integer_range(type_)[0] <= value <= integer_range(type_)[1]:
                raise OverflowError(f"the constant {shorten(value)} does not fit in {type_.bits} bits")
        return self.build.const(value, type_)

    def operation(self, node: ExpressionNode) -> Node:
        name, type_ = node.value, operand_type(node)
        operands = node.children[:1] if name in REDUCTIONS else node.children[name == "where" :]
        if type_ is BYTES:
            type_ = self.text_type(name, operands)
        if name in ("lshift", "rshift"):
            return self.shift(name, self.operand(operands[0], type_), operands[1])
        values = [self.operand(operand, type_) for operand in operands]
        if name in REDUCTIONS:
            return self.reduction(name, values[0], node.children[1].value)
        if name == "where":
            return self.choose(self.operand(node.children[0], BOOL), *values)
        if name == "copy":
            return values[0]
        if name == "ones_like":
            one = self.constant(1, type_)
            return self.choose(self.apply("eq", values[0], values[0]), one, one)
        if type_.kind == "integer" and name in ("floordiv", "mod", "pow"):
            return self.power(*values) if name == "pow" else self.division(name, *values)
        if type_.kind == "complex" and name == "round":
            return self.apply("complex", *[self.apply("rint", self.apply(part, *values)) for part in ("real", "imag")])
        return self.apply(_ROWS.get(name, name), *values)

    def operand(self, node: ExpressionNode, type_: Type) -> Node:
        if node.astType == "constant":
            return self.constant(node.value, type_)
        return self.convert(self.values[id(node)], type_)

    def text_type(self, name: str, operands: tuple[ExpressionNode, ...]) -> Type:
        """A literal of either sort takes the sort of the text beside it."""
        types = {self.values[id(node)].type.element for node in operands if node.astType != "constant"}
        if len(types) > 1:
            raise TypeError(f"{name} cannot take both bytes and str; encode or decode one of them")
        return types.pop() if types else STR if all(isinstance(node.value, str) for node in operands) else BYTES

    def apply(self, name: str, *operands: Node) -> Node:
        if name == "complex":
            return self.build.pointwise(OPS[name], operands, KINDS[name].type)
        # 128 bits hold what a `ulong` and a signed integer give, which must be exact or fail.
        return self.build.apply(name, *operands, policy="raise" if operands[0].type.element is I128 else "wrap")

    def against(self, name: str, value: Node, number: float) -> Node:
        return self.apply(name, value, self.constant(number, value.type.element))

    def choose(self, condition: Node, then: Node, otherwise: Node) -> Node:
        arms = Region(), Region()
        arms[0].results, arms[1].results = (then,), (otherwise,)
        return self.build.branch("if", condition, arms, broadcasts=True)

    def division(self, name: str, dividend: Node, divisor: Node) -> Node:
        """Of integers, where a divisor of 0 gives 0."""
        if divisor.op.name == "const" and divisor.attr:
            return self.apply(name, dividend, divisor)
        type_, is_zero = divisor.type.element, self.against("eq", divisor, 0)
        result = self.apply(name, dividend, self.choose(is_zero, self.constant(1, type_), divisor))
        return self.choose(is_zero, self.constant(0, type_), result)

    def power(self, base: Node, exponent: Node) -> Node:
        """Of integers, where a negative exponent gives the whole part of the true power."""
        type_ = base.type.element
        if exponent.op.name == "const" or not type_.signed:
            return self.apply("pow", base, exponent)
        is_negative = self.against("lt", exponent, 0)
        result = self.apply("pow", base, self.choose(is_negative, self.against("bitand", exponent, 1), exponent))
        is_not_unit = self.apply("bitand", self.against("ne", base, 1), self.against("ne", base, -1))
        return self.choose(self.apply("bitand", is_negative, is_not_unit), self.constant(0, type_), result)

    def shift(self, name: str, value: Node, count: ExpressionNode) -> Node:
        """Read as unsigned, a negative count shifts every bit out."""
        unsigned = integer_of(64, signed=False)
        if count.astType == "constant":
            bits = self.constant(min(int(count.value), 128) if count.value >= 0 else 128, unsigned)
        else:
            given = self.values[id(count)]
            bits = self.wrap(self.convert(given, I32) if given.type.element is BOOL else given, unsigned)
        return self.apply(_ROWS[name], value, bits)

    def reduction(self, name: str, operand: Node, axis: int | None) -> Node:
        type_, shape = operand.type.element, operand.type.shape
        if axis is not None and axis >= len(shape):
            raise ValueError(f"{name} has no axis {axis} in an operand of {len(shape)} dimensions")
        if not shape:
            return operand
        options = Reduction(None if axis is None else (int(axis),), overflow="wrap")
        left = () if axis is None else shape[1:]
        if name in ("min", "max") and type_.kind == "float":
            keys = self.ordering_keys(operand, name)
            best = self.build.emit(name, (keys,), tensor_of(keys.type.element, left), options)
            return self.build.pointwise(OPS["bitcast"], (self.flip_negatives(best),), type_)
        total = I64 if type_ is I32 and name in ("sum", "prod") else type_
        return self.wrap(self.build.emit(name, (operand,), tensor_of(total, left), options), type_)

    def ordering_keys(self, floats: Node, name: str) -> Node:
        """Integers in the order of the floats, so that one pass can skip NaN.

        A NaN gets the key that always loses. That key reads back as a NaN, which is the result if there is no other.
        """
        type_ = integer_of(floats.type.element.bits, signed=True)
        keys = self.flip_negatives(self.build.pointwise(OPS["bitcast"], (floats,), type_))
        return self.choose(self.apply("isnan", floats), self.constant(integer_range(type_)[name == "min"], type_), keys)

    def flip_negatives(self, bits: Node) -> Node:
        """From sign and magnitude to an order like two's complement, and back."""
        type_ = bits.type.element
        signs = self.against("shr", bits, type_.bits - 1)
        return self.apply("bitxor", bits, self.against("bitand", signs, integer_range(type_)[1]))
