"""Loading a model, and running it on whatever inputs come."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tyval.adapters import convert
from tyval.cache import remember
from tyval.errors import Error, ShapeError, TypeMismatch, shorten, unknown_name
from tyval.onnx.emitter import NeedsValues
from tyval.onnx.graphs import require_operators
from tyval.onnx.importer import Request, declared_element, import_model
from tyval.onnx.reading import Model
from tyval.options import read_options
from tyval.precision.casts import quantize

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from tyval.limits import Limits
    from tyval.onnx.reading import ModelSource
    from tyval.program import Program
    from tyval.tensor.arrays import Array

_Outputs: TypeAlias = "tuple[str, ...] | None"
_PROGRAMS_KEPT = 16


def load(
    model: ModelSource,
    /,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    values: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
) -> Program:
    """An ONNX model as a `Program`, from a path, an `onnx.ModelProto` or its bytes.

    The weights are in the program's payload, and named dimensions are shape variables. `shapes` fixes the shapes of
    some inputs, and `values` turns some into constants; a model needs them only where an input decides a rank or an
    axis. To see or to round each node's results, use `Evaluator.trace`.
    """
    parsed = Model(model)
    _require_inputs(parsed, shapes or {})
    fixed = {name: tuple(map(int, shape)) for name, shape in (shapes or {}).items()}
    for name, shape in fixed.items():
        if min(shape, default=0) < 0:
            raise ShapeError(f"input {shorten(name)}: a length cannot be negative, as in {list(shape)}")
    constants = {name: array.copy() for name, array in _arrays(parsed, values or {}).items()}
    return import_model(parsed, Request(tuple(parsed.outputs), fixed, constants, read_options({"limits": limits}).limits))


class Evaluator:
    """Runs a model on NumPy arrays, with the interface of `onnx.reference.ReferenceEvaluator`.

    Where an input decides a rank or an axis, the model is imported for that input's value. The last few such
    programs are kept.
    """

    def __init__(self, model: ModelSource, /, *, limits: Limits | None = None) -> None:
        self._model = Model(model)
        self._limits = read_options({"limits": limits}).limits
        require_operators(self._model, self._model.graph.node, self._model.opsets)
        self._general: dict[_Outputs, Program | None] = {}
        self._special: dict[object, Program] = {}
        self._deciding: frozenset[str] = frozenset()
        self._general_program(tuple(self._model.outputs))

    @property
    def input_names(self) -> list[str]:
        return list(self._model.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._model.outputs)

    @property
    def operators(self) -> dict[str, str]:
        """For each tensor that a node of the main graph makes, the name of that node's operator."""
        return {name: node.op_type for node in self._model.graph.node for name in node.output if name}

    def run(self, output_names: Sequence[str] | None, feed_inputs: Mapping[str, Any]) -> list[Array]:
        """The named tensors, which may be any of the main graph's. None asks for the model's outputs."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names or None, not the text {shorten(output_names)}")
        names = tuple(output_names or self._model.outputs)
        results = self._run(names, self._feeds(feed_inputs))
        return [results[name] for name in names]

    def trace(self, feed_inputs: Mapping[str, Any], /, *, rounding: object = None) -> dict[str, Array]:
        """The float outputs of every node of the main graph, by tensor name, in the order in which they are made.

        `rounding` is a format, as for `tyval.quantize`, or a function `rounding(name, array)` that returns an array
        of the same shape and leaves its argument alone. It is applied once to each float weight, and then to each
        node's float outputs before any other node reads them, `Constant` nodes included. Arrays may have rank 0. The
        inputs are not rounded. A node with a body (`If`, `Loop`, a function) counts as one node. The result holds the
        rounded values, in the model's own types.
        """
        feeds = self._feeds(feed_inputs)
        if rounding is None:
            return self._run(None, feeds)
        is_function = callable(rounding) and not isinstance(rounding, type)
        function: Any = rounding if is_function else lambda _, array: quantize(array, rounding)
        return _call(self._special_program(None, feeds, function), feeds)

    def _feeds(self, given: Mapping[str, Any]) -> dict[str, Array]:
        feeds = _arrays(self._model, given)
        for name in self._model.inputs:
            if name not in feeds:
                raise TypeMismatch(f"the input {shorten(name)} is missing")
        return feeds

    def _run(self, outputs: _Outputs, feeds: Mapping[str, Array]) -> dict[str, Array]:
        program = self._general_program(outputs)
        ranks = {name: array.ndim for name, array in feeds.items()}
        if program and ranks == {name: len(type_.shape) for name, type_ in program.inputs.items()}:
            try:
                return _call(program, feeds)
            except ShapeError:
                # ONNX is looser than shape variables are: a name may stand for 1 and stretch, or for two lengths.
                if not program._module.main.shape_variables:
                    raise
        return _call(self._special_program(outputs, feeds), feeds)

    def _general_program(self, outputs: _Outputs) -> Program | None:
        """The program for all inputs, if there is one."""
        try:
            return self._general[outputs]
        except KeyError:
            program = None
        try:
            program = import_model(self._model, Request(outputs, {}, {}, self._limits))
        except NeedsValues:
            pass
        return remember(self._general, outputs, program, _PROGRAMS_KEPT)

    def _special_program(
        self, outputs: _Outputs, feeds: Mapping[str, Array], rounding: Callable[[str, Array], Array] | None = None
    ) -> Program:
        shapes = {name: array.shape for name, array in feeds.items()}
        while True:
            fixed = sorted(name for name in feeds if name in self._deciding or name not in self._model.inputs)
            values = {name: feeds[name].copy() for name in fixed}
            contents = [(name, repr(a.tolist()) if a.dtype.kind == "T" else a.tobytes()) for name, a in values.items()]
            key = outputs, tuple(sorted(shapes.items())), tuple(contents)
            if rounding is None and (program := self._special.get(key)):
                return program
            try:
                program = import_model(self._model, Request(outputs, shapes, values, self._limits, rounding))
            except NeedsValues as error:
                if not error.names:
                    raise
                self._deciding |= error.names
            else:
                return program if rounding else remember(self._special, key, program, _PROGRAMS_KEPT)


def _require_inputs(model: Model, given: Mapping[str, Any]) -> None:
    names = [info.name for info in model.graph.input]
    if not hasattr(given, "items"):
        raise TypeError(f"expected a mapping with the names of inputs as its keys, not {type(given).__name__}")
    for name in given:
        if name not in names:
            raise unknown_name("input", str(name), names)


def _arrays(model: Model, given: Mapping[str, Any]) -> dict[str, Array]:
    """The values in the inputs' own element types."""
    _require_inputs(model, given)
    arrays = {}
    for info in model.graph.input:
        if info.name in given:
            element, value = declared_element(info), given[info.name]
            if value is None or np.ma.is_masked(value):
                raise TypeMismatch(f"input {shorten(info.name)}: an ONNX tensor has no missing values")
            array = np.asarray(value)
            if array.dtype != element.dtype:
                try:
                    array = np.asarray(convert(array, element), element.dtype)
                except Error as error:
                    raise error._about(f"input {shorten(info.name)}") from None
            arrays[info.name] = array
    return arrays


def _call(program: Program, feeds: Mapping[str, Array]) -> dict[str, Array]:
    results = program.run(feeds).outputs
    return {
        name: np.asarray(results[name], object if type_.element.kind == "str" else type_.element.dtype)
        for name, type_ in program.outputs.items()
    }
