"""Loading a model, and running it on whatever inputs come."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.cache import remember
from tyval._base.errors import ShapeError, shorten
from tyval._engine.options import read_options
from tyval.onnx import _feeding as feeding
from tyval.onnx._emitter import NeedsValues
from tyval.onnx._importer import Request, import_model
from tyval.onnx._reading import Model

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tyval._api.program import Program
    from tyval._base.limits import Limits
    from tyval._interop.masks import Array
    from tyval.onnx._reading import ModelSource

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
    axis.
    """
    parsed, fixed = Model(model), {}
    for info in feeding.inputs_named(parsed, shapes or {}):
        fixed[info.name] = tuple(map(int, (shapes or {})[info.name]))
        feeding.require_shape(info, fixed[info.name])
    constants = {name: array.copy() for name, array in feeding.arrays(parsed, values or {}).items()}
    limits = read_options({"limits": limits}).limits
    return import_model(parsed, Request(tuple(parsed.outputs), fixed, constants, limits))


class Evaluator:
    """Runs a model on NumPy arrays, with the interface of `onnx.reference.ReferenceEvaluator`.

    Where an input decides a rank or an axis, the model is imported for that input's value. The last few such
    programs are kept.
    """

    def __init__(self, model: ModelSource, /, *, limits: Limits | None = None) -> None:
        self._model = Model(model)
        self._limits = read_options({"limits": limits}).limits
        self._general: dict[tuple[str, ...], Program | None] = {}
        self._special: dict[object, Program] = {}
        self._deciding: frozenset[str] = frozenset()
        self._general_program(tuple(self._model.outputs))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model": vars(self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 stored the model itself, under its private class.
        if not isinstance(model := state["_model"], Model):
            vars(model := Model.__new__(Model)).update(state["_model"])
        vars(self).update(state, _model=model)

    @property
    def input_names(self) -> list[str]:
        """The names of the model's inputs, in order."""
        return list(self._model.inputs)

    @property
    def output_names(self) -> list[str]:
        """The names of the model's outputs, in order."""
        return list(self._model.outputs)

    def run(self, output_names: Sequence[str] | None, feed_inputs: Mapping[str, Any]) -> list[Array]:
        """The named tensors, which may be any of the main graph's. None asks for the model's outputs."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names or None, not the text {shorten(output_names)}")
        names, feeds = tuple(output_names or self._model.outputs), feeding.all_arrays(self._model, feed_inputs)
        program = self._general_program(names)
        if program and len(feeds) == len(self._model.inputs):
            try:
                return _call(program, feeds)
            except ShapeError:
                # ONNX is looser than shape variables are: a name may stand for 1 and stretch, or for two lengths.
                if not program._module.main.shape_variables:
                    raise
        return _call(self._special_program(names, feeds), feeds)

    def _general_program(self, outputs: tuple[str, ...]) -> Program | None:
        """The program for all inputs, if there is one."""
        try:
            return self._general[outputs]
        except KeyError:
            pass
        try:
            program = import_model(self._model, Request(outputs, {}, {}, self._limits))
        except NeedsValues:
            program = None
        return remember(self._general, outputs, program, _PROGRAMS_KEPT)

    def _special_program(self, outputs: tuple[str, ...], feeds: Mapping[str, Array]) -> Program:
        shapes = {name: array.shape for name, array in feeds.items()}
        while True:
            fixed = sorted(name for name in feeds if name in self._deciding or name not in self._model.inputs)
            values = {name: feeds[name].copy() for name in fixed}
            contents = [(name, repr(a.tolist()) if a.dtype.kind == "T" else a.tobytes()) for name, a in values.items()]
            key = outputs, tuple(sorted(shapes.items())), tuple(contents)
            if program := self._special.get(key):
                return program
            try:
                program = import_model(self._model, Request(outputs, shapes, values, self._limits))
            except NeedsValues as error:
                if not error.names:
                    raise
                self._deciding |= error.names
            else:
                return remember(self._special, key, program, _PROGRAMS_KEPT)


def _call(program: Program, feeds: Mapping[str, Array]) -> list[Array]:
    """Results that the caller may change: none is a weight, or shares memory with an input."""
    results, arrays = program.run(feeds).outputs, []
    for name, type_ in program.outputs.items():
        array = np.asarray(results[name], object if type_.element.kind == "str" else type_.element.dtype)
        is_shared = not array.flags.writeable or any(np.may_share_memory(array, feed) for feed in feeds.values())
        arrays.append(array.copy() if is_shared else array)
    return arrays
