"""The source spelling of each node and constant."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.ambiguity import looks_like_date
from tyval._base.errors import Error, UnsupportedError
from tyval._base.json_text import lost_in_text
from tyval._language.ir import veiling
from tyval._language.ir.members import Members
from tyval._language.ir.nodes import Node, Reduction
from tyval._language.ir.spelling import Text, Writer, complex_literal, fragment, literal, quote_name
from tyval._language.ops import OPS
from tyval._language.syntax.expressions import (
    AND,
    AS,
    BINDING_POWER,
    COMPARISON,
    CONDITIONAL,
    NOT,
    OR,
    POSTFIX,
    POWER,
    SIGN,
    SUM,
)
from tyval._language.types import dims
from tyval._language.types.base import Type, is_collection, is_nested, tensor_of
from tyval._language.types.binding import bind_shapes
from tyval._language.types.family import from_physical, presented
from tyval._language.types.scalars import BOOL, F64, I64, JSON, is_narrow, is_number
from tyval._language.types.shaped import leaves_of

if TYPE_CHECKING:
    from collections.abc import Container, Mapping, Sequence

    from tyval._language.ir.nodes import Region

    _Layout = Sequence[Sequence[bool] | None]

_MAX_ELEMENTS = 64
_MAX_CHARACTERS = 4096
_EXTREMES = {op.step for op in OPS.values() if op.step and op.identity is None and OPS[op.step].settled_by is None}


class Phrases(Writer):
    """A subclass supplies the names of values and the layout of regions."""

    shadowed: Container[str]

    def __init__(self, function_names: Mapping[str, str]) -> None:
        super().__init__()
        self.function_names = function_names
        self.names: dict[Node, str] = {}

    def type_name(self, type_: Type) -> str:
        raise NotImplementedError

    def extern_for(self, node: Node, value: Any, type_: Type) -> Text:
        raise NotImplementedError

    def name(self, node: Node, wish: str = "") -> str:
        raise NotImplementedError

    def is_used(self, node: Node) -> bool:
        raise NotImplementedError

    def region(self, region: Region, *, weakly: bool) -> Text:
        raise NotImplementedError

    def braces(self, lines: Sequence[tuple[str, Text]], separator: str, head: Text | None = None) -> Text:
        raise NotImplementedError

    def leaf(self, node: Node, *, weakly: bool = False) -> Text:
        """A value that needs no computing here. `weakly` says that its place gives a bare literal the right type."""
        if node in self.names:
            return Text(self.names[node])
        return self._constant(node, weakly) if node.op.name == "const" else Text(quote_name(node.attr))

    def _constant(self, node: Node, weakly: bool) -> Text:
        value, type_ = node.attr, node.type
        name = self.type_name(type_)
        if value is None:
            return Text("None") if weakly and not type_.has_tensor else self.typed(Text("None"), name)
        if isinstance(value, Members) and value.sought is JSON and not len(value.values):
            # `in ()` would take JSON that is no number too.
            return self.typed(Text("[]"), "f64[0]")
        if isinstance(value, Members):
            return self.tuple_of([self._member(value.sought, member) for member in value.listed()])
        if type_.kind in ("integer", "float", "complex"):
            text = complex_literal(value) if type_.kind == "complex" else literal(value, self.shadowed)
            if text is None:
                parts = [self.typed(literal(part, self.shadowed), type_.part.name) for part in (value.real, value.imag)]
                text = self.call("complex", parts)
                return self.typed(text, name) if is_narrow(type_) else text
            return text if weakly else self.typed(text, name)
        if type_.kind in ("bool", "unit") or (type_.kind in ("str", "bytes") and len(value) <= _MAX_CHARACTERS):
            return literal(value)
        if type_._family:
            return self.typed(literal(type_._family.to_text(type_, value)), name)
        if type_.kind == "register":
            return self.call("bitcast", [self.typed(Text(hex(value)), "u128"), Text(name)])
        if type_.kind == "json" and (code := _json_text(value)) and len(code) <= _MAX_CHARACTERS:
            return self.typed(literal(code), name)
        if type_.kind in ("tensor", "vec"):
            return self._array(node)
        if is_nested(type_) and (text := self._nested_constant(value, type_)):
            return text
        return self.extern_for(node, value, type_)

    def _member(self, sought: Type, physical: Any) -> Text:
        """As a literal that is read in the type of what is sought."""
        if sought._family is None:
            return literal(physical, self.shadowed)
        text = sought._family.to_text(sought, from_physical(sought, physical))
        return Text(text) if sought._family.is_exact_number else literal(text)

    def _nested_constant(self, value: Any, type_: Type) -> Text | None:
        """A short list, set or dict of scalars, which a declared type makes a constant again."""
        parts = type_.part.fields if type_.kind == "dict" else (type_.part,)
        if not is_collection(type_) or len(value) > _MAX_ELEMENTS or not all(map(_is_spelled_alone, parts)):
            return None

        def spelled(item: Any, part: Type) -> Text:
            return self._constant(Node(OPS["const"], (), part, item), weakly=part.kind != "complex")

        if type_.kind == "dict":
            items = [fragment((spelled(k, parts[0]), OR), ": ", (spelled(v, parts[1]), 0)) for k, v in value.items()]
        else:
            items = [spelled(item, type_.part) for item in value]
        opening, closing = "{}" if type_.kind == "dict" else "[]"
        return self.typed(self.listed(opening, items, closing), self.type_name(type_))

    def _array(self, node: Node) -> Text:
        array, type_ = node.attr, node.type
        element = type_.part if type_.kind == "vec" else type_.element
        if element._nests:
            return self.extern_for(node, array, type_)
        if element._family:
            return self.extern_for(node, _presented_with_mask(element, array), type_)
        if None in type_.shape or element.kind == "vec":
            # A literal would tell the checker its lengths, or be taken for one vec.
            return self.extern_for(node, array, type_)
        if array.size == 0 and array.ndim > 1:
            return self.call("reshape", [Text(f"[] as {self.type_name(element)}[0]"), Text(str(array.shape))])
        if array.size <= _MAX_ELEMENTS and (items := self._items(array, element)) is not None:
            for length in reversed(array.shape[1:]):
                items = [self.listed("[", items[at : at + length], "]") for at in range(0, len(items), length)]
            whole = type_ if type_.kind == "vec" else tensor_of(element, array.shape)
            return self.typed(self.listed("[", items, "]"), self.type_name(whole))
        if type_.kind == "vec" or array.dtype == element.dtype or element.kind != "float":
            return self.extern_for(node, array, type_ if type_.kind == "vec" else tensor_of(element, array.shape))
        unrounded = self.extern_for(node, array.astype("f8"), tensor_of(F64, array.shape))
        return self.call("fit", [unrounded, Text(element.name)])

    def _items(self, array: np.ndarray[Any, Any], element: Type) -> list[Text] | None:
        """Each element as a literal, if all have one."""
        if np.ma.isMaskedArray(array) or (element.kind == "float" and array.dtype.kind in "ui"):
            return None
        flat = array.reshape(-1)
        if element.kind == "integer" and array.dtype.names:
            values = [high << 64 | low for low, high in flat.tolist()]
        elif element.kind in ("integer", "float"):
            values = [int(item) if element.kind == "integer" else float(item) for item in flat]
        elif element.kind in ("bool", "str", "bytes", "complex") or not array.size:
            values = flat.tolist()
        else:
            return None
        texts = [complex_literal(v) if element.kind == "complex" else literal(v, self.shadowed) for v in values]
        return None if None in texts else [text for text in texts if text]

    def phrase(self, node: Node, inlined: Mapping[Node, Text]) -> Text:
        """The node's expression, given the text of the operands that are written in place."""
        weak = _weak_operands(node)
        args = [inlined.get(arg) or self.leaf(arg, weakly=at in weak) for at, arg in enumerate(node.args)]
        for at in (*veiling.certain_failures(node), *veiling.revealing_bounds(node)):
            args[at] = self.veiled(self.leaf(node.args[at]))
        for at in veiling.mistaken_for_lists(node):
            args[at] = self.veiled(args[at])
        form = node.op.form
        if node.op.only_prepares:
            return args[0]
        if node.op.usage is None:
            raise UnsupportedError(f"{node.op.name} has no spelling; only lowering makes it")
        if form == "pointwise":
            return self._pointwise(node, args)
        if form == "reduction":
            return self._reduction(node, args)
        if form == "each":
            return self._each(node, args[0])
        if form == "nested":
            return self._on_nested(node, args)
        if node.regions:
            return self._with_regions(node, args)
        if form == "conversion":
            return self._conversion(node, args)
        return self._on_tensors(node, args) if form == "tensor" else self._other(node, args)

    def _pointwise(self, node: Node, args: list[Text]) -> Text:
        op, name, symbol = node.op, node.op.name, node.op.symbol
        if name == "invert" and node.type.element is BOOL:
            return self.join(NOT, ["not ", (args[0], NOT)])
        if name == "complex" and is_narrow(node.type.element):
            return self.typed(self.call(name, args), node.type.element.name)
        if op.is_attribute:
            return self.join(POSTFIX, [(args[0], POSTFIX), f".{name}"])
        if ("<" in op.holds_if) != (">" in op.holds_if) or name in _EXTREMES:
            # Saying that it is text spares the reader an AmbiguityWarning.
            are_dates = [arg.op.name == "const" and looks_like_date(arg.attr) for arg in node.args]
            args = [self.typed(text, "str") if is_date else text for text, is_date in zip(args, are_dates, strict=True)]
        if op.type_at is not None:
            args.insert(op.type_at, Text(node.type.element.name))
        elif name == "reg_shuffle_bytes":
            args[1] = Text(str(tuple(node.args[1].attr.to_bytes(16, "little"))))
        if symbol is None:
            return self.call(name, args, node.attr)
        if len(args) == 1:
            return self.join(SIGN, [symbol, (args[0], SIGN)], node.attr)
        power = BINDING_POWER[symbol]
        left, right = (POWER + 1, SIGN) if power == POWER else (power + (power == COMPARISON), power + 1)
        return self.join(power, [(args[0], left), f" {symbol} ", (args[1], right)], node.attr)

    def _reduction(self, node: Node, args: list[Text]) -> Text:
        axes, keepdims, overflow, acc, ddof = node.attr
        axis = axes[0] if axes and len(axes) == 1 else axes
        if axis is None and not keepdims and _may_read_as_conditions(node):
            axis = 0
        options = {"axis": axis, "keepdims": keepdims or None, "ddof": ddof or None, "acc": acc}
        groups = [fragment("by=", (text, 0)) for text in args[1:]]
        return self.call(node.op.name, [args[0], *groups], overflow, **options)

    def _conversion(self, node: Node, args: list[Text]) -> Text:
        if node.op.type_at is None:
            return self.typed(args[0], self.type_name(node.type.element))
        if node.attr is None:
            return self.call(node.op.name, [args[0], Text(node.type.element.name)])
        target, rounding, overflow, seed = node.attr
        options = f"{target}, rounding='{rounding}', overflow='{overflow}'" + f", seed={seed}" * (seed is not None)
        counters = [fragment("counter=", (counter, 0)) for counter in args[1:]]
        return self.call(node.op.name, [args[0], Text(options), *counters])

    def _other(self, node: Node, args: list[Text]) -> Text:
        element = node.type.element
        match node.op.name:
            case "is_none":
                return self.join(COMPARISON, [(args[0], COMPARISON + 1), " is None"])
            case "element":
                return self._along_axes(node.args[0], args[0], [None] * len(args[1:]), args[1:])
            case "tuple":
                return self.tuple_of(args)
            case "field":
                return self._indexed(args[0], [Text(str(node.attr))])
            case "construct":
                self.type_name(element)
                constructor = element.constructors[node.attr].name
                return (
                    self.listed(f"{constructor}(", args, ")")
                    if args or constructor in self.shadowed
                    else Text(constructor)
                )
        return self.listed(
            f"{quote_name(self.function_names[node.attr.function.name])}{_stated_dims(node)}(", args, ")"
        )

    def _on_nested(self, node: Node, args: list[Text]) -> Text:
        op, element = node.op, node.type.element
        match op.name:
            case "record":
                self.built_ins.add(op.name)
                fields = zip(element._members, args, strict=True)
                return self.listed("record(", [fragment(f"{quote_name(name)}=", (arg, 0)) for name, arg in fields], ")")
            case "member":
                return self.join(POSTFIX, [(args[0], POSTFIX), f".{quote_name(node.attr)}"])
            case "list_item" | "dict_item":
                return self._indexed(args[0], args[1:])
            case "list_slice":
                return self._indexed(args[0], self._slices([(True, True, False)], args[1:]))
            case "list_concat":
                return self.join(SUM, [(args[0], SUM), " + ", (args[1], SUM + 1)])
            case "sorted_by":
                return self.call(op.name, args, reverse=node.attr or None)
        return self.call((op.usage or "").partition("(")[0], args, node.attr)

    def _each(self, node: Node, count: Text) -> Text:
        index = self.name(node.regions[0].params[0], "i")
        self.names.update({region.params[0]: index for region in node.regions})
        *filters, value = [self.region(region, weakly=False) for region in node.regions]
        if node.mapped and veiling.has_brackets(node.regions[-1].results[0]):
            value = self.veiled(value)
        parts: list[str | tuple[Text, int]] = [(value, 0), f" for {index} in ", (self.call("range", [count]), 0)]
        parts += [part for condition in filters for part in (" if ", (condition, OR))]
        if node.op.settled_by is None:
            return self.listed("[", [fragment(*parts)], "]")
        return self.call((node.op.usage or "").partition("(")[0], [fragment(*parts)])

    def _indexed(self, base: Text, items: Sequence[Text]) -> Text:
        return self.join(POSTFIX, [(base, POSTFIX), "[", *self.separated(items), "]"])

    def _along_axes(self, indexed: Node, tensor: Text, layout: _Layout, operands: list[Text]) -> Text:
        items, whole = self._slices(layout, operands), tensor
        if not _needs_take(indexed):
            return self._indexed(tensor, items)
        for axis in reversed(range(len(layout))):
            positions = items[axis]
            if layout[axis] is not None:
                positions = self._indexed(self.call("arange", [self.call("size", [whole], axis=axis)]), [positions])
            tensor = self.call("take", [tensor, positions], axis=axis)
        return tensor

    def _unsized(self, node: Node, tensor: Text, forgets: Sequence[bool]) -> Text:
        """With `?` on some axes. `as` never forgets a length, so a slice that the checker cannot measure does."""
        layout = [(is_forgotten, False, False) for is_forgotten in forgets]
        return self._along_axes(node, tensor, layout, [self.veiled(Text("0 as i64", AS))] * sum(forgets))

    def _assumed(self, node: Node, tensor: Text) -> Text:
        pairs = list(zip(node.args[0].type.shape, node.type.shape, strict=True))
        forgets = [have is not None and want is None for have, want in pairs]
        if any(forgets):
            tensor = self._unsized(node.args[0], tensor, forgets)
            if all(want in (None, have) for have, want in pairs):
                return tensor
        return self.typed(tensor, self.type_name(node.type))

    def _on_tensors(self, node: Node, args: list[Text]) -> Text:
        name, first, rest = node.op.name, args[0], args[1:]
        match name:
            case "slice":
                return self._along_axes(node.args[0], first, node.attr, rest)
            case "select_rows":
                tensor, mask = node.args
                misfits = list(map(dims.differ, tensor.type.shape[node.attr :], mask.type.shape))
                shown = self._unsized(mask, rest[0], misfits) if any(misfits) else rest[0]
                return self._indexed(first, [*[Text(":")] * node.attr, shown])
            case "pack" if node.args[0].type._nests:
                # In brackets, these would make a list.
                return self.call("stack", [self.tuple_of(args)])
            case "pack":
                return self.listed("[", args, "]")
            case "assume":
                return self._assumed(node, first)
        op, written, named = node.op, {}, []
        for at, operand in enumerate(op.operands):
            texts = args[at:]
            if op.parameters.get(operand.parameter) and operand.role != "like":
                named += [fragment(f"{operand.parameter}=", (text, 0)) for text in texts[:1]]
                continue
            if operand.nesting == 2:
                texts = [self.tuple_of(texts[start : start + 2]) for start in range(0, len(texts), 2)]
            written[operand.parameter] = self.tuple_of(texts) if operand.nesting else args[at]
        options = {op.option: node.attr} if op.option else node.attr._asdict() if node.attr else {}
        if isinstance(node.attr, Reduction):
            axes = node.attr.axes
            options["axis"] = axes[0] if axes and len(axes) == 1 else axes
            named += [Text("axis=None")] * (axes is None and op.parameters.get("axis", "None") != "None")
        keywords = {
            key: repr(value) if isinstance(value, str) else value
            for key, value in options.items()
            if key in op.parameters and str(value) != op.parameters[key]
        }
        if op.option and not op.parameters[op.option]:
            written[op.option] = Text(str(keywords.pop(op.option)))
        # Only an accumulator heeds the overflow policy.
        policy = options["overflow"] if op.step else None
        given = [written[key] for key in op.parameters if key in written]
        return self.call(name, given + named, policy, **keywords)

    def _slices(self, layout: _Layout, operands: list[Text]) -> list[Text]:
        remaining = iter(operands)
        items = []
        for present in layout:
            if present is None:
                items.append(next(remaining))
                continue
            start, stop, step = (next(remaining) if is_given else Text("") for is_given in present)
            items.append(fragment((start, OR), ":", (stop, OR), ":" * present[2], (step, OR)))
        return items or [Text(":")]

    def _with_regions(self, node: Node, args: list[Text]) -> Text:
        name, subject = node.op.name, args[0]
        heads = [
            [self.name(p, str(p.attr)) if self.is_used(p) else "_" for p in region.params] for region in node.regions
        ]
        # One arm in its own type is enough to give the others theirs.
        results = [region.results[0] for region in node.regions]
        typed = next((at for at, result in enumerate(results) if result.op.name != "const"), 0)
        is_bare = node.op.keeps_subject or node.op.has_state
        arms = [self.region(region, weakly=is_bare or at != typed) for at, region in enumerate(node.regions)]
        match name:
            case "if" if node.mapped and not node.args[0].type.shape:
                return self.call("where", [subject, *arms])
            case "if":
                return self.join(CONDITIONAL, [(arms[0], OR), " if ", (subject, OR), " else ", (arms[1], 0)])
            case _ if node.op.settled_by is not None:
                power = OR if node.op.settled_by else AND
                return self.join(power, [(subject, power), f" {name} ", (arms[0], power + 1)])
            case "default_or":
                return self.call(name, [subject, arms[0]])
            case "switch":
                patterns = [*(literal(key).code for key in node.attr), "_"]
            case "match":
                self.type_name(node.args[0].type)
                patterns = [
                    constructor.name + (f"({', '.join(head)})" if head else "")
                    for constructor, head in zip(node.args[0].type.element.constructors, heads, strict=True)
                ]
            case _:
                return self.call(name, [*args, fragment(f"lambda {', '.join(heads[0])}: ", (arms[0], 0))])
        return self.braces(
            [(f"{pattern} => ", arm) for pattern, arm in zip(patterns, arms, strict=True)], ", ", subject
        )


def repeated_operands(node: Node) -> Sequence[Node]:
    """Those that its phrase may mention a second time: a view spelled with `take` asks the tensor for its size."""
    return node.args[:1] if node.op.view and node.op.moves_elements and _needs_take(node.args[0]) else ()


def _needs_take(indexed: Node) -> bool:
    """Whether brackets would look inside each collection, or take a written record for a dict."""
    return is_collection(indexed.type.element) or indexed.op is OPS["record"]


def _is_spelled_alone(type_: Type) -> bool:
    return type_._family is not None or type_.kind in ("bool", "integer", "float", "str", "bytes", "unit")


def _json_text(data: Any) -> str | None:
    """None for data that holds more than text can say, such as a date."""
    try:
        text = json.dumps(data, separators=(",", ":"))
    except TypeError:
        return None
    return None if any(lost_in_text(data)) else text


def _presented_with_mask(element: Type, array: Any) -> Any:
    if type(array) is np.ndarray:
        return presented(element, array)
    mask: Any = np.ma.getmaskarray(array)
    # What lies under the mask may be no value of the type.
    values = presented(element, array.filled(np.zeros((), array.dtype)))
    return np.ma.array(values, mask=mask[mask.dtype.names[0]] if mask.dtype.names else mask)


def _may_read_as_conditions(reduction: Node) -> bool:
    """Without an axis, `all([a, b])` and `any([a, b])` are three-valued, and not reductions."""
    tensor, step = reduction.args[0], OPS.get(reduction.op.step)
    is_listed = tensor.op.moves_elements and len(tensor.type.shape) == 1 and isinstance(tensor.type.shape[0], int)
    return is_listed and step is not None and step.settled_by is not None


def _weak_operands(node: Node) -> Container[int]:
    """The positions at which a bare literal would be given the type that the operand has."""
    op, name, args = node.op, node.op.name, node.args
    if op.form == "call" or name == "construct" or (op.operands and op.operands[0].role == "i64"):
        return range(len(args))
    if op.operands or op.form == "conversion":
        follows = op.moves_elements and op.operands[-1].role != "tensor"
        return {at for at in range(1, len(args)) if args[at].attr is not None and (follows or op.is_elementwise)}
    if op.form != "pointwise" or name == "complex":
        return (0,) if name == "iterate" else ()
    instance = op.resolve(tuple([arg.type.element for arg in args]), node.type.element)
    parameters = (instance.overload if instance and instance.overload else op.overloads[0]).parameters
    if parameters != op.overloads[0].parameters:
        return ()
    leading = [arg for arg, parameter in zip(args, parameters, strict=True) if parameter == "T"]
    element = leading[0].type.element if leading else I64
    # A comparison does not round a literal to a float narrower than f16, and JSON's take its default type.
    follows = (
        any(arg.op.name != "const" for arg in leading)
        and is_number(element)
        and element.bits >= 16 * (element.kind == "float")
    )
    return [
        at
        for at, (arg, parameter) in enumerate(zip(args, parameters, strict=True))
        if arg.attr is not None and {"T": follows, "count": arg.type is I64}.get(parameter, True)
    ]


def _stated_dims(call: Node) -> str:
    """The brackets of a call, where its arguments alone would bind the shape variables otherwise."""
    function, stated, _ = call.attr
    pairs = [
        (want.shape, have.shape)
        for param, arg in zip(function.body.params, call.args, strict=True)
        if param.type.has_tensor
        for want, have in zip(leaves_of(param.type), leaves_of(arg.type), strict=True)
    ]
    try:
        bound = bind_shapes(
            [("", want) for want, _ in pairs], [have for _, have in pairs], function.shape_variables, {}
        )
    except Error:
        return dims.shape_text(stated)
    return "" if tuple(bound[name] for name in function.shape_variables) == stated else dims.shape_text(stated)
