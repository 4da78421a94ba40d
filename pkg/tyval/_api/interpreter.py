"""`Interpreter`, which runs programs on typed tensors and takes new element types, and `Tensor`."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tyval._api.adapters import convert
from tyval._api.nodes import Node, names_of
from tyval._api.program import Program, compile_with
from tyval._api.running import run_program
from tyval._api.tensor_casts import cast_elements, require_rounding
from tyval._base.cache import remember
from tyval._base.errors import TypeMismatch, UnknownName, UnsupportedError, shorten
from tyval._base.host_values import Payload
from tyval._base.public import public
from tyval._base.status import Status
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS
from tyval._engine.host.arrays import from_values
from tyval._engine.ieee import in_ieee
from tyval._interop.aggregates import as_json_data
from tyval._interop.exporters import to_numpy
from tyval._interop.forms import holds_codes
from tyval._interop.importers import import_array
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.masks import all_none, first_none, is_array
from tyval._interop.meaning import require_bare
from tyval._language.check.written_types import type_among
from tyval._language.ir.walk import all_nodes, operands
from tyval._language.types.base import Type, registered
from tyval._language.types.family import FAMILIES
from tyval._language.types.shaped import element_of, registered_in
from tyval._language.types.specs import find_named, is_reserved

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._engine.execution.registered.meanings import Meaning
    from tyval._engine.options import OptionArguments
    from tyval._language.check.cast_options import Rounding

_PAYLOADS_KEPT = 4


@public
class Tensor:
    """An array with its element type, which its dtype alone may not tell. The array is not copied."""

    __slots__ = ("_dtype", "_name", "_value")

    def __init__(self, array: Any, type: object = None) -> None:
        require_bare(array)
        array = array if is_numpy_masked(array) else np.asarray(array)
        element = Type(array.dtype if type is None else type)
        if element._family and array.dtype == object != element.dtype and not element.has_tensor:
            array = convert(array, element) if array.ndim else convert(array[None], element).reshape(())
        is_stored = array.dtype == element.dtype or holds_codes(array, element) or Type(array.dtype) is element
        if element.has_tensor or not is_stored:
            raise TypeMismatch(f"an array of {array.dtype} does not hold elements of type {element}", target=element)
        self._value, self._dtype = array, element
        self._name: str | None = None

    @property
    def dtype(self) -> Type:
        """The element type."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Empty for a scalar, a tuple or a value of a sum."""
        if not isinstance(self._value, np.ndarray):
            return ()
        is_unpacked = self._dtype.kind == "vec" and self._value.dtype != object
        return tuple(self._value.shape[: self._value.ndim - is_unpacked])

    @property
    def name(self) -> str | None:
        """The output or the binding that this is the value of, if any."""
        return self._name

    def get(self, type: object, /) -> Any:
        """The array, if its elements have this type. Nothing is converted."""
        if type == self._dtype.name or (wanted := Type(type)) is self._dtype:
            return self._value
        raise TypeMismatch(f"this tensor holds {self._dtype}, not {wanted}", source=self._dtype, target=wanted)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        """What `get` gives, unless a plain array would misstate it."""
        value, element = self._value, self._dtype
        if not isinstance(value, np.ndarray):
            raise TypeMismatch(f"a {element} is no array; read it with get", source=element)
        if holds_codes(value, element):
            message = f"an array would show the codes of {element} as numbers; use get for those, or cast_tensor"
            raise TypeMismatch(message, source=element)
        if is_numpy_masked(value) and first_none(import_array(value)) is not None:
            raise TypeMismatch("this tensor holds None, which a plain array cannot; get gives a masked one")
        return np.array(value, dtype, copy=copy)

    def __repr__(self) -> str:
        name = f"{self._name}: " if self._name else ""
        return f"<Tensor {name}{self._dtype}{list(self.shape) or ''}>"


def _tensor(value: Any, type_: Type, name: str | None = None) -> Tensor:
    made = object.__new__(Tensor)
    if not (is_array(value) or type_.has_tensor or type_._leaves > 1 or type_.kind == "vec"):
        row = all_none([1], type_.dtype) if value is None else from_values(Run(DEFAULT_SETTINGS), [value], type_)
        value = row.reshape(())
    made._value, made._dtype, made._name = to_numpy(value, type_), element_of(type_), name
    return made


@public
class Interpreter:
    """Runs programs on `Tensor`s. It has every built-in element type, and those that are registered with it.

    >>> interpreter = tv.Interpreter()
    >>> program = interpreter.compile("sum(x * x)", {"x": "f32[N]"})
    >>> values, status = interpreter.run(program, None, [np.array([1, 2], np.float32)])
    >>> [value.get("f32").tolist() for value in values]
    [[1.0, 4.0], 5.0]
    """

    def __init__(self) -> None:
        self._meanings: dict[Type, Meaning] = {}
        self._bound: weakref.WeakKeyDictionary[Program, dict[Payload | None, Program]] = weakref.WeakKeyDictionary()

    def supports(self, type: object, /) -> bool:
        """Whether this interpreter has the type, and every type inside it."""
        try:
            return all(element in self._meanings for element in registered_in(self._type(type)))
        except (UnknownName, UnsupportedError):
            return False

    def register(
        self,
        name: str,
        storage: Any,
        casts: Mapping[tuple[Any, Any], Callable[..., Any]] | None = None,
        pointwise: Mapping[str, Callable[..., Any]] | None = None,
        arithmetic: object = None,
    ) -> Type:
        """Add an element type whose arrays have the dtype `storage`. That alone serves layout and conditionals.

        `casts` maps `(source, target)` to `f(array, rounding)`, and `pointwise` maps an operation's name to
        `f(*arrays)`. Each returns an array of the result's storage, or a `Flagged` one.

        `arithmetic` brings reductions and networks. It is "f32" or "f64", to compute in that type whatever
        `pointwise` lacks; or a mapping with `zero`, `one`, `add`, `mul` and any more pointwise operations.
        """
        from tyval._engine.execution.registered.meanings import read_meaning
        from tyval._language.syntax.tokens import KEYWORDS

        if not isinstance(name, str) or not name.isidentifier() or name in KEYWORDS:
            raise ValueError(f"a type's name must be an identifier, not {shorten(name)}")
        if is_reserved(name) or name in FAMILIES or any(other.name == name for other in self._meanings):
            raise ValueError(f"{name} is already a type")
        is_short = isinstance(storage, Type) or (isinstance(storage, str) and find_named(storage))
        dtype = Type(storage).dtype if is_short else np.dtype(storage)
        if dtype.hasobject or dtype.shape or not dtype.itemsize or not dtype.isnative:
            raise TypeMismatch(f"storage is one element of a fixed size in native byte order, which {dtype} is not")
        own = registered(name, dtype)
        meaning = read_meaning(own, lambda spec: self._type(spec, own), casts, pointwise, arithmetic)
        # Programs keep the table that they were made with.
        self._meanings = {**self._meanings, own: meaning}
        self._bound = weakref.WeakKeyDictionary()
        return own

    def compile(
        self, source: str, types: Mapping[str, object] | None = None, /, **options: Unpack[OptionArguments]
    ) -> Program:
        """`tyval.compile`, for text that may name this interpreter's types."""
        if isinstance(types, Mapping):
            types = {name: self._type(spec) for name, spec in types.items()}
        if options.get("returns") is not None:
            options["returns"] = self._type(options["returns"])
        return compile_with(source, None, types, options, self._meanings)

    @in_ieee
    def cast_tensor(
        self, tensor: Any, to: object, /, rounding: Rounding | None = None, **options: Any
    ) -> tuple[Tensor, Status]:
        """A `Tensor` or an array in another element type, and the flags. Types that are not real convert as with `as`.

        The options are those of `tyval.cast`, and apply to each part of a complex number.
        """
        tensor = tensor if isinstance(tensor, Tensor) else Tensor(tensor)
        source, target = tensor.dtype, self._type(to)
        if "registered" not in (source.kind, target.kind):
            array, status = cast_elements(tensor._value, source, target, rounding, options)
            return _tensor(array, target), status
        from tyval._engine.execution.registered import meanings

        for type_ in source, target:
            if not self.supports(type_):
                raise UnsupportedError(f"this interpreter has no type {type_}")
        if options:
            raise UnsupportedError(f"a registered cast takes a rounding, but not {', '.join(options)}")
        require_rounding(rounding)
        if source is target:
            return tensor, Status(0)
        run = Run(DEFAULT_SETTINGS)
        stored: Any = import_array(tensor._value.astype(source.dtype, copy=False))
        array = meanings.cast(run, self._meanings, stored, source, target, rounding)
        return _tensor(array, target), Status(run.flags)

    @in_ieee
    def eval(self, program: Program, payload: Payload | None, arguments: Any) -> tuple[tuple[Tensor, ...], Status]:
        """The outputs, in order, and the flags. Each intermediate is freed after its last use.

        `arguments` is a sequence or a mapping of `Tensor`s, arrays or scalars. `payload` adds to the program's own.
        """
        bound = self._bind(program, payload)
        result = run_program(bound._executable, _values(bound, arguments))
        outputs = [_tensor(result.outputs[name], type_, name) for name, type_ in program.outputs.items()]
        return tuple(outputs), result.status

    @in_ieee
    def run(self, program: Program, payload: Payload | None, arguments: Any) -> tuple[tuple[Tensor, ...], Status]:
        """The value of every node of the program, in the order in which they run, and the flags."""
        from tyval._api.tracing import Stepper

        bound = self._bind(program, payload)
        stepper, names = Stepper(bound._executable, _values(bound, arguments)), names_of(program._module)
        tensors = [
            _tensor(stepper.step(stepper.missing_for([node]), [node])[0][0], node.type, names.get(node))
            for node in program._module.main.body.nodes
        ]
        return tuple(tensors), Status(stepper.flags)

    @in_ieee
    def eval_node(
        self, program: Program, payload: Payload | None, arguments: Any, values: Sequence[Tensor], node: Node | int
    ) -> tuple[Tensor, Status]:
        """One of `program.nodes`, or the one at an index, from the `values` of those before it; and its own flags."""
        from tyval._api.tracing import Stepper

        bound = self._bind(program, payload)
        nodes = program._module.main.body.nodes
        if isinstance(node, Node):
            if program.nodes[node.index : node.index + 1] != (node,):
                raise ValueError(f"this is no node of the program: {shorten(node.text or node.op)}")
            node = node.index
        if not isinstance(node, int | np.integer) or not 0 <= node < len(nodes):
            raise IndexError(f"the program has {len(nodes)} nodes, and no node {shorten(node)}")
        if len(values) < node:
            raise TypeMismatch(f"node {node} needs the values of the {node} before it, and got {len(values)}")
        stepper, chosen = Stepper(bound._executable, _values(bound, arguments)), nodes[node]
        used = set(operands(chosen))
        for position, (earlier, value) in enumerate(zip(nodes[:node], values, strict=False)):
            if earlier in used:
                stepper.assume(earlier, _unwrapped(value, earlier.type, f"value {position}"))
        (value,), status = stepper.step([chosen], [chosen])
        return _tensor(value, chosen.type, names_of(program._module).get(chosen)), status

    def _type(self, spec: object, *more: Type) -> Type:
        return type_among(spec, {type_.name: type_ for type_ in (*self._meanings, *more)})

    def _bind(self, program: Program, payload: Payload | None) -> Program:
        """The program with this payload and this interpreter's types. Its plans last as long as it is cached."""
        if not isinstance(program, Program) or not isinstance(payload, Payload | None):
            raise TypeError(f"expected a Program and a Payload or None, not {shorten(program)} and {shorten(payload)}")
        module, own = program._module, program._options.payload
        if payload in (None, own) and (not module.has_registered or module.meanings is self._meanings):
            return program
        cache = self._bound.setdefault(program, {})
        if (found := cache.get(payload)) is not None:
            return found
        merged = payload or own
        if payload and own:
            merged = Payload({**own.constants, **payload.constants}, {**own.calls, **payload.calls})
        mine = module.with_main(module.main, module.outputs)
        mine.defaults, mine.bindings, mine.meanings = module.defaults, module.bindings, self._meanings
        for function in (module.main, *module.functions.values()) if module.has_registered else ():
            for node in (*function.body.params, *all_nodes(function.body)):
                if not self.supports(node.type):
                    subject = f"the input {node.attr}" if node.op.name == "param" else node.op.name
                    error = UnsupportedError(f"this interpreter has no type {node.type}, for {subject}", node.span)
                    raise error._locate(module.source)
        return remember(cache, payload, Program(mine, program._options._replace(payload=merged)), _PAYLOADS_KEPT)


def _unwrapped(value: Any, declared: Type, subject: str) -> Any:
    if not isinstance(value, Tensor):
        return value
    if value.dtype is not element_of(declared):
        message = f"{subject} is {declared}, but the tensor holds {value.dtype}; convert it with cast_tensor"
        raise TypeMismatch(message, source=value.dtype, target=declared)
    return as_json_data(value._value) if value.dtype.kind == "json" else value._value


def _values(program: Program, arguments: Any) -> list[Any]:
    inputs = program.inputs
    if not isinstance(arguments, Mapping):
        if not isinstance(arguments, list | tuple):
            raise TypeError(f"the arguments are a list, a tuple or a mapping, not {type(arguments).__name__}")
        if len(arguments) > len(inputs):
            raise TypeMismatch(f"expected at most {len(inputs)} inputs ({', '.join(inputs)}), got {len(arguments)}")
        arguments = dict(zip(inputs, arguments, strict=False))
    values = zip(program._gather(arguments), inputs.items(), strict=True)
    return [_unwrapped(value, type_, f"the input {shorten(name)}") for value, (name, type_) in values]
