"""Seeded random programs over tensors, each with a function that works out its answer on NumPy object arrays.

Elements are Python values, so integers are exact and None is None. Integers wrap, and every division is guarded.
"""

import functools
import itertools
import math
import random
from typing import NamedTuple

import numpy as np
from oracles.generator import draw_value
from oracles.reference import COMPARISONS, FLOATS, fit, float_operation, integer_operation, three_valued

_TYPES = ("u8", "i16", "i64", "i128", "f32", "f64", "bool")
_DIMS = ("N", "M", "N", "M", 1, 2, 3)


class Part(NamedTuple):
    text: str
    value: object
    """From the inputs and the shape variables, by name, to an object array."""


class TensorCase(NamedTuple):
    source: str
    """It declares its inputs, and is to be compiled with `overflow="wrap"`."""
    inputs: dict
    """From name to element type and dimensions."""
    outputs: dict

    def draw(self, rng, none=0.0):
        """The shape variables, and an object array for each input."""
        given = {name: rng.choice((0, 1, 2, 3, 4, 5, 9)) for name in "NM"}
        for name, (type_, dims) in self.inputs.items():
            shape = _sizes(dims, given)
            values = [None if rng.random() < none else draw_value(rng, type_, 0.1) for _ in range(math.prod(shape))]
            given[name] = np.array(values, object).reshape(shape)
        return given

    def expect(self, given):
        return {name: part.value(given) for name, part in self.outputs.items()}


def pairwise(values, combine):
    """Neighbours are paired, level by level, and an odd one at the end is carried up."""
    while len(values) > 1:
        pairs = [combine(values[at], values[at + 1]) for at in range(0, len(values) - 1, 2)]
        values = pairs + values[2 * len(pairs) :]
    return values[0]


def along(function, array, axes, keepdims=False):
    """`function` of the list of elements, in C order, that lie along these axes."""
    kept = [size for axis, size in enumerate(array.shape) if axis not in axes]
    moved = np.moveaxis(array, axes, range(len(kept), array.ndim))
    results = np.empty(kept, object)
    for index in np.ndindex(*kept):
        results[index] = function(moved[index].ravel().tolist())
    return np.expand_dims(results, tuple(axes)) if keepdims else results


def reduction(name, type_, values):
    """`type_` is the result's. An integer total wraps."""
    present = [value for value in values if value is not None]
    if name in ("any", "all"):
        return {"any": any, "all": all}[name](present)
    if name in ("sum", "prod"):
        if type_ not in FLOATS:
            return fit(sum(present) if name == "sum" else math.prod(present), type_, "wrap")
        neutral = float(name == "prod")
        terms = [neutral if value is None else value for value in values] or [neutral]
        return pairwise(terms, functools.partial(float_operation, "+" if name == "sum" else "*", type_))
    if not present:
        return None
    if name == "mean":
        return float(sum(present)) / len(present)
    if name.startswith("arg"):
        return values.index(min(present) if name == "argmin" else max(present))
    return functools.reduce(_arithmetic(name, type_), present)


def _arithmetic(name, type_):
    if type_ in FLOATS:
        return functools.partial(float_operation, name, type_)
    return functools.partial(integer_operation, name, type_, "wrap")


def _running_totals(type_, array, axis):
    totals = np.full(array.shape, None)
    for index in np.ndindex(array.shape):
        before = array[(*index[:axis], slice(index[axis] + 1), *index[axis + 1 :])]
        if array[index] is not None:
            totals[index] = functools.reduce(_arithmetic("+", type_), [item for item in before if item is not None])
    return totals


def _sizes(dims, given):
    return tuple(given.get(dim, dim) for dim in dims)


def _whole(text, function, *parts):
    """`text` has a `{}` for each part."""
    return Part(
        text.format(*(part.text for part in parts)),
        lambda given: np.asarray(function(*(part.value(given) for part in parts)), object),
    )


def _each(text, function, *parts, takes_none=False):
    def element(*values):
        return function(*values) if takes_none or None not in values else None

    def quietly(*arrays):
        with np.errstate(all="ignore"):
            return np.frompyfunc(element, len(parts), 1)(*arrays)

    return _whole(text, quietly, *parts)


def _with(dims, axis, dim, replacing=0):
    return (*dims[:axis], dim, *dims[axis + replacing :])


def _listed(dims):
    return ", ".join(map(str, dims))


def random_tensor_program(seed):
    writer = _Writer(rng := random.Random(seed))
    outputs = {}
    for at in range(rng.randint(1, 2)):
        dims = tuple(rng.choices(_DIMS, k=rng.randint(0, 3)))
        part = writer.part(rng.choice(_TYPES), dims, rng.randint(1, 4))
        if dims and rng.random() < 0.4:
            part = _whole(*rng.choice(_RESIZINGS), part)
        outputs[f"o{at}"] = part
    lines = [
        f"input {name}: {type_}" + f"[{_listed(dims)}]" * bool(dims) for name, (type_, dims) in writer.inputs.items()
    ]
    lines += [f"{name} := {text}" for name, text in writer.bindings]
    lines += [f"output {name} := {part.text}" for name, part in outputs.items()]
    return TensorCase("\n".join(lines), writer.inputs, outputs)


_RESIZINGS = (
    ("flatten({0})", np.ravel),
    ("concat(({0}, {0}))", lambda t: np.concatenate([t, t])),
    ("{0}[1:]", lambda t: t[1:]),
    ("{0}[-2::-2]", lambda t: t[-2::-2]),
    ("{0}[:7]", lambda t: t[:7]),
)


class _Writer:
    """Its methods give a `Part` of the type and the dimensions that are asked for."""

    def __init__(self, rng):
        self.rng = rng
        self.inputs = {"sizes": ("bool", ("N", "M"))}
        self.bindings, self.known, self.numbers = [], {}, itertools.count()

    def part(self, type_, dims, depth):
        rng = self.rng
        known = self.known.setdefault((type_, dims), [])
        if known and rng.random() < (0.8 if depth <= 0 else 0.15):
            return rng.choice(known)
        name = f"t{next(self.numbers)}"
        if depth <= 0:
            self.inputs[name] = type_, dims
            known.append(Part(name, lambda given: given[name]))
            return known[-1]
        ways = [self.pointwise, self.pointwise, self.choice, *[self.layout] * 2 * bool(dims)]
        made = rng.choice(ways + [self.reduced, self.reduced, self.indexed] * (len(dims) < 3))(type_, dims, depth - 1)
        if rng.random() < 0.7:
            return made
        self.bindings.append((name, made.text))
        known.append(made._replace(text=name))
        return known[-1]

    def operands(self, types, dims, depth):
        """They broadcast to `dims`."""
        rng, full = self.rng, self.rng.randrange(len(types))
        parts = []
        for at, type_ in enumerate(types):
            less = tuple(dim if rng.random() < 0.7 else 1 for dim in dims[rng.randint(0, len(dims)) :])
            parts.append(self.part(type_, dims if at == full or rng.random() < 0.4 else less, depth))
        return parts

    def pointwise(self, type_, dims, depth):
        rng = self.rng
        if type_ != "bool":
            name = rng.choice(("+", "-", "*", "min", "max"))
            text = f"{name}({{}}, {{}})" if name.isalpha() else f"({{}} {name} {{}})"
            return _each(text, _arithmetic(name, type_), *self.operands([type_] * 2, dims, depth))
        if rng.random() < 0.6:
            name, compared = rng.choice(list(COMPARISONS)), rng.choice(_TYPES)
            return _each(f"({{}} {name} {{}})", COMPARISONS[name], *self.operands([compared] * 2, dims, depth))
        name = rng.choice(("and", "or", "&", "|"))
        function = functools.partial(three_valued, name in ("or", "|"))
        return _each(f"({{}} {name} {{}})", function, *self.operands([type_] * 2, dims, depth), takes_none=True)

    def choice(self, type_, dims, depth):
        roll = self.rng.random()
        if roll < 0.25:
            parts = self.operands([type_] * 2, dims, depth)
            return _each("default_or({}, {})", lambda x, y: y if x is None else x, *parts, takes_none=True)
        if roll < 0.5 and type_[0] in "ui":
            divide = _arithmetic("//", type_)
            x, y = self.part(type_, dims, depth), self.part(type_, dims[-1:], 0)
            return _each(
                "({0} // {1} if {1} != 0 else {1})", lambda x, y: y and _or_none(divide, x, y), x, y, takes_none=True
            )
        condition = self.part("bool", dims, depth)
        parts = condition, *self.operands([type_] * 2, dims, depth)
        text = self.rng.choice(("where({0}, {1}, {2})", "({1} if {0} else {2})"))
        return _each(text, lambda c, x, y: None if c is None else x if c else y, *parts, takes_none=True)

    def reduced(self, type_, dims, depth):
        rng = self.rng
        integer = rng.choice(("i16", "i64"))
        choices = [(name, type_) for name in (("any", "all") if type_ == "bool" else ("min", "max"))]
        choices += [("sum", type_), ("sum", type_), ("prod", type_)] * (type_ in ("i64", "i128", *FLOATS))
        choices += {"i64": [("sum", "bool"), ("sum", "i16"), ("argmin", integer)], "f64": [("mean", integer)]}.get(
            type_, []
        )
        name, source = rng.choice(choices)
        keepdims = 1 in dims and rng.random() < 0.7
        if keepdims:
            axes = [dims.index(1)]
            wide = _with(dims, axes[0], rng.choice(_DIMS), 1)
        else:
            rank = len(dims) + rng.randint(1, 1 if name == "argmin" else 2)
            axes, rest = sorted(rng.sample(range(rank), rank - len(dims))), iter(dims)
            wide = tuple(rng.choice(_DIMS) if axis in axes else next(rest) for axis in range(rank))
        written = [axis - rng.choice((0, len(wide))) for axis in axes]
        options = f", axis={tuple(written) if len(axes) > 1 else written[0]}" * bool(dims or rng.random() < 0.5)
        function = functools.partial(reduction, name, type_)
        text = f"{name}({{}}{options}{', keepdims=True' * keepdims})"
        return _whole(text, lambda t: along(function, t, axes, keepdims), self.part(source, wide, depth))

    def indexed(self, type_, dims, depth):
        rng = self.rng
        if rng.random() < 0.3:
            table, indices = self.part(type_, (3,), depth), self.part("i16", dims, depth)
            text = rng.choice(("{0}[{1} % 6 - 3]", "take({0}, {1} % 6 - 3)"))
            return _whole(
                text, lambda t, i: np.frompyfunc(lambda at: at if at is None else t[at % 3], 1, 1)(i), table, indices
            )
        axis, index = rng.randint(0, len(dims)), rng.randint(-3, 2)
        source = self.part(type_, _with(dims, axis, 3), depth)
        return _whole(f"{{}}[{':, ' * axis}{index}]", lambda t: t[(slice(None),) * axis + (index,)], source)

    def layout(self, type_, dims, depth):
        rng = self.rng
        axis = rng.randrange(len(dims))
        dim, lead = dims[axis], (slice(None),) * axis

        def source(shape=dims):
            return self.part(type_, tuple(shape), depth)

        ways = ["permute", "reverse", "reshape", "broadcast_to"] + ["cumsum"] * (type_ in ("i64", "i128", *FLOATS))
        match rng.choice(ways + {2: ["stack", "slice"], 3: ["concat", "pad", "scatter"]}.get(dim, []) * 3):
            case "permute":
                order = tuple(rng.sample(range(len(dims)), len(dims)))
                before = [dims[order.index(at)] for at in range(len(dims))]
                return _whole(f"permute({{}}, {order})", lambda t: t.transpose(order), source(before))
            case "reverse":
                text = f"({{}}[{':, ' * axis}::-1] as {type_}[{_listed(dims)}])"
                return _whole(text, lambda t: np.flip(t, axis), source())
            case "reshape":
                return _whole(
                    f"reshape({{}}, ({_listed(dims)},))", lambda t: t.reshape(t.shape[::-1]), source(dims[::-1])
                )
            case "broadcast_to":
                small = source(_with(dims, axis, 1, 1))
                text = f"broadcast_to({small.text}, ({_listed(dims)},))"
                return Part(text, lambda given: np.broadcast_to(small.value(given), _sizes(dims, given)))
            case "cumsum":
                return _whole(f"cumsum({{}}, axis={axis})", lambda t: _running_totals(type_, t, axis), source())
            case "slice":
                text = f"{{}}[{':, ' * axis}::-2]"
                return _whole(text, lambda t: t[(*lead, slice(None, None, -2))], source(_with(dims, axis, 3, 1)))
            case "stack":
                parts = [source(dims[:axis] + dims[axis + 1 :]) for _ in range(2)]
                text = f"stack(({{}}, {{}}), axis={axis})" if axis else "[{}, {}]"
                return _whole(text, lambda *both: np.stack(both, axis), *parts)
            case "scatter":

                def scattered(t, values):
                    pieces = [values[(*lead, [1])], t[(*lead, [1])], values[(*lead, [2])]]
                    return np.concatenate(pieces, axis)

                return _whole(f"scatter({{}}, [2, 0, -1], {{}}, axis={axis})", scattered, source(), source())
            case "concat":
                parts = [source(_with(dims, axis, length, 1)) for length in (1, 2)]
                return _whole(f"concat(({{}}, {{}}), axis={axis})", lambda *both: np.concatenate(both, axis), *parts)
        widths = tuple((1, 1) if at == axis else (0, 0) for at in range(len(dims)))
        fill = True if type_ == "bool" else 7.0 if type_ in FLOATS else 7

        def padded(t):
            margin = np.full(t.shape, fill, object)
            return np.concatenate([margin, t, margin], axis)

        return _whole(f"pad({{}}, {widths}, {fill})", padded, source(_with(dims, axis, 1, 1)))


def _or_none(function, *values):
    return None if None in values else function(*values)
